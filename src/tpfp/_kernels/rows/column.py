"""One score per row: each row's probability and loss, and one pass that checks and adds them.

The pass keeps no value by row, which makes it three to five times as fast on the benchmark rows
of the sums. Both use the same formulas.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from tpfp._kernels.counts.calibration import bin_of
from tpfp._kernels.elementary import LEAST_EXPONENT, exp, log, log1p
from tpfp._kernels.rows.layout import widened
from tpfp._kernels.sums import TILE, total_of
from tpfp._runtime import sizes, threads
from tpfp._runtime.arrays import Array, for_kernel, widening
from tpfp._runtime.jit import helper, kernel

FLOATS = widening(np.float32, np.float64)
MAX_BINS = TILE // 4  # more would make a tile's bins cost as much as its rows

# The rows of the array of sums. Each has the negatives' sum, then the positives'.
WEIGHT, BELOW, ABOVE, LOG_LOSS, SQUARED_ERROR, PROBABILITY = range(6)
_BY_OUTCOME = 12
_NO_WEIGHTS = np.empty(0)


class Request(NamedTuple):
    """What the pass checks, and which sums it makes."""

    low: float  # the scores' range
    high: float
    logits: bool
    epsilon: float  # how far the log loss keeps probabilities from 0 and 1
    threshold: float  # a value of the scores' dtype, or NaN if no label is predicted
    log_loss: bool
    squared_error: bool
    probability: bool
    bins: int  # of confidence, or 0


@helper
def _small_odds(logit: Any) -> Any:
    """Return the odds of the less likely side."""
    exponent = -abs(np.float64(logit))
    return exp(exponent) if exponent >= LEAST_EXPONENT else 0.0


@helper
def _fill_sigmoids(logits: Array, probabilities: Array) -> None:
    """Write 1 / (1 + exp(-logit))."""
    for i in range(len(logits)):
        odds = _small_odds(logits[i])
        probabilities[i] = (1.0 if logits[i] >= 0 else odds) / (1 + odds)


@helper
def _fill_sigmoid_losses(labels: Array, logits: Array, losses: Array) -> None:
    """Write minus the log of the true side's probability, in a form where nothing cancels."""
    for i in range(len(logits)):
        losses[i] = _small_odds(logits[i])
    for i in range(len(logits)):  # two short loops overlap more rows than one long one
        against = -np.float64(logits[i]) if labels[i] else np.float64(logits[i])
        losses[i] = (against if against > 0 else 0.0) + log1p(losses[i])


@helper
def clipped_loss(probability: float, epsilon: float) -> float:
    return -log(min(max(probability, epsilon), 1 - epsilon))


_sigmoids = kernel(_fill_sigmoids)
_sigmoid_losses = kernel(_fill_sigmoid_losses)


def sigmoid(logits: Array) -> Array:
    probabilities = np.empty(logits.shape)
    _sigmoids(for_kernel(logits, FLOATS).reshape(-1), probabilities.reshape(-1))
    return probabilities


def sigmoid_losses(positive: Array, logits: Array) -> Array:
    losses = np.empty(len(logits))
    _sigmoid_losses(positive, logits, losses)
    return losses


def sums_by_outcome(
    labels: Array, scores: Array, weights: Array | None, request: Request
) -> tuple[Array, Array] | None:
    """Return the sums by field and label, and each bin's outcomes minus probabilities, and weight.

    The labels are flags or int64. Return None if one is not 0 or 1, or a score is out of range.
    """

    def add_up(at: slice, own: Array, lanes: Array, sums: Array) -> bool:
        rows = for_kernel(labels[at]), _floats(scores[at]), own
        return _add_by_outcome.run(*rows, request, lanes, np.empty(TILE, np.int32), sums)

    sums = _in_blocks(add_up, len(scores), weights, _BY_OUTCOME + 4, _BY_OUTCOME + 2 * request.bins)
    if sums is None:
        return None
    return sums[:_BY_OUTCOME].reshape(-1, 2), sums[_BY_OUTCOME:].reshape(-1, 2)


def sums_of_errors(
    targets: Array, values: Array, weights: Array | None, most: float
) -> Array | None:
    """Return the sums of the weights, the values, the absolute errors and the squared errors.

    Return None if the size of a number exceeds `most`.
    """

    def add_up(at: slice, own: Array, lanes: Array, sums: Array) -> bool:
        rows = _floats(targets[at]), _floats(values[at]), own
        return _add_errors.run(*rows, most, lanes, sums)

    return _in_blocks(add_up, len(values), weights, 4, 4)


def _floats(block: Array) -> Array:
    return widened(block) if block.dtype.char == "e" else for_kernel(block, FLOATS)


def _in_blocks(
    add_up: Callable[[slice, Array, Array, Array], bool],
    rows: int,
    weights: Array | None,
    scratch_rows: int,
    count: int,
) -> Array | None:
    """Add the blocks' sums. A block has at most `TILE` tiles, which bounds its rounding error."""

    def of_block(at: slice) -> Array | None:
        own = _NO_WEIGHTS if weights is None else for_kernel(weights[at])
        sums = np.zeros(count)
        return sums if add_up(at, own, np.empty((scratch_rows, TILE)), sums) else None

    if rows <= sizes.BLOCK_ROWS:
        return of_block(slice(0, rows))
    found = threads.each(of_block, threads.blocks(rows, sizes.BLOCK_ROWS), rows)
    parts = [part for part in found if part is not None]
    return np.column_stack(parts).sum(axis=1) if len(parts) == len(found) else None


@helper
def _add_terms(terms: Array, labels: Array, weights: Array, lanes: Array, field: int) -> None:
    """Add each weighted term to its own lane, in the field's row for its label."""
    negatives = lanes[2 * field]
    positives = lanes[2 * field + 1]
    for i in range(len(weights)):
        terms[i] *= weights[i]
    for i in range(len(labels)):
        negatives[i] += 0.0 if labels[i] else terms[i]
        positives[i] += terms[i] if labels[i] else 0.0


@helper
def _add_bins(
    labels: Array, probabilities: Array, weights: Array, slots: Array, own: Array, cells: Array
) -> None:
    """Add a tile's gaps and weights by bin. They are first added apart, to round less."""
    for i in range(len(labels)):
        slots[i] = 2 * bin_of(probabilities[i], len(cells) // 2, False)
    own[: len(cells)] = 0
    for i in range(len(labels)):
        weight = weights[i] if len(weights) else 1.0
        cell = np.uint32(slots[i])
        own[cell] += (np.float64(labels[i]) - probabilities[i]) * weight
        own[cell + np.uint32(1)] += weight
    for slot in range(len(cells)):
        cells[slot] += own[slot]


@helper
def _add_tile(
    labels: Array,
    scores: Array,
    weights: Array,
    request: Request,
    lanes: Array,
    slots: Array,
    cells: Array,
) -> None:
    terms = lanes[_BY_OUTCOME]
    probabilities = lanes[_BY_OUTCOME + 1]
    rows = len(scores)
    if len(weights):
        for field in (BELOW, ABOVE):  # without a threshold, every row is below
            for i in range(rows):
                terms[i] = 1.0 if (scores[i] >= request.threshold) == (field == ABOVE) else 0.0
            _add_terms(terms, labels, weights, lanes, field)
    if request.log_loss:
        if request.logits:
            _fill_sigmoid_losses(labels, scores, terms)
        else:
            for i in range(rows):
                score = np.float64(scores[i])
                terms[i] = clipped_loss(score if labels[i] else 1 - score, request.epsilon)
        _add_terms(terms, labels, weights, lanes, LOG_LOSS)
    if not (request.squared_error or request.probability or request.bins):
        return
    if request.logits:
        _fill_sigmoids(scores, probabilities)
    else:
        for i in range(rows):
            probabilities[i] = scores[i]
    if request.squared_error:
        for i in range(rows):
            terms[i] = (probabilities[i] - (1.0 if labels[i] else 0.0)) ** 2
        _add_terms(terms, labels, weights, lanes, SQUARED_ERROR)
    if request.bins:
        _add_bins(labels, probabilities, weights, slots, terms, cells)
    if request.probability:
        _add_terms(probabilities, labels, weights, lanes, PROBABILITY)


@helper
def _total(lane: Array) -> float:
    """The only NaN is what a compensated sum makes of an infinite loss."""
    total = total_of(lane)
    return total if total == total else np.inf


@kernel
def _add_by_outcome(
    labels: Array,
    scores: Array,
    weights: Array,
    request: Request,
    lanes: Array,
    slots: Array,
    sums: Array,
) -> bool:
    """Write the sums, a tile at a time. Return False at a bad label or score.

    Row i of every tile adds to lane i, so the order of the additions is the same on every target.
    """
    width = min(len(scores), TILE)
    lanes[:_BY_OUTCOME, :width] = 0
    real = scores.dtype.type
    low, high, threshold = real(request.low), real(request.high), real(request.threshold)
    positives = above = both = 0
    for start in range(0, len(scores), TILE):
        tile = scores[start : start + TILE]
        flags = labels[start : start + TILE]
        bits = 0
        valid = True
        for i in range(len(tile)):
            label: Any = np.int64(flags[i])
            bits |= label
            valid &= (tile[i] >= low) & (tile[i] <= high)
            positives += label
            above += tile[i] >= threshold
            both += label if tile[i] >= threshold else 0
        if not valid or bits >> 1:
            return False
        _add_tile(
            flags, tile, weights[start : start + TILE], request, lanes, slots, sums[_BY_OUTCOME:]
        )
    for field in range(2, _BY_OUTCOME):
        sums[field] = _total(lanes[field, :width])
    if not len(weights):
        sums[2 * BELOW] = len(scores) - positives - above + both
        sums[2 * BELOW + 1] = positives - both
        sums[2 * ABOVE] = above - both
        sums[2 * ABOVE + 1] = both
    for side in range(2):
        sums[2 * WEIGHT + side] = sums[2 * BELOW + side] + sums[2 * ABOVE + side]
    return True


@kernel
def _add_errors(
    targets: Array, values: Array, weights: Array, most: float, lanes: Array, sums: Array
) -> bool:
    """Write the four sums of `sums_of_errors`, by lanes. Return False at a NaN or a huge number."""
    width = min(len(values), TILE)
    lanes[:, :width] = 0
    total, signed, absolute, squared = lanes[0], lanes[1], lanes[2], lanes[3]
    valid = True
    for start in range(0, len(values), TILE):
        tile = values[start : start + TILE]
        wanted = targets[start:]
        own = weights[start:]
        for i in range(len(tile)):
            value = np.float64(tile[i])
            target = np.float64(wanted[i])
            weight = own[i] if len(weights) else 1.0
            valid &= bool((abs(value) <= most) & (abs(target) <= most))
            total[i] += weight
            signed[i] += value * weight
            absolute[i] += abs(value - target) * weight
            squared[i] += (value - target) ** 2 * weight
    for field in range(4):
        sums[field] = _total(lanes[field, :width])
    return valid
