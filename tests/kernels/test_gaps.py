"""Counting against the rarer class, against the oracle and against the full sort."""

from decimal import Decimal
from fractions import Fraction
from functools import partial, reduce
from itertools import product

import numpy as np
import pytest

import tpfp
from tests import oracle
from tests.samples import SCORES, WEIGHTS, close, sample
from tpfp._inputs.exact import concatenate
from tpfp._kernels import engine
from tpfp._kernels.areas import from_gaps
from tpfp._kernels.counts import gaps
from tpfp._kernels.types import Rows
from tpfp._runtime import sizes
from tpfp._summaries.gaps import GapCounts, Gaps
from tpfp._summaries.points import Stack, count_stacks
from tpfp._table import ranking, select

TYPICAL = ["smooth", "logits", "rounded", "saturated", "nested clusters", "edges of f8"]
OF_ORDER = select(
    [entry.name for entry in ranking.ENTRIES]
    + ["partial_auc@0.7", "recall_at_fpr@0.3", "recall_at_precision@0.4", "precision_at_recall@0"],
    False,
).metrics


def in_two_passes(y, score, weight=None, codes=None, groups=1, rare=1, batches=3):
    def at(column, rows):
        return None if column is None else column[rows]

    pivots = np.flatnonzero(y == rare)
    width, cut = 1 if weight is None else 2, score.tolist()[pivots[0]]
    found = Gaps(score[pivots], at(codes, pivots), groups, bool(rare), width, cut)
    parts = [
        found.count(found.empty(), Rows(y[r] == 1, score[r], at(weight, r)), at(codes, r))
        for r in np.array_split(np.arange(len(y)), batches)
    ]
    (table,), _ = found.tables(reduce(GapCounts.plus, parts))
    return Stack.of(table)


def as_rows(points):
    return [
        *zip(
            points.thresholds.tolist(), points.tp[1:].tolist(), points.fp[1:].tolist(), strict=True
        )
    ]


def expected_rows(y, score, weight, rare, cuts=()):
    """The oracle's table, at each pivot, just above it, and at the end."""
    table, pivots = oracle.counts(y, score, weight), {*score[y == rare].tolist(), *cuts}
    below = [*(row[0] for row in table), None][1:]
    return [
        row
        for row, low in zip(table, below, strict=True)
        if low is None or {row[0], low} & pivots or any(low < cut < row[0] for cut in cuts)
    ]


@pytest.mark.parametrize("scores", SCORES)
@pytest.mark.parametrize("pivots", [1, 40, 3000])
def test_slots_match_a_comparison_with_every_pivot(use_path, scores, pivots):
    use_path("hashed")
    score = sample(scores, n=pivots + 500)[1]
    listed = np.unique(score[:pivots])[::-1]
    rows = score[-700:]
    slots = (listed > rows[:, None]).sum(1) + (listed >= rows[:, None]).sum(1)
    index = gaps.index_pivots(listed)
    np.testing.assert_array_equal(gaps.find_slots(index, rows), slots)
    np.testing.assert_array_equal(
        gaps.count_slots(index, rows), np.bincount(slots, None, index.slots)
    )


@pytest.mark.parametrize("rare", [1, 0])
@pytest.mark.parametrize("scores", SCORES)
def test_two_passes_give_the_oracles_counts(scores, rare):
    y, score, _ = sample(scores, n=120)
    (points,) = in_two_passes(y, score, rare=rare).tables()
    assert as_rows(points) == expected_rows(y, score, None, rare)
    assert points.thresholds.dtype == score.dtype


@pytest.mark.parametrize("weights", [name for name in WEIGHTS if name != "unweighted"])
@pytest.mark.parametrize("scores", TYPICAL)
def test_two_passes_give_the_oracles_weights(scores, weights):
    y, score, weight = sample(scores, weights, n=100)
    y, score, weight = y[weight > 0], score[weight > 0], weight[weight > 0]
    (points,) = in_two_passes(y, score, weight.astype(float)).tables()
    expected = expected_rows(y, score, weight, 1)
    by_threshold = {row[0]: row for row in oracle.counts(y, score, weight)}
    assert {row[0] for row in expected} <= {*points.thresholds.tolist()}
    assert np.array(as_rows(points)) == close([by_threshold[t] for t in points.thresholds.tolist()])


@pytest.mark.parametrize("rare", [1, 0])
@pytest.mark.parametrize("scores", TYPICAL)
def test_each_group_has_its_own_gaps(scores, rare):
    y, score, _ = sample(scores, n=200)
    codes = np.random.default_rng(1).choice([0, 1, 3, 4, 5], 200)
    y[codes == 0], y[codes == 4] = 0, 1
    cut = score[y == rare][:1].tolist()
    tables = in_two_passes(y, score, None, codes, 7, rare).tables()
    assert len(tables) == 7
    for code, points in enumerate(tables):
        own = y[codes == code], score[codes == code]
        assert as_rows(points) == expected_rows(*own, None, rare, cut)


@pytest.mark.parametrize("rare", [1, 0])
@pytest.mark.parametrize("scores", TYPICAL)
def test_every_metric_of_the_order_keeps_its_bits(scores, rare):
    for seed, share in enumerate([0.01, 0.05, 0.3]):
        rng, score = np.random.default_rng(seed), sample(scores, n=2000, seed=seed)[1]
        y = np.where(rng.random(2000) < share * (1 + (score > 0.5)), rare, 1 - rare)
        codes = rng.integers(0, 4, 2000)
        rows = Rows(y == 1, score, None)
        alone = engine.count(rows), in_two_passes(y, score, rare=rare).tables()[0]
        stacked = *count_stacks(rows, codes, 4), in_two_passes(y, score, None, codes, 4, rare)
        for metric in OF_ORDER:
            if rare or metric.name != "average_precision":
                for full, short in (alone, stacked):
                    np.testing.assert_array_equal(*map(metric.function, (short, full)), metric.name)


@pytest.mark.parametrize("scores", [*TYPICAL, "constant", "mostly one value", "highest keys"])
def test_metrics_that_share_a_sort_keep_their_bits(use_path, monkeypatch, scores):
    names, score = [metric.name for metric in OF_ORDER], sample(scores, n=6000)[1]
    for share in (0.01, 0.3, 0.99):
        y = np.random.default_rng(1).random(len(score)) < share
        use_path("default")
        full = engine.count(Rows(y, score, None))
        for path, one_in in product(("many buckets", "few buckets"), (20, 10**6)):
            use_path(path)
            monkeypatch.setattr(sizes, "BLOCK_ROWS", 1000)
            monkeypatch.setattr(sizes, "RARE_ONE_IN", one_in)
            expected = {metric.name: metric.function(full) for metric in OF_ORDER}
            assert tpfp.measure(y, score, names) == expected
            others = [name for name in names if name != "average_precision"]
            assert tpfp.measure(y, score, others) == {name: expected[name] for name in others}


@pytest.mark.parametrize(
    ("pivots", "batches"),
    [
        (np.float32([0.1, 0.5]), [np.float64([0.1, 0.5, 0.2]), np.float16([0.1]), np.int8([0, 1])]),
        (np.int64([2**62 + 1, 3]), [np.float64([2.0**62, 3.5]), np.uint64([2**63, 2**62 + 1])]),
        (np.array([Decimal("0.1"), Fraction(1, 3)]), [np.float64([0.1, 1 / 3]), np.int64([0])]),
        (np.float64([]), [np.float32([1, 2]), np.float64([0.5])]),
    ],
)
def test_batches_may_differ_in_dtype(pivots, batches):
    found = Gaps(concatenate([pivots, *(batch[:0] for batch in batches)]), None, 1, True, 1, -1)
    counts = found.empty()
    for batch in (pivots, *batches):
        counts = found.count(counts, Rows(np.full(len(batch), batch is pivots), batch, None), None)
    score = np.array([value for part in (pivots, *batches) for value in part.tolist()], object)
    y = np.arange(len(score)) < len(pivots)
    (points,), _ = found.tables(counts)
    assert as_rows(points) == expected_rows(y, score, None, 1)


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_signed_zeros_tie(dtype):
    (points,) = in_two_passes(np.array([1, 0, 0]), np.array([-0.0, 0.0, -0.0], dtype)).tables()
    assert as_rows(points) == [(0, 1, 2)]
    assert not np.signbit(points.thresholds[0])


@pytest.fixture
def counted(use_path, monkeypatch):
    """Force the engine to count against the rarer class, and list whether each attempt did."""
    use_path("few buckets")
    monkeypatch.setattr(sizes, "RARE_MIN_ROWS", 0)
    monkeypatch.setattr(sizes, "RARE_ONE_IN", 1)
    monkeypatch.setattr(from_gaps, "MAX_SEARCHED", 1.0)
    monkeypatch.setattr(from_gaps, "MAX_CROWDED", 1.0)
    monkeypatch.setattr(engine, "count_few_scores", lambda *_: None)
    taken = []

    def spy(function, *given):
        taken.append(bool(found := function(*given)))
        return found

    for name in ("count_against_rarer", "sums_of_rare_positives"):
        monkeypatch.setattr(from_gaps, name, partial(spy, getattr(from_gaps, name)))
    return taken


@pytest.mark.parametrize("in_cache", [0, 1000])
@pytest.mark.parametrize("scores", SCORES)
def test_the_engines_areas_keep_their_bits(counted, monkeypatch, scores, in_cache):
    monkeypatch.setattr(sizes, "CACHE_ROWS", in_cache)
    y, score, _ = sample(scores, n=150)
    for flags in (y == 1, y == 0, np.arange(150) == 149):
        rows = Rows(flags, score, None)
        assert engine.roc_auc(rows) == float(oracle.roc_auc(flags, score))
        assert engine.average_precision(rows) == tpfp.evaluate(flags, score).average_precision()
    assert counted == [True] * 6


@pytest.mark.parametrize("weights", ["uniform", "huge", "tiny", "mixed sizes"])
@pytest.mark.parametrize("scores", TYPICAL)
def test_the_engines_weighted_areas(counted, scores, weights):
    y, score, weight = sample(scores, weights, n=150)
    for labels in (y, 1 - y):
        auc = tpfp.roc_auc_score(labels, score, sample_weight=weight)
        assert auc == close(oracle.roc_auc(labels, score, weight))
    precision = tpfp.average_precision_score(y, score, sample_weight=weight)
    assert precision == close(oracle.average_precision(y, score, weight))
    assert counted == [True] * 3


@pytest.mark.parametrize("in_cache", [0, 1000])
@pytest.mark.parametrize("row", [0, 1])
def test_the_engine_names_a_nan_of_either_class(counted, monkeypatch, row, in_cache):
    monkeypatch.setattr(sizes, "CACHE_ROWS", in_cache)
    y, score, _ = sample("smooth", n=150)
    score[row] = np.nan
    with pytest.raises(ValueError, match=f"NaN.* row {row}"):
        tpfp.roc_auc_score(y, score)


@pytest.mark.parametrize("n", [100_003, 600_000])
@pytest.mark.parametrize("scores", ["smooth", "logits", "saturated", "outliers", "any i8"])
def test_real_sizes_agree_with_the_full_sort(scores, n):
    _, score, weight = sample(scores, "uniform", n=n)
    y = ((np.random.default_rng(1).random(n) < 0.002) * np.uint8(255)).view(bool)  # as masks are
    counts = tpfp.evaluate(y, score)
    assert tpfp.roc_auc_score(y, score) == counts.roc_auc()
    assert tpfp.average_precision_score(y, score) == counts.average_precision()
    weighted = tpfp.evaluate(y, score, sample_weight=weight).roc_auc()
    assert tpfp.roc_auc_score(y, score, sample_weight=weight) == close(weighted)
