"""Sort one bucket of words while it is in cache, carrying the weights along.

NumPy's sort is not used: its AVX-512 form is ten times slower on some AMD processors than its
AVX2 form, and it cannot carry a payload.
"""

from typing import Any

import numpy as np

from tpfp._kernels.arrays import Array
from tpfp._kernels.jit import helper

_DIGIT_BITS = 11
_DIGITS = 1 << _DIGIT_BITS
_SPARE_BITS = 6  # sorting this many bits beyond log2(rows) leaves few rows unresolved
_SHORT_RUN = 16


def sort_tables(rows: int) -> Array:
    """Allocate two digit histograms and the stack of runs still to sort."""
    return np.empty(2 * (_DIGITS + rows // _SHORT_RUN + 1), np.uint32)


@helper
def _bit_length(value: Any) -> int:
    length = 0
    while value >> length:
        length += 1
    return length


@helper
def _scatter(
    words: Array,
    target: Array,
    weights: Array | None,
    target_weights: Array | None,
    rows: tuple[int, int],
    heads: Array,
    low: int,
    shift: int,
) -> None:
    """Move `rows` to the places their digits point to; equal digits keep their order."""
    mask = len(heads) - 1
    for i in range(np.uint64(rows[0]), np.uint64(rows[1])):
        word = words[i]
        digit = np.uint64((((word >> 1) - low) >> shift) & mask)
        place = heads[digit]
        heads[digit] = place + 1
        target[place] = word
        if weights is not None:
            target_weights[place] = weights[i]  # type: ignore[index]


@helper
def _radix_sort(
    words: Array,
    spare: Array,
    weights: Array | None,
    spare_weights: Array | None,
    start: int,
    stop: int,
    tables: Array,
) -> tuple[int, int]:
    """Order a run by `(key - low) >> shift` in two counting passes; return low and shift."""
    run = words[start:stop]
    least = most = run[0]
    for i in range(len(run)):
        least = run[i] if run[i] < least else least
        most = run[i] if run[i] > most else most
    low = np.int64(least) >> 1
    span_bits = _bit_length((np.int64(most) >> 1) - low)
    if span_bits == 0:
        return low, 0
    width = min(_DIGIT_BITS, (min(span_bits, _bit_length(len(run)) + _SPARE_BITS) + 1) // 2)
    shift, mask = max(0, span_bits - 2 * width), (1 << width) - 1

    minor, major = tables[: mask + 1], tables[_DIGITS : _DIGITS + mask + 1]
    for digit in range(len(minor)):
        minor[digit] = major[digit] = 0
    for i in range(len(run)):
        digits = ((run[i] >> 1) - low) >> shift
        minor[np.uint64(digits & mask)] += 1
        major[np.uint64(digits >> width)] += 1
    next_minor = next_major = start
    for digit in range(len(minor)):
        minor[digit], next_minor = next_minor, next_minor + minor[digit]
        major[digit], next_major = next_major, next_major + major[digit]
    _scatter(words, spare, weights, spare_weights, (start, stop), minor, low, shift)
    _scatter(spare, words, spare_weights, weights, (start, stop), major, low, shift + width)
    return low, shift


@helper
def _insertion_sort(words: Array, weights: Array | None, start: int, stop: int) -> None:
    for i in range(start + 1, stop):
        j = i
        while j > start and words[j - 1] > words[j]:
            words[j - 1], words[j] = words[j], words[j - 1]
            if weights is not None:
                weights[j - 1], weights[j] = weights[j], weights[j - 1]
            j -= 1


@helper
def sort_words(
    words: Array, spare: Array, weights: Array | None, spare_weights: Array | None, tables: Array
) -> None:
    """Sort `words` by key, in place.

    Each round orders a run by the top bits of its own key range. Runs left out of order span at
    least 10 bits less, so no input takes more than seven rounds.
    """
    pending = tables[2 * _DIGITS :]
    pending[0], pending[1] = 0, len(words)
    depth = 2 if len(words) > 1 else 0
    while depth:
        depth -= 2
        start, stop = np.int64(pending[depth]), np.int64(pending[depth + 1])
        low, shift = _radix_sort(words, spare, weights, spare_weights, start, stop, tables)
        i = start + 1 if shift else stop
        while i < stop:
            if words[np.uint64(i - 1)] >> 1 > words[np.uint64(i)] >> 1:
                digits, first = ((words[i] >> 1) - low) >> shift, i - 1
                while first > start and ((words[first - 1] >> 1) - low) >> shift == digits:
                    first -= 1
                while i < stop and ((words[i] >> 1) - low) >> shift == digits:
                    i += 1
                if i - first <= _SHORT_RUN:
                    _insertion_sort(words, weights, first, i)
                else:
                    pending[depth], pending[depth + 1] = first, i
                    depth += 2
            i += 1
