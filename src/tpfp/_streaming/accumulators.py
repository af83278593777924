"""The four accumulators: streams of one summary, which return it as a result."""

from __future__ import annotations

from typing import Any

from numpy.typing import ArrayLike

from tpfp._inputs.alignment import column_order, warn_if_moved
from tpfp._inputs.batch import Convention
from tpfp._inputs.labels import require_listed, require_present
from tpfp._kernels.counts import bins_of
from tpfp._results.class_counts import ClassCounts
from tpfp._results.confusion_matrix import PREDICTIONS, ConfusionMatrix, matrix_from
from tpfp._results.threshold_counts import ThresholdCounts
from tpfp._streaming.base import Accumulating, stored_headings
from tpfp._streaming.stream import Layout, Stream, are_numbers
from tpfp._summaries import Matrix, Tables, Thresholds
from tpfp._summaries.aggregator import excluded_labels
from tpfp._summaries.stored import require, stored_labels
from tpfp._table import Selection, select


class _OfScores(Accumulating):
    """A stream of counts by threshold, for one column of scores or for several."""

    def _select(self, by_query: bool) -> Selection:
        return select("roc_auc", by_query, self._settings["max_thresholds"])

    def _encode(self, stream: Stream | None) -> dict[str, Any]:
        if stream is None or stream.total is None:
            return {"seen": [], "tables": []}
        layout, tables = stream.layout, Thresholds().encode(stream.total[0])
        if layout.form == "column":
            return {"seen": stream.seen, "tables": tables}
        return {"tables": tables, "headings": layout.headings, "classes": layout.names}

    def _decode(self, content: dict[str, Any]) -> Stream | None:
        tables, seen, forms = content["tables"], content.get("seen", []), self._CONVENTION.forms
        require(type(tables) is list, "it holds no tables")
        if "column" in forms and (len(forms) == 1 or "seen" in content):
            require(len(tables) == bool(content["seen"]), "its labels and counts disagree")
            layout = Layout("column", False, 0, None, seen[0] if tables else None)
        else:
            names = (
                self._options["labels"] if content.get("classes") is None else content["classes"]
            )
            names = None if names is None or are_numbers(stored_labels(names)) else names
            headings = stored_headings(content.get("headings"), len(tables))
            layout = Layout(forms[-1], False, len(tables), names, headings=headings)
        return self._stream_of(layout, seen, [tables]) if tables else None

    def _joined(self, stream: Stream, other: Stream) -> Stream:
        """Frames may have given the two streams' columns different orders."""
        ours, theirs = stream.layout.headings, other.layout.headings
        if ours and theirs and len(ours) == len(theirs):
            if stream.layout.form != "labels":
                warn_if_moved("the batch", theirs, ours)
            elif order := column_order("y_score", theirs, ours):
                (total,) = other.flushed().total or []
                tables = total.binned()
                other = other.with_total([total.with_binned([tables[c] for c in order])])
        return super()._joined(stream, other)

    def _counts(self) -> Any:
        stream, (tables,) = self._totals()
        counts = counts_of(tables)
        pos_label = self._options["pos_label"]
        if pos_label is not None and isinstance(counts, ThresholdCounts) and not counts.tp[-1]:
            require_present(pos_label, stream.seen)
        return counts


def counts_of(tables: Tables) -> ThresholdCounts | ClassCounts:
    columns = [
        ThresholdCounts(*bins_of(table), bool(tables.options["logits"]))
        for table in tables.binned()
    ]
    return (
        columns[0]
        if tables.form == "column"
        else ClassCounts(tables.labels, columns, excluded_labels(tables.options, tables.form))
    )


class Accumulator(_OfScores):
    """Count scores a batch at a time. The result is that of `evaluate` on all the rows.

    Memory follows the number of distinct scores, not of rows.

    Parameters
    ----------
    pos_label : label, optional
        As in `evaluate`.
    ignore_index : label, optional
        Rows with this label are absent, whatever their score.
    max_thresholds : int, optional
        Pool neighbouring scores as needed to keep at most this many thresholds. The result's
        `roc_auc_bounds` and `average_precision_bounds` then enclose the exact areas.

    Examples
    --------
    >>> accumulator = Accumulator()
    >>> accumulator.update([1, 1, 0], [0.5, 0.8, 0.3])
    >>> accumulator.update([1, 0, 0], [0.7, 0.6, 0.2])
    >>> accumulator.result().roc_auc() == 8 / 9
    True
    """

    __module__ = "tpfp"
    _KIND = "Accumulator"
    _RESULT = ThresholdCounts
    _CONVENTION = Convention(forms=("column",), offers_omit=False)

    def __init__(
        self, *, pos_label: Any = None, ignore_index: Any = None, max_thresholds: int | None = None
    ) -> None:
        super().__init__(
            pos_label=pos_label, ignore_index=ignore_index, max_thresholds=max_thresholds
        )

    def update(
        self, y_true: ArrayLike, y_score: ArrayLike, *, sample_weight: ArrayLike | None = None
    ) -> None:
        """Add labels and scores of any one shape. A bad batch raises and changes nothing.

        The weights have that shape too, or are one for each index of the first axis.
        """
        self._update(y_true, y_score, sample_weight)

    def result(self) -> ThresholdCounts:
        """Return the counts of all rows so far. More can be added afterwards."""
        counts: ThresholdCounts = self._counts()
        return counts


class _ByClass(_OfScores):
    _RESULT = ClassCounts

    def update(
        self, y_true: ArrayLike, y_score: ArrayLike, *, sample_weight: ArrayLike | None = None
    ) -> None:
        """Add a batch. A bad one raises and changes nothing."""
        self._update(y_true, y_score, sample_weight)

    def result(self) -> ClassCounts:
        """Return the counts of all rows so far. More can be added afterwards."""
        counts: ClassCounts = self._counts()
        return counts


class MulticlassAccumulator(_ByClass):
    """Count labels beside a score per class, each class against the rest, a batch at a time.

    Parameters
    ----------
    labels : array-like, optional
        The class of each column. By default the columns' names, or 0, 1, 2 and so on.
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
    _KIND = "MulticlassAccumulator"
    _CONVENTION = Convention(forms=("classes",), numbered=True, offers_omit=False)

    def __init__(
        self,
        *,
        labels: ArrayLike | None = None,
        class_axis: int | None = None,
        ignore_index: Any = None,
        max_thresholds: int | None = None,
        logits: bool | None = None,
    ) -> None:
        super().__init__(
            labels=labels,
            class_axis=class_axis,
            ignore_index=ignore_index,
            max_thresholds=max_thresholds,
            logits=logits,
        )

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
    _KIND = "MultilabelAccumulator"
    _CONVENTION = Convention(forms=("labels",), numbered=True, offers_omit=False)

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


class ConfusionAccumulator(Accumulating):
    """Count predicted labels a batch at a time. The result is that of `confusion` on all the rows.

    Parameters
    ----------
    labels, pos_label
        As in `confusion`.
    ignore_index : label, optional
        Rows with this true label are absent.

    Examples
    --------
    >>> accumulator = ConfusionAccumulator(ignore_index=255)
    >>> accumulator.update([[1, 255], [0, 1]], [[1, 0], [0, 0]])
    >>> accumulator.result()
    ConfusionMatrix(tp=1, fp=0, fn=1, tn=1)
    """

    __module__ = "tpfp"
    _KIND = "ConfusionAccumulator"
    _RESULT = ConfusionMatrix
    _CONVENTION = PREDICTIONS._replace(tabular=False, offers_omit=False)

    def __init__(
        self, *, labels: ArrayLike | None = None, pos_label: Any = None, ignore_index: Any = None
    ) -> None:
        super().__init__(labels=labels, pos_label=pos_label, ignore_index=ignore_index)

    def update(
        self, y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike | None = None
    ) -> None:
        """Add labels and predictions of one shape. A bad batch raises and changes nothing."""
        self._update(y_true, y_pred, sample_weight)

    def result(self) -> ConfusionMatrix:
        """Return the matrix of all rows so far. More can be added afterwards."""
        return matrix_from(self._totals()[1][0], self._options)

    def _select(self, by_query: bool) -> Selection:
        return Selection([], keep=[Matrix()])

    def _encode(self, stream: Stream | None) -> dict[str, Any]:
        return {"cells": Matrix().encode(stream.total[0]) if stream and stream.total else None}

    def _decode(self, content: dict[str, Any]) -> Stream | None:
        if content["cells"] is None:
            return None
        cells = Matrix().decode(content["cells"], None)
        if self._options["labels"] is not None:
            require_listed(cells.labels.tolist(), dict.fromkeys(self._options["labels"].tolist()))
        layout = Layout("column", False, 0, None, cells.labels.item(0), holds_labels=True)
        return Stream(self._select(False), layout, []).with_total([cells])
