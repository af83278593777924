"""The top of each ranked list, and the best that it could have been."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tpfp._counts.samples import ColumnSample, Sample
from tpfp._counts.summaries.kind import Kind, count_groups
from tpfp._inputs.exact import concatenate
from tpfp._inputs.grouping import Grouping
from tpfp._inputs.scored import rankable
from tpfp._kernels.lists import best_rows, gathered, rows_by_list
from tpfp._runtime.arrays import Array


class Ranking(NamedTuple):
    """Lists laid end to end, each at least as deep as the cut-off and with its last tie whole."""

    starts: Array  # where each list begins; one extra for the end
    scores: Array  # descending within a list
    grades: Array
    ideal_starts: Array
    ideal: Array  # the highest grades above 0, descending
    relevant: Array  # the rows with a grade above 0, in each whole list
    weights: Array  # of each list; 0 if it has no rows


@dataclass(frozen=True)
class Lists(Kind[Ranking]):
    """Each group of rows is one list."""

    name = "lists"
    depth: int | None = None  # the cut-off

    def facts(self) -> tuple[str, ...]:
        return ("relevance", "order")

    def given(self, number: int | None, average: str | None) -> "Lists":
        return Lists(number)

    def of(self, sample: Sample, groups: Grouping | None) -> Ranking:
        assert isinstance(sample, ColumnSample)
        order: Array | slice = slice(None)
        starts = np.array([0, len(sample)], np.int64)
        if groups is not None:
            order, starts = rows_by_list(groups.codes, count_groups(groups))
        weights = weights_of_lists(sample.weights, groups)
        scores, grades = gathered(sample.order, order), gathered(sample.relevance, order)
        return self.rank(starts, scores, grades, weights)

    def rank(self, starts: Array, scores: Array, grades: Array, weights: Array) -> Ranking:
        top = top_of(starts, scores, grades, self.depth)
        return Ranking(*top, *self._ideal(starts, grades), weights)

    def add(self, first: Ranking, second: Ranking) -> Ranking:
        weights = np.maximum(first.weights, second.weights)
        for own in (first.weights, second.weights):
            _require_equal(np.where(own > 0, own, weights), weights)
        order, starts = _interleaved(first.starts, second.starts)
        scores = concatenate([first.scores, second.scores])[order]
        top = top_of(starts, scores, np.append(first.grades, second.grades)[order], self.depth)
        order, starts = _interleaved(first.ideal_starts, second.ideal_starts)
        starts, ideal, _ = self._ideal(starts, np.append(first.ideal, second.ideal)[order])
        return Ranking(*top, starts, ideal, first.relevant + second.relevant, weights)

    def _ideal(self, starts: Array, grades: Array) -> tuple[Array, Array, Array]:
        rows, starts, relevant = best_rows(grades, starts, self.depth, grades=True)
        return starts, gathered(grades, rows, np.float64), relevant


def top_of(
    starts: Array, scores: Array, grades: Array, depth: int | None
) -> tuple[Array, Array, Array]:
    """Return the starts, the scores and the grades of the lists' best rows."""
    rows, starts, _ = best_rows(rankable("y_score", scores)[0], starts, depth)
    return starts, gathered(scores, rows), gathered(grades, rows, np.float64)


def weights_of_lists(weights: Array | None, groups: Grouping | None) -> Array:
    """Return the weight that each list's rows share."""
    if weights is None:
        return np.ones(count_groups(groups))
    shared, codes = np.zeros(count_groups(groups)), slice(1) if groups is None else groups.codes
    shared[codes] = weights[:1] if groups is None else weights
    _require_equal(weights, np.broadcast_to(shared[codes], weights.shape))
    return shared


def _require_equal(weights: Array, shared: Array) -> None:
    if len(unequal := np.flatnonzero(weights != shared)):
        raise ValueError(
            "For a metric of a ranked list, sample_weight is the weight of a whole query, but rows "
            f"of one list weigh {weights[unequal[0]]} and {shared[unequal[0]]}. Give each row the "
            "weight of its query."
        )


def _interleaved(first: Array, second: Array) -> tuple[Array | slice, Array]:
    """Given two sets of starts, bring together the rows that each list has in both."""
    lists = np.arange(len(first) - 1, dtype=np.int64)
    codes = np.append(lists.repeat(np.diff(first)), lists.repeat(np.diff(second)))
    return rows_by_list(codes, len(lists))
