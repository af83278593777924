"""An absurd number in any option gets an answer or a refusal in our own words, and at once."""

import inspect
import re
import tracemalloc
from decimal import Decimal
from fractions import Fraction
from functools import partial

import numpy as np
import pandas as pd
import pytest

import tpfp

Y, SCORE = np.array([1, 1, 0, 1, 0, 0]), np.array([0.5, 0.8, 0.3, 0.7, 0.6, 0.2])
PREDICTED = np.array([1, 1, 0, 0, 1, 0])
PROBA, LABELS = np.c_[1 - SCORE, SCORE], np.c_[1 - Y, Y]
COUNTS, MATRIX = tpfp.evaluate(Y, SCORE), tpfp.confusion(Y, PREDICTED)
ABSURD = [
    *(10**12, 2**63, 10**400, -(10**400), 10**5000, Fraction(10**400, 3), Fraction(1, 10**400)),
    *map(Decimal, ["1e999999999", "1e-999999999", "sNaN"]),
]
EXTRA_BYTES = 10**6  # work that grew with the number would need more; time is too noisy to test


def accumulate(kind, first, second, **options):
    accumulator = kind(**options)
    for dtype in (int, float, bool):
        accumulator.update(first.astype(dtype), second)
    return accumulator.result()


def options_of(function):
    parameters = inspect.signature(function).parameters.values()
    return [p.name for p in parameters if p.default is not p.empty]


def with_rows(name):
    """Return the public function of this name, with arguments for which it gives an answer."""
    function = getattr(tpfp, name)
    second = [*inspect.signature(function).parameters][1]
    if name.startswith(("label_ranking", "coverage", "dcg", "ndcg")):
        return partial(function, LABELS, PROBA)
    arguments, options = {
        "by_group": ([[0, 1, 0, 1, 1, 0]], {"level": 0.9}),
        "check": ([SCORE**2], {}),
        "compare": ([1 - SCORE], {"metric": "recall", "max_fpr": 0.5, "n_resamples": 9}),
        "fbeta_score": ([], {"beta": 2}),
        "interval": ([], {"metric": "recall", "max_fpr": 0.5, "n_resamples": 9}),
        "measure": ([["roc_auc", "f1", "log_loss"]], {}),
        "metric_at_thresholds": ([tpfp.f1_score], {}),
        "track": ([[0, 0, 0, 1, 1, 1]], {}),
    }.get(name, ([], {}))
    rows = {"y_pred": PREDICTED, "y2": PREDICTED, "scores": {"a": SCORE, "b": 1 - SCORE}}
    return partial(function, Y, rows.get(second, SCORE), *arguments, **options)


FUNCTIONS = [
    name
    for name in tpfp.__all__
    if inspect.isfunction(getattr(tpfp, name)) and options_of(getattr(tpfp, name))
]
ACCUMULATORS = {
    "Accumulator": (tpfp.Accumulator, Y, SCORE),
    "ConfusionAccumulator": (tpfp.ConfusionAccumulator, Y, PREDICTED),
    "MetricSet": (partial(tpfp.MetricSet, ["roc_auc", "f1", "log_loss"]), Y, SCORE),
    "MulticlassAccumulator": (tpfp.MulticlassAccumulator, Y, PROBA),
    "MultilabelAccumulator": (tpfp.MultilabelAccumulator, LABELS, PROBA),
}
# Each call answers as it stands, so a refusal is about the one option that is added.
CALLS = {name: with_rows(name) for name in FUNCTIONS} | {
    "at": partial(COUNTS.at, threshold=0.5),
    "best": partial(COUNTS.best, "fbeta", beta=2),
    "calibration": COUNTS.calibration,
    "cheapest": COUNTS.cheapest,
    "fbeta": partial(MATRIX.fbeta, beta=2),
    "gains": COUNTS.gains,
    "top": partial(COUNTS.top, k=2),
    "an end": lambda fpr=0.5: COUNTS.partial_auc(fpr=(0, fpr)),
    "a label": lambda labels=2: tpfp.confusion_matrix(Y, Y, labels=[0, 1, labels]),
    "a weight": lambda sample_weight=1: tpfp.evaluate(Y, SCORE, sample_weight=[sample_weight] * 6),
}
CASES = [
    *((name, call, option) for name, call in CALLS.items() for option in options_of(call)),
    *(
        (name, partial(accumulate, kind, *rows), option)
        for name, (kind, *rows) in ACCUMULATORS.items()
        for option in options_of(kind)
    ),
]


def outcome(call):
    """Return the answer or the refusal, and the most memory that the call took."""
    tracemalloc.start()
    try:
        return call(), tracemalloc.get_traced_memory()[1]
    except (ValueError, TypeError) as refusal:
        return refusal, tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("call", "option"),
    [pytest.param(c, option, id=f"{name}-{option}") for name, c, option in CASES],
)
def test_an_absurd_option_is_answered_or_refused_by_its_name(call, option):
    call()
    limit = outcome(call)[1] + EXTRA_BYTES
    for value in ABSURD:
        attempt = partial(call, **{option: value})
        result, peak = outcome(attempt)
        if peak > limit:  # a kernel may have been loaded
            result, peak = outcome(attempt)
        assert peak <= limit
        if isinstance(result, Exception):
            assert re.search(rf"\b{option}\b", str(result))
        elif isinstance(result, float):
            assert np.isfinite(result)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: tpfp.interval(Y, SCORE, n_resamples=10**7 + 1), "at most 10,000,000"),
        (lambda: COUNTS.gains(10**7 + 1), "at most 10,000,000"),
        (lambda: tpfp.classification_report(Y, Y, digits=1001), "digits must be at most 1,000"),
        (lambda: tpfp.Accumulator(max_thresholds=10**5000), "got about 1e5000"),
        (lambda: COUNTS.cheapest(cost_fn=10**400), "cost_fn must be 0 or of a size"),
    ],
)
def test_a_refusal_names_the_limit_before_any_allocation(call, message):
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=message):
            call()
        assert tracemalloc.get_traced_memory()[1] < 10**6
    finally:
        tracemalloc.stop()


def test_a_number_that_is_only_compared_may_have_any_size():
    assert COUNTS.at(-(10**400)) == COUNTS.top(10**400) == COUNTS.at(0)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(("name", "call", "option"), CASES, ids=[f"{n}-{o}" for n, _, o in CASES])
def test_a_column_in_the_wrong_place_is_not_printed_whole(name, call, option):
    """As when pos_label=frame["label"]. pandas prints up to 60 rows, and a list prints them all."""
    column = [*range(1000, 1059), None]
    for value in (column, pd.Series(column), pd.DataFrame({"a": column}), dict.fromkeys(column)):
        refusal = ""
        try:
            call(**{option: value})
        except (ValueError, TypeError, KeyError) as error:
            refusal = str(error)
        assert "1030" not in refusal
