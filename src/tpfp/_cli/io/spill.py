"""Give back rows by their codes, holding only a few million in memory: an external sort."""

from collections.abc import Sequence
from typing import IO, NamedTuple

import numpy as np

from tpfp._inputs.exact import concatenate
from tpfp._runtime.arrays import Array

HELD_ROWS = 1 << 21

Columns = list[Array]  # the first has the codes


class _Run(NamedTuple):
    """Rows in the order of their codes. A column in the file is its offset and its dtype."""

    starts: Array  # of each code's rows
    columns: list[Array | tuple[int, np.dtype]]


class Spill:
    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._runs: list[_Run] = []
        self._held: list[Columns] = []

    def add(self, columns: Columns) -> None:
        if sum(len(part[0]) for part in self._held) >= HELD_ROWS:
            self.flush()
        self._held.append(columns)

    def take(self, codes: Array) -> Columns:
        parts = []
        for starts, columns in self._runs:
            own = np.sort(codes[codes < len(starts) - 1])
            for span in np.split(own, np.flatnonzero(np.diff(own) > 1) + 1) if len(own) else ():
                first, stop = int(starts[span[0]]), int(starts[span[-1] + 1])
                if first < stop:
                    parts.append([self._read(column, first, stop) for column in columns])
        return joined(parts)

    def flush(self) -> None:
        """Sort the rows that were added, after which they can be taken."""
        columns = joined(self._held)
        self._held = []
        starts = np.append(0, np.bincount(columns[0]).cumsum())
        order = np.argsort(columns[0].astype(np.min_scalar_type(len(starts))), kind="stable")
        run = _Run(starts, [])
        for column in columns:
            if column.dtype != object:
                run.columns.append((self._file.tell(), column.dtype))
                self._file.write(column[order].data)
            else:
                run.columns.append(column[order])
        self._runs.append(run)

    def _read(self, column: Array | tuple[int, np.dtype], first: int, stop: int) -> Array:
        if isinstance(column, np.ndarray):
            return column[first:stop]
        offset, dtype = column
        self._file.seek(offset + first * dtype.itemsize)
        return np.frombuffer(self._file.read((stop - first) * dtype.itemsize), dtype)


def joined(parts: Sequence[Columns]) -> Columns:
    return [concatenate([*columns]) for columns in zip(*parts, strict=True)]
