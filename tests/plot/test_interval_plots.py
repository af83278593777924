from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure

import tpfp
import tpfp.plot
from tests.table.cases import quietly
from tpfp.plot._intervals import changes

RNG = np.random.default_rng(0)
Y = RNG.random(8000) < 0.4
GOOD, POOR = (1 / (1 + np.exp(-skill * (Y - 0.5) - RNG.normal(size=len(Y)))) for skill in (2, 1))


def drawn(ax):
    """Return each line's value and the ends of its interval."""
    dots = [line for line in ax.lines if line.get_marker() != "None"]
    bars = [line for line in ax.lines if line.get_alpha()]
    order = np.concatenate([line.get_ydata() for line in dots]).argsort()
    ends = np.concatenate([line.get_xdata() for line in bars]).reshape(-1, 3)[order]
    return np.concatenate([line.get_xdata() for line in dots])[order], ends[:, 0], ends[:, 1]


def names(ax):
    ax.figure.draw_without_rendering()
    boxes = [name.get_window_extent() for name in ax.get_yticklabels()]
    assert not any(one.overlaps(other) for one, other in pairwise(boxes))
    return [name.get_text() for name in ax.get_yticklabels()]


@pytest.mark.parametrize(("metric", "sign"), [("recall", -1), ("log_loss", 1)])
def test_groups_come_best_first(metric, sign):
    keys = {"$hop": np.resize(["$a$", "_b", "c" * 99], len(Y)), "day": np.arange(len(Y)) % 2}
    groups = tpfp.by_group(Y, GOOD, keys, metrics=["recall", "log_loss"], level=0.9)
    ax, table = tpfp.plot.groups(groups, metric=metric, ax=Figure().subplots()), groups.to_dict()
    order = np.argsort(sign * table[metric])
    np.testing.assert_equal(drawn(ax), [table[metric + s][order] for s in ("", "_low", "_high")])
    assert names(ax)[order.argsort()[0]] == "$a$, 0"
    assert max(map(len, names(ax))) == 48
    assert (ax.get_xlabel(), ax.get_ylabel()) == (f"{metric}, with 90% intervals", "$hop, day")


def test_200_groups_stay_readable():
    groups = tpfp.by_group(Y, GOOD, np.arange(len(Y)) % 200)
    worst_first = groups.labels[groups.roc_auc().argsort()].astype(str).tolist()
    pyplot.switch_backend("agg")
    ax = tpfp.plot.groups(groups)
    assert sorted(names(ax)) == sorted(worst_first)
    pyplot.close(ax.figure)
    small = tpfp.plot.groups(groups, ax=Figure().subplots(2)[0])
    assert (names(small)[-1], len(drawn(small)[0])) == (worst_first[0], 200)


DAYS = pd.Series(pd.date_range("2026-02-20", periods=12).as_unit("ns")[np.arange(len(Y)) % 12])


@pytest.mark.parametrize(
    ("key", "first"),
    [
        (DAYS, "2026-02-20"),
        (DAYS + pd.Timedelta("90min"), "2026-02-20T01:30"),
        (DAYS.dt.date, "2026-02-20"),
        (DAYS.dt.strftime("%Y-%m-%d"), "2026-02-20"),
        (DAYS.dt.tz_localize("UTC"), "2026-02-20 00:00:00+00:00"),
        (DAYS.dt.to_period("D"), "2026-02-20"),
        ({"day": DAYS, "shop": ["a"] * len(Y)}, "2026-02-20, a"),
        (tpfp.bands(np.arange(len(Y)) % 12, 12), "[0]"),
    ],
    ids=range(8),
)
def test_dates_and_bands_keep_their_order(key, first):
    groups = tpfp.by_group(Y, GOOD, key)
    expected = [tpfp.roc_auc_score(Y[day::12], GOOD[day::12]) for day in range(12)]
    ax = tpfp.plot.groups(groups, ax=Figure().subplots())
    assert (names(ax)[0], drawn(ax)[0].tolist()) == (first, pytest.approx(expected))
    ax = tpfp.plot.groups(groups, order="value", ax=Figure().subplots())
    assert drawn(ax)[0] == pytest.approx(sorted(expected, reverse=True))


def test_other_keys_keep_their_order_if_asked():
    groups = tpfp.by_group(Y, GOOD, np.arange(len(Y)) % 12)
    ax = tpfp.plot.groups(groups, order="label", ax=Figure().subplots())
    assert names(ax) == [*map(str, range(12))]


def test_a_narrow_figure_folds_long_names():
    shops = np.resize(["the shop at the corner of the high street", "x" * 99], len(Y))
    figure = Figure((3.9, 3), layout="constrained")
    ax = tpfp.plot.groups(tpfp.by_group(Y, GOOD, shops), order="label", ax=figure.subplots())
    assert names(ax)[0] == "the shop at the corner\nof the high street"
    assert ax.get_position().width > 0.4


def test_an_undefined_group_is_named_last():
    groups = tpfp.by_group([1, 1, 0, 1], [1, 2, 3, 4], list("aabb"))
    assert names(tpfp.plot.groups(groups, ax=Figure().subplots())) == ["b", "a (nan)"]


def test_a_leaderboard_marks_the_models_that_are_behind():
    board = tpfp.leaderboard(Y, {"poor": POOR, "good": GOOD, "twin": GOOD})
    ax = tpfp.plot.leaderboard(board, ax=Figure().subplots())
    np.testing.assert_equal(drawn(ax), (board.value, board.low, board.high))
    assert names(ax) == ["good", "twin", "poor"]
    assert [list(dots.get_ydata()) for dots in ax.get_legend_handles_labels()[0]] == [[0, 1], [2]]


def test_a_gate_shows_every_change():
    shop = np.where(np.arange(len(Y)) % 2, "a", "b")
    gate = quietly(tpfp.check, Y, np.where(shop == "a", POOR, GOOD), GOOD, by={"shop": shop})
    ax = changes(gate, ax=Figure().subplots())
    np.testing.assert_equal(drawn(ax), (gate.difference, gate.low, gate.high))
    assert names(ax)[-1] == "shop=b, n=4,000"
    assert ax.get_legend_handles_labels()[1] == ["failed", "no worse"]


def test_bad_arguments():
    with pytest.raises(TypeError, match=r"result of tpfp\.by_group, not a dict"):
        tpfp.plot.groups({})
    with pytest.raises(TypeError, match=r"result of tpfp\.leaderboard"):
        tpfp.plot.leaderboard(tpfp.interval(Y, GOOD))
    with pytest.raises(ValueError, match="metric must be one of 'roc_auc'"):
        tpfp.plot.groups(tpfp.by_group(Y, GOOD, Y * 0), metric="f1")
