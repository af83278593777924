"""`interval` and its result."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike

from tpfp._inference.binary import DeLong
from tpfp._inference.comparison import Comparison
from tpfp._inference.methods import Finding, find_errors, one_class, scarce_class
from tpfp._inference.spread import Spread, critical, p_value_of, standardized
from tpfp._inference.study import (
    Method,
    Seed,
    read_metric,
    read_plan,
    read_study,
)
from tpfp._inputs.options import Options, read_level, shows_options
from tpfp._results.base import Record, one_row
from tpfp._results.threshold_counts import ThresholdCounts
from tpfp._runtime.arrays import Array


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
            p_value = p_value_of(standardized(np.array(gap), toward_zero, None), None).item()
        spread = gap - down, gap + up, std_error
        return Comparison(self.value, other.value, gap, *spread, p_value, self.level, "independent")

    def __repr__(self) -> str:
        return f"Estimate(value={self.value:.4g}, low={self.low:.4g}, high={self.high:.4g})"


@shows_options
def interval(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    metric: str = "roc_auc",
    max_fpr: float | None = None,
    method: Method | None = None,
    level: float = 0.95,
    n_resamples: int = 2000,
    cluster: ArrayLike | None = None,
    rng: Seed = None,
    sample_weight: ArrayLike | None = None,
    query: ArrayLike | None = None,
    **options: Unpack[Options],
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
    method : {"delong", "wilson", "delta", "jackknife", "sections", "bootstrap"}, optional
        By default one that suits the metric, which the result names. "bootstrap" serves all.
    level : float
        The confidence level.
    n_resamples : int
        For the bootstrap.
    cluster : array-like, optional
        Labels, such as users or patients, whose rows are not independent. Whole clusters are
        then the units that vary, as whole queries are with `query`.
    rng : int, Generator or SeedSequence, optional
        Makes the methods that draw repeatable, on any number of threads.
    sample_weight : array-like, optional
        How much each row matters. A row is one observation, however heavy it is.
    query : array-like, optional
        As for `measure`.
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
    >>> interval([1, 1, 0, 1, 0, 1, 0, 0], [8, 7, 6, 5, 4, 3, 2, 1])
    Estimate(value=0.8125, low=0.4808, high=1)
    >>> interval(["cat", "dog"] * 10, ["cat", "dog"] * 9 + ["dog", "cat"], metric="accuracy")
    Estimate(value=0.9, low=0.699, high=0.9721)
    """
    selection, method = read_metric(metric, max_fpr, query is not None, method)
    plan = read_plan(method, level, n_resamples, rng)
    scores = {"y_score": y_score}
    study, _ = read_study(y_true, scores, {}, cluster, sample_weight, query, options, plan)
    with np.errstate(all="ignore"):
        return _estimate(find_errors(study, selection.metrics[0]), plan.level)


def delong_interval(counts: ThresholdCounts, level: float) -> Estimate:
    """Return DeLong's interval for the ROC AUC, which needs the counts and not the rows."""
    points, level = counts._points, read_level(level)
    if points.steps is not None:
        raise ValueError("DeLong's interval is for unweighted rows, but these counts are weighted.")
    if not min(sizes := (points.tp.item(-1), points.fp.item(-1))):
        return _estimate(one_class("delong"), level)
    return _estimate(Finding(DeLong(points, level), "delong", scarce_class(sizes, False)), level)


def _estimate(found: Finding, level: float) -> Estimate:
    if found.errors is None:
        return Estimate(math.nan, math.nan, math.nan, math.nan, level, found.method)
    value, spread = found.errors.values.item(), found.errors.of(0)
    found.warn(spread, without_width(value, spread))
    return Estimate(value, *spread.of(0), level, found.errors.method)


def without_width(value: float, spread: Spread) -> str | None:
    if spread.low == spread.high:
        return f"it has no width, as these rows give a value of {value:.4g} however they are drawn"
    return None
