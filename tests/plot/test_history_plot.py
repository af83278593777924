import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure

import tpfp
from tpfp import plot

DAY = np.arange(20).repeat(200)
DATES = np.datetime64("2026-03-01") + DAY


def history_of(period=DAY, fault=True):
    rng = np.random.default_rng(0)
    y = (rng.random(len(DAY)) < 0.5) * 1.0
    land = rng.choice(["$a_b$", "_c"], len(DAY))
    score = np.where(fault & (DAY >= 12) & (land == "_c"), -2, 2) * y + rng.normal(size=len(y))
    y[(DAY == 19) & (rng.random(len(y)) < 0.5)] = np.nan
    return tpfp.track(y, score, period, by={"land": land})


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_each_series_has_its_line_and_band_and_the_alert_is_marked():
    history = history_of()
    ax = plot.history(history, metric="roc_auc", ax=Figure().subplots())
    drawn = [line.get_ydata()[:19].tolist() for line in ax.lines if len(line.get_xdata()) == 20]
    assert sorted(drawn) == sorted(history.value[:3, :19].tolist())
    assert len(ax.collections) == 3
    (mark,) = (line for line in ax.lines if line.get_label() == "alert")
    assert mark.get_xydata().tolist() == [[12, history.value[2, 12]]]
    assert legend(ax) == ["overall", "land=_c", "other slices", "alert", "labels still arriving"]


def test_a_new_figure_has_a_panel_for_each_metric():
    ax = plot.history(history_of(fault=False))
    pyplot.close(ax.figure)
    assert [one.get_ylabel() for one in ax.figure.axes] == ["roc_auc", "average_precision"]
    assert legend(ax)[:3] == ["overall", "land=$a_b$", "land=_c"]


@pytest.mark.parametrize(
    ("period", "tick"),
    [
        (DATES, "Mar"),
        (pd.Series(DATES).dt.tz_localize("Asia/Tokyo"), "Mar"),
        (np.char.add("$run ", DAY.astype(str)), "$run 0"),
    ],
)
def test_the_axis_of_time(period, tick):
    ax = plot.history(history_of(period), ax=Figure().subplots())
    ax.figure.draw_without_rendering()
    assert tick in [text.get_text() for text in ax.get_xticklabels()]


def test_refusals():
    with pytest.raises(TypeError, match=r"tpfp\.track"):
        plot.history({})
    with pytest.raises(ValueError, match="metric"):
        plot.history(history_of(), metric="f1")
