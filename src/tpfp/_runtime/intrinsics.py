"""Operations that a plain loop cannot express, defined here as Python and in `compiler` as LLVM.

Numba must be able to compile these definitions too, for when it cannot take the LLVM.
"""

from typing import Any

import numpy as np

from tpfp._runtime.arrays import Array

LANES = 16
CACHE_LINE = 64  # bytes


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
    rest = np.uint64(value)
    bits = 0
    while rest:
        rest = rest >> np.uint64(1)
        bits = bits + 1
    return bits


def sort(values: Array, spare: Array) -> None:
    """Sort int32 or int64 `values` in place. `spare` is at least as long, and is overwritten."""
    values[:] = values[np.argsort(values, kind="mergesort")]  # Numba's own sort can be quadratic


def split(keys: Array, pivot: Any, values: Array, target: Array) -> int:
    """Copy the `values` to `target`, those with a key below `pivot` first; return their number.

    The arrays have one dtype, as in `sort`. The order within each side depends on the target.
    """
    lows = 0
    highs = len(keys)
    for i in range(len(keys)):
        target[lows] = target[highs - 1] = values[i]
        lows, highs = (lows + 1, highs) if keys[i] < pivot else (lows, highs - 1)
    return lows


def sweep(words: Array, tp_before: Any, fp_before: Any, tp: Array, fp: Array) -> int:
    """Count the odd and the even `words` up to the end of each run that differs only in that bit.

    Return the number of runs. The int64 outputs need one entry a run; any more may be overwritten.
    """
    point = 0
    for i in range(len(words)):
        odd = int(words[i] & 1)
        tp[point] = tp_before = tp_before + odd
        fp[point] = fp_before = fp_before + 1 - odd
        point += 1 if i + 1 == len(words) or words[i] >> 1 != words[i + 1] >> 1 else 0
    return point


def shuffle_bytes() -> int:
    """Return how many bytes `split` moves at once, as a constant. No result may depend on it."""
    return 8


ALL = sort, split, sweep, count_below, prefetch, bit_length, shuffle_bytes
