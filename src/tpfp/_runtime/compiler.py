"""All Numba policy: its flags, and the two ways to use it.

The usual way takes only LLVM text from Numba, and makes a self-contained object file of it. That
relies on internals, so a probe tries them first. If it fails, kernels are plain `numba.njit`.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any, TypeAlias

import numba
import numpy as np
import numpy.ma  # Numba would import it later, outside the lock that keeps a fork safe
from numba.extending import register_jitable

from tpfp._runtime import intrinsics, linker, loader, lowering, targets
from tpfp._runtime.entry import Entry, Result
from tpfp._runtime.jit import unregistered_helpers
from tpfp._runtime.signatures import Signature, example_of, form_of

Function: TypeAlias = Callable[..., Any]
Symbols: TypeAlias = dict[targets.Target, str]

# No `parallel`: its thread pools die after fork or under several Python threads.
# No `fastmath`: it assumes NaN away and reorders compensated sums.
_PLAIN = {"error_model": "numpy"}
# No reference counting (`_nrt`): callers allocate every array, so slices cost nothing.
_BARE = _PLAIN | {"_nrt": False, "no_cfunc_wrapper": True}


def try_object_file(function: Function, signature: Signature, symbol: str) -> bytes | None:
    """Compile for this processor, or return None if only `plain` can run the kernel."""
    if makes_object_files():
        with suppress(linker.NotSelfContainedError):
            return object_files(function, signature, {targets.chosen(): symbol})[0]
    return None


def object_files(function: Function, signature: Signature, symbols: Symbols) -> list[bytes]:
    """Compile for each target, exporting the symbol given. Numba's share is done only once."""
    _register_helpers()
    return [*_object_files(function, signature, symbols)]


def _object_files(function: Function, signature: Signature, symbols: Symbols) -> Iterable[bytes]:
    compiled = numba.njit(
        function, no_cpython_wrapper=True, **_BARE
    )  # sets up Numba's own back end
    types = tuple(numba.typeof(example_of(form)) for form in signature)
    with _unoptimised():
        compiled.compile(types)
    text, result = (
        compiled.inspect_llvm(types),
        _result(compiled.nopython_signatures[0].return_type),
    )
    for target, symbol in symbols.items():
        modules = Entry(function.__name__, symbol, signature, result).module, lowering.of(target)
        yield linker.object_file(text, map(str, modules), symbol, target)


@contextmanager
def _unoptimised() -> Iterator[None]:
    """Leave optimising to `linker`: that is quicker, and gives the very code of the wheel."""
    from numba.core.compiler_lock import global_compiler_lock

    with global_compiler_lock:  # so no other thread's function is compiled meanwhile
        usual = numba.config.OPT
        numba.config.OPT = type(usual)(0)
        try:
            yield
        finally:
            numba.config.OPT = usual


def _result(kind: Any) -> Result:
    types = numba.types
    if isinstance(kind, types.Tuple | types.UniTuple):
        return tuple(map(_result, kind))
    if isinstance(kind, types.Boolean | types.Integer | types.Float):
        return np.dtype(str(types.unliteral(kind)))
    if kind != types.none:
        raise linker.NotSelfContainedError(f"A kernel returns numbers or tuples, not {kind}.")
    return None


@cache
def plain(function: Function, lock: Any) -> Function:
    """Leave a kernel to Numba alone, which must compile while holding `lock`."""
    _register_helpers()
    if numba.config.DISABLE_JIT:
        return np.errstate(all="ignore")(function)
    compiled = numba.njit(function, nogil=True, **_PLAIN)

    def run(*args: Any) -> Any:
        with lock:
            compiled.compile(tuple(map(numba.typeof, args)))
        return compiled(*args)

    return run


def _probe(values: Any, grid: Any, nothing: None, mixed: tuple[bool, int, float]) -> Any:
    """Use every form of argument and result, and every intrinsic."""
    intrinsics.prefetch(values, 1)
    below = intrinsics.count_below(values[1:], 2, mixed[1]) + intrinsics.bit_length(grid.size)
    return mixed[0], below, grid[1, 2] * mixed[2], intrinsics.vector_bytes()


@cache
def makes_object_files() -> bool:
    """Tell whether Numba's internals are as assumed; if not, make the intrinsics plain loops."""
    args = np.arange(20), np.arange(24.0).reshape(4, 6)[::2, ::2], None, (True, 9, 0.5)
    signature, target = tuple(map(form_of, args)), targets.chosen()
    with suppress(Exception):
        lowering.define()
        if loader.works():
            (code,) = _object_files(_probe, signature, {target: "tpfp_probe"})
            probe = loader.load(code, "tpfp_probe", signature, lambda *args: None)
            if probe(*args) == (True, 9, 8.0, target.vector_bytes):
                return True
    lowering.withdraw()
    for function in intrinsics.ALL:
        register_jitable(**_PLAIN)(function)
    return False


def _register_helpers() -> None:
    options = _BARE if makes_object_files() else _PLAIN
    while unregistered_helpers:
        register_jitable(**options)(unregistered_helpers[-1])
        unregistered_helpers.pop()
