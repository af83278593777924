"""The counts and both areas of every group, of any size, with the same sums as for one alone."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tpfp._kernels import areas, engine
from tpfp._kernels.areas import precision_unit
from tpfp._kernels.areas.in_cache import count_rows, weigh_rows
from tpfp._kernels.areas.of_words import tile_for
from tpfp._kernels.forms import Rows
from tpfp._kernels.groups.regroup import Regrouped, regroup
from tpfp._kernels.sort import Source, bucket_ranges, load_for, room_for
from tpfp._kernels.sums import total_of
from tpfp._runtime import sizes, threads
from tpfp._runtime.arrays import Array
from tpfp._runtime.jit import helper, kernel

_COARSE_UNIT, _FINE_UNIT = 2.0**-areas.COARSE_BITS, 2.0**-areas.FINE_BITS


class GroupAreas(NamedTuple):
    """By group. The areas of a group with one class are NaN."""

    positives: Array
    negatives: Array
    roc_auc: Array
    average_precision: Array


def areas_by_group(rows: Rows, codes: Array, groups: int) -> GroupAreas:
    scores, weights, starts = grouped = regroup(rows, codes, groups)
    size, lengths = len(scores), np.diff(starts[::2])
    totals = np.empty((2, groups), np.int64 if weights is None else np.float64)
    found = GroupAreas(totals[0], totals[1], np.full(groups, math.nan), np.full(groups, math.nan))
    most = min(int(lengths.max()), sizes.CACHE_ROWS)
    flags = np.arange(2 * most) < most  # any group's labels are a slice of these

    def in_cache(ranges: Iterator[tuple[int, int]]) -> None:
        scratch = flags, room_for(most, scores.dtype), tile_for(most)
        load = None if weights is None else load_for(most)
        for some in ranges:
            _measure_groups(grouped, some, scratch, load, found)

    def by_engine(group: int) -> None:
        start, split, stop = starts[2 * group : 2 * group + 3]
        positive = np.repeat([True, False], [split - start, stop - split])
        own_weights = None if weights is None else weights[start:stop]
        points = engine.count(Rows(positive, scores[start:stop], own_weights))
        totals[:, group] = points.tp[-1], points.fp[-1]
        if start < split < stop:
            found.roc_auc[group] = areas.roc_auc(points)
            found.average_precision[group] = areas.average_precision(points)

    threads.share(in_cache, bucket_ranges(lengths), size)
    threads.each(by_engine, np.flatnonzero(lengths > most).tolist(), size)
    return found


@kernel
def _measure_groups(
    grouped: Regrouped,
    groups: tuple[int, int],
    scratch: tuple[Array, Array, Array],
    load: Array | None,
    found: GroupAreas,
) -> None:
    """Measure a range of groups, but for those too large for the scratch arrays."""
    scores, starts, (flags, room, tile) = grouped.scores, grouped.starts, scratch
    weights: Array = grouped.weights  # type: ignore[assignment]
    most = len(flags) // 2
    for group in range(groups[0], groups[1]):
        start, split, stop = starts[2 * group], starts[2 * group + 1], starts[2 * group + 2]
        if stop - start > most:
            continue
        if load is not None:
            found.positives[group] = total_of(weights[start:split])
            found.negatives[group] = total_of(weights[split:stop])
        else:
            found.positives[group], found.negatives[group] = split - start, stop - split
        if not start < split < stop:
            continue
        source = Source(scores[start:stop], flags[most - (split - start) :], 0, 0, 0)
        if load is not None:
            area, total, coarse, fine = weigh_rows(source, weights[start:stop], True, room, load)
            mean = (coarse + fine * _FINE_UNIT) * _COARSE_UNIT / (total / precision_unit(total))
        else:
            area, total, coarse, fine = count_rows(source, room, tile)
            mean = _mean_precision(coarse, fine, split - start)
        found.roc_auc[group], found.average_precision[group] = area, min(1.0, mean)


@helper
def _mean_precision(coarse: int, fine: int, positives: int) -> float:
    """Divide the limbs in two steps, so that the result rounds as `average_precision_from`'s."""
    whole, rest = divmod(coarse, positives)
    mean = whole + (rest + fine * _FINE_UNIT) / positives
    return mean * _COARSE_UNIT * precision_unit(float(positives))
