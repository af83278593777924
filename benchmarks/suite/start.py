"""The promises about a new process. They hold for tpfp as installed from its wheel."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from statistics import median

from . import measure
from .worker import time_over_other_install
from .workloads import HEADLINES, MAX_ROWS, M

USUAL_CALLS = f"""
import numpy as np, tpfp
rng, size = np.random.default_rng(0), {min(M, MAX_ROWS)}
y, score = rng.random(size) < 0.3, rng.random(size, np.float32)
for rows in (200, 50_000, size):
    for pair in ((y[:rows], score[:rows]), (y[:rows].astype(int), score[:rows].astype(float))):
        assert tpfp.evaluate(*pair).roc_auc() == tpfp.roc_auc_score(*pair)
        tpfp.precision_recall_curve(*pair), tpfp.measure(*pair, ["f1", "log_loss", "brier"])
tpfp.average_precision_score(y, score, sample_weight=score), tpfp.compare(y, score, 1 - score)
tpfp.by_group(y, score, rng.integers(50, size=size)).roc_auc()
accumulator = tpfp.Accumulator()
for batch in zip(np.array_split(y, 200), np.array_split(score, 200)):
    accumulator.update(*batch)
assert accumulator.result() == tpfp.evaluate(y, score)
"""


@contextmanager
def _without_kernels():
    """Yield a folder from which tpfp has to compile, as an editable install does."""
    with tempfile.TemporaryDirectory() as site:
        package = Path(find_spec("tpfp").origin).parent
        ignore = shutil.ignore_patterns("precompiled", "*.kernel")
        shutil.copytree(package, Path(site, "tpfp"), ignore=ignore)
        yield site


def _first_auc_over_scikit_learn(rows, cold):
    ours, theirs = (
        partial(measure.process_time, measure.first_auc_code(module, rows), cold)
        for module in ("tpfp", "sklearn.metrics")
    )
    ours()
    return measure.paired_ratio(ours, theirs, 5)


def _cold_over_warm():
    run = partial(measure.process_time, USUAL_CALLS)
    run()
    return measure.paired_ratio(partial(run, cold=True), run, 5)


def _first_auc_compiling(rows):
    with _without_kernels() as site:
        return measure.process_time(measure.first_auc_code("tpfp", rows), True, PYTHONPATH=site)


def _precompiled_over_jit(name):
    """Two processes with the same code can differ by 5%, so take the median of three pairs."""
    with _without_kernels() as site:
        return median(time_over_other_install(name, site) for _ in range(1 if measure.QUICK else 3))


def _build_time():
    environment = os.environ | ({"TPFP_PRECOMPILE": "0"} if measure.QUICK else {})
    with tempfile.TemporaryDirectory() as folder:
        command = ["pip", "wheel", "--quiet", "--no-deps", "-w", folder, Path(__file__).parents[2]]
        began = time.perf_counter()
        subprocess.run([sys.executable, "-m", *command], env=environment, check=True)
        return time.perf_counter() - began


def limits():
    over_scikit_learn = _first_auc_over_scikit_learn
    yield "start: seconds to import", measure.import_time, 0.1
    yield "start: cold first AUC over scikit-learn's", partial(over_scikit_learn, M, True), 0.5
    yield "start: warm first AUC over scikit-learn's", partial(over_scikit_learn, 1000, False), 1
    yield "start: usual calls, cold over warm", _cold_over_warm, 1.25
    for rows in (1000, M):
        compiling = partial(_first_auc_compiling, rows)
        yield f"start: seconds to a first AUC of {rows:,} rows, compiling", compiling, 12
    for name, workload in HEADLINES.items():
        if workload.rows in (256, 10 * M):
            most = 1.2 if workload.rows == 256 else 1.05
            yield f"precompiled over JIT, {name}", partial(_precompiled_over_jit, name), most
    yield "seconds to build the wheel", _build_time, 120
