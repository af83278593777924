"""Counts by threshold, for each class against the rest."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise, repeat
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np

from tpfp._inputs.batch import Batch, Form, Statistic
from tpfp._inputs.exact import rankable
from tpfp._inputs.grouping import Grouping
from tpfp._inputs.labels import IGNORED
from tpfp._inputs.options import Options
from tpfp._inputs.statistics import derive
from tpfp._kernels import engine
from tpfp._kernels.counts import Binned, bins_of, coarsen
from tpfp._kernels.counts.tables import EXACT
from tpfp._kernels.groups import GroupAreas, areas_by_group
from tpfp._kernels.rows import map_columns
from tpfp._kernels.sort import estimate_distinct, sample_keys
from tpfp._kernels.sums import sum_of
from tpfp._kernels.types import NanScoreError, Points, Rows
from tpfp._runtime import sizes, threads
from tpfp._runtime.arrays import Array, compiles
from tpfp._summaries.aggregator import (
    Aggregator,
    ClassValues,
    count_groups,
    in_means,
    require_alike,
)
from tpfp._summaries.points import NO_POINTS, Stack, add_all, add_points, count_stacks
from tpfp._summaries.stored import require

Result = TypeVar("Result")
_POSITIVE = np.array([True])  # the label of a lone column
_ROWS_PER_THRESHOLD = 4  # that take the same memory
_SAMPLED_ROWS = 32_768  # enough that a sample holds no row twice


class Tables(NamedTuple):
    labels: Array
    pos_label: Any
    form: Form
    options: Options  # under which the rows were read; not saved
    points: Sequence[Sequence[Points | Stack]]  # for each class, the groups singly or in stacks
    shifts: Sequence[int] = ()  # if the scores of a single group were pooled, as in `Binned`

    @property
    def logits(self) -> bool:
        """Whether the thresholds are log-odds."""
        return bool(self.options["logits"])

    def each(self, function: Callable[[Any], Any]) -> Array:
        """Return `[group, class]` of a function that takes `Points` and a `Stack` alike."""
        columns = [[bins_of(table)[0]] for table in self.binned()] if self.shifts else self.points
        rows = len(columns[0]) * sizes.STACK_ROWS * isinstance(columns[0][0], Stack)
        return np.column_stack([np.hstack(threads.each(function, c, rows)) for c in columns])

    def positives(self) -> Array:
        return self.each(lambda c: c.total(c.positives) if isinstance(c, Stack) else c.tp[-1])

    def negatives(self) -> Array:
        return self.each(lambda c: c.total(c.negatives) if isinstance(c, Stack) else c.fp[-1])

    def binned(self) -> list[Binned]:
        """Return each class's table, given a single group."""
        tables = [_singly(column)[0] for column in self.points]
        return [*map(Binned, tables, self.shifts or repeat(EXACT))]

    def with_binned(self, tables: Sequence[Binned]) -> "Tables":
        shifts = [table.shift for table in tables]
        points = [[table.points] for table in tables]
        return self._replace(points=points, shifts=shifts if max(shifts) >= 0 else ())


@dataclass(frozen=True)
class Thresholds(Aggregator[Tables]):
    name = "thresholds"
    pooled: bool = False  # all cells as one column
    most: int | None = None  # thresholds for each class; only for a single group

    def needs(self) -> tuple[Statistic, ...]:
        return ("order", "positive")

    def given(self, number: Any, average: str | None) -> Self:
        return replace(self, pooled=average == "micro")

    def of(self, batch: Batch, groups: Grouping | None) -> Tables:
        count = count_groups(groups)

        def tabulate(rows: Rows, codes: Array | None) -> Sequence[Points | Stack]:
            # A call for each group would take up to 100 times as long.
            if codes is not None and 0 < len(codes) < count * sizes.STACKED_GROUP_ROWS:
                return count_stacks(rows, codes, count)
            parts = [rows] if codes is None else _split(rows, codes, count)
            return [engine.count(part) if len(part.scores) else NO_POINTS for part in parts]

        points = self.each_column(tabulate, batch, groups)
        return self._coarsened(Tables(*classes_of(batch), points))

    def of_order(self, batch: Batch, precision: bool) -> Tables:
        """Return tables as in `engine.count_order`, which can be measured but not added."""

        def tabulate(rows: Rows, _: None) -> Sequence[Points | Stack]:
            return [engine.count_order(rows, precision) if len(rows.scores) else NO_POINTS]

        return Tables(*classes_of(batch), self.each_column(tabulate, batch, None))

    def add(self, first: Tables, second: Tables) -> Tables:
        require_alike(first, second, same_classes=True)
        columns = zip(map(_singly, first.points), map(_singly, second.points), strict=True)
        points = [[*map(add_points, *both)] for both in columns]
        shifts = [*map(max, first.shifts, second.shifts)]
        return self._coarsened(Tables(*first[:4], points, shifts or first.shifts or second.shifts))

    def add_all(self, summaries: Sequence[Tables]) -> Tables:
        if self.most is not None or len(summaries) == 1:  # pooled scores cannot be counted again
            return super().add_all(summaries)
        first = summaries[0]
        for other in summaries[1:]:
            require_alike(first, other, same_classes=True)
        columns = zip(*[map(_singly, summary.points) for summary in summaries], strict=True)
        return Tables(*first[:4], [[*map(add_all, zip(*own, strict=True))] for own in columns])

    def by_class(
        self, summary: Tables, function: Callable[[Any], Any], pooled: bool
    ) -> ClassValues:
        classes = summary.labels, summary.pos_label, summary.form, summary.options
        return ClassValues(summary.each(function), summary.positives(), *classes)

    def size(self, summary: Tables) -> int:
        return _ROWS_PER_THRESHOLD * sum([len(column[0].thresholds) for column in summary.points])

    def buffer_size(self, batch: Batch) -> int:
        """More rows are buffered if the scores are so varied that their table would be as large."""
        scores = batch.order
        least = max(sizes.BUFFER_ROWS, sizes.BATCH_ROWS // 2 * (scores.size // len(scores)))
        sampled = scores.ndim == 1 and len(scores) >= _SAMPLED_ROWS and compiles(scores.dtype)
        if self.most is not None or not sampled:
            return least
        return max(least, _ROWS_PER_THRESHOLD * estimate_distinct(sample_keys(scores)))

    def weight(self, summary: Tables) -> float:
        tables = [_singly(column)[0] for column in summary.points]
        return float(max([table.tp.item(-1) + table.fp.item(-1) for table in tables]))

    def encode(self, summary: Tables) -> list[Any]:
        return summary.binned()

    def decode(self, saved: Any, like: Tables) -> Tables:
        require(type(saved) is list and {*map(type, saved)} == {Binned}, "it holds no tables")
        require(len(saved) == len(like.points), "its classes and counts disagree")
        summary = like.with_binned(saved)
        require(self.size(summary), "its tables are empty")
        require(
            self.most or not summary.shifts, "its scores are pooled, but it has no max_thresholds"
        )
        return self._coarsened(summary)

    def values_of_rows(
        self, function: Callable[[Rows], float], batch: Batch, with_support: bool
    ) -> ClassValues:
        """Return what `by_class` would, from a function of the rows that keeps no counts."""

        def measure(rows: Rows, _: None) -> tuple[Any, Any]:
            if not len(rows.scores):
                return math.nan, 0
            if not with_support:
                return function(rows), 1
            weighed = rows.positive if rows.weights is None else rows.weights * rows.positive
            return function(rows), sum_of(weighed)

        values, support = np.array(self.each_column(measure, batch, None)).T[:, None]
        return ClassValues(values, support, *classes_of(batch))

    def areas_in_groups(self, batch: Batch, groups: Grouping) -> GroupAreas:
        """Return both areas as `[group, class]`, from one kernel for all groups."""
        count = count_groups(groups)

        def measure(rows: Rows, codes: Array) -> GroupAreas:
            if not len(rows.scores):
                return GroupAreas(*np.zeros((2, count)), *np.full((2, count), math.nan))
            return areas_by_group(rows, codes, count)

        columns = self.each_column(measure, batch, groups)
        return GroupAreas(*map(np.column_stack, zip(*columns, strict=True)))

    def column(self, batch: Batch, index: int) -> tuple[Rows, Array | None]:
        """Return one column's rows and, unless they are just the batch's, the row of each."""
        if batch.form == "column":
            return self.each_column(lambda *both: both, batch, None)[0]
        numbers = np.arange(len(batch))
        if self.pooled:
            return self.each_column(lambda *both: both, batch, Grouping(numbers, numbers))[0]
        flags = batch.positive == index if batch.form == "classes" else batch.positive[:, index]
        scores = rankable(np.ascontiguousarray(batch.order[:, index]))[0]
        rows = Rows(np.ascontiguousarray(flags), scores, batch.weights)
        return _of_cells(lambda *both: both, rows, None if flags.dtype.kind == "b" else numbers)

    def each_column(
        self, function: Callable[[Rows, Any], Result], batch: Batch, groups: Grouping | None
    ) -> list[Result]:
        """Apply `function` to each column's rows, and the group of each."""
        positive, weights = batch.positive, batch.weights
        scores, levels = rankable(batch.order)
        codes = None if groups is None else groups.codes
        if batch.form == "column":
            try:
                return [function(Rows(positive, scores, weights, levels, batch.weightless), codes)]
            except NanScoreError:  # the reader left this check to the engine
                missing = np.isnan(scores) if weights is None else np.isnan(scores) & (weights > 0)
            if not missing.any():
                raise ValueError(f"{batch.name} changed while it was being read.")
            raise batch.missing_scores(np.flatnonzero(missing))
        if not self.pooled:

            def apply(flags: Array, column: Array) -> Result:
                return _of_cells(function, Rows(flags, column, weights, levels), codes)

            return map_columns(apply, positive, scores)
        width = scores.shape[1]
        flags = positive if batch.form == "labels" else positive[:, None] == np.arange(width)
        if (counted := in_means(*classes_of(batch))) is not None:
            flags, scores, width = flags[:, counted], scores[:, counted], np.count_nonzero(counted)
        weights, codes = (None if c is None else c.repeat(width) for c in (weights, codes))
        return [_of_cells(function, Rows(flags.ravel(), scores.ravel(), weights, levels), codes)]

    def _coarsened(self, summary: Tables) -> Tables:
        if self.most is None:
            return summary
        return summary.with_binned([coarsen(table, self.most) for table in summary.binned()])


def classes_of(batch: Batch) -> tuple[Array, Any, Form, Options]:
    """Return the labels of the columns of scores, the positive one, the form and the options."""
    if batch.form == "column" or batch.classes is None:
        return _POSITIVE, True, batch.form, batch.options
    return batch.classes, batch.options["pos_label"], batch.form, batch.options


def count_scores(batch: Batch) -> Points:
    """Return the counts of a batch that has one score per row."""
    return Thresholds().each_column(_count, derive(batch, ("order", "positive")), None)[0]


def _count(rows: Rows, _: None) -> Points:
    return engine.count(rows)


def _of_cells(
    function: Callable[[Rows, Array | None], Result], rows: Rows, codes: Array | None
) -> Result:
    """Leave out the ignored cells of one column."""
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
    ranges = (slice(*ends) for ends in pairwise([0, *np.bincount(codes, None, count).cumsum()]))
    return [
        Rows(flags[at], scores[at], None if weights is None else weights[at], rows.levels)
        for at in ranges
    ]
