"""Join the predictions, the baseline and the truth into one table, by id or else by position."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from tpfp._cli.io.header import with_join_columns
from tpfp._cli.io.ids import IdMatch, JoinInput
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
from tpfp._table import find_metric

OLD, NEW = "old", "new"  # the models' names where there is a baseline
_ASK_FOR_ID = "Pass --id with a column that identifies a row in every file."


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
            self.batch = self._joined_by_id(tables, baseline is not None)
        else:
            self._require_alike(tables)
            self.batch = self._merged([table.columns for table in tables], None)

    def _joined_by_id(self, tables: Sequence[JoinInput], has_baseline: bool) -> ColumnBatch:
        """Keep the rows that all tables have or, for runs and late labels, those that any has."""
        request = self.request
        columns = request.named("ids")
        query = ColumnKey("query", request.query or "")
        # A document is another row in each query.
        if by_query := request.is_run and all(query in table.columns for table in tables):
            columns = [query, *(column for column in columns if column.name != query.name)]
        keys = {column: self._codebook.keys[column] for column in columns}
        match = IdMatch(tables, keys, request.drop_missing)
        ids = match.union() if request.is_run or request.period else match.shared(_remedy(request))
        self.dropped_rows = match.dropped_rows
        if has_baseline and self.dropped_rows and not request.is_run:
            self.unmatched = {NEW: match.lacked_only_by(-2), OLD: match.lacked_only_by(-1)}
        aligned = (match.aligned(place, ids) for place in range(len(tables)))
        batch = self._merged(aligned, lambda at: match.text(ids.item(at)))
        if by_query and match.as_numbers:
            batch[query] = batch[query]._replace(values=keys[query].respelt(batch[query].values))
        elif request.is_run and not by_query and (at := first(batch[query].missing)) is not None:
            remedy = f", and name it with --id {query.name} too" * request.no_header
            raise InputError(
                f"no file gives the query of the id {match.text(ids.item(at))}. Put the column "
                f"{quoted(query.name)} in every file{remedy}."
            )
        return batch

    def _read(
        self, request: Request, is_truth: bool = False, rename: str | None = None
    ) -> JoinInput:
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
        return JoinInput(reader.where if len(request.files) == 1 else "FILE", columns)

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
        if lacking or (self.request.label is None and self.request.needs_label):
            problem = (
                f"no file has a column {quoted(lacking[0])}"
                if lacking
                else "no column is evidently the true label. Pass --label or --truth"
            )
            columns = (f"{one.file} has {listed(one.header, 100)}" for one in self._readers)
            raise InputError(f"{problem}. {'; '.join(columns)}.")

    def _require_alike(self, tables: Sequence[JoinInput]) -> None:
        """Without ids, only labels that agree can show the rows to be in one order."""
        for table, reader in zip(tables, self._readers, strict=True):
            if reader.request.label is None:
                cause = "has no true labels" if self.request.needs_label else "needs no labels"
                raise InputError(
                    f"{table.name} {cause}, so nothing shows that its rows are in the same order "
                    f"as the others. {_ASK_FOR_ID}"
                )
            if reader.rows != self._readers[0].rows:
                raise InputError(
                    f"{tables[0].name} has {counted(self._readers[0].rows, 'row')}, but "
                    f"{table.name} has {reader.rows:,}. {_ASK_FOR_ID}"
                )

    def _merged(
        self, tables: Iterable[ColumnBatch], id_of: Callable[[int], str] | None
    ) -> ColumnBatch:
        merged: ColumnBatch = {}
        for table in tables:
            for column, data in table.items():
                if merged.setdefault(column, data) is not data:
                    self._require_agreement(column, merged[column], data, id_of)
                    if self.request.is_run:
                        merged[column] = merged[column].filled_from(data)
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
        is_number = column.kind == "label" and self.request.is_continuous
        if is_number or column.kind in ("weight", "bands"):
            return values.astype(np.float32)  # as one format may keep them
        if column.kind in ("query", "cluster"):
            return book.keys[column].codes(as_numbers=True).take(values)
        names = book.classes if column.kind == "label" else book.groups[column.name]
        return names.identities().take(values)


def _remedy(request: Request) -> str:
    """Say what to do about ids that only some files have. Dropping them would flatter a run."""
    if request.query is None and any(find_metric(name).is_ranked for name in request.metrics):
        return (
            "For a run and its judgements, pass --query with the column of queries: an unjudged "
            "row is then not relevant, and a judged row that the run lacks is not retrieved."
        )
    return "--drop-missing leaves such rows out."
