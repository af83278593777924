"""The confusion matrix and the curves of a MetricSet."""

import pickle

import numpy as np
import pytest

import tpfp
from tests.table.cases import Case, near

BOTH = ["confusion", "counts"]
ANIMALS = np.array(["owl", "cat", "dog", "eel", "ant", "bee", "fox"])


def streamed(y, scores, query=None, **options):
    first, second = (tpfp.MetricSet("accuracy", **options) for _ in range(2))
    for step, at in enumerate(np.array_split(np.arange(len(y)), 6)):
        (first if step % 2 else second).update(y[at], scores[at], query=query and query(at))
    return pickle.loads(pickle.dumps(first)).merge(second)


@pytest.mark.parametrize("whole_queries", [None, True, False])
def test_one_score_per_row(whole_queries):
    y, z, p = Case("", "column").data(90)
    query = None if whole_queries is None else lambda rows: rows % 4
    metrics = streamed(y, z, query, logits=True, keep=BOTH, whole_queries=whole_queries)
    assert metrics.confusion() == tpfp.confusion(y, (z >= 0).astype(int))
    assert metrics.counts() == tpfp.evaluate(y, z)
    curve = pickle.loads(pickle.dumps(metrics.counts())).calibration()
    assert curve.predicted == near(tpfp.evaluate(y, p).calibration().predicted)


@pytest.mark.parametrize("labels", [None, ["owl", "cat"]])
def test_the_matrix_of_scores_has_the_users_labels(labels):
    y, _, p = Case("", "column").data(90)
    metrics = streamed(ANIMALS[y], p, pos_label="cat", labels=labels, threshold=0.6, keep=BOTH)
    predicted = ANIMALS[(p >= 0.6).astype(int)]
    expected = tpfp.confusion(ANIMALS[y], predicted, labels=["owl", "cat"], pos_label="cat")
    assert metrics.confusion() == expected


def test_predicted_labels():
    y, z, _ = Case("", "classes").data(90)
    rows = ANIMALS[y], ANIMALS[z.argmax(axis=1)]
    assert streamed(*rows, keep="confusion").confusion() == tpfp.confusion(*rows)


@pytest.mark.filterwarnings("ignore::tpfp.UndefinedMetricWarning")
@pytest.mark.parametrize("classes", [np.arange(7), ANIMALS])
def test_class_scores(classes):
    y, z, p = Case("", "classes").data(90)
    metrics = streamed(classes[y], z, labels=classes, logits=True, keep=BOTH)
    assert metrics.confusion() == tpfp.confusion(classes[y], classes[z.argmax(1)], labels=classes)
    for column, label in enumerate(classes):
        found, expected = metrics.counts()[label], tpfp.evaluate(y == column, p[:, column])
        assert found.roc_auc() == near(expected.roc_auc())
        assert found.calibration().predicted == near(expected.calibration().predicted)


def test_several_labels_have_counts_but_no_matrix():
    y, _, p = Case("", "labels").data(90)
    counts = streamed(y, p, task="multilabel", keep=["counts"]).counts()
    assert counts[1] == tpfp.evaluate(y[:, 1], p[:, 1])
    with pytest.raises(ValueError, match="no single confusion matrix"):
        streamed(y, p, task="multilabel", keep=BOTH)


def test_what_was_not_kept_says_how():
    with pytest.raises(ValueError, match=r"keep=\['counts'\]"):
        tpfp.MetricSet("accuracy", keep=["confusion"]).counts()
    with pytest.raises(ValueError, match="'confusion', 'counts'; got 'matrix'"):
        tpfp.MetricSet("accuracy", keep=["matrix"])


@pytest.mark.parametrize("chart", ["roc", "precision_recall", "gains", "calibration"])
def test_they_are_drawn_as_they_are(chart):
    figure, plot = map(pytest.importorskip, ["matplotlib.figure", "tpfp.plot"])
    y, z, _ = Case("", "classes").data(90)
    metrics = streamed(ANIMALS[y % 3], z[:, :3], labels=ANIMALS[:3], logits=True, keep=BOTH)
    ax = getattr(plot, chart)(metrics.counts(), ax=figure.Figure().subplots())
    assert [text.get_text()[:3] for text in ax.get_legend().get_texts()][:1] == ["owl"]
    assert len(plot.confusion(metrics.confusion(), ax=figure.Figure().subplots()).texts) == 9
