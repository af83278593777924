"""What every reader returns."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any, NamedTuple

import pyarrow as pa

HEADER_ROWS = 100  # how far down the header is looked for
PEEK_ROWS = 10_000


class Page(NamedTuple):
    columns: list[pa.Array]
    rows: Sequence[int]  # each row's number, as an editor or a spreadsheet shows it
    empty_rows: int = 0  # how many were left out for having nothing in any cell


class Source(NamedTuple):
    """`read` and `peek` take the positions of the columns wanted."""

    file: str
    header: list[str]
    read: Callable[[list[int]], Iterator[Page]]  # once
    peek: Callable[[list[int]], Page]  # some of the first rows, in silence, before `read`
    header_row: int | None = None  # where the header is a row like any other
    expects_point: bool = True  # whether 1.234 is a fraction when nothing else tells


def page_of(records: Iterable[tuple[int, Sequence[Any] | None]]) -> Page:
    """Gather numbered rows of Python values, in which None stands for an empty row."""
    filled, empty_rows = {}, 0
    for row, cells in records:
        if cells is None:
            empty_rows += 1
        else:
            filled[row] = cells
    columns = [_column(values) for values in zip(*filled.values(), strict=True)]
    return Page(columns, [*filled], empty_rows)


def _column(values: Sequence[Any]) -> pa.Array:
    kinds = set(map(type, values)) - {type(None)}
    if kinds <= {int, float} or kinds == {bool}:
        with suppress(pa.ArrowInvalid, OverflowError):  # an integer that would be rounded
            return pa.array(values, pa.float64() if float in kinds else None)
    return pa.array(map(_as_text, values), pa.binary())


def _as_text(value: Any) -> bytes | None:
    if isinstance(value, float) and (number := Decimal(repr(value))).is_finite():
        # Without a decimal mark, it reads the same whichever mark the text cells have.
        sign, digits, exponent = number.as_tuple()
        marked = f"{'-' * sign}{''.join(map(str, digits))}e{exponent}"
        value = int(value) if value.is_integer() else marked
    # Undecodable bytes stay invalid, and are refused only if their column is read.
    return None if value is None else str(value).encode(errors="surrogatepass")
