"""Summaries by a query's id, for queries whose rows are spread over batches."""

from dataclasses import dataclass
from numbers import Number
from typing import Any, NamedTuple, TypeVar

import numpy as np

from tpfp._inputs.batch import Batch, Convention, Statistic
from tpfp._inputs.exact import concatenate, is_text
from tpfp._inputs.grouping import Grouping
from tpfp._inputs.labels import encode
from tpfp._runtime.arrays import Array
from tpfp._summaries.aggregator import Aggregator
from tpfp._summaries.lists import Lists, Ranking, require_one_weight
from tpfp._summaries.stored import require, require_columns, stored_array, stored_fields


class GatheredLists(NamedTuple):
    ids: Array  # sorted
    lists: Ranking  # with the highest weight that each query's rows had
    least_weights: Array

    def checked(self) -> Ranking:
        """Weights are compared only now, since adding must not fail once a batch was taken."""
        require_one_weight(self.least_weights, self.lists.weights)
        return self.lists


class GatheredRows(NamedTuple):
    ids: Array  # sorted
    rows: Batch  # whose `query` is an index into the ids


Gathered = TypeVar("Gathered", GatheredLists, GatheredRows)


class _ById(Aggregator[Gathered]):
    def can_defer(self, batch: Batch, total: Gathered | None) -> bool:
        return False  # a buffered batch has no ids

    def require_addable(self, first: Gathered, second: Gathered) -> None:
        if _kind(first.ids) != _kind(second.ids):
            raise ValueError(
                f"These queries have ids such as {second.ids.item(0)!r}, but earlier ones had ids "
                f"such as {first.ids.item(0)!r}. Give all batches one kind of id."
            )

    def _joined_ids(self, first: Gathered, second: Gathered) -> tuple[Array, Array, Array]:
        """Return the ids of both, and the places of each one's among them."""
        self.require_addable(first, second)
        ids, places = encode(concatenate([first.ids, second.ids]))
        return ids, places[: len(first.ids)], places[len(first.ids) :]


@dataclass(frozen=True)
class ListsById(_ById[GatheredLists]):
    """The rows that can still reach each query's top places, and its best grades."""

    name = "lists by id"
    lists: Lists

    def needs(self) -> tuple[Statistic, ...]:
        return self.lists.needs()

    def of(self, batch: Batch, groups: Grouping | None) -> GatheredLists:
        queries = queries_of(batch)
        lists = self.lists.ranking(batch, queries)
        return GatheredLists(queries.labels, lists, lists.weights)

    def add(self, first: GatheredLists, second: GatheredLists) -> GatheredLists:
        ids, ours, theirs = self._joined_ids(first, second)
        least, most = np.full(len(ids), np.inf), np.zeros(len(ids))
        widened = []
        for part, places in ((first, ours), (second, theirs)):
            least[places] = np.minimum(least[places], part.least_weights)
            most[places] = np.maximum(most[places], part.lists.weights)
            lists = self.lists.regrouped(part.lists, places, len(ids))
            widened.append(lists._replace(weights=np.zeros(len(ids))))
        return GatheredLists(ids, self.lists.add(*widened)._replace(weights=most), least)

    def size(self, summary: GatheredLists) -> int:
        return len(summary.lists.scores) + len(summary.ids)

    def encode(self, summary: GatheredLists) -> list[Any]:
        return [summary.ids, self.lists.encode(summary.lists), summary.least_weights]

    def decode(self, saved: Any, like: GatheredLists) -> GatheredLists:
        ids, lists, least = stored_fields(saved, 3)
        ids = _stored_ids(ids)
        return GatheredLists(ids, Ranking.decode(lists, len(ids)), stored_array(least, ids.shape))


@dataclass(frozen=True)
class RowsById(_ById[GatheredRows]):
    """What these aggregators read of every row."""

    name = "rows by id"
    aggregators: tuple[Aggregator[Any], ...]

    def needs(self) -> tuple[Statistic, ...]:
        return (*dict.fromkeys(name for one in self.aggregators for name in one.needs()),)

    def of(self, batch: Batch, groups: Grouping | None) -> GatheredRows:
        for aggregator in self.aggregators:
            if not aggregator.can_defer(batch, None):
                aggregator.of(batch, None)  # to raise now, rather than in every later result
        rows = batch.only(self.needs(), copy=True)
        rows.convention = Convention()  # a stream's holds a closure, which would not pickle
        ids, rows.query = queries_of(batch)
        rows.query = rows.query_by_row()
        return GatheredRows(ids, rows)

    def add(self, first: GatheredRows, second: GatheredRows) -> GatheredRows:
        ids, ours, theirs = self._joined_ids(first, second)
        both = first.rows, second.rows
        columns = {"query": np.append(ours[first.rows.query], theirs[second.rows.query])}
        if any(rows.weights is not None for rows in both):
            weights = [np.ones(len(r)) if r.weights is None else r.weights for r in both]
            columns["weights"] = np.concatenate(weights)
        for name in filter(first.rows.has, self.needs()):
            parts = [getattr(rows, name) for rows in both]
            joined = concatenate([part.ravel() for part in parts])
            columns[name] = joined.reshape(-1, *parts[0].shape[1:])
        return GatheredRows(ids, first.rows.with_columns(len(columns["query"]), columns))

    def size(self, summary: GatheredRows) -> int:
        return sum(column.size for column in self._columns(summary.rows)) + len(summary.rows)

    def encode(self, summary: GatheredRows) -> list[Any]:
        return [summary.ids, summary.rows.query, summary.rows.weights, self._columns(summary.rows)]

    def decode(self, saved: Any, like: GatheredRows) -> GatheredRows:
        ids, query, weights, stored = stored_fields(saved, 4)
        ids, query = _stored_ids(ids), stored_array(query)
        require(query.dtype == np.int64 and query.max() < len(ids), "a row has no query")
        columns = {"query": query}
        if weights is not None:
            columns["weights"] = stored_array(weights, query.shape).astype(np.float64)
        names = [*filter(like.rows.has, self.needs())]
        for name, column in zip(names, stored_fields(stored, len(names)), strict=True):
            columns[name] = _stored_column(column, len(query), getattr(like.rows, name))
            if like.rows.form == "classes" and name in ("positive", "actual", "predicted"):
                classes = range(len(like.rows.classes))  # type: ignore[arg-type]
                require(np.isin(column, classes).all(), "a row has no class")
            elif name == "positive":  # kernels index by these
                ignores = column.dtype == np.int8 and like.rows.form == "labels"
                flags = column.dtype == np.bool_ or (ignores and np.isin(column, range(3)).all())
                require(flags, "a row has no class")
        return GatheredRows(ids, like.rows.with_columns(len(query), columns))

    def _columns(self, rows: Batch) -> list[Array]:
        return [getattr(rows, name) for name in self.needs() if rows.has(name)]


def queries_of(batch: Batch) -> Grouping:
    """Return a batch's queries, in memory of their own and with ids that can be saved."""
    ids, codes = batch.query_ids, batch.query
    assert ids is not None
    assert codes is not None
    if ids.dtype.kind != "O" or isinstance(ids[0], str | bytes | Number):
        return Grouping(ids.copy(), codes.copy())
    texts, places = encode(np.array([*map(str, ids)], object))  # of dates, UUIDs and the like
    return Grouping(texts, places[codes])


def _kind(ids: Array) -> Any:
    if is_text(ids):
        return isinstance(ids.item(0), str)
    return ids.dtype.kind if ids.dtype.kind in "Mm" else None


def _stored_ids(ids: Any) -> Array:
    require_columns(ids)
    require(len(ids) and (ids[:-1] < ids[1:]).all(), "its queries are not distinct and sorted")
    return np.asarray(ids)


def _stored_column(column: Any, rows: int, like: Array) -> Array:
    fits = type(column) is np.ndarray and column.shape == (rows, *like.shape[1:])
    require(fits and is_text(column) == is_text(like), "a summary contradicts itself")
    require(column.dtype.kind in "biufOUS" and (column == column).all(), "a summary holds NaN")
    return np.ascontiguousarray(column)
