"""Group rows by bucket in one pass over the input, and collect a bucket again.

Each block of rows is rearranged within its own stretch of the output. That keeps the scattered
writes in cache and needs no global histogram; a bucket is then one *piece* of every block.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from tpfp._kernels.forms import NanScoreError, Rows
from tpfp._kernels.sort.buckets import Buckets, cell_of, find_buckets
from tpfp._kernels.sort.keys import encoding_of, key_of, word_of
from tpfp._kernels.sums import running_total
from tpfp._runtime import sizes, threads
from tpfp._runtime.arrays import WORDS, Array, for_kernel
from tpfp._runtime.intrinsics import prefetch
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


def partition(rows: Rows, buckets: Buckets) -> Partition:
    size, count = len(rows.scores), len(buckets.lows)
    encoding = encoding_of(rows.scores.dtype)
    bits, positive, weights = rows.scores.view(encoding.bits), rows.positive, rows.weights
    block_rows = min(sizes.BLOCK_ROWS, size // (8 * threads.useful_count(size)) + 1)
    blocks = threads.blocks(size, block_rows)
    words = np.empty(size, encoding.word)
    moved_weights = None if weights is None else np.empty(size)
    pieces = np.empty((len(blocks), count + 1), np.uint32)

    def work(indices: Iterator[int]) -> Array:
        staged, bins = np.empty(block_rows, encoding.word), np.empty(block_rows, np.uint16)
        heads, totals = np.empty(2 * count, np.uint32), np.zeros(2 * count, np.int64)
        for index in indices:
            block = blocks[index]
            greatest = _partition_block(
                for_kernel(bits[block], WORDS), for_kernel(positive[block]),
                None if weights is None else for_kernel(weights[block]),
                encoding.flip, encoding.magnitude, *buckets, staged, bins, heads, totals,
                words[block], None if moved_weights is None else moved_weights[block],
                pieces[index],
            )  # fmt: skip
            if greatest > encoding.infinity:
                raise NanScoreError
        return totals

    totals = np.sum(threads.share(work, range(len(blocks)), size), axis=0)
    tp, fp = running_total(totals[1::2]), running_total(totals[::2])
    starts = np.array([block.start for block in blocks], np.int64)
    return Partition(words, moved_weights, buckets.lows, starts, pieces, tp, fp)


@kernel
def _partition_block(
    bits: Array, positive: Array, weights: Array | None, flip: int, magnitude: int,
    lows: Array, grid: Array, cells: Array, tree: Array, levels: int,
    staged: Array, bins: Array, heads: Array, totals: Array,
    words: Array, moved_weights: Array | None, pieces: Array,
) -> Any:  # fmt: skip
    """Write the block's words in bucket order; add its rows to `totals[2 * bucket + label]`.

    Return the greatest magnitude among float scores.
    """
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
    find_buckets(bits, flip, magnitude, cells, tree, levels, staged, bins[: len(bits)], heads)
    pieces[0] = 0
    for j in range(len(lows)):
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
            moved_weights[place] = weights[i]  # type: ignore[index]
    return greatest


@helper
def piece_of(source: Array, block_starts: Array, pieces: Array, block: int, bucket: int) -> slice:
    """Return a bucket's rows in one block, and start fetching those of a block to come."""
    ahead = min(block + _BLOCKS_AHEAD, len(block_starts) - 1)
    start, stop = pieces[ahead, bucket], pieces[ahead, bucket + 1]
    for row in range(start, min(stop, start + _PREFETCH_ROWS), 64 // source.itemsize):
        prefetch(source, block_starts[ahead] + row)
    start = block_starts[block]
    return slice(start + pieces[block, bucket], start + pieces[block, bucket + 1])


@helper
def gather(source: Array, block_starts: Array, pieces: Array, bucket: int, target: Array) -> None:
    """Copy a bucket's pieces of `source` to the front of `target`."""
    for block in range(len(block_starts)):
        piece = source[piece_of(source, block_starts, pieces, block, bucket)]
        for i in range(len(piece)):
            target[i] = piece[i]
        target = target[len(piece) :]


def bucket_ranges(work: Array) -> list[tuple[int, int]]:
    """Group neighbouring buckets into tasks of about equal, short work, given the rows in each."""
    rows = int(work.sum())
    task_rows = min(sizes.BLOCK_ROWS // 4 + 1, rows // (16 * threads.useful_count(rows)) + 1)
    cuts = np.flatnonzero(np.diff(work.cumsum() // task_rows)) + 1
    return list(pairwise([0, *cuts.tolist(), len(work)]))
