"""Tables of counts, one per column of scores, and the batches that wait to join them."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tpfp._counts.consistency import require
from tpfp._counts.frozen import require_addable
from tpfp._counts.summaries.thresholds import map_rows
from tpfp._counts.sums import NO_POINTS, add_points
from tpfp._counts.threshold_counts import ThresholdCounts
from tpfp._inputs.scored import rankable
from tpfp._kernels import engine
from tpfp._kernels.counts import Binned, add_in_pairs, bins_of, coarsen
from tpfp._kernels.sort import estimate_distinct, sample_keys
from tpfp._kernels.types import Points, Rows
from tpfp._runtime import sizes
from tpfp._runtime.arrays import Array, compiles

BATCH_OVERHEAD = 64  # a waiting batch takes the memory of this many rows besides its own
_ROWS_PER_THRESHOLD = 4  # so that waiting rows take about as much memory as the tables
_SAMPLED_ROWS = 32_768  # enough that a sample holds no row twice
_SAFE_COUNT = 2**62  # below this no later merge can overflow


class Batch(NamedTuple):
    truth: Array  # flags; or beside a matrix, each row's positive column or a matrix of int8
    scores: Array  # without NaN
    weights: Array | None


class Store:
    """Rows are counted once they outnumber the tables, so each pays a fixed share of a merge."""

    _room: int  # for cells that wait

    def __init__(self, most: int | None) -> None:
        self.most = most
        self.weight = 0.0
        self._keep([])

    def add(self, batch: Batch) -> None:
        """Take a batch, or raise and change nothing. Only a copy is kept."""
        cells, weight = batch.scores.size + BATCH_OVERHEAD, 0.0
        if batch.weights is not None:
            weight = float(batch.weights.sum())
            require_addable(np.array(self.weight), np.array(weight))
        if cells >= self._room:
            self._room = self._room_for(batch.scores)
        if cells < self._room:
            self._waiting.append(_copy(batch))
            self._room -= cells
        else:
            self._count([*self._waiting, batch])
        self.weight += weight

    def _room_for(self, scores: Array) -> int:
        """Let more rows wait if the scores are so varied that their table would be no smaller."""
        sampled = scores.ndim == 1 and len(scores) >= _SAMPLED_ROWS and compiles(scores.dtype)
        if self.most is not None or not sampled:
            return 0
        waiting = sum(batch.scores.size + BATCH_OVERHEAD for batch in self._waiting)
        return _ROWS_PER_THRESHOLD * estimate_distinct(sample_keys(scores)) - waiting

    def tables(self) -> list[Binned]:
        if self._waiting or self._merged:
            self._count(self._waiting)
        return self._tables

    def absorb(self, others: list[Binned]) -> None:
        """Take another store's tables, which wait as batches do; or raise and change nothing."""
        if not others:
            return
        weight = self.require_room(others)
        cells = _ROWS_PER_THRESHOLD * _size(others) + BATCH_OVERHEAD * len(others)
        if cells < self._room and self.weight + weight < _SAFE_COUNT:
            self._merged.append(others)
            self._room -= cells
        else:
            self._keep(self._joined(self.tables(), others))
        self.weight += weight

    def require_room(self, others: list[Binned]) -> float:
        """Return the weight that these tables would add, unless it is too much."""
        weight = max(float(table.points.tp[-1] + table.points.fp[-1]) for table in others)
        require_addable(np.array(self.weight), np.array(weight))
        return weight

    def checked(self, tables: Any) -> list[Binned]:
        """Return saved tables, if a store like this one could have held them."""
        require(type(tables) is list and {*map(type, tables)} <= {Binned}, "it holds no tables")
        require(not tables or _size(tables), "its tables are empty")
        pooled = any(table.shift >= 0 for table in tables)
        require(self.most or not pooled, "its scores are pooled, but it has no max_thresholds")
        return list(tables)

    def results(self) -> list[ThresholdCounts]:
        return [ThresholdCounts(*bins_of(table)) for table in self.tables()]

    def _count(self, batches: list[Batch]) -> None:
        kinds: dict[Any, list[Batch]] = defaultdict(list)
        for batch in batches:
            kinds[batch.scores.dtype, batch.weights is None].append(batch)
        tables = self._tables
        if self._merged:
            tables = self._joined(tables, add_in_pairs(self._joined, self._merged))
        for alike in kinds.values():
            counted = _count_columns(*map(_join, zip(*alike, strict=True)))
            tables = self._joined(tables, [*map(Binned, counted)])
        self._keep(tables)

    def _joined(self, tables: Sequence[Binned], others: Sequence[Binned]) -> list[Binned]:
        both = zip(tables or [Binned(NO_POINTS)] * len(others), others, strict=True)
        sums = (Binned(add_points(a.points, b.points), max(a.shift, b.shift)) for a, b in both)
        return [table if self.most is None else coarsen(table, self.most) for table in sums]

    def _keep(self, tables: list[Binned]) -> None:
        size = _size(tables)
        room = max(
            sizes.BUFFER_ROWS, sizes.BATCH_ROWS // 2 * len(tables), _ROWS_PER_THRESHOLD * size
        )
        waiting: list[Batch] = []
        merged: list[list[Binned]] = []
        self._tables, self._waiting, self._merged, self._room = tables, waiting, merged, room


def _size(tables: Sequence[Binned]) -> int:
    return sum(len(table.points.thresholds) for table in tables)


def _copy(batch: Batch) -> Batch:
    truth, scores, weights = batch
    return Batch(truth.copy(), scores.copy(), None if weights is None else weights.copy())


def _join(parts: Sequence[Any]) -> Any:
    return parts[0] if len(parts) == 1 or parts[0] is None else np.concatenate(parts)


def _count_columns(truth: Array, scores: Array, weights: Array | None) -> list[Points]:
    scores, levels = rankable("y_score", scores)
    return map_rows(_count, Rows(truth, scores, weights, levels))


def _count(rows: Rows, _: Any) -> Points:
    return engine.count(rows) if len(rows.scores) else NO_POINTS
