"""`leaderboard` and its result."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from tpfp._inference.intervals import without_width
from tpfp._inference.methods import find_errors
from tpfp._inference.spread import holm
from tpfp._inference.study import (
    Method,
    Seed,
    Study,
    as_arguments,
    named_columns,
    read_metric,
    read_plan,
    read_study,
    require_direction,
)
from tpfp._inputs.options import Options, shows_options
from tpfp._results.base import Record, format_table
from tpfp._runtime.arrays import Array
from tpfp._table import Metric


@dataclass(frozen=True, eq=False, repr=False)
class Leaderboard(Record):
    """Models on the same rows, best first. Get one from `leaderboard`.

    Attributes
    ----------
    model : array of str
    value, low, high : array
        Each model's metric and its confidence interval.
    difference, difference_low, difference_high : array
        Its value minus the best model's, and the paired interval of that.
    p_value : array
        Two-sided against the best model, after Holm's correction; NaN for the best itself.
    metric, method : str
        The method is that of the values' intervals.
    level : float
    """

    __module__ = "tpfp"
    model: Array
    value: Array
    low: Array
    high: Array
    difference: Array
    difference_low: Array
    difference_high: Array
    p_value: Array
    metric: str
    method: str
    level: float

    def to_dict(self) -> dict[str, Array]:
        """Return the columns "model", "value", "low", "high", "difference" and "p_value"."""
        names = "model", "value", "low", "high", "difference", "p_value"
        return {name: getattr(self, name) for name in names}

    def __len__(self) -> int:
        return len(self.model)

    def __repr__(self) -> str:
        title = f"Leaderboard(metric={self.metric!r}, method={self.method!r}, level={self.level})"
        return format_table(title, self.to_dict(), most=30)


@shows_options
def leaderboard(
    y_true: ArrayLike,
    scores: Mapping[Any, ArrayLike] | Any,
    *,
    metric: str = "roc_auc",
    method: Method | None = None,
    level: float = 0.95,
    n_resamples: int = 2000,
    cluster: ArrayLike | None = None,
    rng: Seed = None,
    sample_weight: ArrayLike | None = None,
    query: ArrayLike | None = None,
    **options: Unpack[Options],
) -> Leaderboard:
    """Rank any number of models on the same rows, and test each against the best.

    Parameters
    ----------
    y_true : array-like
        As for `measure`.
    scores : dict or frame
        Each model's output, by its name. A row that is omitted is omitted for all.
    metric, method, level, n_resamples, cluster, rng, sample_weight
        As for `compare`.
    query : array-like, optional
        As for `measure`.
    **options

    Returns
    -------
    Leaderboard
        Best first by the metric's direction. Equal models keep their order, and a model whose
        value is undefined comes last.

    Raises
    ------
    ValueError, TypeError
        As `compare` does, or if the models have no names or the metric no direction.

    Examples
    --------
    >>> y = [1, 1, 0, 1, 0, 1, 0, 0]
    >>> board = leaderboard(y, {"old": [8, 2, 6, 5, 7, 3, 4, 1], "new": [8, 7, 6, 5, 4, 3, 2, 1]})
    >>> board.model.tolist(), board.difference.tolist()
    (['new', 'old'], [0.0, -0.3125])
    """
    selection, method = read_metric(metric, None, query is not None, method)
    require_direction(selection)
    plan = read_plan(method, level, n_resamples, rng)
    if (named := named_columns("scores", scores)) is None:
        raise TypeError(
            "scores must be a dict or a frame of each model's output by its name; got "
            f"{type(scores).__name__}."
        )
    outputs = as_arguments("scores", named)
    study, _ = read_study(y_true, outputs, {}, cluster, sample_weight, query, options, plan)
    with np.errstate(all="ignore"):
        order, columns, used = _rank(study, selection.metrics[0])
    return Leaderboard(np.array([*named])[order], *columns, metric, used, plan.level)  # type: ignore[call-arg]


def _rank(study: Study, metric: Metric) -> tuple[Array, Array, str]:
    """Return the models' order, the columns of numbers in that order, and the method."""
    found, models = find_errors(study, metric), len(study.batches)
    if (errors := found.errors) is None:
        undefined = np.isnan(found.values or [math.nan] * models)
        order, method = np.argsort(undefined, kind="stable"), found.method
        columns = np.full((7, models), math.nan)
        if len(kept := order[: models - undefined.sum()]):
            rest = study._replace(batches=[study.batches[model] for model in kept])
            among, columns[:, : len(kept)], method = _rank(rest, metric)
            order[: len(kept)] = kept[among]
        return order, columns, method
    values, descending = errors.values[:, 0], metric.entry.higher_is_better
    best, *others = order = np.argsort(-values if descending else values, kind="stable")
    spreads = [errors.of(model) for model in order]
    symptoms = (without_width(values[m], spread) for m, spread in zip(order, spreads, strict=True))
    found.warn(spreads[0], next(filter(None, symptoms), None))
    tests = [errors.between(model, best) for model in others]
    own = np.array([spread.of(0)[:2] for spread in spreads])
    paired = np.array([(0, 0), *(spread.of(0)[:2] for spread, _ in tests)])
    p_values = holm(np.concatenate([[math.nan], *(p_value for _, p_value in tests)]))
    columns = np.vstack([values[order], own.T, values[order] - values[best], paired.T, p_values])
    return order, columns, errors.method
