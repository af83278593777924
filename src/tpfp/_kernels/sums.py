"""Float sums whose error does not grow with the number of terms."""

import numpy as np

from tpfp._kernels.arrays import Array
from tpfp._kernels.intrinsics import add_in_any_order
from tpfp._kernels.jit import helper, kernel

TILE = 512  # terms added plainly, for an error under 6e-14; the sums of tiles are compensated


@helper
def add_exactly(total: float, error: float, term: float) -> tuple[float, float]:
    """Add `term` to `total`, and what that rounds away to `error` (Knuth's two-sum)."""
    rounded = total + term
    kept = rounded - total
    return rounded, error + ((total - (rounded - kept)) + (term - kept))


@helper
def total_of(terms: Array) -> float:
    total = error = 0.0
    for start in range(0, len(terms), TILE):
        tile, tile_total = terms[start : start + TILE], 0.0
        for i in range(len(tile)):
            tile_total = add_in_any_order(tile_total, tile[i])
        total, error = add_exactly(total, error, tile_total)
    return total + error


def running_total(steps: Array) -> Array:
    """Return 0 followed by the cumulative sums of int64 or float64 `steps`."""
    totals = np.empty(len(steps) + 1, steps.dtype)
    totals[0] = 0
    if steps.dtype.kind == "f":
        _accumulate(steps, totals[1:])
    else:
        steps.cumsum(out=totals[1:])
    return totals


@helper
def accumulate(steps: Array, totals: Array) -> None:
    total = error = 0.0
    for i in range(len(steps)):
        total, error = add_exactly(total, error, steps[i])
        totals[i] = total + error


_accumulate = kernel(accumulate)
