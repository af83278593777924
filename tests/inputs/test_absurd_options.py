"""An absurd number in any option gets an answer or a ValueError, and at once."""

import inspect
import tracemalloc
from contextlib import suppress
from decimal import Decimal
from fractions import Fraction
from functools import partial

import numpy as np
import pytest

import tpfp

Y, SCORE = np.array([1, 1, 0, 1, 0, 0]), np.array([0.5, 0.8, 0.3, 0.7, 0.6, 0.2])
PROBA = np.c_[1 - SCORE, SCORE]
COUNTS, MATRIX = tpfp.evaluate(Y, SCORE), tpfp.confusion(Y, Y)
ABSURD = [
    *(10**12, 2**63, 10**400, -(10**400), 10**5000, Fraction(10**400, 3), Fraction(1, 10**400)),
    *map(Decimal, ["1e999999999", "1e-999999999", "sNaN"]),
]


def accumulate(kind, second, **options):
    accumulator = kind(**options)
    for dtype in (int, float, bool):
        accumulator.update((np.c_[Y, Y] if "label" in kind.__name__ else Y).astype(dtype), second)
    return accumulator.result()


def options_of(function):
    return [
        p.name for p in inspect.signature(function).parameters.values() if p.default is not p.empty
    ]


CALLS = [
    *(
        (partial(accumulate, kind, second), options_of(kind))
        for kind, second in [
            (tpfp.Accumulator, SCORE),
            (tpfp.ConfusionAccumulator, Y),
            (tpfp.MulticlassAccumulator, PROBA),
            (tpfp.MultilabelAccumulator, PROBA),
        ]
    ),
    *(
        (call, options_of(call))
        for call in [
            *(partial(f, Y, SCORE) for f in (tpfp.evaluate, tpfp.roc_auc_score, tpfp.log_loss)),
            *(partial(f, Y, SCORE) for f in (tpfp.top_k_accuracy_score, tpfp.brier_score_loss)),
            *(partial(f, Y, Y) for f in (tpfp.confusion, tpfp.classification_report)),
            *(partial(f, Y, Y) for f in (tpfp.cohen_kappa_score, tpfp.class_likelihood_ratios)),
            partial(tpfp.fbeta_score, Y, Y, beta=2),
            partial(tpfp.interval, Y, SCORE, metric="recall", max_fpr=0.5, n_resamples=9),
            partial(COUNTS.best, "fbeta", beta=2),
            partial(tpfp.measure, Y, SCORE, ["roc_auc", "f1", "log_loss"]),
            COUNTS.cheapest,
            COUNTS.gains,
        ]
    ),
    (COUNTS.at, ["threshold"]),
    (COUNTS.top, ["k"]),
    (MATRIX.fbeta, ["beta"]),
    (lambda end: COUNTS.partial_auc(fpr=(0, end)), ["end"]),
    (lambda label: tpfp.confusion_matrix(Y, Y, labels=[0, 1, label]), ["label"]),
    (lambda weight: tpfp.evaluate(Y, SCORE, sample_weight=[weight] * 6), ["weight"]),
]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(("call", "option"), [(c, name) for c, names in CALLS for name in names])
def test_no_option_fails_in_another_way(call, option):
    for value in ABSURD:
        with suppress(ValueError, TypeError):
            call(**{option: value})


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
