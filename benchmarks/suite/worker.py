"""Time a workload in another process, on request, so that two versions of tpfp can take turns."""

import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from .contestants import flat, prepare
from .measure import best_time
from .workloads import WORKLOADS


@contextmanager
def worker(name, install=None):
    """Yield a function to ask for a "time" or the answer's "digest", with tpfp from `install`."""
    path = [*filter(None, [install]), str(Path(__file__).parents[1])]
    with subprocess.Popen(
        [sys.executable, "-c", "import suite.worker; suite.worker.serve()", name],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(path)},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as process:

        def ask(request):
            print(request, file=process.stdin, flush=True)
            return float(process.stdout.readline())

        yield ask


def serve():
    call = prepare("tpfp", WORKLOADS[sys.argv[1]])
    answer = flat(call())
    digest = answer[np.isfinite(answer)].sum()
    for request in sys.stdin:
        print(best_time(call) if request == "time\n" else digest, flush=True)
