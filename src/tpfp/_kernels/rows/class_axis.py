"""Class scores where they lie, with the classes on any axis, read a block of rows at a time."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np

from tpfp._kernels.rows.halves import BFLOAT16, widened
from tpfp._kernels.rows.standings import Standings, across_planes, scan
from tpfp._runtime import sizes, threads
from tpfp._runtime.arrays import Array

Result = TypeVar("Result")
Picked: TypeAlias = Array | slice  # rows by their numbers, or a stretch of them
_LONG_PLANE = 256  # shorter ones are quicker to gather than to visit one by one


class ClassAxis(NamedTuple):
    """Row `r` has the scores `values[r // inner, :, r % inner]`, which may be `BFLOAT16`."""

    values: Array  # [outer, class, inner]

    @classmethod
    def of(cls, scores: Array, axis: int) -> "ClassAxis":
        count, last = scores.shape[axis], scores
        if axis != scores.ndim - 1:
            last = np.moveaxis(scores, axis, -1)
        if last.flags.c_contiguous:
            return cls(last.reshape(-1, count, 1))
        if axis == scores.ndim - 1:  # such as logits[:, :-1], which no matrix could view
            return cls(scores.reshape(-1, scores.shape[-2], count).transpose(0, 2, 1))
        return cls(scores.reshape(math.prod(scores.shape[:axis]), count, -1))

    @property
    def classes(self) -> int:
        return int(self.values.shape[1])

    @property
    def dtype(self) -> np.dtype[Any]:
        """That of `matrix`."""
        return np.dtype(np.float32) if self.values.dtype == BFLOAT16 else self.values.dtype

    @property
    def rows(self) -> int:
        return self.values.size // self.classes

    @property
    def has_planes(self) -> bool:
        """Whether each class's scores lie side by side, so that picking rows is slow."""
        values = self.values
        return bool(values.shape[2] >= _LONG_PLANE and values.strides[2] == values.itemsize)

    def matrix(self, rows: Picked) -> Array:
        """Return these rows with a column per class, in a dtype of NumPy's."""
        cells = self._cells(rows)
        return widened(cells) if cells.dtype == BFLOAT16 else cells

    def scan(self, rows: Picked, truth: Array, found: Standings) -> bool:
        """Fill in the standings of a block's rows, and return whether a score is NaN."""
        if isinstance(rows, slice) and self.has_planes and self.values.dtype.char in "fd":
            outer, first = divmod(rows.start, self.values.shape[2])
            if (planes := self.values[outer]).flags.c_contiguous and planes.flags.aligned:
                return across_planes(planes, first, truth, found)
        return scan(self._cells(rows), truth, found)

    def each_block(
        self, function: Callable[[slice, Picked], Result], rows: Array | None, cells: int
    ) -> list[Result]:
        """Apply `function` to each stretch of `rows` (by default all), of about so many `cells`."""
        outer, count, inner = self.values.shape
        size, most = outer * inner if rows is None else len(rows), cells // count + 1
        if size <= most and (outer == 1 or not self.has_planes):
            return [function(slice(0, size), slice(0, size) if rows is None else rows)]
        if rows is None and (self.has_planes or inner > most):
            parts = threads.blocks(inner, most)
            blocks = [slice(p.start + o, p.stop + o) for o in range(0, size, inner) for p in parts]
        else:
            blocks = threads.blocks(size, most)
        work = size * count * sizes.THREAD_ROWS // sizes.BLOCK_ROWS
        return threads.each(lambda at: function(at, at if rows is None else rows[at]), blocks, work)

    def missing(self) -> Array:
        """Mark the rows that hold a NaN."""

        def of_block(_: slice, rows: Picked) -> Array:
            return np.asarray(np.isnan(self.matrix(rows)).any(axis=1))

        return np.concatenate(self.each_block(of_block, None, sizes.BLOCK_ROWS))

    def _cells(self, rows: Picked) -> Array:
        inner = self.values.shape[2]
        if inner == 1:
            return self.values[rows, :, 0]
        if isinstance(rows, slice):
            outer, first = divmod(rows.start, inner)
            if (stop := rows.stop - outer * inner) <= inner:
                return self.values[outer, :, first:stop].T
            rows = np.arange(rows.start, rows.stop)
        picked: Array = self.values[rows // inner, :, rows % inner]
        return picked
