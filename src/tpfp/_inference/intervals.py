"""`interval`, `compare` and their results."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from tpfp._inference import defaults, methods
from tpfp._inference.confidence import ConfidenceInterval, SamplingDistribution, critical, two_sided
from tpfp._inference.data import read_data
from tpfp._inference.delong import auc_and_variance, wald_interval
from tpfp._inference.estimand import Estimand
from tpfp._inference.options import InferenceOptions, read_settings, shows_inference_options
from tpfp._inputs.messages import ONE_CLASS, warn_if_nan
from tpfp._inputs.options import read_level
from tpfp._results.base import Record, digits_apart, one_row
from tpfp._results.threshold_counts import ThresholdCounts
from tpfp._runtime.arrays import Array
from tpfp._table import select
from tpfp._table.registry import single_metric

_NO_INTERVAL = math.nan, math.nan, math.nan


@dataclass(frozen=True, eq=False, repr=False)
class Estimate(Record):
    """A metric and how sure it is. Get one from `interval`.

    One minus another, from independent samples such as two weeks, is a `Comparison`.

    Attributes
    ----------
    value : float
        The metric on the rows as they are.
    low, high : float
        The ends of the confidence interval.
    std_error, level : float
    method : {"delong", "wilson", "delta", "jackknife", "sections", "bootstrap"}
    """

    __module__ = "tpfp"
    value: float
    low: float
    high: float
    std_error: float
    level: float
    method: str

    def to_dict(self) -> dict[str, Array]:
        """Return one row with a column per attribute."""
        return one_row(self._state())

    def __sub__(self, other: Estimate) -> Comparison:
        """Join the intervals side by side (Newcombe's method), so that lopsided ones stay so."""
        if not isinstance(other, Estimate):
            return NotImplemented
        if self.level != other.level:
            raise ValueError(
                f"The estimates have the levels {self.level} and {other.level}. Give both the same."
            )
        gap, std_error = self.value - other.value, math.hypot(self.std_error, other.std_error)
        down = math.hypot(self.value - self.low, other.high - other.value)
        up = math.hypot(self.high - self.value, other.value - other.low)
        with np.errstate(all="ignore"):
            toward_zero = np.array(down if gap > 0 else up) / critical(self.level)
            p_value = two_sided(np.array(gap), toward_zero).item()
        ends = gap - down, gap + up, std_error
        return Comparison(self.value, other.value, gap, *ends, p_value, self.level, "independent")

    def __repr__(self) -> str:
        return f"Estimate(value={_with_ends(self.value, self.low, self.high)})"


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Record):
    """How much higher one value is than another. Get one from `compare`, or subtract estimates.

    Attributes
    ----------
    value_a, value_b : float
        Each model's metric.
    difference : float
        `value_a - value_b`.
    low, high, std_error : float
        The confidence interval and the standard error of the difference.
    p_value : float
        Two-sided, for the hypothesis that the models are equally good.
    level : float
    method : {"delong", "mcnemar", "delta", "jackknife", "sections", "bootstrap", "independent"}
    """

    __module__ = "tpfp"
    value_a: float
    value_b: float
    difference: float
    low: float
    high: float
    std_error: float
    p_value: float
    level: float
    method: str

    def to_dict(self) -> dict[str, Array]:
        """Return one row with a column per attribute."""
        return one_row(self._state())

    def __repr__(self) -> str:
        difference = _with_ends(self.difference, self.low, self.high)
        return f"Comparison(difference={difference}, p_value={self.p_value:.3g})"


def _with_ends(value: float, low: float, high: float) -> str:
    digits = digits_apart(low, high)
    return f"{value:.{digits}g}, low={low:.{digits}g}, high={high:.{digits}g}"


@shows_inference_options
def interval(
    y_true: ArrayLike | None,
    y_score: ArrayLike,
    *,
    metric: str = "roc_auc",
    max_fpr: float | None = None,
    level: float = 0.95,
    **options: Unpack[InferenceOptions],
) -> Estimate:
    """Estimate a metric with a confidence interval.

    Parameters
    ----------
    y_true, y_score : array-like
        As for `measure`.
    metric : str
        Any name from `list_metrics`. "ece" and "miscalibration" are biased upward. Their interval
        is for what samples of this size show, so a `low` above 0 does not prove miscalibration.
    max_fpr : float, optional
        Turns "recall" into the highest recall of any threshold within this FPR.
    level : float
        The confidence level.
    **options

    Returns
    -------
    Estimate
        An interval that is undefined or cannot be trusted gives an `UndefinedMetricWarning`.

    Raises
    ------
    ValueError, TypeError
        As `measure` does, or if `method` cannot serve the metric on these rows.

    Examples
    --------
    >>> interval([1, 1, 0, 1, 0, 1, 0, 0] * 5, [8, 7, 6, 5, 4, 3, 2, 1] * 5)
    Estimate(value=0.8125, low=0.6807, high=0.9443)
    >>> interval(["cat", "dog"] * 10, ["cat", "dog"] * 9 + ["dog", "cat"], metric="accuracy")
    Estimate(value=0.9, low=0.699, high=0.9721)
    """
    with np.errstate(all="ignore"):
        found = _distribution(y_true, {"y_score": y_score}, metric, max_fpr, level, options)
        return estimate_of(found)


def estimate_of(found: SamplingDistribution) -> Estimate:
    level = found.estimand.settings.level
    if not methods.all_defined(found):
        return Estimate(math.nan, *_NO_INTERVAL, level, found.method)
    ends = found.interval(0)
    methods.warn_of_doubt(ends, methods.doubt_of(found, 0, ends))
    return Estimate(found.values.item(), *ends.of(0), level, found.method)


@shows_inference_options
def compare(
    y_true: ArrayLike | None,
    score_a: ArrayLike,
    score_b: ArrayLike,
    *,
    metric: str = "roc_auc",
    max_fpr: float | None = None,
    level: float = 0.95,
    **options: Unpack[InferenceOptions],
) -> Comparison:
    """Test whether two models differ on the same rows, allowing for their correlation.

    Parameters
    ----------
    y_true, score_a, score_b : array-like
        As for `measure`. A row that is omitted is omitted for both models.
    metric, max_fpr, level
        As for `interval`. Where that uses the method "wilson", this uses "mcnemar".
    **options

    Returns
    -------
    Comparison
        Its `difference` is a minus b, whichever way the metric is better.

    Raises
    ------
    ValueError, TypeError
        As `interval` does.

    Examples
    --------
    >>> y = [1, 1, 0, 1, 0, 1, 0, 0] * 5
    >>> compare(y, [8, 7, 6, 5, 4, 3, 2, 1] * 5, [8, 2, 6, 5, 7, 3, 4, 1] * 5)
    Comparison(difference=0.3125, low=0.1586, high=0.4664, p_value=6.92e-05)
    """
    scores = {"score_a": score_a, "score_b": score_b}
    with np.errstate(all="ignore"):
        found = _distribution(y_true, scores, metric, max_fpr, level, options)
        level = found.estimand.settings.level
        a, b = found.values[:, 0].tolist()
        if not methods.all_defined(found):
            return Comparison(a, b, math.nan, *_NO_INTERVAL, math.nan, level, found.method)
        difference = found.difference(0, 1)
        ends = difference.interval()
        p_value = difference.p_value().item()
        cause = methods.too_few_units(found.estimand) or _symptom(found.method, a, b, ends)
        methods.warn_of_doubt(ends, cause)
    return Comparison(a, b, a - b, *ends.of(0), p_value, level, difference.method)


def delong_interval(counts: ThresholdCounts, level: float) -> Estimate:
    """Return DeLong's interval for the ROC AUC, which needs the counts and not the rows."""
    points = counts._points
    level = read_level(level)
    if points.steps is not None:
        raise ValueError("DeLong's interval is for unweighted rows, but these counts are weighted.")
    negatives, positives = points.fp.item(-1), points.tp.item(-1)
    if not (negatives and positives):
        return Estimate(warn_if_nan(math.nan, "ROC AUC", ONE_CLASS), *_NO_INTERVAL, level, "delong")
    auc, variance = auc_and_variance(points)
    ends = wald_interval(np.array([auc]), np.array([variance]), critical(level), 0)
    cause = methods.scarce_class(negatives, positives, "row") or methods.without_width(auc, ends)
    methods.warn_of_doubt(ends, cause or methods.lopsided(auc, min(negatives, positives)))
    return Estimate(auc, *ends.of(0), level, "delong")


def _distribution(
    y_true: Any,
    scores: dict[str, Any],
    name: str,
    max_fpr: Any,
    level: float,
    options: InferenceOptions,
) -> SamplingDistribution:
    settings = read_settings(level, options)
    if max_fpr is not None:
        name = defaults.with_max_fpr(name, max_fpr)
        if not (settings.automatic or settings.method):
            settings = settings._replace(method="bootstrap")
    selection = select(single_metric(name).name, options.get("query") is not None)
    data, _ = read_data(y_true, scores, {}, settings, options)
    (metric,) = data.resolve(selection).metrics
    return methods.sampling_distribution(Estimand(data, metric, None))


def _symptom(method: str, a: float, b: float, ends: ConfidenceInterval) -> str | None:
    if method == "delong" and (extreme := {a, b} & {0, 1}):
        return f"a model has an AUC of {max(extreme):g}, so its rows show no variation"
    if ends.low == ends.high != 0:
        return "it has no width, as these rows give the same difference however they are drawn"
    return None
