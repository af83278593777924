"""Call the whole public API on tiny inputs. The kernels that this reaches are the wheel's.

A new function needs a line in `of_scores`, `of_classes` or `of_labels`, by what it takes. Every
method of its result that needs no argument is then called too. A new metric in the table needs
nothing.
"""

import inspect
import warnings
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, partial
from itertools import chain, product
from unittest.mock import patch

import numpy as np

import tpfp
from tpfp._runtime import sizes
from tpfp._streaming.passes import TwoPass

ROWS = 12
FLOATS = ["float32", "float64", "float16"]
WHOLE = ["int64", "bool", "int8", "int16", "int32", "uint8", "uint64"]
WIDENED = ["uint16", "uint32", "longlong"]
WIDEST = ["float32", "float64", "int64", "uint64"]  # which kernels take as they are
TEXT = ["U", "S", "O"]
# Shrunken sizes send these rows down the paths of larger inputs.
LARGE = {"BATCH_ROWS": 0, "CACHE_ROWS": 0, "MAX_SLOTS": 2, "MAX_BUCKETS": 2}
HASHED = LARGE | {"MAX_SLOTS": 1024}
RARE = {"RARE_MIN_ROWS": 0, "RARE_ONE_IN": 1}
SIZES = [
    {},
    {"PAIR_ROWS": 0, "MAX_CELLS": 0, "STREAM_ROWS": 8},
    HASHED,
    LARGE | {"SPLIT_LANES": 1},
    LARGE | {"SPLIT_LANES": 99},
    LARGE | RARE,
    RARE,
]
NAMES_BY_CASE: dict[tuple, list[str]] = {}  # the metrics of the table that apply to it


def of_scores(y, score, weight) -> Iterator[object]:
    """Labels 0 and 1, and a score for each row."""
    rows, weighted = (y, score), {"sample_weight": weight}
    yield tpfp.roc_auc_score(*rows, **weighted), tpfp.average_precision_score(*rows, **weighted)
    yield tpfp.roc_auc_score(*rows, max_fpr=0.5, **weighted), tpfp.measure(*rows, "ks", **weighted)
    yield tpfp.log_loss(*rows, **weighted), tpfp.brier_score_loss(*rows, **weighted)
    yield tpfp.auc(*tpfp.roc_curve(*rows, **weighted)[:2])
    yield tpfp.precision_recall_curve(*rows, **weighted), tpfp.det_curve(*rows, **weighted)
    yield tpfp.confusion_matrix_at_thresholds(*rows, **weighted)
    yield tpfp.calibration_curve(*rows), tpfp.calibration_curve(*rows, strategy="quantile")
    yield tpfp.d2_brier_score(*rows, **weighted), tpfp.d2_log_loss_score(*rows, **weighted)
    yield tpfp.hinge_loss(*rows, **weighted), tpfp.measure(*rows, "mae", **weighted)
    yield tpfp.metric_at_thresholds(*rows, tpfp.f1_score, **weighted)
    lists = y.reshape(1, -1), score.reshape(1, -1)
    yield tpfp.dcg_score(*lists), tpfp.ndcg_score(*lists), tpfp.label_ranking_loss(*lists)
    yield tpfp.coverage_error(*lists), tpfp.label_ranking_average_precision_score(*lists)

    yield (counts := tpfp.evaluate(*rows, **weighted))
    yield counts + tpfp.evaluate(*rows), counts.dominates(counts), counts.partial_auc(fpr=(0, 0.5))
    yield counts.at(0.5), counts.top(2)
    yield counts.best("f1"), counts.calibration(strategy="isotonic")
    yield from accumulated(tpfp.Accumulator(), rows, weighted)
    yield from accumulated(tpfp.Accumulator(max_thresholds=4), rows, weighted)

    yield in_two_passes(rows, weighted), in_two_passes(rows, weighted | {"group": y})
    yield tpfp.by_group(*rows, np.arange(ROWS) % 2, **weighted)
    yield tpfp.by_group(*rows, np.arange(ROWS, dtype=np.int32))  # as the cells of a pair of keys
    yield tpfp.bands(score)
    yield tpfp.interval(*rows, n_resamples=2, rng=0, **weighted)
    yield tpfp.compare(*rows, score[::-1], n_resamples=2, rng=0, **weighted)
    yield tpfp.compare(y, y, y[::-1], metric="mcc", **weighted)
    yield tpfp.leaderboard(y, {"a": score, "b": score[::-1]}, n_resamples=2, rng=0, **weighted)
    yield tpfp.check(*rows, score[::-1], by=np.arange(ROWS) % 2, **weighted)
    for width in (2, ROWS):  # the strata of a pair take one byte, or four
        keys = {"a": np.arange(ROWS) % width, "b": np.arange(ROWS) * width // ROWS}
        metrics = ["roc_auc", "average_precision", "mean_loss"]
        yield tpfp.check(*rows, score[::-1], metrics=metrics, by=keys, depth=2, **weighted)
    day = np.arange(100) // 10  # a loss and its repair
    yield tpfp.track(None, (day == 7) * 1.0, day, metrics="mean_loss")
    bootstrap = {"method": "bootstrap", "n_resamples": 2, "rng": 0, **weighted}
    yield tpfp.interval(*rows, **bootstrap)
    for metric in ("roc_auc", "average_precision"):
        clustered = {"cluster": np.arange(ROWS) // 2, **weighted}
        yield tpfp.interval(*rows, metric=metric, **clustered)
        yield tpfp.by_group(*rows, np.arange(ROWS) % 2, metrics=metric, level=0.5, **clustered)
    yield tpfp.interval(*rows, cluster=np.arange(ROWS) // 2, **bootstrap)


def of_classes(y, scores, weight) -> Iterator[object]:
    """Labels 0, 1 and 2, and three probabilities for each row."""
    weighted, indicators = {"sample_weight": weight}, y[:, None] == np.unique(y)
    for truth in (y, indicators):
        yield tpfp.log_loss(truth, scores, **weighted)
        yield tpfp.brier_score_loss(truth, scores, **weighted)
    yield tpfp.hinge_loss(y, scores, **weighted), tpfp.d2_brier_score(y, scores, **weighted)
    yield tpfp.top_k_accuracy_score(y, scores, **weighted)
    yield tpfp.roc_auc_score(y, scores, multi_class="ovr", average="weighted", **weighted)
    yield tpfp.roc_auc_score(indicators, scores, average="samples", **weighted)
    yield tpfp.measure(y, np.tile(scores, 30), "brier", logits=True)  # long rows have a kernel
    yield from accumulated(tpfp.MulticlassAccumulator(), (y, scores), weighted)
    yield from accumulated(tpfp.MultilabelAccumulator(), (indicators, scores), weighted)


def of_labels(y, predicted, weight) -> Iterator[object]:
    """True and predicted labels of two or more classes."""
    rows, weighted = (y, predicted), {"sample_weight": weight}
    yield tpfp.confusion(*rows, **weighted)
    yield from accumulated(tpfp.ConfusionAccumulator(), rows, weighted)
    yield tpfp.confusion_matrix(*rows, **weighted), tpfp.cohen_kappa_score(*rows, **weighted)
    yield tpfp.balanced_accuracy_score(*rows, **weighted), tpfp.error_rate(*rows, **weighted)
    yield tpfp.matthews_corrcoef(*rows, **weighted)
    yield tpfp.class_likelihood_ratios(y == y[0], predicted == y[0], **weighted)
    indicators = [labels[:, None] == y[:3] for labels in rows]
    yield tpfp.multilabel_confusion_matrix(*indicators, samplewise=True, **weighted)
    for pair in (rows, indicators):
        yield tpfp.accuracy_score(*pair, **weighted), tpfp.zero_one_loss(*pair, **weighted)
        yield tpfp.hamming_loss(*pair, **weighted), tpfp.classification_report(*pair, **weighted)
    macro = {"average": "macro", **weighted}
    yield tpfp.precision_score(*rows, **macro), tpfp.recall_score(*rows, **macro)
    yield tpfp.f1_score(*rows, **macro), tpfp.fbeta_score(*rows, beta=2, **macro)
    yield tpfp.jaccard_score(*rows, **macro), tpfp.precision_recall_fscore_support(*rows, **macro)


def measured(score_type, weight, thorough) -> Iterator[object]:
    """Every metric of the table, for each task and each way to read the scores."""
    scores, y = scores_of(score_type), np.arange(ROWS) % 3
    tasks = {
        "binary": (y % 2, scores[:, 0].copy()),
        "multiclass": (y, scores),
        "multilabel": (y[:, None] == np.arange(3), scores),
    }
    for task, logits, by_query in product(tasks, (None, True), (False, True)):
        if by_query and not thorough and (logits or task != "binary"):
            continue
        options = {"task": task, "logits": logits, "sample_weight": weight}
        query = np.arange(ROWS) % 2 if by_query else None
        call = partial(tpfp.measure, *tasks[task], query=query, **options)
        case = task, logits, by_query, thorough
        if case not in NAMES_BY_CASE:
            NAMES_BY_CASE[case] = _accepted(call, _names(thorough))
        elif score_type == "float64":  # a metric alone may take a quicker kernel
            _accepted(call, NAMES_BY_CASE[case])
        if (names := NAMES_BY_CASE[case]) and not _accepted(call, [names]):
            names = _accepted(call, names)  # some refuse this dtype, or weights
        for name in names if score_type == "float32" and not logits else ():
            drawn = {"query": query, "n_resamples": 2, "rng": 0, **options}
            with suppress(ValueError):  # a ranked list takes no weights by row
                yield tpfp.by_group(*tasks[task], y % 2, metrics=name, level=0.5, **drawn)
                yield tpfp.interval(*tasks[task], metric=name, method="bootstrap", **drawn)
        if names and score_type == "float32":
            columns = {"sample_weight": weight, "query": query}
            keep = ["counts"] if task == "multilabel" else ["confusion", "counts"]
            for more in ({"whole_queries": True}, {"whole_queries": False, "keep": keep}):
                metrics = tpfp.MetricSet(names, task=task, logits=logits, **more)
                yield from accumulated(metrics, tasks[task], columns)
            yield metrics.counts(), "confusion" in keep and metrics.confusion()


def _names(thorough) -> Iterator[str]:
    table = tpfp.list_metrics()
    for name, averages in zip(table["name"].tolist(), table["averages"], strict=True):
        stem, at, number = name.partition("@")
        yield name
        if averages and (thorough or name in ("roc_auc", "average_precision", "f1")):
            yield from (f"{stem}_{average}{at}{number}" for average in ("micro", "weighted"))


def _accepted(call, arguments) -> list:
    accepted = []
    for argument in arguments:
        with suppress(ValueError):
            call(argument)
            accepted.append(argument)
    return accepted


def accumulated(accumulator, rows, weighted) -> Iterator[object]:
    for _ in range(2):  # the first batch opens a quicker way for the next
        accumulator.update(*rows, **weighted)
    accumulator.load_state_dict(accumulator.state_dict())
    yield accumulator.result()


def in_two_passes(rows, columns):
    def read_all(plan):
        (part := plan.start()).update(*rows, **columns)
        return part

    return TwoPass("roc_auc", grouped="group" in columns).run(read_all).by_group()


def scores_of(dtype):
    rows = np.arange(ROWS)
    shares = np.column_stack([rows, 2 * ROWS - rows, np.full(ROWS, 8)]) / (2 * ROWS + 8)
    return (shares if dtype in FLOATS else np.eye(3)[rows // 4]).astype(dtype)


def scored(label_type, score_type, weight) -> Iterator[object]:
    rows, scores = np.arange(ROWS), scores_of(score_type)
    yield from of_scores((rows // 2 % 2).astype(label_type), scores[:, 0].copy(), weight)
    if label_type == "int64":  # classes are numbered first, whatever their dtype
        yield from of_classes(rows % 3, scores, weight)


def predicted(true_type, predicted_type, weight) -> Iterator[object]:
    for y in (np.arange(ROWS) // 2 % 2, np.arange(ROWS) % 3 * 2):
        y = y.astype("U") if true_type == "O" else y
        yield from of_labels(y.astype(true_type), np.roll(y, 1).astype(predicted_type), weight)


def scenes(thorough: bool) -> Iterator[tuple[dict[str, int], Iterator[object]]]:
    """Unless `thorough`, leave out what should reach no further kernel, to keep the build short.

    tests/install.py checks that it does not.
    """
    numbers = [*FLOATS, *WHOLE, *(WIDENED if thorough else [])]
    weights = np.linspace(1, 2, ROWS)
    weighted = SIZES if thorough else [{}, HASHED, LARGE | RARE]
    for changes, weight in [*product(SIZES, [None]), *product(weighted, [weights])]:
        every_dtype = thorough or (not changes and weight is None)
        for dtype in numbers if every_dtype else FLOATS[:2] if changes else WIDEST:
            yield changes, scored("int64", dtype, weight)
        for dtype in numbers + TEXT if thorough or not changes else ["int64"]:
            yield changes, predicted(dtype, dtype, weight)
        for dtype in numbers if thorough else FLOATS[:2] if every_dtype else []:
            yield changes, measured(dtype, weight, thorough)
    for label_type, score_type in product(numbers if thorough else FLOATS[:2], FLOATS[:2]):
        yield {}, scored(label_type, score_type, None)
        if thorough:
            yield {}, predicted(label_type, score_type, None)


@cache
def _free_methods(kind: type) -> list[str]:
    def needs_nothing(method):
        _, *others = inspect.signature(method).parameters.values()
        return all(parameter.default is not parameter.empty for parameter in others)

    methods = inspect.getmembers(kind, inspect.isfunction) if kind.__module__ == "tpfp" else []
    return [name for name, method in methods if name[0] != "_" and needs_nothing(method)]


def rehearse(thorough: bool = False) -> None:
    for changes, scene in scenes(thorough):
        with patch.dict(vars(sizes), changes), warnings.catch_warnings(action="ignore"):
            for result in chain.from_iterable(r if type(r) is tuple else [r] for r in scene):
                for name in _free_methods(type(result)):
                    with suppress(ValueError):  # such as a binary average of three classes
                        getattr(result, name)()
