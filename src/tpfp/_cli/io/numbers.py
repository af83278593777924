"""Read scores and weights as people write them: 0.5, 0,5, 50% or 1 234.5."""

from contextlib import suppress
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tpfp._cli.io.source import (
    MISSING_NUMBER,
    MISSING_WORDS,
    SPREADSHEET_ERROR,
    WRAPPED_NUMBER,
    ColumnChunk,
    first,
)
from tpfp._cli.messages import InputError, quoted
from tpfp._cli.options import NUMBER_LIMIT
from tpfp._inputs.exact import FLOAT64_INTEGERS, narrowest_exact
from tpfp._runtime.arrays import Array

_OTHER_MARK = {".": ",", ",": "."}
_SPACES = " \N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}"
_AMBIGUOUS = "is ambiguous, as its mark may set off thousands. Pass --decimal . or --decimal ,"


class NumberReader:
    """Reads the numbers of one file, all of which must have the same decimal mark."""

    def __init__(self, decimal: str | None, expects_point: bool) -> None:
        self._mark = decimal
        self._mark_is_given = decimal is not None
        self._expects_point = expects_point
        self._reason = "as --decimal says"

    def read(self, columns: list[ColumnChunk]) -> list[tuple[Array, Array]]:
        """Return each column's numbers, and which of them are missing."""
        for cells in columns:
            cells.refuse_longer_than(NUMBER_LIMIT)
        if self._mark is None:
            self._find_mark([cells for cells in columns if cells.values.type == pa.string()])
        return [self._numbers(cells) for cells in columns]

    def read_one(self, cells: ColumnChunk) -> tuple[Array, Array]:
        return self.read([cells.plain()])[0]

    def _find_mark(self, columns: list[ColumnChunk]) -> None:
        """Take the decimal mark from the first number that is valid with only one of the two."""
        ambiguous = []
        for cells in columns:
            if first(pc.match_substring_regex(cells.values, "[.,]")) is None:
                continue
            text = _normalized(cells.values)
            point, comma = _fits(text, "."), _fits(text, ",")
            if (index := first(pc.xor(point, comma))) is not None:
                self._take_mark("." if point[index].as_py() else ",", cells, index)
                return
            ambiguous.append((cells, text, point))
        for cells, text, valid in ambiguous:
            if (index := first(pc.and_(valid, pc.match_substring(text, ".")))) is not None:
                if not self._expects_point:
                    raise cells.error(index, f"{quoted(text[index])} {_AMBIGUOUS}")
                self._take_mark(".", cells, index)

    def _take_mark(self, mark: str, cells: ColumnChunk, index: int) -> None:
        self._mark = mark
        self._reason = f"as in {quoted(cells.values[index])} in row {cells.rows[index]}"

    def _numbers(self, cells: ColumnChunk) -> tuple[Array, Array]:
        values = cells.values
        if values.type != pa.string():
            return _with_missing(values)
        if self._mark != ",":
            with suppress(pa.ArrowInvalid):  # most files need no tidying, which is far slower
                return _parsed(values)
        return _parsed(self._in_standard_form(cells))

    def _in_standard_form(self, cells: ColumnChunk) -> pa.Array:
        text = _normalized(cells.values)
        mark = self._mark or "."
        other = _OTHER_MARK[mark]
        if (index := first(pc.invert(_fits(text, mark)))) is not None:
            raise self._not_a_number(cells, index, _fits(text, other)[index].as_py())
        if (
            not self._mark_is_given
            and first(grouped := pc.match_substring(text, other)) is not None
        ):
            cells.refuse(pc.and_(grouped, _fits(text, other)), _AMBIGUOUS)
        text = pc.replace_substring_regex(text, f"^[+]|['{_SPACES}{other}]", "")
        text = pc.replace_substring(text, mark, ".")
        if first(percent := pc.ends_with(text, "%")) is not None:
            text = pc.replace_substring(text, "%", "e-2")  # dividing would round a second time
            bare = pc.and_not(pc.greater(pc.abs(text.cast(pa.float64())), 1), percent)
            cells.refuse(bare, "stands among percentages without a % sign.")
        return text

    def _not_a_number(self, cells: ColumnChunk, index: int, fits_other_mark: bool) -> InputError:
        problem = "is not a number."
        if fits_other_mark:
            problem = f"is not a number with the decimal mark '{self._mark}', {self._reason}."
        return cells.error(index, f"{quoted(cells.values[index])} {problem}")


def _normalized(values: pa.Array) -> pa.Array:
    """Return the text trimmed and in lower case, with null for a missing value."""
    if not pc.all(pc.string_is_ascii(values)).as_py():
        # Only full-width forms are normalised: a superscript would become another digit.
        wide = pc.match_substring_regex(values, r"^[ -~\x{ff01}-\x{ff5e}]+$")
        values = pc.if_else(wide, pc.utf8_normalize(values, "NFKC"), values)
        values = pc.replace_substring(values, "\N{MINUS SIGN}", "-")
    text = pc.utf8_trim_whitespace(values)
    if first(pc.starts_with(text, "#")) is not None:
        text = pc.if_else(pc.match_substring_regex(text, f"(?i){SPREADSHEET_ERROR}"), None, text)
    if first(pc.or_(pc.ends_with(text, "]"), pc.ends_with(text, ")"))) is not None:
        text = pc.replace_substring_regex(text, WRAPPED_NUMBER, r"\1")
    text = pc.ascii_lower(text)
    return pc.if_else(
        pc.is_in(text, pa.array([*MISSING_WORDS, "none", MISSING_NUMBER])), None, text
    )


def _fits(text: pa.Array, mark: str) -> pa.Array:
    """Tell which cells are numbers if `mark` is the decimal mark."""
    plain = rf"(\d+[{mark}]?\d*|[{mark}]\d+)(e[+-]?\d+|[{_SPACES}]?%)?"
    grouped = rf"[1-9]\d{{0,2}}(['{_SPACES}{_OTHER_MARK[mark]}]\d{{3}})+([{mark}]\d*)?"
    return pc.match_substring_regex(text, f"^[+-]?({plain}|{grouped}|inf|infinity)$")


def _parsed(text: pa.Array) -> tuple[Array, Array]:
    """Return float64 numbers, unless that would round whole ones."""
    numbers, missing = _with_missing(text.cast(pa.float64()))
    huge = np.flatnonzero(np.abs(numbers) >= FLOAT64_INTEGERS)
    if not len(huge):
        return numbers, missing
    whole = huge[pc.match_substring_regex(text.take(huge), r"^[+-]?\d+$").to_numpy(False)]
    if not len(whole):
        return numbers, missing
    with suppress(pa.ArrowInvalid):
        return _with_missing(text.cast(pa.int64()))
    exact = np.where(missing, 0, numbers).astype(object)
    exact[whole] = [int(Decimal(digits)) for digits in text.take(whole).to_pylist()]
    return narrowest_exact(exact, set(map(type, exact))), missing


def _with_missing(values: pa.Array) -> tuple[Array, Array]:
    if pa.types.is_floating(values.type):
        numbers = values.to_numpy(zero_copy_only=False)
        return numbers, np.isnan(numbers)
    if pa.types.is_boolean(values.type):
        values = values.cast(pa.int8())
    return values.fill_null(0).to_numpy(), values.is_null().to_numpy(zero_copy_only=False)
