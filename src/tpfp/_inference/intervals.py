"""`interval` and its result."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

from numpy.typing import ArrayLike

from tpfp._counts.record import Record, one_row
from tpfp._counts.threshold_counts import ThresholdCounts
from tpfp._counts.undefined import ONE_CLASS, warn_if_nan
from tpfp._inference.spread import (
    UNKNOWN,
    Spread,
    normal_spread,
    percentile_spread,
    warn_if_degenerate,
)
from tpfp._inference.study import Method, Metric, Seed, read_study
from tpfp._inputs.amounts import read_level
from tpfp._inputs.table import NanPolicy
from tpfp._kernels import areas, engine
from tpfp._kernels.resample import delong
from tpfp._runtime.arrays import Array


@dataclass(frozen=True, eq=False, repr=False)
class Estimate(Record):
    """A metric and how sure it is. Get one from `interval`.

    Attributes
    ----------
    value : float
        The metric on the rows as they are.
    low, high : float
        The ends of the confidence interval.
    std_error : float
        DeLong's standard error, or the standard deviation of the resampled values.
    level : float
    method : {"delong", "bootstrap"}
    """

    __module__ = "tpfp"
    value: float
    low: float
    high: float
    std_error: float
    level: float
    method: Method

    def to_dict(self) -> dict[str, Array]:
        """Return one row with a column per attribute."""
        return one_row(self._state())

    def __repr__(self) -> str:
        return f"Estimate(value={self.value:.4g}, low={self.low:.4g}, high={self.high:.4g})"


def interval(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    metric: Metric = "roc_auc",
    max_fpr: float | None = None,
    method: Method | None = None,
    level: float = 0.95,
    n_resamples: int = 2000,
    cluster: ArrayLike | None = None,
    rng: Seed = None,
    sample_weight: ArrayLike | None = None,
    pos_label: Any = None,
    nan_policy: NanPolicy = "raise",
) -> Estimate:
    """Estimate a metric with a confidence interval.

    Parameters
    ----------
    y_true, y_score : array-like of shape (n,)
        As for `evaluate`.
    metric : {"roc_auc", "average_precision", "recall"}
        "recall" is the highest recall of any threshold within `max_fpr`.
    max_fpr : float
        For "recall" only.
    method : {"delong", "bootstrap"}, optional
        By default DeLong's for the ROC AUC without weights or clusters, and otherwise the
        percentile bootstrap, which draws positives and negatives separately.
    level : float
        The confidence level.
    n_resamples : int
        For the bootstrap.
    cluster : array-like of shape (n,), optional
        Labels, such as users or patients, whose rows are not independent. The bootstrap then
        draws whole clusters.
    rng : int, Generator or SeedSequence, optional
        Makes the bootstrap repeatable, on any number of threads.
    sample_weight : array-like of shape (n,), optional
        How much each row matters. A row is drawn with its weight, and is one observation however
        heavy it is.
    pos_label, nan_policy
        As for `evaluate`.

    Examples
    --------
    >>> interval([1, 1, 0, 1, 0, 1, 0, 0], [8, 7, 6, 5, 4, 3, 2, 1])
    Estimate(value=0.8125, low=0.4808, high=1)
    """
    study = read_study(
        y_true, {"y_score": y_score}, metric, max_fpr, method, level, n_resamples, cluster, rng,
        sample_weight, pos_label, nan_policy,
    )  # fmt: skip
    if study.method == "delong":
        return delong_interval(ThresholdCounts(engine.count(study.models[0])), study.level)
    if not min(class_sizes := study.class_sizes()):
        return _undefined(study.level, "bootstrap")
    (value,), (resampled,) = study.resample(class_sizes)
    spread = percentile_spread(resampled, study.level)
    warn_if_degenerate(spread, class_sizes, cluster is not None, _symptom(value, spread))
    return Estimate(value, *spread, study.level, "bootstrap")


def delong_interval(counts: ThresholdCounts, level: float) -> Estimate:
    """Return DeLong's interval for the ROC AUC, which needs the counts and not the rows."""
    points, level = counts._points, read_level(level)
    if points.steps is not None:
        raise ValueError("DeLong's interval is for unweighted rows, but these counts are weighted.")
    if not min(class_sizes := (points.tp.item(-1), points.fp.item(-1))):
        return _undefined(level, "delong")
    auc = areas.roc_auc(points)
    spread = normal_spread(auc, delong.variance(points, auc), level, least=0.0)
    warn_if_degenerate(spread, class_sizes, False, _symptom(auc, spread))
    return Estimate(auc, *spread, level, "delong")


def _undefined(level: float, method: Method) -> Estimate:
    return Estimate(warn_if_nan(math.nan, "The estimate", ONE_CLASS), *UNKNOWN, level, method)


def _symptom(value: float, spread: Spread) -> str | None:
    if spread.low == spread.high:
        return f"it has no width, as these rows give a value of {value:.4g} however they are drawn"
    return None
