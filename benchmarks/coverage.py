"""Simulate data whose true metrics are known; exit 1 if an interval, a test or the gate is off.

A 95% interval should cover the truth in 93.5 to 96.5% of the trials, and a test at 5% reject a true
null in 3 to 6.5%; an exact test may reject less often. Arguments pick the lines that hold them.
"""

import math
import sys
import warnings
from functools import lru_cache, partial
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

import tpfp
from benchmarks.suite.measure import QUICK

TRIALS = 100 if QUICK else 2000
# The band is 1.5 points either way, unless there are too few trials to tell.
TOLERANCE = 4 * math.sqrt(0.05 * 0.95 / TRIALS) if QUICK else 0.015
FEWEST_REJECTIONS = 0 if QUICK else 0.03
SEPARATION, PREVALENCE, MAX_FPR = 1.0, 0.3, 0.1
ROWS, USERS, ROWS_PER_USER, USER_SHARE = 1000, 200, 20, 0.8
CLASS_SHARES, SLICES = (0.4, 0.25, 0.15, 0.12, 0.08), 20
POPULATION_ROWS = 200_000 if QUICK else 8_000_000
NORMAL = NormalDist()


def _true_average_precision():
    recalls = (np.arange(100_000) + 0.5) / 100_000
    fprs = np.array([NORMAL.cdf(NORMAL.inv_cdf(recall) - SEPARATION) for recall in recalls])
    return (PREVALENCE * recalls / (PREVALENCE * recalls + (1 - PREVALENCE) * fprs)).mean()


# Every score is standard normal, plus SEPARATION for a positive.
TRUTH = {
    "roc_auc": NORMAL.cdf(SEPARATION / math.sqrt(2)),
    "average_precision": _true_average_precision(),
    "recall": NORMAL.cdf(SEPARATION + NORMAL.inv_cdf(MAX_FPR)),
}


class Sample(NamedTuple):
    y: np.ndarray
    a: np.ndarray
    b: np.ndarray  # as good as `a`, and correlated with it
    options: dict


def _two_models(y, noise):
    shared = noise()
    return (SEPARATION * y + (shared + noise()) / math.sqrt(2) for _ in range(2))


def independent(rng):
    """The class sizes are fixed, as the stratified bootstrap takes them to be."""
    y = np.arange(ROWS) < PREVALENCE * ROWS
    return Sample(y, *_two_models(y, lambda: rng.standard_normal(ROWS)), {})


def weighted(rng):
    return independent(rng)._replace(options={"sample_weight": rng.uniform(0.2, 2, ROWS)})


def clustered(rng, users=USERS):
    """Users differ in their share of positives, and account for most of the noise in a score."""
    user = np.repeat(np.arange(users), ROWS_PER_USER)
    y = rng.random(len(user)) < rng.beta(2 * PREVALENCE, 2 * (1 - PREVALENCE), users)[user]

    def noise():
        of_user, of_row = rng.standard_normal((users, 2)), rng.standard_normal(len(user))
        return math.sqrt(USER_SHARE) * of_user[user, 1 * y] + math.sqrt(1 - USER_SHARE) * of_row

    return Sample(y, *_two_models(y, noise), {"cluster": user})


def clusters_ignored(rng):
    return clustered(rng)._replace(options={})


def drawn(rng, rows=ROWS, prevalence=PREVALENCE):
    """The class sizes vary, and the scores are logits that favour the positives a little."""
    y = rng.random(rows) < prevalence
    models = _two_models(y, lambda: rng.standard_normal(rows))
    return Sample(y, *(score + math.log(prevalence) for score in models), {"logits": True})


def many(rng, rows=25_000):
    return drawn(rng, rows)


def rare(rng, rows=10_000):
    """1% of the rows are positive, and about 2% are called so."""
    y, a, b, options = drawn(rng, rows, 0.01)
    return Sample(y, a + y, b + y, options | {"threshold": 2.2 + math.log(0.01)})


def drawn_with_weights(rng, rows=ROWS):
    options = {"logits": True, "sample_weight": rng.uniform(0.2, 2, rows)}
    return drawn(rng, rows)._replace(options=options)


def users(rng, rows=USERS * ROWS_PER_USER):
    y, a, b, options = clustered(rng, rows // ROWS_PER_USER)
    return Sample(y, a - 1, b - 1, options | {"logits": True})


def classes(rng, rows=ROWS):
    y = rng.choice(len(CLASS_SHARES), rows, p=CLASS_SHARES)
    hot = 1.5 * np.eye(len(CLASS_SHARES))[y]
    return Sample(y, *_two_models(hot, lambda: rng.standard_normal(hot.shape)), {"logits": True})


def labels(rng, rows=ROWS):
    y = rng.random((rows, len(CLASS_SHARES))) < 2 * rng.random((rows, 1)) * CLASS_SHARES
    a, b = _two_models(y, lambda: rng.standard_normal(y.shape))
    return Sample(y, a - 1, b - 1, {"logits": True, "task": "multilabel"})


def queries(rng, rows=USERS * ROWS_PER_USER):
    y, query = rng.binomial(3, 0.1, rows), np.arange(rows) // ROWS_PER_USER
    return Sample(y, *_two_models(y, lambda: rng.standard_normal(rows)), {"query": query})


@lru_cache(maxsize=1)
def _population(simulate):
    return simulate(np.random.default_rng(1), POPULATION_ROWS)


def truth(simulate, metric):
    if simulate in (independent, weighted, clustered, clusters_ignored):
        return TRUTH[metric]
    y, a, b, options = _population(simulate)
    options = {name: value for name, value in options.items() if name != "cluster"}
    return (tpfp.measure(y, a, metric, **options) + tpfp.measure(y, b, metric, **options)) / 2


def error_rates(simulate, metric, asked):
    """Return the methods, how often the interval misses the truth, and the test rejects."""
    rng, misses, rejections, true = np.random.default_rng(0), 0, 0, truth(simulate, metric)
    for _ in range(TRIALS):
        y, a, b, options = simulate(rng)
        options |= {"metric": metric, "rng": rng, **asked}
        estimate, test = tpfp.interval(y, a, **options), tpfp.compare(y, a, b, **options)
        misses += not estimate.low <= true <= estimate.high
        rejections += test.p_value < 0.05
    return estimate.method, test.method, misses / TRIALS, rejections / TRIALS


def gate_rates(spoilt):
    """Return how often the gate fails, and how often it names the smallest slice.

    It has 2% of the rows. There the new model loses the share `spoilt` of its separation.
    """
    rng, failures, catches = np.random.default_rng(0), 0, 0
    trials = TRIALS // 4 if spoilt else TRIALS
    for _ in range(trials):
        y, new, old, options = drawn(rng, 10_000, 0.1)
        slices = rng.choice(SLICES, len(y), p=np.linspace(0.02, 0.08, SLICES))
        new = new - spoilt * SEPARATION * y * (slices == 0)
        gate = tpfp.check(y, new, old, by={"slice": slices}, **options)
        failures += not gate.passed
        catches += 0 in gate.label[gate.failed]
    return failures / trials, catches / trials


def _lines(simulate, *metrics, **asked):
    return [(simulate, metric, asked) for metric in metrics]


_resampled = partial(_lines, method="bootstrap")
CASES = [
    *_lines(independent, "roc_auc"),
    *_resampled(independent, "roc_auc", "average_precision"),
    *_lines(independent, "recall", max_fpr=MAX_FPR),
    *_lines(weighted, "roc_auc"),
    *_lines(clustered, "roc_auc", "average_precision"),
    *_lines(clustered, "recall", max_fpr=MAX_FPR),
    *_lines(clusters_ignored, "roc_auc"),  # to show the need for `cluster`, so it must be off
    *_lines(drawn, "accuracy", "precision", "f1", "log_loss", "normalized_entropy"),
    *_lines(drawn, "average_precision", method="delta"),
    *_resampled(drawn, "f1"),
    *_lines(drawn, "partial_auc@0.2", n_resamples=400),
    *_lines(many, "pr_auc"),
    *_lines(rare, "roc_auc", "recall", "f1", "log_loss"),
    *_lines(rare, "average_precision", method="delta"),
    *_lines(drawn_with_weights, "accuracy", "mcc"),
    *_lines(users, "f1", "log_loss"),
    *_lines(classes, "roc_auc", "f1_macro", "accuracy@2"),
    *_lines(labels, "f1_micro"),
    *_lines(queries, "ndcg@10"),
]


def main(words):
    warnings.simplefilter("ignore", tpfp.UndefinedMetricWarning)
    print(f"{TRIALS:,} trials\n{'rows':20}{'metric':20}{'method':11}covered  rejected")
    broken = 0
    for simulate, metric, asked in CASES:
        title = f"{simulate.__name__:20}{metric:20}"
        if words and not any(word in title for word in words):
            continue
        method, test, missed, rejected = error_rates(simulate, metric, asked)
        fewest = 0 if test == "mcnemar" else FEWEST_REJECTIONS
        in_band = round(max(abs(missed - 0.05), rejected - 0.05), 9) <= TOLERANCE
        as_expected = (in_band and rejected >= fewest) == (simulate is not clusters_ignored)
        broken += not as_expected
        mark = "" if as_expected else "  BROKEN"
        print(f"{title}{method:11}{1 - missed:7.1%}{rejected:10.1%}{mark}", flush=True)
    if not words or "gate" in words:
        failed = gate_rates(0)[0]
        broken += (too_often := failed > 0.05 + 2 * math.sqrt(0.05 * 0.95 / TRIALS))
        print(f"The gate fails equal models in {failed:.1%}{'  BROKEN' * too_often}")
        for spoilt in (0.5, 1):
            caught = gate_rates(spoilt)[1]
            print(
                f"It names a small slice that lost {spoilt:.0%} of its separation in {caught:.1%}"
            )
    return 1 if broken else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
