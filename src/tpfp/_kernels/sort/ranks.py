"""Find where every row ranks, by sorting with the row numbers as the payload."""

from collections.abc import Callable, Iterator
from typing import TypeAlias

import numpy as np

from tpfp._kernels.sort.partitioning import (
    bucket_ranges,
    partition,
    sample_keys,
    sort_bucket,
    with_scratch,
)
from tpfp._kernels.sort.words import allocate_payload, allocate_scratch, raw_rows_of, sort_rows
from tpfp._kernels.types import Rows
from tpfp._runtime import sizes, threads
from tpfp._runtime.arrays import Array, index_dtype
from tpfp._runtime.intrinsics import sweep
from tpfp._runtime.jit import kernel

# Takes a bucket's sorted words, their row numbers, and the positives and negatives before it.
_Visitor: TypeAlias = Callable[[Array, Array, int, int], None]

_sort_rows = kernel(sort_rows)
_sort_bucket = kernel(sort_bucket)


def descending_order(rows: Rows) -> Array:
    """Return the row numbers from the highest score down. No thread count changes the order."""
    order = np.empty(len(rows.scores), np.intp)

    def visit(words: Array, numbers: Array, tp: int, fp: int) -> None:
        order[tp + fp : tp + fp + len(numbers)] = numbers

    visit_sorted_buckets(rows, visit)
    return order


def placements(rows: Rows) -> Array:
    """Return for each row twice the rows of the other class above it, a tie counting half."""
    result = np.empty(len(rows.scores), index_dtype(2 * len(rows.scores)))

    def visit(words: Array, numbers: Array, tp: int, fp: int) -> None:
        _placements(words, numbers, tp, fp, np.empty((2, len(words) + 1), np.int64), result)

    visit_sorted_buckets(rows, visit)
    return result


@kernel
def _placements(
    words: Array, numbers: Array, tp: int, fp: int, above: Array, result: Array
) -> None:
    """Write the `placements` of one sorted bucket, given the `tp` and `fp` before it.

    `above[label]` is scratch for the cumulative counts of the other class.
    """
    above[0, 0] = tp
    above[1, 0] = fp
    sweep(words, tp, fp, above[0, 1:], above[1, 1:])
    point = np.uint64(0)
    previous = words[0] >> 1
    for i in range(len(words)):
        word = words[i]
        point += np.uint64(word >> 1 != previous)
        previous = word >> 1
        others = above[np.uint64(word & 1)]
        result[np.uint64(np.int64(numbers[i]))] = others[point] + others[point + np.uint64(1)]


def visit_sorted_buckets(rows: Rows, visit: _Visitor) -> None:
    """Visit each bucket that has rows, on any thread, while it is in cache."""
    size = len(rows.scores)
    row_numbers = np.arange(size, dtype=np.float64)
    if size <= sizes.CACHE_ROWS:
        raw = raw_rows_of(rows.positive, rows.scores)
        payload = allocate_payload(size)
        scratch = allocate_scratch(size, raw.bits.dtype)
        boundary = _sort_rows(raw, row_numbers, scratch, payload)
        words = scratch[0]
        for start, stop in ((0, boundary), (boundary, size)):
            if start < stop:
                tp = int(np.count_nonzero(words[:start] & 1))
                visit(words[start:stop], payload[0, start:stop], tp, start - tp)
        return

    parts = partition(rows._replace(weights=row_numbers), sample_keys(rows.scores))

    def work(ranges: Iterator[tuple[int, int]]) -> None:
        for buckets, scratch, payload in with_scratch(parts, ranges):
            for bucket in range(*buckets):
                if payload is not None and (
                    length := _sort_bucket(parts, bucket, scratch, payload)
                ):
                    before = parts.tp.item(bucket), parts.fp.item(bucket)
                    visit(scratch[0, :length], payload[0, :length], *before)

    threads.share(work, bucket_ranges(np.diff(parts.tp + parts.fp)), size)
