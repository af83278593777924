import gc
import io
import os
import socket
import subprocess
import sys
import weakref
from pathlib import Path

import numpy as np
import pytest

import tpfp
from tests.samples import sample
from tests.streaming.kinds import KINDS, filled

torch = pytest.importorskip("torch")
torchmetrics = pytest.importorskip("torchmetrics")
from tpfp.integrations.torch import Metric, all_reduce  # noqa: E402

Y, SCORE = map(torch.from_numpy, sample("logits", n=64)[:2])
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


def test_real_ranks_on_loopback(tmp_path):
    loopback = next(name for _, name in socket.if_nameindex() if name.startswith("lo"))
    ranks = [
        subprocess.Popen(
            [sys.executable, "-m", "tests.integrations.ranks", str(rank), tmp_path],
            cwd=Path(__file__).parents[2],
            env=os.environ | {"GLOO_SOCKET_IFNAME": loopback},
        )
        for rank in range(3)
    ]
    try:
        assert [rank.wait(300) for rank in ranks] == [0, 0, 0]
    finally:
        for rank in ranks:
            rank.kill()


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
    with pytest.raises(ValueError, match="method of ThresholdCounts"):
        Metric("auroc")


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
