"""The promises about the command and the plots, each with the most it may be."""

import atexit
import io
import json
import shutil
import statistics
import subprocess
import sys
import tempfile
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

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
# The point values that `tpfp check` tests, without its intervals or its checks of the ids.
PANDAS_GATE = """
import json, sys, pandas, sklearn.metrics as metrics
new, old = pandas.read_csv(sys.argv[1]), pandas.read_csv(sys.argv[2])
table = old.merge(new, on="id", suffixes=("_old", "_new"))
functions = {
    "roc_auc": metrics.roc_auc_score,
    "average_precision": metrics.average_precision_score,
    "log_loss": metrics.log_loss,
}
checks = [
    {"metric": name, "slice": where}
    | {age: f(rows.label, rows[f"score_{age}"]) for age in ("old", "new")}
    for where, rows in [(None, table), *(({"land": k}, rows) for k, rows in table.groupby("land"))]
    for name, f in functions.items()
]
print(json.dumps({"checks": checks}))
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


def _new_folder():
    folder = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, folder)
    return Path(folder)


@cache
def _file(suffix):
    import pyarrow.csv
    import pyarrow.parquet

    y, scores, _ = WORKLOAD.data()
    path = _new_folder() / f"predictions.{suffix}"
    write = pyarrow.csv.write_csv if suffix == "csv" else pyarrow.parquet.write_table
    write(pyarrow.table({"id": pyarrow.array(range(len(y))), "label": y, "score": scores}), path)
    return path


@cache
def _gate_files(rows):
    """Return a new model's shuffled CSV, and the baseline's, which has the labels and 20 slices."""
    import pyarrow.compute
    import pyarrow.csv

    y, old, _ = Workload(rows, dtype="float64").data()
    rng, folder = np.random.default_rng(0), _new_folder()
    numbers = pyarrow.array(rng.permutation(len(y)) + 10**11).cast(pyarrow.string())
    ids = pyarrow.compute.binary_join_element_wise("user", numbers, "-")
    land = pyarrow.array([f"land {k}" for k in range(20)]).take(rng.integers(20, size=len(y)))
    new = old ** np.exp(rng.normal(0, 0.01, len(y)))
    tables = {
        "new.csv": pyarrow.table({"id": ids, "score": new}).take(rng.permutation(len(y))),
        "old.csv": pyarrow.table({"id": ids, "label": y, "land": land, "score": old}),
    }
    for name, table in tables.items():
        pyarrow.csv.write_csv(table, folder / name, pyarrow.csv.WriteOptions(quoting_style="none"))
    return [folder / name for name in tables]


@cache
def _large_folder():
    """Return 100 million rows of Parquet. 3% are positive, and nearly every score is distinct."""
    import pyarrow.parquet

    rng, folder, rows = np.random.default_rng(0), _new_folder(), 500 if measure.QUICK else 2 * M
    for part in range(50):
        y = rng.random(rows) < 0.03
        score = 1 / (1 + np.exp(4 - rng.standard_normal(rows) - 1.5 * y))
        columns = {"label": y, "score": score, "w": 10.0 - 9 * y, "site": rng.integers(0, 50, rows)}
        table = pyarrow.table(columns)
        pyarrow.parquet.write_table(table, folder / f"{part}.parquet", row_group_size=250_000)
    return folder


def _large_megabytes(*options):
    return _run("-m", "tpfp", "report", _large_folder(), "--json", *options)[0].peak / 1000


def _run(*arguments):
    """Return a new Python's cost, and the values that it prints."""
    output = subprocess.check_output([sys.executable, "-c", LAUNCHER, *arguments], text=True)
    printed, _, cost = output.strip().rpartition("\n")
    result = json.loads(printed)
    if "checks" in result:
        checks = sorted(result["checks"], key=lambda one: (one["metric"], str(one["slice"])))
        values = [one[age] for one in checks for age in ("old", "new")]
    else:
        values = [result["models"]["score"][name] for name in ("roc_auc", "average_precision")]
    return Cost(*map(float, cost.split())), values


def _report(suffix):
    return "-m", "tpfp", "report", _file(suffix), "--json"


def _check(rows):
    new, old = _gate_files(rows)
    options = "--id=id", "--by=land", "--margin=0.01", "--json"
    return "-m", "tpfp", "check", new, "--baseline", old, *options


@cache
def _turns(first, second, must_agree):
    """Return the two processes' costs in each turn."""
    _run(*first)  # compiles any kernels
    turns = []
    for _ in range(1 if measure.QUICK else 3):
        (cost, values), (other, expected) = _run(*first), _run(*second)
        assert not must_agree or np.allclose(values, expected, rtol=1e-9, atol=0), (
            values,
            expected,
        )
        turns.append((cost, other))
    return turns


def _ratio(field, first, second, must_agree=True):
    turns = _turns(first, second, must_agree)
    return statistics.median(getattr(one, field) / getattr(other, field) for one, other in turns)


def _over_rival(suffix, field):
    return _ratio(field, _report(suffix), ("-c", PANDAS_AND_SCIKIT_LEARN, _file(suffix)))


def _check_over_rival():
    return _ratio("seconds", _check(M), ("-c", PANDAS_GATE, *_gate_files(M)))


def _check_growth(field):
    return 1 / _ratio(field, _check(M), _check(10 * M), must_agree=False)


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
    options = "--by", "site", "--weight", "w", "--metric", "log_loss"
    yield "large report in megabytes", _large_megabytes, 1000
    yield "large report in megabytes, with options", partial(_large_megabytes, *options), 1000
    yield "command check over pandas in time", _check_over_rival, 1
    yield "command check, 10M rows over 1M in time", partial(_check_growth, "seconds"), 12
    yield "command check, 10M rows over 1M in memory", partial(_check_growth, "peak"), 10
    for name in ("roc", "precision_recall", "thresholds", "gains"):
        yield f"seconds to plot 10M points, {name}", partial(_seconds_to_draw, name), 1
