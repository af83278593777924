"""The first of two passes: collect the scores between which the second will count."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from tpfp._inputs.batch import Batch, Form, Statistic
from tpfp._inputs.exact import concatenate
from tpfp._inputs.grouping import Grouping
from tpfp._inputs.messages import spell
from tpfp._inputs.options import Options
from tpfp._kernels.counts.passes import hash_rows
from tpfp._kernels.types import Rows
from tpfp._runtime import sizes, threads
from tpfp._runtime.arrays import Array
from tpfp._summaries.aggregator import Aggregator, count_groups, spread
from tpfp._summaries.gaps import distinct_by_group, distinct_scores
from tpfp._summaries.thresholds import Thresholds, classes_of

Side: TypeAlias = Literal["positives", "negatives", "all", "none"]
_HASHED_ROWS = 65_536  # at a time, in cache


class TooManyPivotsError(ValueError):
    """The rarer class has more distinct scores than the limit."""


class Column(NamedTuple):
    """What the first pass keeps of one class against the rest."""

    scores: Array  # which may repeat
    codes: Array | None  # the group of each
    distinct: int  # how many of the scores are known not to repeat
    positives: int  # rows, whatever their weight
    negatives: int
    checksums: Array  # by group
    abandoned: bool = False  # the positives turned out to be common, so no score is kept


class Collected(NamedTuple):
    classes: tuple[Array, Any, Form, Options]
    weighted: bool
    columns: list[Column]


@dataclass(frozen=True)
class Pivots(Aggregator[Collected]):
    """Stands in for `thresholds` in the first pass."""

    name = "pivots"
    thresholds: Thresholds
    sides: tuple[Side, ...]  # whose scores to collect, for each column or one for all
    limit: int  # on the distinct scores of all columns and groups
    may_abandon: bool = False  # the negatives would serve as well

    def needs(self) -> tuple[Statistic, ...]:
        return self.thresholds.needs()

    def side(self, column: int) -> Side:
        return self.sides[column % len(self.sides)]

    def rarer_sides(self, summary: Collected) -> tuple[Side, ...]:
        """Return the sides for another attempt, now that the classes have been counted."""
        sides = [*map(self.side, range(len(summary.columns)))]
        for place, own in enumerate(summary.columns):
            if sides[place] == "positives" and own.negatives < own.positives:
                sides[place] = "negatives"
        return (*sides,)

    def of(self, batch: Batch, groups: Grouping | None) -> Collected:
        count, columns = count_groups(groups), []
        for place, (rows, codes) in enumerate(columns_of(self.thresholds, batch, groups)):
            side, flags = self.side(place), rows.positive
            kept = _rows_of(side, flags)
            positives = int(np.count_nonzero(flags))
            sizes_of_classes = positives, len(flags) - positives
            found = rows.scores[kept], None if codes is None else codes[kept]
            columns.append(Column(*found, 0, *sizes_of_classes, checksums(rows, codes, count)))
        return Collected(classes_of(batch), batch.weights is not None, self._bounded(columns))

    def add(self, first: Collected, second: Collected) -> Collected:
        columns = [*map(_joined, first.columns, second.columns)]
        return Collected(first.classes, first.weighted or second.weighted, self._bounded(columns))

    def regrouped(self, summary: Collected, places: Array, count: int) -> Collected:
        columns = [
            own._replace(codes=places[own.codes], checksums=spread(own.checksums, places, count))
            for own in summary.columns
        ]
        return summary._replace(columns=columns)

    def can_defer(self, batch: Batch, total: Collected | None) -> bool:
        return False  # a buffer would copy the rows of both classes

    def size(self, summary: Collected) -> int:
        return sum(len(own.scores) + len(own.checksums) for own in summary.columns)

    def _bounded(self, columns: list[Column]) -> list[Column]:
        """Sort only once the scores have multiplied, so that the cost is amortised."""
        crowded = sum(len(own.scores) for own in columns) > self.limit
        for place, own in enumerate(columns):
            if crowded or len(own.scores) > 4 * own.distinct + sizes.BATCH_ROWS:
                columns[place] = own = _without_repeats(own)
            common = own.distinct > own.negatives + (0 if crowded else sizes.BUFFER_ROWS)
            if self.may_abandon and common and own.negatives <= self.limit:
                columns[place] = _abandoned(own)
        if sum(len(own.scores) for own in columns) > self.limit:
            whose = " or ".join(sorted({*self.sides} - {"none"})).replace("all", "rows")
            raise TooManyPivotsError(
                f"The {whose} have more than {self.limit:,} distinct scores, which is the limit "
                + spell("for an exact value. Pass {max_thresholds}, such as 1000000, to pool ")
                + spell("close scores{; evaluate then gives bounds on the exact areas}.")
            )
        return columns


def columns_of(
    thresholds: Thresholds, batch: Batch, groups: Grouping | None
) -> list[tuple[Rows, Array | None]]:
    """Return each column's rows, with the scores themselves, and the group of each."""

    def with_scores(rows: Rows, codes: Array | None) -> tuple[Rows, Array | None]:
        if rows.levels is None:
            return rows, codes
        return Rows(rows.positive, rows.levels[rows.scores], rows.weights), codes

    return thresholds.each_column(with_scores, batch, groups)


def checksums(rows: Rows, codes: Array | None, groups: int) -> Array:
    """Add up a hash of each row's score, class and weight, so that their order plays no part."""

    def add_up(blocks: Iterator[slice]) -> Array:
        sums = np.zeros(groups, np.uint64)
        for at in blocks:
            scores = rows.scores[at]
            scores = scores.clip(-1e308, 1e308) if scores.dtype == object else scores
            with np.errstate(over="ignore"):
                floats = scores.astype(np.float64, copy=False)
            weights = None if rows.weights is None else rows.weights[at]
            hashes = hash_rows(floats, rows.positive[at], weights)
            if codes is None:
                sums += hashes.sum()
            else:
                np.add.at(sums, codes[at], hashes)
        return sums

    size = len(rows.scores)
    by_thread = threads.share(add_up, threads.blocks(size, _HASHED_ROWS), size)
    return np.asarray(np.add.reduce(by_thread))


def _rows_of(side: Side, positive: Array) -> Array:
    if side in ("all", "none"):
        return np.arange(len(positive) if side == "all" else 0)
    return np.flatnonzero(positive if side == "positives" else ~positive)


def _joined(first: Column, second: Column) -> Column:
    joined = Column(
        scores=concatenate([first.scores, second.scores]),
        codes=None if first.codes is None else np.concatenate([first.codes, second.codes]),
        distinct=max(first.distinct, second.distinct),
        positives=first.positives + second.positives,
        negatives=first.negatives + second.negatives,
        checksums=first.checksums + second.checksums,
    )
    return _abandoned(joined) if first.abandoned or second.abandoned else joined


def _abandoned(column: Column) -> Column:
    codes = None if column.codes is None else np.empty(0, np.int64)
    return column._replace(scores=np.empty(0), codes=codes, distinct=0, abandoned=True)


def _without_repeats(column: Column) -> Column:
    if column.codes is None:
        scores, codes = distinct_scores(column.scores), None
    else:
        scores, codes = distinct_by_group(column.scores, column.codes, len(column.checksums))
    return column._replace(scores=scores, codes=codes, distinct=len(scores))
