"""The whole table of counts: sort every bucket, then sweep each into its place in the output."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tpfp._kernels.counts.steps import points_from_steps
from tpfp._kernels.counts.sweep import sweep_scores, sweep_weights
from tpfp._kernels.forms import NanScoreError, Points, Rows
from tpfp._kernels.sort import (
    Partition,
    Source,
    bucket_ranges,
    copy,
    count_distinct,
    encoding_of,
    load_for,
    room_for,
    sort_bucket,
    sort_rows,
    source_of,
    with_room,
)
from tpfp._runtime import threads
from tpfp._runtime.arrays import Array, for_kernel
from tpfp._runtime.intrinsics import sweep
from tpfp._runtime.jit import kernel

_LOW, _ROWS, _POSITIVES, _POINTS = range(4)


class _Sorted(NamedTuple):
    words: Array
    weights: Array | None
    # A column per bucket, and one for the totals. The rows are the bucket's lowest key, and the
    # numbers of rows, positives and distinct scores before the bucket.
    ledger: Array


def points_in_cache(rows: Rows) -> Points:
    """Count few enough rows to be sorted at once, as two buckets: one per sign of the key."""
    source, ledger = source_of(rows.positive, rows.scores), np.zeros((4, 3), np.int64)
    room, weights, load = room_for(len(rows.scores), source.bits.dtype), None, None
    if rows.weights is not None:
        weights, load = for_kernel(rows.weights), load_for(len(rows.scores))
    if not _sort_in_cache(source, weights, room, load, ledger):
        raise NanScoreError
    in_order = _Sorted(room[0], None if load is None else load[0], ledger)
    return _sweep(in_order, [(0, 2)], rows.scores.dtype)


@kernel
def _sort_in_cache(
    source: Source, weights: Array | None, room: Array, load: Array | None, ledger: Array
) -> bool:
    ledger[_LOW, 0], ledger[_ROWS, 2] = -1, len(source.bits)
    ledger[_ROWS, 1] = sort_rows(source, weights, room, load)
    for bucket in range(2):
        run = room[0, ledger[_ROWS, bucket] : ledger[_ROWS, bucket + 1]]
        positives = ledger[_POSITIVES, bucket]
        for i in range(len(run)):
            positives += run[i] & 1
        ledger[_POSITIVES, bucket + 1] = positives
        ledger[_POINTS, bucket + 1] = ledger[_POINTS, bucket] + count_distinct(run)
    return bool(ledger[_ROWS, 1] >= 0)


def points_of_partition(parts: Partition, dtype: np.dtype[np.generic]) -> Points:
    ledger = np.zeros((4, len(parts.tp)), np.int64)
    ledger[_LOW, :-1], ledger[_ROWS], ledger[_POSITIVES] = parts.lows, parts.tp + parts.fp, parts.tp
    rows = np.diff(ledger[_ROWS])
    ranges, weights = bucket_ranges(rows), parts.weights
    weights = None if weights is None else np.empty_like(weights)
    in_order = _Sorted(np.empty_like(parts.words), weights, ledger)

    def work(drawn: Iterator[tuple[int, int]]) -> None:
        for buckets, room, load in with_room(parts, drawn):
            _sort_buckets(parts, buckets, room, load, in_order)

    threads.share(work, ranges, len(parts.words))
    ledger[_POINTS] = ledger[_POINTS].cumsum()
    return _sweep(in_order, ranges, dtype)


@kernel
def _sort_buckets(
    parts: Partition, buckets: tuple[int, int], room: Array, load: Array | None, in_order: _Sorted
) -> None:
    """Sort buckets into their places; note each one's own number of distinct scores."""
    words, weights, ledger = in_order
    for bucket in range(buckets[0], buckets[1]):
        run, start = room[0, : sort_bucket(parts, bucket, room, load)], ledger[_ROWS, bucket]
        copy(run, words[start:])
        if load is not None:
            copy(load[0, : len(run)], weights[start:])  # type: ignore[index]
        ledger[_POINTS, bucket + 1] = count_distinct(run)


def _sweep(in_order: _Sorted, ranges: list[tuple[int, int]], dtype: np.dtype[np.generic]) -> Points:
    words, weights, ledger = in_order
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
        for buckets in drawn:
            _sweep_buckets(words, weights, ledger, buckets, (flip, magnitude), (bits, *outputs))

    threads.share(work, ranges, len(words))
    scores = bits.astype(bits_dtype, copy=False).view(dtype)
    return Points(scores, tp, fp) if weights is None else points_from_steps(scores, *outputs)


@kernel
def _sweep_buckets(
    words: Array,
    weights: Array | None,
    ledger: Array,
    buckets: tuple[int, int],
    coding: tuple[int, int],
    outputs: tuple[Array, Array, Array],
) -> None:
    """Write each distinct score with its cumulative counts, or with its own weights."""
    (flip, magnitude), (bits, positive, negative) = coding, outputs
    for bucket in range(buckets[0], buckets[1]):
        start, stop = ledger[_ROWS, bucket], ledger[_ROWS, bucket + 1]
        run, point, tp = words[start:stop], ledger[_POINTS, bucket], ledger[_POSITIVES, bucket]
        end = ledger[_POINTS, bucket + 1]
        sweep_scores(run, ledger[_LOW, bucket], flip, magnitude, bits[point:end])
        if weights is not None:
            sweep_weights(run, weights[start:stop], positive[point:end], negative[point:end])
        else:
            sweep(run, tp, start - tp, positive[point:end], negative[point:end])
