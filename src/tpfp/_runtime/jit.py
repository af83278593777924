"""How kernels are declared, and how a call finds its machine code.

A kernel is compiled once per *signature*: the types of its arguments, described without Numba. The
first call loads llvmlite. Numba is imported only if the code is not on disk.
"""

import functools
import logging
import os
import threading
from collections.abc import Callable, Iterator
from types import NoneType
from typing import Any, Generic, NamedTuple, ParamSpec, TypeAlias, TypeVar

import numpy as np

from tpfp._runtime import why_not_precompiled
from tpfp._runtime.arrays import Array

P = ParamSpec("P")
R = TypeVar("R")
F = TypeVar("F", bound=Callable[..., Any])

unregistered_helpers: list[Callable[..., Any]] = []
_compiling = threading.RLock()
_PLAIN_NUMBA = (
    "This Numba, llvmlite or NumPy does not work as tpfp assumes, so kernels fall back to plain "
    "numba.njit. Results are the same, but can take many times as long, and each process compiles "
    "again. Upgrade tpfp, or install an earlier Numba and NumPy."
)

if hasattr(os, "register_at_fork"):
    # A child forked in mid-compilation would inherit locks that nobody will ever release.
    # The latest hook runs first. Ours must precede that of logging, whose lock Numba needs.
    os.register_at_fork(
        before=_compiling.acquire,
        after_in_parent=_compiling.release,
        after_in_child=_compiling.release,
    )


class ArrayOf(NamedTuple):
    dtype: str
    ndim: int
    contiguous: bool


class TupleOf(NamedTuple):
    kind: type[tuple[Any, ...]]  # `tuple`, or a NamedTuple
    members: "Signature"


ArgType: TypeAlias = ArrayOf | TupleOf | type  # the type is a key of SCALARS
Signature: TypeAlias = tuple[ArgType, ...]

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


def type_of(value: Any) -> ArgType:
    if isinstance(value, tuple):
        return TupleOf(type(value), tuple(map(type_of, value)))
    if type(value) in SCALARS:
        return type(value)
    if type(value) is np.ndarray and value.dtype in _NAMES:
        return ArrayOf(_NAMES[value.dtype], value.ndim, value.flags.c_contiguous)
    raise TypeError(f"A kernel takes numbers, None, plain arrays and tuples, not {value!r}.")


def example_of(arg_type: ArgType) -> Any:
    """Return a value of this type, from which Numba can infer its own."""
    if isinstance(arg_type, TupleOf):
        return _rebuilt(arg_type.kind, map(example_of, arg_type.members))
    if isinstance(arg_type, ArrayOf):
        array = np.zeros((4,) * arg_type.ndim, arg_type.dtype)
        return array if arg_type.contiguous else array[::2]
    return arg_type()


def classes_in(signature: Signature) -> list[type]:
    """Return the classes that the arguments may have, each once, in a fixed order."""

    def of(arg_type: ArgType) -> list[type]:
        if isinstance(arg_type, TupleOf):
            return [arg_type.kind, *classes_in(arg_type.members)]
        return [np.ndarray] if isinstance(arg_type, ArrayOf) else [*SCALARS[arg_type]]

    return [*dict.fromkeys(kind for arg_type in signature for kind in of(arg_type))]


def helper(function: F) -> F:
    """Let kernels call this function. From Python it stays an ordinary function."""
    unregistered_helpers.append(function)
    return function


class Kernel(Generic[P, R]):
    """A function that Python calls in compiled form, with the GIL released."""

    def __init__(self, function: Callable[P, R]) -> None:
        self.function = function
        self.__doc__ = function.__doc__
        self.run: Callable[P, R] = self._miss  # each signature's entry is put in front of this
        self._by_signature: dict[Signature, Callable[..., R]] = {}

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        return self.run(*args, **kwargs)

    def _miss(self, *args: P.args, **kwargs: P.kwargs) -> R:
        """Handle a call that no loaded entry point accepts, loading or compiling one if needed."""
        if kwargs:
            raise TypeError(f"A kernel takes no keywords, but got {[*kwargs]}.")
        moved: list[tuple[Array, Array]] = []
        values = as_argument(args, moved)
        signature = tuple(map(type_of, values))
        if signature not in self._by_signature:
            with _compiling:
                if signature not in self._by_signature:
                    self._by_signature[signature] = self._specialise(signature)
        result = self._by_signature[signature](*values)
        if any(given.tobytes() != copy.tobytes() for given, copy in moved):
            raise TypeError("A kernel cannot write to an unaligned array.")
        return result

    def _specialise(self, signature: Signature) -> Callable[..., R]:
        """Return the kernel for one signature: from disk, newly compiled, or as plain Python."""
        if _jit_is_off():
            return np.errstate(all="ignore")(self.function)
        from tpfp._runtime import cache, loader, targets

        loader.require_executable_memory()
        name = cache.name_of(self.function, signature, targets.chosen())
        code = cache.load(name) if loader.works() else None
        if code is None:
            from tpfp._runtime import compiler

            if reason := why_not_precompiled():  # pip hides what the build said
                _warn_once(reason)
            code = compiler.try_object_file(self.function, signature, name)
            if code is None:
                _warn_once(_PLAIN_NUMBA)
                return compiler.plain(self.function, _compiling)
            cache.save(name, code)
        if loader.ROUTINE.encode() in code:
            load_routines(targets.chosen())
        self.run = loader.load(code, name, signature, self.run)
        return self.run


def _jit_is_off() -> bool:
    return bool(os.environ.get("NUMBA_DISABLE_JIT", "").strip("0"))


@functools.cache
def _warn_once(message: str) -> None:
    logging.getLogger("tpfp").warning(message)


def status() -> str:
    """Say what keeps kernels from starting at once or running at full speed, if anything does."""
    if _jit_is_off():
        return "NUMBA_DISABLE_JIT is set, so tpfp's kernels run as plain Python, which is slow."
    from tpfp._runtime import cache, loader, targets

    with _compiling:
        try:
            loader.require_executable_memory()
        except OSError as error:
            return str(error)
        if loader.works() and cache.is_precompiled(targets.chosen()):
            return ""
        from tpfp._runtime import compiler

        return why_not_precompiled() if compiler.makes_object_files() else _PLAIN_NUMBA


@functools.cache
def load_routines(target: Any) -> None:
    from tpfp._runtime import cache, loader

    name = cache.name_of_routines(target)
    if (code := cache.load(name)) is None:
        from tpfp._runtime import routines

        cache.save(name, code := routines.object_file(target))
    loader.add(code)


kernel = Kernel
