"""The metrics of a continuous target, and the mean of any value of a row."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tpfp._inputs.batch import Statistic
from tpfp._runtime.arrays import Array
from tpfp._summaries import Aggregator, Sums, Terms, Totals
from tpfp._summaries.sums import Moments, Variances
from tpfp._table.metric import HIGHER, LOWER, POSITIVE, Entry

_ANY = (-math.inf, math.inf)
_BOTH: tuple[Statistic, ...] = ("value", "response")
_VALUES = Sums(lambda batch: Terms(batch.value), ("value",), lambda s: (s.value, s.weight))
_ABSOLUTE_ERRORS = Sums(
    lambda batch: Terms(np.abs(batch.value - batch.response)),
    _BOTH,
    lambda s: (s.absolute_residual, s.weight),
)
_SQUARED_ERRORS = Sums(
    lambda batch: Terms(np.square(batch.value - batch.response)),
    _BOTH,
    lambda s: (s.squared_residual, s.weight),
)
_ROUNDING = 1e-12


def _r2(sums: Moments) -> Array:
    spread = sums.second - sums.first / sums.weight * sums.first
    return np.where(spread > _ROUNDING * sums.second, 1 - sums.residual / spread, np.nan)


def _entry(
    name: str, summary: Aggregator[Any], function: Callable[..., Any], about: str, **fields: Any
) -> Entry:
    return Entry(name, summary, function, LOWER, POSITIVE, about, forms=("column",))._replace(
        **fields
    )


ENTRIES = [
    _entry("mae", _ABSOLUTE_ERRORS, Totals.mean, "The mean absolute error of a continuous target"),
    _entry("mse", _SQUARED_ERRORS, Totals.mean, "The mean squared error of a continuous target"),
    _entry("rmse", _SQUARED_ERRORS, lambda sums: np.sqrt(sums.mean()), "The square root of mse"),
    _entry(
        "r2",
        Variances(),
        _r2,
        "The share of a continuous target's variance that is explained",
        higher_is_better=HIGHER,
        range=(-math.inf, 1.0),
        undefined_when="{y_true} is constant",
    ),
    _entry(
        "mean",
        _VALUES,
        Totals.mean,
        "The mean of the scores themselves, such as money saved; needs no labels",
        higher_is_better=HIGHER,
        range=_ANY,
        needs_target=False,
    ),
    _entry(
        "mean_loss",
        _VALUES,
        Totals.mean,
        "The same where lower is better, as for a cost or a latency",
        range=_ANY,
        needs_target=False,
    ),
]
