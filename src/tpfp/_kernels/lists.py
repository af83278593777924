"""Bring together the rows of many ranked lists, and sum over their positions.

List `i` has the rows `starts[i]:starts[i + 1]`. Position `j` is worth `discounts[j]`, and those
beyond the discounts nothing. Every sum is the mean over all orders of the tied rows.
"""

from typing import Any

import numpy as np

from tpfp._kernels.labels import row_blocks
from tpfp._kernels.sort import encoding_of, key_of
from tpfp._kernels.sums import add_exactly, running_total
from tpfp._runtime import sizes, threads
from tpfp._runtime.arrays import Array, for_kernel
from tpfp._runtime.jit import helper, kernel


def rows_by_list(codes: Array, count: int) -> tuple[Array | slice, Array]:
    """Return an index that brings each list's rows together, in their order, and the starts."""
    codes = for_kernel(codes)
    ends = np.zeros(count + 1, np.int64)
    # A block also reads the next one's first row, so that no neighbours go uncompared.
    if all(threads.stream(lambda at: _find_ends(codes, at.start, at.stop, ends), len(codes))):
        return slice(None), np.maximum.accumulate(ends)
    starts = running_total(np.bincount(codes, minlength=count).astype(np.int64, copy=False))
    order = np.empty(len(codes), np.int64)
    cursors = starts.copy()
    for at in threads.blocks(len(codes), sizes.BLOCK_ROWS):
        _scatter_rows(codes[at], at.start, cursors, order)
    return order, starts


@kernel
def _find_ends(codes: Array, start: int, stop: int, ends: Array) -> bool:
    """Note where each code's rows end, unless the codes turn out not to ascend."""
    block = codes[start : stop + 1]
    for i in range(len(block) - 1):
        if block[i] != block[i + 1]:
            if block[i] > block[i + 1]:
                return False
            ends[block[i] + 1] = start + i + 1
    if start < stop == len(codes):
        ends[codes[stop - 1] + 1] = stop
    return True


@kernel
def _scatter_rows(codes: Array, first_row: int, cursors: Array, order: Array) -> None:
    """Write each row's number at its list's cursor, so that rows keep their order in a list."""
    for i in range(len(codes)):
        code = np.uint64(codes[i])
        order[np.uint64(cursors[code])] = first_row + i
        cursors[code] += 1


def gathered(values: Array, rows: Array | slice, dtype: Any = None) -> Array:
    """Return `values[rows]`, on several threads so that their cache misses overlap."""
    if isinstance(rows, slice):
        return values[rows].astype(dtype or values.dtype, copy=False)
    result = np.empty(len(rows), dtype or values.dtype)

    def fill(at: slice) -> None:
        result[at] = values[rows[at]]

    threads.each(fill, threads.blocks(len(rows), sizes.BLOCK_ROWS), len(rows))
    return result


def at_least_32_bits(scores: Array) -> Array:
    """Widen narrow scores to float32, which is exact and saves compiling for two more widths."""
    return scores.astype(np.float32) if scores.itemsize < 4 else scores


def discounted_sums(starts: Array, scores: Array, gains: Array, discounts: Array) -> Array:
    """Return each list's sum of gain times discount. Tied rows each take their mean gain."""
    return _each_list(_discounted_sums, starts, scores, gains.astype(float, copy=False), discounts)


def first_hits(starts: Array, scores: Array, hits: Array, discounts: Array) -> Array:
    """Return the discount at each list's first hit, or 0 if it has none."""
    return _each_list(_first_hits, starts, scores, hits, discounts)


def misordered_shares(starts: Array, scores: Array, grades: Array) -> Array:
    """Return the share of pairs in which a hit is not above a miss; 0 for a list without pairs."""
    return _each_list(_misordered_shares, starts, scores, grades > 0)


def _each_list(loop: Any, starts: Array, scores: Array, *others: Array) -> Array:
    tied = np.zeros(len(scores), np.bool_)  # whether a row ties with the one before
    tied[1:] = scores[1:] == scores[:-1]
    result = np.empty(len(starts) - 1)
    shared = [*map(for_kernel, (tied, *others))]

    def fill(at: slice) -> None:
        loop(for_kernel(starts[at.start : at.stop + 1]), *shared, result[at])

    parts = threads.blocks(len(result), -(-len(result) // threads.useful_count(len(scores))))
    threads.each(fill, parts, len(scores))
    return result


@helper
def _end_of_tie(tied: Array, first: int) -> int:
    end = first + 1
    while end < len(tied) and tied[end]:
        end += 1
    return end


@helper
def _mean(gains: Array) -> float:
    """Return a compensated mean, so that the order of tied rows does not matter."""
    total = error = 0.0
    all_equal = True
    for i in range(len(gains)):
        total, error = add_exactly(total, error, gains[i])
        all_equal &= gains[i] == gains[0]
    return float(gains[0]) if all_equal else (total + error) / len(gains)


@kernel
def _discounted_sums(
    starts: Array, tied: Array, gains: Array, discounts: Array, sums: Array
) -> None:
    """Write each list's sum of gain times discount, where tied rows share their mean gain."""
    for index in range(len(sums)):
        list_gains = gains[starts[index] : starts[index + 1]]
        list_ties = tied[starts[index] : starts[index + 1]]
        first = 0
        total = error = 0.0
        while first < min(len(list_gains), len(discounts)):
            end = _end_of_tie(list_ties, first)
            gain = list_gains[first]
            if end > first + 1:
                gain = _mean(list_gains[first:end])
            for position in range(first, min(end, len(discounts))):
                total, error = add_exactly(total, error, gain * discounts[position])
            first = end
        sums[index] = total + error


@kernel
def _first_hits(starts: Array, tied: Array, hits: Array, discounts: Array, result: Array) -> None:
    """Write the expected discount of each list's first hit, over all orders of its tie."""
    for index in range(len(result)):
        list_hits = hits[starts[index] : starts[index + 1]]
        list_ties = tied[starts[index] : starts[index + 1]]
        first = end = count = 0
        while not count and end < min(len(list_hits), len(discounts)):
            first = end
            end = _end_of_tie(list_ties, end)
            for i in range(first, end):
                count += int(list_hits[i])
        expected = 0.0  # of the positions from here on, given no earlier hit
        for position in range(min(end - count + 1, end, len(discounts)) - 1, first - 1, -1):
            chance = count / (end - position)
            discount = discounts[position]
            expected = discount if chance == 1 else expected + chance * (discount - expected)
        result[index] = expected


@kernel
def _misordered_shares(starts: Array, tied: Array, hits: Array, shares: Array) -> None:
    """Write each list's share of hit-miss pairs in which the hit is not strictly above."""
    for index in range(len(shares)):
        list_hits = hits[starts[index] : starts[index + 1]]
        list_ties = tied[starts[index] : starts[index + 1]]
        seen = above = concordant = 0  # `above` leaves out the hits in a row's own tie
        for i in range(len(list_hits)):
            above = above if list_ties[i] else seen
            concordant += 0 if list_hits[i] else above
            seen += int(list_hits[i])
        pairs = seen * (len(list_hits) - seen)
        shares[index] = (pairs - concordant) / pairs if pairs else 0.0


def totals_before(values: Array, starts: Array, backward: bool) -> Array:
    """Add up what precedes each value in its list or, `backward`, what follows it."""
    totals = np.empty(len(values))
    _add_before(np.array(values, np.float64), np.array(starts, np.int64), backward, totals)
    return totals


@kernel
def _add_before(values: Array, starts: Array, backward: bool, totals: Array) -> None:
    """Write each list's exclusive prefix sums, compensated, or its suffix sums if `backward`."""
    for index in range(len(starts) - 1):
        total = error = 0.0
        for i in range(starts[index], starts[index + 1]):
            position = np.uint64(starts[index] + starts[index + 1] - 1 - i if backward else i)
            totals[position] = total + error
            total, error = add_exactly(total, error, values[position])


def coverages(hits: Array, scores: Array, width: int) -> Array:
    """Count the rows of each list that score at least as high as its lowest hit."""
    scores = at_least_32_bits(scores)
    encoding = encoding_of(scores.dtype)
    hits = hits.reshape(-1, width)
    bits = scores.view(encoding.bits).reshape(-1, width)
    result = np.empty(len(bits))

    def fill(at: slice) -> None:
        block = for_kernel(hits[at]), for_kernel(bits[at])
        _coverages(*block, encoding.flip, encoding.magnitude, result[at])

    threads.each(fill, row_blocks(bits), bits.size)
    return result


@kernel
def _coverages(hits: Array, bits: Array, flip: int, magnitude: int, result: Array) -> None:
    """Write how many keys of each list are at most its last hit's key, or 0 without a hit."""
    first = np.iinfo(np.int64).min
    for index in range(len(result)):
        last = first
        any_hit = False
        covered = 0
        for i in range(bits.shape[1]):
            key = key_of(bits[index, i], flip, magnitude)
            last = max(last, key if hits[index, i] else first)
            any_hit |= hits[index, i]
        for i in range(bits.shape[1]):
            covered += key_of(bits[index, i], flip, magnitude) <= last
        result[index] = covered if any_hit else 0
