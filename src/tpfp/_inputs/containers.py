"""Get a NumPy array out of another library's container, without importing that library."""

import ctypes
import math
import sys
from collections import deque
from collections.abc import Callable, Mapping, Sequence, Set
from typing import Any

import numpy as np

from tpfp._inputs.exact import FLOAT64_INTEGERS
from tpfp._kernels.labels import has_nan
from tpfp._runtime.arrays import Array

_BYTES: Any = ctypes.c_char * (2**31 - 1)  # a type for any run of bytes, which allocates none
_CPU = (1, 0)  # as DLPack numbers devices
# How pandas, Polars and Arrow find their nulls, and leave them out.
_NULL_METHODS = (("isna", "dropna"), ("is_null", "drop_nulls"), ("is_null", "drop_null"))


def is_sparse(given: Any) -> bool:
    return hasattr(type(given), "tocsr")


def unwrapped(given: Any) -> Any:
    """Return an ordinary CPU tensor as an array, at a third of the usual cost; else `given`."""
    if type(given) is not np.ndarray and is_tensor(given) and given.is_cpu:
        try:
            return (given.detach() if given.requires_grad else given).numpy()
        except (TypeError, RuntimeError):
            pass
    return given


def borrower(dtype: np.dtype[Any]) -> Callable[[Any, tuple[int, ...], int], Array | None]:
    """Return a function that views a contiguous CPU tensor of this dtype, a shape and a size.

    It gives None for anything else. The view is flat, and does not keep the tensor alive. It makes
    a small update 1.4 times as fast as `unwrapped` does.
    """
    torch = sys.modules.get("torch")
    tensor, wanted = getattr(torch, "Tensor", None), getattr(torch, dtype.name, None)

    def borrow(given: Any, shape: tuple[int, ...], size: int) -> Array | None:
        if not (type(given) is tensor and given.dtype is wanted and given.is_cpu):
            return None
        try:
            plain = given.shape == shape and given.is_contiguous() and not given.is_neg()
            address = plain and given.data_ptr()
        except RuntimeError:  # it has no storage, as within `vmap`
            return None
        return np.frombuffer(_BYTES.from_address(address), dtype, size) if address else None

    return borrow


def to_numpy(name: str, given: Any) -> tuple[Array, Array | None]:
    """Return the values in their own shape and, if the container marks any, which are missing."""
    if type(given) is np.ndarray or type(given := unwrapped(given)) is np.ndarray:
        return given, None
    if isinstance(given, np.ma.MaskedArray):
        return np.asarray(given.data), np.ma.getmaskarray(given)
    if is_sparse(given):
        raise TypeError(
            f"{name} is sparse, which only a multilabel indicator matrix may be. Use toarray()."
        )
    if isinstance(given, Mapping | Set):
        raise TypeError(f"{name} is a {type(given).__name__}, which has no rows. Pass a list.")
    try:
        return _convert(given)
    except MemoryError:
        raise
    except Exception as error:  # each library has exceptions of its own
        kind = ValueError if isinstance(error, ValueError) else TypeError
        raise kind(f"{name} cannot be read as an array: {error}") from error


def read_shaped(name: str, given: Any) -> Array:
    """Return an array in its own shape, masked if it was."""
    values, masked = to_numpy(name, given)
    return values if masked is None else np.ma.MaskedArray(values, masked)


def shape_of(given: Any) -> tuple[int, ...]:
    """Return the shape without reading more than the first row, where that is possible."""
    if isinstance(given, list | tuple):
        return (len(given), *shape_of(given[0])) if given else (0,)
    return tuple(given.shape) if hasattr(given, "shape") else to_numpy("A value", given)[0].shape


def bfloat16_bits(given: Any) -> Array | None:
    """Return a view of a bfloat16 tensor's or JAX array's bits, or None for anything else."""
    if is_tensor(given):
        torch = sys.modules["torch"]
        if given.dtype is torch.bfloat16 and given.layout is torch.strided:
            return _from_torch(given.detach().resolve_neg().view(torch.int16))
    elif getattr(getattr(given, "dtype", None), "name", None) == "bfloat16":
        return np.asarray(given).view(np.int16)
    return None


def _convert(given: Any) -> tuple[Array, Array | None]:
    kind = type(given)
    if is_tensor(given):
        return _from_torch(given), None
    if isinstance(given, Sequence) and not isinstance(given, str | bytes | memoryview):
        return _from_sequence(given), None
    if hasattr(given, "__cuda_array_interface__") and hasattr(given, "get"):
        given = given.get()  # CuPy refuses to leave the device implicitly
    elif hasattr(kind, "__dlpack__") and not hasattr(kind, "__array__"):
        on_cpu = given.__dlpack_device__()[0] == _CPU[0]
        return np.from_dlpack(given if on_cpu else _CopiedToCpu(given)), None
    elif hasattr(kind, "columns") and len(given.columns) == 1:
        given = columns_in(given)[0]  # only a column can tell where its nulls are
    if (numbered := _number_text(given)) is not None:
        codes, words = numbered
        return np.append(np.asarray(words, object), np.array(None))[codes], None
    given = _without_dictionaries(given)
    values = np.asarray(given)
    if values.ndim == 2 and _mixes_dtypes(given) and _may_be_coerced(values):
        return np.column_stack([np.asarray(c).astype(object) for c in columns_in(given)]), None
    return _restore_nullable(given, values)


def _number_text(given: Any) -> tuple[Array, Any] | None:
    """Return each row's index among a column's words, or -1 for a null, and the words.

    pandas would make a Python string for every row, and Polars pad every row to the longest.
    """
    if hasattr(type(given), "factorize") and str(given.dtype).startswith(("str", "large_str")):
        codes, words = given.factorize()
        return codes, words
    if hasattr(type(given), "to_physical") and str(given.dtype) == "String":
        words = given.drop_nulls().unique()
        numbered = given.cast(sys.modules["polars"].Enum(words)).to_physical()
        return numbered.cast(int).fill_null(-1).to_numpy(), words.to_list()
    return None


def is_tensor(given: Any) -> bool:
    return isinstance(given, getattr(sys.modules.get("torch"), "Tensor", ()))


def _from_sequence(given: Sequence[Any]) -> Array:
    if isinstance(_first_value(given), str | bytes):
        return np.array(given, dtype=object)  # or NumPy would pad every row to the longest
    try:
        values = np.asarray(given)
    except (TypeError, RuntimeError):  # tensors with gradients, in bfloat16 or on a GPU
        values = np.asarray(given := _without_tensors(given))
    return np.array(given, dtype=object) if _may_be_coerced(values) else values


def _first_value(given: Any) -> Any:
    """Return the first item of nested lists that is not NaN."""
    for item in given:
        found = _first_value(item) if isinstance(item, list | tuple) else item
        if not (isinstance(found, float) and math.isnan(found)):
            return found
    return math.nan


def _without_tensors(given: Any) -> Any:
    if isinstance(given, list | tuple | deque):
        return [*map(_without_tensors, given)]
    return _from_torch(given)[()] if is_tensor(given) else given


class _CopiedToCpu:
    """Asks for the copy that `from_dlpack(device="cpu")` does, which NumPy lacks before 2.1."""

    def __init__(self, array: Any) -> None:
        self._array = array

    def __dlpack__(self, **options: Any) -> Any:
        return self._array.__dlpack__(**options | {"dl_device": _CPU})

    def __dlpack_device__(self) -> tuple[int, int]:
        return _CPU


def _without_dictionaries(given: Any) -> Any:
    """Arrow exports a null in a chunked dictionary column as one of the dictionary's values."""
    if hasattr(type(given), "column_names") and hasattr(given, "from_arrays"):
        return given.from_arrays([*map(_without_dictionaries, given.columns)], given.column_names)
    if hasattr(type(given), "iloc") and str(getattr(given, "dtype", "")).startswith("dictionary"):
        given = given.array.__arrow_array__()
    if hasattr(getattr(given, "type", None), "index_type"):
        chunks = getattr(given, "chunks", [given])
        if given.null_count or any(chunk.dictionary.null_count for chunk in chunks):
            return given.cast(given.type.value_type)
    return given


def columns_in(frame: Any) -> list[Any]:
    return [frame[name] for name in getattr(frame, "column_names", frame.columns)]


def _mixes_dtypes(frame: Any) -> bool:
    dtypes = getattr(frame, "dtypes", getattr(getattr(frame, "schema", None), "types", ()))
    return len(set(map(str, dtypes))) > 1


def _from_torch(tensor: Any) -> Array:
    if tensor.element_size() <= 2 and str(tensor.dtype).startswith(
        ("torch.bfloat", "torch.float8")
    ):
        tensor = tensor.detach().cpu().float()  # NumPy lacks these, and they widen exactly
    values: Array = tensor.numpy(force=True)
    return values


def _may_be_coerced(values: Array) -> bool:
    """NumPy turns the NaN in a list of text into "nan", and rounds big integers beside floats."""
    if values.dtype == np.float64:
        return bool((np.isfinite(values) & (np.abs(values) >= FLOAT64_INTEGERS)).any())
    return values.dtype.kind in "US"


def _restore_nullable(given: Any, values: Array) -> tuple[Array, Array | None]:
    """Nulls make data frame libraries export integers as floats, so read the other rows again."""
    source = str(getattr(given, "dtype", getattr(given, "type", ""))).lower()
    widened = values.ndim == 1 and values.dtype.kind == "f" and "float" not in source
    if widened and len(values) and has_nan(values):
        for find, drop in _NULL_METHODS:
            if hasattr(given, find) and hasattr(given, drop):
                missing = np.asarray(getattr(given, find)())
                return with_gaps(np.asarray(getattr(given, drop)()), missing), missing
    return values, None


def with_gaps(present: Array, missing: Array) -> Array:
    values = np.zeros(len(missing), present.dtype)
    values[~missing] = present
    return values
