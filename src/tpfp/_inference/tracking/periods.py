"""The order of the periods, and which of them still wait for labels."""

import re
from typing import Any

import numpy as np

from tpfp._inputs.exact import shown
from tpfp._inputs.grouping import Grouping, are_bands
from tpfp._inputs.messages import argument, spell
from tpfp._runtime.arrays import Array

MOST_PERIODS = 20_000
_FEW_PERIODS = 400  # these may be as small as they like
_RECENT = 400  # periods that show the usual share of labelled rows
_MONTHS = (
    "jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?|oct(ober)?|"
    "nov(ember)?|dec(ember)?"
)
_YEAR_LAST = re.compile(r"(\d\d?[-/.]){1,2}\d{4}\b|\d\d?[/.]\d\d?[/.]\d\d\b|[QW]\d\d?\W\d{4}$")
_MONTH_NAME = re.compile(rf"(?<![a-z])({_MONTHS})(?![a-z])", re.IGNORECASE)


def in_order(periods: Grouping, rows: int, dtype: Any = None) -> Grouping:
    """Refuse what cannot be periods, and put "week 2" before "week 10".

    The column's `dtype` may list ordered categories, as in pandas and Polars.
    """
    labels = periods.labels
    if len(labels) > MOST_PERIODS or len(labels) > max(_FEW_PERIODS, rows // 2):
        raise ValueError(
            f"{argument('period')} has {len(labels):,} values in {rows:,} rows, but a history has "
            f"at most {MOST_PERIODS:,} periods, of several rows each. "
            + spell("{Round the times to days or weeks}.")
        )
    names = labels.tolist()
    if getattr(dtype, "ordered", False) or type(dtype).__name__ == "Enum":
        places = {name: at for at, name in enumerate(getattr(dtype, "categories", ()))}
        if places.keys() >= {*names}:
            return _sorted(periods, [places[name] for name in names])
    if not all(isinstance(name, str) for name in names) or are_bands(labels):
        return periods
    if all(_YEAR_LAST.match(name) or _MONTH_NAME.search(name) for name in names):
        raise ValueError(
            f"{argument('period')} holds text such as {shown(names[0])}, which does not sort by "
            "time. Give dates, or text with the year first, such as '2026-03-02'."
        )
    return _sorted(periods, [*map(_with_numbers, names)])


def _sorted(periods: Grouping, keys: list[Any]) -> Grouping:
    order = np.array(sorted(range(len(keys)), key=keys.__getitem__))
    return Grouping(periods.labels[order], order.argsort()[periods.codes])


def _with_numbers(name: str) -> list[object]:
    parts = re.split("([0-9]+)", name)
    return [(len(p.lstrip("0")), p.lstrip("0")) if at % 2 else p for at, p in enumerate(parts)]


def labels_overdue(rows: Array, labelled: Array) -> Array:
    """Return how many more labels each `[slice, period]` would surely have, were it as usual.

    Earlier periods say what is usual. Their upper quartile stands although most of them may still
    be waiting too, and the steps between neighbours show how much the share varies.
    """
    overdue = np.zeros(rows.shape)
    shares = labelled / rows
    for place in np.flatnonzero((labelled < rows).any(axis=1)):
        periods = np.flatnonzero(rows[place])
        own = shares[place, periods]
        steps = np.abs(np.diff(own))
        for at in np.flatnonzero(own[1:] < np.maximum.accumulate(own)[:-1]) + 1:
            start = max(0, at - _RECENT)
            usual = _quantile(own[start:at], 0.75)
            size = rows[place, periods[at]]
            spread = max(_quantile(steps[start : at - 1], 0.5), (usual * (1 - usual) / size) ** 0.5)
            overdue[place, periods[at]] = size * (usual - 3 * spread - own[at])
    return overdue


def _quantile(values: Array, share: float) -> float:
    return float(np.sort(values)[int(share * len(values))]) if len(values) else 0.0
