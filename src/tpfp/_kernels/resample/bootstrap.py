"""Resample without sorting again: a resample changes how often a row counts, not where it ranks."""

import math
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from tpfp._kernels.areas import precision_unit
from tpfp._kernels.resample.draws import draw, plan_draws, tiles_of
from tpfp._runtime import sizes, threads
from tpfp._runtime.arrays import Array
from tpfp._runtime.jit import helper, kernel

ROC_AUC, AVERAGE_PRECISION, RECALL = range(3)
_TINY = 5e-324  # in place of no rows called, where nothing is gained either
_ROUND = 1024  # resamples planned at a time, which bounds the memory of their quotas


class Ranking(NamedTuple):
    """One model's rows in a *line*: the positives from the highest score down, then the negatives.

    The first three arrays have an entry for each score that a positive has.
    """

    tp: Array  # the positives at or above it, after a leading 0
    fp_above: Array  # the negatives above it
    fp: Array  # the negatives at or above it
    units: Array | None  # the unit of each row in the line; None if that is its place in the line
    weights: Array | None  # of each row in the line


def resample(
    rankings: list[Ranking], rows: int, strata: list[int], metric: int, max_fpr: float,
    resamples: int, rng: "np.random.Generator",
) -> Array:  # fmt: skip
    """Return `values[model, resample]`, NaN where a class was not drawn.

    `strata` has the numbers of consecutive units that are drawn among themselves.
    """
    if metric == ROC_AUC:
        rankings = [_pool_neighbours(ranking) for ranking in rankings]
    tiles_by_stratum = [tiles_of(units) for units in strata]
    tiles, values = np.concatenate(tiles_by_stratum), np.empty((len(rankings), resamples))
    batch = min(2 * sizes.BLOCK_ROWS // rows + 1, _ROUND // 16)
    totals_dtype = np.int64 if rankings[0].weights is None else np.float64

    def work(quotas: Array, seeds: Array, found: Array, batches: Iterator[slice]) -> None:
        times, totals = np.empty((batch, sum(strata)), np.uint8), np.empty(rows + 2, totals_dtype)
        for at in batches:
            draw(tiles, quotas[at], seeds[at], times)
            for model, ranking in enumerate(rankings):
                _measure(times, *ranking, metric, max_fpr, totals, found[model, at])

    for this_round in threads.blocks(resamples, _ROUND):
        count = this_round.stop - this_round.start
        worker = partial(work, *plan_draws(tiles_by_stratum, count, rng), values[:, this_round])
        threads.share(worker, threads.blocks(count, batch), rows * count // 8)
    return values


def _pool_neighbours(ranking: Ranking) -> Ranking:
    """Join positives that no negative separates, which the AUC cannot tell apart."""
    tp, fp_above, fp = ranking[:3]
    last = np.append(np.flatnonzero(fp[1:] != fp_above[:-1]), len(fp) - 1)
    return ranking._replace(tp=tp[np.append(0, last + 1)], fp_above=fp_above[last], fp=fp[last])


@kernel
def _measure(
    times: Array, tp: Array, fp_above: Array, fp: Array, units: Array | None,
    weights: Array | None, metric: int, max_fpr: float, totals: Array, values: Array,
) -> None:  # fmt: skip
    """A resample's counts are the running totals of its rows, read where the original's are."""
    split = np.int64(tp[-1])
    positives, negatives = totals[: split + 1], totals[split + 1 :]
    for i in range(len(values)):
        _add_up(times[i], units, weights, np.uint64(0), positives)
        _add_up(times[i], units, weights, np.uint64(split), negatives)
        if positives[-1] == 0 or negatives[-1] == 0:
            values[i] = math.nan
        elif metric == ROC_AUC:
            values[i] = _roc_auc(positives, negatives, tp, fp_above, fp)
        elif metric == AVERAGE_PRECISION:
            values[i] = _average_precision(positives, negatives, tp, fp)
        else:
            values[i] = _recall(positives, negatives, tp, fp, max_fpr)


@helper
def _add_up(
    times: Array, units: Array | None, weights: Array | None, start: np.uint64, totals: Array
) -> None:
    """Write 0 and then the running total of the line's rows from `start` on."""
    totals[0] = 0
    total = totals[0]
    for i in range(len(totals) - 1):
        row = start + np.uint64(i)
        drawn = np.int64(times[row] if units is None else times[units[row]])
        if weights is None:
            total += drawn
        else:
            total += drawn * weights[row]
        totals[i + 1] = total


@helper
def _roc_auc(positives: Array, negatives: Array, tp: Array, fp_above: Array, fp: Array) -> float:
    scale = 1 / precision_unit(float(positives[-1]))  # products of weights would overflow
    wrong, before = 0.0, positives[0]
    for i in range(len(fp)):
        found = positives[tp[i + 1]]
        wrong += (found - before) * scale * (negatives[fp_above[i]] + negatives[fp[i]])
        before = found
    pairs = 2 * (positives[-1] * scale) * negatives[-1]
    return float(max(0.0, (pairs - wrong) / pairs))


@helper
def _average_precision(positives: Array, negatives: Array, tp: Array, fp: Array) -> float:
    lost, before = 0.0, positives[0]
    for i in range(len(fp)):
        found, false = positives[tp[i + 1]], negatives[fp[i]]
        lost += (found - before) * (false / max(found + false, _TINY))
        before = found
    return float(max(0.0, 1 - lost / positives[-1]))


@helper
def _recall(positives: Array, negatives: Array, tp: Array, fp: Array, max_fpr: float) -> float:
    allowed, refused = 0, len(fp) + 1
    while refused - allowed > 1:
        middle = (allowed + refused) // 2
        if negatives[fp[middle - 1]] / negatives[-1] <= max_fpr:
            allowed = middle
        else:
            refused = middle
    return float(positives[tp[allowed]] / positives[-1])
