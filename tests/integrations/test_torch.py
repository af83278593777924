import gc
import io
import os
import pickle
import socket
import subprocess
import sys
import warnings
import weakref
from pathlib import Path

import numpy as np
import pytest

import tpfp
from tests.samples import sample
from tests.streaming.kinds import KINDS, filled
from tests.table.cases import Case, every_case, near, quietly
from tpfp._streaming import device as device_path
from tpfp._table import find_metric

torch = pytest.importorskip("torch")
torchmetrics = pytest.importorskip("torchmetrics")
from tpfp.integrations.torch import Metric, all_reduce, metric_collection  # noqa: E402

Y, SCORE = map(torch.from_numpy, sample("logits", n=64)[:2])
CLASSES, LOGITS = map(torch.from_numpy, Case("", "classes").data(64)[:2])
STEP = ["accuracy", "accuracy@2", "f1_macro", "log_loss", "fbeta_micro@0.5"]
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def through_a_checkpoint(state):
    file = io.BytesIO()
    torch.save({"metric": state}, file)
    return torch.load(io.BytesIO(file.getvalue()), weights_only=True)["metric"]


@pytest.mark.parametrize("kind", KINDS)
def test_state_goes_through_torch_load(kind):
    accumulator, loaded = filled(KINDS[kind])[0], KINDS[kind].make()
    loaded.load_state_dict(through_a_checkpoint(loaded.state_dict()))
    loaded.load_state_dict(through_a_checkpoint(accumulator.state_dict()))
    assert loaded.result() == accumulator.result()


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float32])
def test_tensors_stream_without_their_graph(dtype, device):
    metric, logits = Metric().to(device), (SCORE * 30).to(device, dtype).requires_grad_()
    for y, leaf in zip(Y.to(device).split(16), logits.split(16), strict=True):
        scores = leaf * 1
        alive = weakref.ref(scores)
        metric.update(scores, y)
        del scores
        gc.collect(0)
        assert alive() is None
    assert metric.compute() == tpfp.roc_auc_score(Y, logits.detach().double())


def on_loopback():
    loopback = next(name for _, name in socket.if_nameindex() if name.startswith("lo"))
    return os.environ | {"GLOO_SOCKET_IFNAME": loopback, "MASTER_ADDR": "127.0.0.1"}


def run_together(module, *arguments):
    """Run a module once for each list of arguments, with gloo on the loopback interface."""
    processes = [
        subprocess.Popen(
            [sys.executable, "-m", f"tests.integrations.{module}", *own],
            cwd=Path(__file__).parents[2],
            env=on_loopback(),
        )
        for own in arguments
    ]
    try:
        return [process.wait(300) for process in processes]
    finally:
        for process in processes:
            process.kill()


def test_real_ranks_on_loopback(tmp_path):
    assert run_together("ranks", *([str(rank), tmp_path] for rank in range(3))) == [0, 0, 0]


def test_lightning_on_two_ranks_with_a_checkpoint_and_a_resume(tmp_path):
    pytest.importorskip("lightning")
    assert run_together("lightning_ranks", [tmp_path]) == [0]


def test_the_lightning_example_counts_each_row_once(tmp_path):
    for library in ("lightning", "matplotlib", "sklearn"):
        pytest.importorskip(library)
    script = Path(__file__).parents[2] / "examples" / "lightning_classes.py"
    output = subprocess.check_output(
        [sys.executable, script], cwd=tmp_path, env=on_loopback(), text=True, timeout=300
    )
    assert "597 rows in the matrix, after 30 steps" in output  # 1,200 rows, 2 ranks, 3 epochs
    assert (tmp_path / "confusion.png").stat().st_size
    (log,) = tmp_path.rglob("metrics.csv")
    logged = np.genfromtxt(log, delimiter=",", names=True, deletechars="")[-1]
    each = [logged[name] for name in logged.dtype.names if name.startswith("val/f1/")]
    assert (len(each), "val/f1/seven" in logged.dtype.names) == (10, True)
    assert np.mean(each) == pytest.approx(logged["val/f1_macro"])
    assert f"f1_macro {logged['val/f1_macro']:.4f}" in output


def test_without_a_process_group_all_reduce_copies():
    accumulator, rows = filled(KINDS["binary"])
    all_reduce(accumulator).update(*rows)
    assert all_reduce(accumulator).result() == tpfp.evaluate(*rows)


def test_in_a_collection():
    shared = tpfp.Accumulator()
    metrics = torchmetrics.MetricCollection(
        {
            "auc": Metric(accumulator=shared),
            "f1": Metric(lambda counts: counts.at(0).f1(), accumulator=shared),
            "theirs": torchmetrics.classification.BinaryAUROC(),
        }
    ).clone(prefix="val_")
    for _ in range(2):
        for y, score in zip(Y.split(32), SCORE.split(32), strict=True):
            assert metrics(score, y)["val_auc"] == tpfp.roc_auc_score(y, score)
        values = metrics.compute()
        assert values["val_auc"] == tpfp.roc_auc_score(Y, SCORE)
        assert values["val_auc"].item() == pytest.approx(values["val_theirs"].item())
        assert values["val_f1"] == tpfp.f1_score(Y, SCORE >= 0)
        assert metrics["auc"].accumulator.result() == tpfp.evaluate(Y, SCORE)
        metrics.reset()


def test_in_a_tracker():
    tracker = torchmetrics.wrappers.MetricTracker(Metric())
    for scores in (-SCORE, SCORE):
        tracker.increment()
        tracker.update(scores, Y)
    assert tracker.best_metric() == max(tpfp.roc_auc_score(Y, s) for s in (SCORE, -SCORE))


def test_a_metric_is_saved_only_when_asked():
    model, restored = (torch.nn.ModuleDict({"auc": Metric()}) for _ in range(2))
    model["auc"].update(SCORE, Y, sample_weight=SCORE.abs())
    assert not model.state_dict()
    model["auc"].persistent(True)
    restored.load_state_dict(through_a_checkpoint(model.state_dict()))
    restored["auc"].merge_state(model["auc"])
    expected = tpfp.roc_auc_score(Y, SCORE, sample_weight=SCORE.abs())
    assert restored["auc"].compute().item() == pytest.approx(expected, rel=1e-12)


def test_a_misnamed_metric_fails_before_training():
    with pytest.raises(ValueError, match="Did you mean 'roc_auc'"):
        Metric("auroc")
    with pytest.raises(ValueError, match="method of ThresholdCounts"):
        Metric("log_loss", accumulator=tpfp.Accumulator())
    with pytest.raises(ValueError, match="a name in MetricSet"):
        Metric("keys", accumulator=tpfp.MetricSet("f1"))
    with pytest.raises(ValueError, match="Pass logits to the accumulator"):
        Metric("f1", accumulator=tpfp.MetricSet("f1"), logits=True)


@every_case
def test_any_name_of_the_table(case):
    y, z, _ = case.data()
    metric = Metric(case.name, logits=True, **case.options)
    for batch in zip(torch.tensor(z).split(25), torch.tensor(y).split(25), strict=True):
        metric.update(*batch)
    assert quietly(metric.compute).item() == near(case.measure(y, z, logits=True))
    assert metric.higher_is_better == find_metric(case.name).entry.higher_is_better


def test_a_tracker_prefers_the_lower_loss():
    tracker = torchmetrics.wrappers.MetricTracker(Metric("log_loss"))
    for scores in ([0.1, 0.9], [0.5, 0.5]):
        tracker.increment()
        tracker.update(torch.tensor(scores), torch.tensor([0, 1]))
    assert tracker.best_metric(return_step=True)[1] == 0


def test_what_release_0_2_pickled_goes_on():
    old = pickle.loads(Path(__file__).with_name("metrics_0.2.pickle").read_bytes())
    (loaded := Metric()).load_state_dict(old["state"])
    assert old["accuracy"].compute() == 5 / 6
    assert old["both"].compute()["ap"].item() == pytest.approx(11 / 12)
    for metric in (old["auc"], old["both"]["auc"], loaded):
        assert metric.compute() == 8 / 9
        metric.to("cpu").update(torch.tensor([0.9]), torch.tensor([1]))
        assert metric.clone().compute() == 11 / 12
        metric.reset()
        assert metric(SCORE, Y) == metric.compute() == tpfp.roc_auc_score(Y, SCORE)


def collections():
    """The same metrics with one state, in a compute group, apart, and nested."""
    shared = tpfp.MetricSet(STEP, logits=True)
    for groups in ([[name.replace(".", "_") for name in STEP[::-1]]], True):
        members = {name.replace(".", "_"): Metric(name, accumulator=shared) for name in STEP}
        yield torchmetrics.MetricCollection(members, compute_groups=groups)
    yield metric_collection(STEP, logits=True)
    yield torchmetrics.MetricCollection([metric_collection(STEP, logits=True)])


@pytest.mark.parametrize("collection", [*collections()])
@pytest.mark.parametrize("seed", range(3))
def test_each_batch_counts_once_however_a_collection_is_used(collection, seed):
    def assert_of(values, rows):
        expected = tpfp.measure(CLASSES[rows], LOGITS[rows], STEP, logits=True)
        found = {name: values[f"val/{name.replace('.', '_')}"].item() for name in STEP}
        assert found == near(expected)

    rng, collection, rows = np.random.default_rng(seed), collection.clone(prefix="val/"), []
    y, z = CLASSES[:8].clone(), LOGITS[:8].clone()
    for action in rng.choice(["update", "forward", "look", "pickle", "move", "reset"], 40):
        at = rng.choice(64, 8).tolist()
        y[:], z[:] = CLASSES[at], LOGITS[at]  # the same tensors every time
        if action == "update":
            collection.update(z, y)
        elif action == "forward":
            assert_of(collection(z, y), at)
        elif action == "look":
            collection["accuracy"]
        elif action == "pickle":
            collection = pickle.loads(pickle.dumps(collection))
        elif action == "move":
            collection.to("cpu", torch.float64)
        else:
            collection.reset()
        rows = [] if action == "reset" else rows + at * (action in ("update", "forward"))
        if rows and rng.random() < 0.7:
            assert_of(collection.compute(), rows)


def test_a_collection_has_one_state():
    collection = metric_collection(["ndcg@2", "mrr"]).clone()
    query, other = torch.arange(64) // 32, collection.clone()
    collection.update(SCORE[:32], Y[:32], query=query[:32])
    other(SCORE[32:], Y[32:], query=query[32:])
    for name, metric in collection.items():
        metric.merge_state(other[name])
    collection.persistent(True)
    other.load_state_dict(through_a_checkpoint(collection.state_dict()))
    assert other["mrr"].accumulator is other["ndcg@2"].accumulator
    values = {name: value.item() for name, value in other.compute().items()}
    assert values == near(tpfp.measure(Y, SCORE, [*values], query=query))


def test_a_compute_group_needs_one_kind_of_accumulator():
    members = {"a": Metric("accuracy"), "b": Metric("f1")}
    with pytest.raises(ValueError, match="use metric_collection"):
        torchmetrics.MetricCollection(members, compute_groups=[["a", "b"]]).update(Y, Y)


def test_values_follow_the_metric_to_its_device():
    metric = Metric().to("meta")
    assert metric(SCORE, Y).is_meta
    assert metric.compute().is_meta


def test_a_collection_does_not_wait_for_the_device():
    collection = metric_collection(STEP, logits=True).to("meta")
    collection.update(LOGITS.to("meta"), CLASSES.to("meta"))
    with pytest.raises(TypeError, match="meta"):
        collection.compute()


@pytest.mark.filterwarnings("ignore:::lightning", "ignore:::torch")
def test_in_lightning():
    lightning = pytest.importorskip("lightning")

    class Model(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.scale, self.seen = torch.nn.Parameter(torch.ones(())), []
            self.train_auc, self.val_auc = Metric(), Metric()
            self.accuracy = Metric("accuracy", accumulator=tpfp.ConfusionAccumulator())

        def training_step(self, batch):
            self.train_auc(batch[1] * self.scale, batch[0])
            self.log("train", self.train_auc, on_step=True, on_epoch=True)
            return self.scale * 0

        def validation_step(self, batch):
            self.val_auc.update(batch[1], batch[0])
            self.accuracy.update(batch[1] > 0, batch[0])
            self.log_dict({"val": self.val_auc, "accuracy": self.accuracy})
            self.seen.append(self.val_auc.accumulator.result().at(-np.inf).tp)

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), 0.1)

    quiet = dict.fromkeys(["logger", "enable_checkpointing", "enable_progress_bar"], False)
    trainer, model = lightning.Trainer(max_epochs=2, accelerator="cpu", **quiet), Model()
    batches = torch.utils.data.DataLoader(torch.utils.data.TensorDataset(Y, SCORE), 16)
    trainer.fit(model, batches, batches)
    logged = {name: value.item() for name, value in trainer.callback_metrics.items()}
    assert logged["val"] == logged["train_epoch"] == tpfp.roc_auc_score(Y, SCORE)
    assert logged["train_step"] == tpfp.roc_auc_score(Y[-16:], SCORE[-16:])
    assert logged["accuracy"] == tpfp.accuracy_score(Y, SCORE > 0)
    assert model.seen[-1] == Y.sum()  # each epoch starts afresh


@pytest.mark.parametrize("name", ["mrr", "average_precision"])
@pytest.mark.parametrize("wrap", ["metric", "ours", "theirs"])
def test_indexes_may_span_batches(name, wrap):
    metric = {
        "metric": Metric(name),
        "ours": metric_collection(name),
        "theirs": torchmetrics.MetricCollection({name: Metric(name)}),
    }[wrap]
    users = torch.arange(64) % 3
    for step, at in enumerate(torch.arange(64).split(32)):
        quietly(metric if step else metric.update, SCORE[at], Y[at], indexes=users[at])
        metric = pickle.loads(pickle.dumps(metric))
    value = metric.compute() if wrap == "metric" else metric.compute()[name]
    assert value.item() == near(tpfp.measure(Y, SCORE, name, query=users))
    with pytest.raises(TypeError, match="only one"):
        metric.update(SCORE, Y, query=users, indexes=users)


def test_no_keyword_is_dropped_in_silence():
    collection = metric_collection("roc_auc").clone()
    for call in (collection, collection.update, Metric(), Metric().update):
        with pytest.raises(TypeError, match="weights"):
            call(SCORE, Y, weights=Y)
    with pytest.warns(UserWarning, match="Did you mean 'sample_weight'"):
        torchmetrics.MetricCollection({"auc": Metric()}).update(SCORE, Y, sample_weights=Y)
    collection.add_metrics({"loss": torchmetrics.MeanMetric()})
    collection.update(preds=SCORE, target=Y, value=3.0)
    assert collection.compute()["loss"] == 3


def test_a_key_for_each_class():
    names, options = ["recall_per_class", "accuracy"], {"logits": True, "exclude_classes": [6]}
    collection = metric_collection(names, labels=range(7), **options)
    collection.update(LOGITS, CLASSES)
    values = {name: value.item() for name, value in collection.compute().items()}
    assert values == tpfp.measure(CLASSES, LOGITS, names, **options)
    with pytest.raises(ValueError, match="Pass labels"):
        metric_collection(names)
    with pytest.raises(ValueError, match="Name a class"):
        Metric("recall_per_class")


@pytest.mark.parametrize("remote", [False, True])
def test_the_compiler_stays_out(remote, monkeypatch):
    if remote:
        monkeypatch.setattr(device_path, "is_remote", torch.is_tensor)
        monkeypatch.setattr(device_path, "FETCH_BYTES", 10_000)
    graphs, metrics = [], tpfp.MetricSet(STEP, logits=True)
    collection, metric = metric_collection(STEP, logits=True), Metric("log_loss", logits=True)
    accumulator, each_step = tpfp.MulticlassAccumulator(logits=True), collection.clone()

    @torch.compile(backend=lambda graph, _: graphs.append(graph) or graph)
    def step(logits, classes):
        logits = logits * 1
        metrics.update(classes, logits)
        accumulator.update(classes, logits)
        metric.update(logits, classes)
        each_step.update(logits, classes)
        each_step.reset()
        return collection(logits, classes)

    torch.compiler.reset()
    for batch in zip(LOGITS.split(4), CLASSES.split(4), strict=True):
        quietly(step, *batch)
    assert len(graphs) == 1
    expected = quietly(tpfp.measure, CLASSES, LOGITS, STEP, logits=True)
    assert quietly(metrics.result) == near(expected)
    assert metric.compute().item() == near(expected["log_loss"])
    assert quietly(collection.compute)["log_loss"].item() == near(expected["log_loss"])


@pytest.mark.parametrize("has_hook", [True, False])
def test_the_compiler_stays_out_of_functions_and_results(has_hook, monkeypatch):
    def values(logits, classes):
        logits = logits * 1
        metrics = tpfp.MetricSet("accuracy", logits=True, keep=["confusion"])
        metrics.update(classes, logits)
        flags, scores = classes % 2, logits[:, 0]
        return [
            tpfp.measure(classes, logits, "log_loss", logits=True),
            tpfp.roc_auc_score(flags, scores),
            tpfp.evaluate(flags, scores).at(0).f1(),
            all_reduce(metrics).confusion().accuracy(),
        ]

    expected = values(LOGITS, CLASSES)
    torch.compiler.reset()
    compiled = torch.compile(values, backend="eager")
    if not has_hook:
        monkeypatch.setitem(sys.modules, "torch._C._dynamo.eval_frame", None)
    assert [compiled(LOGITS, CLASSES) for _ in range(2)] == [expected] * 2


def test_each_metric_warns_once_of_its_steps_and_once_an_epoch():
    names = ["precision_macro", "recall_per_class"]
    collection = metric_collection(names, logits=True, labels=range(50))
    torch.manual_seed(0)
    with warnings.catch_warnings(record=True, action="always") as caught:
        for _ in range(2):
            for _ in range(5):
                collection(torch.randn(4, 50), torch.randint(50, (4,)))
                collection.compute()
            collection.reset()
    assert len(caught) == 2 + 2 * 2


def test_values_are_drawn_as_in_torchmetrics():
    figure = pytest.importorskip("matplotlib.figure")
    collection = metric_collection(["roc_auc"])
    collection.update(SCORE, Y)
    ((_, ax),) = collection.plot(ax=[figure.Figure().subplots()])
    assert ax.lines[0].get_ydata() == tpfp.roc_auc_score(Y, SCORE)


def test_a_mean_needs_no_target_and_takes_a_single_value():
    metric = Metric("mean_loss")
    assert metric(torch.tensor(4.0)).item() == 4
    metric.update(torch.tensor([1.0, 1.0]))
    assert metric.compute().item() == 2


def test_indexes_in_the_place_of_weights_are_told():
    with pytest.warns(UserWarning, match="pass them as indexes="):
        metric_collection("average_precision").update(SCORE, Y, torch.arange(64) // 8)


def test_a_plot_names_its_metric():
    pyplot = pytest.importorskip("matplotlib.pyplot")
    collection = metric_collection("log_loss", logits=True)
    collection.update(SCORE, Y)
    ((figure, axes),) = collection.plot()
    pyplot.close(figure)
    assert axes.get_ylabel() == "log_loss"


def test_pickles_name_only_the_public_module():
    metrics = Metric("roc_auc"), metric_collection("f1")
    assert b"integrations.torch._" not in pickle.dumps(metrics)
