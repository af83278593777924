"""`compare` and its result."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from tpfp._counts.record import Record, one_row
from tpfp._counts.search import ROUNDING
from tpfp._counts.undefined import ONE_CLASS, warn_if_nan
from tpfp._inference.spread import (
    UNKNOWN,
    Spread,
    normal_spread,
    percentile_spread,
    warn_if_degenerate,
)
from tpfp._inference.study import Method, Metric, Seed, Study, read_study
from tpfp._inputs.table import NanPolicy
from tpfp._kernels.resample import delong
from tpfp._runtime.arrays import Array

_Test: TypeAlias = tuple[float, float, Spread, float]  # both values, and the p-value last


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Record):
    """How much better one model is than another on the same rows. Get one from `compare`.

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
    method : {"delong", "bootstrap"}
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
    method: Method

    def to_dict(self) -> dict[str, Array]:
        """Return one row with a column per attribute."""
        return one_row(self._state())

    def __repr__(self) -> str:
        return (
            f"Comparison(difference={self.difference:.4g}, low={self.low:.4g}, "
            f"high={self.high:.4g}, p_value={self.p_value:.3g})"
        )


def compare(
    y_true: ArrayLike,
    score_a: ArrayLike,
    score_b: ArrayLike,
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
) -> Comparison:
    """Test whether two models differ on the same rows, allowing for their correlation.

    Parameters
    ----------
    y_true : array-like of shape (n,)
        As for `evaluate`.
    score_a, score_b : array-like of shape (n,)
        Each model's scores, which need not be on one scale.
    metric, max_fpr, method, level, n_resamples, cluster, rng, sample_weight, pos_label, nan_policy
        As for `interval`. The bootstrap measures both models on the same resamples, and a row
        that is omitted is omitted for both.

    Examples
    --------
    >>> y = [1, 1, 0, 1, 0, 1, 0, 0]
    >>> compare(y, [8, 7, 6, 5, 4, 3, 2, 1], [8, 2, 6, 5, 7, 3, 4, 1])
    Comparison(difference=0.3125, low=-0.07487, high=0.6999, p_value=0.114)
    """
    study = read_study(
        y_true, {"score_a": score_a, "score_b": score_b}, metric, max_fpr, method, level,
        n_resamples, cluster, rng, sample_weight, pos_label, nan_policy,
    )  # fmt: skip
    if not min(class_sizes := study.class_sizes()):
        nan = warn_if_nan(math.nan, "The comparison", ONE_CLASS)
        return Comparison(nan, nan, nan, *UNKNOWN, nan, study.level, study.method)
    test = _delong(study) if study.method == "delong" else _bootstrap(study, class_sizes)
    a, b, spread, p_value = test
    warn_if_degenerate(spread, class_sizes, cluster is not None, _symptom(metric, a, b, spread))
    return Comparison(a, b, a - b, *spread, p_value, study.level, study.method)


def _delong(study: Study) -> _Test:
    a, b, variance = delong.paired(*study.models)
    spread = normal_spread(a - b, variance, study.level, least=-1.0)
    if variance == 0:
        return a, b, spread, float(a == b)
    return a, b, spread, math.erfc(abs(a - b) / math.sqrt(2 * variance))


def _bootstrap(study: Study, class_sizes: tuple[int, int]) -> _Test:
    """The p-value is twice the share of resamples on the rarer side of zero, the rows being one."""
    (a, b), resampled = study.resample(class_sizes)
    differences = resampled[0] - resampled[1]
    differences[np.abs(differences) < ROUNDING] = 0
    # A difference of zero counts half. Recall moves in steps, and would reject too rarely.
    twice_rarer = len(differences) - abs(int(np.sign(differences).sum()))
    p_value = min(1.0, (twice_rarer + 2) / (len(differences) + 1))
    return a, b, percentile_spread(differences, study.level), p_value


def _symptom(metric: Metric, a: float, b: float, spread: Spread) -> str | None:
    if metric == "roc_auc" and (extreme := {a, b} & {0, 1}):
        return f"a model has an AUC of {max(extreme):g}, so its rows show no variation"
    if spread.low == spread.high != 0:
        return "it has no width, as these rows give the same difference however they are drawn"
    return None
