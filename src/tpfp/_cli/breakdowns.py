"""The parts of a report that have an entry per group or per class."""

from typing import Any

import numpy as np

from tpfp._cli.labels import Vocabulary
from tpfp._cli.predictions import Predictions, Records
from tpfp._inference.groups import by_group
from tpfp._runtime.arrays import Array


def of_groups(name: str, rows: Records, predictions: Predictions) -> dict[str, Any]:
    """Measure one model within each group."""
    assert rows.groups is not None
    true = predictions.classes.as_counted(rows.labels)
    if name in rows.scores:
        groups = by_group(true, rows.scores[name], rows.groups, sample_weight=rows.weights)
        columns = groups.to_dict()
        listing = _by_name(predictions.groups, columns.pop("labels"), columns)
        return {"mean_group_roc_auc": groups.mean("roc_auc", weight="rows"), "groups": listing}

    is_right = true == predictions.classes.as_counted(rows.preds[name])
    size = len(predictions.groups.names)
    sums = np.bincount(2 * rows.groups + is_right, rows.weights, 2 * size).reshape(size, 2)
    codes = np.flatnonzero(sums.any(axis=1))
    wrong, right = sums[codes].T
    total = right + wrong
    columns = {"rows": total, "accuracy": right / total, "error_rate": wrong / total}
    return {"groups": _by_name(predictions.groups, codes, columns)}


def records(keys: Array, columns: dict[str, Array]) -> dict[Any, dict[str, Any]]:
    rows = zip(keys.tolist(), *(column.tolist() for column in columns.values()), strict=True)
    return {key: dict(zip(columns, row, strict=True)) for key, *row in rows}


def _by_name(groups: Vocabulary, codes: Array, columns: dict[str, Array]) -> dict[str, Any]:
    by_code = records(codes, columns)
    return {groups.names[code]: by_code[code] for code in groups.in_order() if code in by_code}
