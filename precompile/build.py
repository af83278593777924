"""Compile the rehearsal's kernels into a copy of the package: `python -m precompile.build`.

It acts on whichever `tpfp` Python imports, and ends with an error if anything is amiss.
"""

import gc
import os
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from multiprocessing import get_context
from unittest.mock import patch

import numpy as np

from precompile.rehearsal import rehearse
from tpfp._runtime import cache, routines, targets, threads
from tpfp._runtime.jit import Kernel, Signature

_MAX_WORKERS = 8  # each takes 400 MB, and repeats the work on helpers that kernels share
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


def _compile(module: str, name: str, signature: Signature) -> None:
    from tpfp._runtime import compiler

    found = getattr(import_module(module), name)
    function = found.function if isinstance(found, Kernel) else found
    if not compiler.makes_object_files():
        raise RuntimeError("This Numba, NumPy or Python does not work as tpfp assumes.")
    names = {target: cache.name_of(function, signature, target) for target in targets.SHIPPED}
    objects = compiler.object_files(function, signature, names)
    for name, code in zip(names.values(), objects, strict=True):
        cache.write(cache.PRECOMPILED, name, code)


def main() -> None:
    workers = min(threads.available_cpus(), _MAX_WORKERS)
    with ProcessPoolExecutor(
        workers, get_context("spawn"), gc.set_threshold, (_YOUNG_OBJECTS,)
    ) as pool:
        jobs = []

        def submit(function, signature):
            jobs.append(pool.submit(_compile, function.__module__, function.__name__, signature))

        try:
            record(submit)
            for target in targets.SHIPPED:
                name = cache.name_of_routines(target)
                cache.write(cache.PRECOMPILED, name, routines.object_file(target))
            for job in jobs:
                job.result()
        finally:
            pool.shutdown(cancel_futures=True)

    trials = [
        subprocess.Popen(
            [sys.executable, "-c", _WITHOUT_NUMBA], env=os.environ | {"NUMBA_CPU_NAME": target.name}
        )
        for target in targets.SHIPPED
        if target in targets.runnable()
    ]
    if any([trial.wait() for trial in trials]):  # noqa: C419  (wait for them all)
        raise RuntimeError("The rehearsal failed on the precompiled kernels.")
    print(f"Precompiled {len(jobs)} kernels for {', '.join(t.name for t in targets.SHIPPED)}.")


if __name__ == "__main__":
    main()
