"""The compiled methods for a single column of scores: DeLong's, and a bootstrap within classes."""

import math

import numpy as np

from tpfp._inference.bootstrap import Resamples
from tpfp._inference.spread import Spread, around, critical
from tpfp._inference.study import Plan
from tpfp._inputs.messages import warn_undefined
from tpfp._inputs.options import read_rng
from tpfp._kernels import areas, engine
from tpfp._kernels.resample import bootstrap, delong, placements, rank_models
from tpfp._kernels.types import Points, Rows
from tpfp._runtime.arrays import Array
from tpfp._table import Metric
from tpfp._table.search import read_limits

# The metrics that the compiled bootstrap knows, by their entries' names.
STRATIFIED = {
    "roc_auc": bootstrap.ROC_AUC,
    "average_precision": bootstrap.AVERAGE_PRECISION,
    "recall_at_fpr@0.01": bootstrap.RECALL,
}


def has_delong(metric: Metric) -> bool:
    return metric.entry.name == "roc_auc"


class DeLong:
    """One model needs only its counts. Several are paired by each row's placement."""

    method = test = "delong"

    def __init__(self, models: list[Rows] | Points, level: float) -> None:
        self.z = critical(level)
        if isinstance(models, Points):
            auc = areas.roc_auc(models)
            found = [(auc, delong.variance(models, auc))]
        else:
            self.positive, self.placed = models[0].positive, [*map(placements, models)]
            unmoved = np.zeros_like(self.placed[0])
            found = [delong.paired(self.positive, one, unmoved)[::2] for one in self.placed]
        self.values, self.variances = np.array(found).T[..., None]

    def of(self, model: int) -> Spread:
        return around(self.values[model], np.sqrt(self.variances[model]), self.z, (0, 1))

    def between(self, a: int, b: int, margin: float | None = None) -> tuple[Spread, Array]:
        assert margin is None
        first, second, variance = delong.paired(self.positive, self.placed[a], self.placed[b])
        gap = first - second
        p_value = math.erfc(abs(gap) / math.sqrt(2 * variance)) if variance else float(gap == 0)
        return around(np.array([gap]), np.sqrt([variance]), self.z, (-1, 1)), np.array([p_value])


def class_sizes(positive: Array, clusters: Array | None) -> tuple[int, int]:
    """Return how many rows, or clusters, have a positive, and how many a negative."""
    if clusters is None:
        positives = int(np.count_nonzero(positive))
        return positives, len(positive) - positives
    seen = np.zeros(2 * clusters.max() + 2, np.bool_)
    seen[2 * clusters + positive] = True
    return int(np.count_nonzero(seen[1::2])), int(np.count_nonzero(seen[::2]))


def within_classes(
    metric: Metric, models: list[Rows], clusters: Array | None, plan: Plan
) -> Resamples:
    """Draw positives and negatives separately or, with clusters, those from one pool."""
    counts, positive = [engine.count(model) for model in models], models[0].positive
    # Strata of clusters would hide how much the mix of them varies.
    strata = [*class_sizes(positive, None)] if clusters is None else [int(clusters.max()) + 1]
    limits = read_limits(metric.number)
    resampled = bootstrap.resample(
        rank_models(models, counts, clusters),
        len(positive),
        strata,
        STRATIFIED[metric.entry.name],
        limits[0].bound_for(models[0].weights is not None) if limits else 1.0,
        plan.n_resamples,
        read_rng(plan.rng),
    )
    if lost := np.count_nonzero(np.isnan(resampled).any(axis=0)):
        warn_undefined(
            f"{lost:,} of {plan.n_resamples:,} resamples drew only one class and are left out: "
            "few clusters hold the other."
        )
    values = np.array([[metric.function(points)] for points in counts])
    return Resamples(values, resampled[:, None], plan.level)
