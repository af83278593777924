"""The class totals and both areas of every group, from the same sums as for one group alone.

One counting sort brings each group's rows together, positives first. Then each group is sorted in
cache, or goes to the engine if it is too large for that.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tpfp._kernels import areas, engine
from tpfp._kernels.areas import precision_unit
from tpfp._kernels.areas.from_counts import concordance_of_steps, precision_sum
from tpfp._kernels.areas.from_sorted import allocate_tile, count_rows, weigh_rows
from tpfp._kernels.counts import points_from_steps
from tpfp._kernels.sort import (
    RawRows,
    allocate_payload,
    allocate_scratch,
    bucket_ranges,
    encoding_of,
    key_of,
)
from tpfp._kernels.sums import accumulate, total_of
from tpfp._kernels.types import Rows
from tpfp._runtime import sizes, threads
from tpfp._runtime.arrays import WORDS, Array, for_kernel, index_dtype
from tpfp._runtime.intrinsics import prefetch
from tpfp._runtime.jit import helper, kernel

_COARSE_UNIT = 2.0**-areas.COARSE_BITS
_FINE_UNIT = 2.0**-areas.FINE_BITS
_CACHED_CURSORS = 65_536  # with more, each row misses the cache twice, so both are prefetched
_AHEAD = 16


class Regrouped(NamedTuple):
    """Run `2 * group` has a group's positives and the next its negatives, so no label is kept."""

    scores: Array  # integers that are ordered and tied as the scores were
    weights: Array | None
    starts: Array  # where each run begins; one extra for the end


def regroup(rows: Rows, codes: Array, groups: int) -> Regrouped:
    """Sort the rows into runs. They keep their order within a run, for any number of threads."""
    size = len(codes)
    encoding = encoding_of(rows.scores.dtype)
    bits = rows.scores.view(encoding.bits)
    # Each thread takes one shard of the rows, and has its own cursor for every run.
    shards = threads.blocks(size, -(-size // min(threads.useful_count(size), size // groups or 1)))
    cursors = np.zeros((len(shards), 2 * groups), index_dtype(size))
    scores = np.empty(size, encoding.word)
    starts = np.empty(2 * groups + 1, np.int64)
    weights = None if rows.weights is None else np.empty(size)

    def blocks_of(shard: int) -> Iterator[slice]:
        start, stop = shards[shard].start, shards[shard].stop
        for at in threads.blocks(stop - start, sizes.BLOCK_ROWS):
            yield slice(start + at.start, start + at.stop)

    def count(shard: int) -> None:
        for at in blocks_of(shard):
            _count(for_kernel(codes[at]), for_kernel(rows.positive[at]), cursors[shard])

    def scatter(shard: int) -> None:
        for at in blocks_of(shard):
            _scatter(
                for_kernel(codes[at]), for_kernel(rows.positive[at]), for_kernel(bits[at], WORDS),
                None if rows.weights is None else for_kernel(rows.weights[at]),
                encoding.flip, encoding.magnitude, cursors[shard], scores, weights,
            )  # fmt: skip

    threads.each(count, range(len(shards)), size)
    _prefix_sums(cursors, starts)
    threads.each(scatter, range(len(shards)), size)
    return Regrouped(scores, weights, starts)


@kernel
def _count(codes: Array, positive: Array, counts: Array) -> None:
    """Count the rows of each run: `2 * group` for positives, and the next for negatives."""
    for i in range(len(codes)):
        counts[np.uint64(2 * np.int64(codes[i]) + 1 - positive[i])] += 1


@kernel
def _prefix_sums(cursors: Array, starts: Array) -> None:
    """Replace each shard's count of each run by the position where its first row goes."""
    position = 0
    for run in range(cursors.shape[1]):
        starts[run] = position
        for shard in range(len(cursors)):
            length = int(np.int64(cursors[shard, run]))
            cursors[shard, run] = position
            position += length
    starts[-1] = position


@kernel
def _scatter(
    codes: Array, positive: Array, bits: Array, source_weights: Array | None,
    flip: int, magnitude: int, cursors: Array, scores: Array, weights: Array | None,
) -> None:  # fmt: skip
    """Move each row to its run's cursor, as an integer that sorts as its score does."""
    prefetched = len(codes) - 2 * _AHEAD if len(cursors) > _CACHED_CURSORS else 0
    for i in range(len(codes)):
        if i < prefetched:
            prefetch(cursors, 2 * np.int64(codes[i + 2 * _AHEAD]))
            prefetch(scores, cursors[2 * np.int64(codes[i + _AHEAD]) + 1 - positive[i + _AHEAD]])
        run = np.uint64(2 * np.int64(codes[i]) + 1 - positive[i])
        position = cursors[run]
        cursors[run] += 1
        scores[position] = ~key_of(bits[i], flip, magnitude)
        if weights is not None:
            weights[position] = source_weights[i]  # type: ignore[index]


class GroupAreas(NamedTuple):
    """One entry per group. The areas of a group with one class are NaN."""

    positives: Array
    negatives: Array
    roc_auc: Array
    average_precision: Array


def areas_by_group(rows: Rows, codes: Array, groups: int) -> GroupAreas:
    scores, weights, starts = grouped = regroup(rows, codes, groups)
    size = len(scores)
    lengths = np.diff(starts[::2])
    totals = np.empty((2, groups), np.int64 if weights is None else np.float64)
    result = GroupAreas(totals[0], totals[1], np.full(groups, math.nan), np.full(groups, math.nan))
    most = min(int(lengths.max()), sizes.CACHE_ROWS)
    flags = np.arange(2 * most) < most  # any group's labels are a slice of these

    def in_cache(ranges: Iterator[tuple[int, int]]) -> None:
        buffers = flags, allocate_scratch(most, scores.dtype), allocate_tile(most)
        payload = None if weights is None else allocate_payload(most)
        for group_range in ranges:
            _measure_groups(grouped, group_range, buffers, payload, result)

    def by_engine(group: int) -> None:
        start, split, stop = starts[2 * group : 2 * group + 3]
        positive = np.repeat([True, False], [split - start, stop - split])
        own_weights = None if weights is None else weights[start:stop]
        points = engine.count(Rows(positive, scores[start:stop], own_weights))
        totals[:, group] = points.tp[-1], points.fp[-1]
        if start < split < stop:
            result.roc_auc[group] = areas.roc_auc(points)
            result.average_precision[group] = areas.average_precision(points)

    threads.share(in_cache, bucket_ranges(lengths), size)
    threads.each(by_engine, np.flatnonzero(lengths > most).tolist(), size)
    return result


@kernel
def _measure_groups(
    grouped: Regrouped,
    groups: tuple[int, int],
    buffers: tuple[Array, Array, Array],
    payload: Array | None,
    result: GroupAreas,
) -> None:
    """Fill in `result` for a range of groups, skipping those too large for the buffers."""
    scores = grouped.scores
    starts = grouped.starts
    flags, scratch, tile = buffers
    weights: Array = grouped.weights  # type: ignore[assignment]
    most = len(flags) // 2
    for group in range(groups[0], groups[1]):
        start = starts[2 * group]
        split = starts[2 * group + 1]
        stop = starts[2 * group + 2]
        if stop - start > most:
            continue
        if payload is not None:
            result.positives[group] = total_of(weights[start:split])
            result.negatives[group] = total_of(weights[split:stop])
        else:
            result.positives[group] = split - start
            result.negatives[group] = stop - split
        if not start < split < stop:
            continue
        raw = RawRows(scores[start:stop], flags[most - (split - start) :], 0, 0, 0)
        if payload is not None:
            area, total, coarse, fine = weigh_rows(raw, weights[start:stop], True, scratch, payload)
            mean = _weighted_mean_precision(coarse, fine, total)
        else:
            area, total, coarse, fine = count_rows(raw, scratch, tile)
            mean = _mean_precision(coarse, fine, split - start)
        result.roc_auc[group] = area
        result.average_precision[group] = min(1.0, mean)


def areas_of_steps(starts: Array, positives: Array, negatives: Array) -> GroupAreas:
    """Return what `areas_by_group` would, given the counts at each group's distinct scores."""
    weighted = positives.dtype.kind == "f"
    result = GroupAreas(*np.full((4, len(starts) - 1), math.nan))
    steps = np.asarray(positives, np.float64, "C"), np.asarray(negatives, np.float64, "C")
    scratch = np.zeros((2, int(np.diff(starts).max()) + 1))
    _measure_steps(for_kernel(starts), *steps, weighted, scratch, result)
    large = (result.positives + result.negatives > sizes.CACHE_ROWS) & (result.roc_auc >= 0)
    for group in [] if weighted else np.flatnonzero(large).tolist():  # floats might round these
        at = slice(starts[group], starts[group + 1])
        points = points_from_steps(positives[at], positives[at], negatives[at])
        result.roc_auc[group] = areas.roc_auc(points)
        result.average_precision[group] = areas.average_precision(points)
    return result


@kernel
def _measure_steps(
    starts: Array, positives: Array, negatives: Array, weighted: bool, scratch: Array,
    result: GroupAreas,
) -> None:  # fmt: skip
    """Fill in `result` for each group. `scratch` has two rows that begin with 0."""
    for group in range(len(starts) - 1):
        of_positives = positives[starts[group] : starts[group + 1]]
        of_negatives = negatives[starts[group] : starts[group + 1]]
        tp = scratch[0, : len(of_positives) + 1]
        fp = scratch[1, : len(of_positives) + 1]
        accumulate(of_positives, tp[1:])
        accumulate(of_negatives, fp[1:])
        total = result.positives[group] = tp[-1]
        result.negatives[group] = fp[-1]
        if total == 0 or fp[-1] == 0:
            continue
        result.roc_auc[group] = concordance_of_steps(of_positives, of_negatives)[2]
        coarse, fine = precision_sum(tp, fp, precision_unit(total))
        if weighted:
            mean = _weighted_mean_precision(coarse, fine, total)
        else:
            mean = _mean_precision(coarse, fine, int(total))
        result.average_precision[group] = min(1.0, mean)


@helper
def _weighted_mean_precision(coarse: int, fine: int, positives: float) -> float:
    return (coarse + fine * _FINE_UNIT) * _COARSE_UNIT / (positives / precision_unit(positives))


@helper
def _mean_precision(coarse: int, fine: int, positives: int) -> float:
    """Divide the limbs in two steps, so that the result rounds as `average_precision_from`'s."""
    whole, rest = divmod(coarse, positives)
    mean = whole + (rest + fine * _FINE_UNIT) / positives
    return mean * _COARSE_UNIT * precision_unit(float(positives))
