"""Areas of a matrix of scores: by column, by row, pooled, or by pair of classes."""

from itertools import pairwise, permutations
from typing import Any

import numpy as np

from tpfp._counts.averages import mean_of
from tpfp._counts.cells import weigh_hits
from tpfp._counts.class_areas import ROC_AUC, Area, Average
from tpfp._inputs.class_scores import ClassScores
from tpfp._inputs.options import check_choice
from tpfp._inputs.scored import rankable
from tpfp._kernels import engine
from tpfp._kernels.rows import map_columns, rowwise
from tpfp._kernels.types import Rows
from tpfp._runtime import threads
from tpfp._runtime.arrays import Array

_SUM_TOLERANCE = 0.01  # bfloat16 probabilities miss 1 by up to 0.004
_IN_ONE_PASS = (engine.roc_auc, engine.average_precision)
_MAX_PAIR_COLUMNS = 1024  # beyond, sorting each row beats comparing its pairs


def each_column(area: Area, table: ClassScores, average: Average) -> float | Array:
    scores, weights = rankable("y_score", table.scores)[0], table.weights
    if average == "micro":
        pooled = None if weights is None else weights.repeat(scores.shape[1])
        return area.settle(area.of_rows(Rows(table.indicators().ravel(), scores.ravel(), pooled)))
    if average == "samples":
        return area.average(_each_row(area, table.indicators(), scores), average, weights)

    def measure(positive: Array, column: Array) -> tuple[float, float]:
        support = weigh_hits(positive, weights)[0] if average == "weighted" else 1
        return area.of_rows(Rows(positive, column, weights)), support

    values, supports = np.array(map_columns(measure, table.truth, scores)).T
    return area.average(values.copy(), average, supports)


def _each_row(area: Area, truth: Array, scores: Array) -> Array:
    if area.of_rows in _IN_ONE_PASS and scores.shape[1] <= _MAX_PAIR_COLUMNS:
        return np.array(rowwise.row_areas(truth, scores)[_IN_ONE_PASS.index(area.of_rows)])
    return np.array(map_columns(lambda y, row: area.of_rows(Rows(y, row, None)), truth.T, scores.T))


def each_pair(table: ClassScores, average: Average) -> float:
    """Return Hand and Till's AUC: the mean over ordered pairs of the classes present."""
    scores, sizes = rankable("y_score", table.scores)[0], np.bincount(table.truth)
    narrow = table.truth.astype(np.min_scalar_type(len(sizes)))  # which NumPy sorts by radix
    order = np.argsort(narrow, kind="stable")
    rows = [order[start:stop] for start, stop in pairwise([0, *sizes.cumsum()])]
    present = np.flatnonzero(sizes).tolist()
    by_class = threads.each(lambda own: scores.take(own, axis=0).T.copy(), rows, scores.size)

    def measure(pair: tuple[int, int]) -> float:
        column = np.concatenate([by_class[label][pair[0]] for label in pair])
        return engine.roc_auc(Rows(np.repeat([True, False], sizes[list(pair)]), column, None))

    pairs = list(permutations(present, 2))
    values = np.array(threads.each(measure, pairs, 2 * len(scores) // len(present)))
    weights = np.array([sizes[a] + sizes[b] for a, b in pairs]) if average == "weighted" else None
    return ROC_AUC.settle(mean_of(values, weights))


def check_multiclass(
    scores: Array, multi_class: str, average: Average, max_fpr: float, sample_weight: Any
) -> None:
    refuse_two_columns(scores)
    if max_fpr != 1:
        raise ValueError("max_fpr applies to two classes or multilabel input, not to multiclass.")
    if multi_class == "raise":
        raise ValueError(
            f"y_score has {scores.shape[1]} columns, so say how to compare the classes: "
            "multi_class='ovr' (each against the rest) or 'ovo' (each pair)."
        )
    choices = ("macro", "weighted", None) + ("micro",) * (multi_class == "ovr")
    check_choice(f"With multi_class={multi_class!r}, average", average, choices)
    if multi_class == "ovo" and average is None:
        raise NotImplementedError("Pairs of classes give no value by class. Use multi_class='ovr'.")
    if multi_class == "ovo" and sample_weight is not None:
        raise ValueError("multi_class='ovo' takes no sample_weight. Use multi_class='ovr'.")


def refuse_two_columns(scores: Array) -> None:
    if scores.shape[1] == 2:
        raise ValueError(
            f"Two classes take one score per row, but y_score's shape is {scores.shape}. "
            "For the output of predict_proba, pass the positive class's column."
        )


def require_probabilities(scores: Array) -> None:
    total = rowwise.furthest_sum(scores if scores.dtype.char in "efd" else scores.astype(float))
    if abs(total - 1) > _SUM_TOLERANCE:
        raise ValueError(
            f"Multiclass scores must be probabilities, but a row of y_score adds up to "
            f"{total:.4g}. Apply a softmax or, to rank each column as it is, pass y_true one-hot."
        )
