"""Read true labels beside a matrix that has a column of scores per class."""

from typing import Any, NamedTuple

import numpy as np

from tpfp._inputs.columns import Column
from tpfp._inputs.encoding import encode, positions
from tpfp._inputs.foreign import is_sparse
from tpfp._inputs.headings import column_order, in_order, places_of, warn_if_moved
from tpfp._inputs.indicators import flag_indicators, require_same_shape
from tpfp._inputs.labels import listed, read_label_list, require_discrete, same_kind
from tpfp._inputs.table import read_table, require_numbers
from tpfp._runtime.arrays import Array


class ClassScores(NamedTuple):
    """Rows of weight zero are gone, though their labels have counted as classes."""

    truth: Array  # each row's column, as int64; or for multilabel input a boolean matrix
    scores: Array  # a matrix; or one column, which is the second of two classes'
    weights: Array | None

    def indicators(self) -> Array:
        if self.truth.ndim == 2:
            return self.truth
        flags = np.zeros(self.scores.shape, np.bool_)
        flags[np.arange(len(flags)), self.truth] = True
        return flags


def read_class_scores(
    true: Column, scores: Column, sample_weight: Any, classes: Array | None = None
) -> ClassScores:
    """The columns belong to `classes`, by default the labels in `true`, sorted.

    Columns that are named after the classes are put in that order.
    """
    if true.values.ndim == 2:
        require_same_shape(true, scores)
        if classes is not None and len(classes) != true.values.shape[1]:
            raise ValueError(
                f"y_true has {true.values.shape[1]} columns, but labels names {len(classes)}."
            )
    table = read_table(true, scores, sample_weight, keep_weightless=True)
    require_numbers(scores.name, table.second)
    if true.values.ndim == 2:
        truth = flag_indicators(true.name, table.first)
        truth = truth.toarray() if is_sparse(truth) else truth  # no larger than the scores
        if classes is not None and true.headings is None:
            warn_if_moved(scores.name, scores.headings, classes.tolist())
    else:
        classes, truth = _find_columns(table.first, scores, classes)
        order = column_order(scores.name, scores.headings, classes.tolist())
        table = table._replace(second=in_order(table.second, order))
    if table.weights is None or not table.weightless:
        return ClassScores(truth, table.second, table.weights)
    kept = np.flatnonzero(table.weights)
    return ClassScores(truth[kept], table.second[kept], table.weights[kept])


def read_sorted_labels(labels: Any, scores: Column | None = None) -> Array | None:
    """Read a `labels` argument that names the columns, which scikit-learn has in sorted order."""
    if labels is None:
        return None
    classes = read_label_list(labels)
    if is_out_of_order(classes, scores):
        raise ValueError(
            f"labels must be sorted, as the columns of scores are; got {listed(classes.tolist())}."
        )
    return classes


def is_out_of_order(classes: Array, scores: Column | None) -> bool:
    """Unsorted labels leave the order of the columns in doubt, unless the columns bear names."""
    unsorted = bool((classes[1:] < classes[:-1]).any())
    return unsorted and places_of(scores and scores.headings, classes.tolist()) is None


def columns_of(labels: Array, classes: Array) -> Array:
    """Return each row's index in `classes`, which must hold every label."""
    require_discrete("y_true", labels)
    present, codes = encode(labels)
    moved = positions(*same_kind("y_true", present, "labels", classes))
    if (moved < 0).any():
        raise ValueError(
            f"y_true holds {listed(present[moved < 0].tolist())}, which is not among the labels "
            f"of the columns, {listed(classes.tolist())}."
        )
    return codes if np.array_equal(moved, np.arange(len(moved))) else moved[codes]


def _find_columns(labels: Array, scores: Column, classes: Array | None) -> tuple[Array, Array]:
    if classes is None:
        require_discrete("y_true", labels)
        classes, codes = encode(labels)
        source, remedy = "y_true", " If y_true lacks some classes, name them all in labels."
    else:
        source, remedy, codes = "labels", "", columns_of(labels, classes)
    columns = scores.values.shape[1] if scores.values.ndim == 2 else 2
    if len(classes) != columns:
        raise ValueError(
            f"{scores.name}'s shape is {scores.values.shape}, which suits {columns} classes, but "
            f"{source} has {len(classes)}: {listed(classes.tolist())}. Pass a column per class."
            + remedy
            * (len(classes) < columns)
        )
    return classes, codes
