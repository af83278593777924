"""Read the columns that put rows into groups."""

import re
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np

from tpfp._inputs.columns import Column, is_missing, read_column
from tpfp._inputs.containers import columns_in, to_numpy
from tpfp._inputs.labels import encode, positions
from tpfp._runtime.arrays import Array

MISSING_BAND = "missing"
_END = r"[-+]?(?:inf|\d[^,\[\]()]*)"
_BAND = rf"[\[(]({_END})(?:, {_END})?[\])]"  # also as pandas and Polars write them
_NUMBER = r"[-+]?(?:inf|\d+(?:\.\d*)?(?:e[-+]?\d{1,4})?)(?= |$)"


class Grouping(NamedTuple):
    labels: Array  # sorted, and bands from low to high
    codes: Array  # each row's index into `labels`


class Key(NamedTuple):
    """A column in which each value may stand for several rows, as for those of an image."""

    column: Column
    levels: Array | None
    repeats: int

    @classmethod
    def read(cls, name: str, given: Any, repeats: int) -> "Key":
        return cls(*read_key(name, given), repeats)

    def by_row(self) -> Column:
        """Return what lines the rows up: a column of their number, and which ones are missing."""
        name, values, missing = self.column
        if self.repeats == 1:
            return self.column
        stand_in = np.broadcast_to(False, len(values) * self.repeats)
        return Column(name, stand_in, None if missing is None else missing.repeat(self.repeats))

    def grouping(self, kept: Array | None, by_row: bool) -> Grouping:
        """Group the `kept` rows, or all of them, with a code for each value unless `by_row`."""
        if kept is not None:
            own = kept if self.repeats == 1 else kept // self.repeats
            return grouping_of(self.column.values[own], self.levels)
        labels, codes = grouping_of(self.column.values, self.levels)
        return Grouping(
            labels, codes.repeat(self.repeats) if by_row and self.repeats > 1 else codes
        )


def grouping_of(key: Array, levels: Array | None) -> Grouping:
    present, codes = encode(key)
    labels = present if levels is None else levels[present]
    if are_bands(labels):
        order = band_order(labels)
        return Grouping(labels[order], order.argsort()[codes])
    return Grouping(labels, codes)


def are_bands(labels: Array) -> bool:
    """Tell whether the labels are the names of bands, such as "[5, 12.5]"."""
    if labels.dtype.kind not in "OU" or not len(labels):
        return False
    return all(isinstance(x, str) and (x == MISSING_BAND or re.fullmatch(_BAND, x)) for x in labels)


def band_order(labels: Array) -> Array:
    """Return the indices that put the names of bands in order, from low to high."""
    return np.argsort(np.fromiter(map(_lower_end, labels), object))


def _lower_end(band: str) -> tuple[bool, Decimal, str]:
    """Dates sort by their text, and missing values come last."""
    found = re.fullmatch(_BAND, band)
    number = found and re.match(_NUMBER, found[1])
    return found is None, Decimal(number[0] if number else 0), band


def read_key(name: str, given: Any) -> tuple[Column, Array | None]:
    """Read numbers, text, dates or any objects that can be sorted.

    Ranks stand in for such objects, and the second result is then the object of each rank.
    """
    if (zoned := _rank_zoned_times(given)) is not None:
        ranks, times = zoned
        return Column(name, ranks, ranks < 0 if (ranks < 0).any() else None), times
    try:
        return read_column(name, given), None
    except ValueError as refusal:
        values, masked = to_numpy(name, given)
        if values.ndim != 1 or values.dtype.kind not in "MmO":
            raise
        try:
            levels = _sorted_objects(values) if values.dtype.kind == "O" else None
        except TypeError:
            raise refusal from None
    if levels is not None:
        values = positions(values, levels)
    missing = np.isnat(values) if levels is None else values < 0
    if masked is not None:
        missing |= masked
    return Column(name, values, missing if missing.any() else None), levels


def _rank_zoned_times(given: Any) -> tuple[Array, Array] | None:
    """For times with a zone, return each row's rank (-1 if null) and the time of each rank.

    As an array they would lose their zone, or cost a Python object for every row.
    """
    if hasattr(type(given), "columns") and len(given.columns) == 1:
        given = columns_in(given)[0]
    dtype = getattr(given, "dtype", getattr(given, "type", None))
    dtype = getattr(dtype, "pyarrow_dtype", dtype)
    if getattr(dtype, "tz", getattr(dtype, "time_zone", None)) is None:
        return None
    if not len(given):
        return np.empty(0, np.int64), np.empty(0, object)
    if hasattr(given, "factorize"):
        codes, times = given.factorize()
        order = times.argsort()
        return np.append(order.argsort(), -1)[codes], np.asarray(times[order], object)
    instants = np.asarray(given)
    present, ranks = encode(instants.view(np.int64))
    rows = np.empty(len(present), np.int64)
    rows[ranks] = np.arange(len(ranks))
    nulls = int(np.isnat(instants[rows[:1]]).sum())  # NaT is the least integer
    if hasattr(given, "gather"):
        return ranks - nulls, np.array(given.gather(rows[nulls:]).to_list(), object)
    return ranks - nulls, np.array(given.take(rows[nulls:]).to_pylist(), object)


def _sorted_objects(values: Array) -> Array:
    return np.fromiter(sorted(label for label in set(values) if not is_missing(label)), object)
