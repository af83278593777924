"""The array type the layers share, and the one form in which kernels see users' arrays."""

from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]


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
