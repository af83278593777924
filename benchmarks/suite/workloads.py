"""The table of workloads. A row added here is timed, tracked, compared and checked everywhere."""

import os
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from .distributions import predictions

M = 1_000_000
# CI sets this to run every benchmark quickly, for its answer alone.
MAX_ROWS = int(os.environ.get("TPFP_BENCH_MAX_ROWS", 10**12))


class Data(NamedTuple):
    y: np.ndarray
    values: np.ndarray  # scores, or predicted labels
    weight: np.ndarray | None


@dataclass(frozen=True)
class Workload:
    rows: int
    function: str = "roc_auc_score"
    dtype: str = "float32"  # an integer dtype means predicted labels
    distribution: str = "smooth"
    weighted: bool = False
    threads: int | None = None

    def data(self):
        return _data(min(self.rows, MAX_ROWS), self.distribution, self.dtype, self.weighted)


@lru_cache(maxsize=3)
def _data(rows, distribution, dtype, weighted):
    if np.dtype(dtype).kind == "f":
        y, values = predictions(rows, distribution, dtype)
    else:
        y, scores = predictions(rows, distribution)
        values = (scores >= 0.5).astype(dtype)
    return Data(y, values, np.random.default_rng(1).random(rows) if weighted else None)


# `make bench` prints these beside the rivals.
HEADLINES = {
    "AUC 10M float32": Workload(10 * M),
    "AUC 10M float64": Workload(10 * M, dtype="float64"),
    "AUC 10M rounded": Workload(10 * M, distribution="rounded"),
    "AUC 10M weighted": Workload(10 * M, weighted=True),
    "AUC 1M": Workload(M),
    "AUC 30k": Workload(30_000),
    "AUC 256": Workload(256),
    "average precision 10M": Workload(10 * M, "average_precision_score"),
    "PR curve 10M": Workload(10 * M, "precision_recall_curve"),
    "F1 10M": Workload(10 * M, "f1_score", "int64"),
}
WORKLOADS = HEADLINES | {
    "AUC 10M one thread": Workload(10 * M, threads=1),
    "AUC 1M two threads": Workload(M, dtype="float64", threads=2),
    "AUC 1M float16": Workload(M, dtype="float16"),
    "AUC 1M logits": Workload(M, distribution="logits"),
    "AUC 1M saturated": Workload(M, distribution="saturated"),
    "AUC 1M clusters": Workload(M, dtype="float64", distribution="many tight clusters"),
    "AUC 2k": Workload(2000),
    "average precision 256": Workload(256, "average_precision_score"),
    "average precision 1M weighted": Workload(M, "average_precision_score", weighted=True),
    "ROC curve 1M": Workload(M, "roc_curve"),
    "confusion matrix 1M weighted": Workload(M, "confusion_matrix", "int64", weighted=True),
    "accuracy 1M": Workload(M, "accuracy_score", "int64"),
}
