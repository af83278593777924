"""Continuous targets, and the mean of any value of a row, against exact fractions."""

import math
import pickle
from fractions import Fraction

import numpy as np
import pytest

import tpfp
from tests.table.oracle import mean

NAMES = ["mae", "mse", "rmse", "r2", "mean", "mean_loss"]


def exact(y, predicted, weights=None):
    y, predicted = ([*map(Fraction, values.tolist())] for values in (y, predicted))
    w = [1] * len(y) if weights is None else [*map(Fraction, weights.tolist())]
    errors, centre = [a - b for a, b in zip(y, predicted, strict=True)], mean(y, w)
    mse = mean([error**2 for error in errors], w)
    r2 = 1 - mse / mean([(value - centre) ** 2 for value in y], w)
    values = mean([*map(abs, errors)], w), mse, math.sqrt(mse), r2, *[mean(predicted, w)] * 2
    return pytest.approx(dict(zip(NAMES, map(float, values), strict=True)), rel=1e-11)


def drawn(offset, dtype="f8", rows=90):
    rng = np.random.default_rng(0)
    y = offset + 5 * rng.standard_normal(rows)
    return (
        y.astype(dtype),
        (y + 2 * rng.standard_normal(rows)).astype(dtype),
        rng.lognormal(0, 3, rows),
    )


@pytest.mark.parametrize(
    ("offset", "dtype"), [(0, "f8"), (-1e12, "f8"), (1e5, "f4"), (1e9, "i8"), (100, "u1")]
)
@pytest.mark.parametrize("weighted", [False, True])
def test_whole_streamed_and_by_group(offset, dtype, weighted):
    y, predicted, w = drawn(offset, dtype)

    def weights(rows=slice(None)):
        return w[rows] if weighted else None

    expected = exact(y, predicted, weights())
    assert tpfp.measure(y, predicted, NAMES, sample_weight=weights()) == expected
    total = tpfp.MetricSet(NAMES)
    for rows in np.split(np.argsort(y), [1, 2, 30]):
        part = tpfp.MetricSet(NAMES)
        part.update(y[rows], predicted[rows], sample_weight=weights(rows))
        total.merge(pickle.loads(pickle.dumps(part)))
    assert total.result() == expected
    group = np.arange(len(y)) % 3
    groups = tpfp.by_group(y, predicted, group, metrics=NAMES, sample_weight=weights())
    rows = group == 1
    assert {name: groups[name][1] for name in NAMES} == exact(
        y[rows], predicted[rows], weights(rows)
    )


def test_groups_far_apart_keep_their_own_precision():
    y, predicted, _ = drawn(0)
    group = np.arange(len(y)) % 2
    y, predicted = y + 1e12 * group, predicted + 1e12 * group
    alone = [tpfp.measure(y[group == g], predicted[group == g], "r2") for g in (0, 1)]
    assert tpfp.by_group(y, predicted, group, metrics="r2")["r2"] == pytest.approx(alone, rel=1e-11)


def test_r2_of_a_constant_target_is_undefined():
    with pytest.warns(tpfp.UndefinedMetricWarning, match="constant"):
        assert math.isnan(tpfp.measure([0.1] * 7, np.arange(7.0), "r2"))


def test_a_mean_needs_no_labels():
    values = np.array([[1.0, -2.0], [4.0, np.nan]])
    assert tpfp.measure(None, values, "mean", nan_policy="omit") == 1
    assert tpfp.measure(None, [True, False], "mean_loss", sample_weight=[3, 1]) == 0.75
    assert tpfp.measure(None, [1, 2, 6], "mean", query=[0, 0, 1]) == 3.75
    assert tpfp.measure(None, [0.2, 0.7, 0.9, 0.1], "positive_rate") == 0.5
    metrics = tpfp.MetricSet(["mean", "positive_rate"])
    for _ in range(2):
        metrics.update(None, [0.25, 1.0])
        metrics = pickle.loads(pickle.dumps(metrics))
    assert metrics.result() == {"mean": 0.625, "positive_rate": 0.5}


def test_a_staged_stream_keeps_the_targets_own_values():
    y, p = np.array([-1, 1, 1, -1]), np.array([0.5, 0.25, 1.0, 0.0])
    metrics = tpfp.MetricSet(["roc_auc", "mae"])
    for _ in range(3):
        metrics.update(y, p)
    assert metrics.result() == tpfp.measure(y, p, ["roc_auc", "mae"])


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((None, [0.5], "mae"), {}, "needs true labels"),
        ((None, [0.5], ["mean", "roc_auc"]), {}, "roc_auc needs true labels"),
        ((None, [[0.5, 0.5]], "positive_rate"), {}, "Without y_true"),
        ((None, [0.5], "mean"), {"ignore_index": 0}, "needs true labels"),
        ((None, 0.5, "mean"), {}, "single value"),
        ((None, [1, -math.inf], "mean"), {}, "-inf"),
        ((None, ["a"], "mean"), {}, "text"),
        (([1e200], [0.5], "mse"), {}, "y_true holds"),
        (([0, 1], np.eye(2), "mse"), {}, "one score"),
    ],
)
def test_what_cannot_be_averaged_is_refused(arguments, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        tpfp.measure(*arguments, **options)
