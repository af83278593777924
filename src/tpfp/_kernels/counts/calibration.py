"""Pool rows or thresholds into the bins of a calibration curve."""

import numpy as np

from tpfp._kernels.sums import TILE, add_exactly
from tpfp._runtime import sizes, threads
from tpfp._runtime.arrays import Array, for_kernel
from tpfp._runtime.jit import helper, kernel


def _floats(probabilities: Array) -> Array:
    return for_kernel(
        probabilities if probabilities.dtype.char in "fd" else probabilities.astype(np.float64)
    )


def uniform_edges(bins: int) -> Array:
    """Return the edges between equal bins. 3 / 10 and 3 * 0.1 differ, but both are on an edge."""
    counted = np.arange(1.0, bins)
    edges: Array = np.maximum(counted / bins, counted * (1 / bins))
    return edges


@helper
def bin_of(probability: float, bins: int, as_linspace: bool) -> np.int32:
    """Return a probability's bin, by comparing it with the nearest edge.

    The edge is that of `uniform_edges` or of `np.linspace`. It is recomputed, because a lookup
    would stop the loop from vectorising and take twice as long.
    """
    nearest = np.rint(probability * bins)
    edge = nearest * (1 / bins) if as_linspace else max(nearest / bins, nearest * (1 / bins))
    return np.int32(min(max(0.0, nearest - (1.0 if probability <= edge else 0.0)), bins - 1.0))


def uniform_bins(probabilities: Array, bins: int) -> Array:
    """Return the bin of each probability, between `uniform_edges`."""
    indices = np.empty(len(probabilities), np.int64)
    threads.stream(
        lambda at: _find_bins(_floats(probabilities[at]), bins, indices[at]), len(probabilities)
    )
    return indices


@kernel
def _find_bins(probabilities: Array, bins: int, indices: Array) -> None:
    """Write each probability's bin. One that lies on an edge goes to the lower bin."""
    for i in range(len(probabilities)):
        indices[i] = bin_of(np.float64(probabilities[i]), bins, False)


def isotonic_ends(positive: Array, negative: Array, starts: Array) -> Array:
    """Pool neighbouring thresholds until the share of positives falls; return where pools end.

    No pool reaches across one of the `starts`, the last of which is the end.
    """
    ends = np.empty(len(positive), np.int64)
    pools = np.empty((len(positive), 3))
    steps = for_kernel(positive), for_kernel(negative)
    return ends[: _pool_violators(*steps, np.array(starts, np.int64), pools, ends)].copy()


@kernel
def _pool_violators(
    positive: Array, negative: Array, starts: Array, pools: Array, ends: Array
) -> int:
    """Run the pool-adjacent-violators algorithm on each group; return the number of pools.

    `pools` is a stack of positives, negatives and odds, and within a group the odds fall strictly.
    """
    count = 0
    for group in range(len(starts) - 1):
        floor = count
        for i in range(starts[group], starts[group + 1]):
            positives, negatives = positive[np.uint64(i)], negative[np.uint64(i)]
            while count > floor and (not negatives or pools[count - 1, 2] <= positives / negatives):
                count -= 1
                positives, negatives = positives + pools[count, 0], negatives + pools[count, 1]
            odds = positives / negatives if negatives else np.inf
            pools[count, 0] = positives
            pools[count, 1] = negatives
            pools[count, 2] = odds
            ends[count] = i + 1
            count += 1
    return count


def sum_pools(probabilities: Array, positive: Array, negative: Array, ends: Array) -> Array:
    """Return four sums over each pool of thresholds, as the rows of a matrix.

    They are the positives, the negatives, the probabilities of them all, and the squared error
    that the pool's own share of positives would save.
    """
    sums = np.zeros((4, len(ends)))
    _sum_pools(for_kernel(probabilities), for_kernel(positive), for_kernel(negative), ends, sums)
    return sums


@kernel
def _sum_pools(
    probabilities: Array, positive: Array, negative: Array, ends: Array, sums: Array
) -> None:
    """Write the four sums of `sum_pools`, compensated, to each pool's column of `sums`."""
    for pool in range(len(ends)):
        start, stop = np.uint64(ends[pool - 1] if pool else 0), np.uint64(ends[pool])
        positive_sum = negative_sum = predicted = miscalibration = (0.0, 0.0)
        for i in range(start, stop):
            positive_sum = add_exactly(positive_sum[0], positive_sum[1], positive[i])
            negative_sum = add_exactly(negative_sum[0], negative_sum[1], negative[i])
        positives, negatives = positive_sum[0] + positive_sum[1], negative_sum[0] + negative_sum[1]
        observed = positives / (positives + negatives) if start < stop else 0.0
        for i in range(start, stop):
            probability = probabilities[i]
            rows = positive[i] + negative[i]
            gap = (probability - observed) * (rows * (probability + observed) - 2 * positive[i])
            predicted = add_exactly(predicted[0], predicted[1], rows * probability)
            miscalibration = add_exactly(miscalibration[0], miscalibration[1], gap)
        sums[0, pool] = positives
        sums[1, pool] = negatives
        sums[2, pool] = predicted[0] + predicted[1]
        sums[3, pool] = miscalibration[0] + miscalibration[1]


def tally_bins(positive: Array, probabilities: Array, bins: int) -> Array | None:
    """Return the first three sums of `sum_pools` for the bins of `np.linspace`, without a sort.

    Return None if a value is outside [0, 1].
    """

    def tally(at: slice) -> Array | None:
        cells = np.zeros(4 * bins)
        slots = np.empty(TILE, np.uint32)
        valid = _tally(for_kernel(positive[at]), _floats(probabilities[at]), slots, cells)
        return cells if valid else None

    blocks = threads.blocks(len(probabilities), max(sizes.STREAM_ROWS, 8 * bins))
    parts = [part for part in threads.each(tally, blocks, len(probabilities)) if part is not None]
    if len(parts) < len(blocks):
        return None
    negatives, of_negatives, positives, of_positives = np.sum(parts, axis=0).reshape(-1, 4).T
    return np.stack([positives, negatives, of_negatives + of_positives])


@kernel
def _tally(positive: Array, probabilities: Array, slots: Array, cells: Array) -> bool:
    """Add each row to two cells of its bin and label: a count, and a sum of probabilities.

    Return False if a value is outside [0, 1].
    """
    bins = len(cells) // 4
    for start in range(0, len(probabilities), TILE):
        tile = probabilities[start : start + TILE]
        labels = positive[start:]
        valid = True
        for i in range(len(tile)):
            probability = np.float64(tile[i])
            valid &= bool((probability >= 0) & (probability <= 1))
            slots[i] = 4 * bin_of(probability, bins, True) + 2 * labels[i]
        if not valid:
            return False
        for i in range(len(tile)):
            cells[slots[i]] += 1
            cells[slots[i] + np.uint32(1)] += np.float64(tile[i])
    return True
