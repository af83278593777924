import math
from functools import partial
from statistics import NormalDist

import numpy as np
import pytest

import tpfp
from tests import oracle as metrics
from tests.inference import oracle
from tests.samples import SCORES, close, sample
from tests.table.cases import quietly
from tpfp._inference.intervals import delong_interval

Z = NormalDist().inv_cdf(0.95)


@pytest.mark.parametrize("scores", sorted(SCORES.keys() - {"constant"}))
@pytest.mark.parametrize("path", ["default", "many buckets"])
def test_variances_match_the_oracle(use_path, path, scores):
    use_path(path)
    (y, a, _), (_, b, _) = sample(scores, n=40), sample("rounded", n=40, seed=1)
    assert tpfp.interval(y, a).std_error ** 2 == close(oracle.delong_variance(y, a))
    assert tpfp.compare(y, a, b).std_error ** 2 == close(oracle.delong_variance(y, a, b))


def test_intervals_and_the_test_follow_from_the_variance(every_path):
    y, a, _ = sample("rounded", n=80)
    b = a + np.random.default_rng(1).integers(0, 2, 80) * y
    aucs = [float(metrics.roc_auc(y, score)) for score in (a, b)]
    estimate, reach = tpfp.interval(y, a, level=0.9), Z * oracle.delong_variance(y, a) ** 0.5
    assert (estimate.value, estimate.method, estimate.level) == (aucs[0], "delong", 0.9)
    assert (estimate.low, estimate.high) == close([aucs[0] - reach, aucs[0] + reach])
    assert delong_interval(tpfp.evaluate(y, a), 0.9) == estimate

    test, error = tpfp.compare(y, a, b, level=0.9), oracle.delong_variance(y, a, b) ** 0.5
    difference = aucs[0] - aucs[1]
    assert (test.value_a, test.value_b, test.difference) == (*aucs, difference)
    assert (test.low, test.high) == close([difference - Z * error, difference + Z * error])
    assert test.p_value == pytest.approx(2 * NormalDist().cdf(-abs(difference) / error), rel=1e-9)


def test_many_rows_in_any_order_on_any_threads(use_path):
    """Placements pass 16 bits here. Against a constant, the paired variance is the single one."""
    y, a, _ = sample("logits", n=400_000)
    a, b, order = a + y, np.zeros(len(y)), np.random.default_rng(0).permutation(len(y))
    use_path("default", 1)
    estimate, test = tpfp.interval(y, a), tpfp.compare(y, a, b)
    assert test.std_error == close(estimate.std_error)
    use_path("default", 3)
    assert tpfp.interval(y[order], a[order]) == estimate
    assert tpfp.compare(y[order], a[order], b) == test


def test_intervals_stay_in_range():
    y, score = [1, 1, 1, 0, 1, 0, 0, 0], np.arange(8)
    interval, compare = partial(quietly, tpfp.interval, y), partial(quietly, tpfp.compare, y)
    assert (interval(score).low, interval(-score).high) == (0, 1)
    assert (compare(score, -score).low, compare(-score, score).high) == (-1, 1)


def test_a_single_positive_leaves_no_variance():
    y, a, b = [0, 1, 0, 0], [1, 2, 3, 4], [3, 1, 0, 0]
    with pytest.warns(tpfp.UndefinedMetricWarning, match="NaN: the positives are in only 1 row"):
        estimate, test = tpfp.interval(y, a), tpfp.compare(y, a, b)
    assert (estimate.value, test.difference) == close([1 / 3, -1 / 3])
    assert np.isnan([estimate.low, estimate.high, test.low, test.std_error, test.p_value]).all()


def test_a_difference_without_variance_warns():
    y = np.arange(20) % 2
    with pytest.warns(tpfp.UndefinedMetricWarning, match="AUC of 1"):
        test = tpfp.compare(y, y, np.zeros(20))
    assert (test.difference, test.std_error, test.p_value) == (0.5, 0, 0)


def test_counts_must_be_unweighted():
    with pytest.raises(ValueError, match="weighted"):
        delong_interval(tpfp.evaluate([0, 1], [1, 2], sample_weight=[1, 2]), 0.95)
    with pytest.warns(tpfp.UndefinedMetricWarning, match="one class"):
        assert math.isnan(delong_interval(tpfp.evaluate([1, 1], [1, 2]), 0.95).low)
