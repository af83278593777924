"""Choose bucket boundaries from a sample, so that any distribution fills them evenly, and find
each row's bucket.

A grid of equal *cells* covers the keys, and a table gives each cell's bucket. Only a cell with
boundaries inside it needs a search, which compares 16 boundaries at a time.
"""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from tpfp._kernels.sort.keys import Source, encoding_of, key_of
from tpfp._runtime import sizes
from tpfp._runtime.arrays import WORDS, Array, for_kernel
from tpfp._runtime.intrinsics import LANES, count_below, sort
from tpfp._runtime.jit import helper, kernel

_SAMPLES_PER_BUCKET = 16
_MIN_BUCKETS = 128  # scratch memory is a few buckets per thread, so keep them a small share
_CELLS_PER_BUCKET = 24
_LEVELS, _LEVEL_BITS = 3, 4  # a search tree with LANES branches, for up to 4,096 buckets
_SEARCH = 0xFFFF  # in place of a cell's bucket
_RARE = 12  # searching under one row in this many, a branch is cheaper than searching for all


class Buckets(NamedTuple):
    lows: Array  # each bucket's lowest key
    grid: Array  # the shift, then the first and last `key >> shift` of the two stretches covered
    cells: Array  # the bucket of each cell's lowest key, or _SEARCH
    tree: Array  # in equal thirds, the highest key of every 1, 16 and 256 buckets
    levels: int  # of the tree to descend for every row; 0 if only for the cells so marked


def sample_keys(scores: Array) -> Array:
    """Return the sorted keys of one row per stride, at scrambled offsets no period lines up with.

    The offsets are fixed, so weighted sums round the same way on every run.
    """
    size, encoding = len(scores), encoding_of(scores.dtype)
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
    for i in range(len(bits)):
        bits[i] = key_of(bits[i], flip, magnitude)
    sort(bits, spare)


def estimate_distinct(sample: Array) -> int:
    """Return Chao's estimate of the distinct scores, from those sampled once and twice."""
    ends = np.flatnonzero(sample[1:] != sample[:-1])
    if len(ends) + 1 == len(sample):  # the usual case, in short
        return len(sample) * (len(sample) + 1) // 2
    _, once, twice = np.bincount(np.diff(ends, prepend=-1, append=len(sample) - 1), None, 3)[:3]
    return len(ends) + 1 + int(once * (once - 1) // (2 * twice + 2))


def plan_lows(sample: Array, bounds: Array | None = None) -> Array:
    """Return each bucket's lowest key: the sample's quantiles, or `bounds` that lie near them."""
    quantiles, limits = _quantiles(sample), np.iinfo(sample.dtype)
    # A score that would fill a bucket gets one to itself, which then needs no sorting.
    heavy = quantiles[1:][(quantiles[1:] == quantiles[:-1]) & (quantiles[1:] < limits.max)]
    lows = np.concatenate(([limits.min, 0], quantiles if bounds is None else bounds, heavy + 1))
    lows.sort()
    return np.append(lows[:1], lows[1:][lows[1:] != lows[:-1]])


def _quantiles(sample: Array) -> Array:
    return sample[_SAMPLES_PER_BUCKET // 2 :: _SAMPLES_PER_BUCKET].astype(np.int64)


def plan_buckets(sample: Array) -> Buckets:
    lowest, highest = np.iinfo(sample.dtype).min, np.iinfo(sample.dtype).max
    quantiles = _quantiles(sample)
    grid = _plan_grid(quantiles, lowest, highest)
    shift, first, gap_start, gap_end, last = grid

    # A boundary alone in its cell moves to the cell's edge, where it needs no search.
    cell = quantiles >> shift
    shared = np.concatenate(([False], cell[1:] == cell[:-1], [False]))
    lows = plan_lows(sample, np.where(shared[1:] | shared[:-1], quantiles, cell << shift))

    cell, cell_before = (cell_of(keys >> shift, *grid[1:]) for keys in (lows[1:], lows[1:] - 1))
    inside, size = cell == cell_before, gap_start - first + last - gap_end + 1
    cells = np.bincount(cell + inside, minlength=size + 1)[:size].cumsum().astype(np.uint16)
    crowd, levels = np.bincount(cell[inside], minlength=size), 0
    if _RARE * np.count_nonzero(crowd[cell_of(quantiles >> shift, *grid[1:])]) > len(quantiles):
        levels = 1 + sum(int(crowd.max()) > LANES**level for level in range(1, _LEVELS))
    else:
        cells[cell[inside]] = _SEARCH

    tree = np.full((_LEVELS, len(lows) + LANES), highest, sample.dtype)
    for level, row in enumerate(tree):
        tops = lows[LANES**level :: LANES**level] - 1
        row[: len(tops)] = tops
    return Buckets(lows, np.array(grid, sample.dtype), cells, tree.ravel(), levels)


def _plan_grid(quantiles: Array, lowest: int, highest: int) -> tuple[int, int, int, int, int]:
    """Cover the quantiles but for their widest gap, with a spare cell at each end of a stretch.

    Floats near zero take up most keys and hold few rows, so logits have such a gap.
    """
    gap = int(np.diff(quantiles.view(np.uint64)).argmax())
    least, before, after, most = quantiles[[0, gap, gap + 1, -1]].tolist()
    shift = ((before - least + most - after) // (len(quantiles) * _CELLS_PER_BUCKET)).bit_length()
    first, last = max((least >> shift) - 1, lowest), min((most >> shift) + 1, highest)
    gap_start = min((before >> shift) + 1, last)
    return shift, first, gap_start, max(gap_start, (after >> shift) - 1), last


@helper
def cell_of(coarse: Any, first: Any, gap_start: Any, gap_end: Any, last: Any) -> Any:
    """Number the cells of keys that are already shifted; all keys off the grid share three."""
    below = np.minimum(np.maximum(coarse, first), gap_start) - first
    return below + (np.minimum(np.maximum(coarse, gap_end), last) - gap_end)


@helper
def _descend(tree: Array, level: int, bucket: Any, key: Any) -> Any:
    """Advance from `bucket` to the first bucket of the key's group on this level."""
    group = bucket >> (_LEVEL_BITS * level)
    group += count_below(tree, level * (len(tree) // _LEVELS) + group, key)
    return group << (_LEVEL_BITS * level)


@helper
def find_buckets(
    source: Source, buckets: Buckets, words: Array, bins: Array, counts: Array
) -> None:
    """Replace each row's cell in `bins` by its bucket; add it to `counts[2 * bucket + label]`."""
    (bits, _, flip, magnitude, _), (_, _, cells, tree, levels) = source, buckets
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
