"""`compare` and its result."""

from __future__ import annotations

from dataclasses import dataclass
from math import nan
from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike

from tpfp._inference.binary import has_delong
from tpfp._inference.methods import find_errors
from tpfp._inference.spread import Spread
from tpfp._inference.study import (
    Method,
    Seed,
    read_metric,
    read_plan,
    read_study,
)
from tpfp._inputs.options import Options, shows_options
from tpfp._results.base import Record, one_row
from tpfp._runtime.arrays import Array
from tpfp._table import Metric


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Record):
    """How much higher one value is than another. Get one from `compare`, or subtract `Estimate`s.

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
        return (
            f"Comparison(difference={self.difference:.4g}, low={self.low:.4g}, "
            f"high={self.high:.4g}, p_value={self.p_value:.3g})"
        )


@shows_options
def compare(
    y_true: ArrayLike,
    score_a: ArrayLike,
    score_b: ArrayLike,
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
) -> Comparison:
    """Test whether two models differ on the same rows, allowing for their correlation.

    Parameters
    ----------
    y_true, score_a, score_b : array-like
        As for `measure`. A row that is omitted is omitted for both models.
    metric, max_fpr, method, level, n_resamples, cluster, rng, sample_weight
        As for `interval`. Where that uses "wilson", the method is "mcnemar".
    query : array-like, optional
        As for `measure`.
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
    >>> y = [1, 1, 0, 1, 0, 1, 0, 0]
    >>> compare(y, [8, 7, 6, 5, 4, 3, 2, 1], [8, 2, 6, 5, 7, 3, 4, 1])
    Comparison(difference=0.3125, low=-0.07487, high=0.6999, p_value=0.114)
    """
    selection, method = read_metric(metric, max_fpr, query is not None, method)
    plan = read_plan(method, level, n_resamples, rng)
    scores = {"score_a": score_a, "score_b": score_b}
    study, _ = read_study(y_true, scores, {}, cluster, sample_weight, query, options, plan)
    with np.errstate(all="ignore"):
        found = find_errors(study, selection.metrics[0])
        if found.errors is None:
            a, b = found.values or (nan, nan)
            return Comparison(a, b, nan, nan, nan, nan, nan, plan.level, found.method)
        (a, b), (spread, p_value) = found.errors.values[:, 0].tolist(), found.errors.between(0, 1)
    found.warn(spread, _symptom(selection.metrics[0], a, b, spread))
    return Comparison(a, b, a - b, *spread.of(0), p_value.item(), plan.level, found.errors.test)


def _symptom(metric: Metric, a: float, b: float, spread: Spread) -> str | None:
    if has_delong(metric) and (extreme := {a, b} & {0, 1}):
        return f"a model has an AUC of {max(extreme):g}, so its rows show no variation"
    if spread.low == spread.high != 0:
        return "it has no width, as these rows give the same difference however they are drawn"
    return None
