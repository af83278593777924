"""The promises about the speed and memory of decisions, intervals and groups."""

from functools import partial
from importlib.util import find_spec

import numpy as np

from . import measure, reference
from .contestants import checked
from .workloads import M, Workload


def _two_models(rows):
    y, a, _ = Workload(rows).data()
    return y, a, a + np.random.default_rng(1).random(len(y), np.float32)


def _paired_test_over_scikit_learn(rows):
    import tpfp

    y, a, b = _two_models(rows)
    call = partial(tpfp.compare, y, a, b)
    assert np.isclose(call().difference, tpfp.roc_auc_score(y, a) - reference.roc_auc_score(y, b))
    return measure.ratio_of_times(call, checked("scikit-learn", Workload(rows)), 3)


def _checked_bootstrap(rows, n_resamples):
    import tpfp

    y, score, _ = Workload(rows).data()
    call = partial(tpfp.interval, y, score, method="bootstrap", n_resamples=n_resamples, rng=0)
    assert np.isclose(call().std_error, tpfp.interval(y, score).std_error, rtol=0.25, atol=0)
    return call


def _resample_over_auc(rows):
    resamples = _checked_bootstrap(rows, 1000)
    return measure.ratio_of_times(resamples, checked("tpfp", Workload(rows))) / 1000


def _bootstrap_bytes_over(rows, many, few):
    most, least = (measure.extra_bytes(_checked_bootstrap(rows, n)) for n in (many, few))
    return (most - 16 * many) / least  # apart from the resampled values and a copy of them


def _groups_over_auc(rows, groups):
    import tpfp

    y, score, _ = Workload(rows).data()
    group = np.random.default_rng(2).integers(0, max(2, groups * len(y) // rows), len(y))
    call = partial(tpfp.by_group, y, score, group)
    table = call().to_dict()
    shown = np.flatnonzero(~np.isnan(table["roc_auc"]))[-1]
    own = group == table["labels"][shown]
    assert np.isclose(table["roc_auc"][shown], reference.roc_auc_score(y[own], score[own]))
    return measure.ratio_of_times(call, checked("tpfp", Workload(rows)), 5)


def _slowest_interval_over_scikit_learn():
    import tpfp

    y, score, _ = Workload(M).data()
    table, times = tpfp.list_metrics(), {}
    for name in {*table["name"][table["summary"] != "lists"].tolist()} - {"accuracy@5"}:
        call = partial(tpfp.interval, y, score, metric=name)
        assert np.isclose(call().value, tpfp.measure(y, score, name), rtol=1e-9, atol=1e-12)
        times[call] = measure.best_time(call)
    return measure.ratio_of_times(
        max(times, key=times.get), checked("scikit-learn", Workload(M)), 5
    )


def _slices_over_fairlearn():
    from fairlearn.metrics import MetricFrame
    from sklearn.metrics import f1_score, recall_score

    import tpfp

    y, predicted, _ = Workload(M, dtype="int64").data()
    group = np.random.default_rng(2).integers(0, max(2, len(y) // 1000), len(y))
    metrics, frames = {"recall": recall_score, "f1": f1_score}, []
    rows = {"y_true": y, "y_pred": predicted, "sensitive_features": group}
    theirs = measure.best_time(lambda: frames.append(MetricFrame(metrics=metrics, **rows)), 0)
    ours = partial(tpfp.by_group, y, predicted, group, metrics=[*metrics])
    assert all(np.allclose(ours()[name], frames[0].by_group[name]) for name in metrics)
    return measure.best_time(ours, 0.3) / theirs


def _best_f1_over_evaluate(rows):
    import tpfp

    y, score, _ = Workload(rows, dtype="float64").data()
    counts = tpfp.evaluate(y, score)
    f1 = 2 * counts.tp / (counts.tp + counts.fp + counts.tp[-1])
    assert counts.best("f1").value == f1.max()
    return measure.ratio_of_times(partial(counts.best, "f1"), partial(tpfp.evaluate, y, score), 5)


def limits():
    yield "best F1 of 10M over evaluate", partial(_best_f1_over_evaluate, 10 * M), 0.15
    yield (
        "paired DeLong test of 10M over scikit-learn's AUC",
        partial(_paired_test_over_scikit_learn, 10 * M),
        0.5,
    )
    yield "a resample of 100k over an AUC", partial(_resample_over_auc, 100_000), 0.4
    yield (
        "8,000 resamples over 1,000 in memory",
        partial(_bootstrap_bytes_over, 100_000, 8000, 1000),
        1.25,
    )
    yield "slowest interval of 1M over scikit-learn's AUC", _slowest_interval_over_scikit_learn, 1
    if find_spec("fairlearn"):
        yield "recall and F1 of 1,000 groups over fairlearn's", _slices_over_fairlearn, 1 / 100
    for groups, most in ((5, 6), (1000, 5), (M, 12)):
        yield (
            f"{groups:,} groups in 10M over one AUC",
            partial(_groups_over_auc, 10 * M, groups),
            most,
        )
