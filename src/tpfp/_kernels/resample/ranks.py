"""Sort with each row's number in the place of its weight, to learn where every row stands."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from tpfp._kernels.counts import sweep_counts
from tpfp._kernels.forms import Rows
from tpfp._kernels.sort import (
    SHORT_RUN,
    encoding_of,
    gather,
    partition,
    plan_buckets,
    sample_keys,
    sort_rows,
    sort_tables,
    sort_words,
)
from tpfp._runtime import sizes, threads
from tpfp._runtime.arrays import WORDS, Array, for_kernel, index_dtype
from tpfp._runtime.jit import kernel

# Takes a bucket's sorted words, their row numbers, and the positives and negatives before it.
_Visitor: TypeAlias = Callable[[Array, Array, int, int], None]

_sort_rows = kernel(sort_rows)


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
    sweep_counts(words, tp, fp, above[0, 1:], above[1, 1:])
    point, previous = np.uint64(0), words[0] >> 1
    for i in range(len(words)):
        word = words[i]
        point += np.uint64(word >> 1 != previous)
        previous, others = word >> 1, above[np.uint64(word & 1)]
        placed[np.uint64(np.int64(numbers[i]))] = others[point] + others[point + np.uint64(1)]


def _visit_sorted_buckets(rows: Rows, visit: _Visitor) -> None:
    """Visit each bucket that has rows, on any thread, while it is in cache."""
    size, encoding = len(rows.scores), encoding_of(rows.scores.dtype)
    row_numbers = np.arange(size, dtype=np.float64)
    if size <= sizes.CACHE_ROWS:
        words, (numbers, spare) = np.empty(2 * size + SHORT_RUN, encoding.word), np.empty((2, size))
        split = _sort_rows(
            for_kernel(rows.scores.view(encoding.bits), WORDS), for_kernel(rows.positive),
            row_numbers, encoding.flip, encoding.magnitude,
            words, numbers, spare, sort_tables(size),
        )  # fmt: skip
        for start, stop in ((0, split), (split, size)):
            if start < stop:
                tp = int(np.count_nonzero(words[:start] & 1))
                visit(words[start:stop], numbers[start:stop], tp, start - tp)
        return

    parts = partition(rows._replace(weights=row_numbers), plan_buckets(sample_keys(rows.scores)))
    lengths = np.diff(parts.tp + parts.fp)

    def sort_and_visit(bucket: int) -> None:
        length = lengths.item(bucket)
        words, numbers = np.empty((2, length + SHORT_RUN), encoding.word), np.empty((2, length))
        _sort_bucket(
            parts.words, parts.weights, parts.block_starts, parts.pieces, bucket,
            words[0, :length], words[1], numbers[0], numbers[1], sort_tables(length),
        )  # fmt: skip
        visit(words[0, :length], numbers[0], parts.tp.item(bucket), parts.fp.item(bucket))

    threads.each(sort_and_visit, np.flatnonzero(lengths).tolist(), size)


@kernel
def _sort_bucket(
    source: Array, source_numbers: Array | None, block_starts: Array, pieces: Array, bucket: int,
    words: Array, spare: Array, numbers: Array, spare_numbers: Array, tables: Array,
) -> None:  # fmt: skip
    gather(source, block_starts, pieces, bucket, words)
    gather(source_numbers, block_starts, pieces, bucket, numbers)  # type: ignore[arg-type]
    sort_words(words, spare, numbers, spare_numbers, tables)
