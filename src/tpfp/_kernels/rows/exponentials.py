"""Sums of exponentials that vectorise, and give the same bits in any order of their terms.

The exponential is a polynomial in the precision of its argument. Each term is rounded to a grid,
and added as an integer.
"""

import math
from typing import Any

import numpy as np

from tpfp._kernels.sort import float_bits
from tpfp._runtime.jit import helper

_LEAST = -80  # its exponential is below every grid's step, and is still a normal float32


def _constants(real: Any, degree: int) -> tuple[Any, ...]:
    """Return the least exponent, 1 / ln 2, ln 2 in two parts, a rounder and the Taylor series."""
    short = 355 / 512  # so few bits that its multiples are exact
    rounder = 1.5 * 2.0 ** np.finfo(real).nmant  # adding this rounds to a whole number
    series = tuple(real(1 / math.factorial(power)) for power in range(degree, -1, -1))
    return *map(real, (_LEAST, 1 / math.log(2), short, math.log(2) - short, rounder)), series


_SINGLE, _DOUBLE = _constants(np.float32, 6), _constants(np.float64, 12)


@helper
def _split(exponent: Any, constants: Any) -> tuple[Any, Any]:
    """Return m, and a float whose low bits are n, such that exp(exponent) is m * 2^n."""
    least, per_ln2, short, correction, rounder, series = constants
    exponent = exponent if exponent > least else least
    rounded = exponent * per_ln2 + rounder
    left = (exponent - (rounded - rounder) * short) - (rounded - rounder) * correction
    square, even, odd = left * left, series[0], series[1]  # two short chains overlap
    for power in range(2, len(series) - 1, 2):
        even, odd = even * square + series[power], odd * square + series[power + 1]
    return (even * square + odd * left) + series[-1], rounded


@helper
def term_of(logit: Any, anchor: Any) -> Any:
    """Return exp(logit - anchor), but at most 1."""
    exponent = logit - anchor if logit < anchor else type(logit)(0)  # never inf - inf
    if isinstance(logit, np.float32):
        digits, power = _split(exponent, _SINGLE)
        bits = np.float32(digits).view(np.int32) + (np.float32(power).view(np.int32) << 23)
        return np.int32(bits).view(np.float32)
    mantissa, doublings = _split(exponent, _DOUBLE)
    return np.int64(float_bits(mantissa) + (float_bits(doublings) << 52)).view(np.float64)


@helper
def on_grid(term: Any, step: float) -> tuple[Any, Any]:
    """Return a term in whole `step`s, and in `step`² what that leaves of a float64."""
    big = 1.5 * 2.0**52 * step
    coarse, small = np.float64(term) + big, big * step
    if isinstance(term, np.float32):
        return float_bits(coarse) - float_bits(big), 0
    fine = (term - (coarse - big)) + small
    return float_bits(coarse) - float_bits(big), float_bits(fine) - float_bits(small)


@helper
def sum_less_one(coarse: Any, fine: Any, step: float) -> Any:
    """Return what the parts of some terms add up to, without a term of 1."""
    return (coarse * step - 1) + fine * step * step


def step_for(terms: int) -> float:
    """Return the finest step at which this many terms cannot overflow."""
    return 2.0 ** -min(50, 62 - terms.bit_length())
