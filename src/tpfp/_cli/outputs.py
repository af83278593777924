"""Where a command's result goes: standard output, and the files that its options name."""

import shlex
import textwrap
from dataclasses import astuple, dataclass, fields
from pathlib import Path
from typing import Any, Self

import click

from tpfp._cli.json_text import as_json
from tpfp._cli.markdown import as_markdown
from tpfp._cli.messages import InputError, counted, said
from tpfp._cli.render import CommandResult, as_text
from tpfp._cli.writing import require_apart, write_whole

_LONGEST_COMMAND = 2_000
_MOST_FILES = 5
_MOST_WARNINGS = 10


@dataclass(frozen=True)
class Outputs:
    """The fields are the command's options."""

    as_json: bool = False
    plot: Path | None = None
    markdown: Path | None = None
    html: Path | None = None
    junit: Path | None = None

    @classmethod
    def taken_from(cls, options: dict[str, Any], baseline: str | None = None) -> Self:
        """Remove these options from a command's, and refuse to write over a file that it reads."""
        given = (field.name for field in fields(cls) if field.name in options)
        outputs = cls(**{name: options.pop(name) for name in given})
        inputs = *options["files"], options["truth"], baseline
        require_apart(inputs, [one for one in astuple(outputs) if isinstance(one, Path)])
        return outputs

    @property
    def draws(self) -> bool:
        return self.plot is not None or self.html is not None

    def write(self, result: CommandResult) -> None:
        context = click.get_current_context()
        title = f"tpfp {context.info_name}"
        result = result._replace(warnings=_warnings(result))
        if self.markdown is not None:
            write_whole(self.markdown, as_markdown(result, title).encode())
        if self.junit is not None:
            from tpfp._cli.describe.check import as_junit

            write_whole(self.junit, as_junit(result))
        if self.html is not None:
            from tpfp._cli.page import as_html

            read = result._replace(source=[*_files(context.params), *result.source])
            command = textwrap.shorten(shlex.join(["tpfp", *context.obj]), _LONGEST_COMMAND)
            write_whole(self.html, as_html(read, title, command).encode())
        if self.plot is not None:
            from tpfp._cli import figures

            figures.write(self.plot, result)
        try:
            click.echo(as_json(result.fields) if self.as_json else as_text(result))
        except OSError as error:
            raise InputError(f"standard output cannot be written: {error.strerror}.") from None


def _warnings(result: CommandResult) -> list[str]:
    """Return what went to standard error, less what the conclusion says too."""
    conclusion = " ".join(result.conclusion)
    distinct = [one for one in said if one.split(": ", 1)[-1] not in conclusion]
    more = len(distinct[_MOST_WARNINGS:])
    rest = [f"The command printed {counted(more, 'more warning')}."] if more else []
    return [*distinct[:_MOST_WARNINGS], *rest]


def _files(options: dict[str, Any]) -> list[str]:
    lines = []
    if not options.get("baseline"):  # with one, the result names the old file and the new
        names = ["standard input" if name == "-" else name for name in options["files"]]
        more = f" and {len(names) - _MOST_FILES:,} more" * (len(names) > _MOST_FILES)
        lines.append(f"Predictions: {', '.join(names[:_MOST_FILES])}{more}")
    if options["truth"]:
        lines.append(f"True labels: {options['truth']}")
    return lines
