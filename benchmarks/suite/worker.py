"""Time a workload in another process, on request, so that two versions of tpfp can take turns."""

import math
import os
import subprocess
import sys
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np

from .contestants import flat, prepare
from .measure import best_time, paired_ratio
from .workloads import WORKLOADS


@contextmanager
def worker(name, install=None):
    """Yield a function to ask for a "time" or the answer's "digest", with tpfp from `install`."""
    path = filter(None, [install, os.environ.get("PYTHONPATH"), str(Path(__file__).parents[2])])
    with subprocess.Popen(
        [sys.executable, "-c", "from benchmarks.suite.worker import serve; serve()", name],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(path)},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as process:

        def ask(request):
            print(request, file=process.stdin, flush=True)
            return float(process.stdout.readline())

        yield ask


def time_over_other_install(name, install):
    """The two take turns every few hundredths of a second, since a machine's speed drifts."""
    with worker(name) as ours, worker(name, install) as other:
        assert math.isclose(ours("digest"), other("digest")), "the answers differ"
        return paired_ratio(partial(ours, "time"), partial(other, "time"), 21)


def serve():
    call = prepare("tpfp", WORKLOADS[sys.argv[1]])
    answer = flat(call())
    digest = answer[np.isfinite(answer)].sum()
    for request in sys.stdin:
        print(best_time(call) if request == "time\n" else digest, flush=True)
