"""Read one argument, from any array library, into a NumPy array without changing a value."""

from decimal import Decimal
from numbers import Real
from operator import is_not
from typing import Any, NamedTuple

import numpy as np

from tpfp._inputs.exact import is_nan, narrowest_exact
from tpfp._inputs.foreign import to_numpy, with_gaps
from tpfp._inputs.headings import headings_of
from tpfp._kernels.labels import has_nan, number_objects
from tpfp._runtime.arrays import Array, layout_of

_NUMBERS = (Real, Decimal, np.bool_)
_NULL_TYPES = {"NoneType", "NAType", "NaTType", "MaskedConstant"}


class Column(NamedTuple):
    name: str
    values: Array  # all numbers or all text, apart from the missing rows
    missing: Array | None  # marks the missing rows, if there are any
    headings: list[Any] | None = None  # the names of a frame's columns


def read_column(name: str, given: Any, find_nan: bool = True) -> Column:
    """Without `find_nan`, floats that the engine can read are not searched for NaN."""
    column = read_matrix(name, given, find_nan)
    if column.values.ndim == 2:
        raise ValueError(
            f"{name} must hold one value per row, but its shape is {column.values.shape}."
            + _what_serves(name, column.values)
        )
    return column


def _what_serves(name: str, matrix: Any) -> str:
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


def read_matrix(name: str, given: Any, find_nan: bool = True) -> Column:
    """Read one value per row, or several. A row is missing if any of its values is."""
    if type(given) is Column:
        return given
    values, masked = to_numpy(name, given)
    if values.ndim == 0:
        raise TypeError(
            f"{name} must be an array or a list with one value per row, "
            f"not a single {type(given).__name__}."
        )
    if values.ndim == 1:
        return read_values(name, values, masked, find_nan)
    if values.ndim > 2 or not values.shape[1]:
        raise ValueError(
            f"{name} must be a column or a table, but its shape is {values.shape}."
            + " tpfp.measure and the accumulators take any shape, such as masks or tokens."
            * (values.ndim > 2)
        )
    if values.shape[1] == 1:
        return read_values(name, values[:, 0], None if masked is None else masked[:, 0], find_nan)
    order = layout_of(values)
    masked = None if masked is None else masked.ravel(order)
    _, flat, gaps, _ = read_values(name, values.ravel(order), masked)
    missing: Any = None if gaps is None else gaps.reshape(values.shape, order=order).any(axis=1)
    return Column(name, flat.reshape(values.shape, order=order), missing, headings_of(given))


def read_values(name: str, values: Array, missing: Array | None, find_nan: bool = True) -> Column:
    """Give a flat array a dtype that we can compute on, and add its NaNs to the `missing`."""
    kind = values.dtype.kind
    if kind not in "biufUS":
        values, missing = _from_unusual_dtype(name, values, missing)
        kind = values.dtype.kind
    if not (values.flags.aligned and values.dtype.isnative):
        values = values.astype(values.dtype.newbyteorder("="))
    find_nan = find_nan or missing is not None or values.itemsize > 8
    if kind == "f" and find_nan and len(values) and has_nan(values):
        missing = np.isnan(values) if missing is None else np.isnan(values) | missing
    return Column(name, values, missing if missing is not None and missing.any() else None)


def is_text(values: Array) -> bool:
    if values.dtype.kind == "O" and values.size:
        return isinstance(values.item(0), str | bytes)
    return values.dtype.kind in "US"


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
