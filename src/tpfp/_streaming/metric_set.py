"""Any metrics of the table, a batch at a time."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from numpy.typing import ArrayLike

from tpfp._counts.samples import Sample, read_samples
from tpfp._inputs.labels import join_labels, named_or_evident, require_present
from tpfp._inputs.reading import Reading, Task, read_options
from tpfp._inputs.table import NanPolicy, NoRowsError
from tpfp._streaming import device, saved
from tpfp._streaming.contract import Accumulating, no_rows
from tpfp._streaming.layout import Layout
from tpfp._streaming.summaries import Summaries
from tpfp._table import select


class MetricSet(Accumulating):
    """Gather metrics a batch at a time. The result is that of `measure` on all the rows.

    Metrics that need the same summary share it, and nothing else is kept of the rows.

    Parameters
    ----------
    metrics : str or list of str
        Names from `list_metrics`.
    task, logits, threshold, labels, pos_label, class_axis, ignore_index, nan_policy
        As in `measure`. Unless the classes are 0, 1, 2 and so on, class scores need `labels`.
    max_thresholds : int, optional
        As in `Accumulator`. It bounds the memory of each class, for metrics of the scores' order.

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
    _KIND, _RESULT = "MetricSet", dict
    _reading: Reading
    _summaries: Summaries | None
    _updates: int
    _seen: list[Any]  # the first few labels beside one column of scores

    def __init__(
        self,
        metrics: str | Iterable[str],
        *,
        task: Task | None = None,
        logits: bool | None = None,
        threshold: float | None = None,
        labels: ArrayLike | None = None,
        pos_label: Any = None,
        class_axis: int | None = None,
        ignore_index: Any = None,
        nan_policy: NanPolicy = "raise",
        max_thresholds: int | None = None,
    ) -> None:
        super().__init__(
            metrics=select(metrics).names,
            task=task,
            logits=logits,
            threshold=threshold,
            labels=labels,
            pos_label=pos_label,
            class_axis=class_axis,
            ignore_index=ignore_index,
            nan_policy=nan_policy,
            max_thresholds=max_thresholds,
        )

    def update(
        self,
        y_true: ArrayLike,
        y_score: ArrayLike,
        *,
        sample_weight: ArrayLike | None = None,
        query: ArrayLike | None = None,
    ) -> None:
        """Add a batch, in any form that `measure` takes. With `query`, it must hold whole queries.

        Tensors on an accelerator are not waited for. What the metrics need of them is fetched by
        `result`, or once 64 MiB have gathered.

        Raises
        ------
        ValueError, TypeError
            If the batch is bad or unlike earlier ones. It then changes nothing. On an accelerator,
            the call that fetches a bad batch raises, and names the update and the row.
        """
        given = y_true, y_score, sample_weight, query
        with self._lock:
            self._updates += 1
            if not (device.is_remote(y_score) and self._defer(given)):
                self._add(partial(_read, *given))

    def result(self) -> dict[str, float]:
        """Return each metric of all rows so far, by its name. More can be added afterwards.

        Raises
        ------
        ValueError
            If there are no rows, or they cannot serve a metric.
        """
        with self._lock:
            self._fetch()
            if self._summaries is None:
                raise no_rows()
            if self._reading.pos_label is not None:
                require_present(self._reading.pos_label, self._seen)
            return self._summaries.result()

    def _defer(self, given: tuple[Any, ...]) -> bool:
        facts = self._selection.facts
        batch = device.Deferred.of(self._updates, given, self._current_reading, facts)
        if batch is None:
            return False
        for metric in self._selection.metrics:
            metric.require_form(batch.form)
        if self._queue.add(batch):
            self._fetch()
        return True

    def _fetch(self) -> None:
        for batch in self._queue.fetch():
            try:
                self._add(batch.sample)
            except (ValueError, TypeError) as error:
                row = bisect_left(range(batch.rows), True, key=partial(self._fails_by, batch))
                where = f" at row {row}" if row < batch.rows else ""
                raise type(error)(
                    f"Update {batch.number} went wrong{where}, and is left out; the others still "
                    f"count. {error}"
                ) from None

    def _fails_by(self, batch: device.Deferred, row: int) -> bool:
        """Tell whether the batch's rows up to this one are bad in themselves."""
        trial = self._empty_copy()
        trial._seen = self._seen
        try:
            trial._add(partial(batch.sample, rows=row + 1))
        except (ValueError, TypeError):
            return True
        return False

    @property
    def _current_reading(self) -> Reading:
        return self._summaries.reading if self._summaries else self._reading

    def _add(self, read: Callable[[Reading], Sample]) -> None:
        seen = self._seen

        def choose(present: list[Any], pos_label: Any) -> Any:
            nonlocal seen
            seen = self._seen_with(present)
            return named_or_evident(seen, pos_label)

        try:
            sample = read(self._current_reading._replace(positive_rule=choose))
        except NoRowsError:
            return
        summaries = self._summaries or self._start(Layout.of(sample))
        summaries.add(sample)
        self._summaries, self._seen = summaries, seen

    def _seen_with(self, present: list[Any]) -> list[Any]:
        seen, pos_label = join_labels(self._seen, present), self._reading.pos_label
        named_or_evident(seen, pos_label)
        crowded_out = pos_label not in seen and (pos_label in present or pos_label in self._seen)
        return [*seen, pos_label] if crowded_out else seen

    def _start(self, layout: Layout) -> Summaries:
        selection = select(self._settings["metrics"], layout.by_query)
        return Summaries(selection, layout, self._reading, self._settings["max_thresholds"])

    def _clear(self) -> None:
        options = {name: self._settings[name] for name in Reading._fields if name in self._settings}
        self._reading, self._summaries, self._seen = read_options(**options), None, []
        self._selection = select(self._settings["metrics"])
        self._queue, self._updates = device.Queue(), 0

    def _snapshot(self) -> dict[str, Any]:
        self._fetch()
        if self._summaries is None:
            return {"layout": None}
        return {"layout": self._summaries.layout, "seen": self._seen, **self._summaries.snapshot()}

    def _checked(self, content: dict[str, Any]) -> dict[str, Any]:
        if content["layout"] is None:
            return content
        layout = Layout.restored(content["layout"])
        seen = self._seen_with(content["seen"])
        return {"layout": layout, "seen": seen, **self._start(layout).checked(content)}

    def _absorb(self, snapshot: dict[str, Any]) -> None:
        if (layout := snapshot["layout"]) is not None:
            summaries = self._summaries or self._start(layout)
            summaries.layout.require(layout)
            seen = self._seen_with(snapshot["seen"])
            summaries.absorb(snapshot["summaries"], snapshot["tables"])
            self._summaries, self._seen = summaries, seen

    def __setstate__(self, state: dict[str, Any]) -> None:
        content = saved.unpack(state)
        MetricSet.__init__(self, content.get("metrics", ()), nan_policy=content["nan_policy"])
        self._load(content)


def _read(y_true: Any, y_score: Any, sample_weight: Any, query: Any, reading: Reading) -> Sample:
    if _is_empty(y_true) and _is_empty(y_score):  # which may then be of any shape
        raise no_rows()
    return read_samples(y_true, {"y_score": y_score}, {}, sample_weight, query, reading)[0][0]


def _is_empty(given: Any) -> bool:
    return not given if isinstance(given, list | tuple) else 0 in getattr(given, "shape", ())
