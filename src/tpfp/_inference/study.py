"""What `interval` and `compare` share: their options, their rows, and resampling those."""

from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias, get_args

import numpy as np
from numpy.typing import ArrayLike

from tpfp._counts import decisions
from tpfp._counts.search import Limit
from tpfp._counts.undefined import warn_undefined
from tpfp._inputs.amounts import read_level, read_rng
from tpfp._inputs.grouping import Grouping, read_models
from tpfp._inputs.options import check_choice, read_count
from tpfp._inputs.table import NanPolicy
from tpfp._kernels import areas, engine
from tpfp._kernels.forms import Points, Rows
from tpfp._kernels.resample import bootstrap, rank_models
from tpfp._runtime.arrays import Array

if TYPE_CHECKING:  # importing numpy.random would slow `import tpfp` down
    from numpy.random import Generator, SeedSequence

Metric: TypeAlias = Literal["roc_auc", "average_precision", "recall"]
Method: TypeAlias = Literal["delong", "bootstrap"]
Seed: TypeAlias = "int | Generator | SeedSequence | None"

_STATISTICS = {
    "roc_auc": bootstrap.ROC_AUC,
    "average_precision": bootstrap.AVERAGE_PRECISION,
    "recall": bootstrap.RECALL,
}


class Study(NamedTuple):
    models: list[Rows]
    clusters: Grouping | None
    metric: Metric
    limits: list[Limit]
    method: Method
    level: float
    n_resamples: int
    rng: Seed

    def class_sizes(self) -> tuple[int, int]:
        """Return how many rows, or clusters, have a positive, and how many a negative."""
        positive = self.models[0].positive
        if self.clusters is None:
            positives = int(np.count_nonzero(positive))
            return positives, len(positive) - positives
        labels, codes = self.clusters
        seen = np.zeros(2 * len(labels), np.bool_)
        seen[2 * codes.astype(np.intp) + positive] = True
        return int(np.count_nonzero(seen[1::2])), int(np.count_nonzero(seen[::2]))

    def resample(self, class_sizes: tuple[int, int]) -> tuple[list[float], Array]:
        """Return each model's value, and its values on the resamples that hold both classes."""
        counts, rng = [engine.count(model) for model in self.models], read_rng(self.rng)
        if self.clusters is None:
            codes, strata = None, list(class_sizes)
        else:  # strata of clusters would hide how much the mix of them varies
            codes, strata = self.clusters.codes, [len(self.clusters.labels)]
        values = bootstrap.resample(
            rank_models(self.models, counts, codes), len(self.models[0].positive), strata,
            _STATISTICS[self.metric], self.limits[0].bound_for(counts[0]) if self.limits else 1.0,
            self.n_resamples, rng,
        )  # fmt: skip
        if (undefined := np.isnan(values).any(axis=0)).any():
            warn_undefined(
                f"{np.count_nonzero(undefined):,} of {self.n_resamples:,} resamples drew only one "
                "class and are left out: few clusters hold the other."
            )
        return [self._value(points) for points in counts], values[:, ~undefined]

    def _value(self, points: Points) -> float:
        if self.metric == "recall":
            return decisions.best(points, "recall", None, self.limits).value
        return (areas.roc_auc if self.metric == "roc_auc" else areas.average_precision)(points)


def read_study(
    y_true: ArrayLike, scores: dict[str, ArrayLike], metric: Metric, max_fpr: Any,
    method: Method | None, level: Any, n_resamples: Any, cluster: ArrayLike | None, rng: Seed,
    sample_weight: ArrayLike | None, pos_label: Any, nan_policy: NanPolicy,
) -> Study:  # fmt: skip
    check_choice("metric", metric, get_args(Metric))
    if (metric == "recall") == (max_fpr is None):
        raise ValueError(
            f"'recall' needs max_fpr, and no other metric takes it; got {metric=}, {max_fpr=}."
        )
    options = (
        metric,
        decisions.read_limits(max_fpr),
        _choose_method(method, metric, cluster, sample_weight),
        read_level(level),
        read_count("n_resamples", n_resamples, least=2, most=10_000_000),
        rng,
    )
    groups = {} if cluster is None else {"cluster": cluster}
    models, clusters = read_models(y_true, scores, groups, sample_weight, pos_label, nan_policy)
    return Study(models, clusters[0] if clusters else None, *options)


def _choose_method(method: Method | None, metric: Metric, cluster: Any, weights: Any) -> Method:
    check_choice("method", method, (*get_args(Method), None))
    beyond_delong = {
        f"metric={metric!r}": metric != "roc_auc",
        "sample_weight": weights is not None,
        "cluster": cluster is not None,
    }
    obstacles = [name for name, given in beyond_delong.items() if given]
    if method == "delong" and obstacles:
        raise ValueError(
            f"method='delong' is for the ROC AUC of independent, unweighted rows, so it cannot "
            f"take {' or '.join(obstacles)}. Use method='bootstrap'."
        )
    return method or ("bootstrap" if obstacles else "delong")
