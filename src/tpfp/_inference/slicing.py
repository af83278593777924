"""The ways to cut the rows into slices: not at all, by one key, or by a pair of keys."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, combinations
from typing import Any, Self

import numpy as np

from tpfp._inputs.exact import shown
from tpfp._inputs.grouping import Grouping
from tpfp._inputs.labels import distinct, encode
from tpfp._inputs.messages import argument
from tpfp._runtime.arrays import Array

MOST_SLICES = 1_000_000


@dataclass(frozen=True, eq=False)
class Key:
    name: str
    labels: Array  # of objects
    codes: Array  # each row's index into `labels`

    @classmethod
    def of(cls, name: str, groups: Grouping) -> Self:
        labels, codes = groups
        objects = [*labels] if labels.dtype.kind in "Mm" else labels.tolist()
        return cls(name, np.fromiter(objects, object), codes.astype(_narrowest(len(labels))))

    @cached_property
    def sizes(self) -> Array:
        return np.bincount(self.codes, minlength=len(self.labels))


@dataclass(frozen=True, eq=False)
class Slicing:
    """A *cell* numbers a combination of the keys' values. Those that have rows are the slices."""

    keys: tuple[Key, ...]
    rows: int
    left_out: Array | None = None  # flags rows, which then have cells from `size` up

    @property
    def size(self) -> int:
        return math.prod(len(key.labels) for key in self.keys)

    @property
    def all_cells(self) -> int:
        return math.prod(count for _, count in self.digits)

    @property
    def digits(self) -> list[tuple[Array, int]]:
        """The columns that make up a row's cell, each with its number of values."""
        own = [(key.codes, len(key.labels)) for key in self.keys]
        return own if self.left_out is None else [(self.left_out, 2), *own]

    def cells(self) -> Array:
        """Return each row's."""
        return numbered(self.digits) if self.digits else np.zeros(self.rows, np.uint8)

    def grouping(self) -> Grouping | None:
        """Its labels are the cells that have rows."""
        return Grouping(*encode(self.cells())) if self.digits else None

    def without(self, rows: Array) -> Self:
        return replace(self, left_out=rows)

    def are_slices(self, cells: Array, rows: Array) -> Array:
        """Flag the cells to check. A pair that has all of one value's rows would repeat it."""
        flags = cells < self.size
        if len(self.keys) > 1:
            for key, codes in zip(self.keys, self._codes(cells), strict=True):
                flags &= rows < key.sizes[codes]
        return flags

    def names(self, cells: Array) -> tuple[Array, Array]:
        """Return the `key` and the `label` of each cell, as a `Gate` has them."""
        keys = np.empty(len(cells), object)
        if not self.keys:
            return keys, keys
        labels = [
            key.labels[codes] for key, codes in zip(self.keys, self._codes(cells), strict=True)
        ]
        if len(self.keys) == 1:
            keys.fill(self.keys[0].name)
            return keys, labels[0]
        keys.fill(tuple(key.name for key in self.keys))
        return keys, np.fromiter(zip(*labels, strict=True), object, len(cells))

    def _codes(self, cells: Array) -> tuple[Array, ...]:
        return np.unravel_index(cells % self.size, [len(key.labels) for key in self.keys])


def numbered(digits: Sequence[tuple[Array, int]]) -> Array:
    """Read the columns as the digits of a number, the first being the highest."""
    dtype = _narrowest(math.prod(count for _, count in digits))
    numbers = digits[0][0].astype(dtype)
    for column, count in digits[1:]:
        numbers *= count
        numbers += column
    return numbers


def _narrowest(count: int) -> type[np.integer]:
    return next(one for one in (np.uint8, np.int32, np.int64) if count <= np.iinfo(one).max)


def read_depth(depth: Any, keys: int) -> int:
    if isinstance(depth, bool) or not isinstance(depth, int | np.integer):
        raise TypeError(f"depth must be 1 or 2; got a {type(depth).__name__}.")
    if depth not in (1, 2):
        raise ValueError(f"depth must be 1 or 2; got {shown(depth)}.")
    if depth == 2 and keys < 2:
        raise ValueError(
            f"depth is 2, which checks pairs of keys, but there "
            f"{'is only one' if keys else 'are none'}. Name two or more in by."
        )
    return int(depth)


def slicings_of(keys: Sequence[Key], rows: int, depth: int) -> list[Slicing]:
    """Return all rows first, then each key, and at a `depth` of 2 each pair."""

    def each() -> Iterable[Slicing]:
        chosen = chain.from_iterable(combinations(keys, count) for count in range(depth + 1))
        return (Slicing(own, rows) for own in chosen)

    # Counting the cells that have rows takes a pass over the rows, so a bound is tried first.
    if _too_many(one.size for one in each() if one.keys) and _too_many(
        len(distinct(one.cells())) for one in each() if one.keys
    ):
        widest = max(keys, key=lambda key: len(key.labels))
        raise ValueError(
            f"The keys give more than the limit of {MOST_SLICES:,} slices, and {widest.name!r} "
            f"alone has {len(widest.labels):,} values. Check fewer keys, or cut a number or a time "
            f"with {argument('tpfp.bands()')}."
        )
    return [*each()]


def _too_many(counts: Iterable[int]) -> bool:
    total = 0
    return any((total := total + count) > MOST_SLICES for count in counts)
