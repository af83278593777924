"""Pool rows or thresholds into the bins of a calibration curve."""

import numpy as np

from tpfp._kernels.sums import TILE, add_exactly
from tpfp._runtime import sizes, threads
from tpfp._runtime.arrays import Array, for_kernel
from tpfp._runtime.jit import helper, kernel


def _floats(shares: Array) -> Array:
    return for_kernel(shares if shares.dtype.char in "fd" else shares.astype(np.float64))


def uniform_edges(bins: int) -> Array:
    """Return the edges between equal bins. 3 / 10 and 3 * 0.1 differ, but both are on an edge."""
    counted = np.arange(1.0, bins)
    edges: Array = np.maximum(counted / bins, counted * (1 / bins))
    return edges


@helper
def _bin_of(share: float, bins: int, as_linspace: bool) -> np.int32:
    """Compare with the nearest of `uniform_edges`, or of `np.linspace`'s, which is computed anew.

    Looking it up would keep the loop out of vector registers, and take twice as long.
    """
    nearest = np.rint(share * bins)
    edge = nearest * (1 / bins) if as_linspace else max(nearest / bins, nearest * (1 / bins))
    return np.int32(min(max(0.0, nearest - (1.0 if share <= edge else 0.0)), bins - 1.0))


def uniform_bins(shares: Array, bins: int) -> Array:
    """Return the bin of each probability, between `uniform_edges`."""
    found = np.empty(len(shares), np.int64)
    threads.stream(lambda at: _find_bins(_floats(shares[at]), bins, found[at]), len(shares))
    return found


@kernel
def _find_bins(shares: Array, bins: int, found: Array) -> None:
    for i in range(len(shares)):
        found[i] = _bin_of(np.float64(shares[i]), bins, False)


def isotonic_ends(positive: Array, negative: Array, starts: Array) -> Array:
    """Pool neighbouring thresholds until the share of positives falls; return where pools end.

    No pool reaches across one of the `starts`, the last of which is the end.
    """
    ends, pools = np.empty(len(positive), np.int64), np.empty((len(positive), 3))
    steps = for_kernel(positive), for_kernel(negative)
    return ends[: _pool_violators(*steps, np.array(starts, np.int64), pools, ends)].copy()


@kernel
def _pool_violators(
    positive: Array, negative: Array, starts: Array, pools: Array, ends: Array
) -> int:
    """`pools` is a stack of positives, negatives and their odds, which fall strictly."""
    count = 0
    for group in range(len(starts) - 1):
        floor = count
        for i in range(starts[group], starts[group + 1]):
            up, across = positive[np.uint64(i)], negative[np.uint64(i)]
            while count > floor and (not across or pools[count - 1, 2] <= up / across):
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


def tally_bins(positive: Array, shares: Array, bins: int) -> Array | None:
    """Return the first three sums of `sum_pools` for the bins of `np.linspace`, without a sort.

    The answer is None if a share is no probability.
    """

    def tally(at: slice) -> Array | None:
        cells, places = np.zeros(4 * bins), np.empty(TILE, np.uint32)
        valid = _tally(for_kernel(positive[at]), _floats(shares[at]), places, cells)
        return cells if valid else None

    blocks = threads.blocks(len(shares), max(sizes.STREAM_ROWS, 8 * bins))
    parts = [part for part in threads.each(tally, blocks, len(shares)) if part is not None]
    if len(parts) < len(blocks):
        return None
    negatives, of_negatives, positives, of_positives = np.sum(parts, axis=0).reshape(-1, 4).T
    return np.stack([positives, negatives, of_negatives + of_positives])


@kernel
def _tally(positive: Array, shares: Array, places: Array, cells: Array) -> bool:
    """A bin has two cells for each label: its rows, and the sum of their probabilities."""
    bins = len(cells) // 4
    for start in range(0, len(shares), TILE):
        tile, labels, valid = shares[start : start + TILE], positive[start:], True
        for i in range(len(tile)):
            share = np.float64(tile[i])
            valid &= bool((share >= 0) & (share <= 1))
            places[i] = 4 * _bin_of(share, bins, True) + 2 * labels[i]
        if not valid:
            return False
        for i in range(len(tile)):
            cells[places[i]] += 1
            cells[places[i] + np.uint32(1)] += np.float64(tile[i])
    return True
