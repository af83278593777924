"""Every kind of accumulator, with rows for it and the one-shot answer."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

import tpfp
from tests.samples import SCORES


class Kind(NamedTuple):
    make: Callable
    rows: Callable  # (rng, n) -> labels, and scores or predictions
    one_shot: Callable  # the rows -> what `comparable` gives for a result


def _binary(rng, n):
    return rng.integers(0, 2, n), SCORES["rounded"](rng, n)


def _by_column(flags, scores, weights):
    return [
        tpfp.evaluate(y, s, sample_weight=weights) for y, s in zip(flags.T, scores.T, strict=True)
    ]


def _bounded_at_once(y, scores, weights):
    accumulator = tpfp.Accumulator(max_thresholds=7)
    accumulator.update(y, scores, sample_weight=weights)
    return [accumulator.result()]


KINDS = {
    "binary": Kind(
        tpfp.Accumulator, _binary, lambda y, s, w: [tpfp.evaluate(y, s, sample_weight=w)]
    ),
    "text": Kind(
        lambda: tpfp.Accumulator(pos_label="b"),
        lambda rng, n: (rng.choice(["a", "b", "c"], n), rng.random(n, "f4")),
        lambda y, s, w: [tpfp.evaluate(y, s, sample_weight=w, pos_label="b")],
    ),
    "bounded": Kind(lambda: tpfp.Accumulator(max_thresholds=7), _binary, _bounded_at_once),
    "multiclass": Kind(
        lambda: tpfp.MulticlassAccumulator(logits=False),
        lambda rng, n: (rng.integers(0, 3, n), rng.standard_normal((n, 3)).round(1)),
        lambda y, s, w: _by_column(np.eye(3)[y], s, w),
    ),
    "multilabel": Kind(
        tpfp.MultilabelAccumulator,
        lambda rng, n: (rng.integers(0, 2, (n, 3)), rng.standard_normal((n, 3)).round(1)),
        _by_column,
    ),
    "confusion": Kind(
        tpfp.ConfusionAccumulator,
        lambda rng, n: (rng.integers(0, 9, n), rng.integers(0, 9, n)),
        lambda y, p, w: [tpfp.confusion(y, p, sample_weight=w)],
    ),
}


def comparable(accumulator):
    """Return the result as a list of tables."""
    result = accumulator.result()
    return (
        [result[label] for label in result.labels]
        if isinstance(result, tpfp.ClassCounts)
        else [result]
    )


def filled(kind, seed=0, n=50):
    accumulator, rows = kind.make(), kind.rows(np.random.default_rng(seed), n)
    accumulator.update(*rows)
    return accumulator, rows
