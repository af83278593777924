"""Read one argument, from any array library, into a flat NumPy array without changing a value."""

from collections.abc import Mapping, Set
from decimal import Decimal
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from tpfp._inputs.exact import FLOAT64_INTEGERS, narrowest_exact
from tpfp._kernels.arrays import Array
from tpfp._kernels.scan import has_nan

_NUMBERS = (Real, Decimal, np.bool_)
_NULL_TYPES = {"NoneType", "NAType", "NaTType", "MaskedConstant"}
# How pandas, Polars and Arrow find their nulls, and leave them out.
_NULL_METHODS = (("isna", "dropna"), ("is_null", "drop_nulls"), ("is_null", "drop_null"))


class Column(NamedTuple):
    name: str
    values: Array  # all numbers or all text, apart from the missing rows
    missing: Array | None  # marks the missing rows, if there are any


def read_column(name: str, given: Any, find_nan: bool = True) -> Column:
    """Without `find_nan`, floats that the engine can read are not searched for NaN."""
    values, missing = (given, None) if type(given) is np.ndarray else _from_foreign(name, given)
    if values.ndim != 1:
        values = _flatten(name, values, given)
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
    kind = values.dtype.kind
    return kind in "US" or (kind == "O" and isinstance(values[0], str | bytes))


def _flatten(name: str, values: Array, given: Any) -> Array:
    if values.ndim == 2 and values.shape[1] == 1:
        return values[:, 0]
    if values.ndim == 0:
        raise TypeError(
            f"{name} must be an array or a list with one value per row, "
            f"not a single {type(given).__name__}."
        )
    hint = " For the output of predict_proba, pass the positive class's column."
    raise ValueError(
        f"{name} must hold one value per row, but its shape is {values.shape}."
        + (hint if name == "y_score" else "")
    )


def _from_foreign(name: str, given: Any) -> tuple[Array, Array | None]:
    if isinstance(given, np.ma.MaskedArray):
        return np.asarray(given.data), np.ma.getmaskarray(given).ravel()
    if isinstance(given, Mapping | Set):
        raise TypeError(f"{name} is a {type(given).__name__}, which has no rows. Pass a list.")
    try:
        if hasattr(type(given), "detach"):
            return _from_torch(given), None
        if hasattr(given, "__cuda_array_interface__") and hasattr(given, "get"):
            given = given.get()  # CuPy refuses to leave the device implicitly
        if hasattr(type(given), "columns") and len(given.columns) == 1:
            # Only a column can tell where its nulls are.
            given = given[getattr(given, "column_names", given.columns)[0]]
        values = np.asarray(given)
        if isinstance(given, list | tuple) and _may_be_coerced(values):
            return np.array(given, dtype=object), None
        return _restore_nullable(given, values)
    except MemoryError:
        raise
    except Exception as error:  # each library has exceptions of its own
        kind = ValueError if isinstance(error, ValueError) else TypeError
        raise kind(f"{name} cannot be read as an array with one value per row: {error}") from error


def _from_torch(tensor: Any) -> Array:
    if str(tensor.dtype).startswith(("torch.bfloat", "torch.float8")):
        tensor = tensor.detach().cpu().float()  # NumPy lacks these, and they widen exactly
    return np.asarray(tensor.numpy(force=True))


def _may_be_coerced(values: Array) -> bool:
    """NumPy turns the NaN in a list of text into "nan", and rounds big integers beside floats."""
    if values.dtype.kind == "f":
        return bool((np.isfinite(values) & (np.abs(values) >= np.float64(FLOAT64_INTEGERS))).any())
    return values.dtype.kind in "US"


def _restore_nullable(given: Any, values: Array) -> tuple[Array, Array | None]:
    """Nulls make data frame libraries export integers as floats, so read the other rows again."""
    source = str(getattr(given, "dtype", getattr(given, "type", ""))).lower()
    widened = values.ndim == 1 and values.dtype.kind == "f" and "float" not in source
    if widened and len(values) and has_nan(values):
        for find, drop in _NULL_METHODS:
            if hasattr(given, find) and hasattr(given, drop):
                missing = np.asarray(getattr(given, find)())
                return _with_gaps(np.asarray(getattr(given, drop)()), missing), missing
    return values, None


def _with_gaps(present: Array, missing: Array) -> Array:
    values = np.zeros(len(missing), present.dtype)
    values[~missing] = present
    return values


def _from_unusual_dtype(
    name: str, values: Array, masked: Array | None
) -> tuple[Array, Array | None]:
    if values.dtype.kind in "OT":
        return _from_objects(name, values.astype(object, copy=False), masked)
    if values.dtype.names is None and np.can_cast(values.dtype, np.float32):
        return values.astype(np.float32), masked  # bfloat16 and its relatives, as JAX gives them
    raise ValueError(f"{name} must hold real numbers, booleans or text, not {values.dtype}.")


def _from_objects(name: str, values: Array, masked: Array | None) -> tuple[Array, Array | None]:
    types = set(map(type, values))
    if types == {str}:
        return values, masked
    missing = np.fromiter(map(_is_missing, values), bool, len(values))
    if masked is not None:
        missing |= masked
    present = values[~missing]
    types = set(map(type, present))
    if all(issubclass(found, _NUMBERS) for found in types):
        return _with_gaps(narrowest_exact(present), missing), missing
    if any(all(issubclass(found, text) for found in types) for text in (str, bytes)):
        return np.where(missing, present[:1], values), missing
    names = ", ".join(sorted(found.__name__ for found in types))
    raise ValueError(f"{name} must hold only numbers or only text, but its types are: {names}.")


def _is_missing(value: Any) -> bool:
    return type(value).__name__ in _NULL_TYPES or (isinstance(value, _NUMBERS) and value != value)
