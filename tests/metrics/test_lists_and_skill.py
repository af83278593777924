"""The drop-in functions of calibration, margins, ranked lists and thresholds."""

import math
import warnings
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import calibration, metrics

import tpfp
from tests.metrics.parity import assert_parity
from tpfp._kernels import engine

OF_LABELS = ["coverage_error", "label_ranking_average_precision_score", "label_ranking_loss"]
RNG = np.random.default_rng
every_weight = pytest.mark.parametrize("weight", [None, RNG(0).integers(0, 4, 40) / 3])


@pytest.mark.usefixtures("every_path")
@pytest.mark.parametrize("strategy", ["uniform", "quantile"])
@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64, np.int64])
@pytest.mark.parametrize("power", [1, 20])
def test_calibration_curve(strategy, dtype, power):
    p = RNG(0).random(211).round(2) ** power
    y, p = np.where(RNG(1).random(211) < p, "yes", "no"), p.astype(dtype)
    for bins in (1, 10, 35, 500):
        options = {"n_bins": bins, "strategy": strategy, "pos_label": "yes"}
        theirs = calibration.calibration_curve(y, p, **options)
        np.testing.assert_allclose(tpfp.calibration_curve(y, p, **options), theirs, rtol=1e-12)


@pytest.mark.parametrize("strategy", ["uniform", "quantile"])
@pytest.mark.parametrize(
    ("y", "last", "message"),
    [
        ([0, 1, 1], 1.5, "holds 1.5"),
        ([0, 1, 1], -math.inf, "holds -inf"),
        ([0, 1, 1], math.nan, "1 missing value.*row 2"),
        ([0, 1, 2], 0.5, "two classes"),
        ([1, 2, 2], 0.5, "pos_label"),
    ],
)
def test_calibration_curve_refuses(y, last, message, strategy):
    with pytest.raises(ValueError, match=message):
        tpfp.calibration_curve(y, np.array([0.1, 0.2, last]), strategy=strategy)


@every_weight
@pytest.mark.parametrize("name", ["d2_brier_score", "d2_log_loss_score", "hinge_loss"])
def test_losses(name, weight):
    y, p = RNG(0).integers(0, 3, 40), RNG(1).dirichlet([1] * 4, 40)
    scores = 4 * p - 1 if name == "hinge_loss" else p
    assert_parity(name, y, scores, labels=[0, 1, 2, 3], sample_weight=weight)
    for labels in (y > 0, np.where(y, 1, -1), np.where(y, 2, 7)):
        assert_parity(name, labels, scores[:, 0], sample_weight=weight)
    if name != "hinge_loss":
        assert_parity(name, RNG(2).integers(0, 2, p.shape), p, sample_weight=weight)
        assert_parity(name, [0, 0], [0.2, 0.4], labels=[0, 1])
        assert_parity(name, [1], [0.2])


def test_the_base_rate_explains_nothing():
    for name in ("d2_brier_score", "d2_log_loss_score"):
        assert getattr(tpfp, name)([0, 1, 1, 2, 2, 2, 2], np.tile([1, 2, 4], (7, 1)) / 7) == 0


def test_hinge_loss_of_one_class_and_of_named_columns():
    with pytest.warns(UserWarning, match="counts as the negative class"):
        assert tpfp.hinge_loss([1, 1], [2.0, 0.0]) == metrics.hinge_loss([1, 1], [2.0, 0.0])
    assert tpfp.hinge_loss([1, 1], [2.0, 0.0], labels=[-1, 1]) == 0.5
    frame = pd.DataFrame(3 * np.eye(3), columns=["low", "mid", "high"])
    assert tpfp.hinge_loss(frame.columns, frame) == 0
    assert tpfp.hinge_loss([0, 1], [[0.5, 0, -math.inf], [0, 2, 0]], labels=[0, 1, 2]) == 0.25
    assert tpfp.hinge_loss([0, 1], [math.inf, 0], sample_weight=[0, 1]) == 1


@every_weight
@pytest.mark.parametrize("width", [2, 7, 60, 400])
def test_ranked_lists(width, weight):
    grades = RNG(0).choice([0, 0, 1, 2.5], (40, width))
    grades[0], grades[1], scores = 0, 1, RNG(1).normal(size=grades.shape).round(1)
    for k in (None, 1, 5, 1000):
        assert_parity("ndcg_score", grades, scores, k=k, sample_weight=weight)
        assert_parity("dcg_score", grades - 1, scores, k=k, log_base=10, sample_weight=weight)
    for name in OF_LABELS:
        assert_parity(name, grades > 0, np.asfortranarray(scores), sample_weight=weight)
        assert_parity(name, 1 * (grades > 0), (10 * scores).astype(np.int8), sample_weight=weight)
    for name in OF_LABELS[1:]:
        assert_parity(name, sparse.csr_array(1 * (grades > 0)), scores, sample_weight=weight)


@pytest.mark.parametrize("name", ["dcg_score", "ndcg_score", *OF_LABELS])
def test_ranked_lists_need_matrices(name):
    function = getattr(tpfp, name)
    for y, scores, message in [
        ([1, 0], [2, 1], "must be a matrix"),
        ([[1, 0]], [[3, 2, 1]], "shape is"),
        ([[1, 0]], [[2, math.nan]], "missing"),
        ([["a", "b"]], [[2, 1]], "text"),
        ([[math.inf, 0]], [[2, 1]], "inf"),
    ]:
        with pytest.raises(ValueError, match=message):
            function(y, scores)
    y, scores = pd.DataFrame({"a": [1], "b": [0]}), pd.DataFrame({"b": [1], "a": [2]})
    assert function(y, scores) == function([[1, 0]], [[2, 1]])


AT_THRESHOLDS = [
    *((name, {}) for name in ("accuracy_score", "zero_one_loss", "hamming_loss", "f1_score")),
    *((name, {}) for name in ("balanced_accuracy_score", "matthews_corrcoef", "confusion_matrix")),
    *(("jaccard_score", {"average": how}) for how in ("micro", "macro", "weighted", None)),
    *((name, {}) for name in ("roc_auc_score", "average_precision_score", "cohen_kappa_score")),
    *((name, {}) for name in ("log_loss", "brier_score_loss")),
    ("class_likelihood_ratios", {}),
    ("precision_recall_fscore_support", {}),
    ("fbeta_score", {"beta": 2}),
    ("precision_score", {"pos_label": 0, "zero_division": 1}),
    ("precision_score", {"average": "macro", "zero_division": np.nan}),
    ("recall_score", {"average": "macro", "labels": [1]}),
    ("accuracy_score", {"normalize": False}),
    ("multilabel_confusion_matrix", {}),
]


@every_weight
@pytest.mark.parametrize(("name", "options"), AT_THRESHOLDS)
def test_metric_at_thresholds(name, options, weight):
    y, scores = RNG(0).integers(0, 2, 40), RNG(1).integers(0, 5, 40).astype(np.float32)
    for labels in (y, 0 * y + 1, 2 * y - 1)[: 3 if options.get("average") else 1]:
        with warnings.catch_warnings(action="ignore"):
            ours, theirs = (
                module.metric_at_thresholds(
                    labels,
                    scores,
                    getattr(module, name),
                    sample_weight=weight,
                    metric_params=options,
                )
                for module in (tpfp, metrics)
            )
        for mine, other in zip(ours, theirs, strict=True):
            assert (mine.shape, mine.dtype) == (other.shape, other.dtype)
            np.testing.assert_allclose(mine, other, rtol=1e-12, atol=1e-12)


def test_our_functions_take_one_pass_and_others_get_the_rows(monkeypatch):
    y, scores, passes, route = [0, 1, 1, 0], [4, 3, 3, 1], [], engine._route
    monkeypatch.setattr(engine, "_route", lambda *given: passes.append(given) or route(*given))
    values, _ = tpfp.metric_at_thresholds(y, scores, partial(tpfp.fbeta_score, beta=0))
    assert (values.tolist(), len(passes)) == ([0, 2 / 3, 0.5], 1)
    values, thresholds = tpfp.metric_at_thresholds(y, scores, lambda true, called: true @ called)
    assert (values.tolist(), thresholds.tolist()) == ([0, 2, 2], [4, 3, 1])
    with pytest.raises(ValueError, match="average"):
        tpfp.metric_at_thresholds(y, scores, tpfp.f1_score, metric_params={"average": "mean"})
    with pytest.raises(TypeError, match="must be a function"):
        tpfp.metric_at_thresholds(y, scores, "f1")


@pytest.mark.parametrize("column", range(3))
def test_hinge_loss_refuses_nan_in_any_class(column):
    scores = np.array([[np.inf, -np.inf, 0], [1, 2, 3], [3, 2, 1]])
    assert tpfp.hinge_loss([0, 1, 2], scores) == pytest.approx(5 / 3)
    scores[1, column] = np.nan
    with pytest.raises(ValueError, match=r"pred_decision has 1 missing value.*row 1"):
        tpfp.hinge_loss([0, 1, 2], scores)
