"""Calibration curves, and the bins that they share with the ECE."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.calibration import calibration_curve
from sklearn.isotonic import IsotonicRegression

import tpfp

STRATEGIES = ["uniform", "quantile", "isotonic"]


def rows(decimals=2, n=300):
    rng = np.random.default_rng(decimals)
    p = rng.random(n).round(decimals)
    return rng.random(n) < p**2, p


@pytest.mark.usefixtures("every_path")
@pytest.mark.parametrize("strategy", STRATEGIES[:2])
@pytest.mark.parametrize("decimals", [0, 1, 9])
def test_bins_are_those_of_scikit_learn(strategy, decimals):
    y, p = rows(decimals)
    for bins in (1, 3, 10, 1000):
        observed, predicted = calibration_curve(y, p, n_bins=bins, strategy=strategy)
        curve = tpfp.evaluate(y, p).calibration(n_bins=bins, strategy=strategy)
        assert curve.observed == pytest.approx(observed, rel=1e-12)
        assert curve.predicted == pytest.approx(predicted, rel=1e-12)
        assert (curve.rows.sum(), curve.rows.dtype, curve.uncertainty) == (len(y), np.int64, None)


@pytest.mark.parametrize("scale", [None, 1, 1e-200, 1e200])
def test_the_isotonic_curve_splits_the_brier_score(scale):
    y, p = rows()
    w = np.random.default_rng(0).random(len(y)) if scale else np.ones(len(y))
    fit = IsotonicRegression().fit(p, y, sample_weight=w).predict(p)
    curve = tpfp.evaluate(y, p, sample_weight=scale and w * scale).calibration(strategy="isotonic")
    own, fitted, base = (
        np.average((guess - y) ** 2, weights=w) for guess in (p, fit, np.average(y, weights=w))
    )
    assert curve.observed == pytest.approx(np.unique(fit.round(12)))
    parts = curve.miscalibration, curve.discrimination, curve.uncertainty
    assert parts == pytest.approx((own - fitted, base - fitted, base), rel=1e-11)


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_whole_weights_count_as_rows(strategy):
    y, p = rows()
    times = np.random.default_rng(0).integers(0, 4, len(y))
    weighed = tpfp.evaluate(y, p, sample_weight=times).calibration(n_bins=7, strategy=strategy)
    repeated = tpfp.evaluate(y.repeat(times), p.repeat(times)).calibration(
        n_bins=7, strategy=strategy
    )
    assert weighed == repeated == pickle.loads(pickle.dumps(weighed))
    assert [*pd.DataFrame(weighed.to_dict())] == ["predicted", "observed", "rows"]


@pytest.mark.parametrize("scale", [1 / 8, 2.0**70])
def test_quantiles_of_other_weights_share_the_weight_out(scale):
    weights = np.array([1, 1, 1, 1, 2, 2]) * scale
    counts = tpfp.evaluate([0, 1] * 3, np.arange(6) / 8, sample_weight=weights)
    assert counts.calibration(n_bins=4, strategy="quantile").rows.tolist() == [2 * scale] * 4


@pytest.mark.parametrize("bins", [3, 10, 15, 49, 100])
def test_a_bin_holds_its_right_edge(bins):
    for edges in (np.arange(1, bins + 1) / bins, np.linspace(0, 1, bins + 1)[1:]):
        y, p = np.arange(2 * bins) < bins, np.append(edges, edges - 0.5 / bins)
        assert tpfp.evaluate(y, p).calibration(n_bins=bins).rows.tolist() == [2] * bins
        gaps = abs((y - p).reshape(2, -1).sum(axis=0))
        assert tpfp.measure(y, p, f"ece@{bins}") == pytest.approx(gaps.sum() / len(y))


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64, np.longdouble])
def test_the_dtype_does_not_move_the_edges(dtype):
    y, p = rows(1)
    p = p.astype(np.float16).astype(dtype)
    assert tpfp.measure(y, p, "ece@10") == tpfp.measure(y, p.astype(float), "ece@10")
    assert tpfp.evaluate(y, p).calibration() == tpfp.evaluate(y, p.astype(float)).calibration()


def test_coarse_counts_warn():
    y, p = rows(9)
    accumulator = tpfp.Accumulator(max_thresholds=100)
    accumulator.update(y, p)
    with pytest.warns(UserWarning, match="middle of its pool"):
        curve = accumulator.result().calibration(n_bins=1)
    assert curve.predicted == pytest.approx([p.mean()], abs=0.005)


@pytest.mark.parametrize("score", [-0.1, 1.5, np.inf])
def test_scores_must_be_probabilities(score):
    with pytest.raises(ValueError, match=f"{score}, which is no probability"):
        tpfp.evaluate([0, 1], [0.5, score]).calibration()
    for name in ("ece", "miscalibration", "perplexity", "normalized_entropy"):
        with pytest.raises(ValueError, match=f"{score}, which is no probability"):
            tpfp.measure([0, 1], [0.5, score], name)


@pytest.mark.parametrize("options", [{"n_bins": 0}, {"n_bins": 10**9}, {"strategy": "kmeans"}])
def test_bad_options(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        tpfp.evaluate(*rows()).calibration(**options)


@pytest.mark.parametrize(
    ("y", "options"), [([0, 1], {}), ([[0, 1], [1, 0]], {"task": "multilabel"})]
)
def test_a_stream_refuses_other_scores_before_it_keeps_them(y, options):
    metrics, p = tpfp.MetricSet(["miscalibration"], **options), np.abs(np.subtract(y, 0.25))
    metrics.update(y, p)
    with pytest.raises(ValueError, match="no probability"):
        metrics.update(y, 2 * p)
    assert metrics.result() == {"miscalibration": 0.25**2}
