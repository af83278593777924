"""A Lightning Trainer on two processes, stopped and resumed: lightning_ranks.py FOLDER."""

import sys
from pathlib import Path

import lightning
import pytest
import torch
from lightning.pytorch.callbacks import ModelCheckpoint
from torch.utils.data import DataLoader, TensorDataset

import tpfp
from tests.table.cases import Case, quietly
from tpfp.integrations.torch import metric_collection

NAMES = ["accuracy", "accuracy@2", "f1_macro", "log_loss", "ece", "roc_auc"]
Y, Z = map(torch.from_numpy, Case("", "classes").data(96)[:2])


class Model(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.scale = torch.nn.Parameter(torch.tensor(0.1, dtype=torch.float64))
        self.val_metrics = metric_collection(NAMES, prefix="val/", logits=True)
        self.train_metrics = self.val_metrics.clone(prefix="train/")
        self.val_metrics.persistent(True)

    def train_dataloader(self):
        return self._share(len(Y))

    def val_dataloader(self):
        return self._share(65)  # one rank takes a step more than the other

    def _share(self, rows):
        return DataLoader(TensorDataset(Z, Y), 16, sampler=range(self.global_rank, rows, 2))

    def training_step(self, batch):
        self.train_metrics(logits := batch[0] * self.scale, batch[1])
        self.log_dict(self.train_metrics, on_step=True, on_epoch=True)
        return torch.nn.functional.cross_entropy(logits, batch[1])

    def validation_step(self, batch):
        self.val_metrics.update(batch[0] * self.scale, batch[1])
        self.log_dict(self.val_metrics)

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.05)


def fit(folder, epochs, start=None):
    model = Model()
    trainer = lightning.Trainer(
        accelerator="cpu",
        devices=2,
        strategy="ddp_fork",
        max_epochs=epochs,
        use_distributed_sampler=False,
        callbacks=[ModelCheckpoint(folder, "{epoch}", "val/log_loss", save_top_k=-1)],
        default_root_dir=folder,
        **dict.fromkeys(["logger", "enable_progress_bar", "enable_model_summary"], False),
    )
    trainer.fit(model, ckpt_path=start, weights_only=True)
    logged = {name: value.item() for name, value in trainer.callback_metrics.items()}
    expected = tpfp.measure(Y[:65], Z[:65] * model.scale, NAMES, logits=True)
    assert {name: logged[f"val/{name}"] for name in NAMES} == pytest.approx(expected)
    assert logged["train/accuracy_epoch"] == pytest.approx(tpfp.measure(Y, Z, "accuracy"))
    return logged


def main(folder):
    straight = fit(folder / "straight", 3)
    assert fit(folder / "resumed", 3, folder / "straight" / "epoch=0.ckpt") == straight


if __name__ == "__main__":
    quietly(main, Path(sys.argv[1]))
