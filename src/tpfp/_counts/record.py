"""Results that are no more than their fields."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from tpfp._counts.consistency import refusing_damage, require
from tpfp._counts.frozen import Frozen
from tpfp._runtime.arrays import Array, read_only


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
