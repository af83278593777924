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

from tpfp._cli import doubts
from tpfp._cli.columns import folded, position, with_obvious_columns
from tpfp._cli.files.opening import open_source
from tpfp._cli.files.paths import file_names
from tpfp._cli.files.source import Page, Source
from tpfp._cli.labels import MISSING, Classes, Vocabulary, is_fraction, is_number
from tpfp._cli.limits import COLUMN_LIMIT, EMPTY_ROW_LIMIT, EMPTY_ROWS_A_ROW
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
        paths = file_names(self.request.files)
        with Progress() as progress:
            for path in paths:
                with open_source(path, self.request) as source:
                    for records in self._read(source):
                        self.rows += len(records.labels)
                        progress.update(self.rows)
                        yield records
        self._where = source.file if len(paths) == 1 else "The files"
        if not self.rows:
            raise InputError(f"{self._where}: there are no rows to count.")
        self.classes.require_positive_seen(self.place(self.request.label))
        doubts.mention_lookalike_groups(self.place(self.request.by), self.groups.names)

    def place(self, column: str | None) -> str:
        """Name a column of all the files, once they are read."""
        return f"{self._where}, column {quoted(column)}"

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

    def _read(self, source: Source) -> Iterator[Records]:
        file = source.file
        if len(source.header) > COLUMN_LIMIT:
            raise InputError(f"{file}: the header is over the limit of {COLUMN_LIMIT:,} columns.")
        self.request = with_obvious_columns(self.request, file, source.header)
        names = self.request.columns
        positions = [position(name, file, source.header) for name in names]
        _require_distinct_roles(self.request, source)
        if source.header_row not in (None, 1):
            say(
                f"{file}: took row {source.header_row} as the header and left out what is above it."
            )
        if not self.rows and (self.request.scores or not self._as_typed.preds):
            doubts.mention_confidences(source, self.request)
        distinct = [*dict.fromkeys(positions)]
        numbers = NumberReader(self.request.decimal, source.expects_point)
        skipped: Counter[str] = Counter()
        for page in _filled_pages(source, distinct):
            cells = {
                name: Stretch(file, name, page.rows, page.columns[distinct.index(at)]).plain()
                for name, at in zip(names, positions, strict=True)
            }
            if not self.rows:
                self._recognise_scores(cells)
            if len((records := self._convert(cells, numbers, skipped)).labels):
                yield records
        for reason, count in (+skipped).items():
            say(f"{file}: left out {counted(count, 'row')} {reason}.")
        doubts.mention_data_as_header(source, self.request, self.classes)

    def _recognise_scores(self, cells: dict[str, Stretch]) -> None:
        """Columns such as "y_pred", found unasked, hold scores if one of them holds fractions."""
        preds = self.request.preds if not self._as_typed.preds else ()
        samples = {name: cells[name].values[:_SAMPLE_ROWS].to_pylist() for name in preds}
        if not any(map(is_fraction, chain.from_iterable(samples.values()))):
            return
        words = tuple(
            name
            for name, values in samples.items()
            if not any(is_number(value) or is_fraction(value) for value in values)
        )
        scores = tuple(name for name in preds if name not in words)
        self.request = replace(self.request, scores=scores, preds=words)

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


def _filled_pages(source: Source, positions: list[int]) -> Iterator[Page]:
    empty = filled = 0
    for page in source.read(positions):
        empty, filled = empty + page.empty_rows, filled + len(page.rows)
        if empty > max(EMPTY_ROW_LIMIT, EMPTY_ROWS_A_ROW * filled):
            raise InputError(
                f"{source.file}: it is over the limit of {EMPTY_ROW_LIMIT:,} empty rows, with only "
                f"{counted(filled, 'other row')}. Remove the empty ones."
            )
        if page.rows:
            yield page
    if empty:
        say(f"{source.file}: left out {counted(empty, 'row')} with nothing in any cell.")


def _require_distinct_roles(request: Request, source: Source) -> None:
    names = [name for name in (request.label, *request.scores, *request.preds) if name is not None]
    uses = Counter(position(name, source.file, source.header) for name in names)
    for at, count in uses.items():
        if count > 1:
            raise InputError(
                f"{source.file}: the column {quoted(source.header[at])} is named more than once "
                "among --label, --score and --pred."
            )


def _refuse_repeated_header(columns: list[Stretch]) -> None:
    """Files joined with `cat` repeat their header, which would pass for a row of new classes."""
    if all(cells.values.type == pa.string() and not is_number(cells.column) for cells in columns):
        repeats = (
            pc.equal(pc.utf8_lower(pc.utf8_trim_whitespace(cells.values)), folded(cells.column))
            for cells in columns
        )
        problem = "repeats the header. Remove the row or, if the file has no header, add one."
        columns[0].refuse(reduce(pc.and_, repeats), problem)


def _checked_weights(cells: Stretch, numbers: Array, missing: Array) -> Array:
    """Return float64 weights, NaN where missing."""
    valid = missing | ((numbers >= 0) & (numbers <= np.float64(MAX_WEIGHT)))
    cells.refuse(~valid, f"is not a weight, which is a number from 0 to {MAX_WEIGHT:g}.")
    return np.where(missing, np.nan, numbers.astype(np.float64))
