"""Line columns up with their weights: equal lengths, no gaps, no weightless rows."""

import math
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from tpfp._inputs.columns import Column, is_text, read_column
from tpfp._kernels.labels import extremes
from tpfp._runtime import threads
from tpfp._runtime.arrays import Array

NanPolicy: TypeAlias = Literal["raise", "omit"]
MAX_WEIGHT = 1e300  # in total; leaves room to add the cells of a confusion matrix over its classes


class NoRowsError(ValueError):
    """No row counts. That is an error for a whole data set, but not for one batch of it."""


class Table(NamedTuple):
    first: Array
    second: Array
    weights: Array | None  # float64
    integer_weights: bool  # whether they were given as integers or booleans
    others: tuple[Array, ...] = ()
    weightless: bool = False  # whether rows of weight zero were kept


def read_table(
    first: Column,
    second: Column,
    sample_weight: Any = None,
    nan_policy: NanPolicy | None = None,
    keep_weightless: bool = False,
    others: Sequence[Column] = (),
    absent: Array | None = None,
) -> Table:
    """`nan_policy` is None where the public function does not offer it. `absent` rows go."""
    weight = None if sample_weight is None else read_column("sample_weight", sample_weight, False)
    size = first.values.shape[0]  # a sparse matrix has no len
    for column in (second, *others, weight):
        if column is not None and column.values.shape[0] != size:
            raise ValueError(
                f"{first.name} has length {size:,} but {column.name} has length "
                f"{column.values.shape[0]:,}; they must describe the same rows."
            )
    if not size:
        raise NoRowsError(f"{first.name} and {second.name} are empty; at least one row is needed.")

    weights = None
    if weight is not None:
        absent = _omitted(weight, absent, nan_policy)
        weights, least = _read_weights(weight)
        if math.isnan(least):  # which the extremes show at no further cost
            weight = weight._replace(missing=np.isnan(weights))
            absent = _omitted(weight, absent, nan_policy)
            weights, least = _read_weights(weight)
        if least == 0 and not keep_weightless:
            absent = weights == 0 if absent is None else absent | (weights == 0)
    arrays = [] if weights is None else [weights]
    for column in (first, second, *others):
        absent = _omitted(column, absent, nan_policy)
        arrays.append(column.values)
    if absent is not None and absent.any():
        kept = np.flatnonzero(~absent)
        if not len(kept):
            raise NoRowsError("No rows are left: each has a missing value or a weight of zero.")
        arrays = threads.each(lambda values: values.take(kept, axis=0), arrays, size)
    if weight is None:
        return Table(arrays[0], arrays[1], None, False, tuple(arrays[2:]))
    whole, weightless = weight.values.dtype.kind in "biu", keep_weightless and least == 0
    return Table(arrays[1], arrays[2], arrays[0], whole, tuple(arrays[3:]), weightless)


def _omitted(column: Column, absent: Array | None, nan_policy: NanPolicy | None) -> Array | None:
    """Add the column's missing rows to the `absent` ones, or refuse them."""
    if column.missing is None:
        return absent
    if nan_policy == "omit":
        return column.missing if absent is None else absent | column.missing
    rows = np.flatnonzero(column.missing if absent is None else column.missing & ~absent)
    if len(rows):
        raise missing_values(column.name, rows, nan_policy)
    return absent


def missing_values(name: str, rows: Array, nan_policy: NanPolicy | None) -> ValueError:
    remedy = ", or pass nan_policy='omit'" if nan_policy else ""
    return ValueError(
        f"{name} has {len(rows):,} missing value{'s' * (len(rows) > 1)} (NaN, None, "
        f"null or masked), the first at row {rows.min()}. Fill or drop those rows{remedy}."
    )


def _read_weights(column: Column) -> tuple[Array, float]:
    """Return float64 weights, zero where missing, and the least of them."""
    require_numbers(column.name, column.values)
    weights = column.values
    if weights.dtype != np.float64:
        try:
            with np.errstate(over="ignore"):
                weights = weights.astype(np.float64)
        except OverflowError:
            raise ValueError("sample_weight holds a number too large for float64.") from None
    if column.missing is not None:
        weights = np.where(column.missing, 0.0, weights)
    least, most = extremes(weights)
    if least < 0 or most == math.inf:
        rows = np.flatnonzero((weights < 0) | np.isinf(weights))
        raise ValueError(
            f"sample_weight must be finite and not negative, but is {weights[rows[0]]} at row "
            f"{rows[0]} ({len(rows):,} such in all)."
        )
    if most == 0:
        raise NoRowsError("Every sample_weight is zero or missing, so there are no rows to count.")
    if most * len(weights) > MAX_WEIGHT and (weights / most).sum() > MAX_WEIGHT / most:
        raise ValueError("sample_weight adds up to more than 1e300. Scale the weights down.")
    return weights, least


def require_numbers(name: str, values: Array) -> None:
    if is_text(values):
        raise ValueError(f"{name} must hold numbers, but holds text such as {values.item(0)!r}.")
