"""Counts in two passes over any batches, in memory that follows the rarer class.

The first pass collects that class's scores. The second counts rows into the gaps and ties between
them. Those counts add, and give the table of counts without the thresholds inside a gap, where the
ROC curve is straight. So every metric of how the classes interleave has its exact value.

Average precision also depends on the ties among the positives, so for it they must be the pivots.
"""

from typing import Any, NamedTuple

import numpy as np

from tpfp._inputs.exact import comparable, rankable
from tpfp._kernels import engine
from tpfp._kernels.counts import gaps
from tpfp._kernels.types import NanScoreError, Rows
from tpfp._runtime.arrays import Array, for_kernel
from tpfp._summaries.points import Stack


class GapCounts(NamedTuple):
    """One class's rows by slot."""

    sums: Array  # int64 counts, or for weights `[slot, 2]`: the sum and its rounding error
    lowest: Array  # the lowest score; in an empty slot, the highest that the dtype holds

    @property
    def totals(self) -> Array:
        return self.sums if self.sums.ndim == 1 else self.sums[:, 0] + self.sums[:, 1]

    def plus(self, other: "GapCounts") -> "GapCounts":
        """Add counts of the same `Gaps`. Both are weighted, or neither is."""
        return GapCounts(self.sums + other.sums, _lowest_of_both(self, other))

    def lowest_as(self, dtype: np.dtype[Any]) -> Array:
        if dtype == self.lowest.dtype:
            return self.lowest
        lowest = _highest(dtype, len(self.lowest))
        used = self.totals > 0
        lowest[used] = comparable(self.lowest[used], lowest[:0])[0]
        return lowest


class Gaps:
    """The slots that the pivots make, within each group if the rows have group codes.

    The pivots come in any order and may repeat. A group need not have any.
    """

    def __init__(self, pivots: Array, codes: Array | None = None, groups: int = 1) -> None:
        self.groups = groups
        self._scores = _SortedScores(pivots)
        self._pairs = None
        self.slots = self._scores.slots
        if codes is not None:
            # A group and a slot among all groups' pivots make one integer, which serves as a score.
            # A pivot above each group keeps its first gap apart from the last of the group before.
            edges = -np.arange(groups, dtype=np.int64) * (self._scores.slots + 1)
            self._pairs = _SortedScores(np.concatenate([edges, self._paired(pivots, codes)]))
            self.slots = self._pairs.slots

    def empty(self, weighted: bool) -> GapCounts:
        sums = np.zeros((self.slots, 2)) if weighted else np.zeros(self.slots, np.int64)
        return GapCounts(sums, _highest(self._scores.values.dtype, self.slots))

    def count(
        self, counts: GapCounts, scores: Array, weights: Array | None, codes: Array | None = None
    ) -> GapCounts:
        """Add one class's rows to `counts`, which are changed, and return the counts to go on with.

        The time follows the rows alone. A NaN score raises `NanScoreError`, and changes nothing.
        """
        if weights is not None and not weights.all():
            kept = np.flatnonzero(weights)
            return self.count(counts, scores[kept], weights[kept], _take(codes, kept))
        if self._pairs is None or codes is None:
            slots = self._scores.find(scores)
        else:
            slots = self._pairs.find(self._paired(scores, codes))
        if scores.dtype != counts.lowest.dtype:
            used = counts.lowest[counts.totals > 0]
            scores = _in_one_dtype(used, scores)[1] if len(used) else scores
            counts = counts._replace(lowest=counts.lowest_as(scores.dtype))
        np.minimum.at(counts.lowest, slots, scores)
        if counts.sums.ndim == 1:
            assert weights is None
            np.add.at(counts.sums, slots, 1)
        else:
            weights = np.ones(len(slots)) if weights is None else for_kernel(weights)
            gaps.add_weights(slots, weights, counts.sums)
        return counts

    def stack(self, positives: GapCounts, negatives: GapCounts) -> Stack:
        """Return the groups' tables. Each of their points is also one of the full table."""
        steps = positives.totals, negatives.totals
        used = np.flatnonzero((steps[0] > 0) | (steps[1] > 0))
        thresholds = _lowest_of_both(positives, negatives)[used]
        if thresholds.dtype.kind == "f":
            thresholds[thresholds == 0] = 0  # -0.0 becomes 0.0, whichever came first
        codes = np.zeros(len(used), np.int64)
        if self._pairs is not None:
            codes = -self._pairs.values[(used - 1) // 2] // (self._scores.slots + 1)
        return Stack(self.groups, codes, thresholds, steps[0][used], steps[1][used])

    def _paired(self, scores: Array, codes: Array) -> Array:
        paired: Array = -1 - codes.astype(np.int64) * (self._scores.slots + 1)
        paired -= self._scores.find(scores)
        return paired


class _SortedScores:
    """Distinct scores, descending, with an index for each dtype that they are compared in."""

    def __init__(self, scores: Array) -> None:
        if (scores != scores).any():
            raise NanScoreError
        self.values = scores
        if len(scores):
            ranks, levels = rankable(scores)
            rows = Rows(np.ones(len(scores), np.bool_), ranks, None, levels)
            self.values = engine.count(rows).thresholds
        self.slots = 2 * len(self.values) + 1
        self._indexes: dict[np.dtype[Any], gaps.Pivots] = {}

    def find(self, scores: Array) -> Array:
        """Return each score's slot."""
        pivots, scores = _in_one_dtype(self.values, scores)
        if len(pivots) and scores.dtype.kind in "biuf" and scores.itemsize <= 8:
            if scores.dtype not in self._indexes:
                self._indexes[scores.dtype] = gaps.index_pivots(pivots)
            return gaps.find_slots(self._indexes[scores.dtype], rankable(scores)[0])
        if (scores != scores).any():
            raise NanScoreError
        ascending = pivots[::-1]
        slots: Array = self.slots - 1 - ascending.searchsorted(scores, "left").astype(np.int64)
        slots -= ascending.searchsorted(scores, "right")
        return slots


def _lowest_of_both(first: GapCounts, second: GapCounts) -> Array:
    dtype = first.lowest.dtype
    if dtype != second.lowest.dtype:
        used = [counts.lowest[counts.totals > 0] for counts in (first, second)]
        used = [scores for scores in used if len(scores)] or used
        dtype = _in_one_dtype(used[0], used[-1])[0].dtype
    lowest: Array = np.minimum(first.lowest_as(dtype), second.lowest_as(dtype))
    return lowest


def _in_one_dtype(first: Array, second: Array) -> tuple[Array, Array]:
    first, second = comparable(first, second)
    dtype = np.result_type(first, second)
    return np.asarray(first, dtype), np.asarray(second, dtype)


def _highest(dtype: np.dtype[Any], size: int) -> Array:
    return np.full(size, np.iinfo(dtype).max if dtype.kind in "iu" else np.inf, dtype)


def _take(codes: Array | None, kept: Array) -> Array | None:
    return None if codes is None else codes[kept]
