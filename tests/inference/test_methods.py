"""Each method of `interval` and `compare`, against its textbook form."""

import math

import numpy as np
import pytest
from scipy import stats

import tpfp
from tests.table.cases import every_case, near, quietly

RNG = np.random.default_rng(5)
ROWS = 120
Y = RNG.random(ROWS) < 0.4
A, B = 1 / (1 + np.exp(0.5 - 1.5 * Y - RNG.normal(0, 1, (2, ROWS))))
WEIGHTS, USER = RNG.uniform(0.2, 2, ROWS), np.arange(ROWS) // 4


def left_out(value_of, units):
    """Return the jackknife's standard error, by leaving out each unit in turn."""
    values = np.array([value_of(units != unit) for unit in np.unique(units)])
    return math.sqrt((len(values) - 1) * values.var())


@every_case
def test_every_metric_has_intervals_and_tests(case):
    y, a, _ = case.data(60, seed=4)
    b, groups = a + np.random.default_rng(0).normal(0, 1, a.shape), np.arange(60) % 2
    query = {"query": np.arange(60) // 4} if case.graded else {}
    options = {"logits": True, "n_resamples": 20, "rng": 0, **case.options, **query}
    first, second = (case.measure(y, scores, logits=True, **query) for scores in (a, b))
    for method in (None, "bootstrap"):
        asked = {"metric": case.name, "method": method, **options}
        estimate = quietly(tpfp.interval, y, a, **asked)
        assert estimate.value == near(first)
        assert estimate.method == (method or estimate.method)
        assert not estimate.low > estimate.high
        assert math.isnan(estimate.low) == math.isnan(first)
        change = quietly(tpfp.compare, y, a, b, **asked)
        assert change.difference == near(first - second)
        same = quietly(tpfp.compare, y, a, a, **asked)
        assert (same.difference, same.p_value) == (0, 1) or math.isnan(first)
    sliced = quietly(tpfp.by_group, y, a, groups, metrics=case.name, level=0.9, **options).to_dict()
    assert not (sliced[f"{case.name}_low"] > sliced[f"{case.name}_high"]).any()


@pytest.mark.parametrize(
    ("metric", "counted", "hits"),
    [
        ("accuracy", Y | ~Y, (A >= 0.5) == Y),
        ("recall", Y, A >= 0.5),
        ("precision", A >= 0.5, Y),
        ("fpr", ~Y, A >= 0.5),
    ],
)
def test_a_proportion_gets_wilsons_interval(metric, counted, hits):
    estimate = tpfp.interval(Y, A, metric=metric, level=0.9)
    expected = stats.binomtest(hits[counted].sum(), counted.sum()).proportion_ci(0.9, "wilson")
    assert (estimate.method, (estimate.low, estimate.high)) == ("wilson", near(tuple(expected)))


@pytest.mark.parametrize(("won", "lost"), [(0, 1), (3, 12), (7, 7), (40, 22), (900, 1010)])
def test_paired_accuracy_gets_the_exact_mcnemar_test(won, lost):
    a, b = np.repeat([[1, 0, 1, 0], [0, 1, 1, 0]], [won, lost, 30, 5], axis=1)
    found = quietly(tpfp.compare, np.ones(len(a), int), a, b, metric="accuracy")
    assert found.method == "mcnemar"
    assert found.p_value == pytest.approx(stats.binomtest(won, won + lost).pvalue, rel=1e-9)
    assert found.low < (won - lost) / len(a) < found.high


def test_a_mean_over_rows_has_its_standard_error():
    a, b = (-np.log(np.where(Y, p, 1 - p)) for p in (A, B))
    estimate, change = tpfp.interval(Y, A, metric="log_loss"), tpfp.compare(Y, A, B, metric="brier")
    assert (estimate.method, estimate.std_error) == ("delta", near(stats.sem(a)))
    assert change.std_error == near(stats.sem((Y - A) ** 2 - (Y - B) ** 2))
    p_value = tpfp.compare(Y, A, B, metric="log_loss").p_value
    assert p_value == pytest.approx(stats.ttest_rel(a, b).pvalue, rel=0.05)


def test_a_query_is_one_unit():
    query = np.arange(ROWS) % 12
    each = [tpfp.measure(Y[query == q], A[query == q], "ndcg@3") for q in range(12)]
    assert tpfp.interval(Y, A, metric="ndcg@3", query=query).std_error == near(stats.sem(each))
    with pytest.raises(ValueError, match="several clusters"):
        tpfp.interval(Y, A, metric="ndcg@3", query=query, cluster=USER)


@pytest.mark.parametrize("metric", ["f1", "mcc", "ece", "normalized_entropy"])
@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])
@pytest.mark.parametrize("cluster", [None, USER], ids=["rows", "clusters"])
def test_the_jackknife_leaves_out_each_unit(metric, weights, cluster):
    def value(scores, kept):
        own = None if weights is None else weights[kept]
        return tpfp.measure(Y[kept], scores[kept], metric, sample_weight=own)

    options = {"metric": metric, "sample_weight": weights, "cluster": cluster}
    units = np.arange(ROWS) if cluster is None else cluster
    estimate, change = tpfp.interval(Y, A, **options), tpfp.compare(Y, A, B, **options)
    assert estimate.method == change.method == "jackknife"
    assert estimate.std_error == pytest.approx(left_out(lambda at: value(A, at), units))
    paired = left_out(lambda at: value(A, at) - value(B, at), units)
    assert change.std_error == pytest.approx(paired)


@pytest.mark.parametrize("metric", ["roc_auc", "average_precision"])
@pytest.mark.parametrize("cluster", [None, USER], ids=["rows", "clusters"])
def test_the_delta_method_takes_the_derivative_in_each_units_weight(metric, cluster):
    """Each class's part of a unit is enlarged by its leverage: its share of that class."""

    def influence(rows):
        moved = (WEIGHTS * (1 + step * rows) for step in (1e-5, -1e-5))
        up, down = (tpfp.measure(Y, A.round(1), metric, sample_weight=own) for own in moved)
        return (up - down) / 2e-5

    units = np.arange(ROWS) if cluster is None else cluster
    each = [
        sum(influence(own & c) / (1 - WEIGHTS @ (own & c) / (WEIGHTS @ c)) for c in (Y, ~Y))
        for own in units == np.unique(units)[:, None]
    ]
    estimate = tpfp.interval(Y, A.round(1), metric=metric, sample_weight=WEIGHTS, cluster=cluster)
    expected = np.sqrt(np.square(each).sum() * (1 - 1 / len(each)))
    assert (estimate.method, estimate.std_error) == ("delta", pytest.approx(expected, rel=1e-6))


@pytest.mark.parametrize("metric", ["precision", "f1", "log_loss", "ks"])
@pytest.mark.parametrize("cluster", [None, USER], ids=["rows", "clusters"])
def test_the_bootstrap_draws_all_units_together(metric, cluster):
    units = np.arange(ROWS).reshape(-1, 1 if cluster is None else 4)
    draws = np.random.default_rng(1).choice(units, (600, len(units))).reshape(600, -1)
    plain = np.std([tpfp.measure(Y[at], A[at], metric) for at in draws])
    found = tpfp.interval(Y, A, metric=metric, method="bootstrap", cluster=cluster, rng=0)
    assert found.std_error == pytest.approx(plain, rel=0.1)


@pytest.mark.parametrize(("metric", "method"), [("ece", "jackknife"), ("pr_auc", "sections")])
def test_many_rows_are_dealt_into_blocks_whatever_seed_made_them(metric, method):
    rng = np.random.default_rng(0)
    y = rng.random(25_000) < 0.3
    score = 1 / (1 + np.exp(-y.astype(float) - rng.standard_normal(len(y))))
    found = tpfp.interval(y, score, metric=metric, rng=0)
    drawn = tpfp.interval(y, score, metric=metric, method="bootstrap", n_resamples=150, rng=1)
    assert (found.method, found.std_error) == (method, pytest.approx(drawn.std_error, rel=0.3))


def test_estimates_of_independent_samples_subtract():
    """Newcombe's (1998) first example: 56 of 70 against 48 of 80."""
    this, last = (
        tpfp.interval(np.ones(rows, int), 1 * (np.arange(rows) < hits), metric="accuracy")
        for hits, rows in ((56, 70), (48, 80))
    )
    change = this - last
    assert (change.difference, change.method) == (near(0.2), "independent")
    assert (change.low, change.high) == pytest.approx((0.0524, 0.3339), abs=5e-5)
    assert (last - this).p_value == near(change.p_value)
    assert 0.001 < change.p_value < 0.05
    with pytest.raises(ValueError, match="levels"):
        this - tpfp.interval(Y, A, level=0.9)


@pytest.mark.parametrize(
    ("y", "predicted", "metric", "cause"),
    [
        ([0, 1] * 20, [0, 1] * 20, "f1", "no width"),
        ([1] * 3 + [0] * 97, [1, 0] * 50, "recall", "only 3 rows"),
        ([0, 1] * 49 + [2, 2], [0, 1, 1, 1, 2] * 20, "f1_macro", "a rare one"),
    ],
)
def test_an_interval_that_cannot_be_trusted_warns(y, predicted, metric, cause):
    with pytest.warns(tpfp.UndefinedMetricWarning, match=cause):
        tpfp.interval(y, predicted, metric=metric)


def test_a_method_that_cannot_serve_names_the_obstacle():
    with pytest.raises(ValueError, match=r"'wilson' .* cannot take sample_weight"):
        tpfp.interval(Y, A, metric="recall", method="wilson", sample_weight=WEIGHTS)
    with pytest.raises(ValueError, match=r"'delong' .* cannot take metric='f1'"):
        tpfp.interval(Y, A, metric="f1", method="delong")


@pytest.mark.parametrize("metric", ["roc_auc", "average_precision"])
def test_the_delta_method_is_the_same_on_every_path_of_the_sort(use_path, metric):
    score = np.r_[0.0, -0.0, (A[2:] - 0.5).round(1)]
    options = {"metric": metric, "sample_weight": WEIGHTS, "method": "delta"}
    ranked = tpfp.interval(Y, stats.rankdata(score), **options)
    use_path("many buckets")
    assert tpfp.interval(Y, score, **options).std_error == near(ranked.std_error)
