"""`track`: what it measures, when it alerts, and what it refuses."""

import datetime
import pickle
from dataclasses import FrozenInstanceError

import numpy as np
import pandas as pd
import polars as pl
import pytest

import tpfp
from tests.table.cases import quietly
from tpfp._inference.tracking import series
from tpfp._inference.tracking.losses import Rules, bars_for, find_losses
from tpfp._kernels.changes import Estimates

LANDS = np.array(["de", "es", "fr", "it", "uk"])


class World:
    """Days of rows whose positives score higher by `skill`, until a test changes that."""

    def __init__(self, seed, days=40, rows=1000, rate=0.2):
        self.rng = rng = np.random.default_rng(seed)
        self.day = np.arange(days).repeat(rows)
        self.land = rng.choice(LANDS, len(self.day))
        self.phone = rng.random(len(self.day)) < 0.5
        self.y = rng.random(len(self.day)) < rate
        self.noise = rng.standard_normal(len(self.day))
        self.skill = np.full(len(self.day), 1.5)
        self.shift = np.zeros(len(self.day))

    @property
    def score(self):
        return 1 / (1 + np.exp(2.5 - 1.5 * (self.skill * self.y + self.noise) - self.shift))

    def track(self, y=None, last=None, sliced=False, metrics="roc_auc", **options):
        rows = self.day <= (np.inf if last is None else last)
        by = {"land": self.land[rows], "phone": self.phone[rows]} if sliced else None
        y = self.y if y is None else y
        return tpfp.track(
            y[rows], self.score[rows], self.day[rows], metrics=metrics, by=by, **options
        )


def found(history, *columns):
    return [*zip(*(history.alerts[name] for name in columns or ("slice", "since")), strict=True)]


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("metric", ["roc_auc", "f1", "log_loss", "ece", "ks", "positive_rate"])
def test_each_period_has_the_value_of_its_own_rows(metric, weighted, monkeypatch):
    monkeypatch.setattr(series, "_STRETCH_ROWS", 500)
    world = World(0, days=6, rows=200)
    order = world.rng.permutation(1200)
    y, score, day, phone = (a[order] for a in (world.y, world.score, world.day, world.phone))
    weight = world.rng.random(1200) if weighted else np.ones(1200)
    options = {"sample_weight": weight} if weighted else {}
    table = pd.DataFrame(tpfp.track(y, score, day, metrics=metric, by=phone, **options).to_dict())
    assert len(table) == 18
    for row in table.itertuples():
        own = (day == row.period) & (pd.isna(row.slice) or phone == (row.slice == "by=True"))
        expected = tpfp.measure(y[own], score[own], metric, sample_weight=weight[own])
        assert (row.value, row.rows) == (pytest.approx(expected), own.sum())
        assert row.low <= row.value <= row.high


@pytest.mark.parametrize("metric", ["f1_macro", "recall_per_class", "f1/owl", "accuracy", "mcc"])
def test_a_class_that_most_periods_lack(metric, monkeypatch):
    monkeypatch.setattr(series, "_STRETCH_ROWS", 50)
    rng = np.random.default_rng(0)
    y, predicted = rng.choice(["cat", "dog"], (2, 300))
    y[-9:], predicted[-5:] = "owl", "owl"
    day = np.arange(300) // 50
    history = tpfp.track(y, predicted, day, metrics=metric)
    groups = tpfp.by_group(y, predicted, day, metrics=metric)
    expected = [groups.to_dict()[name] for name in history.metric]
    np.testing.assert_allclose(history.value, expected)


def test_queries_clusters_and_class_scores():
    rng = np.random.default_rng(0)
    day, y, scores = np.arange(600) // 100, rng.integers(0, 3, 600), rng.normal(size=(600, 3))
    calls = [
        (scores, "log_loss", {"logits": True, "cluster": np.arange(600) % 40}),
        (scores[:, 0], "ndcg@3", {"query": np.arange(600) // 5}),
        (scores[:, 0], "rmse", {}),
    ]
    for score, metric, options in calls:
        history = tpfp.track(y, score, day, metrics=metric, **options)
        groups = quietly(tpfp.by_group, y, score, day, metrics=metric, level=0.95, **options)
        np.testing.assert_allclose(history.value[0], groups[metric])
        np.testing.assert_allclose(history.low[0], groups.to_dict()[f"{metric}_low"], rtol=0.05)


def test_one_alert_for_a_fault_in_a_slice_and_one_for_a_fault_in_all():
    for seed in range(4):
        world = World(seed)
        world.skill[(world.day >= 25) & (world.land == "it")] = 0
        history = world.track(sliced=True, metrics=None)
        assert found(history) == [("land=it", 25)]
        assert history.alerts["noticed"][0] <= 26
        assert {None, "phone=True"} < {*history.losses["slice"]}
        assert not history.passed
        world.skill[world.day >= 25] = 0.9
        assert found(world.track(sliced=True, metrics=None)) == [(None, 25)]


@pytest.mark.parametrize("later", [20, 30])
def test_two_causes_give_two_alerts(later):
    world = World(1)
    world.skill[(world.day >= 20) & (world.land == "it")] = -0.5
    world.skill[(world.day >= later) & (world.land == "fr")] = -0.5
    assert sorted(found(world.track(sliced=True))) == [("land=fr", later), ("land=it", 20)]


def test_a_collapse_is_news_while_a_smaller_loss_is_in_force():
    world = World(2)
    world.skill[world.day >= 15] = 1.0
    world.skill[world.day >= 30] = 0
    assert found(world.track()) == [(None, 15), (None, 30)]


def test_a_repair_ends_the_failure_and_a_relapse_starts_another():
    world = World(3)
    world.skill[((world.day >= 15) & (world.day < 20)) | (world.day >= 30)] = 0.3
    passed = [world.track(last=last, sliced=True).passed for last in (14, 15, 19, 20, 29, 30)]
    assert passed == [True, False, False, True, True, False]
    assert found(world.track(sliced=True), "since", "repaired") == [(15, 20), (30, None)]


def test_a_repair_of_the_ranking_leaves_a_loss_of_calibration_in_force():
    world = World(4)
    world.skill[(world.day >= 15) & (world.day < 20)] = -1.5
    world.shift[world.day >= 15] = 1.5
    history = world.track(metrics=["roc_auc", "log_loss"])
    assert not history.passed
    assert found(history, "metric", "repaired")[-1] == ("log_loss", None)


def test_a_gain_is_no_alert_but_losing_a_lasting_one_is():
    world = World(5, days=60)
    world.skill[world.day == 10] = 3
    world.skill[(world.day >= 20) & (world.day < 50)] = 2.5
    assert found(world.track()) == [(None, 50)]


@pytest.mark.parametrize("shift", [-1, 1])
def test_a_metric_without_a_direction_alerts_either_way_without_labels(shift):
    world = World(6)
    world.shift[world.day >= 30] = shift
    history = tpfp.track(None, world.score, world.day)
    assert found(history, "metric", "since") == [("positive_rate", 30)]
    assert np.sign(history.alerts["after"][0] - history.alerts["before"][0]) == shift


@pytest.mark.parametrize(
    ("margin", "passed"), [(0.01, False), (0.1, True), ("1%", False), ({"roc_auc": "12%"}, True)]
)
def test_a_loss_within_the_margin_is_tolerated(margin, passed):
    world = World(7)
    world.skill[world.day >= 25] = 1.0
    assert world.track(margin=margin).passed == passed


@pytest.mark.parametrize("metrics", [None, ["ks", "ece"]])
def test_later_rows_change_no_alert(metrics):
    world = World(8, days=22, rows=400)
    world.skill[(world.day >= 12) & world.phone] = 0.5
    world.land[world.day >= 20] = "nl"
    whole = world.track(sliced=True, metrics=metrics)
    columns = "metric", "slice", "since", "noticed", "before", "after"
    noticed = whole.alerts["noticed"][0]
    assert world.track(last=noticed - 1, sliced=True, metrics=metrics).passed
    early = world.track(last=noticed, sliced=True, metrics=metrics)
    assert found(early, *columns)[0] == found(whole, *columns)[0]


@pytest.mark.parametrize("usual", [1.0, 0.4])
@pytest.mark.parametrize("as_text", [False, True])
def test_late_labels_raise_no_alert(usual, as_text):
    world = World(9, rows=3000)
    late = (world.day >= 37) & world.y & (world.rng.random(len(world.y)) < 0.8)
    lacking = late | (world.rng.random(len(world.y)) > usual)
    y = np.where(lacking, np.nan, world.y)
    options = {"metrics": ["average_precision", "positive_rate"]}
    assert not tpfp.track(y[~lacking], world.score[~lacking], world.day[~lacking], **options)
    if as_text:
        y = np.where(lacking, None, np.where(world.y, "fraud", "fine"))
        options["pos_label"] = "fraud"
    history = world.track(y, **options)
    assert history.passed
    assert history.waiting[0, 37:].all()
    assert history.waiting[0, :37].mean() < 0.1
    assert not history.waiting[1].any()
    assert history.labelled[0, -1] == pytest.approx(1 - lacking[-3000:].mean())
    assert history.value[1, -1] == pytest.approx(np.mean(world.score[-3000:] >= 0.5))
    assert "Labels are still arriving since 37" in history.summary


def test_a_stray_missing_label_hides_no_loss_and_a_missing_score_is_an_error():
    world = World(10)
    world.skill[world.day == 39] = 0
    y = world.y.astype(float)
    y[-1] = np.nan
    assert not world.track(y).passed
    world.noise[5] = np.nan
    with pytest.raises(ValueError, match="y_score"):
        world.track(y)
    assert world.track(y, nan_policy="omit").dropped_rows == 1


def simulated(trials, days, between=0.0, weekend=1.0, change=0.0):
    """Draw each day's estimate directly, in units of a weekday's standard error."""
    rng = np.random.default_rng(0)
    sizes = np.where(np.arange(days) % 7 > 4, 200 * weekend, 200.0)
    bars = bars_for(np.full(days, 0.05))
    for _ in range(trials):
        values = rng.normal(change, np.sqrt(200 / sizes + between**2))
        yield find_losses(0, Estimates(values, 200 / sizes, sizes), bars, Rules(1, 0.0, 0.0))


@pytest.mark.parametrize("messy", [{}, {"between": 3.0}, {"between": 1.0, "weekend": 0.05}])
def test_false_alarms_and_power(messy):
    assert sum(map(bool, simulated(150, 365, **messy))) <= 7
    drop = -1.5 * np.hypot(1, messy.get("between", 0)) * (np.arange(90) >= 60)
    runs = simulated(100, 90, change=drop, **messy)
    least = 60 if "weekend" in messy else 85  # which has fewer rows
    assert sum(len(one) == 1 and one[0].noticed >= 60 for one in runs) >= least


@pytest.mark.parametrize(("persistence", "degrees"), [(0.5, 1000), (0.8, 1000), (0, 5)])
def test_days_that_carry_over_or_have_heavy_tails(persistence, degrees):
    effects = np.random.default_rng(1).standard_t(degrees, (300, 200)) * 3
    effects[:, 1:] *= np.sqrt(1 - persistence**2)
    for day in range(1, 200):
        effects[:, day] += persistence * effects[:, day - 1]
    values = effects + np.random.default_rng(2).standard_normal(effects.shape)
    sizes, bars = np.full(200, 200.0), bars_for(np.full(200, 0.05))
    series = (Estimates(own, 200 / sizes, sizes) for own in values)
    assert sum(bool(find_losses(0, own, bars, Rules(1, 0.0, 0.0))) for own in series) <= 15


def test_a_lucky_day_is_no_repair():
    drop = -2.7 * np.hypot(1, 3) * (np.arange(150) >= 60)
    runs = simulated(100, 150, between=3.0, change=drop)
    assert sum(len(one) == 1 and one[0].ended is None for one in runs) >= 95


def test_a_slow_decay_gives_one_alert():
    decay = -0.05 * np.maximum(np.arange(200) - 60, 0)
    assert sum(len(one) == 1 for one in simulated(40, 200, change=decay)) >= 38


def test_a_strong_weekly_pattern_is_soon_learnt():
    weekends = -40.0 * (np.arange(140) % 7 > 4)
    runs = [*simulated(10, 140, change=weekends)]
    assert any(runs)
    assert all(loss.noticed < 14 for one in runs for loss in one)


def test_ordered_categories_keep_their_order():
    seasons = ["spring", "summer", "autumn", "winter"]
    for period in (
        pd.Series(pd.Categorical(seasons * 2, seasons, ordered=True)),
        pl.Series(seasons * 2, dtype=pl.Enum(seasons)),
    ):
        assert tpfp.track(None, np.zeros(8), period).periods.tolist() == seasons


def test_periods_of_any_kind():
    world = World(11, days=14, rows=300)
    world.skill[world.day >= 11] = -1
    days = np.datetime64("2026-03-01") + world.day
    zoned = pd.Series(days).dt.tz_localize("Asia/Tokyo")
    kinds = [
        (days, np.datetime64("2026-03-12")),
        (days.astype(str), "2026-03-12"),
        (days.astype(object), datetime.date(2026, 3, 12)),
        (zoned, pd.Timestamp("2026-03-12", tz="Asia/Tokyo")),
        (pd.Series(days).dt.to_period("D"), pd.Period("2026-03-12")),
        (np.char.add("week ", world.day.astype(str)), "week 11"),
    ]
    for period, since in kinds:
        history = tpfp.track(world.y, world.score, period, metrics="roc_auc")
        assert history.alerts["since"] == [since]
        assert "T00" not in history.summary
    history = tpfp.track(world.y, world.score, days, by=world.phone)
    for frame in (pd.DataFrame, pl.DataFrame):
        assert len(frame(history.to_dict())) == 9 * 14
        assert len(frame(history.alerts)) == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"period": np.arange(2000)}, "Round the times"),
        ({"period": ["3/2/2026", "12/2/2026"] * 1000}, "does not sort by time"),
        ({"period": ["Jan", "Feb"] * 1000}, "does not sort by time"),
        ({"by": np.arange(2000), "period": np.arange(2000) % 400}, "bands"),
        ({"y_true": [np.nan] * 2000}, "every label is missing"),
        ({"margin": {"f1": 0.1}}, "margin names f1"),
    ],
)
def test_refusals(arguments, message):
    world = World(0, days=2)
    given = {"y_true": world.y, "y_score": world.score, "period": world.day}
    with pytest.raises(ValueError, match=message):
        tpfp.track(**given | arguments)


def test_what_could_not_be_tested_is_said():
    assert World(0, days=3).track().summary.startswith("Tested nothing")
    world = World(0, days=10)
    world.land[:5] = "nl"
    assert "too few periods or rows for an alert: roc_auc in land=nl." in (
        world.track(sliced=True).summary
    )


def test_a_history_is_immutable_and_pickles():
    world = World(0, days=10)
    world.skill[world.day >= 8] = 0
    history = world.track(sliced=True)
    copy = pickle.loads(pickle.dumps(history))
    assert copy == history != world.track()
    assert (copy.alerts, repr(copy)) == (history.alerts, repr(history))
    with pytest.raises(FrozenInstanceError):
        history.level = 0.5
    with pytest.raises(ValueError, match="read-only"):
        copy.value[0, 0] = 1
    with pytest.raises(ValueError, match="shapes differ"):
        copy.__setstate__(history.__getstate__() | {"periods": history.periods[1:]})
