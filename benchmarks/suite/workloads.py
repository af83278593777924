"""The table of workloads. A row added here is timed, tracked, compared and checked everywhere."""

import os
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from .distributions import class_predictions, predictions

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
    classes: int = 2
    labels: str = "integers"  # or a kind of TEXT, or "indicators" for a column per class
    options: tuple[tuple[str, object], ...] = ()
    tolerance: float = 1e-9

    def data(self):
        rows = min(self.rows, MAX_ROWS)
        return _data(rows, self.distribution, self.dtype, self.weighted, self.classes, self.labels)

    def using(self, **options):
        return replace(self, options=(*self.options, *options.items()))


def _as_pandas(words):
    import pandas as pd

    return pd.Series(words)


TEXT = {"NumPy text": lambda words: words.astype(str), "pandas text": _as_pandas}


@lru_cache(maxsize=3)
def _data(rows, distribution, dtype, weighted, classes, labels):
    predicts = np.dtype(dtype).kind != "f"
    floats = "float32" if predicts else dtype
    if labels == "indicators":
        y, values = (a.reshape(rows, -1) for a in predictions(rows * classes, distribution, floats))
    elif classes > 2:
        y, values = class_predictions(rows, min(classes, rows // 20), dtype)
    else:
        y, values = predictions(rows, distribution, floats)
    if predicts and values.dtype.kind == "f":
        values = (values >= 0.5).astype(dtype)
    if labels in TEXT:
        words = np.array([f"class {i}" for i in range(classes)], object)
        y, values = TEXT[labels](words[y]), TEXT[labels](words[values]) if predicts else values
    return Data(y, values, np.random.default_rng(1).random(rows) if weighted else None)


# `make bench` prints these beside the rivals.
HEADLINES = {
    "AUC 10M float32": Workload(10 * M),
    "AUC 10M float64": Workload(10 * M, dtype="float64"),
    "AUC 10M rounded": Workload(10 * M, distribution="rounded"),
    "AUC 10M weighted": Workload(10 * M, weighted=True),
    "AUC 10M, 0.1% positive": Workload(10 * M, distribution="one positive in 1,000"),
    "AUC 1M": Workload(M),
    "AUC 100k": Workload(100_000),
    "AUC 30k": Workload(30_000),
    "AUC 256": Workload(256),
    "average precision 10M": Workload(10 * M, "average_precision_score"),
    "PR curve 10M": Workload(10 * M, "precision_recall_curve"),
    "F1 10M": Workload(10 * M, "f1_score", "int64"),
    "confusion 10M x 10 classes": Workload(10 * M, "confusion_matrix", "int64", classes=10),
    "one-vs-rest AUC 1M x 10": Workload(M, classes=10).using(multi_class="ovr"),
    "epoch of 2,000 x 512": Workload(1_024_000, "epoch_auc"),
    "AUC of 20k groups in 1M": Workload(M, "mean_group_auc"),
}
_MACRO_F1 = Workload(M, "f1_score", "int64", classes=10).using(average="macro")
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
    "macro F1 1M text": replace(_MACRO_F1, labels="NumPy text"),
    "macro F1 1M x 100k classes": replace(_MACRO_F1, classes=100_000),
    "macro F1 100k x 10 labels": replace(_MACRO_F1, rows=100_000, labels="indicators"),
    "multilabel AUC 1k x 1k": Workload(1000, classes=1000, labels="indicators"),
    "result after each of 200 steps": Workload(102_400, "running_auc"),
    "4 metrics of 100 x 256 x 1,000 logits": Workload(
        25_600, "step_metrics", classes=1000, tolerance=1e-6
    ),
    "mean IoU of 4 x 8 x 21 x 256 x 256": Workload(1 << 21, "mean_iou", classes=21),
    "bootstrap 1,000 x 100k": Workload(100_000, "bootstrap_auc"),
    "bootstrap of F1 1,000 x 1M": Workload(M, "f1_interval", "int64"),
    "gate of 20 slices in 1M": Workload(M, "gate_of_slices"),
    "paired DeLong 1M": Workload(M, "gain_over_reversed"),
    "NDCG@10 of 10k queries in 1M": Workload(M, "ndcg_of_queries"),
    "NDCG of one list of 1M": Workload(M, "ndcg_of_one_list"),
    "calibration curve 10M": Workload(10 * M, "reliability"),
    "ECE and miscalibration 1M": Workload(M, "calibration_errors"),
    "log loss 1M x 10": Workload(M, "log_loss", "float64", classes=10),
}
