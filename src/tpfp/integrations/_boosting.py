"""Measure a booster's predictions. Classes are numbered from 0, and rows may come in groups."""

from typing import Any

import numpy as np

from tpfp._counts.samples import read_samples
from tpfp._inputs.reading import Reading
from tpfp._runtime.arrays import Array
from tpfp._table import QuerySelection, find_metric, select

_RELEASED_NAMES = {"roc_auc": "auc", "average_precision": "aucpr"}


def log_name(metric: str) -> str:
    """Check the name, and set it apart from those of the booster's own metrics."""
    return f"{_RELEASED_NAMES.get(metric, find_metric(metric).name)}_tpfp"


def is_maximised(metric: str) -> bool:
    return find_metric(metric).entry.higher_is_better is not False


def of_booster(
    metric: str, labels: Array, scores: Array, weights: Any, sizes: Any, logits: bool
) -> float:
    """`sizes` has the rows of each group. A group counts by the mean weight of its rows."""
    reading = Reading(logits=logits)
    if scores.ndim == 2 and labels.size == scores.size and scores.shape[1] > 1:
        labels, reading = labels.reshape(scores.shape), reading._replace(task="multilabel")
    elif scores.ndim == 2 and not logits and (scores.min() < 0 or scores.max() > 1):
        reading = reading._replace(logits=None)  # a custom objective's margins, so warn
    query = None if sizes is None else np.repeat(np.arange(len(sizes)), np.asarray(sizes, np.int64))
    selection = select(metric, query is not None)
    (sample,), _ = read_samples(labels, {"preds": scores}, {}, weights, query, reading)
    if sample.weights is None or sample.query is None:
        return selection.as_floats(selection.measure(sample))[metric]
    assert isinstance(selection, QuerySelection)
    by_query = np.bincount(sample.query, sample.weights) / np.bincount(sample.query)
    if find_metric(metric).entry.graded:  # a row's weight has no meaning within a list
        sample.weights = None
    (values,), _ = selection.per_query(sample)
    defined = ~np.isnan(values)
    mean = np.average(values[defined], weights=by_query[defined]) if defined.any() else np.nan
    return selection.as_floats([np.array(mean)])[metric]
