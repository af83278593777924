"""Match the rows of several tables by their ids."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from tpfp._cli.io.keys import KeyStore
from tpfp._cli.io.reader import ColumnBatch, ColumnData
from tpfp._cli.io.source import first
from tpfp._cli.messages import InputError, counted, quoted, say
from tpfp._cli.options import ColumnKey
from tpfp._runtime.arrays import Array

_ABSENT = -1  # the row of an id that a table lacks


class JoinInput(NamedTuple):
    """One of the tables to be joined."""

    name: str
    columns: ColumnBatch


class _IdCodes(NamedTuple):
    ids: list[Array]  # each table's ids as numbers, and -1 where a cell is empty
    uses: Array  # how many rows of each table have each number: 0, 1, or 2 for more
    as_numbers: bool  # whether 007 and 7 are one id

    def faults(self) -> tuple[bool, int]:
        """Return whether a table repeats an id, and how many ids the tables lack in all."""
        return bool(self.uses.max(initial=0) > 1), int(np.count_nonzero(self.uses == 0))


class IdMatch:
    """The ids of the tables, none of them repeated. `keys` has the columns that make up an id."""

    def __init__(
        self, tables: Sequence[JoinInput], keys: Mapping[ColumnKey, KeyStore], drop_missing: bool
    ) -> None:
        self._tables = tables
        self._keys = keys
        self._drop_missing = drop_missing
        self._ids, self._uses, self.as_numbers = _best_id_codes(tables, keys)
        self.dropped_rows = 0
        for table, own, counts in zip(tables, self._ids, self._uses, strict=True):
            self._drop_empty(table, own)
            if repeated := np.count_nonzero(counts > 1):
                raise InputError(
                    f"{table.name} repeats {counted(repeated, 'id')}. "
                    f"{self._first_of(table, (counts[own] > 1) & (own >= 0))}. If several columns "
                    "together identify a row, give --id for each."
                )

    def shared(self, remedy: str) -> Array:
        """Return the ids that every table has, in the first one's order. Any other is an error."""
        shared = np.asarray(self._uses.all(axis=0))
        for table, counts in zip(self._tables, self._uses, strict=True):
            if lacking := len(counts) - np.count_nonzero(counts):
                other, own = next(
                    (other, own)
                    for other, own, theirs in zip(self._tables, self._ids, self._uses, strict=True)
                    if (theirs > counts).any()
                )
                problem = (
                    f"{table.name} lacks {counted(lacking, 'id')} of the other files. "
                    f"{self._first_of(other, (counts[own] == 0) & (own >= 0))}."
                )
                if not shared.any():
                    raise InputError(f"{problem} None is shared.")
                if not self._drop_missing:
                    raise InputError(f"{problem} {remedy}")
                say(f"{problem} Left out such rows.")
        order = self._ids[0][self._ids[0] >= 0]
        order = order[shared[order]]
        self.dropped_rows += len(shared) - len(order)
        return order

    def union(self) -> Array:
        """Return the ids that any table has."""
        return np.flatnonzero(self._uses.any(axis=0))

    def aligned(self, place: int, ids: Array) -> ColumnBatch:
        """Return a table's columns with a row for each id; one that it lacks is missing."""
        table = self._tables[place]
        own = self._ids[place]
        columns = {key: data for key, data in table.columns.items() if key.kind != "ids"}
        if np.array_equal(own, ids):
            return columns
        numbers = np.arange(len(own), dtype=np.min_scalar_type(-len(own) - 1))
        row_of = np.full(self._uses.shape[1] + 1, _ABSENT, numbers.dtype)
        row_of[own] = numbers  # empty cells go to the last
        rows = row_of[ids]

        def aligned(column: ColumnKey, data: ColumnData) -> ColumnData:
            taken = data.take(rows)
            if first(absent := rows == _ABSENT) is None:
                return taken
            nowhere = f"{table.name}, column {quoted(column.name)}, in a row that the file lacks"
            where = taken.place
            return ColumnData(
                taken.values,
                taken.missing | absent,
                lambda at: nowhere if absent[at] else where(at),
            )

        return {key: aligned(key, data) for key, data in columns.items()}

    def lacked_only_by(self, place: int) -> ColumnBatch:
        """Return the other tables' columns, in the rows whose ids only this table lacks."""
        others = [at for at, table in enumerate(self._tables) if table is not self._tables[place]]
        ids = np.flatnonzero((self._uses[place] == 0) & self._uses[others].all(axis=0))
        columns: ColumnBatch = {}
        for at in others:
            columns = self.aligned(at, ids) | columns
        return columns

    def text(self, number: int) -> str:
        """Return an id as the first table that has it spells it."""
        place = int(self._uses[:, number].argmax())
        return self._text(self._tables[place], int((self._ids[place] == number).argmax()))

    def _drop_empty(self, table: JoinInput, ids: Array) -> None:
        if (row := first(ids < 0)) is None:
            return
        empty = int(np.count_nonzero(ids < 0))
        self.dropped_rows += empty
        if not self._drop_missing:
            cells = next(
                table.columns[key] for key in self._keys if table.columns[key].missing[row]
            )
            raise InputError(
                f"{cells.place(row)}: the id is missing, in {counted(empty, 'row')} in all. Fill "
                "it in, or pass --drop-missing."
            )
        say(f"{table.name}: left out {counted(empty, 'row')} with no id.")

    def _text(self, table: JoinInput, row: int) -> str:
        cells = (kept.text(table.columns[key].values.item(row)) for key, kept in self._keys.items())
        return " and ".join(map(quoted, cells))

    def _first_of(self, table: JoinInput, marks: Array) -> str:
        row = int(marks.argmax())
        place = table.columns[next(iter(self._keys))].place(row)
        return f"The first is {self._text(table, row)}, at {place}"


def _best_id_codes(tables: Sequence[JoinInput], keys: Mapping[ColumnKey, KeyStore]) -> _IdCodes:
    """Compare ids as text, or as numbers if more then match: a spreadsheet turns 007 into 7."""
    exact = _id_codes(tables, keys, as_numbers=False)
    repeats, unmatched = exact.faults()
    if repeats or not unmatched:
        return exact
    loose = _id_codes(tables, keys, as_numbers=True)
    if loose.faults() >= exact.faults():
        return exact
    say("the files spell their ids differently, so matched them as numbers: 007 and 7.0 are 7.")
    return loose


def _id_codes(
    tables: Sequence[JoinInput], keys: Mapping[ColumnKey, KeyStore], as_numbers: bool
) -> _IdCodes:
    numbers = None
    empty = np.False_
    for column, kept in keys.items():
        columns = [table.columns[column] for table in tables]
        codes = kept.codes(as_numbers)[np.concatenate([data.values for data in columns])]
        if numbers is not None:
            codes = np.unique((numbers.astype(np.int64) << 32) + codes, return_inverse=True)[1]
        numbers = codes
        empty = empty | np.concatenate([data.missing for data in columns])
    assert numbers is not None
    if first(empty) is not None:
        numbers[~empty] = np.unique(numbers[~empty], return_inverse=True)[1]
        numbers[empty] = -1
    ids = np.split(numbers, np.cumsum([len(data.values) for data in columns[:-1]]))
    uses = np.zeros((len(ids), int(numbers.max()) + 2), np.int8)  # empty cells go to the last
    for own, counts in zip(ids, uses, strict=True):
        counts[own] = 1
        if np.count_nonzero(counts) < len(own):
            counts[np.flatnonzero(np.bincount(own[own >= 0]) > 1)] = 2
    return _IdCodes(ids, uses[:, :-1], as_numbers)
