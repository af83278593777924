"""What the result objects share: they cannot change, and their pickles stay readable."""

from typing import Any, ClassVar, NoReturn

import numpy as np

from tpfp._counts.consistency import refusing_damage
from tpfp._inputs.exact import as_python_numbers
from tpfp._inputs.table import MAX_WEIGHT
from tpfp._runtime.arrays import Array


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


def require_addable(first: Array, second: Array) -> None:
    """Refuse to add counts, given their parts, whose total would overflow."""
    exact = first.dtype.kind == second.dtype.kind == "i"
    limit = (1 << 63) - 1 if exact else MAX_WEIGHT
    if first.sum().item() + second.sum().item() > limit:
        raise ValueError(f"The counts would add up to more than {limit:.3g}.")
