"""The metrics of a confusion matrix, each a small function of TP, FP, FN and TN."""

import math
from collections.abc import Callable
from fractions import Fraction
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from tpfp._counts.cells import Outcomes
from tpfp._counts.undefined import warn_undefined
from tpfp._inputs.labels import listed
from tpfp._inputs.options import read_number
from tpfp._kernels.arrays import Array

Average: TypeAlias = Literal["binary", "micro", "macro", "weighted"]
AVERAGES = ("binary", "micro", "macro", "weighted", None)


class Rate(NamedTuple):
    """A share `part / (part + rest)`, which cannot leave [0, 1]."""

    name: str
    split: Callable[[Outcomes], tuple[Array, Array]]
    undefined_when: str


PRECISION = Rate("Precision", lambda o: (o.tp, o.fp), "never predicted")
RECALL = Rate("Recall", lambda o: (o.tp, o.fn), "absent from y_true")
SPECIFICITY = Rate("Specificity", lambda o: (o.tn, o.fp), "the only class in y_true")
FPR = Rate("The false positive rate", lambda o: (o.fp, o.tn), "the only class in y_true")


def fbeta_rate(beta: Any) -> Rate:
    """F-beta is TP / (TP + a weighted mean of FN and FP), a form in which nothing overflows."""
    beta = float(read_number("beta", beta, low=0))
    if beta in (0, math.inf):
        return RECALL if beta else PRECISION
    on_fn, on_fp = (beta * beta, 1.0) if beta < 1 else (1.0, 1 / beta / beta)

    def split(o: Outcomes) -> tuple[Array, Array]:
        return o.tp, (on_fn * o.fn + on_fp * o.fp) / (on_fn + on_fp)

    return Rate("The F-score", split, "absent from y_true and never predicted")


F1 = fbeta_rate(1)


def apply_rate(
    rate: Rate,
    outcomes: Outcomes,
    labels: list[Any],
    average: Average | None,
    fallback: float = math.nan,
    warn: bool = True,
) -> Any:
    """Return the rate per class or averaged. `fallback` replaces 0 / 0; NaN stays out of means."""
    part, rest = (terms.astype(np.float64) for terms in rate.split(outcomes))
    if average == "micro":
        part, rest = part.sum(keepdims=True), rest.sum(keepdims=True)
    whole = part + rest
    values = np.divide(part, whole, out=np.full(len(whole), fallback), where=whole > 0)
    if warn and not whole.all():
        affected = labels if average == "micro" else [labels[i] for i in np.flatnonzero(whole == 0)]
        outcome = "is NaN" if math.isnan(fallback) else f"counts as {fallback}; see zero_division"
        if math.isnan(fallback) and average in ("macro", "weighted"):
            outcome = "is left out of the mean"
        warn_undefined(
            f"{rate.name} is undefined for {listed(affected)} ({rate.undefined_when}), "
            f"so it {outcome}."
        )
    if average is None:
        return values
    if len(values) == 1:
        return values.item()
    defined = ~np.isnan(values)
    support = (outcomes.tp + outcomes.fn)[defined]
    if average == "weighted" and support.any():
        return math.fsum(values[defined] * support) / math.fsum(support)
    return math.fsum(values[defined]) / len(support) if len(support) else math.nan


def matthews(outcomes: Outcomes) -> float:
    """Return the MCC, or NaN. The arithmetic is exact, as its products overflow and cancel."""
    exact = Fraction if outcomes.tp.dtype.kind == "f" else int
    tp, fp, fn, tn = (np.array([*map(exact, counts.tolist())], object) for counts in outcomes)
    covariance = (tp * tn - fp * fn).sum()
    variances = ((tp + fp) * (fn + tn)).sum() * ((tp + fn) * (fp + tn)).sum()
    if not variances:
        return math.nan
    size = min(1.0, math.sqrt(covariance * covariance / variances))
    return size if covariance >= 0 else -size
