"""What a kernel is specialised on: the forms of its arguments, described without Numba."""

from collections.abc import Iterator
from types import NoneType
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from tpfp._runtime.arrays import Array


class ArrayOf(NamedTuple):
    dtype: str
    ndim: int
    contiguous: bool


class TupleOf(NamedTuple):
    kind: type[tuple[Any, ...]]  # `tuple`, or a NamedTuple
    members: "Signature"


Form: TypeAlias = ArrayOf | TupleOf | type  # the type is a key of SCALARS
Signature: TypeAlias = tuple[Form, ...]

# The classes that machine code reads as each scalar. Other NumPy scalars are converted first.
SCALARS: dict[type, tuple[type, ...]] = {
    bool: (bool, np.bool_),
    int: (int, np.int64),
    float: (float, np.float64),
    NoneType: (NoneType,),
}
DTYPES = [*map(np.dtype, "?bBhHiIlLqQfd")]
_NAMES = {dtype: dtype.name for dtype in DTYPES}


def _rebuilt(kind: Any, members: Iterator[Any]) -> Any:
    return kind(members) if kind is tuple else kind(*members)


def as_argument(value: Any, moved: list[tuple[Array, Array]]) -> Any:
    """Return the value with Python's scalars and aligned arrays. Each copy is listed in `moved`.

    An array that came from a socket or a file can begin at any byte.
    """
    if type(value) is np.ndarray:
        if value.flags.aligned:
            return value
        moved.append((value, copy := value.copy("K")))
        return copy
    if isinstance(value, tuple):
        return _rebuilt(type(value), (as_argument(member, moved) for member in value))
    if isinstance(value, np.generic):
        value = value.item()
    return next((kind(value) for kind in (bool, int, float) if isinstance(value, kind)), value)


def form_of(value: Any) -> Form:
    if isinstance(value, tuple):
        return TupleOf(type(value), tuple(map(form_of, value)))
    if type(value) in SCALARS:
        return type(value)
    if type(value) is np.ndarray and value.dtype in _NAMES:
        return ArrayOf(_NAMES[value.dtype], value.ndim, value.flags.c_contiguous)
    raise TypeError(f"A kernel takes numbers, None, plain arrays and tuples, not {value!r}.")


def example_of(form: Form) -> Any:
    if isinstance(form, TupleOf):
        return _rebuilt(form.kind, map(example_of, form.members))
    if isinstance(form, ArrayOf):
        array = np.zeros((4,) * form.ndim, form.dtype)
        return array if form.contiguous else array[::2]
    return form()


def classes_in(signature: Signature) -> list[type]:
    """Return the classes that the arguments may have, each once, in a fixed order."""

    def of(form: Form) -> list[type]:
        if isinstance(form, TupleOf):
            return [form.kind, *classes_in(form.members)]
        return [np.ndarray] if isinstance(form, ArrayOf) else [*SCALARS[form]]

    return [*dict.fromkeys(kind for form in signature for kind in of(form))]
