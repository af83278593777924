"""Number the cells of a column that has many distinct values, without a Python object for each."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tpfp._cli.io.source import NAME_LIMIT, ColumnChunk, offsets_of
from tpfp._inputs.exact import FLOAT64_INTEGERS
from tpfp._runtime import threads
from tpfp._runtime.arrays import Array, index_dtype

UNSEEN = -2
_CACHED_VALUES = 1 << 20  # Arrow hashes them all again for each page
_BUCKETS = 256  # one for each checksum
_WHOLE = r"^(?:\+|(-))?0*(\d+)(?:[.,]0*)?$"
_WITH_EXPONENT = r"^-?\d(\.\d+)?[eE]\+\d\d$"  # R writes 100000 as 1e+05


class CodeCache:
    """The codes of the values seen so far, which are of one type."""

    def __init__(self) -> None:
        self._values: pa.Array | None = None
        self._codes = np.array([UNSEEN], np.int32)  # which stays last
        # Integers in a narrow range need no hashing, which is ten times as quick.
        self._table: Array | None = None
        self._least = 0

    def find(self, values: pa.Array) -> Array:
        """Return each value's code, or `UNSEEN`."""
        if self._values is None:
            return np.full(len(values), UNSEEN, np.int32)
        if self._table is not None and (numbers := _as_integers(values)) is not None:
            # A difference that wraps around is still outside the table.
            places = numbers.astype(np.int64)
            places -= self._least - 1
            return np.asarray(self._table.take(places, mode="clip"))
        places = pc.index_in(values, self._values).fill_null(-1).to_numpy()
        return np.asarray(self._codes.take(places))

    def add(self, values: pa.Array, codes: Array) -> None:
        if len(self._codes) > _CACHED_VALUES:
            return
        self._values = values if self._values is None else pa.concat_arrays([self._values, values])
        self._codes = np.concatenate([self._codes[:-1], codes, self._codes[-1:]])
        self._table = None
        if (numbers := _as_integers(self._values.drop_null())) is None:
            return
        least, most = int(numbers.min()), int(numbers.max())
        if most - least < _CACHED_VALUES and max(-least, most) < FLOAT64_INTEGERS:
            is_present = self._values.is_valid().to_numpy(zero_copy_only=False)
            self._least = least
            self._table = np.full(most - least + 3, UNSEEN, np.int32)
            self._table[numbers.astype(np.int64) - least + 1] = self._codes[:-1][is_present]


def _as_integers(values: pa.Array) -> Array | None:
    """Return integers as they are, and text such as "0" and "1" as its one byte for each cell."""
    if values.null_count or not len(values):
        return None
    if values.type != pa.string():
        return values.to_numpy() if pa.types.is_integer(values.type) else None
    ends = offsets_of(values)
    if not (np.diff(ends) == 1).all():
        return None
    return np.frombuffer(values.buffers()[2], np.uint8, len(values), ends[0])


class KeyStore:
    """Stores a column of ids, queries or clusters from all files, and encodes it at the end.

    One hash table for millions of ids would miss the cache at every row. So each page is kept in
    buckets by a checksum, and each bucket is numbered alone.
    """

    def __init__(self) -> None:
        self._pages: list[pa.Array] = []
        self._edges: list[Array] = []  # of each page's buckets
        self._starts = [0]

    def add(self, cells: ColumnChunk) -> tuple[Array, Array]:
        """Store the cells. Return the index of each in the store, and which are empty."""
        cells.refuse_longer_than(NAME_LIMIT)
        text = _as_text(cells.values)
        return self._keep(text), pc.equal(text, "").to_numpy(zero_copy_only=False)

    def text(self, kept_at: int) -> str:
        return str(pa.chunked_array(self._pages)[kept_at].as_py())

    def codes(self, as_numbers: bool = False) -> Array:
        """Return a number for each cell kept. `as_numbers` gives 007, 7 and 7.0 the same one."""
        if as_numbers:
            respelt = KeyStore()
            kept_at = np.concatenate([respelt._keep(_without_padding(one)) for one in self._pages])
            return respelt.codes().take(kept_at)
        codes = np.empty(self._starts[-1], np.int32)
        edges = np.array(self._edges, np.int64).reshape(-1, _BUCKETS + 1)
        sizes = np.diff(edges)

        def encode(bucket: int) -> int:
            """Number a bucket's cells from 0, and return how many distinct ones it has."""
            starts, own = edges[:, bucket], sizes[:, bucket]
            if not own.any():
                return 0
            texts = pa.chunked_array([*map(pa.Array.slice, self._pages, starts, own)])
            # A table combines chunks only as far as their offsets cannot overflow.
            encoded = pa.table([texts], [""]).combine_chunks()[0].dictionary_encode()
            shifts = self._starts[:-1] + starts - (own.cumsum() - own)
            kept_at = np.arange(len(texts)) + shifts.repeat(own)
            codes[kept_at] = np.concatenate([chunk.indices for chunk in encoded.chunks])
            return len(encoded.chunk(0).dictionary)

        counts = np.array(threads.each(encode, range(_BUCKETS), len(codes)), np.int32)
        codes += np.tile(counts.cumsum(dtype=np.int32) - counts, len(edges)).repeat(sizes.ravel())
        return codes

    def respelt(self, kept_at: Array) -> Array:
        """Replace the cells that are equal as numbers by one of them."""
        codes = self.codes(as_numbers=True)
        chosen = np.empty(codes.max() + 1, np.intp)
        chosen[codes] = np.arange(len(codes))
        return chosen.take(codes.take(kept_at))

    def _keep(self, text: pa.Array) -> Array:
        order = np.argsort(buckets := _checksums(text), kind="stable")
        self._pages.append(text.take(order))
        self._edges.append(np.append(0, np.bincount(buckets, minlength=_BUCKETS).cumsum()))
        self._starts.append(self._starts[-1] + len(text))
        kept_at = np.empty(len(text), index_dtype(self._starts[-1]))
        kept_at[order] = np.arange(*self._starts[-2:])
        return kept_at


def _checksums(text: pa.Array) -> Array:
    ends = offsets_of(text)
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
