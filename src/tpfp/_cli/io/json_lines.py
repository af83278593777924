"""JSON Lines.

Arrow reads a block whose every line is an object with the types that the first lines had. Any
other block goes to Python's `json`, which is far slower but takes mixed types and names a bad line.
"""

import json
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import partial
from itertools import chain, islice
from types import NoneType
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from tpfp._cli.io.header import folded
from tpfp._cli.io.source import (
    LIST_ADVICE,
    SPARK_VECTOR,
    KeyPath,
    Page,
    TableSource,
    at_path,
    by_dotted_name,
    may_descend,
    object_advice,
    page_of,
)
from tpfp._cli.io.text import TextBlock, parsed_ahead
from tpfp._cli.messages import InputError, quoted
from tpfp._inputs.exact import FLOAT64_INTEGERS

# The keys of this many lines make the header. Those lines wait in memory, so their size is capped.
KEY_ROWS = 1000
KEY_BYTES = 250_000_000


class _JsonObject(list[tuple[str, Any]]):
    """An object as written: a dict would hide a repeated key."""


class _Vector(dict[str, Any]):
    """A vector as Spark ML writes it."""

    def __str__(self) -> str:
        """Return it as Spark prints it, which is how text files hold it too."""
        if self.get("size") is None:
            return str(self["values"])
        return f"({self['size']},{self.get('indices')},{self['values']})"


_TYPES = {bool: pa.bool_(), int: pa.float64(), float: pa.float64()}
_LIST_TYPES = {list: pa.list_(pa.float64()), _Vector: SPARK_VECTOR}


def is_json_lines(block: TextBlock) -> bool:
    """Tell whether it opens like JSON, perhaps after a comment or a fence that is refused later."""
    return bool(re.match(rb'\s*((//|#|```).*\n\s*)?(\[\s*)?\{\s*"', block.data))


def open_json_lines(file: str, blocks: Iterator[TextBlock], lists: Collection[str]) -> TableSource:
    """Only the keys named in `lists` may hold a list."""
    start = _start(blocks)
    kinds: dict[KeyPath, type] = {}
    for row, line in islice(_lines(start), KEY_ROWS):
        for path, value in _values(_object(file, row, line) or _JsonObject()):
            if kinds.get(path, NoneType) is NoneType:
                kinds[path] = type(value)
    named = by_dotted_name(kinds)
    header = [*named]
    wanted = {*map(folded, lists)}
    listed = {path for name, path in named.items() if folded(name) in wanted}

    def type_of(path: KeyPath) -> pa.DataType:
        types = _TYPES | _LIST_TYPES if path in listed else _TYPES
        return types.get(kinds[path], pa.string())

    def read(positions: list[int], blocks: Iterable[TextBlock]) -> Iterator[Page]:
        paths = [named[header[at]] for at in positions]
        schema = pa.schema(_fields({path: type_of(path) for path in paths}))
        for block, page in parsed_ahead(partial(_parse_regular, schema, paths), blocks):
            yield page or page_of(
                (row, _chosen(file, row, _object(file, row, line), paths, listed))
                for row, line in _lines([block])
            )

    def peek(positions: list[int]) -> Page:
        return next(read(positions, start[:1]))

    return TableSource(file, header, partial(read, blocks=chain(start, blocks)), peek)


def _values(pairs: _JsonObject, parent: KeyPath = ()) -> Iterator[tuple[KeyPath, Any]]:
    for key, value in pairs:
        yield (path := (*parent, key)), value
        if isinstance(value, _JsonObject) and may_descend(path):
            yield from _values(value, path)


def _start(blocks: Iterator[TextBlock]) -> list[TextBlock]:
    """Take the blocks whose keys make the header."""
    start = [next(blocks)]
    while start[-1].rows[-1] < KEY_ROWS and sum(len(one.data) for one in start) < KEY_BYTES:
        if (block := next(blocks, None)) is None:
            break
        start.append(block)
    return start


def _lines(blocks: Iterable[TextBlock]) -> Iterator[tuple[int, str]]:
    for block in blocks:
        yield from zip(block.rows, block.lines(), strict=True)


def _fields(types: Mapping[KeyPath, pa.DataType]) -> list[tuple[str, pa.DataType]]:
    """Nest the types by their paths. An object that is wanted whole keeps its own, and fails."""
    inner: dict[str, dict[KeyPath, pa.DataType]] = {}
    for path, kind in types.items():
        inner.setdefault(path[0], {})[path[1:]] = kind
    return [(key, own[()] if () in own else pa.struct(_fields(own))) for key, own in inner.items()]


def _parse_regular(schema: pa.Schema, paths: list[KeyPath], block: TextBlock) -> Page | None:
    if not block.data.startswith(b"{") or block.data.count(b"\n{") != len(block.rows) - 1:
        return None
    try:
        parsed = pyarrow.json.read_json(
            pa.BufferReader(block.data),
            pyarrow.json.ReadOptions(use_threads=False, block_size=len(block.data) + 1),
            pyarrow.json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="ignore"),
        )
        parsed.validate(full=True)  # the reader lets invalid UTF-8 through
        columns = [at_path(parsed, path).combine_chunks() for path in paths]
    except (pa.ArrowInvalid, pa.ArrowTypeError):
        return None
    if len(parsed) != len(block.rows) or any(map(_may_be_rounded, columns)):
        return None
    return Page(columns, block.rows)


def _may_be_rounded(column: pa.Array) -> bool:
    return column.type == pa.float64() and (pc.max(pc.abs(column)).as_py() or 0) >= FLOAT64_INTEGERS


def _from_pairs(pairs: list[tuple[str, Any]]) -> _JsonObject | _Vector:
    if pairs and pairs[0] in (("type", 0), ("type", 1)):
        vector = _Vector(pairs)
        if "values" in vector and vector.keys() <= {"type", *SPARK_VECTOR.names}:
            return vector
    return _JsonObject(pairs)


def _object(file: str, row: int, line: str) -> _JsonObject | None:
    if not line.strip():
        return None
    try:
        value = json.loads(line, object_pairs_hook=_from_pairs)
    except json.JSONDecodeError as error:
        problem = f"{error.msg.removesuffix(' at')} at character {error.colno} of {quoted(line)}"
    except (ValueError, RecursionError):
        problem = "It has too long a number, or is nested too deep"
    else:
        if isinstance(value, _JsonObject):
            return value
        problem = f"It holds {quoted(line)}"
    raise InputError(f"{file}, row {row}: JSON Lines needs one whole object a line. {problem}.")


def _chosen(
    file: str, row: int, pairs: _JsonObject | None, paths: list[KeyPath], listed: set[KeyPath]
) -> list[Any] | None:
    if pairs is None:
        return None
    cells = []
    for path in paths:
        values: list[Any] = [pairs]
        for key in path:
            objects = (one for one in values if isinstance(one, _JsonObject))
            values = [value for one in objects for name, value in one if name == key]
        value, *others = values or [None]
        problem = "the key is repeated." if others else _problem(path, value, path in listed)
        if problem:
            raise InputError(
                f"{file}, row {row}, column {quoted('.'.join(path))}: one value is needed, but "
                f"{problem}"
            )
        cells.append(value)
    return cells


def _problem(path: KeyPath, value: Any, may_be_list: bool) -> str:
    if isinstance(value, _JsonObject):
        advice = object_advice(".".join(path), [key for key, _ in value])
        return f"it is a list or an object. {advice}".strip()
    if isinstance(value, list | _Vector) and not may_be_list:
        return f"it is a list or an object. {LIST_ADVICE}"
    return ""
