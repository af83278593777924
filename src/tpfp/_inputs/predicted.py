"""Read true and predicted labels."""

from typing import Any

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
    columns = read_column("y_true", y_true), read_column("y_pred", y_pred)
    table = read_table(*columns, sample_weight, nan_policy, keep_weightless)
    require_discrete(columns[0].name, table.first)
    require_discrete(columns[1].name, table.second)
    true, predicted = same_kind(columns[0].name, table.first, columns[1].name, table.second)
    return Table(true, predicted, table.weights, table.integer_weights)
