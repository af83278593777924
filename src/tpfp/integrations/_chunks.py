"""Line up Dask arrays and series, however they are chunked, as tasks that each give some rows."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any

import dask
import dask.array
from dask.delayed import delayed

from tpfp._inputs.batches import read_shaped

MAX_ROWS = 1 << 21  # a task's scratch memory is some 60 bytes a row
# The tasks of those shuffles that keep rows in the order of their arrival.
_UNORDERED = re.compile("shuffle-partition|shuffle-transfer|hash-join-transfer")


def aligned_chunks(**columns: Any) -> list[list[Any]]:
    """Return, for each stretch of rows, a delayed piece of every column that is not None."""
    given = {
        name: _as_collection(name, column) for name, column in columns.items() if column is not None
    }
    shapes = {name: c.shape for name, c in given.items() if isinstance(c, dask.array.Array)}
    if len({tuple(n for n in shape if n != 1) for shape in shapes.values() if len(shape) > 1}) > 1:
        raise ValueError(f"The arrays must have one shape; got {shapes}.")
    flat = [c.ravel() if name in shapes else c for name, c in given.items()]
    lengths = [tuple(found) for found in dask.compute(*map(_lengths, flat))]
    if len({sum(found) for found in lengths}) > 1:
        sizes = ", ".join(
            f"{name} {sum(found):,}" for name, found in zip(given, lengths, strict=True)
        )
        raise ValueError(
            f"The columns must describe the same rows, but their lengths are: {sizes}."
        )

    parts = _parts(flat, together=not shapes and len(set(lengths)) == 1)
    starts = [[0, *accumulate(found)] for found in lengths]
    edges = sorted({edge for own in starts for edge in own})
    return [
        [
            _piece(own, ends, low, min(low + MAX_ROWS, stop))
            for own, ends in zip(parts, starts, strict=True)
        ]
        for start, stop in pairwise(edges)
        for low in range(start, stop, MAX_ROWS)
    ]


def _as_collection(name: str, column: Any) -> Any:
    if not dask.is_dask_collection(column):
        return dask.array.from_array(read_shaped(name, column), MAX_ROWS, name=False)
    if isinstance(column, dask.array.Array):
        unknown = column.ndim > 1 and column.size != column.size
        return column.copy().compute_chunk_sizes() if unknown else column
    if hasattr(type(column), "columns") and column.ndim == 2:
        if len(column.columns) > 1:
            raise ValueError(f"Pass one column, not a dataframe with {list(column.columns)}.")
        return column[column.columns[0]]
    return column


def _lengths(column: Any) -> Sequence[Any]:
    if isinstance(column, dask.array.Array) and column.size == column.size:  # NaN if unknown
        return tuple(column.chunks[0])
    return [delayed(len)(part) for part in column.to_delayed()]


def _parts(columns: list[Any], together: bool) -> list[Sequence[Any]]:
    """Optimised apart, two columns of a shuffled frame would each get their own order of rows."""
    if not together:
        apart = [column.to_delayed(optimize_graph=False) for column in columns]
        if len({_shuffles_behind(parts[0]) for parts in apart}) > 1:
            raise ValueError(
                "The columns come from separate shuffles of a dataframe, so their rows would not "
                "line up. Pass series of one frame rather than arrays, or persist() it first."
            )
        return apart
    from dask.dataframe import map_partitions

    meta = _side_by_side(*(column._meta for column in columns))
    frame = map_partitions(_side_by_side, *columns, meta=meta, enforce_metadata=False)
    parts = frame.to_delayed()
    return [[part[str(number)] for part in parts] for number in range(len(columns))]


def _shuffles_behind(part: Any) -> frozenset[str]:
    names = {key[0] if isinstance(key, tuple) else key for key in part.__dask_graph__()}
    return frozenset(name for name in map(str, names) if _UNORDERED.search(name))


def _side_by_side(*series: Any) -> Any:
    columns = {str(i): column.reset_index(drop=True) for i, column in enumerate(series)}
    return columns["0"].to_frame("0").assign(**columns)


def _piece(parts: Sequence[Any], starts: list[int], low: int, high: int) -> Any:
    number = bisect_right(starts, low) - 1
    if (low, high) == (starts[number], starts[number + 1]):
        return parts[number]
    return delayed(_rows)(parts[number], low - starts[number], high - starts[number])


def _rows(part: Any, start: int, stop: int) -> Any:
    return getattr(part, "iloc", part)[start:stop]
