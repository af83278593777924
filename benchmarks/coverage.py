"""Simulate data whose truth is known; exit 1 if an interval, a test or the gate is off.

An error rate may exceed its promised 5% by three standard errors of the simulation. An error that
came with a warning does not count, but plain data must give no warning. So that no test passes by
never rejecting, each must have half the power of a z-test that knows its true standard error.
Arguments pick the lines that hold them.
"""

import math
import sys
import warnings
from functools import lru_cache
from typing import NamedTuple

import numpy as np

import tpfp
from benchmarks.simulated import (
    Amounts,
    Classes,
    Folds,
    Latencies,
    Population,
    Queries,
    Tags,
    WithoutBackground,
)
from benchmarks.suite.measure import QUICK

TRIALS = 40 if QUICK else 1000
GATE_TRIALS = TRIALS * 3 // 10
POPULATION_ROWS = 200_000 if QUICK else 2_000_000
ALPHA = 0.05
MOST_WARNINGS = 0.01  # on plain data
# These depend on the number of rows, so their truth is the mean over samples.
BY_SIZE = {"ece", "ndcg", "precision@50"}
# These are resampled or have many rows, and get a fifth of the trials.
SLOW = {"pr_auc", "ks", "eer", "ndcg", "precision@50"}


class Data(NamedTuple):
    title: str
    population: Population
    metrics: str
    plain: bool = True
    named: dict | None = None  # options that steer the method


RESAMPLED = {"method": "bootstrap", "n_resamples": 500, "rng": 0}
AREAS = "roc_auc average_precision"
USUAL = f"{AREAS} log_loss precision f1"
POINTS = "recall_at_fpr@0.1 fpr_at_recall@0.95 precision_at_recall@0.9"
DATA = [
    Data("1,000 rows", Population(1000), f"{USUAL} accuracy mcc gini calibration_ratio"),
    Data("1,000 rows", Population(1000, loss=0.6), "ece"),
    Data("300 rows", Population(300, loss=0.4), f"pr_auc ks eer {POINTS}"),
    # A weak model has little to lose, so the other one is better.
    Data("300 rows, weak model", Population(300, signal=0.3, loss=-2), "ks", plain=False),
    Data("1,000 rows, resampled", Population(1000), f"{AREAS} f1", named=RESAMPLED),
    Data("25,000 rows", Population(25_000, loss=0.05), f"pr_auc eer {POINTS}"),
    Data("60 rows", Population(60, loss=0.8), USUAL, plain=False),
    Data("100 of 10,000 positive", Population(10_000, 0.01, 2.5), f"{USUAL} recall", plain=False),
    Data("15 of 1,000 positive", Population(1000, 0.015, 2.5, 0.6), f"{AREAS} log_loss f1", False),
    Data("weights, sigma 0.5", Population(1000, skew=0.5), f"{USUAL} mcc"),
    Data("weights, sigma 2", Population(3000, loss=0.6, skew=2), f"{USUAL} recall", plain=False),
    Data("200 clusters", Population(2000, clusters=200), USUAL),
    Data("15 clusters", Population(2000, loss=0.5, clusters=15), USUAL, plain=False),
    Data("100 uneven clusters", Population(2000, loss=0.5, clusters=100, zipf=True), USUAL, False),
    Data("5 classes", Classes(1000), "roc_auc f1_macro f1/4 accuracy@2 quadratic_kappa"),
    Data("4 of 5 classes", WithoutBackground(1000), "dice_macro"),
    Data("5 labels a row", Tags(500), "f1_micro"),
    Data("100 queries", Queries(2000), "ndcg@10 mrr"),
    Data("5 folds", Folds(2000), "roc_auc", plain=False),
    Data("one list", Population(500, loss=0.5), "ndcg precision@50", plain=False),
    Data("continuous", Amounts(500), "mae rmse r2"),
    Data("continuous, weights", Amounts(1000, skew=1), "mse r2"),
    Data("lognormal values", Latencies(200), "mean mean_loss"),
]


class Rates(NamedTuple):
    method: str
    trials: int
    misses: float  # the interval, without a warning
    false_alarms: float  # the test of equal models, without a warning
    warns: float
    power: float
    ideal_power: float


@lru_cache(maxsize=1)
def _all_rows(population):
    return population.enlarged(POPULATION_ROWS).sample(np.random.default_rng(1))


def truth(population, metric):
    y, a, b, _, options = _all_rows(population)
    options = {name: value for name, value in options.items() if name != "cluster"}
    return np.mean([tpfp.measure(y, scores, metric, **options) for scores in (a, b)])


def with_warning(function, *arguments, **options):
    """Return the result, and whether it warned."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        return function(*arguments, **options), bool(caught)


def error_rates(data, metric):
    """Each trial has an interval and a test of equal models, and every fourth a worse model."""
    slow = metric in SLOW or metric in POINTS.split() or data.named
    rng = np.random.default_rng(0)
    estimates, equal, unequal = [], [], []
    for trial in range(TRIALS // 5 if slow else TRIALS):
        y, a, b, worse, options = data.population.sample(rng)
        options |= {"metric": metric, **(data.named or {})}
        estimates.append(with_warning(tpfp.interval, y, a, **options))
        equal.append(with_warning(tpfp.compare, y, a, b, **options))
        if trial % 4 == 0:
            unequal.append(with_warning(tpfp.compare, y, a, worse, **options)[0])
    if metric in BY_SIZE:
        true = np.nanmean([found.value for found, _ in estimates])
    else:
        true = truth(data.population, metric)
    differences = np.array([test.difference for test in unequal])
    return Rates(
        estimates[0][0].method,
        len(estimates),
        np.mean([not (warned or found.low <= true <= found.high) for found, warned in estimates]),
        np.mean([test.p_value < ALPHA and not warned for test, warned in equal]),
        np.mean([warned for _, warned in estimates]),
        np.mean([test.p_value < ALPHA for test in unequal]),
        np.mean(np.abs(differences) > 1.96 * np.nanstd(differences)),
    )


def too_often(rate, trials):
    return rate > ALPHA + 3 * math.sqrt(ALPHA * (1 - ALPHA) / trials)


def interval_lines(wanted):
    rates = "misses  false alarms   warns   power  z-test"
    yield f"{'data':24}{'metric':25}{'method':10}{rates}", False
    for data in DATA:
        for metric in data.metrics.split():
            if not wanted(title := f"{data.title:24}{metric:25}"):
                continue
            found = error_rates(data, metric)
            broken = too_often(max(found.misses, found.false_alarms), found.trials)
            broken |= data.plain and found.warns > MOST_WARNINGS
            broken |= found.power < found.ideal_power / 2 and not QUICK
            errors = f"{found.misses:6.1%}{found.false_alarms:14.1%}{found.warns:8.0%}"
            powers = f"{found.power:8.0%}{found.ideal_power:8.0%}"
            yield f"{title}{found.method:10}{errors}{powers}", broken


class Gate(NamedTuple):
    title: str
    population: Population
    slices: int
    least_power: float
    metrics: str | None = None
    keys: int = 1  # several are searched in pairs


GATES = [
    Gate("gate, 20 slices", Population(5000, 0.1, loss=1), 20, 0.9),
    Gate("gate, 1% positive", Population(10_000, 0.01, 2.5, loss=1), 20, 0.85),
    Gate("gate, weights, sigma 2", Population(10_000, 0.3, loss=1, skew=2), 5, 0.7),
    Gate("gate, precision, sigma 2", Population(10_000, 0.3, loss=1, skew=2), 5, 0.5, "precision"),
    Gate("gate, 10 clusters", Population(5000, 0.3, loss=1, clusters=10), 10, 0.65),
    Gate("gate, uneven clusters", Population(5000, 0.3, loss=1, clusters=100, zipf=True), 5, 0.7),
    Gate("gate, 5 classes", Classes(2000, loss=1), 10, 0.9, "recall_per_class"),
    Gate("gate, continuous", Amounts(2000, loss=0.4), 20, 0.6, "rmse"),
    Gate("pairs, 4 keys", Population(10_000, 0.1, loss=1), 5, 0.5, keys=4),
    Gate("pairs, 1% positive", Population(20_000, 0.01, 2.5, loss=1), 4, 0.2, keys=4),
    Gate("pairs, small slices", Population(15_000, 0.1, 2.5, loss=1), 10, 0.2, keys=3),
    Gate("pairs, weights, sigma 2", Population(10_000, 0.3, loss=1, skew=2), 3, 0.1, keys=4),
    Gate("pairs, clusters", Population(5000, loss=1, clusters=100, zipf=True), 3, 0.2, keys=4),
    Gate("pairs, f1", Population(10_000, 0.3, loss=1), 5, 0.5, "f1", keys=4),
]


def gate_rates(gate, trials):
    """Return how often equal models fail, and how often a loss in one slice is named."""
    rng = np.random.default_rng(0)
    failures, catches = [], []
    for trial in range(trials):
        y, old, new, worse, options = gate.population.sample(rng)
        keys = dict(enumerate(rng.integers(0, gate.slices, (gate.keys, len(old)))))
        depth = min(gate.keys, 2)
        options |= {"by": keys, "depth": depth, "metrics": gate.metrics}
        failures.append(not tpfp.check(y, new, old, **options).passed)
        if trial % 4 == 0:
            broken = (keys[0] == 0) & (keys[depth - 1] == 0)
            found = tpfp.check(y, np.where(broken, worse.T, new.T).T, old, **options)
            failed = found.label[found.failed]
            catches.append(0 in failed if depth == 1 else "0=0 & 1=0" in found.findings)
    return np.mean(failures), np.mean(catches)


def board_rates(models, trials):
    """Return how often one of equal models is called worse, and how often a worse one is."""
    rng = np.random.default_rng(0)
    false_alarms, catches = [], []
    for trial in range(trials):
        y = rng.random(1000) < 0.3
        scores = dict(enumerate(y + rng.standard_normal((models, len(y)))))
        false_alarms.append(np.nanmin(tpfp.leaderboard(y, scores).p_value) < ALPHA)
        if trial % 4 == 0:
            board = tpfp.leaderboard(y, scores | {0: scores[0] - 0.4 * y})
            catches.append(board.p_value[board.model == "0"].item() < ALPHA)
    return np.mean(false_alarms), np.mean(catches)


def verdict_lines(wanted):
    yield f"\n{'verdict':30}false alarms   power", False
    lines = [(g.title, gate_rates, g, GATE_TRIALS, g.least_power) for g in GATES]
    lines += [(f"leaderboard, {k} models", board_rates, k, TRIALS, 0.9) for k in (3, 20)]
    for title, simulate, case, trials, least_power in lines:
        if wanted(title):
            with warnings.catch_warnings(action="ignore", category=tpfp.UndefinedMetricWarning):
                false_alarms, power = simulate(case, trials)
            broken = too_often(false_alarms, trials) or (power < least_power and not QUICK)
            yield f"{title:30}{false_alarms:12.1%}{power:8.0%}", broken


def main(words, sections):
    """Print the lines that hold any of the words, and return the exit code."""

    def wanted(title):
        return not words or any(word in title for word in words)

    any_broken = False
    for lines in sections:
        for text, broken in lines(wanted):
            print(text + "  BROKEN" * bool(broken), flush=True)
            any_broken |= broken
    return int(any_broken)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:], (interval_lines, verdict_lines)))
