"""One rank of a gloo group on loopback: ranks.py RANK FOLDER."""

import sys
from datetime import timedelta
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import distributed
from torchmetrics import MetricCollection
from torchmetrics.utilities.distributed import gather_all_tensors

import tpfp
from tests.samples import sample
from tests.streaming.kinds import KINDS, comparable
from tpfp._streaming import device
from tpfp.integrations.torch import Metric, all_reduce, metric_collection

SHARES = [slice(0, 7), slice(7, 7), slice(7, 60)]  # uneven, and one is empty


def main(rank, folder):
    address, limit = (folder / "rendezvous").as_uri(), timedelta(seconds=240)
    distributed.init_process_group("gloo", address, limit, len(SHARES), rank)
    for kind in KINDS.values():
        y, values = kind.rows(np.random.default_rng(0), 60)
        accumulator = kind.make()
        accumulator.update(y[SHARES[rank]], values[SHARES[rank]])
        for _ in range(2):  # the first call must leave the local rows alone
            assert comparable(all_reduce(accumulator)) == kind.one_shot(y, values, None)

    y, score = map(torch.from_numpy, sample()[:2])
    metrics = MetricCollection({"auc": Metric(), "ap": Metric("average_precision")})
    for at in [SHARES[rank], slice(rank, None, len(SHARES))]:
        metrics.reset()
        if len(y[at]):
            metrics.update(score[at], y[at])
        assert metrics.compute()["auc"] == tpfp.roc_auc_score(y, score)
        assert metrics.compute()["ap"] == tpfp.average_precision_score(y, score)

    sync_by_hand(rank, y, score)
    metric_sets(rank, y, score)
    queries_and_curves(rank, y, score)

    pair = distributed.new_group([0, 1])
    if rank < 2:
        accumulator = tpfp.Accumulator()
        accumulator.update(y[SHARES[rank]], score[SHARES[rank]])
        assert all_reduce(accumulator, group=pair).result() == tpfp.evaluate(y[:7], score[:7])
    distributed.barrier()
    distributed.destroy_process_group()


def sync_by_hand(rank, y, score):
    own = slice(rank, None, len(SHARES))
    metric = Metric(sync_on_compute=False)
    metric.update(score[own], y[own])
    with metric.sync_context():
        assert metric.accumulator.result() == tpfp.evaluate(y, score)
        with pytest.raises(Exception, match="already been synced"):
            metric.sync()
    assert metric.compute() == tpfp.roc_auc_score(y[own], score[own])
    assert Metric(dist_sync_on_step=True)(score[own], y[own]) == tpfp.roc_auc_score(y, score)


def queries_and_curves(rank, y, score):
    own, users = SHARES[rank], torch.arange(len(y)) % 4
    collection = metric_collection("ndcg@3", logits=True, keep=["confusion", "counts"])
    if len(y[own]):
        collection.update(score[own], y[own], indexes=users[own])
    assert collection.confusion() == tpfp.confusion(y, (score >= 0).long())
    expected = tpfp.measure(y, score, "ndcg@3", query=users)
    assert collection.compute()["ndcg@3"] == pytest.approx(expected)
    assert collection.counts() == tpfp.evaluate(y, score)


def metric_sets(rank, y, score):
    def gather(tensor, group):
        calls.append(tensor)
        return gather_all_tensors(tensor, group)

    names, calls, own = ["roc_auc", "f1", "log_loss"], [], SHARES[rank]
    expected = pytest.approx(tpfp.measure(y, score, names, logits=True), rel=1e-12)
    collection = metric_collection(names, logits=True, dist_sync_fn=gather)
    collection.update(score[own], y[own])
    assert {name: value.item() for name, value in collection.compute().items()} == expected
    assert len(calls) == 1

    device.is_remote = torch.is_tensor
    metrics = tpfp.MetricSet(names, logits=True)
    metrics.update(y[own], score[own])
    if rank == 2:
        metrics.update(y[:2], torch.tensor([0, torch.nan]))
    with pytest.raises(ValueError, match="On rank 2: Update 2 went wrong at row 1"):
        all_reduce(metrics)
    assert all_reduce(metrics).result() == expected


if __name__ == "__main__":
    main(int(sys.argv[1]), Path(sys.argv[2]))
