"""A run that returns only some of the judged documents: the others score -inf."""

import math
from functools import partial

import numpy as np
import pytest

import tpfp
from tests.table import oracle
from tests.table.cases import near

TREC_NAMES = {
    "average_precision": "map",
    "average_precision@5": "map_cut_5",
    "average_precision@100": "map_cut_100",
    "mrr": "recip_rank",
    "ndcg": "ndcg",
    "ndcg@10": "ndcg_cut_10",
    "ndcg@100": "ndcg_cut_100",
    "precision@20": "P_20",
    "recall@100": "recall_100",
    "hit@10": "success_10",
}


def truncated_run(seed, queries=12, documents=40):
    """Each query returns its best 0, 1, 3, 9 or 40 documents."""
    rng = np.random.default_rng(seed)
    grades = rng.choice([0, 0, 0, 1, 2], (queries, documents))
    scores = grades / 2 + rng.normal(size=grades.shape)
    depths = np.resize([0, 1, 3, 9, documents], queries)
    scores[(-scores).argsort().argsort() >= depths[:, None]] = -np.inf
    return grades.ravel(), scores.ravel(), np.arange(queries).repeat(documents)


@pytest.mark.parametrize("seed", range(3))
def test_the_values_are_those_of_trec_eval(seed):
    pytrec_eval = pytest.importorskip("pytrec_eval")
    grades, scores, query = truncated_run(seed)
    judged, run = {}, {}
    for document, (grade, score, one) in enumerate(zip(grades, scores, query, strict=True)):
        judged.setdefault(str(one), {})[str(document)] = int(grade)
        if score > -np.inf:
            run.setdefault(str(one), {})[str(document)] = float(score)
    each = pytrec_eval.RelevanceEvaluator(judged, {*TREC_NAMES.values()}).evaluate(run).values()
    expected = {ours: sum(v[name] for v in each) / len(judged) for ours, name in TREC_NAMES.items()}
    assert tpfp.measure(grades, scores, [*TREC_NAMES], query=query) == near(expected)


def test_every_route_leaves_out_what_was_not_retrieved():
    grades, scores, query = truncated_run(3)
    lists = [(grades[query == one], scores[query == one]) for one in range(12)]
    for name in [*TREC_NAMES, "ndcg_exp@20", "mrr@20"]:
        cut = "average_precision@40" if name == "average_precision" else name
        each = [float(oracle.of_list(cut, *rows)) for rows in lists]
        expected = near(np.mean(each))
        assert tpfp.measure(grades, scores.astype(np.float32), name, query=query) == expected
        assert tpfp.interval(grades, scores, metric=name, query=query).value == expected
        groups = tpfp.by_group(grades, scores, query // 6, metrics=name, query=query).to_dict()
        assert groups[name] == near([np.mean(each[:6]), np.mean(each[6:])])
        metrics = tpfp.MetricSet(name)
        for at in (query < 5, query >= 5):
            metrics.update(grades[at], scores[at], query=query[at])
        assert metrics.result()[name] == expected


def test_one_list_in_batches():
    metrics = tpfp.MetricSet(["recall@5", "mrr"])
    metrics.update([1, 1], [-math.inf, -math.inf])
    assert metrics.result() == {"recall@5": 0, "mrr": 0}
    metrics.update([0, 1], [2.0, 1.0])
    assert metrics.result() == {"recall@5": 1 / 3, "mrr": 0.5}


@pytest.mark.parametrize("rows", [1, 3000])
def test_average_precision_by_query_weighs_the_rows_that_it_missed(rows):
    y, scores, weights = np.repeat([[0, 1, 1], [2, 1, -np.inf], [1, 3, 5]], rows, axis=1)
    ask = partial(tpfp.measure, y, scores, "average_precision", query=0 * y)
    assert ask(sample_weight=weights) == near(3 / 4 * 3 / 8)


def test_scikit_learns_functions_rank_it_last():
    y, scores = [0, 1], [1, -math.inf]
    assert tpfp.ndcg_score([y], [scores]) == near(1 / math.log2(3))
    assert tpfp.dcg_score([y], [scores]) == near(1 / math.log2(3))
    assert tpfp.average_precision_score(y, scores) == 0.5
    assert tpfp.measure(y, scores, "average_precision") == 0.5
