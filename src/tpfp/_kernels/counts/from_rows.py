"""Build the table of counts from rows: sort and sweep them, or hash a few distinct scores.

A *sweep* is the pass over sorted words that groups ties. It writes at every row and advances only
where the score changes, because a branch there would often be mispredicted. Its outputs need one
entry per distinct score. The sweep of unweighted counts is `intrinsics.sweep`.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tpfp._kernels.counts.tables import points_from_steps, pool_steps
from tpfp._kernels.sort import (
    Partition,
    RawRows,
    allocate_payload,
    allocate_scratch,
    bits_of,
    bucket_ranges,
    copy,
    count_distinct,
    encoding_of,
    origin_of,
    raw_rows_of,
    sort_bucket,
    sort_rows,
    with_scratch,
)
from tpfp._kernels.sums import TILE, add_exactly
from tpfp._kernels.types import NanScoreError, Points, Rows
from tpfp._runtime import sizes, threads
from tpfp._runtime.arrays import WORDS, Array, for_kernel
from tpfp._runtime.intrinsics import sweep
from tpfp._runtime.jit import helper, kernel

_LOW, _ROWS, _POSITIVES, _POINTS = range(4)

_SLOTS_PER_SCORE = 32  # a collision is a mispredicted branch, so keep the table sparse
_MAX_PROBES = 16


class _SortedBuckets(NamedTuple):
    words: Array
    weights: Array | None
    # A column per bucket, and one for the totals. The rows are the bucket's lowest key, and the
    # numbers of rows, positives and distinct scores before the bucket.
    offsets: Array


def points_in_cache(rows: Rows) -> Points:
    """Count few enough rows to be sorted at once, as two buckets: one per sign of the key."""
    raw = raw_rows_of(rows.positive, rows.scores)
    offsets = np.zeros((4, 3), np.int64)
    scratch = allocate_scratch(len(rows.scores), raw.bits.dtype)
    weights = payload = None
    if rows.weights is not None:
        weights = for_kernel(rows.weights)
        payload = allocate_payload(len(rows.scores))
    if not _sort_in_cache(raw, weights, scratch, payload, offsets):
        raise NanScoreError
    in_order = _SortedBuckets(scratch[0], None if payload is None else payload[0], offsets)
    return _sweep(in_order, [(0, 2)], rows.scores.dtype)


@kernel
def _sort_in_cache(
    raw: RawRows, weights: Array | None, scratch: Array, payload: Array | None, offsets: Array
) -> bool:
    """Sort the rows as two buckets and fill in their `offsets`; return False for a NaN score."""
    offsets[_LOW, 0] = -1
    offsets[_ROWS, 2] = len(raw.bits)
    offsets[_ROWS, 1] = sort_rows(raw, weights, scratch, payload)
    for bucket in range(2):
        run = scratch[0, offsets[_ROWS, bucket] : offsets[_ROWS, bucket + 1]]
        positives = offsets[_POSITIVES, bucket]
        for i in range(len(run)):
            positives += run[i] & 1
        offsets[_POSITIVES, bucket + 1] = positives
        offsets[_POINTS, bucket + 1] = offsets[_POINTS, bucket] + count_distinct(run)
    return bool(offsets[_ROWS, 1] >= 0)


def points_of_partition(parts: Partition, dtype: np.dtype[np.generic]) -> Points:
    """Sort every bucket, then sweep each into its own range of the table."""
    offsets = np.zeros((4, len(parts.tp)), np.int64)
    offsets[_LOW, :-1] = parts.lows
    offsets[_ROWS] = parts.tp + parts.fp
    offsets[_POSITIVES] = parts.tp
    rows = np.diff(offsets[_ROWS])
    ranges = bucket_ranges(rows)
    weights = None if parts.weights is None else np.empty_like(parts.weights)
    in_order = _SortedBuckets(np.empty_like(parts.words), weights, offsets)

    def work(tasks: Iterator[tuple[int, int]]) -> None:
        for buckets, scratch, payload in with_scratch(parts, tasks):
            _sort_buckets(parts, buckets, scratch, payload, in_order)

    threads.share(work, ranges, len(parts.words))
    offsets[_POINTS] = offsets[_POINTS].cumsum()
    return _sweep(in_order, ranges, dtype)


@kernel
def _sort_buckets(
    parts: Partition,
    buckets: tuple[int, int],
    scratch: Array,
    payload: Array | None,
    in_order: _SortedBuckets,
) -> None:
    """Sort each bucket into its range of `in_order`, and note how many distinct scores it has."""
    words, weights, offsets = in_order
    for bucket in range(buckets[0], buckets[1]):
        run = scratch[0, : sort_bucket(parts, bucket, scratch, payload)]
        start = offsets[_ROWS, bucket]
        copy(run, words[start:])
        if payload is not None:
            copy(payload[0, : len(run)], weights[start:])  # type: ignore[index]
        offsets[_POINTS, bucket + 1] = count_distinct(run)


def _sweep(
    in_order: _SortedBuckets, ranges: list[tuple[int, int]], dtype: np.dtype[np.generic]
) -> Points:
    words, weights, offsets = in_order
    size = offsets.item(_POINTS, -1)
    bits_dtype, _, flip, magnitude, _ = encoding_of(dtype)
    bits = np.empty(size, words.dtype)
    if weights is None:
        tp, fp = np.empty(size + 1, np.int64), np.empty(size + 1, np.int64)
        tp[0] = fp[0] = 0
        outputs = tp[1:], fp[1:]
    else:
        outputs = np.empty(size), np.empty(size)

    def work(tasks: Iterator[tuple[int, int]]) -> None:
        for buckets in tasks:
            _sweep_buckets(words, weights, offsets, buckets, (flip, magnitude), (bits, *outputs))

    threads.share(work, ranges, len(words))
    scores = bits.astype(bits_dtype, copy=False).view(dtype)
    return Points(scores, tp, fp) if weights is None else points_from_steps(scores, *outputs)


@kernel
def _sweep_buckets(
    words: Array,
    weights: Array | None,
    offsets: Array,
    buckets: tuple[int, int],
    encoding: tuple[int, int],
    outputs: tuple[Array, Array, Array],
) -> None:
    """Write each distinct score with its cumulative counts, or with its own weights."""
    flip, magnitude = encoding
    bits, positive, negative = outputs
    for bucket in range(buckets[0], buckets[1]):
        start, stop = offsets[_ROWS, bucket], offsets[_ROWS, bucket + 1]
        run = words[start:stop]
        point = offsets[_POINTS, bucket]
        tp = offsets[_POSITIVES, bucket]
        end = offsets[_POINTS, bucket + 1]
        sweep_scores(run, offsets[_LOW, bucket], flip, magnitude, bits[point:end])
        if weights is not None:
            sweep_weights(run, weights[start:stop], positive[point:end], negative[point:end])
        else:
            sweep(run, tp, start - tp, positive[point:end], negative[point:end])


@helper
def sweep_scores(words: Array, low: int, flip: int, magnitude: int, bits: Array) -> None:
    """Write the bit pattern of each distinct score in the bucket that begins at key `low`."""
    if len(words) == 0:
        return
    origin = origin_of(low, words)
    point = 0
    previous = words[0] >> 1
    for i in range(len(words)):
        offset = words[i] >> 1
        point += offset != previous
        previous = offset
        bits[np.uint64(point)] = origin + offset
    for i in range(point + 1):  # a separate loop, so that it vectorises
        bits[i] = bits_of(np.int64(bits[i]), flip, magnitude)


@helper
def sweep_weights(words: Array, weights: Array, positive: Array, negative: Array) -> int:
    """Write each class's weight at each distinct score; return how many there are."""
    if len(words) == 0:
        return 0
    tp = tp_error = fp = fp_error = 0.0  # of the score at which the last tile ended
    point = np.uint64(0)
    previous = words[0] >> 1
    for start in range(0, len(words), TILE):
        tile = words[start : start + TILE]
        tile_weights = weights[start:]
        first = point
        reach = slice(np.int64(first), np.int64(first) + len(tile) + 1)
        positive[reach] = negative[reach] = 0.0
        for i in range(len(tile)):
            word = tile[i]
            point += np.uint64(word >> 1 != previous)
            previous = word >> 1
            (positive if word & 1 else negative)[point] += tile_weights[i]
        tp, tp_error = add_exactly(tp, tp_error, positive[first])
        fp, fp_error = add_exactly(fp, fp_error, negative[first])
        positive[first], negative[first] = tp + tp_error, fp + fp_error
        if point != first:
            tp = positive[point]
            tp_error = 0.0
            fp = negative[point]
            fp_error = 0.0
    return int(np.int64(point) + 1)


def count_few_scores(rows: Rows, distinct: int) -> Points | None:
    """Count unweighted rows of about `distinct` scores by hashing; None if the table fills up."""
    size = len(rows.scores)
    slot_bits = (min(max(distinct * _SLOTS_PER_SCORE, 1024), sizes.MAX_SLOTS) - 1).bit_length()
    bits = rows.scores.view(encoding_of(rows.scores.dtype).bits)
    word = WORDS[bits.dtype]
    full = False
    scratch = (word.itemsize + 16) << slot_bits

    def work(blocks: Iterator[slice]) -> tuple[Array, Array]:
        nonlocal full
        slots = np.zeros(1 << slot_bits, word)
        counts = np.zeros(2 << slot_bits, np.int64)
        for block in blocks:
            columns = for_kernel(bits[block], WORDS), for_kernel(rows.positive[block])
            if full or not _count_block(*columns, slot_bits, slots, counts):
                full = True
                return slots, counts
        used = np.flatnonzero(counts[::2] + counts[1::2])
        return slots[used], counts.reshape(-1, 2)[used]

    tables = threads.share(work, threads.blocks(size, sizes.BLOCK_ROWS), size, scratch)
    if full:
        return None
    slots, counts = map(np.concatenate, zip(*tables, strict=True))
    return pool_steps(slots.astype(bits.dtype).view(rows.scores.dtype), counts[:, 1], counts[:, 0])


@kernel
def _count_block(bits: Array, positive: Array, slot_bits: int, slots: Array, counts: Array) -> bool:
    """Add each row to `counts[2 * slot + label]`; return False if the table has grown too full.

    A slot holding 0 is free, except slot 0: the bit pattern 0 hashes there and owns it.
    """
    mask = (1 << slot_bits) - 1
    for i in range(len(bits)):
        score = bits[i]
        slot = np.uint64((np.int64(score) * -0x61C8864680B583EB >> (64 - slot_bits)) & mask)
        probes = 0
        while slots[slot] != score:
            if slots[slot] == 0 and slot != 0:
                slots[slot] = score
            elif probes == _MAX_PROBES:
                return False
            else:
                probes += 1
                slot = np.uint64((np.int64(slot) + probes) & mask)
        counts[slot + slot + np.uint64(positive[i])] += 1
    return True
