"""Data whose true metrics are known, from plain to messy: two equal models, and a worse one."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

CLASS_SHARES = (0.4, 0.25, 0.15, 0.12, 0.08)
QUERY_ROWS = 20


class Sample(NamedTuple):
    y: np.ndarray
    a: np.ndarray
    b: np.ndarray  # as good as `a`, and correlated with it
    worse: np.ndarray  # `b` with less signal
    options: dict


@dataclass(frozen=True)
class Population:
    """Binary labels, with calibrated logits as scores. Subclasses have other tasks."""

    rows: int
    prevalence: float = 0.3
    signal: float = 1.5  # a positive's mean score, in standard deviations of the noise
    loss: float = 0.25  # the share of the signal that the worse model lacks
    skew: float = 0.0  # the sigma of lognormal weights
    clusters: int = 0
    zipf: bool = False  # the k-th cluster has 1 / k of the first one's rows

    def enlarged(self, rows):
        """Weights and the sizes of clusters are independent of the rows, so no truth needs them."""
        return replace(self, rows=rows, skew=0.0, clusters=self.clusters and rows // 4, zipf=False)

    def sample(self, rng):
        options = {}
        if self.skew:
            options["sample_weight"] = rng.lognormal(0, self.skew, self.rows)
        if self.clusters:
            sizes = 1 / np.arange(1, self.clusters + 1) ** float(self.zipf)
            options["cluster"] = rng.choice(self.clusters, self.rows, p=sizes / sizes.sum())
        cluster = options.get("cluster")
        y, targets = self.labels(rng, cluster)
        shared, first, second = rng.standard_normal((3, *targets.shape)) / math.sqrt(2)
        if cluster is not None:  # each model has its own luck with each cluster
            luck = rng.normal(0, 0.5, (2, self.clusters))[:, cluster]
            first, second = (first.T + targets.T * luck[0]).T, (second.T + targets.T * luck[1]).T
        a, b = (self.signal * targets + shared + own for own in (first, second))
        worse = b - self.loss * self.signal * (targets - 0.5)
        return Sample(y, *map(self.output, (a, b, worse)), options | self.options())

    def labels(self, rng, cluster):
        """Return `y_true`, and what the models try to predict."""
        share = self.prevalence
        if cluster is not None:
            share = rng.beta(10 * share, 10 * (1 - share), self.clusters)[cluster]
        y = rng.random(self.rows) < share
        return y, y

    def output(self, scores):
        odds = self.prevalence / (1 - self.prevalence)
        return math.log(odds) + self.signal * (scores - self.signal / 2)

    def options(self):
        return {"logits": True}


class Classes(Population):
    def labels(self, rng, cluster):
        y = rng.choice(len(CLASS_SHARES), self.rows, p=CLASS_SHARES)
        return y, np.eye(len(CLASS_SHARES))[y]

    def output(self, scores):
        return np.log(CLASS_SHARES) + self.signal * scores


class WithoutBackground(Classes):
    def options(self):
        return {"logits": True, "exclude_classes": [0]}


class Tags(Population):
    def labels(self, rng, cluster):
        shares = 2 * rng.random((self.rows, 1)) * CLASS_SHARES
        y = rng.random(shares.shape) < shares
        return y, y

    def options(self):
        return {"logits": True, "task": "multilabel"}


class Queries(Population):
    def labels(self, rng, cluster):
        y = rng.binomial(3, 0.1, self.rows)
        y[::QUERY_ROWS] = 1  # or some queries would have no value
        return y, y

    def options(self):
        return {"query": np.arange(self.rows) // QUERY_ROWS}


class Folds(Population):
    def options(self):
        return {"logits": True, "query": np.arange(self.rows) % 5}


class Amounts(Population):
    """A continuous target with a long tail."""

    def labels(self, rng, cluster):
        y = rng.gamma(2, 1, self.rows)
        return y, y

    def output(self, scores):
        return scores / self.signal

    def options(self):
        return {}


class Latencies(Amounts):
    """Lognormal values, and no target."""

    def labels(self, rng, cluster):
        return None, np.ones(self.rows)

    def output(self, scores):
        return np.exp(-scores)
