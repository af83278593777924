"""`tpfp report`: each model's metrics, overall and by group."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

import tpfp
from tpfp._cli import measuring, requirements
from tpfp._cli.describe.report import describe_report
from tpfp._cli.io.dataset import Dataset
from tpfp._cli.measuring import ignoring_undefined, method_fields
from tpfp._cli.messages import library_messages, quoted, warnings_about
from tpfp._cli.options import Request
from tpfp._cli.render import (
    CommandResult,
    Json,
    Picture,
    records,
)
from tpfp._inference.intervals import delong_interval
from tpfp._summaries import Cells
from tpfp._summaries.cells import pool_cells

_KINDS = {"scores": "scores", "preds": "predicted labels", "class_scores": "class scores"}
_MATCHES = "accuracy", "error_rate"


def run_report(
    request: Request, beta: float, rules: Sequence[requirements.Requirement]
) -> CommandResult:
    dataset = Dataset(request)
    # Without these options the rows are counted as they are read, in bounded memory.
    if request.named("truth", "weight", "query", "cluster", "by", "class_scores", "metrics"):
        dataset.load()
        dataset.request = requirements.without_ends(dataset.request, dataset.classes)
    counts, matrices = ({}, {}) if dataset.has_no_curves else _count(dataset)
    models = {name: _ModelReport(name, dataset, beta) for name in dataset.request.models}
    with ignoring_undefined():
        for name, one in counts.items():
            models[name].add_scores(one)
        for name, matrix in matrices.items():
            models[name].add_predicted_labels(matrix)
    for name, metrics in measuring.metrics_by_model(dataset).items():
        models[name].add_metrics(metrics)
        for column in request.by:
            models[name].add_groups(column)

    def pictures() -> list[Picture]:
        from tpfp._cli import figures

        if dataset.has_no_curves:
            return figures.leaderboards(dataset, next(iter(models.values())).fields["metrics"])
        marks = {name: models[name].fields["best"]["threshold"] for name in counts}
        return [*figures.curves(counts, marks, request.logits), *figures.matrices(matrices)]

    by_model = {name: model.fields for name, model in models.items()}
    checks = requirements.apply(rules, by_model, dataset.rows)
    by = request.by[-1] if request.by else None
    fields = {"by": by, "beta": beta, "models": by_model, "requirements": checks}
    return describe_report(dataset.summary() | fields, dataset.describe(), pictures)


def _count(
    dataset: Dataset,
) -> tuple[dict[str, tpfp.ThresholdCounts], dict[str, tpfp.ConfusionMatrix]]:
    """Pass over the rows once, and keep only each model's counts."""
    of_scores: dict[str, tpfp.Accumulator] = defaultdict(tpfp.Accumulator)
    of_preds: dict[str, tpfp.ConfusionAccumulator] = defaultdict(tpfp.ConfusionAccumulator)
    for rows in dataset.batches():
        for name, scores in rows.scores.items():
            true = dataset.classes.as_counted(rows.labels)
            of_scores[name].update(true, scores, sample_weight=rows.weights)
        for name, preds in rows.preds.items():
            of_preds[name].update(rows.labels, preds, sample_weight=rows.weights)
    matrices = {name: _decoded(one.result(), dataset, name) for name, one in of_preds.items()}
    return {name: one.result() for name, one in of_scores.items()}, matrices


def _decoded(by_code: tpfp.ConfusionMatrix, dataset: Dataset, name: str) -> tpfp.ConfusionMatrix:
    """Label a matrix of codes with the classes' names, or with False and True if it is binary."""
    true, predicted, counts = by_code.to_dict().values()
    classes = dataset.classes
    classes.require_shared(dataset.place(name), {*true.tolist()}, {*predicted.tolist()})
    if classes.is_binary():
        labels = np.array([False, True])
        index = classes.is_positive().astype(np.int64)
    else:
        order = classes.in_order()
        labels = np.array(classes.names, object)[order]
        index = np.argsort(order)
    cells = pool_cells(Cells(labels, index[true], index[predicted], counts))
    return tpfp.ConfusionMatrix(cells, None, labels[index[dataset.excluded()]].tolist())


class _ModelReport:
    """One model's part of the report. Each `add_` method gives it fields of the JSON."""

    def __init__(self, name: str, dataset: Dataset, beta: float) -> None:
        self.fields: Json = {}
        self._name = name
        self._dataset = dataset
        self._beta = beta
        self._kind = dataset.request.kind_of(name)

    def add_scores(self, counts: tpfp.ThresholdCounts) -> None:
        fields = self.fields
        fields |= {"positives": counts.tp.item(-1), "negatives": counts.fp.item(-1)}
        fields |= self._roc_auc(counts)
        fields |= {"average_precision": counts.average_precision(), "ks": counts.ks()}
        given = self._dataset.request.effective_threshold
        best = counts.best("fbeta", beta=self._beta).threshold if counts.tp[-1] else math.inf
        fields |= {"threshold": given} | self._binary(counts.at(given))
        fields["best"] = {"threshold": best} | self._binary(counts.at(best))

    def _roc_auc(self, counts: tpfp.ThresholdCounts) -> Json:
        dataset = self._dataset
        plain = not dataset.request.named("weight", "cluster")
        method = "delong" if plain else "delta"
        value = low = high = math.nan
        if measuring.has_both_classes(self._name, counts):
            with warnings_about(quoted(self._name)):
                if plain:
                    found = delong_interval(counts, measuring.LEVEL)
                else:
                    true, (scores,), options = measuring.arguments(dataset, [self._name], ())
                    found = tpfp.interval(true, scores, **options, level=measuring.LEVEL)
            value, low, high, method = found.value, found.low, found.high, found.method
        fields = {"roc_auc": value, "roc_auc_low": low, "roc_auc_high": high}
        return fields | method_fields(method, dataset)

    def add_predicted_labels(self, matrix: tpfp.ConfusionMatrix) -> None:
        if not self._dataset.classes.is_binary():
            self._add_classes(matrix)
            return
        self.fields |= {"positives": matrix.tp + matrix.fn, "negatives": matrix.fp + matrix.tn}
        self.fields |= self._binary(matrix)

    def _add_classes(self, matrix: tpfp.ConfusionMatrix) -> None:
        self._dataset.classes.warn_of_lookalike_classes()
        with warnings_about(quoted(self._name)):
            means = self._rates(matrix, "macro")
        names = matrix.labels.tolist()
        outcomes = matrix._outcomes.of(np.arange(len(names)))
        columns = {"rows": outcomes.tp + outcomes.fn} | outcomes._asdict()
        classes = dict(zip(names, records(columns | self._rates(matrix, None)), strict=True))
        cells: dict[str, dict[str, float]] = defaultdict(dict)
        for cell in records(matrix.to_dict()):
            cells[cell["true"]][cell["predicted"]] = cell["count"]
        self.fields |= _matches(matrix) | means | {"classes": classes, "confusion": dict(cells)}

    def _binary(self, matrix: tpfp.ConfusionMatrix) -> Json:
        cells = {"tp": matrix.tp, "fp": matrix.fp, "fn": matrix.fn, "tn": matrix.tn}
        return cells | _matches(matrix) | self._rates(matrix, "binary")

    def _rates(self, matrix: tpfp.ConfusionMatrix, average: Any) -> Json:
        return {
            "precision": matrix.precision(average=average),
            "recall": matrix.recall(average=average),
            "f1": matrix.f1(average=average),
            "fbeta": matrix.fbeta(self._beta, average=average),
        }

    def add_metrics(self, metrics: Sequence[str]) -> None:
        """Add metrics by name, each with its interval."""
        dataset = self._dataset
        request = dataset.request
        self.fields |= {"kind": _KINDS[self._kind], "metrics": {}, "intervals": {}}
        # Ranked lists and class scores have no ROC AUC above, so they get default metrics.
        takes_defaults = not request.metrics and (request.query or self._kind == "class_scores")
        if not (metrics or takes_defaults):
            return
        true, (output,), options = given = measuring.arguments(dataset, [self._name], metrics)
        with library_messages(place := dataset.place(self._name)):
            metrics = measuring.expanded(given, metrics or measuring.default_metrics(given))
        for metric in metrics:
            with library_messages(f"{place}, {metric}"):
                found = tpfp.interval(true, output, metric=metric, **options, level=measuring.LEVEL)
            method = method_fields(found.method, dataset)
            self.fields["metrics"][metric] = found.value
            self.fields["intervals"][metric] = {"low": found.low, "high": found.high, **method}

    def add_groups(self, column: str) -> None:
        """Measure each group of a column. The field "groups" holds the last column's."""
        names = self._dataset.groups[column]
        by_column = self.fields.setdefault("groups_by", {})
        groups = self._basics_by_group(column)
        if metrics := [*self.fields["metrics"]]:
            for name, group in self._metrics_by_group(column, metrics).items():
                groups.setdefault(name, {}).update(group)
        in_order = (names.names[code] for code in names.in_order())
        groups = {name: groups[name] for name in in_order if name in groups}
        self.fields["groups"] = by_column[column] = groups

    def _basics_by_group(self, column: str) -> dict[str, Json]:
        """Return the areas or the accuracy of each group."""
        dataset = self._dataset
        rows = dataset.whole
        if self._kind == "scores" and dataset.has_no_curves:
            return {}
        true = dataset.classes.as_counted(rows.labels)
        codes = rows.groups[column]
        with ignoring_undefined():
            if self._kind == "scores":
                scores = rows.scores[self._name]
                groups = tpfp.by_group(true, scores, codes, sample_weight=rows.weights)
                columns = groups.to_dict()
                self.fields["mean_group_roc_auc"] = groups.mean("roc_auc", weight="rows")
            else:
                # Only hits matter, and a confusion matrix for each group is slow with many classes.
                hits = true == dataset.classes.as_counted(rows.preds[self._name])
                groups = tpfp.by_group(
                    np.ones_like(hits), hits, codes, metrics=_MATCHES, sample_weight=rows.weights
                )
                columns = groups.to_dict()
                columns.pop("positives", None)
        names = dataset.groups[column].names
        return {names[group.pop("labels")]: group for group in records(columns)}

    def _metrics_by_group(self, column: str, metrics: list[str]) -> dict[str, Json]:
        dataset = self._dataset
        true, (output,), options = measuring.arguments(dataset, [self._name], metrics)
        # Names are slower than codes, but a warning may have to show them.
        names = np.array(dataset.groups[column].names, object).take(dataset.whole.groups[column])
        with library_messages(f"{dataset.place(self._name)}, by {quoted(column)}"):
            options["level"] = measuring.LEVEL
            groups = tpfp.by_group(true, output, names, metrics=metrics, **options)
        return {
            group["labels"]: {
                "rows": group["rows"],
                "metrics": {name: group[name] for name in metrics},
                "intervals": {
                    name: {"low": group[f"{name}_low"], "high": group[f"{name}_high"]}
                    for name in metrics
                },
            }
            for group in records(groups.to_dict())
        }


def _matches(matrix: tpfp.ConfusionMatrix) -> Json:
    return {"accuracy": matrix.accuracy(), "error_rate": matrix.error_rate()}
