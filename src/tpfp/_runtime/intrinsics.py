"""Operations that a plain loop cannot express, defined here as Python and in `lowering` as LLVM."""

from typing import Any

import numpy as np

from tpfp._runtime.arrays import Array

LANES = 16


def count_below(values: Array, start: Any, limit: Any) -> int:
    """Count the `LANES` values from `start` on that are below `limit`, without a branch."""
    return int(np.count_nonzero(values[start : start + LANES] < limit))


def prefetch(values: Array, index: Any) -> None:
    """Start loading `values[index]` into cache. Any index is safe."""


def bit_length(value: Any) -> int:
    """Return the bits needed to write a 64-bit integer that is not negative."""
    return int(value).bit_length()


def add_in_any_order(total: float, term: float) -> float:
    """Add, letting the compiler regroup a loop of such sums into vector lanes."""
    return total + term
