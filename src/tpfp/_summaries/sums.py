"""Sums over rows, or over bins of rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from tpfp._inputs.batch import Batch, Form, Statistic
from tpfp._inputs.grouping import Grouping
from tpfp._inputs.labels import IGNORED
from tpfp._inputs.options import Options
from tpfp._kernels.labels import sum_by
from tpfp._kernels.rows.column import MAX_BINS, sums_of_errors
from tpfp._kernels.sums import add_exactly, sum_of
from tpfp._runtime import sizes
from tpfp._runtime.arrays import Array
from tpfp._summaries.aggregator import (
    Aggregator,
    ClassValues,
    count_groups,
    in_means,
    require_addable,
    spread,
)
from tpfp._summaries.one_pass import ColumnSums
from tpfp._summaries.stored import stored_array, stored_fields
from tpfp._summaries.thresholds import classes_of


class Terms(NamedTuple):
    """What each row adds, and to which bin."""

    values: Array
    bins: Array | None = None
    n_bins: int = 1
    rows: Array | None = None  # each term's row, unless there is one term for each


class Totals(NamedTuple):
    sums: Array  # [0, group, bin] adds the weighted values, and [1, group, bin] the weights
    errors: Array | float = 0.0  # what adding many totals has rounded away
    classes: tuple[Array, Any, Form, Options] | None = None  # if each label has bins; not saved

    @property
    def total(self) -> Array:
        total: Array = self._settled[0]
        return total

    @property
    def weight(self) -> Array:
        weight: Array = self._settled[1]
        return weight

    def mean(self, *_: Any) -> Array:
        """Return each group's mean value, of terms that have one bin; NaN if it has no rows."""
        sums = self._settled
        if sums.size == 2 and (weight := sums.item(1)):  # quicker than NumPy for one number
            return np.array((sums.item(0) / weight,))
        with np.errstate(all="ignore"):
            return np.asarray(sums[0, :, 0] / sums[1, :, 0])

    @property
    def _settled(self) -> Array:
        return self.sums if isinstance(self.errors, float) else self.sums + self.errors


@dataclass(frozen=True)
class Sums(Aggregator[Totals]):
    name = "sums"
    terms: Callable[..., Terms]  # of a batch and, if the metric's name has one, its number
    reads: tuple[Statistic, ...]
    # The same terms' totals and weights by bin, from the sums of a plain column.
    summed: Callable[[ColumnSums], tuple[Any, Any]] | None = None
    # Their sum without an array of them, for many unweighted rows of one label each.
    counted: Callable[[Batch], int] | None = None
    number: Any = None

    def needs(self) -> tuple[Statistic, ...]:
        return self.reads

    def given(self, number: Any, average: str | None) -> Self:
        return self if number is None else replace(self, number=number)

    def terms_of(self, batch: Batch) -> Terms:
        return self.terms(batch) if self.number is None else self.terms(batch, self.number)

    def of(self, batch: Batch, groups: Grouping | None) -> Totals:
        is_plain = groups is None and batch.weights is None and batch.form != "labels"
        if self.counted is not None and is_plain and batch.size > sizes.STREAM_ROWS:
            return Totals(np.array((self.counted(batch), batch.size), np.float64).reshape(2, 1, 1))
        return totals_of(self.terms_of(batch), batch.weights, groups)

    def bins_in_one_pass(self) -> int | None:
        return None if self.summed is None else 0

    def of_sums(self, batch: Batch, sums: ColumnSums) -> Totals:
        assert self.summed is not None
        return Totals(np.array(self.summed(sums)).reshape(2, 1, -1))

    def add(self, first: Totals, second: Totals) -> Totals:
        if first.sums.shape != second.sums.shape:
            raise ValueError("The scores are for other classes than earlier ones were.")
        require_addable(first.sums[1], second.sums[1])
        parts: Any = first.sums, first.errors + second.errors, second.sums
        with np.errstate(invalid="ignore"):  # an infinite loss stays infinite
            sums, errors = add_exactly(*parts)
        return Totals(np.asarray(sums), np.nan_to_num(errors), first.classes)

    def as_sums(self, summary: Totals) -> Array:
        return np.stack([summary.total, summary.weight], axis=1)

    def with_sums(self, summary: Totals, sums: Array) -> Totals:
        return Totals(sums.swapaxes(0, 1), 0.0, summary.classes)

    def regrouped(self, summary: Totals, places: Array, count: int) -> Totals:
        both = summary.sums, np.broadcast_to(summary.errors, summary.sums.shape)
        sums, errors = (spread(own, places, count, axis=1) for own in both)
        return Totals(sums, errors, summary.classes)

    def size(self, summary: Totals) -> int:
        return summary.sums.size

    def weight(self, summary: Totals) -> float:
        return float(summary.sums[1].sum())

    def encode(self, summary: Totals) -> list[Any]:
        return [summary.sums, summary.errors]

    def decode(self, saved: Any, like: Totals) -> Totals:
        sums, errors = stored_fields(saved, 2)
        sums = stored_array(sums, like.sums.shape, counts=False)
        if not isinstance(errors, float):
            errors = stored_array(errors, sums.shape, counts=False)
        summary = Totals(sums=sums, errors=errors, classes=like.classes)
        stored_array(summary.weight, sums.shape[1:])
        return summary


@dataclass(frozen=True)
class SumsByConfidence(Sums):
    """The bins are of equal width in the probability, and the metric's number counts them."""

    number: Any = 15

    def bins_in_one_pass(self) -> int | None:
        return int(self.number) if self.number <= MAX_BINS else None


class SumsByLabel(Sums):
    """With several labels per row, each label has bins of its own."""

    def of(self, batch: Batch, groups: Grouping | None) -> Totals:
        return self._with_classes(super().of(batch, groups), batch)

    def of_sums(self, batch: Batch, sums: ColumnSums) -> Totals:
        return self._with_classes(super().of_sums(batch, sums), batch)

    def _with_classes(self, totals: Totals, batch: Batch) -> Totals:
        labels, pos_label, form, options = classes_of(batch)
        labels = labels[:0] if form == "classes" else labels  # no class has sums of its own
        return totals._replace(classes=(labels, pos_label, form, options))

    def by_class(
        self, summary: Totals, function: Callable[[Any], Any], pooled: bool
    ) -> ClassValues:
        """`function` takes the totals and the weights, bins last. Bin 1 is the positives'."""
        assert summary.classes is not None
        shape = len(summary.total), max(len(summary.classes[0]), 1), -1
        total, weight = summary.total.reshape(shape), summary.weight.reshape(shape)
        support = weight[..., 1]
        if pooled:
            counted = in_means(*summary.classes) if summary.classes[2] == "labels" else None
            columns = slice(None) if counted is None else counted
            total, weight = (
                sums[:, columns].sum(axis=1, keepdims=True) for sums in (total, weight)
            )
        return ClassValues(function((total, weight)), support, *summary.classes)


class Moments(NamedTuple):
    """Sums by group of a continuous target, from an origin near it so that nothing cancels."""

    origin: Array
    weight: Array
    first: Array  # of the target minus the origin
    second: Array  # of the squares of that
    residual: Array  # of the squared errors

    def around(self, origin: Array) -> "Moments":
        shift = np.where(self.weight > 0, self.origin - origin, 0)
        first = self.first + shift * self.weight
        second = self.second + shift * (self.first + first)
        return Moments(origin, self.weight, first, second, self.residual)


class Variances(Aggregator[Moments]):
    """The spread of a continuous target, beside that of the errors (Chan, Golub and LeVeque)."""

    name = "sums"

    def needs(self) -> tuple[Statistic, ...]:
        return ("value", "response")

    def of(self, batch: Batch, groups: Grouping | None) -> Moments:
        weights = None if batch.weights is None else batch.weights / batch.weights.max()
        origin = np.nan_to_num(totals_of(Terms(batch.response), weights, groups).mean())
        centred = batch.response - (origin if groups is None else origin[groups.codes])
        if groups is None:  # two passes, in place of an array and a sum for each term
            of_target: Any = sums_of_errors(np.zeros(len(batch)), centred, batch.weights, np.inf)
            of_errors: Any = sums_of_errors(batch.response, batch.value, batch.weights, np.inf)
            weight, first, _, second = of_target[:, None]
            return Moments(origin, weight, first, second, of_errors[3:])
        errors = batch.value - batch.response
        terms = centred, np.square(centred), np.square(errors, out=errors)
        totals = [totals_of(Terms(values), batch.weights, groups) for values in terms]
        return Moments(origin, totals[0].weight[:, 0], *(own.total[:, 0] for own in totals))

    def add(self, first: Moments, second: Moments) -> Moments:
        require_addable(first.weight, second.weight)
        with np.errstate(invalid="ignore"):
            share = np.nan_to_num(second.weight / (first.weight + second.weight))
        origin = np.where(
            share < 1, first.origin + share * (second.origin - first.origin), second.origin
        )
        return Moments(origin, *map(np.add, first.around(origin)[1:], second.around(origin)[1:]))

    def as_sums(self, summary: Moments) -> Array:
        origin = np.average(summary.origin, weights=summary.weight / summary.weight.max())
        return np.column_stack(summary.around(np.full_like(summary.origin, origin))[1:])[..., None]

    def with_sums(self, summary: Moments, sums: Array) -> Moments:
        return Moments(np.zeros(len(sums)), *sums[..., 0].T)

    def regrouped(self, summary: Moments, places: Array, count: int) -> Moments:
        return Moments(*(spread(own, places, count) for own in summary))

    def size(self, summary: Moments) -> int:
        return len(summary) * len(summary.weight)

    def weight(self, summary: Moments) -> float:
        return float(summary.weight.sum())

    def encode(self, summary: Moments) -> list[Any]:
        return [summary.origin, summary.weight, summary.first, summary.second, summary.residual]

    def decode(self, saved: Any, like: Moments) -> Moments:
        origin, weight, first, second, residual = stored_fields(saved, 5)
        return Moments(
            origin=stored_array(origin, (1,), counts=False),
            weight=stored_array(weight, (1,)),
            first=stored_array(first, (1,), counts=False),
            second=stored_array(second, (1,), counts=False),
            residual=stored_array(residual, (1,), counts=False),
        )


def counted_cells(flags: Array) -> tuple[Array | slice, Array]:
    """Return the flat places of the multilabel cells that are not ignored, and the row of each."""
    if flags.dtype.kind == "b":
        return slice(None), np.arange(len(flags)).repeat(flags.shape[1])
    kept = np.flatnonzero(flags != IGNORED)
    return kept, kept // flags.shape[1]


def terms_by_cell(batch: Batch, values: Array, bins: Array | None = None, n_bins: int = 1) -> Terms:
    """Return a term for each row or, with several labels per row, for each cell that counts."""
    if batch.form != "labels":
        return Terms(values, bins, n_bins)
    kept, rows = counted_cells(batch.positive)
    return Terms(values.ravel()[kept], None if bins is None else bins.ravel()[kept], n_bins, rows)


def totals_of(terms: Terms, weights: Array | None, groups: Grouping | None) -> Totals:
    values, cells, n_bins, rows = terms
    if weights is not None and rows is not None:
        weights = weights[rows]
    amounts = values if weights is None else values * weights
    if groups is None and cells is None:
        weight = len(values) if weights is None else sum_of(weights)
        return Totals(np.array((sum_of(amounts), weight), np.float64).reshape(2, 1, 1))
    size = count_groups(groups, n_bins) * n_bins
    if groups is not None:
        codes = groups.codes if rows is None else groups.codes[rows]
        cells = codes if cells is None else codes * n_bins + cells
    assert cells is not None
    total = sum_by(cells, amounts.astype(np.float64, copy=False), size)
    total[np.isnan(total)] = np.inf  # which a compensated sum makes of an infinite loss
    weighed = (
        np.bincount(cells, minlength=size) if weights is None else sum_by(cells, weights, size)
    )
    return Totals(np.stack([total, weighed]).reshape(2, -1, n_bins))


def weighted_mean(values: Array, weights: Array | None) -> float:
    """Return the mean of all values. One of weight zero is absent, even if it is infinite."""
    if weights is not None:
        values, weights = np.where(weights > 0, values, 0), weights / weights.max()
    return float(totals_of(Terms(values), weights, None).mean()[0])
