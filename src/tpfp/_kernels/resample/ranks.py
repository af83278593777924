"""Sort with each row's number in the place of its weight, to learn where every row stands."""

from collections.abc import Callable, Iterator
from typing import TypeAlias

import numpy as np

from tpfp._kernels.forms import Rows
from tpfp._kernels.sort import (
    bucket_ranges,
    load_for,
    partition,
    room_for,
    sample_keys,
    sort_bucket,
    sort_rows,
    source_of,
    with_room,
)
from tpfp._runtime import sizes, threads
from tpfp._runtime.arrays import Array, index_dtype
from tpfp._runtime.intrinsics import sweep
from tpfp._runtime.jit import kernel

# Takes a bucket's sorted words, their row numbers, and the positives and negatives before it.
_Visitor: TypeAlias = Callable[[Array, Array, int, int], None]

_sort_rows, _sort_bucket = kernel(sort_rows), kernel(sort_bucket)


def descending_order(rows: Rows) -> Array:
    """Return the row numbers from the highest score down. No thread count changes the order."""
    order = np.empty(len(rows.scores), np.intp)

    def visit(words: Array, numbers: Array, tp: int, fp: int) -> None:
        order[tp + fp : tp + fp + len(numbers)] = numbers

    _visit_sorted_buckets(rows, visit)
    return order


def placements(rows: Rows) -> Array:
    """Return for each row twice the rows of the other class above it, a tie counting half."""
    placed = np.empty(len(rows.scores), index_dtype(2 * len(rows.scores)))

    def visit(words: Array, numbers: Array, tp: int, fp: int) -> None:
        _place(words, numbers, tp, fp, np.empty((2, len(words) + 1), np.int64), placed)

    _visit_sorted_buckets(rows, visit)
    return placed


@kernel
def _place(words: Array, numbers: Array, tp: int, fp: int, above: Array, placed: Array) -> None:
    """`above[label]` takes the cumulative counts of the class that `label` is compared with."""
    above[0, 0], above[1, 0] = tp, fp
    sweep(words, tp, fp, above[0, 1:], above[1, 1:])
    point, previous = np.uint64(0), words[0] >> 1
    for i in range(len(words)):
        word = words[i]
        point += np.uint64(word >> 1 != previous)
        previous, others = word >> 1, above[np.uint64(word & 1)]
        placed[np.uint64(np.int64(numbers[i]))] = others[point] + others[point + np.uint64(1)]


def _visit_sorted_buckets(rows: Rows, visit: _Visitor) -> None:
    """Visit each bucket that has rows, on any thread, while it is in cache."""
    size = len(rows.scores)
    row_numbers = np.arange(size, dtype=np.float64)
    if size <= sizes.CACHE_ROWS:
        source, load = source_of(rows.positive, rows.scores), load_for(size)
        room = room_for(size, source.bits.dtype)
        meet, words = _sort_rows(source, row_numbers, room, load), room[0]
        for start, stop in ((0, meet), (meet, size)):
            if start < stop:
                tp = int(np.count_nonzero(words[:start] & 1))
                visit(words[start:stop], load[0, start:stop], tp, start - tp)
        return

    parts = partition(rows._replace(weights=row_numbers), sample_keys(rows.scores))

    def work(ranges: Iterator[tuple[int, int]]) -> None:
        for buckets, room, load in with_room(parts, ranges):
            for bucket in range(*buckets):
                if load is not None and (length := _sort_bucket(parts, bucket, room, load)):
                    before = parts.tp.item(bucket), parts.fp.item(bucket)
                    visit(room[0, :length], load[0, :length], *before)

    threads.share(work, bucket_ranges(np.diff(parts.tp + parts.fp)), size)
