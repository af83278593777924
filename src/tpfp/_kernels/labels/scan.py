"""Streaming passes that the input checks are made of."""

from typing import Any

import numpy as np

from tpfp._runtime import sizes, threads
from tpfp._runtime.arrays import Array, for_kernel
from tpfp._runtime.jit import kernel

_TILE = 16_384  # a wrong guess at the labels is noticed within this many rows
_ONE_AND_ZERO = {np.dtype(code): np.array((1, 0), code) for code in "bhilqfd"}


def has_nan(values: Array) -> bool:
    """Tell whether a non-empty float array holds a NaN."""
    if values.itemsize == 2:  # NumPy has no vector loops for float16, so look at the bits
        bits = values.view(np.uint16)
        return any(threads.stream(lambda at: (bits[at] & 0x7FFF).max() > 0x7C00, len(bits)))
    if len(values) <= sizes.CACHE_ROWS:
        highest = values[values.argmax()]  # NaN wins, and argmax is called faster than max
        return bool(highest != highest)
    return bool(np.isnan(threads.stream(lambda at: values[at].max(), len(values))).any())


def extremes(values: Array) -> tuple[Any, Any]:
    """Return the least and the greatest of non-empty `values`; both are NaN if any value is."""
    if len(values) <= sizes.CACHE_ROWS:
        return values.item(values.argmin()), values.item(values.argmax())
    blocks = threads.blocks(len(values), sizes.BLOCK_ROWS // 2 + 1)  # to be read twice in cache
    ends = np.array(
        threads.each(lambda at: (values[at].min(), values[at].max()), blocks, len(values))
    )
    return ends.min().item(), ends.max().item()


def flag_one_of_two(labels: Array, flagged: Any, other: Any) -> tuple[Array, int] | None:
    """Return `labels == flagged` and how many are, or None if some label is neither value."""
    flags = np.empty(len(labels), np.bool_)
    pair = np.array((flagged, other), labels.dtype)
    labels, pair = signed(labels), signed(pair)
    counts = threads.stream(lambda at: _flag(for_kernel(labels[at]), pair, flags[at]), len(labels))
    return None if min(counts) < 0 else (flags, int(sum(counts)))


def flag_ones(labels: Array) -> Array | None:
    """Return `labels == 1` for one block, or None if some label is neither 0 nor 1."""
    if labels.dtype.kind == "b":
        return for_kernel(labels)
    labels, flags = for_kernel(signed(labels)), np.empty(len(labels), np.bool_)
    return flags if _flag.run(labels, _ONE_AND_ZERO[labels.dtype], flags) >= 0 else None


def signed(labels: Array) -> Array:
    """Unsigned labels are equal if their bits are, so they need no kernels of their own."""
    return labels.view(f"i{labels.itemsize}") if labels.dtype.kind == "u" else labels


@kernel
def _flag(labels: Array, pair: Array, flags: Array) -> int:
    flagged, other, total = pair[0], pair[1], 0
    for start in range(0, len(labels), _TILE):
        tile, tile_flags, strays = labels[start : start + _TILE], flags[start:], False
        for i in range(len(tile)):
            label = tile[i]
            tile_flags[i] = label == flagged
            total += label == flagged
            strays |= (label != flagged) & (label != other)
        if strays:
            return -1
    return total
