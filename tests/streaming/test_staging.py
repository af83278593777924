"""A small batch that skips the reader must fare exactly as one that does not."""

import warnings

import numpy as np
import pytest

import tpfp
from tpfp._runtime import sizes

CLASSES = 5


def probabilities(rng, *shape):
    return rng.dirichlet(np.ones(CLASSES), shape).astype(np.float32)


# The names, the options, and how to draw a batch of some rows.
KINDS = {
    "scores": (["roc_auc", "brier"], {}, lambda r, n: (r.integers(0, 2, n), r.random(n))),
    "signs": (["f1"], {"logits": True}, lambda r, n: (r.choice([-1.0, 1], n), r.normal(size=n))),
    "masks": (
        ["dice"],
        {"task": "binary", "ignore_index": 255},
        lambda r, n: (r.choice([0, 1, 255], (n, 3)).astype(np.uint8), r.random((n, 3))),
    ),
    "labels": (["f1_macro", "accuracy"], {}, lambda r, n: r.integers(0, 7, (2, n))),
    "many labels": (["accuracy"], {}, lambda r, n: r.integers(250, 260, (2, n), np.int32)),
    "listed": (["f1_macro"], {"labels": [0, 1, 2]}, lambda r, n: r.integers(0, 3, (2, n))),
    "logits": (
        ["log_loss", "accuracy@2", "roc_auc_macro"],
        {"logits": True, "ignore_index": -100},
        lambda r, n: (r.choice([-100, *range(CLASSES)], n), r.normal(size=(n, CLASSES))),
    ),
    "tokens": (
        ["perplexity", "ece"],
        {"class_axis": -1},
        lambda r, n: (r.integers(0, CLASSES, (n, 2)), probabilities(r, n, 2)),
    ),
    "multilabel": (
        ["f1_macro", "accuracy"],
        {"task": "multilabel"},
        lambda r, n: (r.random((n, 4)) < 0.4, r.random((n, 4), np.float32)),
    ),
    "targets": (["mae", "r2"], {}, lambda r, n: r.normal(1e4, 1, (2, n))),
}
FAULTS = [np.nan, np.inf, -1, 1.5, 2, 0.05, 255, 257, -100, 9, 1e200]


def outcome(action):
    with warnings.catch_warnings(action="ignore"):
        try:
            return action()
        except ValueError as error:
            return str(error)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("weighted", [False, True])
def test_staged_batches_give_the_values_and_the_errors_of_read_ones(monkeypatch, kind, weighted):
    monkeypatch.setattr(sizes, "CACHE_ROWS", 200)  # so that the buffer fills
    names, options, draw = KINDS[kind]
    staged, plain = (tpfp.MetricSet(names, **options) for _ in range(2))
    monkeypatch.setattr(plain, "_stage", lambda *_: False)
    rng, waited = np.random.default_rng(0), 0
    for step in range(150):
        y, scores = draw(rng, rng.choice([1, 6, 6, 6, 9]) if step else 20)
        weights = rng.random(y.shape if kind != "multilabel" else len(y)) if weighted else None
        if step % 3 == 2:
            spoilt = [y, scores, weights][rng.integers(2 + weighted)]
            with np.errstate(all="ignore"):
                spoilt.flat[-1] = np.array(rng.choice(FAULTS)).astype(spoilt.dtype)

        def update(metrics, batch=(y, scores), weights=weights):
            return outcome(lambda: metrics.update(*batch, sample_weight=weights))

        assert update(staged) == update(plain)
        waited += bool(staged._state.staging and staged._state.staging.size)
        scores[...] = 0  # the caller may use their array again
        if step % 50 == 49:
            assert outcome(staged.result) == pytest.approx(outcome(plain.result), nan_ok=True)
    assert waited > 100


def test_class_255_of_many_is_not_taken_for_a_mask():
    metrics = tpfp.MetricSet("accuracy")
    for true, predicted in [(700, 700), (255, 1)]:
        metrics.update(np.array([true]), np.array([predicted]))
    assert metrics.result() == {"accuracy": 0.5}


def test_a_miscoded_mask_is_refused_in_a_later_batch():
    metrics, empty = tpfp.MetricSet("iou_macro"), np.zeros(4, np.uint8)
    for _ in range(2):
        metrics.update(empty, empty)
    with pytest.raises(ValueError, match="coded 0 and 255"):
        metrics.update(np.uint8([0, 255, 255, 0]), np.uint8([0, 1, 1, 0]))


def test_classes_on_the_second_axis_are_not_read_as_the_last():
    rng, metrics = np.random.default_rng(0), tpfp.MetricSet("accuracy", class_axis=1)
    y, scores = rng.integers(0, 3, (8, 3)), rng.random((8, 3, 3))
    for at in range(0, 8, 2):
        metrics.update(y[at : at + 2], scores[at : at + 2])
    assert metrics.result() == {"accuracy": (scores.argmax(axis=1) == y).mean()}


@pytest.mark.parametrize("kind", KINDS)
def test_tensors_in_any_memory_are_staged_as_arrays_are(kind):
    torch = pytest.importorskip("torch")
    names, options, draw = KINDS[kind]
    forms = [
        lambda t: t,
        lambda t: torch.cat([t, t])[len(t) :],
        lambda t: torch.stack([t, t], -1)[..., 0],
        lambda t: t.clone().requires_grad_() if t.is_floating_point() else t,
        lambda t: torch.complex(t, -t).conj().imag if t.is_floating_point() else t,
        lambda t: t.numpy(),
    ]
    of_arrays, of_tensors = (tpfp.MetricSet(names, **options) for _ in range(2))
    rng = np.random.default_rng(0)
    for rows in (30, 30, 1, 1, 7):
        for form in forms:
            batch = draw(rng, rows)
            of_arrays.update(*batch)
            of_tensors.update(*(form(torch.from_numpy(column)) for column in batch))
    assert of_tensors._state.staging.size
    assert of_tensors.result() == pytest.approx(of_arrays.result(), rel=1e-12)
