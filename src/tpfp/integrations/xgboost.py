"""Any metric as an evaluation metric for XGBoost, with the data's weights and query groups.

They are named so that early stopping knows their direction without being told.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from tpfp._inputs.messages import needs_extra, warn
from tpfp._inputs.options import check_flag
from tpfp._runtime.arrays import Array
from tpfp._table import find_metric
from tpfp.integrations._boosting import is_maximised, log_name, of_booster

with needs_extra("xgboost"):
    import xgboost

__all__ = ["custom_metric", "eval_metric"]

_MAXIMISED = ("auc", "map", "ndcg", "pre")  # XGBoost minimises a metric with any other beginning


def custom_metric(
    metric: str = "roc_auc", *, logits: bool = False
) -> Callable[[Any, xgboost.DMatrix], tuple[str, float]]:
    """Return the `custom_metric` of `xgboost.train` or `cv`, for a name from `tpfp.list_metrics`.

    Pass `logits=True` with a custom objective or `binary:logitraw`, which give raw scores.
    An unknown name raises ValueError.
    """
    log_name(metric)
    check_flag("logits", logits)
    return partial(_of_matrix, metric, logits=logits)


def eval_metric(metric: str = "roc_auc", *, logits: bool = False) -> Callable[..., float]:
    """Return the `eval_metric` of `XGBClassifier`. The options are as for `custom_metric`."""
    check_flag("logits", logits)
    function = partial(_of_arrays, metric, logits=logits)
    vars(function)["__name__"] = _directed_name(metric)
    return function


def _directed_name(metric: str) -> str:
    name, higher = log_name(metric), is_maximised(metric)
    if name.startswith(_MAXIMISED) == higher:
        return name
    return f"prefer_higher_{name}" if higher else f"lower_{name}"


# Pickles name these two.


def _of_matrix(
    metric: str, scores: Any, data: xgboost.DMatrix, logits: bool = False
) -> tuple[str, float]:
    labels, sizes = data.get_label(), np.diff(data.get_uint_info("group_ptr"))
    weights = data.get_weight() if data.get_weight().size else None
    if not sizes.size:
        return _directed_name(metric), _of_arrays(metric, labels, scores, weights, logits)
    if weights is not None and len(weights) == len(sizes):  # groups have the weights, not rows
        weights = weights.repeat(sizes.astype(np.int64))
    return _directed_name(metric), of_booster(metric, labels, scores, weights, sizes, logits)


def _of_arrays(
    metric: str, labels: Any, scores: Any, sample_weight: Any = None, logits: bool = False
) -> float:
    if not logits and scores.size == len(scores) and _are_labels(scores):
        scores = _as_labels(metric, labels, scores)
    return of_booster(metric, labels, scores, sample_weight, None, logits)


def _are_labels(scores: Array) -> bool:
    """The objectives `multi:softmax` and `binary:hinge` hand over classes, as floats."""
    return all(((part >= 0) & (part == part.round())).all() for part in (scores[:16], scores))


def _as_labels(metric: str, labels: Array, scores: Array) -> Array:
    found = find_metric(metric)
    if found.needs == "labels":
        return scores.astype(np.int64)
    problem = (
        f"{metric} needs scores, but XGBoost's predictions are all class labels. Train with the "
        "objective multi:softprob or binary:logistic, not multi:softmax or binary:hinge."
    )
    if found.is_ranked or found.needs == "values":
        return scores
    if max(labels.max(), scores.max()) > 1:
        raise ValueError(problem)
    warn(problem, UserWarning)  # probabilities too can all be 0 or 1
    return scores
