"""What every format is read into: a header, and pages of cells that know where they came from."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any, NamedTuple, Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tpfp._cli.messages import InputError, quoted
from tpfp._runtime.arrays import Array

# The largest input that the command takes. Each limit is above real use, and in docs/cli.md.
LINE_LIMIT = 16_000_000  # characters
QUOTED_LINES_LIMIT = 1_000_000  # how far a closing quote is looked for
COLUMN_LIMIT = 1_000_000
NAME_LIMIT = 32_767  # characters of a class or a group: all that a cell of Excel holds
PATH_LIMIT = 200  # characters in the dotted name of an object whose keys become columns
SPARSE_LIMIT = 1_000  # scores in a sparse vector
EMPTY_ROW_LIMIT = 2_000_000
EMPTY_RATIO_LIMIT = 10  # empty rows per other row; a file is refused when it passes both limits
SHEET_ROW_LIMIT = 1_048_576  # Excel's own
PART_LIMIT = 16_000_000  # bytes in one part of a workbook
PACKING_LIMIT = 200  # that part's compression ratio; it is refused when it passes both limits

HEADER_ROWS = 100  # how far down the header is looked for
PEEK_ROWS = 10_000
# What R, pandas, databases and spreadsheets write for a missing value, in lower case.
MISSING_WORDS = "", "nan", "na", "n/a", "<na>", "null", "\\n", "#n/a", "#getting_data"
MISSING_NUMBER = "."  # as SAS and Stata write it
# These two patterns serve both Python and Arrow.
SPREADSHEET_ERROR = "^#(DIV/0|[A-Z]{3,})[!?]$"  # such as #VALUE!, #NAME? and #SPILL!
# One number as Python prints an array or a tensor of it: [0.9], tensor([0.9]) or np.float32(0.9).
WRAPPED_NUMBER = r"^(?:(?:tensor|np\.float\d\d)\(\[*|\[+) *([-+.\deE]+|nan|-?inf) *[\])]+$"
# Spark ML's vector. A dense one has only its values.
SPARK_VECTOR = pa.struct(
    {"size": pa.int64(), "indices": pa.list_(pa.int64()), "values": pa.list_(pa.float64())}
)
LIST_ADVICE = "For a score per class, pass --class-scores."

KeyPath = tuple[str, ...]  # the keys that lead to a nested value


class Page(NamedTuple):
    """Consecutive rows of a file, with their cells as the file has them."""

    columns: list[pa.Array]
    rows: Sequence[int]  # each row's number, as an editor or a spreadsheet shows it
    empty_rows: int = 0  # how many were left out for having nothing in any cell


class TableSource(NamedTuple):
    """An open file. `read` and `peek` take the positions of the columns wanted."""

    file: str
    header: list[str]
    read: Callable[[list[int]], Iterator[Page]]  # may be called only once
    peek: Callable[[list[int]], Page]  # the first rows, with no messages; call it before `read`
    header_row: int | None = None  # the header's row number, in formats where it is a row
    expects_point: bool = True  # whether 1.234 is a fraction when nothing else tells


def page_of(records: Iterable[tuple[int, Sequence[Any] | None]]) -> Page:
    """Gather numbered rows of Python values, in which None stands for an empty row."""
    filled = {}
    empty_rows = 0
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


class RowNumbers(Protocol):
    def __getitem__(self, index: int, /) -> int: ...


class ColumnChunk(NamedTuple):
    """One column of a page, which can name the file, row and column of any cell."""

    file: str
    column: str
    rows: RowNumbers
    values: pa.Array

    def place(self, index: int) -> str:
        return f"{self.file}, row {self.rows[index]}, column {quoted(self.column)}"

    def error(self, index: int, problem: str) -> InputError:
        return InputError(f"{self.place(index)}: {problem}")

    def refuse(self, wrong: Array | pa.Array, problem: str) -> None:
        """Raise an error for the first cell that is `wrong`, with its value before the problem."""
        if (index := first(wrong)) is not None:
            raise self.error(index, f"{quoted(self.values[index].as_py())} {problem}")

    def refuse_longer_than(self, limit: int) -> None:
        values = self.values
        if values.type != pa.string():
            return
        if np.diff(offsets_of(values)).max(initial=0) > limit:  # bytes are far quicker to count
            too_long = pc.greater(pc.utf8_length(values), limit)
            self.refuse(too_long, f"is over the limit of {limit:,} characters.")

    def plain(self) -> "ColumnChunk":
        """Return the cells as integers, floats, booleans or valid text, whatever type they had."""
        values = self.values
        if pa.types.is_dictionary(values.type):
            values = values.dictionary_decode()
        if pa.types.is_float16(values.type):
            values = values.cast(pa.float32())
        kinds = pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean
        if any(is_kind(values.type) for is_kind in kinds):
            return self._replace(values=values)
        try:
            return self._replace(values=values.cast(pa.string()))
        except pa.ArrowNotImplementedError:
            kind = values.type
            hint = ""
            if is_list(kind) or is_vector(kind):
                hint = f" {LIST_ADVICE}"
            elif pa.types.is_struct(kind):
                hint = f" {object_advice(self.column, kind.names)}"
            raise self.error(0, f"a cell must hold one value, not {kind}.{hint}") from None
        except pa.ArrowInvalid:
            texts = values.fill_null(b"").to_pylist()
            index = first(
                np.array([text.decode(errors="ignore").encode() != text for text in texts])
            )
            raise self.error(
                index or 0,
                "the encoding of this text cannot be told. Pass --encoding, such as gb18030 or "
                "cp1252.",
            ) from None


def is_list(kind: pa.DataType) -> bool:
    return isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def is_vector(kind: pa.DataType) -> bool:
    return pa.types.is_struct(kind) and {*SPARK_VECTOR.names} <= {*kind.names}


def object_advice(column: str, keys: Sequence[str]) -> str:
    if not keys:
        return ""
    return (
        f"Name one of its keys, as in {quoted(f'{column}.{keys[0]}')}, or give --class-scores "
        f"{quoted(f'{column}.*')}."
    )


def at_path(columns: pa.RecordBatch | pa.Table, path: Sequence[str]) -> pa.Array:
    """Return a column, or a field of it at any depth."""
    column = columns.column(path[0])
    return pc.struct_field(column, [*path[1:]]) if path[1:] else column


def by_dotted_name(paths: Iterable[KeyPath]) -> dict[str, KeyPath]:
    """Name nested keys as in "output.score". A key that is spelt so itself wins."""
    named: dict[str, KeyPath] = {}
    for path in paths:
        name = ".".join(path)
        named[name] = min(named.get(name, path), path, key=len)
    return named


def may_descend(path: KeyPath) -> bool:
    return sum(map(len, path)) + len(path) - 1 <= PATH_LIMIT


def offsets_of(text: pa.Array) -> Array:
    """Return where each string starts among the array's bytes, and where the last one ends."""
    return np.frombuffer(text.buffers()[1], np.int32, len(text) + 1, 4 * text.offset)


def first(marks: Array | pa.Array) -> int | None:
    """Return the index of the first mark that is true."""
    if isinstance(marks, pa.Array):
        marks = marks.fill_null(False).to_numpy(zero_copy_only=False)
    return int(marks.argmax()) if marks.any() else None
