"""A stretch of one column, which knows where each of its cells came from."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from tpfp._cli.messages import InputError, quoted
from tpfp._runtime.arrays import Array

# What R, pandas, databases and spreadsheets write for a missing value, in lower case.
MISSING_WORDS = (
    "", "nan", "na", "n/a", "<na>", "null", "\\n", "#n/a", "#div/0!", "#value!", "#ref!", "#num!",
    "#name?", "#null!",
)  # fmt: skip


class Stretch(NamedTuple):
    file: str
    column: str
    rows: Sequence[int]
    values: pa.Array

    def place(self, index: int) -> str:
        return f"{self.file}, row {self.rows[index]}, column {quoted(self.column)}"

    def error(self, index: int, problem: str) -> InputError:
        return InputError(f"{self.place(index)}: {problem}")

    def refuse(self, wrong: Array | pa.Array, problem: str) -> None:
        """Raise an error for the first cell that is `wrong`, with its value before the problem."""
        if (index := first(wrong)) is not None:
            raise self.error(index, f"{quoted(self.values[index].as_py())} {problem}")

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
            raise self.error(0, f"a cell must hold one value, not {values.type}.") from None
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


def first(marks: Array | pa.Array) -> int | None:
    """Return the index of the first mark that is true."""
    if isinstance(marks, pa.Array):
        marks = marks.fill_null(False).to_numpy(zero_copy_only=False)
    return int(marks.argmax()) if marks.any() else None
