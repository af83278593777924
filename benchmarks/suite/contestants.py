"""The table of contestants. Each gets the data in its own favourite form, outside the timing."""

from functools import cache, partial
from importlib import import_module
from importlib.util import find_spec
from operator import attrgetter

import numpy as np

from . import reference, scenarios


def _like_scikit_learn(module, workload):
    y, values, weight = workload.data()
    function, options = getattr(module, workload.function, None), dict(workload.options)
    return function and partial(function, y, values, sample_weight=weight, **options)


def _tpfp(workload):
    import tpfp

    if workload.function in scenarios.VALIDATIONS:
        cut, names = scenarios.VALIDATIONS[workload.function]
        return partial(scenarios.validation, tpfp, cut(*workload.data()[:2]), names)
    if scenario := getattr(scenarios, workload.function, None):
        return partial(scenario, tpfp, *workload.data())
    call = _like_scikit_learn(tpfp, workload)
    if call is None or workload.threads is None:
        return call

    def with_threads():
        tpfp.set_num_threads(workload.threads)
        try:
            return call()
        finally:
            tpfp.set_num_threads(None)

    return with_threads


def _packed_auc(y, score):
    """Rank-sum from one vectorised sort, with the label in place of the sign. It checks nothing."""
    keys = score.view(f"u{score.itemsize}") + score.view(f"u{score.itemsize}")
    keys += y.astype(keys.dtype)
    keys.sort()
    ranks = np.nonzero((keys & 1).astype(bool))[0]
    positives, negatives = len(ranks), len(y) - len(ranks)
    first_tied = np.nonzero(np.bitwise_xor(keys[:-1], keys[1:]) == 1)[0] + 1
    tied_negatives = first_tied - np.searchsorted(keys, keys[first_tied] - 1)
    tied_positives = np.searchsorted(keys, keys[first_tied] + 1) - first_tied
    twice_right = 2 * ranks.sum() - positives * (positives - 1) - tied_negatives @ tied_positives
    return twice_right / (2 * positives * negatives)


def _tuned_numpy(workload):
    y, score, weight = workload.data()
    if workload.function != "roc_auc_score" or weight is not None or score.min() < 0:
        return None
    return partial(_packed_auc, y, score)


def _rapidstats(workload):
    from rapidstats import metrics

    y, score, weight = workload.data()
    functions = {
        "roc_auc_score": metrics.roc_auc,
        "average_precision_score": metrics.average_precision,
    }
    function = functions.get(workload.function)
    return function and partial(function, y.astype(bool), score, weight)


def _scors(workload):
    import scors

    y, score, weight = workload.data()
    functions = {"roc_auc_score": scors.roc_auc, "average_precision_score": scors.average_precision}
    function = functions.get(workload.function)
    weight = None if weight is None else weight.astype(score.dtype)
    return function and partial(function, y.astype(bool), score, weights=weight)


def _polars_ds(workload):
    import polars as pl
    import polars_ds

    y, score, weight = workload.data()
    if workload.function not in ("roc_auc_score", "mean_group_auc") or weight is not None:
        return None
    frame = pl.DataFrame({"y": y.astype(np.uint32), "score": score})
    area = polars_ds.query_roc_auc("y", "score").alias("area")
    if workload.function == "roc_auc_score":
        return lambda: frame.select(area).item()
    frame = frame.with_columns(group=scenarios.groups_of(len(y)))
    return lambda: frame.group_by("group").agg(area)["area"].mean()


def _on_torch(module, names, workload):
    import torch

    y, values, weight = workload.data()
    if workload.function not in names or weight is not None:
        return None
    function = attrgetter(names[workload.function])(import_module(module))
    y, values = torch.from_numpy(y), torch.from_numpy(values)
    if workload.function != "epoch_auc":
        return lambda: function(values, y).item()
    batches = [*zip(values.split(scenarios.BATCH_ROWS), y.split(scenarios.BATCH_ROWS), strict=True)]

    def epoch():
        metric = function()
        for batch in batches:
            metric.update(*batch)
        return metric.compute().item()

    return epoch


_torcheval = partial(
    _on_torch,
    "torcheval.metrics",
    {
        "roc_auc_score": "functional.binary_auroc",
        "average_precision_score": "functional.binary_auprc",
        "f1_score": "functional.binary_f1_score",
        "epoch_auc": "BinaryAUROC",
    },
)
_torchmetrics = partial(
    _on_torch,
    "torchmetrics",
    {
        "roc_auc_score": "functional.classification.binary_auroc",
        "average_precision_score": "functional.classification.binary_average_precision",
        "f1_score": "functional.classification.binary_f1_score",
        "epoch_auc": "classification.BinaryAUROC",
    },
)

# name: (the module it needs, workload -> a call, or None if it has no such function)
CONTESTANTS = {
    "tpfp": ("tpfp", _tpfp),
    "reference": ("numpy", partial(_like_scikit_learn, reference)),
    "tuned NumPy": ("numpy", _tuned_numpy),
    "scikit-learn": ("sklearn", lambda w: _like_scikit_learn(import_module("sklearn.metrics"), w)),
    "rapidstats": ("rapidstats", _rapidstats),
    "scors": ("scors", _scors),
    "polars-ds": ("polars_ds", _polars_ds),
    "torcheval": ("torcheval", _torcheval),
    "torchmetrics": ("torchmetrics", _torchmetrics),
}


def installed():
    return [name for name, (module, _) in CONTESTANTS.items() if find_spec(module)]


def prepare(contestant, workload):
    binary = workload.classes == 2 and workload.labels == "integers" and not workload.options
    general = "reference" if workload.function in scenarios.VALIDATIONS else "scikit-learn"
    if not binary and contestant not in ("tpfp", general):
        return None
    return CONTESTANTS[contestant][1](workload)


def flat(answer):
    if isinstance(answer, dict):
        answer = tuple(answer.values())
    if isinstance(answer, tuple):
        return np.concatenate([flat(part) for part in answer if part is not None])
    return np.ravel(answer)


def is_right(answer, workload, tolerance=None):
    tolerance = tolerance or workload.tolerance
    found, expected = flat(answer), _expected(workload)
    return found.shape == expected.shape and np.allclose(found, expected, tolerance, tolerance)


@cache
def _expected(workload):
    return flat((prepare("reference", workload) or prepare("scikit-learn", workload))())


def checked(contestant, workload):
    """Return the call to time, once it has warmed up and given the right answer."""
    call = prepare(contestant, workload)
    if call is None:
        raise NotImplementedError  # how a setup tells asv to skip
    assert is_right(call(), workload), f"{contestant} gives a wrong answer on {workload}"
    return call
