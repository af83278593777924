"""What every accumulator does alike: merge, reset, save and load."""

from __future__ import annotations

import threading
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Self

from tpfp._counts.consistency import refusing_damage, require
from tpfp._inputs.labels import read_label_list, read_pos_label
from tpfp._inputs.options import read_count, read_scalar
from tpfp._inputs.reading import read_options
from tpfp._inputs.table import NoRowsError
from tpfp._streaming import saved
from tpfp._table import select

# These only say how batches are read, so accumulators that differ in them still merge.
_READING = ("ignore_index", "class_axis", "nan_policy")
_READERS: dict[str, Callable[[Any], Any]] = {
    "pos_label": read_pos_label,
    "ignore_index": lambda given: read_pos_label(given, "ignore_index"),
    "max_thresholds": lambda given: read_count("max_thresholds", given, least=2),
    "class_axis": lambda given: read_count("class_axis", given, least=-64, most=64),
    "labels": lambda given: [*map(read_scalar, read_label_list(given).tolist())],
    "metrics": lambda given: select(given).names,
    "task": lambda given: read_options(task=given).task,
    "logits": lambda given: read_options(logits=given).logits,
    "threshold": lambda given: read_options(threshold=given).threshold,
    "nan_policy": lambda given: read_options(nan_policy=given).nan_policy,
}


class Accumulating:
    """Subclasses change their rows only while holding `_lock`, and only once nothing can fail."""

    _KIND: ClassVar[str]
    _RESULT: ClassVar[type]

    def __init__(self, **settings: Any) -> None:
        self._settings: dict[str, Any] = {
            name: None if given is None else _READERS[name](given)
            for name, given in settings.items()
        }
        self._lock = threading.RLock()
        self._clear()

    def _clear(self) -> None:
        raise NotImplementedError

    def _snapshot(self) -> dict[str, Any]:
        """Return all that was counted, as values that never change."""
        raise NotImplementedError

    def _absorb(self, snapshot: dict[str, Any]) -> None:
        raise NotImplementedError

    def _checked(self, content: dict[str, Any]) -> dict[str, Any]:
        """Return saved content as a snapshot, or raise if no accumulator could have saved it."""
        return content

    def _empty_copy(self, **settings: Any) -> Self:
        empty = object.__new__(type(self))
        Accumulating.__init__(empty, **self._settings | settings)
        return empty

    def merge(self, other: Self) -> Self:
        """Add another accumulator's rows to this one, and return this one."""
        if getattr(other, "_KIND", None) != self._KIND:
            raise TypeError(f"other must be a tpfp.{self._KIND}, not a {type(other).__name__}.")
        for name, ours in self._settings.items():
            if _differ(name, ours, theirs := other._settings[name]):
                raise ValueError(
                    f"The accumulators differ in {name}: {ours!r} and {theirs!r}. "
                    "Make both with the same."
                )
        with other._lock:
            snapshot = other._snapshot()
        with self._lock:
            self._absorb(snapshot)
        return self

    def reset(self) -> None:
        """Forget every row, and keep the options."""
        with self._lock:
            self._clear()

    def state_dict(self) -> dict[str, Any]:
        """Return the options and the counts as plain values, in a format that stays readable."""
        with self._lock:
            return saved.pack({"kind": self._KIND, **self._settings, **self._snapshot()})

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Replace the counts by saved ones. Options left at None take the saved values."""
        self._load(saved.unpack(state))

    def _load(self, content: dict[str, Any]) -> None:
        with refusing_damage("The state"):
            require(isinstance(kind := content["kind"], str), "it names no kind of accumulator")
        if kind != self._KIND:
            raise ValueError(f"The state is a {kind}'s, and this is a {self._KIND}.")
        with refusing_damage("The state"):
            content |= self._empty_copy(**{n: content[n] for n in self._settings})._settings
        settings = dict(self._settings)
        for name, ours in self._settings.items():
            if ours is None:
                settings[name] = content[name]
            elif _differ(name, ours, content[name]):
                raise ValueError(
                    f"The state was saved with {name}={content[name]!r}, but this accumulator has "
                    f"{name}={ours!r}. Make it with the same, or leave the option out."
                )
        loaded = self._empty_copy(**settings)
        with refusing_damage("The state"):
            loaded._absorb(loaded._checked(content))
        with self._lock:
            vars(self).update(vars(loaded), _lock=self._lock)

    def __copy__(self) -> Self:
        return self._empty_copy().merge(self)

    def __getstate__(self) -> dict[str, Any]:
        return self.state_dict()

    def __setstate__(self, state: dict[str, Any]) -> None:
        type(self).__init__(self)
        self.load_state_dict(state)

    def __repr__(self) -> str:
        given = (f"{name}={value!r}" for name, value in self._settings.items() if value is not None)
        return f"{self._KIND}({', '.join(given)})"


def _differ(name: str, ours: Any, theirs: Any) -> bool:
    if name == "logits":  # None only adds a warning to False
        return bool(ours) != bool(theirs)
    return name not in _READING and bool(ours != theirs)


def no_rows() -> NoRowsError:
    return NoRowsError("The accumulator is empty: call update with at least one row that counts.")
