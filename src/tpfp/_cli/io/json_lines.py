"""JSON Lines.

Arrow reads a block whose every line is an object with the types that the first lines had. Any
other block goes to Python's `json`, which is far slower but takes mixed types and names a bad line.
"""

import json
import re
from collections.abc import Collection, Iterable, Iterator
from functools import partial
from itertools import chain, islice
from types import NoneType
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from tpfp._cli.io.header import folded
from tpfp._cli.io.source import Page, TableSource, page_of
from tpfp._cli.io.text import TextBlock, parsed_ahead
from tpfp._cli.messages import InputError, quoted
from tpfp._inputs.exact import FLOAT64_INTEGERS

# The keys of this many lines make the header. Those lines wait in memory, so their size is capped.
KEY_ROWS = 1000
KEY_BYTES = 250_000_000
_TYPES = {bool: pa.bool_(), int: pa.float64(), float: pa.float64()}


class _JsonObject(list[tuple[str, Any]]):
    """An object as written: a dict would hide a repeated key."""


def is_json_lines(block: TextBlock) -> bool:
    """Tell whether it opens like JSON, perhaps after a comment or a fence that is refused later."""
    return bool(re.match(rb'\s*((//|#|```).*\n\s*)?(\[\s*)?\{\s*"', block.data))


def open_json_lines(file: str, blocks: Iterator[TextBlock], lists: Collection[str]) -> TableSource:
    """Only the keys named in `lists` may hold a list."""
    start = _start(blocks)
    kinds: dict[str, type] = {}
    for row, line in islice(_lines(start), KEY_ROWS):
        for key, value in _object(file, row, line) or ():
            if kinds.get(key, NoneType) is NoneType:
                kinds[key] = type(value)
    header = [*kinds]
    wanted = {*map(folded, lists)}
    types = {key: _TYPES.get(kind, pa.string()) for key, kind in kinds.items()}
    listed = {key for key in header if kinds[key] is list and folded(key) in wanted}
    types |= dict.fromkeys(listed, pa.list_(pa.float64()))

    def read(positions: list[int], blocks: Iterable[TextBlock]) -> Iterator[Page]:
        keys = [header[at] for at in positions]
        schema = pa.schema((key, types[key]) for key in keys)
        for block, page in parsed_ahead(partial(_parse_regular, schema), blocks):
            yield page or page_of(
                (row, _chosen(file, row, _object(file, row, line), keys, listed))
                for row, line in _lines([block])
            )

    def peek(positions: list[int]) -> Page:
        return next(read(positions, start[:1]))

    return TableSource(file, header, partial(read, blocks=chain(start, blocks)), peek)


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


def _parse_regular(schema: pa.Schema, block: TextBlock) -> Page | None:
    if not block.data.startswith(b"{") or block.data.count(b"\n{") != len(block.rows) - 1:
        return None
    try:
        parsed = pyarrow.json.read_json(
            pa.BufferReader(block.data),
            pyarrow.json.ReadOptions(use_threads=False, block_size=len(block.data) + 1),
            pyarrow.json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="ignore"),
        )
        parsed.validate(full=True)  # the reader lets invalid UTF-8 through
    except pa.ArrowInvalid:
        return None
    columns = [column.combine_chunks() for column in parsed.columns]
    if len(parsed) != len(block.rows) or any(map(_may_be_rounded, columns)):
        return None
    return Page(columns, block.rows)


def _may_be_rounded(column: pa.Array) -> bool:
    return column.type == pa.float64() and (pc.max(pc.abs(column)).as_py() or 0) >= FLOAT64_INTEGERS


def _object(file: str, row: int, line: str) -> _JsonObject | None:
    if not line.strip():
        return None
    try:
        value = json.loads(line, object_pairs_hook=_JsonObject)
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
    file: str, row: int, pairs: _JsonObject | None, keys: list[str], listed: set[str]
) -> list[Any] | None:
    if pairs is None:
        return None
    cells = []
    for key in keys:
        values = [value for name, value in pairs if name == key] or [None]
        is_list = type(values[0]) is list
        if len(values) > 1 or isinstance(values[0], _JsonObject) or (is_list and key not in listed):
            hint = ". For a score per class, pass --class-scores" * is_list
            problem = "the key is repeated" if values[1:] else f"it is a list or an object{hint}"
            raise InputError(
                f"{file}, row {row}, column {quoted(key)}: one value is needed, but {problem}."
            )
        cells += values
    return cells
