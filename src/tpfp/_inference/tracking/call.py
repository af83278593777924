"""`track`: from rows to a `History`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike

from tpfp._inference import defaults
from tpfp._inference.data import as_arguments, named_columns, read_data
from tpfp._inference.margins import Margin, by_metric, read_margin
from tpfp._inference.options import InferenceOptions, read_settings, shows_inference_options
from tpfp._inference.tracking.alerts import Causes
from tpfp._inference.tracking.losses import Rules, bars_for, find_losses
from tpfp._inference.tracking.periods import in_order, labels_overdue
from tpfp._inference.tracking.series import Cells, Measured, bias_of, measure_periods, require_room
from tpfp._inputs.batch import Convention
from tpfp._kernels.changes import FEWEST_PERIODS, FEWEST_UNITS, Estimates
from tpfp._results.history import History
from tpfp._runtime.arrays import Array
from tpfp._table import Selection, select

WITH_UNLABELLED = Convention(keeps_unlabelled=True)
_HARMLESS = 0.25  # standard errors by which labels that are overdue may move a count


@shows_inference_options
def track(
    y_true: ArrayLike | None,
    y_score: ArrayLike,
    period: ArrayLike,
    *,
    metrics: str | Iterable[str] | None = None,
    by: ArrayLike | Mapping[str, ArrayLike] | None = None,
    margin: float | str | Mapping[str, float | str] = 0.0,
    level: float = 0.95,
    **options: Unpack[InferenceOptions],
) -> History:
    """Measure a model in each period, and find when and where it got lastingly worse.

    Parameters
    ----------
    y_true, y_score : array-like
        As for `measure`, but a missing label is one that has not arrived yet. A period with fewer
        labels than is usual raises no alert.
    period : array-like
        Each row's period: dates, numbers or any other labels that sort by time.
    metrics : str or list of str, optional
        By default as for `check`, or "positive_rate" without labels. A metric without a direction
        alerts on a change either way.
    by : array-like, dict or frame, optional
        Keys by name. Each value of each key is a slice, which is followed as all rows are.
    margin : float, str or dict
        The loss that is tolerated, as for `check`. A percentage is of the value before the loss.
    level : float
        That of the intervals. A steady model raises any alert with a chance of at most 1 - level,
        over all metrics, slices and periods together.
    **options

    Returns
    -------
    History
        It has `passed` and `alerts`, and prints as a table: `assert history.passed, history`.

    Raises
    ------
    ValueError, TypeError
        As `by_group` does, or if the periods do not sort by time or are too many.

    Examples
    --------
    >>> y, day = [0, 1] * 500, np.arange(10).repeat(100)
    >>> predicted = np.where(day < 8, y, 0)
    >>> track(y, predicted, day, metrics="accuracy").summary
    'accuracy overall went from 1 to 0.5 since 8, noticed in 8.'
    """
    by_query = options.get("query") is not None
    selection = None if metrics is None else select(metrics, by_query)
    given = read_margin(margin)
    settings = read_settings(level, options, n_resamples=500, rng=0)
    named = {} if by is None or (isinstance(by, Mapping) and not by) else named_columns("by", by)
    keys = {"by": by} if named is None else as_arguments("by", named)
    names = [str(getattr(by, "name", None) or "by")] if named is None else [*named]
    keys = {"period": period, **keys}
    data, each = read_data(y_true, {"y_score": y_score}, keys, settings, options, WITH_UNLABELLED)
    (batch,) = data.batches
    if selection is None:
        chosen = defaults.for_a_gate([batch]) if batch.labelled else "positive_rate"
        selection = select(chosen, by_query)
    selection = selection.for_rows([batch])
    selection.prepare(batch)
    margins = by_metric(given, selection.names, [batch])
    cells = Cells(in_order(each[0], len(batch)), dict(zip(names, each[1:], strict=True)))
    require_room(len(selection.metrics), cells)
    rows = cells.rows()
    labelled = cells.rows(batch.has_label) if batch.has("has_label") else rows * batch.labelled
    require_labels(selection, labelled)
    with np.errstate(all="ignore"):
        measured = measure_periods(data, selection.metrics, cells)
        return judge(
            measured, selection, cells, rows, labelled, margins, settings.level, batch.dropped_rows
        )


def require_labels(selection: Selection, labelled: Array) -> None:
    for metric in selection.metrics:
        if metric.needs_target and not labelled.any():
            raise ValueError(
                f"{metric.name} needs true labels, but every label is missing. positive_rate "
                "needs none."
            )


def judge(
    measured: Measured,
    selection: Selection,
    cells: Cells,
    rows: Array,
    labelled: Array,
    margins: Mapping[str, Margin],
    level: float,
    dropped_rows: int,
) -> History:
    """`rows` and `labelled` count each `[slice, period]`."""
    metrics = selection.metrics
    slices, width = rows.shape
    waiting = _waiting(measured, rows, labelled)
    waiting &= np.array([metric.needs_target for metric in metrics])[:, None, None]
    counted = np.isfinite(measured.values) & (measured.sizes > 0) & ~waiting
    sizes = np.where(counted, measured.sizes, 0)
    directions = [{True: 1, False: -1, None: 0}[m.entry.higher_is_better] for m in metrics]
    bars = bars_for(_error_rates(1 - level, sizes, directions)).reshape(-1, width)
    values, low, high, variances = (own.reshape(-1, width) for own in measured[:4])
    sizes = sizes.reshape(-1, width)

    losses = []
    for series in range(len(values)):
        metric = metrics[series // slices]
        rules = Rules(directions[series // slices], margins[metric.name], bias_of(metric))
        estimates = Estimates(values[series], variances[series], sizes[series])
        losses += find_losses(series, estimates, bars[series], rules)
    alerts = Causes(values, sizes, bars, cells).gather(losses)
    table = [
        (number, loss.series, loss.since, loss.noticed, loss.until or 0, loss.before, loss.after)
        for number, alert in enumerate(alerts)
        for loss in alert
    ]
    keys, labels = (np.fromiter(own, object, slices) for own in zip(*cells.slices(), strict=True))
    return History(
        cells.periods.labels,
        np.repeat(selection.names, slices),
        np.tile(keys, len(metrics)),
        np.tile(labels, len(metrics)),
        values,
        low,
        high,
        rows=np.tile(rows, (len(metrics), 1)),
        labelled=np.tile(labelled / rows, (len(metrics), 1)),
        waiting=waiting.reshape(-1, width),
        tested=_could_alert(sizes),
        margin={name: margins[name] for name in selection.names},
        level=level,
        dropped_rows=dropped_rows,
        _losses=np.array(table, np.float64).reshape(-1, 7),
    )


def _waiting(measured: Measured, rows: Array, labelled: Array) -> Array:
    """Flag where enough labels are overdue to matter, were they all of the rarer class."""
    overdue = labels_overdue(rows, labelled)
    rare = np.fmin.reduce(measured.rarer, axis=0)
    waiting = (overdue > _HARMLESS * np.sqrt(np.nan_to_num(rare))) | (labelled == 0)
    return np.repeat(((waiting | waiting[0]) & (rows > 0))[None], len(measured.sizes), axis=0)


def _error_rates(total: float, sizes: Array, directions: list[int]) -> Array:
    """Share the rate among the series that have begun. All rows get as much as all the slices."""
    begun = np.cumsum(sizes, axis=2) > 0
    overall = begun[:, :1].sum(axis=(0, 1))
    sliced = begun[:, 1:].sum(axis=(0, 1))
    rates = np.empty(sizes.shape)
    rates[:, 0] = np.where(sliced > 0, total / 2, total) / np.maximum(overall, 1)
    rates[:, 1:] = total / 2 / np.maximum(sliced, 1)
    return rates / np.where(directions, 1, 2)[:, None, None]


def _could_alert(sizes: Array) -> Array:
    totals = np.cumsum(sizes, axis=1)
    has_split = (np.minimum(totals, totals[:, -1:] - totals) >= FEWEST_UNITS).any(axis=1)
    return np.asarray(has_split & (np.count_nonzero(sizes, axis=1) >= FEWEST_PERIODS))
