import numpy as np
import pytest
from sklearn import metrics

from tpfp.integrations.transformers import compute_metrics

NAMES = ["accuracy", "f1_macro", "log_loss"]


@pytest.mark.filterwarnings("ignore:::torch")
@pytest.mark.parametrize("streams", [False, True])
@pytest.mark.parametrize("task", ["Sequence", "Token"])
def test_in_a_trainer(task, streams, tmp_path):
    transformers, torch = pytest.importorskip("transformers"), pytest.importorskip("torch")
    torch.manual_seed(0)
    sizes = {"hidden_size": 8, "num_attention_heads": 1, "intermediate_size": 8, "vocab_size": 20}
    config = transformers.BertConfig(
        num_hidden_layers=1, num_labels=3, initializer_range=1.0, output_hidden_states=True, **sizes
    )
    model = getattr(transformers, f"BertFor{task}Classification")(config).eval()
    tokens = torch.randint(20, (21, 3))  # as many tokens as classes, so the axis matters
    labels = torch.randint(3, tokens.shape if task == "Token" else (21,))
    labels.view(-1)[::5] = -100
    rows = [{"input_ids": x, "labels": y} for x, y in zip(tokens, labels, strict=True)]
    arguments = transformers.TrainingArguments(
        tmp_path, per_device_eval_batch_size=4, batch_eval_metrics=streams, use_cpu=True
    )
    trainer = transformers.Trainer(model, arguments, compute_metrics=compute_metrics(NAMES))
    for size in (21, 14):  # the second evaluation starts afresh
        kept = labels[:size] >= 0
        y, p = labels[:size][kept], model(tokens[:size]).logits.detach().double().softmax(-1)[kept]
        expected = [
            metrics.accuracy_score(y, p.argmax(-1)),
            metrics.f1_score(y, p.argmax(-1), average="macro"),
            metrics.log_loss(y, p),
        ]
        found = trainer.evaluate(rows[:size])
        assert [found[f"eval_{name}"] for name in NAMES] == pytest.approx(expected, rel=1e-5)


def test_a_failed_evaluation_leaves_no_rows_to_the_next():
    compute, logits = compute_metrics("accuracy"), np.array([[0.0, 1.0], [1.0, 0.0]])
    assert compute((logits, [0, 1]), compute_result=False) == {}
    with pytest.raises(ValueError, match="missing"):
        compute((logits * np.nan, [0, 1]), compute_result=False)
    assert compute((logits, [1, 0])) == {"accuracy": 1}


def test_predicted_labels_are_not_taken_for_logits():
    prediction = np.array([[0, 1], [1, 0]]), np.array([[0, 1], [0, -100]])
    with pytest.raises(ValueError, match="logits=False"):
        compute_metrics("accuracy")(prediction)
    assert compute_metrics("accuracy", logits=False, task="multiclass")(prediction) == {
        "accuracy": 2 / 3
    }


def test_several_labels():
    logits, labels = np.array([[2.0, -1.0], [0.5, 3.0]]), np.array([[1.0, 0.0], [0.0, 1.0]])
    assert compute_metrics("f1_micro", task="multilabel")((logits, labels)) == {"f1_micro": 0.8}
    with pytest.raises(ValueError, match="label_names"):
        compute_metrics("f1")(((logits, logits), (labels, labels)))


@pytest.mark.parametrize(
    "mode", [{}, {"batch_eval_metrics": True}, {"eval_do_concat_batches": False}]
)
def test_a_causal_model_has_its_own_loss(mode, tmp_path):
    torch, transformers = map(pytest.importorskip, ["torch", "transformers"])
    torch.manual_seed(0)
    sizes = {"vocab_size": 11, "n_embd": 8, "n_layer": 1, "n_head": 1, "initializer_range": 1.0}
    config = transformers.GPT2Config(**sizes, bos_token_id=0, eos_token_id=0)
    model, tokens = transformers.GPT2LMHeadModel(config).eval(), torch.randint(11, (8, 6))
    arguments = transformers.TrainingArguments(
        tmp_path, per_device_eval_batch_size=4, use_cpu=True, disable_tqdm=True, **mode
    )
    metrics = compute_metrics("log_loss", shift=True)
    trainer = transformers.Trainer(model, arguments, compute_metrics=metrics)
    values = trainer.evaluate([{"input_ids": ids, "labels": ids} for ids in tokens])
    assert values["eval_log_loss"] == pytest.approx(model(tokens, labels=tokens).loss.item(), 1e-5)


def test_a_forgotten_shift_warns():
    tokens = np.random.default_rng(0).integers(0, 20, (3, 30))
    predicted = np.roll(tokens, -1, axis=1)
    logits = 5.0 * np.eye(20)[predicted]
    with pytest.warns(UserWarning, match="shift=True"):
        compute_metrics("accuracy")((logits, tokens))
    assert compute_metrics("accuracy", shift=False)((logits, tokens))["accuracy"] < 0.2
    for outputs, options in [
        (logits, {}),
        (logits.transpose(0, 2, 1), {"class_axis": 1}),
        (predicted, {"logits": False, "task": "multiclass"}),
    ]:
        metrics = compute_metrics("accuracy", shift=True, **options)
        assert metrics((outputs, tokens)) == {"accuracy": 1}


def test_batches_of_different_lengths():
    labels = [np.array([[1, 0, -100]]), np.array([[1], [1]])]
    logits = [np.eye(2)[[[1, 1, 1]]], np.eye(2)[[[1], [1]]]]
    assert compute_metrics("accuracy")((logits, labels)) == {"accuracy": 0.75}
    with_states = [(batch, None) for batch in logits]
    assert compute_metrics("accuracy")((with_states, labels)) == {"accuracy": 0.75}
    with pytest.raises(ValueError, match="2 batches of predictions, but 1"):
        compute_metrics("accuracy")((logits, labels[:1]))
