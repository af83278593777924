"""The parts in which a command describes its result, and the result as text.

Every string here is plain text, which may hold names from the data. Each format escapes all of it.
"""

import math
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal, NamedTuple, Self

from tpfp._cli.messages import printable, shown

Json = dict[str, Any]
Row = Sequence[str]
Tone = Literal["good", "bad", "doubtful", "neutral"]

SQUARE_INCHES = 4.6, 4.6
_ROUNDING = 1e-12  # a smaller gap is no reason for more digits


class Marked(str):
    """A cell, a line or a status that the page colours."""

    tone: Tone

    def __new__(cls, text: str, tone: Tone) -> Self:
        marked = super().__new__(cls, text)
        marked.tone = tone
        return marked


class Heading(str):
    """A line that starts a section."""


class Title(str):
    """What stands over a table or a picture, except in the text."""


class Omitted(NamedTuple):
    """The whole of a long table, which only the page has room for."""

    size: int
    rows: Callable[[], Iterable[Row]]  # without the header
    note: str  # what text and Markdown say under their part of it


class DisplayTable(NamedTuple):
    rows: Sequence[Row]
    left: int = 1  # how many columns are aligned left
    collapsed: tuple[int, str] = (0, "")  # how many last rows may be hidden, under what title
    has_header: bool = True
    title: str = ""  # the text has none
    omitted: Omitted | None = None


class Picture(NamedTuple):
    """`draw` fills an empty Matplotlib figure. The page draws a wide one again for a phone."""

    caption: str
    draw: Callable[[Any], object]
    inches: tuple[float, float] = SQUARE_INCHES
    keeps_shape: bool = False  # a phone then shrinks it instead


class Highlight(NamedTuple):
    """A number that the page shows large, under the verdict."""

    title: str
    value: str
    detail: str = ""


# Pictures are made on demand, as Matplotlib is slow to import.
Pictures = Callable[[], Sequence[Picture]]
Part = str | DisplayTable | Pictures
Paragraph = Sequence[Part]


class CommandResult(NamedTuple):
    fields: Json  # what --json prints
    source: Sequence[str] = ()  # what was read
    body: Sequence[Paragraph] = ()  # only the page draws the pictures in it
    notes: Sequence[str] = ()  # how to read the body
    conclusion: Sequence[str] = ()  # last in the text, and first elsewhere
    failures: Sequence[str] = ()  # any of these makes the exit code 1
    status: Marked | None = None  # such as "passed", for a heading
    warnings: Sequence[str] = ()  # what standard error got, which the text need not repeat
    pictures: Pictures = tuple  # for --plot, and the top of the page
    plot_title: str = ""
    # Only for the page, whose reader did not run the command:
    headline: str = ""
    highlights: Sequence[Highlight] = ()
    method: Sequence[str] = ()  # how it was tested


def status_of(passed: bool, caveat: str = "") -> Marked:
    if not passed:
        return Marked(f"FAILED{caveat}", "bad")
    return Marked(f"passed{caveat}", "doubtful" if caveat else "good")


def as_text(result: CommandResult) -> str:
    paragraphs = result.source, *result.body, [*result.notes, *result.conclusion]
    lines = ([line for part in parts for line in _lines(part)] for parts in paragraphs)
    return "\n\n".join(map("\n".join, filter(None, lines)))


def _lines(part: Part) -> list[str]:
    if not isinstance(part, DisplayTable):
        return [printable(part)] if isinstance(part, str) and not isinstance(part, Title) else []
    cells = [[*map(shown, row)] for row in part.rows]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]

    def padded(column: int, text: str) -> str:
        gap = " " * (widths[column] - _width(text))
        return gap + text if column >= part.left else text + gap

    lines = ["  ".join(map(padded, range(len(row)), row)) for row in cells]
    if part.omitted:
        lines.append(printable(part.omitted.note))
    return [f"  {line.rstrip()}" for line in lines]


def _width(text: str) -> int:
    """Return the cells of a terminal that the text takes: two for a Chinese character."""
    visible = (char for char in text if unicodedata.category(char) not in ("Mn", "Me", "Cf"))
    return sum(1 + (unicodedata.east_asian_width(char) in "WF") for char in visible)


def format_value(value: float, form: str = ".4f") -> str:
    return "undefined" if math.isnan(value) else format(value, form)


def form_for(*gaps: float, sign: str = "") -> str:
    """Return a format of four decimals, or of as many as show two digits of each gap."""
    needed = (1 - math.floor(math.log10(abs(gap))) for gap in gaps if _ROUNDING < abs(gap) < 1)
    return f"{sign}.{max([4, *needed])}f"


def format_range(low: float, high: float, form: str | None = None) -> str:
    form = form or form_for(high - low)
    return "undefined" if math.isnan(low) else f"{low:{form}} to {high:{form}}"


def format_estimate(value: float, low: float, high: float, method: str, sign: str = "") -> str:
    form = form_for(high - low, sign=sign)
    interval = (
        "" if math.isnan(low) else f" (95% interval {format_range(low, high, form)}, {method})"
    )
    return format_value(value, form) + interval


def format_exactly(value: float) -> str:
    return "undefined" if value != value else repr(value).removesuffix(".0")


def format_p_value(p_value: float) -> str:
    return "under 1e-300" if p_value < 1e-300 else format_value(p_value, ".3g")


def records(columns: Json) -> list[Json]:
    """Turn a dict of arrays, as the library's results give, into a dict of plain values per row."""
    lists = (column.tolist() for column in columns.values())
    return [dict(zip(columns, row, strict=True)) for row in zip(*lists, strict=True)]
