"""Everything that goes to standard error, and how a file's text is made safe to show."""

import sys
import time
import unicodedata
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import ClassVar, SupportsInt

import click

from tpfp._inputs.messages import spelling

_LONGEST_QUOTE = 60
LONGEST_SHOWN = 200
_QUIET_SECONDS = 2  # before any progress is shown
_TERMINAL_SECONDS = 0.2  # between updates
_LOG_SECONDS = 10
_DIRECTION_CONTROLS = {"LRE", "RLE", "LRO", "RLO", "PDF", "LRI", "RLI", "FSI", "PDI"}

said: list[str] = []  # by this run of the command, for those who see only its files


class InputError(Exception):
    """A mistake in the arguments or the files. It ends the command with exit code 2."""


def printable(text: str) -> str:
    """Spell out the characters that a terminal would obey rather than show, or XML forbids."""
    if text.isprintable():
        return text
    return "".join(ascii(char)[1:-1] if _is_control(char) else char for char in text)


def _is_control(char: str) -> bool:
    return (
        unicodedata.category(char) in ("Cc", "Cs", "Zl", "Zp")
        or unicodedata.bidirectional(char) in _DIRECTION_CONTROLS
        or char in "\ufffe\uffff"
    )


def quoted(value: object) -> str:
    text = str(value)
    return f"'{text[:_LONGEST_QUOTE]}{'...' * (len(text) > _LONGEST_QUOTE)}'"


def shown(name: str) -> str:
    """Make a name printable. A very long one keeps only its ends, or it would widen its table."""
    half = LONGEST_SHOWN // 2
    return printable(name if len(name) <= LONGEST_SHOWN else f"{name[: half - 3]}...{name[-half:]}")


def listed(values: Sequence[object], most: int = 8) -> str:
    more = f" and {len(values) - most:,} more" if len(values) > most else ""
    return ", ".join(map(quoted, values[:most])) + more


def counted(count: SupportsInt, noun: str) -> str:
    return f"{int(count):,} {noun}{'s' * (int(count) != 1)}"


def say(message: str) -> None:
    """Each message is said once, however often the files are read."""
    if message in said:
        return
    if sys.stderr is None:  # click would drop the message
        raise InputError("standard error is closed.")
    Progress.erase()
    said.append(message)
    click.echo(f"tpfp: {printable(message)}", err=True)


@contextmanager
def warnings_about(subject: str) -> Iterator[None]:
    """Turn the libraries' warnings into messages, each said once."""
    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
        yield
    for message in dict.fromkeys(str(warning.message) for warning in caught or ()):
        say(f"{subject}: {message}")


@contextmanager
def library_messages(subject: str, columns: Mapping[str, str] | None = None) -> Iterator[None]:
    """Report the library's errors and warnings as messages about `subject`.

    Where a call takes several models, `columns` names the column behind each argument.
    """
    try:
        with spelling(columns or {}), warnings_about(subject):
            yield
    except ValueError as error:
        raise InputError(f"{subject}: {error}") from None


class Progress:
    """Says how far a long read has come: in place on a terminal, and now and then in a log."""

    _width_shown: ClassVar[int] = 0

    def __enter__(self) -> "Progress":
        self._due = time.monotonic() + _QUIET_SECONDS
        return self

    def __exit__(self, *_: object) -> None:
        self.erase()

    def update(self, rows: int) -> None:
        if time.monotonic() < self._due or sys.stderr is None:
            return
        line = f"tpfp: read {counted(rows, 'row')} so far"
        live = sys.stderr.isatty()
        click.echo(line + ("\r" if live else "\n"), err=True, nl=False)
        Progress._width_shown = len(line) if live else 0
        self._due = time.monotonic() + (_TERMINAL_SECONDS if live else _LOG_SECONDS)

    @staticmethod
    def erase() -> None:
        if Progress._width_shown:
            click.echo(" " * Progress._width_shown + "\r", err=True, nl=False)
            Progress._width_shown = 0
