"""What errors and warnings share: the names of arguments, lists of labels, and undefined values."""

import math
import re
import sys
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from types import FrameType
from typing import Any

SHOWN = 8  # labels in a message
# Causes of an undefined value, as templates for `spell`.
ONE_CLASS = "{y_true} has only one class"
NO_POSITIVES = "{y_true} has no positive row"
_PARTICULARS = r"^\S+|\[.*\]|\d[\d,]*"  # a metric's class, lists of classes, counts


class _Spelling(dict[str, str]):
    def __missing__(self, name: str) -> str:
        return name


_SPELLING = ContextVar("spelling", default=_Spelling())  # noqa: B039 (it never changes)


@contextmanager
def spelling(names: Mapping[str, str]) -> Iterator[None]:
    """Make messages name the arguments as the caller does, such as `--positive` for `pos_label`."""
    token = _SPELLING.set(_Spelling({**_SPELLING.get(), **names}))
    try:
        yield
    finally:
        _SPELLING.reset(token)


def argument(name: str) -> str:
    """Return the caller's name for an argument."""
    return _SPELLING.get().get(name, name)


def spell(template: str) -> str:
    """Fill in the arguments in braces, as in "Pass {pos_label}." Never pass a user's text."""
    return template.format_map(_SPELLING.get())


def listed(labels: Sequence[Any]) -> str:
    more = f", ... ({len(labels):,} in all)" if len(labels) > SHOWN else ""
    return f"[{', '.join(map(repr, labels[:SHOWN]))}{more}]"


def near_misses(typed: str, known: Iterable[str]) -> list[str]:
    """Return the names that `typed` may be a slip for, the closest first."""
    from difflib import get_close_matches  # too slow to import for every user

    return get_close_matches(typed, known, cutoff=0.8)


def warn(message: str, category: type[Warning]) -> None:
    """Warn from the user's line, however deep the call."""
    warnings.warn(message, category, stacklevel=_users_frame()[1])


def _users_frame() -> tuple[FrameType, int]:
    """Return the first frame outside tpfp, and the `stacklevel` at which our caller finds it."""
    frame = sys._getframe()
    level = 0
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("tpfp."):
        frame = frame.f_back
        level += 1
    return frame, level


class UndefinedMetricWarning(UserWarning):
    """A metric has no value on these rows, such as the AUC of a single class."""

    __module__ = "tpfp"


@cache
def _joined_with(theirs: type[Warning]) -> type[Warning]:
    def reduce(warning: Warning) -> tuple[type[Warning], tuple[object, ...]]:
        return UndefinedMetricWarning, warning.args  # pickle cannot find a class made here

    members = {"__module__": "tpfp", "__reduce__": reduce}
    return type("UndefinedMetricWarning", (UndefinedMetricWarning, theirs), members)


_WARNED: ContextVar[set[str] | None] = ContextVar("warned", default=None)


@contextmanager
def once_for_each_metric(warned: set[str]) -> Iterator[None]:
    """Warn of undefined values only for metrics that are not yet in `warned`, and add them to it.

    Python's own filter forgets what it has shown whenever a library changes the filters.
    """
    token = _WARNED.set(warned)
    try:
        yield
    finally:
        _WARNED.reset(token)


def warn_undefined(message: str) -> None:
    """The message begins with the metric's name."""
    metric = message.split()[0].partition("/")[0]
    if (warned := _WARNED.get()) is not None:
        if metric in warned:
            return
        warned.add(metric)
    # Filters written for scikit-learn's warning keep working, without our importing it.
    theirs = getattr(sys.modules.get("sklearn.exceptions"), "UndefinedMetricWarning", None)
    category = UndefinedMetricWarning if theirs is None else _joined_with(theirs)
    _warn_once_by_line(message, category, re.sub(_PARTICULARS, "", message) + metric)


def _warn_once_by_line(message: str, category: type[Warning], gist: str) -> None:
    """Have Python's default filter, which shows a text once for each line, go by its gist.

    Other filters, such as "always", record no text and so see every warning.
    """
    frame, level = _users_frame()
    shown = frame.f_globals.setdefault("__warningregistry__", {})
    own, alike = ((text, category, frame.f_lineno) for text in (message, gist))
    if shown.get(alike):
        shown[own] = True  # Python forgets both if the filters have changed
    warnings.warn(message, category, stacklevel=level)
    if shown.pop(own, False):
        shown[alike] = True


def warn_if_nan(value: float, metric: str, reason: str) -> float:
    if math.isnan(value):
        warn_undefined(f"{metric} is undefined, so it is NaN: {spell(reason)}.")
    return value


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Wrap the imports of optional libraries: `with needs_extra("plot"): import matplotlib`."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"{error.name} is not installed. It comes with the extra tpfp[{extra}]: "
            f'in a clone of tpfp, run pip install ".[{extra}]"',
            name=error.name,
        ) from error
