"""Read one batch of a stream: any shape, perhaps with ignored rows, perhaps with none at all."""

import math
from typing import Any

import numpy as np

from tpfp._inputs.alignment import align
from tpfp._inputs.columns import Column, read_matrix, read_values
from tpfp._inputs.foreign import to_numpy
from tpfp._inputs.table import NoRowsError, Table, read_table
from tpfp._runtime.arrays import Array


def read_shaped(name: str, given: Any) -> Array:
    """Return an array in its own shape, masked if it was."""
    values, masked = to_numpy(name, given)
    return values if masked is None else np.ma.MaskedArray(values, masked)


def flatten(name: str, values: Array, like: Array) -> Column:
    """Read one value for each of `like`'s. Axes of length 1 play no part."""
    if values.shape != like.shape and values.squeeze().shape != like.squeeze().shape:
        raise ValueError(
            f"y_true's shape is {like.shape} but {name}'s shape is {values.shape}; "
            "they must describe the same rows."
        )
    return read_values(name, *to_numpy(name, values.reshape(-1)))


def classes_last(name: str, values: Array, axis: int) -> Column:
    """Read an array with an axis of classes as a matrix with a column per class."""
    if not -values.ndim <= axis < values.ndim:
        raise ValueError(f"class_axis is {axis}, but {name}'s shape is {values.shape}.")
    matrix = np.moveaxis(values, axis, -1).reshape(-1, values.shape[axis])
    column = read_matrix(name, matrix)
    return column._replace(values=column.values.reshape(matrix.shape))


def equal_to(values: Array, label: Any) -> Array:
    try:
        return np.asarray(values == label)
    except OverflowError:  # no value of this dtype is that large
        return np.zeros(values.shape, np.bool_)


def read_batch(
    true: Column, second: Column, sample_weight: Any, shape: tuple[int, ...], ignore_index: Any
) -> Table | None:
    """Line up flattened columns, whose rows had this `shape`; return None if no row counts."""
    weight = None
    if sample_weight is not None:
        weights = read_shaped("sample_weight", sample_weight)
        if weights.shape == shape[:1] and len(shape) > 1:  # one for each image or sequence
            weights = weights.repeat(math.prod(shape[1:])).reshape(shape)
        weight = flatten("sample_weight", weights, np.broadcast_to(0, shape))
    ignored = None if ignore_index is None else equal_to(true.values, ignore_index)
    if ignored is not None and true.missing is not None:
        ignored &= ~true.missing
    try:
        return read_table(true, second, weight, absent=ignored)
    except NoRowsError:
        return None


def read_flat_batch(
    y_true: Any, name: str, given: Any, sample_weight: Any, ignore_index: Any
) -> Table | None:
    y_true, given, sample_weight = align(
        y_true=y_true, **{name: given}, sample_weight=sample_weight
    )
    true = read_shaped("y_true", y_true)
    columns = flatten("y_true", true, true), flatten(name, read_shaped(name, given), true)
    return read_batch(*columns, sample_weight, true.shape, ignore_index)
