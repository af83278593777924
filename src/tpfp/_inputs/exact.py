"""Change dtypes without changing values. Python's own numbers are the dtype of last resort."""

import math
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal
from fractions import Fraction
from typing import Any

import numpy as np

from tpfp._kernels.labels import extremes
from tpfp._runtime import threads
from tpfp._runtime.arrays import Array

FLOAT64_INTEGERS = 1 << 53  # float64 holds every integer up to here
_PROBE_ROWS = 64
_LONGEST_SHOWN = 100  # characters


def python_number(value: Any) -> Any:
    """Return a number that compares exactly with any other, which NumPy's scalars do not."""
    if isinstance(value, np.longdouble):
        return Fraction(*value.as_integer_ratio()) if np.isfinite(value) else float(value)
    return value.item() if isinstance(value, np.generic) else value


def is_nan(number: Any) -> bool:
    """A signalling NaN of `Decimal` raises if it is compared."""
    return number.is_nan() if isinstance(number, Decimal) else bool(number != number)


def as_python_numbers(values: Array) -> Array:
    return np.array([python_number(value) for value in values], dtype=object)


def narrowest_exact(numbers: Array, types: set[type]) -> Array:
    """Turn an object array of these types into a NumPy dtype, if one holds them all exactly."""
    if types <= {float, np.float64, np.float32, np.float16}:
        return numbers.astype(np.float64)
    if all(issubclass(found, int | np.int64 | np.bool_) for found in types):
        inferred = np.array(numbers.tolist())
        if inferred.dtype.kind in "biu":
            return inferred
    if any(issubclass(found, np.generic) for found in types):
        numbers = as_python_numbers(numbers)
        return narrowest_exact(numbers, set(map(type, numbers)))
    with suppress(OverflowError):
        for part in (numbers[:_PROBE_ROWS], numbers):  # decimals mostly fail at once
            if not ((floats := part.astype(np.float64)).astype(object) == part).all():
                return numbers
        return floats
    return numbers


def ranks_of(numbers: Array) -> tuple[Array, Array]:
    """Return the distinct numbers, sorted, and the index of each number among them."""
    if numbers.dtype.kind == "O":
        with suppress(OverflowError):  # floats sort ten times as fast, and mostly tell them apart
            nearest, ranks = np.unique(numbers.astype(np.float64), return_inverse=True)
            levels = np.empty(len(nearest), object)
            levels[ranks] = numbers
            if (levels[ranks] == numbers).all():
                return levels, ranks
    levels, ranks = np.unique(numbers, return_inverse=True)
    return levels, ranks


def comparable(first: Array, second: Array) -> tuple[Array, Array]:
    """Return both arrays in dtypes that NumPy can compare and join without rounding."""
    common = np.result_type(first, second)
    if first.dtype == second.dtype or common.kind not in "fO":
        return first, second
    if common.kind == "f" and _fits_float(first) and _fits_float(second):
        return first, second
    return as_python_numbers(first), as_python_numbers(second)


def rounded_up(threshold: Any, dtype: np.dtype[Any]) -> Any:
    """Return the least score of this dtype that reaches the threshold, or None if none does."""
    if dtype.kind == "f":
        with np.errstate(over="ignore"):
            least = dtype.type(threshold)
            rounded_down = python_number(least) < threshold
            return np.nextafter(least, dtype.type(np.inf)) if rounded_down else least
    if dtype.kind in "biu":
        low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        return None if threshold > high else dtype.type(math.ceil(max(threshold, low)))
    return threshold


def at_or_above(scores: Array, threshold: Any) -> Array:
    """Compare without rounding: NumPy would round the threshold to the scores' dtype."""
    if (threshold := rounded_up(threshold, scores.dtype)) is None:
        return np.zeros(len(scores), np.bool_)
    flags = np.empty(len(scores), np.bool_)
    threads.stream(lambda at: np.greater_equal(scores[at], threshold, out=flags[at]), len(scores))
    return flags


def concatenate(parts: Sequence[Array]) -> Array:
    """Join arrays of text, or of numbers without rounding any."""
    joined = np.concatenate(parts)
    if joined.dtype.kind == "f" and not all(map(_fits_float, parts)):
        return np.concatenate([*map(as_python_numbers, parts)])
    return joined


def _fits_float(values: Array) -> bool:
    if values.dtype.kind == "f" or values.itemsize < 8 or not len(values):
        return True
    return all(abs(end) <= FLOAT64_INTEGERS for end in extremes(values))


def read_scalar(value: Any) -> Any:
    """Unwrap NumPy scalars and one-element tensors."""
    if getattr(value, "ndim", None) == 0:
        return python_number(value.item())
    return value


def is_text(values: Array) -> bool:
    if values.dtype.kind == "O" and values.size:
        return isinstance(values.item(0), str | bytes)
    return values.dtype.kind in "US"


def as_floats(scores: Array) -> Array:
    return scores if scores.dtype.char in "efd" else scores.astype(np.float64)


def rankable(scores: Array) -> tuple[Array, Array | None]:
    """Return numbers that the engine can sort and, if ranks had to stand in, each rank's score."""
    if scores.dtype.kind not in "biuf" or scores.itemsize > 8:
        levels, ranks = ranks_of(scores.ravel())  # wider than any key
        return ranks.reshape(scores.shape), levels
    if scores.dtype.kind == "b":
        return scores.view(np.uint8) != 0, None  # True may be any byte: image masks store 255
    return scores, None


def shown(value: Any) -> str:
    """Return a value for a message: its `repr` if that is short, and else a description."""
    if isinstance(value, int | Fraction) and max(abs(value.numerator), value.denominator) > 10**30:
        size = math.log10(abs(value.numerator)) - math.log10(value.denominator)
        return f"about {'-' * (value < 0)}1e{round(size)}"
    if len(text := repr(value)) <= _LONGEST_SHOWN and "\n" not in text:
        return text
    kind = type(value).__name__
    if shape := getattr(value, "shape", None):
        return f"<{kind} of shape {tuple(shape)}>"
    if isinstance(value, list | tuple | set | dict):
        return f"<{kind} of length {len(value)}>"
    return f"{' '.join(text[:_LONGEST_SHOWN].split())}..."
