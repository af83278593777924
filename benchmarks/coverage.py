"""Simulate data whose true metrics are known; exit 1 if the intervals or the tests are off.

A 95% interval should miss the truth, and a test at 5% reject a true null, in 3-7% of the trials.
"""

import math
import sys
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

import tpfp
from benchmarks.suite.measure import QUICK

TRIALS = 100 if QUICK else 2000
# The band is 2 points either way, unless there are too few trials to tell.
TOLERANCE = max(0.02, 4 * math.sqrt(0.05 * 0.95 / TRIALS))
SEPARATION, PREVALENCE, MAX_FPR = 1.0, 0.3, 0.1
ROWS, USERS, ROWS_PER_USER, USER_SHARE = 1000, 200, 20, 0.8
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


def clustered(rng):
    """Users differ in their share of positives, and account for most of the noise in a score."""
    user = np.repeat(np.arange(USERS), ROWS_PER_USER)
    y = rng.random(len(user)) < rng.beta(2 * PREVALENCE, 2 * (1 - PREVALENCE), USERS)[user]

    def noise():
        of_user, of_row = rng.standard_normal((USERS, 2)), rng.standard_normal(len(user))
        return math.sqrt(USER_SHARE) * of_user[user, 1 * y] + math.sqrt(1 - USER_SHARE) * of_row

    return Sample(y, *_two_models(y, noise), {"cluster": user})


def clusters_ignored(rng):
    return clustered(rng)._replace(options={})


def error_rates(simulate, metric, method):
    """Return how often the interval misses the truth, and how often the test rejects."""
    rng, misses, rejections = np.random.default_rng(0), 0, 0
    for _ in range(TRIALS):
        y, a, b, options = simulate(rng)
        options |= {"metric": metric, "max_fpr": MAX_FPR if metric == "recall" else None}
        estimate = tpfp.interval(y, a, method=method, rng=rng, **options)
        misses += not estimate.low <= TRUTH[metric] <= estimate.high
        rejections += tpfp.compare(y, a, b, method=method, rng=rng, **options).p_value < 0.05
    return misses / TRIALS, rejections / TRIALS


CASES = [
    (independent, "roc_auc", "delong"),
    *((independent, metric, "bootstrap") for metric in TRUTH),
    (weighted, "roc_auc", "bootstrap"),
    *((clustered, metric, "bootstrap") for metric in TRUTH),
    (clusters_ignored, "roc_auc", "delong"),  # to show the need for `cluster`, so it must be off
]


def main():
    print(f"{TRIALS:,} trials\n{'rows':18}{'metric':19}{'method':11}covered  rejected")
    broken = 0
    for simulate, metric, method in CASES:
        missed, rejected = error_rates(simulate, metric, method)
        in_band = max(abs(missed - 0.05), abs(rejected - 0.05)) <= TOLERANCE
        as_expected = in_band == (simulate is not clusters_ignored)
        broken += not as_expected
        print(
            f"{simulate.__name__:18}{metric:19}{method:11}{1 - missed:7.1%}{rejected:10.1%}"
            f"{'' if as_expected else '  BROKEN'}",
            flush=True,
        )
    return 1 if broken else 0


if __name__ == "__main__":
    sys.exit(main())
