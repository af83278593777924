"""The array type the layers share, and the few forms in which kernels see users' arrays."""

from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Widening: TypeAlias = dict[np.dtype[Any], np.dtype[Any]]
PLAIN_LABELS = frozenset(map(np.dtype, "?bBhiqlfd"))

# glibc returns freed scratch memory to the system until it has seen one large block freed, and the
# page faults triple the time of a curve of 100,000 rows. So free one now, untouched.
# docs/performance.md says what that does to the process.
np.empty(30 << 20, np.uint8)


def read_only(array: Array) -> Array:
    """Return a view that cannot be written to."""
    view = array.view()
    view.setflags(write=False)
    return view


def widening(*dtypes: Any) -> Widening:
    """Map each real dtype to the first of `dtypes` that holds it, or else to the last."""
    return {
        dtype: np.dtype(next((wide for wide in dtypes if np.can_cast(dtype, wide)), dtypes[-1]))
        for dtype in map(np.dtype, "?bBhHiIlLqQefd")
    }


# Each dtype that reaches a kernel is compiled apart, so kernels take only a few.
SCORES = widening(np.float32, np.int64, np.uint64, np.float64)
WHOLE_NUMBERS = widening(np.uint8, np.int32, np.int64)
WORDS = widening(np.int32, np.int64)


def for_kernel(array: Array, dtypes: Widening | None = None) -> Array:
    """Return the array contiguous, and in the dtype that `dtypes` has for its own.

    Pass a block at a time, so that a strided input such as `proba[:, 1]` is never copied whole.
    """
    flags = array.flags
    if dtypes is None:
        return array if flags.c_contiguous and flags.aligned else array.copy()
    return array.astype(dtypes[array.dtype], "C", copy=not flags.aligned)


def layout_of(matrix: Array) -> Literal["C", "F"]:
    """Return the order in which a matrix can be flattened without a copy, if there is one."""
    return "F" if matrix.flags.f_contiguous else "C"


def compiles(dtype: np.dtype[Any]) -> bool:
    """Tell whether kernels can compute on this dtype as it is."""
    return dtype.kind in "biu" or dtype.char in "fd"


def index_dtype(most: int) -> type[np.unsignedinteger]:
    """Return a dtype that holds `most`. Narrow indices halve the cache misses."""
    return np.uint32 if most < 1 << 32 else np.uint64
