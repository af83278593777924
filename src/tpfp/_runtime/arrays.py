"""The array type the layers share, and the one form in which kernels see users' arrays."""

from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
PLAIN_LABELS = frozenset(map(np.dtype, "?bBhiqlfd"))


def read_only(array: Array) -> Array:
    """Return a view that cannot be written to."""
    view = array.view()
    view.setflags(write=False)
    return view


def for_kernel(array: Array) -> Array:
    """Return the array contiguous and read-only, as each other form would be compiled anew.

    Pass a block at a time, so that a strided input such as `proba[:, 1]` is never copied whole.
    """
    return read_only(np.ascontiguousarray(array))


def layout_of(matrix: Array) -> Literal["C", "F"]:
    """Return the order in which a matrix can be flattened without a copy, if there is one."""
    return "F" if matrix.flags.f_contiguous else "C"


def compiles(dtype: np.dtype[Any]) -> bool:
    """Tell whether kernels can compute on this dtype as it is."""
    return dtype.kind in "biu" or dtype.char in "fd"


def index_dtype(most: int) -> type[np.unsignedinteger]:
    """Return a dtype that holds `most`. Narrow indices halve the cache misses."""
    return np.uint32 if most < 1 << 32 else np.uint64


def usual(array: Array) -> Array:
    """Copy a strided or read-only array, which would need a compilation of its own."""
    return array if array.flags.carray else array.copy()
