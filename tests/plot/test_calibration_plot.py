"""The reliability diagram."""

import numpy as np
import pytest
from matplotlib.figure import Figure

import tpfp
import tpfp.plot

Y, P = [0, 0, 1, 0, 1, 1], np.array([0.11, 0.11, 0.11, 0.61, 0.61, 0.91])


@pytest.mark.parametrize(
    ("strategy", "label", "name"),
    [("uniform", "ECE", "ece@10"), ("isotonic", "miscalibration", "miscalibration")],
)
def test_each_model_has_its_curve_and_its_histogram(strategy, label, name):
    models = {"a": tpfp.evaluate(Y, P), "b": tpfp.evaluate(Y, P**2)}
    ax = tpfp.plot.calibration(models, strategy=strategy, ax=Figure().subplots())
    for line, counts in zip(ax.lines, models.values(), strict=False):
        curve = counts.calibration(strategy=strategy)
        assert np.array_equal(line.get_data(), (curve.predicted, curve.observed))
    tops, _, floor = ax.patches[0].get_data()
    assert np.flatnonzero(tops > floor).tolist() == [4, 24, 36]
    assert (tops - floor)[[4, 24]] / (tops - floor)[36] == pytest.approx([3, 2])
    assert ax.get_ylim()[0] <= floor < tops.max() < 0
    tpfp.plot.calibration(models["a"], ax=ax)
    texts = [text.get_text() for text in ax.get_legend().get_texts()]
    assert texts[0] == f"a ({label} {tpfp.measure(Y, P, name):.2g})"
    assert texts[3:] == ["calibrated"]


def test_other_scores_draw_nothing():
    ax = Figure().subplots()
    with pytest.raises(ValueError, match="no probability"):
        tpfp.plot.calibration({"a": tpfp.evaluate(Y, P), "b": tpfp.evaluate(Y, P + 1)}, ax=ax)
    assert not ax.lines


RNG = np.random.default_rng(0)
RARE = 1 / (1 + np.exp(RNG.normal(7.8, 1.8, 400_000)))
HITS = RNG.random(len(RARE)) < RARE


def diagram(scores, y=HITS, **options):
    ax = tpfp.plot.calibration(tpfp.evaluate(y, scores), **options, ax=Figure().subplots())
    ax.figure.draw_without_rendering()
    return ax


def pixels(ax, line):
    return ax.transData.transform(line.get_xydata())


def test_rare_positives_spread_over_the_diagram():
    ax = diagram(RARE / 3)
    predicted, observed = ax.lines[0].get_data()
    assert (ax.get_xscale(), ax.get_yscale(), len(predicted)) == ("log", "log", 10)
    assert np.diff(pixels(ax, ax.lines[0])[:, 0]).min() > 15
    assert all(ax.bbox.contains(*dot) for dot in pixels(ax, ax.lines[0]))
    assert np.median(observed / predicted) == pytest.approx(3, rel=0.15)
    tops, _, floor = ax.patches[0].get_data()
    heights = np.log(tops / floor)
    assert heights.max() < 0.15 * heights.sum()


def test_each_dot_on_log_axes_is_a_run_of_rows():
    order = RARE.argsort()
    start = 0
    for predicted, observed in diagram(RARE).lines[0].get_xydata():
        means = RARE[order[start:]].cumsum() / np.arange(1, len(RARE) - start + 1)
        rows = order[start : start + 1 + abs(means - predicted).argmin()]
        assert (predicted, observed) == pytest.approx((RARE[rows].mean(), HITS[rows].mean()))
        start += len(rows)
    assert start == len(RARE)


@pytest.mark.parametrize("strategy", ["uniform", "quantile", "isotonic"])
@pytest.mark.parametrize(
    "scores",
    [0 * RARE, 0 * RARE + 0.002, 1.0 * HITS, RARE.round(1), RARE**40],
    ids=["zeros", "constant", "perfect", "rounded", "tiny"],
)
def test_every_bin_is_in_view_on_log_axes(scores, strategy):
    ax = diagram(scores[:50_000], HITS[:50_000], strategy=strategy)
    dots = np.concatenate([pixels(ax, line) for line in ax.lines if line.get_marker() == "o"])
    assert all(ax.bbox.contains(*dot) for dot in dots)
    if strategy != "uniform":
        curve = tpfp.evaluate(HITS[:50_000], scores[:50_000]).calibration(strategy=strategy)
        assert len(dots) == len(curve.rows)


def test_the_scale_is_chosen_once_for_the_axes():
    assert diagram(RARE, scale="linear").get_xscale() == "linear"
    assert diagram(RARE, y=0 * HITS).get_xscale() == "linear"
    ax = diagram(P, Y, scale="log")
    limits = ax.axis()
    tpfp.plot.calibration(tpfp.evaluate(Y, P / 2), ax=ax)
    assert (ax.get_xscale(), ax.axis()) == ("log", limits)
    with pytest.raises(ValueError, match="scale must be one of 'auto', 'log'"):
        tpfp.plot.calibration(tpfp.evaluate(Y, P), scale="linear", ax=ax)
