"""Compile the rehearsal's kernels into a copy of the package: `python -m precompile.build`.

It acts on whichever `tpfp` Python imports, and ends with an error if anything is amiss.
"""

import gc
import os
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, as_completed
from importlib import import_module
from multiprocessing import get_context
from unittest.mock import patch

import numpy as np

from precompile.rehearsal import rehearse
from tpfp._runtime import cache, routines, targets, threads
from tpfp._runtime.jit import Kernel, Signature

_MAX_WORKERS = 8  # each takes up to 600 MB
_YOUNG_OBJECTS = 200_000  # searching less often for garbage speeds Numba up
_WITHOUT_NUMBA = """
import sys
sys.modules["numba"] = None
from precompile.rehearsal import rehearse
rehearse()
"""


def record(note: Callable[[Callable, Signature], None]) -> None:
    """Rehearse with the kernels as plain Python, and `note` each signature when it is first met."""

    def specialise(kernel, signature):
        note(kernel.function, signature)
        return np.errstate(all="ignore")(kernel.function)

    with patch.object(Kernel, "_specialise", specialise):
        rehearse()


def _start_lowering() -> None:
    """Numba's own machine code never runs here. Where its private methods allow, it makes none."""
    from numba.core import codegen

    gc.set_threshold(_YOUNG_OBJECTS)
    for owner, method in (("JITCodeLibrary", "_finalize_specific"), ("JITCPUCodegen", "set_env")):
        if hasattr(found := getattr(codegen, owner, None), method):
            setattr(found, method, lambda *_: None)


def _start_linking() -> None:
    """Yield the processor to Numba, whose output these workers would otherwise wait for."""
    if hasattr(os, "nice"):
        os.nice(10)


def _lower(module: str, name: str, signature: Signature):
    """Return a kernel's LLVM text, and its name for each target."""
    from tpfp._runtime import compiler

    found = getattr(import_module(module), name)
    function = found.function if isinstance(found, Kernel) else found
    if not compiler.makes_object_files():
        raise RuntimeError("This Numba, NumPy or Python does not work as tpfp assumes.")
    names = {target: cache.name_of(function, signature, target) for target in targets.SHIPPED}
    return compiler.lower(function, signature), names


def _link(lowered, names) -> None:
    for target, name in names.items():
        cache.write(cache.PRECOMPILED, name, lowered.object_file(target, name))


def _compile_all() -> int:
    """Numba gets fewer workers than LLVM, as each repeats its work on the kernels' helpers."""
    workers = min(threads.available_cpus(), _MAX_WORKERS)
    lowering = ProcessPoolExecutor(-(-workers // 2), get_context("spawn"), _start_lowering)
    linking = ProcessPoolExecutor(workers, get_context("spawn"), _start_linking)
    lowered = []

    def submit(function, signature):
        lowered.append(lowering.submit(_lower, function.__module__, function.__name__, signature))

    try:
        record(submit)
        linked = [linking.submit(_link, *job.result()) for job in as_completed(lowered)]
        for target in targets.SHIPPED:
            name = cache.name_of_routines(target)
            cache.write(cache.PRECOMPILED, name, routines.object_file(target))
        for job in linked:
            job.result()
    finally:
        for pool in (lowering, linking):
            pool.shutdown(cancel_futures=True)
    return len(linked)


def main() -> None:
    count = _compile_all()
    trials = [
        subprocess.Popen(
            [sys.executable, "-c", _WITHOUT_NUMBA], env=os.environ | {"NUMBA_CPU_NAME": target.name}
        )
        for target in targets.SHIPPED
        if target in targets.runnable()
    ]
    if any([trial.wait() for trial in trials]):  # noqa: C419  (wait for them all)
        raise RuntimeError("The rehearsal failed on the precompiled kernels.")
    print(f"Precompiled {count} kernels for {', '.join(t.name for t in targets.SHIPPED)}.")


if __name__ == "__main__":
    main()
