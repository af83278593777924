from fractions import Fraction

import numpy as np
import pytest

import tpfp
from tests import oracle
from tests.samples import WEIGHTS, close

LABELS = {
    "binary": np.array([0, 1]),
    "bool": np.array([False, True]),
    "signs": np.array([-1, 1], "i1"),
    "floats": np.array([0.0, 1.0, 4.0]),
    "float16": np.array([0, 1, 3], "f2"),
    "uint8": np.array([0, 20, 250, 255], "u1"),
    "far apart": np.array([-(2**63), 7, 2**63 - 1]),
    "uint64": np.array([2**64 - 3, 2**64 - 2, 2**64 - 1], "u8"),
    "text": np.array(["ant", "bee", "cat"]),
    "objects": np.array(["ant", "bee", "cat"], object),
}
RATES = {
    "precision": lambda tp, fp, fn, tn: Fraction(tp, tp + fp),
    "recall": lambda tp, fp, fn, tn: Fraction(tp, tp + fn),
    "specificity": lambda tp, fp, fn, tn: Fraction(tn, tn + fp),
    "fpr": lambda tp, fp, fn, tn: Fraction(fp, tn + fp),
    "f1": lambda tp, fp, fn, tn: Fraction(2 * tp, 2 * tp + fp + fn),
}


def draw(labels, weights="unweighted", n=120):
    rng = np.random.default_rng(0)
    return *rng.choice(LABELS[labels], (2, n)), WEIGHTS[weights](rng, n)


@pytest.mark.parametrize("weights", WEIGHTS)
@pytest.mark.parametrize("labels", LABELS)
@pytest.mark.parametrize("path", ["default", "hashed", "few buckets"])
def test_every_metric_matches_the_oracle(use_path, path, labels, weights):
    use_path(path)
    y, predicted, weight = rows = draw(labels, weights)
    matrix = tpfp.confusion(y, predicted, sample_weight=weight)
    assert matrix.labels.tolist() == LABELS[labels].tolist()
    outcomes = [oracle.outcomes(*rows, label) for label in LABELS[labels].tolist()]
    pooled = [sum(column) for column in zip(*outcomes, strict=True)]
    support = [tp + fn for tp, _, fn, _ in outcomes]
    for name, rate in RATES.items():
        method, values = getattr(matrix, name), [rate(*counts) for counts in outcomes]
        assert method(average=None) == close(values)
        assert method(average="micro") == close(rate(*pooled))
        assert method(average="macro") == close(sum(values) / len(values))
        assert method(average="weighted") == close(np.dot(values, support) / sum(support))
    accuracy = Fraction(pooled[0], sum(support))
    assert matrix.accuracy() == close(accuracy)
    assert matrix.error_rate() == close(1 - accuracy)
    assert tpfp.accuracy_score(y, predicted, sample_weight=weight) == close(accuracy)
    assert tpfp.error_rate(y, predicted, sample_weight=weight) == close(1 - accuracy)
    assert matrix.mcc() == pytest.approx(oracle.mcc(*rows), abs=1e-13)
    one = tpfp.confusion(y, predicted, sample_weight=weight, pos_label=LABELS[labels][1])
    assert (one.tp, one.fp, one.fn, one.tn) == close(outcomes[1])


@pytest.mark.parametrize("beta", [0.5, 1, 2, 7])
def test_fbeta_follows_its_formula(beta):
    matrix = tpfp.confusion(*draw("binary")[:2])
    p, r = matrix.precision(), matrix.recall()
    assert matrix.fbeta(beta) == close((1 + beta**2) * p * r / (beta**2 * p + r))


def test_fbeta_tends_to_precision_and_recall():
    matrix = tpfp.confusion(*draw("binary")[:2])
    assert matrix.fbeta(0) == matrix.fbeta(1e-200) == matrix.precision()
    assert matrix.fbeta(np.inf) == matrix.fbeta(1e200) == matrix.recall()
    with pytest.raises(ValueError, match="beta"):
        matrix.fbeta(-1)


@pytest.mark.parametrize("heavy", range(4))
def test_one_heavy_cell_does_not_swallow_the_others(heavy):
    y, predicted, weight = [0, 0, 1, 1], [0, 1, 0, 1], np.array([1.1, 1.3, 0.7, 2.9])
    weight[heavy] = 3e15
    by_label = tpfp.confusion(y, predicted, sample_weight=weight)
    by_score = tpfp.evaluate(y, predicted, sample_weight=weight).at(1)
    for matrix in (by_label, by_score):
        assert (matrix.tn, matrix.fp, matrix.fn, matrix.tp) == tuple(weight)
        assert matrix.mcc() == close(oracle.mcc(y, predicted, weight))


def test_a_hundred_thousand_classes_need_no_square():
    y = np.arange(100_000)
    matrix = tpfp.confusion(y, np.where(y % 4, y, y + 1))
    assert matrix.accuracy() == matrix.recall(average="macro") == 0.75


def test_counts_are_numbers_for_a_positive_class_and_arrays_without():
    assert type(tpfp.confusion([0, 1], [1, 1]).tp) is int
    assert tpfp.confusion([0, 0], [0, 0]).tn == 2
    assert tpfp.confusion(["no"], ["no"], pos_label="yes").tn == 1
    assert tpfp.confusion([0, 1, 2], [0, 2, 2]).fp.tolist() == [0, 0, 1]
    with pytest.raises(ValueError, match=r"\['a', 'b'\].*pos_label"):
        tpfp.confusion(["a", "b"], ["a", "a"]).recall()
    with pytest.raises(ValueError, match="average"):
        tpfp.confusion([0, 1, 2], [0, 2, 2]).f1()
    with pytest.raises(ValueError, match="pos_label='c'"):
        tpfp.confusion(["a", "b"], ["a", "a"], pos_label="c")


def test_labels_set_the_order_and_may_not_drop_rows():
    matrix = tpfp.confusion(["a", "b", "b"], ["a", "a", "b"], labels=["b", "z", "a"])
    assert matrix.to_array().tolist() == [[1, 0, 1], [0, 0, 0], [0, 0, 1]]
    with pytest.raises(ValueError, match=r"\['b'\], which are not in labels"):
        tpfp.confusion(["a", "b"], ["a", "a"], labels=["a"])


def test_undefined_rates_are_nan_and_stay_out_of_means():
    with pytest.warns(tpfp.UndefinedMetricWarning, match="never predicted"):
        assert np.isnan(tpfp.confusion([0, 1], [0, 0]).precision())
    with pytest.warns(tpfp.UndefinedMetricWarning, match=r"leaves \[2\] out"):
        assert tpfp.confusion([0, 1, 2], [0, 1, 1]).precision(average="macro") == 0.75
    with pytest.warns(tpfp.UndefinedMetricWarning, match="MCC"):
        assert np.isnan(tpfp.confusion([0, 1], [1, 1]).mcc())


@pytest.mark.parametrize("labels", LABELS)
def test_batches_with_different_classes_add_up_to_the_whole(labels):
    y, predicted, _ = draw(labels)
    batches = np.array_split(np.arange(len(y)), [1, 2, 30])
    assert sum(tpfp.confusion(y[b], predicted[b]) for b in batches) == tpfp.confusion(y, predicted)


def test_adding_refuses_matrices_that_mean_different_things():
    plain = tpfp.confusion([0, 1], [0, 1])
    with pytest.raises(ValueError, match="positive classes"):
        plain + tpfp.confusion([0, 1], [0, 1], pos_label=0)
    with pytest.raises(ValueError, match="text"):
        plain + tpfp.confusion(["0"], ["1"])
    with pytest.raises(TypeError):
        plain + 1


def test_several_classes_print_as_a_table():
    assert repr(
        tpfp.confusion(["a", "b", "c\n", "b"], ["a", "c\n", "c\n", "c\n"])
    ).splitlines() == [
        "ConfusionMatrix(classes=3, accuracy=0.5)",
        "true \\ predicted  a  b  c\\n",
        "a                 1  0    0",
        "b                 0  0    2",
        "c\\n               0  0    1",
    ]
