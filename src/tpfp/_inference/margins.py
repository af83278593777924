"""The loss that is tolerated: a number, a share of the old value, or one of those by metric."""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from tpfp._inputs.batch import Batch
from tpfp._inputs.exact import shown
from tpfp._inputs.messages import argument, listed
from tpfp._inputs.options import read_number
from tpfp._results.gate import COVERAGE
from tpfp._runtime.arrays import Array
from tpfp._table import find_metric, select

Margin: TypeAlias = float | str  # text is a percentage
DEFAULT = "default"  # the key for every metric that a mapping does not name
_LARGEST = 1e300


def read_margin(given: Any) -> Margin | dict[str, Margin]:
    if not isinstance(given, Mapping):
        return _read_one("margin", given)
    return {read_key(key): _read_one(f"margin[{key!r}]", one) for key, one in given.items()}


def read_key(key: Any) -> str:
    return str(key) if key in (DEFAULT, COVERAGE) else find_metric(key).name


def _read_one(name: str, given: Any) -> Margin:
    if not isinstance(given, str):
        return float(read_number(name, given, 0, _LARGEST))
    text = given.strip()
    problem = f"{name} must be a number, or a percentage such as '1%'; got {shown(given)}."
    if not text.endswith("%"):
        raise TypeError(problem)
    try:
        percent = float(text[:-1])
    except ValueError:
        percent = math.nan
    if not 0 <= percent < _LARGEST:
        raise ValueError(problem)
    return text


def by_metric(
    margin: Margin | dict[str, Margin], metrics: Collection[str], batches: Sequence[Batch]
) -> dict[str, Margin]:
    """Give each of the `metrics` its margin. Its own name wins over one that expands to several."""
    given = margin if isinstance(margin, dict) else {DEFAULT: margin}
    margins = dict.fromkeys(metrics, given.get(DEFAULT, 0.0))
    for key in sorted(given.keys() - {DEFAULT}, key=lambda key: (key in metrics, key)):
        names = [key] if key in metrics else select(key).for_rows(batches).names
        if not (named := margins.keys() & names):
            raise ValueError(
                f"{argument('margin')} names {key}, but the metrics that are checked are "
                f"{listed([name for name in metrics if name != COVERAGE])}. Name it in "
                f"{argument('metrics')} too, or give it no margin."
            )
        margins |= dict.fromkeys(named, given[key])
    return margins


def in_units(margin: Margin, old: Array) -> Array:
    """Return the margin for each old value. A share of one that is not finite is 0."""
    if isinstance(margin, str):
        return np.where(np.isfinite(old), np.abs(old), 0) * (float(margin[:-1]) / 100)
    return np.full(len(old), margin)
