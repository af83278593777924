"""How an undefined metric is reported."""

import math
import sys
from functools import cache

from tpfp._inputs.warning import warn as warn


class UndefinedMetricWarning(UserWarning):
    """A metric has no value on these rows, such as the AUC of a single class."""

    __module__ = "tpfp"


@cache
def _joined_with(theirs: type[Warning]) -> type[Warning]:
    def reduce(warning: Warning) -> tuple[type[Warning], tuple[object, ...]]:
        return UndefinedMetricWarning, warning.args  # pickle cannot find a class made here

    members = {"__module__": "tpfp", "__reduce__": reduce}
    return type("UndefinedMetricWarning", (UndefinedMetricWarning, theirs), members)


def warn_undefined(message: str) -> None:
    # Filters written for scikit-learn's warning keep working, without our importing it.
    theirs = getattr(sys.modules.get("sklearn.exceptions"), "UndefinedMetricWarning", None)
    warn(message, UndefinedMetricWarning if theirs is None else _joined_with(theirs))


def warn_if_nan(value: float, metric: str, reason: str) -> float:
    if math.isnan(value):
        warn_undefined(f"{metric} is undefined, so it is NaN: {reason}.")
    return value


ONE_CLASS = "y_true has only one class"
NO_POSITIVES = "y_true has no positive row"
