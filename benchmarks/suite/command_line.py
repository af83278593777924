"""The promises about the command and the plots, each with the most it may be."""

import atexit
import io
import json
import math
import shutil
import subprocess
import sys
import tempfile
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from . import measure
from .workloads import M, Workload

PANDAS_AND_SCIKIT_LEARN = """
import json, sys, pandas, sklearn.metrics as metrics
path, columns = sys.argv[1], ["label", "score"]
if path.endswith(".csv"):
    table = pandas.read_csv(path, usecols=columns)
else:
    table = pandas.read_parquet(path, columns=columns)
areas = {
    "roc_auc": metrics.roc_auc_score(table.label, table.score),
    "average_precision": metrics.average_precision_score(table.label, table.score),
}
print(json.dumps({"models": {"score": areas}}))
"""
# A process inherits its parent's peak of memory, so a small one stands between.
LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run([sys.executable, *sys.argv[1:]], check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""
WORKLOAD = Workload(10 * M, dtype="float64")  # every score is distinct, which costs tpfp most


class Cost(NamedTuple):
    seconds: float
    peak: float


@cache
def _file(suffix):
    import pyarrow.csv
    import pyarrow.parquet

    folder = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, folder)
    y, scores, _ = WORKLOAD.data()
    path = Path(folder, f"predictions.{suffix}")
    write = pyarrow.csv.write_csv if suffix == "csv" else pyarrow.parquet.write_table
    write(pyarrow.table({"id": pyarrow.array(range(len(y))), "label": y, "score": scores}), path)
    return path


def _run(*arguments):
    """Return a new Python's cost, and the two areas that it prints."""
    output = subprocess.check_output([sys.executable, "-c", LAUNCHER, *arguments], text=True)
    printed, _, cost = output.strip().rpartition("\n")
    model = json.loads(printed)["models"]["score"]
    return Cost(*map(float, cost.split())), (model["roc_auc"], model["average_precision"])


@cache
def _costs(suffix):
    """Return tpfp's and the rival's cost in each turn, having checked that they agree."""
    ours = partial(_run, "-m", "tpfp", "report", _file(suffix), "--json")
    ours()  # compiles the kernels
    turns = []
    for _ in range(1 if measure.QUICK else 3):
        (cost, areas), (rival, expected) = (
            ours(),
            _run("-c", PANDAS_AND_SCIKIT_LEARN, _file(suffix)),
        )
        assert all(map(math.isclose, areas, expected)), (areas, expected)
        turns.append((cost, rival))
    return turns


def _over_rival(suffix, field):
    ratios = sorted(getattr(ours, field) / getattr(rival, field) for ours, rival in _costs(suffix))
    return ratios[len(ratios) // 2]


def _seconds_to_draw(name):
    """Return the seconds from the counts to a PNG file, having checked that the curve is whole."""
    from matplotlib.figure import Figure

    import tpfp
    import tpfp.plot

    counts = tpfp.evaluate(*WORKLOAD.data()[:2])
    ends = counts.thresholds[[-1, 0]].tolist() if name == "thresholds" else [0, 1]

    def draw():
        figure = Figure()
        line = getattr(tpfp.plot, name)(counts, ax=figure.subplots()).lines[0]
        figure.savefig(io.BytesIO(), format="png")
        assert line.get_xdata()[[0, -1]].tolist() == ends

    draw()
    return sorted(measure.best_time(draw, 0) for _ in range(3))[1]


def limits():
    for suffix, name in {"csv": "CSV", "parquet": "Parquet"}.items():
        yield f"command over pandas in time, {name}", partial(_over_rival, suffix, "seconds"), 1 / 4
        yield f"command over pandas in memory, {name}", partial(_over_rival, suffix, "peak"), 1
    for name in ("roc", "precision_recall", "thresholds", "gains"):
        yield f"seconds to plot 10M points, {name}", partial(_seconds_to_draw, name), 1
