"""`track`: from rows to a `History`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Unpack

from numpy.typing import ArrayLike

from tpfp._inference.data import keys_of
from tpfp._inference.options import InferenceOptions, shows_inference_options
from tpfp._inference.tracking.periods import in_order
from tpfp._inference.tracking.series import Cells
from tpfp._inference.tracking.tracker import Tracker
from tpfp._results.history import History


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
    >>> import numpy as np
    >>> y, day = [0, 1] * 500, np.arange(10).repeat(100)
    >>> predicted = np.where(day < 8, y, 0)
    >>> track(y, predicted, day, metrics="accuracy").summary
    'accuracy overall went from 1 to 0.5 (since 8, noticed 8).'
    """
    tracker = Tracker(metrics, margin, level, options)
    names, keys = keys_of(by)
    data, (periods, *each) = tracker.read(y_true, y_score, {"period": period, **keys}, options)
    (batch,) = data.batches
    periods = in_order(periods, len(batch), getattr(period, "dtype", None))
    cells = Cells(periods, dict(zip(names, each, strict=True)))
    tracker.measure(data, cells)
    return tracker.judge(batch.dropped_rows)
