"""The metrics of ranked lists."""

import math
from functools import partial, reduce
from itertools import permutations

import numpy as np
import pytest

import tpfp
from tests.table import oracle
from tests.table.cases import near, quietly
from tpfp._inputs.reader import read
from tpfp._table import select

CUT_OFF = ["ndcg@3", "ndcg_exp@3", "precision@3", "recall@2", "hit@1", "mrr@3"]
CUT_OFF += ["average_precision@3"]
NAMES = ["ndcg", "mrr", *CUT_OFF]


def expected(name, grades, scores, query):
    lists = (query == one for one in np.unique(query))
    return np.nanmean([float(oracle.of_list(name, grades[at], scores[at])) for at in lists])


def lists(seed, lengths=(1, 2, 5, 17, 33, 70, 130), levels=40):
    rng = np.random.default_rng(seed)
    query = np.repeat(np.arange(len(lengths)), lengths)
    grades = rng.choice([0, 0, 0, 0, 1, 2, 3.5], len(query))
    return grades, rng.integers(-levels, levels, len(query)), query


@pytest.mark.parametrize("name", NAMES)
def test_ties_count_as_the_mean_over_every_order(name):
    for seed in range(8):
        grades, scores, _ = lists(seed, [5], levels=1)
        grades[0] = 1
        broken = [scores + np.array(order) / 5 for order in permutations(range(5))]
        each = [float(oracle.of_list(name, grades, untied)) for untied in broken]
        assert tpfp.measure(grades, scores, name) == near(np.mean(each))


@pytest.mark.usefixtures("every_path")
@pytest.mark.parametrize("levels", [1, 40, 10**6])
def test_queries_of_any_size_in_any_order(levels):
    grades, scores, query = lists(levels, levels=levels)
    shuffle = np.random.default_rng(0).permutation(len(query))
    for names in (NAMES, CUT_OFF, ["ndcg@12", "recall@12"], ["precision@1000"]):
        found = quietly(tpfp.measure, grades, scores, names, query=query)
        assert found == near({name: expected(name, grades, scores, query) for name in names})
        assert found == quietly(
            tpfp.measure, grades[shuffle], scores[shuffle], names, query=query[shuffle]
        )


def test_long_lists_beside_short_ones():
    grades, scores, query = lists(0, (3, 900, 40, 700), levels=300)
    for name in ("ndcg", "ndcg@10", "ndcg@400", "recall@100"):
        found = quietly(tpfp.measure, grades, scores, name, query=query)
        assert found == near(expected(name, grades, scores, query))


@pytest.mark.parametrize(
    "scores",
    [
        np.array([0, 1, 1, 0], bool),
        np.array([0, 255, 128, 127], np.uint8),
        np.array([0, 2**64 - 1, 2**64 - 2, 0], np.uint64),
        np.array([-(2**31), 2**31 - 1, -(2**31), 0], np.int32),
        np.array([-0.0, np.inf, 0.0, -np.inf], np.float16),
        np.array([-0.0, np.inf, 0.0, -np.inf], np.float32),
        np.array([10**30, 10**30 + 1, 0, 10**30], object),
    ],
    ids=lambda scores: scores.dtype.name,
)
def test_any_dtype_ranks_exactly(scores):
    for dtype in (bool, np.uint8, np.uint64, np.float16, np.float32):
        grades = np.array([3, 0, 1, 0], dtype)
        values = {name: float(oracle.of_list(name, grades, scores)) for name in NAMES}
        assert tpfp.measure(grades, scores, NAMES) == near(values)


@pytest.mark.parametrize("names", [NAMES, CUT_OFF])
def test_one_list_in_batches(names):
    grades, scores, _ = lists(1, [400])
    grades[:50], selection = 0, select(names)
    batches = (read(grades[at], scores[at]) for at in np.split(np.arange(400), [1, 50, 60, 300]))
    total = reduce(selection.add, map(selection.summarise, batches))
    assert selection.as_floats(selection.values(total)) == tpfp.measure(grades, scores, names)
    assert len(total) == 1
    assert "ndcg" in names or len(total[0].scores) < 30


def test_a_matrix_of_users_by_items():
    grades, scores, query = lists(2, [20] * 4)
    matrices = grades.reshape(4, 20), scores.reshape(4, 20)
    by_row = tpfp.measure(*matrices, NAMES, query=[*"dcba"], task="binary")
    assert by_row == near(tpfp.measure(grades, scores, NAMES, query=query))


@pytest.mark.parametrize("ids", [[0, 1, 2, 3, 4], [*"edcab"], [7, 3, 7, 3, 9], [4] * 5])
@pytest.mark.parametrize(("width", "share"), [(9, 0.5), (700, 0.5), (700, 0.01)])
def test_a_matrix_gives_what_its_cells_give(ids, width, share):
    rng = np.random.default_rng(0)
    grades = rng.integers(1, 4, (5, width)) * (rng.random((5, width)) < share)
    scores = np.where(rng.random((5, width)) < 0.1, -np.inf, rng.integers(0, 300, (5, width)))
    grades[:, 0], scores[:, 0] = 1, 299
    cells, query = (grades.ravel(), scores.ravel()), np.repeat(ids, width)
    weights = np.unique(ids, return_inverse=True)[1] + 1.0
    for names in (CUT_OFF, NAMES, ["hit@3", "roc_auc"]):
        for weight in (None, weights, weights - 1 + (len({*ids}) == 1)):
            by_cell = None if weight is None else weight.repeat(width)
            flat = tpfp.measure(*cells, names, query=query, sample_weight=by_cell)
            given = {"query": ids, "sample_weight": weight}
            assert tpfp.measure(grades, scores, names, task="binary", **given) == flat
            for whole in (True, False):
                metrics = tpfp.MetricSet(names, task="binary", whole_queries=whole)
                metrics.update(grades, scores, **given)
                assert metrics.result() == near(flat)
    found = tpfp.measure(grades, scores, ["ndcg@3", "recall@2"], query=ids, task="binary")
    assert found == near({name: expected(name, *cells, query) for name in found})


def test_a_matrix_with_a_missing_id():
    grades, scores = np.eye(3), np.array([[3, 2, 1]] * 3)
    call = partial(tpfp.measure, grades, scores, "mrr", query=[0, None, 2], task="binary")
    assert call(nan_policy="omit") == near((1 + 1 / 3) / 2)
    with pytest.raises(ValueError, match=r"query.* 3 .* row 3"):
        call()


@pytest.mark.parametrize("nan", [np.nan, -np.nan])
@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "g"])
def test_a_nan_anywhere_in_a_list_is_named(nan, dtype):
    scores = np.arange(400, dtype=dtype).reshape(2, 200)
    scores[1, 7] = nan
    for query in ([0, 1], [1, 0], np.arange(400).reshape(2, 200) % 3):
        with pytest.raises(ValueError, match=r"NaN.* row 207"):
            tpfp.measure(np.eye(2, 200), scores, "hit@1", query=query, task="binary")


@pytest.mark.parametrize("step", [2, 50])
def test_true_may_be_any_byte(step):
    hits, scores = np.arange(400) % step == 1, np.arange(400.0) % 7
    mask = (hits * np.uint8(255)).view(bool)
    assert tpfp.measure(mask, scores, NAMES) == tpfp.measure(hits * 1, scores, NAMES)


def test_a_weight_is_that_of_a_query():
    grades, scores, query = [1, 0, 0, 1, 0], [2, 1, 2, 1, 1], [*"aabbc"]
    with pytest.warns(tpfp.UndefinedMetricWarning, match="1 of 3 queries"):
        found = tpfp.measure(grades, scores, "mrr", query=query, sample_weight=[3, 3, 1, 1, 9])
    assert found == (3 + 0.5) / 4
    with pytest.raises(ValueError, match="weight of a whole query"):
        tpfp.measure(grades, scores, "mrr", query=query, sample_weight=[3, 2, 1, 1, 9])


def test_labels_are_grades_beside_a_metric_of_a_list():
    found = tpfp.measure([0, 2.5, 1, 0], [4, 3, 2, 1], ["average_precision", "mrr"])
    assert found == near({"average_precision": (1 / 2 + 2 / 3) / 2, "mrr": 0.5})
    assert tpfp.measure([*"abc"], [3, 2, 1], "mrr", pos_label="c") == near(1 / 3)
    assert tpfp.measure([-1, 1], [2, 1], "mrr", pos_label=1) == 0.5


def test_extreme_grades_and_cut_offs():
    assert tpfp.measure([2000, 2001], [2, 1], "ndcg_exp@1") == 0.5
    assert tpfp.measure([1e-20, 2e-20], [2, 1], "ndcg_exp@1") == near(0.5)
    assert tpfp.measure([0, 1], [2, 1], f"recall@{10**18}") == 1
    grades = lists(3)[0]
    assert tpfp.measure(grades, grades, ["ndcg", "ndcg@9"]) == {"ndcg": 1, "ndcg@9": 1}


@pytest.mark.parametrize(
    ("grades", "name", "message"),
    [
        ([1, -1], "ndcg", "holds -1, but relevance must not be negative"),
        ([1, math.inf], "ndcg", "holds inf"),
        ([1, math.nan], "ndcg", "missing"),
        ([1, 0], "ndcg@0", "at least 1"),
        ([1, 0], "hit", "needs a number"),
    ],
)
def test_bad_input_names_its_cause(grades, name, message):
    with pytest.raises(ValueError, match=message):
        tpfp.measure(grades, [2, 1], name)


def test_batches_of_one_list_share_one_weight():
    selection = select("mrr")
    light, heavy = (selection.summarise(read([0, 1], [2, 1], [w, w])) for w in (1, 2))
    with pytest.raises(ValueError, match="weight of a whole query"):
        selection.add(light, heavy)


@pytest.mark.parametrize("dtype", [np.float64, np.float16])
def test_the_true_item_beside_a_score_for_every_item(dtype):
    rng = np.random.default_rng(0)
    items, scores = rng.integers(0, 6, 50), rng.choice([-np.inf, -1, 0, 2, 3], (50, 6))
    expected = tpfp.measure(np.eye(6)[items], scores, NAMES, query=range(50), task="binary")
    assert tpfp.measure(items, scores.astype(dtype), NAMES) == near(expected)
    by_step = items.reshape(5, 10), scores.reshape(5, 10, 6).transpose(0, 2, 1)
    assert tpfp.measure(*by_step, NAMES, logits=True) == near(expected)
    scores[7, 2] = np.nan
    with pytest.raises(ValueError, match="missing"):
        tpfp.measure(items, scores, "mrr")


def test_a_classifiers_probabilities_are_not_taken_for_items_in_silence():
    y, probabilities = [0, 1], [[0.8, 0.2], [0.3, 0.7]]
    with pytest.raises(ValueError, match="positive class's"):
        tpfp.measure(y, probabilities, "mrr", query=[1, 1])
    with pytest.warns(UserWarning, match="only two items"):
        tpfp.measure(y, probabilities, "mrr")


def test_a_matrix_that_is_ranked_as_one_list_warns():
    grades, scores = [[0, 1, 0], [1, 0, 0]], [[0.3, 0.1, 0.2], [0.5, 0.9, 0.4]]
    with pytest.warns(UserWarning, match="pass query"):
        assert tpfp.measure(grades, scores, "mrr", task="binary") == 0.5
    with pytest.warns(UserWarning, match="pass query"):
        tpfp.MetricSet("mrr", task="binary").update(grades, scores)
    assert tpfp.measure(grades[:1], scores[:1], "mrr", task="binary") == 1 / 3
