"""The counts of many small groups end to end, so that one array operation serves them all."""

import math
from collections.abc import Callable
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from tpfp._counts import interpolated
from tpfp._counts.cells import Outcomes
from tpfp._counts.criteria import CRITERIA
from tpfp._counts.decisions import read_limits
from tpfp._counts.search import Limit
from tpfp._counts.sums import NO_POINTS
from tpfp._kernels.counts import points_from_steps, steps_of
from tpfp._kernels.labels import sum_by
from tpfp._kernels.lists import best_rows, rows_by_list, totals_before
from tpfp._kernels.types import Points, Rows
from tpfp._runtime import sizes, threads
from tpfp._runtime.arrays import Array


class Stack(NamedTuple):
    """A *step* is a distinct score of a group. They come by group, and descend within each."""

    groups: int
    owners: Array  # each step's group
    thresholds: Array
    up: Array  # each step's positives, or their weight
    across: Array  # and its negatives

    @classmethod
    def of(cls, counts: "Points | Stack") -> "Stack":
        if isinstance(counts, Stack):
            return counts
        owners = np.zeros(len(counts.thresholds), np.int64)
        return cls(1, owners, counts.thresholds, *steps_of(counts))

    @property
    def starts(self) -> Array:
        return self.owners.searchsorted(np.arange(self.groups + 1))

    def total(self, by_step: Array) -> Array:
        return sum_by(self.owners, by_step, self.groups)

    def highest(self, by_step: Array) -> Array:
        found = np.where(np.diff(self.starts), 0, math.nan)
        np.maximum.at(found, self.owners, by_step)
        return found

    def before(self, by_step: Array, backward: bool = False) -> Array:
        return totals_before(by_step, self.starts, backward)

    def outcomes(self) -> Outcomes:
        """Return those of the cut below each step."""
        tp, fp = (self.before(steps) + steps for steps in (self.up, self.across))
        return Outcomes(tp, fp, self.before(self.up, True), self.before(self.across, True))

    def tables(self) -> list[Points]:
        columns = self.thresholds, self.up, self.across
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
        owners, ordered = np.arange(len(own) - 1).repeat(np.diff(own)), scores[order]
        fresh = np.ones(len(order), np.bool_)
        fresh[1:] = (ordered[1:] != ordered[:-1]) | (owners[1:] != owners[:-1])
        firsts, flags = np.flatnonzero(fresh), positive[order]
        amounts = np.ones(len(order), np.int64) if weights is None else weights[order]
        up, across = (np.add.reduceat(amounts * side, firsts) for side in (flags, ~flags))
        thresholds = ordered[firsts] if rows.levels is None else rows.levels[ordered[firsts]]
        return Stack(len(own) - 1, owners[firsts], thresholds, up, across)

    cuts = starts.searchsorted(np.arange(0, len(scores), sizes.STACK_ROWS))
    return threads.each(count, pairwise(sorted({0, *cuts.tolist(), groups})), len(scores))


def or_stacked(
    of_points: Callable[..., Any], of_stack: Callable[..., Array] | None
) -> Callable[..., Any]:
    """Return a function of either. Without `of_stack`, it takes the groups in turn."""

    def function(counts: Points | Stack, *number: Any) -> Any:
        if isinstance(counts, Points):
            return of_points(counts, *number) if len(counts.thresholds) else math.nan
        if of_stack is None:
            return [function(points, *number) for points in counts.tables()]
        with np.errstate(all="ignore"):
            return of_stack(counts, *number)

    return function


def ks(stack: Stack) -> Array:
    return stack.highest(np.abs(CRITERIA["youden"].rounded(stack.outcomes())))


def recall_at_fpr(stack: Stack, max_fpr: float) -> Array:
    recalls = _highest_recall(stack, *read_limits(max_fpr))
    return np.where(stack.total(stack.across) > 0, recalls, math.nan)


def recall_at_precision(stack: Stack, least: float) -> Array:
    return _highest_recall(stack, *read_limits(None, least))


def _highest_recall(stack: Stack, limit: Limit) -> Array:
    outcomes = stack.outcomes()
    within = limit.margin(outcomes, weighted=stack.up.dtype.kind == "f") >= 0
    return stack.highest(CRITERIA["recall"].rounded(outcomes) * within)


def pr_auc(stack: Stack) -> Array:
    _, owners, _, up, across = stack
    precisions = interpolated.mean_precisions(stack.before(up), stack.before(across), up, across)
    gains = up / stack.total(up)[owners]
    areas = stack.total(np.where(up > 0, gains * precisions, 0))
    return np.asarray(np.minimum(1, areas / stack.total(gains)))


def standardized_partial_auc(stack: Stack, max_fpr: float) -> Array:
    positives, negatives = stack.total(stack.up), stack.total(stack.across)
    up, across = stack.up / positives[stack.owners], stack.across / negatives[stack.owners]
    fpr = stack.before(stack.across) / negatives[stack.owners]
    widths = np.clip(max_fpr - fpr, 0, across)
    heights = stack.before(up) + np.where(widths > 0, up * (widths / across) / 2, 0)
    shares = widths / max_fpr
    filled = np.minimum(1, stack.total(shares * heights) / stack.total(shares))
    return np.asarray(interpolated.standardize(1 - filled, 1 - max_fpr / 2))
