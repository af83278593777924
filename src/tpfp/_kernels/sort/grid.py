"""Cover a range of keys with equal cells, so that a table can stand in for most of a search."""

from typing import Any

import numpy as np

from tpfp._runtime.arrays import Array
from tpfp._runtime.intrinsics import bit_length
from tpfp._runtime.jit import helper

GRID_SPARE = 16  # covers a cell beyond each end of both ranges, and rounding


@helper
def plan_grid(quantiles: Array, cells: int, grid: Array) -> None:
    """Cover two or more quantiles with at most `cells + GRID_SPARE` cells, skipping the widest gap.

    Floats near zero take up most keys and hold few rows, so logits have such a gap. Write the
    shift, then the first and last `key >> shift` of both covered ranges.
    """
    gap = widest = 0
    for i in range(len(quantiles) - 1):
        width = _half_distance(quantiles[i], quantiles[i + 1])
        if width > widest:
            gap = i
            widest = width
    half_span = _half_distance(quantiles[0], quantiles[-1]) - widest
    shift = bit_length(half_span // (cells // 2))
    limits = np.iinfo(grid.dtype)
    grid[0] = shift
    grid[1] = max(quantiles[0] >> shift, limits.min + 1) - 1
    grid[2] = min(quantiles[gap] >> shift, limits.max - 1) + 1
    grid[3] = max(grid[2], max(quantiles[gap + 1] >> shift, limits.min + 1) - 1)
    grid[4] = min(quantiles[-1] >> shift, limits.max - 1) + 1


@helper
def _half_distance(low: Any, high: Any) -> int:
    """The whole distance between two keys may overflow."""
    return int(high >> 1) - int(low >> 1)


@helper
def cell_of(coarse: Any, first: Any, gap_start: Any, gap_end: Any, last: Any) -> Any:
    """Return the cell of shifted keys. Keys outside the grid go to the cells at its edges."""
    below = np.minimum(np.maximum(coarse, first), gap_start) - first
    return below + (np.minimum(np.maximum(coarse, gap_end), last) - gap_end)
