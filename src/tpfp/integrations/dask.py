"""Exact metrics of Dask arrays and dataframe columns.

Each function computes at once, on the current scheduler. Rows are matched by position, however
the columns are chunked.
"""

from __future__ import annotations

import copy
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial
from itertools import pairwise
from typing import Any

from tpfp._inputs.labels import PositiveRule, named_or_evident, one_of_two, read_pos_label
from tpfp._inputs.messages import needs_extra
from tpfp._inputs.reader import NoRowsError
from tpfp._kernels.counts import add_in_pairs
from tpfp._metrics.named import one_or_all
from tpfp._metrics.ranking import NO_POSITIVES_IS_ZERO
from tpfp._results.confusion_matrix import ConfusionMatrix
from tpfp._results.threshold_counts import ThresholdCounts
from tpfp._streaming import ranges
from tpfp._streaming.accumulators import Accumulator, ConfusionAccumulator
from tpfp._streaming.base import Accumulating
from tpfp._streaming.metric_set import MetricSet
from tpfp._streaming.passes import FirstPlan, Plan, TwoPass
from tpfp._summaries import Thresholds
from tpfp._table import find_metric, select

with needs_extra("dask"):
    import dask.config
    from dask.delayed import delayed

    from tpfp.integrations import _batches
    from tpfp.integrations._chunks import Chunks, aligned_chunks

__all__ = ["average_precision_score", "confusion", "evaluate", "measure", "roc_auc_score"]

_FAN = 16  # a task cuts into, or joins, at most this many pieces
_RARE = 10  # two passes serve a class with at most one distinct score in this many rows
_PIVOTS_PER_CHUNK = 2  # and at most this many for each row of a chunk, as every task counts at all


def measure(
    y_true: Any,
    y_score: Any,
    metrics: str | Iterable[str],
    *,
    sample_weight: Any = None,
    query: Any = None,
    **options: Any,
) -> Any:
    """Return what `tpfp.measure` would: a float for one name, or a dict for a list.

    The options are those of `tpfp.MetricSet`. A metric of the scores' order reads the rows twice if
    a class is rare. Otherwise it gathers every distinct score on one worker, unless
    `max_thresholds` bounds them. With `query`, the rows are first moved between workers, so that
    each query lies whole on one; `whole_queries=True` says that the chunks hold whole queries as
    they are.
    """
    empty = MetricSet(metrics, **options)
    if empty._settings["keep"]:
        raise TypeError("measure returns only numbers. For keep, call confusion or evaluate.")
    given = {"y_true": y_true, "y_score": y_score, "sample_weight": sample_weight, "query": query}
    batches, _ = chunks = _batches.batches_of(given, empty._options)
    selection = select(empty._settings["metrics"], query is not None, options.get("max_thresholds"))
    if any(isinstance(own, Thresholds) and not own.most for own in selection.aggregators):
        settings = empty._settings | {"class_axis": None}
        if job := _in_two_passes(chunks, **settings):
            return one_or_all(metrics, job.result())
    if query is not None and not empty._settings["whole_queries"]:
        cut = partial(delayed(_batches.cut_by_query), count=len(batches))
        batches = _shuffle(batches, cut, _batches.join, 0, len(batches))
    values = _accumulate(empty._empty_copy(class_axis=None, whole_queries=True), batches).result()
    return one_or_all(metrics, values)


def roc_auc_score(
    y_true: Any, y_score: Any, *, sample_weight: Any = None, pos_label: Any = None
) -> float:
    """Return what `tpfp.roc_auc_score` would for two classes. No worker holds all the scores."""
    area = _area("roc_auc", y_true, y_score, sample_weight, pos_label, one_of_two)
    return find_metric("roc_auc").settled(area)


def average_precision_score(
    y_true: Any, y_score: Any, *, sample_weight: Any = None, pos_label: Any = 1
) -> float:
    """Return what `tpfp.average_precision_score` would for two classes, in the same way."""
    rule = one_of_two if pos_label is not None else named_or_evident
    area = _area("average_precision", y_true, y_score, sample_weight, pos_label, rule)
    return find_metric("average_precision").settled(area, NO_POSITIVES_IS_ZERO)


def evaluate(
    y_true: Any,
    y_score: Any,
    *,
    sample_weight: Any = None,
    pos_label: Any = None,
    max_thresholds: int | None = None,
) -> ThresholdCounts:
    """Return what `tpfp.evaluate` would.

    The result has every distinct score, so it must fit in one worker's memory and in yours,
    unless `max_thresholds` bounds it as in `tpfp.Accumulator`.
    """
    empty = Accumulator(pos_label=pos_label, max_thresholds=max_thresholds)
    batches = _named_chunks(y_true=y_true, y_score=y_score, sample_weight=sample_weight).parts
    counts: ThresholdCounts = _accumulate(empty, batches).result()
    return counts


def confusion(
    y_true: Any,
    y_pred: Any,
    *,
    labels: Any = None,
    sample_weight: Any = None,
    pos_label: Any = None,
) -> ConfusionMatrix:
    """Return what `tpfp.confusion` would."""
    empty = ConfusionAccumulator(labels=labels, pos_label=pos_label)
    batches = _named_chunks(y_true=y_true, y_pred=y_pred, sample_weight=sample_weight).parts
    matrix: ConfusionMatrix = _accumulate(empty, batches).result()
    return matrix


def _named_chunks(**columns: Any) -> Chunks:
    chunks, size = aligned_chunks(**columns)
    return Chunks([dict(zip(columns, chunk, strict=False)) for chunk in chunks], size)


def _accumulate(empty: Accumulating, batches: list[Any]) -> Any:
    counted = [delayed(_updated)(empty, batch) for batch in batches]
    return add_in_pairs(delayed(_merged), counted).compute() if counted else empty


def _updated(empty: Any, batch: dict[str, Any]) -> Any:
    accumulator = empty._empty_copy()
    accumulator.update(**batch)
    return accumulator


def _merged(first: Accumulating, second: Accumulating) -> Accumulating:
    return copy.copy(first).merge(second)  # a task may run again, so its inputs must not change


def _in_two_passes(chunks: Chunks, metrics: Any, **settings: Any) -> TwoPass | None:
    """Return None unless a class is rare and the rows are sound. The other routes name a fault."""
    batches, size = chunks
    if not batches:
        return None
    limit = min(size // _RARE, _PIVOTS_PER_CHUNK * size // len(batches))
    trial = TwoPass(metrics, limit=2 * limit // len(batches), **settings).plan
    if delayed(_read)(trial, batches[0]).compute() is None:  # so balanced rows are read but once
        return None
    job = TwoPass(metrics, limit=limit, **settings)
    with suppress(NoRowsError):
        while job.plan is not None:
            plan = delayed(job.plan, traverse=False)
            parts = [delayed(_read)(plan, batch) for batch in batches]
            # The graph holds the pivots, once.
            with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1GB"}):
                if (part := add_in_pairs(delayed(_joined), parts).compute()) is None:
                    return None
            job.finish(part)
        return job
    return None


def _read(plan: Plan, batch: dict[str, Any]) -> Any:
    part = plan.start()
    try:
        part.update(**batch)
    except (ValueError, TypeError):
        if isinstance(plan, FirstPlan):
            return None
        raise  # the rows have changed
    return part


def _joined(first: Any, second: Any) -> Any:
    with suppress(ValueError):
        return first and second and _merged(first, second)
    return None


def _area(
    name: str,
    y_true: Any,
    y_score: Any,
    weight: Any,
    pos_label: Any,
    rule: PositiveRule,
) -> float:
    pos_label = read_pos_label(pos_label)
    if any(length != 1 for length in getattr(y_true, "shape", ())[1:] if isinstance(length, int)):
        raise ValueError(
            f"y_true's shape is {y_true.shape}, but on Dask the areas take one column. Pass each "
            "label's column in turn, or ravel() both arrays to pool all cells."
        )
    rows = _named_chunks(y_true=y_true, y_score=y_score, sample_weight=weight)
    job = _in_two_passes(rows, name, pos_label=pos_label)
    if job is not None and len(job.metric_set._totals()[0].seen) == 2:
        return float(job.by_group()[name][0])
    batches = rows.parts or [{"y_true": [], "y_score": []}]
    chunks = [delayed(ranges.count_chunk)(**batch) for batch in batches]
    samples = [*map(delayed(ranges.sample_chunk), chunks)]
    plan = delayed(ranges.plan_ranges)(samples, pos_label, rule)
    runs = [delayed(ranges.orient)(chunk, plan) for chunk in chunks]
    runs = _shuffle(runs, partial(delayed(ranges.cut), plan=plan), ranges.join, 0, len(runs))
    above = delayed(ranges.offsets)([*map(delayed(ranges.totals), runs)])
    share = ranges.roc_auc_share if name == "roc_auc" else ranges.average_precision_share
    shares = [delayed(share)(run, above, number) for number, run in enumerate(runs)]
    return float(delayed(ranges.add_shares)(shares).compute())


def _shuffle(runs: Sequence[Any], cut: Any, join: Any, first: int, stop: int) -> list[Any]:
    """Turn runs whose rows belong to the ranges `first` to `stop` into one run for each range.

    Going in stages keeps the number of tasks at n log n rather than n squared.
    """
    if stop - first <= 1:
        return list(runs)
    ways = min(_FAN, stop - first)
    edges = [first + (stop - first) * way // ways for way in range(ways + 1)]
    cuts = [cut(run, at=edges[1:-1]) for run in runs]
    shuffled = []
    for way, (low, high) in enumerate(pairwise(edges)):
        groups = (cuts[group :: high - low] for group in range(high - low))
        joined = [delayed(join)([pieces[way] for pieces in group]) for group in groups]
        shuffled += _shuffle(joined, cut, join, low, high)
    return shuffled
