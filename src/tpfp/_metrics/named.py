"""Any metric of the table, by its name."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from typing import Any, TypedDict, Unpack, overload

import numpy as np
from numpy.typing import ArrayLike

from tpfp._counts.class_areas import AVERAGE_PRECISION, Area
from tpfp._counts.samples import read_samples
from tpfp._inputs.labels import named_or_evident
from tpfp._inputs.reading import DEFAULT_READING, Task, read_options
from tpfp._inputs.scored import run_engine, try_plain
from tpfp._inputs.table import NanPolicy
from tpfp._runtime.arrays import Array
from tpfp._table import select
from tpfp._table.entries import ENTRIES


class _Options(TypedDict, total=False):
    task: Task | None
    logits: bool | None
    threshold: float | None
    query: ArrayLike | None
    labels: ArrayLike | None
    pos_label: Any
    class_axis: int | None
    ignore_index: Any
    sample_weight: ArrayLike | None
    nan_policy: NanPolicy


@overload
def measure(  # type: ignore[overload-overlap]
    y_true: ArrayLike, y_score: ArrayLike, metrics: str, **options: Unpack[_Options]
) -> float: ...
@overload
def measure(
    y_true: ArrayLike, y_score: ArrayLike, metrics: Iterable[str], **options: Unpack[_Options]
) -> dict[str, float]: ...
def measure(
    y_true: ArrayLike,
    y_score: ArrayLike,
    metrics: str | Iterable[str],
    *,
    task: Task | None = None,
    logits: bool | None = None,
    threshold: float | None = None,
    query: ArrayLike | None = None,
    labels: ArrayLike | None = None,
    pos_label: Any = None,
    class_axis: int | None = None,
    ignore_index: Any = None,
    sample_weight: ArrayLike | None = None,
    nan_policy: NanPolicy = "raise",
) -> float | dict[str, float]:
    """Measure predictions by one metric or several, which then share their checks and their sort.

    Parameters
    ----------
    y_true : array-like
        Class labels in any shape, or for several labels per row a matrix of 0 and 1.
    y_score : array-like
        Scores or predicted labels in the same shape, or scores with one more axis for the classes.
    metrics : str or list of str
        Names from `list_metrics`, spelt `name[_average][@number]`: "f1_macro", "accuracy@5".
    task : {"binary", "multiclass", "multilabel"}, optional
        Needed only when both arrays have one shape of two or more dimensions.
    logits : bool, optional
        Whether a sigmoid or a softmax turns the scores into probabilities. It is never guessed.
    threshold : float, optional
        Scores from here up are predicted positive. By default 0.5, or 0 for logits. Without it,
        an array that is not floating-point holds predicted labels.
    query : array-like, optional
        Each row's query. The metric is then the mean of its values within the queries, and a
        label above 0 is positive.
    labels : array-like, optional
        The class of each column. By default the columns' names, or 0, 1, 2 and so on, or else the
        labels in `y_true`, sorted.
    pos_label : label, optional
        The positive class. Booleans, {0, 1} and {-1, 1} need none.
    class_axis : int, optional
        The axis of the classes. By default the second or the last, whichever fits.
    ignore_index : label, optional
        Rows with this true label are absent; with several labels per row, cells are.
    sample_weight : array-like, optional
        Finite and not negative, for each row or each index of the first axis.
    nan_policy : {"raise", "omit"}
        Whether a missing value is an error, or its row is left out; its cell, if multilabel.

    Returns
    -------
    float or dict
        A float for one name, and for a list a dict by name. An undefined value is NaN, and warns.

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
    reading = read_options(
        task, logits, threshold, labels, pos_label, class_axis, ignore_index, nan_policy
    )
    single = isinstance(metrics, str)
    area = (
        single and reading is DEFAULT_READING and query is None and selection.metrics[0].entry.area
    )
    if area and (value := _try_area(area, y_true, y_score, sample_weight)) >= 0:
        return value
    (sample,), _ = read_samples(y_true, {"y_score": y_score}, {}, sample_weight, query, reading)
    values = selection.as_floats(selection.measure(sample))
    return values[metrics] if isinstance(metrics, str) else values


def _try_area(area: Area, true: Any, scores: Any, weights: Any) -> float:
    """Give plain columns straight to the engine, which copies no rows to drop weights of zero.

    NaN leaves them to the general path, and its messages.
    """
    value = try_plain(true, scores, weights, area is AVERAGE_PRECISION)
    if value != value and all(
        type(a) is np.ndarray and a.ndim == 1 for a in (true, scores, weights)
    ):
        with suppress(ValueError):
            return run_engine(area.of_rows, true, scores, weights, None, named_or_evident)
    return value


def list_metrics() -> dict[str, Array]:
    """Return the table of metrics as columns, with a row for each.

    Returns
    -------
    dict
        "name" can be passed to `measure`; a number in it is an example. "higher_is_better" is
        None for a metric without a direction. "summary" says what is kept of the rows, "low" and
        "high" give the range, and "averages" whether the name takes `_macro`, `_micro` or
        `_weighted`. "description" has one line.

    Examples
    --------
    >>> list_metrics()["name"][:2].tolist()
    ['roc_auc', 'average_precision']
    """
    rows = [
        (e.name, e.higher_is_better, e.summary.name, *e.range, e.classes is not None, e.about)
        for e in ENTRIES
    ]
    names = "name", "higher_is_better", "summary", "low", "high", "averages", "description"
    return dict(zip(names, map(np.array, zip(*rows, strict=True)), strict=True))
