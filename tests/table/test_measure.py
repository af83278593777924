"""How `measure` reads its rows."""

import inspect
import math
import warnings
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn import metrics

import tpfp
from tests.table.cases import Case, near
from tpfp._kernels import engine

Y, Z, P = Case("", "classes").data(60)
ALL = [
    "roc_auc",
    "average_precision_micro",
    "accuracy",
    "accuracy@2",
    "f1_macro",
    "log_loss",
    "brier",
]
pytestmark = pytest.mark.filterwarnings("ignore::tpfp.UndefinedMetricWarning")


def test_several_names_sort_once(monkeypatch):
    route, calls = engine._route, []  # where every ordering of the rows begins
    monkeypatch.setattr(engine, "_route", lambda *given: calls.append(given) or route(*given))
    tpfp.measure(
        Y, P, ["roc_auc", "average_precision_weighted", "ks", "partial_auc@0.2", "f1_macro"]
    )
    assert len(calls) == P.shape[1]


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "i1"])
def test_confident_logits_rank_apart_and_cost_what_they_should(dtype):
    z = np.array([[0, 40, -90], [0, 41, -90], [0, 42, -90], [0, 43, -90]], dtype)
    y = [0, 0, 1, 1]
    for scores in (z, z[:, :2], z[:, 1]):
        found = tpfp.measure(y, scores, ["roc_auc", "log_loss"], logits=True)
        assert found == pytest.approx({"roc_auc": 1, "log_loss": 20.25}, rel=1e-6)
    sure = tpfp.measure([1], z[:1], "log_loss", logits=True)
    assert sure == pytest.approx(math.exp(-40), rel=1e-12 if dtype == "f8" else 1e-5, abs=0)


def test_infinite_logits_mask_a_class():
    masked = np.c_[Z, np.full(len(Z), -np.inf)]
    names = [name for name in ALL if "micro" not in name]
    assert tpfp.measure(Y, masked, names, logits=True) == near(
        tpfp.measure(Y, Z, names, logits=True)
    )
    assert tpfp.measure([7], masked[:1], "log_loss", logits=True) == math.inf
    assert tpfp.measure([0, 1], [np.inf, np.inf], "log_loss", logits=True) == math.inf
    assert tpfp.measure([0, 1], [-np.inf, np.inf], "log_loss", logits=True) == 0


def test_logits_that_differ_only_in_other_classes_order_tie():
    rng = np.random.default_rng(0)
    z = np.c_[np.ones(50), rng.permuted(np.tile(rng.normal(size=9), (50, 1)), axis=1)]
    assert tpfp.measure(np.arange(50) % 2, z, "roc_auc", logits=True, pos_label=0) == 0.5


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("axis", [0, 1, 3, -1])
@pytest.mark.usefixtures("every_path")
def test_the_classes_may_lie_on_any_axis(axis, order):
    y, weights = np.where(np.arange(60) % 7, Y, 255), np.array([1.0, 2.5, 0])
    cube = np.array(np.moveaxis(Z.reshape(3, 4, 5, -1), -1, axis), order=order)
    options = {"logits": True, "class_axis": axis}
    assert tpfp.measure(Y.reshape(3, 4, 5), cube, ALL, **options) == near(tpfp.measure(Y, P, ALL))
    found = tpfp.measure(
        y.reshape(3, 4, 5), cube, ALL, ignore_index=255, sample_weight=weights, **options
    )
    kept = y < 255
    assert found == near(
        tpfp.measure(Y[kept], P[kept], ALL, sample_weight=weights.repeat(20)[kept])
    )


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("names", [[*"gfedcba"], [*range(7, 0, -1)]])
def test_columns_go_by_their_names_or_by_labels(frame, names):
    y, expected = np.array(names)[Y], near(tpfp.measure(Y, P, ALL))
    assert (
        tpfp.measure(y, frame({str(name): P[:, i] for i, name in enumerate(names)}), ALL)
        == expected
    )
    assert tpfp.measure(y, P, ALL, labels=names) == expected


def test_two_columns_are_one_positive_class():
    y, _, p = Case("", "column").data()
    names = ["roc_auc", "average_precision", "f1", "log_loss", "brier"]
    y, p = y[p != 0.5], p[p != 0.5]
    words, expected = np.array(["yes", "no"])[1 - y], near(tpfp.measure(y, p, names))
    assert tpfp.measure(y, np.c_[1 - p, p], names) == expected
    assert tpfp.measure(words, np.c_[1 - p, p], names, pos_label="yes") == expected
    assert tpfp.measure(words, p, names, pos_label="yes") == expected
    assert tpfp.measure(2 * y - 1, p[:, None], names) == expected


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "g", "i1", "u8", "?", "O"])
@pytest.mark.parametrize("threshold", [0.7, Fraction(1, 3), -1e300, 1e300, 1, math.inf, 10**30])
def test_a_threshold_rounds_neither_side(dtype, threshold):
    scores = np.array([0, 1 / 3, 0.7, 1, 2]).astype(dtype)
    expected = np.mean([Fraction(float(score)) >= threshold for score in scores])
    assert tpfp.measure(np.ones(5, int), scores, "recall", threshold=threshold) == expected


def test_what_is_not_floating_point_holds_labels():
    y, stars = [0, 1, 1, 0], np.array([1, 5, 3, 4])
    assert tpfp.measure(y, stars, ["roc_auc", "accuracy"], threshold=4) == {
        "roc_auc": 0.75,
        "accuracy": 0.5,
    }
    assert tpfp.measure(y, [False, True, False, False], "recall") == 0.5
    assert tpfp.measure([*"abcb"], [*"accb"], "recall", pos_label="b") == 0.5
    assert (
        tpfp.measure([[*"ab"], [*"cb"]], [[*"ac"], [*"cb"]], "accuracy", task="multiclass") == 0.75
    )


def test_several_labels_as_scikit_learn_has_them():
    y, _, p = Case("", "labels").data()
    expected = {
        "f1_micro": metrics.f1_score(y, p >= 0.5, average="micro"),
        "accuracy": metrics.accuracy_score(y, p >= 0.5),
    }
    for true, scores in [(y, p), (sparse.csr_matrix(y), p >= 0.5), (2 * y - 1, (p >= 0.5) * 1)]:
        assert tpfp.measure(true, scores, [*expected], task="multilabel") == near(expected)
    assert tpfp.measure(y.T, p.T, [*expected], task="multilabel", class_axis=0) == near(expected)


def test_a_label_that_was_not_measured_leaves_out_its_cell():
    case = Case("", "labels")
    y, _, p = case.data(seed=1)
    names, options = ["roc_auc", "f1_macro", "accuracy", "log_loss"], {"task": "multilabel"}
    expected = tpfp.measure(y, p, names, **case.options)
    gaps = np.where(y < 0, np.nan, y)
    for true in (gaps, np.ma.masked_less(y, 0), pd.DataFrame(gaps).astype("Int64")):
        assert tpfp.measure(true, p, names, nan_policy="omit", **options) == expected
    assert (
        tpfp.measure(y > 0, np.where(y < 0, np.nan, p), names, nan_policy="omit", **options)
        == expected
    )
    assert tpfp.measure(y, np.where(y < 0, np.nan, p), names, **case.options) == expected
    with pytest.raises(ValueError, match=r"y_true has \d+ missing"):
        tpfp.measure(gaps, p, names, **options)


def test_missing_class_scores():
    gaps = P.copy()
    gaps[[3, 9], 2] = np.nan
    with pytest.raises(ValueError, match=r"y_score has 2 missing .* row 3"):
        tpfp.measure(Y, gaps, "accuracy")
    kept = ~np.isnan(gaps[:, 2])
    assert tpfp.measure(Y, gaps, ALL, nan_policy="omit") == near(
        tpfp.measure(Y[kept], P[kept], ALL)
    )
    assert tpfp.measure(np.where(kept, Y, -1), gaps, ALL, ignore_index=-1) == near(
        tpfp.measure(Y[kept], P[kept], ALL)
    )


HOT = np.eye(7, dtype=int)[Y]


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((Y, Z, "log_loss"), {}, "logits=True"),
        ((Y, P / 2, "brier"), {}, r"adds up to 0\.5.*logits=True"),
        ((Y > 2, Z[:, 0], "log_loss"), {}, "logits=True"),
        ((Y > 2, Z[:, 0], "f1"), {}, "threshold, or logits=True"),
        ((Y, P, "f1"), {}, "f1_macro, f1_micro or f1_weighted"),
        ((Y % 2, P, "fbeta@2"), {}, "fbeta_macro@2"),
        ((Y, P, "accuracy"), {"threshold": 0.3}, "the highest wins"),
        ((Y, P, "accuracy"), {"task": "binary"}, "7 classes"),
        ((Y, Y, "accuracy"), {"task": "binary"}, "ignore_index"),
        ((Y, P[:, 0], "roc_auc"), {}, "a score per class"),
        ((Y > 2, P[:, 0], "accuracy@2"), {}, "needs a score per class"),
        ((HOT, P, "roc_auc"), {}, "task='multilabel'.*one-hot"),
        ((HOT, P, "f1_macro"), {"task": "multiclass"}, "one-hot"),
        ((HOT, Y, "accuracy"), {}, "one-hot"),
        ((HOT, P, "mcc"), {"task": "multilabel"}, "several labels per row"),
        ((Y + 5, P, "accuracy"), {}, "pass labels"),
        ((Y, P, "accuracy"), {"labels": [0, 1]}, "labels names 2"),
        ((Y, Y, "f1_macro"), {"labels": [0, 1]}, "not in labels"),
        ((Y, P, "recall"), {"pos_label": 9}, "not among"),
        (([*"ab"], [0.1, 0.9], "f1"), {}, "pos_label"),
        (([*"ab"], [*"ab"], "roc_auc"), {"pos_label": "a"}, "must hold numbers"),
        (([*"ab"], [0, 1], "accuracy"), {}, "one kind of label"),
        ((Y[:5], P, "accuracy"), {}, "same rows"),
        ((Y[:0], P[:0], "accuracy"), {}, "empty"),
        ((np.zeros((2, 7), int), np.zeros((2, 7, 7)), "accuracy"), {}, "class_axis"),
    ],
)
def test_errors_name_the_cause(arguments, options, message):
    with pytest.raises(ValueError, match=message):
        tpfp.measure(*arguments, **options)


def test_doubtful_input_warns():
    with pytest.warns(UserWarning, match="logits=True"):
        doubted = tpfp.measure(Y, Z, "roc_auc")
    assert doubted == tpfp.measure(Y, Z, "roc_auc", logits=False)
    with pytest.warns(UserWarning, match="one-hot"):
        tpfp.measure(HOT, HOT, "accuracy", task="multiclass")
    with pytest.warns(UserWarning, match="index"):
        tpfp.measure(pd.Series(Y), pd.Series(Y).sort_values(), "accuracy")
    with pytest.warns(tpfp.UndefinedMetricWarning, match=r"precision_macro leaves \['b'\] out"):
        assert tpfp.measure([*"aab"], [*"aaa"], "precision_macro") == 2 / 3
    with pytest.warns(tpfp.UndefinedMetricWarning, match="1 of 2 queries"):
        assert tpfp.measure([0, 2, 0], [1, 2, 3], "roc_auc", query=[*"aab"]) == 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: tpfp.evaluate(np.ones((2, 3, 4)), np.ones((2, 3, 4))), "measure .* any shape"),
        (lambda: tpfp.evaluate(Y > 2, P), "measure takes a score per class"),
        (lambda: tpfp.confusion(HOT, Y), r"one-hot, so pass y_true\.argmax"),
        (lambda: tpfp.top_k_accuracy_score(HOT, P), "one-hot"),
    ],
)
def test_other_functions_name_the_call_that_serves(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize("name", [n for n in tpfp.__all__ if inspect.isfunction(getattr(tpfp, n))])
def test_signatures_read_as_they_were_written(name):
    signature = inspect.signature(getattr(tpfp, name))
    assert "numpy" not in str(signature)
    assert signature.return_annotation not in ("Any", signature.empty)


@pytest.mark.parametrize(("action", "shown"), [("default", 2), ("always", 60)])
def test_a_loop_warns_once_for_each_metric_though_its_classes_differ(action, shown):
    rng = np.random.default_rng(0)
    for _ in range(2):  # a change of the filters makes Python forget what it has shown
        with warnings.catch_warnings(record=True, action=action) as caught:
            for labels in rng.integers(50, size=(30, 2, 8)):
                tpfp.measure(*labels, ["precision_macro", "recall_macro"])
        assert [one.filename for one in caught] == [__file__] * shown
