"""Read the files that make one table, a page at a time, into fields."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import reduce
from itertools import chain, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tpfp._cli import class_scores, doubts
from tpfp._cli.columns import class_columns, folded, is_pattern, position, with_obvious_columns
from tpfp._cli.fields import Column, Field, Fields
from tpfp._cli.files.opening import open_source
from tpfp._cli.files.paths import file_names
from tpfp._cli.files.source import Page, Source
from tpfp._cli.keys import Keys
from tpfp._cli.labels import MISSING, Classes, Vocabulary, is_fraction, is_number
from tpfp._cli.limits import COLUMN_LIMIT, EMPTY_ROW_LIMIT, EMPTY_ROWS_A_ROW
from tpfp._cli.messages import InputError, Progress, counted, listed, quoted, say
from tpfp._cli.numbers import NumberReader
from tpfp._cli.request import FACTS, MODEL_KINDS, Request
from tpfp._cli.stretch import Stretch
from tpfp._inputs.table import MAX_WEIGHT
from tpfp._runtime.arrays import Array

_SAMPLE_ROWS = 1000
Choice = Callable[[Request, str, Sequence[str]], Request]


class Codebook:
    """What the codes in the fields stand for. Tables that are matched share one."""

    def __init__(self, request: Request) -> None:
        self.classes = Classes(request.positive, request.is_graded)
        self.groups: dict[str, Vocabulary] = defaultdict(Vocabulary)
        self.keys: dict[Column, Keys] = defaultdict(Keys)


class Reader:
    """Iterate once. `choose` settles the columns, given the first file's name and header."""

    def __init__(
        self, request: Request, codebook: Codebook, choose: Choice = with_obvious_columns
    ) -> None:
        self.request = self.as_typed = request
        self._codebook, self._choose = codebook, choose
        self.file, self.rows = "", 0
        self.header: Sequence[str] = []
        self.headings: dict[str, list[str] | int] = {}  # of class scores; for lists, their length

    def __iter__(self) -> Iterator[Fields]:
        paths = file_names(self.request.files)
        with Progress() as progress:
            for path in paths:
                with open_source(path, self.request) as source:
                    for fields in self._read(source):
                        progress.update(self.rows)
                        yield fields
        self.where = self.file if len(paths) == 1 else "The files"
        if not self.rows:
            raise InputError(f"{self.where}: there are no rows to count.")

    def _read(self, source: Source) -> Iterator[Fields]:
        file, header = source.file, source.header
        if len(header) > COLUMN_LIMIT:
            raise InputError(f"{file}: the header is over the limit of {COLUMN_LIMIT:,} columns.")
        if not self.file:
            self.request, self.header = self._choose(self.request, file, header), header
        self.file = file
        positions = self._positions(source)
        if source.header_row not in (None, 1):
            say(
                f"{file}: took row {source.header_row} as the header and left out what is above it."
            )
        if not self.rows and (self.request.scores or not self.as_typed.models):
            doubts.mention_confidences(source, self.request)
        distinct = [*dict.fromkeys(chain.from_iterable(positions.values()))]
        numbers = NumberReader(self.request.decimal, source.expects_point)
        for page in _filled_pages(source, distinct):
            at = dict(zip(distinct, page.columns, strict=True))
            cells = {
                name: [
                    Stretch(file, header[i].strip() if len(own) > 1 else name, page.rows, at[i])
                    for i in own
                ]
                for name, own in positions.items()
            }
            if not self.rows:
                self._recognise_scores(cells)
            if self.request.no_header and page.rows[0] == 1:
                labels = self.request.named("label", "preds")
                doubts.mention_header_as_data(cells[name][0].plain() for _, name in labels)
            self.rows += len(page.rows)
            yield self._convert(cells, numbers)
        doubts.mention_data_as_header(source, self.request, self._codebook.classes)

    def _positions(self, source: Source) -> dict[str, list[int]]:
        """Return where each column is, or each of those that a pattern matches."""
        request, file, header = self.request, source.file, source.header
        patterns = [name for name in request.class_scores if is_pattern(name)]
        found = {n: [position(n, file, header)] for n in request.columns if n not in patterns}
        taken = {at for (at,) in found.values()}
        for pattern in patterns:
            columns = class_columns(pattern, file, header, taken)
            names = self.headings.setdefault(pattern, [*columns])
            assert isinstance(names, list)
            if odd := sorted(columns.keys() ^ {*names}):
                raise InputError(
                    f"{file}: {quoted(pattern)} must match the same classes in every file, but "
                    f"only some have {listed(odd)}."
                )
            found[pattern] = [columns[name] for name in names]
        uses = Counter(at for _, name in request.named("label", *MODEL_KINDS) for at in found[name])
        for at, count in uses.items():
            if count > 1:
                raise InputError(
                    f"{file}: the column {quoted(header[at])} is named more than once among "
                    "--label, --score, --pred and --class-scores."
                )
        return found

    def _recognise_scores(self, cells: dict[str, list[Stretch]]) -> None:
        """Columns such as "y_pred", found unasked, hold scores if one of them holds fractions."""
        preds = self.request.preds if not self.as_typed.preds else ()
        samples = {name: cells[name][0].plain().values[:_SAMPLE_ROWS].to_pylist() for name in preds}
        if not any(map(is_fraction, chain.from_iterable(samples.values()))):
            return
        words = tuple(
            name
            for name, values in samples.items()
            if not any(is_number(value) or is_fraction(value) for value in values)
        )
        scores = tuple(name for name in preds if name not in words)
        self.request = replace(self.request, scores=scores, preds=words)

    def _convert(self, given: dict[str, list[Stretch]], reader: NumberReader) -> Fields:
        request, book = self.request, self._codebook
        lists = [name for name in request.class_scores if not is_pattern(name)]
        cells = {n: own if n in lists else [c.plain() for c in own] for n, own in given.items()}
        numeric = [
            n for _, n in request.named("scores", "class_scores", "weight") if n not in lists
        ]
        each = iter(reader.read([one for name in numeric for one in cells[name]]))
        numbers = {name: [*islice(each, len(cells[name]))] for name in numeric}
        if request.preds:
            _refuse_repeated_header([cells[name][0] for _, name in request.named("label", "preds")])

        def convert(column: Column, one: Stretch) -> tuple[Array, Array]:
            kind, name = column
            if kind in ("label", "preds", "by"):
                codes = (book.groups[name] if kind == "by" else book.classes).codes(one)
                return codes, codes == MISSING
            if kind == "weight":
                return _checked_weights(one, *numbers[name][0])
            if kind == "scores":
                return numbers[name][0]
            if kind == "class_scores":
                return self._lists(one) if name in lists else class_scores.of_columns(numbers[name])
            return book.keys[column].add(one)

        fields = {}
        for column in map(Column._make, request.named("label", *MODEL_KINDS, *FACTS[1:], "ids")):
            one = cells[column.name][0]
            origin = one._replace(column=column.name, values=None)  # the text is not kept
            fields[column] = Field(*convert(column, one), origin.place)
        return fields

    def _lists(self, cells: Stretch) -> tuple[Array, Array]:
        width = self.headings.get(cells.column)
        assert not isinstance(width, list)
        matrix, missing = class_scores.of_lists(cells, width)
        if matrix.shape[1] > 1:
            self.headings[cells.column] = matrix.shape[1]
        return matrix, missing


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


def _refuse_repeated_header(columns: list[Stretch]) -> None:
    """Files joined with `cat` repeat their header, which would pass for a row of new classes."""
    if all(cells.values.type == pa.string() and not is_number(cells.column) for cells in columns):
        repeats = (
            pc.equal(pc.utf8_lower(pc.utf8_trim_whitespace(cells.values)), folded(cells.column))
            for cells in columns
        )
        problem = "repeats the header. Remove the row or, if the file has none, pass --no-header."
        columns[0].refuse(reduce(pc.and_, repeats), problem)


def _checked_weights(cells: Stretch, numbers: Array, missing: Array) -> tuple[Array, Array]:
    valid = missing | ((numbers >= 0) & (numbers <= np.float64(MAX_WEIGHT)))
    cells.refuse(~valid, f"is not a weight, which is a number from 0 to {MAX_WEIGHT:g}.")
    return np.where(missing, np.nan, numbers.astype(np.float64)), missing
