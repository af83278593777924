"""The asv benchmarks. Lower is better for all, and each checks the answer it measures."""

import math
import os
from functools import partial

from . import by_hand, measure
from .contestants import checked, prepare
from .limits import LIMITS
from .worker import time_over_other_install
from .workloads import HEADLINES, WORKLOADS, M


def _unit(unit):
    def decorate(benchmark):
        benchmark.unit = unit
        return benchmark

    return decorate


class _Benchmarks:
    timeout = 600
    version = "1"  # by default asv drops a benchmark's history whenever its source is edited
    rounds = 1


class Calls(_Benchmarks):
    params = (list(WORKLOADS),)
    param_names = ("workload",)
    repeat = (5, 30, 2.0)
    _calls = {}  # noqa: RUF012  (asv runs setup again before every sample)

    def setup(self, name):
        if name not in self._calls:
            self._calls[name] = checked("tpfp", WORKLOADS[name])
        self.call = self._calls[name]

    def time_tpfp(self, name):
        self.call()

    @_unit("bytes")
    def track_extra_memory(self, name):
        return max(measure.extra_bytes(self.call) for _ in range(3))

    @_unit("ratio")
    def track_time_over_reference(self, name):
        workload = WORKLOADS[name]
        if prepare("reference", workload) is None:
            return math.nan  # how a running benchmark tells asv to skip
        pairs = 1 if workload.rows > M else 7
        return measure.ratio_of_times(self.call, checked("reference", workload), pairs)


class Rivals(_Benchmarks):
    params = (list(HEADLINES), ["reference", "scikit-learn"])
    param_names = ("workload", "contestant")

    @_unit("seconds")
    def track_time(self, name, contestant):
        if prepare(contestant, WORKLOADS[name]) is None:
            return math.nan
        return measure.best_time(checked(contestant, WORKLOADS[name]), 0.5)


class ByHand(_Benchmarks):
    params = (list(by_hand.RACES),)
    param_names = ("job",)

    @_unit("ratio")
    def track_time_over_line(self, name):
        return 1 / by_hand.RACES[name]().speed_up()


class Start(_Benchmarks):
    params = (["cold", "warm"], [1000, M])
    param_names = ("cache", "rows")

    @_unit("seconds")
    def track_first_auc(self, cache, rows):
        return min(_start(cache, rows) for _ in range(1 if cache == "cold" else 4))


def _start(cache, rows, **variables):
    return measure.process_time(measure.first_auc_code("tpfp", rows), cache == "cold", **variables)


class Limits(_Benchmarks):
    params = (list(LIMITS),)
    param_names = ("limit",)

    @_unit("share of the limit")
    def track_limit(self, name):
        return LIMITS[name].measure() / LIMITS[name].most


class AgainstBase(_Benchmarks):
    """Time over that of the tpfp installed in the folder `TPFP_BENCH_BASE`.

    A shared machine changes speed by half within seconds, so separate runs of two commits cannot
    be compared. Here the two take turns every few hundredths of a second.
    """

    params = ([*WORKLOADS, "cold start", "warm start"],)
    param_names = ("workload",)

    def setup(self, name):
        self.base = os.environ.get("TPFP_BENCH_BASE")
        if not self.base:
            raise NotImplementedError  # how asv is told to skip

    @_unit("ratio")
    def track_time(self, name):
        if name not in WORKLOADS:
            start = partial(_start, name.split()[0], M)
            pairs = 3 if name == "cold start" else 9
            return measure.paired_ratio(start, partial(start, PYTHONPATH=self.base), pairs)
        return time_over_other_install(name, self.base)
