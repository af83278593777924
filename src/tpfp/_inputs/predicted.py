"""Read true and predicted labels."""

from typing import Any

from tpfp._inputs.alignment import align
from tpfp._inputs.columns import read_column
from tpfp._inputs.labels import require_discrete, same_kind
from tpfp._inputs.table import NanPolicy, Table, read_table


def read_predicted(
    y_true: Any,
    y_pred: Any,
    sample_weight: Any,
    nan_policy: NanPolicy | None = None,
    keep_weightless: bool = False,
) -> Table:
    y_true, y_pred, sample_weight = align(y_true=y_true, y_pred=y_pred, sample_weight=sample_weight)
    columns = read_column("y_true", y_true), read_column("y_pred", y_pred)
    table = read_table(*columns, sample_weight, nan_policy, keep_weightless)
    return as_labels(table, columns[0].name, columns[1].name)


def as_labels(table: Table, first: str = "y_true", second: str = "y_pred") -> Table:
    """Check that both columns hold labels, and of one kind."""
    require_discrete(first, table.first)
    require_discrete(second, table.second)
    true, predicted = same_kind(first, table.first, second, table.second)
    return Table(true, predicted, table.weights, table.integer_weights)
