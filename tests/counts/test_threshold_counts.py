import numpy as np
import pytest

import tpfp
from tests import oracle
from tests.samples import WEIGHTS, close, sample

Y, SCORE = [1, 1, 0, 1, 0, 0], [0.5, 0.8, 0.3, 0.7, 0.6, 0.2]


def evaluate(y, score, weight):
    return tpfp.evaluate(y, score, sample_weight=weight)


def test_known_answer():
    counts = tpfp.evaluate(Y, SCORE)
    assert counts.thresholds.tolist() == [0.8, 0.7, 0.6, 0.5, 0.3, 0.2]
    assert (counts.tp.tolist(), counts.fp.tolist()) == ([1, 2, 2, 3, 3, 3], [0, 0, 1, 1, 2, 3])
    assert counts.roc_auc() == 8 / 9
    assert counts.average_precision() == 11 / 12
    assert counts.break_even() == 2 / 3
    assert counts.pr_auc() == close(1 - np.log(4 / 3) / 3)


@pytest.mark.parametrize("weights", WEIGHTS)
@pytest.mark.parametrize("scores", ["smooth", "rounded", "constant", "saturated", "bool"])
@pytest.mark.parametrize("path", ["default", "hashed"])
def test_interpolated_metrics_match_the_oracle(use_path, path, scores, weights):
    use_path(path)
    y, score, weight = rows = sample(scores, weights)
    counts = evaluate(*rows)
    assert counts.pr_auc() == pytest.approx(float(oracle.pr_auc(*rows)), abs=1e-13)
    assert counts.break_even() == pytest.approx(float(oracle.break_even(*rows)), abs=1e-13)
    for max_fpr in (1e-9, 0.1, 0.5, 0.999):
        area = tpfp.roc_auc_score(y, score, sample_weight=weight, max_fpr=max_fpr)
        assert area == close(oracle.partial_auc(*rows, max_fpr))


@pytest.mark.parametrize("weights", WEIGHTS)
def test_at_matches_the_oracle(weights):
    y, score, weight = sample("rounded", weights)
    counts = evaluate(y, score, weight)
    for threshold in (-np.inf, *np.unique(score), 0.05, np.inf):
        matrix = counts.at(threshold)
        expected = oracle.outcomes(y, score >= threshold, weight, 1)
        assert (matrix.tp, matrix.fp, matrix.fn, matrix.tn) == close(expected)


def test_at_rounds_neither_side():
    big = tpfp.evaluate([0, 1], np.array([2**62, 2**62 + 1]))
    assert (big.at(2**62 + 1).tp, big.at(2**62 + 1).fp) == (1, 0)
    assert big.at(float(2**62)).fp == big.at(-(10**400)).fp == 1
    single = tpfp.evaluate([1], np.float32([0.7]))  # a little under 0.7
    assert (single.at(0.7).tp, single.at(np.float32(0.7)).tp) == (0, 1)


@pytest.mark.parametrize(("threshold", "error"), [(np.nan, ValueError), ("0.5", TypeError)])
def test_at_needs_a_number(threshold, error):
    with pytest.raises(error, match="threshold"):
        tpfp.evaluate(Y, SCORE).at(threshold)


@pytest.mark.parametrize("scores", ["smooth", "rounded", "edges of f2", "edges of u8", "bool"])
def test_batches_add_up_to_the_whole(scores):
    y, score, weight = sample(scores, "mixed sizes", n=200)
    batches = np.array_split(np.random.default_rng(0).permutation(200), [1, 50, 120])
    whole, added = tpfp.evaluate(y, score), sum(tpfp.evaluate(y[b], score[b]) for b in batches)
    assert added == whole
    assert (added.average_precision(), added.pr_auc()) == (
        whole.average_precision(),
        whole.pr_auc(),
    )
    whole, added = (
        evaluate(y, score, weight),
        sum(evaluate(y[b], score[b], weight[b]) for b in batches),
    )
    assert added.tp == close(whole.tp)
    assert added.at(0).tn == close(whole.at(0).tn)


def test_adding_other_dtypes_merges_only_equal_scores():
    ints = tpfp.evaluate([1, 0], np.array([2**53 + 1, 1]))
    floats = tpfp.evaluate([0, 1], np.array([2.0**53, 1.0]), sample_weight=[2, 2])
    unsigned = tpfp.evaluate([1], np.array([2**64 - 1], "u8"))
    total = ints + floats + unsigned
    assert total.thresholds.tolist() == [2**64 - 1, 2**53 + 1, 2**53, 1]
    assert (total.tp.tolist(), total.fp.tolist()) == ([1, 2, 2, 4], [0, 0, 2, 3])


def test_curves_keep_big_integer_thresholds():
    counts = tpfp.evaluate([1, 0], np.array([2**60 + 1, 2**60]))
    assert counts.roc_curve().thresholds.tolist() == [np.inf, 2**60 + 1, 2**60]
    assert counts.pr_curve().to_dict()["thresholds"].tolist() == [2**60, 2**60 + 1, np.inf]


def test_nothing_overflows_at_trillions_of_rows():
    y, score, _ = sample("rounded")
    small = huge = tpfp.evaluate(y, score)
    for _ in range(36):
        huge += huge
    assert huge.tp[-1] + huge.fp[-1] > 10**12
    assert huge.roc_auc() == small.roc_auc()
    for metric in ("average_precision", "pr_auc", "break_even"):
        assert getattr(huge, metric)() == close(getattr(small, metric)())
    assert huge.at(0).mcc() == small.at(0).mcc()
    better = tpfp.evaluate(y, score + y)
    assert better.dominates(huge)
    assert not huge.dominates(small)
    assert (huge + tpfp.evaluate([0], [-99])).dominates(huge, curve="roc")
    with pytest.raises(ValueError, match="add up"):
        [huge := huge + huge for _ in range(30)]


@pytest.mark.parametrize("curve", ["pr", "roc"])
@pytest.mark.parametrize("weighted", [False, True])
def test_dominance_matches_the_oracle(curve, weighted):
    rng, verdicts = np.random.default_rng(0), []

    def draw():
        y = np.r_[0, 1, rng.integers(0, 2, rng.integers(0, 6))]
        return y, rng.integers(0, 4, len(y)), rng.integers(1, 4, len(y)) if weighted else None

    for _ in range(400):
        first, second = draw(), draw()
        verdicts.append(oracle.dominates(first, second, curve))
        assert evaluate(*first).dominates(evaluate(*second), curve=curve) is verdicts[-1]
        assert not evaluate(*first).dominates(evaluate(*first), curve=curve)
    assert 50 < sum(verdicts) < 350


def test_dominance_refuses_what_it_cannot_compare():
    counts = tpfp.evaluate(Y, SCORE)
    with pytest.raises(ValueError, match="both classes"):
        counts.dominates(tpfp.evaluate([1], [0.5]), curve="roc")
    with pytest.raises(ValueError, match="curve"):
        counts.dominates(counts, curve="det")
    with pytest.raises(TypeError, match="evaluate"):
        counts.dominates(SCORE)


@pytest.mark.parametrize("metric", ["roc_auc", "average_precision", "pr_auc", "break_even"])
def test_metrics_without_positives_are_nan_and_warn_at_the_call(metric):
    with pytest.warns(tpfp.UndefinedMetricWarning) as caught:
        assert np.isnan(getattr(tpfp.evaluate([0, 0], [0.1, 0.2]), metric)())
    assert caught[0].filename == __file__


@pytest.mark.parametrize(("curve", "rate"), [("roc_curve", "tpr"), ("pr_curve", "recall")])
def test_curves_without_positives_are_nan(curve, rate):
    with pytest.warns(tpfp.UndefinedMetricWarning, match="no positive"):
        assert np.isnan(getattr(getattr(tpfp.evaluate([0, 0], [0.1, 0.2]), curve)(), rate)[0])
