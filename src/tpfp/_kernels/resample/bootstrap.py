"""The bootstrap of a binary metric, with one sort for all resamples.

A resample changes how often a row counts, its *multiplicity*, but not where it ranks. What is drawn
is a *unit*: a row or a cluster.

The units are cut into tiles whose sizes are powers of two, and NumPy's multinomial gives each tile
its quota of the draws. Within a tile, a draw is a few random bits and a write that stays in the L1
cache, however many units there are.
"""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from tpfp._kernels import engine
from tpfp._kernels.areas import precision_unit
from tpfp._kernels.sort import descending_order
from tpfp._kernels.types import Points, Rows
from tpfp._runtime import sizes, threads
from tpfp._runtime.arrays import Array, index_dtype
from tpfp._runtime.jit import helper, kernel

ROC_AUC, AVERAGE_PRECISION, RECALL = range(3)
_TINY = 5e-324  # replaces a denominator of 0, whose numerator is 0 too
_PLANNED_RESAMPLES = 1024  # at a time, which bounds the memory of their quotas

# Weights are rescaled so that light rows do not vanish and a heavy one, drawn often, stays finite.
_HEAVIEST_EXPONENT = 900

_TILE = 16_384
_WORDS = 256
_PICKS_PER_WORD = 4
# The constants of SplitMix64, a generator whose whole state is a counter.
_STEP, _FIRST_MIX, _SECOND_MIX = map(
    np.uint64, (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB)
)


class RankedModel(NamedTuple):
    """One model's rows in order: the positives from the highest score down, then the negatives.

    The first three arrays have an entry for each score that a positive has.
    """

    tp: Array  # the positives at or above it, after a leading 0
    fp_above: Array  # the negatives above it
    fp: Array  # the negatives at or above it
    units: Array | None  # each ordered row's unit; None if that is its position
    weights: Array | None  # of each ordered row


def resample(
    rankings: list[RankedModel], rows: int, strata: list[int], metric: int, max_fpr: float,
    resamples: int, rng: "np.random.Generator",
) -> Array:  # fmt: skip
    """Return `values[model, resample]`, NaN where a class was not drawn.

    `strata` has the numbers of consecutive units that are drawn among themselves.
    """
    if metric == ROC_AUC:
        rankings = [_pool_neighbours(ranking) for ranking in rankings]
    tiles_by_stratum = [tiles_of(units) for units in strata]
    tiles = np.concatenate(tiles_by_stratum)
    values = np.empty((len(rankings), resamples))
    batch = min(2 * sizes.BLOCK_ROWS // rows + 1, _PLANNED_RESAMPLES // 16)
    totals_dtype = np.int64 if rankings[0].weights is None else np.float64

    def work(quotas: Array, seeds: Array, out: Array, batches: Iterator[slice]) -> None:
        multiplicity = np.empty((batch, sum(strata)), np.uint8)
        totals = np.empty(rows + 2, totals_dtype)
        for at in batches:
            draw(tiles, quotas[at], seeds[at], multiplicity)
            for model, ranking in enumerate(rankings):
                _measure(multiplicity, *ranking, metric, max_fpr, totals, out[model, at])

    for planned in threads.blocks(resamples, _PLANNED_RESAMPLES):
        count = planned.stop - planned.start
        worker = partial(work, *plan_draws(tiles_by_stratum, count, rng), values[:, planned])
        threads.share(worker, threads.blocks(count, batch), rows * count // 8)
    return values


def _pool_neighbours(ranking: RankedModel) -> RankedModel:
    """Join positives that no negative separates, which the AUC cannot tell apart."""
    tp, fp_above, fp = ranking[:3]
    last = np.append(np.flatnonzero(fp[1:] != fp_above[:-1]), len(fp) - 1)
    return ranking._replace(tp=tp[np.append(0, last + 1)], fp_above=fp_above[last], fp=fp[last])


@kernel
def _measure(
    multiplicity: Array, tp: Array, fp_above: Array, fp: Array, units: Array | None,
    weights: Array | None, metric: int, max_fpr: float, totals: Array, values: Array,
) -> None:  # fmt: skip
    """Write the metric of each resample, or NaN if it lacks a class.

    A resample's counts are the running totals of its multiplicities, read at the original counts.
    """
    split = np.int64(tp[-1])
    positives, negatives = totals[: split + 1], totals[split + 1 :]
    for i in range(len(values)):
        _cumulative_counts(multiplicity[i], units, weights, np.uint64(0), positives)
        _cumulative_counts(multiplicity[i], units, weights, np.uint64(split), negatives)
        if positives[-1] == 0 or negatives[-1] == 0:
            values[i] = math.nan
        elif metric == ROC_AUC:
            values[i] = _roc_auc(positives, negatives, tp, fp_above, fp)
        elif metric == AVERAGE_PRECISION:
            values[i] = _average_precision(positives, negatives, tp, fp)
        else:
            values[i] = _recall(positives, negatives, tp, fp, max_fpr)


@helper
def _cumulative_counts(
    multiplicity: Array, units: Array | None, weights: Array | None, start: np.uint64, totals: Array
) -> None:
    """Write 0 and then the running total of the ordered rows from `start` on."""
    totals[0] = 0
    total = totals[0]
    for i in range(len(totals) - 1):
        row = start + np.uint64(i)
        drawn = np.int64(multiplicity[row] if units is None else multiplicity[units[row]])
        if weights is None:
            total += drawn
        else:
            total += drawn * weights[row]
        totals[i + 1] = total


@helper
def _roc_auc(positives: Array, negatives: Array, tp: Array, fp_above: Array, fp: Array) -> float:
    scale = 1 / precision_unit(float(positives[-1]))  # products of weights would overflow
    discordant = 0.0
    before = positives[0]
    for i in range(len(fp)):
        tp_drawn = positives[tp[i + 1]]
        discordant += (tp_drawn - before) * scale * (negatives[fp_above[i]] + negatives[fp[i]])
        before = tp_drawn
    pairs = 2 * (positives[-1] * scale) * negatives[-1]
    return float(max(0.0, (pairs - discordant) / pairs))


@helper
def _average_precision(positives: Array, negatives: Array, tp: Array, fp: Array) -> float:
    lost = 0.0
    before = positives[0]
    for i in range(len(fp)):
        tp_drawn = positives[tp[i + 1]]
        fp_drawn = negatives[fp[i]]
        lost += (tp_drawn - before) * (fp_drawn / max(tp_drawn + fp_drawn, _TINY))
        before = tp_drawn
    return float(max(0.0, 1 - lost / positives[-1]))


@helper
def _recall(positives: Array, negatives: Array, tp: Array, fp: Array, max_fpr: float) -> float:
    """Return the recall at the last threshold whose FPR is at most `max_fpr`, by bisection."""
    allowed = 0
    refused = len(fp) + 1
    while refused - allowed > 1:
        middle = (allowed + refused) // 2
        if negatives[fp[middle - 1]] / negatives[-1] <= max_fpr:
            allowed = middle
        else:
            refused = middle
    return float(positives[tp[allowed]] / positives[-1])


def rank_models(
    models: list[Rows], counts: list[Points], clusters: Array | None
) -> list[RankedModel]:
    """Sort each model's rows, and say which unit each row is drawn with.

    Without clusters, the units are the rows in the first model's order. Without weights, the result
    does not depend on the order in which the rows came.
    """
    positive = models[0].positive
    weights = models[0].weights
    dtype = index_dtype(len(positive))
    if weights is None and clusters is None and len(models) == 1:  # tied rows are all alike
        return [RankedModel(*_counts_at_positives(counts[0], dtype), None, None)]
    if weights is not None:
        weights = np.ldexp(weights, _HEAVIEST_EXPONENT - math.frexp(weights.max())[1])
        counts = [engine.count(model._replace(weights=None)) for model in models]

    orders = [descending_order(model) for model in models]
    if clusters is None and len(models) > 1:
        orders[0] = _order_by_both(positive, orders[:2], counts[:2])
    by_class = [_positives_first(positive, order) for order in orders]
    if clusters is None:
        positions = _unsort(np.arange(len(positive), dtype=dtype), by_class[0])
        units = [None, *(positions[order] for order in by_class[1:])]
    else:
        units = [clusters[order].astype(dtype) for order in by_class]
    return [
        RankedModel(
            *_counts_at_positives(points, dtype),
            own_units,
            None if weights is None else weights[order],
        )
        for points, order, own_units in zip(counts, by_class, units, strict=True)
    ]


def _counts_at_positives(
    points: Points, dtype: type[np.unsignedinteger]
) -> tuple[Array, Array, Array]:
    """Return the `tp`, `fp_above` and `fp` of a `RankedModel`."""
    _, tp, fp, _ = points
    before = np.flatnonzero(tp[1:] != tp[:-1])
    columns = np.append(tp[before], tp[-1]), fp[before], fp[before + 1]
    return columns[0].astype(dtype), columns[1].astype(dtype), columns[2].astype(dtype)


def _order_by_both(positive: Array, orders: list[Array], counts: list[Points]) -> Array:
    """Order by the first model, and its ties by the second."""
    first, second = (
        _unsort(np.repeat(np.arange(len(points.thresholds)), np.diff(points.tp + points.fp)), order)
        for order, points in zip(orders, counts, strict=True)
    )
    return descending_order(Rows(positive, -(first * len(counts[1].thresholds) + second), None))


def _positives_first(positive: Array, order: Array) -> Array:
    flags = positive[order]
    return np.concatenate([order.compress(flags), order.compress(~flags)])


def _unsort(values: Array, order: Array) -> Array:
    """Undo a sort by `order`, so that each row gets its own value."""
    by_row = np.empty_like(values)
    by_row[order] = values
    return by_row


def tiles_of(units: int) -> Array:
    """Return the sizes of the tiles that cover a stratum."""
    whole, rest = divmod(units, _TILE)
    smaller = [1 << bit for bit in range(rest.bit_length()) if rest >> bit & 1]
    return np.array([_TILE] * whole + smaller)


def plan_draws(
    strata: list[Array], resamples: int, rng: "np.random.Generator"
) -> tuple[Array, Array]:
    """Given the tiles of each stratum, return each resample's quotas and its seed."""
    quotas = [rng.multinomial(tiles.sum(), tiles / tiles.sum(), resamples) for tiles in strata]
    return np.hstack(quotas), rng.integers(1 << 64, size=resamples, dtype=np.uint64)


@helper
def _splitmix64(counter: Any) -> Any:
    bits = (counter ^ (counter >> np.uint64(30))) * _FIRST_MIX
    bits = (bits ^ (bits >> np.uint64(27))) * _SECOND_MIX
    return bits ^ (bits >> np.uint64(31))


@helper
def _draw_in_tile(multiplicity: Array, quota: int, counter: Any, words: Array) -> Any:
    """Make `quota` draws and return the new counter. The bits have their own loop, to vectorise."""
    picks = words.view(np.uint16)
    mask = np.uint64(len(multiplicity) - 1)
    for i in range(len(multiplicity)):
        multiplicity[i] = 0
    for done in range(0, quota, len(picks)):
        count = min(quota - done, len(picks))
        for i in range((count + _PICKS_PER_WORD - 1) // _PICKS_PER_WORD):
            counter += _STEP
            words[i] = _splitmix64(counter)
        for i in range(count):
            multiplicity[picks[i] & mask] += 1
    return counter


def draw(tiles: Array, quotas: Array, seeds: Array, multiplicity: Array) -> None:
    """Fill `multiplicity[resample, unit]`, in bytes: 256 draws have a chance below 1e-500."""
    _draw(tiles, quotas, seeds, np.empty(_WORDS, np.uint64), multiplicity)


@kernel
def _draw(tiles: Array, quotas: Array, seeds: Array, words: Array, multiplicity: Array) -> None:
    """Fill each resample's row of `multiplicity`, which depends only on its seed and its quotas."""
    for resample in range(len(seeds)):
        counter = seeds[resample]
        rest = multiplicity[resample]
        for tile in range(len(tiles)):
            counter = _draw_in_tile(rest[: tiles[tile]], quotas[resample, tile], counter, words)
            rest = rest[tiles[tile] :]
