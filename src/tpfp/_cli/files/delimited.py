"""CSV and TSV.

Arrow reads a block in which every line is one full row. Any other block goes to Python's `csv`,
which is far slower but shows each row whole, so that an empty or broken one can be told and named.
"""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial, reduce
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from tpfp._cli.columns import likeness_to_header, numbered
from tpfp._cli.files.quoting import RowSplitter
from tpfp._cli.files.source import HEADER_ROWS, PEEK_ROWS, Page, Source, page_of
from tpfp._cli.files.text import Block, parsed_ahead
from tpfp._cli.labels import is_number
from tpfp._cli.limits import LINE_LIMIT
from tpfp._cli.messages import InputError, counted, quoted, say
from tpfp._cli.request import Request

_DELIMITERS = ",;\t|"


class _Layout(NamedTuple):
    delimiter: str
    header: list[str]
    rows: range  # the lines of the header


def source(file: str, first: Block, later: Iterator[Block], request: Request) -> Source:
    csv.field_size_limit(LINE_LIMIT)
    if request.no_header:
        layout, body, header_row = _bare_layout(first), first, None
    else:
        layout = max(_layouts(first), key=lambda one: likeness_to_header(one.header, request))
        body = Block(first.data.split(b"\n", layout.rows[-1])[-1], first.rows[layout.rows[-1] :])
        header_row = layout.rows[0]
    if has_row_names := not request.no_header and _has_row_names(layout, body):
        layout = layout._replace(header=["", *layout.header])
    splitter = partial(RowSplitter, file, layout.delimiter, len(layout.header))

    def page_from(rows: Iterable[tuple[int, list[str]]], positions: list[int]) -> Page:
        header = layout.header
        return page_of((row, _chosen(file, row, cells, header, positions)) for row, cells in rows)

    def read(positions: list[int]) -> Iterator[Page]:
        if has_row_names:
            say(f"{file}: the header is one name short, so took the first column for row names.")
        parsed = parsed_ahead(partial(_parse_regular, layout, positions), chain([body], later))
        slowly, following = splitter(), (block for block, _ in parsed)
        for block, page in parsed:
            yield page or page_from(slowly.rows(block, following), positions)
        for doubt in slowly.doubts.values():
            say(doubt)

    def peek(positions: list[int]) -> Page:
        rows = islice(splitter().rows(body, iter(())), PEEK_ROWS)
        return _parse_regular(layout, positions, body) or page_from(rows, positions)

    return Source(file, layout.header, read, peek, header_row, layout.delimiter != ";")


def _layouts(block: Block) -> Iterator[_Layout]:
    """Yield each of the first rows as each delimiter would split it."""
    lines = [f"{line}\n" for line in block.lines(HEADER_ROWS)]
    for delimiter in _DELIMITERS:
        reader, row = csv.reader(lines, delimiter=delimiter, skipinitialspace=True), 1
        for cells in reader:
            yield _Layout(delimiter, cells, range(row, reader.line_num + 1))
            row = reader.line_num + 1


def _bare_layout(block: Block) -> _Layout:
    """Without a header, take the delimiter that splits the most rows into as many cells.

    Of equals, a tab wins and a space loses. Then it is the one that leaves the most numbers whole.
    """
    lines = [line for line in block.lines(HEADER_ROWS) if line.strip()]
    rated = []
    for delimiter in f"{_DELIMITERS} ":
        rows = [*csv.reader(lines, delimiter=delimiter, skipinitialspace=True)]
        widths = Counter(len(cells) for cells in rows if len(cells) > 1)
        width, alike = widths.most_common(1)[0] if widths else (1, 0)
        numbers = sum(is_number(cell) for cells in rows for cell in cells[:HEADER_ROWS])
        rated.append((alike, delimiter == "\t", delimiter != " ", numbers, delimiter, width))
    *_, delimiter, width = max(rated)
    return _Layout(delimiter, numbered(width), range(0))


def _has_row_names(layout: _Layout, body: Block) -> bool:
    """Tell whether every row begins with a name of its own that has no heading, as R writes."""
    lines = body.lines(HEADER_ROWS)
    rows = [*filter(None, csv.reader(lines, delimiter=layout.delimiter, skipinitialspace=True))]
    if len(rows) > 1 and len(body.rows) > len(lines):
        rows.pop()  # it may go on in the next line
    if {*map(len, rows)} != {len(layout.header) + 1} or not any(row[-1].strip() for row in rows):
        return False
    # A bare decimal comma makes one cell too many as well.
    if layout.delimiter == "," and not re.search(r'(?m)^"[^"]*",|\d\.\d', "\n".join(lines)):
        return False
    return len({row[0] for row in rows} - {""}) == len(rows)


def _parse_regular(layout: _Layout, positions: list[int], block: Block) -> Page | None:
    if block.data.isspace():
        return Page([], [], len(block.rows))
    if len(block.data) < len(block.rows) * len(layout.header):
        return None  # Arrow would first fill out every empty line to the header's width
    data, names = block.data, [str(i) for i in range(len(layout.header))]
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
            pyarrow.csv.ParseOptions(delimiter=layout.delimiter, ignore_empty_lines=False),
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
