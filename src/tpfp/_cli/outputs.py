"""Where a command's result goes: standard output, and the files that its options name."""

from dataclasses import astuple, dataclass, fields
from pathlib import Path
from typing import Any, Self

import click

from tpfp._cli.markdown import as_markdown
from tpfp._cli.messages import InputError
from tpfp._cli.render import CommandResult, as_json, as_text
from tpfp._cli.writing import require_apart, write_whole


@dataclass(frozen=True)
class Outputs:
    """The fields are the command's options."""

    as_json: bool = False
    plot: Path | None = None
    markdown: Path | None = None
    junit: Path | None = None

    @classmethod
    def taken_from(cls, options: dict[str, Any], baseline: str | None = None) -> Self:
        """Remove these options from a command's, and refuse to write over a file that it reads."""
        given = (field.name for field in fields(cls) if field.name in options)
        outputs = cls(**{name: options.pop(name) for name in given})
        inputs = *options["files"], options["truth"], baseline
        require_apart(inputs, [one for one in astuple(outputs) if isinstance(one, Path)])
        return outputs

    def write(self, result: CommandResult) -> None:
        title = f"tpfp {click.get_current_context().info_name}"
        if self.markdown is not None:
            write_whole(self.markdown, as_markdown(result, title).encode())
        if self.junit is not None:
            from tpfp._cli.describe.check import as_junit

            write_whole(self.junit, as_junit(result))
        if self.plot is not None:
            from tpfp._cli import figures

            figures.write(self.plot, result)
        try:
            click.echo(as_json(result) if self.as_json else as_text(result))
        except OSError as error:
            raise InputError(f"standard output cannot be written: {error.strerror}.") from None
