"""Float sums whose error does not grow with the number of terms."""

import math
from fractions import Fraction

import numpy as np

from tpfp._runtime import threads
from tpfp._runtime.arrays import Array, for_kernel
from tpfp._runtime.jit import helper, kernel

TILE = 512  # terms per uncompensated sum, which keeps the relative error under 6e-14


@helper
def add_exactly(total: float, error: float, term: float) -> tuple[float, float]:
    """Add `term` to `total`, and what that rounds away to `error` (Knuth's two-sum)."""
    rounded = total + term
    kept = rounded - total
    return rounded, error + ((total - (rounded - kept)) + (term - kept))


@helper
def total_of(terms: Array) -> float:
    """Sum floats in an order that is fixed, so that every target gives the same bits."""
    total = error = 0.0
    for start in range(0, len(terms), TILE):
        tile = terms[start : start + TILE]
        a = b = c = d = 0.0
        for i in range(len(tile) >> 2):  # independent sums keep the pipeline full
            four = tile[4 * i :]
            a, b, c, d = a + four[0], b + four[1], c + four[2], d + four[3]
        for i in range(len(tile) & ~3, len(tile)):
            a += tile[i]
        total, error = add_exactly(total, error, (a + b) + (c + d))
    return total + error


_total_of = kernel(total_of)


def sum_of(terms: Array) -> float:
    """Add up flags or floats. An infinite term must be positive."""
    if terms.dtype.kind == "b":
        return int(np.count_nonzero(terms))
    parts = threads.stream(lambda at: _total_of(np.ascontiguousarray(terms[at], float)), len(terms))
    return math.inf if math.isnan(total := math.fsum(parts)) else total


def running_total(steps: Array) -> Array:
    """Return 0 followed by the cumulative sums of int64 or float64 `steps`."""
    totals = np.empty(len(steps) + 1, steps.dtype)
    totals[0] = 0
    if steps.dtype.kind == "f":
        _accumulate(for_kernel(steps), totals[1:])
    else:
        steps.cumsum(out=totals[1:])
    return totals


@helper
def accumulate(steps: Array, totals: Array) -> None:
    """Write the compensated cumulative sums of `steps` to `totals`."""
    total = error = 0.0
    for i in range(len(steps)):
        total, error = add_exactly(total, error, steps[i])
        totals[i] = total + error


_accumulate = kernel(accumulate)


def exact_sum(terms: Array) -> Fraction:
    """Add up under 2^31 finite floats that are not negative, without any rounding."""
    bins = np.zeros((2048, 2), np.int64)
    _add_by_exponent(for_kernel(terms.view(np.int64)), bins)
    exponents = np.flatnonzero(bins[:, 0] | bins[:, 1])
    parts = zip(exponents.tolist(), bins[exponents].tolist(), strict=True)
    return Fraction(sum(((high << 26) + low) << max(e, 1) for e, (high, low) in parts), 1 << 1075)


@kernel
def _add_by_exponent(bits: Array, bins: Array) -> None:
    """Add each float's significand, as two integer halves, to the bin of its exponent."""
    for i in range(len(bits)):
        exponent = (bits[i] >> 52) & 2047
        digits = (bits[i] & ((1 << 52) - 1)) | (np.int64(exponent > 0) << 52)
        bins[np.uint64(exponent), 0] += digits >> 26
        bins[np.uint64(exponent), 1] += digits & ((1 << 26) - 1)
