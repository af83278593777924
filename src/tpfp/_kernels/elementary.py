"""The exponential and the logarithm as polynomials, which vectorise alike on every target."""

import math
from typing import Any

import numpy as np

from tpfp._kernels.sort import float_bits
from tpfp._runtime.jit import helper

_LN2 = math.log(2)
_ROOT_HALF_BITS = 0x3FE6A09E667F3BCD
_TWO_TO_52 = 2.0**52
_ATANH = tuple(2 / power for power in range(21, 2, -2))


def _constants(real: Any, least: int, degree: int) -> tuple[Any, ...]:
    """Return the least exponent, 1 / ln 2, ln 2 in two parts, a rounder and the Taylor series."""
    short = 355 / 512  # so few bits that its multiples are exact
    rounder = 1.5 * 2.0 ** np.finfo(real).nmant  # adding this rounds to a whole number
    series = tuple(real(1 / math.factorial(power)) for power in range(degree, -1, -1))
    return *map(real, (least, 1 / _LN2, short, _LN2 - short, rounder)), series


# The least exponents still give normal floats.
LEAST_EXPONENT = -708
_SINGLE = _constants(np.float32, -80, 6)
_DOUBLE = _constants(np.float64, LEAST_EXPONENT, 12)


@helper
def _range_reduced_exp(exponent: Any, constants: Any) -> tuple[Any, Any]:
    """Return m, and a float whose low bits are n, such that exp(exponent) is m * 2^n."""
    least, per_ln2, short, correction, rounder, series = constants
    exponent = exponent if exponent > least else least
    rounded = exponent * per_ln2 + rounder
    remainder = (exponent - (rounded - rounder) * short) - (rounded - rounder) * correction
    # Two independent Horner chains run in parallel.
    square = remainder * remainder
    even = series[0]
    odd = series[1]
    for power in range(2, len(series) - 1, 2):
        even, odd = even * square + series[power], odd * square + series[power + 1]
    return (even * square + odd * remainder) + series[-1], rounded


@helper
def exp(exponent: Any) -> Any:
    """Return the exponential of a float that is at most 0, in its precision. It is never 0."""
    if isinstance(exponent, np.float32):
        digits, power = _range_reduced_exp(exponent, _SINGLE)
        bits = np.float32(digits).view(np.int32) + (np.float32(power).view(np.int32) << 23)
        return np.int32(bits).view(np.float32)
    mantissa, doublings = _range_reduced_exp(exponent, _DOUBLE)
    return np.int64(float_bits(mantissa) + (float_bits(doublings) << 52)).view(np.float64)


@helper
def _log(value: float, excess: float) -> float:
    """Return the log of a positive, normal float64, given also that value minus 1.

    The value is m * 2^n with m near 1, and log(m) is 2 atanh((m - 1) / (m + 1)).
    """
    bits = float_bits(value)
    biased = (bits - _ROOT_HALF_BITS + (1023 << 52)) >> 52
    mantissa = np.int64(bits - ((biased - 1023) << 52)).view(np.float64)
    # AVX2 cannot convert a vector of int64, so the float is built from bits.
    doublings = np.int64(float_bits(_TWO_TO_52) + biased).view(np.float64) - (_TWO_TO_52 + 1023)
    excess = excess if doublings == 0 else mantissa - 1
    ratio = excess / (excess + 2)
    square = ratio * ratio
    fourth = square * square
    even = _ATANH[0]
    odd = _ATANH[1]
    for power in range(2, len(_ATANH), 2):
        even, odd = even * fourth + _ATANH[power], odd * fourth + _ATANH[power + 1]
    near_one = excess - ratio * (excess - (even * fourth + odd * square))
    logarithm: float = doublings * _LN2 + near_one
    return logarithm


@helper
def log(value: float) -> float:
    return _log(value, value - 1)


@helper
def log1p(excess: float) -> float:
    return _log(1 + excess, excess)
