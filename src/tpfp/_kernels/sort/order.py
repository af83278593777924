"""Sort words while they are in cache, alone or with a load of weights.

NumPy's sort is not used: a kernel cannot call it, and on Zen 4 its AVX-512 form is over five
times slower than its AVX2 form.
"""

from typing import Any, NamedTuple

import numpy as np

from tpfp._kernels.sort.keys import Source, key_of, word_of
from tpfp._runtime.arrays import Array
from tpfp._runtime.intrinsics import bit_length, sort, split
from tpfp._runtime.jit import helper


class Load(NamedTuple):
    """Weights that move with the words, and the room that it takes to sort them."""

    weights: Array
    spares: Array  # three rows of floats, which are free between sorts
    packed: Array  # the last two, as int64
    narrow: Array  # and as int32


def load_for(rows: int) -> Load:
    floats = np.empty((4, rows + 1))
    return Load(floats[0], floats[1:], floats[2:].view(np.int64), floats[2:].view(np.int32))


def room_for(rows: int, word: np.dtype[Any]) -> Array:
    """Allocate a row for the words, and two that `encode` may need besides."""
    return np.empty((3, rows), word)


@helper
def count_negative_keys(source: Source) -> int:
    """Return where the two signs of the keys meet in the order, or -1 if a score is NaN."""
    bits, _, flip, magnitude, infinity = source
    narrow = bits.dtype.type  # 32-bit words fill twice the vector lanes
    greatest = negative = narrow(0)
    for i in range(len(bits)):
        greatest = max(greatest, narrow(bits[i] & magnitude))
        negative = narrow(negative + (narrow(key_of(bits[i], flip, magnitude)) < 0))
    return -1 if greatest > infinity else int(negative)


@helper
def encode(source: Source, room: Array) -> int:
    """Write the words to `room[0]`, those of negative keys first; see `count_negative_keys`."""
    bits, positive, flip, magnitude, _ = source
    narrow, meet = bits.dtype.type, count_negative_keys(source)
    mixed = 0 < meet < len(bits)
    words, keys = room[1 if mixed else 0], room[2, : len(bits)]
    for i in range(len(bits)):
        words[i] = word_of(narrow(key_of(bits[i], flip, magnitude)), positive[i], words)
    if mixed:
        for i in range(len(bits)):
            keys[i] = key_of(bits[i], flip, magnitude)
        split(keys, 0, words, room[0])
    return meet


@helper
def sort_rows(source: Source, weights: Array | None, room: Array, load: Load | None) -> int:
    """Sort into `room[0]` and the `load` as two buckets; see `count_negative_keys`.

    Of equal words, those of negative keys keep their rows' order, and the others reverse it.
    The bootstrap's answers for a given seed depend on that.
    """
    bits, positive, flip, magnitude, _ = source
    size, words = len(bits), room[0]
    meet = encode(source, room) if load is None else count_negative_keys(source)
    if weights is not None:
        lows = 0
        for i in range(size):
            key = key_of(bits[i], flip, magnitude)
            place = np.uint64(lows if key < 0 else size - 1 - (i - lows))
            lows += key < 0
            words[place] = word_of(key, positive[i], words)
            load.weights[place] = weights[i]  # type: ignore[union-attr]
    for start, stop in ((0, max(meet, 0)), (max(meet, 0), size)):
        if load is None:
            sort(words[start:stop], room[1])
        else:
            sort_loaded(words[start:stop], load.weights[start:], load)
    return meet


@helper
def sort_loaded(words: Array, weights: Array, load: Load) -> None:
    """Sort `words` and move the `weights` alike. Equal words keep their order.

    So no sum of weights depends on the width of the vectors.
    """
    shift, stop = _sort_by_top_bits(words, weights, load), 1
    while shift and stop < len(words):
        if words[np.uint64(stop - 1)] > words[np.uint64(stop)]:
            start, top = stop, words[stop] >> shift
            while start and words[start - 1] >> shift == top:
                start -= 1
            while stop < len(words) and words[stop] >> shift == top:
                stop += 1
            _sort_by_top_bits(words[start:stop], weights[start:], load)  # now all bits fit
        stop += 1


@helper
def _sort_by_top_bits(words: Array, weights: Array, load: Load) -> int:
    """Order by `word >> shift`, and return that shift: 0 if the words' range leaves room enough.

    Each row's number is appended to its word, and says afterwards where its weight was.
    """
    if len(words) < 2:
        return 0
    least = most = words[0]
    for i in range(len(words)):
        least, most = min(least, words[i]), max(most, words[i])
        load.spares[0, i] = weights[i]
    row_bits = bit_length(len(words) - 1)
    bits = row_bits + 1 + bit_length((np.int64(most) >> 1) - (np.int64(least) >> 1))
    shift = 0 if bits <= 64 else bits - 63
    lowest = np.int64(least) >> 1 << 1 >> shift
    if bits <= 32:
        _sort_packed(words, weights, load, load.narrow, (lowest, shift, row_bits))
    else:
        _sort_packed(words, weights, load, load.packed, (lowest, shift, row_bits))
    return shift


@helper
def _sort_packed(
    words: Array, weights: Array, load: Load, room: Array, packing: tuple[Any, int, int]
) -> None:
    (lowest, shift, row_bits), packed = packing, room[0, : len(words)]
    first, mask = np.iinfo(room.dtype).min >> row_bits, (1 << row_bits) - 1
    for i in range(len(words)):
        packed[i] = ((np.int64(words[i]) >> shift) - lowest + first << row_bits) + i
    sort(packed, room[1])
    for i in range(len(words)):
        weights[i] = load.spares[0, np.uint64(packed[i] & mask)]
    if shift:
        for i in range(len(words)):
            packed[i] = words[np.uint64(packed[i] & mask)]
        for i in range(len(words)):
            words[i] = packed[i]
    else:
        for i in range(len(words)):
            words[i] = (np.int64(packed[i]) >> row_bits) - first + lowest
