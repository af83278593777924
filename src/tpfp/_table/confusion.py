"""The metrics of predicted labels. Most are small functions of TP, FP, FN and TN."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from typing import Any, Literal

import numpy as np

from tpfp._inputs.batch import Batch, Statistic
from tpfp._inputs.labels import IGNORED
from tpfp._inputs.messages import ONE_CLASS
from tpfp._inputs.options import read_count, read_number
from tpfp._kernels.labels import count_equal, sum_by
from tpfp._kernels.sums import running_total
from tpfp._runtime.arrays import Array
from tpfp._summaries import Cells, Confusion, DenseMatrix, Outcomes, Square, Sums, Terms, Totals
from tpfp._summaries.confusion import outcomes_by_row
from tpfp._table.metric import HIGHER, LOWER, SHARE, SIGNED, SINGLE_LABEL, Criterion, Entry

ALL_ONE_CLASS = "the true or the predicted labels are all one class"
_NOWHERE = "absent from {y_true} and never predicted"
_ONLY_CLASS = "the only class in {y_true}"


@dataclass(frozen=True)
class Rate:
    """A share `part / (part + rest)`, which cannot leave [0, 1]."""

    split: Callable[[Outcomes], tuple[Array, Array]]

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


PRECISION = Rate(lambda o: (o.tp, o.fp))
RECALL = Rate(lambda o: (o.tp, o.fn))
SPECIFICITY = Rate(lambda o: (o.tn, o.fp))
FPR = Rate(lambda o: (o.fp, o.tn))


def _fbeta(beta: Any) -> Rate:
    """F-beta is TP / (TP + a weighted mean of FN and FP), a form in which nothing overflows.

    It computes in the type of `beta`: a float, or an exact fraction.
    """
    if beta in (0, math.inf):
        return RECALL if beta else PRECISION
    on_fn, on_fp = (beta * beta, 1) if beta < 1 else (1, 1 / beta / beta)
    return Rate(lambda o: (o.tp, (on_fn * o.fn + on_fp * o.fp) / (on_fn + on_fp)))


def _fbeta_criterion(beta: Any = 1) -> Criterion:
    return Criterion(_fbeta(float(beta)), _fbeta(beta if beta == math.inf else as_written(beta)))


def as_written(number: Any) -> Fraction:
    """Take 0.1 for a tenth, so that three errors at 0.1 cost the same as one at 0.3."""
    simple = Fraction(number).limit_denominator(10**9)
    return simple if isinstance(number, float) and float(simple) == number else Fraction(number)


def _right(batch: Batch) -> Terms:
    actual, predicted = batch.actual, batch.predicted
    if batch.form == "labels" and actual.dtype.kind == "b":
        by_row = outcomes_by_row(batch)
        return Terms(by_row.fp + by_row.fn == 0)
    if batch.form == "labels":
        return Terms(((actual == predicted) | (actual == IGNORED)).all(axis=1))
    return Terms(actual == predicted)


def _wrong(batch: Batch) -> Terms:
    hits = _right(batch).values
    return Terms(np.logical_not(hits, out=hits))


def _count_right(batch: Batch) -> int:
    right, batch.least_label = count_equal(batch.actual, batch.predicted)
    return right


def _count_wrong(batch: Batch) -> int:
    return batch.size - _count_right(batch)


def _in_top(batch: Batch, k: int) -> Terms:
    return Terms(batch.rank < min(k, 1 << 62))


def _mean_recall(outcomes: Outcomes) -> Any:
    """Of two classes, leave out one that is absent, as the mean over classes does."""
    tp, fp, fn, tn = outcomes
    present = (tp + fn > 0) * 1 + (tn + fp > 0)
    return (_share_or_zero(tp, fn) + _share_or_zero(tn, fp)) / present


def _share_or_zero(part: Any, rest: Any) -> Any:
    whole = part + rest
    return part / (whole + (whole == 0))


def youden(outcomes: Outcomes, of: Callable[[Any, Any], Any] = share) -> Any:
    """TPR - FPR, in a form that stays accurate where both are near 1."""
    tp, fp, fn, tn = outcomes
    return of(tp, fn) * of(tn, fp) - of(fn, tp) * of(fp, tn)


def _mcc_squared(o: Outcomes) -> Any:
    """The product of Youden's J for the matrix and for its transpose; 0 if all are called alike.

    `_matthews` multiplies counts, which floats cannot do at millions of cuts without loss.
    """
    return youden(o) * abs(youden(Outcomes(o.tp, o.fn, o.fp, o.tn), _share_or_zero))


def _matthews(outcomes: Outcomes) -> Array:
    """Return the MCC over the last axis, or NaN. Its products overflow and cancel, so are exact."""
    counts = _as_integers(np.array(outcomes))
    tp, fp, fn, tn = counts
    terms = (tp * tn - fp * fn), (tp + fp) * (fn + tn), (tp + fn) * (fp + tn)
    sums = np.array(terms).sum(axis=-1).reshape(3, -1).tolist()
    return np.array([*map(_correlation, *sums)]).reshape(counts.shape[1:-1] or 1)


def _correlation(covariance: int, called: int, actual: int) -> float:
    if not called * actual > 0:
        return math.nan
    size = min(1.0, math.sqrt(covariance * covariance / (called * actual)))
    return -size if covariance < 0 else size


def _as_integers(counts: Array) -> Array:
    """Return integers in proportion to the counts; Python's own, if products could overflow."""
    if counts.dtype.kind != "f":
        return counts if counts.max(initial=0) < 1 << 29 else counts.astype(object)
    mantissas, exponents = np.frexp(counts)
    digits = np.ldexp(mantissas, 53).astype(np.int64).astype(object)
    whole: Array = digits << (exponents - exponents.min()).astype(object)
    return whole


def _kappa(outcomes: Outcomes) -> Array:
    """Return 1 - the disagreement over that by chance, along the last axis; NaN if that is 0."""
    counts = np.array(outcomes)
    with np.errstate(invalid="ignore"):
        tp, _, fn, tn = counts / counts.sum(axis=0)
        chance = ((tp + fn) * (fn + tn)).sum(axis=-1)
        return np.asarray(np.maximum(-1.0, 1 - fn.sum(axis=-1) / chance))


def _binary_kappa(outcomes: Outcomes) -> Any:
    total = outcomes.tp + outcomes.fp + outcomes.fn + outcomes.tn
    tp, fp, fn, tn = (count / total for count in outcomes)
    return 2 * (tp * tn - fn * fp) / ((tp + fp) * (fp + tn) + (tp + fn) * (fn + tn))


def _quadratic_kappa(square: Square) -> Array:
    """A class's place counts only the classes before it that occur, unless all were listed."""
    shares = square.counts / square.counts.sum(axis=(1, 2), keepdims=True)
    true, predicted = shares.sum(axis=2), shares.sum(axis=1)
    places = np.cumsum((true + predicted > 0) | square.complete, axis=1)
    costs = np.square(places[:, :, None] - places[:, None, :])
    chance = (true[:, :, None] * costs * predicted[:, None, :]).sum(axis=(1, 2))
    return np.asarray(np.maximum(-1.0, 1 - (shares * costs).sum(axis=(1, 2)) / chance))


def weighted_kappa(cells: Cells, weights: Literal["linear", "quadratic"]) -> float:
    """Return 1 - the mean cost of a disagreement over its mean by chance, or NaN if that is 0.

    The chance term comes from running sums, so it needs no square table and nothing cancels.
    """
    labels, first, second, counts = cells
    if not len(counts):
        return math.nan
    total, distances = counts.sum(), np.abs(first - second).astype(np.float64)
    one, other = (sum_by(codes, counts, len(labels)) / total for codes in (first, second))
    if weights == "linear":  # a pair pays 1 for each boundary between its classes
        costs = distances
        chance = _below(one)[1:] @ _above(other)[:-1] + _below(other)[1:] @ _above(one)[:-1]
    else:
        places = np.arange(len(labels), dtype=np.float64) - one.argmax()
        means = one @ places, other @ places
        spread = one @ (places - means[0]) ** 2 + other @ (places - means[1]) ** 2
        costs = distances**2
        chance = spread + (means[0] - means[1]) ** 2
    return float(max(-1.0, 1 - (costs * (counts / total)).sum() / chance)) if chance else math.nan


def _below(shares: Array) -> Array:
    return running_total(shares)[:-1]


def _above(shares: Array) -> Array:
    return _below(shares[::-1].copy())[::-1]


def _of_rate(
    name: str, title: str, rate: Rate, about: str, when: str, better: bool | None = HIGHER
) -> Entry:
    entry = Entry(name, Confusion(), rate, better, SHARE, about, f"the class is {when}", title)
    return entry._replace(classes="need an average", criterion=lambda: Criterion(rate))


_PREDICTIONS: tuple[Statistic, ...] = ("actual", "predicted")
_F1 = _of_rate(
    "f1", "The F-score", _fbeta(1.0), "The harmonic mean of precision and recall", _NOWHERE
)._replace(criterion=_fbeta_criterion)

ENTRIES = [
    Entry(
        "accuracy",
        Sums(
            _right, _PREDICTIONS, lambda s: (s.below[0] + s.above[1], sum(s.weight)), _count_right
        ),
        Totals.mean,
        HIGHER,
        SHARE,
        "The share of rows predicted right; a multilabel row needs all its labels right",
        criterion=lambda: Criterion(lambda o: share(o.tp + o.tn, o.fp + o.fn)),
    ),
    Entry(
        "error_rate",
        Sums(
            _wrong, _PREDICTIONS, lambda s: (s.below[1] + s.above[0], sum(s.weight)), _count_wrong
        ),
        Totals.mean,
        LOWER,
        SHARE,
        "The share of rows predicted wrong",
        criterion=lambda: Criterion(lambda o: share(o.fp + o.fn, o.tp + o.tn)),
    ),
    Entry(
        "accuracy@5",
        Sums(_in_top, ("rank",)),
        Totals.mean,
        HIGHER,
        SHARE,
        "The share of rows whose class is among this many best; the first of equals ranks higher",
        number=partial(read_count, least=1),
        forms=("classes",),
    ),
    Entry(
        "balanced_accuracy",
        Confusion(),
        RECALL,
        HIGHER,
        SHARE,
        "The mean recall of the true classes",
        classes="always averaged",
        forms=SINGLE_LABEL,
        criterion=lambda: Criterion(_mean_recall),
    ),
    _of_rate("precision", "Precision", PRECISION, "TP / (TP + FP)", "never predicted"),
    _of_rate("recall", "Recall", RECALL, "TP / (TP + FN)", "absent from {y_true}"),
    _of_rate("specificity", "Specificity", SPECIFICITY, "TN / (TN + FP)", _ONLY_CLASS),
    _of_rate("fpr", "The false positive rate", FPR, "FP / (FP + TN)", _ONLY_CLASS, LOWER),
    _F1,
    _F1._replace(
        name="fbeta@2",
        function=lambda outcomes, beta: _fbeta(float(beta))(outcomes),
        about="The F-score in which recall counts this many times",
        number=partial(read_number, low=0),
    ),
    _of_rate(
        "iou",
        "The Jaccard index",
        Rate(lambda o: (o.tp, o.fp + o.fn)),
        "TP / (TP + FP + FN): the intersection over the union",
        _NOWHERE,
    ),
    _F1._replace(name="dice", about="2 TP / (2 TP + FP + FN): F1, as segmentation calls it"),
    _of_rate(
        "positive_rate",
        "The positive rate",
        Rate(lambda o: (o.tp + o.fp, o.fn + o.tn)),
        "The share of rows predicted positive",
        "without rows",
        better=None,
    )._replace(needs_target=False),
    Entry(
        "youden",
        Confusion(),
        youden,
        HIGHER,
        SIGNED,
        "TPR - FPR of the predicted labels",
        ONE_CLASS,
        classes="need an average",
        criterion=lambda: Criterion(youden, signed=True),
    ),
    Entry(
        "mcc",
        Confusion(),
        lambda summary: _matthews(summary.outcomes),
        HIGHER,
        SIGNED,
        "Matthews' correlation of the true and the predicted labels",
        ALL_ONE_CLASS,
        "MCC",
        forms=SINGLE_LABEL,
        criterion=lambda: Criterion(_mcc_squared, signed=True, squared=True),
    ),
    Entry(
        "kappa",
        Confusion(),
        lambda summary: _kappa(summary.outcomes),
        HIGHER,
        SIGNED,
        "Cohen's agreement beyond chance",
        "only one label is in use",
        forms=SINGLE_LABEL,
        criterion=lambda: Criterion(_binary_kappa, signed=True),
    ),
    Entry(
        "quadratic_kappa",
        DenseMatrix(),
        _quadratic_kappa,
        HIGHER,
        SIGNED,
        "Cohen's kappa for ordered classes: an error costs the square of its distance",
        "only one label is in use",
        forms=SINGLE_LABEL,
        criterion=lambda: Criterion(_binary_kappa, signed=True),
    ),
]
