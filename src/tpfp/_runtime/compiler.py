"""All Numba policy: the compiler's flags, and how its output goes to and from the cache."""

import pickle
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from typing import Any

import llvmlite
import numba
import numpy as np
import numpy.ma  # Numba would import it later, outside the lock that keeps a fork safe
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps
from numba.extending import register_jitable

from tpfp._runtime import (
    cache,
    lowering,  # noqa: F401  (importing it registers the intrinsics)
)

# No `parallel`: its thread pools die after fork or under several Python threads.
# No `fastmath`: it assumes NaN away and reorders compensated sums.
# No reference counting (`_nrt`): callers allocate every array, so slices cost nothing.
_OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def register_helper(function: Callable[..., Any]) -> None:
    register_jitable(**_OPTIONS)(function)


def dispatcher(function: Callable[..., Any], lock: AbstractContextManager[Any]) -> Any:
    """Wrap a kernel so that each new signature is loaded or compiled while holding `lock`."""
    if numba.config.DISABLE_JIT:
        return np.errstate(all="ignore")(function)
    compiled = numba.njit(function, nogil=True, **_OPTIONS)
    compiled._cache = _MachineCodeCache(f"{function.__module__}.{function.__name__}")
    compile_for_args = compiled._compile_for_args

    def compile_under_lock(*args: Any) -> Any:
        with lock:
            return compile_for_args(*args)

    compiled._compile_for_args = compile_under_lock
    return compiled


class _MachineCodeCache:
    """Takes the place of `cache=True`, which misses edits to callees and races when cold."""

    cache_path = None

    def __init__(self, kernel_name: str) -> None:
        self.kernel_name = kernel_name

    def load_overload(self, signature: Any, context: Any) -> Any:
        stored = cache.load(self._identity(signature, context), numba.config.CACHE_DIR)
        if stored is not None:
            with suppress(Exception):  # whatever went wrong, compiling is the cure
                return CompileResult._rebuild(context, *pickle.loads(stored))
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        if not result.library.has_dynamic_globals:
            identity = self._identity(signature, result.target_context)
            cache.save(identity, dumps(result._reduce()), numba.config.CACHE_DIR)

    def _identity(self, signature: Any, context: Any) -> str:
        """Describe all that the machine code depends on, other than the kernels' source."""
        config = numba.config
        versions = sys.version, numba.__version__, llvmlite.__version__, np.__version__
        flags = config.BOUNDSCHECK, int(config.OPT), config.LOOP_VECTORIZE, config.DEBUGINFO_DEFAULT
        processor = context.codegen().magic_tuple()
        return repr((self.kernel_name, [str(t) for t in signature], versions, flags, processor))
