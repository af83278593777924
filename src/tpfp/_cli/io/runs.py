"""Complete a run, the rows that a model retrieved for each query, and its judgements.

As in trec_eval, an unjudged row is not relevant, and a row without a score was not retrieved.
Leaving either out would reward a model for what it failed to find.
"""

from collections.abc import Callable

import numpy as np

from tpfp._cli.io.reader import Codebook, ColumnBatch, ColumnData
from tpfp._cli.io.source import first
from tpfp._cli.messages import InputError, counted, quoted, say
from tpfp._cli.options import ColumnKey, Request
from tpfp._inputs.exact import concatenate
from tpfp._runtime.arrays import Array


class Run:
    """The rows of the judged queries. `place` names a column in messages."""

    def __init__(
        self, batch: ColumnBatch, request: Request, book: Codebook, place: Callable[[str], str]
    ) -> None:
        self._request = request
        self._book = book
        self._place = place
        (self._label,) = request.named("label")
        (query,) = request.named("query")
        codes = book.keys[query].codes().take(batch[query].values)
        self._queries = np.where(batch[query].missing, -1, codes) + 1  # 0 for a row without one
        self._count = int(self._queries.max()) + 1
        self._batch = batch
        self.dropped_rows = 0
        self._drop_unjudged_queries()

    def completed(self) -> ColumnBatch:
        completed = dict(self._batch)
        completed[self._label] = self._labels()
        for column in self._request.named("scores"):
            completed[column] = self._scores(column)
        for column in self._request.named("weight", "cluster", "by", "bands"):
            completed[column] = self._as_in_its_query(column)
        return completed

    def _queries_with(self, marks: Array) -> Array:
        return np.bincount(self._queries[marks], minlength=self._count) > 0

    def _drop_unjudged_queries(self) -> None:
        where = self._place(self._label.name)
        if not (judged := self._queries_with(~self._batch[self._label].missing)).any():
            raise InputError(f"{where}: no row is judged.")
        kept = judged[self._queries] | (self._queries == 0)
        if not kept.all():
            queries = np.count_nonzero(self._queries_with(~kept))
            say(f"{where}: left out {_queries(queries)} in which no row is judged.")
            rows = np.flatnonzero(kept)
            self.dropped_rows = len(kept) - len(rows)
            self._queries = self._queries[rows]
            self._batch = {column: data.take(rows) for column, data in self._batch.items()}

    def _labels(self) -> ColumnData:
        labels, unjudged, place = self._batch[self._label]
        if count := np.count_nonzero(unjudged):
            where = self._place(self._label.name)
            say(f"{where}: took {counted(count, 'unjudged row')} as not relevant.")
            self._book.classes.require_binary_or_graded()
            labels = np.where(unjudged, self._book.classes.irrelevant(), labels)
        return ColumnData(labels, np.zeros_like(unjudged), place)

    def _scores(self, column: ColumnKey) -> ColumnData:
        scores, missed, place = self._batch[column]
        if not missed.any():
            return self._batch[column]
        where = self._place(column.name)
        if missed.all():
            raise InputError(
                f"{where}: none of the judged queries has a score. Name the queries alike in "
                "every file."
            )
        judged = ~self._batch[self._label].missing
        if not (judged & ~missed).any():
            say(f"{where}: no row that has a score is judged. Are the ids alike in every file?")
        if count := np.count_nonzero(judged & missed):
            empty = np.count_nonzero(self._queries_with(missed) & ~self._queries_with(~missed))
            nothing = f" Nothing was retrieved for {_queries(empty)}." * bool(empty)
            say(f"{where}: took {counted(count, 'judged row')} as not retrieved.{nothing}")
        scores = concatenate([scores, np.array([-np.inf], np.float32)])[:-1]  # widens, but exactly
        scores[missed] = -np.inf
        return ColumnData(scores, np.zeros_like(missed), place)

    def _as_in_its_query(self, column: ColumnKey) -> ColumnData:
        """Give a row that lacks a weight, a cluster or a group that of the rest of its query."""
        values, missing, place = data = self._batch[column]
        if not missing.any():
            return data
        known = np.flatnonzero(~missing)
        example = np.full(self._count, -1)
        example[self._queries[known]] = known
        rows = example[self._queries]
        codes = self._book.keys[column].codes().take(values) if column.kind == "cluster" else values
        varies = self._queries_with(~missing & (codes != codes[rows]))[self._queries]
        unknown = rows < 0  # in a whole query, which can be left out and leave the others right
        wrong = varies if self._request.drop_missing else varies | unknown
        if (at := first(missing & wrong)) is not None:
            raise InputError(
                f"{place(at)}: the value is missing, and the row's query has no single value of "
                f"{quoted(column.name)}. Fill it in."
            )
        return ColumnData(np.where(missing, values[rows], values), unknown, place)


def _queries(count: int | np.integer) -> str:
    return f"{count:,} {'query' if count == 1 else 'queries'}"
