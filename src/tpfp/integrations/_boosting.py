"""Measure a booster's predictions. Classes are numbered from 0, and rows may come in groups."""

from typing import Any

import numpy as np

from tpfp._inputs.batch import Convention, outside_unit_range
from tpfp._inputs.options import DEFAULTS
from tpfp._inputs.reader import read
from tpfp._runtime.arrays import Array
from tpfp._table import QuerySelection, find_metric, select
from tpfp._table.registry import single_metric

_RELEASED_NAMES = {"roc_auc": "auc", "average_precision": "aucpr"}


def log_name(metric: str) -> str:
    """Check the name, and set it apart from those of the booster's own metrics."""
    return f"{_RELEASED_NAMES.get(metric, single_metric(metric).name)}_tpfp"


def is_maximised(metric: str) -> bool:
    return find_metric(metric).entry.higher_is_better is not False


def of_booster(
    metric: str, labels: Array, scores: Array, weights: Any, sizes: Any, logits: bool
) -> float:
    """`sizes` has the rows of each group. A group counts by the mean weight of its rows."""
    options = DEFAULTS | {"logits": logits}
    if scores.ndim == 2 and labels.size == scores.size and scores.shape[1] > 1:
        labels = labels.reshape(scores.shape)
        options["task"] = "multilabel"
    elif scores.ndim == 2 and not logits and outside_unit_range(scores.min(), scores.max()):
        options["logits"] = None  # a custom objective's margins, so warn
    query = None if sizes is None else np.repeat(np.arange(len(sizes)), np.asarray(sizes, np.int64))
    selection = select(metric, query is not None)
    batch = read(labels, scores, weights, query, options, Convention(output="preds"))
    if batch.weights is None or batch.query is None:
        return selection.as_floats(selection.measure(batch))[metric]
    assert isinstance(selection, QuerySelection)
    by_query = np.bincount(batch.query, batch.weights) / np.bincount(batch.query)
    if find_metric(metric).is_ranked:  # a row's weight has no meaning within a list
        batch.weights = None
    (values,), _ = selection.per_query(batch)
    defined = ~np.isnan(values)
    mean = np.average(values[defined], weights=by_query[defined]) if defined.any() else np.nan
    return selection.as_floats([np.array(mean)])[metric]
