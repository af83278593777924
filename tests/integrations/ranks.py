"""One rank of a gloo group on loopback: ranks.py RANK FOLDER."""

import sys
from datetime import timedelta
from pathlib import Path

import numpy as np
import torch
from torch import distributed
from torchmetrics import MetricCollection

import tpfp
from tests.samples import sample
from tests.streaming.kinds import KINDS, comparable
from tpfp.integrations.torch import Metric, all_reduce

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

    pair = distributed.new_group([0, 1])
    if rank < 2:
        accumulator = tpfp.Accumulator()
        accumulator.update(y[SHARES[rank]], score[SHARES[rank]])
        assert all_reduce(accumulator, group=pair).result() == tpfp.evaluate(y[:7], score[:7])
    distributed.barrier()
    distributed.destroy_process_group()


if __name__ == "__main__":
    main(int(sys.argv[1]), Path(sys.argv[2]))
