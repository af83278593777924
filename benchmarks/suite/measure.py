"""Measurements that hold up on a machine whose speed drifts."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
import tracemalloc
from functools import partial

from .workloads import MAX_ROWS, M

QUICK = MAX_ROWS < M


def best_time(call, seconds=0.02):
    """Call at least once and for `seconds`; return the shortest time."""
    best, deadline = float("inf"), time.perf_counter() + (0 if QUICK else seconds)
    while True:
        start = time.perf_counter()
        call()
        end = time.perf_counter()
        best = min(best, end - start)
        if end > deadline:
            return best


def paired_ratio(first, second, pairs):
    """Return the median of first() / second() over turns taken back to back, in both orders."""
    ratios = []
    for pair in range(1 if QUICK else pairs):
        if pair % 2:
            ratios.append(first() / second())
        else:
            below = second()
            ratios.append(first() / below)
    return statistics.median(ratios)


def ratio_of_times(call, other, pairs=15):
    return paired_ratio(partial(best_time, call), partial(best_time, other), pairs)


def extra_bytes(call):
    """Return the peak of what a call allocates, its result included. NumPy reports all of it."""
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def first_auc_code(module, rows):
    """Return a program that computes one AUC and checks it: three pairs in four are right."""
    return (
        f"import numpy as np, {module} as metrics\n"
        f"y = np.arange({rows}) % 2\n"
        f"score = (np.arange({rows}) // 2 * 2 + y * ({rows} - {rows} / 2**0.5)).astype('f4')\n"
        "assert abs(metrics.roc_auc_score(y, score) - 0.75) < 0.01\n"
    )


def process_time(code, cold=False, **variables):
    """Return the seconds a new Python takes to run `code`; if `cold`, with an empty cache."""
    with tempfile.TemporaryDirectory() as empty:
        environment = os.environ | variables | ({"NUMBA_CACHE_DIR": empty} if cold else {})
        start = time.perf_counter()
        subprocess.run([sys.executable, "-c", code], env=environment, check=True)
        return time.perf_counter() - start


def import_time():
    """Return the seconds that importing tpfp adds to NumPy, with bytecode as pip leaves it."""
    code = (
        "import numpy, time; t = time.perf_counter(); import tpfp; print(time.perf_counter() - t)"
    )
    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | {"PYTHONPYCACHEPREFIX": folder, "PYTHONDONTWRITEBYTECODE": ""}
        run = partial(subprocess.check_output, [sys.executable, "-c", code], env=environment)
        return min(float(run()) for _ in range(6))
