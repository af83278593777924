"""Copy a score matrix into the form that a loop needs: transposed, or widened from 16 bits."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from tpfp._runtime import sizes, threads
from tpfp._runtime.arrays import Array, for_kernel
from tpfp._runtime.intrinsics import CACHE_LINE
from tpfp._runtime.jit import helper, kernel

R = TypeVar("R")
_TILE = 128

BFLOAT16 = np.dtype("V2")  # NumPy has no bfloat16, so two raw bytes stand for it
_REBIAS = (127 - 15) << 23  # from float16's exponent to float32's


def map_columns(function: Callable[[Array, Array], R], truth: Array, scores: Array) -> list[R]:
    """Apply `function` to each column's positive flags and scores.

    `truth` holds each row's positive column, or is a boolean matrix.
    """
    rows, count = scores.shape
    width = max(CACHE_LINE // scores.itemsize, 8 * sizes.BLOCK_ROWS // rows)
    if truth.ndim == 1:  # every column reads it, so make it narrow
        truth = truth.astype(np.min_scalar_type(-count))

    def apply_to(group: slice) -> list[R]:
        columns = _columns_of(scores, group)
        flags = None if truth.ndim == 1 else _columns_of(truth, group)

        def apply(j: int) -> R:
            return function(truth == group.start + j if flags is None else flags[j], columns[j])

        # On short columns, threads would mostly wait for each other's Python code.
        work = columns.size if rows > sizes.BATCH_ROWS else 0
        return threads.each(apply, range(len(columns)), work)

    return [result for group in threads.blocks(count, width) for result in apply_to(group)]


def transposed(block: Array) -> Array:
    """Return a contiguous block's columns as contiguous rows."""
    bits = block.view(f"u{block.itemsize}")
    _transpose(bits, 0, columns := np.empty(block.shape[::-1], bits.dtype), 0)
    return columns.view(block.dtype)


def _columns_of(matrix: Array, group: slice) -> Array:
    if matrix.strides[0] == matrix.itemsize:
        return matrix[:, group].T
    bits = matrix.view(f"u{matrix.itemsize}")
    columns = np.empty((group.stop - group.start, len(matrix)), bits.dtype)
    bits, left = (bits, group.start) if bits.flags.c_contiguous else (bits[:, group], 0)

    def copy(at: slice) -> None:
        _transpose(for_kernel(bits[at]), left, columns, at.start)

    blocks = threads.blocks(len(matrix), sizes.STREAM_ROWS // len(columns) + 1)
    threads.each(copy, blocks, columns.size)
    return columns.view(matrix.dtype)


@helper
def transpose(block: Array, left: int, columns: Array, first: int) -> None:
    """Copy the block's columns from `left` on, to `columns` from row `first` on."""
    for start in range(0, len(block), _TILE):
        tile = block[start : start + _TILE]
        for j in range(len(columns)):
            target = columns[j, first + start :]
            for i in range(len(tile)):
                target[i] = tile[i, np.uint64(left + j)]


_transpose = kernel(transpose)


def widened(halves: Array) -> Array:
    """Return float16 or `BFLOAT16` values as contiguous float32, which is exact.

    NumPy's own conversion of float16 is slow.
    """
    bits = for_kernel(halves.view(np.uint16))
    wide = np.empty(halves.shape, np.float32)
    _widen(bits.reshape(-1), halves.dtype == BFLOAT16, wide.reshape(-1))
    return wide


@kernel
def _widen(bits: Array, is_bfloat: bool, wide: Array) -> None:
    """Write the float32 that equals each 16-bit pattern, subnormals and infinities included."""
    if is_bfloat:
        for i in range(len(bits)):
            wide[i] = np.uint32(np.uint32(bits[i]) << 16).view(np.float32)
        return
    for i in range(len(bits)):
        size = np.int32(bits[i] & 0x7FFF)
        moved = (size << 13) + (2 * _REBIAS if size >= 0x7C00 else _REBIAS)  # infinity and NaN
        normal = np.int32(moved).view(np.float32)
        tiny = np.float32(size) * np.float32(2.0**-24)
        value = normal if size >= 0x400 else tiny
        wide[i] = -value if bits[i] >= 0x8000 else value
