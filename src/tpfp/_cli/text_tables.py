"""Tables and paragraphs of plain text. Every piece of it passes through `printable`."""

import math
import unicodedata
from collections.abc import Iterable, Sequence

from tpfp._cli.messages import printable, shortened


def figure(value: float, form: str = ".4f") -> str:
    return "undefined" if math.isnan(value) else format(value, form)


def span(low: float, high: float, form: str = ".4f") -> str:
    return "undefined" if math.isnan(low) else f"{low:{form}} to {high:{form}}"


def p_figure(p_value: float) -> str:
    return "under 1e-300" if p_value < 1e-300 else figure(p_value, ".3g")


def table(rows: Iterable[Sequence[str]], left: int = 1) -> list[str]:
    """The first `left` columns are aligned left, and the rest right."""
    cells = [[printable(shortened(text)) for text in row] for row in rows]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]

    def padded(text: str, column: int) -> str:
        gap = " " * (widths[column] - _width(text))
        return gap + text if column >= left else text + gap

    return ["  " + "  ".join(map(padded, row, range(len(row)))).rstrip() for row in cells]


def _width(text: str) -> int:
    """Return the cells of a terminal that the text takes: two for a Chinese character."""
    visible = (char for char in text if unicodedata.category(char) not in ("Mn", "Me", "Cf"))
    return sum(1 + (unicodedata.east_asian_width(char) in "WF") for char in visible)


def joined(paragraphs: list[list[str]]) -> str:
    return "\n\n".join("\n".join(map(printable, lines)) for lines in paragraphs)
