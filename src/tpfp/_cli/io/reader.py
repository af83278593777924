"""Read the files of one table as batches of arrays, and warn where one may be misread."""

import ctypes
import sys
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import reduce
from itertools import accumulate, chain, islice, product
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tpfp._cli.io.files import file_names, open_source
from tpfp._cli.io.header import (
    LABEL_NAMES,
    MORE_PRED_NAMES,
    PRED_NAMES,
    class_columns,
    folded,
    is_pattern,
    obvious,
    position,
    with_obvious_columns,
)
from tpfp._cli.io.keys import KeyStore
from tpfp._cli.io.labels import (
    MISSING,
    ClassVocabulary,
    Vocabulary,
    is_fraction,
    is_number,
)
from tpfp._cli.io.matrices import matrix_of_columns, matrix_of_lists
from tpfp._cli.io.numbers import NumberReader
from tpfp._cli.io.periods import Periods, holds_dates
from tpfp._cli.io.source import (
    COLUMN_LIMIT,
    EMPTY_RATIO_LIMIT,
    EMPTY_ROW_LIMIT,
    PEEK_ROWS,
    ColumnChunk,
    Page,
    TableSource,
)
from tpfp._cli.messages import InputError, Progress, counted, listed, quoted, say
from tpfp._cli.options import ATTRIBUTE_KINDS, MODEL_KINDS, ColumnKey, Request
from tpfp._inputs.columns import MAX_WEIGHT
from tpfp._inputs.exact import concatenate
from tpfp._runtime.arrays import Array

_SAMPLE_ROWS = 1000
ColumnChooser = Callable[[Request, str, Sequence[str]], Request]
_ROUNDING = 0.005  # a third may be written 0.33


class ColumnData(NamedTuple):
    values: Array  # arbitrary in the rows that are missing
    missing: Array
    place: Callable[[int], str]  # names the file, row and column of a value

    def take(self, rows: Array) -> "ColumnData":
        place = self.place  # not `self`, whose arrays may then be freed
        missing = self.missing[rows] if self.missing.any() else np.zeros(len(rows), np.bool_)
        return ColumnData(self.values[rows], missing, lambda at: place(rows.item(at)))

    def filled_from(self, other: "ColumnData") -> "ColumnData":
        """Take each missing value from another column of the same rows."""
        borrowed = self.missing & ~other.missing
        places = self.place, other.place
        values = np.where(borrowed, other.values, self.values)
        return ColumnData(
            values, self.missing & other.missing, lambda at: places[borrowed.item(at)](at)
        )


ColumnBatch = dict[ColumnKey, ColumnData]


def concat_batches(batches: Iterable[ColumnBatch]) -> ColumnBatch:
    parts: dict[ColumnKey, list[ColumnData]] = defaultdict(list)
    for batch in batches:
        for column, data in batch.items():
            parts[column].append(data)
    whole = {}
    for column in [*parts]:
        whole[column] = _concat(parts.pop(column))
        return_freed_memory()
    return whole


def return_freed_memory() -> None:
    """Arrow and glibc keep the memory of small arrays, which large ones cannot use."""
    pa.default_memory_pool().release_unused()
    if sys.platform == "linux":
        with suppress(AttributeError):  # musl
            ctypes.CDLL(None).malloc_trim(0)


def _concat(parts: Sequence[ColumnData]) -> ColumnData:
    values, missing, places = zip(*parts, strict=True)
    starts = [0, *accumulate(map(len, values))]

    def place(at: int) -> str:
        part = bisect_right(starts, at) - 1
        return str(places[part](at - starts[part]))

    shape = max(one.shape[1:] for one in values)  # a page of missing lists has no width yet
    whole = concatenate([np.broadcast_to(one, (len(one), *shape)) for one in values])
    return ColumnData(whole, np.concatenate(missing), place)


class Codebook:
    """What the integer codes in the batches stand for. Joined tables share one."""

    def __init__(self, request: Request) -> None:
        self.classes = ClassVocabulary(request.positive, request.is_graded, request.is_judged_run)
        self.groups: dict[str, Vocabulary] = defaultdict(Vocabulary)
        if request.period is not None:
            self.groups[request.period] = Periods(request.every)
        self.keys: dict[ColumnKey, KeyStore] = defaultdict(KeyStore)
        self.times: dict[str, Periods | None] = {}  # by column of --bands; None for numbers


class TableReader:
    """One pass over the files of a table.

    `choose` fills in the columns that the request leaves out, from the first file's header.
    `paths` are the request's files, if they have been looked for already.
    """

    def __init__(
        self,
        request: Request,
        codebook: Codebook,
        choose: ColumnChooser = with_obvious_columns,
        paths: Sequence[str] = (),
    ) -> None:
        self._paths = paths
        self.request = self.as_typed = request
        self._codebook = codebook
        self._choose = choose
        self.file = ""
        self.rows = 0
        self.header: Sequence[str] = []
        self.headings: dict[str, list[str] | int] = {}  # of class scores; for lists, their length

    def __iter__(self) -> Iterator[ColumnBatch]:
        paths = self._paths or file_names(self.request.files)
        with Progress() as progress:
            for path in paths:
                with open_source(path, self.request) as source:
                    self.where = source.file if len(paths) == 1 else "The files"
                    for batch in self._read(source):
                        progress.update(self.rows)
                        yield batch
        if not self.rows:
            raise InputError(f"{self.where}: there are no rows to count.")

    def _read(self, source: TableSource) -> Iterator[ColumnBatch]:
        file = source.file
        header = source.header
        if len(header) > COLUMN_LIMIT:
            raise InputError(f"{file}: the header is over the limit of {COLUMN_LIMIT:,} columns.")
        if not self.file:
            self.request = self._choose(self.request, file, header)
            self.header = header
        self.file = file
        positions = self._positions(source)
        if source.header_row not in (None, 1):
            say(
                f"{file}: took row {source.header_row} as the header and left out what is above it."
            )
        if not self.rows and (self.request.scores or not self.as_typed.models):
            _warn_of_confidences(source, self.request)
        distinct = [*dict.fromkeys(chain.from_iterable(positions.values()))]
        numbers = NumberReader(self.request.decimal, source.expects_point)
        for page in _filled_pages(source, distinct):
            at = dict(zip(distinct, page.columns, strict=True))
            cells = {
                name: [
                    ColumnChunk(file, header[i].strip() if len(own) > 1 else name, page.rows, at[i])
                    for i in own
                ]
                for name, own in positions.items()
            }
            if not self.rows:
                self._recognise_scores(cells)
            if self.request.no_header and page.rows[0] == 1:
                labels = self.request.names("label", "preds")
                _warn_of_header_as_data(cells[name][0].plain() for name in labels)
            self.rows += len(page.rows)
            yield self._convert(cells, numbers)
        _warn_of_data_as_header(source, self.request, self._codebook.classes)

    def _positions(self, source: TableSource) -> dict[str, list[int]]:
        """Return where each column is, or each of those that a pattern matches."""
        request = self.request
        file = source.file
        header = source.header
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
        uses = Counter(at for name in request.names("label", *MODEL_KINDS) for at in found[name])
        for at, count in uses.items():
            if count > 1:
                raise InputError(
                    f"{file}: the column {quoted(header[at])} is named more than once among "
                    "--label, --score, --pred and --class-scores."
                )
        return found

    def _recognise_scores(self, cells: dict[str, list[ColumnChunk]]) -> None:
        """Take guessed columns such as "y_pred" for scores, if one of them holds fractions."""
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

    def _convert(self, given: dict[str, list[ColumnChunk]], reader: NumberReader) -> ColumnBatch:
        request = self.request
        book = self._codebook
        lists = [name for name in request.class_scores if not is_pattern(name)]
        typed = *lists, request.period
        cells = {n: own if n in typed else [c.plain() for c in own] for n, own in given.items()}
        kinds = "scores", "class_scores", "weight", "bands", *["label"] * request.is_continuous
        for name in request.bands:
            if name not in book.times and holds_dates(cells[name][0]):
                book.times[name] = Periods("hour", "--bands")
        others = *lists, *filter(book.times.get, request.bands)
        numeric = [name for name in request.names(*kinds) if name not in others]
        each = iter(reader.read([one for name in numeric for one in cells[name]]))
        numbers = {name: [*islice(each, len(cells[name]))] for name in numeric}
        if request.preds:
            _refuse_repeated_header([cells[name][0] for name in request.names("label", "preds")])

        def convert(column: ColumnKey, one: ColumnChunk) -> tuple[Array, Array]:
            kind, name = column
            if kind == "bands" and (times := book.times.get(name)):
                codes = times.codes(one)
                return codes, codes == MISSING
            if kind == "bands" and not numbers[name][0][1].all():
                book.times[name] = None
            if kind in ("scores", "bands") or (kind == "label" and request.is_continuous):
                return numbers[name][0]
            if kind in ("label", "preds", "by"):
                codes = (book.groups[name] if kind == "by" else book.classes).codes(one)
                return codes, codes == MISSING
            if kind == "weight":
                return _checked_weights(one, *numbers[name][0])
            if kind == "class_scores":
                return self._lists(one) if name in lists else matrix_of_columns(numbers[name])
            return book.keys[column].add(one)

        batch = {}
        for column in request.named("label", *MODEL_KINDS, *ATTRIBUTE_KINDS[1:], "ids"):
            one = cells[column.name][0]
            origin = one._replace(column=column.name, values=None)  # the text is not kept
            batch[column] = ColumnData(*convert(column, one), origin.place)
        return batch

    def _lists(self, cells: ColumnChunk) -> tuple[Array, Array]:
        width = self.headings.get(cells.column)
        assert not isinstance(width, list)
        matrix, missing = matrix_of_lists(cells, width)
        if matrix.shape[1] > 1:
            self.headings[cells.column] = matrix.shape[1]
        return matrix, missing


def _filled_pages(source: TableSource, positions: list[int]) -> Iterator[Page]:
    empty = filled = 0
    for page in source.read(positions):
        empty += page.empty_rows
        filled += len(page.rows)
        if empty > max(EMPTY_ROW_LIMIT, EMPTY_RATIO_LIMIT * filled):
            raise InputError(
                f"{source.file}: it is over the limit of {EMPTY_ROW_LIMIT:,} empty rows, with only "
                f"{counted(filled, 'other row')}. Remove the empty ones."
            )
        if page.rows:
            yield page
    if empty:
        say(f"{source.file}: left out {counted(empty, 'row')} with nothing in any cell.")


def _refuse_repeated_header(columns: list[ColumnChunk]) -> None:
    """Files joined with `cat` repeat their header, which would pass for a row of new classes."""
    if all(cells.values.type == pa.string() and not is_number(cells.column) for cells in columns):
        repeats = (
            pc.equal(pc.utf8_lower(pc.utf8_trim_whitespace(cells.values)), folded(cells.column))
            for cells in columns
        )
        problem = "repeats the header. Remove the row or, if the file has none, pass --no-header."
        columns[0].refuse(reduce(pc.and_, repeats), problem)


def _checked_weights(cells: ColumnChunk, numbers: Array, missing: Array) -> tuple[Array, Array]:
    valid = missing | ((numbers >= 0) & (numbers <= np.float64(MAX_WEIGHT)))
    cells.refuse(~valid, f"is not a weight, which is a number from 0 to {MAX_WEIGHT:g}.")
    return np.where(missing, np.nan, numbers.astype(np.float64)), missing


def _warn_of_confidences(source: TableSource, request: Request) -> None:
    """Warn if a score is the probability of the predicted class, as Weka and PyCaret write it."""
    if request.is_continuous:
        return
    label = folded(request.label or "")
    # PyCaret 2 calls its prediction "Label".
    beside = obvious(source.header, (*PRED_NAMES, *MORE_PRED_NAMES, "label"))
    preds = [name for name in (*request.preds, *beside) if folded(name) != label]
    names = [*{folded(name): name for name in (*preds, *request.scores)}.values()]
    if not preds or len(names) < 2:
        return
    try:  # a fault in a column that counts is reported later, when the file is read
        page = source.peek([position(name, source.file, source.header) for name in names])
    except InputError:
        return
    cells = {
        folded(name): ColumnChunk(source.file, name, page.rows, values[:PEEK_ROWS])
        for name, values in zip(names, page.columns, strict=False)
    }
    suspects: dict[str, str] = {}
    for score, predicted in product(request.scores or request.preds, preds) if cells else ():
        with suppress(InputError):
            if _is_confidence(cells[folded(score)], cells[folded(predicted)], source, request):
                suspects.setdefault(score, predicted)
    for score, predicted in suspects.items():
        say(
            f"{source.file}: {quoted(score)} looks like the confidence of the class predicted in "
            f"{quoted(predicted)}, as it is high whichever class that is. If so, its results are "
            "wrong. Give --score the probability of the positive class, or pass "
            f"--pred {quoted(predicted)}."
        )


def _is_confidence(
    scores: ColumnChunk, predicted: ColumnChunk, source: TableSource, request: Request
) -> bool:
    """Tell whether the scores are all at least 1/k for k classes, yet do not sort the predictions.

    A real score is higher in every row predicted positive than in any other row.
    """
    classes = ClassVocabulary(request.positive)
    codes = classes.codes(predicted.plain())
    numbers, missing = NumberReader(request.decimal, source.expects_point).read_one(scores)
    kept = ~missing & (codes != MISSING)
    numbers, codes = numbers[kept], codes[kept]
    present = np.unique(codes)
    if len(present) < 2 or not 1 / len(present) - _ROUNDING <= numbers.min() <= numbers.max() <= 1:
        return False
    positive = classes.is_positive()[codes] & classes.is_binary()
    top = positive if positive.any() else codes == codes[numbers.argmax()]
    return not top.all() and bool(numbers[top].min() < numbers[~top].max())


def _warn_of_data_as_header(
    source: TableSource, request: Request, classes: ClassVocabulary
) -> None:
    """Warn if the names of the columns look like values. The classes must have been read."""
    labels = request.names("label", "preds")
    if (
        source.header_row is not None
        and labels
        and not request.class_scores
        and all(name in classes or is_number(name) for name in labels)
        and all(map(is_number, request.scores))
    ):
        say(
            f"{source.file}: took row {source.header_row} as the header, but "
            f"{listed([*labels, *request.scores])} look like data. If they are, that row was not "
            "counted: pass --no-header, and number the columns from 1."
        )


def _warn_of_header_as_data(cells: Iterable[ColumnChunk]) -> None:
    """Warn if --no-header makes a class of a heading such as "label" in the first row."""
    for one in cells:
        name = str(one.values[0].as_py())
        if len(name) > 1 and obvious([name], (*LABEL_NAMES, *PRED_NAMES, *MORE_PRED_NAMES)):
            say(f"{one.place(0)}: {quoted(name)} looks like a header, but --no-header counts it.")
            return
