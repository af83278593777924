"""What is predicted right and wrong at a *cut*: cut `i` calls the `i` highest scores positive."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tpfp._counts.cells import Cells, Outcomes
from tpfp._counts.confusion_matrix import ConfusionMatrix
from tpfp._kernels.counts import remainders
from tpfp._kernels.types import Points
from tpfp._runtime.arrays import Array


def counts_at(points: Points, cut: int) -> tuple[Any, Any, Any, Any]:
    """Return TP, FP, FN and TN as Python numbers."""
    tp, fp = points.tp.item(cut), points.fp.item(cut)
    if points.steps is None:
        return tp, fp, points.tp.item(-1) - tp, points.fp.item(-1) - fp
    fn, tn = (weights[cut:].sum().item() for weights in points.steps)
    return tp, fp, fn, tn


def matrix_of(tp: float, fp: float, fn: float, tn: float) -> ConfusionMatrix:
    square = np.array([[tn, fp], [fn, tp]])
    square = square.astype(np.promote_types(square.dtype, np.int64))  # 32 bits on old Windows
    true, predicted = square.nonzero()
    return ConfusionMatrix(Cells(np.arange(2), true, predicted, square[true, predicted]), None)


def outcomes_by_cut(points: Points) -> Callable[[Array | slice], Outcomes]:
    """Return a function that looks up many cuts at once."""
    _, tp, fp, steps = points
    if steps is None:
        return lambda at: Outcomes(tp[at], fp[at], tp[-1] - tp[at], fp[-1] - fp[at])
    fn, tn = remainders(points)  # subtracting from the totals would lose light rows
    return lambda at: Outcomes(tp[at], fp[at], fn[at], tn[at])
