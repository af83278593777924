"""The promises about training loops. Those beside torchmetrics need `make rivals`."""

from functools import partial
from importlib.util import find_spec

import numpy as np

from . import measure, scenarios
from .contestants import checked, flat
from .workloads import MAX_ROWS, WORKLOADS, M

_TOKEN_CLASSES = 32


def _peak_of_tokens(tokens):
    import tpfp

    rng = np.random.default_rng(0)
    y = rng.integers(0, _TOKEN_CLASSES, (8, 512))
    y[:, 500:], logits = -100, rng.standard_normal((*y.shape, _TOKEN_CLASSES), np.float32)
    names = ["accuracy", "accuracy@5", "f1_macro", "perplexity", "ece"]
    expected = tpfp.measure(y, logits, names, logits=True, ignore_index=-100)

    def stream():
        metrics = tpfp.MetricSet(names, logits=True, ignore_index=-100)
        for _ in range(min(tokens, 100 * MAX_ROWS) // y.size):
            metrics.update(y, logits)
        assert np.allclose(flat(metrics.result()), flat(expected), rtol=1e-9)

    return measure.extra_bytes(stream)


def _growth():
    return _peak_of_tokens(100 * M) / _peak_of_tokens(10 * M)


def _time_over_torchmetrics(workload):
    import torch
    from torchmetrics import MeanMetric, classification

    y, logits, _ = workload.data()
    cut, names = scenarios.VALIDATIONS[workload.function]
    batches = [[*map(torch.from_numpy, batch)] for batch in cut(y, logits)]
    options = {"num_classes": logits.shape[1], "validate_args": False}
    makers = {
        "accuracy": partial(classification.MulticlassAccuracy, average="micro", **options),
        "accuracy@5": partial(
            classification.MulticlassAccuracy, average="micro", top_k=5, **options
        ),
        "f1_macro": partial(classification.MulticlassF1Score, **options),
        "iou_macro": partial(classification.MulticlassJaccardIndex, **options),
        "log_loss": MeanMetric,
    }

    def theirs():
        metrics = {name: makers[name]() for name in names}
        for target, scores in batches:
            for name, metric in metrics.items():
                if name == "log_loss":
                    metric.update(torch.nn.functional.cross_entropy(scores, target), len(target))
                else:
                    metric.update(scores, target)
        return [metric.compute().item() for metric in metrics.values()]

    ours = checked("tpfp", workload)
    assert np.allclose(flat(ours()), theirs(), atol=1e-5)
    return measure.ratio_of_times(ours, theirs, pairs=5)


def limits():
    yield "training, 100M tokens over 10M in memory", _growth, 1.25
    floors = {"step_metrics": 6, "mean_iou": 15} if find_spec("torchmetrics") else {}
    for name, workload in WORKLOADS.items():
        if floor := floors.get(workload.function):
            measurement = partial(_time_over_torchmetrics, workload)
            yield f"training, {name}, over torchmetrics", measurement, 1 / floor
