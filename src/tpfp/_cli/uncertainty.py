"""How the commands make their intervals, and treat what is undefined."""

import warnings
from contextlib import AbstractContextManager
from typing import Any

from tpfp._cli.io.dataset import Predictions
from tpfp._cli.messages import quoted, say
from tpfp._counts.threshold_counts import ThresholdCounts
from tpfp._counts.undefined import UndefinedMetricWarning

LEVEL = 0.95
_MOST_RESAMPLES, _FEWEST_RESAMPLES, _ROWS_DRAWN = 2000, 200, 200_000_000


def resampling(rows: Predictions) -> dict[str, Any]:
    """Where a method resamples, it does so always alike, and less often the more rows there are."""
    resamples = min(_MOST_RESAMPLES, max(_FEWEST_RESAMPLES, _ROWS_DRAWN // len(rows.labels)))
    return {"level": LEVEL, "n_resamples": resamples, "rng": 0}


def method_used(method: str, rows: Predictions | None) -> dict[str, Any]:
    if method != "bootstrap" or rows is None:
        return {"method": method, "resamples": None}
    return {"method": method, "resamples": resampling(rows)["n_resamples"]}


def undefined_is_shown() -> AbstractContextManager[Any]:
    """The output says "undefined" in place, where the library's warning would speak of y_true."""
    return warnings.catch_warnings(action="ignore", category=UndefinedMetricWarning)


def has_both_classes(name: str, counts: ThresholdCounts) -> bool:
    if counts.tp[-1] and counts.fp[-1]:
        return True
    absent = "negative" if counts.tp[-1] else "positive"
    say(f"{quoted(name)}: no row is {absent}, so the ROC AUC is undefined.")
    return False
