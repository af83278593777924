"""Check keyword options."""

import math
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from tpfp._inputs.exact import python_number


def check_choice(name: str, value: object, choices: tuple[str | None, ...]) -> None:
    if not ((value is None or isinstance(value, str)) and value in choices):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}.")


def read_count(name: str, given: Any, least: int) -> int:
    value = read_scalar(given)
    if isinstance(value, bool) or not isinstance(value, int):
        raise TypeError(f"{name} must be a whole number; got {given!r}.")
    if value < least:
        raise ValueError(f"{name} must be at least {least}; got {value}.")
    return value


def check_flag(name: str, value: object) -> None:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False; got {value!r}.")


def read_scalar(value: Any) -> Any:
    """Unwrap NumPy scalars and one-element tensors."""
    if getattr(value, "ndim", None) == 0:
        return python_number(value.item())
    return value


def read_number(name: str, given: Any, low: float = -math.inf, high: float = math.inf) -> Any:
    """Return a Python number within [low, high], unrounded."""
    value: Any = read_scalar(given)
    if not isinstance(value, Real | Decimal):
        raise TypeError(f"{name} must be a number; got {given!r}.")
    if value != value or not low <= value <= high:  # type: ignore[operator]
        raise ValueError(f"{name} must be a number from {low} to {high}; got {given!r}.")
    return value
