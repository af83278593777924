"""What openpyxl leaves out when it streams a sheet's values: merged cells, and formulas."""

import re
from collections import defaultdict
from typing import NamedTuple
from xml.etree.ElementTree import Element, iterparse
from zipfile import ZipFile

_CHUNK_BYTES, _OVERLAP_BYTES = 1 << 20, 32
_FORMULA_OR_MERGE = re.compile(rb"[<:](f[\s/>]|mergeCell\s)")
_TO_RECALCULATE = re.compile(rb'fullCalcOnLoad="(1|true)"')


class Markup(NamedTuple):
    """Rows count from 1 and columns from 0."""

    merged_down: dict[tuple[int, int], int]  # from a range's first row and column to its last row
    uncalculated: dict[int, list[int]]  # by column, the rows of formulas with no stored value


def read_markup(archive: ZipFile, sheet_part: str) -> Markup:
    from openpyxl.utils.cell import coordinate_to_tuple

    markup = Markup({}, defaultdict(list))
    if not _holds(archive, sheet_part, _FORMULA_OR_MERGE):  # far quicker than parsing it twice
        return markup
    zeros, calculated, row = defaultdict(list), set(), 0
    with archive.open(sheet_part) as stream:
        for _, element in iterparse(stream):
            if element.tag.endswith("}mergeCell"):
                corners = [*map(coordinate_to_tuple, element.attrib["ref"].split(":"))]
                markup.merged_down[corners[0][0], corners[0][1] - 1] = corners[-1][0]
            elif element.tag.endswith("}row"):
                row, at = int(float(element.get("r", row + 1))), -1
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
