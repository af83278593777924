"""Operations that a plain loop cannot express, defined here as Python and in `lowering` as LLVM.

Numba must be able to compile these definitions too, for when it cannot take the LLVM.
"""

from typing import Any

import numpy as np

from tpfp._runtime.arrays import Array

LANES = 16


def count_below(values: Array, start: Any, limit: Any) -> int:
    """Count the `LANES` values from `start` on that are below `limit`, without a branch."""
    count = 0
    for lane in range(LANES):
        count += 1 if values[start + lane] < limit else 0
    return count


def prefetch(values: Array, index: Any) -> None:
    """Start loading `values[index]` into cache. Any index is safe."""


def bit_length(value: Any) -> int:
    """Return the bits needed to write a 64-bit integer that is not negative."""
    rest, bits = np.uint64(value), 0
    while rest:
        rest, bits = rest >> np.uint64(1), bits + 1
    return bits


def vector_bytes() -> int:
    """Return the width of the target's vectors, as a constant. No result may depend on it."""
    return 16


ALL = count_below, prefetch, bit_length, vector_bytes
