"""The promises about streams and clusters."""

import os
import re
import time
from functools import cache, partial
from pathlib import Path
from statistics import NormalDist
from unittest import mock

import numpy as np

from . import measure
from .workloads import MAX_ROWS, M

TRUE_AUC = NormalDist().cdf(0.5**0.5)  # of unit normals, one apart
BATCH_ROWS = 1 << 16
WORKER_BYTES = 10**9


def _logits(seed, rows, rate=0.3):
    rng = np.random.default_rng(seed)
    y = rng.random(rows) < rate
    return y, rng.standard_normal(rows) + y


@cache
def _stream_peak(rows, most):
    """Return the peak bytes of streaming bfloat16 logits or, within `most` thresholds, float64."""
    import tpfp

    y, logits = (column.reshape(-1, BATCH_ROWS) for column in _logits(0, 16 * BATCH_ROWS))
    batch = np.empty(BATCH_ROWS, np.float64 if most else np.float32)

    def stream(steps):
        accumulator = tpfp.Accumulator(max_thresholds=most)
        for step in range(steps):
            np.add(logits[step % 16], step * 1e-7, out=batch, casting="same_kind")  # new scores
            if not most:
                batch.view(np.uint32)[:] &= 0xFFFF0000
            accumulator.update(y[step % 16], batch)
        counts = accumulator.result()
        assert counts.tp[-1] + counts.fp[-1] == steps * BATCH_ROWS
        assert abs(counts.roc_auc() - TRUE_AUC) < 0.01

    stream(16)  # compiles
    return measure.extra_bytes(partial(stream, min(rows, 100 * MAX_ROWS) // BATCH_ROWS + 1))


def _growth(most):
    return _stream_peak(1000 * M, most) / _stream_peak(100 * M, most)


def _megabytes(most):
    return _stream_peak(1000 * M, most) / 1e6


def _widest_bounds():
    """Return the widest AUC bounds over logits and probabilities, common and rare positives."""
    import tpfp

    widths = []
    for rate, scale, offset in [(0.3, 1, 0), (0.001, 1, -7), (0.3, 8, 0), (0.3, 1, 9)]:
        y, logits = _logits(0, min(10 * M, 100 * MAX_ROWS), rate)
        logits = scale * logits + offset
        for scores in (logits, 1 / (1 + np.exp(-logits))):
            accumulator = tpfp.Accumulator(max_thresholds=65_536)
            accumulator.update(y, scores)
            low, high = accumulator.result().roc_auc_bounds()
            assert low <= tpfp.roc_auc_score(y, scores) <= high
            widths.append(high - low)
    return max(widths)


def _peak_of(process):
    """Linux only. `getrusage` would report the parent's peak, which a process inherits."""
    status = Path(f"/proc/{process}/status").read_text()
    return 1024 * int(re.search(r"VmHWM:\s*(\d+)", status)[1])


@cache
@mock.patch.dict(os.environ)  # Dask sets OMP_NUM_THREADS=1 here, which would slow later limits
def _on_a_cluster():
    """Return the seconds for the AUC of 200M float64 rows, and the workers' peak memory."""
    import dask.array as da
    from distributed import Client, LocalCluster

    import tpfp
    from tpfp.integrations import dask as on_dask

    rows, rng = min(200 * M, MAX_ROWS), da.random.default_rng(0)
    y = rng.random(rows, chunks=2 * M) < 0.3
    score = rng.standard_normal(rows, chunks=2 * M) + y
    options = {"threads_per_worker": 1, "memory_limit": WORKER_BYTES, "host": "127.0.0.1"}
    quiet = {"dashboard_address": "127.0.0.1:0", "silence_logs": "ERROR"}
    with LocalCluster(n_workers=2, **options, **quiet) as cluster, Client(cluster) as client:
        on_dask.roc_auc_score(y[: 4 * M], score[: 4 * M])  # compiles
        workers, start = client.nthreads().keys(), time.perf_counter()
        area = on_dask.roc_auc_score(y, score)
        seconds = time.perf_counter() - start
        assert client.nthreads().keys() == workers, "a worker ran out of memory and was replaced"
        peak = max(map(_peak_of, client.run(os.getpid).values()))
    assert area == tpfp.roc_auc_score(*da.compute(y, score))
    return seconds, peak


def limits():
    for name, most, megabytes in [("bfloat16", None, 10), ("65,536 thresholds", 65_536, 80)]:
        yield f"stream of 1B over 100M in memory, {name}", partial(_growth, most), 1.25
        yield f"stream of 1B, peak megabytes, {name}", partial(_megabytes, most), megabytes
    yield "stream of 65,536 thresholds, widest AUC bounds", _widest_bounds, 0.0005
    yield "cluster AUC of 200M, seconds", lambda: _on_a_cluster()[0], 120
    yield (
        "cluster AUC of 200M, share of a worker's 1 GB",
        lambda: _on_a_cluster()[1] / WORKER_BYTES,
        1,
    )
