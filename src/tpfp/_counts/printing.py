"""The small tables that results print."""

from collections.abc import Mapping, Sequence
from typing import Any

_LONGEST_CELL = 40


def as_table(title: str, columns: Mapping[Any, Sequence[Any] | Any], most: int = 10) -> str:
    """Return the title, the headings and the first `most` rows, with numbers to four digits."""
    size = len(next(iter(columns.values())))
    cells = [[_cell(heading), *map(_cell, values[:most])] for heading, values in columns.items()]
    widths = [max(map(len, column)) for column in cells]
    lines = [
        "  ".join([first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]).rstrip()
        for first, *rest in zip(*cells, strict=True)
    ]
    return "\n".join([title, *lines, *[f"... and {size - most:,} more"] * (size > most)])


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.0f}" if 1e3 <= abs(value) < 1e15 else f"{value:.4g}"
    text = str(value)[: _LONGEST_CELL + 1]
    text = text if text.isprintable() else repr(text)[1:-1]
    return text if len(text) <= _LONGEST_CELL else f"{text[: _LONGEST_CELL - 3]}..."
