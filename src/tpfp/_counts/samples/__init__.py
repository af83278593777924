"""Checked rows, and the *facts* of each row that summaries are made of."""

from collections.abc import Mapping
from typing import Any

from tpfp._counts.samples.classes import ClassSample
from tpfp._counts.samples.column import ColumnSample
from tpfp._counts.samples.facts import Sample
from tpfp._counts.samples.labels import LabelSample
from tpfp._inputs.grouping import Grouping
from tpfp._inputs.models import read_rows
from tpfp._inputs.reading import Reading

__all__ = ["ClassSample", "ColumnSample", "LabelSample", "Sample", "read_samples"]

_FORMS = {"column": ColumnSample, "classes": ClassSample, "labels": LabelSample}


def read_samples(
    y_true: Any,
    outputs: Mapping[str, Any],
    groups: Mapping[str, Any],
    sample_weight: Any,
    query: Any,
    reading: Reading,
) -> tuple[list[Sample], list[Grouping]]:
    """Return the same rows once for each of the `outputs`, and their grouping by each key."""
    keys = groups if query is None else {**groups, "query": query}
    models, groupings = read_rows(y_true, outputs, keys, sample_weight, reading)
    codes = None if query is None else groupings.pop().codes
    return [_FORMS[model.form](model, reading, codes) for model in models], groupings
