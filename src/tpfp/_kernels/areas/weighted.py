"""The AUC of weighted rows: shares of pairs within each bucket, then across the buckets.

Shares, because products of weights overflow. Pairs ranked right and wrong are both summed, so
that the ratio stays within [0, 1] and reaches its ends exactly.
"""

import math
from collections.abc import Iterator

import numpy as np

from tpfp._kernels.counts import sweep_weights
from tpfp._kernels.sort import Load, Partition, bucket_ranges, sort_bucket, with_room
from tpfp._kernels.sums import TILE, add_exactly, running_total, total_of
from tpfp._runtime import threads
from tpfp._runtime.arrays import Array
from tpfp._runtime.jit import helper, kernel

_TINY = 1e-300  # its reciprocal is still finite


@helper
def pair_shares(positive: Array, negative: Array) -> tuple[float, float, float, float]:
    """From each score's weights: both totals, and the shares of pairs ranked right and wrong."""
    positives, negatives = total_of(positive), total_of(negative)
    if positives == 0 or negatives == 0:
        return positives, negatives, 0.0, 0.0
    per_positive, per_negative = 1 / max(positives, _TINY), 1 / max(negatives, _TINY)
    tp = tp_error = fp = fp_error = right = right_error = wrong = wrong_error = 0.0
    for start in range(0, len(positive), TILE):
        ups, acrosses = positive[start : start + TILE], negative[start:]
        tile_tp = tile_fp = tile_right = tile_wrong = 0.0
        for i in range(len(ups)):
            up, across = ups[i] * per_positive, acrosses[i] * per_negative
            tile_right += across * (tile_tp + up / 2)
            tile_wrong += up * (tile_fp + across / 2)
            tile_tp, tile_fp = tile_tp + up, tile_fp + across
        right, right_error = add_exactly(right, right_error, tile_right + tile_fp * (tp + tp_error))
        wrong, wrong_error = add_exactly(wrong, wrong_error, tile_wrong + tile_tp * (fp + fp_error))
        tp, tp_error = add_exactly(tp, tp_error, tile_tp)
        fp, fp_error = add_exactly(fp, fp_error, tile_fp)
    right, wrong = right + right_error, wrong + wrong_error
    return positives, negatives, right / (right + wrong), wrong / (right + wrong)


_pair_shares = kernel(pair_shares)


def of_steps(positive: Array, negative: Array) -> float:
    positives, negatives, right, _ = _pair_shares(positive, negative)
    return float(right) if positives and negatives else math.nan


def of_partition(parts: Partition) -> float:
    if not (parts.tp[-1] and parts.fp[-1]):
        return math.nan
    shares = np.zeros((4, len(parts.lows)))

    def work(ranges: Iterator[tuple[int, int]]) -> None:
        for buckets, room, load in with_room(parts, ranges):
            _share_buckets(parts, buckets, room, load, shares)  # type: ignore[arg-type]

    threads.share(work, bucket_ranges(np.diff(parts.tp + parts.fp)), len(parts.words))
    tp, fp = running_total(shares[0]), running_total(shares[1])
    up, across = shares[0] / tp[-1], shares[1] / fp[-1]
    right = (across * (tp[:-1] / tp[-1] + up * shares[2])).sum()
    wrong = (up * (fp[:-1] / fp[-1] + across * shares[3])).sum()
    return float(right / (right + wrong))


@kernel
def _share_buckets(
    parts: Partition, buckets: tuple[int, int], room: Array, load: Load, shares: Array
) -> None:
    """Set `shares[:, bucket]` to the bucket's own `pair_shares`."""
    positive, negative = load.spares[0], load.spares[1]
    for bucket in range(buckets[0], buckets[1]):
        words = room[0, : sort_bucket(parts, bucket, room, load)]
        count = sweep_weights(words, load.weights, positive, negative)
        found = pair_shares(positive[:count], negative[:count])
        shares[0, bucket], shares[1, bucket], shares[2, bucket], shares[3, bucket] = found
