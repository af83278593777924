"""Line up Dask arrays and series, however they are chunked, as tasks that each give some rows."""

from bisect import bisect_right
from collections.abc import Collection, Sequence
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import dask
import dask.array
from dask.delayed import delayed

from tpfp._inputs.containers import read_shaped
from tpfp.integrations import _shuffles

MAX_ROWS = 1 << 21  # a task's scratch memory is some 60 bytes a row


class Chunks(NamedTuple):
    parts: list[Any]
    size: int  # the rows in all of them


def aligned_chunks(wide: Collection[str] = (), /, **columns: Any) -> Chunks:
    """Return, for each stretch of rows, a delayed piece of every column that is not None.

    The arrays named `wide` keep their last axis.
    """
    given = {
        name: as_collection(name, column) for name, column in columns.items() if column is not None
    }
    arrays = {name: c for name, c in given.items() if isinstance(c, dask.array.Array)}
    shapes = {name: c.shape[:-1] if name in wide else c.shape for name, c in arrays.items()}
    if len({tuple(n for n in shape if n != 1) for shape in shapes.values() if len(shape) > 1}) > 1:
        raise ValueError(f"The arrays must have one shape; got {shapes}.")
    flat = [_flat(c, name in wide) if name in shapes else c for name, c in given.items()]
    surveys = dict(zip(given, dask.compute(*map(_survey, flat)), strict=True))
    lengths = [tuple(part[0] for part in found) for found in surveys.values()]
    if len({sum(found) for found in lengths}) > 1:
        sizes = ", ".join(
            f"{name} {sum(found):,}" for name, found in zip(given, lengths, strict=True)
        )
        raise ValueError(
            f"The columns must describe the same rows, but their lengths are: {sizes}."
        )

    parts = _parts(flat, together=not shapes and len(set(lengths)) == 1)
    _shuffles.warn_of_row_order({n: c for n, c in given.items() if n not in shapes}, surveys)
    starts = [[0, *accumulate(found)] for found in lengths]
    edges = sorted({edge for own in starts for edge in own})
    pieces = [
        [
            _piece(own, ends, low, min(low + MAX_ROWS, stop))
            for own, ends in zip(parts, starts, strict=True)
        ]
        for start, stop in pairwise(edges)
        for low in range(start, stop, MAX_ROWS)
    ]
    return Chunks(pieces, edges[-1])


def as_collection(name: str, column: Any) -> Any:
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


def _flat(array: Any, wide: bool) -> Any:
    if not wide:
        return array.ravel()
    matrix = array.reshape(-1, array.shape[-1])
    return matrix if matrix.numblocks[1] == 1 else matrix.rechunk({0: "auto", 1: -1})


def _survey(column: Any) -> Sequence[Any]:
    """Return for each part a tuple that begins with its length."""
    if not isinstance(column, dask.array.Array):
        return [*map(delayed(_shuffles.survey), column.to_delayed())]
    if column.size == column.size:  # NaN if unknown
        return [(length,) for length in column.chunks[0]]
    return [(delayed(len)(part),) for part in column.to_delayed()]


def _parts(columns: list[Any], together: bool) -> list[Sequence[Any]]:
    """Optimised apart, two columns of a shuffled frame would each get their own order of rows."""
    if not together:
        apart = [column.to_delayed(optimize_graph=False) for column in columns]
        apart = [parts if isinstance(parts, list) else parts.ravel() for parts in apart]
        if _shuffles.are_shuffled_apart(apart):
            raise _shuffles.refusal()
        return apart
    # A shuffle on disk is named anew in every graph, so count them: shared ones add none.
    graphs = [parts := _joined(columns, doubted=False), *(c.to_delayed() for c in columns)]
    if _shuffles.are_shuffled_apart(graphs, key=len):
        parts = _joined(columns, doubted=True)
    return [[part[str(number)] for part in parts] for number in range(len(columns))]


def _joined(columns: list[Any], doubted: bool) -> Any:
    from dask.dataframe import map_partitions

    ordered = all(column.known_divisions for column in columns)

    def side_by_side(*series: Any) -> Any:
        if doubted:
            _shuffles.require_same_rows(series, ordered)
        named = {str(i): column.reset_index(drop=True) for i, column in enumerate(series)}
        return named["0"].to_frame("0").assign(**named)

    meta = side_by_side(*(column._meta for column in columns))
    return map_partitions(side_by_side, *columns, meta=meta, enforce_metadata=False).to_delayed()


def _piece(parts: Sequence[Any], starts: list[int], low: int, high: int) -> Any:
    number = bisect_right(starts, low) - 1
    if (low, high) == (starts[number], starts[number + 1]):
        return parts[number]
    return delayed(take_rows)(parts[number], slice(low - starts[number], high - starts[number]))


def take_rows(part: Any, rows: Any) -> Any:
    return getattr(part, "iloc", part)[rows]
