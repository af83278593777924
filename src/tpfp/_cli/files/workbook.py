"""Excel's xlsx."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import Any, NamedTuple

from tpfp._cli.columns import folded, likeness_to_header
from tpfp._cli.files.source import HEADER_ROWS, Page, Source, is_empty, mention_header, page_of
from tpfp._cli.messages import InputError, listed, quoted
from tpfp._cli.request import Request
from tpfp._inputs.extras import needs_extra

BATCH_ROWS = 10_000


class _Header(NamedTuple):
    likeness: tuple[int, int]
    sheet: Any
    row: int
    names: list[str]


def table(file: str, stream: Any, request: Request) -> Source:
    with needs_extra("cli"):
        import openpyxl  # slow to import, and most files do not need it

    with _reading(file):
        sheets = openpyxl.load_workbook(stream, read_only=True, data_only=True).worksheets
        headers = [_find_header(sheet, request) for sheet in sheets]
    header = _choose_sheet(file, headers, request.sheet)
    where = f"{file}, sheet {quoted(header.sheet.title)}"

    def read(positions: list[int]) -> Iterator[Page]:
        mention_header(where, header.row)
        rows = header.sheet.iter_rows(min_row=header.row + 1, values_only=True)
        records = (
            (row, _chosen(cells, positions)) for row, cells in enumerate(rows, header.row + 1)
        )
        while True:
            with _reading(file):
                batch = page_of(islice(records, BATCH_ROWS))
            if not (batch.rows or batch.empty_rows):
                return
            yield batch

    return Source(where, header.names, read)


@contextmanager
def _reading(file: str) -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):  # about styles and such
            yield
    except Exception as error:  # openpyxl passes on whatever its XML and its lookups raise
        raise InputError(f"{file}: it cannot be read as an xlsx workbook ({error}).") from None


def _find_header(sheet: Any, request: Request) -> _Header:
    sheet.reset_dimensions()  # some programs record too small a size, which would hide rows
    rows = [*sheet.iter_rows(max_row=HEADER_ROWS, values_only=True)] or [()]
    texts = (["" if cell is None else str(cell) for cell in cells] for cells in rows)
    candidates = (
        _Header(likeness_to_header(names, request), sheet, row, names)
        for row, names in enumerate(texts, 1)
    )
    return max(candidates, key=lambda header: header.likeness)


def _choose_sheet(file: str, headers: list[_Header], named: str | None) -> _Header:
    """Take the sheet named, else the only one that has the columns."""
    titles = [header.sheet.title for header in headers]
    if named is not None:
        if folded(named) not in (known := [*map(folded, titles)]):
            raise InputError(
                f"{file}: there is no sheet {quoted(named)}. The sheets are {listed(titles, 100)}."
            )
        return headers[known.index(folded(named))]
    best = max(headers, key=lambda header: header.likeness)
    rivals = [header.sheet.title for header in headers if header.likeness[0] == best.likeness[0]]
    if best.likeness[0] and len(rivals) > 1:
        raise InputError(f"{file}: the sheets {listed(rivals)} all have the columns. Pass --sheet.")
    return best


def _chosen(cells: Sequence[Any], positions: list[int]) -> list[Any] | None:
    return None if is_empty(cells) else [cells[at] if at < len(cells) else None for at in positions]
