"""Excel's xlsx."""

import re
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element, iterparse
from zipfile import ZipFile

from tpfp._cli.io.header import folded, header_score, numbered
from tpfp._cli.io.source import (
    HEADER_ROWS,
    PACKING_LIMIT,
    PART_LIMIT,
    SHEET_ROW_LIMIT,
    Page,
    TableSource,
    page_of,
)
from tpfp._cli.messages import InputError, listed, quoted
from tpfp._cli.options import Request
from tpfp._inputs.messages import needs_extra

PAGE_ROWS = 10_000
_PEEK_ROWS = 1_000
_CHUNK_BYTES = 1 << 20
_OVERLAP_BYTES = 32
_FORMULA_OR_MERGE = re.compile(rb"[<:](f[\s/>]|mergeCell\s)")
_TO_RECALCULATE = re.compile(rb'fullCalcOnLoad="(1|true)"')


class _Markup(NamedTuple):
    """What openpyxl leaves out when it streams a sheet. Rows count from 1, columns from 0."""

    merged_down: dict[tuple[int, int], int]  # from a range's first row and column to its last row
    uncalculated: dict[int, list[int]]  # by column, the rows of formulas with no stored value


class _Header(NamedTuple):
    score: tuple[int, int]
    sheet: Any
    row: int  # 0 if there is none
    names: list[str]


def open_workbook(file: str, stream: Any, archive: ZipFile, request: Request) -> TableSource:
    with needs_extra("cli"):
        import openpyxl  # slow to import, and most files do not need it

    _refuse_zip_bomb(file, archive)
    with _reading(file):
        sheets = openpyxl.load_workbook(stream, read_only=True, data_only=True).worksheets
        headers = [_find_header(sheet, request) for sheet in sheets]
        header = _choose_sheet(file, headers, request.sheet)
        markup = _read_markup(archive, header.sheet._worksheet_path)  # it has no public name
    where = f"{file}, sheet {quoted(header.sheet.title)}"

    def read(positions: list[int]) -> Iterator[Page]:
        for at in positions:
            if rows := [row for row in markup.uncalculated.get(at, ()) if row > header.row]:
                raise InputError(
                    f"{where}, row {rows[0]}, column {quoted(header.names[at])}: the formula has "
                    "no stored value. Have a spreadsheet program recalculate and save the workbook."
                )
        records = _records(where, header, markup, positions)
        while True:
            with _reading(file):
                page = page_of(islice(records, PAGE_ROWS))
            if not (page.rows or page.empty_rows):
                return
            yield page

    def peek(positions: list[int]) -> Page:
        with _reading(file):
            return page_of(islice(_records(where, header, markup, positions), _PEEK_ROWS))

    return TableSource(where, header.names, read, peek, header.row or None)


def _refuse_zip_bomb(file: str, archive: ZipFile) -> None:
    """openpyxl holds a whole cell in memory, and all shared text, before we see any of it."""
    for part in archive.infolist():
        if part.file_size > max(PART_LIMIT, PACKING_LIMIT * part.compress_size):
            raise InputError(
                f"{file}: its part {quoted(part.filename)} unpacks to {part.file_size:,} bytes, "
                f"over the limit of {PACKING_LIMIT} times its packed size. Save the sheet as CSV."
            )


def _records(
    where: str, header: _Header, markup: _Markup, positions: list[int]
) -> Iterator[tuple[int, list[Any] | None]]:
    """Yield each row's chosen cells. A cell merged down a column counts in each of its rows."""
    merged: dict[int, tuple[int, Any]] = {}  # by column, the last row and the value
    rows = header.sheet.iter_rows(header.row + 1, max_col=len(header.names), values_only=True)
    for row, cells in enumerate(rows, header.row + 1):
        if row > SHEET_ROW_LIMIT:
            raise InputError(f"{where}: it has rows past Excel's limit of {SHEET_ROW_LIMIT:,}.")
        if _is_empty(cells):
            yield row, None
            continue
        chosen = [cells[at] for at in positions]
        for index, at in enumerate(positions if markup.merged_down else ()):
            if last := markup.merged_down.get((row, at)):
                merged[at] = last, chosen[index]
            if at in merged and row <= merged[at][0]:
                chosen[index] = merged[at][1]
        yield row, chosen


@contextmanager
def _reading(file: str) -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):  # about styles and such
            yield
    except (InputError, MemoryError):
        raise
    except Exception as error:  # openpyxl passes on whatever its XML and its lookups raise
        raise InputError(f"{file}: it cannot be read as an xlsx workbook ({error}).") from None


def _find_header(sheet: Any, request: Request) -> _Header:
    sheet.reset_dimensions()  # some programs record too small a size, which would hide rows
    rows = [*sheet.iter_rows(max_row=HEADER_ROWS, values_only=True)] or [()]
    if request.no_header:  # any sheet with cells may then be the one
        is_filled = not all(map(_is_empty, rows))
        return _Header((is_filled, 0), sheet, 0, numbered(max(map(len, rows))))
    texts = (["" if cell is None else str(cell) for cell in cells] for cells in rows)
    candidates = (
        _Header(header_score(names, request), sheet, row, names)
        for row, names in enumerate(texts, 1)
    )
    return max(candidates, key=lambda header: header.score)


def _choose_sheet(file: str, headers: list[_Header], named: str | None) -> _Header:
    """Take the sheet named, else the only one that has the columns."""
    titles = [header.sheet.title for header in headers]
    if named is not None:
        if folded(named) not in (known := [*map(folded, titles)]):
            raise InputError(
                f"{file}: there is no sheet {quoted(named)}. The sheets are {listed(titles, 100)}."
            )
        return headers[known.index(folded(named))]
    best = max(headers, key=lambda header: header.score)
    rivals = [header.sheet.title for header in headers if header.score[0] == best.score[0]]
    if best.score[0] and len(rivals) > 1:
        raise InputError(f"{file}: the sheets {listed(rivals)} all have the columns. Pass --sheet.")
    return best


def _is_empty(cells: Sequence[Any]) -> bool:
    return cells.count(None) == len(cells) or not any(
        cell is not None and str(cell).strip() for cell in cells
    )


def _read_markup(archive: ZipFile, sheet_part: str) -> _Markup:
    from openpyxl.utils.cell import coordinate_to_tuple

    markup = _Markup({}, defaultdict(list))
    if not _holds(archive, sheet_part, _FORMULA_OR_MERGE):  # far quicker than parsing it twice
        return markup
    zeros = defaultdict(list)
    calculated = set()
    row = 0
    with archive.open(sheet_part) as stream:
        for _, element in iterparse(stream):
            if element.tag.endswith("}mergeCell"):
                corners = [*map(coordinate_to_tuple, element.attrib["ref"].split(":"))]
                markup.merged_down[corners[0][0], corners[0][1] - 1] = corners[-1][0]
            elif element.tag.endswith("}row"):
                row = int(float(element.get("r", row + 1)))
                at = -1
                for cell in element:
                    at = coordinate_to_tuple(name)[1] - 1 if (name := cell.get("r")) else at + 1
                    if cell.find("{*}f") is None:
                        continue
                    if (value := _stored_value(cell)) is None:
                        markup.uncalculated[at].append(row)
                    elif value == "0":
                        zeros[at].append(row)
                    else:
                        calculated.add(at)
                element.clear()
    # XlsxWriter stores 0 for every formula, and asks whatever opens the file to recalculate.
    book = "xl/workbook.xml"
    if book in archive.namelist() and _holds(archive, book, _TO_RECALCULATE):
        for at in zeros.keys() - calculated:
            markup.uncalculated[at] += zeros[at]
    return markup


def _stored_value(cell: Element) -> str | None:
    """A formula may well give empty text, but never an empty number."""
    value = cell.findtext("{*}v")
    return value if cell.get("t") == "str" else value or cell.findtext("{*}is/{*}t")


def _holds(archive: ZipFile, part: str, pattern: re.Pattern[bytes]) -> bool:
    chunk = b""
    with archive.open(part) as stream:
        while more := stream.read(_CHUNK_BYTES):
            if pattern.search(chunk := chunk[-_OVERLAP_BYTES:] + more):
                return True
    return False
