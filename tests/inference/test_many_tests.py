"""The leaderboard, slices with intervals and the gate, against single calls and Holm's rule."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import tpfp
from tests.table.cases import near, quietly

RNG = np.random.default_rng(6)
ROWS = 3000
Y, NOISE = RNG.random(ROWS) < 0.3, RNG.normal(0, 1, (4, ROWS))
LAND, DEVICE = RNG.choice(["DE", "FR", "US"], ROWS), RNG.integers(0, 2, ROWS)


def model(separation, noise=0):
    return 1 / (1 + np.exp(1.5 - separation * Y - NOISE[0] - NOISE[noise] / 4))


def holm(p_values):
    ranked = sorted(p_values)
    steps = [(len(ranked) - rank) * p for rank, p in enumerate(ranked)]
    return [min(1, max(steps[: ranked.index(p) + 1])) for p in p_values]


@pytest.mark.parametrize("metric", ["roc_auc", "log_loss", "accuracy", "f1"])
def test_a_leaderboard_is_each_model_against_the_best(metric):
    models = {"fair": model(1.4, 1), "poor": model(0.8, 2), "good": model(1.5, 3)}
    board = tpfp.leaderboard(Y, pd.DataFrame(models), metric=metric)
    assert board.model.tolist() == ["good", "fair", "poor"]
    for name, *found in zip(board.model, board.value, board.low, board.high, strict=True):
        alone = tpfp.interval(Y, models[name], metric=metric)
        assert found == near([alone.value, alone.low, alone.high])
    tests = [
        tpfp.compare(Y, models[name], models["good"], metric=metric) for name in board.model[1:]
    ]
    assert board.difference == near([0, *(test.difference for test in tests)])
    assert board.difference_low[1:] == near([test.low for test in tests])
    assert board.p_value == near([np.nan, *holm([test.p_value for test in tests])])
    assert [line.split()[0] for line in repr(board).splitlines()[2:]] == ["good", "fair", "poor"]


def test_an_undefined_model_comes_last_and_spoils_no_other():
    models = {"silent": 0 * model(1), "poor": model(0.5), "good": model(2)}
    with pytest.warns(tpfp.UndefinedMetricWarning, match="never predicted"):
        board = tpfp.leaderboard(Y, models, metric="precision")
    values = [tpfp.measure(Y, models[name], "precision") for name in ("good", "poor")]
    assert board.model.tolist() == ["good", "poor", "silent"]
    assert board.value == near([*values, np.nan])
    assert board.p_value[1] < 0.01
    change = quietly(tpfp.compare, Y, models["good"], models["silent"], metric="precision")
    assert (change.value_a, change.value_b, change.p_value) == near((values[0], np.nan, np.nan))


def test_ranking_models_needs_names_and_a_direction():
    with pytest.raises(TypeError, match="dict or a frame"):
        tpfp.leaderboard(Y, [model(1), model(2)])
    with pytest.raises(ValueError, match="positive_rate"):
        tpfp.leaderboard(Y, {"a": model(1), "b": model(2)}, metric="positive_rate")


@pytest.mark.parametrize("metric", ["roc_auc", "recall", "f1", "log_loss"])
def test_each_combination_of_keys_gets_the_interval_it_would_alone(metric):
    score = model(1.5)
    groups = tpfp.by_group(Y, score, {"land": LAND, "device": DEVICE}, metrics=metric, level=0.9)
    table = pd.DataFrame(groups.to_dict())
    assert len(table) == 6
    for row in table.to_dict("records"):
        own = (row["land"] == LAND) & (row["device"] == DEVICE)
        alone = tpfp.interval(Y[own], score[own], metric=metric, level=0.9)
        found = [row[metric + end] for end in ("", "_low", "_high")]
        assert (row["rows"], found) == (own.sum(), near([alone.value, alone.low, alone.high]))
    assert groups.gap(metric) == np.ptp(table[metric])


def test_small_groups_warn_of_their_intervals():
    with pytest.warns(tpfp.UndefinedMetricWarning, match=r"groups \[True\]"):
        tpfp.by_group(Y, model(1), np.arange(ROWS) < 8, metrics="accuracy", level=0.95)


def test_the_gate_tests_one_side_of_each_slice_and_corrects():
    old, new = model(1.5, 1) > 0.5, model(np.where(LAND == "FR", 0.8, 1.5), 2) > 0.5
    gate = tpfp.check(Y, new * 1, old * 1, metrics="accuracy", by={"land": LAND})
    rows = [
        label == LAND if key else slice(None)
        for key, label in zip(gate.key, gate.label, strict=True)
    ]
    pairs = [((new == Y)[at], (old == Y)[at]) for at in rows]
    exact = [stats.binomtest((a > b).sum(), (a != b).sum(), alternative="less") for a, b in pairs]
    assert gate.p_value == pytest.approx(holm([test.pvalue for test in exact]), rel=1e-9)
    assert gate.difference == near([a.mean() - b.mean() for a, b in pairs])
    assert (gate.passed, gate.label[0], gate.verdict[0]) == (False, "FR", "worse")
    assert tpfp.check(Y, new * 1, old * 1, metrics="accuracy", by=LAND, margin=0.2).passed


def test_the_gate_follows_each_metrics_direction():
    old = model(1.5)
    worse, better = tpfp.check(Y, old**4, old), tpfp.check(Y, old, old**4)
    assert worse.metric[worse.failed].tolist() == ["log_loss"]
    assert (better.passed, better.verdict[better.metric == "log_loss"]) == (True, "better")
    assert set(tpfp.check(Y, old, old, by=LAND).verdict) == {"no worse"}


@pytest.mark.parametrize("metric", ["average_precision", "ks"])
def test_a_clear_loss_fails_among_many_checks(metric):
    slices = np.where(np.arange(ROWS) < 600, 0, 1 + np.arange(ROWS) % 100)
    new, old = model(np.where(slices == 0, 0, 2)), model(2)
    gate = tpfp.check(Y, new, old, metrics=metric, by=slices, n_resamples=50)
    assert 0 in gate.label[gate.failed]


def test_an_undefined_slice_is_listed_but_an_undefined_whole_fails():
    gate = tpfp.check(Y, model(1), model(1), metrics="roc_auc", by=Y)
    assert (gate.passed, sorted(gate.verdict)) == (True, ["no worse", "undefined", "undefined"])
    gate = quietly(tpfp.check, Y & False, model(1), model(1), metrics="roc_auc")
    assert (gate.passed, gate.summary) == (
        False,
        "Failed 1 of 1 check: roc_auc overall is undefined.",
    )
