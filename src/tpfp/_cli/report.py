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
from tpfp._cli.json_text import Records
from tpfp._cli.measuring import ignoring_undefined, method_fields
from tpfp._cli.messages import quoted, warnings_about
from tpfp._cli.options import Request
from tpfp._cli.render import (
    CommandResult,
    Json,
    Picture,
    records,
)
from tpfp._cli.summaries import FromRows, measured
from tpfp._inference.intervals import delong_interval
from tpfp._runtime.arrays import Array
from tpfp._summaries import Cells
from tpfp._summaries.cells import pool_cells

_KINDS = {"scores": "scores", "preds": "predicted labels", "class_scores": "class scores"}


def run_report(
    request: Request, beta: float, rules: Sequence[requirements.Requirement], draws: bool
) -> CommandResult:
    """`draws` tells whether the pictures will be asked for."""
    found = measured(request, draws)
    dataset, counts = found.dataset, found.counts
    matrices = {name: _decoded(one, dataset, name) for name, one in found.matrices.items()}
    models = {name: _ModelReport(name, found, beta) for name in dataset.request.models}
    with ignoring_undefined():
        for name, one in counts.items():
            models[name].add_scores(one)
        for name, matrix in matrices.items():
            models[name].add_predicted_labels(matrix)
    for model in models.values():
        model.add_metrics()
        for column in request.by:
            model.add_groups(column)

    def pictures() -> list[Picture]:
        from tpfp._cli import figures

        if dataset.has_no_curves:
            return figures.leaderboards(dataset, next(iter(models.values())).fields["metrics"])
        marks = {name: models[name].fields["best"]["threshold"] for name in counts}
        curves = figures.curves(counts, marks, request.logits, found.for_calibration)
        return [*curves, *figures.matrices(matrices)]

    by_model = {name: model.fields for name, model in models.items()}
    checks = requirements.apply(rules, by_model, dataset.rows)
    by = request.by[-1] if request.by else None
    fields = {"by": by, "beta": beta, "models": by_model, "requirements": checks}
    return describe_report(dataset.summary() | fields, dataset.describe(), pictures)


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

    def __init__(self, name: str, found: FromRows, beta: float) -> None:
        self.fields: Json = {}
        self._name = name
        self._found = found
        self._dataset = dataset = found.dataset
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
            if plain:
                with warnings_about(quoted(self._name)):
                    found = delong_interval(counts, measuring.LEVEL)
            else:
                found = self._found.roc_auc(self._name)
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
        classes = Records(names, columns | self._rates(matrix, None))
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

    def add_metrics(self) -> None:
        """Add metrics by name, each with its interval."""
        self.fields |= {"kind": _KINDS[self._kind], "metrics": {}, "intervals": {}}
        for metric, found in self._found.estimates(self._name).items():
            method = method_fields(found.method, self._dataset)
            self.fields["metrics"][metric] = found.value
            self.fields["intervals"][metric] = {"low": found.low, "high": found.high, **method}

    def add_groups(self, column: str) -> None:
        """Measure each group of a column. The field "groups" holds the last column's."""
        vocabulary = self._dataset.groups[column]
        by_column = self.fields.setdefault("groups_by", {})
        in_order = np.array(vocabulary.in_order())
        columns: Json = {}

        def sorted_columns(groups: tpfp.Groups, codes: Array) -> tuple[Array, Json]:
            places = np.full(len(in_order), -1)
            places[codes] = np.arange(len(codes))
            present = in_order[places[in_order] >= 0]  # a group's rows may all be left out
            return present, {key: own[places[present]] for key, own in groups.to_dict().items()}

        if not (self._kind == "scores" and self._dataset.has_no_curves):
            groups = self._found.basics_by_group(self._name, column)
            codes, columns = sorted_columns(groups, groups.labels)
            del columns["labels"]
            if self._kind == "scores":
                with ignoring_undefined():
                    self.fields["mean_group_roc_auc"] = groups.mean("roc_auc", weight="rows")
            else:
                columns.pop("positives", None)
        if metrics := [*self.fields["metrics"]]:
            groups = self._found.estimates_by_group(self._name, column, metrics)
            codes, found = sorted_columns(groups, vocabulary.codes_of(groups.labels.tolist()))
            columns["rows"] = found["rows"]
            columns["metrics"] = {name: found[name] for name in metrics}
            columns["intervals"] = {
                name: {end: found[f"{name}_{end}"] for end in ("low", "high")} for name in metrics
            }
        names = np.array(vocabulary.names, object)[codes].tolist()
        self.fields["groups"] = by_column[column] = Records(names, columns)


def _matches(matrix: tpfp.ConfusionMatrix) -> Json:
    return {"accuracy": matrix.accuracy(), "error_rate": matrix.error_rate()}
