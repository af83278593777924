"""The two areas as values that can be passed around: how each is computed, and when it is not."""

import math
from collections.abc import Callable
from operator import attrgetter
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from tpfp._counts.averages import mean_of
from tpfp._counts.interpolated import standardized_partial_auc
from tpfp._counts.undefined import NO_POSITIVES, ONE_CLASS, warn_undefined
from tpfp._inputs.labels import listed
from tpfp._kernels import areas, engine
from tpfp._kernels.groups import GroupAreas
from tpfp._kernels.resample.influence import Influence, SortedRows, of_average_precision, of_roc_auc
from tpfp._kernels.types import Points, Rows
from tpfp._runtime.arrays import Array

Average: TypeAlias = Literal["micro", "macro", "samples", "weighted"] | None
AVERAGES = ("micro", "macro", "samples", "weighted", None)


class Area(NamedTuple):
    name: str
    of_rows: Callable[[Rows], float]  # both give NaN where the area is undefined
    of_points: Callable[[Points], float]
    undefined_when: str
    of_groups: Callable[[GroupAreas], Array]
    slopes: Callable[[SortedRows, Array | None, int], Influence]
    fallback: float = math.nan

    def settle(self, value: float, where: str = "") -> float:
        """Replace an undefined value by the fallback, with a warning."""
        if not math.isnan(value):
            return value
        outcome = "it is NaN" if math.isnan(self.fallback) else f"it counts as {self.fallback}"
        warn_undefined(f"{self.name} is undefined{where}, so {outcome}: {self.undefined_when}.")
        return self.fallback

    def average(self, values: Array, average: Average, weights: Array | None) -> float | Array:
        """Settle the areas of columns or of rows, and take their mean."""
        if len(undefined := np.flatnonzero(np.isnan(values))):
            lines = "rows" if average == "samples" else "columns"
            values[undefined] = self.settle(math.nan, f" in {lines} {listed(undefined.tolist())}")
        return values if average is None else mean_of(values, weights)


ROC_AUC = Area(
    "ROC AUC", engine.roc_auc, areas.roc_auc, ONE_CLASS, attrgetter("roc_auc"), of_roc_auc
)
AVERAGE_PRECISION = Area(
    "Average precision",
    engine.average_precision,
    areas.average_precision,
    NO_POSITIVES,
    lambda found: np.where(
        found.positives > 0, np.nan_to_num(found.average_precision, nan=1), np.nan
    ),
    of_average_precision,
)


def partial_roc_auc(max_fpr: float) -> Area:
    def of_points(points: Points) -> float:
        return standardized_partial_auc(points, max_fpr)

    if max_fpr == 1:
        return ROC_AUC
    return ROC_AUC._replace(of_rows=lambda rows: of_points(engine.count(rows)), of_points=of_points)
