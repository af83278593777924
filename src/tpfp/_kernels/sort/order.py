"""Sort one bucket of words while it is in cache, carrying the weights along.

NumPy's sort is not used: it cannot carry a payload, and on Zen 4 its AVX-512 form is over five
times slower than its AVX2 form.
"""

from typing import Any

import numpy as np

from tpfp._kernels.sort.keys import key_of, word_of
from tpfp._runtime.arrays import Array
from tpfp._runtime.intrinsics import LANES, bit_length, count_below
from tpfp._runtime.jit import helper

_DIGIT_BITS = 12
_DIGITS = 1 << _DIGIT_BITS
_SPARE_BITS = 6  # sorting this many bits beyond log2(rows) leaves few rows unresolved
SHORT_RUN = 2 * LANES
_SWAP_ROUNDS = 8


def sort_tables(rows: int) -> Array:
    """Allocate the digit histograms, then the stack of runs still to sort."""
    return np.empty(3 * _DIGITS + 2 * (rows // SHORT_RUN + 1), np.uint32)


@helper
def _scatter(
    words: Array, target: Array, weights: Array | None, target_weights: Array | None,
    start: Any, stop: Any, heads: Array, shift: int,
) -> None:  # fmt: skip
    """Move rows to the places their digits point to; equal digits keep their order."""
    mask = len(heads) - 1
    for i in range(start, stop):
        word = words[i]
        digit = np.uint64((word >> shift) & mask)
        place = heads[digit]
        heads[digit] = place + 1
        target[place] = word
        if weights is not None:
            target_weights[place] = weights[i]  # type: ignore[index]


@helper
def _radix_sort(
    words: Array, spare: Array, weights: Array | None, spare_weights: Array | None,
    start: Any, stop: Any, tables: Array,
) -> int:  # fmt: skip
    """Order a run by `word >> shift` in two counting passes, and return that shift."""
    least = most = words[start]
    for i in range(start, stop):
        least = words[i] if words[i] < least else least
        most = words[i] if words[i] > most else most
    span_bits = bit_length((np.int64(most) >> 1) - (np.int64(least) >> 1))
    if span_bits == 0:
        return 1
    width = min(_DIGIT_BITS, (min(span_bits, bit_length(stop - start) + _SPARE_BITS) + 1) >> 1)
    shift, digits = 1 + max(0, span_bits - 2 * width), 1 << width

    # Digits are plain bits of the word, which saves a subtraction in every pass. The major one
    # therefore starts anywhere and wraps, in a table of twice the size.
    minor, major = tables[:digits], tables[digits : 3 * digits]
    for j in range(3 * digits):
        tables[j] = 0
    for i in range(start, stop):
        both = words[i] >> shift
        minor[np.uint64(both & (digits - 1))] += 1
        major[np.uint64((both >> width) & (2 * digits - 1))] += 1
    next_minor = next_major = start
    first = np.int64(least) >> (shift + width)
    for j in range(digits):
        wrapped = np.uint64((first + j) & (2 * digits - 1))
        minor[j], next_minor = next_minor, next_minor + minor[j]
        major[wrapped], next_major = next_major, next_major + major[wrapped]
    major[np.uint64((first + digits) & (2 * digits - 1))] = next_major
    _scatter(words, spare, weights, spare_weights, start, stop, minor, shift)
    _scatter(spare, words, spare_weights, weights, start, stop, major, shift + width)
    return shift


@helper
def _rank_sort(
    words: Array, spare: Array, weights: Array | None, spare_weights: Array | None,
    start: Any, stop: Any, shift: int,
) -> None:  # fmt: skip
    """Sort a short run whose words agree above `shift`, by counting those below each.

    Insertion would mispredict at every word. The row's number, appended, breaks ties.
    """
    run, shared = words[start:stop], np.int64(words[start]) >> shift << shift
    for i in range(SHORT_RUN):
        spare[i] = SHORT_RUN << shift
    for i in range(len(run)):
        spare[i] = (run[i] - shared) * SHORT_RUN + i
        if weights is not None:
            spare_weights[i] = weights[start + np.uint64(i)]  # type: ignore[index]
    for i in range(len(run)):
        place = np.uint64(count_below(spare, 0, spare[i]) + count_below(spare, LANES, spare[i]))
        run[place] = shared + spare[i] // SHORT_RUN
        if weights is not None:
            weights[start + place] = spare_weights[i]  # type: ignore[index]


@helper
def _swap_neighbours(words: Array, weights: Array | None, start: Any, stop: Any) -> bool:
    """Order neighbours without branching, if that mends many rows; tell if any may be left.

    Scores that come in small near-equal groups would otherwise cost twice the time.
    """
    run = words[start:stop]
    for _ in range(_SWAP_ROUNDS):
        descents = 0
        for i in range(len(run) - 1):
            descents += run[i] > run[i + 1] | 1
        if not len(run) < 256 * descents < 120 * len(run):  # too few to pay, or from long runs
            return descents > 0
        for parity in range(2):
            pairs = run[parity:]
            for i in range(len(pairs) >> 1):
                left, right = pairs[2 * i], pairs[2 * i + 1]
                pairs[2 * i], pairs[2 * i + 1] = min(left, right), max(left, right)
                if weights is not None:
                    at = start + np.uint64(parity + 2 * i)
                    one, other = weights[at], weights[at + np.uint64(1)]
                    weights[at] = other if left > right else one
                    weights[at + np.uint64(1)] = one if left > right else other
    return True


@helper
def sort_words(
    words: Array, spare: Array, weights: Array | None, spare_weights: Array | None, tables: Array
) -> None:
    """Sort `words` by key, in place. `spare` must be as long, and at least `SHORT_RUN`.

    Each round orders a run by the top bits of its own key range. A run left out of order spans
    at least 12 bits less, so no input takes more than six rounds.
    """
    one, pending = np.uint64(1), tables[3 * _DIGITS :]
    pending[0], pending[1] = 0, len(words)
    depth = 2 if len(words) > 1 else 0
    while depth:
        depth -= 2
        start, stop = np.uint64(pending[depth]), np.uint64(pending[depth + 1])
        shift = _radix_sort(words, spare, weights, spare_weights, start, stop, tables)
        end = start if shift > 1 and _swap_neighbours(words, weights, start, stop) else stop
        while end < stop:
            first = end = _next_descent(words, end, stop)
            if first == stop:
                break
            digits = words[first] >> shift
            while first > start and words[first - one] >> shift == digits:
                first -= one
            while end < stop and words[end] >> shift == digits:
                end += one
            if end - first <= SHORT_RUN:
                _rank_sort(words, spare, weights, spare_weights, first, end, shift)
            else:
                pending[depth], pending[depth + 1] = first, end
                depth += 2


@helper
def _next_descent(words: Array, start: Any, stop: Any) -> Any:
    """Return the first row after `start` whose key is below the one before it, or `stop`."""
    for i in range(start + np.uint64(1), stop):
        if words[i - np.uint64(1)] > words[i] | 1:
            return i
    return stop


@helper
def sort_rows(
    bits: Array, labels: Array, source_weights: Array | None, flip: int, magnitude: int,
    words: Array, weights: Array | None, spare_weights: Array | None, tables: Array,
) -> int:  # fmt: skip
    """Sort all rows into `words` as two buckets, one per sign of the key; return where they meet.

    What `words` has beyond the rows is the spare room that `sort_words` needs.
    """
    size, split = len(bits), 0
    for i in range(size):
        key = key_of(bits[i], flip, magnitude)
        place = np.uint64(split if key < 0 else size - 1 - (i - split))
        split += key < 0
        words[place] = word_of(key, labels[i], words)
        if weights is not None:
            weights[place] = source_weights[i]  # type: ignore[index]
    for start, stop in ((0, split), (split, size)):
        if weights is None:
            sort_words(words[start:stop], words[size:], None, None, tables)
        else:
            sort_words(words[start:stop], words[size:], weights[start:], spare_weights, tables)
    return split
