"""Columns in which nearly every cell may differ: ids, queries and clusters."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tpfp._cli.limits import NAME_LIMIT
from tpfp._cli.stretch import Stretch
from tpfp._inputs.exact import FLOAT64_INTEGERS
from tpfp._runtime.arrays import Array

_WHOLE = r"^(?:\+|(-))?0*(\d+)(?:[.,]0*)?$"
_WITH_EXPONENT = r"^-?\d(\.\d+)?[eE]\+\d\d$"  # R writes 100000 as 1e+05


class Keys:
    """Keeps one column's text from all files, and numbers it in one pass at the end."""

    def __init__(self) -> None:
        self._chunks: list[pa.Array] = []
        self._count = 0

    def add(self, cells: Stretch) -> tuple[Array, Array]:
        """Return where each cell is kept, and which cells are empty."""
        cells.refuse_longer_than(NAME_LIMIT)
        self._chunks.append(text := _as_text(cells.values))
        self._count += len(text)
        return np.arange(self._count - len(text), self._count), _flags(pc.equal(text, ""))

    def text(self, kept_at: int) -> str:
        return str(pa.chunked_array(self._chunks)[kept_at].as_py())

    def codes(self, as_numbers: bool = False) -> Array:
        """Return a number for each cell kept. `as_numbers` gives 007, 7 and 7.0 the same one."""
        chunks = map(_without_padding, self._chunks) if as_numbers else self._chunks
        encoded = pa.chunked_array(chunks).cast(pa.large_string()).dictionary_encode()
        return np.concatenate([chunk.indices.to_numpy() for chunk in encoded.chunks])


def _as_text(values: pa.Array) -> pa.Array:
    if values.type == pa.string():
        return pc.utf8_trim_whitespace(values).fill_null("")
    if pa.types.is_floating(values.type):
        text = pc.if_else(pc.is_nan(values), None, values.cast(pa.string()))
        return pc.coalesce(_digits(values), text).fill_null("")
    return values.cast(pa.string()).fill_null("")


def _digits(numbers: pa.Array) -> pa.Array:
    """Spell out each whole number that is too small to have been rounded; null for the rest."""
    numbers = numbers.cast(pa.float64())
    exact = pc.less(pc.abs(numbers), float(FLOAT64_INTEGERS))
    whole = pc.and_(exact, pc.equal(numbers, pc.floor(numbers)))
    return pc.if_else(whole, numbers, None).cast(pa.int64()).cast(pa.string())


def _without_padding(text: pa.Array) -> pa.Array:
    powers = pc.if_else(pc.match_substring_regex(text, _WITH_EXPONENT), text, None)
    return pc.coalesce(_digits(powers), pc.replace_substring_regex(text, _WHOLE, r"\1\2"))


def _flags(marks: pa.Array) -> Array:
    flags: Array = marks.to_numpy(zero_copy_only=False)
    return flags
