"""The whole table of counts: sort every bucket, then sweep each into its place in the output."""

from collections.abc import Iterator

import numpy as np

from tpfp._kernels.counts.steps import points_from_steps
from tpfp._kernels.counts.sweep import count_distinct, sweep_counts, sweep_scores, sweep_weights
from tpfp._kernels.forms import Points, Rows
from tpfp._kernels.sort import (
    SHORT_RUN,
    Partition,
    bucket_ranges,
    encoding_of,
    gather,
    sort_rows,
    sort_tables,
    sort_words,
)
from tpfp._runtime import threads
from tpfp._runtime.arrays import WORDS, Array, for_kernel
from tpfp._runtime.jit import kernel

# A *ledger* has a column per bucket and one for the totals. Its rows are the bucket's lowest key
# and the numbers of rows, positives and distinct scores before the bucket.
_LOW, _ROWS, _POSITIVES, _POINTS = range(4)


def points_in_cache(rows: Rows) -> Points:
    """Count few enough rows to be sorted at once, as two buckets: one per sign of the key."""
    size, dtype = len(rows.scores), rows.scores.dtype
    bits_dtype, word_dtype, flip, magnitude, _ = encoding_of(dtype)
    words, ledger = np.empty(2 * size + SHORT_RUN, word_dtype), np.zeros((4, 3), np.int64)
    source_weights = weights = spare_weights = None
    if rows.weights is not None:
        source_weights, weights, spare_weights = (
            for_kernel(rows.weights),
            np.empty(size),
            np.empty(size),
        )
    _sort_in_cache(
        for_kernel(rows.scores.view(bits_dtype), WORDS), for_kernel(rows.positive), source_weights,
        flip, magnitude, words, weights, spare_weights, sort_tables(size), ledger,
    )  # fmt: skip
    return _sweep(words[:size], weights, ledger, [(0, 2)], dtype)


@kernel
def _sort_in_cache(
    bits: Array, positive: Array, source_weights: Array | None, flip: int, magnitude: int,
    words: Array, weights: Array | None, spare_weights: Array | None, tables: Array, ledger: Array,
) -> None:  # fmt: skip
    ledger[_LOW, 0], ledger[_ROWS, 2] = -1, len(bits)
    ledger[_ROWS, 1] = sort_rows(
        bits, positive, source_weights, flip, magnitude, words, weights, spare_weights, tables
    )
    for bucket in range(2):
        run = words[ledger[_ROWS, bucket] : ledger[_ROWS, bucket + 1]]
        positives = ledger[_POSITIVES, bucket]
        for i in range(len(run)):
            positives += run[i] & 1
        ledger[_POSITIVES, bucket + 1] = positives
        ledger[_POINTS, bucket + 1] = ledger[_POINTS, bucket] + count_distinct(run)


def points_of_partition(parts: Partition, dtype: np.dtype[np.generic]) -> Points:
    ledger = np.zeros((4, len(parts.tp)), np.int64)
    ledger[_LOW, :-1], ledger[_ROWS], ledger[_POSITIVES] = parts.lows, parts.tp + parts.fp, parts.tp
    rows = np.diff(ledger[_ROWS])
    most, ranges = int(rows.max()), bucket_ranges(rows)
    words = np.empty_like(parts.words)
    weights = None if parts.weights is None else np.empty_like(parts.weights)

    def work(drawn: Iterator[tuple[int, int]]) -> None:
        spare, tables = np.empty(most + SHORT_RUN, words.dtype), sort_tables(most)
        spare_weights = None if weights is None else np.empty(most)
        for first, last in drawn:
            _sort_buckets(
                parts.words, parts.weights, parts.block_starts, parts.pieces, first, last,
                words, spare, weights, spare_weights, tables, ledger,
            )  # fmt: skip

    threads.share(work, ranges, len(words))
    ledger[_POINTS] = ledger[_POINTS].cumsum()
    return _sweep(words, weights, ledger, ranges, dtype)


@kernel
def _sort_buckets(
    source: Array, source_weights: Array | None, block_starts: Array, pieces: Array,
    first: int, last: int, words: Array, spare: Array,
    weights: Array | None, spare_weights: Array | None, tables: Array, ledger: Array,
) -> None:  # fmt: skip
    """Sort buckets into their places in `words`; note each one's own number of distinct scores."""
    for bucket in range(first, last):
        start, stop = ledger[_ROWS, bucket], ledger[_ROWS, bucket + 1]
        run = words[start:stop]
        gather(source, block_starts, pieces, bucket, run)
        if weights is None:
            sort_words(run, spare, None, None, tables)
        else:
            gather(source_weights, block_starts, pieces, bucket, weights[start:stop])  # type: ignore[arg-type]
            sort_words(run, spare, weights[start:stop], spare_weights, tables)
        ledger[_POINTS, bucket + 1] = count_distinct(run)


def _sweep(
    words: Array,
    weights: Array | None,
    ledger: Array,
    ranges: list[tuple[int, int]],
    dtype: np.dtype[np.generic],
) -> Points:
    size = ledger.item(_POINTS, -1)
    bits_dtype, _, flip, magnitude, _ = encoding_of(dtype)
    bits = np.empty(size, words.dtype)
    if weights is None:
        tp, fp = np.empty(size + 1, np.int64), np.empty(size + 1, np.int64)
        tp[0] = fp[0] = 0
        outputs = tp[1:], fp[1:]
    else:
        outputs = np.empty(size), np.empty(size)

    def work(drawn: Iterator[tuple[int, int]]) -> None:
        for first, last in drawn:
            _sweep_buckets(words, weights, ledger, first, last, flip, magnitude, bits, *outputs)

    threads.share(work, ranges, len(words))
    scores = bits.astype(bits_dtype, copy=False).view(dtype)
    return Points(scores, tp, fp) if weights is None else points_from_steps(scores, *outputs)


@kernel
def _sweep_buckets(
    words: Array, weights: Array | None, ledger: Array, first: int, last: int,
    flip: int, magnitude: int, bits: Array, positive: Array, negative: Array,
) -> None:  # fmt: skip
    """Write each distinct score with its cumulative counts, or with its own weights."""
    for bucket in range(first, last):
        start, stop = ledger[_ROWS, bucket], ledger[_ROWS, bucket + 1]
        run, point, tp = words[start:stop], ledger[_POINTS, bucket], ledger[_POSITIVES, bucket]
        end = ledger[_POINTS, bucket + 1]
        sweep_scores(run, ledger[_LOW, bucket], flip, magnitude, bits[point:end])
        if weights is None:
            sweep_counts(run, tp, start - tp, positive[point:end], negative[point:end])
        else:
            sweep_weights(run, weights[start:stop], positive[point:end], negative[point:end])
