"""Count true against predicted indicators, by column or by row."""

import numpy as np

from tpfp._kernels.sums import add_exactly
from tpfp._runtime import sizes, threads
from tpfp._runtime.arrays import Array, for_kernel
from tpfp._runtime.jit import kernel


def row_blocks(matrix: Array) -> list[slice]:
    """Cut the rows of a matrix into blocks that stay in cache."""
    return threads.blocks(len(matrix), sizes.BLOCK_ROWS // (matrix.size // len(matrix)) + 1)


def tally_columns(true: Array, predicted: Array, weights: Array | None) -> Array:
    """Return each column's TN, FP, FN and TP, as four rows."""

    def count(at: slice) -> Array:
        both = for_kernel(true[at]), for_kernel(predicted[at])
        if weights is None:
            table = np.zeros((true.shape[1], 4), np.int64)
            _count_columns(*both, table)
            return table
        sums = np.zeros((true.shape[1], 4, 2))
        _weigh_columns(*both, for_kernel(weights[at]), sums)
        return sums[..., 0] + sums[..., 1]

    # Few enough blocks that their tables stay small beside the input.
    blocks = threads.blocks(len(true), max(sizes.STREAM_ROWS // true.shape[1], 1024))
    tables = threads.each(count, blocks, true.size)
    return np.transpose(sum(tables[1:], tables[0]))


def tally_rows(true: Array, predicted: Array) -> Array:
    """Return each row's TN, FP, FN and TP, as four rows."""
    table = np.empty((4, len(true)), np.int64)

    def count(at: slice) -> None:
        _count_rows(for_kernel(true[at]), for_kernel(predicted[at]), table, at.start)

    threads.each(count, row_blocks(true), true.size)
    return table


@kernel
def _count_columns(true: Array, predicted: Array, table: Array) -> None:
    for i in range(len(true)):
        for j in range(true.shape[1]):
            table[j, np.uint64(2 * np.int64(true[i, j]) + np.int64(predicted[i, j]))] += 1


@kernel
def _weigh_columns(true: Array, predicted: Array, weights: Array, sums: Array) -> None:
    for i in range(len(true)):
        for j in range(true.shape[1]):
            cell = sums[j, np.uint64(2 * np.int64(true[i, j]) + np.int64(predicted[i, j]))]
            cell[0], cell[1] = add_exactly(cell[0], cell[1], weights[i])


@kernel
def _count_rows(true: Array, predicted: Array, table: Array, first: int) -> None:
    width = true.shape[1]
    for i in range(len(true)):
        actual = called = both = 0
        for j in range(width):
            actual += true[i, j]
            called += predicted[i, j]
            both += true[i, j] & predicted[i, j]
        table[0, first + i], table[1, first + i] = width - actual - called + both, called - both
        table[2, first + i], table[3, first + i] = actual - both, both
