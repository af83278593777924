"""Read class scores in place, with the classes on any axis, and turn logits into probabilities.

The softmax takes a form in which confident rows do not all round to 1.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np

from tpfp._kernels.rows.layout import BFLOAT16, widened
from tpfp._kernels.rows.row_statistics import RowStatistics, across_planes, scan
from tpfp._runtime import sizes, threads
from tpfp._runtime.arrays import Array

R = TypeVar("R")
RowIndex: TypeAlias = Array | slice  # row numbers, or a range of rows
_LONG_PLANE = 256  # shorter ones are quicker to gather than to visit one by one
_VOCABULARY = 16_384


class ClassAxis(NamedTuple):
    """Row `r` has the scores `values[r // inner, :, r % inner]`, which may be `BFLOAT16`."""

    values: Array  # [outer, class, inner]

    @classmethod
    def of(cls, scores: Array, axis: int) -> "ClassAxis":
        count = scores.shape[axis]
        last = scores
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
        """The dtype that `matrix` returns."""
        return np.dtype(np.float32) if self.values.dtype == BFLOAT16 else self.values.dtype

    @property
    def rows(self) -> int:
        return self.values.size // self.classes

    @property
    def has_planes(self) -> bool:
        """Whether each class's scores are contiguous, which makes picking single rows slow."""
        values = self.values
        return bool(values.shape[2] >= _LONG_PLANE and values.strides[2] == values.itemsize)

    @property
    def has_long_rows(self) -> bool:
        """Whether the rows are as long as a vocabulary, and are read in place one at a time."""
        values = self.values
        return bool(self.classes >= _VOCABULARY and values.shape[2] == 1 and values.itemsize > 2)

    def matrix(self, rows: RowIndex) -> Array:
        """Return these rows with a column per class, in a dtype of NumPy's."""
        cells = self._cells(rows)
        return widened(cells) if cells.dtype == BFLOAT16 else cells

    def scan(self, rows: RowIndex, truth: Array, out: RowStatistics) -> bool:
        """Fill `out` for a block's rows, and return whether a score is NaN."""
        if isinstance(rows, slice) and self.has_planes and self.values.dtype.char in "fd":
            outer, first = divmod(rows.start, self.values.shape[2])
            if (planes := self.values[outer]).flags.c_contiguous and planes.flags.aligned:
                return across_planes(planes, first, truth, out)
        return scan(self._cells(rows), truth, out)

    def each_block(
        self, function: Callable[[slice, RowIndex], R], rows: Array | None, cells: int
    ) -> list[R]:
        """Apply `function` to `rows` (by default all), in blocks of about `cells` scores."""
        outer, count, inner = self.values.shape
        size = outer * inner if rows is None else len(rows)
        most = cells // count + 1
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

        def of_block(_: slice, rows: RowIndex) -> Array:
            return np.asarray(np.isnan(self.matrix(rows)).any(axis=1))

        return np.concatenate(self.each_block(of_block, None, sizes.BLOCK_ROWS))

    def _cells(self, rows: RowIndex) -> Array:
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


class Softmax(NamedTuple):
    """A block of rows, each taken relative to its top class, so that nothing rounds to 1."""

    behind: Array  # by how much the top logit exceeds the true class's
    lead: Array  # by how much the top logit exceeds the runner-up
    rest: Array  # the sum of exp(logit minus the runner-up), over all but the top class
    squares: Array | None = None  # the sum of those terms' squares

    def confidence(self) -> Array:
        """Return the top class's probability."""
        probabilities: Array = 1 / (1 + self._odds_against_top())
        return probabilities

    def losses(self) -> Array:
        losses: Array = self.behind + np.log1p(self._odds_against_top())
        return losses

    def squared_errors(self) -> Array:
        """Return each row's squared distance from its one-hot label, which is its Brier score."""
        top = self.confidence()
        unit = np.exp(-self.lead)
        missed = 1 + top * (top - 2 * np.exp(-self.behind))
        own = np.where(self.behind > 0, missed, np.square(top * unit * self.rest))
        errors: Array = own + np.square(top * unit) * self.squares
        return errors

    def _odds_against_top(self) -> Array:
        odds: Array = self.rest * np.exp(-self.lead)
        return odds
