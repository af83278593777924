"""The names of single classes, and the classes that a mean leaves out."""

import math
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as sk

import tpfp
from tests.table import oracle
from tests.table.cases import Case, near, quietly
from tpfp._table import ENTRIES

pytestmark = pytest.mark.filterwarnings("ignore::tpfp.UndefinedMetricWarning")
BY_CLASS = [entry.name for entry in ENTRIES if entry.takes_average]
Y, Z, P = Case("f1", "classes").data(120)
ANIMALS = np.array(["ant", "bee", "cat", "a/b", "eel@1", "fox", "owl"])


def spelt(name, average):
    stem, at, number = name.partition("@")
    return f"{stem}_{average}{at}{number}"


def streamed(y, scores, names, **options):
    first, second = (tpfp.MetricSet(names, **options) for _ in range(2))
    first.update(y[:1], scores[:1])
    second.update(y[1:], scores[1:])
    return pickle.loads(pickle.dumps(first)).merge(second).result()


@pytest.mark.parametrize("form", ["classes", "labels"])
@pytest.mark.parametrize("name", BY_CLASS)
def test_each_class_is_measured_against_the_rest(name, form):
    case = Case(spelt(name, "per_class"), form)
    y, _, p = case.data(seed=1)
    if (name, form) == ("normalized_entropy", "classes"):
        with pytest.raises(ValueError, match="several labels per row"):
            case.measure(y, p)
        return
    stem, at, digits = name.partition("@")
    numbers, rows = [oracle.Fraction(digits)] if at else [], oracle.rows_of(form, y, p, None)
    expected = {}
    for label in range(p.shape[1]):
        column = oracle.column_of(rows, label)
        function = oracle.OF_A_COLUMN.get(stem + at)
        given = [column] if function else oracle.outcomes(column)
        function = function or oracle.OF_OUTCOMES[stem + at]
        expected[f"{name}/{label}"] = oracle.or_nan(function, *given, *numbers)
    assert case.measure(y, p) == near(expected)
    assert streamed(y, p, case.name, **case.options) == near(expected)
    assert Case(f"{name}/1", form).measure(y, p) == near(expected[f"{name}/1"])


def test_classes_are_named_as_the_user_has_them():
    expected = dict(
        zip(
            ANIMALS,
            sk.recall_score(Y, Z.argmax(1), average=None, zero_division=np.nan),
            strict=True,
        )
    )
    expected = {f"recall/{name}": value for name, value in expected.items()}
    for scores in (ANIMALS[Z.argmax(1)], pd.DataFrame(P, columns=ANIMALS)):
        assert tpfp.measure(ANIMALS[Y], scores, "recall_per_class") == near(expected)
        assert tpfp.measure(ANIMALS[Y], scores, "recall/a/b") == near(expected["recall/a/b"])
    assert streamed(ANIMALS[Y], ANIMALS[Z.argmax(1)], "recall_per_class") == near(expected)
    assert [*tpfp.measure([0.0, 1.0], [0, 1], "f1_per_class")] == ["f1/0", "f1/1"]


@pytest.mark.parametrize(
    ("labels", "pos_label"),
    [((0, 1), None), ((-1, 1), None), ((1, 0), 0), (("no", "yes"), "yes"), ((False, True), None)],
)
def test_one_score_per_row_is_for_the_positive_class(labels, pos_label):
    y, p = np.array(labels)[[0, 0, 0, 1, 1]], np.array([0.1, 0.2, 0.7, 0.9, 0.3])
    negative, positive = labels
    expected = {
        f"recall/{negative}": 2 / 3,
        f"recall/{positive}": 1 / 2,
        f"roc_auc/{positive}": 5 / 6,
    }
    names = ["recall_per_class", "roc_auc_per_class"]
    assert tpfp.measure(y, p, names, pos_label=pos_label) == near(expected)
    assert streamed(y, p, names, pos_label=pos_label) == near(expected)
    with pytest.raises(ValueError, match="names no class"):
        tpfp.measure(y, p, f"roc_auc/{negative}", pos_label=pos_label)


def test_a_class_by_query_is_a_mean_over_the_queries():
    query = np.arange(len(Y)) // 30
    expected = np.nanmean(
        [quietly(tpfp.measure, Y[query == q], P[query == q], "dice/2") for q in range(4)]
    )
    assert tpfp.measure(Y, P, "dice_per_class", query=query)["dice/2"] == near(expected)
    for scores, options in [(P, {}), (P.argmax(1), {"labels": range(7)})]:
        metrics = tpfp.MetricSet("dice_per_class", **options)
        for rows in (slice(60), slice(60, None)):
            metrics.update(Y[rows], scores[rows], query=query[rows])
        assert pickle.loads(pickle.dumps(metrics)).result()["dice/2"] == near(expected)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("fpr/typo", "names no class"),
        ("accuracy/1", "no value per class"),
        ("f1_macro/1", "both"),
        ("mcc_per_class", "no value per class"),
    ],
)
@pytest.mark.parametrize("scores", [P, P.argmax(1)], ids=["scores", "labels"])
def test_a_name_that_means_nothing_is_refused(name, message, scores):
    for ask in (tpfp.measure, streamed):
        with pytest.raises(ValueError, match=message):
            ask(Y, scores, name)


@pytest.mark.parametrize("scores", [P, P.argmax(1)], ids=["scores", "labels"])
@pytest.mark.parametrize("average", ["macro", "micro", "weighted"])
def test_excluded_classes_still_count_against_the_others(scores, average):
    expected = sk.f1_score(Y, P.argmax(1), labels=range(1, 7), average=average)
    for ask in (tpfp.measure, streamed):
        found = ask(Y, scores, [f"dice_{average}", "dice_per_class"], exclude_classes=[0])
        assert found[f"dice_{average}"] == near(expected)
        assert "dice/0" not in found
        assert "dice/1" in found


@pytest.mark.parametrize("average", ["macro", "micro", "weighted"])
def test_excluded_columns_are_left_out_of_the_areas(average):
    flags = np.eye(7, dtype=int)[Y]
    expected = sk.roc_auc_score(flags[:, 1:6], P[:, 1:6], average=average)
    for y, options in [(Y, {}), (flags, {"task": "multilabel"})]:
        options["exclude_classes"] = [0, 6]
        name = f"roc_auc_{average}"
        assert tpfp.measure(y, P, name, **options) == near(expected)
        assert streamed(y, P, name, **options)[name] == near(expected)
        assert tpfp.by_group(y, P, 0 * Y, metrics=name, **options)[name] == near([expected])


def test_a_class_to_exclude_must_be_one():
    with pytest.raises(ValueError, match=r"exclude_classes has \[9\]"):
        tpfp.measure(Y, P, "f1_macro", exclude_classes=9)
    with pytest.raises(ValueError, match="every class"):
        tpfp.measure(Y, P, "f1_macro", exclude_classes=range(7))
    y, p = [0, 0, 1, 1], [0.1, 0.6, 0.7, 0.8]
    assert tpfp.measure(y, p, "f1_macro", exclude_classes=[0]) == tpfp.measure(y, p, "f1")


def test_an_ignored_label_is_no_class_even_if_it_is_predicted():
    y, predicted = np.array([0, 0, 1, 1, 2, 2]), np.array([0, 1, 1, 0, 2, 2])
    for scores in (predicted, np.eye(3)[predicted]):
        found = tpfp.measure(y, scores, ["iou_macro", "iou_per_class"], ignore_index=0)
        assert found == {"iou_macro": 0.75, "iou/1": 0.5, "iou/2": 1}
    accumulator = tpfp.ConfusionAccumulator(ignore_index=0)
    accumulator.update(y, predicted)
    matrix = pickle.loads(pickle.dumps(accumulator.result()))
    assert matrix.iou(average="macro") == (matrix + matrix).iou(average="macro") == 0.75
    assert matrix.dice(average=None).tolist() == [0, 2 / 3, 1]
    assert tpfp.measure([0, 1, 1, 255], [0, 1, 255, 0], "recall", ignore_index=255) == 0.5


@pytest.mark.parametrize("logits", [False, True])
@pytest.mark.parametrize("width", [2, 7])
def test_pos_label_makes_class_scores_one_against_the_rest(width, logits):
    y, z = Y % width, Z[:, :width]
    p = np.exp(z) / np.exp(z).sum(axis=1, keepdims=True)
    names = [
        "ece",
        "log_loss",
        "brier",
        "normalized_entropy",
        "miscalibration",
        "calibration_ratio",
    ]
    for label in (0, 1):
        expected = tpfp.measure(y == label, p[:, label], names)
        options = {"pos_label": label, "logits": logits}
        assert tpfp.measure(y, z if logits else p, names, **options) == pytest.approx(expected)
        assert streamed(y, z if logits else p, names, **options) == pytest.approx(expected)


def test_the_calibration_ratio_of_class_scores_needs_a_positive_class():
    assert tpfp.measure([0, 1], [[0.5, 0.5], [0.25, 0.75]], "calibration_ratio") == 1.25
    with pytest.raises(ValueError, match="pos_label"):
        tpfp.measure(Y, P, "calibration_ratio")


def test_quadratic_kappa_counts_places_as_scikit_learn_does():
    rng = np.random.default_rng(0)
    y, predicted, w = *rng.choice([1, 2, 5, 9], (2, 80)), rng.random(80)
    for labels in (None, [1, 2, 3, 5, 9], [5, 1, 9, 2]):
        expected = sk.cohen_kappa_score(
            y, predicted, labels=labels, weights="quadratic", sample_weight=w
        )
        assert tpfp.measure(
            y, predicted, "quadratic_kappa", labels=labels, sample_weight=w
        ) == near(expected)
    expected = sk.cohen_kappa_score(y, predicted, weights="quadratic")
    assert streamed(y, predicted, "quadratic_kappa") == near({"quadratic_kappa": expected})
    grades = ["low", "mid", "high"]
    with pytest.warns(UserWarning, match=r"order \['high', 'low', 'mid'\]"):
        tpfp.measure(grades, grades, "quadratic_kappa")
    assert tpfp.measure(grades, grades[::-1], "quadratic_kappa", labels=grades) == near(-1)
    assert math.isnan(tpfp.measure([3, 3], [3, 3], "quadratic_kappa"))
    with pytest.raises(ValueError, match="limited to 2,000"):
        tpfp.measure(np.arange(5000), np.arange(5000), "quadratic_kappa")


NAMES = ["owl", "ant", "eel"]  # not in sorted order
INDICES = np.arange(60) % 3
LOGITS = np.random.default_rng(0).normal(size=(60, 3)) + np.eye(3)[INDICES]


@pytest.mark.parametrize("ignored", [None, 0, -100])
@pytest.mark.parametrize("output", [LOGITS, LOGITS.argmax(axis=1)], ids=["scores", "labels"])
def test_text_names_the_classes_of_indices(output, ignored):
    y = np.where(np.arange(60) < 5, ignored or 0, INDICES)
    names = ["recall_per_class", "f1_macro", "quadratic_kappa"]
    options = {"logits": output.ndim == 2, "ignore_index": ignored}
    by_index = tpfp.measure(y, output, names, **options)
    expected = {f"recall/{name}": by_index.get(f"recall/{at}") for at, name in enumerate(NAMES)}
    expected = {name: value for name, value in expected.items() if value is not None}
    expected |= {name: by_index[name] for name in names[1:]}
    assert tpfp.measure(y, output, names, labels=NAMES, **options) == near(expected)
    metrics = tpfp.MetricSet(names, labels=NAMES, keep="confusion", **options)
    for rows in np.array_split(np.arange(60), 7):
        metrics.update(y[rows], output[rows])
    metrics = pickle.loads(pickle.dumps(metrics))
    assert metrics.result() == near(expected)
    assert list(metrics.confusion().labels) == NAMES


def test_text_names_the_two_sides_of_one_score():
    y, scores = INDICES % 2, np.linspace(0, 1, 60)
    metrics = tpfp.MetricSet("f1_per_class", labels=["ok", "fraud"], pos_label="fraud")
    for rows in np.array_split(np.arange(60), 7):
        metrics.update(y[rows], scores[rows])
    ok, fraud = sk.f1_score(y, scores >= 0.5, average=None)
    assert metrics.result() == near({"f1/ok": ok, "f1/fraud": fraud})


@pytest.mark.parametrize(
    ("y", "labels", "message"),
    [
        (INDICES + 1, NAMES, "holds 3, but labels names the classes 0 to 2"),
        (INDICES - 1, NAMES, "holds -1, but labels"),
        (INDICES, ["2", "0", "1"], "Use one kind of label"),
    ],
)
def test_what_is_evidently_no_index_gets_no_name(y, labels, message):
    with pytest.raises(ValueError, match=message):
        tpfp.measure(y, LOGITS, "accuracy", logits=True, labels=labels)


@pytest.mark.parametrize("excluded", ["0", 7])
def test_an_excluded_class_that_no_predicted_label_has_is_told(excluded):
    with pytest.warns(UserWarning, match="none is left out"):
        tpfp.measure(INDICES, INDICES, "dice_macro", exclude_classes=[excluded])


@pytest.mark.parametrize("by_query", [False, True])
@pytest.mark.parametrize("output", [LOGITS, LOGITS.argmax(axis=1)], ids=["scores", "labels"])
def test_an_ignored_label_stays_out_of_means_in_a_loaded_state(output, by_query):
    names = ["iou_macro", "f1_micro", *["roc_auc_micro"] * (output.ndim == 2)]
    options = {"logits": output.ndim == 2, "ignore_index": 0}
    query = np.arange(60) // 30 if by_query else None
    metrics = tpfp.MetricSet(names, whole_queries=False, keep="confusion", **options)
    metrics.update(INDICES, output, query=query)
    loaded = pickle.loads(pickle.dumps(metrics))
    assert loaded.result() == near(tpfp.measure(INDICES, output, names, query=query, **options))
    assert loaded.confusion().iou(average="macro") == metrics.confusion().iou(average="macro")
