"""What every public function and method gets: a public home, and a guard against torch.compile.

Pickle stores a function or a class as its module and its name. With a public home, pickles do not
depend on the private modules, which are free to move.
"""

import functools
import sys
from collections.abc import Callable, Iterable
from types import FunctionType
from typing import Any, TypeVar, cast

from tpfp import _aliases

Function = TypeVar("Function", bound=Callable[..., Any])


def export(package: str, names: Iterable[str]) -> None:
    """Make `package` the home of these of its names, and install the aliases of its modules.

    A package calls this last in its `__init__`, which runs before pickle imports anything below.
    """
    for name in names:
        publish(package, name, getattr(sys.modules[package], name))
    _aliases.install(package)


def publish(package: str, name: str, value: Any) -> None:
    """Give a function or a class its public home and name."""
    defined_in = sys.modules[value.__module__]
    value.__module__ = package
    if isinstance(value, type):
        _export_methods(value)
    else:
        value = never_compiled(value)
        setattr(defined_in, value.__name__, value)
    setattr(sys.modules[package], name, value)


def _export_methods(cls: type) -> None:
    """An inherited method gets a new name too, as its own is that of a private base class."""
    for name in dir(cls):
        method = getattr(cls, name, None)
        if not (isinstance(method, FunctionType) and method.__module__.startswith("tpfp.")):
            continue
        if name in vars(cls):
            method.__module__ = cls.__module__
        if name == "__init__" or not name.startswith("_"):
            guarded = never_compiled(method)
            guarded.__module__ = cls.__module__
            guarded.__qualname__ = f"{cls.__qualname__}.{name}"
            setattr(cls, name, guarded)


def never_compiled(function: Function) -> Function:
    """Keep `torch.compile` out of a function and all that it calls, without importing torch.

    The compiler would take our NumPy code for tensor operations.
    """
    disabled: list[Function] = []
    modules = sys.modules

    @functools.wraps(function)
    def call(*arguments: Any, **options: Any) -> Any:
        if "torch._dynamo" not in modules or not _may_be_compiling():
            return function(*arguments, **options) if options else function(*arguments)
        if not disabled:
            disabled.append(modules["torch"].compiler.disable(function))
        return disabled[0](*arguments, **options)

    return cast(Function, call)


def _may_be_compiling() -> bool:
    """Without the private hook every call goes through torch's guard, which is only slower."""
    if sys.modules["torch"].compiler.is_dynamo_compiling():
        return True
    frames = sys.modules.get("torch._C._dynamo.eval_frame")
    callback = getattr(frames, "get_eval_frame_callback", None)
    return callback is None or callback() is not None
