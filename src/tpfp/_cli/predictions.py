"""The rows of all the files, checked, as batches of arrays."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import reduce
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tpfp._cli.columns import folded, position, with_obvious_columns
from tpfp._cli.files.opening import file_names, open_table
from tpfp._cli.files.source import Source
from tpfp._cli.labels import MISSING, Classes, Vocabulary, is_fraction
from tpfp._cli.messages import InputError, Progress, counted, quoted, say
from tpfp._cli.numbers import NumberReader
from tpfp._cli.request import Request
from tpfp._cli.stretch import Stretch, first
from tpfp._inputs.table import MAX_WEIGHT
from tpfp._runtime.arrays import Array

_SAMPLE_ROWS = 1000


class Records(NamedTuple):
    """Labels, predicted labels and groups are codes. Models are keyed by their column."""

    labels: Array
    scores: dict[str, Array]
    preds: dict[str, Array]
    weights: Array | None
    groups: Array | None


class Predictions:
    """Iterate once for the rows. The attributes describe those read so far."""

    def __init__(self, request: Request) -> None:
        self.request = self._as_typed = request
        self.classes, self.groups = Classes(request.positive), Vocabulary()
        self.rows = self.dropped_rows = 0

    def __iter__(self) -> Iterator[Records]:
        with Progress() as progress:
            for path in file_names(self.request.files):
                with open_table(path, self.request) as table:
                    for rows in self._read(table):
                        self.rows += len(rows.labels)
                        progress.update(self.rows)
                        yield rows
        where = table.file if len(self.request.files) == 1 else "The files"
        if not self.rows:
            raise InputError(f"{where}: there are no rows to count.")
        self.classes.require_positive_seen(f"{where}, column {quoted(self.request.label)}")

    def summary(self) -> dict[str, Any]:
        """Say what was read, and which labels were taken for each side."""
        classes = self.classes
        is_positive, order = classes.is_positive(), classes.in_order()
        sides = {
            key: [classes.names[code] for code in order if is_positive[code] == side]
            for key, side in {"positive": True, "negative": False}.items()
        }
        return {
            "rows": self.rows,
            "dropped_rows": self.dropped_rows,
            "label": self.request.label,
            **(sides if classes.has_two_sides() else dict.fromkeys(sides)),
            "weight": self.request.weight,
        }

    def _read(self, table: Source) -> Iterator[Records]:
        self.request = with_obvious_columns(self.request, table.file, table.header)
        names = self.request.columns
        positions = [position(name, table.file, table.header) for name in names]
        _require_distinct_roles(self.request, table)
        distinct = [*dict.fromkeys(positions)]
        numbers = NumberReader(self.request.decimal, table.expects_point)
        skipped: Counter[str] = Counter()
        for batch in table.read(distinct):
            skipped["with nothing in any cell"] += batch.empty_rows
            if not batch.rows:
                continue
            cells = {
                name: Stretch(
                    table.file, name, batch.rows, batch.columns[distinct.index(at)]
                ).plain()
                for name, at in zip(names, positions, strict=True)
            }
            if not self.rows:
                self._recognise_scores(cells)
            if len((rows := self._convert(cells, numbers, skipped)).labels):
                yield rows
        for reason, count in (+skipped).items():
            say(f"{table.file}: left out {counted(count, 'row')} {reason}.")

    def _recognise_scores(self, cells: dict[str, Stretch]) -> None:
        """A column such as "y_pred", found unasked, holds scores if it holds fractions."""
        preds = self.request.preds if not self._as_typed.preds else ()
        samples = (cells[name].values[:_SAMPLE_ROWS].to_pylist() for name in preds)
        if any(map(is_fraction, chain.from_iterable(samples))):
            self.request = replace(self.request, scores=preds, preds=())

    def _convert(
        self, cells: dict[str, Stretch], reader: NumberReader, skipped: Counter[str]
    ) -> Records:
        request = self.request
        assert request.label is not None
        numeric = [name for name in (*request.scores, request.weight) if name is not None]
        numbers = dict(zip(numeric, reader.read([cells[name] for name in numeric]), strict=True))
        if request.preds:
            _refuse_repeated_header([cells[name] for name in (request.label, *request.preds)])
        codes = {name: self.classes.codes(cells[name]) for name in (request.label, *request.preds)}
        if request.scores:
            self.classes.require_two_sides()
        gaps = [(name, values == MISSING) for name, values in codes.items()]
        gaps += [(name, missing) for name, (_, missing) in numbers.items()]
        weights = groups = None
        if request.by is not None:
            groups = self.groups.codes(cells[request.by])
            gaps.append((request.by, groups == MISSING))

        absent = np.zeros(len(codes[request.label]), bool)
        if request.weight is not None:
            weights = _checked_weights(cells[request.weight], *numbers[request.weight])
            absent = weights == 0
            skipped["of weight zero"] += self._drop(absent)
        for name, missing in gaps:
            if (index := first(missing := missing & ~absent)) is not None:
                if not request.drop_missing:
                    raise cells[name].error(
                        index, "the value is missing. Fill it in, or pass --drop-missing."
                    )
                skipped[f"with no value in {quoted(name)}"] += self._drop(missing)
                absent |= missing

        kept = ~absent if absent.any() else slice(None)
        return Records(
            codes[request.label][kept],
            {name: numbers[name][0][kept] for name in request.scores},
            {name: codes[name][kept] for name in request.preds},
            None if weights is None else weights[kept],
            None if groups is None else groups[kept],
        )

    def _drop(self, marks: Array) -> int:
        count = int(np.count_nonzero(marks))
        self.dropped_rows += count
        return count


def _require_distinct_roles(request: Request, table: Source) -> None:
    names = [name for name in (request.label, *request.scores, *request.preds) if name is not None]
    uses = Counter(position(name, table.file, table.header) for name in names)
    for at, count in uses.items():
        if count > 1:
            raise InputError(
                f"{table.file}: the column {quoted(table.header[at])} is named more than once "
                "among --label, --score and --pred."
            )


def _refuse_repeated_header(columns: list[Stretch]) -> None:
    """Files joined with `cat` repeat their header, which would pass for a row of new classes."""
    if all(cells.values.type == pa.string() for cells in columns):
        repeats = (
            pc.equal(pc.utf8_lower(pc.utf8_trim_whitespace(cells.values)), folded(cells.column))
            for cells in columns
        )
        columns[0].refuse(reduce(pc.and_, repeats), "repeats the header. Remove the row.")


def _checked_weights(cells: Stretch, numbers: Array, missing: Array) -> Array:
    """Return float64 weights, NaN where missing."""
    valid = missing | ((numbers >= 0) & (numbers <= np.float64(MAX_WEIGHT)))
    cells.refuse(~valid, f"is not a weight, which is a number from 0 to {MAX_WEIGHT:g}.")
    return np.where(missing, np.nan, numbers.astype(np.float64))
