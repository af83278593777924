"""Check the options that are ranges, confidence levels and seeds."""

from typing import Any

import numpy as np

from tpfp._inputs.options import read_number


def read_range(name: str, given: Any) -> tuple[float, float]:
    """Return the ends of a range of rates."""
    try:
        ends = low, high = tuple(given)
    except (TypeError, ValueError):
        raise TypeError(f"{name} must be a pair such as (0, 0.1); got {given!r}.") from None
    low, high = (float(read_number(f"Each end of {name}", end, 0, 1)) for end in ends)
    if low >= high:
        raise ValueError(f"{name} must run from a lower to a higher rate; got {given!r}.")
    return low, high


def read_level(given: Any) -> float:
    level = float(read_number("level", given))
    if not 0 < level < 1:
        raise ValueError(f"level must be above 0 and below 1, such as 0.95; got {given!r}.")
    return level


def read_rng(given: Any) -> "np.random.Generator":
    try:
        return np.random.default_rng(given)
    except (TypeError, ValueError) as error:
        raise type(error)(
            "rng must be None, a whole number that is not negative, a SeedSequence or a "
            f"Generator; got {given!r}."
        ) from None
