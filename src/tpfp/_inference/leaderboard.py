"""`leaderboard` and its result."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from tpfp._inference import methods
from tpfp._inference.data import (
    PairedData,
    as_arguments,
    named_columns,
    read_data,
    require_direction,
)
from tpfp._inference.estimand import Estimand
from tpfp._inference.options import InferenceOptions, read_settings, shows_inference_options
from tpfp._results.base import Record, format_table, with_ends_apart
from tpfp._runtime.arrays import Array
from tpfp._table import Metric, select
from tpfp._table.registry import single_metric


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
        Two-sided against the best model; NaN for the best itself. It is corrected for the many
        models, and for the best having been picked on the same rows.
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
        return format_table(title, with_ends_apart(self.to_dict(), "value", "low", "high"), most=30)


@shows_inference_options
def leaderboard(
    y_true: ArrayLike | None,
    scores: Mapping[Any, ArrayLike] | Any,
    *,
    metric: str = "roc_auc",
    level: float = 0.95,
    **options: Unpack[InferenceOptions],
) -> Leaderboard:
    """Rank any number of models on the same rows, and test each against the best.

    Parameters
    ----------
    y_true : array-like
        As for `measure`.
    scores : dict or frame
        Each model's output, by its name. A row that is omitted is omitted for all.
    metric, level
        As for `compare`.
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
    >>> old, new = [8, 2, 6, 5, 7, 3, 4, 1] * 5, [8, 7, 6, 5, 4, 3, 2, 1] * 5
    >>> board = leaderboard([1, 1, 0, 1, 0, 1, 0, 0] * 5, {"old": old, "new": new})
    >>> board.model.tolist(), board.difference.tolist()
    (['new', 'old'], [0.0, -0.3125])
    """
    selection = select(single_metric(metric).name, options.get("query") is not None)
    require_direction(selection)
    settings = read_settings(level, options)
    if (named := named_columns("scores", scores)) is None:
        raise TypeError(
            "scores must be a dict or a frame of each model's output by its name; got "
            f"{type(scores).__name__}."
        )
    outputs = as_arguments("scores", named)
    data, _ = read_data(y_true, outputs, {}, settings, options)
    with np.errstate(all="ignore"):
        order, columns, used = _rank(data, data.resolve(selection).metrics[0])
    return Leaderboard(np.array([*named])[order], *columns, metric, used, settings.level)  # type: ignore[call-arg]


def _rank(data: PairedData, metric: Metric) -> tuple[Array, Array, str]:
    """Return the models' order, the columns of numbers in that order, and the method."""
    found = methods.sampling_distribution(Estimand(data, metric, None))
    values, method = found.values[:, 0], found.method
    if not methods.all_defined(found):
        order = np.argsort(np.isnan(values), kind="stable")
        columns = np.full((7, len(values)), math.nan)
        if len(kept := np.flatnonzero(~np.isnan(values))):
            rest = PairedData([data.batches[model] for model in kept], data.clusters, data.settings)
            among, columns[:, : len(kept)], method = _rank(rest, metric)
            order[: len(kept)] = kept[among]
        return order, columns, method
    order = np.argsort(-values if metric.entry.higher_is_better else values, kind="stable")
    best, *others = order.tolist()
    own = [found.interval(model) for model in order]
    doubts = (methods.doubt_of(found, *pair) for pair in zip(order, own, strict=True))
    methods.warn_of_doubt(own[0], next(filter(None, doubts), None))
    differences = [found.difference(model, best) for model in others]
    ends = np.array([interval.of(0)[:2] for interval in own])
    paired = np.array([(0, 0), *(one.interval().of(0)[:2] for one in differences)])
    p_values = np.array([math.nan, *(one.p_value().item() for one in differences)])
    p_values = _with_the_best(p_values, data.settings.level)
    columns = np.vstack([values[order], ends.T, values[order] - values[best], paired.T, p_values])
    return order, columns, method


def _with_the_best(p_values: Array, level: float) -> Array:
    """Correct the two-sided tests against a best model that was picked on the same rows.

    These are multiple comparisons with the best (Edwards and Hsu, 1983). Any model that one-sided
    tests cannot rule out might have been picked, so each pair with such a *contender* counts as a
    test. They step down as in Holm's method, which this is if the best has no rival.
    """
    order = np.argsort(p_values)[: np.count_nonzero(~np.isnan(p_values))]
    left = np.arange(len(order), 0, -1) + 1  # the models in play at each step
    rivals = np.count_nonzero(p_values / 2 * len(order) >= 1 - level)
    contenders = np.minimum(1 + rivals, left)
    pairs = contenders * (contenders - 1) / 2 + contenders * (left - contenders)
    corrected = p_values.copy()
    corrected[order] = np.minimum(np.maximum.accumulate(p_values[order] * pairs), 1)
    return corrected
