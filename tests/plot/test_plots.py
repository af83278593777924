import io
import pickle
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib import font_manager, pyplot, rc_context
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from scipy import ndimage
from sklearn import metrics

import tpfp
import tpfp.plot
from tpfp.plot import _chart

CURVES = tpfp.plot.roc, tpfp.plot.precision_recall, tpfp.plot.gains, tpfp.plot.thresholds
Y, SCORES = [1, 1, 0, 1, 0, 0, 0], [0.5, 0.8, 0.3, 0.6, 0.6, 0.2, 0.1]


@pytest.fixture
def counts():
    return tpfp.evaluate(Y, SCORES)


@pytest.fixture
def ax():
    return Figure().subplots()


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def dots(ax):
    return np.concatenate([line.get_xydata() for line in ax.lines if line.get_marker() == "o"])


def pixels(ax):
    canvas = FigureCanvasAgg(ax.figure)
    canvas.draw()
    return np.asarray(canvas.buffer_rgba())[..., :3].astype(int)


def drawn_area(line):
    x, y = line.get_path().vertices.T
    return (np.diff(x) * (y[1:] + y[:-1])).sum() / 2


@pytest.mark.parametrize(
    ("draw", "area", "label"),
    [
        (tpfp.plot.roc, metrics.roc_auc_score(Y, SCORES), "AUC"),
        (tpfp.plot.precision_recall, metrics.average_precision_score(Y, SCORES), "AP"),
        (tpfp.plot.gains, 5 / 7, "area"),
    ],
)
def test_the_area_in_the_legend_is_the_area_drawn(draw, area, label, counts, ax):
    assert draw({"model": counts}, ax=ax) is ax
    assert drawn_area(ax.lines[0]) == pytest.approx(area)
    assert legend(ax) == [f"model ({label} {area:.3f})", "chance"]


def test_chance_is_each_models_share_of_positives(counts, ax):
    tpfp.plot.precision_recall(
        {"a": counts, "b": counts, "c": tpfp.evaluate([0, 1], [0, 1])}, ax=ax
    )
    heights = [line.get_ydata()[0] for line in ax.lines if line.get_label() == "chance"]
    assert heights == [3 / 7, 1 / 2]


def test_a_metric_holds_up_to_and_at_its_score(counts, ax):
    tpfp.plot.thresholds(counts, metrics=["accuracy"], ax=ax)
    x, y = ax.lines[0].get_path().vertices.T
    for threshold in (0.15, 0.4, 0.55, 0.7):
        assert np.interp(threshold, x, y) == pytest.approx(counts.at(threshold).accuracy())


def test_a_negative_metric_stays_in_view(ax):
    tpfp.plot.thresholds(tpfp.evaluate([1, 0], [0, 1]), metrics="mcc", ax=ax)
    assert ax.get_ylim()[0] < -1


@pytest.mark.parametrize(
    ("draw", "at_threshold", "at_break_even"),
    [
        (tpfp.plot.roc, [(1 / 4, 1)], [(1 / 4, 2 / 3)]),
        (tpfp.plot.precision_recall, [(1, 3 / 4)], [(2 / 3, 2 / 3)]),
        (tpfp.plot.gains, [(4 / 7, 1)], [(3 / 7, 2 / 3)]),
        (tpfp.plot.thresholds, [(0.5, 3 / 4), (0.5, 1), (0.5, 6 / 7)], [(0.6, 2 / 3)] * 3),
    ],
)
def test_marks(draw, at_threshold, at_break_even, counts):
    marks = [(0.5, at_threshold), (counts.best("f1"), at_threshold), ({"b": 0.5}, at_threshold)]
    for mark, expected in [*marks, ("break_even", at_break_even)]:
        models = {"a": counts, "b": counts} if isinstance(mark, dict) else counts
        assert dots(draw(models, mark=mark, ax=Figure().subplots())) == pytest.approx(
            np.array(expected)
        )


def test_calls_on_one_axes_add_up(counts, ax):
    ax.plot([0, 1], [1, 1], label="target")
    for name in ("_a", "b"):
        tpfp.plot.roc({name: counts}, ax=ax)
    assert legend(ax) == ["_a (AUC 0.875)", "b (AUC 0.875)", "target", "chance"]
    assert len({line.get_color() for line in ax.lines}) == 4


def test_without_axes_a_figure_is_made(counts):
    pyplot.switch_backend("agg")
    figure = tpfp.plot.roc(counts).figure
    assert figure is pyplot.gcf()
    pyplot.close(figure)


@pytest.mark.parametrize("name", ["$x^$ and $5", "_hidden", r"a\$b", "模型"])
def test_names_show_as_typed(name, counts):
    if not any(_chart._lacking(font.fname, {*name}) == set() for font in _chart._installed()):
        pytest.skip("no installed font has these characters")
    left, right = Figure().subplots(1, 2)
    tpfp.plot.roc({name: counts}, ax=left)
    tpfp.plot.confusion(tpfp.confusion([name], [name]), ax=right)
    left.figure.savefig(io.BytesIO())  # a missing glyph would warn, and bad mathtext raise
    assert legend(left)[0].startswith(name)
    assert right.get_xticklabels()[0].get_text() == name


def test_a_font_is_found_for_what_the_default_lacks():
    char = "\N{MATHEMATICAL BOLD SCRIPT CAPITAL A}"  # in the STIX fonts that Matplotlib brings
    default, found = _chart.verbatim([char])["fontfamily"]
    assert default == "sans-serif"
    assert not _chart._lacking(font_manager.findfont(found), {char})


@pytest.mark.parametrize("draw", CURVES)
@pytest.mark.parametrize(
    "scores",
    [
        [np.inf, 1, 0, -np.inf],
        [np.inf, np.inf, -np.inf, -np.inf],
        [1.7e308, 1, 0, -1.7e308],
        [10**400, 10**30, 1, 0],
        np.array([2**63 - 1, 1, 0, -(2**63)]),
        np.array([True, False, True, False]),
        np.float16([0.5] * 4),
    ],
    ids=str,
)
def test_extreme_scores_draw(draw, scores, ax):
    counts = tpfp.evaluate([1, 0, 1, 0], scores)
    draw(counts, mark=counts.best("f1"), ax=ax).figure.draw_without_rendering()
    assert np.isfinite(ax.lines[0].get_xydata()).all()


@pytest.mark.parametrize("base", [2**62, 2**63, 10**30])
def test_huge_whole_thresholds_stay_apart(base, ax):
    tpfp.plot.thresholds(tpfp.evaluate([0, 1, 1], [base, base + 1, base + 3]), mark=base + 1, ax=ax)
    assert (ax.lines[0].get_xdata().tolist(), dots(ax)[0, 0]) == ([0, 1, 3], 1)
    assert ax.get_xlabel().endswith(str(base))


@pytest.mark.parametrize("draw", CURVES[:3])
def test_one_class_warns_and_shows_no_area(draw, ax):
    with pytest.warns(tpfp.UndefinedMetricWarning):
        draw(tpfp.evaluate([0, 0], [1, 2]), mark=1, ax=ax)
    assert legend(ax)[0].endswith("nan")


def test_thinning_keeps_a_spike_one_point_wide():
    x, y = np.linspace(0, 1, 100_000), np.zeros(100_000)
    y[[12_345, 12_346]] = 1, -1
    kept = _chart.thinned(x, y, np.linspace(0, 1, 10))
    assert {0, 12_345, 12_346, 99_999} <= {*kept}
    assert len(kept) <= 4 * 11


@pytest.mark.parametrize("draw", CURVES)
@pytest.mark.parametrize("view", [{}, {"xlim": (0.2, 0.201)}, {"xscale": "log", "xlim": (1e-5, 1)}])
def test_thinning_makes_no_visible_change(draw, view, monkeypatch):
    rng = np.random.default_rng(0)
    y = rng.random(100_000) < 0.5
    weights = rng.pareto(1, len(y))  # a few heavy rows make spikes
    counts = tpfp.evaluate(y, rng.random(len(y)) + 0.1 * y, sample_weight=weights)

    def render():
        ax = draw(counts, ax=Figure().subplots())
        ax.get_legend().remove()
        ax.set(**view)
        return pixels(ax), len(ax.lines[0].get_xdata())

    thinned, fewer = render()
    monkeypatch.setattr(_chart, "_FEWEST_COLUMNS", len(y) + 1)
    whole, all_points = render()
    assert fewer < all_points / 5
    # Overdrawing darkens a line's soft edge, so ink may move by one pixel and no further.
    for one, other in [(thinned, whole), (whole, thinned)]:
        assert (ndimage.minimum_filter(one, (3, 3, 1)) - other).max() < 64


def test_a_figure_pickles(counts, ax):
    tpfp.plot.roc(counts, ax=ax)
    assert (pixels(pickle.loads(pickle.dumps(ax))) == pixels(ax)).all()


def test_the_matrix_has_a_row_per_true_class(ax):
    tpfp.plot.confusion(tpfp.confusion(["a"] * 1003, ["a"] * 1000 + ["b"] * 3), ax=ax)
    shown = {text.get_position(): text.get_text() for text in ax.texts}
    assert shown == {(0, 0): "1,000", (1, 0): "3", (0, 1): "0", (1, 1): "0"}
    assert ax.images[0].get_array().tolist() == [[1000 / 1003, 3 / 1003], [0, 0]]


def test_a_large_matrix_is_not_crowded_with_text(ax):
    tpfp.plot.confusion(tpfp.confusion(range(1000), range(1000)), ax=ax)
    assert (len(ax.texts), len(ax.get_xticks())) == (0, 30)


def test_mistakes_are_explained_before_anything_is_drawn(counts, ax):
    with pytest.raises(TypeError, match=r"result of tpfp\.evaluate.*not a RocCurve"):
        tpfp.plot.roc(counts.roc_curve(), ax=ax)
    with pytest.raises(TypeError, match="not a ThresholdCounts"):
        tpfp.plot.confusion(counts, ax=ax)
    with pytest.raises(ValueError, match="at most 2,000"):
        tpfp.plot.confusion(tpfp.confusion(range(2001), range(2001)), ax=ax)
    with pytest.raises(ValueError, match="counts is empty"):
        tpfp.plot.gains({}, ax=ax)
    with pytest.raises(ValueError, match="mark must be one of 'break_even'"):
        tpfp.plot.roc(counts, mark="best", ax=ax)
    with pytest.raises(ValueError, match="mark names 'b'"):
        tpfp.plot.roc({"a": counts}, mark={"b": 0.5}, ax=ax)
    with pytest.raises(ValueError, match="no metric"):
        tpfp.plot.thresholds(counts, metrics=["auc"], ax=ax)
    assert not ax.has_data()


@pytest.mark.parametrize("fonts", ["path", "none"])
def test_no_name_breaks_an_svg(fonts, counts):
    name = "".join(map(chr, [*range(32), 0xD800, 0xFFFE, 0xFFFF])) + "]]>--<&"
    left, middle, right = Figure().subplots(1, 3)
    tpfp.plot.roc({name: counts}, ax=left)
    tpfp.plot.thresholds({name: counts}, ax=middle)
    tpfp.plot.confusion(tpfp.confusion(*[np.array([name], object)] * 2), ax=right)
    with rc_context({"svg.fonttype": fonts}):
        left.figure.savefig(saved := io.BytesIO(), format="svg")
    assert ElementTree.fromstring(saved.getvalue()).tag.endswith("svg")
    assert r"\ufffe" in legend(left)[0]


@pytest.mark.parametrize("layout", [None, "constrained"])
@pytest.mark.parametrize(("models", "size"), [(1, (3, 2.5)), (1, (12, 4)), (4, (6.4, 4.8))])
def test_the_legend_of_thresholds_is_clear_of_the_curves(models, size, layout, counts):
    ax = Figure(size, layout=layout).subplots()
    tpfp.plot.thresholds({f"model {i}": counts for i in range(models)}, mark=0.5, ax=ax)
    ax.figure.draw_without_rendering()
    box = ax.get_legend().get_window_extent()
    assert box.y0 > ax.transData.transform((0, 1))[1]
    assert ax.bbox.x0 < box.x0 < box.x1 < ax.bbox.x1
    assert ax.get_yticks().max() == pytest.approx(1)
