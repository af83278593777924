"""Any metrics of the table, a batch at a time."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterable
from functools import partial
from typing import Any, Literal, Unpack

import numpy as np
from numpy.typing import ArrayLike

from tpfp._inputs.batch import FORMS, Batch
from tpfp._inputs.labels import read_label_list, read_pos_label, require_present
from tpfp._inputs.options import (
    Options,
    check_choice,
    check_flag,
    describes_options,
    read_count,
    read_options,
    shows_options,
)
from tpfp._results.class_counts import ClassCounts
from tpfp._results.confusion_matrix import ConfusionMatrix, matrix_from
from tpfp._results.threshold_counts import ThresholdCounts
from tpfp._streaming import device, repeats
from tpfp._streaming.accumulators import counts_of
from tpfp._streaming.base import Accumulating, stored_headings
from tpfp._streaming.stream import Layout, Stream
from tpfp._summaries import Aggregator, ByClass, Matrix, Thresholds
from tpfp._summaries.aggregator import MAX_GROUP_CLASSES
from tpfp._summaries.cells import relabel
from tpfp._summaries.stored import require, stored_array, stored_fields, stored_labels
from tpfp._table import Selection, select
from tpfp._table.queries import GatheringSelection


@describes_options
class MetricSet(Accumulating):
    """Gather metrics a batch at a time. The result is that of `measure` on all the rows.

    Metrics that need the same summary share it, and nothing else is kept of the rows. Unless
    the classes are 0, 1, 2 and so on, class scores need `labels`.

    Parameters
    ----------
    metrics : str or list of str
        Names from `list_metrics`.
    max_thresholds : int, optional
        As in `Accumulator`. It bounds the memory of each class, for metrics of the scores' order.
    whole_queries : bool, optional
        True says that each batch holds whole queries, so an id holds only within its batch. False
        gathers an id's rows across batches, merges and ranks. None is as True, but warns once if
        an id comes back.
    keep : list of {"confusion", "counts"}, optional
        Also gather what the methods of these names return.
    **options

    Raises
    ------
    ValueError, TypeError
        If a name is unknown or an option is bad.

    Examples
    --------
    >>> metrics = MetricSet(["accuracy", "accuracy@2", "f1_macro"], logits=True)
    >>> metrics.update([0, 1], [[2.0, 0.5, -1.0], [0.1, 0.2, 0.3]])
    >>> metrics.update([2, 1], [[0.0, 1.0, 3.0], [0.0, 4.0, 1.0]])
    >>> metrics.result()
    {'accuracy': 0.75, 'accuracy@2': 1.0, 'f1_macro': 0.7777777777777777}
    """

    __module__ = "tpfp"
    _KIND = "MetricSet"
    _RESULT = dict

    @shows_options
    def __init__(
        self,
        metrics: str | Iterable[str],
        *,
        max_thresholds: int | None = None,
        whole_queries: bool | None = None,
        keep: Iterable[Literal["confusion", "counts"]] | None = None,
        **options: Unpack[Options],
    ) -> None:
        super().__init__(
            metrics=select(metrics).names,
            **read_options(options),
            max_thresholds=max_thresholds,
            whole_queries=whole_queries,
            keep=keep,
        )

    def update(
        self,
        y_true: ArrayLike | None,
        y_score: ArrayLike,
        *,
        sample_weight: ArrayLike | None = None,
        query: ArrayLike | None = None,
    ) -> None:
        """Add a batch, in any form that `measure` takes.

        Tensors on an accelerator are not waited for. What the metrics need of them is fetched by
        `result`, or once 64 MiB have gathered.

        Raises
        ------
        ValueError, TypeError
            If the batch is bad or unlike earlier ones. It then changes nothing. On an accelerator,
            the call that fetches a bad batch raises, and names the update and the row.
        """
        self._update(y_true, y_score, sample_weight, query)

    def result(self) -> dict[str, float]:
        """Return each metric of all rows so far, by its name. More can be added afterwards.

        Raises
        ------
        ValueError
            If there are no rows, or they cannot serve a metric.
        """
        selection, totals = self._expanded()
        return selection.as_floats(selection.values(totals))

    def _expanded(self) -> tuple[Selection, list[Any]]:
        """Return the metrics, with `_per_class` spelt out, and their summaries."""
        stream, totals = self._totals()
        if self._options["pos_label"] is not None:
            require_present(self._options["pos_label"], stream.seen)
        selection = stream.selection
        if selection.names_classes and not stream.layout.by_query:
            counted = [t.labels.tolist() for t in totals if isinstance(t, ByClass)]
            present = counted[0] if counted and stream.layout.holds_labels else stream.seen
            selection = selection.expanded(self._classes(stream.layout, present))
        return selection, totals

    def confusion(self) -> ConfusionMatrix:
        """Return the confusion matrix of all rows so far. It needs `keep=["confusion"]`.

        Scores predict as they do for "accuracy": by the highest class, or by `threshold`.
        """
        stream, cells = self._kept("confusion")
        options, layout = self._options, stream.layout
        if layout.form == "classes":
            cells = relabel(cells, np.arange(layout.width))._replace(labels=layout.classes.copy())
        elif not layout.holds_labels:  # the rows were counted as positive or not
            cells = relabel(cells, np.arange(2))
            positive = 1 if options["pos_label"] is None else options["pos_label"]
            known = stream.seen if options["labels"] is None else options["labels"].tolist()
            if len(others := [label for label in known if label != positive]) == 1:
                cells = cells._replace(labels=read_label_list([*others, positive]))
            else:
                options = options | {"labels": None, "pos_label": None}
        return matrix_from(cells, options)

    def counts(self) -> ThresholdCounts | ClassCounts:
        """Return the counts at each threshold, for curves. It needs `keep=["counts"]`.

        With several classes or labels, each has its own counts against the rest.
        """
        return counts_of(self._kept("counts")[1])

    def _kept(self, name: str) -> tuple[Stream, Any]:
        if name not in (self._settings["keep"] or ()):
            raise ValueError(f"{name}() needs the option keep=[{name!r}], before the first update.")
        stream, totals = self._totals()
        if self._options["pos_label"] is not None:
            require_present(self._options["pos_label"], stream.seen)
        return stream, totals[stream.selection.aggregators.index(self._aggregator(name))]

    def _aggregator(self, kept: str) -> Aggregator[Any]:
        return Thresholds(most=self._settings["max_thresholds"]) if kept == "counts" else Matrix()

    def _read_setting(self, name: str, given: Any) -> Any:
        if name == "whole_queries" and given is not None:
            check_flag(name, given)
            return bool(given)
        if name == "keep" and given is not None:
            is_list = isinstance(given, Iterable) and not isinstance(given, str)
            for kept in (given := list(given) if is_list else [given]):
                check_choice("Each name in keep", kept, ("confusion", "counts"))
            return sorted({*map(str, given)}) or None
        return super()._read_setting(name, given)

    def _select(self, by_query: bool) -> Selection:
        selection = select(self._settings["metrics"], by_query, self._settings["max_thresholds"])
        keep = [*map(self._aggregator, self._settings["keep"] or ())]
        if by_query and self._settings["whole_queries"] is False:
            return GatheringSelection(selection.metrics, keep)
        return type(selection)(selection.metrics, keep) if keep else selection

    def _with_batch(
        self, stream: Stream, batch: Batch, seen: list[Any], summaries: list[Any] | None
    ) -> Stream:
        if batch.form == "labels" and "confusion" in (self._settings["keep"] or ()):
            raise ValueError(
                "Several labels per row have no single confusion matrix. Pass keep=['counts'], "
                "and take each label's from counts()[label].at(threshold)."
            )
        stream = stream.with_batch(batch, seen, summaries)
        if batch.query is None or not self._watches(stream):
            return stream
        return stream._replace(queries=repeats.joined(stream.queries, repeats.sample_of(batch)))

    def _joined(self, stream: Stream, other: Stream) -> Stream:
        stream = super()._joined(stream, other)
        if not self._watches(stream):
            return stream
        return stream._replace(queries=repeats.joined(stream.queries, other.queries))

    def _watches(self, stream: Stream) -> bool:
        unsettled = self._settings["whole_queries"] is None
        return unsettled and stream.layout.by_query and stream.queries is not None

    def _clear(self) -> None:
        super()._clear()
        if not hasattr(self, "_selection"):  # a collection resets once for each of its metrics
            self._selection = self._select(by_query=False)
        self._queue = device.Queue()

    def _read(self, y_true: Any, y_score: Any, sample_weight: Any, query: Any) -> None:
        if not (device.is_remote(y_score) and self._defer(y_true, y_score, sample_weight, query)):
            super()._read(y_true, y_score, sample_weight, query)

    def _defer(self, *given: Any) -> bool:
        stream = self._state.stream
        options = self._options_for(stream and stream.layout)
        batch = device.Deferred.of(self._updates, given, options, self._selection.statistics)
        if batch is None:
            return False
        for metric in self._selection.metrics:
            metric.require_form(batch.form)
        if self._queue.add(batch):
            self._fetch()
        return True

    def _unstaged(self, copies: bool = True) -> Stream | None:
        with self._lock:
            self._fetch()
            return super()._unstaged(copies)

    def _fetch(self) -> None:
        for batch in self._queue.fetch():
            try:
                self._add(batch.read)
            except (ValueError, TypeError) as error:
                self._queue.discard()
                row = bisect_left(range(batch.rows), True, key=partial(self._fails_by, batch))
                where = f" at row {row}" if row < batch.rows else ""
                raise type(error)(
                    f"Update {batch.number} went wrong{where}, and is left out; the others still "
                    f"count. {error}"
                ) from None

    def _fails_by(self, batch: device.Deferred, row: int) -> bool:
        """Tell whether the batch's rows up to this one are bad, given the labels seen so far."""
        trial, stream = self._empty_copy(), self._state.stream
        if stream is not None and stream.seen:
            trial._state = trial._state._replace(
                stream=Stream(stream.selection, stream.layout, stream.seen)
            )
        try:
            trial._add(partial(batch.read, rows=row + 1))
        except (ValueError, TypeError):
            return True
        return False

    def _encode(self, stream: Stream | None) -> dict[str, Any]:
        if stream is None or stream.total is None:
            return {"layout": None}
        form, by_query, width, names, label, holds_labels, headings = stream.layout
        content: dict[str, Any] = {"summaries": [], "tables": []}
        for aggregator, summary in zip(stream.selection.aggregators, stream.total, strict=True):
            content[_key_of(aggregator)].append(aggregator.encode(summary))
        if stream.queries is None or len(stream.queries):
            content["queries"] = stream.queries
        layout = [form, by_query, width, names, label, holds_labels]
        return {"layout": layout, "seen": stream.seen, **content, "headings": headings}

    def _decode(self, content: dict[str, Any]) -> Stream | None:
        if content["layout"] is None:
            return None
        form, by_query, width, names, label, holds_labels = content["layout"]
        known = form in FORMS and type(by_query) is type(holds_labels) is bool
        width = read_count("its number of classes", width, 0, MAX_GROUP_CLASSES)
        require(known and (width == 0) == (form == "column"), "its rows have no known form")
        layout = Layout(
            form=form,
            by_query=by_query,
            width=width,
            names=None if names is None else stored_labels(names),
            label=read_pos_label(label),
            holds_labels=holds_labels,
            headings=stored_headings(content.get("headings"), width),
        )
        keys = [*map(_key_of, self._selection_for(layout).aggregators)]
        lists = {
            key: iter(stored_fields(content[key], keys.count(key)))
            for key in ("summaries", "tables")
        }
        stream = self._stream_of(layout, content["seen"], [next(lists[key]) for key in keys])
        if (queries := content.get("queries", stream.queries)) is not None:
            require(stored_array(queries, counts=False).dtype == np.uint64, "its ids are no hashes")
        return stream._replace(queries=queries)

    def _restore(self, content: dict[str, Any]) -> None:
        MetricSet.__init__(self, content.get("metrics", ()), nan_policy=content["nan_policy"])
        self._load(content)


def _key_of(aggregator: Aggregator[Any]) -> str:
    """Name the list that holds this summary in a saved state."""
    return "tables" if isinstance(aggregator, Thresholds) else "summaries"
