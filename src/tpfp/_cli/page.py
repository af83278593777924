"""A result as one HTML page, which needs no script and no other file."""

import base64
import math
from collections.abc import Iterable, Iterator, Sequence
from datetime import date
from html import escape
from importlib import resources
from itertools import groupby, islice

from tpfp import __version__
from tpfp._cli import figures
from tpfp._cli.messages import counted, printable, shown
from tpfp._cli.render import (
    SQUARE_INCHES,
    CommandResult,
    DisplayTable,
    Heading,
    Highlight,
    Marked,
    Paragraph,
    Part,
    Picture,
    Row,
    Title,
)

# Even if a name were ever taken for markup, the browser would run and fetch nothing.
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_PHONE = "(max-width: 640px)"  # as in page.css
_PHONE_INCHES = 3.9
_MOST_PICTURES = 12  # in one place
_PHONE_STRETCH = 1.3  # of a wide picture's height, so that its names can take two lines
_MOST_CONCLUDED = 8  # lines under the headline
_CARD_HEADING = 3  # cells that speak for themselves: the verdict, the metric and the slice
_OPEN_ROWS = 20
_MOST_PRINTED = 100  # folded rows
_ROWS_A_FOLD = 1_000  # a browser opens so many at once without a pause
_MOST_FOLDED = 20_000


def as_html(result: CommandResult, title: str, command: str) -> str:
    headline = _text(result.headline or title)
    lines = [
        '<!DOCTYPE html>\n<html lang="en">\n<head>\n<meta charset="utf-8">',
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f'<title>{headline}</title>\n<link rel="icon" href="data:,">',
        f"<style>\n{resources.files(__package__).joinpath('page.css').read_text('utf-8')}</style>",
        f"</head>\n<body>\n<header{_tone(result.status)}>",
        f'<p class="kicker">{_text(title)} {_marked(result.status or "")}</p>',
        f"<h1>{headline}</h1>",
        *_conclusion(result),
        "</header>\n<main>",
        *_section("Warnings", result.warnings, "doubtful"),
        *_highlights(result.highlights),
        *_part(result.pictures),
        *(line for parts in result.body for line in _paragraph(parts)),
        "</main>\n<footer>",
        *_section("What was read", result.source),
        *_section("How it was tested", [*result.method, *result.notes]),
        f'<p class="made">Made on {date.today()} by tpfp {__version__}, with',
        f"<code>{_text(command)}</code></p>\n</footer>\n</body>\n</html>\n",
    ]
    return "\n".join(lines)


def _text(text: str) -> str:
    return escape(printable(text))


def _tone(text: str | None) -> str:
    return f' class="{text.tone}"' if isinstance(text, Marked) else ""


def _marked(text: str) -> str:
    escaped = escape(shown(text))
    return f"<span{_tone(text)}>{escaped}</span>" if isinstance(text, Marked) else escaped


def _conclusion(result: CommandResult) -> Iterator[str]:
    """Put the failures first, as there may be a line for each of many rules."""
    lines = [line for line in result.conclusion if line != result.headline]
    failures = {*result.failures}
    paragraphs = [
        html for line in sorted(lines, key=lambda one: one not in failures) for html in _part(line)
    ]
    yield from paragraphs[:_MOST_CONCLUDED]
    if more := paragraphs[_MOST_CONCLUDED:]:
        yield from [
            f"<details><summary>{counted(len(more), 'more line')}</summary>",
            *more,
            "</details>",
        ]


def _highlights(highlights: Sequence[Highlight]) -> Iterator[str]:
    if highlights:
        yield '<dl class="highlights">'
        for title, value, detail in highlights:
            yield f"<div><dt>{_marked(title)}</dt><dd>{_marked(value)}</dd>"
            yield f"<dd>{_marked(detail)}</dd></div>"
        yield "</dl>"


def _section(title: str, lines: Sequence[str], style: str = "") -> Iterator[str]:
    if lines:
        yield f'<section class="{style}"><h2>{title}</h2><ul>'
        yield from (f"<li>{_text(line)}</li>" for line in lines)
        yield "</ul></section>"


def _paragraph(parts: Paragraph) -> Iterator[str]:
    """Narrow paragraphs stand side by side, under a heading that spans them."""
    for is_heading, run in groupby(parts, lambda part: isinstance(part, Heading)):
        lines = [line for part in run for line in _part(part)]
        yield from lines if is_heading or not lines else ["<section>", *lines, "</section>"]


def _part(part: Part) -> Iterator[str]:
    if isinstance(part, Heading):
        yield f"<h2>{_text(part)}</h2>"
    elif isinstance(part, Title):
        yield f"<h3>{_text(part)}</h3>"
    elif isinstance(part, str):
        yield f"<p{_tone(part)}>{_text(part)}</p>"
    elif isinstance(part, DisplayTable):
        yield from _long_table(part)
    elif pictures := part():
        yield '<div class="pictures">'
        yield from map(_picture, pictures[:_MOST_PICTURES])
        yield "</div>"
        if more := pictures[_MOST_PICTURES:]:
            yield f'<p class="aside">There is no room for {counted(len(more), "more picture")}.</p>'


def _picture(picture: Picture) -> str:
    """An image is sealed off from the page, which inline SVG is not."""

    def address(width: float, height: float) -> str:
        svg = figures.as_svg(picture, (width, height))
        return f"data:image/svg+xml;base64,{base64.b64encode(svg).decode()}"

    width, height = picture.inches
    caption = _text(picture.caption)
    if width <= SQUARE_INCHES[0]:
        small = address(_PHONE_INCHES, height * _PHONE_INCHES / width)
        start = f'<figure><img src="{small}" alt="{caption}">'
    elif picture.keeps_shape:
        start = f'<figure class="wide"><img src="{address(width, height)}" alt="{caption}">'
    else:
        start = (
            f'<figure class="wide"><picture><source media="screen and {_PHONE}" '
            f'srcset="{address(_PHONE_INCHES, height * _PHONE_STRETCH)}">'
            f'<img src="{address(width, height)}" alt="{caption}"></picture>'
        )
    return f"{start}<figcaption>{caption}</figcaption></figure>"


def _long_table(table: DisplayTable) -> Iterator[str]:
    """Show the first rows, and fold the others away."""
    header = table.rows[0] if table.has_header else ()
    listed = table.rows[table.has_header :]
    total = table.omitted.size if table.omitted else len(listed)
    rows = iter(table.omitted.rows() if table.omitted else listed)
    first = total if total <= 1.5 * _OPEN_ROWS else _OPEN_ROWS
    if table.title:
        yield from _part(Title(table.title))
    # A phone has no room for several columns of text beside the numbers.
    as_cards = table.left > 1 and len(header) > 3
    yield from _table(header, islice(rows, first), table.left, as_cards)

    last = min(total, first + _MOST_FOLDED)
    folds = math.ceil((last - first) / _ROWS_A_FOLD)
    if folds > 1:
        yield f"<details><summary>{counted(last - first, 'more row')}</summary>"
    for start in range(first, last, _ROWS_A_FOLD):
        end = min(start + _ROWS_A_FOLD, last)
        title = f"Rows {start + 1:,} to {end:,}" if folds > 1 else counted(last - first, "more row")
        style = "printed" if last - first <= _MOST_PRINTED else ""
        yield f'<details class="{style}"><summary>{title}</summary>'
        yield from _table(header, islice(rows, end - start), table.left)
        yield "</details>"
    if folds > 1:
        yield "</details>"
    if last < total:
        yield f'<p class="aside">This page has {last:,} of the {total:,} rows; --json has all.</p>'


def _table(header: Row, rows: Iterable[Row], left: int, as_cards: bool = False) -> Iterator[str]:
    def cell(tag: str, column: int, text: str) -> str:
        attributes = ' class="text"' * (column < left)
        if as_cards and column >= min(left, _CARD_HEADING) and tag == "td":
            attributes += f' data-title="{escape(shown(header[column]))}"'
        return f"<{tag}{attributes}>{_marked(text)}</{tag}>"

    def line(tag: str, row: Row) -> str:
        return f"<tr>{''.join(cell(tag, *one) for one in enumerate(row))}</tr>"

    kind = "cards" if as_cards else "grid" if header else "pairs"
    yield f'<div class="scroll"><table class="{kind}" style="--columns: {len(header) or 3}">'
    if header:
        yield f"<thead>{line('th', header)}</thead>"
    yield "<tbody>"
    yield from (line("td", row) for row in rows)
    yield "</tbody></table></div>"
