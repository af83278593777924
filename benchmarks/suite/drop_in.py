"""The promise that every drop-in function is many times as fast as scikit-learn's."""

from dataclasses import replace
from functools import partial

from . import measure
from .contestants import checked, prepare
from .workloads import TEXT, M, Workload


def _labels(function, classes=10, **options):
    return Workload(M, function, "int64", classes=classes).using(**options)


def _scores(function, classes=2, **options):
    return Workload(M, function, "float64", classes=classes).using(**options)


_CALLS = [
    *map(_labels, ["accuracy_score", "balanced_accuracy_score", "zero_one_loss", "hamming_loss"]),
    *map(_labels, ["confusion_matrix", "multilabel_confusion_matrix", "matthews_corrcoef"]),
    *map(_labels, ["cohen_kappa_score", "precision_recall_fscore_support"]),
    *(
        _labels(f"{rate}_score", average="macro")
        for rate in ("precision", "recall", "f1", "jaccard")
    ),
    _labels("fbeta_score", average="macro", beta=2),
    _labels("classification_report", output_dict=True),
    _labels("class_likelihood_ratios", 2),
    *map(_scores, ["roc_auc_score", "log_loss"]),
    *(_scores(name, pos_label=1) for name in ("roc_curve", "precision_recall_curve", "det_curve")),
    *(_scores(name, pos_label=1) for name in ("average_precision_score", "brier_score_loss")),
    _scores("confusion_matrix_at_thresholds", pos_label=1),
    *(_scores(name, 10) for name in ("log_loss", "brier_score_loss", "top_k_accuracy_score")),
    _scores("average_precision_score", 10),
    *(_scores("roc_auc_score", 10, multi_class=scheme) for scheme in ("ovr", "ovo")),
]


def _over_scikit_learn(workload):
    ours, theirs = checked("tpfp", workload), prepare("scikit-learn", workload)
    return measure.best_time(ours, 0.3) / measure.best_time(theirs, 0.3)


def limits():
    for call in _CALLS:
        scheme = dict(call.options).get("multi_class", "")
        name = f"{call.function} {scheme}".strip() + f" of {call.classes}"
        yield f"drop-in {name}, integers", partial(_over_scikit_learn, call), 1 / 10
        options = [(key, "class 1" if key == "pos_label" else value) for key, value in call.options]
        for kind in TEXT:
            text = replace(call, labels=kind, options=tuple(options))
            yield f"drop-in {name}, {kind}", partial(_over_scikit_learn, text), 1 / 3
    for rows in (1000, 30_000):
        wide = Workload(rows, classes=1000, labels="indicators")
        yield f"drop-in multilabel AUC {rows:,} x 1,000", partial(_over_scikit_learn, wide), 1 / 10
