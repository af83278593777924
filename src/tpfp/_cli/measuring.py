"""Turn a dataset into the arguments of the library's functions."""

import warnings
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

import numpy as np

import tpfp
from tpfp._cli.io.dataset import Dataset, Predictions
from tpfp._cli.messages import InputError, counted, library_messages, quoted, say
from tpfp._cli.render import Json
from tpfp._cli.requirements import without_ends
from tpfp._inference import defaults
from tpfp._inference.options import default_resamples
from tpfp._inputs.batch import Batch
from tpfp._inputs.options import read_options
from tpfp._inputs.reader import read_models
from tpfp._runtime.arrays import Array
from tpfp._table import find_metric, select

LEVEL = 0.95
TITLES = {"roc_auc": "ROC AUC", "average_precision": "Average precision"}
_METHODS = {"delong": "DeLong", "wilson": "Wilson", "mcnemar": "McNemar", "delta": "delta method"}
_HOLDS = {
    "scores": "one score per row",
    "preds": "predicted labels",
    "class_scores": "a score per class",
}


class Arguments(NamedTuple):
    true: Any  # None where no metric needs labels
    outputs: list[Array]  # one for each model
    options: dict[str, Any]


def arguments(
    dataset: Dataset, models: Sequence[str], metrics: Sequence[str], rows: Predictions | None = None
) -> Arguments:
    """Return what `measure`, `interval` or `check` takes for these models, all of one kind.

    `rows` is a batch of the dataset; by default, all of it.
    """
    request = dataset.request
    classes = dataset.classes
    rows = rows or dataset.whole
    options: dict[str, Any] = {
        "sample_weight": rows.weights,
        "query": rows.queries,
        "cluster": rows.clusters,
        "logits": request.logits or None,
    }
    if request.is_continuous:
        true = rows.labels if request.needs_label else None
        return Arguments(true, [rows.scores[name] for name in models], _without_none(options))
    for metric in map(find_metric, metrics):
        if metric.needs_target and not metric.uses_classes and not classes.are_their_values():
            raise InputError(
                f"{metric.name} takes the labels for numbers, but the other options make classes "
                "of them. Ask for it in a command of its own."
            )
    as_values: Callable[..., Array] = classes.as_values
    if metrics and select(metrics).names_classes and classes.is_binary():
        sides = _sides(dataset)
        as_values = sides.take(classes.is_positive()).take
        options["pos_label"] = sides[1]
    kind = request.kind_of(models[0])
    if kind == "preds":
        outputs = [as_values(rows.preds[name]) for name in models]
        options["logits"] = None
    elif kind == "class_scores":
        assert dataset.scored_classes is not None
        outputs = [rows.class_scores[name] for name in models]
        options["labels"] = as_values(dataset.scored_classes)
    else:
        # The library takes integers for predicted labels, unless it is given a threshold.
        outputs = [rows.scores[name] for name in models]
        needs_threshold = any(find_metric(name).needs == "labels" for name in metrics)
        if needs_threshold and request.threshold is None and not request.logits:
            outputs = [*map(_as_floats, outputs)]  # it then refuses scores outside [0, 1]
        else:
            options["threshold"] = request.effective_threshold
    if request.excluded:
        options["exclude_classes"] = np.unique(as_values(dataset.excluded()))
    true = None if request.label is None else as_values(rows.labels)
    return Arguments(true, outputs, _without_none(options))


def _without_none(options: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in options.items() if value is not None}


def _sides(dataset: Dataset) -> Array:
    """Name the negative and the positive class, which are otherwise passed as False and True."""
    summary = dataset.summary()
    negative = summary["negative"]
    positive = next(iter(summary["positive"]), dataset.request.positive or "1")
    return np.array([negative[0] if len(negative) == 1 else f"not {positive}", positive], object)


def _as_floats(scores: Array) -> Array:
    return scores if scores.dtype.kind == "f" else scores.clip(-1e308, 1e308).astype(np.float64)


def default_metrics(given: Arguments) -> tuple[str, ...]:
    """Return the metrics that `tpfp.check` would choose for these rows."""
    with warnings.catch_warnings(action="ignore"):  # the measuring itself warns
        return defaults.for_a_gate(_batches(given))


def expanded(given: Arguments, metrics: Sequence[str]) -> Sequence[str]:
    """Replace each name such as f1_per_class by one for each class."""
    if not (selection := select(metrics, "query" in given.options)).names_classes:
        return metrics
    with warnings.catch_warnings(action="ignore"):
        return selection.for_rows(_batches(given)).names


def _batches(given: Arguments) -> list[Batch]:
    options = dict(given.options)
    weights = options.pop("sample_weight", None)
    queries = options.pop("query", None)
    options.pop("cluster", None)
    outputs = {f"y_score {at or ''}".strip(): output for at, output in enumerate(given.outputs)}
    return read_models(given.true, outputs, {}, weights, queries, read_options(options))[0]


def metrics_by_model(dataset: Dataset) -> dict[str, list[str]]:
    """Give each model the requested metrics that suit it. One that suits no model is an error."""
    request = without_ends(dataset.request, dataset.classes)
    suited: dict[str, list[str]] = {name: [] for name in request.models}
    for metric in request.metrics:
        lacks = {name: _option_needed(metric, request.kind_of(name)) for name in suited}
        for name, lack in lacks.items():
            if lack is None:
                suited[name].append(metric)
                continue
            holds = _HOLDS[request.kind_of(name)]
            problem = f"{metric} needs {lack}, but {quoted(name)} has {holds}"
            if all(lacks.values()):
                raise InputError(f"{problem}.")
            say(f"{problem}, so it is left out there.")
    return suited


def _option_needed(name: str, kind: str) -> str | None:
    metric = find_metric(name)
    if ("classes" if kind == "class_scores" else "column") not in metric.entry.forms:
        return "--score" if kind == "class_scores" else "--class-scores"
    return "--score or --class-scores" if kind == "preds" and metric.needs != "labels" else None


def higher_is_better(metric: str) -> bool | None:
    return find_metric(metric).entry.higher_is_better


def leaderboard(dataset: Dataset, metric: str) -> tpfp.Leaderboard:
    """Rank all the models, which are of one kind."""
    models = dataset.request.models
    true, outputs, options = arguments(dataset, models, [metric])
    with library_messages(metric, {f"scores[{name!r}]": dataset.place(name) for name in models}):
        scores = dict(zip(models, outputs, strict=True))
        return tpfp.leaderboard(true, scores, metric=metric, **options, level=LEVEL)


def method_fields(method: str, dataset: Dataset) -> Json:
    resamples = default_resamples(dataset.rows) if method == "bootstrap" else None
    return {"method": method, "resamples": resamples}


def method_title(fields: Json) -> str:
    if fields["resamples"]:
        return counted(fields["resamples"], "resample")
    return str(_METHODS.get(fields["method"], fields["method"]))


def ignoring_undefined() -> AbstractContextManager[Any]:
    """Drop the warning about an undefined value, where the output says "undefined" in its place."""
    return warnings.catch_warnings(action="ignore", category=tpfp.UndefinedMetricWarning)


def has_both_classes(name: str, counts: tpfp.ThresholdCounts) -> bool:
    """Tell whether a model has a ROC curve, and say why if it has none."""
    if counts.tp[-1] and counts.fp[-1]:
        return True
    absent = "negative" if counts.tp[-1] else "positive"
    say(f"{quoted(name)}: no row is {absent}, so the ROC AUC is undefined.")
    return False
