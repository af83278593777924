"""Join the predictions, the baseline and the truth into one table, by id or else by position."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from tpfp._cli.io.header import with_join_columns
from tpfp._cli.io.labels import KeyStore
from tpfp._cli.io.reader import (
    Codebook,
    ColumnBatch,
    ColumnData,
    TableReader,
    concat_batches,
)
from tpfp._cli.io.source import first
from tpfp._cli.messages import InputError, counted, listed, quoted, say
from tpfp._cli.options import ATTRIBUTE_KINDS, MODEL_KINDS, ColumnKey, Request
from tpfp._runtime.arrays import Array

OLD, NEW = "old", "new"  # the models' names where there is a baseline
_ASK_FOR_ID = "Pass --id with a column that identifies a row in every file."


class _JoinInput(NamedTuple):
    """One of the tables to be joined."""

    name: str
    columns: ColumnBatch


class _JoinedRows(NamedTuple):
    rows: list[Array]  # of each table, in the order of the first
    dropped: int
    id_of: Callable[[int], str]
    ids: "_IdCodes"


class _IdCodes(NamedTuple):
    ids: list[Array]  # each table's ids as numbers, and -1 where a cell is empty
    uses: Array  # how many rows of each table have each number

    def faults(self) -> tuple[bool, int]:
        """Return whether a table repeats an id, and how many ids the tables lack in all."""
        return bool(self.uses.max(initial=0) > 1), int(np.count_nonzero(self.uses == 0))


class Join:
    """A column that several tables have is taken from the truth, else FILE, else the baseline."""

    where = "The files"

    def __init__(self, request: Request, baseline: Request | None, codebook: Codebook) -> None:
        self._codebook = codebook
        self.dropped_rows = 0
        self.unmatched: dict[str, ColumnBatch] = {}  # the rows that only one model's file lacks
        self.places: dict[str, str] = {}  # how messages name each column
        self.headings: dict[str, list[str] | int] = {}
        self._readers: list[TableReader] = []
        tables = []
        if request.truth is not None:
            truth = replace(request, files=(request.truth,), scores=(), preds=(), class_scores=())
            tables.append(self._read(truth, is_truth=True))
        tables.append(self._read(request, rename=None if baseline is None else NEW))
        if baseline is not None:
            tables.append(self._read(baseline, rename=OLD))

        self.request = replace(request, label=self._label(), **self._models(baseline is not None))
        self._require_columns()
        if request.ids:
            rows, self.dropped_rows, id_of, ids = _join_by_id(
                tables, codebook.keys, request.drop_missing
            )
            if baseline is not None and self.dropped_rows:
                self.unmatched[NEW] = _lacked_only_by(-2, tables, ids)
                self.unmatched[OLD] = _lacked_only_by(-1, tables, ids)
            for table, own in zip(tables, rows, strict=True):
                for column in [column for column in table.columns if column.kind != "ids"]:
                    table.columns[column] = table.columns[column].take(own)
            self.batch = self._merged(tables, id_of)
        else:
            self._require_alike(tables)
            self.batch = self._merged(tables, None)

    def _read(
        self, request: Request, is_truth: bool = False, rename: str | None = None
    ) -> _JoinInput:
        earlier = [reader.request for reader in self._readers]
        choose = partial(with_join_columns, earlier=earlier, is_truth=is_truth)
        self._readers.append(reader := TableReader(request, self._codebook, choose))
        columns = {}
        for (kind, name), data in concat_batches(reader).items():
            key = (self._label() if kind == "label" else kind in MODEL_KINDS and rename) or name
            if kind in MODEL_KINDS or key not in self.places:
                self.places[key] = f"{reader.where}, column {quoted(name)}"
            if kind == "class_scores" and name in reader.headings:
                self.headings[key] = reader.headings[name]
            columns[ColumnKey(kind, key)] = data
        if rename and len(models := reader.request.models) > 1:
            raise InputError(
                f"{reader.where}: any of {listed(models)} may be the model. Pass --score or --pred."
            )
        return _JoinInput(reader.where if len(request.files) == 1 else "FILE", columns)

    def _label(self) -> str | None:
        return next((one.request.label for one in self._readers if one.request.label), None)

    def _models(self, has_baseline: bool) -> dict[str, Any]:
        last = self._readers[-1]
        if not has_baseline:
            return {kind: getattr(last.request, kind) for kind in MODEL_KINDS}
        ((old, _),), ((new, _),) = (
            one.request.named(*MODEL_KINDS) for one in self._readers[:-3:-1]
        )
        if old != new:
            scores, labels = (OLD, NEW) if old == "scores" else (NEW, OLD)
            raise InputError(
                f"{self.places[scores]} holds scores, but {self.places[labels]} predicted labels. "
                "Name the columns with --score or --pred."
            )
        return {kind: (OLD, NEW) if kind == old else () for kind in MODEL_KINDS}

    def _require_columns(self) -> None:
        found = {
            column for reader in self._readers for column in reader.request.named(*ATTRIBUTE_KINDS)
        }
        typed = self._readers[-1].as_typed
        lacking = [
            name for kind, name in typed.named(*ATTRIBUTE_KINDS) if (kind, name) not in found
        ]
        if lacking or self.request.label is None:
            problem = (
                f"no file has a column {quoted(lacking[0])}"
                if lacking
                else "no column is evidently the true label. Pass --label or --truth"
            )
            columns = (f"{one.file} has {listed(one.header, 100)}" for one in self._readers)
            raise InputError(f"{problem}. {'; '.join(columns)}.")

    def _require_alike(self, tables: Sequence[_JoinInput]) -> None:
        """Without ids, only labels that agree can show the rows to be in one order."""
        for table, reader in zip(tables, self._readers, strict=True):
            if reader.request.label is None:
                raise InputError(
                    f"{table.name} has no true labels, so nothing shows that its rows are in the "
                    f"same order as the others. {_ASK_FOR_ID}"
                )
            if reader.rows != self._readers[0].rows:
                raise InputError(
                    f"{tables[0].name} has {counted(self._readers[0].rows, 'row')}, but "
                    f"{table.name} has {reader.rows:,}. {_ASK_FOR_ID}"
                )

    def _merged(
        self, tables: Sequence[_JoinInput], id_of: Callable[[int], str] | None
    ) -> ColumnBatch:
        merged: ColumnBatch = {}
        for table in tables:
            for column, data in table.columns.items():
                if column.kind != "ids" and merged.setdefault(column, data) is not data:
                    self._require_agreement(column, merged[column], data, id_of)
        return merged

    def _require_agreement(
        self,
        column: ColumnKey,
        ours: ColumnData,
        theirs: ColumnData,
        id_of: Callable[[int], str] | None,
    ) -> None:
        """Refuse a column that differs between tables. With ids, only labels must agree."""
        values = self._comparable(column, np.stack([ours.values, theirs.values]))
        differs = (values[0] != values[1]) & ~ours.missing & ~theirs.missing
        if (at := first(differs)) is None:
            return
        what = "the label" if column.kind == "label" else quoted(column.name)
        problem = (
            f"{what} differs between the files in {counted(np.count_nonzero(differs), 'row')}, "
            f"first {f'for the id {id_of(at)}: ' if id_of else 'at '}{ours.place(at)} against "
            f"{theirs.place(at)}."
        )
        if id_of is None:
            raise InputError(f"{problem} The rows may be in another order. {_ASK_FOR_ID}")
        if column.kind == "label":
            raise InputError(f"{problem} Correct one, or keep the labels in one file only.")
        say(f"{problem} Took the former.")

    def _comparable(self, column: ColumnKey, values: Array) -> Array:
        book = self._codebook
        if column.kind == "weight":
            return values.astype(np.float32)  # as one format may keep them
        if column.kind in ("query", "cluster"):
            return book.keys[column].codes(as_numbers=True).take(values)
        names = book.classes if column.kind == "label" else book.groups[column.name]
        return names.identities().take(values)


def _join_by_id(
    tables: Sequence[_JoinInput], keys: Mapping[ColumnKey, KeyStore], drop_missing: bool
) -> _JoinedRows:
    id_columns = [column for column in tables[0].columns if column.kind == "ids"]

    def id_of(table: _JoinInput, row: int) -> str:
        cells = (keys[column].text(table.columns[column].values.item(row)) for column in id_columns)
        return " and ".join(map(quoted, cells))

    def first_of(table: _JoinInput, marks: Array) -> str:
        row = int(marks.argmax())
        return f"The first is {id_of(table, row)}, at {table.columns[id_columns[0]].place(row)}"

    ids, uses = _best_id_codes(tables, {column: keys[column] for column in id_columns})
    dropped = 0
    for table, own, counts in zip(tables, ids, uses, strict=True):
        if empty := int(np.count_nonzero(own < 0)):
            dropped += empty
            if not drop_missing:
                raise InputError(
                    f"{table.columns[id_columns[0]].place(int(own.argmin()))}: the id is missing, "
                    f"in {counted(empty, 'row')} in all. Fill it in, or pass --drop-missing."
                )
            say(f"{table.name}: left out {counted(empty, 'row')} with no id.")
        if repeated := np.count_nonzero(counts > 1):
            raise InputError(
                f"{table.name} repeats {counted(repeated, 'id')}. "
                f"{first_of(table, (counts[own] > 1) & (own >= 0))}. If several columns together "
                "identify a row, give --id for each."
            )

    shared = np.asarray(uses.all(axis=0))
    for table, counts in zip(tables, uses, strict=True):
        if lacking := len(counts) - np.count_nonzero(counts):
            other, own = next(
                (other, own)
                for other, own, theirs in zip(tables, ids, uses, strict=True)
                if (theirs > counts).any()
            )
            problem = (
                f"{table.name} lacks {counted(lacking, 'id')} of the other files. "
                f"{first_of(other, (counts[own] == 0) & (own >= 0))}."
            )
            if not (drop_missing and shared.any()):
                remedy = "--drop-missing leaves such rows out" if shared.any() else "None is shared"
                raise InputError(f"{problem} {remedy}.")
            say(f"{problem} Left out such rows.")

    order = ids[0][ids[0] >= 0]
    order = order[shared[order]]
    rows = []
    for own in ids:
        row_of = np.empty(len(shared) + 1, np.intp)  # empty cells go to the last
        row_of[own] = np.arange(len(own))
        rows.append(row_of[order])
    dropped += len(shared) - len(order)
    return _JoinedRows(
        rows, int(dropped), lambda at: id_of(tables[0], rows[0].item(at)), _IdCodes(ids, uses)
    )


def _lacked_only_by(place: int, tables: Sequence[_JoinInput], codes: _IdCodes) -> ColumnBatch:
    """Return the other tables' columns, in the rows whose ids only this table lacks."""
    wanted = (codes.uses[place] == 0) & (codes.uses.sum(axis=0) == len(tables) - 1)
    columns: ColumnBatch = {}
    for table, ids in zip(tables, codes.ids, strict=True):
        if table is not tables[place]:
            rows = np.flatnonzero(wanted[ids] & (ids >= 0))
            rows = rows[ids[rows].argsort()]
            columns = {key: data.take(rows) for key, data in table.columns.items()} | columns
    return columns


def _best_id_codes(tables: Sequence[_JoinInput], keys: Mapping[ColumnKey, KeyStore]) -> _IdCodes:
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
    tables: Sequence[_JoinInput], keys: Mapping[ColumnKey, KeyStore], as_numbers: bool
) -> _IdCodes:
    numbers = None
    empty = np.False_
    for column, kept in keys.items():
        columns = [table.columns[column] for table in tables]
        codes = kept.codes(as_numbers).take(np.concatenate([data.values for data in columns]))
        if numbers is not None:
            codes = np.unique((numbers.astype(np.int64) << 32) + codes, return_inverse=True)[1]
        numbers = codes
        empty = empty | np.concatenate([data.missing for data in columns])
    assert numbers is not None
    if first(empty) is not None:
        numbers[~empty] = np.unique(numbers[~empty], return_inverse=True)[1]
        numbers[empty] = -1
    ids = np.split(numbers, np.cumsum([len(data.values) for data in columns[:-1]]))
    size = int(numbers.max()) + 2
    return _IdCodes(ids, np.array([np.bincount(own + 1, minlength=size)[1:] for own in ids]))
