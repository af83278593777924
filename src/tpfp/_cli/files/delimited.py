"""CSV and TSV.

Arrow reads a block in which every line is one full row. Any other block goes to Python's `csv`,
which is far slower but shows each row whole, so that an empty or broken one can be told and named.
"""

import csv
from collections import deque
from collections.abc import Iterator
from functools import partial, reduce
from itertools import chain
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from tpfp._cli.columns import likeness_to_header
from tpfp._cli.files.source import HEADER_ROWS, Page, Source, is_empty, mention_header, page_of
from tpfp._cli.files.text import LINE_LIMIT, Block, parsed_ahead
from tpfp._cli.messages import InputError, counted, quoted
from tpfp._cli.request import Request

_DELIMITERS = ",;\t|"


class _Layout(NamedTuple):
    delimiter: str
    header: list[str]
    rows: range  # the lines of the header


def table(file: str, first: Block, later: Iterator[Block], request: Request) -> Source:
    csv.field_size_limit(LINE_LIMIT)
    layout = max(_layouts(first), key=lambda layout: likeness_to_header(layout.header, request))
    body = Block(first.data.split(b"\n", layout.rows[-1])[-1], first.rows[layout.rows[-1] :])

    def read(positions: list[int]) -> Iterator[Page]:
        mention_header(file, layout.rows[0])
        parsed = parsed_ahead(partial(_parse_regular, layout, positions), chain([body], later))
        for block, batch in parsed:
            if batch is None:
                records = _records(file, layout.delimiter, block, (block for block, _ in parsed))
                batch = page_of(
                    (row, _chosen(file, row, cells, layout.header, positions))
                    for row, cells in records
                )
            yield batch

    return Source(file, layout.header, read, expects_point=layout.delimiter != ";")


def _layouts(block: Block) -> Iterator[_Layout]:
    """Yield each of the first rows as each delimiter would split it."""
    lines = [f"{line}\n" for line in block.lines(HEADER_ROWS)]
    for delimiter in _DELIMITERS:
        reader, row = csv.reader(lines, delimiter=delimiter, skipinitialspace=True), 1
        for cells in reader:
            yield _Layout(delimiter, cells, range(row, reader.line_num + 1))
            row = reader.line_num + 1


def _parse_regular(layout: _Layout, positions: list[int], block: Block) -> Page | None:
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


def _records(
    file: str, delimiter: str, block: Block, later: Iterator[Block]
) -> Iterator[tuple[int, list[str]]]:
    """Yield the block's rows with their numbers, going on into later blocks if a quote does."""
    waiting, taken, row = deque(block.lines()), [], block.rows.start

    def lines() -> Iterator[str]:
        while True:
            if not waiting:
                if (following := next(later, None)) is None:
                    raise csv.Error
                waiting.extend(following.lines())
            taken.append(waiting.popleft() + "\n")
            yield taken[-1]

    split = partial(csv.reader, delimiter=delimiter, skipinitialspace=True)
    reader = split(lines())
    while waiting:
        try:
            cells = next(reader)
            if len(taken) > 1:  # a stray quote would swallow rows, so here quotes must be exact
                next(split(taken, strict=True))
        except csv.Error:
            raise InputError(f"{file}, row {row}: a quote opens here and is not closed.") from None
        yield row, cells
        row += len(taken)
        taken.clear()


def _chosen(
    file: str, row: int, cells: list[str], header: list[str], positions: list[int]
) -> list[str | None] | None:
    if is_empty(cells):
        return None
    if len(cells) != len(header):
        short = len(cells) < len(header)
        column = quoted(header[len(cells)].strip()) if short else len(header) + 1
        hint = "" if short else " A value that holds the separator must be in quotes."
        raise InputError(
            f"{file}, row {row}, column {column}: the row has {counted(len(cells), 'cell')}, "
            f"but the header has {len(header):,}.{hint}"
        )
    return [cells[at] or None for at in positions]
