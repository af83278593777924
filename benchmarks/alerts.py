"""Simulate histories whose faults are known; exit 1 if `track` cries wolf or is too slow.

A steady year may alert more often than its promised 5% by three standard errors of the simulation.
The line marked * is only reported, as a level that drifts for weeks is not steady.
Arguments pick the lines that hold them.
"""

import math
import sys
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

import tpfp
from benchmarks.coverage import ALPHA, main
from benchmarks.suite.measure import QUICK
from tpfp._inference.tracking.losses import Rules, bars_for, find_losses
from tpfp._kernels.changes import Estimates

YEAR = 40 if QUICK else 365
LANDS = np.array(["a", "b", "c", "d", "e"])
MANY = "roc_auc", "average_precision", "log_loss", "f1", "positive_rate"


class Alert(NamedTuple):
    since: int
    noticed: int
    slice: str | None
    ended: bool


@dataclass(frozen=True)
class Fault:
    """A loss from `start` on, in daily standard errors."""

    size: float = 0.0
    start: int = 60
    slope: float = 0.0
    stop: float = math.inf
    land: str | None = None

    def by_day(self, days):
        day = np.arange(days)
        lasts = (day >= self.start) & (day < self.stop)
        return lasts * (self.size + self.slope * (day - self.start))


@dataclass(frozen=True)
class Series:
    """One metric's daily estimates, drawn directly. Sampling gives a weekday an error of 1."""

    between: float = 0.0  # the standard deviation of the days' own effects
    persistence: float = 0.0  # how those correlate from day to day
    tails: int = 0  # their degrees of freedom, unless they are normal
    weekend: float = 1.0  # its size, beside a weekday's
    weekly: float = 0.0  # by how much weekends are worse
    trials: int = 1000

    def alerts(self, rng, days, fault):
        sizes = np.where(np.arange(days) % 7 > 4, 200 * self.weekend, 200.0)
        effects = rng.standard_normal(days)
        if self.tails:
            effects = rng.standard_t(self.tails, days) * math.sqrt(1 - 2 / self.tails)
        fresh = math.sqrt(1 - self.persistence**2)
        for day in range(1, days if self.persistence else 0):
            effects[day] = self.persistence * effects[day - 1] + fresh * effects[day]
        values = rng.normal(self.between * effects, np.sqrt(200 / sizes))
        values -= self.weekly * (np.arange(days) % 7 > 4)
        values -= fault.by_day(days) * math.hypot(1, self.between)
        variances = 200 / sizes * rng.chisquare(sizes / 2) / (sizes / 2)
        bars = bars_for(np.full(days, ALPHA))
        losses = find_losses(0, Estimates(values, variances, sizes), bars, Rules(1, 0.0, 0.0))
        return [Alert(one.since, one.noticed, None, one.ended is not None) for one in losses]


@dataclass(frozen=True)
class Rows:
    """A model's rows, through `tpfp.track`."""

    metrics: tuple[str, ...] = ("roc_auc",)
    rows: int = 400  # on a weekday
    rate: float = 0.1
    between: float = 0.0  # in a day's standard errors of the skill
    weekend: float = 1.0
    growth: float = 1.0  # of the rows, from the first day to the last
    sliced: bool = False
    begun: bool = False  # the last day has 2% of its rows
    late: bool = False  # positives get their labels over two weeks
    weighted: bool = False
    trials: int = 100

    def alerts(self, rng, days, fault):
        sizes = np.where(np.arange(days) % 7 > 4, self.weekend, 1) * self.rows
        sizes = sizes * np.geomspace(1, self.growth, days)
        sizes[-1] *= 0.02 if self.begun else 1
        day = np.arange(days).repeat(np.ceil(sizes).astype(int))
        land = rng.choice(5, len(day), p=[0.4, 0.3, 0.2, 0.08, 0.02])
        y = rng.random(len(day)) < self.rate
        error = 1.1 / math.sqrt(self.rows * self.rate * (1 - self.rate))
        skill = 1.5 + rng.normal(0, self.between * error, days)[day]
        hit = 1 if fault.land is None else (LANDS[land] == fault.land) / math.sqrt(0.2)
        skill -= fault.by_day(days)[day] * error * hit
        score = 1 / (1 + np.exp(3.3 - 1.5 * (skill * y + rng.standard_normal(len(y)))))
        if self.late:
            y = np.ma.masked_array(y, y & (rng.random(len(y)) * 14 > days - day))
        by = {"land": land, "phone": rng.random(len(y)) < 0.3} if self.sliced else None
        weights = rng.lognormal(0, 1, len(y)) if self.weighted else None
        found = tpfp.track(y, score, day, metrics=self.metrics, by=by, sample_weight=weights).alerts
        ended = [one is not None for one in found["repaired"]]
        return [*map(Alert, found["since"], found["noticed"], found["slice"], ended)]


MESSY = {"between": 1.0, "weekend": 0.1, "sliced": True, "begun": True, "late": True}
STEADY = {
    "plain": Series(),
    "days differ by 1.5 errors": Series(1.5),
    "days differ by 10 errors": Series(10),
    "weekends of 5%": Series(1.5, weekend=0.05),
    "weekends 5 errors worse": Series(1, weekly=5),
    "days carry over, 0.3": Series(1.5, persistence=0.3),
    "days carry over, 0.5": Series(1.5, persistence=0.5),
    "days carry over, 0.8": Series(3, persistence=0.8),
    "the level drifts by 1 error *": Series(1, persistence=0.8),
    "days of Student's t, 10": Series(1.5, tails=10),
    "days of Student's t, 5": Series(1.5, tails=5),
    "rows: last day just begun": Rows(MANY, begun=True),
    "rows: late labels": Rows(MANY, late=True),
    "rows: 1% positives": Rows(MANY, rate=0.01),
    "rows: skewed weights": Rows(MANY[:3], weighted=True),
    "rows: 20 times as many": Rows(MANY, rows=50, growth=20),
    "rows: a 20th as many, ece": Rows(("ece", "average_precision"), 1000, growth=0.05, trials=50),
    "rows: all of these, 40 series": Rows(MANY, **MESSY),
}
# Each has its days, the delay that counts as found, and the share that must be.
FAULTS = {
    "1.5 errors": (Series(), Fault(1.5), 90, 30, 0.85),
    "1.5 errors, from day 30": (Series(), Fault(1.5, 30), 60, 30, 0.85),
    "1.5 errors, from day 300": (Series(trials=200), Fault(1.5, 300), 330, 30, 0.85),
    "1.5 errors, days differ": (Series(1.5), Fault(1.5), 90, 30, 0.85),
    "1.5 errors, weekends of 20%": (Series(weekend=0.2), Fault(1.5), 90, 30, 0.85),
    "8 errors": (Series(), Fault(8), 90, 1, 0.95),
    "12 errors, days differ": (Series(1.5), Fault(12), 90, 1, 0.95),
    "25 errors, on day 7": (Series(), Fault(25, 7), 30, 1, 0.95),
    "decay of 0.02 a day": (Series(trials=200), Fault(slope=0.02), 365, 120, 0.9),
    "3 errors, repaired on day 80": (Series(), Fault(3, stop=80), 100, 20, 0.95),
    "rows: 1.5 errors": (Rows(), Fault(1.5), 90, 30, 0.85),
    "rows: 1.5 errors, 40 series": (Rows(MANY, sliced=True), Fault(1.5), 90, 30, 0.85),
    "rows: 4 errors in a slice": (Rows(MANY, 2000, **MESSY), Fault(4, land="c"), 104, 30, 0.85),
}


def trials_of(world):
    return 2 if QUICK else world.trials


def steady_lines(wanted):
    yield f"{'a steady year':32}trials  false alarms", False
    for title, world in STEADY.items():
        if wanted(title):
            rng = np.random.default_rng(0)
            trials = trials_of(world)
            rate = np.mean([bool(world.alerts(rng, YEAR, Fault())) for _ in range(trials)])
            most = ALPHA + 3 * math.sqrt(ALPHA * (1 - ALPHA) / trials)
            yield f"{title:32}{trials:6}{rate:14.1%}", rate > most and "*" not in title


def fault_lines(wanted):
    titles = "trials  within   found   delay   dated  placed   alone   ended"
    yield f"\n{'a lasting loss':32}{titles}", False
    for title, (world, fault, days, within, least) in FAULTS.items():
        if not wanted(title):
            continue
        rng = np.random.default_rng(0)
        runs = [world.alerts(rng, days, fault) for _ in range(trials_of(world))]
        runs_after = ([one for one in run if one.noticed >= fault.start] for run in runs)
        caught = [run for run in runs_after if run and run[0].noticed < fault.start + within]
        found = len(caught) / len(runs)
        line = f"{title:32}{len(runs):6}{within:8}{found:8.0%}"
        if caught:
            place = fault.land and f"land={LANDS.tolist().index(fault.land)}"
            line += f"{np.median([run[0].noticed - fault.start for run in caught]):8g}"
            marks = [
                (
                    abs(run[0].since - fault.start) <= 5,
                    run[0].slice == place,
                    not run[1:],
                    run[0].ended,
                )
                for run in caught
            ]
            line += "".join(f"{share:8.0%}" for share in np.mean(marks, axis=0))
        yield line, found < least and not QUICK


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:], (steady_lines, fault_lines)))
