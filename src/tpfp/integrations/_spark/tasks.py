"""What runs on Spark's workers: Arrow batches become arguments, and a task's rows one summary."""

import pickle
import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tpfp._inputs.containers import read_shaped
from tpfp._inputs.messages import argument, spelling, warn
from tpfp._runtime.arrays import Array

ARGUMENTS = ("y_true", "y_score", "sample_weight", "query", "group")
TABLE_BYTES = 1 << 22  # Spark's own batches are so small that Python's share would show
SCHEMA = "outcome binary"


class Outcome(NamedTuple):
    """What a task sends back. Spark would retry an error that was raised, and then wrap it."""

    part: Any = None  # which has `merge`
    error: Exception | None = None
    warnings: frozenset[tuple[str, type[Warning]]] = frozenset()

    def packed(self) -> pa.RecordBatch:
        sink = pa.BufferOutputStream()
        with pa.CompressedOutputStream(sink, "lz4") as stream:  # most counts are small
            pickle.dump(self, stream, pickle.HIGHEST_PROTOCOL)
        return pa.record_batch({"outcome": pa.array([sink.getvalue().to_pybytes()], pa.binary())})

    def unwrapped(self) -> Any:
        """Warn and raise as if the rows had been read here."""
        for message, category in sorted(self.warnings, key=str):
            warn(message, category)
        if self.error is not None:
            raise self.error
        return self.part


def summarise(
    start: Callable[[], Any],
    update: Callable[[Any, pa.Table], None],
    names: dict[str, str],
    whole: Sequence[str],
    batches: Iterable[Any],
) -> Iterator[pa.RecordBatch]:
    """Read a task's rows into one part. The rows of a run of the keys `whole` stay together."""
    part = None
    error: Exception | None = None
    with warnings.catch_warnings(record=True, action="always") as caught, spelling(names):
        try:
            for table in tables(batches, whole):
                part = part or start()
                update(part, table)
        except (ValueError, TypeError) as fault:
            part = None
            error = fault
            if re.search(r"row \d", str(fault)):
                error = ValueError(f"{fault} These numbers are of one batch, on one worker.")
    assert caught is not None
    yield Outcome(part, error, frozenset((str(w.message), w.category) for w in caught)).packed()


def add_rows(part: Any, table: pa.Table) -> None:
    part.update(**arguments(table))


def merge_batches(names: dict[str, str], batches: Iterable[Any]) -> Iterator[pa.RecordBatch]:
    with spelling(names):
        yield merged(packed.as_buffer() for batch in batches for packed in batch[0]).packed()


def merged(outcomes: Iterable[Any]) -> Outcome:
    """Merge packed outcomes, holding one at a time. The first error ends it."""
    total = Outcome()
    for packed in outcomes:
        with pa.CompressedInputStream(pa.BufferReader(pa.py_buffer(packed)), "lz4") as stream:
            part, error, caught = pickle.loads(stream.read())
        try:
            if error is not None:
                raise error
            part = total.part.merge(part) if total.part and part else total.part or part
        except (ValueError, TypeError) as fault:
            return Outcome(None, fault)
        total = Outcome(part, None, total.warnings | caught)
    return total


def tables(batches: Iterable[Any], whole: Sequence[str]) -> Iterator[pa.Table]:
    """Join small batches. With keys, the rows are sorted by them, and no run of one is cut."""
    held: list[Any] = []
    size, enough = 0, TABLE_BYTES
    for batch in filter(len, batches):
        held.append(batch)
        if (size := size + batch.nbytes) < enough:
            continue
        table = pa.Table.from_batches(held).combine_chunks()
        cut = int(run_starts(table, whole)[-1]) if whole else len(table)
        if cut:
            yield table[:cut]
        held = table[cut:].to_batches()
        size = sum(rest.nbytes for rest in held)
        enough = max(TABLE_BYTES, 2 * size)
    if any(map(len, held)):
        yield pa.Table.from_batches(held).combine_chunks()


def run_starts(table: pa.Table, keys: Sequence[str]) -> Array:
    """Return the rows where any of the keys changes, and the first."""
    fresh = np.arange(len(table)) == 0
    for key in keys:
        fresh[1:] |= pc.not_equal(table[key][1:], table[key][:-1]).fill_null(True).to_numpy()
    return np.flatnonzero(fresh)


def arguments(table: pa.Table) -> dict[str, Any]:
    """Return the arguments of `update`. A column of lists becomes a matrix."""
    columns = {name: table[name] for name in ARGUMENTS if name in table.column_names}
    lists = {name: own for name, own in columns.items() if _is_list(own.type)}
    widths = {name: _width(name, own) for name, own in lists.items()}
    for name, own in lists.items():
        columns[name] = _matrix(name, own, widths[name] or max(*widths.values(), 1))
    return {"y_true": None} | columns


def _is_list(kind: pa.DataType) -> bool:
    return bool(pa.types.is_list(kind) or pa.types.is_large_list(kind))


def _width(name: str, lists: pa.ChunkedArray) -> int:
    least, most = pc.min_max(pc.list_value_length(lists)).as_py().values()
    if least != most:
        raise ValueError(
            f"The arrays in {argument(name)} must have one length, but some have {least} values "
            f"and others {most}."
        )
    return int(most or 0)


def _matrix(name: str, lists: pa.ChunkedArray, width: int) -> Array:
    cells = read_shaped(argument(name), pc.list_flatten(lists)).reshape(-1, width)
    if len(cells) == len(lists):
        return cells
    matrix = np.ma.MaskedArray(np.zeros((len(lists), width), cells.dtype), True)
    if len(cells):
        matrix[lists.is_valid().to_numpy()] = cells
    return matrix
