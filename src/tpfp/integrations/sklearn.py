"""A scorer for scikit-learn's model selection."""

from typing import Any

from tpfp._inputs.extras import needs_extra
from tpfp.integrations._areas import Name, log_name, of_estimator

with needs_extra("sklearn"):
    from sklearn.metrics import make_scorer

__all__ = ["scorer"]


def scorer(metric: Name = "roc_auc", *, pos_label: Any = None) -> Any:
    """Return a `scoring` argument that ranks by `decision_function`, or else `predict_proba`.

    Parameters
    ----------
    metric : {"roc_auc", "average_precision"}
        With several classes or labels, the mean of each against the rest.
    pos_label : label, optional
        The positive one of two classes. By default the greater, and a fold with only one is NaN.
    """
    log_name(metric)
    methods = "decision_function", "predict_proba"  # probabilities can saturate into ties
    return make_scorer(of_estimator, response_method=methods, metric=metric, pos_label=pos_label)
