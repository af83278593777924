"""A result as Markdown, for a pull request's comment or a job's summary."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby

from tpfp._cli.messages import printable, shown
from tpfp._cli.render import CommandResult, DisplayTable, Heading, Part, Row, Title

# What Markdown, GitHub or GitLab might take for markup, a link, a mention or an emoji.
_ACTIVE = re.compile(
    r"[\\`*\[\]<>|$~@#!^{}]|&.|:.|(?<!\d)%|(?<![^\W_])_|_(?![^\W_])|www\.", re.IGNORECASE
)
_STARTS_A_BLOCK = re.compile(r"[-+/]|\d+[.)]( |$)")
_PUNCTUATION = re.compile(r"[!-/:-@\[-`{-~]")


def as_markdown(result: CommandResult, title: str) -> str:
    heading = f"### {_inline(f'{title}: {result.status}' if result.status else title)}"
    warnings = (f"Warning: {line}" for line in result.warnings)
    parts = [*result.conclusion, *warnings, *(part for parts in result.body for part in parts)]
    footer = " ".join([*(f"{line}." for line in result.source), *result.notes])
    blocks = (block for part in [*parts, footer] for block in _blocks(part))
    return "\n\n".join([heading, *blocks]) + "\n"


def _blocks(part: Part) -> Iterator[str]:
    if isinstance(part, Heading):
        yield f"#### {_inline(part)}"
    elif isinstance(part, Title):
        yield f"**{_inline(part)}**"
    elif isinstance(part, str):
        line = _inline(part)
        yield _entity(line[0]) + line[1:] if _STARTS_A_BLOCK.match(line) else line
    elif isinstance(part, DisplayTable):
        header, *rows = part.rows if part.has_header else [[""] * len(part.rows[0]), *part.rows]
        hidden, summary = part.collapsed
        if part.title:
            yield from _blocks(Title(part.title))
        if visible := rows[: len(rows) - hidden]:
            yield _table(header, visible, part.left)
        if hidden:
            yield f"<details><summary>{_inline(summary)}</summary>"
            yield _table(header, rows[-hidden:], part.left)
            yield "</details>"
        if part.omitted:
            yield from _blocks(part.omitted.note)


def _table(header: Row, rows: Sequence[Row], left: int) -> str:
    first, *rest = ([_inline(shown(cell)) for cell in row] for row in [header, *rows])
    rule = ["---"] * left + ["--:"] * (len(header) - left)
    return "\n".join(f"| {' | '.join(row)} |" for row in [first, rule, *rest])


def _inline(text: str) -> str:
    """Set the active words as code. Escapes would not stop a mention of @name, or an emoji."""
    runs = groupby(printable(text).split(), lambda word: bool(_ACTIVE.search(word)))
    return " ".join((_code if active else str)(" ".join(words)) for active, words in runs)


def _code(text: str) -> str:
    return f"<code>{_PUNCTUATION.sub(lambda found: _entity(found[0]), text)}</code>"


def _entity(char: str) -> str:
    return f"&#{ord(char)};"
