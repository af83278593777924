"""Class scores where they lie, with the classes on any axis, read a block of rows at a time."""

import math
from collections.abc import Callable
from typing import NamedTuple, TypeVar

import numpy as np

from tpfp._runtime import sizes, threads
from tpfp._runtime.arrays import Array

Result = TypeVar("Result")


class ClassAxis(NamedTuple):
    """Row `r` has the scores `values[r // inner, :, r % inner]`."""

    values: Array  # [outer, class, inner]

    @classmethod
    def of(cls, scores: Array, axis: int) -> "ClassAxis":
        if (
            last := np.moveaxis(scores, axis, -1) if scores.ndim > 2 else scores
        ).flags.c_contiguous:
            scores, axis = last, scores.ndim - 1 if scores.ndim > 2 else axis
        outer, inner = math.prod(scores.shape[:axis]), math.prod(scores.shape[axis + 1 :])
        return cls(scores.reshape(outer, scores.shape[axis], inner))

    @property
    def classes(self) -> int:
        return int(self.values.shape[1])

    def matrix(self, rows: Array, whole: bool) -> Array:
        """Return these rows with a column per class. `whole` says that they skip and swap none."""
        inner = self.values.shape[2]
        first, last = divmod(rows.item(0), inner), divmod(rows.item(-1), inner)
        if whole and inner == 1:
            return self.values[first[0] : last[0] + 1, :, 0]
        if whole and first[0] == last[0]:
            return self.values[first[0], :, first[1] : last[1] + 1].T
        picked: Array = self.values[rows // inner, :, rows % inner]
        return picked

    def each_block(
        self, function: Callable[[slice, Array], Result], rows: Array, whole: bool
    ) -> list[Result]:
        """Apply `function` to each stretch of `rows` and its matrix, on the threads."""
        blocks = threads.blocks(len(rows), sizes.BLOCK_ROWS // 4 // self.classes + 1)
        size = len(rows) * self.classes
        return threads.each(lambda at: function(at, self.matrix(rows[at], whole)), blocks, size)
