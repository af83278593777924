"""The sweeps of `influence`, for unweighted rows that are cut into slices in many ways.

A row's *stratum* is twice its slice, plus 1 for a positive. Its influence value is its *term*, less
a centre and times a factor that its stratum shares. So those two are left to the caller, and the
rows stay in their sorted order, in which memory is read straight through.
"""

import numpy as np

from tpfp._kernels.resample.influence import tie_end
from tpfp._runtime.arrays import Array
from tpfp._runtime.intrinsics import prefetch
from tpfp._runtime.jit import kernel

_AHEAD = 48  # rows; the other model's terms are read in no order, so they are fetched early


@kernel
def roc_auc_terms(strata: Array, ends: Array, terms: Array, sums: Array) -> None:
    """A term is twice the rows of the other class above, a tie counting half.

    `sums[stratum]` starts at zero, and ends as its rows and the sum of their terms.
    """
    start = 0
    while start < len(strata):
        if ends[start]:  # no tie, which needs none of the loops
            stratum = np.uint64(strata[start])
            terms[start] = term = 2 * sums[np.uint64(strata[start] ^ 1), 0]
            sums[stratum, 0] += 1
            sums[stratum, 1] += term
            start += 1
            continue
        stop = tie_end(ends, start)
        for i in range(start, stop):
            terms[i] = sums[np.uint64(strata[i] ^ 1), 0]
        for i in range(start, stop):
            sums[np.uint64(strata[i]), 0] += 1
        for i in range(start, stop):
            terms[i] = terms[i] + sums[np.uint64(strata[i] ^ 1), 0]
            sums[np.uint64(strata[i]), 1] += terms[i]
        start = stop


@kernel
def average_precision_terms(strata: Array, ends: Array, terms: Array, sums: Array) -> None:
    """A term is a positive's precision, less what such a row would add to the precisions above.

    `sums[stratum]` starts at zero, and ends as its rows, the sum of their precisions, and what such
    a row would add to all the precisions.
    """
    start = 0
    while start < len(strata):
        stop = tie_end(ends, start)
        for i in range(start, stop):
            stratum = np.uint64(strata[i])
            terms[i] = -sums[stratum, 2]
            sums[stratum, 0] += 1
        for i in range(start, stop):
            if strata[i] & 1:
                positives = np.uint64(strata[i])
                negatives = np.uint64(strata[i] ^ 1)
                above = sums[positives, 0] + sums[negatives, 0]
                precision = sums[positives, 0] / above
                terms[i] += precision
                sums[positives, 1] += precision
                sums[positives, 2] += (1 - precision) / above
                sums[negatives, 2] -= precision / above
        start = stop


@kernel
def paired_power_sums(
    strata: Array, terms: Array, others: Array, places: Array | None, centres: Array, sums: Array
) -> None:
    """Add to `sums[stratum]` the powers 2, 3 and 4 of each centred difference of two terms.

    `places` has each row's place among the `others`, unless they are in the same order.
    """
    for i in range(len(strata)):
        stratum = np.uint64(strata[i])
        if places is None:
            other = others[i]
        else:
            prefetch(others, places[min(i + _AHEAD, len(places) - 1)])
            other = others[places[i]]
        value = np.float64(terms[i]) - np.float64(other) - centres[stratum]
        square = value * value
        sums[stratum, 0] += square
        sums[stratum, 1] += square * value
        sums[stratum, 2] += square * square
