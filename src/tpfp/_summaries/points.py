"""Counts by threshold: how they add, what lies at a cut, and many small groups' counts at once.

Cut `i` calls the `i` highest distinct scores positive.
"""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from tpfp._inputs.columns import MAX_WEIGHT
from tpfp._inputs.exact import comparable
from tpfp._kernels import engine
from tpfp._kernels.counts import add_in_pairs, merge, points_from_steps, remainders, steps_of
from tpfp._kernels.labels import sum_by
from tpfp._kernels.lists import rows_by_list, totals_before
from tpfp._kernels.sums import running_total
from tpfp._kernels.top_rows import best_rows
from tpfp._kernels.types import Points, Rows
from tpfp._runtime import sizes, threads
from tpfp._runtime.arrays import Array, compiles
from tpfp._summaries.aggregator import require_total
from tpfp._summaries.cells import Outcomes

NO_POINTS = Points(np.empty(0), np.zeros(1, np.int64), np.zeros(1, np.int64))
_FEW_TABLES, _ROWS_PER_THRESHOLD = 16, 4


def add_all(tables: Sequence[Points]) -> Points:
    """Add any number of tables. Many are quicker to count again, as rows, than to merge."""
    (dtype, weighted), *others = {(t.thresholds.dtype, t.steps is not None) for t in tables}
    size = sum(len(table.thresholds) for table in tables)
    total = sum(table.tp.item(-1) + table.fp.item(-1) for table in tables)
    recountable = 0 < total <= (MAX_WEIGHT if weighted else _ROWS_PER_THRESHOLD * size)
    if others or not (recountable and compiles(dtype)) or len(tables) <= _FEW_TABLES:
        return add_in_pairs(add_points, tables)
    scores = np.concatenate([table.thresholds for table in tables])
    sides = [*map(np.concatenate, zip(*map(steps_of, tables), strict=True))]
    parts = [scores[side > 0] if weighted else scores.repeat(side) for side in sides]
    weights = np.concatenate([side[side > 0] for side in sides]) if weighted else None
    positive = np.array([True, False]).repeat([*map(len, parts)])
    return engine.count(Rows(positive, np.concatenate(parts), weights))


def add_points(first: Points, second: Points) -> Points:
    if not (len(first.thresholds) and len(second.thresholds)):
        return first if len(first.thresholds) else second
    require_total(first.tp.item(-1) + first.fp.item(-1) + second.tp.item(-1) + second.fp.item(-1))
    if first.thresholds.dtype == second.thresholds.dtype:
        return merge(first, second)
    one, other = comparable(first.thresholds, second.thresholds)
    dtype = np.result_type(one, other)
    return merge(
        first._replace(thresholds=np.asarray(one, dtype)),
        second._replace(thresholds=np.asarray(other, dtype)),
    )


def counts_at(points: Points, cut: int) -> tuple[Any, Any, Any, Any]:
    """Return TP, FP, FN and TN as Python numbers."""
    tp, fp = points.tp.item(cut), points.fp.item(cut)
    if points.steps is None:
        return tp, fp, points.tp.item(-1) - tp, points.fp.item(-1) - fp
    fn, tn = (weights[cut:].sum().item() for weights in points.steps)
    return tp, fp, fn, tn


def outcomes_by_cut(points: Points) -> Callable[[Array | slice], Outcomes]:
    """Return a function that looks up many cuts at once."""
    _, tp, fp, steps = points
    if steps is None:
        return lambda at: Outcomes(tp[at], fp[at], tp[-1] - tp[at], fp[-1] - fp[at])
    fn, tn = remainders(points)  # subtracting from the totals would lose light rows
    return lambda at: Outcomes(tp[at], fp[at], fn[at], tn[at])


def corners(tp: Array, fp: Array) -> Array:
    """Return the cuts where the ROC curve may turn, and its ends. The counts are integers.

    A float sum over these alone has the same bits for the full table and for that of `Gaps`.
    """
    turns = np.ones(len(tp), np.bool_)
    turns[1:-1] = (tp[2:] != tp[:-2]) & (fp[2:] != fp[:-2])
    return np.flatnonzero(turns)


class Stack(NamedTuple):
    """The counts of many groups end to end, so that one array operation serves them all.

    There is a step for each distinct score of a group. They descend within each group.
    """

    groups: int
    codes: Array  # each step's group
    thresholds: Array
    positives: Array  # at each step; or their weight
    negatives: Array

    @classmethod
    def of(cls, counts: "Points | Stack") -> "Stack":
        if isinstance(counts, Stack):
            return counts
        codes = np.zeros(len(counts.thresholds), np.int64)
        return cls(1, codes, counts.thresholds, *steps_of(counts))

    @property
    def starts(self) -> Array:
        return self.codes.searchsorted(np.arange(self.groups + 1))

    def total(self, by_step: Array) -> Array:
        return sum_by(self.codes, by_step, self.groups)

    def highest(self, by_step: Array) -> Array:
        found = np.where(np.diff(self.starts), -math.inf, math.nan)
        np.maximum.at(found, self.codes, by_step)
        return found

    def before(self, by_step: Array, backward: bool = False) -> Array:
        return totals_before(by_step, self.starts, backward)

    def outcomes(self) -> Outcomes:
        """Return those of the cut below each step."""
        tp, fp = (self.before(steps) + steps for steps in (self.positives, self.negatives))
        return Outcomes(
            tp, fp, self.before(self.positives, True), self.before(self.negatives, True)
        )

    def at_corners(self) -> "Stack":
        """Join the unweighted steps between two `corners` of a group."""
        if self.positives.dtype.kind == "f":
            return self
        tp, fp = running_total(self.positives), running_total(self.negatives)
        kept = np.zeros(len(tp), np.bool_)
        kept[corners(tp, fp)] = kept[self.starts] = True
        cuts = np.flatnonzero(kept)
        ends = cuts[1:] - 1
        steps = np.diff(tp[cuts]), np.diff(fp[cuts])
        return Stack(self.groups, self.codes[ends], self.thresholds[ends], *steps)

    def tables(self) -> list[Points]:
        columns = self.thresholds, self.positives, self.negatives
        return [
            points_from_steps(*(column[start:stop] for column in columns))
            if start < stop
            else NO_POINTS
            for start, stop in pairwise(self.starts.tolist())
        ]


def count_stacks(rows: Rows, codes: Array, groups: int) -> list[Stack]:
    """Count each group, in stacks that fit in cache."""
    by_group, starts = rows_by_list(codes, groups)
    positive, scores = rows.positive[by_group], rows.scores[by_group]
    weights = None if rows.weights is None else rows.weights[by_group]

    def count(ends: tuple[int, int]) -> Stack:
        own = starts[ends[0] : ends[1] + 1]
        order = own[0] + best_rows(scores[own[0] : own[-1]], own - own[0], None).rows
        codes, ordered = np.arange(len(own) - 1).repeat(np.diff(own)), scores[order]
        fresh = np.ones(len(order), np.bool_)
        fresh[1:] = (ordered[1:] != ordered[:-1]) | (codes[1:] != codes[:-1])
        firsts, flags = np.flatnonzero(fresh), positive[order]
        amounts = np.ones(len(order), np.int64) if weights is None else weights[order]
        positives, negatives = (np.add.reduceat(amounts * side, firsts) for side in (flags, ~flags))
        thresholds = ordered[firsts] if rows.levels is None else rows.levels[ordered[firsts]]
        return Stack(len(own) - 1, codes[firsts], thresholds, positives, negatives)

    cuts = starts.searchsorted(np.arange(0, len(scores), sizes.STACK_ROWS))
    return threads.each(count, pairwise(sorted({0, *cuts.tolist(), groups})), len(scores))
