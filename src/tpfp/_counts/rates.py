"""The metrics of a confusion matrix, each a small function of TP, FP, FN and TN."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np

from tpfp._counts.averages import mean_of
from tpfp._counts.cells import Outcomes
from tpfp._counts.undefined import warn_undefined
from tpfp._inputs.labels import listed
from tpfp._inputs.options import read_number
from tpfp._runtime.arrays import Array

Average: TypeAlias = Literal["binary", "micro", "macro", "weighted"]
AVERAGES = ("binary", "micro", "macro", "weighted", None)
_NOWHERE = "absent from y_true and never predicted"


@dataclass(frozen=True)
class Rate:
    """A share `part / (part + rest)`, which cannot leave [0, 1]."""

    name: str
    split: Callable[[Outcomes], tuple[Array, Array]]
    undefined_when: str

    def __call__(self, outcomes: Outcomes) -> Any:
        """Take arrays, which give NaN for 0 / 0, and exact fractions alike."""
        return share(*self.split(outcomes))

    @property
    def is_proportion(self) -> bool:
        """Whether each row is wholly in the part, in the rest or in neither."""
        part, rest = self.split(Outcomes(*np.eye(4)))
        return bool(np.isin([part, rest, part + rest], (0, 1)).all())


def share(part: Any, rest: Any) -> Any:
    return part / (part + rest)


PRECISION = Rate("Precision", lambda o: (o.tp, o.fp), "never predicted")
RECALL = Rate("Recall", lambda o: (o.tp, o.fn), "absent from y_true")
SPECIFICITY = Rate("Specificity", lambda o: (o.tn, o.fp), "the only class in y_true")
FPR = Rate("The false positive rate", lambda o: (o.fp, o.tn), "the only class in y_true")
ACCURACY = Rate("Accuracy", lambda o: (o.tp + o.tn, o.fp + o.fn), "without rows")
ERROR_RATE = Rate("The error rate", lambda o: (o.fp + o.fn, o.tp + o.tn), "without rows")
POSITIVE_RATE = Rate("The positive rate", lambda o: (o.tp + o.fp, o.fn + o.tn), "without rows")
JACCARD = Rate("The Jaccard index", lambda o: (o.tp, o.fp + o.fn), _NOWHERE)


def fbeta_rate(beta: Any) -> Rate:
    return fbeta_in_kind(float(read_number("beta", beta, low=0)))


def fbeta_in_kind(beta: Any) -> Rate:
    """F-beta is TP / (TP + a weighted mean of FN and FP), a form in which nothing overflows.

    It computes in the kind of number that `beta` is.
    """
    if beta in (0, math.inf):
        return RECALL if beta else PRECISION
    on_fn, on_fp = (beta * beta, 1) if beta < 1 else (1, 1 / beta / beta)

    def split(o: Outcomes) -> tuple[Array, Array]:
        return o.tp, (on_fn * o.fn + on_fp * o.fp) / (on_fn + on_fp)

    return Rate("The F-score", split, _NOWHERE)


F1 = fbeta_rate(1)


def apply_rate(
    rate: Rate,
    outcomes: Outcomes,
    labels: Array | None,
    average: str | None,
    fallback: float = math.nan,
    warn: bool = True,
    row_weights: Array | None = None,
) -> Any:
    """Return the rate per class or averaged. `fallback` replaces 0 / 0; NaN stays out of means.

    Without `labels`, the outcomes are those of each row.
    """
    part, rest = (terms.astype(np.float64) for terms in rate.split(outcomes))
    if average == "micro":
        part, rest = part.sum(keepdims=True), rest.sum(keepdims=True)
    whole = part + rest
    values = np.divide(part, whole, out=np.full(len(whole), fallback), where=whole > 0)
    undefined = whole == 0 if row_weights is None else (whole == 0) & (row_weights > 0)
    if warn and undefined.any():
        if labels is None:
            affected = f"{np.count_nonzero(undefined):,} of the rows (each label is "
        else:
            affected = f"{listed((labels if average == 'micro' else labels[undefined]).tolist())} ("
        outcome = "is NaN" if math.isnan(fallback) else f"counts as {fallback}; see zero_division"
        if math.isnan(fallback) and average in ("macro", "weighted"):
            outcome = "is left out of the mean"
        warn_undefined(
            f"{rate.name} is undefined for {affected}{rate.undefined_when}), so it {outcome}."
        )
    if average is None:
        return values
    if len(values) == 1:
        return values.item()
    weights = outcomes.tp + outcomes.fn if average == "weighted" else row_weights
    defined = ~np.isnan(values) if row_weights is None else ~np.isnan(values) & (row_weights > 0)
    return mean_of(values[defined], None if weights is None else weights[defined])
