"""Bad input is refused with its cause named."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

import tpfp

Y, SCORE = [0, 1, 0, 1], [0.1, 0.4, 0.5, 0.8]
OF_SCORES = [
    tpfp.evaluate,
    tpfp.roc_auc_score,
    tpfp.average_precision_score,
    tpfp.roc_curve,
    tpfp.precision_recall_curve,
    tpfp.det_curve,
    tpfp.confusion_matrix_at_thresholds,
]
OF_LABELS = [
    tpfp.confusion,
    tpfp.confusion_matrix,
    tpfp.accuracy_score,
    tpfp.error_rate,
    tpfp.precision_score,
    tpfp.recall_score,
    tpfp.f1_score,
    tpfp.jaccard_score,
    tpfp.precision_recall_fscore_support,
    tpfp.classification_report,
    tpfp.multilabel_confusion_matrix,
    tpfp.balanced_accuracy_score,
    tpfp.zero_one_loss,
    tpfp.hamming_loss,
    tpfp.matthews_corrcoef,
    tpfp.class_likelihood_ratios,
]
HOT, PROBA = np.eye(3, dtype=int), np.full((3, 3), 1 / 3)
GAPPY = {
    "nan": np.array([1, np.nan, np.nan, 1]),
    "negative nan": np.array([1, -np.nan, -np.nan, 1], "f4"),
    "float16": np.array([1, np.nan, -np.nan, 1], "f2"),
    "none": [1, None, None, 1],
    "masked": np.ma.array([1, 0, 0, 1], mask=[0, 1, 1, 0]),
    "masked and nan": np.ma.array([1, np.nan, 0, 1], mask=[0, 0, 1, 0]),
    "pandas": pd.Series([1, None, None, 1], dtype="Int64"),
    "pandas bool": pd.Series([True, None, None, True], dtype="boolean"),
    "polars": pl.Series([1.0, None, np.nan, 1.0]),
    "polars bool": pl.Series([True, None, None, True]),
    "arrow": pa.array([1, None, None, 1]),
}


@pytest.mark.parametrize("function", OF_SCORES + OF_LABELS)
@pytest.mark.parametrize("kind", GAPPY)
def test_missing_values_name_the_argument_the_count_and_the_row(function, kind):
    second = "y_score" if function in OF_SCORES else "y_pred"
    for name in ("y_true", second, "sample_weight"):
        arguments = {"y_true": np.array(Y), second: np.array(Y, float), name: GAPPY[kind]}
        with pytest.raises(ValueError, match=f"{name} has 2 missing.*row 1"):
            function(**arguments)


@pytest.mark.parametrize("kind", GAPPY)
def test_missing_rows_can_be_omitted(kind):
    gappy = GAPPY[kind]
    assert tpfp.evaluate(Y, gappy, nan_policy="omit") == tpfp.evaluate([0, 1], [1, 1])
    assert tpfp.evaluate(gappy, SCORE, nan_policy="omit") == tpfp.evaluate([1, 1], [0.1, 0.8])
    assert tpfp.evaluate(Y, SCORE, sample_weight=gappy, nan_policy="omit").tp.tolist() == [1, 1]
    assert tpfp.confusion(Y, gappy, nan_policy="omit").accuracy() == 0.5


@pytest.mark.parametrize(
    "words", [["a", None], ["a", np.nan], pd.Series(["a", None]), pl.Series(["a", None])]
)
def test_gaps_in_text(words):
    with pytest.raises(ValueError, match="y_true has 1 missing value "):
        tpfp.accuracy_score(words, ["a", "a"])
    assert tpfp.confusion(words, ["a", "b"], nan_policy="omit").labels.tolist() == ["a"]


@pytest.mark.usefixtures("every_path")
@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
@pytest.mark.parametrize("row", [0, 50, 99])
def test_one_bad_row_is_found_anywhere(row, dtype):
    y, score = np.arange(100) % 2, np.linspace(0, 1, 100, dtype=dtype)

    def spoiled(values, value):
        values = values.copy()
        values[row] = value
        return values

    for function in OF_SCORES:
        for nan in (np.nan, -np.nan):
            with pytest.raises(ValueError, match=f"y_score.*row {row}"):
                function(y, spoiled(score, nan))
        with pytest.raises(ValueError, match=r"\[0, 1, 2\]"):
            function(spoiled(y, 2), score)
        with pytest.raises(ValueError, match="continuous"):
            function(spoiled(y.astype(dtype), 0.5), score)
        for weight in (-1, np.inf, np.nan):
            with pytest.raises(ValueError, match=f"sample_weight.*row {row}"):
                function(y, score, sample_weight=spoiled(score + 1, weight))
    with pytest.raises(ValueError, match="multiclass"):
        tpfp.f1_score(y, spoiled(y, 2))


def test_a_weightless_row_is_absent():
    counts = tpfp.evaluate([0, 1, 7], [0.1, 0.9, np.nan], sample_weight=[1, 1, 0])
    assert counts == tpfp.evaluate([0, 1], [0.1, 0.9])
    assert tpfp.confusion([0, 1, 7], [0, 1, 8], sample_weight=[1, 1, 0]).labels.tolist() == [0, 1]


@pytest.mark.parametrize("function", OF_SCORES + OF_LABELS)
@pytest.mark.parametrize(
    ("y", "second", "weight", "error", "message"),
    [
        ([], [], None, ValueError, "empty"),
        (np.array([]), np.array([]), None, ValueError, "empty"),
        (np.array(Y), np.ones(3), None, ValueError, "length 4 but .* length 3"),
        (Y, Y, [1], ValueError, "sample_weight has length 1"),
        (Y, np.ones((4, 2)), None, ValueError, r"shape is \(4, 2\)"),
        (Y, [[1], [1, 2], [1], [1]], None, ValueError, "cannot be read"),
        (None, Y, None, TypeError, "y_true must be an array"),
        (iter(Y), Y, None, TypeError, "y_true must be an array"),
        ({0, 1}, [0, 1], None, TypeError, "y_true is a set"),
        (Y, np.ones(4, complex), None, ValueError, "complex"),
        (Y, np.ones(4, "M8[s]"), None, ValueError, "datetime"),
        (Y, list("0101"), None, ValueError, "text"),
        ([0, "1", 0, 1], Y, None, ValueError, "int, str"),
        (SCORE, Y, None, ValueError, "y_true.*continuous"),
        ([0, 1, np.inf, 1], Y, None, ValueError, "y_true.*continuous"),
        (Y, Y, [1, 1, -2, 1], ValueError, "negative.*-2.0 at row 2"),
        (Y, Y, [0, 0, 0, 0], ValueError, "zero"),
        (Y, Y, [1e308] * 4, ValueError, "Scale the weights"),
        (Y, Y, list("1111"), ValueError, "sample_weight must hold numbers"),
    ],
)
def test_bad_rows(function, y, second, weight, error, message):
    with pytest.raises(error, match=message):
        function(y, second, sample_weight=weight)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: tpfp.evaluate([1, 2], [0, 1]), r"\[1, 2\].*pos_label"),
        (lambda: tpfp.evaluate([-1, 0], [0, 1]), r"\[-1, 0\].*pos_label"),
        (lambda: tpfp.evaluate(["a", "b"], [0, 1]), r"\['a', 'b'\].*pos_label"),
        (lambda: tpfp.evaluate(range(99), range(99)), "99 in all"),
        (lambda: tpfp.evaluate(Y, SCORE, pos_label="1"), "pos_label='1' is not among"),
        (lambda: tpfp.evaluate(Y, SCORE, pos_label=[1]), "pos_label must be one label"),
        (lambda: tpfp.evaluate(Y, SCORE, nan_policy="drop"), "nan_policy"),
        (lambda: tpfp.evaluate([1], [None], nan_policy="omit"), "No rows are left"),
        (lambda: tpfp.average_precision_score([2, 3], [0, 1]), "pos_label=1 is not among"),
        (lambda: tpfp.roc_auc_score(Y, SCORE, max_fpr=0), "max_fpr"),
        (lambda: tpfp.roc_auc_score(Y, SCORE, max_fpr=1.5), "max_fpr"),
        (lambda: tpfp.roc_auc_score(Y, SCORE, max_fpr=np.nan), "max_fpr"),
        (lambda: tpfp.roc_auc_score(Y, SCORE, average="mean"), "average"),
        (lambda: tpfp.roc_curve(Y, SCORE, drop_intermediate="no"), "drop_intermediate"),
        (lambda: tpfp.f1_score(Y, SCORE), "y_pred.*threshold"),
        (lambda: tpfp.f1_score(Y, Y, zero_division=2), "zero_division"),
        (lambda: tpfp.f1_score(["a", "b"], ["a", "b"]), "pos_label=1 is not among"),
        (lambda: tpfp.f1_score(Y, Y, labels=["a"], average=None), "labels holds text"),
        (lambda: tpfp.confusion_matrix(Y, Y, labels=[]), "at least one"),
        (lambda: tpfp.confusion_matrix(Y, Y, labels=[1, 1]), "once"),
        (lambda: tpfp.confusion_matrix(Y, Y, labels=[5]), "occurs in y_true"),
        (lambda: tpfp.f1_score(HOT, HOT), "multilabel, but average"),
        (lambda: tpfp.f1_score(Y, Y, average="samples"), "need multilabel"),
        (lambda: tpfp.f1_score(HOT, HOT, labels=[3], average=None), "from 0 to 2"),
        (lambda: tpfp.accuracy_score(HOT, 2 * HOT), r"y_pred.*holds \[0, 2\]"),
        (lambda: tpfp.accuracy_score(HOT, sparse.csr_array(2 * HOT)), r"y_pred.*holds \[0, 2\]"),
        (lambda: tpfp.accuracy_score(HOT, PROBA), "y_pred.*threshold"),
        (lambda: tpfp.accuracy_score(HOT, HOT[:, :2]), r"\(3, 3\).*\(3, 2\)"),
        (lambda: tpfp.accuracy_score(HOT[:0], HOT[:0]), "empty"),
        (lambda: tpfp.accuracy_score(HOT[None], HOT[None]), r"\(1, 3, 3\)"),
        (
            lambda: tpfp.accuracy_score(sparse.csr_array([[1, 0], [1, np.nan]]), HOT[:2, :2]),
            "row 1",
        ),
        (lambda: tpfp.confusion_matrix(sparse.csr_array(HOT), HOT), "y_true is sparse"),
        (lambda: tpfp.cohen_kappa_score([0, None], [0, 1]), "y1 has 1 missing"),
        (lambda: tpfp.class_likelihood_ratios([0, 1, 2], [0, 1, 1]), "two classes"),
        (lambda: tpfp.classification_report(Y, Y, target_names=["a"]), "1 names for 2"),
        (lambda: tpfp.roc_auc_score([0, 1, 2], PROBA), "multi_class='ovr'"),
        (lambda: tpfp.roc_auc_score([0, 1, 2], PROBA * 2, multi_class="ovr"), "adds up to 2"),
        (lambda: tpfp.roc_auc_score([0, 1, 1], PROBA, multi_class="ovr"), "name them all"),
        (lambda: tpfp.roc_auc_score(HOT, np.where(HOT[1], np.nan, PROBA)), "3 missing"),
        (lambda: tpfp.roc_auc_score(HOT, PROBA, pos_label=0), "pos_label=0 cannot"),
        (lambda: tpfp.top_k_accuracy_score([0, 1, 2], PROBA, labels=[2, 1, 0]), "sorted"),
        (lambda: tpfp.top_k_accuracy_score([0, 1, 5], PROBA, labels=[0, 1, 2]), r"holds \[5\]"),
        (lambda: tpfp.top_k_accuracy_score([0, 1, 2], PROBA, k=0), "at least 1"),
        (lambda: tpfp.log_loss(Y, [-1, 0, 1, 0]), "logits"),
        (lambda: tpfp.log_loss([0, 1, 2], PROBA * 4), "holds 1.33"),
        (lambda: tpfp.log_loss([1, 1], [0.5, 0.5]), "name them all"),
        (lambda: tpfp.brier_score_loss(["a", "b"], [0, 1]), "Pass pos_label"),
        (lambda: tpfp.brier_score_loss(Y, SCORE, pos_label=2), "not among"),
        (lambda: tpfp.det_curve([1, 1], [0, 1]), "only one class"),
        (lambda: tpfp.auc([0], [1]), "2 points"),
        (lambda: tpfp.auc([0, 2, 1], [1, 1, 1]), "increasing or decreasing"),
        (lambda: tpfp.auc([0, 1, 2], [1, np.nan, 1]), "y has 1 missing"),
        (lambda: tpfp.set_num_threads(0), "at least 1"),
        (lambda: tpfp.set_num_threads(1.5), "integer"),
    ],
)
def test_bad_options(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()
