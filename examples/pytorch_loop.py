"""Five metrics an epoch from a digit classifier's bfloat16 logits. It also runs under torchrun."""

import os

import torch
from sklearn.datasets import load_digits
from torch import distributed, nn
from torch.utils.data import DataLoader, DistributedSampler, TensorDataset

import tpfp
from tpfp.integrations.torch import all_reduce

rank, world = int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))
torch.manual_seed(0)
pixels, digits = map(torch.tensor, load_digits(return_X_y=True))
pixels = pixels.float() / 16
train = TensorDataset(pixels[:1200], digits[:1200])
valid = TensorDataset(pixels[1200:], digits[1200:])

model = trained = nn.Sequential(nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 10))
if world > 1:
    distributed.init_process_group("gloo")
    trained = nn.parallel.DistributedDataParallel(model)
optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
sampler = DistributedSampler(train, world, rank)
metrics = tpfp.MetricSet(["accuracy", "accuracy@3", "f1_macro", "log_loss", "ece"], logits=True)

for epoch in range(5):
    sampler.set_epoch(epoch)
    for x, y in DataLoader(train, 64 // world, sampler=sampler):
        optimizer.zero_grad()
        nn.functional.cross_entropy(trained(x), y).backward()
        optimizer.step()

    metrics.reset()
    # DistributedSampler would repeat rows to even out the ranks. A plain range counts each once.
    for x, y in DataLoader(valid, 128, sampler=range(rank, len(valid), world)):
        with torch.no_grad(), torch.autocast("cpu", torch.bfloat16):
            metrics.update(y, model(x))
    values = all_reduce(metrics).result()
    if rank == 0:
        print(f"epoch {epoch}:", ", ".join(f"{name} {value:.3f}" for name, value in values.items()))

if world > 1:
    distributed.destroy_process_group()
