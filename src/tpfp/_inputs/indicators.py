"""Read multilabel input: a matrix with a row per sample and a column per label."""

from typing import Any, NamedTuple

import numpy as np

from tpfp._inputs.alignment import align
from tpfp._inputs.columns import Column, read_matrix, read_values
from tpfp._inputs.encoding import distinct
from tpfp._inputs.foreign import is_sparse
from tpfp._inputs.labels import is_plain_binary, listed, require_discrete
from tpfp._inputs.predicted import read_predicted
from tpfp._inputs.table import Table, read_table, require_numbers
from tpfp._kernels.labels import flag_one_of_two
from tpfp._runtime.arrays import Array, compiles, layout_of

IGNORED = 2  # a cell that does not count, in a matrix of 0 and 1


class Multilabel(NamedTuple):
    true: Any  # boolean matrices: both NumPy's, or both SciPy's in CSR form
    predicted: Any
    weights: Array | None  # may hold zeros
    integer_weights: bool


def read_targets(
    y_true: Any, y_pred: Any, sample_weight: Any, keep_weightless: bool = False
) -> Table | Multilabel:
    """Read true and predicted labels: one of each per row, or two indicator matrices."""
    y_true, y_pred, sample_weight = align(y_true=y_true, y_pred=y_pred, sample_weight=sample_weight)
    true, predicted = read_labels("y_true", y_true), read_labels("y_pred", y_pred)
    if true.values.ndim == predicted.values.ndim == 1:
        return read_predicted(true, predicted, sample_weight, keep_weightless=keep_weightless)
    require_same_shape(true, predicted)
    table = read_table(true, predicted, sample_weight, keep_weightless=True)
    both = [flag_indicators(column.name, column.values) for column in (true, predicted)]
    if sparse := [type(flags) for flags in both if is_sparse(flags)]:
        both = [sparse[0](flags) for flags in both]
    return Multilabel(both[0], both[1], table.weights, table.integer_weights)


def read_labels(name: str, given: Any) -> Column:
    """Read a column of labels or an indicator matrix, which stays sparse if it is."""
    if not (is_sparse(given) and given.ndim == 2 and given.shape[1] > 1):
        return read_matrix(name, given)
    matrix = given.tocsr(copy=True)
    matrix.sum_duplicates()
    missing, gaps = None, read_values(name, matrix.data, None).missing
    if gaps is not None:
        missing = np.zeros(matrix.shape[0], np.bool_)
        missing[matrix.tocoo().row[gaps]] = True
    return Column(name, matrix, missing)


def require_same_shape(first: Column, second: Column) -> None:
    if first.values.shape != second.values.shape:
        raise ValueError(
            f"{first.name}'s shape is {first.values.shape} but {second.name}'s shape is "
            f"{second.values.shape}. With several labels per row both need a column per label; "
            "with one, turn a column per class into labels first, such as by argmax."
        )


def flag_indicators(name: str, matrix: Any) -> Any:
    """Return where a matrix of 0 and 1, or of -1 and 1, holds 1."""
    if is_sparse(matrix):
        if matrix.nnz:
            _require_binary(name, np.append(matrix.data, 0))
        return matrix == 1
    if matrix.dtype.kind == "b":
        return matrix
    order = layout_of(matrix)
    values = matrix.ravel(order)
    if compiles(values.dtype) and (found := flag_one_of_two(values, 1, 0)):
        return found[0].reshape(matrix.shape, order=order)
    _require_binary(name, values)
    return matrix == 1


def _require_binary(name: str, values: Array) -> None:
    require_numbers(name, values)
    require_discrete(name, values)
    if not is_plain_binary(present := distinct(values).tolist()):
        raise ValueError(
            f"{name} has several columns, so it must be a multilabel indicator matrix of 0 and 1, "
            f"but it holds {listed(present)}. Score several multiclass outputs one at a time."
        )


def read_columns(labels: Array, count: int) -> Array:
    """Check a `labels` argument that picks among `count` columns of indicators."""
    require_numbers("labels", labels)
    if labels.min() < 0 or labels.max() >= count:
        raise ValueError(
            f"With multilabel input, labels are column numbers from 0 to {count - 1}; "
            f"got {listed(labels.tolist())}."
        )
    return labels.astype(np.int64)
