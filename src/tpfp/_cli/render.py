"""A command describes its result once. Here it becomes text, Markdown or JSON, and is written."""

import json
import math
import os
import re
import shutil
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from tpfp._cli.messages import InputError, counted, printable, shown

Json = dict[str, Any]
Escape = Callable[[str], str]  # makes a name from the data safe in one format
# Plain text escapes every string. Markdown leaves a string as it is, so there a phrase that holds
# names from the data must be a function, which puts each name through the escape that it is given.
Phrase = str | Callable[[Escape], str]

_ROUNDING = 1e-12  # a smaller gap is no reason for more digits
_PLAIN_NAME = re.compile(r"(?!.*www\.)[^\W_]+([ ._-][^\W_]+)*", re.IGNORECASE)


class DisplayTable(NamedTuple):
    rows: Sequence[Sequence[Phrase]]
    left: int = 1  # how many columns are aligned left
    collapsed: tuple[int, str] = (0, "")  # how many last rows Markdown hides, under what title


Paragraph = Sequence[Phrase | DisplayTable]


class CommandResult(NamedTuple):
    fields: Json  # what --json prints
    source: Sequence[Phrase] = ()  # what was read
    body: Sequence[Paragraph] = ()
    notes: Sequence[Phrase] = ()  # how to read the body
    conclusion: Sequence[Phrase] = ()
    failures: Sequence[str] = ()  # any of these makes the exit code 1
    caveat: str = ""  # what a heading adds to "passed" or "FAILED"
    draw: Callable[[Path], None] | None = None  # writes the figure for --plot


def as_json(result: CommandResult) -> str:
    return json.dumps(_finite(result.fields), indent=2, allow_nan=False)


def _finite(value: Any) -> Any:
    """Replace NaN and the infinities, which JSON lacks, by null."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list):
        return [*map(_finite, value)]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def as_text(result: CommandResult) -> str:
    paragraphs = result.source, *result.body, [*result.notes, *result.conclusion]
    return "\n\n".join("\n".join(map(_text, parts)) for parts in paragraphs if parts)


def _text(part: Phrase | DisplayTable) -> str:
    if not isinstance(part, DisplayTable):
        return printable(escaped(part, shown))
    cells = [[shown(escaped(cell, shown)) for cell in row] for row in part.rows]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]

    def padded(column: int, text: str) -> str:
        gap = " " * (widths[column] - _width(text))
        return gap + text if column >= part.left else text + gap

    lines = ("  ".join(map(padded, range(len(row)), row)) for row in cells)
    return "\n".join(f"  {line.rstrip()}" for line in lines)


def _width(text: str) -> int:
    """Return the cells of a terminal that the text takes: two for a Chinese character."""
    visible = (char for char in text if unicodedata.category(char) not in ("Mn", "Me", "Cf"))
    return sum(1 + (unicodedata.east_asian_width(char) in "WF") for char in visible)


def as_markdown(result: CommandResult, title: str) -> str:
    """The conclusion comes first here, as it does in a pull request's comment."""
    heading = f"### {title}: {'FAILED' if result.failures else 'passed'}{result.caveat}"
    parts = [heading, *result.conclusion, *(part for parts in result.body for part in parts)]
    dropped = result.fields["dropped_rows"]
    rows = counted(result.fields["rows"], "row") + f", leaving out {dropped:,}" * bool(dropped)
    footer = [f"{rows}.", *map(_markdown, result.notes)]
    return "\n\n".join([*map(_markdown, parts), " ".join(footer)]) + "\n"


def _markdown(part: Phrase | DisplayTable) -> str:
    if not isinstance(part, DisplayTable):
        return escaped(part, _markdown_name)
    header, *rows = (f"| {' | '.join(map(_markdown, row))} |" for row in part.rows)
    rule = "| ---" + " | ---" * (part.left - 1) + " | --:" * (len(part.rows[0]) - part.left) + " |"
    hidden, title = part.collapsed
    blocks = []
    if visible := rows[: len(rows) - hidden]:
        blocks.append("\n".join([header, rule, *visible]))
    if hidden:
        table = "\n".join([header, rule, *rows[-hidden:]])
        blocks += [f"<details><summary>{title}</summary>", table, "</details>"]
    return "\n\n".join(blocks)


def _markdown_name(name: str) -> str:
    """Escapes alone would not stop a site from making a mention of @name, or an emoji of :x:."""
    if _PLAIN_NAME.fullmatch(name := shown(name)):
        return name
    entities = re.sub(r"[!-/:-@\[-`{-~]", lambda found: f"&#{ord(found[0])};", name)
    return f"<code>{entities}</code>"


def escaped(phrase: Phrase, escape: Escape) -> str:
    return phrase if isinstance(phrase, str) else phrase(escape)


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


def write_whole(path: Path, content: bytes) -> None:
    """Put `content` at `path`. If that fails, what was there stays as it was."""
    try:
        if (stream := _standard_stream(path)) is not None:
            with open(stream, "wb", closefd=False) as file:
                file.write(content)
        elif _is_step_summary(path):
            with path.open("ab") as file:
                file.write(b"\n\n" * bool(file.tell()) + content)
        elif path.exists() and not path.is_file():  # a pipe or a device, which cannot be replaced
            path.write_bytes(content)
        else:
            _replace(Path(os.path.realpath(path)), content)
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}.") from None


def _standard_stream(path: Path) -> int | None:
    """/dev/stdout may lead to a file that the shell appends to."""
    for stream in (1, 2):
        with suppress(OSError):
            if path.is_file() and os.path.samestat(path.stat(), os.fstat(stream)):
                return stream
    return None


def _is_step_summary(path: Path) -> bool:
    """All the commands of a step of GitHub Actions add to one summary."""
    summary = os.environ.get("GITHUB_STEP_SUMMARY")
    return bool(summary and os.path.realpath(summary) == os.path.realpath(path))


def require_apart(inputs: Iterable[str | None], outputs: Iterable[Path | None]) -> None:
    """Refuse to write over a file that the command reads, or has just written."""
    taken = {*map(os.path.realpath, filter(None, inputs))}
    for path in filter(None, outputs):
        if (real := os.path.realpath(path)) in taken:
            raise InputError(f"{path} is named twice, so it would be overwritten.")
        taken.add(real)


def _replace(target: Path, content: bytes) -> None:
    draft = target.with_name(f".tpfp-{os.urandom(8).hex()}")
    try:
        with draft.open("xb") as stream:
            if target.exists():
                target.open("ab").close()  # renaming would override a file's write protection
                shutil.copymode(target, draft)
            stream.write(content)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
