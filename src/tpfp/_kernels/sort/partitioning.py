"""Split many rows into buckets that each fit in cache, as a sample sort does.

The boundaries are quantiles of a sample, so any distribution fills the buckets evenly. A grid of
equal *cells* covers the keys, and a table gives each cell's bucket. Only a cell with boundaries
inside it needs a search, which compares 16 boundaries at a time.

Each block of rows is rearranged within its own range of the output. That keeps the scattered writes
in cache and needs no global histogram. A bucket is then one *piece* of every block.
"""

from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from tpfp._kernels.sort.grid import cell_of, plan_grid
from tpfp._kernels.sort.words import (
    RawRows,
    allocate_payload,
    allocate_scratch,
    copy,
    encode_by_sign,
    encoding_of,
    key_of,
    raw_rows_of,
    sort_with_payload,
    word_of,
)
from tpfp._kernels.sums import running_total
from tpfp._kernels.types import NanScoreError, Rows
from tpfp._runtime import sizes, threads
from tpfp._runtime.arrays import WORDS, Array, for_kernel
from tpfp._runtime.intrinsics import (
    CACHE_LINE,
    LANES,
    count_below,
    prefetch,
    shuffle_bytes,
    sort,
    split,
)
from tpfp._runtime.jit import helper, kernel

_SAMPLES_PER_BUCKET = 16
_MIN_BUCKETS = 128  # scratch memory is a few buckets per thread, so keep them a small share
_CELLS_PER_BUCKET = 24
# A search tree with LANES branches, for up to 4,096 buckets.
_LEVELS = 3
_LEVEL_BITS = 4
_SEARCH = 0xFFFF  # marks a cell that has boundaries inside it
_RARE = 12  # if under 1 row in this many needs a search, branch for just those

_BLOCKS_AHEAD = 2
_PREFETCH_ROWS = 512
_WRITE_AHEAD = 16  # the processor cannot foresee writes to hundreds of buckets


class Buckets(NamedTuple):
    lows: Array  # each bucket's lowest key
    grid: Array  # as in `plan_grid`
    cells: Array  # the bucket of each cell's lowest key, or _SEARCH
    tree: Array  # in equal thirds, the highest key of every 1, 16 and 256 buckets
    levels: int  # tree levels to search for every row; 0 to search only cells marked _SEARCH


def sample_keys(scores: Array) -> Array:
    """Return the sorted keys of one row per stride, at offsets that no periodic input matches.

    The offsets are fixed, so weighted sums round the same way on every run.
    """
    size = len(scores)
    encoding = encoding_of(scores.dtype)
    count = _SAMPLES_PER_BUCKET * min(
        max(size // sizes.BUCKET_ROWS, _MIN_BUCKETS), sizes.MAX_BUCKETS
    )
    bits = for_kernel(scores.view(encoding.bits)[_sampled_rows(size, count)], WORDS)
    _sort_keys(bits, encoding.flip, encoding.magnitude, np.empty_like(bits))
    return bits


@lru_cache(4)
def _sampled_rows(size: int, count: int) -> Array:
    strides = np.arange(count, dtype=np.int64)  # NumPy 1 defaults to 32 bits on Windows
    noise = strides * 0x2545F4914F6CDD1D
    noise = ((noise ^ (noise >> 29)) * 0x5851F42D4C957F2D >> 20) % size
    return (strides * size + noise) // count


@kernel
def _sort_keys(bits: Array, flip: int, magnitude: int, spare: Array) -> None:
    """Replace score bits by their keys, ascending."""
    for i in range(len(bits)):
        bits[i] = key_of(bits[i], flip, magnitude)
    sort(bits, spare)


@kernel
def estimate_distinct(sample: Array) -> int:
    """Estimate the distinct scores from those sampled once and twice (the Chao1 estimator)."""
    seen = once = twice = first = 0
    for i in range(1, len(sample) + 1):
        if i == len(sample) or sample[i] != sample[i - 1]:
            seen += 1
            once += int(i - first == 1)
            twice += int(i - first == 2)
            first = i
    return seen + once * (once - 1) // (2 * twice + 2)


def plan_lows(sample: Array, bounds: Array | None = None) -> Array:
    """Return each bucket's lowest key: the sample's quantiles, or `bounds` that lie near them."""
    quantiles = _quantiles(sample)
    limits = np.iinfo(sample.dtype)
    # A score that would fill a bucket gets one to itself, which then needs no sorting.
    heavy = quantiles[1:][(quantiles[1:] == quantiles[:-1]) & (quantiles[1:] < limits.max)]
    lows = np.concatenate(([limits.min, 0], quantiles if bounds is None else bounds, heavy + 1))
    lows.sort()
    return np.append(lows[:1], lows[1:][lows[1:] != lows[:-1]])


def _quantiles(sample: Array) -> Array:
    return sample[_SAMPLES_PER_BUCKET // 2 :: _SAMPLES_PER_BUCKET].astype(np.int64)


def plan_buckets(sample: Array) -> Buckets:
    """Choose the boundaries, and build the table and the search tree that find a key's bucket."""
    highest = np.iinfo(sample.dtype).max
    quantiles = _quantiles(sample)
    planned = np.empty(5, sample.dtype)
    _plan_grid(quantiles, len(quantiles) * _CELLS_PER_BUCKET, planned)
    shift, first, gap_start, gap_end, last = grid = planned.tolist()

    # A boundary alone in its cell moves to the cell's edge, where it needs no search.
    cell = quantiles >> shift
    shared = np.concatenate(([False], cell[1:] == cell[:-1], [False]))
    lows = plan_lows(sample, np.where(shared[1:] | shared[:-1], quantiles, cell << shift))

    cell, cell_before = (cell_of(keys >> shift, *grid[1:]) for keys in (lows[1:], lows[1:] - 1))
    inside = cell == cell_before
    size = gap_start - first + last - gap_end + 1
    cells = np.bincount(cell + inside, minlength=size + 1)[:size].cumsum().astype(np.uint16)
    boundaries_per_cell = np.bincount(cell[inside], minlength=size)
    levels = 0
    searched = np.count_nonzero(boundaries_per_cell[cell_of(quantiles >> shift, *grid[1:])])
    if _RARE * searched > len(quantiles):
        most = int(boundaries_per_cell.max())
        levels = 1 + sum(most > LANES**level for level in range(1, _LEVELS))
    else:
        cells[cell[inside]] = _SEARCH

    tree = np.full((_LEVELS, len(lows) + LANES), highest, sample.dtype)
    for level, row in enumerate(tree):
        tops = lows[LANES**level :: LANES**level] - 1
        row[: len(tops)] = tops
    return Buckets(lows, planned, cells, tree.ravel(), levels)


_plan_grid = kernel(plan_grid)


@helper
def _descend(tree: Array, level: int, bucket: Any, key: Any) -> Any:
    """Advance from `bucket` to the first bucket of the key's group on this level."""
    group = bucket >> (_LEVEL_BITS * level)
    group += count_below(tree, level * (len(tree) // _LEVELS) + group, key)
    return group << (_LEVEL_BITS * level)


@helper
def find_buckets(raw: RawRows, buckets: Buckets, words: Array, bins: Array, counts: Array) -> None:
    """Replace each row's cell in `bins` by its bucket; add it to `counts[2 * bucket + label]`."""
    bits, _, flip, magnitude, _ = raw
    _, _, cells, tree, levels = buckets
    # Short loops keep more rows in flight, which halves the time of a search.
    for i in range(len(bins)):
        bins[i] = cells[bins[i]]
    for level in range(levels - 1, -1, -1):
        for i in range(len(bins)):
            bins[i] = _descend(tree, level, np.int64(bins[i]), key_of(bits[i], flip, magnitude))
    for i in range(len(bins)):
        bucket: Any = np.int64(bins[i])
        if bucket == _SEARCH:
            bucket = 0
            for level in range(_LEVELS - 1, -1, -1):
                bucket = _descend(tree, level, bucket, key_of(bits[i], flip, magnitude))
            bins[i] = bucket
        counts[np.uint64(2 * bucket + (words[i] & 1))] += 1


class Partition(NamedTuple):
    words: Array
    weights: Array | None
    lows: Array  # each bucket's lowest key
    block_starts: Array
    pieces: Array  # [block, bucket]: where in the block the bucket begins; one extra for the end
    tp: Array  # positive rows before each bucket; one extra for the total
    fp: Array


class _BlockOutput(NamedTuple):
    """Where one block's rows go."""

    words: Array
    pieces: Array
    totals: Array  # a thread's rows so far, by `2 * bucket + label`


def partition(rows: Rows, sample: Array) -> Partition:
    """Encode the rows and group each block by bucket, in one pass over the input."""
    size = len(rows.scores)
    weights = rows.weights
    lanes = _shuffle_bytes() // sample.itemsize
    splits = weights is None and lanes * (8 // sample.itemsize) >= sizes.SPLIT_LANES
    buckets = None if splits else plan_buckets(sample)
    lows = plan_lows(sample) if buckets is None else buckets.lows
    # Each thread has scratch for a block, which must stay small beside its share of the rows.
    block_rows = min(sizes.BLOCK_ROWS, _worth_a_call(size // (10 * threads.useful_count(size))))
    blocks = threads.blocks(size, block_rows)
    words = np.empty(size, sample.dtype)
    moved = None if weights is None else np.empty(size)
    pieces = np.empty((len(blocks), len(lows) + 1), np.uint32)

    def work(indices: Iterator[int]) -> Array:
        scratch = allocate_scratch(block_rows, words.dtype)
        totals = np.zeros(2 * len(lows), np.int64)
        bins = scratch[1].view(np.uint16)
        table = np.empty(2 * len(lows), np.uint32)
        for index in indices:
            kept = at = blocks[index]
            if weights is not None and rows.weightless:
                kept = at.start + np.flatnonzero(weights[at] > 0)
            raw = raw_rows_of(rows.positive[kept], rows.scores[kept])
            block = _BlockOutput(words[at], pieces[index], totals)
            if buckets is None:
                no_nan = _split_block(raw, lows, scratch, table, block)
            elif weights is None or moved is None:
                no_nan = _scatter_block(raw, buckets, (scratch[0], bins, table), block, None, None)
            else:
                both = for_kernel(weights[kept]), moved[at]
                no_nan = _scatter_block(raw, buckets, (scratch[0], bins, table), block, *both)
            if not no_nan:
                raise NanScoreError
        return totals

    totals = sum(threads.share(work, range(len(blocks)), size), np.zeros(1, np.int64))
    tp, fp = running_total(totals[1::2]), running_total(totals[::2])
    starts = np.array([block.start for block in blocks], np.int64)
    return Partition(words, moved, lows, starts, pieces, tp, fp)


def _worth_a_call(rows: int) -> int:
    """After shorter calls, threads mostly wait for each other's Python code."""
    return max(rows, sizes.CACHE_ROWS * 2 // 3) + 1


@kernel
def _shuffle_bytes() -> int:
    """Return the width of a shuffle on the target that kernels are compiled for."""
    return shuffle_bytes()


@kernel
def _split_block(
    raw: RawRows, lows: Array, scratch: Array, table: Array, block: _BlockOutput
) -> bool:
    """Group a block by repeated splits in two, as a quicksort would; return False for a NaN score.

    The unsplit range that starts at a bucket stops at `ends[bucket]`, and its rows are in
    `scratch[sides[bucket]]`.
    """
    words, pieces, totals = block
    count = len(lows)
    zero = 0
    boundary = encode_by_sign(raw, scratch)
    if boundary < 0:
        return False
    while lows[zero] < 0:
        zero += 1
    ends = table[:count]
    sides = table[count:]
    pieces[0] = 0
    pieces[zero] = boundary
    pieces[count] = len(words)
    ends[0] = zero
    ends[zero] = count
    sides[0] = 0
    sides[zero] = 0
    for bucket in range(count):
        start = pieces[bucket]
        end = np.int64(ends[bucket])
        side = np.int64(sides[bucket])
        while end > bucket + 1:
            middle = (bucket + end) >> 1
            run = scratch[side, start : pieces[end]]
            pivot = word_of(lows[middle], False, words)
            side = 1 - side
            pieces[middle] = start + split(run, pivot, run, scratch[side, start:])
            ends[middle] = end
            sides[middle] = side
            end = middle
        run = scratch[side, start : pieces[end]]
        target = words[start:]
        positives = np.int32(0)
        for i in range(len(run)):
            target[i] = run[i]
            positives = np.int32(positives + (run[i] & 1))
        totals[2 * bucket] += len(run) - positives
        totals[2 * bucket + 1] += positives
    return True


@kernel
def _scatter_block(
    raw: RawRows,
    buckets: Buckets,
    buffers: tuple[Array, Array, Array],
    block: _BlockOutput,
    weights: Array | None,
    moved_weights: Array | None,
) -> bool:
    """Group a block by a stable counting sort on the buckets; return False for a NaN score."""
    bits, positive, flip, magnitude, infinity = raw
    grid = buckets.grid
    staged, bins, cursors = buffers
    words, pieces, totals = block
    narrow = staged.dtype.type  # 32-bit words fill twice the vector lanes
    shift = grid[0] & (np.iinfo(staged.dtype).bits - 1)
    first = grid[1]
    gap_start = grid[2]
    gap_end = grid[3]
    last = grid[4]
    greatest = narrow(0)
    for i in range(len(bits)):
        greatest = max(greatest, narrow(bits[i] & magnitude))
        key = narrow(key_of(bits[i], flip, magnitude))
        staged[i] = word_of(key, positive[i], staged)
        bins[i] = cell_of(narrow(key >> shift), first, gap_start, gap_end, last)

    for j in range(len(cursors)):
        cursors[j] = 0
    find_buckets(raw, buckets, staged, bins[: len(bits)], cursors)
    pieces[0] = 0
    for j in range(len(buckets.lows)):
        totals[2 * j] += cursors[2 * j]
        totals[2 * j + 1] += cursors[2 * j + 1]
        pieces[j + 1] = pieces[j] + cursors[2 * j] + cursors[2 * j + 1]
        cursors[j] = pieces[j]
    for i in range(len(bits)):
        bucket = bins[i]
        position = cursors[bucket]
        cursors[bucket] = position + 1
        words[position] = staged[i]
        prefetch(words, position + _WRITE_AHEAD)
        if weights is not None:
            staged[i] = position
    if weights is not None:  # a separate loop halves the open write positions
        for i in range(len(bits)):
            position = np.uint32(staged[i])
            moved_weights[position] = weights[i]  # type: ignore[index]
            prefetch(moved_weights, position + _WRITE_AHEAD // 2)  # type: ignore[arg-type]
    return bool(greatest <= infinity)


@helper
def gather_bucket(parts: Partition, bucket: int, words: Array, payload: Array | None) -> int:
    """Collect a bucket in the `words` and the `payload`; return its length."""
    if payload is not None:
        _gather(parts.weights, parts, bucket, payload[0])  # type: ignore[arg-type]
    return _gather(parts.words, parts, bucket, words)


@helper
def sort_bucket(parts: Partition, bucket: int, scratch: Array, payload: Array | None) -> int:
    """Collect and sort a bucket in `scratch[0]` and the `payload`; return its length."""
    words = scratch[0, : gather_bucket(parts, bucket, scratch[0], payload)]
    if payload is None:
        sort(words, scratch[1])
    else:
        sort_with_payload(words, payload[0], payload)
    return len(words)


@helper
def _gather(column: Array, parts: Partition, bucket: int, target: Array) -> int:
    """Copy a bucket's pieces of `column` to the front of `target`; return their length."""
    starts = parts.block_starts
    pieces = parts.pieces
    length = 0
    for block in range(len(starts)):
        ahead = min(block + _BLOCKS_AHEAD, len(starts) - 1)
        start, stop = pieces[ahead, bucket], pieces[ahead, bucket + 1]
        for row in range(start, min(stop, start + _PREFETCH_ROWS), CACHE_LINE // column.itemsize):
            prefetch(column, starts[ahead] + row)
        piece = column[starts[block] :][pieces[block, bucket] : pieces[block, bucket + 1]]
        copy(piece, target[length:])
        length += len(piece)
    return length


def bucket_ranges(work: Array) -> list[tuple[int, int]]:
    """Group neighbouring buckets into tasks of about equal, short work, given the rows in each."""
    rows = int(work.sum())
    share = rows // (16 * threads.useful_count(rows))
    task_rows = min(sizes.BLOCK_ROWS // 4 + 1, _worth_a_call(share))
    cuts = np.flatnonzero(np.diff(work.cumsum() // task_rows)) + 1
    return list(pairwise([0, *cuts.tolist(), len(work)]))


def with_scratch(
    parts: Partition, ranges: Iterator[tuple[int, int]]
) -> Iterator[tuple[tuple[int, int], Array, Array | None]]:
    """Yield each range of buckets with scratch and a payload that hold its largest bucket.

    They grow on demand, because a bucket of one tied score can be of any size.
    """
    rows = np.diff(parts.tp + parts.fp).tolist()
    most = -1
    for first, last in ranges:
        if (needed := max(rows[first:last])) > most:
            most = needed * 3 // 2
            payload = None if parts.weights is None else allocate_payload(most)
            scratch = np.empty((2 if payload is None else 1, most), parts.words.dtype)
        yield (first, last), scratch, payload
