"""Make a matrix of class scores from a column per class, from lists, or from Spark's vectors."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tpfp._cli.io.numbers import NumberReader
from tpfp._cli.io.source import (
    MISSING_NUMBER,
    MISSING_WORDS,
    SPARSE_LIMIT,
    ColumnChunk,
    RowNumbers,
    first,
    is_list,
    is_vector,
)
from tpfp._cli.messages import counted
from tpfp._runtime.arrays import Array

# A list as JSON, Python, NumPy or PyTorch prints it.
_PRINTED_LIST = r"(?s)^(?:[a-z]*\()?\[\s*(.*?)\s*\]\)?$"
# A sparse vector as Spark prints it: (3,[0,2],[0.1,0.9]).
_PRINTED_SPARSE = (
    r"^\((?P<size>\d{1,9}),\s*\[(?P<indices>(?:\d{1,9}(?:, ?\d{1,9})*)?)\],\s*(?P<values>\[.*\])\)$"
)
_NESTED = (
    "holds further lists or objects, but a list of plain numbers is needed, one for each class."
)


def matrix_of_columns(columns: Sequence[tuple[Array, Array]]) -> tuple[Array, Array]:
    """Stack a column per class into a matrix. Also return which rows lack a value."""
    numbers, missing = zip(*columns, strict=True)
    return _as_floats(np.column_stack(numbers)), np.logical_or.reduce(missing)


def matrix_of_lists(cells: ColumnChunk, width: int | None) -> tuple[Array, Array]:
    """Do the same for a column of lists. `width` is the length of any lists read earlier."""
    lists = _as_lists(cells)
    lengths = _lengths(lists)
    rows = np.flatnonzero(lengths)
    if not len(rows):
        return np.zeros((len(lists), 1), np.float32), np.ones(len(lists), bool)
    width = width or int(lengths[rows[0]])
    if (index := first((lengths > 0) & ((lengths != width) | (lengths == 1)))) is not None:
        wanted = f"earlier ones have {width:,}" if width > 1 else "each class needs one"
        problem = f"the list has {counted(lengths[index], 'score')}, but {wanted}."
        raise cells.error(index, problem)
    items = cells._replace(rows=_ItemRows(cells.rows, rows, width), values=lists.flatten())
    numbers, gaps = NumberReader(".", True).read_one(items)
    numbers = _as_floats(numbers)
    missing = np.ones(len(lists), bool)
    matrix = np.zeros((len(lists), width), numbers.dtype)
    matrix[rows] = numbers.reshape(-1, width)
    missing[rows] = gaps.reshape(-1, width).any(axis=1)
    return matrix, missing


class _ItemRows:
    """Maps an item of the flattened lists to its row in the file."""

    def __init__(self, rows: RowNumbers, filled: Array, width: int) -> None:
        self._rows = rows
        self._filled = filled
        self._width = width

    def __getitem__(self, item: int) -> int:
        return self._rows[self._filled.item(item // self._width)]


def _as_lists(cells: ColumnChunk) -> pa.Array:
    values = cells.values
    if is_vector(values.type):
        fields = (pc.struct_field(values, name) for name in ("size", "indices", "values"))
        return _dense(cells, *fields)
    if not is_list(values.type):
        return _parsed(cells.plain())
    if pa.types.is_nested(values.type.value_type):
        cells.refuse(values.is_valid(), _NESTED)
    return values


def _parsed(cells: ColumnChunk) -> pa.Array:
    text = pc.utf8_trim_whitespace(cells.values.cast(pa.string()))
    is_missing = pc.is_in(pc.ascii_lower(text), pa.array([*MISSING_WORDS, MISSING_NUMBER]))
    text = pc.if_else(is_missing, None, text)
    sizes, indices, values = pc.extract_regex(text, _PRINTED_SPARSE).flatten()
    text = pc.coalesce(values, text)
    cells.refuse(
        pc.invert(pc.match_substring_regex(text, _PRINTED_LIST)),
        "is not a list of scores. For a column per class, give a pattern such as 'p_*'.",
    )
    inside = pc.replace_substring_regex(text, _PRINTED_LIST, r"\1")
    cells.refuse(pc.match_substring_regex(inside, r"^[\[({][^\])}]*,"), _NESTED)
    indices = _split(indices).cast(pa.list_(pa.int64()))
    return _dense(cells, sizes.cast(pa.int64()), indices, _split(inside))


def _split(text: pa.Array) -> pa.Array:
    return pc.split_pattern_regex(pc.if_else(pc.equal(text, ""), None, text), r"\s*,\s*|\s+")


def _dense(cells: ColumnChunk, sizes: pa.Array, indices: pa.Array, values: pa.Array) -> pa.Array:
    """Fill out the sparse vectors, which are those with a size, with zeros."""
    is_sparse = sizes.is_valid().to_numpy(zero_copy_only=False)
    if not is_sparse.any():
        return values
    counts = _lengths(values)
    widths = np.where(is_sparse, sizes.fill_null(0).to_numpy(), counts)
    too_long = is_sparse & (widths > SPARSE_LIMIT)
    cells.refuse(too_long, f"is over the limit of {SPARSE_LIMIT:,} scores in a sparse vector.")
    problem = "is not a sparse vector, which has one rising index below its size for each value."
    cells.refuse((_lengths(indices) != counts * is_sparse) | (widths < counts), problem)

    rows = np.arange(len(counts)).repeat(counts)
    columns = np.arange(len(rows)) - (counts.cumsum() - counts)[rows]
    columns[is_sparse[rows]] = indices.flatten().fill_null(-1).to_numpy()
    starts = np.append(0, widths.cumsum())
    places = starts[rows] + columns
    wrong = (columns < 0) | (columns >= widths[rows]) | (np.diff(places, prepend=-1) <= 0)
    cells.refuse(np.bincount(rows[wrong], minlength=len(counts)) > 0, problem)

    items = values.flatten()
    with_zero = pa.concat_arrays([items, pa.array([0]).cast(items.type)])
    sources = np.full(starts[-1], len(items))
    sources[places] = np.arange(len(items))
    return pa.LargeListArray.from_arrays(starts, with_zero.take(sources))


def _lengths(lists: pa.Array) -> Array:
    lengths: Array = pc.list_value_length(lists).fill_null(0).to_numpy()
    return lengths


def _as_floats(numbers: Array) -> Array:
    return numbers if numbers.dtype.kind == "f" else numbers.astype(np.float64)
