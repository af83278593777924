"""What the engine takes (`Rows`) and what it returns (`Points`)."""

from typing import NamedTuple

import numpy as np

from tpfp._runtime.arrays import Array


class NanScoreError(Exception):
    """A score is NaN. The engine notices while it sorts, which saves the input checks a pass."""


class Rows(NamedTuple):
    """At least one row, in aligned arrays of native byte order."""

    positive: Array  # bool
    scores: Array  # bool, integer or float of up to 64 bits
    weights: Array | None  # float64, with a finite sum, and above zero unless `weightless`
    levels: Array | None = None  # if ranks stand in for the scores, the score of each rank
    weightless: bool = False  # whether weights of zero may occur; only beyond CACHE_ROWS rows


class Points(NamedTuple):
    """The distinct scores, descending, and what is counted at or above each.

    `tp` and `fp` start with the origin's 0, so they are one longer than `thresholds`.
    """

    thresholds: Array
    tp: Array
    fp: Array
    # Weighted rows only: the positive and the negative weight at each threshold. Differences of
    # `tp` and `fp` would lose light rows that follow heavy ones.
    steps: tuple[Array, Array] | None = None


def no_scores(count: int) -> Array:
    """Stand in for the thresholds of a table that serves only the metrics of the order."""
    return np.broadcast_to(np.nan, count)
