"""The second of two passes: count rows into the gaps and ties between the *pivots*.

The pivots are all the scores of one class. So no gap holds both classes, and the counts give the
table without the thresholds inside a gap, where the ROC curve is straight. Every metric of how the
classes interleave then has its exact value.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from tpfp._inputs.exact import comparable, concatenate, rankable, rounded_up
from tpfp._kernels.counts import gaps
from tpfp._kernels.counts.passes import merge_rows
from tpfp._kernels.sums import running_total
from tpfp._kernels.types import Points, Rows
from tpfp._runtime import sizes, threads
from tpfp._runtime.arrays import Array, for_kernel
from tpfp._summaries.points import Stack, count_stacks

_PIVOTS_PER_ROW = 16  # up to which a batch is merged with them


class GapCounts(NamedTuple):
    # `sums[place, pivot]`, where the place is the gap above the pivot, the other class's ties with
    # it, or its own class. Each holds a count; or a weight, its rounding error and any squares.
    sums: Array
    lowest: Array | None  # the lowest score in the gap above each pivot, if that has any

    def plus(self, other: "GapCounts") -> "GapCounts":
        if self.lowest is None or other.lowest is None:
            return GapCounts(self.sums + other.sums, None)
        lowest = np.minimum(*_in_one_dtype(self.lowest, other.lowest))
        return GapCounts(self.sums + other.sums, lowest)


class Gaps:
    """The slots that the pivots make, within each group if they have group codes.

    The pivots come in any order and may repeat, in the dtype that all rows share. They are the
    scores `of_positives`, or else of the negatives. `width` is that of each of the `sums`.

    Given a `cut`, the tables are exact at that threshold too, and a gap's threshold is its lowest
    score. Without one, it means nothing.
    """

    def __init__(
        self, pivots: Array, codes: Array | None, groups: int, of_positives: bool, width: int,
        cut: Any = None,
    ) -> None:  # fmt: skip
        self.groups = groups
        self._of_positives = of_positives
        self._width = width
        self._has_cut = cut is not None
        if cut is not None and (cut := rounded_up(cut, pivots.dtype)) is not None:
            pivots = concatenate([pivots, np.full(groups, cut, pivots.dtype)])
            codes = None if codes is None else np.append(codes, np.arange(groups))
        self._pivots: _Sorted | _SortedByGroup = (
            _Sorted(pivots) if codes is None else _SortedByGroup(pivots, codes, groups)
        )

    def empty(self) -> GapCounts:
        """The ties lie apart from the gaps, so that they take no memory unless there are some."""
        size = self._pivots.starts[-1]
        dtype = self._pivots.values.dtype
        sums = np.zeros((3, size, self._width), np.int64 if self._width == 1 else np.float64)
        highest = np.iinfo(dtype).max if dtype.kind in "iu" else np.inf
        return GapCounts(sums, np.full(size, highest, dtype) if self._has_cut else None)

    def count(self, counts: GapCounts, rows: Rows, codes: Array | None) -> GapCounts:
        """Add rows to `counts`, which are changed, and return the counts to go on with."""
        if not len(scores := rows.scores):
            return counts
        if codes is None and self._merges(scores, counts):
            of_pivots = rows.positive if self._of_positives else ~rows.positive
            merge_rows(self._pivots.values, scores, of_pivots, counts.sums[..., 0], counts.lowest)
            return counts
        slots = self._pivots.find(scores, codes)
        flags = for_kernel(rows.positive)
        if self._width == 1:
            gaps.count_rows(slots, flags, self._of_positives, counts.sums)
        else:
            weights = np.ones(len(slots)) if rows.weights is None else for_kernel(rows.weights)
            gaps.weigh_rows(slots, flags, self._of_positives, weights, counts.sums)
        if counts.lowest is None:
            return counts
        lowest, scores = _in_one_dtype(counts.lowest, scores)
        np.minimum.at(lowest, (slots + 1) >> 1, scores)  # a tie is above all of the next gap
        return GapCounts(counts.sums, lowest)

    def _merges(self, scores: Array, counts: GapCounts) -> bool:
        """Sorting a batch and reading all the pivots in order is thrice as quick as searching."""
        pivots = self._pivots.values
        dtypes = {own.dtype.char for own in (scores, pivots, counts.lowest) if own is not None}
        is_large = len(scores) * _PIVOTS_PER_ROW >= len(pivots)
        return self._width == 1 and dtypes in ({"f"}, {"d"}) and is_large

    def tables(self, counts: GapCounts) -> tuple[list[Points | Stack], list[Stack]]:
        """Return the groups' tables as `Thresholds` lays them out, and any squared weights."""
        if isinstance(self._pivots, _Sorted):
            self._pivots.indexes.clear()
        starts = 2 * self._pivots.starts
        rows = counts.sums.sum() if self._width == 1 else starts[-1]
        by_group = isinstance(self._pivots, _SortedByGroup)
        stacked = by_group and rows < self.groups * sizes.STACKED_GROUP_ROWS
        stacks = [
            self._stacks(counts, starts[first : stop + 1])
            for first, stop in self._ranges(starts, stacked)
        ]
        del counts  # the caller has let go too, so the running totals can take their memory
        tables = [own[0] if stacked else own[0].tables()[0] for own in stacks]
        return tables, [own[1] for own in stacks if self._width == 3]

    def _ranges(self, starts: Array, stacked: bool) -> Iterator[tuple[int, int]]:
        if not stacked:
            return pairwise(range(self.groups + 1))
        cuts = starts[:-1].searchsorted(np.arange(0, starts[-1], 2 * sizes.STACK_ROWS))
        return pairwise(sorted({0, *cuts.tolist(), self.groups}))

    def _stacks(self, counts: GapCounts, starts: Array) -> list[Stack]:
        """Return the groups between these slots, and then any squared weights."""
        filled = 0
        blocks = threads.blocks(int(starts[-1] - starts[0]), sizes.CACHE_ROWS + 1)
        slots = [range(starts[0], starts[-1])[at] for at in blocks]
        size = sum(len(_used(counts.sums, own)) for own in slots)
        like = self._pivots.values if counts.lowest is None else counts.lowest
        thresholds = np.zeros(size, like.dtype)
        steps = np.empty((2, 1 + (self._width == 3), size), counts.sums.dtype)
        codes = np.broadcast_to(np.int64(0), size) if len(starts) == 2 else np.empty(size, np.int64)
        for own in slots:
            used = _used(counts.sums, own)
            at = slice(filled, filled := filled + len(used))
            pivots, tied = used >> 1, used & 1
            of_pivots = counts.sums[2, pivots] * tied[:, None]
            for side, sums in zip(steps, (of_pivots, counts.sums[tied, pivots]), strict=True):
                side[0, at] = sums[:, 0] + sums[:, 1] if self._width > 1 else sums[:, 0]
                side[1:, at] = sums[:, -1]
            if len(self._pivots.values):
                thresholds[at] = self._pivots.values.take(pivots, mode="clip")
            if counts.lowest is not None:
                np.copyto(thresholds[at], counts.lowest[pivots], where=tied == 0)
            if len(starts) > 2:
                codes[at] = starts.searchsorted(used, "right") - 1
        if thresholds.dtype.kind == "f":
            thresholds[thresholds == 0] = 0  # -0.0 becomes 0.0, whichever came first
        sides = zip(*(steps if self._of_positives else steps[::-1]), strict=True)
        return [Stack(len(starts) - 1, codes, thresholds, *both) for both in sides]


def against_positives(rows: Rows, cut: Any) -> Points:
    """Make both passes over unweighted rows that are at hand, and so need no checksum."""
    between = Gaps(rows.scores[rows.positive], None, 1, True, 1, cut)
    (points,), _ = between.tables(between.count(between.empty(), rows, None))
    assert isinstance(points, Points)
    return points


class _Sorted:
    """Distinct scores, descending, with an index for each dtype that they are compared in."""

    def __init__(self, scores: Array) -> None:
        self.values = distinct_scores(scores)
        self.starts = np.array([0, len(self.values) + 1])  # the last gap has an entry too
        self.indexes: dict[np.dtype[Any], gaps.Pivots] = {}

    def find(self, scores: Array, codes: Array | None = None) -> Array:
        """Return each score's slot. No score is NaN."""
        if (index := self.indexes.get(scores.dtype)) is None:
            pivots, scores = _in_one_dtype(self.values, scores)
            if not (len(pivots) and scores.dtype.kind in "biuf" and scores.itemsize <= 8):
                slots = 2 * len(pivots) - pivots[::-1].searchsorted(scores, "left").astype(np.int64)
                return slots - pivots[::-1].searchsorted(scores, "right")
            if (index := self.indexes.get(scores.dtype)) is None:
                index = self.indexes[scores.dtype] = gaps.index_pivots(pivots)
        return gaps.find_slots(index, rankable(scores)[0])

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"indexes": {}}  # they are quicker to make again than to send


class _SortedByGroup:
    """Each group's distinct scores, descending, and then a spare entry for its last gap."""

    def __init__(self, scores: Array, codes: Array, groups: int) -> None:
        scores, codes = distinct_by_group(scores, codes, groups)
        self.starts = running_total(np.bincount(codes, minlength=groups).astype(np.int64) + 1)
        places = codes + np.arange(len(codes))
        # Unless the scores are floats, a slot among all groups' pivots is searched for instead.
        self._ranks = None if scores.dtype.char in "fd" else _Sorted(scores)
        keys = scores if self._ranks is None else -self._ranks.find(scores).astype(np.float64)
        self.values = self._keys = np.full(self.starts[-1], np.nan, keys.dtype)
        self._keys[places] = keys
        if self._ranks is not None:
            self.values = np.zeros(self.starts[-1], scores.dtype)
            self.values[places] = scores

    def find(self, scores: Array, codes: Array | None) -> Array:
        assert codes is not None
        if self._ranks is not None:
            scores = -self._ranks.find(scores)
        elif comparable(self._keys[:0], scores)[1].dtype == object:
            raise ValueError(
                "Some batches hold floats, and others scores that no float holds exactly. By "
                "group, give all of them one dtype."
            )
        keys = np.asarray(scores, self._keys.dtype)
        return gaps.find_slots_by_group(self._keys, self.starts, keys, codes)


def distinct_by_group(scores: Array, codes: Array, groups: int) -> tuple[Array, Array]:
    """Return each group's scores once, the highest first, and the group of each."""
    if not len(scores):
        return scores, codes
    ranks, levels = rankable(scores)
    stacks = count_stacks(Rows(np.ones(len(ranks), np.bool_), ranks, None, levels), codes, groups)
    lengths = np.concatenate([np.diff(stack.starts) for stack in stacks])
    scores = np.concatenate([stack.thresholds for stack in stacks])
    return scores, np.arange(groups, dtype=np.int64).repeat(lengths)


def distinct_scores(scores: Array) -> Array:
    """Return each score once, the highest first."""
    descending = np.sort(scores)[::-1]  # the engine would also count them, in thrice the memory
    fresh = np.ones(len(scores), np.bool_)
    fresh[1:] = descending[1:] != descending[:-1]
    return descending[fresh]


def _in_one_dtype(first: Array, second: Array) -> tuple[Array, Array]:
    first, second = comparable(first, second)
    dtype = np.result_type(first, second)
    return np.asarray(first, dtype), np.asarray(second, dtype)


def _used(sums: Array, slots: range) -> Array:
    """Return those of the slots that have rows."""
    first = slots.start >> 1
    gap, tie, own = sums[:, first : (slots.stop + 1) >> 1, 0] > 0
    used = 2 * first + np.flatnonzero(np.column_stack([gap, tie | own]))
    return used[slice(*used.searchsorted([slots.start, slots.stop]))]
