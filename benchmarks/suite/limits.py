"""The promises about speed and memory, each a measurement with the most it may be."""

import _thread
import signal
import threading
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import NamedTuple
from unittest import mock

from . import (
    command_line,
    drop_in,
    inference,
    inputs,
    measure,
    ranking_and_calibration,
    start,
    streaming,
    table,
    training,
)
from .contestants import checked, installed, prepare
from .distributions import DISTRIBUTIONS
from .workloads import M, Workload

WIDTHS = {"float32": 8, "float64": 12}  # and the extra bytes a row allowed
# Powers of four, and the first size of each method.
SIZES = sorted({*(256 * 4**k for k in range(8)), 8193, 65_537, 196_609, 10 * M})


class Limit(NamedTuple):
    measure: Callable[[], float]
    most: float


def _time_over(workload, other, pairs=15):
    return measure.ratio_of_times(checked("tpfp", workload), checked("tpfp", other), pairs)


def _bytes(workload):
    return measure.extra_bytes(checked("tpfp", workload))


def _bytes_a_row(workload):
    return _bytes(workload) / len(workload.data().y)


def _bytes_over(workload, other):
    return _bytes(workload) / _bytes(other)


def _time_over_fastest_rival(workload):
    rivals = [prepare(name, workload) for name in installed() if name != "tpfp"]
    fastest = min(rivals, key=lambda call: measure.best_time(call, 0.2))
    return measure.ratio_of_times(
        checked("tpfp", workload), fastest, 3 if workload.rows > M else 15
    )


def _serial_share(workload):
    """Return the share of a one-thread call spent outside the kernels, which hold no GIL."""
    from tpfp._runtime.jit import Kernel

    call, inside, shares = checked("tpfp", workload), [], []

    def timed(kernel, *args):
        began = time.perf_counter()
        result = kernel.run(*args)
        inside.append(time.perf_counter() - began)
        return result

    with mock.patch.object(Kernel, "__call__", timed):
        for _ in range(9):
            inside.clear()
            total = measure.best_time(call, 0)
            shares.append(1 - sum(inside) / total)
    return sorted(shares)[4]


def _wait_after_ctrl_c(workload):
    """Return the longest wait for KeyboardInterrupt, pressed at each tenth of a call."""
    call = checked("tpfp", workload)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # background jobs ignore it
    seconds, waits = measure.best_time(call), []
    for tenth in range(10):
        delay = 0.01 + seconds * tenth / 10
        began = time.perf_counter()
        try:
            threading.Timer(delay, _thread.interrupt_main).start()
            while True:
                call()
        except KeyboardInterrupt:
            waits.append(time.perf_counter() - began - delay)
    return max(waits)


def _limits():
    for dtype, most_bytes in WIDTHS.items():
        smooth = Workload(10 * M, dtype=dtype)
        for name in DISTRIBUTIONS:
            if name != "smooth":
                other = replace(smooth, distribution=name)
                yield f"{name} over smooth, {dtype}", partial(_time_over, other, smooth), 2
        two, one = replace(smooth, threads=2), replace(smooth, threads=1)
        yield f"two threads over one, {dtype}", partial(_time_over, two, one, 31), 1 / 1.6
        # Beyond a sixteenth, the serial part would outlast the rest on 16 threads.
        yield f"serial share, {dtype}", partial(_serial_share, one), 1 / 16
        for rows in (M, 10 * M):
            sized = replace(smooth, rows=rows)
            yield f"bytes a row at {rows // M}M, {dtype}", partial(_bytes_a_row, sized), most_bytes
        large = replace(smooth, rows=100 * M)
        yield f"100M over 10M in time, {dtype}", partial(_time_over, large, smooth), 14
        yield f"100M over 10M in memory, {dtype}", partial(_bytes_over, large, smooth), 10
    for rows in SIZES:
        yield (
            f"{rows:,} rows over the fastest rival",
            partial(_time_over_fastest_rival, Workload(rows)),
            1,
        )
    for name, workload in {
        "AUC": Workload(100 * M, dtype="float64"),
        "weighted PR curve": Workload(100 * M, "precision_recall_curve", weighted=True),
    }.items():
        yield f"seconds after Ctrl-C, {name} of 100M", partial(_wait_after_ctrl_c, workload), 2


_TOPICS = (
    drop_in,
    streaming,
    training,
    inference,
    inputs,
    table,
    command_line,
    ranking_and_calibration,
)
_ALL = chain(_limits(), start.limits(), *(topic.limits() for topic in _TOPICS))
LIMITS = {name: Limit(measurement, most) for name, measurement, most in _ALL}
