"""What `tpfp report` finds, in the shape of its JSON."""

import math
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from tpfp._cli.labels import Vocabulary
from tpfp._cli.messages import quoted, say, warnings_about
from tpfp._cli.predictions import Predictions, Rows
from tpfp._cli.request import Request
from tpfp._cli.tally import bootstrap_options, tally
from tpfp._counts.confusion_matrix import ConfusionMatrix
from tpfp._counts.threshold_counts import ThresholdCounts
from tpfp._counts.undefined import UndefinedMetricWarning
from tpfp._inference.groups import by_group
from tpfp._inference.intervals import delong_interval, interval
from tpfp._kernels.arrays import Array

LEVEL = 0.95


def make_report(
    request: Request, threshold: float, beta: float, plot: Path | None
) -> dict[str, Any]:
    predictions = Predictions(request)
    counts, matrices, rows = tally(
        predictions, request.by is not None or request.weight is not None
    )
    models: dict[str, dict[str, Any]] = {}
    with undefined_is_shown():
        for name, one in counts.items():
            models[name] = _of_scores(name, one, rows, predictions) | _decisions(
                one, threshold, beta
            )
        for name, matrix in matrices.items():
            models[name] = _of_predicted_labels(name, matrix, beta, predictions)
        if rows is not None and request.by is not None:
            for name, model in models.items():
                model |= _by_group(name, rows, predictions)
        if plot is not None:
            from tpfp._cli.picture import draw

            draw(
                plot, counts, {name: models[name]["best"]["threshold"] for name in counts}, matrices
            )
    return predictions.summary() | {"by": request.by, "beta": beta, "models": models}


def undefined_is_shown() -> "warnings.catch_warnings[None]":
    """The output says "undefined" in place, and the library's warning speaks of its arguments."""
    return warnings.catch_warnings(action="ignore", category=UndefinedMetricWarning)


def has_both_classes(name: str, counts: ThresholdCounts) -> bool:
    if both := bool(counts.tp[-1] and counts.fp[-1]):
        return both
    absent = "negative" if counts.tp[-1] else "positive"
    say(f"{quoted(name)}: no row is {absent}, so the ROC AUC is undefined.")
    return both


def _of_scores(
    name: str, counts: ThresholdCounts, rows: Rows | None, predictions: Predictions
) -> dict[str, Any]:
    weighted = rows is not None and rows.weights is not None
    auc = low = high = math.nan
    if has_both_classes(name, counts):
        with warnings_about(quoted(name)):
            if rows is not None and weighted:
                is_positive = predictions.classes.is_positive().take(rows.labels)
                found = interval(
                    is_positive, rows.scores[name], level=LEVEL, **bootstrap_options(rows)
                )
            else:
                found = delong_interval(counts, LEVEL)
        auc, low, high = found.value, found.low, found.high
    return {
        "positives": counts.tp.item(-1),
        "negatives": counts.fp.item(-1),
        "roc_auc": auc,
        "roc_auc_low": low,
        "roc_auc_high": high,
        **interval_method(rows),
        "average_precision": counts.average_precision(),
        "ks": counts.ks(),
    }


def interval_method(rows: Rows | None) -> dict[str, Any]:
    if rows is None or rows.weights is None:
        return {"method": "delong", "resamples": None}
    return {"method": "bootstrap", "resamples": bootstrap_options(rows)["n_resamples"]}


def _decisions(counts: ThresholdCounts, threshold: float, beta: float) -> dict[str, Any]:
    best = counts.best("fbeta", beta=beta).threshold if counts.tp[-1] else math.inf
    given, at_best = ({"threshold": at, **_binary(counts.at(at), beta)} for at in (threshold, best))
    return given | {"best": at_best}


def _of_predicted_labels(
    name: str, matrix: ConfusionMatrix, beta: float, predictions: Predictions
) -> dict[str, Any]:
    if predictions.classes.has_two_sides():
        sides = {"positives": matrix.tp + matrix.fn, "negatives": matrix.fp + matrix.tn}
        return sides | _binary(matrix, beta)
    predictions.classes.mention_lookalikes()
    with warnings_about(quoted(name)):
        means = _rates(matrix, beta, "macro")
    outcomes = matrix._outcomes.of(np.arange(len(matrix.labels)))
    by_class = {
        "rows": outcomes.tp + outcomes.fn,
        **outcomes._asdict(),
        **_rates(matrix, beta, None),
    }
    cells: dict[str, dict[str, float]] = {}
    for true, predicted, count in zip(
        *(x.tolist() for x in matrix.to_dict().values()), strict=True
    ):
        cells.setdefault(true, {})[predicted] = count
    classes = _records(matrix.labels.tolist(), by_class)
    return _matches(matrix) | means | {"classes": classes, "confusion": cells}


def _binary(matrix: ConfusionMatrix, beta: float) -> dict[str, Any]:
    cells = {"tp": matrix.tp, "fp": matrix.fp, "fn": matrix.fn, "tn": matrix.tn}
    return cells | _matches(matrix) | _rates(matrix, beta, "binary")


def _matches(matrix: ConfusionMatrix) -> dict[str, Any]:
    return {"accuracy": matrix.accuracy(), "error_rate": matrix.error_rate()}


def _rates(matrix: ConfusionMatrix, beta: float, average: Any) -> dict[str, Any]:
    return {
        "precision": matrix.precision(average=average),
        "recall": matrix.recall(average=average),
        "f1": matrix.f1(average=average),
        "fbeta": matrix.fbeta(beta, average=average),
    }


def _by_group(name: str, rows: Rows, predictions: Predictions) -> dict[str, Any]:
    assert rows.groups is not None
    classes, vocabulary = predictions.classes, predictions.groups
    sides = classes.is_positive() if classes.has_two_sides() else np.arange(len(classes.names))
    true = sides.take(rows.labels)
    if name in rows.scores:
        groups = by_group(true, rows.scores[name], rows.groups, sample_weight=rows.weights)
        columns = groups.to_dict()
        listing = _group_records(vocabulary, columns.pop("labels"), columns)
        return {"mean_group_roc_auc": groups.mean("roc_auc", weight="rows"), "groups": listing}
    is_right = true == sides.take(rows.preds[name])
    right, wrong = (
        np.bincount(
            rows.groups[at],
            None if rows.weights is None else rows.weights[at],
            len(vocabulary.names),
        )
        for at in (is_right, ~is_right)
    )
    codes = np.flatnonzero(right + wrong)
    total = (right + wrong)[codes]
    columns = {"rows": total, "accuracy": right[codes] / total, "error_rate": wrong[codes] / total}
    return {"groups": _group_records(vocabulary, codes, columns)}


def _group_records(
    vocabulary: Vocabulary, codes: Array, columns: dict[str, Array]
) -> dict[str, Any]:
    records = _records(codes.tolist(), columns)
    return {
        vocabulary.names[code]: records[code] for code in vocabulary.in_order() if code in records
    }


def _records(keys: list[Any], columns: dict[str, Array]) -> dict[Any, dict[str, Any]]:
    rows = zip(*(column.tolist() for column in columns.values()), strict=True)
    return {key: dict(zip(columns, row, strict=True)) for key, row in zip(keys, rows, strict=True)}
