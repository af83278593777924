"""What `tpfp report` finds, in the shape of its JSON."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from tpfp._cli.breakdowns import of_groups, records
from tpfp._cli.io.dataset import Dataset, Predictions
from tpfp._cli.io.labels import ClassVocabulary
from tpfp._cli.measuring import arguments, default_metrics, has_direction, metrics_by_model, ranked
from tpfp._cli.messages import quoted, warnings_about
from tpfp._cli.options import Request
from tpfp._cli.tally import Tally, tally
from tpfp._cli.uncertainty import (
    LEVEL,
    has_both_classes,
    method_used,
    resampling,
    undefined_is_shown,
)
from tpfp._cli.wording import in_our_words
from tpfp._counts.confusion_matrix import ConfusionMatrix
from tpfp._counts.threshold_counts import ThresholdCounts
from tpfp._inference.intervals import delong_interval, interval

Findings = dict[str, Any]
_KINDS = {"scores": "scores", "preds": "predicted labels", "class_scores": "class scores"}


def make_report(request: Request, beta: float, plot: Path | None) -> Findings:
    predictions = Dataset(request)
    # Scores and predicted labels alone are counted as they are read, in bounded memory.
    extras = request.named("truth", "weight", "query", "by", "class_scores", "metrics")
    rows = predictions.whole() if extras else None
    if rows is not None and predictions.has_ranked_lists:
        counted, models = Tally({}, {}), {}
    else:
        counted = tally(predictions, predictions.batches() if rows is None else [rows])
        models = _of_counts(counted, rows, predictions, beta)
    request = predictions.request
    for name, metrics in metrics_by_model(predictions, request.metrics).items():
        model = models.setdefault(name, {})
        model |= {"kind": _KINDS[request.kind_of(name)], "metrics": {}, "intervals": {}}
        if rows is not None:
            model |= _of_named_metrics(name, metrics, rows, predictions)
            model |= of_groups(name, model, rows, predictions)
    if plot is not None:
        _draw(plot, counted, models, rows, predictions)
    by = request.by[-1] if request.by else None
    return predictions.summary() | {"by": by, "beta": beta, "models": models}


def _draw(
    path: Path,
    counted: Tally,
    models: dict[str, Findings],
    rows: Predictions | None,
    predictions: Dataset,
) -> None:
    from tpfp._cli import picture

    marks = {name: models[name]["best"]["threshold"] for name in counted.counts}
    panels = [
        *picture.curves(counted.counts, marks, predictions.request.logits),
        *picture.matrices(counted.matrices),
    ]
    if rows is not None and predictions.has_ranked_lists:
        metrics = filter(has_direction, next(iter(models.values()))["metrics"])
        panels = picture.boards(ranked(predictions, rows, metric) for metric in metrics)
    with undefined_is_shown():
        picture.draw(path, panels)


def _of_counts(
    counted: Tally, rows: Predictions | None, predictions: Dataset, beta: float
) -> dict[str, Findings]:
    models = {}
    with undefined_is_shown():
        for name, one in counted.counts.items():
            models[name] = _of_scores(name, one, rows, predictions.classes)
            models[name] |= _at_thresholds(one, predictions.request.cut, beta)
        for name, matrix in counted.matrices.items():
            models[name] = _of_predicted_labels(name, matrix, beta, predictions.classes)
    return models


def _of_named_metrics(
    name: str, metrics: list[str], rows: Predictions, predictions: Dataset
) -> Findings:
    request, found = predictions.request, {}
    # These models have no areas among their keys, so they get some metrics unasked.
    takes_defaults = not request.metrics and (request.query or name in rows.class_scores)
    if not (metrics or takes_defaults):
        return {}
    true, (output,), options = given = arguments(predictions, rows, [name], metrics)
    with in_our_words(predictions.place(name)):
        chosen = metrics or default_metrics(given)
    for metric in chosen:
        with in_our_words(f"{predictions.place(name)}, {metric}"):
            found[metric] = interval(true, output, metric=metric, **options, **resampling(rows))
    return {
        "metrics": {metric: one.value for metric, one in found.items()},
        "intervals": {
            metric: {"low": one.low, "high": one.high, **method_used(one.method, rows)}
            for metric, one in found.items()
        },
    }


def _of_scores(
    name: str, counts: ThresholdCounts, rows: Predictions | None, classes: ClassVocabulary
) -> Findings:
    auc = low = high = math.nan
    is_weighted = rows is not None and rows.weights is not None
    method = "bootstrap" if is_weighted else "delong"
    if has_both_classes(name, counts):
        with warnings_about(quoted(name)):
            if rows is None or not is_weighted:
                found = delong_interval(counts, LEVEL)
            else:
                true = classes.as_counted(rows.labels)
                options = {"sample_weight": rows.weights, **resampling(rows)}
                found = interval(true, rows.scores[name], method="bootstrap", **options)
        auc, low, high = found.value, found.low, found.high
    return {
        "positives": counts.tp.item(-1),
        "negatives": counts.fp.item(-1),
        "roc_auc": auc,
        "roc_auc_low": low,
        "roc_auc_high": high,
        **method_used(method, rows),
        "average_precision": counts.average_precision(),
        "ks": counts.ks(),
    }


def _at_thresholds(counts: ThresholdCounts, given: float, beta: float) -> Findings:
    def at(threshold: float) -> Findings:
        return {"threshold": threshold} | _binary(counts.at(threshold), beta)

    best = counts.best("fbeta", beta=beta).threshold if counts.tp[-1] else math.inf
    return at(given) | {"best": at(best)}


def _of_predicted_labels(
    name: str, matrix: ConfusionMatrix, beta: float, classes: ClassVocabulary
) -> Findings:
    if classes.is_binary():
        sides = {"positives": matrix.tp + matrix.fn, "negatives": matrix.fp + matrix.tn}
        return sides | _binary(matrix, beta)
    classes.warn_of_lookalike_classes()
    with warnings_about(quoted(name)):
        means = _rates(matrix, beta, "macro")
    outcomes = matrix._outcomes.of(np.arange(len(matrix.labels)))
    columns = {"rows": outcomes.tp + outcomes.fn} | outcomes._asdict() | _rates(matrix, beta, None)
    true, predicted, counts = (column.tolist() for column in matrix.to_dict().values())
    cells: dict[str, dict[str, float]] = {}
    for row, column, count in zip(true, predicted, counts, strict=True):
        cells.setdefault(row, {})[column] = count
    listings = {"classes": records(matrix.labels, columns), "confusion": cells}
    return _matches(matrix) | means | listings


def _binary(matrix: ConfusionMatrix, beta: float) -> Findings:
    cells = {"tp": matrix.tp, "fp": matrix.fp, "fn": matrix.fn, "tn": matrix.tn}
    return cells | _matches(matrix) | _rates(matrix, beta, "binary")


def _matches(matrix: ConfusionMatrix) -> Findings:
    return {"accuracy": matrix.accuracy(), "error_rate": matrix.error_rate()}


def _rates(matrix: ConfusionMatrix, beta: float, average: Any) -> Findings:
    return {
        "precision": matrix.precision(average=average),
        "recall": matrix.recall(average=average),
        "f1": matrix.f1(average=average),
        "fbeta": matrix.fbeta(beta, average=average),
    }
