"""A stretch of one column, which knows where each of its cells came from."""

from typing import NamedTuple, Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tpfp._cli.messages import InputError, quoted
from tpfp._runtime.arrays import Array

# What R, pandas, databases and spreadsheets write for a missing value, in lower case.
MISSING_WORDS = "", "nan", "na", "n/a", "<na>", "null", "\\n", "#n/a", "#getting_data"
# These two patterns serve both Python and Arrow.
SPREADSHEET_ERROR = "^#(DIV/0|[A-Z]{3,})[!?]$"  # such as #VALUE!, #NAME? and #SPILL!
# One number as Python prints an array or a tensor of it: [0.9], tensor([0.9]) or np.float32(0.9).
WRAPPED_NUMBER = r"^(?:(?:tensor|np\.float\d\d)\(\[*|\[+) *([-+.\deE]+|nan|-?inf) *[\])]+$"


class RowNumbers(Protocol):
    def __getitem__(self, index: int, /) -> int: ...


class Stretch(NamedTuple):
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
        ends = np.frombuffer(values.buffers()[1], np.int32, len(values) + 1, 4 * values.offset)
        if np.diff(ends).max(initial=0) > limit:  # bytes are far quicker to count than characters
            too_long = pc.greater(pc.utf8_length(values), limit)
            self.refuse(too_long, f"is over the limit of {limit:,} characters.")

    def plain(self) -> "Stretch":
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
            hint = " For a score per class, pass --class-scores." * is_list(values.type)
            raise self.error(0, f"a cell must hold one value, not {values.type}.{hint}") from None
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


def first(marks: Array | pa.Array) -> int | None:
    """Return the index of the first mark that is true."""
    if isinstance(marks, pa.Array):
        marks = marks.fill_null(False).to_numpy(zero_copy_only=False)
    return int(marks.argmax()) if marks.any() else None
