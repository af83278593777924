"""What docs/training.md says of torchmetrics: which names match, and where the values differ."""

import pytest

import tpfp
from tests.table.cases import quietly

torch = pytest.importorskip("torch")
theirs = pytest.importorskip("torchmetrics.functional.classification")


@pytest.mark.parametrize(
    ("name", "function", "options"),
    [
        ("accuracy", "accuracy", {"average": "micro"}),
        ("accuracy@5", "accuracy", {"average": "micro", "top_k": 5}),
        ("balanced_accuracy", "accuracy", {}),
        ("f1_macro", "f1_score", {}),
        ("iou_macro", "jaccard_index", {}),
        ("roc_auc", "auroc", {}),
        ("average_precision", "average_precision", {}),
        ("ece", "calibration_error", {}),
    ],
)
def test_ordinary_rows_agree(name, function, options):
    torch.manual_seed(0)
    y = torch.randint(10, (500,))
    logits = torch.randn(500, 10) + 2 * torch.eye(10)[y]
    expected = getattr(theirs, f"multiclass_{function}")(logits, y, 10, **options).item()
    assert tpfp.measure(y, logits, name, logits=True) == pytest.approx(expected, abs=1e-6)


NO_THIRD = [[0.8, 0.1, 0.1], [0.1, 0.8, 0.1], [0.1, 0.8, 0.1]]


@pytest.mark.filterwarnings("ignore:No positive samples")
@pytest.mark.parametrize(
    ("name", "function", "y", "scores", "logits", "values"),
    [
        ("accuracy", "binary_accuracy", [1, 1], [0.1, 0.2], True, (1, 0)),
        ("roc_auc", "binary_auroc", [0, 1], [20.0, 21.0], True, (1, 0.5)),
        ("accuracy", "binary_accuracy", [1], [0.5], False, (1, 0)),
        ("roc_auc", "multiclass_auroc", [0, 1, 1], NO_THIRD, False, (1, 2 / 3)),
        ("precision_macro", "multiclass_precision", [0, 1, 2], NO_THIRD, False, (0.75, 0.5)),
        ("ece", "binary_calibration_error", [0, 1], [1.0, 0.95], False, (0.475, 0.525)),
    ],
)
def test_the_differences(name, function, y, scores, logits, values):
    y, scores = torch.tensor(y), torch.tensor(scores)
    ours = quietly(tpfp.measure, y, scores, name, logits=logits)
    other = getattr(theirs, function)(scores, y, *scores.shape[1:]).item()
    assert (ours, other) == pytest.approx(values)


def test_multilabel_accuracy_is_of_whole_rows():
    y, scores = torch.tensor([[1, 0], [1, 1]]), torch.tensor([[0.9, 0.1], [0.9, 0.1]])
    assert tpfp.measure(y, scores, "accuracy", task="multilabel") == 0.5
    assert theirs.multilabel_accuracy(scores, y, 2).item() == 0.75
    assert theirs.multilabel_exact_match(scores, y, 2).item() == 0.5
    assert tpfp.measure(y, scores, "accuracy", task="binary") == 0.75


def test_a_threshold_is_in_the_scores_own_units():
    y, logits = torch.tensor([1, 1]), torch.tensor([0.3, 2.0])
    assert tpfp.measure(y, logits, "accuracy", logits=True, threshold=0.5) == 0.5
    assert theirs.binary_accuracy(logits, y, threshold=0.5).item() == 1


def test_a_nan_logit_is_an_error():
    y, logits = torch.tensor([0, 1]), torch.tensor([[torch.nan, 2.0, 0], [0, 2, 0]])
    assert theirs.multiclass_accuracy(logits, y, 3, average="micro").item() == 1
    with pytest.raises(ValueError, match="missing"):
        tpfp.measure(y, logits, "accuracy", logits=True)
