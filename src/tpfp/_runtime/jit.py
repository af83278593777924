"""How kernels are declared. Numba itself is imported only when the first one is called."""

import os
import threading
from collections.abc import Callable
from typing import Any, Generic, ParamSpec, TypeVar

P = ParamSpec("P")
R = TypeVar("R")
F = TypeVar("F", bound=Callable[..., Any])

_unregistered_helpers: list[Callable[..., Any]] = []
_compiling = threading.RLock()

if hasattr(os, "register_at_fork"):
    # A child forked in mid-compilation would inherit locks that nobody will ever release.
    os.register_at_fork(
        before=_compiling.acquire,
        after_in_parent=_compiling.release,
        after_in_child=_compiling.release,
    )


def helper(function: F) -> F:
    """Let kernels call this function. From Python it stays an ordinary function."""
    _unregistered_helpers.append(function)
    return function


class Kernel(Generic[P, R]):
    """A function that Python calls in compiled form, with the GIL released."""

    def __init__(self, function: Callable[P, R]) -> None:
        self.function = function
        self.__doc__ = function.__doc__
        self.run: Callable[P, R] = self._first_run

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        return self.run(*args, **kwargs)

    def _first_run(self, *args: P.args, **kwargs: P.kwargs) -> R:
        with _compiling:
            from tpfp._runtime import compiler

            while _unregistered_helpers:
                compiler.register_helper(_unregistered_helpers[-1])
                _unregistered_helpers.pop()
            if self.run == self._first_run:
                self.run = compiler.dispatcher(self.function, _compiling)
        return self.run(*args, **kwargs)


kernel = Kernel
