"""Pool rows or thresholds into the bins of a calibration curve."""

import numpy as np

from tpfp._kernels.sums import add_exactly
from tpfp._runtime import sizes, threads
from tpfp._runtime.arrays import Array, for_kernel
from tpfp._runtime.jit import helper, kernel


def _floats(shares: Array) -> Array:
    return for_kernel(shares if shares.dtype.char in "fd" else shares.astype(np.float64))


def _walls(edges: Array) -> Array:
    return for_kernel(np.concatenate([[-np.inf], edges, [np.inf]]))


@helper
def _bin_of(share: float, walls: Array) -> np.uint64:
    """Bin `i` is (walls[i], walls[i + 1]]. They are of equal width, so a guess is at most 1 off."""
    guess = np.uint64(min(int(share * (len(walls) - 1)), len(walls) - 2))
    above, below = share > walls[guess + np.uint64(1)], share <= walls[guess]
    return guess + np.uint64(above) - np.uint64(below)


def uniform_bins(shares: Array, edges: Array) -> Array:
    """Return the bin of each probability, given the evenly spaced edges between the bins."""
    bins, walls = np.empty(len(shares), np.int64), _walls(edges)
    threads.stream(lambda at: _find_bins(_floats(shares[at]), walls, bins[at]), len(shares))
    return bins


@kernel
def _find_bins(shares: Array, walls: Array, bins: Array) -> None:
    for i in range(len(shares)):
        bins[i] = _bin_of(np.float64(shares[i]), walls)


def isotonic_ends(positive: Array, negative: Array) -> Array:
    """Pool neighbouring thresholds until the share of positives falls; return where pools end."""
    ends, pools = np.empty(len(positive), np.int64), np.empty((len(positive), 3))
    return ends[: _pool_violators(for_kernel(positive), for_kernel(negative), pools, ends)].copy()


@kernel
def _pool_violators(positive: Array, negative: Array, pools: Array, ends: Array) -> int:
    """`pools` is a stack of positives, negatives and their odds, which fall strictly."""
    count = 0
    for i in range(len(positive)):
        up, across = positive[i], negative[i]
        while count and (not across or pools[count - 1, 2] <= up / across):
            count -= 1
            up, across = up + pools[count, 0], across + pools[count, 1]
        odds = up / across if across else np.inf
        pools[count, 0], pools[count, 1], pools[count, 2], ends[count] = up, across, odds, i + 1
        count += 1
    return count


def sum_pools(shares: Array, positive: Array, negative: Array, ends: Array) -> Array:
    """Return four sums over each pool of thresholds, as the rows of a matrix.

    They are the positives, the negatives, the probabilities of them all, and the squared error
    that the pool's own share of positives would save.
    """
    sums = np.zeros((4, len(ends)))
    _sum_pools(for_kernel(shares), for_kernel(positive), for_kernel(negative), ends, sums)
    return sums


@kernel
def _sum_pools(shares: Array, positive: Array, negative: Array, ends: Array, sums: Array) -> None:
    for pool in range(len(ends)):
        start, stop = np.uint64(ends[pool - 1] if pool else 0), np.uint64(ends[pool])
        up = across = predicted = saved = (0.0, 0.0)
        for i in range(start, stop):
            up = add_exactly(up[0], up[1], positive[i])
            across = add_exactly(across[0], across[1], negative[i])
        ups, downs = up[0] + up[1], across[0] + across[1]
        observed = ups / (ups + downs) if start < stop else 0.0
        for i in range(start, stop):
            share, rows = shares[i], positive[i] + negative[i]
            gap = (share - observed) * (rows * (share + observed) - 2 * positive[i])
            predicted = add_exactly(predicted[0], predicted[1], rows * share)
            saved = add_exactly(saved[0], saved[1], gap)
        sums[0, pool], sums[1, pool] = ups, downs
        sums[2, pool], sums[3, pool] = predicted[0] + predicted[1], saved[0] + saved[1]


def tally_bins(positive: Array, shares: Array, edges: Array) -> Array | None:
    """Return the first three sums of `sum_pools` for evenly spaced bins, in one pass over the rows.

    The answer is None if a share is no probability.
    """
    walls = _walls(edges)

    def tally(at: slice) -> Array | None:
        sums = np.zeros(4 * (len(edges) + 1))
        return sums if _tally(for_kernel(positive[at]), _floats(shares[at]), walls, sums) else None

    blocks = threads.blocks(len(shares), max(sizes.STREAM_ROWS, 8 * len(edges)))
    parts = threads.each(tally, blocks, len(shares))
    if any(part is None for part in parts):
        return None
    negatives, of_negatives, positives, of_positives = np.sum(parts, axis=0).reshape(-1, 4).T  # type: ignore[arg-type]
    return np.stack([positives, negatives, of_negatives + of_positives])


@kernel
def _tally(positive: Array, shares: Array, walls: Array, cells: Array) -> bool:
    """A bin has two cells for each label: its rows, and the sum of their probabilities."""
    for i in range(len(shares)):
        share = np.float64(shares[i])
        if not 0 <= share <= 1:
            return False
        cell = np.uint64(4) * _bin_of(share, walls) + np.uint64(2 * positive[i])
        cells[cell] += 1
        cells[cell + np.uint64(1)] += share
    return True
