"""The promises of the table: a name costs little more than its function, and no corner is slow."""

import warnings
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np

from . import measure
from .workloads import MAX_ROWS, M


class Corner(NamedTuple):
    rows: int
    classes: int
    dtype: str  # of the scores; "int64" and "object" stand for predicted labels
    weighted: bool = False

    def data(self):
        rng, rows = np.random.default_rng(0), min(self.rows, MAX_ROWS)
        classes = min(self.classes, rows // 2)
        y = rng.permutation(np.arange(rows) % classes)
        weight = rng.random(rows) + 0.1 if self.weighted else None
        if self.dtype in ("int64", "object"):
            pair = y, np.where(rng.random(rows) < 0.7, y, rng.permutation(y))
            names = (
                np.arange(classes)
                if self.dtype == "int64"
                else np.arange(classes).astype(str).astype(object)
            )
            return names[pair[0]], names[pair[1]], weight
        if classes == 2:
            return y, (0.1 + 0.6 * rng.random(rows) + 0.2 * y).astype(self.dtype), weight
        scores = rng.random((rows, classes)) + 0.1
        scores[np.arange(rows), y] += 0.5
        return y, (scores / scores.sum(axis=1, keepdims=True)).astype(self.dtype), weight


def _corners(classes, dtypes, weighted=(False, True)):
    sized = [
        (rows, count)
        for count in classes
        for rows in (4 * count + 100, M // 4 // count + 4 * count)
    ]
    return [Corner(*size, *rest) for size, *rest in product(sized, dtypes, weighted)]


def _counterparts():
    """Yield each name, its corners, and what a user of scikit-learn would call for it."""
    from sklearn import metrics as sk
    from sklearn.calibration import calibration_curve
    from sklearn.isotonic import IsotonicRegression

    floats = "float32", "float64"
    binary, many = _corners([2], ["float16", *floats, "longdouble"]), _corners([3, 10, 300], floats)
    labels = _corners([2, 10], ["int64", "object"]) + [
        Corner(M // 4, 50_000, "int64", w) for w in (False, True)
    ]
    lists = _corners([2], floats, [False])

    def passing(function, **options):
        return lambda y, s, w: function(y, s, sample_weight=w, **options)

    def one_hot(function):
        return lambda y, s, w: function(np.eye(s.shape[1])[y], s, sample_weight=w)

    def per_class(y, s, w):
        return sk.multilabel_confusion_matrix(y, s, sample_weight=w)

    for name in ("roc_auc", "gini"):
        yield name, binary, passing(sk.roc_auc_score)
    yield "roc_auc_macro", many, one_hot(sk.roc_auc_score)
    yield "roc_auc_micro", many, one_hot(partial(sk.roc_auc_score, average="micro"))
    yield "average_precision", binary + many, passing(sk.average_precision_score)
    yield "partial_auc@0.1", binary, passing(sk.roc_auc_score, max_fpr=0.1)
    for name in ("ks", "eer", "recall_at_fpr@0.01", "fpr_at_recall@0.95"):
        yield name, binary, passing(sk.roc_curve)
    for name in ("pr_auc", "recall_at_precision@0.9", "precision_at_recall@0.9"):
        yield name, binary, passing(sk.precision_recall_curve)
    yield "accuracy", labels, passing(sk.accuracy_score)
    yield "error_rate", labels, passing(sk.zero_one_loss)
    yield "accuracy@2", many, passing(sk.top_k_accuracy_score)
    for name in ("precision", "recall", "specificity", "fpr", "f1", "iou", "dice", "positive_rate"):
        yield f"{name}_macro", labels, per_class
    for name in ("fbeta_macro@2", "youden_macro"):
        yield name, labels, per_class
    few = [corner for corner in labels if corner.classes < 100]  # theirs need a square table
    yield "balanced_accuracy", few, passing(sk.balanced_accuracy_score)
    yield "kappa", few, passing(sk.cohen_kappa_score)
    yield "quadratic_kappa", few, passing(sk.cohen_kappa_score, weights="quadratic")
    yield (
        "mcc",
        few + [c._replace(classes=5000) for c in labels if c not in few],
        passing(sk.matthews_corrcoef),
    )
    for name in ("log_loss", "perplexity"):
        yield name, binary + many, passing(sk.log_loss)
    yield "normalized_entropy", binary + many, passing(sk.d2_log_loss_score)
    yield "brier", binary + many, passing(sk.brier_score_loss)
    yield "calibration_ratio", binary, passing(sk.brier_score_loss)
    for name in ("mae", "mean", "mean_loss"):
        yield name, binary, passing(sk.mean_absolute_error)
    for name in ("mse", "rmse"):
        yield name, binary, passing(sk.mean_squared_error)
    yield "r2", binary, passing(sk.r2_score)
    for name in ("ece", "ece@10"):
        yield name, lists, lambda y, s, w: calibration_curve(y, s, n_bins=10)
    yield "miscalibration", _corners([2], floats), lambda y, s, w: IsotonicRegression().fit(s, y, w)
    cut_off = "ndcg", "ndcg_exp", "mrr", "average_precision", "precision", "recall", "hit"
    for name in ("ndcg", "mrr", *(f"{stem}@10" for stem in cut_off)):
        yield name, lists, lambda y, s, w: sk.ndcg_score([y], [s], k=10)


def _slowest_corner(entry):
    """Return the most that an entry's time is of scikit-learn's, and name that corner."""
    import tpfp
    from tpfp._table import find_metric

    shares = {}
    for name, corners, theirs in _counterparts():
        if find_metric(name).entry.name != entry:
            continue
        for corner in corners[:: 4 if measure.QUICK else 1]:
            y, scores, weight = corner.data()
            ours = partial(tpfp.measure, y, scores, name, sample_weight=weight)
            with warnings.catch_warnings(action="ignore"):
                ours()
                shares[name, corner] = measure.best_time(ours) / measure.best_time(
                    partial(theirs, y, scores, weight)
                )
    slowest = max(shares, key=shares.get)  # fails for an entry that has no counterpart
    print(*slowest)
    return shares[slowest]


def _beside_its_function(name, function, options, classes, dtype, rows):
    import tpfp

    y, scores, _ = Corner(rows, classes, dtype).data()
    calls = (
        partial(tpfp.measure, y, scores, name),
        partial(getattr(tpfp, function), y, scores, **options),
    )
    assert np.isclose(calls[0](), calls[1](), rtol=1e-6)
    return calls


def _time_over_function(*case):
    return measure.ratio_of_times(*_beside_its_function(*case, M), pairs=31)


def _microseconds_over_function(*case):
    calls = _beside_its_function(*case, 256)
    times = np.min([[*map(measure.best_time, calls)] for _ in range(9)], axis=0)
    return 1e6 * (times[0] - times[1])


_FUNCTIONS = [
    ("roc_auc", "roc_auc_score", {}, 2, "float32"),
    ("roc_auc", "roc_auc_score", {"multi_class": "ovr"}, 10, "float32"),
    ("average_precision", "average_precision_score", {}, 2, "float32"),
    ("accuracy", "accuracy_score", {}, 10, "int64"),
    ("f1", "f1_score", {}, 2, "int64"),
    ("f1_macro", "f1_score", {"average": "macro"}, 10, "int64"),
    ("mcc", "matthews_corrcoef", {}, 10, "int64"),
    ("kappa", "cohen_kappa_score", {}, 10, "int64"),
    ("log_loss", "log_loss", {}, 2, "float32"),
    ("log_loss", "log_loss", {}, 10, "float32"),
    ("brier", "brier_score_loss", {}, 2, "float32"),
    ("accuracy@2", "top_k_accuracy_score", {}, 10, "float32"),
]


def limits():
    import tpfp

    for case in _FUNCTIONS:
        name = f"by name: {case[0]} of {case[3]} classes"
        yield f"{name}, over its function at 1M", partial(_time_over_function, *case), 1.2
        yield f"{name}, extra us at 256 rows", partial(_microseconds_over_function, *case), 15
    for entry in tpfp.list_metrics()["name"].tolist() if hasattr(tpfp, "list_metrics") else ():
        yield f"slowest corner of {entry}, over scikit-learn", partial(_slowest_corner, entry), 1
