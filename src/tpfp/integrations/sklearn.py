"""A scorer for scikit-learn's model selection."""

from __future__ import annotations

from typing import Any

import numpy as np

from tpfp._inputs.columns import as_table, checked, read_array
from tpfp._inputs.labels import distinct, one_of_two, read_pos_label
from tpfp._inputs.messages import listed, needs_extra, warn
from tpfp._metrics.named import measure
from tpfp._runtime.arrays import Array
from tpfp._table import Metric, find_metric
from tpfp._table.registry import single_metric

with needs_extra("sklearn"):
    from sklearn.base import is_outlier_detector
    from sklearn.metrics import make_scorer

__all__ = ["scorer"]


def scorer(metric: str = "roc_auc", *, pos_label: Any = None) -> Scorer:
    """Return a `scoring` argument for any metric. Losses are negated, so that higher is better.

    Parameters
    ----------
    metric : str
        A name from `tpfp.list_metrics`. The scorer asks the model for what that metric needs:
        predicted labels, probabilities or any scores.
    pos_label : label, optional
        The positive class. Of two, by default the greater.

    Raises
    ------
    ValueError
        If there is no such metric.
    """
    return Scorer(single_metric(metric).name, read_pos_label(pos_label))


class Scorer:
    """Asks the model itself. scikit-learn's scorers share one answer, turned by one's pos_label.

    Pickles name this class and its attributes.
    """

    def __init__(self, metric: str, pos_label: Any) -> None:
        self.metric, self.pos_label = metric, pos_label
        is_loss = find_metric(metric).entry.higher_is_better is False
        self.sign = -1 if is_loss else 1
        # What scikit-learn asks of a scorer, such as its metadata requests, this one answers.
        self.theirs = make_scorer(
            _of_predictions, greater_is_better=not is_loss, metric=metric, pos_label=pos_label
        )

    def __call__(
        self, estimator: Any, X: Any, y_true: Any, sample_weight: Any = None, *, query: Any = None
    ) -> float:
        metric, true = find_metric(self.metric), _read_labels(y_true)
        if metric.needs == "values":
            output, options = estimator.predict(X), dict[str, Any]()
        else:
            ask = _of_labels if true.ndim == 2 else _of_classes
            output, options = ask(estimator, X, true, metric, self.pos_label)
        value: float = measure(
            y_true, output, self.metric, sample_weight=sample_weight, query=query, **options
        )
        return self.sign * value

    def set_score_request(self, **requests: Any) -> Scorer:
        """Ask scikit-learn's metadata routing for `sample_weight` or `query`."""
        self.theirs.set_score_request(**requests)
        return self

    def __getattr__(self, name: str) -> Any:
        if name == "theirs" or name.startswith("__"):  # as while it is being unpickled
            raise AttributeError(name)
        return getattr(self.theirs, name)

    def __repr__(self) -> str:
        positive = "" if self.pos_label is None else f", pos_label={self.pos_label!r}"
        return f"scorer({self.metric!r}{positive})"


def _of_predictions(
    y_true: Any,
    y_pred: Any,
    *,
    metric: str,
    pos_label: Any = None,
    sample_weight: Any = None,
    query: Any = None,
) -> float:
    """`TunedThresholdClassifierCV` calls this with the labels that each threshold gives."""
    present, predicted = distinct(np.asarray(y_true)), _as_labels(y_pred)
    positive = present.item(-1) if pos_label is None else pos_label
    both = np.asarray(y_true) == positive, predicted == positive
    value: float = measure(*both, metric, sample_weight=sample_weight, query=query)
    return value


def _of_estimator(
    y_true: Any, y_score: Any, *, metric: str, pos_label: Any = None, sample_weight: Any = None
) -> float:
    """What scorers pickled by release 0.2 call. Columns belong to the labels present, sorted."""
    true, options = _read_labels(y_true), dict[str, Any](logits=False)
    if true.ndim == 2:
        options["task"] = "multilabel"
    elif y_score.ndim == 2:
        options["labels"] = distinct(true)
    else:
        y_true = true == one_of_two(distinct(true).tolist(), pos_label)
    value: float = measure(y_true, y_score, metric, sample_weight=sample_weight, **options)
    return value


def _of_classes(
    estimator: Any, X: Any, true: Array, metric: Metric, pos_label: Any
) -> tuple[Any, dict[str, Any]]:
    """Return the model's output for rows of one label each, and the options that read it."""
    if getattr(estimator, "classes_", None) is None:
        return _without_classes(estimator, X, true, metric, pos_label)
    classes = _as_labels(estimator.classes_)
    if pos_label is not None and pos_label not in classes.tolist():
        raise ValueError(
            f"pos_label={pos_label!r} is not among the model's classes {listed(classes.tolist())}."
        )
    if len(classes) == 2 and pos_label is None:
        pos_label = classes.item(1)
    options = {"labels": classes, "pos_label": pos_label}
    if metric.needs == "labels":  # a fold may hold a class that the model never saw
        return _as_labels(estimator.predict(X)), options | {"labels": np.union1d(classes, true)}
    one_column = len(classes) == 2 and "column" in metric.entry.forms
    # Two classes' probabilities can saturate into ties. More classes' decisions do not compare.
    prefers_decisions = one_column or not hasattr(estimator, "predict_proba")
    if metric.needs == "scores" and prefers_decisions and hasattr(estimator, "decision_function"):
        scores = estimator.decision_function(X)
        if len(classes) > 2:
            _refuse_pairs(estimator, X, scores, classes)
        elif scores.ndim == 1:
            scores = np.column_stack([-scores, scores])
    else:
        scores = np.asarray(estimator.predict_proba(X))
    if scores.shape[1] < 2:
        raise ValueError(f"The model knows only the class {classes.item(0)!r}; it needs two.")
    if one_column:
        scores = scores[:, classes.tolist().index(pos_label)]
    return scores, options | {"logits": False}


def _without_classes(
    estimator: Any, X: Any, true: Array, metric: Metric, pos_label: Any
) -> tuple[Any, dict[str, Any]]:
    """Outlier detectors, rankers and regressors score the greater label higher."""
    present = distinct(true).tolist()
    if is_outlier_detector(estimator) and {*present} <= {-1, 1}:
        present = [-1, 1]
    elif is_outlier_detector(estimator) and -1 in estimator.predict(X):
        warn(
            f"The model scores inliers higher, so of the labels {listed(present)} the greater is "
            "taken for them. Label inliers 1 and outliers -1, as the model does.",
            UserWarning,
        )
    if metric.needs == "labels" or not hasattr(estimator, "decision_function"):
        output = estimator.predict(X)
    else:
        output = estimator.decision_function(X)
    if len(present) == 2 and pos_label == present[0] and output.dtype.kind == "f":
        output = -output if metric.needs == "scores" else 1 - output
    if len(present) == 2 and pos_label is None and not metric.is_ranked:
        pos_label = present[1]
    return output, {"pos_label": pos_label}


def _of_labels(
    estimator: Any, X: Any, true: Array, metric: Metric, pos_label: Any
) -> tuple[Any, dict[str, Any]]:
    """The same for rows of several labels."""
    options = {"task": "multilabel"}
    if metric.needs == "labels":
        output = estimator.predict(X)
        return _as_labels(output.toarray() if hasattr(output, "toarray") else output), options
    if metric.needs == "scores" and hasattr(estimator, "decision_function"):
        return estimator.decision_function(X), options
    if isinstance(output := estimator.predict_proba(X), list):  # a matrix for each label
        pairs = zip(output, estimator.classes_, strict=True)
        output = np.column_stack([p[:, np.asarray(own) == 1].sum(axis=1) for p, own in pairs])
    return output, options


def _as_labels(labels: Any) -> Array:
    """A model that was fitted on float labels predicts floats, which would pass for scores."""
    values = np.asarray(labels)
    return values.astype(np.int64) if values.dtype.kind == "f" else values


def _refuse_pairs(estimator: Any, X: Any, scores: Array, classes: Array) -> None:
    """Three classes have as many pairs as classes, so the shape alone does not tell."""
    fitted = getattr(estimator, "best_estimator_", estimator)
    settings = fitted.get_params() if hasattr(fitted, "get_params") else {}
    shapes = [value for key, value in settings.items() if key.endswith("decision_function_shape")]
    if scores.shape[1] != len(classes) or (
        "ovo" in shapes and (classes[scores.argmax(axis=1)] != estimator.predict(X)).any()
    ):
        raise ValueError(
            "The model's decision_function has a column for each pair of classes, not for each "
            "class. Make it with decision_function_shape='ovr'."
        )


def _read_labels(y_true: Any) -> Array:
    return checked(as_table(read_array("y_true", y_true, sparse=True), matrix=True)).values
