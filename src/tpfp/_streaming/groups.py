"""Summaries by group, for a stream whose batches each bring groups of their own."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from tpfp._inputs.batch import Batch, Statistic
from tpfp._inputs.exact import concatenate
from tpfp._inputs.grouping import Grouping
from tpfp._inputs.labels import encode, same_kind
from tpfp._kernels.labels import sum_by
from tpfp._runtime.arrays import Array
from tpfp._summaries import Aggregator
from tpfp._summaries.aggregator import spread
from tpfp._table import Selection


class Grouped(NamedTuple):
    labels: Array  # sorted
    rows: Array  # of each group; or their weight
    positives: Array | None  # likewise, if the metrics have a positive class
    summaries: list[Any]


@dataclass(frozen=True)
class ByGroup(Aggregator[Grouped]):
    """All the summaries of a selection, by each batch's `groups`."""

    name = "by group"
    selection: Selection

    def needs(self) -> tuple[Statistic, ...]:
        return self.selection.statistics

    def of(self, batch: Batch, groups: Grouping | None) -> Grouped:
        assert batch.groups is not None
        (labels, codes), weights = batch.groups, batch.weights
        summaries = self.selection.summarise(batch, batch.groups)

        def add_up(rows: Array | slice) -> Array:
            if weights is None:
                return np.bincount(codes[rows], minlength=len(labels))
            return sum_by(codes[rows], weights[rows], len(labels))

        flagged = batch.form == "column" and batch.has("positive")
        positives = add_up(np.flatnonzero(batch.positive)) if flagged else None
        return Grouped(labels, add_up(slice(None)), positives, summaries)

    def add(self, first: Grouped, second: Grouped) -> Grouped:
        self.require_addable(first, second)
        if not np.array_equal(first.labels, second.labels):
            labels, places = encode(concatenate([first.labels, second.labels]))
            ours, theirs = np.split(places, [len(first.labels)])
            first = self._widened(first, ours, labels)
            second = self._widened(second, theirs, labels)
        positives = None
        if first.positives is not None and second.positives is not None:
            positives = first.positives + second.positives
        summaries = self.selection.add(first.summaries, second.summaries)
        return Grouped(first.labels, first.rows + second.rows, positives, summaries)

    def can_defer(self, batch: Batch, total: Grouped | None) -> bool:
        return False  # each batch numbers its groups anew

    def require_addable(self, first: Grouped, second: Grouped) -> None:
        same_kind("This batch's group", second.labels[:1], "an earlier one's", first.labels[:1])

    def size(self, summary: Grouped) -> int:
        pairs = zip(self.selection.aggregators, summary.summaries, strict=True)
        return len(summary.labels) + sum(aggregator.size(own) for aggregator, own in pairs)

    def weight(self, summary: Grouped) -> float:
        return float(summary.rows.sum())

    def _widened(self, part: Grouped, places: Array, labels: Array) -> Grouped:
        if (count := len(labels)) == len(places):
            return part._replace(labels=labels)
        pairs = zip(self.selection.aggregators, part.summaries, strict=True)
        summaries = [aggregator.regrouped(own, places, count) for aggregator, own in pairs]
        positives = None if part.positives is None else spread(part.positives, places, count)
        return Grouped(labels, spread(part.rows, places, count), positives, summaries)
