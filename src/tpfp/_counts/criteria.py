"""What a threshold can be judged by, as formulas that take arrays and exact fractions alike.

Each rises with TP and falls with FP, apart from the error rates, and none multiplies two counts.
"""

import math
from collections.abc import Callable, Iterable
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from tpfp._counts.cells import Outcomes
from tpfp._counts.cuts import outcomes_by_cut
from tpfp._kernels.forms import Points
from tpfp._runtime import sizes, threads
from tpfp._runtime.arrays import Array


class Criterion(NamedTuple):
    formula: Callable[..., Any]  # of TP, FP, FN, TN and the parameters
    parameters: tuple[Fraction, ...] = ()
    signed: bool = False  # a difference, so its rounding error does not shrink with its value
    squared: bool = False  # the formula gives the value times its magnitude, which is rational

    def rounded(self, outcomes: Outcomes) -> Array:
        """Return the value at each cut; NaN where it is undefined."""
        with np.errstate(all="ignore"):
            values: Array = self._root(self.formula(*outcomes, *map(float, self.parameters)))
        return values

    def merit(self, counts: Iterable[float]) -> Fraction:
        """Return an exact number that is ordered as the values are."""
        return Fraction(self.formula(*map(Fraction, counts), *self.parameters))

    def value(self, counts: Iterable[float]) -> float:
        return float(self._root(float(self.merit(counts))))

    def _root(self, merit: Any) -> Any:
        return np.copysign(np.sqrt(np.abs(merit)), merit) if self.squared else merit


def _share(part: Any, rest: Any) -> Any:
    return part / (part + rest)


def _share_or_zero(part: Any, rest: Any) -> Any:
    whole = part + rest
    return part / (whole + (whole == 0))


def _youden(tp: Any, fp: Any, fn: Any, tn: Any, share: Callable[[Any, Any], Any] = _share) -> Any:
    """TPR - FPR, in a form that stays accurate where both are near 1."""
    return share(tp, fn) * share(tn, fp) - share(fn, tp) * share(fp, tn)


def _mcc_squared(tp: Any, fp: Any, fn: Any, tn: Any) -> Any:
    """The product of Youden's J for the matrix and for its transpose; 0 if all are called alike."""
    return _youden(tp, fp, fn, tn) * abs(_youden(tp, fn, fp, tn, _share_or_zero))


def fbeta(beta: Any) -> Criterion:
    on_fp = Fraction(0) if beta == math.inf else 1 / (1 + _as_written(beta) ** 2)
    return Criterion(lambda tp, fp, fn, tn, a, b: _share(tp, a * fp + b * fn), (on_fp, 1 - on_fp))


def saving(cost_fp: Any, cost_fn: Any) -> Criterion:
    """Return minus the cost, in units that cannot overflow."""
    on_fp, on_fn = _as_written(cost_fp), _as_written(cost_fn)
    shares = _share(on_fp, on_fn), _share(on_fn, on_fp)
    return Criterion(lambda tp, fp, fn, tn, a, b: -(a * fp + b * fn), shares)


def _as_written(number: Any) -> Fraction:
    """Take 0.1 for a tenth, so that three errors at 0.1 cost the same as one at 0.3."""
    simple = Fraction(number).limit_denominator(10**9)
    return simple if isinstance(number, float) and float(simple) == number else Fraction(number)


CRITERIA = {
    "precision": Criterion(lambda tp, fp, fn, tn: _share(tp, fp)),
    "recall": Criterion(lambda tp, fp, fn, tn: _share(tp, fn)),
    "specificity": Criterion(lambda tp, fp, fn, tn: _share(tn, fp)),
    "fpr": Criterion(lambda tp, fp, fn, tn: _share(fp, tn)),
    "accuracy": Criterion(lambda tp, fp, fn, tn: _share(tp + tn, fp + fn)),
    "error_rate": Criterion(lambda tp, fp, fn, tn: _share(fp + fn, tp + tn)),
    "f1": fbeta(1),
    "youden": Criterion(_youden, signed=True),
    "mcc": Criterion(_mcc_squared, signed=True, squared=True),
}


def tabulate(points: Points) -> dict[str, Array]:
    """Return the outcomes and every criterion at each threshold."""
    size, outcomes_at = len(points.thresholds), outcomes_by_cut(points)
    table = {name: np.empty(size, points.tp.dtype) for name in Outcomes._fields}
    table |= {name: np.empty(size) for name in CRITERIA}

    def fill(at: slice) -> None:
        outcomes = outcomes_at(slice(at.start + 1, at.stop + 1))
        for name, counts in outcomes._asdict().items():
            table[name][at] = counts
        for name, criterion in CRITERIA.items():
            table[name][at] = criterion.rounded(outcomes)

    threads.each(fill, threads.blocks(size, sizes.BUCKET_ROWS), size)
    table["mcc"][-1] = math.nan  # all rows are called positive, where a ConfusionMatrix has none
    return {"thresholds": points.thresholds.copy(), **table}
