"""The metrics of the scores' order.

Each has a formula for one table of counts, and one for a stack of many small groups' tables.
Between two thresholds, TP and FP grow linearly.
"""

import math
import operator
from bisect import bisect_left, bisect_right
from collections.abc import Callable
from functools import partial
from operator import attrgetter
from typing import Any, Literal

import numpy as np

from tpfp._inputs.messages import NO_POSITIVES, ONE_CLASS
from tpfp._inputs.options import read_number
from tpfp._inputs.reader import plain_area_of
from tpfp._kernels import areas, engine
from tpfp._kernels.counts import steps_of
from tpfp._kernels.groups import GroupAreas, areas_of_steps
from tpfp._kernels.resample import bootstrap
from tpfp._kernels.resample.influence import Influence, of_average_precision, of_roc_auc
from tpfp._kernels.types import Points
from tpfp._runtime import threads
from tpfp._runtime.arrays import Array
from tpfp._summaries import Outcomes, Stack, Thresholds
from tpfp._summaries.points import corners, counts_at, outcomes_by_cut
from tpfp._table.confusion import FPR, PRECISION, RECALL, share, youden
from tpfp._table.metric import HIGHER, LOWER, SHARE, SIGNED, Area, Criterion, Entry
from tpfp._table.search import Limit, best_cut, read_limits

_read_share = partial(read_number, low=0, high=1)


def _pr_auc(points: Points) -> float:
    """Integrate precision over recall, in closed form; NaN without positives."""
    if not points.tp[-1]:
        return math.nan
    if points.steps is None:
        cuts = corners(points.tp, points.fp)
        points = Points(points.thresholds[cuts[1:] - 1], points.tp[cuts], points.fp[cuts])

    def integrate(at: slice) -> tuple[float, float]:
        positives, negatives = steps_of(points, at.start, at.stop)
        rises = np.flatnonzero(positives)
        tp, fp, positives = points.tp[at][rises], points.fp[at][rises], positives[rises]
        gain = positives / points.tp[-1]
        return (gain * _mean_precisions(tp, fp, positives, negatives[rises])).sum(), gain.sum()

    area, recall = map(
        math.fsum, zip(*threads.stream(integrate, len(points.thresholds)), strict=True)
    )
    return min(1.0, area / recall)


def _mean_precisions(tp: Array, fp: Array, positives: Array, negatives: Array) -> Array:
    """Return the mean precision along each step, given the counts before it and its own.

    Precision moves from its value before the step toward the step's own. Its mean gives the former
    the share log(1 + u) / u, where u is the step's rows over the rows before.
    """
    before, step = tp + fp, positives + negatives
    with np.errstate(all="ignore"):  # nothing comes before the first step
        growth, own = np.maximum(step / before, np.finfo(np.float64).tiny), positives / step
        pull = (tp / before - own) * (np.log1p(growth) / growth)
    return np.asarray(own + np.where(np.isinf(growth), 0, pull))


def _stacked_pr_auc(stack: Stack) -> Array:
    _, codes, _, positives, negatives = stack = stack.at_corners()
    before = stack.before(positives), stack.before(negatives)
    precisions = _mean_precisions(*before, positives, negatives)
    gains = positives / stack.total(positives)[codes]
    areas = stack.total(np.where(positives > 0, gains * precisions, 0))
    return np.asarray(np.minimum(1, areas / stack.total(gains)))


def break_even(points: Points) -> float:
    """Return the recall where as many rows are called positive as are; NaN without positives."""
    tp, fp, total = points.tp, points.fp, points.tp.item(-1)
    if not total:
        return math.nan
    step = bisect_left(range(len(tp)), total, key=lambda i: tp.item(i) + fp.item(i)) - 1
    positives, negatives = (steps.item() for steps in steps_of(points, step, step + 1))
    taken = total - tp.item(step) - fp.item(step)
    return float(min(1.0, (tp.item(step) + taken * (positives / (positives + negatives))) / total))


def _ks(points: Points) -> float:
    thresholds, tp, fp, steps = points
    if not (tp[-1] and fp[-1]):
        return math.nan
    if steps is None and tp.item(-1) * fp.item(-1) < 1 << 63:
        return areas.widest_gap(points)  # ten times as fast as the search
    swapped = Points(thresholds, fp, tp, steps and (steps[1], steps[0]))
    return max(_highest(side, Criterion(youden, signed=True), []) for side in (points, swapped))


def _stacked_ks(stack: Stack) -> Array:
    return stack.highest(np.abs(youden(stack.outcomes())))


def partial_auc(
    points: Points, axis: Literal["fpr", "tpr"], low: float, high: float, standardized: bool
) -> float:
    """Return the area under the ROC curve over a range of FPR, or right of it over one of TPR.

    It is NaN for one class.
    """
    if not (points.tp[-1] and points.fp[-1]):
        return math.nan
    if axis == "fpr":
        filled = _mean_rate(points.fp, points.tp, low, high)
        missed, missed_by_chance = 1 - filled, ((1 - low) + (1 - high)) / 2
    else:
        missed, missed_by_chance = _mean_rate(points.tp, points.fp, low, high), (low + high) / 2
        filled = 1 - missed
    return float(_standardize(missed, missed_by_chance)) if standardized else filled * (high - low)


def _standardize(missed: Any, missed_by_chance: float) -> Any:
    """Put an area on McClish's scale, which has chance at 0.5 and perfection at 1."""
    return 1 - missed / missed_by_chance / 2


def _standardized_partial_auc(points: Points, max_fpr: float) -> float:
    return partial_auc(points, "fpr", 0.0, max_fpr, standardized=True)


def _mean_rate(along: Array, heights: Array, low: float, high: float) -> float:
    """Return the mean of one class's rate while the other's runs from `low` to `high`."""
    first = bisect_right(along, low, key=lambda count: count / along[-1]) - 1
    last = bisect_left(along, high, key=lambda count: count / along[-1])
    xs, ys = along[first : last + 1], heights[first : last + 1]
    if along.dtype.kind == "i":
        cuts = corners(xs, ys)
        xs, ys = xs[cuts], ys[cuts]

    def integrate(at: slice) -> tuple[float, float]:
        x, y = xs[at.start : at.stop + 1] / along[-1], ys[at.start : at.stop + 1] / heights[-1]
        for end, inner, limit in ((0, 1, max(low, x[0])), (-1, -2, min(high, x[-1]))):
            if limit != x[end]:  # keep the part of this step that is in the range
                y[end] = y[inner] + (y[end] - y[inner]) * ((limit - x[inner]) / (x[end] - x[inner]))
                x[end] = limit
        widths = np.diff(x) / (high - low)
        return (widths * (y[:-1] + y[1:])).sum() / 2, widths.sum()

    area, width = map(math.fsum, zip(*threads.stream(integrate, len(xs) - 1), strict=True))
    return min(1.0, area / width)


def _stacked_partial_auc(stack: Stack, max_fpr: float) -> Array:
    stack = stack.at_corners()
    negatives = stack.total(stack.negatives)[stack.codes]
    tpr_steps = stack.positives / stack.total(stack.positives)[stack.codes]
    fpr_steps = stack.negatives / negatives
    widths = np.clip(max_fpr - stack.before(stack.negatives) / negatives, 0, fpr_steps)
    heights = stack.before(tpr_steps) + np.where(
        widths > 0, tpr_steps * (widths / fpr_steps) / 2, 0
    )
    shares = widths / max_fpr
    filled = np.minimum(1, stack.total(shares * heights) / stack.total(shares))
    return np.asarray(_standardize(1 - filled, 1 - max_fpr / 2))


def _read_max_fpr(name: str, given: float) -> float:
    if not _read_share(name, given):
        raise ValueError(f"{name} must be above 0, or there is no area to measure.")
    return float(given)


def _recall_at_fpr(points: Points, max_fpr: float) -> float:
    if not (points.tp[-1] and points.fp[-1]):
        return math.nan
    return _highest(points, Criterion(RECALL), read_limits(max_fpr))


def _stacked_recall_at_fpr(stack: Stack, max_fpr: float) -> Array:
    recalls = _stacked_highest_recall(stack, *read_limits(max_fpr))
    return np.where(stack.total(stack.negatives) > 0, recalls, math.nan)


def _recall_at_precision(points: Points, least: float) -> float:
    if not points.tp[-1]:
        return math.nan
    return _highest(points, Criterion(RECALL), read_limits(None, least))


def _stacked_recall_at_precision(stack: Stack, least: float) -> Array:
    return _stacked_highest_recall(stack, *read_limits(None, least))


def _fpr_at_recall(points: Points, least: float) -> float:
    if not (points.tp[-1] and points.fp[-1]):
        return math.nan
    return abs(_highest(points, Criterion(FPR).negated(), read_limits(None, None, least)))


def _stacked_fpr_at_recall(stack: Stack, least: float) -> Array:
    lowest = np.abs(_stacked_best(stack, lambda outcomes: -FPR(outcomes), least))
    return np.asarray(lowest * (least > 0))  # predicting nothing reaches a recall of 0


def _precision_at_recall(points: Points, least: float) -> float:
    if not points.tp[-1]:
        return math.nan
    return _highest(points, Criterion(PRECISION), read_limits(None, None, least))


def _stacked_best(stack: Stack, rate: Callable[[Outcomes], Array], least_recall: float) -> Array:
    outcomes, (limit,) = stack.outcomes(), read_limits(None, None, least_recall)
    within = limit.margin(outcomes, weighted=stack.positives.dtype.kind == "f") >= 0
    best = stack.highest(np.where(within, rate(outcomes), -math.inf))
    return np.where(stack.total(stack.positives) > 0, best, math.nan)


def _eer(points: Points) -> float:
    if not (points.tp[-1] and points.fp[-1]):
        return math.nan
    outcomes_at = outcomes_by_cut(points)

    def rates(cut: int) -> tuple[Array, Array]:
        return _error_rates(outcomes_at(slice(cut, cut + 1)))

    cut = bisect_left(range(len(points.tp)), True, key=lambda at: operator.ge(*rates(at)).item())
    return float(_crossing(rates(cut - 1), rates(cut)).item())


def _stacked_eer(stack: Stack) -> Array:
    fpr, miss = _error_rates(stack.outcomes())
    is_first = np.diff(stack.codes, prepend=-1) > 0
    before = np.where(is_first, 0, np.roll(fpr, 1)), np.where(is_first, 1, np.roll(miss, 1))
    crosses = (before[0] < before[1]) & (fpr >= miss)
    found = stack.highest(np.where(crosses, _crossing(before, (fpr, miss)), -math.inf))
    return np.where(found >= 0, found, math.nan)


def _error_rates(outcomes: Outcomes) -> tuple[Array, Array]:
    return FPR(outcomes), share(outcomes.fn, outcomes.tp)


def _crossing(before: tuple[Array, Array], after: tuple[Array, Array]) -> Array:
    """Return the FPR where it meets the miss rate, between two points that have both."""
    ahead, behind = before[1] - before[0], after[0] - after[1]
    between = (before[0] * behind + after[0] * ahead) / (ahead + behind)
    # A rate that stays the same is the answer, however long the step is.
    between = np.where(before[1] == after[1], after[1], between)
    return np.where(before[0] == after[0], after[0], between)


def _gini(auc: Any) -> Any:
    return 2 * auc - 1


def _gini_influence(*arguments: Any) -> Influence:
    found = of_roc_auc(*arguments)
    return found._replace(values=_gini(found.values), influence=2 * found.influence)


def _highest(points: Points, criterion: Criterion, limits: list[Limit]) -> float:
    cut = best_cut(points, criterion, limits)
    return 0.0 if cut is None else criterion.value(counts_at(points, cut))


def _stacked_highest_recall(stack: Stack, limit: Limit) -> Array:
    outcomes = stack.outcomes()
    within = limit.margin(outcomes, weighted=stack.positives.dtype.kind == "f") >= 0
    return stack.highest(RECALL(outcomes) * within)


def _stacked_areas(stack: Stack) -> GroupAreas:
    return areas_of_steps(stack.starts, stack.positives, stack.negatives)


def _average_precision_of_groups(found: GroupAreas) -> Array:
    """Where every row is positive, so is every precision 1."""
    return np.where(found.positives > 0, np.nan_to_num(found.average_precision, nan=1), np.nan)


def _of_order(
    name: str,
    of_points: Callable[..., float],
    of_stack: Callable[..., Array],
    **fields: Any,
) -> Entry:
    def function(counts: Points | Stack, *number: Any) -> Any:
        if isinstance(counts, Points):
            return of_points(counts, *number) if len(counts.thresholds) else math.nan
        with np.errstate(all="ignore"):
            return of_stack(counts, *number)

    usual = Entry(name, Thresholds(), function, HIGHER, SHARE, "", ONE_CLASS, pivots="rarer")
    return usual._replace(classes="macro by default", **fields)


ENTRIES = [
    _of_order(
        "roc_auc",
        areas.roc_auc,
        lambda stack: _stacked_areas(stack).roc_auc,
        about="The chance that a positive outscores a negative, a tie counting half",
        title="ROC AUC",
        area=Area(engine.roc_auc, attrgetter("roc_auc"), partial(plain_area_of, False), of_roc_auc),
        compiled=bootstrap.ROC_AUC,
    ),
    _of_order(
        "average_precision",
        areas.average_precision,
        lambda stack: _average_precision_of_groups(_stacked_areas(stack)),
        about="The mean precision at the positives' scores",
        undefined_when=NO_POSITIVES,
        title="Average precision",
        pivots="positives",  # their ties with each other matter too
        area=Area(
            engine.average_precision,
            _average_precision_of_groups,
            partial(plain_area_of, True),
            of_average_precision,
        ),
        compiled=bootstrap.AVERAGE_PRECISION,
    ),
    _of_order(
        "pr_auc",
        _pr_auc,
        _stacked_pr_auc,
        about="The area under the interpolated precision-recall curve",
        undefined_when=NO_POSITIVES,
        title="PR AUC",
    ),
    _of_order(
        "ks", _ks, _stacked_ks, about="The widest gap between TPR and FPR", title="The KS statistic"
    ),
    _of_order(
        "partial_auc@0.1",
        _standardized_partial_auc,
        _stacked_partial_auc,
        about="The ROC AUC up to this FPR, scaled so that chance is 0.5",
        title="ROC AUC",
        number=_read_max_fpr,
        range=(-math.inf, 1.0),
    ),
    _of_order(
        "recall_at_fpr@0.01",
        _recall_at_fpr,
        _stacked_recall_at_fpr,
        about="The highest recall within this FPR",
        number=_read_share,
        compiled=bootstrap.RECALL,
    ),
    _of_order(
        "recall_at_precision@0.9",
        _recall_at_precision,
        _stacked_recall_at_precision,
        about="The highest recall with at least this precision; 0 if none reaches it",
        undefined_when=NO_POSITIVES,
        number=_read_share,
    ),
    _of_order(
        "fpr_at_recall@0.95",
        _fpr_at_recall,
        _stacked_fpr_at_recall,
        about="The lowest FPR among the thresholds that reach this recall",
        higher_is_better=LOWER,
        number=_read_share,
    ),
    _of_order(
        "precision_at_recall@0.9",
        _precision_at_recall,
        lambda stack, least: _stacked_best(stack, PRECISION, least),
        about="The highest precision among the thresholds that reach this recall",
        undefined_when=NO_POSITIVES,
        number=_read_share,
    ),
    _of_order(
        "eer",
        _eer,
        _stacked_eer,
        about="The equal error rate: the FPR where it equals the miss rate",
        higher_is_better=LOWER,
    ),
    _of_order(
        "gini",
        lambda points: _gini(areas.roc_auc(points)),
        lambda stack: _gini(_stacked_areas(stack).roc_auc),
        about="Twice the ROC AUC, minus 1",
        range=SIGNED,
        area=Area(
            lambda rows: _gini(engine.roc_auc(rows)),
            lambda found: _gini(found.roc_auc),
            lambda *given: _gini(plain_area_of(False, *given)),
            _gini_influence,
        ),
    ),
]
