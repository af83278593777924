"""Count true against predicted labels: as pairs of classes, or as matrices of indicators."""

from collections.abc import Iterator

import numpy as np

from tpfp._kernels.labels.encoding import CHECK_ROWS, flag_ones, signed
from tpfp._kernels.sums import add_exactly
from tpfp._runtime import sizes, threads
from tpfp._runtime.arrays import WHOLE_NUMBERS, Array, for_kernel
from tpfp._runtime.jit import kernel


class LabelRangeError(Exception):
    """A label lies outside the range that was guessed."""


def _blocks(at: slice, true: Array, predicted: Array) -> tuple[Array, Array]:
    """Return a block of both columns of whole numbers, in one dtype."""
    dtype = WHOLE_NUMBERS[np.promote_types(true.dtype, predicted.dtype)]
    left, right = true[at].astype(dtype, copy=False), predicted[at].astype(dtype, copy=False)
    return for_kernel(left), for_kernel(right)


def count_equal(true: Array, predicted: Array) -> tuple[int, int | None]:
    """Return how many labels are equal and, where it is free, the least true one."""
    if not true.dtype == predicted.dtype == np.int64:
        counts = threads.stream(lambda at: np.count_nonzero(true[at] == predicted[at]), len(true))
        return int(sum(counts)), None
    parts = threads.stream(lambda at: _count_equal(*_blocks(at, true, predicted)), len(true))
    return sum(equal for equal, _ in parts), min(least for _, least in parts)


@kernel
def _count_equal(true: Array, predicted: Array) -> tuple[int, int]:
    equal = 0
    least = true[0]
    for i in range(len(true)):
        equal += true[i] == predicted[i]
        least = min(least, true[i])
    return int(equal), int(least)


def tally_two(true: Array, predicted: Array) -> Array | None:
    """Return the 2 x 2 table of the labels 0 and 1, or None if some label is neither.

    Three sums in vector registers are three times as fast as a table on the "F1" benchmark row.
    """

    def add_up(at: slice) -> tuple[int, int, int]:
        if true.dtype == predicted.dtype:
            return _sum_two(for_kernel(signed(true[at])), for_kernel(signed(predicted[at])))
        left, right = flag_ones(true[at]), flag_ones(predicted[at])
        return (0, 0, -1) if left is None or right is None else _sum_two(left, right)

    parts = threads.stream(add_up, len(true))
    if any(both < 0 for _, _, both in parts):
        return None
    actual, flagged, both = map(sum, zip(*parts, strict=True))
    neither = len(true) - actual - flagged + both
    return np.array([[neither, flagged - both], [actual - both, both]], np.int64)


@kernel
def _sum_two(true: Array, predicted: Array) -> tuple[int, int, int]:
    """Count the ones in `true`, in `predicted` and in both. The last is -1 for any other label."""
    actual = flagged = both = 0
    for start in range(0, len(true), CHECK_ROWS):
        left = true[start : start + CHECK_ROWS]
        right = predicted[start:]
        has_other = False
        for i in range(len(left)):
            a, b = left[i], right[i]
            actual += a == 1
            flagged += b == 1
            both += (a == 1) & (b == 1)
            has_other |= ((a != 1) & (a != 0)) | ((b != 1) & (b != 0))
        if has_other:
            return 0, 0, -1
    return actual, flagged, both


def tally(true: Array, predicted: Array, weights: Array | None, low: int, span: int) -> Array:
    """Return the span x span table of whole-number labels from `low` on.

    Without weights the range may be a guess: `LabelRangeError` says that it was wrong.
    """
    size = len(true)
    cells = span * span
    if weights is not None:

        def weigh(at: slice) -> Array:
            sums = np.zeros((cells, 2))
            _weigh_pairs(*_blocks(at, true, predicted), for_kernel(weights[at]), low, span, sums)
            return sums[:, 0] + sums[:, 1]

        # One table per block, not per thread, so that the sums round alike on every run.
        blocks = threads.blocks(size, max(sizes.STREAM_ROWS, 8 * cells))
        tables = threads.each(weigh, blocks, size)
    else:

        def count(blocks: Iterator[slice]) -> Array:
            table = np.zeros(cells, np.int64)
            for at in blocks:
                if not _count_pairs(*_blocks(at, true, predicted), low, span, table):
                    raise LabelRangeError
            return table

        tables = threads.share(count, threads.blocks(size, sizes.BLOCK_ROWS), size)
    return np.reshape(sum(tables[1:], tables[0]), (span, span))


@kernel
def _count_pairs(true: Array, predicted: Array, low: int, span: int, table: Array) -> bool:
    """Add 1 to each row's cell of the flat `table`; return False at a label out of range."""
    width = np.uint64(span)
    for i in range(len(true)):
        row, column = np.uint64(np.int64(true[i]) - low), np.uint64(np.int64(predicted[i]) - low)
        if row >= width or column >= width:
            return False
        table[row * width + column] += 1
    return True


@kernel
def _weigh_pairs(
    true: Array, predicted: Array, weights: Array, low: int, span: int, sums: Array
) -> None:
    """Add each row's weight to its cell, which holds a sum and its rounding error."""
    for i in range(len(true)):
        cell = np.uint64((np.int64(true[i]) - low) * span + (np.int64(predicted[i]) - low))
        sums[cell, 0], sums[cell, 1] = add_exactly(sums[cell, 0], sums[cell, 1], weights[i])


def sum_by(groups: Array, values: Array, count: int) -> Array:
    """Add up `values` per group number: integers exactly, floats with compensation."""
    if values.dtype.kind != "f":
        totals = np.zeros(count, np.int64)
        np.add.at(totals, groups, values)
        return totals
    sums = np.zeros((count, 2))
    groups = for_kernel(groups, WHOLE_NUMBERS)
    _weigh_pairs(np.zeros_like(groups), groups, for_kernel(values), 0, count, sums)
    return sums[:, 0] + sums[:, 1]


def row_blocks(matrix: Array) -> list[slice]:
    """Cut the rows of a matrix into blocks that stay in cache."""
    return threads.blocks(len(matrix), sizes.BLOCK_ROWS // (matrix.size // len(matrix)) + 1)


def tally_columns(true: Array, predicted: Array, weights: Array | None) -> Array:
    """Return each column's TN, FP, FN and TP, as four rows."""

    def count(at: slice) -> Array:
        both = for_kernel(true[at]), for_kernel(predicted[at])
        if weights is None:
            _count_columns(*both, counts := np.zeros((3, true.shape[1]), np.int32))
            actual, flagged, tp = counts.astype(np.int64)
            return np.array((len(both[0]) - actual - flagged + tp, flagged - tp, actual - tp, tp))
        sums = np.zeros((true.shape[1], 4, 2))
        _weigh_columns(*both, for_kernel(weights[at]), sums)
        return np.transpose(sums[..., 0] + sums[..., 1])

    # Few enough blocks that their tables stay small beside the input.
    blocks = threads.blocks(len(true), max(sizes.STREAM_ROWS // true.shape[1], 1024))
    tables = threads.each(count, blocks, true.size)
    return sum(tables[1:], tables[0])


def tally_rows(true: Array, predicted: Array) -> Array:
    """Return each row's TN, FP, FN and TP, as four rows."""
    table = np.empty((4, len(true)), np.int64)

    def count(at: slice) -> None:
        _count_rows(for_kernel(true[at]), for_kernel(predicted[at]), table, at.start)

    threads.each(count, row_blocks(true), true.size)
    return table


@kernel
def _count_columns(true: Array, predicted: Array, counts: Array) -> None:
    """Count each column's ones in `true`, in `predicted` and in both, as three rows."""
    actual, flagged, both = counts[0], counts[1], counts[2]
    for i in range(len(true)):
        left = true[i]
        right = predicted[i]
        for j in range(len(left)):
            actual[j] += left[j]
            flagged[j] += right[j]
            both[j] += left[j] & right[j]


@kernel
def _weigh_columns(true: Array, predicted: Array, weights: Array, sums: Array) -> None:
    """Add each weight to `sums[column, 2 * true + predicted]`: a sum and its rounding error."""
    for i in range(len(true)):
        for j in range(true.shape[1]):
            cell = sums[j, np.uint64(2 * np.int64(true[i, j]) + np.int64(predicted[i, j]))]
            cell[0], cell[1] = add_exactly(cell[0], cell[1], weights[i])


@kernel
def _count_rows(true: Array, predicted: Array, table: Array, first: int) -> None:
    """Write each row's TN, FP, FN and TP to a column of `table`, from column `first` on."""
    width = true.shape[1]
    for i in range(len(true)):
        actual = flagged = both = 0
        for j in range(width):
            actual += true[i, j]
            flagged += predicted[i, j]
            both += true[i, j] & predicted[i, j]
        table[0, first + i] = width - actual - flagged + both
        table[1, first + i] = flagged - both
        table[2, first + i] = actual - both
        table[3, first + i] = both
