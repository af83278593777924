"""Read true labels and scores into the rows that the engine counts."""

import math
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeAlias, TypeVar

import numpy as np

from tpfp._inputs.alignment import align
from tpfp._inputs.columns import read_column
from tpfp._inputs.encoding import encode
from tpfp._inputs.exact import ranks_of
from tpfp._inputs.foreign import unwrapped
from tpfp._inputs.labels import read_pos_label, require_discrete
from tpfp._inputs.table import NanPolicy, Table, read_table, require_numbers
from tpfp._kernels.engine import unchecked_area
from tpfp._kernels.labels import extremes, flag_one_of_two
from tpfp._kernels.types import NanScoreError, Rows
from tpfp._runtime import sizes
from tpfp._runtime.arrays import PLAIN_LABELS, Array, compiles

Result = TypeVar("Result")
# Given the sorted labels present and the user's pos_label, name the positive label or raise.
PositiveRule: TypeAlias = Callable[[list[Any], Any], Any]
_FLOATS = frozenset(map(np.dtype, "fd"))


def try_plain(labels: Any, scores: Any, weights: Any, precision: bool) -> float:
    """Return the ROC AUC or the average precision of plain input; NaN leaves it to `run_engine`.

    Plain are short arrays or CPU tensors of labels 0 and 1, float scores, and ordinary float
    weights. Their few checks take a tenth of the time of the general ones.
    """
    if not type(labels) is type(scores) is np.ndarray:
        labels, scores = unwrapped(labels), unwrapped(scores)
    if not (
        type(labels) is type(scores) is np.ndarray
        and labels.ndim == scores.ndim == 1
        and 0 < len(labels) == len(scores) <= sizes.CACHE_ROWS
        and labels.dtype in PLAIN_LABELS
        and scores.dtype in _FLOATS
    ):
        return math.nan
    if weights is not None:
        weights = unwrapped(weights)
        plain = type(weights) is np.ndarray and weights.shape == scores.shape
        if not (plain and weights.dtype in _FLOATS):
            return math.nan
        weights = weights.astype(np.float64, copy=False)
    return unchecked_area(labels, scores, weights, precision)


def run_engine(
    compute: Callable[[Rows], Result],
    y_true: Any,
    y_score: Any,
    sample_weight: Any,
    pos_label: Any,
    rule: PositiveRule,
    nan_policy: NanPolicy | None = None,
) -> Result:
    """Check the input and `compute` on its rows. Looking for NaN scores is left to the engine."""
    y_true, y_score, sample_weight = align(
        y_true=y_true, y_score=y_score, sample_weight=sample_weight
    )
    labels = read_column("y_true", y_true)
    scores = read_column("y_score", y_score, find_nan=nan_policy == "omit")
    complete = labels.missing is scores.missing is None
    table = read_table(labels, scores, sample_weight, nan_policy, keep_weightless=complete)
    rows = _with_weightless(table, pos_label, rule) if table.weightless else None
    if table.weightless and rows is None:
        table = read_table(labels, scores, sample_weight, nan_policy)
    try:
        return compute(rows or rows_of(table, pos_label, rule))
    except NanScoreError:
        missing = np.isnan(scores.values)
    read_table(labels, scores._replace(missing=missing), sample_weight, nan_policy)  # says where
    raise ValueError("y_score changed while it was being read.")


def _with_weightless(table: Table, pos_label: Any, rule: PositiveRule) -> Rows | None:
    """Leave rows of weight zero to the engine, which saves a copy, if their labels play no part."""
    if table.weights is None or len(table.first) <= sizes.CACHE_ROWS:
        return None
    with suppress(ValueError):
        rows = rows_of(table, pos_label, rule)
        counted = table.weights > 0
        if 0 < np.count_nonzero(rows.positive & counted) < np.count_nonzero(counted):
            return rows._replace(weightless=True)
    return None


def rows_of(table: Table, pos_label: Any, rule: PositiveRule) -> Rows:
    scores, levels = rankable("y_score", table.second)
    return Rows(flag_positives(table.first, pos_label, rule), scores, table.weights, levels)


def rankable(name: str, scores: Array) -> tuple[Array, Array | None]:
    """Return scores that the engine can read and, if ranks had to stand in, each rank's score."""
    if scores.dtype.kind not in "biuf" or scores.itemsize > 8:
        require_numbers(name, scores)
        levels, ranks = ranks_of(scores.ravel())  # wider than any key
        return ranks.reshape(scores.shape), levels
    if scores.dtype.kind == "b":
        return scores.view(np.uint8) != 0, None  # True may be any byte: image masks store 255
    return scores, None


def flag_positives(labels: Array, pos_label: Any, rule: PositiveRule) -> Array:
    present, codes = _find_classes(labels)
    positive = rule(present, pos_label if pos_label is None else read_pos_label(pos_label))
    if positive not in present:
        return np.zeros(len(labels), np.bool_)
    if len(present) == 1:
        return np.ones(len(labels), np.bool_)
    if codes.dtype.kind == "b":
        return codes if present.index(positive) else ~codes
    flags: Array = codes == present.index(positive)
    return flags


def _find_classes(labels: Array) -> tuple[list[Any], Array]:
    """Return the sorted labels present and each row's index among them; for two, as booleans."""
    low, high, found = 0, 1, None
    if labels.dtype.kind == "b":
        low, high, found = False, True, (labels, int(np.count_nonzero(labels)))
    elif compiles(labels.dtype) and not (found := flag_one_of_two(labels, 1, 0)):
        low, high = extremes(labels)
        require_discrete("y_true", np.array((low, high), labels.dtype))
        found = flag_one_of_two(labels, high, low)
    if found is None:
        require_discrete("y_true", labels)
        present, codes = encode(labels)
        return present.tolist(), codes
    flags, highs = found
    return [low] * (highs < len(labels)) + [high] * (highs > 0), flags
