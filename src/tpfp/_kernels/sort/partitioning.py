"""Group rows by bucket in one pass over the input, and collect a bucket again.

Each block of rows is rearranged within its own stretch of the output. That keeps the scattered
writes in cache and needs no global histogram; a bucket is then one *piece* of every block.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from tpfp._kernels.forms import NanScoreError, Rows
from tpfp._kernels.sort.buckets import Buckets, cell_of, find_buckets, plan_buckets, plan_lows
from tpfp._kernels.sort.keys import Source, key_of, source_of, word_of
from tpfp._kernels.sort.order import copy, encode_by_sign, load_for, room_for, sort_loaded
from tpfp._kernels.sums import running_total
from tpfp._runtime import sizes, threads
from tpfp._runtime.arrays import Array, for_kernel
from tpfp._runtime.intrinsics import prefetch, sort, split, vector_bytes
from tpfp._runtime.jit import helper, kernel

_BLOCKS_AHEAD = 2
_PREFETCH_ROWS = 512


class Partition(NamedTuple):
    words: Array
    weights: Array | None
    lows: Array  # each bucket's lowest key
    block_starts: Array
    pieces: Array  # [block, bucket]: where in the block the bucket begins; one extra for the end
    tp: Array  # positive rows before each bucket; one extra for the total
    fp: Array


class _Block(NamedTuple):
    """Where one block's rows go."""

    words: Array
    pieces: Array
    totals: Array  # a thread's rows so far, by `2 * bucket + label`


def partition(rows: Rows, sample: Array) -> Partition:
    size, weights = len(rows.scores), rows.weights
    splits = weights is None and _vector_bytes() >= sizes.SPLIT_LANES * sample.itemsize
    buckets = None if splits else plan_buckets(sample)
    lows = plan_lows(sample) if buckets is None else buckets.lows
    # Each thread has scratch for a block, which must stay small beside its share of the rows.
    block_rows = min(sizes.BLOCK_ROWS, size // (10 * threads.useful_count(size)) + 1)
    blocks = threads.blocks(size, block_rows)
    words, moved = np.empty(size, sample.dtype), None if weights is None else np.empty(size)
    pieces = np.empty((len(blocks), len(lows) + 1), np.uint32)

    def work(indices: Iterator[int]) -> Array:
        room, totals = room_for(block_rows, words.dtype), np.zeros(2 * len(lows), np.int64)
        bins, table = room[1].view(np.uint16), np.empty(2 * len(lows), np.uint32)
        for index in indices:
            kept = at = blocks[index]
            if weights is not None and rows.weightless:
                kept = at.start + np.flatnonzero(weights[at] > 0)
            source = source_of(rows.positive[kept], rows.scores[kept])
            block = _Block(words[at], pieces[index], totals)
            if buckets is None:
                plain = _split_block(source, lows, room, table, block)
            elif weights is None or moved is None:
                plain = _scatter_block(source, buckets, (room[0], bins, table), block, None, None)
            else:
                both = for_kernel(weights[kept]), moved[at]
                plain = _scatter_block(source, buckets, (room[0], bins, table), block, *both)
            if not plain:
                raise NanScoreError
        return totals

    totals = sum(threads.share(work, range(len(blocks)), size), np.zeros(1, np.int64))
    tp, fp = running_total(totals[1::2]), running_total(totals[::2])
    starts = np.array([block.start for block in blocks], np.int64)
    return Partition(words, moved, lows, starts, pieces, tp, fp)


@kernel
def _vector_bytes() -> int:
    return vector_bytes()


@kernel
def _split_block(source: Source, lows: Array, room: Array, table: Array, block: _Block) -> bool:
    """Halve the range of buckets until one is left, as a quicksort would; False for a NaN score.

    The range from a bucket on stops at `ends[bucket]`, and its rows are in `room[sides[bucket]]`.
    """
    (words, pieces, totals), count, zero = block, len(lows), 0
    meet = encode_by_sign(source, room)
    if meet < 0:
        return False
    while lows[zero] < 0:
        zero += 1
    ends, sides = table[:count], table[count:]
    pieces[0], pieces[zero], pieces[count] = 0, meet, len(words)
    ends[0], ends[zero], sides[0], sides[zero] = zero, count, 0, 0
    for bucket in range(count):
        start, end, side = pieces[bucket], np.int64(ends[bucket]), np.int64(sides[bucket])
        while end > bucket + 1:
            middle, run = (bucket + end) >> 1, room[side, start : pieces[end]]
            pivot, side = word_of(lows[middle], False, words), 1 - side
            pieces[middle] = start + split(run, pivot, run, room[side, start:])
            ends[middle], sides[middle], end = end, side, middle
        run, target, positives = room[side, start : pieces[end]], words[start:], np.int32(0)
        for i in range(len(run)):
            target[i] = run[i]
            positives = np.int32(positives + (run[i] & 1))
        totals[2 * bucket] += len(run) - positives
        totals[2 * bucket + 1] += positives
    return True


@kernel
def _scatter_block(
    source: Source,
    buckets: Buckets,
    scratch: tuple[Array, Array, Array],
    block: _Block,
    weights: Array | None,
    moved_weights: Array | None,
) -> bool:
    """Find each row's bucket, then move it there, keeping its order; False for a NaN score."""
    (bits, positive, flip, magnitude, infinity), grid = source, buckets.grid
    (staged, bins, heads), (words, pieces, totals) = scratch, block
    narrow = staged.dtype.type  # 32-bit words fill twice the vector lanes
    shift = grid[0] & (np.iinfo(staged.dtype).bits - 1)
    first, gap_start, gap_end, last, greatest = grid[1], grid[2], grid[3], grid[4], narrow(0)
    for i in range(len(bits)):
        greatest = max(greatest, narrow(bits[i] & magnitude))
        key = narrow(key_of(bits[i], flip, magnitude))
        staged[i] = word_of(key, positive[i], staged)
        bins[i] = cell_of(narrow(key >> shift), first, gap_start, gap_end, last)

    for j in range(len(heads)):
        heads[j] = 0
    find_buckets(source, buckets, staged, bins[: len(bits)], heads)
    pieces[0] = 0
    for j in range(len(buckets.lows)):
        totals[2 * j] += heads[2 * j]
        totals[2 * j + 1] += heads[2 * j + 1]
        pieces[j + 1] = pieces[j] + heads[2 * j] + heads[2 * j + 1]
        heads[j] = pieces[j]
    for i in range(len(bits)):
        bucket = bins[i]
        place = heads[bucket]
        heads[bucket] = place + 1
        words[place] = staged[i]
        if weights is not None:
            staged[i] = place
    if weights is not None:  # a loop of its own writes to half as many places at a time
        for i in range(len(bits)):
            moved_weights[np.uint32(staged[i])] = weights[i]  # type: ignore[index]
    return bool(greatest <= infinity)


@helper
def gather_bucket(parts: Partition, bucket: int, words: Array, load: Array | None) -> int:
    """Collect a bucket in the `words` and the `load`; return its length."""
    if load is not None:
        _gather(parts.weights, parts, bucket, load[0])  # type: ignore[arg-type]
    return _gather(parts.words, parts, bucket, words)


@helper
def sort_bucket(parts: Partition, bucket: int, room: Array, load: Array | None) -> int:
    """Collect and sort a bucket in `room[0]` and the `load`; return its length."""
    words = room[0, : gather_bucket(parts, bucket, room[0], load)]
    if load is None:
        sort(words, room[1])
    else:
        sort_loaded(words, load[0], load)
    return len(words)


@helper
def _gather(column: Array, parts: Partition, bucket: int, target: Array) -> int:
    """Copy a bucket's pieces of `column` to the front of `target`; return their length."""
    starts, pieces, length = parts.block_starts, parts.pieces, 0
    for block in range(len(starts)):
        ahead = min(block + _BLOCKS_AHEAD, len(starts) - 1)
        start, stop = pieces[ahead, bucket], pieces[ahead, bucket + 1]
        for row in range(start, min(stop, start + _PREFETCH_ROWS), 64 // column.itemsize):
            prefetch(column, starts[ahead] + row)
        piece = column[starts[block] :][pieces[block, bucket] : pieces[block, bucket + 1]]
        copy(piece, target[length:])
        length += len(piece)
    return length


def bucket_ranges(work: Array) -> list[tuple[int, int]]:
    """Group neighbouring buckets into tasks of about equal, short work, given the rows in each."""
    rows = int(work.sum())
    task_rows = min(sizes.BLOCK_ROWS // 4 + 1, rows // (16 * threads.useful_count(rows)) + 1)
    cuts = np.flatnonzero(np.diff(work.cumsum() // task_rows)) + 1
    return list(pairwise([0, *cuts.tolist(), len(work)]))


def with_room(
    parts: Partition, ranges: Iterator[tuple[int, int]]
) -> Iterator[tuple[tuple[int, int], Array, Array | None]]:
    """Yield each range of buckets with what `sort_bucket` needs. One tie can be of any size."""
    rows, most = np.diff(parts.tp + parts.fp).tolist(), -1
    for first, last in ranges:
        if (needed := max(rows[first:last])) > most:
            most = needed * 3 // 2
            load = None if parts.weights is None else load_for(most)
            room = np.empty((2 if load is None else 1, most), parts.words.dtype)
        yield (first, last), room, load
