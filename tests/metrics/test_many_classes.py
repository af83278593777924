"""Multiclass and multilabel input, against scikit-learn and the oracle."""

import subprocess
import sys
from fractions import Fraction

import numpy as np
import pytest
from scipy import sparse

import tpfp
from tests import oracle
from tests.metrics.parity import assert_parity
from tests.samples import SCORES, WEIGHTS, close
from tpfp._metrics import ranking

PLAIN_WEIGHTS = ["unweighted", "uniform", "whole with zeros"]
AVERAGES = ["micro", "macro", "weighted", "samples", None]
AREAS = ["roc_auc_score", "average_precision_score"]


@pytest.fixture(params=["default", "hashed", "many buckets"])
def some_paths(request, use_path):
    use_path(request.param)


def multiclass(weights="unweighted", rows=60, classes=4, seed=0):
    """Return labels, probabilities with many ties, and weights."""
    rng = np.random.default_rng(seed)
    proba = rng.multinomial(8, np.ones(classes) / classes, rows) / 8
    return rng.permutation(rows) % classes, proba, WEIGHTS[weights](rng, rows)


def multilabel(weights="unweighted", scores="rounded", rows=40, labels=5):
    """Return indicators with both classes in every row and column, scores, and weights."""
    rng = np.random.default_rng(0)
    y = (rng.random((rows, labels)) < 0.4).astype(int)
    every = np.arange(rows)
    y[every, every % labels], y[every, (every + 1) % labels] = 0, 1
    return y, SCORES[scores](rng, y.size).reshape(y.shape), WEIGHTS[weights](rng, rows)


@pytest.mark.usefixtures("some_paths")
@pytest.mark.parametrize("weights", PLAIN_WEIGHTS)
@pytest.mark.parametrize("names", [[0, 1, 2, 3], [-5, 2, 7, 10**12], ["a", "b", "c", "d"]])
def test_multiclass_scores(names, weights):
    y, proba, weight = multiclass(weights)
    y = np.array(names)[y]
    for average in AVERAGES:
        options = {"average": average, "sample_weight": weight}
        assert_parity("average_precision_score", y, proba, **options)
        if average != "samples":
            assert_parity("roc_auc_score", y, proba, multi_class="ovr", **options)
    for normalize in (True, False):
        assert_parity("log_loss", y, proba, sample_weight=weight, normalize=normalize)
        assert_parity("brier_score_loss", y, proba, sample_weight=weight, scale_by_half=normalize)
        for k in (1, 2, 4):
            options = {"k": k, "normalize": normalize, "sample_weight": weight}
            assert_parity("top_k_accuracy_score", y, proba, **options)


@pytest.mark.usefixtures("some_paths")
@pytest.mark.parametrize("average", ["macro", "weighted"])
@pytest.mark.parametrize("scheme", ["ovr", "ovo"])
def test_uneven_and_absent_classes(scheme, average):
    y, proba, _ = multiclass()
    y[:20] = 0
    assert_parity("roc_auc_score", y, proba, multi_class=scheme, average=average)
    y[y == 2] = 1
    options = {"multi_class": scheme, "average": average, "labels": range(4)}
    assert_parity("roc_auc_score", y, proba, **options)


@pytest.mark.parametrize("weights", PLAIN_WEIGHTS)
@pytest.mark.parametrize("names", [[0, 1], [-1, 1], [2, 5], [False, True]])
def test_two_classes_of_probabilities(names, weights):
    y, proba, weight = multiclass(weights, classes=2)
    y = np.array(names)[y]
    for values in (proba, proba[:, 1], proba[:, 1:]):
        assert_parity("log_loss", y, values, sample_weight=weight)
        assert_parity("brier_score_loss", y, values, sample_weight=weight)
    for scores in (proba[:, 1], proba[:, 1] - 0.3):
        assert_parity("top_k_accuracy_score", y, scores, k=1, sample_weight=weight)
    assert_parity("brier_score_loss", y, proba[:, 0], pos_label=names[0])
    assert_parity("log_loss", y[:1], proba[:1], labels=names[::-1])
    assert_parity("log_loss", y, proba / 2)


@pytest.mark.usefixtures("some_paths")
@pytest.mark.parametrize("weights", PLAIN_WEIGHTS)
@pytest.mark.parametrize("average", AVERAGES)
def test_multilabel_scores(average, weights):
    y, score, weight = multilabel(weights)
    options = {"average": average, "sample_weight": weight}
    assert_parity("average_precision_score", y, score, **options)
    for max_fpr in (None, 0.3):
        assert_parity("roc_auc_score", y, score, max_fpr=max_fpr, **options)
    y[:, 0] = y[1] = 0
    for name in AREAS:
        assert_parity(name, y, score, **options)


@pytest.mark.parametrize("pair_columns", [0, 1024])
@pytest.mark.parametrize("scores", ["any f2", "edges of f8", "edges of u8", "bool", "any i1"])
def test_rows_and_columns_rank_exactly(scores, pair_columns, monkeypatch):
    monkeypatch.setattr(ranking, "_MAX_PAIR_COLUMNS", pair_columns)
    y, score, _ = multilabel(scores=scores)
    for name, area in zip(AREAS, (oracle.roc_auc, oracle.average_precision), strict=True):
        ours = getattr(tpfp, name)
        assert ours(y, score, average=None) == close(list(map(area, y.T, score.T)))
        assert ours(y, score, average="samples") == close(sum(map(area, y, score)) / len(y))


@pytest.mark.parametrize("weights", PLAIN_WEIGHTS)
@pytest.mark.parametrize("labels", [None, [3, 0]])
@pytest.mark.parametrize("form", [np.array, sparse.csr_array, sparse.coo_matrix])
def test_multilabel_predictions(form, labels, weights, use_path):
    use_path("hashed")
    y, score, weight = multilabel(weights)
    score[:, 3] = score[0] = -1
    both, options = (form(y), form(score > 0)), {"sample_weight": weight}
    for name in ("accuracy_score", "zero_one_loss", "hamming_loss"):
        assert_parity(name, *both, **options)
        assert_parity(name, both[0], score > 0, **options)
    options["labels"] = labels
    for samplewise in (False, True):
        assert_parity("multilabel_confusion_matrix", *both, samplewise=samplewise, **options)
    for average in AVERAGES:
        assert_parity("jaccard_score", *both, average=average, zero_division=1, **options)
        for zero_division in ("warn", np.nan):
            name = "precision_recall_fscore_support"
            assert_parity(name, *both, average=average, zero_division=zero_division, **options)
    assert_parity("classification_report", *both, output_dict=True, **options)


def test_sparse_entries_that_repeat_or_hold_zero():
    y = sparse.csr_array(([1, 0, 1, 0], [1, 1, 0, 1], [0, 2, 4]), shape=(2, 2))
    assert tpfp.accuracy_score(y, [[0, 1], [1, 0]]) == 1
    assert y.data.tolist() == [1, 0, 1, 0]


def test_indicators_of_minus_one_and_one():
    y, score, _ = multilabel()
    signs = 2 * y - 1, np.where(score > 0, 1, -1)
    assert tpfp.f1_score(*signs, average="macro") == tpfp.f1_score(y, score > 0, average="macro")


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize("weights", ["huge", "tiny", "mixed sizes"])
def test_extreme_weights_lose_no_cell(weights, form):
    y, score, weight = multilabel(weights, rows=10)
    squares = tpfp.multilabel_confusion_matrix(form(y), form(score > 0), sample_weight=weight)
    for (tn, fp, fn, tp), *both in zip(squares.reshape(-1, 4), y.T, score.T > 0, strict=True):
        assert [tp, fp, fn, tn] == close(oracle.outcomes(*both, weight, 1))


@pytest.mark.parametrize("weights", ["huge", "tiny", "mixed sizes"])
def test_agreement_and_losses_under_extreme_weights(weights):
    y, proba, weight = multiclass(weights, rows=20)
    predicted, exact = proba.argmax(axis=1), [*map(Fraction, weight)]
    for costs, power in [(None, 0), ("linear", 1), ("quadratic", 2)]:
        ours = tpfp.cohen_kappa_score(y, predicted, weights=costs, sample_weight=weight)
        assert ours == pytest.approx(oracle.kappa(y, predicted, weight, power), abs=1e-12)
    errors = ((proba - np.eye(4)[y]) ** 2).sum(axis=1)
    mean = sum(w * Fraction(e) for w, e in zip(exact, errors, strict=True)) / sum(exact)
    assert tpfp.brier_score_loss(y, proba, sample_weight=weight) == close(mean)


def test_row_order_and_threads_change_no_bit_of_an_area(use_path):
    rng = np.random.default_rng(0)
    y, proba = rng.integers(0, 5, 500), rng.dirichlet(np.ones(5), 500)

    def answers(rows):
        return [
            tpfp.log_loss(y[rows], proba[rows]),
            tpfp.brier_score_loss(y[rows], proba[rows]),
            tpfp.roc_auc_score(y[rows], proba[rows], multi_class="ovo"),
            tpfp.average_precision_score(y[rows], proba[rows], average="samples"),
        ]

    expected = answers(slice(None))
    use_path("many buckets")
    found = answers(rng.permutation(500))
    assert found[2:] == expected[2:]
    assert found[:2] == pytest.approx(expected[:2], rel=1e-12, abs=0)


def test_a_hundred_thousand_classes():
    y = np.arange(200_000) // 2
    predicted = np.where(np.arange(len(y)) % 2, y, np.roll(y, 2))
    assert tpfp.f1_score(y, predicted, average="macro") == 0.5
    assert tpfp.balanced_accuracy_score(y, predicted) == 0.5
    assert tpfp.multilabel_confusion_matrix(y, predicted)[7].tolist() == [[199_997, 1], [1, 1]]
    agreement = close((0.5 - 1e-5) / (1 - 1e-5))
    assert tpfp.matthews_corrcoef(y, predicted) == agreement
    assert tpfp.cohen_kappa_score(y, predicted) == agreement
    hot = [sparse.csr_array((np.ones(len(y)), (np.arange(len(y)), c))) for c in (y, predicted)]
    assert tpfp.f1_score(*hot, average="samples") == tpfp.f1_score(*hot, average="macro") == 0.5
    with pytest.raises(ValueError, match="limited to 25,000 classes, and there are 100,000"):
        tpfp.confusion_matrix(y, predicted)


def test_no_other_library_is_imported():
    code = """if True:
        import sys, tpfp
        tpfp.classification_report([[0, 1], [1, 1]], [[0, 1], [1, 0]])
        tpfp.roc_auc_score(["a", "b"], [0, 1])
        assert not {"sklearn", "scipy.sparse", "pandas", "polars", "torch"} & sys.modules.keys()
    """
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_weightless_row_does_not_flip_the_positive_class():
    assert_parity("brier_score_loss", [1, 2, 1], [0.1, 0.9, 0.2], sample_weight=[1, 0, 1])


def test_a_weightless_row_is_never_the_whole_mean():
    options = {"average": "samples", "sample_weight": [1, 0], "zero_division": np.nan}
    assert np.isnan(tpfp.precision_score([[1, 0], [1, 0]], [[0, 0], [1, 0]], **options))


@pytest.mark.usefixtures("every_path")
@pytest.mark.parametrize("weighted", [False, True])
def test_shares_of_right_and_wrong_rows_agree_with_a_count(weighted):
    rng = np.random.default_rng(0)
    true, predicted = rng.integers(4, size=(2, 500))
    weights = rng.integers(1, 9, 500) if weighted else None
    right = np.average(true == predicted, weights=weights)
    found = tpfp.measure(true, predicted, ["accuracy", "error_rate"], sample_weight=weights)
    assert found == pytest.approx({"accuracy": right, "error_rate": 1 - right}, abs=1e-15)
