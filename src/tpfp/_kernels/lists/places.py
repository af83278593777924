"""Sums over the places of ordered lists, as the mean over every order of the tied rows.

Place `i` is worth `discounts[i]`, and those beyond the discounts nothing.
"""

from typing import Any

import numpy as np

from tpfp._kernels.sums import add_exactly
from tpfp._runtime import threads
from tpfp._runtime.arrays import Array, for_kernel
from tpfp._runtime.jit import helper, kernel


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
    tied = np.zeros(len(scores), np.bool_)  # with the row before
    tied[1:] = scores[1:] == scores[:-1]
    found, shared = np.empty(len(starts) - 1), [*map(for_kernel, (tied, *others))]

    def fill(at: slice) -> None:
        loop(for_kernel(starts[at.start : at.stop + 1]), *shared, found[at])

    parts = threads.blocks(len(found), -(-len(found) // threads.useful_count(len(scores))))
    threads.each(fill, parts, len(scores))
    return found


@helper
def _end_of_tie(tied: Array, first: int) -> int:
    end = first + 1
    while end < len(tied) and tied[end]:
        end += 1
    return end


@helper
def _mean(gains: Array) -> float:
    """Compensate the sum, so that the order of tied rows leaves no trace. Equals stay exact."""
    total, error, alike = 0.0, 0.0, True
    for i in range(len(gains)):
        total, error = add_exactly(total, error, gains[i])
        alike &= gains[i] == gains[0]
    return float(gains[0]) if alike else (total + error) / len(gains)


@kernel
def _discounted_sums(
    starts: Array, tied: Array, gains: Array, discounts: Array, sums: Array
) -> None:
    for one in range(len(sums)):
        own, own_ties = gains[starts[one] : starts[one + 1]], tied[starts[one] : starts[one + 1]]
        first, total, error = 0, 0.0, 0.0
        while first < min(len(own), len(discounts)):
            end, gain = _end_of_tie(own_ties, first), own[first]
            if end > first + 1:
                gain = _mean(own[first:end])
            for place in range(first, min(end, len(discounts))):
                total, error = add_exactly(total, error, gain * discounts[place])
            first = end
        sums[one] = total + error


@kernel
def _first_hits(starts: Array, tied: Array, hits: Array, discounts: Array, found: Array) -> None:
    """In the first tie with a hit, each place has one by the share of hits among the rows left."""
    for one in range(len(found)):
        own, own_ties = hits[starts[one] : starts[one + 1]], tied[starts[one] : starts[one + 1]]
        first = end = count = 0
        while not count and end < min(len(own), len(discounts)):
            first, end = end, _end_of_tie(own_ties, end)
            for i in range(first, end):
                count += int(own[i])
        worth = 0.0  # of the places from here on, given that none before had a hit
        for place in range(min(end - count + 1, end, len(discounts)) - 1, first - 1, -1):
            chance = count / (end - place)
            worth = discounts[place] if chance == 1 else worth + chance * (discounts[place] - worth)
        found[one] = worth


@kernel
def _misordered_shares(starts: Array, tied: Array, hits: Array, shares: Array) -> None:
    for one in range(len(shares)):
        own, own_ties = hits[starts[one] : starts[one + 1]], tied[starts[one] : starts[one + 1]]
        seen = above = right = 0  # `above` leaves out the hits in a row's own tie
        for i in range(len(own)):
            above = above if own_ties[i] else seen
            right += 0 if own[i] else above
            seen += int(own[i])
        pairs = seen * (len(own) - seen)
        shares[one] = (pairs - right) / pairs if pairs else 0.0


def totals_before(values: Array, starts: Array, backward: bool) -> Array:
    """Add up what precedes each value in its list or, `backward`, what follows it."""
    totals = np.empty(len(values))
    _add_before(np.array(values, np.float64), np.array(starts, np.int64), backward, totals)
    return totals


@kernel
def _add_before(values: Array, starts: Array, backward: bool, totals: Array) -> None:
    for one in range(len(starts) - 1):
        total = error = 0.0
        for i in range(starts[one], starts[one + 1]):
            place = np.uint64(starts[one] + starts[one + 1] - 1 - i if backward else i)
            totals[place] = total + error
            total, error = add_exactly(total, error, values[place])
