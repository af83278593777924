"""Queries whose rows are spread over batches, merges and saved states."""

import datetime
import pickle
import uuid
import warnings

import numpy as np
import pytest

import tpfp
from tests.streaming.test_damage import opened, spoiled
from tests.table.cases import CASES, near, quietly
from tpfp._streaming import repeats

CUT_OFF = ["ndcg@3", "mrr@5", "recall@2", "average_precision@4"]


def gathered(names, y, scores, query, weights=None, **options):
    """Feed two sets in turn, each saved and loaded on the way, and merge them."""
    sets = [tpfp.MetricSet(names, whole_queries=False, **options) for _ in range(2)]
    for step, at in enumerate(np.array_split(np.arange(len(y)), 7)):
        batch = y[at], scores[at], query[at]
        more = {} if weights is None else {"sample_weight": weights[at]}
        sets[step % 2].update(*batch[:2], query=batch[2], **more)
        for column in batch:
            column[:] = column[0]  # a loop may use its buffers again
        if step in (2, 3):
            sets[step % 2] = pickle.loads(pickle.dumps(sets[step % 2]))
    return sets[0].merge(sets[1])


def log(rows=200, queries=12, seed=0):
    rng = np.random.default_rng(seed)
    scores = np.where(rng.random(rows) < 0.2, -np.inf, rng.normal(size=rows).round(1))
    return rng.choice([0, 0, 1, 2], rows), scores, rng.integers(0, queries, rows)


@pytest.mark.parametrize("form", ["column", "classes", "labels"])
@pytest.mark.parametrize("weighted", [False, True])
def test_every_metric_gathers_its_queries(form, weighted):
    cases = [case for case in CASES if case.form == form and case.takes_query]
    names, options = [case.name for case in cases], {"logits": True, **cases[0].options}
    y, z, _ = cases[0].data(140, seed=1)
    query = np.random.default_rng(0).integers(0, 9, len(y))
    weights = 0.5 + query % 3 if weighted else None
    expected = quietly(tpfp.measure, y, z, names, query=query, sample_weight=weights, **options)
    assert quietly(gathered(names, y, z, query, weights, **options).result) == near(expected)


@pytest.mark.parametrize(
    "as_id",
    [
        lambda number: f"user {number}",
        lambda number: b"%d" % number,
        lambda number: 10**30 + number,
        lambda number: np.datetime64("2020-01-01") + number,
        lambda number: datetime.time(number),
        lambda number: uuid.UUID(int=number),
    ],
)
def test_any_kind_of_id(as_id):
    y, scores, query = log()
    names, ids = [*CUT_OFF, "average_precision"], np.array([*map(as_id, query.tolist())])
    expected = tpfp.measure(y, scores, names, query=query)
    assert gathered(names, y, scores, ids).result() == near(expected)
    metrics = tpfp.MetricSet("mrr")
    metrics.update(y, scores, query=ids)
    with pytest.warns(UserWarning, match="whole_queries"):
        metrics.update(y[:1], scores[:1], query=ids[:1])


def test_a_cut_off_keeps_only_the_rows_that_can_still_matter():
    y, _, query = log(50_000)
    scores = np.random.default_rng(0).random(len(y))
    metrics = gathered(CUT_OFF, y, scores, query)
    assert metrics.result() == near(tpfp.measure(y, scores, CUT_OFF, query=query))
    assert len(pickle.dumps(metrics)) < 10_000


def test_batches_that_do_not_fit_the_others():
    metrics = tpfp.MetricSet(["mrr", "f1"], whole_queries=False, labels=[0, 1])
    metrics.update([0, 1], [1, 0], query=[7, 7])
    with pytest.raises(ValueError, match="one kind of id"):
        metrics.update([0, 1], [1, 0], query=["7", "7"])
    with pytest.raises(ValueError, match="not in labels"):
        metrics.update([0, 1], [1, 5], query=[7, 7])
    assert metrics.result() == {"mrr": 0.5, "f1": 0}
    with pytest.raises(ValueError, match="differ in whole_queries"):
        metrics.merge(tpfp.MetricSet(["mrr", "f1"], labels=[0, 1]))
    metrics.update([0], [0], query=[7], sample_weight=[2])
    with pytest.raises(ValueError, match="weight of a whole query"):
        metrics.result()


@pytest.mark.parametrize("whole_queries", [None, True])
def test_ids_that_start_again_stay_apart_and_warn_once(whole_queries):
    metrics = tpfp.MetricSet("mrr", whole_queries=whole_queries)
    with warnings.catch_warnings(record=True, action="always") as caught:
        for y in ([1, 0], [0, 1]) * 3:
            metrics.update(y, [2, 1], query=[0, 0])
            metrics = pickle.loads(pickle.dumps(metrics))
        assert metrics.result() == {"mrr": 0.75}
    assert len(caught) == (whole_queries is None)


def test_an_id_that_comes_back_is_noticed_in_bounded_memory(monkeypatch):
    monkeypatch.setattr(repeats, "SAMPLE_SIZE", 64)
    sets = [tpfp.MetricSet("mrr") for _ in range(3)]
    for metrics, start in zip(sets, [0, 5000, 9000], strict=True):
        for ids in np.arange(start, start + 5000).reshape(10, -1):
            metrics.update(np.ones(500), np.ones(500), query=ids)
    assert len(pickle.dumps(sets[0].merge(sets[1]))) < 3000
    with pytest.warns(UserWarning, match="whole_queries=False"):
        sets[0].merge(pickle.loads(pickle.dumps(sets[2])))


def test_spoiled_state_is_refused_or_usable():
    rng, metrics = np.random.default_rng(0), gathered([*CUT_OFF, "roc_auc"], *log())
    header, arrays = opened(metrics)
    refused = 0
    for _ in range(150):
        loaded = tpfp.MetricSet([*CUT_OFF, "roc_auc"])
        try:
            with warnings.catch_warnings(action="ignore"):
                loaded.load_state_dict(spoiled(rng, header, arrays))
                values = loaded.result()
        except ValueError:
            refused += 1
        else:
            assert not any(value < 0 or value > 1 for value in values.values())
    assert refused > 75
