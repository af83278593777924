"""The parts of a report that have an entry per group or per class."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from tpfp._cli.io.dataset import Dataset, Predictions
from tpfp._cli.measuring import arguments
from tpfp._cli.messages import quoted
from tpfp._cli.uncertainty import resampling, undefined_is_shown
from tpfp._cli.wording import in_our_words
from tpfp._inference.groups import by_group
from tpfp._runtime.arrays import Array


def of_groups(
    name: str, model: dict[str, Any], rows: Predictions, predictions: Dataset
) -> dict[str, Any]:
    """Measure one model within each group of each column. `groups` are the last column's."""
    found: dict[str, Any] = {"groups_by": {}}
    for column, members in rows.groups.items():
        if "best" in model:
            codes, columns, found["mean_group_roc_auc"] = _areas(name, members, rows, predictions)
        elif name in rows.preds:
            codes, columns = _matches(name, members, rows, predictions)
        else:
            sizes = np.bincount(members, rows.weights)
            codes, columns = np.flatnonzero(sizes), {"rows": sizes[sizes > 0]}
        by_code, names = records(codes, columns), predictions.groups[column]
        groups = {names.names[code]: by_code[code] for code in names.in_order() if code in by_code}
        if model["metrics"]:
            for group, values in _named_metrics(
                name, [*model["metrics"]], column, rows, predictions
            ):
                groups[group] |= values
        found["groups"] = found["groups_by"][column] = groups
    return found if rows.groups else {}


def _named_metrics(
    name: str, metrics: list[str], column: str, rows: Predictions, predictions: Dataset
) -> Iterator[tuple[str, dict[str, Any]]]:
    true, (output,), options = arguments(predictions, rows, [name], metrics)
    members = np.array(predictions.groups[column].names, object).take(rows.groups[column])
    with in_our_words(f"{predictions.place(name)}, by {quoted(column)}"):
        groups = by_group(true, output, members, metrics=metrics, **options, **resampling(rows))
    columns = groups.to_dict()
    for group, row in records(columns.pop("labels"), columns).items():
        ends = {one: {end: row[f"{one}_{end}"] for end in ("low", "high")} for one in metrics}
        yield group, {"metrics": {one: row[one] for one in metrics}, "intervals": ends}


def _areas(
    name: str, members: Array, rows: Predictions, predictions: Dataset
) -> tuple[Array, dict[str, Array], float]:
    true = predictions.classes.as_counted(rows.labels)
    with undefined_is_shown():
        groups = by_group(true, rows.scores[name], members, sample_weight=rows.weights)
        columns = groups.to_dict()
        return columns.pop("labels"), columns, groups.mean("roc_auc", weight="rows")


def _matches(
    name: str, members: Array, rows: Predictions, predictions: Dataset
) -> tuple[Array, dict[str, Array]]:
    true, predicted = map(predictions.classes.as_counted, (rows.labels, rows.preds[name]))
    size = int(members.max()) + 1
    sums = np.bincount(2 * members + (true == predicted), rows.weights, 2 * size).reshape(size, 2)
    codes = np.flatnonzero(sums.any(axis=1))
    wrong, right = sums[codes].T
    total = right + wrong
    return codes, {"rows": total, "accuracy": right / total, "error_rate": wrong / total}


def records(keys: Array, columns: dict[str, Array]) -> dict[Any, dict[str, Any]]:
    rows = zip(keys.tolist(), *(column.tolist() for column in columns.values()), strict=True)
    return {key: dict(zip(columns, row, strict=True)) for key, *row in rows}
