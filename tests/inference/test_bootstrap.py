from collections import Counter

import numpy as np
import pytest

import tpfp
from tests.inference import oracle
from tests.samples import WEIGHTS, close, sample
from tests.table.cases import quietly
from tpfp._inference import bootstrap as method
from tpfp._inference import resampling
from tpfp._kernels.resample import bootstrap

METRICS = {"roc_auc": None, "average_precision": None, "recall": 0.34}
Y, USER = np.array([1, 0, 1, 0, 0, 1]), np.array([7, 7, 3, 3, 5, 5])
A, B = np.array([3, 2, 2, 4, 1, 2]), np.array([0.5, 0.1, -0.2, 0.5, -0.3, 0.9])


@pytest.fixture
def resampled(monkeypatch):
    """Collect the values of every resample, by model."""
    found, resample = [], method.resample

    def spy(*arguments):
        resampled = resample(*arguments)
        found[:] = [values[~np.isnan(values)] for (values,) in resampled]
        return resampled

    monkeypatch.setattr(method, "resample", spy)
    return found


@pytest.mark.parametrize("weight", [None, np.array([1, 0.3, 2.5, 1, 0.7, 4])])
@pytest.mark.parametrize("cluster", [None, USER])
@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("models", [[A], [A, B]], ids=["single", "paired"])
def test_resamples_have_the_exact_distribution(resampled, models, metric, cluster, weight):
    """Six rows have few enough resamples to list, each with its metrics and its chance."""
    if cluster is None and metric == "average_precision":  # it depends on the share of positives
        strata = [[[row] for row in range(len(Y))]]
    elif cluster is None:
        strata = [[[row] for row in np.flatnonzero(label == Y)] for label in (0, 1)]
    else:
        strata = [[np.flatnonzero(user == USER) for user in set(USER)]]
    chances, limit = Counter(), METRICS[metric]
    for drawn, ways in Counter(map(tuple, map(sorted, oracle.every_resample(strata)))).items():
        if len(set(Y[rows := list(drawn)])) == 1:
            continue
        own = None if weight is None else weight[rows]
        values = (oracle.statistic(metric, Y[rows], s[rows], own, limit) for s in models)
        chances[tuple(round(float(value), 9) for value in values)] += ways

    function, n = tpfp.interval if len(models) == 1 else tpfp.compare, 40_000
    options = {"metric": metric, "max_fpr": limit, "cluster": cluster, "sample_weight": weight}
    quietly(function, Y, *models, method="bootstrap", n_resamples=n, rng=0, **options)
    seen = Counter(zip(*np.round(resampled, 9).tolist(), strict=True))
    assert seen.keys() == chances.keys()
    for values, ways in chances.items():
        expected = len(resampled[0]) * ways / chances.total()
        assert abs(seen[values] - expected) < 4.5 * expected**0.5


@pytest.mark.parametrize("weights", WEIGHTS)
@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("path", ["default", "many buckets"])
def test_each_resample_matches_the_oracle(use_path, monkeypatch, resampled, path, metric, weights):
    use_path(path, 1)
    drawn = []
    real_draw = bootstrap.draw

    def draw(tiles, quotas, seeds, times):
        real_draw(tiles, quotas, seeds, times)
        drawn.extend(times[: len(seeds)].copy())

    monkeypatch.setattr(bootstrap, "draw", draw)
    (y, a, weight), (_, b, _) = sample("rounded", weights), sample("logits", seed=1)
    user, limit = np.arange(len(y)) % 20, METRICS[metric]
    options = {"metric": metric, "max_fpr": limit, "cluster": user, "sample_weight": weight}
    test = quietly(tpfp.compare, y, a, b, n_resamples=4, rng=0, **options)
    weight = np.ones(len(y)) if weight is None else weight
    present = np.unique(user[weight > 0])
    for score, value, values in zip((a, b), (test.value_a, test.value_b), resampled, strict=True):
        times = [np.ones(len(y)), *(t[present.searchsorted(user) % len(t)] for t in drawn)]
        expected = [float(oracle.statistic(metric, y, score, weight * t, limit)) for t in times]
        assert [value, *values] == pytest.approx(expected, abs=2e-12)


@pytest.mark.parametrize("metric", METRICS)
def test_light_rows_count_in_resamples_without_the_heavy_one(resampled, metric):
    y, score, _ = sample("smooth")
    options = {"metric": metric, "max_fpr": METRICS[metric], "rng": 0}
    tpfp.interval(y, score, sample_weight=np.ones(len(y)), **options)
    (plain,) = resampled
    weights = np.r_[1e200, np.full(len(y) - 1, 1e-200)]
    quietly(tpfp.interval, y, score, sample_weight=weights, **options)
    assert np.isclose(resampled[0], plain).mean() > 0.3  # a row is left out of 1 / e of them


def test_draws_are_uniform_and_independent_across_tiles():
    sizes, resamples = [2 * 16_384 + 4_099, 37], 400
    strata = [bootstrap.tiles_of(size) for size in sizes]
    times = np.empty((resamples, sum(sizes)), np.uint8)
    plan = bootstrap.plan_draws(strata, resamples, np.random.default_rng(0))
    bootstrap.draw(np.concatenate(strata), *plan, times)
    large, small = np.split(times, sizes[:1], axis=1)
    assert (set(large.sum(axis=1)), set(small.sum(axis=1))) == ({sizes[0]}, {sizes[1]})
    assert large.var() == pytest.approx(1, abs=0.005)
    assert large.sum(axis=0).var() / resamples == pytest.approx(1, abs=0.04)
    assert abs(times.mean(axis=0) - 1).max() < 0.3
    assert abs(np.corrcoef(large[:, :16_384].ravel(), large[:, 16_384:32_768].ravel())[0, 1]) < 2e-3


def test_summaries_are_those_of_the_resamples(resampled):
    (y, a, _), (_, b, _) = sample("rounded"), sample("smooth", seed=1)
    options = {"method": "bootstrap", "level": 0.8, "n_resamples": 1500, "rng": 0}
    estimate, (values,) = tpfp.interval(y, a, **options), resampled
    assert (len(values), estimate.value) == (1500, tpfp.roc_auc_score(y, a))
    assert (estimate.low, estimate.high) == close(np.percentile(values, [10, 90]))
    assert estimate.std_error == close(values.std(ddof=1))

    test, gaps = tpfp.compare(y, a, b, **options), resampled[0] - resampled[1]
    assert (test.low, test.high) == close(np.percentile(gaps, [10, 90]))
    rarer = min((gaps < 0).sum(), (gaps > 0).sum()) + (gaps == 0).sum() / 2
    assert test.p_value == 2 * (rarer + 1) / 1501


def test_agrees_with_delong_on_many_rows():
    y, noise, _ = sample("logits", n=80_000)
    a, b = (noise + y).round(1), noise + y + np.random.default_rng(1).standard_normal(len(y))
    for function, scores in ((tpfp.interval, [a]), (tpfp.compare, [a, b])):
        drawn = function(y, *scores, method="bootstrap", n_resamples=1000, rng=0)
        assert drawn.std_error == pytest.approx(function(y, *scores).std_error, rel=0.08)


def test_copies_of_a_row_in_one_cluster_add_no_certainty():
    y, score, _ = sample("smooth", n=300)
    copies = [np.tile(column, 10) for column in (y, score, np.arange(300))]
    clustered = tpfp.interval(*copies[:2], cluster=copies[2], rng=0)
    assert clustered.std_error == pytest.approx(tpfp.interval(y, score).std_error, rel=0.08)


@pytest.mark.parametrize("clustered", [False, True])
def test_no_path_thread_count_or_row_order_changes_the_answer(every_path, use_path, clustered):
    (y, a, weight), (_, b, _) = sample("rounded", "uniform", n=200), sample("bool", n=200, seed=1)
    user = np.arange(200) // 4

    def answers(rows, weight=None):
        options = {"method": "bootstrap", "n_resamples": 100, "rng": 5, "sample_weight": weight}
        options |= {"metric": "average_precision", "cluster": user[rows] if clustered else None}
        return tpfp.interval(y[rows], a[rows], **options), tpfp.compare(
            y[rows], a[rows], b[rows], **options
        )

    shuffled, weighted = answers(np.random.default_rng(0).permutation(200)), answers(..., weight)
    tpfp.set_num_threads(1)
    assert answers(..., weight) == weighted
    use_path("default", 1)
    assert answers(...) == shuffled


def test_every_kind_of_rng():
    y, score, _ = sample()

    def low(rng):
        return tpfp.interval(y, score, metric="average_precision", rng=rng).low

    generator = np.random.default_rng(3)
    assert low(3) == low(np.int64(3)) == low(np.random.SeedSequence(3)) == low(generator)
    assert len({low(3), low(4), low(generator), low(None)}) == 4


def test_resamples_of_one_class_are_left_out_with_a_warning(resampled):
    user, score = np.arange(60) // 2, sample("smooth")[1]
    with pytest.warns(tpfp.UndefinedMetricWarning) as caught:
        estimate = tpfp.interval(user < 3, score, cluster=user, rng=0)
    assert "of 2,000 resamples are left out" in str(caught[0].message)
    assert "the positives are in only 3 clusters" in str(caught[1].message)
    assert len(resampled[0]) == pytest.approx(2000 * (1 - 0.9**30), abs=40)
    assert estimate.low < estimate.value < estimate.high


def test_two_clusters_are_too_few():
    y, score, _ = sample()
    with pytest.warns(tpfp.UndefinedMetricWarning, match="in only 2 clusters"):
        tpfp.interval(y, score, cluster=np.arange(len(y)) < 30, rng=0)


@pytest.mark.parametrize("metric", ["ndcg", "ndcg@3", "mrr", "recall@5", "eer", "miscalibration"])
@pytest.mark.parametrize("cluster", [None, np.arange(300) // 75], ids=["rows", "clusters"])
def test_sorting_once_gives_what_measuring_each_resample_does(monkeypatch, metric, cluster):
    """The top rows lie in one cluster, so a resample without it has to reach deeper."""
    rng = np.random.default_rng(0)
    y, score = rng.binomial(2, 0.2, 300), np.sort(rng.random(300)).round(2)
    if metric in ("eer", "miscalibration"):
        y = y > 0
    else:
        score[:40] = -np.inf
    options = {"metrics": metric, "level": 0.9, "cluster": cluster, "n_resamples": 40, "rng": 0}
    slices = np.arange(300) % 7 == 0
    quick = quietly(tpfp.by_group, y, score, slices, **options).to_dict()
    for name in ("_by_lists", "_by_steps"):
        monkeypatch.setattr(resampling, name, resampling._by_rows)
    plain = quietly(tpfp.by_group, y, score, slices, **options).to_dict()
    for end in (f"{metric}_low", f"{metric}_high"):
        assert quick[end] == pytest.approx(plain[end])
