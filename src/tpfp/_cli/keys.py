"""Columns in which nearly every cell may differ: ids, queries and clusters."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tpfp._cli.limits import NAME_LIMIT
from tpfp._cli.stretch import Stretch
from tpfp._inputs.exact import FLOAT64_INTEGERS
from tpfp._runtime.arrays import Array

_BUCKETS = 64
_WHOLE = r"^(?:\+|(-))?0*(\d+)(?:[.,]0*)?$"
_WITH_EXPONENT = r"^-?\d(\.\d+)?[eE]\+\d\d$"  # R writes 100000 as 1e+05


class Keys:
    """Keeps one column's text from all files, and numbers it at the end.

    One hash table for millions of ids would miss the cache at every row. So each page is kept in
    buckets by a checksum, and each bucket is numbered alone.
    """

    def __init__(self) -> None:
        self._pages: list[pa.Array] = []
        self._edges: list[list[int]] = []  # of each page's buckets
        self._starts = [0]

    def add(self, cells: Stretch) -> tuple[Array, Array]:
        """Return where each cell is kept, and which cells are empty."""
        cells.refuse_longer_than(NAME_LIMIT)
        text = _as_text(cells.values)
        return self._keep(text), pc.equal(text, "").to_numpy(zero_copy_only=False)

    def text(self, kept_at: int) -> str:
        return str(pa.chunked_array(self._pages)[kept_at].as_py())

    def codes(self, as_numbers: bool = False) -> Array:
        """Return a number for each cell kept. `as_numbers` gives 007, 7 and 7.0 the same one."""
        if as_numbers:
            respelt = Keys()
            kept_at = np.concatenate([respelt._keep(_without_padding(one)) for one in self._pages])
            return respelt.codes().take(kept_at)
        codes, count = np.empty(self._starts[-1], np.int32), 0
        for bucket in range(_BUCKETS):
            spans = [
                (page[edges[bucket] : edges[bucket + 1]], start + edges[bucket])
                for page, edges, start in zip(self._pages, self._edges, self._starts, strict=False)
                if edges[bucket] < edges[bucket + 1]
            ]
            if spans:
                texts, starts = zip(*spans, strict=True)
                encoded = pa.chunked_array(texts).dictionary_encode()
                for chunk, start in zip(encoded.chunks, starts, strict=True):
                    codes[start : start + len(chunk)] = chunk.indices.to_numpy() + count
                count += len(encoded.chunk(0).dictionary)
        return codes

    def _keep(self, text: pa.Array) -> Array:
        order = np.argsort(buckets := _checksums(text) % _BUCKETS, kind="stable")
        self._pages.append(text.take(order))
        self._edges.append([0, *np.bincount(buckets, minlength=_BUCKETS).cumsum().tolist()])
        self._starts.append(self._starts[-1] + len(text))
        kept_at = np.empty(len(text), np.intp)
        kept_at[order] = np.arange(*self._starts[-2:])
        return kept_at


def _checksums(text: pa.Array) -> Array:
    ends = np.frombuffer(text.buffers()[1], np.int32, len(text) + 1, 4 * text.offset)
    letters = np.append(np.frombuffer(text.buffers()[2], np.uint8, ends[-1]), np.uint8(0))
    sums = np.add.reduceat(letters * (letters >> 1), ends[:-1], dtype=np.uint8)
    return np.where(np.diff(ends), sums, np.uint8(0))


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
