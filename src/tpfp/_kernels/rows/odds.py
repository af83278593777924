"""Turn logits into log(p / (1 - p)), which ranks as the softmax does and never saturates.

It is in float64 whatever the logits are, or rounding would swap neighbouring rows. Vectors run over
the rows of a tile, and the result has a contiguous column for each class, ready to be counted.
"""

from typing import Any

import numpy as np

from tpfp._kernels.elementary import exp, log1p
from tpfp._kernels.rows.layout import transpose, widened
from tpfp._kernels.rows.row_statistics import exp_term, step_for, sum_minus_one, to_fixed_point
from tpfp._runtime import threads
from tpfp._runtime.arrays import Array, for_kernel
from tpfp._runtime.intrinsics import CACHE_LINE, prefetch
from tpfp._runtime.jit import helper, kernel

_HUGE = 1e300  # stands in for infinity, whose differences would be NaN
_NEGLIGIBLE = 100.0  # a lead whose exponential changes no result, but would make slow subnormals
_TILE_CELLS = 32_768
_MIN_TILE = 64
_MAX_TILE = 512
_LINE = CACHE_LINE // 8  # float64 values
_PAGE = 512


def allocate_columns(classes: int, rows: int) -> Array:
    """Touch the pages first: every block writes to all, so each thread would clear them all."""
    cells = np.empty(classes * rows)
    threads.stream(lambda at: cells[at][::_PAGE].fill(0), len(cells))
    return cells.reshape(classes, rows)


def write_log_odds(logits: Array, columns: Array, first: int) -> bool:
    """Write a block's log-odds to `columns[:, first:]`; return whether a logit is NaN."""
    if logits.dtype.char not in "fd":
        logits = widened(logits) if logits.dtype.char == "e" else logits.astype(np.float64)
    rows, classes = logits.shape
    tile = min(rows, max(_MIN_TILE, min(_TILE_CELLS // classes, _MAX_TILE) & -_MIN_TILE))
    planes = np.empty((classes, tile + _LINE), logits.dtype)  # padded, to use all cache sets
    scratch = planes, np.empty(planes.shape), np.empty((4, tile)), np.empty((2, tile), np.int64)
    return _log_odds(for_kernel(logits), step_for(classes), scratch, columns, first)


@kernel
def _log_odds(
    logits: Array, step: float, scratch: tuple[Array, Array, Array, Array], out: Array, first: int
) -> bool:
    """Take each class relative to its best rival, so that no sum of the others rounds to 0."""
    planes, terms, running, sums = scratch
    best = running[0]
    second = running[1]
    rest = running[2]
    unit = running[3]
    coarse = sums[0]
    fine = sums[1]
    saw_nan = False
    for start in range(0, len(logits), len(best)):
        tile = logits[start : start + len(best)]
        rows = len(tile)
        for i in range(rows):
            best[i] = second[i] = -np.inf
            coarse[i] = fine[i] = 0
        transpose(tile, 0, planes, 0)
        for j in range(len(planes)):
            for i in range(rows):
                saw_nan |= planes[j, i] != planes[j, i]
                logit = _finite(planes[j, i])
                # Adding 0 stops LLVM from using masked stores, which are slow on AMD.
                second[i] = max(second[i], min(logit, best[i])) + 0.0
                best[i] = max(best[i], logit) + 0.0
        for j in range(len(planes)):
            for i in range(0, rows, CACHE_LINE // logits.itemsize):
                prefetch(tile[0], tile.size + j * rows + i)  # the next tile
            for i in range(rows):
                terms[j, i] = exp_term(_finite(planes[j, i]), second[i])
            for i in range(rows):
                whole, part = to_fixed_point(terms[j, i], step)
                coarse[i] += whole
                fine[i] += part
        for i in range(rows):
            rest[i] = sum_minus_one(coarse[i], fine[i], step)
            unit[i] = exp(second[i] - best[i]) if best[i] - second[i] < _NEGLIGIBLE else 0.0
        for j in range(len(planes)):
            column = out[j, first + start :]
            others = terms[j]
            ahead = out[min(j + 2, len(out) - 1), first + start :]
            for i in range(0, rows + _LINE - 1, _LINE):
                prefetch(ahead, i)
            for i in range(rows):
                logit = _finite(planes[j, i])
                scale = unit[i]
                rival = best[i]
                runner_up = second[i]
                others[i] = (rest[i] - others[i]) * (1.0 if logit == rival else scale)
                column[i] = logit - (runner_up if logit == rival else rival)
            for i in range(rows):
                column[i] -= log1p(others[i])
    return saw_nan


@helper
def _finite(logit: Any) -> Any:
    return min(max(np.float64(logit), -_HUGE), _HUGE)
