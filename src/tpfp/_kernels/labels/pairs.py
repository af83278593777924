"""Count pairs of true and predicted labels."""

from collections.abc import Iterator

import numpy as np

from tpfp._kernels.labels.scan import flag_ones, signed
from tpfp._kernels.sums import add_exactly
from tpfp._runtime import sizes, threads
from tpfp._runtime.arrays import WHOLE_NUMBERS, Array, for_kernel
from tpfp._runtime.jit import kernel

_TILE = 16_384  # a wrong guess at the labels is noticed within this many rows


class StrayLabelError(Exception):
    """A label lies outside the range that was guessed."""


def _blocks(at: slice, true: Array, predicted: Array) -> tuple[Array, Array]:
    """Return a block of both columns of whole numbers, in one dtype."""
    dtype = WHOLE_NUMBERS[np.promote_types(true.dtype, predicted.dtype)]
    left, right = true[at].astype(dtype, copy=False), predicted[at].astype(dtype, copy=False)
    return for_kernel(left), for_kernel(right)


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
    actual, called, both = map(sum, zip(*parts, strict=True))
    neither = len(true) - actual - called + both
    return np.array([[neither, called - both], [actual - both, both]], np.int64)


@kernel
def _sum_two(true: Array, predicted: Array) -> tuple[int, int, int]:
    actual = called = both = 0
    for start in range(0, len(true), _TILE):
        left, right, strays = true[start : start + _TILE], predicted[start:], False
        for i in range(len(left)):
            a, b = left[i], right[i]
            actual += a == 1
            called += b == 1
            both += (a == 1) & (b == 1)
            strays |= ((a != 1) & (a != 0)) | ((b != 1) & (b != 0))
        if strays:
            return 0, 0, -1
    return actual, called, both


def tally(true: Array, predicted: Array, weights: Array | None, low: int, span: int) -> Array:
    """Return the span x span table of whole-number labels from `low` on.

    Without weights the range may be a guess: `StrayLabelError` says that it was wrong.
    """
    size, cells = len(true), span * span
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
                    raise StrayLabelError
            return table

        tables = threads.share(count, threads.blocks(size, sizes.STREAM_ROWS), size)
    return np.reshape(sum(tables[1:], tables[0]), (span, span))


@kernel
def _count_pairs(true: Array, predicted: Array, low: int, span: int, table: Array) -> bool:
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
