"""The delta method for two models in many slicings at once, for independent, unweighted rows.

It serves the two areas and the means, which are the gate's defaults, and gives what `Delta` gives.
It keeps sums for each slice in place of a value for each row, and is four to seven times as fast.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tpfp._inference import methods
from tpfp._inference.confidence import ErrorMoments, SamplingDistribution
from tpfp._inference.data import PairedData
from tpfp._inference.design import EffectiveSizes, Units, even_leverage
from tpfp._inference.estimand import Estimand, nearly_one_class
from tpfp._inference.influence import inflation, moments_of
from tpfp._inference.margins import Margin, in_units
from tpfp._inference.methods import MarginTests
from tpfp._inference.slicing import Key, Slicing, numbered
from tpfp._kernels.labels import sum_by
from tpfp._kernels.resample import sliced
from tpfp._kernels.resample.influence import SortedRows
from tpfp._runtime import threads
from tpfp._runtime.arrays import Array, index_dtype
from tpfp._table import Metric, Selection

_MOST_THREADS = 4  # as each has scratch for all the rows
_MOST_CELLS = 1 << 16  # or as many as the rows; a sparser slicing is left to `Delta`


class CellTests(NamedTuple):
    """One metric in the cells of one slicing that have rows."""

    cells: Array
    rows: Array
    values: Array  # [model, cell]
    margins: Array
    tests: MarginTests


class _Sums(NamedTuple):
    values: Array  # [cell, model]
    rows: Array  # [cell, class]
    powers: Array  # [cell, class, the powers 2 to 4], of the difference in influence
    gaps: Array  # [cell, class]; for a mean, the sum of how far the models differ in each row


_Sweep = Callable[[Slicing, Array], _Sums]  # it takes scratch of two floats a row


class Sweeps:
    """It keeps the rows in each model's order."""

    def __init__(self, data: PairedData) -> None:
        self.data = data
        self._sorted_keys: dict[Key, list[Array]] = {}

    def test_margins(
        self, metric: Metric, slicings: Sequence[Slicing], margin: Margin
    ) -> dict[Slicing, CellTests]:
        """Test the slicings that it can serve, which may be none."""
        size = len(self.data.batches[0])
        slicings = [one for one in slicings if one.size <= max(size, _MOST_CELLS)]
        whole = Estimand(self.data, metric, None)
        if not slicings or (sweep := self._sweep_for(whole, slicings)) is None:
            return {}

        def work(own: Iterator[Slicing]) -> dict[Slicing, tuple[Array, _Sums]]:
            scratch = np.empty((2, size))
            with np.errstate(all="ignore"):
                return {one: _with_rows(sweep(one, scratch)) for one in own}

        done = threads.share(work, slicings, 8 * _MOST_THREADS * size, 16 * size)
        found = {one: own for part in done for one, own in part.items()}
        cells, sums = zip(*(found[one] for one in slicings), strict=True)
        for one, own in zip(slicings, sums, strict=True):
            if not one.digits:  # to the bit as `measure` has it, and with its warnings
                own.values[0] = [Selection([metric]).measure(b)[0].item() for b in whole.batches]
        with np.errstate(all="ignore"):
            estimand = _Slices(whole, slicings, sums)
            margins = in_units(margin, estimand.values[1])
            tests = np.array(methods.margin_tests(_SweptDelta(estimand, sums), margins))
        ends = np.cumsum([*map(len, cells)])[:-1]
        each = (np.split(column, ends, -1) for column in (margins, tests))
        return {
            one: CellTests(at, own.rows.sum(axis=1), own.values.T, allowed, MarginTests(*tested))
            for one, at, own, allowed, tested in zip(slicings, cells, sums, *each, strict=True)
        }

    def _sweep_for(self, whole: Estimand, slicings: Sequence[Slicing]) -> _Sweep | None:
        plain = whole.design.is_simple and all(one.form == "column" for one in whole.batches)
        if not plain or whole.by_query or methods.choose(whole, many_tests=True) != "delta":
            return None
        if area := {"roc_auc": self._roc_auc, "average_precision": self._precision}.get(
            whole.metric.name
        ):
            self._sort({key for one in slicings for key in one.keys})
            return area
        return None if whole.means is None else _sweep_of_means(whole)

    @cached_property
    def _sorted(self) -> list[SortedRows]:
        return [*map(self.data.sorted, range(2))]

    @cached_property
    def _places(self) -> Array:
        """For each row in the first model's order, its place in the second's."""
        first, second = self._sorted
        places = np.empty(len(first.order), index_dtype(len(first.order)))
        places[second.order] = np.arange(len(places), dtype=places.dtype)
        return places.take(first.order)

    def _sort(self, keys: set[Key]) -> None:
        """Fill the caches, which the threads then only read."""
        size = len(self._places)
        new = [*(keys - self._sorted_keys.keys())]
        found = threads.each(lambda key: self._in_order(key.codes), new, size)
        self._sorted_keys.update(zip(new, found, strict=True))

    def _in_order(self, column: Array) -> list[Array]:
        return [column.take(rows.order) for rows in self._sorted]

    def _terms(
        self, kernel: Callable[..., None], slicing: Slicing, terms: Array
    ) -> tuple[Array, Array]:
        """Return the first model's strata, and the kernel's sums as `[sum, model, cell, class]`."""
        columns = [self._sorted_keys[key] for key in slicing.keys]
        if slicing.left_out is not None:
            columns.insert(0, self._in_order(slicing.left_out))
        counts = [count for _, count in slicing.digits]
        sums = np.zeros((2, 2 * slicing.all_cells, 3))
        for model in (1, 0):
            rows = self._sorted[model]
            digits = zip((column[model] for column in columns), counts, strict=True)
            strata = numbered([*digits, (rows.positive, 2)])
            kernel(strata, rows.ends, terms[model], sums[model])
        return strata, np.moveaxis(sums.reshape(2, -1, 2, 3), -1, 0)

    def _roc_auc(self, slicing: Slicing, scratch: Array) -> _Sums:
        size = scratch.shape[1]
        terms = scratch.view(index_dtype(2 * size))[:, :size]  # narrow, to stay in cache
        strata, ((rows, _), totals, _) = self._terms(sliced.roc_auc_terms, slicing, terms)
        pairs = 2 * rows.prod(axis=1)
        centres = (totals[0] - totals[1]) / rows
        powers = _powers(strata, terms, self._places, centres, [1, -1] / pairs[:, None])
        return _Sums((totals[..., 0] / pairs).T, rows.astype(np.int64), powers, 0 * rows)

    def _precision(self, slicing: Slicing, terms: Array) -> _Sums:
        found = self._terms(sliced.average_precision_terms, slicing, terms)
        strata, ((rows, _), totals, added) = found
        positives = rows[:, 1:]
        own = totals / positives
        centres = (own[0] - own[1]) - (added[0] - added[1])
        powers = _powers(strata, terms, self._places, centres, 1 / positives)
        return _Sums(own[..., 1].T, rows.astype(np.int64), powers, 0 * rows)


def _sweep_of_means(whole: Estimand) -> _Sweep | None:
    """A mean must be of a finite value in every row, with two classes or none."""
    assert whole.means is not None
    first = whole.batches[0]
    if whole.is_proportion or not all(mean.counts.dtype == bool for mean in whole.means):
        return None
    if whole.metric.uses_classes and not first.has("positive"):
        return None
    terms = np.array([mean.totals for mean in whole.means], np.float64)
    if not np.isfinite(terms).all():
        return None
    gaps = np.abs(terms[0] - terms[1])
    classes = first.positive if whole.metric.uses_classes else np.zeros(len(first), np.bool_)

    def sweep(slicing: Slicing, _: Array) -> _Sums:
        strata = numbered([*slicing.digits, (classes, 2)])
        count = 2 * slicing.all_cells
        rows = np.bincount(strata, minlength=count).reshape(-1, 2)
        sizes = rows.sum(axis=1, keepdims=True)
        values = np.stack([sum_by(strata, own, count) for own in terms], axis=1)
        values = values.reshape(-1, 2, 2).sum(axis=1) / sizes
        centres = np.repeat(values[:, 0] - values[:, 1], 2)
        powers = _powers(strata, terms, None, centres, 1 / sizes)
        return _Sums(values, rows, powers, sum_by(strata, gaps, count).reshape(-1, 2))

    return sweep


def _powers(
    strata: Array, terms: Array, places: Array | None, centres: Array, factors: Array
) -> Array:
    sums = np.zeros((centres.size, 3))
    sliced.paired_power_sums(strata, terms[0], terms[1], places, centres.flatten(), sums)
    return np.asarray(sums.reshape(-1, 2, 3) * factors[..., None] ** [2, 3, 4])


def _with_rows(sums: _Sums) -> tuple[Array, _Sums]:
    cells = np.flatnonzero(sums.rows.any(axis=1))
    return cells, _Sums(*(column[cells] for column in sums))


class _Slices(Estimand):
    """Its groups are the cells of all the slicings, which overlap. So it has sizes, but no rows."""

    def __init__(self, whole: Estimand, slicings: Sequence[Slicing], sums: Sequence[_Sums]) -> None:
        values = np.concatenate([own.values for own in sums]).T
        super().__init__(whole.data, whole.metric, None, values)
        rows = np.concatenate([own.rows for own in sums]).astype(np.float64)
        sizes = rows.sum(axis=1, keepdims=True)
        self.class_sizes = EffectiveSizes(rows, rows, None) if self.metric.uses_classes else None
        self.denominators = [EffectiveSizes(sizes, sizes, None)] * 2
        self._parts = [*zip(slicings, sums, strict=True)]

    def pseudo_difference(self, a: int, b: int) -> Array:
        """Only a slicing with a cell that has one needs its rows."""
        found = []
        scarce = np.split(self.is_scarce, np.cumsum([len(own.rows) for _, own in self._parts]))
        for (slicing, sums), flags in zip(self._parts, scarce, strict=False):
            found.append(np.zeros(len(flags)))
            if self._has_class_losses and (flags | nearly_one_class(sums.gaps, sums.rows)).any():
                own = Estimand(self.data, self.metric, slicing.grouping(), sums.values.T)
                found[-1] = own.pseudo_difference(a, b)
        return np.concatenate(found)


class _SweptDelta(SamplingDistribution):
    """It knows only the difference of the two models."""

    method = "delta"

    def __init__(self, estimand: _Slices, sums: Sequence[_Sums]) -> None:
        super().__init__(estimand)
        self.sums = sums

    def moments(self, model: int, minus: int | None = None) -> ErrorMoments:
        assert (model, minus) == (0, 1)
        count = np.concatenate([own.rows.sum(axis=1) for own in self.sums])
        powers = np.concatenate([*map(self._inflated, self.sums)]).T
        return moments_of(powers, count, 1 - 1 / count, self.degrees())

    def _inflated(self, sums: _Sums) -> Array:
        """Treat each class of a cell as `Delta` treats a row."""
        count = sums.rows.sum(axis=1)
        cells = Units(np.arange(len(count)).repeat(2), len(count))
        if self.estimand.means is None:
            leverage = even_leverage(sums.rows, np.arange(sums.rows.size))
        else:
            leverage = even_leverage(count, cells.codes)
        factors = inflation(leverage, cells, count / (count - 1)).reshape(len(count), -1, 1)
        return np.asarray((sums.powers * factors ** [2, 3, 4]).sum(axis=1))
