"""The summaries of a stream's rows, and the facts of small batches that wait to join them."""

import copy
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from tpfp._counts.consistency import require
from tpfp._counts.frozen import require_addable
from tpfp._counts.samples import ColumnSample, Sample
from tpfp._counts.summaries import Confusion, Sums, Thresholds
from tpfp._counts.summaries.thresholds import tables_of
from tpfp._inputs.reading import Reading
from tpfp._kernels.counts import Binned, bins_of
from tpfp._runtime import sizes
from tpfp._runtime.arrays import Array
from tpfp._streaming.layout import Layout
from tpfp._streaming.restoring import restored
from tpfp._streaming.store import BATCH_OVERHEAD, Batch, Store
from tpfp._table import Selection

Facts = dict[str, Array]


class Summaries:
    """Counts by threshold go to a `Store` each, and every other summary adds as its kind says."""

    def __init__(
        self, selection: Selection, layout: Layout, reading: Reading, most: int | None
    ) -> None:
        self.layout, self.reading, self._selection = layout, layout.pinned(reading), selection
        kinds = [] if layout.by_query else selection.kinds
        self._stores = {kind: Store(most) for kind in kinds if isinstance(kind, Thresholds)}
        others = [metric for metric in selection.metrics if metric.summary not in self._stores]
        self._added = type(selection)(others)
        self._total: list[Any] | None = None
        self._weight = 0.0
        self._waiting: dict[Any, tuple[Sample, list[Facts]]] = {}  # by the dtypes of the facts
        self._room = 0

    def add(self, sample: Sample) -> None:
        """Take a batch, or raise and change nothing. None of its arrays is kept."""
        self.layout.require(Layout.of(sample))
        self._selection.prepare(sample)
        batches = [Batch(*kind.columns(sample)) for kind in self._stores]
        weight = 0.0
        if sample.weights is not None:
            cells = max([len(sample), *(len(batch.truth) for batch in batches)])
            weight = float(sample.weights.sum()) * cells / len(sample)
            require_addable(np.array(self._weight), np.array(weight))
        if self._added.metrics:
            self._add_or_queue(sample)
        for store, batch in zip(self._stores.values(), batches, strict=True):
            store.add(batch)
        self._weight += weight

    def absorb(self, summaries: list[Any], tables: list[list[Binned]]) -> None:
        """Take another stream's `snapshot`, or raise and change nothing."""
        total = self._joined(summaries)
        for store, others in zip(self._stores.values(), tables, strict=True):
            store.require_room(others)
        for store, others in zip(self._stores.values(), tables, strict=True):
            store.absorb(others)
        self._total = total
        self._weight = max([self._weight, *(store.weight for store in self._stores.values())])

    def snapshot(self) -> dict[str, Any]:
        return {"summaries": self._flushed(), "tables": [s.tables() for s in self._stores.values()]}

    def checked(self, content: dict[str, Any]) -> dict[str, Any]:
        """Return saved content as a `snapshot`, if a stream like this one could have saved it."""
        example = self.layout.example(self.reading)
        self._selection.prepare(example)
        expected = self._added.summarise(example) if self._added.metrics else []
        summaries = restored(content["summaries"], expected)
        tables = []
        for (kind, store), saved in zip(self._stores.items(), content["tables"], strict=True):
            tables.append(store.checked(saved))
            columns = math.prod(kind.columns(example)[1].shape[1:])
            require(len(saved) == columns, "its classes and counts disagree")
        return {"summaries": summaries, "tables": tables}

    def result(self) -> dict[str, float]:
        values = dict(zip(self._added.names, self._added.values(self._flushed()), strict=True))
        form, classes = self.layout.form, self.layout.classes
        tables = {
            kind: tables_of(form, classes, self.reading, [[bins_of(t)[0]] for t in store.tables()])
            for kind, store in self._stores.items()
        }
        for metric in self._selection.metrics:
            if metric.name not in values:
                values[metric.name] = metric.values(tables[metric.summary], warn=True)  # type: ignore[index]
        return self._selection.as_floats([values[name] for name in self._selection.names])

    def _add_or_queue(self, sample: Sample) -> None:
        """The first batch of each sort is added at once, which shows that its like will add."""
        if len(sample) > sizes.CACHE_ROWS or not self._cannot_fail(sample):
            self._total = self._joined(self._added.summarise(sample))
            return
        facts = self._facts(sample)
        sort = tuple((name, values.dtype) for name, values in facts.items())
        if sort not in self._waiting:
            self._total = self._joined(self._added.summarise(sample))
            self._waiting[sort] = _without_rows(sample), []
            self._room = self._room or sizes.CACHE_ROWS
            return
        self._waiting[sort][1].append({name: values.copy() for name, values in facts.items()})
        self._room -= len(sample) + BATCH_OVERHEAD
        if self._room <= 0:
            self._flushed()

    def _cannot_fail(self, sample: Sample) -> bool:
        """Tell whether preparing the facts has made every check that summarising them would."""
        if self.layout.by_query or sample.form == "labels":
            return False
        if isinstance(sample, ColumnSample) and sample.classes is not None and sample.holds_labels:
            return False
        kinds = self._added.kinds  # another kind may have rules for the weights
        return sample.weights is None or all(isinstance(k, Sums | Confusion) for k in kinds)

    def _facts(self, sample: Sample) -> Facts:
        unread = {"classes"} if sample.form == "column" else {"classes", "scores", "order"}
        return {
            name: values
            for name, values in vars(sample).items()
            if type(values) is np.ndarray and (name not in unread or name in self._added.facts)
        }

    def _joined(self, summaries: list[Any]) -> list[Any]:
        return summaries if self._total is None else self._added.add(self._total, summaries)

    def _flushed(self) -> list[Any]:
        """Waiting rows may be as many as the summaries' numbers, so each pays a fixed share."""
        for empty, batches in self._waiting.values():
            if batches:
                sample = copy.copy(empty)
                vars(sample).update(
                    {n: np.concatenate([b[n] for b in batches]) for n in batches[0]}
                )
                self._total = self._joined(self._added.summarise(sample))
                batches.clear()
        total = self._total or []
        self._room = max([sizes.CACHE_ROWS, *(array.size for array in _arrays_in(total))])
        return total


def _without_rows(sample: Sample) -> Sample:
    empty = sample.take(np.empty(0, np.int64))
    vars(empty)["cube"] = None
    return empty


def _arrays_in(summary: Any) -> Iterator[Array]:
    if isinstance(summary, np.ndarray):
        yield summary
    elif isinstance(summary, list | tuple):
        for part in summary:
            yield from _arrays_in(part)
