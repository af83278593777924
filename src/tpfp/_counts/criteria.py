"""What a threshold can be judged by, as formulas that take arrays and exact fractions alike.

Each rises with TP and falls with FP, apart from the error rates, and none multiplies two counts.
"""

import math
from collections.abc import Callable, Iterable
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from tpfp._counts import rates
from tpfp._counts.cells import Outcomes
from tpfp._counts.cuts import outcomes_by_cut
from tpfp._counts.rates import share
from tpfp._kernels.types import Points
from tpfp._runtime import sizes, threads
from tpfp._runtime.arrays import Array


class Criterion(NamedTuple):
    formula: Callable[[Outcomes], Any]
    exact: Callable[[Outcomes], Any] | None = None  # the formula, if its constants are rounded
    signed: bool = False  # a difference, so its rounding error does not shrink with its value
    squared: bool = False  # the formula gives the value times its magnitude, which is rational

    def rounded(self, outcomes: Outcomes) -> Array:
        """Return the value at each cut; NaN where it is undefined."""
        with np.errstate(all="ignore"):
            values: Array = self._root(self.formula(outcomes))
        return values

    def merit(self, counts: Iterable[float]) -> Fraction:
        """Return an exact number that is ordered as the values are."""
        return Fraction((self.exact or self.formula)(Outcomes._make(map(Fraction, counts))))

    def value(self, counts: Iterable[float]) -> float:
        return float(self._root(float(self.merit(counts))))

    def _root(self, merit: Any) -> Any:
        return np.copysign(np.sqrt(np.abs(merit)), merit) if self.squared else merit


def _share_or_zero(part: Any, rest: Any) -> Any:
    whole = part + rest
    return part / (whole + (whole == 0))


def _youden(outcomes: Outcomes, of: Callable[[Any, Any], Any] = share) -> Any:
    """TPR - FPR, in a form that stays accurate where both are near 1."""
    tp, fp, fn, tn = outcomes
    return of(tp, fn) * of(tn, fp) - of(fn, tp) * of(fp, tn)


def _mcc_squared(o: Outcomes) -> Any:
    """The product of Youden's J for the matrix and for its transpose; 0 if all are called alike.

    `matthews` multiplies counts, which floats cannot do at millions of cuts without loss.
    """
    return _youden(o) * abs(_youden(Outcomes(o.tp, o.fn, o.fp, o.tn), _share_or_zero))


def fbeta(beta: Any) -> Criterion:
    exact = beta if beta == math.inf else _as_written(beta)
    return Criterion(rates.fbeta_rate(beta), rates.fbeta_in_kind(exact))


def saving(cost_fp: Any, cost_fn: Any) -> Criterion:
    """Return minus the cost, in units that cannot overflow."""

    def formula(on_fp: Any, on_fn: Any) -> Callable[[Outcomes], Any]:
        return lambda o: -(on_fp * o.fp + on_fn * o.fn)

    on_fp = share(_as_written(cost_fp), _as_written(cost_fn))
    return Criterion(formula(float(on_fp), float(1 - on_fp)), formula(on_fp, 1 - on_fp))


def _as_written(number: Any) -> Fraction:
    """Take 0.1 for a tenth, so that three errors at 0.1 cost the same as one at 0.3."""
    simple = Fraction(number).limit_denominator(10**9)
    return simple if isinstance(number, float) and float(simple) == number else Fraction(number)


CRITERIA = {
    "precision": Criterion(rates.PRECISION),
    "recall": Criterion(rates.RECALL),
    "specificity": Criterion(rates.SPECIFICITY),
    "fpr": Criterion(rates.FPR),
    "accuracy": Criterion(rates.ACCURACY),
    "error_rate": Criterion(rates.ERROR_RATE),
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
