"""CSV and TSV.

Arrow reads a block in which every line is one full row. Any other block goes to Python's `csv`,
which is far slower but shows each row whole, so that an empty or broken one can be told and named.
"""

import csv
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from functools import partial, reduce
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from tpfp._cli.io.header import header_score, numbered
from tpfp._cli.io.labels import is_number
from tpfp._cli.io.source import (
    HEADER_ROWS,
    LINE_LIMIT,
    PEEK_ROWS,
    QUOTED_LINES_LIMIT,
    Page,
    TableSource,
    page_of,
)
from tpfp._cli.io.text import TextBlock, parsed_ahead
from tpfp._cli.messages import InputError, counted, quoted, say
from tpfp._cli.options import Request

_DELIMITERS = ",;\t|"
_NUMBER = re.compile(r"\s*[+-]?\d+([.,]\d+)?(e[+-]?\d+)?\s*", re.IGNORECASE)


class _Dialect(NamedTuple):
    delimiter: str
    header: list[str]
    rows: range  # the lines of the header


def open_delimited(
    file: str, first: TextBlock, later: Iterator[TextBlock], request: Request
) -> TableSource:
    csv.field_size_limit(LINE_LIMIT)
    if request.no_header:
        dialect = _headerless_dialect(first, request)
        body = first
        if dialect.delimiter == " ":
            body = _single_spaced(first)
            later = map(_single_spaced, later)
        header_row = None
    else:
        dialect = max(_dialects(first), key=lambda one: header_score(one.header, request))
        body = TextBlock(
            first.data.split(b"\n", dialect.rows[-1])[-1], first.rows[dialect.rows[-1] :]
        )
        header_row = dialect.rows[0]
    if has_row_names := not request.no_header and _has_row_names(dialect, body):
        dialect = dialect._replace(header=["", *dialect.header])
    splitter = partial(_RowSplitter, file, dialect.delimiter, len(dialect.header))

    def page_from(rows: Iterable[tuple[int, list[str]]], positions: list[int]) -> Page:
        header = dialect.header
        return page_of((row, _chosen(file, row, cells, header, positions)) for row, cells in rows)

    def read(positions: list[int]) -> Iterator[Page]:
        if has_row_names:
            say(f"{file}: the header is one name short, so took the first column for row names.")
        parsed = parsed_ahead(partial(_parse_regular, dialect, positions), chain([body], later))
        slowly = splitter()
        following = (block for block, _ in parsed)
        for block, page in parsed:
            yield page or page_from(slowly.rows(block, following), positions)
        for warning in slowly.warnings.values():
            say(warning)

    def peek(positions: list[int]) -> Page:
        rows = islice(splitter().rows(body, iter(())), PEEK_ROWS)
        return _parse_regular(dialect, positions, body) or page_from(rows, positions)

    return TableSource(file, dialect.header, read, peek, header_row, dialect.delimiter != ";")


def _dialects(block: TextBlock) -> Iterator[_Dialect]:
    """Yield each of the first rows as each delimiter would split it."""
    lines = [f"{line}\n" for line in block.lines(HEADER_ROWS)]
    for delimiter in _DELIMITERS:
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        row = 1
        for cells in reader:
            yield _Dialect(delimiter, cells, range(row, reader.line_num + 1))
            row = reader.line_num + 1


def _headerless_dialect(block: TextBlock, request: Request) -> _Dialect:
    """Without a header, take the delimiter that splits the most rows into as many cells.

    Of equals, one that gives all the columns named wins. Then a tab wins and a space loses, and
    then it is the one that leaves the most numbers whole.
    """
    needed = max(
        (int(name) for name in request.columns if re.fullmatch("[0-9]{1,9}", name)), default=0
    )
    rated = []
    for delimiter in f"{_DELIMITERS} ":
        lines = (_single_spaced(block) if delimiter == " " else block).lines(HEADER_ROWS)
        rows = [*csv.reader(filter(str.strip, lines), delimiter=delimiter, skipinitialspace=True)]
        widths = Counter(len(cells) for cells in rows if len(cells) > 1)
        width, alike = widths.most_common(1)[0] if widths else (1, 0)
        numbers = sum(is_number(cell) for cells in rows for cell in cells[:HEADER_ROWS])
        preference = delimiter == "\t", delimiter != " "
        rated.append((alike, width >= needed, *preference, numbers, delimiter, width))
    *_, delimiter, width = max(rated)
    return _Dialect(delimiter, numbered(width), range(0))


def _single_spaced(block: TextBlock) -> TextBlock:
    """Any run of spaces and tabs is one separator, as in TREC's files. Quotes may protect some."""
    data = block.data
    if b'"' in data:
        return block
    data = data.replace(b"\t", b" ")
    while b"  " in data:
        data = data.replace(b"  ", b" ")
    data = data.replace(b" \n", b"\n").replace(b"\n ", b"\n").removeprefix(b" ")
    return block._replace(data=data)


def _has_row_names(dialect: _Dialect, body: TextBlock) -> bool:
    """Tell whether every row begins with a name of its own that has no heading, as R writes."""
    lines = body.lines(HEADER_ROWS)
    rows = [*filter(None, csv.reader(lines, delimiter=dialect.delimiter, skipinitialspace=True))]
    if len(rows) > 1 and len(body.rows) > len(lines):
        rows.pop()  # it may go on in the next line
    if {*map(len, rows)} != {len(dialect.header) + 1} or not any(row[-1].strip() for row in rows):
        return False
    # A bare decimal comma makes one cell too many as well.
    if dialect.delimiter == "," and not re.search(r'(?m)^"[^"]*",|\d\.\d', "\n".join(lines)):
        return False
    return len({row[0] for row in rows} - {""}) == len(rows)


def _parse_regular(dialect: _Dialect, positions: list[int], block: TextBlock) -> Page | None:
    if block.data.isspace():
        return Page([], [], len(block.rows))
    if len(block.data) < len(block.rows) * len(dialect.header):
        return None  # Arrow would first fill out every empty line to the header's width
    data = block.data
    names = [str(i) for i in range(len(dialect.header))]
    if has_quotes := b'"' in data:
        if b' "' in data:  # Arrow takes a quote after a space for part of the value
            return None
        data += b"\n"  # one more row, unless a quote is still open
    wanted = [names[at] for at in positions]
    try:
        parsed = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(
                use_threads=False, block_size=len(data) + 1, column_names=names
            ),
            pyarrow.csv.ParseOptions(delimiter=dialect.delimiter, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(
                include_columns=wanted,
                column_types=dict.fromkeys(wanted, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
                check_utf8=not data.isascii(),  # Arrow would check cell by cell
            ),
        )
    except pa.ArrowInvalid:
        return None
    if len(parsed) != len(block.rows) + has_quotes:
        return None
    columns = [column.chunk(0)[: len(block.rows)] for column in parsed.combine_chunks().columns]
    return None if _may_have_empty_rows(columns) else Page(columns, block.rows)


def _may_have_empty_rows(columns: list[pa.Array]) -> bool:
    def blank(column: pa.Array) -> pa.Array:
        return pc.or_kleene(column.is_null(), pc.utf8_is_space(column))

    text = np.frombuffer(columns[0].buffers()[2], np.int8)  # beyond ASCII, bytes are negative
    if not columns[0].null_count and text.min(initial=127) > ord(" "):
        return False
    return bool(reduce(pc.and_, map(blank, columns)).true_count)


def _chosen(
    file: str, row: int, cells: list[str], header: list[str], positions: list[int]
) -> list[str | None] | None:
    if not "".join(cells).strip():
        return None
    if len(cells) != len(header):
        short = len(cells) < len(header)
        column = quoted(header[len(cells)].strip()) if short else len(header) + 1
        hint = (
            f"It begins with {quoted(cells[0])}."
            if short
            else "A value that holds the separator must be in quotes."
        )
        raise InputError(
            f"{file}, row {row}, column {column}: the row has {counted(len(cells), 'cell')}, "
            f"but the header has {len(header):,}. {hint}"
        )
    return [cells[at] or None for at in positions]


class _RowSplitter:
    """Quotes follow CSV's rules, unless tabs alone show each of the lines to be a full row."""

    def __init__(self, file: str, delimiter: str, width: int) -> None:
        self._file = file
        self._delimiter = delimiter
        self._width = width
        self._split = partial(csv.reader, delimiter=delimiter, skipinitialspace=True)
        self.warnings: dict[str, str] = {}  # a message about the first of each kind

    def rows(self, block: TextBlock, later: Iterator[TextBlock]) -> Iterator[tuple[int, list[str]]]:
        """Yield the block's rows with their numbers, going on into later blocks if a quote does."""
        waiting = deque(block.lines())
        row = block.rows.start
        taken: list[str] = []

        def take() -> str:
            if not waiting:
                is_long = len(taken) > QUOTED_LINES_LIMIT or sum(map(len, taken)) > LINE_LIMIT
                if is_long or (following := next(later, None)) is None:
                    raise csv.Error
                waiting.extend(following.lines())
            taken.append(waiting.popleft())
            return taken[-1] + "\n"

        reader = self._split(iter(take, None))
        while waiting:
            try:
                cells = next(reader)
                if len(taken) > 1:  # a stray quote would swallow rows, so here quotes must be exact
                    next(self._split((line + "\n" for line in taken), strict=True))
            except csv.Error:
                yield from self._resolve_quotes(row, taken, None)
            else:
                if len(taken) == 1 and (len(cells) == self._width or '"' not in taken[0]):
                    yield row, cells
                else:
                    yield from self._resolve_quotes(row, taken, cells)
            row += len(taken)
            taken.clear()

    def _resolve_quotes(
        self, row: int, lines: list[str], quoted: list[str] | None
    ) -> Iterator[tuple[int, list[str]]]:
        """Choose between the one row that the quotes make, if any, and a row for each line."""
        place = f"{self._file}, row {row}"
        tabs = self._delimiter == "\t"
        if all(line.count(self._delimiter) == self._width - 1 for line in lines if line.strip()):
            fits = quoted is not None and len(quoted) == self._width
            if tabs and (not fits or self._are_alike(lines)):
                self.warnings.setdefault(
                    "text", f"{place}: took the quote for plain text, as each line is a full row."
                )
                yield from enumerate(map(self._alone, lines), row)
                return
            if fits and self._are_alike(lines):
                self.warnings.setdefault(
                    "joined",
                    f"{place}: quotes join this and the lines up to {row + len(lines) - 1} into "
                    "one row, though each looks like a row. If they are, remove the quotes.",
                )
        if quoted is None:
            raise InputError(f"{place}: a quote opens here and is not closed.")
        yield row, quoted

    def _are_alike(self, lines: list[str]) -> bool:
        """Tell whether the lines have a column of numbers or, between tabs, no numbers at all."""
        rows = (line.split(self._delimiter) for line in lines if line.strip())
        numbers = [[*map(_NUMBER.fullmatch, column)] for column in zip(*rows, strict=True)]
        return any(map(all, numbers)) or (self._delimiter == "\t" and not any(map(any, numbers)))

    def _alone(self, line: str) -> list[str]:
        """Cells that quotes wrap whole lose them, as on any other line."""
        cells = line.split("\t")
        return [cell[1:-1] if re.fullmatch('"[^"]*"', cell) else cell for cell in cells]
