"""The steps of an exact area over more distinct scores than one machine holds.

Each chunk of rows is counted into a sorted *run*. Samples of the runs give ranges of scores with
about equally many distinct ones. The runs are cut there, each range is joined on its own, and it
needs only the totals of the ranges above it to give its share of the area.
"""

import math
from collections.abc import Sequence
from fractions import Fraction
from functools import reduce
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from tpfp._inputs.batch import Convention
from tpfp._inputs.exact import comparable, concatenate, rankable
from tpfp._inputs.labels import PositiveRule, join_labels, one_of_two
from tpfp._inputs.options import DEFAULTS
from tpfp._inputs.reader import NoRowsError, read
from tpfp._kernels import areas, engine
from tpfp._kernels.counts import narrow_steps, points_from_steps
from tpfp._kernels.types import Points, Rows
from tpfp._runtime.arrays import Array
from tpfp._summaries.aggregator import require_addable
from tpfp._summaries.points import NO_POINTS
from tpfp._summaries.thresholds import count_scores

_SAMPLES = 1024


class Run(NamedTuple):
    """Distinct scores, descending, each with its own counts in the narrowest dtype."""

    scores: Array
    positive: Array
    negative: Array

    def points(self) -> Points:
        return points_from_steps(*self) if len(self.scores) else NO_POINTS


class Chunk(NamedTuple):
    labels: list[Any]  # the last was counted as positive
    run: Run


class Ranges(NamedTuple):
    positive_label: Any
    cuts: Array  # descending; a score that equals one belongs to the range before it


def count_chunk(y_true: Any, y_score: Any, sample_weight: Any = None) -> Chunk:
    labels: list[Any] = []

    def last(present: list[Any], _: Any) -> Any:
        labels.extend(present)
        return one_of_two(present, present[-1])

    convention = Convention(forms=("column",), offers_omit=False, positive_rule=last)
    try:
        points = count_scores(read(y_true, y_score, sample_weight, None, DEFAULTS, convention))
    except NoRowsError:
        points = NO_POINTS
    return Chunk(labels, Run(points.thresholds, *narrow_steps(points)))


def sample_chunk(chunk: Chunk) -> tuple[list[Any], Array, int]:
    """Return the labels, evenly spaced scores, and how many scores each stands for."""
    stride = len(chunk.run.scores) // _SAMPLES + 1
    return chunk.labels, chunk.run.scores[stride // 2 :: stride].copy(), stride


def plan_ranges(
    samples: Sequence[tuple[list[Any], Array, int]], pos_label: Any, rule: PositiveRule
) -> Ranges:
    """Choose as many ranges as there are chunks."""
    if not (filled := [sample for sample in samples if sample[0]]):
        raise NoRowsError("y_true and y_score are empty, or every sample_weight is zero.")
    labels, parts, strides = zip(*filled, strict=True)
    positive_label = rule(reduce(join_labels, labels), pos_label)
    scores = concatenate(parts)
    order = np.argsort(scores, kind="stable")[::-1]
    reach = np.repeat(strides, [*map(len, parts)])[order].cumsum(dtype=np.int64)
    shares = np.arange(1, len(samples)) / len(samples)
    return Ranges(positive_label, scores[order[reach.searchsorted(shares * reach[-1])]])


def orient(chunk: Chunk, plan: Ranges) -> Run:
    scores, last, other = chunk.run
    return (
        Run(scores, last, other)
        if chunk.labels[-1:] == [plan.positive_label]
        else Run(scores, other, last)
    )


def cut(run: Run, plan: Ranges, at: Sequence[int]) -> list[Run]:
    """Cut a run before each of the ranges numbered `at`."""
    scores, cuts = comparable(run.scores, plan.cuts[[number - 1 for number in at]])
    ends = [0, *(len(scores) - scores[::-1].searchsorted(cuts)), len(scores)]
    return [Run(*(column[a:b].copy() for column in run)) for a, b in pairwise(ends)]


def join(runs: Sequence[Run]) -> Run:
    """Sorting the runs' entries as rows is twice as fast as merging them in pairs."""
    if len(filled := [run for run in runs if len(run.scores)]) < 2:
        return (filled or runs)[0]
    scores, positive, negative = map(concatenate, zip(*filled, strict=True))
    exact = positive.dtype.kind != "f"
    if exact and (positive.astype(np.int64) + negative).max() == 1:
        flags, weights = positive > 0, None
    else:  # a row for each class of each entry; counts are far below 2^53
        steps = np.concatenate([positive, negative], dtype=np.float64)
        kept = np.flatnonzero(steps)
        flags, scores, weights = kept < len(scores), scores[kept % len(scores)], steps[kept]
    scores, levels = rankable(scores)
    points = engine.count(Rows(flags, scores, weights, levels))
    if exact and points.steps:
        points = points_from_steps(points.thresholds, *(s.astype(np.int64) for s in points.steps))
    return Run(points.thresholds, *narrow_steps(points))


def totals(run: Run) -> tuple[Any, Any]:
    positives, negatives = (steps.sum().item() for steps in run[1:])
    return positives, negatives


def offsets(range_totals: Sequence[tuple[Any, Any]]) -> Points:
    """Count each range as one threshold, so that `tp[r]` and `fp[r]` lie above range r."""
    steps = np.array(range_totals).T
    steps = steps.astype(np.promote_types(steps.dtype, np.int64), order="C")
    require_addable(*steps)
    return points_from_steps(np.arange(len(range_totals), 0, -1), *steps)


def roc_auc_share(run: Run, above: Points, number: int) -> Fraction | float:
    """Return the share of all pairs that are ranked right and have their negative in this range."""
    points, positives, negatives = run.points(), above.tp.item(-1), above.fp.item(-1)
    if not (positives and negatives):
        return math.nan
    own, own_negatives, before = points.tp.item(-1), points.fp.item(-1), above.tp.item(number)
    if above.steps is None:
        twice_right = areas.twice_concordant_pairs(points) + 2 * before * own_negatives
        return Fraction(twice_right, 2 * positives * negatives)
    within = areas.roc_auc(points) if own and own_negatives else 0.0
    return float(own_negatives / negatives * (before / positives + own / positives * within))


def average_precision_share(run: Run, above: Points, number: int) -> Fraction | float:
    points, positives = run.points(), above.tp.item(-1)
    if not positives:
        return math.nan
    tp, fp = points.tp + above.tp[number], points.fp + above.fp[number]
    return Fraction(*areas.precision_ratio(*areas.sum_precisions(tp, fp, positives), positives))


def add_shares(shares: Sequence[Fraction | float]) -> float:
    return (
        math.nan
        if math.isnan(shares[0])
        else min(1.0, float(sum(Fraction(share) for share in shares)))
    )
