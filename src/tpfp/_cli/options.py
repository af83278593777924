"""The options that both commands take, and the checks on values that click has no type for."""

import io
import math
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from tpfp._inputs.extras import needs_extra

PICTURE_SUFFIXES = ".png", ".svg", ".pdf"


def number(text: str) -> float:
    """Keep a whole number whole, as a float could round it."""
    with suppress(ValueError):
        return int(text)
    with suppress(ValueError):
        if not math.isnan(value := float(text)):
            return value
    raise click.BadParameter(f"{text!r} is not a number.")


def positive_number(text: str) -> float:
    if not 0 < (value := number(text)) < 1e300:
        raise click.BadParameter(f"{text!r} is not a finite number above 0.")
    return value


def _encoding(name: str) -> str:
    try:
        io.TextIOWrapper(io.BytesIO(), name)
    except LookupError:
        raise click.BadParameter(
            f"{name!r} is not a text encoding, such as gb18030 or cp1252."
        ) from None
    return name


def _picture_path(text: str) -> Path:
    """Fail now, not after a long read."""
    path = Path(text)
    if path.suffix.lower() not in PICTURE_SUFFIXES:
        raise click.BadParameter(f"{text!r} must end in one of {', '.join(PICTURE_SUFFIXES)}.")
    if not path.parent.is_dir():
        raise click.BadParameter(f"there is no folder {str(path.parent)!r}.")
    with needs_extra("plot"):
        import matplotlib  # noqa: F401
    return path


_SHARED = [
    click.argument("files", nargs=-1, required=True, metavar="FILE..."),
    click.option("--label", metavar="COL", help="The column of true labels."),
    click.option(
        "--positive", metavar="LABEL", help="The positive class, unless it is 1, true or yes."
    ),
    click.option("--weight", metavar="COL", help="A column of row weights."),
    click.option("--drop-missing", is_flag=True, help="Leave out rows with a missing value."),
    click.option("--encoding", type=_encoding, metavar="NAME", help="Such as gb18030 or cp1252."),
    click.option(
        "--decimal", type=click.Choice([".", ","]), help="The decimal mark, where it is in doubt."
    ),
    click.option("--sheet", metavar="NAME", help="The sheet of a workbook."),
    click.option("--json", "as_json", is_flag=True, help="Print JSON."),
    click.option(
        "--plot", type=_picture_path, metavar="FILE", help="Draw to a .png, .svg or .pdf file."
    ),
]


def shared_options(command: Callable[..., Any]) -> Callable[..., Any]:
    for decorate in reversed(_SHARED):
        command = decorate(command)
    return command
