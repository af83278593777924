"""An exact AUC per epoch from bfloat16 logits. It also runs under torchrun."""

import os

import torch
from torch import distributed
from torch.utils.data import DataLoader, TensorDataset

import tpfp
from tpfp.integrations.torch import all_reduce

rank, world = int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))
torch.manual_seed(0)
features = torch.randn(20_001, 8)
labels = (features[:, :4].sum(1) + 2 * torch.randn(len(features)) > 3).float()
train, valid = (
    TensorDataset(features[:9600], labels[:9600]),
    TensorDataset(features[9600:], labels[9600:]),
)

model = trained = torch.nn.Linear(8, 1)
if world > 1:
    distributed.init_process_group("gloo")
    trained = torch.nn.parallel.DistributedDataParallel(model)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
accumulator = tpfp.Accumulator()

for epoch in range(3):
    for x, y in DataLoader(
        train, 256, sampler=torch.utils.data.DistributedSampler(train, world, rank)
    ):
        optimizer.zero_grad()
        torch.nn.functional.binary_cross_entropy_with_logits(trained(x)[:, 0], y).backward()
        optimizer.step()

    accumulator.reset()
    # DistributedSampler would repeat rows to even out the ranks. A plain range counts each once.
    for x, y in DataLoader(valid, 512, sampler=range(rank, len(valid), world)):
        with torch.no_grad(), torch.autocast("cpu", torch.bfloat16):
            accumulator.update(y, model(x))
    counts = all_reduce(accumulator).result()
    assert counts.tp[-1] + counts.fp[-1] == len(valid)
    if rank == 0:
        print(f"epoch {epoch}: AUC {counts.roc_auc():.4f} from {counts}")

if world > 1:
    distributed.destroy_process_group()
