"""How kernels are declared, and how a call finds its machine code.

The first call loads llvmlite. Numba is imported only if the code is not on disk.
"""

import functools
import logging  # noqa: F401  (see below)
import os
import threading
from collections.abc import Callable
from typing import Any, Generic, ParamSpec, TypeVar

import numpy as np

from tpfp._runtime.arrays import Array
from tpfp._runtime.signatures import Signature, as_argument, form_of

P = ParamSpec("P")
R = TypeVar("R")
F = TypeVar("F", bound=Callable[..., Any])

unregistered_helpers: list[Callable[..., Any]] = []
_compiling = threading.RLock()

if hasattr(os, "register_at_fork"):
    # A child forked in mid-compilation would inherit locks that nobody will ever release.
    # The latest hook runs first. Ours must precede that of logging, whose lock Numba needs.
    os.register_at_fork(
        before=_compiling.acquire,
        after_in_parent=_compiling.release,
        after_in_child=_compiling.release,
    )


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
        if kwargs:
            raise TypeError(f"A kernel takes no keywords, but got {[*kwargs]}.")
        moved: list[tuple[Array, Array]] = []
        values = as_argument(args, moved)
        signature = tuple(map(form_of, values))
        if signature not in self._by_signature:
            with _compiling:
                if signature not in self._by_signature:
                    self._by_signature[signature] = self._specialise(signature)
        result = self._by_signature[signature](*values)
        if any(given.tobytes() != copy.tobytes() for given, copy in moved):
            raise TypeError("A kernel cannot write to an unaligned array.")
        return result

    def _specialise(self, signature: Signature) -> Callable[..., R]:
        if os.environ.get("NUMBA_DISABLE_JIT", "").strip("0"):
            return np.errstate(all="ignore")(self.function)
        from tpfp._runtime import cache, loader, targets

        name = cache.name_of(self.function, signature, targets.chosen())
        code = cache.load(name) if loader.works() else None
        if code is None:
            from tpfp._runtime import compiler

            cache.explain_compiling()
            code = compiler.try_object_file(self.function, signature, name)
            if code is None:
                return compiler.plain(self.function, _compiling)
            cache.save(name, code)
        if loader.ROUTINE.encode() in code:
            _load_routines(targets.chosen())
        self.run = loader.load(code, name, signature, self.run)
        return self.run


@functools.cache
def _load_routines(target: Any) -> None:
    from tpfp._runtime import cache, loader

    name = cache.name_of_routines(target)
    if (code := cache.load(name)) is None:
        from tpfp._runtime import routines

        cache.save(name, code := routines.object_file(target))
    loader.add(code)


kernel = Kernel
