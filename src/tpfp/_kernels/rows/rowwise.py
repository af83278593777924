"""Passes over a matrix of class scores that need only one row at a time."""

import math
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from tpfp._kernels.labels import row_blocks
from tpfp._kernels.rows.column import clipped_loss
from tpfp._runtime import threads
from tpfp._runtime.arrays import SCORES, Array, for_kernel
from tpfp._runtime.jit import kernel

R = TypeVar("R")


def _each_block(function: Callable[[slice, Array], R], scores: Array) -> list[R]:
    def run(at: slice) -> R:
        return function(at, computable(scores[at]))

    return threads.each(run, row_blocks(scores), scores.size)


def computable(block: Array) -> Array:
    """Return a block contiguous, and in a dtype that these kernels are compiled for."""
    return for_kernel(block, SCORES)


def furthest_sum(scores: Array) -> float:
    """Return the row sum that is furthest from 1."""
    return merge_ranges_and_sums(_each_block(lambda _, block: range_and_sum(block), scores))[2]


def range_and_sum(scores: Array) -> tuple[Any, Any, float]:
    """Return a block's least and greatest float, NaN if any is, and the row sum furthest from 1."""
    least, most, total = _range_and_sum.run(scores := computable(scores))
    return scores.dtype.type(least), scores.dtype.type(most), total


def merge_ranges_and_sums(parts: list[tuple[Any, Any, float]]) -> tuple[float, float, float]:
    least, most, sums = zip(*parts, strict=True)
    return min(least), max(most), max(sums, key=lambda total: abs(total - 1))


@kernel
def _range_and_sum(scores: Array) -> tuple[float, float, float]:
    """Return `range_and_sum`. A sum of opposite infinities counts as infinite."""
    least = most = scores[0, 0]
    furthest = 1.0
    for i in range(len(scores)):
        low = high = scores[i, 0]  # each row starts anew, so that rows need not wait for each other
        total = np.float64(low)
        for j in range(1, scores.shape[1]):
            score = scores[i, np.uint64(j)]
            total += np.float64(score)
            low = low if low < score else score
            high = high if high > score else score
        least = least if least < low else low
        most = most if most > high else high
        if not abs(total - 1) <= abs(furthest - 1):
            furthest = float(total) if total == total else math.inf
            for j in range(scores.shape[1]):
                if scores[i, j] != scores[i, j]:
                    return math.nan, math.nan, furthest
    return float(least), float(most), furthest


def log_losses(truth: Array, scores: Array, least: float) -> Array:
    """Return minus the log of each true class's probability, kept `least` away from 0 and 1."""
    if truth.ndim == 2:
        logs = np.log(scores.astype(np.float64).clip(least, 1 - least))
        return np.asarray(-np.sum(logs, axis=1, where=truth))
    losses = np.empty(len(truth))
    _log_losses(truth, scores.reshape(len(truth), -1), least, losses)
    return losses


@kernel
def _log_losses(truth: Array, scores: Array, least: float, losses: Array) -> None:
    """Write each row's loss. A single column is the second class's."""
    if scores.shape[1] == 1:
        for i in range(len(truth)):
            probability = np.float64(scores[i, 0])
            losses[i] = probability if truth[i] else 1 - probability
    else:
        for i in range(len(truth)):
            losses[i] = scores[i, np.uint64(truth[i])]
    for i in range(len(truth)):
        losses[i] = clipped_loss(losses[i], least)


def squared_errors(truth: Array, scores: Array) -> Array:
    """Return each row's squared distance from the truth, over all classes."""
    if truth.ndim == 2:
        return np.asarray(np.square(np.subtract(scores, truth, dtype=np.float64)).sum(axis=1))
    errors = np.empty(len(truth))
    scores = scores.reshape(len(truth), -1)
    _squared_errors(truth, scores, np.zeros(2 * scores.shape[1]), errors)
    return errors


@kernel
def _squared_errors(truth: Array, scores: Array, zeros: Array, errors: Array) -> None:
    """Write each row's squared distance from its one-hot label. One column implies two classes."""
    if scores.shape[1] == 1:
        for i in range(len(truth)):
            errors[i] = 2 * (np.float64(scores[i, 0]) - (1.0 if truth[i] else 0.0)) ** 2
        return
    zeros[scores.shape[1]] = 1  # every one-hot label is now a slice, which saves a branch
    for i in range(len(truth)):
        first = scores.shape[1] - np.int64(truth[i])
        total = 0.0
        for j in range(scores.shape[1]):
            gap = np.float64(scores[i, j]) - zeros[np.uint64(first + j)]
            total += gap * gap
        errors[i] = total


def in_top(truth: Array, scores: Array, k: int) -> Array:
    """Tell whether each row's true class is among its `k` best; a tie goes to the later class."""
    hits = np.empty(len(truth), np.bool_)
    k = min(k, scores.shape[1])
    _each_block(lambda at, block: _in_top(for_kernel(truth[at]), block, k, hits[at]), scores)
    return hits


@kernel
def _in_top(truth: Array, scores: Array, k: int, hits: Array) -> None:
    """Write whether fewer than `k` classes are ahead of the true one."""
    for i in range(len(truth)):
        true_score = scores[i, np.uint64(truth[i])]
        ahead = 0
        for j in range(scores.shape[1]):
            ahead += (scores[i, j] > true_score) | ((scores[i, j] == true_score) & (j > truth[i]))
        hits[i] = ahead < k


def row_areas(truth: Array, scores: Array) -> Array:
    """Return each row's ROC AUC and average precision as two rows, NaN where undefined."""
    areas = np.empty((len(truth), 2))
    _each_block(lambda at, block: _row_areas(for_kernel(truth[at]), block, areas[at]), scores)
    return areas.T


@kernel
def _row_areas(truth: Array, scores: Array, areas: Array) -> None:
    """Write both areas by comparing each positive with its row, which is too short to sort."""
    width = scores.shape[1]
    for i in range(len(truth)):
        positives: Any = np.int64(0)
        twice_discordant = 0
        precisions = np.float64(0)
        for column in range(width):
            if truth[i, column]:
                predicted = tp = tied_fp = 0
                for j in range(width):
                    predicted += scores[i, j] >= scores[i, column]
                    tp += (scores[i, j] >= scores[i, column]) & truth[i, j]
                    tied_fp += (scores[i, j] == scores[i, column]) & (not truth[i, j])
                positives += 1
                precisions += tp / predicted
                twice_discordant += 2 * (predicted - tp) - tied_fp
        twice_pairs = 2 * positives * (width - positives)
        areas[i, 0] = (twice_pairs - twice_discordant) / twice_pairs
        areas[i, 1] = precisions / positives


def hinge_losses(truth: Array, scores: Array) -> Array:
    """Return max(0, 1 - margin) for each row, or NaN for one of class scores that holds a NaN.

    A single column is the second class's margin.
    """
    losses = np.empty(len(truth))
    scores = scores.reshape(len(truth), -1)
    dtype = np.float32 if scores.dtype.char in "ef" else np.float64

    def fill(at: slice) -> None:
        classes = truth[at].astype(np.int64, copy=False)
        block = scores[at].astype(dtype, copy=False)
        _hinge_losses(for_kernel(classes), for_kernel(block), losses[at])

    threads.each(fill, row_blocks(scores), scores.size)
    return losses


@kernel
def _hinge_losses(truth: Array, scores: Array, losses: Array) -> None:
    """Write the losses. A margin is the true class's score minus the best of the others."""
    if scores.shape[1] == 1:
        for i in range(len(truth)):
            losses[i] = max(0.0, 1 - np.float64(scores[i, 0]) * (2.0 * truth[i] - 1))
        return
    for i in range(len(truth)):
        true_score = np.float64(scores[i, np.uint64(truth[i])])
        best = second = -np.inf  # skipping the true class would be a branch to mispredict
        has_nan = False
        for j in range(scores.shape[1]):
            score = float(scores[i, j])
            has_nan |= score != score
            lower = best if best < score else score
            second = second if second > lower else lower
            best = best if best > score else score
        rival = second if true_score >= best else best
        # Equal infinities have a margin of 0, not NaN.
        loss = 1.0 if true_score == rival else max(0.0, 1 - (true_score - rival))
        losses[i] = math.nan if has_nan else loss
