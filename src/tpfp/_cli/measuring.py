"""Hand the rows to the library's functions that take a metric by name."""

import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

from tpfp._cli.io.dataset import Dataset, Predictions
from tpfp._cli.messages import InputError, quoted, say
from tpfp._cli.uncertainty import resampling
from tpfp._cli.wording import in_our_words
from tpfp._counts.samples import read_samples
from tpfp._inference.leaderboard import Leaderboard, leaderboard
from tpfp._inputs.reading import read_options
from tpfp._kernels.labels import extremes
from tpfp._runtime.arrays import Array
from tpfp._table import defaults, find_metric

_HOLDS = {
    "scores": "one score per row",
    "preds": "predicted labels",
    "class_scores": "a score per class",
}


class Arguments(NamedTuple):
    true: Array
    outputs: list[Array]
    options: dict[str, Any]


def arguments(
    predictions: Dataset, rows: Predictions, models: Sequence[str], metrics: Sequence[str]
) -> Arguments:
    """Return what `measure` and its kin take for these models, which are all of one kind."""
    request, classes = predictions.request, predictions.classes
    options: dict[str, Any] = {
        "sample_weight": rows.weights,
        "query": rows.queries,
        "cluster": rows.clusters,
        "logits": request.logits or None,
    }
    kind = request.kind_of(models[0])
    if kind == "preds":
        outputs, options["logits"] = [classes.as_values(rows.preds[name]) for name in models], None
    elif kind == "class_scores":
        assert predictions.scored_classes is not None
        outputs = [rows.class_scores[name] for name in models]
        options["labels"] = classes.as_values(predictions.scored_classes)
    else:
        outputs = [rows.scores[name] for name in models]
        options["threshold"] = request.cut  # or whole numbers would pass for predicted labels
        if request.threshold is None and not request.logits:
            for name, scores in zip(models, outputs, strict=True):
                _require_evident_threshold(predictions.place(name), scores, metrics)
    given = {key: value for key, value in options.items() if value is not None}
    return Arguments(classes.as_values(rows.labels), outputs, given)


def ranked(predictions: Dataset, rows: Predictions, metric: str) -> Leaderboard:
    """Rank all the models, which are of one kind."""
    models = predictions.request.models
    true, outputs, options = arguments(predictions, rows, models, [metric])
    with in_our_words(metric, {f"scores[{name!r}]": predictions.place(name) for name in models}):
        scores = dict(zip(models, outputs, strict=True))
        return leaderboard(true, scores, metric=metric, **options, **resampling(rows))


def has_direction(metric: str) -> bool:
    return find_metric(metric).entry.higher_is_better is not None


def default_metrics(given: Arguments) -> tuple[str, ...]:
    """Return those that `tpfp.check` takes for such rows."""
    options = dict(given.options)
    weights, queries = options.pop("sample_weight", None), options.pop("query", None)
    outputs = {f"y_score {at}": output for at, output in enumerate(given.outputs)}
    with warnings.catch_warnings(action="ignore"):  # the measuring itself warns
        samples, _ = read_samples(
            given.true, outputs, {}, weights, queries, read_options(**options)
        )
        return defaults.for_a_gate(samples)


def _require_evident_threshold(where: str, scores: Array, metrics: Sequence[str]) -> None:
    if cut := [name for name in metrics if find_metric(name).needs == "labels"]:
        least, most = extremes(scores)
        if least < 0 or most > 1:
            raise InputError(
                f"{where}: {cut[0]} needs a threshold, and with a score of "
                f"{least if least < 0 else most}, 0.5 is no evident one. Pass --threshold or "
                "--logits."
            )


def metrics_by_model(predictions: Dataset, metrics: Sequence[str]) -> dict[str, list[str]]:
    """Give each model the metrics that it can serve. A metric that none serves is an error."""
    request = predictions.request
    served: dict[str, list[str]] = {name: [] for name in request.models}
    for metric in metrics:
        lacks = {name: _lack(metric, request.kind_of(name)) for name in served}
        for name, lack in lacks.items():
            if lack is None:
                served[name].append(metric)
                continue
            problem = (
                f"{metric} needs {lack}, but {quoted(name)} has {_HOLDS[request.kind_of(name)]}"
            )
            if all(lacks.values()):
                raise InputError(f"{problem}.")
            say(f"{problem}, so it is left out there.")
    return served


def _lack(name: str, kind: str) -> str | None:
    metric = find_metric(name)
    if ("classes" if kind == "class_scores" else "column") not in metric.entry.forms:
        return "--score" if kind == "class_scores" else "--class-scores"
    return "--score or --class-scores" if kind == "preds" and metric.needs != "labels" else None
