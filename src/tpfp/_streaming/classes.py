"""The accumulators of a column of scores per class."""

from __future__ import annotations

from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from tpfp._counts.class_counts import ClassCounts
from tpfp._counts.consistency import require
from tpfp._counts.samples.classes import order_of
from tpfp._inputs.alignment import align
from tpfp._inputs.batches import classes_last, equal_to, flatten, read_batch, read_shaped
from tpfp._inputs.class_scores import columns_of
from tpfp._inputs.columns import Column
from tpfp._inputs.foreign import is_sparse
from tpfp._inputs.headings import (
    column_order,
    headings_of,
    in_order,
    is_numbering,
    places_of,
    warn_if_moved,
)
from tpfp._inputs.indicators import IGNORED, flag_indicators
from tpfp._inputs.labels import read_label_list
from tpfp._inputs.shapes import class_axis_of, label_axis_of
from tpfp._inputs.table import require_numbers
from tpfp._runtime.arrays import Array
from tpfp._streaming.contract import Accumulating, no_rows
from tpfp._streaming.store import Batch, Store


class _ByClass(Accumulating):
    _RESULT = ClassCounts
    _MOVES_TRUTH: ClassVar[bool]  # whether y_true has the same columns as y_score
    _labels: Array | None
    _headings: list[Any] | None  # the names of the columns in the first frame that had any
    _store: Store

    def __init__(
        self,
        *,
        labels: ArrayLike | None = None,
        class_axis: int | None = None,
        ignore_index: Any = None,
        max_thresholds: int | None = None,
    ) -> None:
        super().__init__(
            labels=labels,
            class_axis=class_axis,
            ignore_index=ignore_index,
            max_thresholds=max_thresholds,
        )

    def result(self) -> ClassCounts:
        """Return the counts of all rows so far. More can be added afterwards."""
        with self._lock:
            if self._labels is None or not (columns := self._store.results()):
                raise no_rows()
            return ClassCounts(self._labels, columns)

    def _labels_of(self, columns: int) -> Array:
        if self._labels is not None and len(self._labels) != columns:
            source = "earlier rows had" if self._settings["labels"] is None else "labels names"
            raise ValueError(f"y_score has {columns} classes, but {source} {len(self._labels)}.")
        return np.arange(columns) if self._labels is None else self._labels

    def _order(self, headings: list[Any] | None, labels: Array, movable: bool) -> list[int] | None:
        """Find the labels, or else the columns of earlier batches, among the `headings`."""
        if headings is None:
            return None
        wanted = labels.tolist()
        if places_of(headings, wanted) is None and self._headings is not None:
            # Class numbers beside such columns may or may not have moved with them.
            wanted, movable = self._headings, movable and self._MOVES_TRUTH
        if movable:
            return column_order("y_score", headings, wanted)
        warn_if_moved("the batch", headings, wanted)
        return None

    def _add(self, batch: Batch, headings: list[Any] | None, movable: bool = True) -> None:
        truth, scores, weights = batch
        require_numbers("y_score", scores)
        with self._lock:
            labels = self._labels_of(scores.shape[1])
            order = self._order(headings, labels, movable)
            truth = in_order(truth, order) if self._MOVES_TRUTH else truth
            self._store.add(Batch(truth, in_order(scores, order), weights))
            self._keep(labels, headings)

    def _keep(self, labels: Array, headings: list[Any] | None) -> None:
        """Columns that are named after the labels need no other names to be found again."""
        self._labels = labels
        if self._headings or not headings or is_numbering(headings):
            return
        if places_of(headings, labels.tolist()) is None:
            self._headings = [*map(str, headings)]

    def _clear(self) -> None:
        labels = self._settings["labels"]
        self._labels = None if labels is None else read_label_list(labels)
        self._store, self._headings = Store(self._settings["max_thresholds"]), None

    def _snapshot(self) -> dict[str, Any]:
        return {"tables": self._store.tables(), "headings": self._headings}

    def _checked(self, content: dict[str, Any]) -> dict[str, Any]:
        tables, headings = self._store.checked(content["tables"]), content.get("headings")
        named = type(headings) is list and [*map(type, headings)] == [str] * len(tables)
        require(headings is None or named, "its headings and counts disagree")
        return content

    def _absorb(self, snapshot: dict[str, Any]) -> None:
        if tables := snapshot["tables"]:
            labels, headings = self._labels_of(len(tables)), snapshot.get("headings")
            if self._headings is not None and (order := self._order(headings, labels, True)):
                tables = [tables[column] for column in order]
            self._store.absorb(tables)
            self._keep(labels, headings)


class MulticlassAccumulator(_ByClass):
    """Count labels beside a score per class, each class against the rest, a batch at a time.

    Parameters
    ----------
    labels : array-like, optional
        The class of each column. By default 0, 1, 2 and so on.
    class_axis : int, optional
        The axis of `y_score` that runs over the classes. By default the second or the last,
        whichever makes the shapes match.
    ignore_index, max_thresholds
        As in `Accumulator`. The limit is for each class.
    logits : bool, optional
        True ranks each class by its softmax, and the thresholds are then log-odds. False ranks
        each column as it is. So does None, but it warns if the scores are no probabilities.

    Examples
    --------
    >>> accumulator = MulticlassAccumulator()
    >>> accumulator.update([0, 1], [[0.6, 0.3, 0.1], [0.2, 0.3, 0.5]])
    >>> accumulator.update([2], [[0.1, 0.1, 0.8]])
    >>> accumulator.result().roc_auc(average=None).tolist()
    [1.0, 0.75, 1.0]
    """

    __module__ = "tpfp"
    _KIND, _MOVES_TRUTH = "MulticlassAccumulator", False

    def __init__(
        self,
        *,
        labels: ArrayLike | None = None,
        class_axis: int | None = None,
        ignore_index: Any = None,
        max_thresholds: int | None = None,
        logits: bool | None = None,
    ) -> None:
        Accumulating.__init__(
            self,
            labels=labels,
            class_axis=class_axis,
            ignore_index=ignore_index,
            max_thresholds=max_thresholds,
            logits=logits,
        )

    def update(
        self, y_true: ArrayLike, y_score: ArrayLike, *, sample_weight: ArrayLike | None = None
    ) -> None:
        """Add labels, and scores with one more axis. A bad batch raises and changes nothing."""
        y_true, y_score, sample_weight = align(
            self._settings["class_axis"],
            y_true=y_true,
            y_score=y_score,
            sample_weight=sample_weight,
        )
        true, scores = read_shaped("y_true", y_true), read_shaped("y_score", y_score)
        if not (true.size or scores.size):
            return
        axis = class_axis_of(true.shape, "y_score", scores.shape, self._settings["class_axis"])
        matrix = classes_last("y_score", scores, axis)
        columns = flatten("y_true", true, true), matrix
        table = read_batch(*columns, sample_weight, true.shape, self._settings["ignore_index"])
        if table is not None:
            truth = columns_of(table.first, self._labels_of(matrix.values.shape[1]))
            require_numbers("y_score", table.second)
            order = order_of(table.second, self._settings["logits"])
            self._add(Batch(truth, order, table.weights), headings_of(y_score, axis))

    def _load(self, content: dict[str, Any]) -> None:
        super()._load({"logits": None} | content)  # release 0.2 saved no such option


class MultilabelAccumulator(_ByClass):
    """Count indicators of 0 and 1 beside scores of the same shape, a batch at a time.

    Parameters
    ----------
    labels : array-like, optional
        A name for each column. By default 0, 1, 2 and so on.
    class_axis : int, optional
        The axis that runs over the labels. Only a matrix needs none.
    ignore_index : number, optional
        A cell of `y_true` that holds this is absent from its own column.
    max_thresholds
        As in `Accumulator`, for each label.

    Examples
    --------
    >>> accumulator = MultilabelAccumulator(labels=["cat", "dog"])
    >>> accumulator.update([[1, 0], [0, 1], [1, 1]], [[0.9, 0.2], [0.3, 0.1], [0.8, 0.7]])
    >>> accumulator.result()["dog"].roc_auc()
    0.5
    """

    __module__ = "tpfp"
    _KIND, _MOVES_TRUTH = "MultilabelAccumulator", True

    def update(
        self, y_true: ArrayLike, y_score: ArrayLike, *, sample_weight: ArrayLike | None = None
    ) -> None:
        """Add indicators and scores. A bad batch raises and changes nothing."""
        y_true, y_score, sample_weight = align(
            self._settings["class_axis"],
            y_true=y_true,
            y_score=y_score,
            sample_weight=sample_weight,
        )
        true = read_shaped("y_true", y_true.toarray() if is_sparse(y_true) else y_true)
        scores, axis = read_shaped("y_score", y_score), self._settings["class_axis"]
        if not (true.size or scores.size):
            return
        axis = label_axis_of(true.shape, "y_score", scores.shape, axis)
        labels, ignored = classes_last("y_true", true, axis), None
        if labels.missing is None:  # or else read_batch says where
            marks = labels.values
            if self._settings["ignore_index"] is not None:
                ignored = equal_to(marks, self._settings["ignore_index"])
                marks, scores = np.where(ignored, 1, marks), scores.copy()
                in_place = np.moveaxis(scores, axis, -1)
                in_place[ignored.reshape(in_place.shape)] = 0  # so that none is missing
            flags = flag_indicators("y_true", marks).astype(np.int8)
            if ignored is not None:
                flags[ignored] = IGNORED
            labels = Column("y_true", flags, None)
        shape = tuple(np.delete(true.shape, axis).tolist())
        table = read_batch(
            labels, classes_last("y_score", scores, axis), sample_weight, shape, None
        )
        if table is not None and table.first.min() < IGNORED:
            ours, theirs = headings_of(y_true, axis), headings_of(y_score, axis)
            named = [names for names in (ours, theirs) if names and not is_numbering(names)]
            self._add(Batch(*table[:3]), named[0] if named else None, movable=len(named) == 2)
