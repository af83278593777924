"""What is particular to each accumulator."""

import pickle
from decimal import Decimal
from fractions import Fraction
from unittest import mock

import numpy as np
import pandas as pd
import pytest

import tpfp
from tests import oracle
from tests.samples import SCORES, WEIGHTS, close, sample
from tpfp._kernels import engine


def streamed(y, scores, weights=None, batches=5, **options):
    accumulator = tpfp.Accumulator(**options)
    for at in np.array_split(np.arange(len(y)), batches):
        accumulator.update(
            y[at], scores[at], sample_weight=None if weights is None else weights[at]
        )
        accumulator = pickle.loads(pickle.dumps(accumulator))
    return accumulator.result()


@pytest.mark.usefixtures("every_path")
@pytest.mark.parametrize("scores", SCORES)
def test_every_kind_of_score_streams_exactly(scores):
    y, score, _ = sample(scores, n=100)
    counts = streamed(y, score, batches=[60, 61, 99])
    assert [*zip(*(c.tolist() for c in counts.to_dict().values()), strict=True)] == oracle.counts(
        y, score
    )
    assert counts.thresholds.dtype == score.dtype
    assert counts.roc_auc_bounds() == (counts.roc_auc(),) * 2
    assert counts.average_precision_bounds() == (counts.average_precision(),) * 2


@pytest.mark.parametrize("most", [None, 3])
def test_the_dtype_may_change_between_batches(most):
    batches = [
        [1, 2],
        np.float16([0.1, 2]),
        [0.1, -0.0],
        [2**53 + 1, 2**53],
        [True, False],
        [Decimal("0.1"), Fraction(1, 3)],
        np.longdouble([np.inf, 1]) / 7,
        [10**400, -np.inf],
    ]
    y, scores = [0, 1] * len(batches), [score for batch in batches for score in batch]
    at_once = tpfp.Accumulator(max_thresholds=most)
    at_once.update(y, scores)
    for order in (batches, batches[::-1]):
        accumulator = tpfp.Accumulator(max_thresholds=most)
        for batch in order:
            accumulator.update([0, 1], batch)
            accumulator.load_state_dict(accumulator.state_dict())
        assert accumulator.result() == (at_once.result() if most else tpfp.evaluate(y, scores))


def test_labels_are_judged_over_the_whole_stream():
    accumulator = tpfp.Accumulator()
    accumulator.update(np.array([0, 1]), np.array([0.1, 0.2]))
    with pytest.raises(ValueError, match=r"\[-1, 0, 1\].*pos_label"):
        accumulator.update(np.array([-1, 1]), np.array([0.1, 0.2]))
    with pytest.raises(ValueError, match=r"text.*earlier batch"):
        accumulator.update(["a"], [0.1])
    misspelt = tpfp.Accumulator(pos_label=b"Fraud")
    misspelt.update([b"ok"], [0.1])
    misspelt.update([b"fraud"], [0.2])
    with pytest.raises(ValueError, match="pos_label=b'Fraud' is not among"):
        pickle.loads(pickle.dumps(misspelt)).result()


@pytest.mark.parametrize("shape", [(60,), (60, 1), (3, 4, 5)])
def test_ignored_rows_are_absent_whatever_their_score(shape):
    y, score, _ = sample()
    y[10::3], score[10::6] = 255, np.nan
    accumulator = tpfp.Accumulator(ignore_index=255)
    for _ in range(2):  # the second is a plain batch of known labels
        accumulator.update(y.astype("u1").reshape(shape), score.reshape(shape)[:, None])
        accumulator.update(np.array([255]), np.array([0.5]))
    once = tpfp.evaluate(y[y != 255], score[y != 255])
    assert accumulator.result() == once + once
    score[2] = np.nan
    with pytest.raises(ValueError, match=r"1 missing.*row 2"):
        accumulator.update(y, score)


def test_a_weight_for_each_image():
    y, score, _ = sample()
    accumulator = tpfp.Accumulator()
    accumulator.update(y.reshape(3, 4, 5), score.reshape(3, 4, 5), sample_weight=[1, 0, 2])
    assert accumulator.result() == tpfp.evaluate(y, score, sample_weight=np.repeat([1, 0, 2], 20))


def test_a_result_after_every_step_sorts_each_row_once():
    y, score, _ = sample("smooth", n=600)
    with mock.patch.object(engine, "count", wraps=engine.count) as count:
        accumulator = tpfp.Accumulator()
        for at in np.split(np.arange(600), 20):
            accumulator.update(y[at], score[at])
            accumulator.result()
    assert sum(len(call.args[0].scores) for call in count.call_args_list) == 600


@pytest.mark.parametrize("most", [2, 5, 20])
@pytest.mark.parametrize("weights", ["unweighted", "uniform", "huge", "mixed sizes"])
@pytest.mark.parametrize(
    "scores", ["smooth", "logits", "saturated", "any f8", "any i8", "edges of f4"]
)
def test_bounds_enclose_the_exact_areas(scores, weights, most):
    y, score, weight = sample(scores, weights)
    counts = streamed(y, score, weight, max_thresholds=most)
    assert len(counts.thresholds) <= most
    for name in ("roc_auc", "average_precision"):
        low, high = getattr(counts, f"{name}_bounds")()
        for value in (getattr(oracle, name)(y, score, weight), getattr(counts, name)()):
            assert low - 1e-15 <= value <= high + 1e-15
    exact = {threshold: rest for threshold, *rest in oracle.counts(y, score, weight)}
    assert np.c_[counts.tp, counts.fp] == close([exact[t] for t in counts.thresholds.tolist()])


@pytest.mark.parametrize("sign", [1, -1])
def test_bounds_are_reached_when_a_bin_is_in_the_best_or_worst_order(sign):
    y = np.repeat([1, 0, 1, 0], [100, 2000, 2000, 100])
    inside = np.r_[
        np.linspace(0, 0.1, 2000), np.linspace(0.2, 0.3, 2000) if sign < 0 else [0.2] * 2000
    ]
    score = np.r_[[1e9] * 100, 5 + sign * 1e-9 * inside, [-1e9] * 100]
    counts, end = streamed(y, score, max_thresholds=3), int(sign > 0)
    assert counts.roc_auc_bounds()[end] == pytest.approx(tpfp.roc_auc_score(y, score), abs=1e-11)
    exact = tpfp.average_precision_score(y, score)
    assert counts.average_precision_bounds()[end] == pytest.approx(exact, abs=2e-4)


@pytest.mark.parametrize("rate", [0.3, 0.002])
@pytest.mark.parametrize("squash", [False, True])
@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1, -7), (1, 9), (8, 0)])
def test_bounds_are_tight(scale, offset, squash, rate):
    rng = np.random.default_rng(0)
    y = rng.random(300_000) < rate
    logits = scale * (rng.standard_normal(len(y)) + y) + offset
    accumulator = tpfp.Accumulator(max_thresholds=65_536)
    accumulator.update(y, 1 / (1 + np.exp(-logits)) if squash else logits)
    low, high = accumulator.result().roc_auc_bounds()
    assert 0 < high - low < 0.0005


def test_coarsened_counts_say_what_they_cannot_know():
    counts = streamed(np.array([0, 1, 0, 1]), np.array([0.1, 0.2, 0.7, 0.8]), max_thresholds=2)
    assert counts.thresholds.tolist() == [0.7, 0.1]
    assert "coarsened" in repr(counts)
    assert (counts.at(0.5).tp, counts.at(0.7).fp, counts.at(0.9).tp) == (1, 1, 0)
    with pytest.warns(UserWarning, match="from 0.7 to 0.8"):
        counts.at(0.75)
    with pytest.raises(ValueError, match="Merge the accumulators"):
        counts + counts
    assert pickle.loads(pickle.dumps(counts)).roc_auc_bounds() == counts.roc_auc_bounds()


def segmentation(classes=3):
    rng = np.random.default_rng(0)
    return rng.integers(0, classes, (2, 4, 5)), rng.dirichlet(np.ones(classes), (2, 4, 5))


@pytest.mark.parametrize("axis", [1, -1])
def test_multiclass_masks(axis):
    y, proba = segmentation()
    y[0, 0] = -100
    accumulator = tpfp.MulticlassAccumulator(ignore_index=-100)
    accumulator.update(y, np.moveaxis(proba, -1, axis))
    counts, rows = accumulator.result(), (y[y >= 0], proba[y >= 0])
    for average in ("macro", "weighted", "micro", None):
        expected = tpfp.roc_auc_score(*rows, multi_class="ovr", average=average)
        np.testing.assert_equal(counts.roc_auc(average=average), expected)
        np.testing.assert_equal(counts.roc_auc_bounds(average=average), (expected, expected))
        expected = tpfp.average_precision_score(*rows, average=average)
        np.testing.assert_equal(counts.average_precision(average=average), expected)
    assert counts.to_dict()["positives"].tolist() == np.bincount(rows[0]).tolist()


def test_an_axis_of_classes_is_never_guessed():
    y, scores = np.eye(3, dtype=int), np.zeros((3, 3, 3))
    with pytest.raises(ValueError, match="Pass class_axis"):
        tpfp.MulticlassAccumulator().update(y, scores)
    with pytest.raises(ValueError, match="class_axis"):
        tpfp.MultilabelAccumulator().update(scores, scores)
    accumulator = tpfp.MulticlassAccumulator(class_axis=-1, logits=False)
    accumulator.update(y, scores)
    with pytest.raises(ValueError, match=r"4 classes .* earlier ones were for \[0, 1, 2\]"):
        accumulator.update([0], np.zeros((1, 4)))
    with pytest.raises(ValueError, match=r"holds \[3\]"):
        accumulator.update([3], np.zeros((1, 3)))


def test_logits_go_through_a_softmax():
    rng = np.random.default_rng(0)
    y, logits = rng.integers(0, 4, 90), rng.normal(size=(90, 4)) + 9 * rng.normal(size=(90, 1))
    proba = np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True)
    accumulator, unsure = tpfp.MulticlassAccumulator(logits=True), tpfp.MulticlassAccumulator()
    for batch in zip(np.split(y, 3), np.split(logits, 3), strict=True):
        accumulator.update(*batch)
    accumulator = pickle.loads(pickle.dumps(accumulator))
    assert accumulator.result().roc_auc() == tpfp.roc_auc_score(y, proba, multi_class="ovr")
    assert accumulator.result()[1].at(0) == tpfp.evaluate(y == 1, proba[:, 1]).at(0.5)
    with pytest.warns(UserWarning, match="logits=True"):
        unsure.update(y, logits)
    as_given = tpfp.MulticlassAccumulator(logits=False).merge(unsure)
    assert as_given.result()[2] == tpfp.evaluate(y == 2, logits[:, 2])
    with pytest.raises(ValueError, match="differ in logits"):
        accumulator.merge(unsure)


def test_an_absent_class_is_left_out_of_the_mean():
    accumulator = tpfp.MulticlassAccumulator(labels=["z", "a", "m"], logits=False)
    accumulator.update(["z", "a", "a"], [[3, 1, 0], [1, 2, 0], [2, 1, 0]])
    with pytest.warns(tpfp.UndefinedMetricWarning, match=r"leaves \['m'\] out"):
        assert accumulator.result().roc_auc() == (1 + 0.75) / 2


@pytest.mark.parametrize("weights", ["unweighted", "uniform"])
def test_multilabel_cells_are_ignored_one_by_one(weights):
    y, scores = (np.moveaxis(a, -1, 1) for a in (segmentation()[1] > 0.3, segmentation()[1][::-1]))
    y, weight = y.astype(int), WEIGHTS[weights](np.random.default_rng(0), 2)
    y[0, 0, :2] = y[:, 2] = -1
    scores[y < 0] = np.nan
    accumulator = tpfp.MultilabelAccumulator(class_axis=1, ignore_index=-1, max_thresholds=99)
    accumulator.update(y, scores, sample_weight=weight)
    counts = pickle.loads(pickle.dumps(accumulator)).result()
    for label in (0, 1):
        kept = y[:, label] >= 0
        own = None if weight is None else weight[kept.nonzero()[0]]
        assert counts[label] == tpfp.evaluate(
            y[:, label][kept], scores[:, label][kept], sample_weight=own
        )
    with pytest.raises(ValueError, match="was ignored"):
        counts[2]
    with pytest.warns(tpfp.UndefinedMetricWarning):
        assert np.isnan(counts.roc_auc(average=None)).tolist() == [False, False, True]


def test_bounds_by_class():
    y, proba = segmentation()
    accumulator = tpfp.MulticlassAccumulator(max_thresholds=6)
    accumulator.update(y, proba)
    low, high = accumulator.result().average_precision_bounds()
    assert low < tpfp.average_precision_score(y.ravel(), proba.reshape(-1, 3)) < high


def test_confusion_keeps_its_labels_and_refuses_others():
    accumulator = tpfp.ConfusionAccumulator(labels=["z", "a", "m"], pos_label="a")
    for _ in range(400):
        accumulator.update(["a", "z"], ["a", "a"])
    with pytest.raises(ValueError, match=r"\['b'\], which are not in"):
        accumulator.update(["a"], ["b"])
    assert accumulator.result().to_array().tolist() == [[0, 400, 0], [0, 400, 0], [0, 0, 0]]
    assert accumulator.result().precision() == 0.5
    unlisted = tpfp.ConfusionAccumulator()
    unlisted.update([2**53 + 1], [2**53 + 1])
    with pytest.raises(ValueError, match="one kind of label"):
        unlisted.update(["a"], ["a"])
    unlisted.update([2.0**53], [2.0**53])
    assert unlisted.result().labels.tolist() == [2**53, 2**53 + 1]


def test_a_null_among_ignored_cells_is_a_missing_value():
    y = pd.DataFrame([[0, -1], [1, None]], dtype="Int64")
    with pytest.raises(ValueError, match=r"y_true has 1 missing.*row 1"):
        tpfp.MultilabelAccumulator(ignore_index=-1).update(y, [[0.1, 0.2], [0.3, 0.1]])


def test_long_doubles_survive_saving():
    scores = np.longdouble([1, 2]) / 3
    assert streamed(np.array([0, 1]), scores) == tpfp.evaluate([0, 1], scores)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("decimals", [0, 1, 9])
def test_the_micro_average_of_many_columns_is_that_of_their_cells(decimals, weighted):
    rng = np.random.default_rng(0)
    y, scores = rng.integers(0, 2, (12, 20)), rng.random((12, 20)).round(decimals)
    weights = rng.random(12) if weighted else None
    accumulator = tpfp.MultilabelAccumulator()
    accumulator.update(y, scores, sample_weight=weights)
    cells = y.ravel(), scores.ravel(), weights.repeat(20) if weighted else None
    counts = accumulator.result()
    assert counts.roc_auc(average="micro") == close(oracle.roc_auc(*cells))
    assert counts.average_precision(average="micro") == close(oracle.average_precision(*cells))


@pytest.mark.parametrize(("decimals", "counted"), [(2, True), (15, False)])
def test_rows_wait_longer_only_if_their_scores_vary(decimals, counted):
    y, score, _ = sample("smooth", n=400_000)
    accumulator, score = tpfp.Accumulator(), score.astype(float).round(decimals)
    with mock.patch.object(engine, "count", wraps=engine.count) as count:
        for at in np.split(np.arange(len(y)), 400):
            accumulator.update(y[at], score[at])
    assert count.called == counted
    assert accumulator.result() == tpfp.evaluate(y, score)
