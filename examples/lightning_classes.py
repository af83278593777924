"""Log each class's F1 and draw the confusion matrix, from one object, on two processes."""

import lightning
import torch
from lightning.pytorch.loggers import CSVLogger
from matplotlib.figure import Figure
from sklearn.datasets import load_digits
from torch import nn
from torch.utils.data import DataLoader, DistributedSampler, TensorDataset

import tpfp.plot
from tpfp.integrations.torch import metric_collection

NAMES = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]

pixels, digits = map(torch.tensor, load_digits(return_X_y=True))
pixels = pixels.float() / 16
train = TensorDataset(pixels[:1200], digits[:1200])
valid = TensorDataset(pixels[1200:], digits[1200:])


class Classifier(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.model = nn.Sequential(nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 10))
        self.metrics = metric_collection(
            ["f1_macro", "f1_per_class"],
            prefix="val/",
            logits=True,
            labels=NAMES,
            keep=["confusion"],
        )

    def train_dataloader(self):
        # With Lightning's sampler off, the training data needs one of its own.
        return DataLoader(train, 60, sampler=DistributedSampler(train))

    def val_dataloader(self):
        # DistributedSampler would repeat rows to even out the ranks. A range counts each once.
        rows = range(self.global_rank, len(valid), self.trainer.world_size)
        return DataLoader(valid, 128, sampler=rows)

    def training_step(self, batch):
        return nn.functional.cross_entropy(self.model(batch[0]), batch[1])

    def validation_step(self, batch):
        self.metrics.update(self.model(batch[0]), batch[1])
        self.log_dict(self.metrics)

    def on_validation_epoch_end(self):
        matrix = self.metrics.confusion()  # every rank must ask, and gets all ranks' rows
        if self.trainer.is_global_zero:
            figure = Figure(layout="constrained")
            tpfp.plot.confusion(matrix, ax=figure.subplots())
            figure.savefig("confusion.png")
            print(
                f"{matrix.to_array().sum()} rows in the matrix, after {self.global_step} steps:",
                f"f1_macro {matrix.f1(average='macro'):.4f}",
            )

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters(), lr=0.02)


if __name__ == "__main__":
    lightning.seed_everything(0)
    trainer = lightning.Trainer(
        accelerator="cpu",
        devices=2,
        strategy="ddp",
        use_distributed_sampler=False,
        max_epochs=3,
        logger=CSVLogger("."),
        num_sanity_val_steps=0,
        enable_checkpointing=False,
        enable_progress_bar=False,
    )
    trainer.fit(Classifier())
