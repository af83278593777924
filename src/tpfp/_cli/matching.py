"""Make one table of the predictions, a baseline's, and the truth from a file of its own."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from tpfp._cli.columns import narrowed
from tpfp._cli.fields import Column, Field, Fields, gathered
from tpfp._cli.messages import InputError, counted, listed, quoted, say
from tpfp._cli.pairing import Part, pair_by_id
from tpfp._cli.reader import Codebook, Reader
from tpfp._cli.request import FACTS, MODEL_KINDS, Request
from tpfp._cli.stretch import first
from tpfp._runtime.arrays import Array

OLD, NEW = "old", "new"  # the models' names where there is a baseline
_ASK_FOR_ID = "Pass --id with a column that identifies a row in every file."


class Matched:
    """Each fact of a row comes from the first that has it: the truth, FILE, then the baseline."""

    def __init__(self, request: Request, baseline: Request | None, codebook: Codebook) -> None:
        self._codebook, self.dropped_rows = codebook, 0
        self.places: dict[str, str] = {}  # how messages name each column
        self.headings: dict[str, list[str] | int] = {}
        self._readers: list[Reader] = []
        parts = []
        if request.truth is not None:
            truth = replace(request, files=(request.truth,), scores=(), preds=(), class_scores=())
            parts.append(self._read(truth, is_truth=True))
        parts.append(self._read(request, rename=None if baseline is None else NEW))
        if baseline is not None:
            parts.append(self._read(baseline, rename=OLD))

        self.request = replace(request, label=self._label(), **self._models(baseline is not None))
        self._require_facts()
        if request.ids:
            rows, self.dropped_rows, id_of = pair_by_id(parts, codebook.keys, request.drop_missing)
            for part, own in zip(parts, rows, strict=True):
                for column in [column for column in part.fields if column.kind != "ids"]:
                    part.fields[column] = part.fields[column].take(own)
            self.fields = self._merged(parts, id_of)
        else:
            self._require_alike(parts)
            self.fields = self._merged(parts, None)

    def _read(self, request: Request, is_truth: bool = False, rename: str | None = None) -> Part:
        earlier = [reader.request for reader in self._readers]
        choose = partial(narrowed, earlier=earlier, is_truth=is_truth)
        self._readers.append(reader := Reader(request, self._codebook, choose))
        fields = {}
        for (kind, name), field in gathered(reader).items():
            key = (self._label() if kind == "label" else kind in MODEL_KINDS and rename) or name
            if kind in MODEL_KINDS or key not in self.places:
                self.places[key] = f"{reader.where}, column {quoted(name)}"
            if kind == "class_scores" and name in reader.headings:
                self.headings[key] = reader.headings[name]
            fields[Column(kind, key)] = field
        if rename and len(models := reader.request.models) > 1:
            raise InputError(
                f"{reader.where}: any of {listed(models)} may be the model. Pass --score or --pred."
            )
        return Part(reader.where if len(request.files) == 1 else "FILE", fields)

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

    def _require_facts(self) -> None:
        found = {column for reader in self._readers for column in reader.request.named(*FACTS)}
        typed = self._readers[-1].as_typed
        lacking = [name for kind, name in typed.named(*FACTS) if (kind, name) not in found]
        if lacking or self.request.label is None:
            problem = (
                f"no file has a column {quoted(lacking[0])}"
                if lacking
                else "no column is evidently the true label. Pass --label or --truth"
            )
            columns = (f"{one.file} has {listed(one.header, 100)}" for one in self._readers)
            raise InputError(f"{problem}. {'; '.join(columns)}.")

    def _require_alike(self, parts: Sequence[Part]) -> None:
        """Without ids, only labels that agree can show the rows to be in one order."""
        for part, reader in zip(parts, self._readers, strict=True):
            if reader.request.label is None:
                raise InputError(
                    f"{part.name} has no true labels, so nothing shows that its rows are in the "
                    f"same order as the others. {_ASK_FOR_ID}"
                )
            if reader.rows != self._readers[0].rows:
                raise InputError(
                    f"{parts[0].name} has {counted(self._readers[0].rows, 'row')}, but {part.name} "
                    f"has {reader.rows:,}. {_ASK_FOR_ID}"
                )

    def _merged(self, parts: Sequence[Part], id_of: Callable[[int], str] | None) -> Fields:
        merged: Fields = {}
        for part in parts:
            for column, field in part.fields.items():
                if column.kind != "ids" and merged.setdefault(column, field) is not field:
                    self._require_agreement(column, merged[column], field, id_of)
        return merged

    def _require_agreement(
        self, column: Column, ours: Field, theirs: Field, id_of: Callable[[int], str] | None
    ) -> None:
        """Slices and weights may be revised between two runs. Labels may not."""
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

    def _comparable(self, column: Column, values: Array) -> Array:
        book = self._codebook
        if column.kind == "weight":
            return values.astype(np.float32)  # as one format may keep them
        if column.kind in ("query", "cluster"):
            return book.keys[column].codes(as_numbers=True).take(values)
        names = book.classes if column.kind == "label" else book.groups[column.name]
        return names.identities().take(values)
