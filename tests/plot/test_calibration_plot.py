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
