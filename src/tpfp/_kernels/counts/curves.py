"""Turn cumulative counts into the rates of a curve, in scikit-learn's layouts."""

import numpy as np

from tpfp._runtime import threads
from tpfp._runtime.arrays import Array
from tpfp._runtime.jit import kernel


def roc_rates(tp: Array, fp: Array) -> tuple[Array, Array]:
    """Return FPR and TPR from the origin on; NaN throughout for an absent class."""
    fpr, tpr = np.empty(len(tp)), np.empty(len(tp))
    threads.stream(lambda at: _roc_rates(tp[at], fp[at], tp[-1], fp[-1], fpr[at], tpr[at]), len(tp))
    return fpr, tpr


@kernel
def _roc_rates(
    tp: Array, fp: Array, positives: float, negatives: float, fpr: Array, tpr: Array
) -> None:
    for i in range(len(tp)):
        fpr[i], tpr[i] = fp[i] / negatives, tp[i] / positives


def pr_rates(tp: Array, fp: Array) -> tuple[Array, Array]:
    """Return precision and recall from the lowest threshold back to the origin's (1, 0)."""
    size = len(tp)
    precision, recall = np.empty(size), np.empty(size)

    def fill(at: slice) -> None:
        mirrored = slice(size - at.stop, size - at.start)
        _pr_rates(tp[at], fp[at], tp[-1], precision[mirrored], recall[mirrored])

    threads.stream(fill, size)
    precision[-1], recall[-1] = 1.0, 0.0
    return precision, recall


@kernel
def _pr_rates(tp: Array, fp: Array, positives: float, precision: Array, recall: Array) -> None:
    for i in range(len(tp)):
        mirrored = np.uint64(len(tp) - 1 - i)
        precision[mirrored], recall[mirrored] = tp[i] / (tp[i] + fp[i]), tp[i] / positives


def copy_into(target: Array, source: Array) -> Array:
    """Fill `target` on the threads, which share the cost of its fresh pages."""
    threads.stream(lambda at: np.copyto(target[at], source[at]), len(source))
    return target
