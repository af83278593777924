"""Choose bucket boundaries from a sample, so that any distribution fills them evenly."""

from typing import NamedTuple

import numpy as np

from tpfp._kernels import sizes
from tpfp._kernels.arrays import Array
from tpfp._kernels.intrinsics import LANES
from tpfp._kernels.keys import encoding_of, key_of

BUCKET_BITS = 12
_SAMPLES_PER_BUCKET = 16
_MIN_BUCKETS = 64  # scratch memory is a few buckets per thread, so keep them a small share
_CELLS_PER_BUCKET = 32
_MAX_CELLS = 1 << 15
_LOWEST, _HIGHEST = -(1 << 63), (1 << 63) - 1


class Buckets(NamedTuple):
    """Key ranges, and a grid of equal cells that finds a key's bucket in one look-up.

    A cell's entry is the bucket of its lowest key. Above `BUCKET_BITS` it holds the levels of
    `tree` to descend for the boundaries inside the cell, which is usually none.
    """

    lows: Array  # each bucket's lowest key
    tree: Array  # in equal thirds, the highest keys of groups of 1, 16 and 256 buckets
    cells: Array
    first_cell: int  # key >> shift
    shift: int


def sample_keys(scores: Array) -> Array:
    """Return the sorted keys of one row per stride, at scrambled offsets no period lines up with.

    The offsets are fixed, so weighted sums round the same way on every run.
    """
    encoding = encoding_of(scores.dtype)
    bits = scores.view(encoding.bits)
    buckets = min(max(len(bits) // sizes.BUCKET_ROWS, _MIN_BUCKETS), sizes.MAX_BUCKETS)
    count = buckets * _SAMPLES_PER_BUCKET
    strides = np.arange(count)
    noise = strides * 0x2545F4914F6CDD1D
    noise = ((noise ^ (noise >> 29)) * 0x5851F42D4C957F2D >> 20) % len(bits)
    rows = (strides * len(bits) + noise) // count
    return np.sort(key_of(bits[rows], encoding.flip, encoding.magnitude))


def plan_buckets(sample: Array) -> Buckets:
    quantiles = sample[_SAMPLES_PER_BUCKET // 2 :: _SAMPLES_PER_BUCKET]
    cells = min(len(quantiles) * _CELLS_PER_BUCKET, _MAX_CELLS)
    least, most = int(quantiles[0]), int(quantiles[-1])
    shift = ((most - least) // cells).bit_length()

    # A boundary alone in its cell moves to the cell's edge, where it needs no search.
    cell = quantiles >> shift
    shared = np.concatenate(([False], cell[1:] == cell[:-1], [False]))
    bounds = np.where(shared[1:] | shared[:-1], quantiles, cell << shift)
    # A score that would fill a bucket gets one to itself, which then needs no sorting.
    heavy = quantiles[1:][(quantiles[1:] == quantiles[:-1]) & (quantiles[1:] < _HIGHEST)]
    lows = np.unique(np.concatenate(([_LOWEST, 0], bounds, heavy + 1)))

    # The outermost cells take every key beyond them.
    first_cell = max(least >> shift, (_LOWEST >> shift) + 1) - 1
    last_cell = min(most >> shift, (_HIGHEST >> shift) - 1) + 1
    cell = np.clip(lows[1:] >> shift, first_cell, last_cell)
    inside = (lows[1:] != cell << shift) | (cell == first_cell)
    cell -= first_cell
    size = last_cell - first_cell + 1
    entries = np.bincount(cell + inside, minlength=size + 1)[:size].cumsum()
    crowded, crowd = np.unique(cell[inside], return_counts=True)
    levels = 1 + (crowd > LANES) + (crowd > LANES**2)
    if 8 * (crowd.sum() + len(heavy)) > len(quantiles):
        # With this many rows to search for, a branch that varies costs more than searching for all.
        entries += int(levels.max(initial=0)) << BUCKET_BITS
    else:
        entries[crowded] += levels << BUCKET_BITS
    tree = np.full((3, len(lows) + LANES), _HIGHEST)
    for level, row in enumerate(tree):
        chosen = lows[LANES**level :: LANES**level] - 1
        row[: len(chosen)] = chosen
    return Buckets(lows, tree.ravel(), entries.astype(np.uint16), first_cell, shift)
