"""Any metric of the table, by its name."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Unpack, overload

import numpy as np
from numpy.typing import ArrayLike

from tpfp._inputs.batch import Convention
from tpfp._inputs.options import DEFAULTS, Options, read_options, shows_options
from tpfp._inputs.reader import MEASURE, read
from tpfp._inputs.statistics import refuse_padded_rows
from tpfp._runtime import sizes
from tpfp._runtime.arrays import Array
from tpfp._table import ENTRIES, select

_SORTED = Convention(sorts=True, defers_padding=True)


@overload
def measure(  # type: ignore[overload-overlap]
    y_true: ArrayLike | None,
    y_score: ArrayLike,
    metrics: str,
    *,
    sample_weight: ArrayLike | None = ...,
    query: ArrayLike | None = ...,
    **options: Unpack[Options],
) -> float: ...
@overload
def measure(
    y_true: ArrayLike | None,
    y_score: ArrayLike,
    metrics: Iterable[str],
    *,
    sample_weight: ArrayLike | None = ...,
    query: ArrayLike | None = ...,
    **options: Unpack[Options],
) -> dict[str, float]: ...
@shows_options
def measure(
    y_true: ArrayLike | None,
    y_score: ArrayLike,
    metrics: str | Iterable[str],
    *,
    sample_weight: ArrayLike | None = None,
    query: ArrayLike | None = None,
    **options: Unpack[Options],
) -> float | dict[str, float]:
    """Measure predictions by one metric or several, which then share their checks and their sort.

    Parameters
    ----------
    y_true : array-like
        Class labels in any shape, or for several labels per row a matrix of 0 and 1.
        Numbers for "mae" and its like, and None if no metric needs them, as for "mean".
    y_score : array-like
        Scores or predicted labels in the same shape, or scores with one more axis for the classes.
    metrics : str or list of str
        Names from `list_metrics`, spelt `name[_average][@number][/class]`: "f1_macro",
        "accuracy@5", "f1/cat". "f1_per_class" stands for such a name for each class.
    sample_weight : array-like, optional
        Finite and not negative, for each row or each index of the first axis.
    query : array-like, optional
        Each row's query. The metric is then the mean of its values within the queries, and a
        label above 0 is positive.
    **options

    Returns
    -------
    float or dict
        A float for one name, and a dict by name for a list or a `_per_class` name. An undefined
        value is NaN, and warns.

    Raises
    ------
    ValueError, TypeError
        If a name is unknown, the input is bad, or it cannot serve a metric.

    Examples
    --------
    >>> measure(["cat", "dog", "eel", "dog"], ["cat", "eel", "eel", "dog"], "accuracy")
    0.75
    >>> measure([0, 0, 1, 1], [-2.0, 0.5, 0.1, 3.0], ["roc_auc", "f1"], logits=True)
    {'roc_auc': 0.75, 'f1': 0.8}
    """
    selection = select(metrics, query is not None)
    checked = read_options(options) if options else DEFAULTS
    plain = isinstance(metrics, str) and query is None and not selection.names_classes
    area = selection.metrics[0].entry.area if plain else None
    if (
        area
        and checked is DEFAULTS
        and (value := area.of_plain(y_true, y_score, sample_weight)) >= 0
    ):
        return value
    in_kernels = selection.ranks or (selection.one_pass.places and query is None)
    finds_nan = selection.sorts or (in_kernels and sample_weight is None)
    batch = read(y_true, y_score, sample_weight, query, checked, _SORTED if finds_nan else MEASURE)
    selection = selection.for_rows([batch])
    try:
        values = selection.measure(batch)
    finally:  # padding may also be why a metric refused the classes
        if finds_nan and batch.size > sizes.CACHE_ROWS:
            refuse_padded_rows(batch)
    return one_or_all(metrics, selection.as_floats(values))


def one_or_all(metrics: str | Iterable[str], values: dict[str, float]) -> float | dict[str, float]:
    """One name gives a float, unless it stood for several."""
    return values.get(metrics, values) if isinstance(metrics, str) else values


def list_metrics() -> dict[str, Array]:
    """Return the table of metrics as columns, with a row for each.

    Returns
    -------
    dict
        "name" can be passed to `measure`; a number in it is an example. "higher_is_better" is
        None for a metric without a direction. "summary" says what is kept of the rows, "low" and
        "high" give the range, and "averages" whether the name takes `_macro`, `_micro`,
        `_weighted`, `_per_class` and `/class`. "description" has one line.

    Examples
    --------
    >>> list_metrics()["name"][:2].tolist()
    ['roc_auc', 'average_precision']
    """
    rows = [
        (e.name, e.higher_is_better, e.summary.name, *e.range, e.takes_average, e.about)
        for e in ENTRIES
    ]
    names = "name", "higher_is_better", "summary", "low", "high", "averages", "description"
    return dict(zip(names, map(np.array, zip(*rows, strict=True)), strict=True))
