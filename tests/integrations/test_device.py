"""A MetricSet's path for accelerators. Meta tensors show that it never waits, as they have no
values to wait for. CPU tensors, sent down the same path, show that it is right."""

import pickle
from functools import partial
from unittest.mock import Mock

import numpy as np
import pytest

import tpfp
from tests.table.cases import CASES, quietly
from tests.table.test_class_scores import logits
from tpfp._streaming import device

torch = pytest.importorskip("torch")
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")

STEP = ["accuracy", "accuracy@2", "f1_macro", "log_loss", "brier", "ece"]
PROBA = np.array([[0.7, 0.2, 0.1], [0.1, 0.6, 0.3], [0.2, 0.5, 0.3], [0.3, 0.3, 0.4]])


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=needs_gpu)])
def put(request, monkeypatch):
    """Return a function that makes a tensor which takes the path."""
    if request.param == "cpu":
        monkeypatch.setattr(device, "is_remote", torch.is_tensor)
    return lambda values, dtype=None: torch.tensor(np.array(values), dtype=dtype).to(request.param)


def close(expected, error=1e-11):
    return pytest.approx(expected, rel=error, abs=error / 10, nan_ok=True)


def kept_bytes(metrics):
    return sum(a.nbytes for batch in metrics._queue._waiting for a in batch.columns.values())


def meta(*shape, dtype=torch.float32):
    return torch.empty(shape, dtype=dtype, device="meta")


@pytest.mark.parametrize("form", ["column", "classes", "labels", "classes, with no areas"])
@pytest.mark.parametrize("by_query", [False, True])
@pytest.mark.parametrize("of_logits", [False, True])
def test_every_metric_is_as_on_the_host(form, by_query, of_logits, put):
    cases = [case for case in CASES if case.form == form.partition(",")[0]]
    cases = [case for case in cases if case.takes_query or not by_query]
    names = [c.name for c in cases if "," not in form or "order" not in statistics_of(c.name)]
    options = {"logits": of_logits, **cases[0].options}
    y, z, p = cases[0].data(120, seed=1)
    scores, query = z if of_logits else p, np.arange(120) // 10
    weights = 1 + query % 3 if by_query else None
    metrics = tpfp.MetricSet(names, **options)
    for at in np.split(np.arange(120), [0, 20, 30, 80]):
        batch = put(y[at]), put(scores[at]).requires_grad_()
        more = {"query": [*map(str, query[at])], "sample_weight": put(1 + query[at] % 3)}
        metrics.update(*batch, **more if by_query else {})
        for tensor in (*batch, more["sample_weight"]):
            tensor.detach().fill_(1)  # a loop may use its buffers again
    assert kept_bytes(metrics)
    options |= {"query": query if by_query else None, "sample_weight": weights}
    expected = quietly(tpfp.measure, y, scores, names, **options)
    assert quietly(pickle.loads(pickle.dumps(metrics)).result) == close(expected)


def statistics_of(name):
    return tpfp._table.select(name).statistics


@pytest.mark.parametrize("dtype", [torch.float64, torch.float32, torch.float16, torch.bfloat16])
@pytest.mark.parametrize("classes", [2, 70])
@pytest.mark.parametrize("block", [1, 1000, 5000, device.BLOCK_CELLS])
def test_hard_logits_in_any_layout(dtype, classes, block, put, monkeypatch):
    monkeypatch.setattr(device, "BLOCK_CELLS", block)
    y, z = logits(120, classes)
    y[np.isinf(z[np.arange(120), y])] = 0
    y[::7], z[::14, 0], z[5], z[6, :2] = -100, np.nan, -np.inf, np.inf
    y[6], weights = 1, [1, 0, 2.5, 1]
    y, z = put(y).view(4, 30), put(z, dtype).view(4, 30, classes)
    options = {"logits": True, "ignore_index": -100}
    expected = quietly(tpfp.measure, y, z, STEP, sample_weight=weights, **options)
    for labels, scores in [(y, z), (y.cpu().numpy(), z.transpose(1, 2).contiguous())]:
        metrics = tpfp.MetricSet(STEP, **options)
        metrics.update(labels, scores, sample_weight=weights)
        assert quietly(metrics.result) == close(expected, 1e-11 if z.itemsize == 8 else 1e-6)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("column", [1, slice(None)])
def test_probabilities_are_clipped_by_their_own_dtype(dtype, column, put):
    y, p = put([0, 1, 1]), put([[0, 1], [0.25, 0.75], [0, 1]], dtype)[:, column]
    metrics = tpfp.MetricSet(["log_loss", "brier", "ece"])
    metrics.update(y, p)
    assert metrics.result() == close(tpfp.measure(y, p, [*metrics.result()]), 1e-6)


@pytest.mark.parametrize(
    ("y", "scores", "options"),
    [
        (["c", "a", "b", "a"], PROBA, {"labels": ["c", "a", "b"]}),
        (np.array([30, 10, 20, 10]), PROBA, {"labels": [30, 10, 20]}),
        ([0, 1, 2, 1], PROBA * [[1], [np.nan], [1], [1]], {"nan_policy": "omit"}),
        ([0, 1, 2, 1], (PROBA * 10).astype(int), {}),
        ([[0, 1], [2, 1]], [[0, 2], [2, 1]], {"task": "multiclass"}),
        (np.eye(3, dtype=int)[[0, 1, 2, 1]].T, PROBA.T, {"task": "multilabel", "class_axis": 0}),
    ],
)
def test_other_ways_to_read_rows(y, scores, options, put):
    metrics = tpfp.MetricSet(["accuracy", "iou_macro"], **options)
    metrics.update(y, put(scores))
    assert kept_bytes(metrics)
    assert metrics.result() == tpfp.measure(y, scores, ["accuracy", "iou_macro"], **options)


@pytest.mark.parametrize("names", [STEP, [*STEP, "roc_auc"]])
@pytest.mark.parametrize(
    ("y", "scores", "weights", "message"),
    [
        ([0, 1, 7, 7], PROBA, None, " at row 2,.*7"),
        ([0, -100, 0, 1], PROBA, None, " at row 1,.*ignore_index"),
        ([1, 2, 2, 3], PROBA, None, " at row 3,.*Number the classes from 0"),
        ([0, 1, 2, 0.5], PROBA, None, " at row 3,"),
        ([0, 1, 2, 2], PROBA * [[1], [1], [1], [np.nan]], None, " at row 3,.*missing"),
        ([0, 1, 2, 2], PROBA * [[1], [3], [1], [1]], None, " at row 1,.*no probability"),
        ([0, 1, 2, 2], PROBA * [[1], [1], [0.5], [1]], None, " at row 2,.*adds up to 0.5"),
        ([0, 1, 2, 2], PROBA, [1, -1, 1, 1], " at row 1,.*not negative"),
        ([0, 1], np.full((2, 4), 0.25), None, ", and.*earlier ones were for"),
    ],
)
def test_a_bad_batch_is_named_and_left_out(names, y, scores, weights, message, put):
    metrics = tpfp.MetricSet(names)
    metrics.update(put([0, 1, 2, 2]), put(PROBA))
    metrics.update(put(y), put(scores), sample_weight=weights)
    metrics.update(put([1, 1, 0, 2]), put(PROBA))
    with pytest.raises(ValueError, match=f"Update 2 went wrong{message}"):
        metrics.result()
    good = tpfp.measure([0, 1, 2, 2, 1, 1, 0, 2], np.tile(PROBA, (2, 1)), names)
    assert metrics.result() == close(good)


def test_each_bad_batch_raises_once_wherever_it_is_fetched(put):
    metrics = tpfp.MetricSet("roc_auc")
    for y in ([0, 1], [1, 2], [np.nan, 1], [3, 0]):
        metrics.update(put(y), put([0.2, 0.7]))
    fetches = [metrics.state_dict, lambda: tpfp.MetricSet("roc_auc").merge(metrics), metrics.result]
    for update, row, fetch in zip([2, 3, 4], [1, 0, 0], fetches, strict=True):
        with pytest.raises(ValueError, match=f"Update {update} went wrong at row {row},"):
            fetch()
    assert metrics.result() == {"roc_auc": 1}


def test_a_digest_is_not_read_by_classes_that_were_named_later(put):
    metrics = tpfp.MetricSet("log_loss")
    metrics.update(put([1, 2]), put(PROBA[:2]))
    metrics.update([1, 2, 3, 3], PROBA)
    with pytest.raises(ValueError, match="Update 1 went wrong"):
        metrics.result()


def test_batches_are_fetched_once_enough_have_gathered(put, monkeypatch):
    monkeypatch.setattr(device, "FETCH_BYTES", 50_000)
    y, z = logits(100, 500, "f4")
    metrics, kept = tpfp.MetricSet(["accuracy", "accuracy@5"]), []
    for _ in range(40):
        metrics.update(put(y), put(z))
        kept.append(kept_bytes(metrics))
    assert kept[0] == 100 * 24
    assert 25_000 < max(kept) < 50_000
    assert metrics.result() == tpfp.measure(y, z, ["accuracy", "accuracy@5"])


@pytest.mark.parametrize(
    ("names", "true", "scores", "options"),
    [
        (STEP, (64,), (64, 1000), {"logits": True, "ignore_index": -100}),
        (STEP, (8, 2048), (8, 2048, 50_000), {"logits": True, "nan_policy": "omit"}),
        (STEP, (2, 32, 32), (2, 21, 32, 32), {}),
        (["roc_auc"], (64,), (64, 3), {"labels": [5, 7, 9]}),
        (["roc_auc", "log_loss", "ndcg"], (64,), (64, 1), {"logits": True}),
        (["f1_micro"], (64, 5), (64, 5), {"task": "multilabel"}),
    ],
)
def test_update_does_not_wait(names, true, scores, options):
    metrics = tpfp.MetricSet(names, **options)
    for y in (meta(*true, dtype=torch.int64), torch.zeros(true), np.zeros(true, np.int64)):
        metrics.update(y, meta(*scores, dtype=torch.bfloat16), sample_weight=meta(true[0]))
    for _ in range(2):  # a failed transfer loses no batch
        with pytest.raises(TypeError, match="meta"):
            metrics.result()
    metrics.reset()
    assert not kept_bytes(metrics)


def test_shapes_are_checked_at_once():
    with pytest.raises(ValueError, match="which axis"):
        tpfp.MetricSet("accuracy").update(meta(5), meta(4, 3))
    with pytest.raises(TypeError, match="y_true must be an array"):
        tpfp.MetricSet("accuracy").update(meta(), meta(4, 3))
    with pytest.raises(ValueError, match="needs a score per class"):
        tpfp.MetricSet("accuracy@5").update(meta(5), meta(5))


@needs_gpu
def test_cuda_sees_no_synchronisation():
    y, z = torch.randint(9, (64,), device="cuda"), torch.randn(64, 9, device="cuda")
    metrics = tpfp.MetricSet(STEP, logits=True)
    torch.cuda.set_sync_debug_mode("error")
    try:
        metrics.update(y, z)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert metrics.result() == close(tpfp.measure(y, z, STEP, logits=True), 1e-6)


def test_only_what_is_safe_on_mps_is_asked_of_a_device():
    """No such device is needed: the calls themselves are watched."""
    calls = []

    class Watch(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, arguments=(), options=None):
            calls.append((function.__name__, arguments, options or {}))
            return function(*arguments, **options or {})

    for of_logits in (False, True):
        with Watch():
            metrics = tpfp.MetricSet(STEP, logits=of_logits)
            metrics.update(torch.zeros(2, 4, 5, dtype=torch.int64), meta(2, 3, 4, 5))
    scattered = [a for name, given, _ in calls if name == "scatter_" for a in (given[0], given[2])]
    assert scattered
    assert all(tensor.is_contiguous() for tensor in scattered)
    assert not any(options.get("non_blocking") for *_, options in calls)


def test_a_fetch_waits_for_each_stream_that_an_update_used(monkeypatch):
    """The CPU stands in for a device with streams."""
    steps, streams = [], [Mock(), Mock()]
    monkeypatch.setattr(device, "is_remote", torch.is_tensor)
    monkeypatch.setattr(device, "_HAVE_STREAMS", {"cpu"})
    metrics = tpfp.MetricSet("accuracy")
    for stream in streams:
        stream.record_event.return_value.synchronize = partial(steps.append, stream)
        monkeypatch.setattr(torch.cpu, "current_stream", Mock(return_value=stream))
        metrics.update(torch.tensor([0, 1, 2, 2]), torch.tensor(PROBA))
    assert not steps
    copy = device._bring_to_host
    monkeypatch.setattr(device, "_bring_to_host", lambda b: (steps.append("copy"), copy(b)))
    assert metrics.result() == {"accuracy": 0.75}
    assert steps == [*streams, "copy"]


def test_named_classes_are_still_reduced_on_the_device(put):
    options = {"labels": ["owl", "ant", "eel"], "ignore_index": -100}
    metrics = tpfp.MetricSet(["recall_per_class", "log_loss"], **options)
    metrics.update(put([0, 1, 2, 2]), put(PROBA))
    assert "y_score" not in metrics._queue._waiting[0].columns
    loss = -np.log([0.7, 0.6, 0.3, 0.4]).mean()
    expected = {"recall/owl": 1, "recall/ant": 1, "recall/eel": 0.5, "log_loss": loss}
    assert metrics.result() == close(expected)


def test_a_mean_without_labels_does_not_wait(put):
    tpfp.MetricSet("mean_loss").update(None, meta(4, 3))
    metrics = tpfp.MetricSet("mean_loss")
    metrics.update(None, put(PROBA), sample_weight=put([1.0, 0, 0, 0]))
    metrics.update(None, put([3.0]))
    assert len(metrics._queue._waiting) == 2
    assert metrics.result() == close({"mean_loss": (1 + 3) / 4})
