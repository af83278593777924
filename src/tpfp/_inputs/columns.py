"""Read one argument into a NumPy array without changing a value, and find its missing values."""

import math
from collections.abc import Callable
from decimal import Decimal
from numbers import Real
from operator import is_not
from typing import Any, NamedTuple

import numpy as np

from tpfp._inputs.containers import is_sparse, to_numpy, with_gaps
from tpfp._inputs.exact import is_nan, is_text, narrowest_exact, shown
from tpfp._inputs.messages import argument, spell
from tpfp._kernels.labels import extremes, has_nan, number_objects
from tpfp._runtime.arrays import Array, layout_of

MAX_WEIGHT = 1e300  # in total, so that the cells of a confusion matrix can still be added up

_NUMBERS = (Real, Decimal, np.bool_)
_INT64 = np.dtype(np.int64)
_NULL_TYPES = {"NoneType", "NAType", "NaTType", "MaskedConstant"}


class Column(NamedTuple):
    """An argument's values, in any shape."""

    name: str
    values: Array
    missing: Array | None  # marks the missing values, if there are any

    def reshaped(self, change: Callable[[Array], Array]) -> "Column":
        missing = None if self.missing is None else change(self.missing)
        return Column(self.name, change(self.values), missing)


def read_array(name: str, given: Any, sparse: bool = False) -> Column:
    """Return the values unchecked and in their own shape. Only with `sparse` may they be sparse."""
    name = argument(name)
    if type(given) is np.ndarray:
        return Column(name, given, None)
    if sparse and is_sparse(given) and given.ndim == 2 and given.shape[1] > 1:
        matrix = given.tocsr(copy=True)
        matrix.sum_duplicates()
        return Column(name, matrix, None)
    return Column(name, *to_numpy(name, given))


def read_column(name: str, given: Any) -> Column:
    """Read one value per row."""
    return checked(as_table(read_array(name, given), matrix=False))


def as_table(column: Column, matrix: bool) -> Column:
    """Require a value per row or, if a `matrix` may be given, several. One column is a value."""
    name, values, _ = column
    if values.ndim == 1:
        return column
    if values.ndim == 0:
        raise TypeError(
            f"{name} must be an array or a list with one value per row, "
            f"not a single {type(values.item()).__name__}."
        )
    if values.ndim > 2 or not values.shape[1]:
        raise ValueError(
            f"{name} must be a column or a table, but its shape is {values.shape}."
            + " tpfp.measure and the accumulators take any shape, such as masks or tokens."
            * (values.ndim > 2)
        )
    if values.shape[1] == 1:
        return column.reshaped(lambda cells: cells[:, 0])
    if not matrix:
        raise ValueError(
            f"{name} must hold one value per row, but its shape is {values.shape}."
            + _advice_for_matrix(name, values)
        )
    return column


def _advice_for_matrix(name: str, matrix: Any) -> str:
    if name in ("y_true", "y_pred") and matrix.dtype.kind in "biuf":
        if is_one_hot(matrix):
            return f" It is one-hot, so pass {name}.argmax(axis=1)."
        return " tpfp.measure takes several labels per row, and a score per class."
    if name == "y_score":
        return (
            " For the output of predict_proba, pass the positive class's column. tpfp.measure "
            "takes a score per class."
        )
    return ""


def is_one_hot(values: Array) -> bool:
    """Tell whether each row along the last axis holds a single 1 among zeros."""
    parts = values[:1], values  # the first row mostly settles it
    return all(((p != 0).sum(axis=-1) == 1).all() and (p.max(axis=-1) == 1).all() for p in parts)


def checked(column: Column, find_nan: bool = True) -> Column:
    """Return the values as all numbers or all text, with their NaNs marked as missing.

    Without `find_nan`, a column of ordinary floats is not searched.
    """
    name, values, missing = column
    if values.ndim != 1:
        return _checked_matrix(column)
    kind = values.dtype.kind
    if values.dtype is _INT64 and missing is None and values.flags.aligned:
        return column
    if kind not in "biufUS":
        values, missing = _from_unusual_dtype(name, values, missing)
        kind = values.dtype.kind
    if not (values.flags.aligned and values.dtype.isnative):
        values = values.astype(values.dtype.newbyteorder("="))
    if kind == "f" and len(values):
        find_nan = find_nan or missing is not None or values.itemsize > 8
        if find_nan and has_nan(values):
            missing = np.isnan(values) if missing is None else np.isnan(values) | missing
    if missing is None:
        return column if values is column.values else Column(name, values, None)
    return Column(name, values, missing if missing.any() else None)


def _checked_matrix(column: Column) -> Column:
    matrix: Any = column.values
    if is_sparse(matrix):
        if (gaps := checked(Column(column.name, matrix.data, None)).missing) is None:
            return column
        missing = np.zeros((matrix.shape[0], 1), np.bool_)
        missing[matrix.tocoo().row[gaps]] = True
        return column._replace(missing=missing)
    order = layout_of(matrix)
    flat = checked(column.reshaped(lambda cells: cells.ravel(order)))
    return flat.reshaped(lambda cells: cells.reshape(matrix.shape, order=order))


def _from_unusual_dtype(
    name: str, values: Array, masked: Array | None
) -> tuple[Array, Array | None]:
    if values.dtype.kind in "OT":
        return _from_objects(name, values.astype(object, copy=False), masked)
    if values.dtype.names is None and np.can_cast(values.dtype, np.float32):
        return values.astype(np.float32), masked  # bfloat16 and its relatives, as JAX gives them
    raise ValueError(f"{name} must hold real numbers, booleans or text, not {values.dtype}.")


def _from_objects(name: str, values: Array, masked: Array | None) -> tuple[Array, Array | None]:
    objects, codes = number_objects(values)
    if (types := set(map(type, objects))) == {str}:
        return values, masked
    missing = _find_missing(objects, types)[codes]
    if masked is not None:
        missing |= masked
    present = values[~missing] if missing.any() else values
    types = types if present is values else set(map(type, present))
    if any(hasattr(found, "ndim") and not issubclass(found, np.generic) for found in types):
        items = np.fromiter(map(_item, values), object, len(values))
        if any(map(is_not, items, values)):
            return _from_objects(name, items, masked)
    if all(issubclass(found, _NUMBERS) for found in types):
        numbers = narrowest_exact(present, types)
        return numbers if present is values else with_gaps(numbers, missing), missing
    if any(all(issubclass(found, text) for found in types) for text in (str, bytes)):
        return np.where(missing, present[:1], values), missing
    names = ", ".join(sorted(found.__name__ for found in types))
    raise ValueError(f"{name} must hold only numbers or only text, but its types are: {names}.")


def _find_missing(objects: Array, types: set[type]) -> Array:
    """Apply `is_missing`, at a tenth of its cost if the objects are of the usual types."""
    nulls = {found for found in types if found.__name__ in _NULL_TYPES}
    if types == {Decimal}:
        return np.fromiter(map(Decimal.is_nan, objects), bool, len(objects))
    if not all(issubclass(found, (float, int, str, np.number)) for found in types - nulls):
        return np.fromiter(map(is_missing, objects), bool, len(objects))
    if not nulls:
        return np.asarray(objects != objects)
    missing = np.fromiter(map(nulls.__contains__, map(type, objects)), bool, len(objects))
    np.not_equal(objects, objects, out=missing, where=~missing)
    return missing


def _item(value: Any) -> Any:
    """Unwrap a tensor or an array of one number, such as a loop over rows leaves in a series."""
    single = hasattr(value, "item") and all(length == 1 for length in getattr(value, "shape", [0]))
    return value.item() if single and not is_missing(value) else value


def is_missing(value: Any) -> bool:
    return type(value).__name__ in _NULL_TYPES or (isinstance(value, _NUMBERS) and is_nan(value))


def require_numbers(name: str, values: Array) -> None:
    if is_text(values):
        raise ValueError(
            f"{name} must hold numbers, but holds text such as {shown(values.item(0))}."
        )


def read_weights(column: Column) -> tuple[Column, float]:
    """Return weights in float64, which are 0 where missing, and the least of them."""
    name, weights, missing = checked(column, find_nan=False)
    require_numbers(name, weights)
    if weights.dtype != np.float64:
        try:
            with np.errstate(over="ignore"):
                weights = weights.astype(np.float64)
        except OverflowError:
            raise ValueError(f"{name} holds a number too large for float64.") from None
    if missing is not None:
        weights = np.where(missing, 0.0, weights)
    least, most = extremes(weights)
    if math.isnan(least):  # the extremes show NaN without another pass
        return read_weights(Column(name, weights, np.isnan(weights)))
    if least < 0 or most == math.inf:
        rows = np.flatnonzero((weights < 0) | np.isinf(weights))
        raise ValueError(
            f"{name} must be finite and not negative, but is {weights[rows[0]]} at row "
            f"{rows[0]} ({len(rows):,} such in all)."
        )
    if most * len(weights) > MAX_WEIGHT and (weights / most).sum() > MAX_WEIGHT / most:
        raise ValueError(f"{name} adds up to more than 1e300. Scale the weights down.")
    return Column(name, weights, missing), least


def missing_values(name: str, rows: Array, offer_omit: bool) -> ValueError:
    remedy = spell(", or pass {nan_policy='omit'}") if offer_omit else ""
    return ValueError(
        f"{name} has {len(rows):,} missing value{'s' * (len(rows) > 1)} (NaN, None, "
        f"null or masked), the first at row {rows.min()}. Fill or drop those rows{remedy}."
    )
