"""Any metric as an evaluation metric for LightGBM, with the data's weights and query groups."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

from tpfp._inputs.messages import needs_extra
from tpfp._inputs.options import check_flag
from tpfp.integrations._boosting import is_maximised, log_name, of_booster

with needs_extra("lightgbm"):
    import lightgbm

__all__ = ["eval_metric", "feval"]

_Verdict: TypeAlias = tuple[str, float, bool]  # the last says that higher is better


def feval(
    metric: str = "roc_auc", *, logits: bool = False
) -> Callable[[Any, lightgbm.Dataset], _Verdict]:
    """Return the `feval` of `lightgbm.train` or `cv`, for a name from `tpfp.list_metrics`.

    Pass `logits=True` with a custom objective, for which LightGBM hands over raw scores.
    An unknown name raises ValueError.
    """
    log_name(metric)
    check_flag("logits", logits)
    return partial(_of_dataset, metric, logits=logits)


def eval_metric(metric: str = "roc_auc", *, logits: bool = False) -> Callable[..., _Verdict]:
    """Return the `eval_metric` of a LightGBM estimator's `fit`. The options are as for `feval`."""
    log_name(metric)
    check_flag("logits", logits)
    return partial(_of_logits if logits else _of_arrays, metric)


# Pickles name these three. LightGBM counts a function's parameters to decide what to pass.


def _of_dataset(metric: str, scores: Any, data: lightgbm.Dataset, logits: bool = False) -> _Verdict:
    measure = _of_logits if logits else _of_arrays
    return measure(metric, data.get_label(), scores, data.get_weight(), data.get_group())


def _of_arrays(metric: str, labels: Any, scores: Any, weights: Any, sizes: Any = None) -> _Verdict:
    value = of_booster(metric, labels, scores, weights, sizes, logits=False)
    return log_name(metric), value, is_maximised(metric)


def _of_logits(metric: str, labels: Any, scores: Any, weights: Any, sizes: Any = None) -> _Verdict:
    value = of_booster(metric, labels, scores, weights, sizes, logits=True)
    return log_name(metric), value, is_maximised(metric)
