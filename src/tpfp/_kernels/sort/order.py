"""Sort words while they are in cache, alone or with a load of weights.

NumPy's sort is not used: a kernel cannot call it, and on Zen 4 its AVX-512 form is over five
times slower than its AVX2 form.
"""

from typing import Any

import numpy as np

from tpfp._kernels.sort.keys import Source, key_of, word_of
from tpfp._runtime.arrays import Array
from tpfp._runtime.intrinsics import bit_length, sort, split
from tpfp._runtime.jit import helper

_NARROW_ROWS = 1 << 15  # of more rows, some two are likely to share their top 31 bits


def load_for(rows: int) -> Array:
    """Allocate a *load*: a row for weights that move with the words, and three spare ones."""
    return np.empty((4, rows + 1))


def room_for(rows: int, word: np.dtype[Any]) -> Array:
    """Allocate a row for the words, and two that `encode_by_sign` may need besides."""
    return np.empty((3, rows), word)


@helper
def encode(source: Source, words: Array) -> int:
    """Write each row's word; return how many keys are negative, or -1 if a score is NaN."""
    bits, positive, flip, magnitude, infinity = source
    narrow = bits.dtype.type
    greatest = negative = narrow(0)
    for i in range(len(bits)):
        key = narrow(key_of(bits[i], flip, magnitude))
        greatest = max(greatest, narrow(bits[i] & magnitude))
        negative = narrow(negative + (key < 0))
        words[i] = word_of(key, positive[i], words)
    return -1 if greatest > infinity else int(negative)


@helper
def encode_by_sign(source: Source, room: Array) -> int:
    """`encode` into `room[0]`, with the words of negative keys first."""
    (bits, _, flip, magnitude, _), meet = source, encode(source, room[0])
    if 0 < meet < len(bits):
        words, keys = room[1], room[2, : len(bits)]
        for i in range(len(bits)):
            keys[i] = key_of(bits[i], flip, magnitude)
        copy(room[0, : len(bits)], words)
        split(keys, 0, words, room[0])
    return meet


@helper
def copy(values: Array, target: Array) -> None:
    for i in range(len(values)):
        target[i] = values[i]


@helper
def sort_rows(source: Source, weights: Array | None, room: Array, load: Array | None) -> int:
    """Sort into `room[0]` and the `load` as two buckets, which meet where `encode` says.

    Of equal words, those of negative keys keep their rows' order, and the others reverse it.
    The bootstrap's answers for a given seed depend on that.
    """
    bits, positive, flip, magnitude, _ = source
    size, words = len(bits), room[0]
    meet = encode_by_sign(source, room) if load is None else encode(source, words)
    if weights is not None:
        copy(weights, load[0])  # type: ignore[index]
        lows = 0
        for i in range(size if meet < size else 0):
            key = key_of(bits[i], flip, magnitude)
            place = np.uint64(lows if key < 0 else size - 1 - (i - lows))
            lows += key < 0
            words[place] = word_of(key, positive[i], words)
            load[0, place] = weights[i]  # type: ignore[index]
    for start, stop in ((0, max(meet, 0)), (max(meet, 0), size)):
        if load is None:
            sort(words[start:stop], room[1])
        else:
            sort_loaded(words[start:stop], load[0, start:], load)
    return meet


@helper
def rank(words: Array, spare: Array, hopeful: bool) -> bool:
    """Sort `words`, or replace them by words with the same order, ties and labels.

    Words of 32 bits sort over twice as fast, and the top bits of wide keys mostly tell them apart.
    That is tried while `hopeful`. Return whether it is worth trying on the next such words.
    """
    if words.itemsize == 8 and hopeful and 0 < len(words) <= _NARROW_ROWS:
        least = most = words[0] >> 1
        varying = 0
        for i in range(len(words)):
            least, most = min(least, words[i] >> 1), max(most, words[i] >> 1)
            varying |= (words[i] ^ words[0]) >> 1
        shift, halves = max(bit_length(most - least) - 31, 0), spare.view(np.int32)
        narrow, merged = halves[: len(words)], 0
        for i in range(len(words)):
            narrow[i] = (((words[i] >> 1) - least >> shift) - (1 << 30)) * 2 + (words[i] & 1)
        sort(narrow, halves[len(words) :])
        if varying & ((1 << shift) - 1):
            merged = len(words) - count_distinct(narrow)
        if not merged:
            for i in range(len(words)):
                words[i] = narrow[i]
            return True
        hopeful = merged < 3
    sort(words, spare)
    return hopeful


@helper
def count_distinct(words: Array) -> int:
    changes = 0
    for i in range(len(words) - 1):
        changes += words[i] >> 1 != words[i + 1] >> 1
    return changes + (len(words) > 0)


@helper
def sort_loaded(words: Array, weights: Array, load: Array) -> None:
    """Sort `words` and move the `weights` alike. Equal words keep their order.

    So no sum of weights depends on the width of the vectors.
    """
    if len(words) <= _NARROW_ROWS:
        shift = _sort_by_top_bits(words, weights, load, load[2].view(np.int32))
        if not shift or _insert(words, weights):
            return
    room = load[2].view(np.int64)
    shift, stop = _sort_by_top_bits(words, weights, load, room), 1
    while shift and stop < len(words):
        if words[np.uint64(stop - 1)] > words[np.uint64(stop)]:
            start, top = stop, words[stop] >> shift
            while start and words[start - 1] >> shift == top:
                start -= 1
            while stop < len(words) and words[stop] >> shift == top:
                stop += 1
            _sort_by_top_bits(words[start:stop], weights[start:], load, room)  # now all bits fit
        stop += 1


@helper
def _insert(words: Array, weights: Array) -> bool:
    """Finish the sort by insertion, or give up once that has taken about a move per row."""
    one, moves = np.uint64(1), 0
    for i in range(len(words) - 1):
        if words[i] > words[i + 1]:
            place, word, weight = np.uint64(i + 1), words[i + 1], weights[i + 1]
            while place and words[place - one] > word:
                words[place], weights[place] = words[place - one], weights[place - one]
                place, moves = place - one, moves + 1
            words[place], weights[place] = word, weight
            if moves > 2 * i + 64:
                return False
    return True


@helper
def _sort_by_top_bits(words: Array, weights: Array, load: Array, room: Array) -> int:
    """Order by `word >> shift`, and return that shift: 0 if the `room`'s integers are wide enough.

    Each row's number is appended to its word, and says afterwards where its weight was.
    """
    if len(words) < 2:
        return 0
    least = most = words[0]
    for i in range(len(words)):
        least, most = min(least, words[i]), max(most, words[i])
    row_bits, limits, packed = bit_length(len(words) - 1), np.iinfo(room.dtype), room[: len(words)]
    bits = row_bits + 1 + bit_length((np.int64(most) >> 1) - (np.int64(least) >> 1))
    shift = 0 if bits <= limits.bits else bits + 1 - limits.bits
    base = (np.int64(least) >> 1 << 1 >> shift) - (limits.min >> row_bits)
    for i in range(len(words)):
        packed[i] = ((np.int64(words[i]) >> shift) - base << row_bits) + i
    sort(packed, load[3].view(room.dtype))
    _permute(weights[: len(words)], packed, (1 << row_bits) - 1, load[3])
    if shift:
        _permute(words, packed, (1 << row_bits) - 1, load[3].view(words.dtype))
    else:
        for i in range(len(words)):
            words[i] = (np.int64(packed[i]) >> row_bits) + base
    return shift


@helper
def _permute(values: Array, packed: Array, mask: int, spare: Array) -> None:
    copy(values, spare)
    for i in range(len(values)):
        values[i] = spare[np.uint64(packed[i] & mask)]
