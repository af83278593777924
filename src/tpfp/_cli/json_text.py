"""The fields of a result as JSON, and the form in which they hold long tables."""

import json
import math
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

_INDENT = "  "


class Records(Mapping[str, dict[str, Any]]):
    """A record for each name, kept as columns: 100,000 dicts would take seconds to make and print.

    Each column is an array of numbers, or a dict of more columns.
    """

    def __init__(self, names: Sequence[str], columns: dict[str, Any]) -> None:
        self.names = names
        self.columns = columns

    def at(self, row: int) -> dict[str, Any]:
        def record(columns: dict[str, Any]) -> dict[str, Any]:
            return {k: record(c) if type(c) is dict else c.item(row) for k, c in columns.items()}

        return record(self.columns)

    def __getitem__(self, name: str) -> dict[str, Any]:
        return self.at(self._rows[name])

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __len__(self) -> int:
        return len(self.names)

    @cached_property
    def _rows(self) -> dict[str, int]:
        return {name: row for row, name in enumerate(self.names)}

    @cached_property
    def text(self) -> str:
        """What `json.dumps` would give."""
        import pyarrow as pa
        import pyarrow.compute as pc

        inner = "\n" + _INDENT
        names = json.dumps(self.names, separators=("\n", ""))[1:-1]
        names = pc.split_pattern(pa.array([names], pa.large_string()), "\n").values
        parts = [inner, names, ": ", *self._parts(self.columns, inner), ",", ""]
        parts = [pa.scalar(part, names.type) if type(part) is str else part for part in parts]
        lines = pc.binary_join_element_wise(*parts)
        size = np.frombuffer(lines.buffers()[1], np.int64)[len(lines)]
        return "{" + str(lines.buffers()[2][: size - 1], "ascii") + "\n}"

    def _parts(self, columns: dict[str, Any], newline: str) -> Iterator[Any]:
        inner = newline + _INDENT
        for place, (key, column) in enumerate(columns.items()):
            yield f"{',' if place else '{'}{inner}{json.dumps(key)}: "
            yield from self._parts(column, inner) if type(column) is dict else _numbers(column)
        yield newline + "}"


def _numbers(column: Any) -> list[Any]:
    """Arrow gives the fewest digits that are exact, as Python does, but writes 1.0 as 1."""
    import pyarrow as pa

    text = pa.array(column, mask=~np.isfinite(column)).cast(pa.large_string()).fill_null("null")
    if column.dtype.kind != "f":
        return [text]
    lacks_point = (column == np.rint(column)) & (np.abs(column) < 1e10)  # or else it has an "e"
    return [text, pa.array(["", ".0"], text.type).take(lacks_point.view(np.uint8))]


def as_json(fields: dict[str, Any]) -> str:
    """NaN and the infinities, which JSON lacks, become null."""
    tables: list[Records] = []
    token = os.urandom(16).hex()  # it stands for a table, and no name is like it

    def plain(value: Any) -> Any:
        if isinstance(value, Records):
            tables.append(value)
            return token
        if isinstance(value, dict):
            return {key: plain(item) for key, item in value.items()}
        if isinstance(value, list):
            return [*map(plain, value)]
        return None if isinstance(value, float) and not math.isfinite(value) else value

    *befores, last = json.dumps(plain(fields), indent=_INDENT, allow_nan=False).split(f'"{token}"')
    pieces = []
    for before, table in zip(befores, tables, strict=True):
        pieces += [before, table.text.replace("\n", re.findall("\n *", before)[-1])]
    return "".join([*pieces, last])
