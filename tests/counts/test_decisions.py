import math
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest

import tpfp
from tests.inference import oracle
from tests.samples import SCORES, WEIGHTS, close, sample
from tpfp._table import search

Y, SCORE = [1, 1, 0, 1, 0, 0], [0.9, 0.8, 0.7, 0.6, 0.3, 0.2]
GOALS = {
    **{name: (name, {}, oracle.METRICS[name]) for name in ("f1", "youden", "accuracy")},
    **{name: (name, {}, oracle.METRICS[name]) for name in ("precision", "recall", "specificity")},
    "mcc": ("mcc", {}, lambda *counts: oracle.METRICS["mcc"](*counts) or 0),
    "f2": ("fbeta", {"beta": 2}, oracle.fbeta(2)),
    "f0.3": ("fbeta", {"beta": 0.3}, oracle.fbeta("0.3")),
}
LIMITS = [
    {},
    {"max_fpr": 0},
    {"max_fpr": 0.25},
    {"min_precision": 0},
    {"min_precision": 0.6},
    {"min_recall": 0.8},
    {"min_recall": 1},
    {"max_fpr": 0.6, "min_precision": 0.4, "min_recall": 0.2},
]


def outcomes(matrix):
    return matrix.tp, matrix.fp, matrix.fn, matrix.tn


def tied_samples(weights):
    """Small and coarse, so that optima tie and limits are met with nothing to spare."""
    for seed in range(25):
        rng = np.random.default_rng(seed)
        y = np.r_[0, 1, rng.random(rng.integers(1, 30)) < 0.5]
        score = rng.integers(0, 12, len(y)) + rng.integers(-2, 5) * y
        yield (
            y,
            score,
            np.full(len(y), 0.1) if weights == "tenths" else WEIGHTS[weights](rng, len(y)),
        )


@pytest.mark.parametrize("weights", ["unweighted", "tenths", "whole with zeros", "huge", "tiny"])
@pytest.mark.parametrize("stretch", [3, 128])
def test_best_matches_the_oracle(use_path, monkeypatch, stretch, weights):
    use_path("hashed" if stretch == 3 else "default")
    monkeypatch.setattr(search, "_BLOCK", stretch)
    for y, score, weight in tied_samples(weights):
        counts = tpfp.evaluate(y, score, sample_weight=weight)
        options = oracle.candidates(y, score, weight)
        for (metric, beta, formula), limits in ((g, x) for g in GOALS.values() for x in LIMITS):
            if (expected := oracle.best(options, formula, **limits)) is None:
                with pytest.raises(ValueError, match="No threshold"):
                    counts.best(metric, **beta, **limits)
                continue
            point = counts.best(metric, **beta, **limits)
            assert point.threshold == expected[1], (metric, limits)
            assert point.value == pytest.approx(oracle.as_float(metric, expected[0]), abs=1e-13)


@pytest.mark.parametrize("weights", WEIGHTS)
@pytest.mark.parametrize("goal", GOALS)
def test_best_holds_over_many_thresholds_and_any_weights(goal, weights):
    y, score, weight = sample("smooth", weights, n=150)
    (metric, beta, formula), score = GOALS[goal], score + y / 3
    value, _ = oracle.best(oracle.candidates(y, score, weight), formula)
    point = tpfp.evaluate(y, score, sample_weight=weight).best(metric, **beta)
    assert point.value == pytest.approx(oracle.as_float(metric, value), abs=2e-12)


@pytest.mark.parametrize("weights", ["unweighted", "tenths", "uniform", "huge"])
@pytest.mark.parametrize(
    "costs", [("1", "20"), ("0.1", "0.3"), ("1/3", "1"), ("0", "1"), ("5", "0")]
)
def test_cheapest_matches_the_oracle(costs, weights):
    on_fp, on_fn = map(Fraction, costs)
    for y, score, weight in tied_samples(weights):
        options = oracle.candidates(y, score, weight)
        saved, threshold = oracle.best(options, lambda tp, fp, fn, tn: -on_fp * fp - on_fn * fn)
        counts = tpfp.evaluate(y, score, sample_weight=weight)
        point = counts.cheapest(cost_fp=float(on_fp), cost_fn=float(on_fn))
        assert (point.threshold, point.value) == (threshold, close(-saved))


@pytest.mark.parametrize("scores", SCORES)
def test_the_threshold_reproduces_the_counts(scores):
    y, score, _ = sample(scores)
    y[score == score.max()] = 0
    y[score.argmin()] = 1
    counts, nothing = tpfp.evaluate(y, score), {"cost_fp": 1, "cost_fn": 0}
    for point in (counts.best("f1"), counts.best("youden"), counts.cheapest(**nothing)):
        assert outcomes(tpfp.confusion(y, score >= point.threshold)) == outcomes(point.confusion)
        assert counts.at(point.threshold) == point.confusion
    assert point.confusion.tp == point.confusion.fp == 0


@pytest.mark.parametrize(
    "score",
    [
        np.array([10**30 + 1, 10**30, 3], object),
        np.array([Decimal("0.3"), Decimal("0.2"), Decimal("0.1")], object),
        1 + np.finfo(np.longdouble).eps * np.longdouble([2, 1, 0]),
    ],
)
def test_thresholds_wider_than_float64_are_not_rounded(score):
    counts = tpfp.evaluate([1, 0, 0], score)
    point = counts.best("f1")
    assert (score >= point.threshold).tolist() == [True, False, False]
    assert counts.at(point.threshold) == point.confusion


def test_values_are_those_of_the_confusion_matrix():
    counts = tpfp.evaluate(*sample("smooth", n=500)[:2])
    for metric in ("f1", "mcc", "accuracy", "precision", "recall", "specificity"):
        point = counts.best(metric, min_recall=0.3, max_fpr=0.9)
        assert point.value == getattr(point.confusion, metric)()
        assert type(point.value) is type(point.threshold) is float


def test_optima_closer_than_floats_can_show_are_told_apart():
    def repeated(label, score, times):
        counts, total = tpfp.evaluate([label], [score]), 0
        for bit in range(times.bit_length()):
            total, counts = total + counts if times >> bit & 1 else total, counts + counts
        return total

    n = 10**9  # n / (2n + 1) is below (n + 1) / (2n + 3) by 1 / 4n²
    counts = repeated(1, 3, n) + repeated(0, 3, n + 1) + tpfp.evaluate([1, 0, 0], [2, 2, 1])
    assert counts.table()["precision"][0] == counts.table()["precision"][1]
    assert counts.best("precision").threshold == 2


def test_a_long_run_of_equal_optima_goes_to_its_first():
    rows = np.arange(300_000)
    assert tpfp.evaluate(rows % 2, rows).best("youden").threshold == rows[-1]
    separated = tpfp.evaluate(rows >= 150_000, rows)
    assert separated.best("recall").threshold == 150_000
    assert separated.best("precision").threshold == rows[-1]


def test_limits_that_nothing_meets_are_named():
    with pytest.raises(ValueError, match=r"max_fpr=0\.0 and min_recall=0\.9\. Loosen"):
        tpfp.evaluate(Y, SCORE).best("f1", max_fpr=0, min_recall=0.9)
    with pytest.raises(ValueError, match=r"min_precision=0\.9"):  # predicting nothing has none
        tpfp.evaluate([0, 1], [2, 1]).best("recall", min_precision=0.9)


def test_one_class():
    counts = tpfp.evaluate([0, 0], [0.2, 0.4])
    assert (counts.best("accuracy").threshold, counts.cheapest().value) == (math.inf, 0)
    for metric in ("youden", "mcc", "recall"):
        with pytest.raises(ValueError, match="only one class"):
            counts.best(metric)
    for undefined in (
        counts.ks,
        lambda: counts.partial_auc(tpr=(0, 1)),
        lambda: counts.gains(1).lift[0],
    ):
        with pytest.warns(tpfp.UndefinedMetricWarning):
            assert math.isnan(undefined())
    assert np.isnan(counts.table()["recall"]).all()


@pytest.mark.parametrize("weights", WEIGHTS)
@pytest.mark.parametrize("scores", ["smooth", "rounded", "constant", "bool"])
class TestAgainstTheOracle:
    @pytest.fixture
    def rows(self, use_path, scores, weights):
        use_path("hashed")
        return sample(scores, weights, n=40)

    @pytest.fixture
    def counts(self, rows):
        return tpfp.evaluate(*rows[:2], sample_weight=rows[2])

    def test_table(self, rows, counts):
        thresholds, cells = zip(*oracle.candidates(*rows)[1:], strict=True)
        table = counts.table()
        assert list(table) == ["thresholds", "tp", "fp", "fn", "tn", *oracle.METRICS]
        assert table["thresholds"].tolist() == list(thresholds)
        assert np.transpose([table[name] for name in ("tp", "fp", "fn", "tn")]) == close(cells)
        for name, formula in oracle.METRICS.items():
            expected = [oracle.as_float(name, formula(*cell)) for cell in cells]
            assert table[name] == pytest.approx(expected, rel=1e-12, abs=1e-15, nan_ok=True), name

    def test_ks(self, rows, counts):
        gaps = (abs(oracle.METRICS["youden"](*cell)) for _, cell in oracle.candidates(*rows))
        assert counts.ks() == pytest.approx(float(max(gaps)), abs=2e-12)

    def test_partial_auc(self, rows, counts):
        for axis in ("fpr", "tpr"):
            for span in ((0, 1), (0, 0.1), (0.9, 1), (0.25, 0.5), (0.301, 0.302)):
                for standardized in (False, True):
                    area = counts.partial_auc(**{axis: span}, standardized=standardized)
                    expected = oracle.partial_auc(*rows, axis, *span, standardized)
                    assert area == pytest.approx(float(expected), abs=1e-12)

    def test_top_and_gains(self, rows, counts):
        positives, total = counts.tp[-1], counts.tp[-1] + counts.fp[-1]
        gains = counts.gains(8)
        for step in range(9):
            k = total * step / 8
            expected = np.array(oracle.top(*rows, k), float)
            assert outcomes(counts.top(k)) == pytest.approx(expected, abs=1e-12 * total)
            if step:
                tp, fp = expected[:2]
                found = [column[step - 1] for column in gains.to_dict().values()]
                assert found == close([step / 8, tp, fp, tp / positives, tp / positives * 8 / step])


def test_top_keeps_whole_counts_whole():
    counts = tpfp.evaluate(Y, SCORE)
    assert repr(counts.top(3)) == "ConfusionMatrix(tp=2, fp=1, fn=1, tn=2)"
    assert (counts.top(0), counts.top(10**30)) == (counts.at(math.inf), counts.at(-math.inf))


def test_gains_split_rows_when_there_are_more_bins():
    gains = tpfp.evaluate([1, 0], [2, 1]).gains(4)
    assert (gains.capture.tolist(), gains.fp.tolist()) == ([0.5, 1, 1, 1], [0, 0, 0.5, 1])


@pytest.mark.parametrize(
    ("method", "options", "error", "message"),
    [
        ("best", {"metric": "auc"}, ValueError, "no metric 'auc'"),
        ("best", {"metric": "roc_auc"}, ValueError, "does not depend on a threshold"),
        ("best", {"metric": "positive_rate"}, ValueError, "no threshold is best"),
        ("best", {"metric": "fbeta"}, ValueError, "needs beta"),
        ("best", {"metric": "f1", "beta": 2}, ValueError, "no other metric"),
        ("best", {"metric": "fbeta", "beta": -1}, ValueError, "beta"),
        ("best", {"metric": "f1", "max_fpr": 5}, ValueError, "max_fpr"),
        ("best", {"metric": "f1", "min_recall": "0.5"}, TypeError, "min_recall"),
        ("cheapest", {"cost_fp": -1}, ValueError, "cost_fp"),
        ("cheapest", {"cost_fn": math.inf}, ValueError, "finite"),
        ("cheapest", {"cost_fp": 0, "cost_fn": 0}, ValueError, "both zero"),
        ("top", {"k": -1}, ValueError, "k must"),
        ("top", {"k": 0.1}, ValueError, "not a share"),
        ("gains", {"n": 0}, ValueError, "n must"),
        ("partial_auc", {}, ValueError, "one range"),
        ("partial_auc", {"fpr": (0, 1), "tpr": (0, 1)}, ValueError, "one range"),
        ("partial_auc", {"fpr": 0.1}, TypeError, "pair"),
        ("partial_auc", {"tpr": (1, 0.9)}, ValueError, "lower to a higher"),
        ("partial_auc", {"fpr": (0, 10)}, ValueError, "end of fpr"),
        ("partial_auc", {"fpr": (0, 1), "standardized": "yes"}, TypeError, "standardized"),
    ],
)
def test_bad_options(method, options, error, message):
    with pytest.raises(error, match=message):
        getattr(tpfp.evaluate(Y, SCORE), method)(**options)


@pytest.mark.parametrize(
    "name",
    [
        "iou",
        "kappa",
        "balanced_accuracy",
        "fbeta@2",
        "error_rate",
        "f1_macro",
        "precision_weighted",
    ],
)
@pytest.mark.filterwarnings("ignore::tpfp.UndefinedMetricWarning")
def test_the_best_threshold_of_any_metric_is_the_best_that_measure_finds(name):
    rng = np.random.default_rng(0)
    for share in (0.1, 0.5, 0.9):
        y = rng.random(400) < share
        scores = (y + rng.standard_normal(400)).round(2)
        values = [tpfp.measure(y, scores, name, threshold=cut) for cut in [*scores, np.inf]]
        point = tpfp.evaluate(y, scores).best(name)
        assert point.value == pytest.approx(
            (np.nanmin if name == "error_rate" else np.nanmax)(values)
        )
        assert tpfp.measure(y, scores, name, threshold=point.threshold) == pytest.approx(
            point.value
        )
