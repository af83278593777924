"""Jobs that take more than one of scikit-learn's functions, as tpfp does them."""

import numpy as np

BATCH_ROWS = 512
GROUP_ROWS = 50


def _batches(y, score):
    return (
        (y[i : i + BATCH_ROWS], score[i : i + BATCH_ROWS]) for i in range(0, len(y), BATCH_ROWS)
    )


def epoch_auc(tpfp, y, score, sample_weight, every_step=False):
    accumulator = tpfp.Accumulator()
    for batch in _batches(y, score):
        accumulator.update(*batch)
        if every_step:
            accumulator.result()
    return accumulator.result().roc_auc()


def running_auc(tpfp, y, score, sample_weight):
    return epoch_auc(tpfp, y, score, sample_weight, every_step=True)


STEP = ["accuracy", "accuracy@5", "f1_macro", "log_loss"]


def steps_of(y, logits, rows=256):
    return [(y[i : i + rows], logits[i : i + rows]) for i in range(0, len(y), rows)]


def masks_of(y, logits):
    """Return batches of up to 8 images, with the classes on axis 1."""
    pixels = min(256 * 256, len(y))
    planes = logits.reshape(-1, pixels, logits.shape[1]).transpose(0, 2, 1).copy()
    return steps_of(y.reshape(-1, pixels), planes, 8)


def validation(tpfp, batches, names):
    metrics = tpfp.MetricSet(names, logits=True, class_axis=1)
    for batch in batches:
        metrics.update(*batch)
    return metrics.result()


# name: (how the rows are batched, outside the timing; the metrics)
VALIDATIONS = {"step_metrics": (steps_of, STEP), "mean_iou": (masks_of, ["iou_macro"])}


def bootstrap_auc(tpfp, y, score, sample_weight):
    estimate = tpfp.interval(y, score, method="bootstrap", n_resamples=1000, rng=0)
    assert estimate.low < estimate.value < estimate.high
    return estimate.value


def f1_interval(tpfp, y, predicted, sample_weight):
    estimate = tpfp.interval(y, predicted, metric="f1", method="bootstrap", n_resamples=1000, rng=0)
    assert estimate.low < estimate.value < estimate.high
    return estimate.value


def gate_of_slices(tpfp, y, score, sample_weight):
    gate = tpfp.check(y, score, score * score, by=np.arange(len(y)) % 20)
    assert gate.verdict[gate.metric == "roc_auc"][0] != "worse"
    return gate.new[gate.metric == "roc_auc"][0]


def gain_over_reversed(tpfp, y, score, sample_weight):
    return tpfp.compare(y, score, score[::-1]).difference


def groups_of(rows):
    return np.arange(rows) % (rows // GROUP_ROWS)


def mean_group_auc(tpfp, y, score, sample_weight):
    return tpfp.by_group(y, score, groups_of(len(y))).mean("roc_auc", weight="equal")


LIST_ROWS = 100


def ndcg_of_queries(tpfp, y, score, sample_weight):
    rows = len(y) // LIST_ROWS * LIST_ROWS
    return tpfp.measure(y[:rows], score[:rows], "ndcg@10", query=np.arange(rows) // LIST_ROWS)


def ndcg_of_one_list(tpfp, y, score, sample_weight):
    return tpfp.measure(y, score, "ndcg")


def reliability(tpfp, y, score, sample_weight):
    return tpfp.calibration_curve(y, score, n_bins=15)


def calibration_errors(tpfp, y, score, sample_weight):
    return tpfp.measure(y, score, ["ece", "miscalibration"])
