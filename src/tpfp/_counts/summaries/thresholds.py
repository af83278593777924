"""Counts by threshold, for each class against the rest."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple, TypeVar

import numpy as np

from tpfp._counts.class_areas import Area
from tpfp._counts.samples import ColumnSample, LabelSample, Sample
from tpfp._counts.stacked import Stack, count_stacks
from tpfp._counts.summaries.kind import ClassValues, Kind, count_groups, require_alike
from tpfp._counts.sums import NO_POINTS, add_points
from tpfp._inputs.grouping import Grouping
from tpfp._inputs.indicators import IGNORED
from tpfp._inputs.reading import Reading
from tpfp._inputs.scored import rankable
from tpfp._inputs.shapes import Form
from tpfp._kernels import engine
from tpfp._kernels.groups import GroupAreas, areas_by_group
from tpfp._kernels.rows import map_columns
from tpfp._kernels.sums import sum_of
from tpfp._kernels.types import Points, Rows
from tpfp._runtime import sizes, threads
from tpfp._runtime.arrays import Array

Result = TypeVar("Result")
_POSITIVE = np.array([True])  # the label of a lone column


class Tables(NamedTuple):
    labels: Array
    pos_label: Any
    form: Form
    points: Sequence[Sequence[Points | Stack]]  # for each class, the groups singly or in stacks
    logits: bool  # whether the thresholds are log-odds

    def each(self, function: Callable[[Any], Any]) -> Array:
        """Return `[group, class]` of a function that takes `Points` and a `Stack` alike."""
        rows = len(self.points[0]) * sizes.STACK_ROWS * isinstance(self.points[0][0], Stack)
        return np.column_stack([np.hstack(threads.each(function, c, rows)) for c in self.points])

    def totals(self) -> tuple[Array, Array]:
        """Return the positives and the negatives, or their weights."""
        return (
            self.each(lambda own: own.total(own.up) if isinstance(own, Stack) else own.tp[-1]),
            self.each(lambda own: own.total(own.across) if isinstance(own, Stack) else own.fp[-1]),
        )


@dataclass(frozen=True)
class Thresholds(Kind[Tables]):
    name = "thresholds"
    pooled: bool = False  # all cells as one column

    def facts(self) -> tuple[str, ...]:
        return ("order",)

    def given(self, number: Any, average: str | None) -> "Thresholds":
        return Thresholds(pooled=average == "micro")

    def of(self, sample: Sample, groups: Grouping | None) -> Tables:
        def count(rows: Rows, codes: Array | None) -> Sequence[Points | Stack]:
            # A call for each group would take up to 100 times as long.
            if (
                codes is not None
                and 0 < len(codes) < count_groups(groups) * sizes.STACKED_GROUP_ROWS
            ):
                return count_stacks(rows, codes, count_groups(groups))
            parts = [rows] if codes is None else _split(rows, codes, count_groups(groups))
            return [engine.count(part) if len(part.scores) else NO_POINTS for part in parts]

        points = self.each_column(count, sample, groups)
        return tables_of(sample.form, sample.classes, sample.reading, points)

    def add(self, first: Tables, second: Tables) -> Tables:
        require_alike(first, second, same_classes=True)
        columns = zip(map(_singly, first.points), map(_singly, second.points), strict=True)
        return first._replace(points=[[*map(add_points, *both)] for both in columns])

    def by_class(
        self, summary: Tables, function: Callable[[Any], Any], pooled: bool
    ) -> ClassValues:
        return ClassValues(summary.each(function), summary.totals()[0], *summary[:3])

    def areas(self, area: Area, sample: Sample, with_support: bool) -> ClassValues:
        """Return what `by_class` would of an area, but keep no counts, which halves the time."""

        def measure(rows: Rows, _: None) -> tuple[Any, Any]:
            if not len(rows.scores):
                return math.nan, 0
            if not with_support:
                return area.of_rows(rows), 1
            weighed = rows.positive if rows.weights is None else rows.weights * rows.positive
            return area.of_rows(rows), sum_of(weighed)

        values, support = np.array(self.each_column(measure, sample, None)).T[:, None]
        return ClassValues(values, support, *self.classes(sample))

    def areas_in_groups(self, sample: Sample, groups: Grouping) -> GroupAreas:
        """Return both areas as `[group, class]`, from one kernel for all groups."""
        count = count_groups(groups)

        def measure(rows: Rows, codes: Array) -> GroupAreas:
            if not len(rows.scores):
                return GroupAreas(*np.zeros((2, count)), *np.full((2, count), math.nan))
            return areas_by_group(rows, codes, count)

        columns = self.each_column(measure, sample, groups)
        return GroupAreas(*map(np.column_stack, zip(*columns, strict=True)))

    def classes(self, sample: Sample) -> tuple[Array, Any, Form]:
        """Return the labels of the columns, the positive one, and the form."""
        return tables_of(sample.form, sample.classes, sample.reading, [])[:3]

    def column(self, sample: Sample, index: int) -> tuple[Rows, Array | None]:
        """Return one column's rows and, unless they are just the sample's, the row of each."""
        if sample.form == "column":
            return self.each_column(lambda *both: both, sample, None)[0]
        numbers = np.arange(len(sample))
        if self.pooled:
            return self.each_column(lambda *both: both, sample, Grouping(numbers, numbers))[0]
        flags = sample.true == index if sample.form == "classes" else sample.true[:, index]
        scores = rankable(sample.name, np.ascontiguousarray(sample.order[:, index]))[0]
        rows = Rows(np.ascontiguousarray(flags), scores, sample.weights)
        return _of_cells(lambda *both: both, rows, None if flags.dtype.kind == "b" else numbers)

    def each_column(
        self,
        function: Callable[[Rows, Any], Result],
        sample: Sample,
        groups: Grouping | None,
    ) -> list[Result]:
        """Apply `function` to each column's rows, and their groups."""
        truth, scores, weights = self.columns(sample)
        codes = None if groups is None else groups.codes
        if codes is not None and len(truth) > len(codes):
            codes = codes.repeat(len(truth) // len(codes))
        scores, levels = rankable(sample.name, scores)
        return map_rows(function, Rows(truth, scores, weights, levels), codes)

    def columns(self, sample: Sample) -> tuple[Array, Array, Array | None]:
        """Return the truth, the scores and the weights, in the form that `map_rows` takes."""
        true, scores, weights = sample.true, sample.order, sample.weights
        if isinstance(sample, ColumnSample):
            return sample.positive, scores, weights
        if not self.pooled:
            return true, scores, weights
        width = scores.shape[1]
        flags = true if isinstance(sample, LabelSample) else true[:, None] == np.arange(width)
        return flags.ravel(), scores.ravel(), None if weights is None else weights.repeat(width)


def tables_of(
    form: Form, classes: Array | None, reading: Reading, points: Sequence[Sequence[Points | Stack]]
) -> Tables:
    if form == "column" or classes is None:
        return Tables(_POSITIVE, True, form, points, bool(reading.logits))
    return Tables(classes, reading.pos_label, form, points, bool(reading.logits))


def map_rows(
    function: Callable[[Rows, Array | None], Result], rows: Rows, codes: Array | None = None
) -> list[Result]:
    """Split scores by column. Beside a matrix are each row's class, or a matrix of flags."""
    if rows.scores.ndim == 1:
        return [_of_cells(function, rows, codes)]

    def apply(flags: Array, scores: Array) -> Result:
        return _of_cells(function, Rows(flags, scores, rows.weights, rows.levels), codes)

    return map_columns(apply, rows.positive, rows.scores)


def _of_cells(
    function: Callable[[Rows, Array | None], Result], rows: Rows, codes: Array | None
) -> Result:
    flags, scores, weights, levels, _ = rows
    if flags.dtype.kind == "b":
        return function(rows, codes)
    kept = slice(None) if flags.max() < IGNORED else np.flatnonzero(flags < IGNORED)
    weights, codes = (None if column is None else column[kept] for column in (weights, codes))
    return function(Rows(flags[kept].view(np.bool_), scores[kept], weights, levels), codes)


def _singly(column: Sequence[Points | Stack]) -> list[Points]:
    return [one for own in column for one in (own.tables() if isinstance(own, Stack) else [own])]


def _split(rows: Rows, codes: Array, count: int) -> list[Rows]:
    order = np.argsort(codes.astype(np.min_scalar_type(count)), kind="stable")  # by radix, if few
    flags, scores = rows.positive[order], rows.scores[order]
    weights = None if rows.weights is None else rows.weights[order]
    stretches = (slice(*ends) for ends in pairwise([0, *np.bincount(codes, None, count).cumsum()]))
    return [
        Rows(flags[at], scores[at], None if weights is None else weights[at], rows.levels)
        for at in stretches
    ]
