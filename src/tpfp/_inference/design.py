"""The sampling design: which *units* vary independently, and how many of them a value rests on.

A unit is a row, a query or a cluster. Units of unequal weight count as fewer: their *effective
number* is one over the sum of their squared shares (Kish, 1965).
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from tpfp._inputs.labels import encode
from tpfp._kernels.resample.influence import squared_shares, totals_by_flag
from tpfp._runtime.arrays import Array

_NEGLIGIBLE_LEVERAGE = 1e-3


class Units(NamedTuple):
    """A cluster that lies in several groups is a unit of its own in each."""

    codes: Array  # each unit's group
    groups: int
    of_rows: Array | None = None  # each row's unit, unless the rows are the units

    def gather(self, by_row: Array) -> Array:
        """Add up each unit's rows."""
        return by_row if self.of_rows is None else np.bincount(self.of_rows, by_row)

    def total(self, by_unit: Array) -> Array:
        """Add up each group's units."""
        if self.groups > 1:
            return np.bincount(self.codes, by_unit, self.groups)
        return np.array([np.count_nonzero(by_unit) if by_unit.dtype == bool else by_unit.sum()])

    def each(self, by_group: Array) -> Array:
        """Give each unit its group's value, perhaps by broadcasting."""
        return by_group if self.groups == 1 else by_group[self.codes]

    def sizes(self) -> Array:
        if self.groups == 1:
            return np.array([len(self.codes)])
        return np.bincount(self.codes, None, self.groups)


class EffectiveSizes(NamedTuple):
    """Effective numbers as `[group, class]`; 0 for a class that a group lacks."""

    rows: Array
    units: Array
    leverage: Array | None  # by row: its unit's share of its class; None if all are negligible


class Design:
    """The rows' groups, clusters and weights."""

    def __init__(
        self, codes: Array, groups: int, clusters: Array | None, weights: Array | None
    ) -> None:
        self.weights = weights
        self.rows = self.units = Units(codes, groups)
        if clusters is not None and groups == 1:
            self.units = Units(np.zeros(clusters.max() + 1, np.int64), 1, clusters)
        elif clusters is not None:
            of_rows, rows = cross([codes, clusters])
            self.units = Units(codes[rows], groups, of_rows)

    @property
    def is_simple(self) -> bool:
        """Whether the rows are independent and unweighted."""
        return self.weights is None and self.units.of_rows is None

    def weighed(self, by_row: Array) -> Array:
        return by_row if self.weights is None else by_row * self.weights

    def by_class(self, classes: Array) -> EffectiveSizes:
        """Take each row's class as a flag, or numbered from 0."""
        return self._sizes(classes, max(2, int(classes.max()) + 1), self.weights)

    def counted(self, counts: Array) -> EffectiveSizes:
        """Take how often each row counts in a mean, and all rows as one class."""
        if counts.dtype == bool and self.is_simple:
            sizes = self.rows.total(counts).astype(np.float64)[:, None]
            return EffectiveSizes(sizes, sizes, even_leverage(sizes, self.rows.codes))
        return self._sizes(None, 1, self.weighed(counts).astype(np.float64, copy=False))

    def _sizes(self, classes: Array | None, width: int, weights: Array | None) -> EffectiveSizes:
        codes, groups, _ = self.rows
        if classes is None:
            cells = codes
        elif groups == 1 and classes.dtype == bool:
            cells = classes.view(np.uint8)
        else:
            cells = codes * width + classes
        size = groups * width
        if weights is None:
            rows = _count(cells, size)
            leverage = even_leverage(rows, cells)
        else:
            rows, leverage = _kish(cells, weights, size)
        units = rows
        if (clusters := self.units.of_rows) is not None:
            if classes is not None and classes.dtype == bool:  # three times as quick
                owners = (2 * self.units.codes[:, None] + np.arange(2)).ravel()
                totals = totals_by_flag(clusters, classes, weights, len(self.units.codes))
                units, shares = _kish(owners, totals.ravel(), size)
                leverage = None if shares is None else shares[2 * clusters + classes]
            else:
                parts, firsts = cross([clusters] if classes is None else [clusters, classes])
                totals = np.bincount(parts, weights).astype(np.float64, copy=False)
                units, shares = _kish(cells[firsts], totals, size)
                leverage = None if shares is None else shares[parts]
        return EffectiveSizes(rows.reshape(groups, width), units.reshape(groups, width), leverage)


def _count(cells: Array, size: int) -> Array:
    if size > 2:
        return np.bincount(cells, None, size).astype(np.float64)
    second = np.count_nonzero(cells)  # many times as quick
    return np.array([len(cells) - second, second][:size], np.float64)


def _kish(cells: Array, weights: Array, size: int) -> tuple[Array, Array | None]:
    """Return each cell's effective number, and each weight's share unless all are negligible."""
    totals, squares, largest = squared_shares(cells, weights, size)
    if largest < _NEGLIGIBLE_LEVERAGE:
        return _inverse(squares), None
    return _inverse(squares), weights / np.where(totals > 0, totals, 1)[cells]


def even_leverage(sizes: Array, cells: Array) -> Array | None:
    """Return it for rows that are all alike."""
    shares = _inverse(sizes.ravel())
    return None if shares.max() < _NEGLIGIBLE_LEVERAGE else shares[cells]


def _inverse(values: Array) -> Array:
    return np.asarray(np.divide(1, values, out=np.zeros(values.shape), where=values > 0))


def cross(columns: Iterable[Array]) -> tuple[Array, Array]:
    """Number the combinations of values in sorted order; return each row's, and a row of each."""
    codes: Array = np.zeros(1, np.uint8)
    size = 1
    for column in columns:
        if size > len(column):
            present, codes = encode(codes)
            size = len(present)
        labels, own = ((False, True), column) if column.dtype == bool else encode(column)
        size *= len(labels)
        codes = codes.astype(np.uint8 if size < 256 else np.int64, copy=False) * len(labels)
        codes = np.add(codes, own, dtype=codes.dtype, casting="unsafe")
    present, codes = encode(codes)
    rows = np.empty(len(present), np.int64)
    rows[codes] = np.arange(len(codes))
    return codes, rows
