"""Widen 16-bit floats, which is exact. NumPy has no bfloat16, and converts float16 slowly."""

import numpy as np

from tpfp._runtime.arrays import Array, for_kernel
from tpfp._runtime.jit import kernel

BFLOAT16 = np.dtype("V2")  # stands for the bits of one
_REBIAS = (127 - 15) << 23  # from float16's exponent to float32's


def widened(halves: Array) -> Array:
    """Return float16 or `BFLOAT16` values as contiguous float32."""
    bits, wide = for_kernel(halves.view(np.uint16)), np.empty(halves.shape, np.float32)
    _widen(bits.reshape(-1), halves.dtype == BFLOAT16, wide.reshape(-1))
    return wide


@kernel
def _widen(bits: Array, is_bfloat: bool, wide: Array) -> None:
    if is_bfloat:
        for i in range(len(bits)):
            wide[i] = np.uint32(np.uint32(bits[i]) << 16).view(np.float32)
        return
    for i in range(len(bits)):
        size = np.int32(bits[i] & 0x7FFF)
        moved = (size << 13) + (2 * _REBIAS if size >= 0x7C00 else _REBIAS)  # infinity and NaN
        normal, tiny = np.int32(moved).view(np.float32), np.float32(size) * np.float32(2.0**-24)
        value = normal if size >= 0x400 else tiny
        wide[i] = -value if bits[i] >= 0x8000 else value
