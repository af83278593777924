"""Evaluation metrics for XGBoost. With several classes they are the mean of one-vs-rest.

They are named so that early stopping maximises them without being told to.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

from tpfp._inputs.extras import needs_extra
from tpfp.integrations._areas import Name, log_name, of_booster

with needs_extra("xgboost"):
    import xgboost

__all__ = ["custom_metric", "eval_metric"]


def custom_metric(metric: Name = "roc_auc") -> Callable[[Any, xgboost.DMatrix], tuple[str, float]]:
    """Return the `custom_metric` of `xgboost.train` or `cv`: "roc_auc" or "average_precision"."""
    log_name(metric)
    return partial(_of_matrix, metric)


def eval_metric(metric: Name = "roc_auc") -> Callable[..., float]:
    """Return the `eval_metric` of `XGBClassifier`, for "roc_auc" or "average_precision"."""
    function = partial(_of_arrays, metric)
    vars(function)["__name__"] = log_name(metric)
    return function


def _of_matrix(metric: Name, scores: Any, data: xgboost.DMatrix) -> tuple[str, float]:
    weights = data.get_weight()
    value = _of_arrays(metric, data.get_label(), scores, weights if weights.size else None)
    return log_name(metric), value


def _of_arrays(metric: Name, labels: Any, scores: Any, sample_weight: Any = None) -> float:
    if scores.ndim == 2 and scores.shape[1] == 1:
        scores = scores[:, 0]
    return of_booster(metric, labels, scores, sample_weight)
