"""Rare classes, heavy rows, few clusters and continuous targets, through every call."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit, softmax

import tpfp
from tests.table.cases import near, quietly

RNG = np.random.default_rng(7)
ROWS = 1200
Y = (RNG.random(ROWS) < 0.3).astype(int)
GOOD, POOR = (expit(signal * Y - 1.5 + RNG.standard_normal(ROWS)) for signal in (2, 0.7))
SLICE = np.arange(ROWS) % 2

AMOUNT = RNG.gamma(2, 1, ROWS)
CLOSE, FAR = (AMOUNT + RNG.normal(0, noise, ROWS) for noise in (0.5, 1))
ANIMAL = RNG.choice(["cat", "dog", "fox"], ROWS)
HOT = ANIMAL[:, None] == ["cat", "dog", "fox"]
SURE, UNSURE = (softmax(signal * HOT + RNG.normal(size=HOT.shape), axis=1) for signal in (2, 0.7))

OF_SCORES = "eer", "gini", "fpr_at_recall@0.9", "precision_at_recall@0.9"
OF_CLASSES = "f1/cat", "roc_auc/dog", "eer/fox"
CASES = {
    **dict.fromkeys(OF_SCORES, (Y, GOOD, POOR, {})),
    **dict.fromkeys(OF_CLASSES, (ANIMAL, SURE, UNSURE, {})),
    **dict.fromkeys(("mae", "mse", "rmse", "r2"), (AMOUNT, CLOSE, FAR, {})),
    "quadratic_kappa": (HOT.argmax(axis=1), SURE, UNSURE, {}),
    "dice_macro": (ANIMAL, SURE, UNSURE, {"exclude_classes": ["cat"]}),
    "mean": (None, CLOSE + 0.3, FAR, {}),
    "mean_loss": (None, CLOSE, FAR + 0.3, {}),
}
DESIGNS = {
    "plain": {},
    "weights": {"sample_weight": RNG.uniform(0.5, 2, ROWS)},
    "clusters": {"cluster": np.arange(ROWS) // 6},
}


@pytest.mark.parametrize("design", DESIGNS.values(), ids=DESIGNS)
@pytest.mark.parametrize("metric", CASES)
def test_every_call_tells_the_better_model_without_a_warning(metric, design):
    y, good, poor, options = CASES[metric]
    value = tpfp.measure(y, good, metric, sample_weight=design.get("sample_weight"), **options)
    options = options | design
    estimate = tpfp.interval(y, good, metric=metric, **options)
    assert estimate.low < estimate.value == near(value)
    assert estimate.high > value
    assert tpfp.compare(y, good, poor, metric=metric, **options).p_value < 1e-3
    board = tpfp.leaderboard(y, {"poor": poor, "good": good}, metric=metric, **options)
    assert board.model.tolist() == ["good", "poor"]
    groups = tpfp.by_group(y, good, SLICE, metrics=metric, level=0.95, **options).to_dict()
    widths = groups[f"{metric}_high"] - groups[f"{metric}_low"]
    assert widths == pytest.approx(2**0.5 * (estimate.high - estimate.low), rel=0.5)
    assert tpfp.check(y, poor, good, metrics=metric, by=SLICE, **options).failed.all()


@pytest.mark.parametrize("metric", ["mae", "rmse", "r2"])
def test_a_target_of_whole_numbers_is_not_taken_for_classes(metric):
    counts = (np.arange(ROWS) < 3) * 1
    found = quietly(tpfp.interval, counts, GOOD, metric=metric)
    shifted = quietly(tpfp.interval, counts + 0.5, GOOD + 0.5, metric=metric)
    assert (found.low, found.high) == pytest.approx((shifted.low, shifted.high))


def test_each_class_gets_the_interval_of_its_own_name():
    table = tpfp.by_group(ANIMAL, SURE, 0 * Y, metrics="f1_per_class", level=0.95).to_dict()
    alone = tpfp.interval(ANIMAL == "dog", SURE.argmax(axis=1) == 1, metric="f1")
    assert [*table["f1/dog_low"], *table["f1/dog_high"]] == near([alone.low, alone.high])


def test_bins_that_no_row_falls_into_cost_nothing():
    """600 groups of a million bins each would be refused."""
    slices = np.arange(ROWS) // 2
    found = tpfp.by_group(Y, GOOD, slices, metrics="ece@1000000")["ece@1000000"]
    assert found == near(np.abs(Y - GOOD).reshape(-1, 2).mean(axis=1))


def test_a_few_large_clusters_can_fail_a_random_model():
    options = {"by": np.arange(ROWS) // 120, "cluster": np.arange(ROWS) % 6, "metrics": "roc_auc"}
    assert not tpfp.check(Y, RNG.permutation(GOOD), GOOD, **options).passed


def test_five_folds_show_a_clear_difference():
    board = quietly(tpfp.leaderboard, Y, {"good": GOOD, "poor": POOR}, query=np.arange(ROWS) % 5)
    assert board.p_value[1] < 0.01


@pytest.mark.parametrize(("score", "passed"), [(0.012, True), (0.5, False)])
def test_a_slice_without_positives_fails_only_what_one_positive_would_not_excuse(score, passed):
    small = np.arange(ROWS) < 100
    new, old = (np.where(small, own, GOOD) for own in (score, 0.01))
    gate = tpfp.check(Y * ~small, new, old, by=small, metrics="log_loss")
    assert gate.passed == passed


def test_one_heavy_row_is_one_observation():
    weights = np.r_[1e6, np.ones(ROWS - 1)]
    new = np.r_[1 - Y[0], Y[1:]]
    assert tpfp.check(Y, new, Y, metrics="accuracy", sample_weight=weights).passed
    with pytest.warns(tpfp.UndefinedMetricWarning, match="given their uneven weight"):
        tpfp.interval(Y, GOOD, metric="log_loss", sample_weight=weights)


def test_compare_and_check_give_one_interval():
    for method in ("delong", "delta"):
        pair = tpfp.compare(Y, GOOD, POOR, method=method)
        gate = tpfp.check(Y, GOOD, POOR, metrics="roc_auc", method=method)
        assert (gate.low[0], gate.high[0]) == near((pair.low, pair.high))


def test_a_leaderboard_allows_for_picking_the_best():
    """Holm's correction alone calls one of 20 equal models worse in a quarter of the trials."""
    rng = np.random.default_rng(0)
    alarms = 0
    for _ in range(60):
        scores = dict(enumerate(rng.standard_normal((20, 50))))
        alarms += np.nanmin(tpfp.leaderboard(None, scores, metric="mean").p_value) < 0.05
    assert alarms <= stats.binom.isf(0.01, 60, 0.05)
    board = tpfp.leaderboard(None, scores | {0: scores[0] - 1}, metric="mean")
    assert board.p_value[-1] < 0.05


@pytest.mark.parametrize("metric", ["mse", "rmse"])
@pytest.mark.parametrize("named", [{}, {"method": "bootstrap", "n_resamples": 50, "rng": 0}])
def test_the_units_of_a_continuous_target_change_no_verdict(metric, named):
    usual, tiny = (
        tpfp.check(AMOUNT * unit, FAR * unit, CLOSE * unit, metrics=metric, **named)
        for unit in (1, 1e-14)
    )
    assert not tiny.passed
    assert tiny.p_value == pytest.approx(usual.p_value, rel=1e-6, abs=0)
    assert tiny.high / tiny.old == pytest.approx(usual.high / usual.old)


def test_the_ends_of_an_interval_print_apart():
    values = 1e5 + AMOUNT
    estimate = tpfp.interval(None, values, metric="mean")
    ends = f"{estimate.low:.7g}", f"{estimate.high:.7g}"
    assert repr(estimate).endswith("low={}, high={})".format(*ends))
    groups = tpfp.by_group(None, values, 0 * Y, metrics="mean", level=0.95)
    assert tuple(repr(groups).split()[-2:]) == ends
    board = tpfp.leaderboard(None, {"only": values}, metric="mean")
    assert tuple(repr(board).split()[-4:-2]) == ends
