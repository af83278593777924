"""The drop-in functions against scikit-learn itself."""

import inspect
import pickle
from itertools import product

import numpy as np
import pytest
from sklearn import exceptions, metrics

import tpfp
from tests.metrics.parity import assert_parity
from tests.samples import sample

SHARED = sorted(set(tpfp.__all__) & set(metrics.__all__))
RATES = ["precision_score", "recall_score", "f1_score", "fbeta_score"]
BY_CLASS = [*RATES, "jaccard_score", "precision_recall_fscore_support"]
WEIGHTS = ["unweighted", "uniform", "whole with zeros"]


@pytest.mark.parametrize("name", SHARED)
def test_signatures(name):
    def parameters(module):
        found = inspect.signature(getattr(module, name)).parameters.values()
        return [(p.name, p.kind, repr(p.default)) for p in found]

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
    assert_parity("confusion_matrix_at_thresholds", y, score, sample_weight=weight)
    for name in ("roc_curve", "precision_recall_curve", "det_curve"):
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
    predicted[0] = y[0]  # scikit-learn's counts are floats if no prediction is right
    for normalize in (True, False):
        assert_parity("accuracy_score", y, predicted, sample_weight=weight, normalize=normalize)
        assert_parity("zero_one_loss", y, predicted, sample_weight=weight, normalize=normalize)
        assert_parity(
            "balanced_accuracy_score", y, predicted, sample_weight=weight, adjusted=normalize
        )
    for name in ("hamming_loss", "matthews_corrcoef"):
        assert_parity(name, y, predicted, sample_weight=weight)
    for labels in (None, [1, 0], [y[0], 99]):
        options = {"sample_weight": weight, "labels": labels}
        for normalize in (None, "true", "pred", "all"):
            assert_parity("confusion_matrix", y, predicted, normalize=normalize, **options)
        for costs in (None, "linear", "quadratic"):
            assert_parity("cohen_kappa_score", y, predicted, weights=costs, **options)
        assert_parity("multilabel_confusion_matrix", y, predicted, **options)
        assert_parity("classification_report", y, predicted, output_dict=True, **options)
        for name in BY_CLASS:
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


@pytest.mark.parametrize("seed", range(20))
def test_det_curves_of_few_rows(seed):
    y, score, _ = sample("rounded", n=7, seed=seed)
    for drop in (False, True):
        assert_parity("det_curve", y, score.round(), drop_intermediate=drop)
        assert_parity("det_curve", y, score + 3 * y, drop_intermediate=drop)


@pytest.mark.parametrize("digits", [0, 2, 13])
@pytest.mark.parametrize("labels", [None, ["a rather long name", "猫"], ["$x$", "absent"]])
def test_the_text_of_a_report(labels, digits):
    y, predicted = np.random.default_rng(0).choice(["a rather long name", "猫", "$x$"], (2, 40))
    for weight in (None, np.arange(40) / 4):
        options = {"labels": labels, "digits": digits, "sample_weight": weight}
        assert_parity("classification_report", y, predicted, **options)


@pytest.mark.parametrize("classes", [(False, True), (1.0, 2.0), (np.int8(-1), np.int8(1))])
def test_the_names_in_a_report(classes):
    y = np.array(classes)[[0, 1, 1]]
    assert_parity("classification_report", y, y[::-1])
    assert_parity("classification_report", y, y[::-1], target_names=["no", "yes"])


def test_a_class_named_like_an_average_is_not_lost_in_silence():
    with pytest.warns(UserWarning, match="share a name"):
        tpfp.classification_report(["accuracy", "b"], ["accuracy", "b"], output_dict=True)


@pytest.mark.parametrize("fallback", [np.nan, 1.0, {"LR+": 7.0, "LR-": 0.5}])
@pytest.mark.parametrize("labels", [None, [1, 0]])
def test_likelihood_ratios(labels, fallback):
    options = {"labels": labels, "replace_undefined_by": fallback}
    for y, predicted in product(product([0, 1], repeat=3), repeat=2):
        if len({*y, *predicted}) == 2:
            assert_parity("class_likelihood_ratios", y, predicted, **options)
    y, _, weight = sample(weights="uniform")
    assert_parity("class_likelihood_ratios", y, y[::-1], sample_weight=weight, **options)


def test_undefined_agreement():
    assert_parity("cohen_kappa_score", [1, 1], [1, 1], replace_undefined_by=0.5)
    assert_parity("cohen_kappa_score", [1, 1], [2, 2], labels=[1])
    assert_parity("matthews_corrcoef", [0, 1], [1, 1])


def test_arguments_that_scikit_learn_is_retiring():
    assert_parity("log_loss", [0, 1], y_pred=[0.2, 0.7])
    assert_parity("confusion_matrix_at_thresholds", [1, 2], [0.2, 0.7], 2, [1.0, 3.0])


@pytest.mark.parametrize(
    ("module", "names"),
    [
        ("classification", [*RATES, "accuracy_score", "error_rate", "confusion_matrix"]),
        ("ranking", ["roc_auc_score", "roc_curve", "precision_recall_curve", "auc"]),
    ],
)
def test_functions_in_old_pickles_are_still_found(module, names):
    for name in names:
        assert pickle.loads(f"ctpfp._metrics.{module}\n{name}\n.".encode()) is getattr(tpfp, name)
