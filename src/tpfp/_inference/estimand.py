"""The estimand: one metric of each model within each group. Every method starts from one."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from tpfp._inference.data import PairedData
from tpfp._inference.design import Design, EffectiveSizes, Units, cross
from tpfp._inputs.batch import Batch, Form
from tpfp._inputs.grouping import Grouping
from tpfp._inputs.labels import encode
from tpfp._inputs.options import Options
from tpfp._inputs.statistics import derive
from tpfp._kernels.resample.bootstrap import ROC_AUC
from tpfp._kernels.types import Rows
from tpfp._runtime.arrays import Array
from tpfp._summaries import Confusion, Outcomes, Sums, Thresholds, Totals
from tpfp._summaries.aggregator import in_means
from tpfp._summaries.thresholds import classes_of
from tpfp._table import Metric, QuerySelection, Selection
from tpfp._table.confusion import Rate
from tpfp._table.search import ROUNDING

_SCARCE_ROWS = 30  # outside the largest class; with more, the rows show what such a row does
_HARDLY = 0.1


class Mean(NamedTuple):
    """A metric that is the weighted sum of `totals` over that of `counts`.

    For a proportion, both are flags.
    """

    totals: Array
    counts: Array


class DistinctRows(NamedTuple):
    """Rows that no model's summary tells apart."""

    rows: Array  # one of each kind
    sizes: Array


class SampleSize(NamedTuple):
    """The effective numbers that each group's value rests on."""

    rows: Array  # outside the largest class, if the metric depends on the classes
    units: Array  # the same of units
    rarest: Array  # the units of the rarest class, for a mean over classes; otherwise `units`


class Estimand:
    """With queries, each query stands in for its rows, so that the metric is a mean over them."""

    def __init__(
        self, data: PairedData, metric: Metric, groups: Grouping | None, values: Array | None = None
    ) -> None:
        """A caller that has measured `values[model, group]` already passes them."""
        self.data = data
        self.metric = metric = data.without_empty_bins(metric)
        self.groups = groups
        self.batches = data.batches
        self.settings = data.settings
        self.by_query = data.batches[0].query is not None
        self._selection = (QuerySelection if self.by_query else Selection)([metric])
        for batch in self.batches:
            self._selection.prepare(batch)
        if values is not None:
            self.values = values
        self.design = data.design(groups)
        self.means = self._take_queries() if self.by_query else _as_means(metric, self.batches)

    def _take_queries(self) -> list[Mean]:
        """Make the queries the rows of the design, and return each model's values in them."""
        selection = self._selection
        first = self.batches[0]
        assert isinstance(selection, QuerySelection)
        assert first.query is not None
        codes, count, _ = self.design.rows
        queries, rows = cross([first.query, codes])
        clusters = self.data.clusters
        if clusters is not None and (clusters[rows][queries] != clusters).any():
            raise ValueError(
                "The rows of a query are in several clusters, but a query is drawn whole. Give "
                "each query one cluster, such as its user, or leave cluster out."
            )
        (weights,) = selection.query_weights(first, self.groups)
        self.design = Design(
            codes[rows], count, None if clusters is None else clusters[rows], weights
        )
        each = (selection.per_query(batch, self.groups)[0][0] for batch in self.batches)
        return [Mean(np.where(np.isnan(v), 0, v), ~np.isnan(v)) for v in each]

    @cached_property
    def values(self) -> Array:
        """`[model, group]`; NaN where the metric is undefined."""
        return np.array([self._selection.measure(one, self.groups)[0] for one in self.batches])

    def without_rounding(self, differences: Array) -> Array:
        """Zero what only rounding made. The groups are along the last axis."""
        least = ROUNDING if self.metric.uses_classes else ROUNDING * magnitude(self.values)
        return np.where(np.abs(differences) < least, 0, differences)

    @property
    def unit(self) -> str:
        if self.data.clusters is not None:
            return "cluster"
        return "query" if self.by_query else "row"

    @property
    def is_proportion(self) -> bool:
        return self.means is not None and self.means[0].totals.dtype == bool

    @property
    def is_plain_auc(self) -> bool:
        """Whether it is the ROC AUC of independent, unweighted rows of two classes."""
        is_auc = self.metric.entry.compiled == ROC_AUC
        return is_auc and self.design.is_simple and self.binary_rows is not None

    @property
    def is_sum(self) -> bool:
        """Whether the metric comes from sums over the rows, to which every class adds."""
        return isinstance(self.metric.summary, Sums) and not self.by_query

    def measure(self, rows: Array | None, times: Array | None, groups: Grouping) -> Array:
        """Return `[model, group]` for other groups of all rows, or of any that may repeat.

        Rows that have no weights may count so many `times`.
        """
        if self.means is None or rows is None:
            parts = self.batches if rows is None else [batch.take(rows) for batch in self.batches]
            for part in parts if times is not None else ():
                part.weights = times
            selection = Selection([self.metric])
            return np.array([selection.measure(part, groups, False)[0] for part in parts])
        weights = times if self.design.weights is None else self.design.weights[rows]
        total = Units(groups.codes, len(groups.labels)).total
        sums = [
            [total(x[rows] if weights is None else x[rows] * weights) for x in mean]
            for mean in self.means
        ]
        return np.array([totals / counts for totals, counts in sums])

    @cached_property
    def distinct_rows(self) -> DistinctRows | None:
        found: Any = self.means if self.is_proportion else None
        if self.design.is_simple and self.means is None:
            found = [self.metric.summary.cell_of(batch) for batch in self.batches]
        if not (self.design.is_simple and found and all(found)):
            return None
        keys = [] if self.groups is None else [self.groups.codes]
        codes, rows = cross([*keys, *(column for columns in found for column in columns)])
        return DistinctRows(rows, np.bincount(codes))

    @cached_property
    def columns(self) -> list[int] | None:
        """The columns of scores that a metric of their order averages; None for other metrics."""
        kind = self.metric.summary
        if not isinstance(kind, Thresholds) or self.by_query:
            return None
        classes = classes_of(self.batches[0])
        if kind.pooled or (width := len(classes[0])) == 1:
            return [0]
        if self.metric.entry.classes and (column := self.metric.column(*classes)) is not None:
            return [column % width]
        counted = in_means(*classes)
        return [column for column in range(width) if counted is None or counted[column]]

    @cached_property
    def binary_rows(self) -> list[Rows] | None:
        """Each model's rows, if the metric ranks one class against the rest."""
        kind = self.metric.summary
        forms = {batch.form for batch in self.batches}
        if self.columns is None or len(self.columns) > 1 or not isinstance(kind, Thresholds):
            return None
        if "labels" in forms or (kind.pooled and forms != {"column"}) or len(forms) > 1:
            return None
        return [kind.column(one, self.columns[0])[0]._replace(levels=None) for one in self.batches]

    @cached_property
    def denominators(self) -> list[EffectiveSizes]:
        """The sizes of what each model's mean is taken over."""
        assert self.means is not None
        first = self.design.counted(self.means[0].counts)
        if self.same_counts:
            return [first] * len(self.means)
        return [first, *(self.design.counted(mean.counts) for mean in self.means[1:])]

    @cached_property
    def same_counts(self) -> bool:
        """Two models' recalls are means over the same rows. Their precisions are not."""
        assert self.means is not None
        return all(np.array_equal(mean.counts, self.means[0].counts) for mean in self.means[1:])

    @cached_property
    def class_sizes(self) -> EffectiveSizes | None:
        """Those of the true classes, if the metric depends on them; of its own class, if it can."""
        first = self.batches[0]
        if self.is_proportion or not self.metric.uses_classes:
            return None
        design, known = self.data.design(self.groups), self.data.class_sizes
        if self.metric.is_ranked:
            return design.by_class(first.relevance > 0) if first.form == "column" else None
        if (column := self._own_class) is None and first.form == "labels":
            return None
        key = column, first.has("positive")
        if key not in known:
            classes = self._true_classes
            if column is not None:
                classes = classes[:, column] == 1 if first.form == "labels" else classes == column
            known[key] = design.by_class(classes)
        return known[key]

    @cached_property
    def _classes(self) -> tuple[Array, Any, Form, Options]:
        """What `classes_of` gives, but with the labels by which `class_sizes` numbers the rows."""
        first = self.batches[0]
        if first.form != "column":
            return classes_of(first)
        if first.has("positive"):
            return np.array([False, True]), True, first.form, first.options
        return encode(first.target)[0], first.options["pos_label"], first.form, first.options

    @cached_property
    def _own_class(self) -> int | None:
        """The number of the one class that the metric is about, unless the rows have only flags."""
        first = self.batches[0]
        if self.metric.entry.classes is None:
            return first.positive_column() if self.is_sum else None
        if first.form == "column" and first.has("positive"):
            return None
        try:
            return self.metric.column(*self._classes)
        except ValueError:  # the class is among the predictions alone
            return None

    @property
    def is_macro(self) -> bool:
        """Whether a rare class counts as much as any other."""
        metric = self.metric
        if metric.entry.classes is None or self.by_query or self._own_class is not None:
            return False
        by_default = self.batches[0].form == "labels" or len(self.columns or ()) > 1
        always = metric.entry.classes == "always averaged"
        return always or metric.average == "macro" or (metric.average is None and by_default)

    @cached_property
    def size(self) -> SampleSize:
        first = self.batches[0]
        if self.means is not None and (self.by_query or self.class_sizes is None):
            rows = np.min([sizes.rows[:, 0] for sizes in self.denominators], axis=0)
            units = np.min([sizes.units[:, 0] for sizes in self.denominators], axis=0)
            if self.by_query and not self.metric.is_ranked:  # a query may be a whole fold
                rows = np.maximum(rows, self._rows_in_queries())
            return SampleSize(rows, units, units)
        if (sizes := self.class_sizes) is None:
            whole = self.design.counted(np.ones(len(first), np.bool_))
            rarest = units = whole.units[:, 0]
            if first.form == "labels" and self.is_macro:
                flags = derive(first, ["positive"]).positive.T == 1
                rarest = self._least_averaged(
                    np.hstack([self.design.counted(f).units for f in flags])
                )
            return SampleSize(whole.rows[:, 0], units, rarest)
        units = _outside_largest(sizes.units)
        rarest = np.minimum(units, self._least_averaged(sizes.units)) if self.is_macro else units
        return SampleSize(_outside_largest(sizes.rows), units, rarest)

    def _least_averaged(self, sizes: Array) -> Array:
        """Return each group's least size of a class that it holds and that counts in a mean."""
        if (counted := in_means(*self._classes)) is not None:
            width = min(len(counted), sizes.shape[1])
            sizes = sizes[:, :width] * counted[:width]
        least: Array = np.where(sizes > 0, sizes, sizes.max(axis=1, keepdims=True)).min(axis=1)
        return least

    def _rows_in_queries(self) -> Array:
        if self.class_sizes is None:
            return self.data.design(self.groups).rows.sizes()
        return _outside_largest(self.class_sizes.rows)

    @property
    def is_scarce(self) -> Array:
        return np.asarray(self.size.rows < _SCARCE_ROWS)

    @cached_property
    def pseudo_observations(self) -> Array:
        """`[model, group]`: how far one more row would move a loss, if it were of another class.

        A group without positives shows nothing of what a positive costs. So its rows are added
        once more with another label, all of them together as heavy as one row. It is 0 for other
        metrics, and for groups that have enough of two classes.
        """
        if not self._has_class_losses:
            return np.zeros(self.values.shape)
        return self._relabelling(self.is_scarce, None)

    def pseudo_difference(self, a: int, b: int) -> Array:
        """Return the same for model `a` minus model `b`.

        A group may have many positives, but hardly any where the models differ. Its rows then
        count by how much they differ.
        """
        moves = self.pseudo_observations
        if self._has_class_losses and self.means is not None:
            gaps = self.design.weighed(np.abs(self.means[a].totals - self.means[b].totals))
            codes, groups, _ = self.design.rows
            width = int(self._true_classes.max()) + 1
            cells = codes * width + self._true_classes
            totals = (np.bincount(cells, x, groups * width) for x in (gaps, self.design.weights))
            one_class = nearly_one_class(*(own.reshape(groups, width) for own in totals))
            moves = np.where(one_class, self._relabelling(one_class, gaps), moves)
        return np.asarray(moves[a] - moves[b])

    @property
    def _has_class_losses(self) -> bool:
        return self.is_sum and self.batches[0].form != "labels" and self.class_sizes is not None

    @cached_property
    def _true_classes(self) -> Array:
        first = self.batches[0]
        return first.positive if first.has("positive") else encode(first.target)[1]

    def _relabelling(self, chosen: Array, shares: Array | None) -> Array:
        """Add the chosen groups' rows with another label, in proportion to `shares` or weights."""
        assert self.class_sizes is not None
        moves = np.zeros(self.values.shape)
        if not chosen.any():
            return moves
        classes = self._true_classes
        commonest = np.argsort(-np.bincount(classes), kind="stable")[:2]
        if (classes == commonest[0]).all():
            return moves
        usual, other = (np.argmax(classes == own) for own in commonest)
        rows = np.flatnonzero(chosen[self.design.rows.codes])
        donors = np.append(rows, np.where(classes[rows] == commonest[0], other, usual))
        codes = self.design.rows.codes[rows]
        weights = self.design.weighed(np.ones(len(classes)))[rows]
        shares = weights if shares is None else shares[rows]
        total = Units(codes, len(chosen)).total
        one_row = total(weights) / self.class_sizes.rows.sum(axis=1)
        weights = np.append(weights, shares * (one_row / total(shares))[codes])
        groups = Grouping(np.arange(len(chosen)), np.tile(codes, 2))
        for model, batch in enumerate(self.batches):
            part = batch.take(np.tile(rows, 2)).relabelled(batch.target[donors])
            part.weights = weights
            found = Selection([self.metric]).measure(part, groups, False)[0]
            moves[model, chosen] = (found - self.values[model])[chosen]
        return np.where(np.isfinite(moves), moves, 0)


def magnitude(values: Array) -> Array:
    """Return the scale of a continuous target's `values[model, group]`, which may be tiny."""
    return np.asarray(np.fmin(np.fmax.reduce(np.abs(values)), 1))


def nearly_one_class(gaps: Array, rows: Array) -> Array:
    """Tell whether the models hardly differ outside one class, both in all and for each row.

    Both arguments are totals as `[group, class]`.
    """
    largest = np.arange(len(gaps)), gaps.argmax(axis=1)
    other_gaps = gaps.sum(axis=1) - gaps[largest]
    other_rows = rows.sum(axis=1) - rows[largest]
    bound = _HARDLY * gaps[largest] * np.minimum(other_rows / rows[largest], 1)
    return np.asarray((gaps[largest] > 0) & (other_gaps <= bound))


def _outside_largest(sizes: Array) -> Array:
    outside: Array = np.sort(sizes, axis=1)[:, :-1].sum(axis=1)
    return outside


def _as_means(metric: Metric, batches: list[Batch]) -> list[Mean] | None:
    means = [*filter(None, (as_mean(metric, batch) for batch in batches))]
    return means if len(means) == len(batches) else None


def as_mean(metric: Metric, batch: Batch) -> Mean | None:
    kind, function = metric.summary, metric.entry.function
    if isinstance(kind, Sums) and function is Totals.mean:
        values, _, _, rows = kind.terms_of(batch)
        if rows is None:
            return Mean(values, np.ones(len(values), np.bool_))
        return Mean(np.bincount(rows, values, len(batch)), np.bincount(rows, None, len(batch)))
    if metric.is_ranked and batch.form == "classes":  # each row is a list of its own
        numbers = np.arange(len(batch))
        values = metric.values(kind.of(batch, Grouping(numbers, numbers)), False)
        return Mean(values, np.ones(len(values), np.bool_))
    if not (isinstance(kind, Confusion) and isinstance(function, Rate) and function.is_proportion):
        return None
    labels, pos_label, form, _, options = kind.of(batch, None)
    if (column := metric.column(labels, pos_label, form, options)) is None:
        return None
    label = column if form == "classes" else labels[column]
    true, called = ((side == label) & (column >= 0) for side in (batch.actual, batch.predicted))
    part, rest = function.split(
        Outcomes(true & called, ~true & called, true & ~called, ~(true | called))
    )
    return Mean(part, part | rest)
