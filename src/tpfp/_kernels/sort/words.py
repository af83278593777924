"""Encode scores as integers, and sort those in cache, highest score first.

A *key* is a score's bit pattern made order-preserving. A *word* is a key with the row's label in
its low bit. The label takes the place of the key's sign, so words compare correctly only among keys
of one sign, and zero is always a boundary between buckets. A *payload* is a float per row, such as
its weight, that moves with the word.

NumPy's sort is not used: a kernel cannot call it, and on Zen 4 its AVX-512 form is over five times
slower than its AVX2 form.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from tpfp._runtime.arrays import WORDS, Array, for_kernel
from tpfp._runtime.intrinsics import bit_length, sort, split
from tpfp._runtime.jit import helper

_NARROW_ROWS = 1 << 15  # of more rows, some two are likely to share their top 31 bits


class Encoding(NamedTuple):
    """How scores of one dtype become keys. All dtypes with one word share their kernels."""

    bits: np.dtype[Any]
    word: np.dtype[Any]
    flip: int  # the top bit of unsigned scores, otherwise 0
    magnitude: int  # the bits below the sign of float scores, otherwise 0
    infinity: int  # a greater magnitude is NaN


class RawRows(NamedTuple):
    """Rows as a kernel reads them: the scores' bits, the labels and the `Encoding`'s constants."""

    bits: Array  # widened to the dtype of the words
    positive: Array
    flip: int
    magnitude: int
    infinity: int


@cache
def encoding_of(dtype: np.dtype[Any]) -> Encoding:
    bits = np.dtype(f"i{dtype.itemsize}")
    top_bit = 1 << (8 * dtype.itemsize - 1)
    return Encoding(
        bits=bits,
        word=WORDS[bits],
        flip=-top_bit if dtype.kind == "u" else 0,
        magnitude=top_bit - 1 if dtype.kind == "f" else 0,
        infinity=np.array(np.inf, dtype).view(bits).item() if dtype.kind == "f" else 0,
    )


def raw_rows_of(positive: Array, scores: Array) -> RawRows:
    bits, word, flip, magnitude, infinity = encoding_of(scores.dtype)
    widened = for_kernel(scores.view(bits), None if bits is word else WORDS)
    return RawRows(widened, for_kernel(positive), flip, magnitude, infinity)


@helper
def float_bits(value: Any) -> Any:
    return np.float64(value).view(np.int64)


@helper
def key_of(bits: Any, flip: int, magnitude: int) -> Any:
    """Higher scores get lower keys, and -0.0 gets the key of 0.0."""
    narrow = type(bits)  # 32-bit sums fill twice the vector lanes
    fold = narrow((np.int64(bits) >> 63) & magnitude)
    return np.int64(narrow(~(narrow((bits ^ fold) + (fold & 1)) ^ narrow(flip))))


@helper
def bits_of(key: Any, flip: int, magnitude: int) -> Any:
    """Undo `key_of`."""
    ascending = ~key ^ flip
    fold = (ascending >> 63) & magnitude
    return (ascending - (fold & 1)) ^ fold


@helper
def origin_of(key: Any, words: Array) -> Any:
    """Return the middle of the keys with this key's sign; a word holds the distance from it."""
    quarter = np.int64(1) << (np.iinfo(words.dtype).bits - 2)
    return quarter if key >= 0 else -quarter


@helper
def word_of(key: Any, positive: Any, words: Array) -> Any:
    """Pack a key, without its sign, and a label into the dtype of `words`."""
    quarter = origin_of(0, words)
    return ((key & (2 * quarter - 1)) - quarter) * 2 + np.int64(positive)


def allocate_payload(rows: int) -> Array:
    """Allocate a row for the payload, and three rows of scratch for sorting and summing it."""
    return np.empty((4, rows + 1))


def allocate_scratch(rows: int, word: np.dtype[Any]) -> Array:
    """Allocate a row for the words, and two more for `encode_by_sign`."""
    return np.empty((3, rows), word)


@helper
def encode(raw: RawRows, words: Array) -> int:
    """Write each row's word; return how many keys are negative, or -1 if a score is NaN."""
    bits, positive, flip, magnitude, infinity = raw
    narrow = bits.dtype.type
    greatest = negative = narrow(0)
    for i in range(len(bits)):
        key = narrow(key_of(bits[i], flip, magnitude))
        greatest = max(greatest, narrow(bits[i] & magnitude))
        negative = narrow(negative + (key < 0))
        words[i] = word_of(key, positive[i], words)
    return -1 if greatest > infinity else int(negative)


@helper
def encode_by_sign(raw: RawRows, scratch: Array) -> int:
    """`encode` into `scratch[0]`, with the words of negative keys first."""
    bits, _, flip, magnitude, _ = raw
    boundary = encode(raw, scratch[0])
    if 0 < boundary < len(bits):
        words = scratch[1]
        keys = scratch[2, : len(bits)]
        for i in range(len(bits)):
            keys[i] = key_of(bits[i], flip, magnitude)
        copy(scratch[0, : len(bits)], words)
        split(keys, 0, words, scratch[0])
    return boundary


@helper
def copy(values: Array, target: Array) -> None:
    for i in range(len(values)):
        target[i] = values[i]


@helper
def sort_rows(raw: RawRows, weights: Array | None, scratch: Array, payload: Array | None) -> int:
    """Sort into `scratch[0]` and `payload[0]` as two buckets, negative keys first.

    Return the boundary between the buckets, or -1 if a score is NaN. Of equal words, those of
    negative keys keep their rows' order, and the others reverse it. The bootstrap's answers for a
    given seed depend on that.
    """
    bits, positive, flip, magnitude, _ = raw
    size = len(bits)
    words = scratch[0]
    boundary = encode_by_sign(raw, scratch) if payload is None else encode(raw, words)
    if weights is not None:
        copy(weights, payload[0])  # type: ignore[index]
        lows = 0
        for i in range(size if boundary < size else 0):
            key = key_of(bits[i], flip, magnitude)
            position = np.uint64(lows if key < 0 else size - 1 - (i - lows))
            lows += key < 0
            words[position] = word_of(key, positive[i], words)
            payload[0, position] = weights[i]  # type: ignore[index]
    for start, stop in ((0, max(boundary, 0)), (max(boundary, 0), size)):
        if payload is None:
            sort(words[start:stop], scratch[1])
        else:
            sort_with_payload(words[start:stop], payload[0, start:], payload)
    return boundary


@helper
def sort_or_rank(words: Array, spare: Array, try_narrow: bool) -> bool:
    """Sort `words`, or replace them by sorted words with the same order, ties and labels.

    Words of 32 bits sort over twice as fast, and the top bits of wide keys mostly tell them apart.
    `try_narrow` tries that first. Return whether it is worth trying on the next bucket.
    """
    if words.itemsize == 8 and try_narrow and 0 < len(words) <= _NARROW_ROWS:
        least = most = words[0] >> 1
        varying = 0
        for i in range(len(words)):
            least, most = min(least, words[i] >> 1), max(most, words[i] >> 1)
            varying |= (words[i] ^ words[0]) >> 1
        shift = max(bit_length(most - least) - 31, 0)
        halves = spare.view(np.int32)
        narrow = halves[: len(words)]
        merged = 0
        for i in range(len(words)):
            narrow[i] = (((words[i] >> 1) - least >> shift) - (1 << 30)) * 2 + (words[i] & 1)
        sort(narrow, halves[len(words) :])
        if varying & ((1 << shift) - 1):
            merged = len(words) - count_distinct(narrow)
        if not merged:
            for i in range(len(words)):
                words[i] = narrow[i]
            return True
        try_narrow = merged < 3
    sort(words, spare)
    return try_narrow


@helper
def count_distinct(words: Array) -> int:
    """Count the distinct scores of sorted words."""
    changes = 0
    for i in range(len(words) - 1):
        changes += words[i] >> 1 != words[i + 1] >> 1
    return changes + (len(words) > 0)


@helper
def sort_with_payload(words: Array, weights: Array, payload: Array) -> None:
    """Sort `words` and their `weights` together.

    The sort is stable, so no sum of weights depends on the width of the vectors.
    """
    if len(words) <= _NARROW_ROWS:
        shift = _sort_by_top_bits(words, weights, payload, payload[2].view(np.int32))
        if not shift or _insertion_sort(words, weights):
            return
    scratch = payload[2].view(np.int64)
    shift = _sort_by_top_bits(words, weights, payload, scratch)
    stop = 1
    while shift and stop < len(words):
        if words[np.uint64(stop - 1)] > words[np.uint64(stop)]:
            start = stop
            top = words[stop] >> shift
            while start and words[start - 1] >> shift == top:
                start -= 1
            while stop < len(words) and words[stop] >> shift == top:
                stop += 1
            # This run shares its top bits, so the rest now fit beside the row numbers.
            _sort_by_top_bits(words[start:stop], weights[start:], payload, scratch)
        stop += 1


@helper
def _insertion_sort(words: Array, weights: Array) -> bool:
    """Finish the sort by insertion, or give up once that has taken about a move per row."""
    one = np.uint64(1)
    moves = 0
    for i in range(len(words) - 1):
        if words[i] > words[i + 1]:
            position = np.uint64(i + 1)
            word = words[i + 1]
            weight = weights[i + 1]
            while position and words[position - one] > word:
                words[position], weights[position] = words[position - one], weights[position - one]
                position -= one
                moves += 1
            words[position], weights[position] = word, weight
            if moves > 2 * i + 64:
                return False
    return True


@helper
def _sort_by_top_bits(words: Array, weights: Array, payload: Array, scratch: Array) -> int:
    """Sort stably by `word >> shift`; return the shift, which is 0 if whole words fit `scratch`.

    Each row's number is packed below its word, and says afterwards where its weight was.
    """
    if len(words) < 2:
        return 0
    least = most = words[0]
    for i in range(len(words)):
        least, most = min(least, words[i]), max(most, words[i])
    row_bits = bit_length(len(words) - 1)
    limits = np.iinfo(scratch.dtype)
    packed = scratch[: len(words)]
    bits = row_bits + 1 + bit_length((np.int64(most) >> 1) - (np.int64(least) >> 1))
    shift = 0 if bits <= limits.bits else bits + 1 - limits.bits
    base = (np.int64(least) >> 1 << 1 >> shift) - (limits.min >> row_bits)
    for i in range(len(words)):
        packed[i] = ((np.int64(words[i]) >> shift) - base << row_bits) + i
    sort(packed, payload[3].view(scratch.dtype))
    _permute(weights[: len(words)], packed, (1 << row_bits) - 1, payload[3])
    if shift:
        _permute(words, packed, (1 << row_bits) - 1, payload[3].view(words.dtype))
    else:
        for i in range(len(words)):
            words[i] = (np.int64(packed[i]) >> row_bits) + base
    return shift


@helper
def _permute(values: Array, packed: Array, mask: int, spare: Array) -> None:
    copy(values, spare)
    for i in range(len(values)):
        values[i] = spare[np.uint64(packed[i] & mask)]
