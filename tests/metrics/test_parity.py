"""The drop-in functions against scikit-learn itself."""

import inspect
import warnings

import numpy as np
import pytest
from sklearn import exceptions, metrics

import tpfp
from tests.samples import sample

SHARED = sorted(set(tpfp.__all__) & set(metrics.__all__))
RATES = ["precision_score", "recall_score", "f1_score", "fbeta_score"]
WEIGHTS = ["unweighted", "uniform", "whole with zeros"]


def assert_parity(name, *args, **options):
    """The same values, shapes and dtypes, and a warning exactly when scikit-learn gives one."""
    if name == "fbeta_score":
        options.setdefault("beta", 2.0)
    answers = []
    for module in (tpfp, metrics):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            answer = getattr(module, name)(*args, **options)
        answers.append((answer if isinstance(answer, tuple) else (answer,), bool(caught)))
    (ours, we_warned), (theirs, they_warned) = answers
    for mine, other in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(mine, other, rtol=0, atol=1e-12)
        assert (np.shape(mine), np.asarray(mine).dtype) == (
            np.shape(other),
            np.asarray(other).dtype,
        )
    assert we_warned == they_warned


@pytest.mark.parametrize("name", SHARED)
def test_signatures(name):
    def parameters(module):
        found = inspect.signature(getattr(module, name)).parameters.values()
        return [(p.name, p.kind, p.default) for p in found]

    theirs = parameters(metrics)
    assert parameters(tpfp)[: len(theirs)] == theirs


@pytest.mark.usefixtures("every_path")
@pytest.mark.parametrize("weights", WEIGHTS)
@pytest.mark.parametrize("scores", ["smooth", "logits", "rounded", "constant", "any i1"])
def test_scores(scores, weights):
    y, score, weight = sample(scores, weights, n=120)
    assert_parity("average_precision_score", y, score, sample_weight=weight)
    for max_fpr in (None, 0.2, 1):
        assert_parity("roc_auc_score", y, score, sample_weight=weight, max_fpr=max_fpr)
    for name in ("roc_curve", "precision_recall_curve"):
        for drop in (False, True):
            assert_parity(name, y, score, sample_weight=weight, drop_intermediate=drop)


@pytest.mark.parametrize("classes", [(-1, 1), (1, 2), (0, 5), (2.0, 3.0), ("no", "yes"), (0, 1)])
def test_label_conventions(classes):
    y, score, _ = sample()
    y = np.array(classes)[y]
    assert_parity("roc_auc_score", y, score)
    assert tpfp.roc_auc_score(y, -score, pos_label=classes[0]) == tpfp.roc_auc_score(y, score)
    for pos_label in classes:
        for name in ("average_precision_score", "roc_curve", "precision_recall_curve"):
            assert_parity(name, y, score, pos_label=pos_label)
        for name in RATES:
            assert_parity(name, y, y[::-1], pos_label=pos_label)


@pytest.mark.parametrize("pos_label", [0, 2, 9])
@pytest.mark.parametrize("name", ["roc_curve", "precision_recall_curve"])
def test_curves_of_one_class_against_the_rest(name, pos_label):
    assert_parity(name, [0, 1, 2, 2, 1], [0.1, 0.5, 0.4, 0.9, 0.4], pos_label=pos_label)


@pytest.mark.parametrize("label", [0, 1])
@pytest.mark.parametrize(
    "name", ["roc_auc_score", "average_precision_score", "roc_curve", "precision_recall_curve"]
)
def test_one_class(name, label):
    assert_parity(name, [label] * 3, [0.1, 0.2, 0.3])


@pytest.mark.parametrize("weights", WEIGHTS)
@pytest.mark.parametrize("classes", [2, 5, 40])
def test_predicted_labels(classes, weights):
    *_, weight = sample(weights=weights)
    y, predicted = np.random.default_rng(0).integers(0, classes, (2, len(sample()[0])))
    for normalize in (True, False):
        assert_parity("accuracy_score", y, predicted, sample_weight=weight, normalize=normalize)
    for labels in (None, [1, 0], [y[0], 99]):
        options = {"sample_weight": weight, "labels": labels}
        for normalize in (None, "true", "pred", "all"):
            assert_parity("confusion_matrix", y, predicted, normalize=normalize, **options)
        for name in RATES:
            for average in (None, "micro", "macro", "weighted"):
                assert_parity(name, y, predicted, average=average, **options)


@pytest.mark.parametrize("zero_division", ["warn", 0, 1, np.nan])
@pytest.mark.parametrize("average", ["binary", "macro", "weighted", "micro", None])
@pytest.mark.parametrize("name", RATES)
def test_zero_division(name, average, zero_division):
    for y, predicted in [([0, 0], [0, 0]), ([1, 0], [0, 0]), ([0, 0], [1, 0]), ([1, 1], [0, 0])]:
        assert_parity(name, y, predicted, average=average, zero_division=zero_division)


def test_a_single_label():
    assert_parity("confusion_matrix", [1, 1], [1, 1])
    assert_parity("confusion_matrix", [1, 1], [1, 1], labels=[1, 0])


@pytest.mark.parametrize("x", [[0, 0.5, 0.5, 2], [3, 2, 2, -1], [1, 1, 1, 1]])
def test_auc(x):
    assert_parity("auc", x, [0.2, -1, 4, 3])


def test_auc_of_falling_unsigned_x_does_not_wrap():
    assert tpfp.auc(np.array([2, 1, 0], "u1"), np.array([200, 200, 200], "u1")) == 400


def test_auc_of_an_undefined_curve_is_undefined():
    with pytest.warns(tpfp.UndefinedMetricWarning):
        assert np.isnan(tpfp.auc([0, 1], [np.nan, np.nan]))


def test_filters_for_the_warning_of_scikit_learn_catch_ours():
    with pytest.warns(exceptions.UndefinedMetricWarning):
        tpfp.precision_score([0, 1], [0, 0])
