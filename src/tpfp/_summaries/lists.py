"""The top of each ranked list, and the best that it could have been."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from tpfp._inputs.batch import Batch, Statistic
from tpfp._inputs.exact import concatenate, rankable
from tpfp._inputs.grouping import Grouping
from tpfp._inputs.messages import spell
from tpfp._kernels.labels import sum_by
from tpfp._kernels.lists import gathered, rows_by_list
from tpfp._kernels.sums import running_total
from tpfp._kernels.top_rows import best_grades, best_rows
from tpfp._kernels.types import NanScoreError
from tpfp._runtime.arrays import Array
from tpfp._summaries.aggregator import Aggregator, count_groups, spread
from tpfp._summaries.positions import Positions
from tpfp._summaries.stored import require, stored_array, stored_fields


class Ranking(NamedTuple):
    """Lists laid end to end, each at least as deep as the cut-off and with its last tie whole."""

    starts: Array  # where each list begins; one extra for the end
    scores: Array  # descending within a list
    grades: Array  # 0 for a row that was not retrieved
    ideal_starts: Array
    ideal: Array  # the highest grades above 0, descending
    relevant: Array  # the rows with a grade above 0, in each whole list
    weights: Array  # of each list; 0 if it has no rows

    @classmethod
    def decode(cls, saved: Any, count: int) -> "Ranking":
        """Check so many saved lists."""
        starts, scores, grades, ideal_starts, ideal, relevant, weights = stored_fields(saved, 7)
        lists = cls(
            starts=stored_array(starts, (count + 1,)),
            scores=stored_array(scores, counts=False),
            grades=stored_array(grades, scores.shape),
            ideal_starts=stored_array(ideal_starts, (count + 1,)),
            ideal=stored_array(ideal),
            relevant=stored_array(relevant, (count,)),
            weights=stored_array(weights, (count,)),
        )
        for edges, rows, least in ((starts, scores, 1), (ideal_starts, ideal, 0)):
            ends = edges.dtype == np.int64 and edges[0] == 0 and edges[-1] == len(rows)
            require(ends and np.diff(edges).min() >= least, "a summary contradicts itself")
        return _of_retrieved(lists)


@dataclass(frozen=True)
class Lists(Aggregator[Any]):
    """Each group of rows is one list, and the summary is a `Ranking`.

    Beside class scores each row is a list, and the summary is the true items' `Positions`.
    """

    name = "lists"
    depth: int | None = None  # the cut-off

    def needs(self) -> tuple[Statistic, ...]:
        return ("relevance", "position")

    def given(self, number: int | None, average: str | None) -> "Lists":
        return Lists(number)

    def of(self, batch: Batch, groups: Grouping | None) -> Ranking | Positions:
        if batch.form == "classes":
            return self._positions(batch, groups)
        try:
            return self.ranking(batch, groups)
        except NanScoreError:  # the reader left this check to the kernel
            raise batch.missing_scores(np.flatnonzero(np.isnan(batch.position))) from None

    def ranking(self, batch: Batch, groups: Grouping | None) -> Ranking:
        """`groups` may have a code for each row of a matrix, as `Batch.query` may."""
        weights = weights_of_lists(batch.weights, groups)
        codes = np.zeros(1, np.int64) if groups is None else groups.codes
        if len(codes) < len(batch):  # rank the matrix's rows where they lie
            starts = np.arange(len(codes) + 1, dtype=np.int64) * (len(batch) // len(codes))
            parts = _of_retrieved(self.rank(starts, batch.position, batch.relevance, weights))
            in_order = len(codes) == len(weights) and (codes[1:] > codes[:-1]).all()
            return parts if in_order else self._joined([parts], codes, weights)
        order, starts = rows_by_list(codes, len(weights))
        scores, grades = gathered(batch.position, order), gathered(batch.relevance, order)
        return _of_retrieved(self.rank(starts, scores, grades, weights))

    def rank(self, starts: Array, scores: Array, grades: Array, weights: Array) -> Ranking:
        top = top_of(starts, scores, grades, self.depth)
        return Ranking(*top, *best_grades(grades, starts, self.depth), weights)

    def add(self, first: Any, second: Any) -> Any:
        if isinstance(first, Positions):
            return first.joined(second)
        self.require_addable(first, second)
        weights = np.maximum(first.weights, second.weights)
        lists = np.arange(len(weights), dtype=np.int64)
        return self._joined([first, second], np.append(lists, lists), weights)

    def _joined(self, parts: list[Ranking], codes: Array, weights: Array) -> Ranking:
        """Make one list of all those with one code. The codes run through all the `parts`."""
        starts, scores, grades, ideal_starts, ideal, relevant, _ = zip(*parts, strict=True)

        def regroup(edges: tuple[Array, ...]) -> tuple[Array | slice, Array]:
            return rows_by_list(codes.repeat(np.concatenate([*map(np.diff, edges)])), len(weights))

        order, edges = regroup(starts)
        top = top_of(edges, concatenate(scores)[order], np.concatenate(grades)[order], self.depth)
        order, edges = regroup(ideal_starts)
        edges, best, _ = best_grades(np.concatenate(ideal)[order], edges, self.depth)
        counts = sum_by(codes, np.concatenate(relevant), len(weights))
        return Ranking(*top, edges, best, counts, weights)

    def regrouped(self, summary: Any, places: Array, count: int) -> Any:
        if isinstance(summary, Positions):
            return summary._replace(groups=count, codes=places[summary.codes])
        return summary._replace(
            starts=running_total(spread(np.diff(summary.starts), places, count)),
            ideal_starts=running_total(spread(np.diff(summary.ideal_starts), places, count)),
            relevant=spread(summary.relevant, places, count),
            weights=spread(summary.weights, places, count),
        )

    def size(self, summary: Ranking | Positions) -> int:
        return len(summary.rows if isinstance(summary, Positions) else summary.scores)

    def weight(self, summary: Ranking | Positions) -> float:
        return float(summary.rows.sum()) if isinstance(summary, Positions) else 0

    def can_defer(self, batch: Batch, total: Ranking | None) -> bool:
        """All the rows of a list must have one weight."""
        if batch.form == "classes":
            return True
        return batch.weights is None and total is not None and total.weights.item() == 1

    def require_addable(self, first: Any, second: Any) -> None:
        if isinstance(first, Positions):
            return
        weights = np.maximum(first.weights, second.weights)
        for own in (first.weights, second.weights):
            require_one_weight(np.where(own > 0, own, weights), weights)

    def encode(self, summary: Ranking | Positions) -> list[Any]:
        if isinstance(summary, Positions):
            return [summary.ahead, summary.tied, summary.rows]
        found = [summary.starts, summary.scores, summary.grades]
        return [*found, summary.ideal_starts, summary.ideal, summary.relevant, summary.weights]

    def decode(self, saved: Any, like: Ranking | Positions) -> Ranking | Positions:
        if isinstance(like, Positions):
            return Positions.decode(saved)
        return Ranking.decode(saved, 1)

    def _positions(self, batch: Batch, groups: Grouping | None) -> Positions:
        ahead, tied = batch.position.T
        counts = ahead < (self.depth or np.inf)
        codes = np.zeros(len(batch), np.int64) if groups is None else groups.codes
        rows = np.ones(len(batch), np.int64) if batch.weights is None else batch.weights
        return Positions(count_groups(groups), codes, ahead * counts, tied * counts, rows).pooled()


def _of_retrieved(lists: Ranking) -> Ranking:
    """A row that scores -inf was not retrieved. It counts only toward the best possible list."""
    missed = lists.scores == -np.inf
    return lists._replace(grades=np.where(missed, 0.0, lists.grades)) if missed.any() else lists


def top_of(
    starts: Array, scores: Array, grades: Array, depth: int | None
) -> tuple[Array, Array, Array]:
    """Return the starts, the scores and the grades of the lists' best rows."""
    rows, starts, _ = best_rows(rankable(scores)[0], starts, depth)
    return starts, gathered(scores, rows), gathered(grades, rows, np.float64)


def weights_of_lists(weights: Array | None, groups: Grouping | None) -> Array:
    """Return the weight that each list's rows share."""
    if weights is None:
        return np.ones(count_groups(groups))
    codes = np.zeros(1, np.int64) if groups is None else groups.codes
    by_code = weights.reshape(len(codes), -1)
    shared = np.zeros(count_groups(groups))
    shared[codes] = by_code[:, 0]
    require_one_weight(by_code, np.broadcast_to(shared[codes, None], by_code.shape))
    return shared


def require_one_weight(weights: Array, shared: Array) -> None:
    if len(unequal := np.flatnonzero(weights != shared)):
        raise ValueError(
            spell("For a metric of a ranked list, {sample_weight} is the weight of a whole query, ")
            + f"but rows of one list weigh {weights.flat[unequal[0]]} and "
            f"{shared.flat[unequal[0]]}. Give each row the weight of its query."
        )
