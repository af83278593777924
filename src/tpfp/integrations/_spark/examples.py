"""Measure groups apart from each other, as if all the rows had been read together.

The labels of all the rows decide how any are read: which classes there are, and which is positive.
So a few *examples*, a row for each label, are collected first. They join any other rows as groups
of their own.
"""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from typing import Any, Self

import numpy as np
import pyarrow as pa

from tpfp._inference.groups import by_group
from tpfp._inputs.labels import named_or_evident
from tpfp._inputs.messages import UndefinedMetricWarning, spelling
from tpfp._inputs.options import Options
from tpfp._inputs.reader import MEASURE, NoRowsError
from tpfp._runtime.arrays import Array
from tpfp._streaming.passes import read_grouped
from tpfp._table import select
from tpfp.integrations._spark import tasks

_OF_ONE_BATCH = MEASURE._replace(positive_rule=named_or_evident)


class Examples:
    """Checks every row, and keeps one for each true label and each predicted one."""

    def __init__(self, metrics: list[str], options: Options) -> None:
        self.metrics = metrics
        self.options = options
        self.table: Any = None
        self._labels: list[str] = []  # the columns that hold any
        self._has_positives = False

    def update(self, table: pa.Table) -> None:
        """Take rows whose column "keyed" says that their group is known."""
        numbers = np.ma.MaskedArray(np.arange(len(table)), ~table["keyed"].to_numpy())
        given = tasks.arguments(table)
        rows = given["y_true"], given["y_score"], given.get("sample_weight"), given.get("query")
        try:
            batch = read_grouped(*rows, numbers, self.options, _OF_ONE_BATCH)
        except NoRowsError:
            return
        select(self.metrics, "query" in given).prepare(batch)
        assert batch.groups is not None
        self._has_positives = batch.form == "column" and batch.labelled and batch.has("positive")
        by_class = batch.form != "labels" and batch.labelled and not batch.graded
        self._labels = ["y_true"] * (by_class and (batch.has("positive") or batch.has("actual")))
        self._labels += ["y_score"] * (batch.holds_labels and batch.has("predicted"))
        self._add(table.drop_columns("keyed").take(batch.groups.labels))

    def merge(self, other: Self) -> Self:
        if self.table is None or other.table is None:
            return other if self.table is None else self
        self._add(other.table)
        return self

    @property
    def codes(self) -> Array:
        """The examples' groups, which come before all others."""
        return np.arange(-len(self.table), 0)

    def measure(self, table: pa.Table, codes: Array) -> dict[str, Array]:
        """Return the columns of `by_group` for other rows, which may be none."""
        own = table.select(self.table.column_names).cast(self.table.schema)
        given: Any = tasks.arguments(pa.concat_tables([self.table, own])) | self.options
        with quietly():
            groups = by_group(group=np.append(self.codes, codes), metrics=self.metrics, **given)
        columns = groups.to_dict()
        if not self._has_positives:  # a stream of these rows would not count them
            columns.pop("positives", None)
        return {name: values[len(self.table) :] for name, values in columns.items()}

    def measure_sorted(
        self, keys: list[str], names: dict[str, str], batches: Iterable[Any]
    ) -> Iterator[pa.RecordBatch]:
        """Measure the groups of a task, whose rows are sorted by the keys."""
        for table in tasks.tables(batches, keys):
            starts = tasks.run_starts(table, keys)
            with spelling(names):
                columns = self.measure(table, starts.repeat(np.diff(starts, append=len(table))))
            yield from with_keys(table.select(keys), columns).to_batches()

    def _add(self, table: pa.Table) -> None:
        table = table if self.table is None else pa.concat_tables([self.table, table])
        rows = [np.zeros(1, np.int64)]
        for name in self._labels:
            if not pa.types.is_nested(table[name].type):
                codes = table[name].combine_chunks().dictionary_encode().indices.to_numpy()
                of_each = np.empty(codes.max() + 1, np.int64)
                of_each[codes] = np.arange(len(codes))
                rows.append(of_each)
        self.table = table.take(np.unique(np.concatenate(rows)))


def with_keys(keys: pa.Table, columns: dict[str, Array]) -> pa.Table:
    """Replace the first column, which numbers rows of `keys`, by those rows."""
    table = keys.take(columns["labels"])
    for name, values in [*columns.items()][1:]:
        table = table.append_column(name, pa.array(values))
    return table


def quietly() -> AbstractContextManager[None]:
    """An undefined value is NaN without a warning, as in `Groups.to_dict`."""
    return warnings.catch_warnings(action="ignore", category=UndefinedMetricWarning)
