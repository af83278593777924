"""The promises about ranked lists and calibration: ahead of other libraries, and linear."""

from functools import partial
from importlib import import_module
from importlib.util import find_spec

import numpy as np

from . import measure
from .contestants import flat
from .distributions import class_predictions, predictions
from .workloads import MAX_ROWS, M


def _lists(rows, width=100):
    """Return grades from 0 to 4 and scores, with a row per list."""
    rng, rows = np.random.default_rng(0), min(rows, MAX_ROWS)
    grades = rng.integers(0, 5, (rows // min(width, rows), min(width, rows)))
    return grades, (grades + 3 * rng.standard_normal(grades.shape)).astype(np.float32)


def _labels():
    grades, scores = _lists(M)
    return (grades > 2).astype(np.int64), scores


def _column(rows=M):
    return predictions(min(rows, MAX_ROWS), "smooth", "float64")


def _classes():
    return class_predictions(min(M, MAX_ROWS) // 10, 10, "float64")


def _few_thresholds():
    """scikit-learn reads all rows again at each threshold, so it gets only eleven."""
    y, score = _column()
    return y, score.round(1)


_DROP_IN = [
    ("calibration_curve", _column, {"n_bins": 15}),
    ("calibration_curve", _column, {"n_bins": 15, "strategy": "quantile"}),
    *(
        (name, data, {})
        for name in ("d2_brier_score", "d2_log_loss_score", "hinge_loss")
        for data in (_column, _classes)
    ),
    *((f"{n}dcg_score", partial(_lists, M), {"k": k}) for n in ("", "n") for k in (10, None)),
    ("coverage_error", _labels, {}),
    ("label_ranking_average_precision_score", _labels, {}),
    ("label_ranking_loss", _labels, {}),
    ("metric_at_thresholds", _few_thresholds, {}),
]


def _over_scikit_learn(name, data, options):
    def call_of(module):
        metric = {"metric_func": module.f1_score} if name == "metric_at_thresholds" else {}
        return partial(getattr(module, name), *rows, **options, **metric)

    theirs, rows = "sklearn.calibration" if "calibration" in name else "sklearn.metrics", data()
    return _ratio(call_of(import_module("tpfp")), call_of(import_module(theirs)))


def _ratio(ours, theirs):
    assert np.allclose(flat(ours()), flat(theirs()), 1e-9, 1e-9), "the answers differ"
    return measure.best_time(ours, 0.3) / measure.best_time(theirs, 0.3)


def _measuring(names, rows, width, shuffled=False):
    import tpfp

    grades, scores = _lists(rows, width)
    columns = grades.ravel(), scores.ravel(), np.arange(len(grades)).repeat(grades.shape[1])
    order = np.random.default_rng(0).permutation(grades.size) if shuffled else slice(None)
    grades, scores, query = (column[order] for column in columns)
    return partial(tpfp.measure, grades, scores, names, query=query)


def _over_trec_eval():
    """Each gets the rows in its own form, but must take in the true grades within the timing."""
    import pytrec_eval

    grades, run = (
        {str(q): {str(i): value for i, value in enumerate(row)} for q, row in enumerate(m.tolist())}
        for m in _lists(M)
    )

    def theirs():
        by_query = pytrec_eval.RelevanceEvaluator(grades, {"ndcg_cut.10"}).evaluate(run)
        return np.mean([values["ndcg_cut_10"] for values in by_query.values()])

    return _ratio(_measuring("ndcg@10", M, 100), theirs)


def _calibrating(name, rows):
    import tpfp

    return partial(tpfp.measure, *_column(rows), name)


def _growth(ratio, call_of):
    """Return the cost of a row among 10 million, over that of one among a million."""
    small, large = call_of(M), call_of(10 * M)
    small(), large()
    return ratio(large, small) / 10


def _ratio_of_bytes(call, other):
    return measure.extra_bytes(call) / measure.extra_bytes(other)


def limits():
    for name, data, options in _DROP_IN:
        shown = " ".join([name, *map(str, options.values()), *["of 10"] * (data is _classes)])
        yield (
            f"drop-in {shown}, a million values",
            partial(_over_scikit_learn, name, data, options),
            1 / 10,
        )
    if find_spec("pytrec_eval"):
        yield "NDCG@10 over pytrec_eval's", _over_trec_eval, 1 / 10
    jobs = {name: partial(_calibrating, name) for name in ("ece", "miscalibration")}
    for name in ("ndcg", "ndcg@5"):
        jobs[f"{name} of one query"] = partial(_measuring, name, width=10 * M)
        jobs[f"{name} of queries of 10"] = partial(_measuring, name, width=10)
        jobs[f"{name} of shuffled queries"] = partial(_measuring, name, width=10, shuffled=True)
    time = partial(measure.ratio_of_times, pairs=5)
    for job, call_of in jobs.items():
        yield f"growth in time a row, {job}", partial(_growth, time, call_of), 2
        yield f"growth in bytes a row, {job}", partial(_growth, _ratio_of_bytes, call_of), 1.1
