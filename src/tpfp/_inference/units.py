"""The *units* that vary independently between samples: rows, queries or clusters."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from tpfp._inputs.labels import encode
from tpfp._runtime.arrays import Array


class Units(NamedTuple):
    """A cluster that lies in several groups is a unit of its own in each."""

    owners: Array  # each unit's group
    groups: int
    of_rows: Array | None = None  # each row's unit, unless the rows are the units

    def gather(self, by_row: Array) -> Array:
        """Add up each unit's rows."""
        return by_row if self.of_rows is None else np.bincount(self.of_rows, by_row)

    def total(self, by_unit: Array) -> Array:
        """Add up each group's units."""
        if self.groups > 1:
            return np.bincount(self.owners, by_unit, self.groups)
        return np.array([np.count_nonzero(by_unit) if by_unit.dtype == bool else by_unit.sum()])

    def each(self, by_group: Array) -> Array:
        """Give each unit its group's value, perhaps by broadcasting."""
        return by_group if self.groups == 1 else by_group[self.owners]

    def sizes(self) -> Array:
        if self.groups == 1:
            return np.array([len(self.owners)])
        return np.bincount(self.owners, None, self.groups)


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
