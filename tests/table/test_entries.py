"""What holds for every entry of the table."""

import math
import warnings
from functools import reduce

import numpy as np
import pytest

import tpfp
from tests.table.cases import CASES, every_case, near, quietly
from tpfp._inputs.grouping import Grouping
from tpfp._inputs.options import read_options
from tpfp._inputs.reader import read_models
from tpfp._runtime import sizes
from tpfp._table import find_metric, select


def read(case, y, p, weights=None, groups=None):
    keys = {} if groups is None else {"group": groups}
    (batch,), found = read_models(
        y, {"y_score": p}, keys, weights, None, read_options(case.options)
    )
    return batch, found[0] if found else None


@every_case
def test_the_value_is_the_definition(case):
    low, high = find_metric(case.name).entry.range
    for seed, weights in enumerate([None, case.weights(np.random.default_rng(0).random(40))]):
        y, z, p = case.data(seed=seed)
        expected = case.expected(y, p, weights)
        assert low <= expected <= high
        assert case.measure(y, p, sample_weight=weights) == near(expected)
        assert case.measure(y, z, sample_weight=weights, logits=True) == near(expected)


@every_case
def test_the_direction_is_right(case):
    better = find_metric(case.name).entry.higher_is_better
    if better is None:
        pytest.skip("it has no direction")
    y, z, _ = case.data(400)
    sure = 9.0 * (np.eye(z.shape[1])[y] if case.form == "classes" else 2 * y - 1)
    poor = -sure if case.graded else 3 * z[::-1]  # chance would put a relevant row near the top
    if not case.takes_query:  # there are fewer items than the cut-off
        poor = np.where(sure > 0, -np.inf, 0)
    right, wrong = (case.measure(y, s, logits=True) for s in (sure, poor))
    assert right > wrong if better else right < wrong


@every_case
def test_the_order_of_the_rows_is_moot(case):
    y, z, _ = case.data(200, seed=1)
    order = np.random.default_rng(0).permutation(len(y))
    first, second = (case.measure(y[at], z[at], logits=True) for at in (slice(None), order))
    counted = find_metric(case.name).summary.name != "sums"
    assert first == (second if counted else near(second))


@every_case
def test_summaries_of_batches_add(case):
    y, _, p = case.data(60, seed=1)
    selection, weights = select(case.name), case.weights(np.random.default_rng(0).random(60))
    batches = np.split(np.argsort(y.reshape(60, -1).max(axis=1))[::-1], [1, 3, 20])
    for w in (None, weights):
        parts = [read(case, y[at], p[at], None if w is None else w[at])[0] for at in batches]
        total = reduce(selection.add, map(selection.summarise, parts))
        assert selection.values(total, warn=False)[0] == near([case.measure(y, p, sample_weight=w)])


@every_case
@pytest.mark.parametrize("small", [0, 10**6], ids=["singly", "stacked"])
def test_groups_are_measured_as_if_alone(case, small, monkeypatch):
    monkeypatch.setattr(sizes, "STACKED_GROUP_ROWS", small)
    monkeypatch.setattr(sizes, "STACK_ROWS", 25)
    y, _, p = case.data(60, seed=2)
    selection, groups = select(case.name), np.r_[9, np.arange(59) % 4]
    for w in (None, case.weights(10.0 ** np.random.default_rng(0).uniform(-9, 9, 60), groups)):
        alone = [
            case.measure(
                y[groups == g], p[groups == g], sample_weight=None if w is None else w[groups == g]
            )
            for g in np.unique(groups)
        ]
        batch, grouping = read(case, y, p, w, groups)
        assert selection.measure(batch, grouping, warn=False)[0] == near(alone)
        assert selection.values(selection.summarise(batch, grouping), warn=False)[0] == near(alone)
        if not case.graded:  # a list is never split
            halves = [
                selection.summarise(batch.take(at), Grouping(grouping.labels, grouping.codes[at]))
                for at in np.split(np.arange(60), 2)
            ]
            assert selection.values(selection.add(*halves), warn=False)[0] == near(alone)
        if not case.takes_query:
            with pytest.raises(ValueError, match="query cannot apply"):
                case.measure(y, p, query=groups)
            continue
        by_query = case.measure(y, p, sample_weight=w, query=groups)
        counts = ~np.isnan(alone) * (w[[1, 2, 3, 4, 0]] if case.graded and w is not None else 1)
        assert by_query == near(np.average(np.nan_to_num(alone), weights=counts))


@every_case
def test_weights_count_as_repeated_rows(case):
    y, _, p = case.data(seed=3)
    times = np.random.default_rng(0).integers(0, 4, len(y))
    repeated = case.measure(y.repeat(times, axis=0), p.repeat(times, axis=0))
    for scale in (1, 1e-200, 1e200):
        if case.graded:
            with pytest.raises(ValueError, match="weight of a whole query"):
                case.measure(y, p, sample_weight=times * scale)
        else:
            assert case.measure(y, p, sample_weight=times * scale) == near(repeated)
    batch, _ = read(case, y, p, None)
    select(case.name).prepare(batch)
    drawn = batch.take(np.arange(len(batch)).repeat(times[(y.reshape(40, -1) >= 0).any(axis=1)]))
    assert select(case.name).measure(drawn, warn=False)[0] == near([repeated])


@every_case
def test_undefined_values_are_nan_and_warn(case):
    y, _, p = case.data(8)
    constant = np.broadcast_to(p[0], p.shape)
    for labels, scores in [
        (0 * y, p),
        (0 * y + 1, p),
        (y, constant),
        (0 * y, constant),
        (y[:1], p[:1]),
    ]:
        with warnings.catch_warnings(record=True, action="always") as caught:
            found = tpfp.measure(labels, scores, case.name, **case.options)
        assert found == near(case.expected(labels, scores))
        assert all(issubclass(warning.category, tpfp.UndefinedMetricWarning) for warning in caught)
        assert math.isnan(found) == any("it is NaN" in str(warning.message) for warning in caught)


@pytest.mark.parametrize("form", ["column", "classes", "labels"])
@pytest.mark.usefixtures("every_path")
def test_names_together_give_what_each_gives_alone(form):
    cases = [case for case in CASES if case.form == form]
    y, z, _ = cases[0].data(150, seed=1)
    names = [case.name for case in cases]
    together = quietly(tpfp.measure, y, z, names, logits=True, **cases[0].options)
    assert together == near({case.name: case.measure(y, z, logits=True) for case in cases})
