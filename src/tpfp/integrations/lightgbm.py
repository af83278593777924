"""Evaluation metrics for LightGBM. With several classes they are the mean of one-vs-rest."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

from tpfp._inputs.extras import needs_extra
from tpfp.integrations._areas import Name, log_name, of_booster

with needs_extra("lightgbm"):
    import lightgbm

__all__ = ["eval_metric", "feval"]

_Verdict: TypeAlias = tuple[str, float, bool]  # the last says that higher is better


def feval(metric: Name = "roc_auc") -> Callable[[Any, lightgbm.Dataset], _Verdict]:
    """Return the `feval` of `lightgbm.train` or `cv`, for "roc_auc" or "average_precision"."""
    log_name(metric)
    return partial(_of_dataset, metric)


def eval_metric(metric: Name = "roc_auc") -> Callable[[Any, Any, Any], _Verdict]:
    """Return the `eval_metric` of `LGBMClassifier.fit`, for "roc_auc" or "average_precision"."""
    log_name(metric)
    return partial(_of_arrays, metric)


def _of_dataset(metric: Name, scores: Any, data: lightgbm.Dataset) -> _Verdict:
    return _of_arrays(metric, data.get_label(), scores, data.get_weight())


def _of_arrays(metric: Name, labels: Any, scores: Any, weights: Any) -> _Verdict:
    """LightGBM counts the parameters to decide whether to pass weights."""
    return log_name(metric), of_booster(metric, labels, scores, weights), True
