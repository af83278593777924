"""DeLong, DeLong and Clarke-Pearson's (1988) variance of the ROC AUC, with the normal curve.

The intervals and the two-sided test are those of R's pROC.
"""

from functools import cached_property
from typing import Any

import numpy as np

from tpfp._inference.confidence import (
    ConfidenceInterval,
    Difference,
    ErrorMoments,
    SamplingDistribution,
    two_sided,
)
from tpfp._inference.estimand import Estimand
from tpfp._inference.influence import Delta, influence_on_area
from tpfp._kernels import areas, engine
from tpfp._kernels.resample import delong, placements
from tpfp._kernels.types import Points
from tpfp._runtime.arrays import Array


class DeLong(SamplingDistribution):
    """Within groups, it comes from the influence values, corrected for each class's size.

    For all rows, two kernels give the same in a fifth of the time, and to the bit in any order.
    One model needs only its counts, and several are paired by each row's placement.
    """

    method = "delong"

    def __init__(self, estimand: Estimand) -> None:
        super().__init__(estimand)
        models, sizes = estimand.binary_rows, estimand.class_sizes
        assert models is not None
        assert sizes is not None
        self.positive = models[0].positive
        self.placements = None
        if estimand.groups is not None or not sizes.rows.all():
            corrections = np.sqrt(sizes.rows / (sizes.rows - 1))
            by_row = corrections[estimand.design.rows.codes, self.positive.view(np.uint8)]
            self.influence = [influence_on_area(estimand, m) * by_row for m in range(len(models))]
            self.variances = [estimand.design.rows.total(own**2) for own in self.influence]
            return
        if len(models) == 1:
            found = [auc_and_variance(engine.count(models[0]))]
        else:
            self.placements = [*map(placements, models)]
            unmoved = np.zeros_like(self.placements[0])
            found = [delong.paired(self.positive, one, unmoved)[::2] for one in self.placements]
        estimand.values, self.variances = np.array(found).T[..., None]

    def moments(self, model: int, minus: int | None = None) -> ErrorMoments:
        if minus is None:
            variance = self.variances[model]
        elif self.placements is None:
            gaps = self.influence[model] - self.influence[minus]
            variance = self.estimand.design.rows.total(gaps**2)
        else:
            both = self.placements[model], self.placements[minus]
            variance = np.array(delong.paired(self.positive, *both)[2:])
        return ErrorMoments(variance, np.zeros(len(variance)), np.full(len(variance), np.inf))

    def interval(self, model: int) -> ConfidenceInterval:
        return wald_interval(self.values[model], self.moments(model).variance, self.z, 0)

    def difference(self, a: int, b: int) -> Difference:
        return _WaldTest(self, a, b)


class _WaldTest(Difference):
    """The normal curve is too thin in its far tail, so one-sided tests are the delta method's."""

    method = "delong"

    def __init__(self, distribution: DeLong, a: int, b: int) -> None:
        self.distribution = distribution
        self.models = a, b
        self.value = distribution.values[a] - distribution.values[b]
        self.variance = distribution.moments(a, b).variance

    def interval(self) -> ConfidenceInterval:
        return wald_interval(self.value, self.variance, self.distribution.z, -1)

    def p_value(self) -> Array:
        return two_sided(self.value, np.sqrt(self.variance))

    def p_beyond(self, bound: Any, side: int) -> Array:
        return self._score_test.p_beyond(bound, side)

    def least_p_value(self) -> Array:
        return self._score_test.least_p_value()

    @cached_property
    def _score_test(self) -> Difference:
        return Delta(self.distribution.estimand).difference(*self.models)


def auc_and_variance(points: Points) -> tuple[float, float]:
    """Take unweighted counts of two classes."""
    auc = areas.roc_auc(points)
    return auc, delong.variance(points, auc)


def wald_interval(values: Any, variance: Any, z: float, least: float) -> ConfidenceInterval:
    std_error = np.sqrt(variance)
    low, high = np.clip([values - z * std_error, values + z * std_error], least, 1)
    return ConfidenceInterval(low, high, std_error)
