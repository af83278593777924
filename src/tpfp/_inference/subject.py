"""One metric of a study, within groups: what every method of inference starts from."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from tpfp._inference.by_row import Mean, as_mean
from tpfp._inference.study import Study
from tpfp._inference.units import Units, cross
from tpfp._inputs.batch import Batch
from tpfp._inputs.grouping import Grouping
from tpfp._inputs.statistics import derive
from tpfp._runtime.arrays import Array
from tpfp._table import Metric, QuerySelection, Selection


class DistinctRows(NamedTuple):
    """Rows that no model's summary tells apart."""

    rows: Array  # one of each cell
    sizes: Array


class Evidence(NamedTuple):
    """How many units each group's value rests on."""

    outside_largest: Array  # those outside the largest class
    rarest: Array  # those of the rarest class that occurs


class Subject:
    """With queries, each query stands in for its rows, so that the metric is a mean over them."""

    def __init__(self, study: Study, metric: Metric, groups: Grouping | None) -> None:
        self.study, self.metric, self.groups, self.plan = study, metric, groups, study.plan
        self.batches, self.by_query = study.batches, study.batches[0].query is not None
        self.selection = (QuerySelection if self.by_query else Selection)([metric])
        self.weights, self.means = self.batches[0].weights, None
        count, clusters = 1 if groups is None else len(groups.labels), study.clusters
        codes = np.zeros(len(self.batches[0]), np.int64) if groups is None else groups.codes
        for batch in self.batches:
            self.selection.prepare(batch)
        if self.by_query:
            codes, clusters = self._take_queries(codes, clusters)
        elif len(means := [*filter(None, (as_mean(metric, s) for s in self.batches))]) == len(
            self.batches
        ):
            self.means = means
        self.rows = self.units = Units(codes, count)
        self.unit = "query" if self.by_query else "row"
        if clusters is not None:
            of_rows, rows = cross([codes, clusters])
            self.units, self.unit = Units(codes[rows], count, of_rows), "cluster"

    def _take_queries(self, codes: Array, clusters: Array | None) -> tuple[Array, Array | None]:
        selection, first = self.selection, self.batches[0]
        assert isinstance(selection, QuerySelection)
        assert first.query is not None
        each = (selection.per_query(batch, self.groups)[0][0] for batch in self.batches)
        self.means = [Mean(np.where(np.isnan(v), 0, v), ~np.isnan(v)) for v in each]
        (self.weights,) = selection.query_weights(first, self.groups)
        queries, rows = cross([first.query, codes])
        if clusters is not None and (clusters[rows][queries] != clusters).any():
            raise ValueError(
                "The rows of a query are in several clusters, but a query is drawn whole. Give "
                "each query one cluster, such as its user, or leave cluster out."
            )
        return codes[rows], None if clusters is None else clusters[rows]

    @property
    def plain(self) -> bool:
        return self.weights is None and self.units.of_rows is None

    @property
    def is_proportion(self) -> bool:
        return self.plain and bool(self.means) and self.means[0].totals.dtype == bool  # type: ignore[index]

    @cached_property
    def values(self) -> Array:
        """`[model, group]`. A caller that has them already sets this."""
        return np.array([self.selection.measure(s, self.groups)[0] for s in self.batches])

    def weighed(self, by_row: Array) -> Array:
        return by_row if self.weights is None else by_row * self.weights

    def measure(self, rows: Array, times: Array | None, groups: Grouping) -> Array:
        """Return `[model, group]` for other groups of any rows, which count so many times."""
        if self.means is None:
            parts = [batch.take(rows) for batch in self.batches]
            for part in parts if times is not None else ():
                part.weights = times
            return np.array([self.selection.measure(part, groups, False)[0] for part in parts])
        weights = times if self.weights is None else self.weights[rows]
        total = Units(groups.codes, len(groups.labels)).total
        sums = [
            [total(x[rows] if weights is None else x[rows] * weights) for x in mean]
            for mean in self.means
        ]
        return np.array([totals / counts for totals, counts in sums])

    @cached_property
    def cells(self) -> DistinctRows | None:
        found = self.means if self.is_proportion else None
        if self.plain and self.means is None:
            found = [self.metric.summary.cell_of(batch) for batch in self.batches]  # type: ignore[misc]
        if not (found and all(found)):
            return None
        keys = [] if self.groups is None else [self.rows.owners]
        codes, rows = cross([*keys, *(column for columns in found for column in columns)])
        return DistinctRows(rows, np.bincount(codes))

    @cached_property
    def counted(self) -> Array:
        """Flag the units that count for any model."""
        if self.means is None:
            return np.ones(len(self.units.owners), np.bool_)
        flags = np.logical_or.reduce([mean.counts for mean in self.means])
        return np.asarray(self.units.gather(flags), np.bool_)

    @cached_property
    def evidence(self) -> Evidence:
        """A proportion and a mean over queries know no classes."""
        first, units = self.batches[0], self.units
        counted = units.total(self.counted).astype(np.int64)
        if self.by_query or (self.means and self.means[0].totals.dtype == bool):
            return Evidence(counted, counted)
        if first.form == "labels":
            by_label = np.array(
                [
                    units.total(units.gather(flags == 1) > 0)
                    for flags in derive(first, ["positive"]).positive.T
                ]
            )
            return Evidence(counted, np.where(by_label > 0, by_label, counted).min(axis=0))
        classes, owners, sizes = _classes(first), self.rows.owners, None
        if cells := vars(self).get("cells"):
            classes, owners, sizes = classes[cells.rows], owners[cells.rows], cells.sizes
        elif units.of_rows is not None:
            rows = cross([units.of_rows, classes])[1]
            classes, owners = classes[rows], owners[rows]
        codes, rows = cross([classes] if self.groups is None else [owners, classes])
        sizes = np.bincount(codes, sizes).astype(np.int64)
        starts = np.searchsorted(owners[rows], np.arange(units.groups))
        outside = np.add.reduceat(sizes, starts) - np.maximum.reduceat(sizes, starts)
        return Evidence(outside, np.minimum.reduceat(sizes, starts))


def _classes(batch: Batch) -> Array:
    classes: Array = batch.positive if batch.has("positive") else batch.target
    return classes
