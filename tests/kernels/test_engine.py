"""Every way of counting, against the oracle and against each other."""

from functools import cache

import numpy as np
import pytest

import tpfp
from tests import oracle
from tests.conftest import PATHS
from tests.samples import SCORES, WEIGHTS, close, sample
from tpfp._kernels import engine
from tpfp._kernels.areas import from_buckets
from tpfp._kernels.sort import Partition, word_of
from tpfp._kernels.types import Points, Rows

TYPICAL = ["smooth", "logits", "rounded", "saturated", "nested clusters", "edges of f8"]


@cache
def expected(scores, weights):
    rows = sample(scores, weights, n=150)
    return oracle.counts(*rows), oracle.roc_auc(*rows), oracle.average_precision(*rows)


@pytest.mark.usefixtures("every_path")
@pytest.mark.parametrize("scores", SCORES)
def test_unweighted_results_are_exact(scores):
    y, score, _ = sample(scores, n=150)
    table, auc, precision = expected(scores, "unweighted")
    counts = tpfp.evaluate(y, score)
    assert list(zip(*(c.tolist() for c in counts.to_dict().values()), strict=True)) == table
    assert (counts.thresholds.dtype, counts.tp.dtype) == (score.dtype, np.int64)
    assert tpfp.roc_auc_score(y, score) == counts.roc_auc() == float(auc)
    assert tpfp.average_precision_score(y, score) == counts.average_precision() == close(precision)


@pytest.mark.usefixtures("every_path")
@pytest.mark.parametrize("weights", [name for name in WEIGHTS if name != "unweighted"])
@pytest.mark.parametrize("scores", TYPICAL)
def test_weighted_results_match_the_oracle(scores, weights):
    y, score, weight = sample(scores, weights, n=150)
    table, auc, precision = expected(scores, weights)
    thresholds, tp, fp = zip(*table, strict=True)
    counts = tpfp.evaluate(y, score, sample_weight=weight)
    assert counts.thresholds.tolist() == list(thresholds)
    assert counts.tp == close(tp)
    assert counts.fp == close(fp)
    assert counts.roc_auc() == close(auc)
    assert tpfp.roc_auc_score(y, score, sample_weight=weight) == close(auc)
    assert tpfp.average_precision_score(y, score, sample_weight=weight) == close(precision)


@pytest.mark.parametrize("scores", SCORES)
def test_real_sizes_agree_with_numpy(scores):
    y, score, weight = sample(scores, "whole with zeros", n=270_000)
    comparable = score.astype("f4") if score.dtype == "f2" else score
    thresholds, rank = np.unique(comparable, return_inverse=True)
    for w in (None, weight):
        rows = np.ones(len(y)) if w is None else w
        up, across = (np.bincount(rank, rows * (y == label))[::-1] for label in (1, 0))
        seen = up + across > 0
        counts = tpfp.evaluate(y, score, sample_weight=w)
        np.testing.assert_array_equal(counts.thresholds, thresholds[::-1][seen])
        np.testing.assert_array_equal(counts.tp, up.cumsum()[seen])
        np.testing.assert_array_equal(counts.fp, across.cumsum()[seen])
        auc = (across * (up.cumsum() - up / 2)).sum() / up.sum() / across.sum()
        assert tpfp.roc_auc_score(y, score, sample_weight=w) == close(auc)
    assert tpfp.average_precision_score(y, score) == tpfp.evaluate(y, score).average_precision()


@pytest.mark.usefixtures("every_path")
@pytest.mark.parametrize("n", [2, 3, 15, 16, 17, 33, 64, 65])
def test_short_inputs(n):
    for seed, scores in enumerate(TYPICAL):
        y, score, _ = sample(scores, n=n, seed=seed)
        assert tpfp.roc_auc_score(y, score) == float(oracle.roc_auc(y, score))


@pytest.mark.parametrize(
    ("path", "kind"), [("hashed", Points), ("many buckets", Partition), ("few buckets", Partition)]
)
def test_the_forced_paths_are_taken(use_path, path, kind):
    use_path(path)
    y, score, _ = sample("edges of f4")
    assert isinstance(engine._route(Rows(y == 1, score, None)), kind)


def test_too_many_rows_for_int64_sums_go_through_the_table(use_path, monkeypatch):
    use_path("many buckets")
    y, score, _ = sample("logits", n=150)
    packed = summary(y, score)
    monkeypatch.setattr(from_buckets, "MAX_ROWS", 0)
    monkeypatch.delattr(from_buckets, "count_buckets")
    assert summary(y, score) == packed


def summary(y, score):
    counts = tpfp.evaluate(y, score)
    areas = tpfp.roc_auc_score(y, score), tpfp.average_precision_score(y, score)
    return counts.tp.tobytes(), counts.fp.tobytes(), counts.break_even(), *areas


@pytest.mark.parametrize("scores", TYPICAL)
def test_order_path_and_threads_never_change_a_bit(use_path, scores):
    y, score, _ = sample(scores, n=3000)
    rng, first = np.random.default_rng(1), summary(y, score)
    for path in PATHS:
        for thread_count in (1, 2, 7):
            use_path(path, thread_count)
            order = rng.permutation(len(y))
            assert summary(y[order], score[order]) == first


@pytest.mark.usefixtures("every_path")
def test_monotone_transforms_change_nothing():
    y, score, _ = sample("rounded", n=400)
    for transformed in (np.exp(score), score**3 - 7, (score * 10).round().astype("i2")):
        assert summary(y, transformed) == summary(y, score)


@pytest.mark.usefixtures("every_path")
@pytest.mark.parametrize("scores", TYPICAL)
def test_whole_weights_are_repeated_rows(scores):
    y, score, weight = sample(scores, "whole with zeros", n=200)
    weighted = tpfp.evaluate(y, score, sample_weight=weight)
    repeated = tpfp.evaluate(y.repeat(weight), score.repeat(weight))
    assert weighted == repeated
    for metric in ("roc_auc", "average_precision", "pr_auc", "break_even"):
        assert getattr(weighted, metric)() == close(getattr(repeated, metric)())


@pytest.mark.parametrize("scores", ["smooth", "constant"])
def test_long_weighted_sums_do_not_drift(scores):
    y, score, _ = sample(scores, n=1_000_000)
    weight = np.full(len(y), 0.1)  # adding this up plainly is off by 1e-11
    counts, plain = tpfp.evaluate(y, score, sample_weight=weight), tpfp.evaluate(y, score)
    np.testing.assert_allclose(counts.fp, plain.fp * 0.1, rtol=1e-14)
    assert tpfp.roc_auc_score(y, score, sample_weight=weight) == close(plain.roc_auc())
    assert tpfp.confusion(y, y, sample_weight=weight).tn == close(plain.fp[-1] * 0.1)


def neighbours(start, keys, rows, seed=0):
    """Return labels, and scores among the `keys` floats that follow `start`."""
    rng, bits = np.random.default_rng(seed), np.array(start).view(f"i{start.itemsize}")
    return rng.integers(0, 2, rows), (bits + rng.integers(0, keys, rows, bits.dtype)).view(
        start.dtype
    )


@pytest.mark.parametrize("scale", [None, 1, 1e-200, 1e200])
@pytest.mark.parametrize("start", [np.float32(0.5), np.float32(-3), np.float64(0), np.float16(1)])
def test_dense_buckets_are_tallied_exactly(use_path, start, scale):
    use_path("few buckets")
    y, score = neighbours(start, 90, 200)
    weight = scale and np.random.default_rng(1).random(len(y)) * scale
    expected = float(oracle.roc_auc(y, score, weight))
    assert tpfp.roc_auc_score(y, score, sample_weight=weight) == close(expected)


@pytest.mark.parametrize("slots", [2, 254, 256, 2050, 5000])
def test_a_weighted_histogram_of_any_number_of_tiles(slots):
    rng, lows = np.random.default_rng(slots), np.array([0, slots // 2])
    offsets, weights = rng.integers(0, slots, 600), rng.random(600)
    parts = Partition(np.zeros(0, np.int32), None, lows, *[None] * 4)
    words, y = word_of(0, False, parts.words) + offsets, offsets % 2 == 1
    auc = float(oracle.roc_auc(y, -(offsets // 2), weights))
    found = from_buckets.weigh_dense(parts, 0, words, weights, np.full(8000, np.nan))
    assert found == close([weights[y].sum(), weights[~y].sum(), auc, 1 - auc])


@pytest.mark.parametrize("few", [1, 3, 40, 2000])
def test_a_batch_merges_into_a_long_table(few):
    rng = np.random.default_rng(few)
    y, score = rng.integers(0, 2, 2000 + few), rng.integers(0, 3000, 2000 + few) / 7
    parts = (tpfp.evaluate(y[at], score[at]) for at in (slice(2000), slice(2000, None)))
    assert next(parts) + next(parts) == tpfp.evaluate(y, score)


def test_a_long_tie_is_not_tallied_plainly():
    lows, words = np.array([0, 1000]), np.zeros(20_000, np.int32)
    parts, scratch = Partition(words, None, lows, *[None] * 4), np.empty(8000)
    first, weights = word_of(0, False, words), np.full(len(words), 0.1)
    spread = from_buckets.weigh_dense(
        parts, 0, first + np.arange(len(words)) % 2000, weights, scratch
    )
    assert spread == close([1000, 1000, 0.5, 0.5])
    assert (
        from_buckets.weigh_dense(parts, 0, first + words, weights, scratch)
        == from_buckets.NO_CONCORDANCE
    )


@pytest.mark.usefixtures("every_path")
def test_weightless_rows_are_absent_whatever_they_hold():
    y, score, weight = sample("smooth", "whole with zeros", n=150)
    kept = weight > 0
    counts = tpfp.evaluate(y[kept], score[kept], sample_weight=weight[kept])
    for labels in (y, np.where(kept, y, 7)):
        rows = labels, np.where(kept, score, np.nan)
        assert tpfp.evaluate(*rows, sample_weight=weight) == counts
        assert tpfp.measure(*rows, "roc_auc", sample_weight=weight) == close(counts.roc_auc())
    with pytest.warns(tpfp.UndefinedMetricWarning):
        assert np.isnan(tpfp.roc_auc_score(y, score, sample_weight=y))


@pytest.mark.usefixtures("every_path")
@pytest.mark.parametrize("seed", range(10))
def test_perfect_rankings_reach_the_ends_exactly(seed):
    y, noise, weight = sample("smooth", "uniform", seed=seed)
    assert tpfp.roc_auc_score(y, y + noise, sample_weight=weight) == 1
    assert tpfp.roc_auc_score(y, noise - y, sample_weight=weight) == 0
    assert tpfp.roc_auc_score(y, y + noise, sample_weight=weight, max_fpr=0.3) == 1
    counts = tpfp.evaluate(y, y + noise, sample_weight=weight)
    for value in (counts.average_precision(), counts.pr_auc(), counts.break_even()):
        assert 1 - 1e-15 <= value <= 1


@pytest.mark.usefixtures("every_path")
@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_signed_zeros_share_the_threshold_zero(dtype):
    counts = tpfp.evaluate([1, 0] * 20, np.array([0.0, -0.0] * 20, dtype))
    assert counts.thresholds.tobytes() == np.zeros(1, dtype).tobytes()
    assert counts.roc_auc() == 0.5


@pytest.mark.usefixtures("every_path")
@pytest.mark.parametrize("weight", [None, np.full(40, 0.5)])
def test_one_class_is_undefined_on_every_path(weight):
    with pytest.warns(tpfp.UndefinedMetricWarning, match="one class"):
        assert np.isnan(tpfp.roc_auc_score(np.ones(40), np.arange(40.0), sample_weight=weight))
    with pytest.warns(tpfp.UndefinedMetricWarning, match="no positive"):
        assert tpfp.average_precision_score(np.zeros(40), np.arange(40), sample_weight=weight) == 0
