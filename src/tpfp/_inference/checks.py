"""The paired tests of a gate: each metric in each slice, before the correction for their number."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, Self, TypeAlias

import numpy as np

from tpfp._inference.data import PairedData, read_data
from tpfp._inference.estimand import magnitude
from tpfp._inference.margins import Margin, in_units
from tpfp._inference.methods import MarginTests, test_margins
from tpfp._inference.options import Settings
from tpfp._inference.sliced import CellTests, Sweeps
from tpfp._inference.slicing import Slicing
from tpfp._inputs.batch import Batch
from tpfp._inputs.grouping import Grouping
from tpfp._inputs.labels import encode
from tpfp._results.gate import COVERAGE, directions
from tpfp._runtime.arrays import Array
from tpfp._table import Metric, Selection, find_metric, select

_STORAGE_NOISE = 1e-7


class Checks(NamedTuple):
    """Columns, with an entry for each check."""

    metric: Array
    slicing: Array
    cell: Array
    key: Array
    label: Array
    rows: Array
    old: Array
    new: Array
    margins: Array
    tests: Array  # [check, field of `MarginTests`]

    @classmethod
    def joined(cls, parts: Iterable[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, checks: Array) -> Self:
        return type(self)(*(column[checks] for column in self))

    @property
    def gain(self) -> Array:
        """NaN where a value is undefined, or both are infinite."""
        return np.asarray(directions(self.metric) * (self.new - self.old))

    @property
    def noise(self) -> Array:
        """What writing the same scores as float32 or as text may move each value by."""
        names = {*self.metric.tolist()} - {COVERAGE}
        continuous = np.isin(self.metric, [n for n in names if not find_metric(n).uses_classes])
        return _STORAGE_NOISE * np.where(continuous, magnitude(np.array([self.new, self.old])), 1)

    @property
    def lost(self) -> Array:
        """Whether only the old model has a value."""
        return np.asarray(np.isnan(self.new) & ~np.isnan(self.old))

    @property
    def p_loss(self) -> Array:
        """NaN where there is nothing to test."""
        gain = self.gain
        settled = [np.isnan(gain) & ~self.lost, np.abs(gain) <= self.noise, gain == -math.inf]
        return np.select(settled, [math.nan, 1, 0], MarginTests(*self.tests.T).p_loss)


Tester: TypeAlias = Callable[[Sequence[Slicing]], Iterable[Checks]]


def of_metrics(
    sweeps: Sweeps,
    selection: Selection,
    margins: Mapping[str, Margin],
    slicings: Sequence[Slicing],
) -> Iterator[Checks]:
    """Yield the checks of each slicing in turn, and within it of each metric."""
    swept = {
        metric.name: sweeps.test_margins(metric, slicings, margins[metric.name])
        for metric in selection.metrics
    }
    for slicing in slicings:
        found = {name: own[slicing] for name, own in swept.items() if slicing in own}
        if others := [metric for metric in selection.metrics if metric.name not in found]:
            rest = type(selection)(others)
            found.update(_in_groups(sweeps.data, rest, margins, slicing.grouping()))
        yield from (_checks(name, slicing, found[name]) for name in selection.names)


def _in_groups(
    data: PairedData, selection: Selection, margins: Mapping[str, Margin], groups: Grouping | None
) -> Iterator[tuple[str, CellTests]]:
    rows = _count(np.ones(len(data.batches[0]), np.bool_), groups)
    values = np.array([selection.measure(one, groups, groups is None) for one in data.batches])
    for metric, own in zip(selection.metrics, values.swapaxes(0, 1), strict=True):
        new, old = own
        allowed = in_units(margins[metric.name], old)
        tests = test_margins(data, metric, groups, own, allowed)
        # The worst value is nothing to lose: a precision of 0 means that every alert was false.
        worst = metric.entry.range[0 if metric.entry.higher_is_better else 1]
        if (lost := np.isnan(new) & ~np.isnan(old) & (old != worst)).any():
            tests = _with_sign_test(tests, lost, _abandoned(data.batches, metric, groups))
        yield metric.name, CellTests(_cells(groups), rows, own, allowed, tests)


def _abandoned(batches: list[Batch], metric: Metric, groups: Grouping | None) -> Array:
    """Count the old model's predictions of a class that the new one never predicts in the group.

    Of several such classes, the largest counts. If the metric is not one of predicted classes,
    chance does not explain its loss, and the count is infinite.
    """
    if "predicted" not in metric.statistics:
        return np.array(math.inf)
    new, old = (_predicted(*pair).reshape(len(pair[0]), -1) for pair in (batches, batches[::-1]))
    classes, codes = encode(np.concatenate([new, old]).ravel())
    cells = np.arange(new.shape[1])  # a row may have several labels
    if groups is not None:
        cells = cells + new.shape[1] * groups.codes.astype(np.int64)[:, None]
    new, old = codes.reshape(2, *new.shape) + len(classes) * cells
    abandoned, counts = np.unique(old[~np.isin(old, new)], return_counts=True)
    most = np.zeros(1 if groups is None else len(groups.labels))
    np.maximum.at(most, abandoned // (len(classes) * new.shape[1]), counts)
    return most


def _predicted(batch: Batch, other: Batch) -> Array:
    """Return the predicted classes in the same terms as the other model's: flags, or labels."""
    if other.form == "column" and not other.holds_labels:
        return np.asarray(batch.predicted == batch.actual[other.actual.argmax()])
    if batch.form == "classes" and batch.classes is not None:
        return batch.classes.take(batch.predicted)
    return batch.predicted


def _with_sign_test(tests: MarginTests, lost: Array, rows: Array) -> MarginTests:
    """Where the new model has nothing left, test that all of so many rows went the same way."""
    p_values = np.where(lost, 0.5**rows, math.nan)
    return tests._replace(
        p_loss=np.fmin(tests.p_loss, p_values), least_p_value=np.fmin(tests.least_p_value, p_values)
    )


def of_lost_metrics(
    names: list[str], old: Batch, margins: Mapping[str, Margin]
) -> Iterator[Checks]:
    """Give each metric that only the old model can serve one check, which is undefined."""
    unknown = np.array([math.nan])
    untested = MarginTests(*[unknown] * len(MarginTests._fields))
    rows = np.array([len(old)])
    for name in names:
        (value,) = select(name).measure(old, warn=False)
        allowed = in_units(margins[name], value)
        found = CellTests(_cells(None), rows, np.array([unknown, value]), allowed, untested)
        yield _checks(name, Slicing((), len(old)), found)


def of_coverage(
    scored: Sequence[Array],
    units: Array | None,
    margin: Margin,
    settings: Settings,
    slicings: Sequence[Slicing],
) -> Iterator[Checks]:
    """Test each model's share of rows that are `scored`, as the accuracy of having a prediction."""
    flags = dict(zip(("score_new", "score_old"), scored, strict=True))
    truth = np.ones_like(scored[0])
    data, _ = read_data(truth, flags, {}, settings._replace(method=None), {"cluster": units})
    (accuracy,) = select("accuracy").metrics
    for slicing in slicings:
        groups = slicing.grouping()
        rows = _count(truth, groups)
        new, old = values = np.array([_count(own, groups) / rows for own in scored])
        allowed = in_units(margin, old)
        tests = test_margins(data, accuracy, groups, values, allowed)
        tests = _with_sign_test(tests, (new == 0) & (old > allowed), rows)
        found = CellTests(_cells(groups), rows, values, allowed, tests)
        checks = _checks(COVERAGE, slicing, found)
        yield checks.take(np.minimum(checks.new, checks.old) < 1)


def _cells(groups: Grouping | None) -> Array:
    return np.zeros(1, np.int64) if groups is None else groups.labels.astype(np.int64)


def _count(flags: Array, groups: Grouping | None) -> Array:
    if groups is None:
        return np.array([np.count_nonzero(flags)])
    return np.bincount(groups.codes[flags], minlength=len(groups.labels))


def _checks(metric: str, slicing: Slicing, found: CellTests) -> Checks:
    cells, rows, (new, old), margins, tests = found
    places = np.full(len(rows), metric), np.full(len(rows), slicing), cells, *slicing.names(cells)
    checks = Checks(*places, rows, old, new, margins, np.array(tests).T)
    return checks.take(slicing.are_slices(cells, rows))
