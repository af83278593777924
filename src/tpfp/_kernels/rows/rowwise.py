"""Passes over a matrix of class scores that need only one row at a time."""

import math
from collections.abc import Callable
from fractions import Fraction
from typing import Any, TypeVar

import numpy as np

from tpfp._kernels.labels import row_blocks
from tpfp._kernels.sums import exact_sum
from tpfp._runtime import threads
from tpfp._runtime.arrays import SCORES, Array, for_kernel
from tpfp._runtime.jit import kernel

Result = TypeVar("Result")


def _each_block(function: Callable[[slice, Array], Result], scores: Array) -> list[Result]:
    def run(at: slice) -> Result:
        return function(at, computable(scores[at]))

    return threads.each(run, row_blocks(scores), scores.size)


def computable(block: Array) -> Array:
    return for_kernel(block, SCORES)


def survey(scores: Array) -> tuple[float, float, float]:
    """Return the least and the greatest score of a matrix, and the row sum furthest from 1."""
    return join_surveys(_each_block(lambda _, block: survey_block(block), scores))


def furthest_sum(scores: Array) -> float:
    """Return the last value of `survey` alone."""
    sums = _each_block(lambda _, block: _furthest_sum(block), scores)
    return max(sums, key=lambda total: abs(total - 1))


def survey_block(scores: Array) -> tuple[Any, Any, float]:
    scores = computable(scores)
    return scores.min(), scores.max(), _furthest_sum(scores)


def join_surveys(surveys: list[tuple[Any, Any, float]]) -> tuple[float, float, float]:
    least, most, sums = zip(*surveys, strict=True)
    return min(least), max(most), max(sums, key=lambda total: abs(total - 1))


@kernel
def _furthest_sum(scores: Array) -> float:
    furthest = 1.0
    for i in range(len(scores)):
        total = 0.0
        for j in range(scores.shape[1]):
            total += np.float64(scores[i, j])
        if not abs(total - 1) <= abs(furthest - 1):
            furthest = total if total == total else math.inf  # NaN comes of opposite infinities
    return furthest


def total_loss(
    losses: Callable[[Array, Array], Array], truth: Array, scores: Array, weights: Array | None
) -> Fraction:
    """Add up what `losses` gives for each block of rows, exactly, so that their order is moot."""

    def add(at: slice, block: Array) -> Fraction:
        terms = losses(for_kernel(truth[at]), block)
        return exact_sum(terms if weights is None else terms * weights[at])

    return sum(_each_block(add, scores), Fraction(0))


def log_losses(truth: Array, scores: Array, least: float) -> Array:
    """Return minus the log of each true class's probability, kept `least` away from 0 and 1."""
    if truth.ndim == 2:
        logs = np.log(scores.astype(np.float64).clip(least, 1 - least))
        return np.asarray(-np.sum(logs, axis=1, where=truth))
    shares = np.empty(len(truth))
    _true_shares(truth, scores.reshape(len(truth), -1), least, shares)
    return np.negative(np.log(shares, out=shares), out=shares)


@kernel
def _true_shares(truth: Array, scores: Array, least: float, shares: Array) -> None:
    if scores.shape[1] == 1:
        for i in range(len(truth)):
            share = np.float64(scores[i, 0])
            shares[i] = share if truth[i] else 1 - share
    else:
        for i in range(len(truth)):
            shares[i] = scores[i, np.uint64(truth[i])]
    for i in range(len(truth)):
        shares[i] = min(max(shares[i], least), 1 - least)


def squared_errors(truth: Array, scores: Array) -> Array:
    """Return each row's squared distance from the truth, over all classes."""
    if truth.ndim == 2:
        return np.asarray(np.square(np.subtract(scores, truth, dtype=np.float64)).sum(axis=1))
    errors = np.empty(len(truth))
    _squared_errors(truth, scores.reshape(len(truth), -1), errors)
    return errors


@kernel
def _squared_errors(truth: Array, scores: Array, errors: Array) -> None:
    if scores.shape[1] == 1:
        for i in range(len(truth)):
            errors[i] = 2 * (np.float64(scores[i, 0]) - (1.0 if truth[i] else 0.0)) ** 2
        return
    for i in range(len(truth)):
        total = 0.0
        for j in range(scores.shape[1]):
            gap = np.float64(scores[i, j]) - (1.0 if j == truth[i] else 0.0)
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
    for i in range(len(truth)):
        own, ahead = scores[i, np.uint64(truth[i])], 0
        for j in range(scores.shape[1]):
            ahead += (scores[i, j] > own) | ((scores[i, j] == own) & (j > truth[i]))
        hits[i] = ahead < k


def row_areas(truth: Array, scores: Array) -> Array:
    """Return each row's ROC AUC and average precision as two rows, NaN where undefined."""
    areas = np.empty((len(truth), 2))
    _each_block(lambda at, block: _row_areas(for_kernel(truth[at]), block, areas[at]), scores)
    return areas.T


@kernel
def _row_areas(truth: Array, scores: Array, areas: Array) -> None:
    """Compare each positive with its whole row. A row is too short to be worth sorting."""
    width = scores.shape[1]
    for i in range(len(truth)):
        positives: Any = np.int64(0)
        halves, precisions = 0, np.float64(0)
        for own in range(width):
            if truth[i, own]:
                called = tp = tied_fp = 0
                for j in range(width):
                    called += scores[i, j] >= scores[i, own]
                    tp += (scores[i, j] >= scores[i, own]) & truth[i, j]
                    tied_fp += (scores[i, j] == scores[i, own]) & (not truth[i, j])
                positives, precisions = positives + 1, precisions + tp / called
                halves += 2 * (called - tp) - tied_fp
        twice_pairs = 2 * positives * (width - positives)
        areas[i, 0], areas[i, 1] = (twice_pairs - halves) / twice_pairs, precisions / positives
