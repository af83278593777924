"""`by_group` and its result."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal, Unpack

import numpy as np
from numpy.typing import ArrayLike

from tpfp._inference import defaults, methods
from tpfp._inference.confidence import SamplingDistribution
from tpfp._inference.data import as_arguments, named_columns, read_data
from tpfp._inference.design import cross
from tpfp._inference.estimand import Estimand
from tpfp._inference.options import InferenceOptions, read_settings, shows_inference_options
from tpfp._inputs.batch import Batch
from tpfp._inputs.exact import shown
from tpfp._inputs.grouping import Grouping
from tpfp._inputs.messages import ONE_CLASS, listed, warn_undefined
from tpfp._inputs.options import check_choice
from tpfp._inputs.statistics import derive
from tpfp._kernels.groups import GroupAreas
from tpfp._kernels.labels import sum_by
from tpfp._results.base import Record, format_table, with_ends_apart
from tpfp._runtime.arrays import Array
from tpfp._summaries import Thresholds
from tpfp._table import find_metric, select
from tpfp._table.averages import mean_of

_UNNAMED = ("labels",)


@dataclass(frozen=True, eq=False, repr=False)
class Groups(Record):
    """Metrics within each group. Get one from `by_group`, and a metric's values by its name.

    An undefined value is NaN. Asking for a metric that has any warns once; `to_dict` does not.

    Attributes
    ----------
    labels : array
        The groups, sorted. Every other array is in this order. With several keys it is a
        structured array, with a field for each.
    rows, positives : array
        Each group's rows and positive rows, or their weight. Without a positive class,
        `positives` is None.
    key_names, metrics : tuple of str
        The names of the keys and of the metrics.
    level : float or None
        That of the intervals, if there are any.
    """

    __module__ = "tpfp"
    _FORMAT = 2
    labels: Array
    rows: Array
    positives: Array | None
    key_names: tuple[str, ...]
    metrics: tuple[str, ...]
    level: float | None
    _values: Array  # [group, metric, value and then any low and high]

    def _restore(self, state: dict[str, Any]) -> None:
        if state.get("format") == 1:
            values = np.column_stack([state[f"_{name}"] for name in defaults.AREAS])[..., None]
            state = state | {"key_names": _UNNAMED, "metrics": defaults.AREAS, "level": None}
            state["_values"] = values
        super()._restore(state)

    @property
    def n_undefined(self) -> int:
        """How many groups have an undefined value."""
        return int(np.count_nonzero(np.isnan(self._values[..., 0]).any(axis=1)))

    def __getitem__(self, metric: str) -> Array:
        """Return each group's value of a metric, or raise KeyError if it was not measured."""
        if not isinstance(metric, str) or metric not in self.metrics:
            raise KeyError(f"These groups have the metrics {[*self.metrics]}; got {shown(metric)}.")
        return self._column(metric, f"their {metric} is NaN")

    def roc_auc(self) -> Array:
        """Return each group's ROC AUC."""
        return self._column("roc_auc", "their ROC AUC is NaN")

    def average_precision(self) -> Array:
        """Return each group's average precision."""
        return self._column("average_precision", "their average precision is NaN")

    def mean(
        self, metric: str | None = None, *, weight: Literal["rows", "positives", "equal"] = "rows"
    ) -> float:
        """Return the mean of a metric, by default the first, over the groups that have a value."""
        counts = {"rows": self.rows, "positives": self.positives}
        weights = {name: column for name, column in counts.items() if column is not None}
        check_choice("weight", weight, (*weights, "equal"))
        values = self._column(metric, "they are left out of the mean")
        defined = np.flatnonzero(~np.isnan(values))
        return mean_of(values[defined], None if weight == "equal" else weights[weight][defined])

    def gap(self, metric: str | None = None) -> float:
        """Return the highest value of a metric, by default the first, minus the lowest.

        For "positive_rate" this is the demographic parity difference, and for "recall" the equal
        opportunity difference. Groups where the metric is undefined are left out.
        """
        values = self._column(metric, "they are left out of the gap")
        return float(np.fmax.reduce(values)) - float(np.fmin.reduce(values))

    def to_dict(self) -> dict[str, Array]:
        """Return a column for each key, then "rows", any "positives", and each metric.

        A key without a name is "labels". With intervals, "recall" is followed by "recall_low" and
        "recall_high".
        """
        several = len(self.key_names) > 1
        columns = {
            key: self.labels[key].copy() if several else self.labels for key in self.key_names
        }
        columns["rows"] = self.rows
        if self.positives is not None:
            columns["positives"] = self.positives
        for metric, found in zip(self.metrics, np.moveaxis(self._values, 0, -1), strict=True):
            columns.update(zip(_columns_of(metric), found, strict=False))
        return columns

    def __len__(self) -> int:
        return len(self.labels)

    def __repr__(self) -> str:
        title = f"Groups(groups={len(self)}, n_undefined={self.n_undefined})"
        columns = self.to_dict()
        for metric in self.metrics if self.level is not None else ():
            columns = with_ends_apart(columns, *_columns_of(metric))
        return format_table(title, columns)

    def _column(self, metric: str | None, outcome: str) -> Array:
        metric = self.metrics[0] if metric is None else metric
        check_choice("metric", metric, self.metrics)
        values: Array = self._values[:, self.metrics.index(metric), 0]
        if count := np.count_nonzero(np.isnan(values)):
            found = find_metric(metric)
            one_class = found.entry.undefined_when == ONE_CLASS
            cause = "only one class" if one_class else f"no value ({found.cause})"
            warn_undefined(f"{count:,} of {len(self):,} groups have {cause}, so {outcome}.")
        return values


@shows_inference_options
def by_group(
    y_true: ArrayLike | None,
    y_score: ArrayLike,
    group: ArrayLike | Mapping[str, ArrayLike],
    *,
    metrics: str | Iterable[str] | None = None,
    level: float | None = None,
    **options: Unpack[InferenceOptions],
) -> Groups:
    """Measure predictions within each group, be they a few segments or a million users.

    Parameters
    ----------
    y_true, y_score : array-like
        As for `measure`.
    group : array-like, dict or frame
        Each row's group: numbers, text, dates or any other labels that can be sorted. With
        several keys by name, each combination that occurs is a group.
    metrics : str or list of str, optional
        Any names from `list_metrics`. By default the ROC AUC and average precision.
    level : float, optional
        Adds confidence intervals at this level. Only they need `method`, `n_resamples`, `cluster`
        and `rng`.
    **options

    Returns
    -------
    Groups

    Raises
    ------
    ValueError, TypeError
        As `interval` does, or if a key has the name of another column of the result.

    Examples
    --------
    >>> y, score, shop = [1, 0, 0, 1, 0], [0.9, 0.2, 0.7, 0.6, 0.1], ["b", "b", "a", "a", "a"]
    >>> groups = by_group(y, score, shop)
    >>> groups.labels.tolist(), groups.roc_auc().tolist(), groups.mean(weight="equal")
    (['a', 'b'], [0.5, 1.0], 0.75)
    >>> by_group(y, score, {"shop": shop}, metrics="precision").gap()
    0.5
    """
    by_query = options.get("query") is not None
    selection = select(defaults.AREAS if metrics is None else metrics, by_query)
    settings = read_settings(0.95 if level is None else level, options)
    named, plainest = named_columns("group", group), metrics is None and level is None
    if named and len(named) == 1 and plainest and not isinstance(group, Mapping):
        named = None  # a frame of one column is that column
    keys = {"group": group} if named is None else as_arguments("group", named)
    scores, key_names = {"y_score": y_score}, tuple(named or _UNNAMED)
    data, each = read_data(y_true, scores, keys, settings, options)
    selection = data.resolve(selection)
    names = tuple(selection.names)
    taken = {"rows", "positives", *(column for name in names for column in _columns_of(name))}
    if clashes := sorted(taken.intersection(named or ())):
        raise ValueError(f"The result has a column {clashes[0]!r} of its own. Rename that key.")
    groups, (batch,) = _combinations(key_names, each), data.batches

    if metrics is None and not by_query and batch.form == "column":
        selection.prepare(batch)  # one kernel gives both areas and the sizes
        both = GroupAreas(*(a[:, 0] for a in Thresholds().areas_in_groups(batch, groups)))
        sizes = both.positives + both.negatives, both.positives
        values = [m.entry.area.of_groups(both) for m in selection.metrics if m.entry.area]
    else:
        values = selection.measure(batch, groups)
        has_classes = batch.labelled and any(metric.uses_classes for metric in selection.metrics)
        sizes = _sizes(batch, groups, has_classes)  # type: ignore[assignment]
    found = np.array(values)[:, None]
    if level is not None:
        pairs = zip(selection.metrics, found, strict=True)
        estimands = (Estimand(data, metric, groups, own) for metric, own in pairs)
        found = with_intervals(map(methods.sampling_distribution, estimands), groups.labels)
    level = None if level is None else settings.level
    return Groups(groups.labels, *sizes, key_names, names, level, np.moveaxis(found, -1, 0))


def _columns_of(metric: str) -> tuple[str, str, str]:
    return metric, f"{metric}_low", f"{metric}_high"


def _combinations(names: tuple[str, ...], keys: list[Grouping]) -> Grouping:
    if len(keys) == 1:
        return keys[0]
    codes, rows = cross(key.codes for key in keys)
    labels = np.empty(len(rows), [(n, k.labels.dtype) for n, k in zip(names, keys, strict=True)])
    for name, key in zip(names, keys, strict=True):
        labels[name] = key.labels[key.codes[rows]]
    return Grouping(labels, codes)


def _sizes(batch: Batch, groups: Grouping, has_classes: bool) -> tuple[Array, Array | None]:
    def add_up(rows: Array | slice) -> Array:
        if batch.weights is None:
            return np.bincount(groups.codes[rows], minlength=len(groups.labels))
        return sum_by(groups.codes[rows], batch.weights[rows], len(groups.labels))

    if has_classes and batch.form == "column":
        with suppress(ValueError):  # labels without a positive class
            return add_up(slice(None)), add_up(np.flatnonzero(derive(batch, ["positive"]).positive))
    return add_up(slice(None)), None


def with_intervals(distributions: Iterable[SamplingDistribution], labels: Array) -> Array:
    """Return `[metric, value and low and high, group]`, and warn of the doubtful groups."""
    ends = []
    doubtful = np.zeros(len(labels), np.bool_)
    with np.errstate(all="ignore"):
        for distribution in distributions:
            found, values = distribution.interval(0), distribution.values[0]
            defined = ~np.isnan(values)
            ends.append(np.where(defined, [values, found.low, found.high], math.nan))
            doubtful |= defined & methods.doubtful(distribution, 0, found)
    if doubtful.any():
        warn_undefined(
            f"The confidence intervals of the groups {listed(labels[doubtful].tolist())} "
            "are not all to be trusted: some have no width, or rest on a few misranked rows, or on "
            f"under {methods.FEWEST_UNITS} rows, queries or clusters of a class."
        )
    return np.array(ends)
