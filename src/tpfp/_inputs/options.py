"""Check keyword options."""

import math
import sys
from decimal import Decimal
from fractions import Fraction
from numbers import Real
from typing import Any

import numpy as np

from tpfp._inputs.exact import is_nan, python_number


def check_choice(name: str, value: object, choices: tuple[str | None, ...]) -> None:
    if not ((value is None or isinstance(value, str)) and value in choices):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}.")


def read_count(name: str, given: Any, least: int, most: int = sys.maxsize) -> int:
    value = read_scalar(given)
    if isinstance(value, bool) or not isinstance(value, int):
        raise TypeError(f"{name} must be a whole number; got {given!r}.")
    if value < least:
        raise ValueError(f"{name} must be at least {least}; got {_shown(value)}.")
    if value > most:
        raise ValueError(f"{name} must be at most {most:,}; got {_shown(value)}.")
    return value


def check_flag(name: str, value: object) -> None:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False; got {value!r}.")


def read_scalar(value: Any) -> Any:
    """Unwrap NumPy scalars and one-element tensors."""
    if getattr(value, "ndim", None) == 0:
        return python_number(value.item())
    return value


def read_number(
    name: str, given: Any, low: float = -math.inf, high: float = math.inf, any_size: bool = False
) -> Any:
    """Return a Python number within [low, high], unrounded.

    It must be within float64's range too, unless it is only compared and so may be of `any_size`.
    """
    value: Any = read_scalar(given)
    if not isinstance(value, Real | Decimal):
        raise TypeError(f"{name} must be a number; got {given!r}.")
    if is_nan(value) or not low <= value <= high:  # type: ignore[operator]
        raise ValueError(f"{name} must be a number from {low} to {high}; got {_shown(given)}.")
    if not (any_size or isinstance(value, float) or _fits_float(value)):
        raise ValueError(
            f"{name} must be 0 or of a size from 1e-323 to 1e308; got {_shown(given)}."
        )
    return value


def _fits_float(value: Any) -> bool:
    try:
        rounded = float(value)
    except OverflowError:
        return False
    return bool(rounded == value or 0 < abs(rounded) < math.inf)


def _shown(value: Any) -> str:
    """Python refuses to print an integer of thousands of digits, and nobody would read it."""
    if isinstance(value, int | Fraction) and max(abs(value.numerator), value.denominator) > 10**30:
        size = math.log10(abs(value.numerator)) - math.log10(value.denominator)
        return f"about {'-' * (value < 0)}1e{round(size)}"
    return repr(value)
