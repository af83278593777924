"""Turn Dask inputs of any form that `measure` takes into batches of flat rows."""

import sys
import zlib
from collections.abc import Sequence
from typing import Any, TypeAlias

import dask.array
import numpy as np
from dask.delayed import delayed

from tpfp._inputs.grouping import grouping_of, read_key
from tpfp._inputs.options import Options
from tpfp._inputs.shapes import Shape, axes_of
from tpfp.integrations._chunks import Chunks, aligned_chunks, as_collection, take_rows

Arguments: TypeAlias = dict[str, Any]  # of `MetricSet.update`, with the classes last


def batches_of(given: dict[str, Any], options: Options) -> Chunks:
    """Return the delayed `Arguments` for each stretch of rows, and the number of scores."""
    given = {name: _collection(name, c) for name, c in given.items() if c is not None}
    true, scores = _shapes(given["y_true"], given["y_score"])
    form, rows, axis = axes_of(true, "y_score", scores, options)
    wide = {"column": [], "classes": ["y_score"], "labels": ["y_true", "y_score"]}[form]
    columns: dict[str, Any] = {}
    frames = {}
    for name, column in given.items():
        if _is_frame(column):
            if name not in wide or axis != 1:
                raise ValueError(f"{name} has the columns {list(column.columns)}; pass one.")
            frames[name] = {heading: f"{name}[{heading!r}]" for heading in column.columns}
            columns |= {key: column[heading] for heading, key in frames[name].items()}
        elif name in wide:
            columns[name] = dask.array.moveaxis(column, axis, -1)
        elif len(rows) > 1 and isinstance(column, dask.array.Array) and column.shape == rows[:1]:
            columns[name] = dask.array.broadcast_to(column.reshape(-1, *[1] * len(rows[1:])), rows)
        else:
            columns[name] = column
    chunks, size = aligned_chunks(wide, **columns)
    batches = [delayed(_batch)(dict(zip(columns, chunk, strict=True)), frames) for chunk in chunks]
    return Chunks(batches, size if axis is None else size * scores[axis])


def cut_by_query(batch: Arguments, count: int, at: Sequence[int]) -> list[Arguments]:
    """Give each query one of `count` numbers, as every worker would, and cut before those `at`."""
    column, levels = read_key("query", batch["query"])
    numbers = np.zeros(len(column.values), np.int64)
    if len(known := np.flatnonzero(numbers == 0 if column.missing is None else ~column.missing)):
        queries = grouping_of(column.values[known], levels)
        numbers[known] = np.array([*map(_stable_hash, queries.labels.tolist())])[queries.codes]
    ways = np.searchsorted(at, numbers % count, "right")
    return [
        {name: take_rows(values, ways == way) for name, values in batch.items()}
        for way in range(len(at) + 1)
    ]


def join(batches: Sequence[Arguments]) -> Arguments:
    return {name: _concatenate([batch[name] for batch in batches]) for name in batches[0]}


def _is_frame(column: Any) -> bool:
    return hasattr(type(column), "columns") and column.ndim == 2 and len(column.columns) > 1


def _collection(name: str, column: Any) -> Any:
    if not _is_frame(column):
        return as_collection(name, column)
    if dask.is_dask_collection(column):
        return column
    raise TypeError(f"{name} is a dataframe of another library. Pass a Dask one, or an array.")


def _shapes(true: Any, scores: Any) -> tuple[Shape, Shape]:
    """An unknown length is taken to fit. `aligned_chunks` will see whether it does."""
    known = [c.shape[0] for c in (scores, true) if isinstance(c.shape[0], int)]
    first, second = (
        tuple(n if isinstance(n, int) else [*known, -1][0] for n in c.shape) for c in (true, scores)
    )
    return first, second


def _batch(columns: dict[str, Any], frames: dict[str, dict[Any, str]]) -> Arguments:
    for name, keys in frames.items():
        series = [columns.pop(key) for key in keys.values()]
        columns[name] = sys.modules["pandas"].concat(series, axis=1, keys=[*keys])
    return columns


def _stable_hash(query: Any) -> int:
    """Python's hash of text differs between processes; a number's is the same in any dtype."""
    return zlib.crc32(ascii(hash(query) if isinstance(query, int | float) else query).encode())


def _concatenate(parts: list[Any]) -> Any:
    if hasattr(parts[0], "iloc"):
        return sys.modules["pandas"].concat(parts, ignore_index=True)
    return (np.ma if any(map(np.ma.isMaskedArray, parts)) else np).concatenate(parts)
