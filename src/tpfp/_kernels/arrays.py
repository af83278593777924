"""The array type the layers share, and the one form in which kernels see users' arrays."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]


def read_only(array: Array) -> Array:
    """Return a view that cannot be written to.

    Numba compiles writable and read-only arrays separately; one form means one compilation.
    """
    view = array.view()
    view.setflags(write=False)
    return view
