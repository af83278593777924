"""What all results share: they cannot change, their pickles stay readable, and they print."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, ClassVar, NoReturn

import numpy as np

from tpfp._inputs.exact import as_python_numbers
from tpfp._runtime.arrays import Array, read_only
from tpfp._summaries.stored import refusing_damage, require

_LONGEST_CELL = 40
_MOST_LINES = 30
_MOST_DIGITS = 13


class Frozen:
    """A result that is defined by the plain arrays and values in `_state`."""

    _FORMAT: ClassVar[int] = 1

    def _state(self) -> dict[str, Any]:
        raise NotImplementedError

    def _restore(self, state: dict[str, Any]) -> None:
        raise NotImplementedError

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError(f"{type(self).__name__} is immutable.")

    def __delattr__(self, name: str) -> NoReturn:
        raise AttributeError(f"{type(self).__name__} is immutable.")

    def __getstate__(self) -> dict[str, Any]:
        return {"format": self._FORMAT, **self._state()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        with refusing_damage(what := f"This pickled {type(self).__name__}"):
            newer = state["format"] > self._FORMAT
        if newer:
            raise ValueError(f"This {type(self).__name__} was saved by a newer tpfp. Upgrade tpfp.")
        with refusing_damage(what):
            self._restore(state)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, type(self)):
            return NotImplemented
        mine, theirs = self._state(), other._state()
        return mine.keys() == theirs.keys() and all(_equal(mine[k], theirs[k]) for k in mine)


def _equal(first: Any, second: Any) -> bool:
    if not isinstance(first, np.ndarray):
        return bool(first == second)
    if first.dtype != second.dtype:  # NumPy would compare in a common dtype, which may round
        return np.array_equal(as_python_numbers(first), as_python_numbers(second))
    return np.array_equal(first, second)


@dataclass(frozen=True, eq=False, repr=False)
class Record(Frozen):
    """The base of frozen dataclasses whose arrays are read-only and whose NaNs equal each other."""

    def __post_init__(self) -> None:
        self._restore(self._state())

    def _state(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def _restore(self, state: dict[str, Any]) -> None:
        for field in fields(self):
            value = state[field.name]
            vars(self)[field.name] = read_only(value) if isinstance(value, np.ndarray) else value

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        arrays = [value for value in self._state().values() if isinstance(value, np.ndarray)]
        with refusing_damage(f"This pickled {type(self).__name__}"):
            require(len({*map(len, arrays)}) <= 1, "its arrays differ in length")

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, type(self)):
            return NotImplemented
        return all(map(_same, self._state().values(), other._state().values()))


def _same(first: Any, second: Any) -> bool:
    if np.shape(first) != np.shape(second):
        return False
    return bool(np.all((first == second) | ((first != first) & (second != second))))


def one_row(values: dict[str, Any]) -> dict[str, Array]:
    """Make a table of single values, as pandas builds no frame from scalars."""
    return {name: np.array([value]) for name, value in values.items()}


def format_table(title: str, columns: Mapping[Any, Sequence[Any] | Any], most: int = 10) -> str:
    """Return the title, the headings and the first `most` rows, with numbers to four digits."""
    size = len(next(iter(columns.values())))
    cells = [[_cell(heading), *map(_cell, values[:most])] for heading, values in columns.items()]
    widths = [max(map(len, column)) for column in cells]
    lines = [
        "  ".join([first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]).rstrip()
        for first, *rest in zip(*cells, strict=True)
    ]
    return "\n".join([title, *lines, *[f"... and {size - most:,} more"] * (size > most)])


def digits_apart(first: float, second: float, least: int = 4) -> int:
    """Return how many significant digits tell two numbers apart, unless only rounding does."""
    enough = (n for n in range(least, _MOST_DIGITS) if f"{first:.{n}g}" != f"{second:.{n}g}")
    return next(enough, least)


def with_ends_apart(columns: dict[str, Any], value: str, low: str, high: str) -> dict[str, Any]:
    """Give a table's first values and intervals more digits, where four leave the ends equal."""
    rows = []
    for row in zip(*(columns[name][:_MOST_LINES] for name in (value, low, high)), strict=True):
        digits = digits_apart(*row[1:])
        rows.append(row if digits == 4 else [f"{number:.{digits}g}" for number in row])
    return columns | dict(zip((value, low, high), zip(*rows, strict=True), strict=True))


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.0f}" if 1e3 <= abs(value) < 1e15 else f"{value:.4g}"
    text = str(value)[: _LONGEST_CELL + 1]
    text = text if text.isprintable() else repr(text)[1:-1]
    return text if len(text) <= _LONGEST_CELL else f"{text[: _LONGEST_CELL - 3]}..."
