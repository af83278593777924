"""Two passes over batches, against one call on all the rows."""

import pickle
import warnings
from functools import reduce

import numpy as np
import pytest

import tpfp
from tests import oracle
from tests.samples import SCORES, sample
from tpfp._runtime import sizes
from tpfp._streaming.passes import TwoPass
from tpfp._summaries import Stack, Thresholds
from tpfp._table import find_metric, ranking

OF_ORDER = [entry.name for entry in ranking.ENTRIES]
EITHER_CLASS = [name for name in OF_ORDER if name != "average_precision"]
NAMES = tpfp.list_metrics()["name"].tolist()
pytestmark = pytest.mark.filterwarnings("ignore::tpfp.UndefinedMetricWarning")


def sent(value):
    return pickle.loads(pickle.dumps(value))


def in_passes(names, y_true, y_score, *, passes=None, options=(), batches=5, **columns):
    """Each pass cuts the rows anew, and pickles its plan and its parts."""
    columns = {"y_true": y_true, "y_score": y_score} | columns
    rng, plans = np.random.default_rng(0), []

    def read_all(plan):
        plans.append(plan)
        rows = np.arange(len(y_score)) if "query" in columns else rng.permutation(len(y_score))
        parts = [sent(plan).start() for _ in range(3)]
        for number, at in enumerate([*np.array_split(rows, batches), rows[:0]]):
            parts[number % 2].update(**{n: c if c is None else c[at] for n, c in columns.items()})
        return reduce(lambda first, second: first.merge(second), map(sent, parts))

    job = TwoPass(names, grouped="group" in columns, **dict(options)).run(read_all)
    assert passes in (None, len(plans))
    return job


def rows_of(task, n=400, seed=0):
    rng = np.random.default_rng(seed)
    scores = rng.dirichlet(np.ones(4), n)
    if task == "binary":
        score = np.where(rng.random(n) < 0.5, scores[:, 0].round(1), scores[:, 0])
        return (rng.random(n) < score / 2).astype(int), score
    if task == "multilabel":
        return (rng.random((n, 4)) < scores).astype(int), scores.round(2)
    return (scores + rng.random((n, 4)) / 2).argmax(1), scores


def served(y, score, **options):
    """Every name, with each average, that these rows can serve."""
    names = []
    for name in NAMES:
        stem, at, number = name.partition("@")
        for suffix in ("", "_micro", "_weighted"):
            try:
                tpfp.measure(y, score, stem + suffix + at + number, **options)
            except ValueError:
                continue
            names.append(stem + suffix + at + number)
    return names


def assert_same(found, wanted, name, weighted):
    if weighted or not isinstance(find_metric(name).summary, Thresholds):
        np.testing.assert_allclose(found, wanted, 1e-12, 1e-15, err_msg=name)
    else:
        np.testing.assert_array_equal(found, wanted, name)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("task", ["binary", "multiclass", "multilabel"])
def test_every_name_overall_and_by_group(task, weighted):
    y, score = rows_of(task)
    rng = np.random.default_rng(1)
    weight = rng.random(len(y)) * (rng.random(len(y)) < 0.9) if weighted else None
    group = rng.geometric(0.1, len(y)) * 1000
    given = {"task": task, "sample_weight": weight}
    names = served(y, score, **given)
    assert len(names) > 40
    for own in ([name for name in names if name != "miscalibration"], ["miscalibration", "ks"]):
        how = {"options": {"task": task}, "sample_weight": weight, "passes": 2}
        overall = in_passes(own, y, score, **how).result()
        for name, wanted in tpfp.measure(y, score, own, **given).items():
            assert_same(overall[name], wanted, name, weighted)
        job = in_passes(own, y, score, group=group, **how)
        wanted = tpfp.by_group(y, score, group, metrics=own, **given).to_dict()
        np.testing.assert_array_equal(job.groups.labels, wanted["labels"])
        np.testing.assert_allclose(job.groups.rows, wanted["rows"], 1e-12)
        if task == "binary":
            np.testing.assert_allclose(job.groups.positives, wanted["positives"], 1e-12)
        for name, found in job.by_group().items():
            assert_same(found, wanted[name], name, weighted)


@pytest.mark.parametrize("scores", SCORES)
def test_any_scores_give_the_oracles_areas(scores):
    y, score, _ = sample(scores, n=90)
    found = in_passes(["roc_auc", "average_precision"], y, score).result()
    assert found["roc_auc"] == float(oracle.roc_auc(y, score))
    assert found["average_precision"] == tpfp.average_precision_score(y, score)
    group = np.arange(90) % 4
    for name, found in in_passes(OF_ORDER[:4], y, score, group=group).by_group().items():
        np.testing.assert_array_equal(
            found, tpfp.by_group(y, score, group, metrics=name).to_dict()[name]
        )


@pytest.mark.parametrize("stacked_rows", [0, 10**6])
def test_large_groups_among_small_ones(monkeypatch, stacked_rows):
    for name, size in {"STACKED_GROUP_ROWS": stacked_rows, "STACK_ROWS": 50}.items():
        monkeypatch.setattr(sizes, name, size)
    for name in ("BATCH_ROWS", "CACHE_ROWS", "BLOCK_ROWS"):
        monkeypatch.setattr(sizes, name, 100)
    y, score = rows_of("binary", 3000)
    group = np.array([f"g{n}" for n in np.random.default_rng(2).zipf(2, 3000)], object)
    wanted = tpfp.by_group(y, score, group, metrics=OF_ORDER).to_dict()
    for name, found in in_passes(OF_ORDER, y, score, group=group).by_group().items():
        np.testing.assert_array_equal(found, wanted[name], name)


def test_small_summaries_and_pooled_scores_take_one_pass():
    y, score = rows_of("binary")
    found = in_passes(["f1", "log_loss"], y, score, passes=1).result()
    assert found == pytest.approx(tpfp.measure(y, score, ["f1", "log_loss"]), rel=1e-12)
    pooled = tpfp.MetricSet("roc_auc", max_thresholds=8)
    pooled.update(y, score)
    job = in_passes("roc_auc", y, score, passes=1, options={"max_thresholds": 8, "limit": 1})
    assert job.result() == pooled.result()


def test_queries_and_their_groups():
    y, score = rows_of("binary")
    query, names = np.arange(400) // 10, ["ndcg@3", "roc_auc"]
    found = in_passes(names, y, score, query=query % 7, options={"whole_queries": False}).result()
    assert found == pytest.approx(tpfp.measure(y, score, names, query=query % 7), rel=1e-12)
    wanted = tpfp.by_group(y, score, query % 3, metrics=names, query=query)
    for name, found in in_passes(names, y, score, query=query, group=query % 3).by_group().items():
        np.testing.assert_allclose(found, wanted[name], 1e-12)


def test_named_classes_missing_values_and_logits():
    y, score = rows_of("multiclass")
    y, score = np.array([*"abcd"])[y], np.log(score)
    score[::50] = np.nan
    options = {"labels": [*"abcd"], "logits": True, "nan_policy": "omit", "ignore_index": "b"}
    names = ["roc_auc_per_class", "average_precision/c", "f1_per_class"]
    found = in_passes(names, y, score, options=options).result()
    assert found == tpfp.measure(y, score, names, **options)


def test_grades_count_as_positive_in_both_passes():
    y, score = rows_of("binary")
    y, names = y * (1 + np.arange(400) % 3), ["ndcg@10", "roc_auc"]
    assert in_passes(names, y, score).result() == tpfp.measure(y, score, names)


@pytest.mark.parametrize("grouped", [False, True])
def test_common_positives_give_way_to_the_negatives(grouped):
    y, score = rows_of("binary")
    y, options = 1 - y, {"limit": 60}
    group = {"group": np.arange(400) % 2} if grouped else {}
    job = in_passes(EITHER_CLASS, y, score, passes=3, options=options, batches=20, **group)
    if grouped:
        wanted = tpfp.by_group(y, score, **group, metrics=EITHER_CLASS)
        assert all((found == wanted[name]).all() for name, found in job.by_group().items())
    else:
        assert job.result() == tpfp.measure(y, score, EITHER_CLASS)
    with pytest.raises(ValueError, match=r"positives have more than 60 .* max_thresholds.* bounds"):
        in_passes("average_precision", y, score, options=options, **group)


def test_only_the_classes_that_are_asked_for_are_collected():
    y, score = rows_of("binary")
    both, options = np.column_stack([1 - score, score]), {"limit": 60}
    found = in_passes(["average_precision", "ks/1"], y, both, passes=2, options=options).result()
    assert [*found.values()] == [*tpfp.measure(y, score, ["average_precision", "ks"]).values()]
    found = in_passes("ks_macro", y, both, passes=3, options={"limit": 120}).result()
    assert found == tpfp.measure(y, both, ["ks_macro"])


def test_the_limit_is_on_distinct_scores_and_is_met_at_once():
    part = TwoPass("average_precision", limit=10).plan.start()
    for _ in range(20):
        part.update(np.ones(100), np.arange(100) % 10 / 10)
    with pytest.raises(ValueError, match="more than 10 distinct scores"):
        part.update(np.ones(11), np.arange(11) / 11)


@pytest.mark.parametrize("threshold", [None, 0.33, 0.3, 7])
def test_kept_counts_are_exact_at_the_threshold_and_at_the_best(threshold):
    y, score = rows_of("binary", 2000)
    score = score.astype(np.float32)
    job = in_passes("roc_auc", y, score, options={"keep": "counts", "threshold": threshold})
    counts, full = job.metric_set.counts(), tpfp.evaluate(y, score)
    assert len(counts.thresholds) < len(full.thresholds) / 2
    assert counts.at(threshold or 0.5) == full.at(threshold or 0.5)
    assert counts.best("f1").threshold == full.best("f1").threshold
    assert all(counts.at(own) == full.at(own) for own in counts.thresholds)


def test_squared_weights_lie_beside_the_counts():
    y, score = rows_of("binary")
    weight = np.random.default_rng(1).random(400)
    job = in_passes("roc_auc", y, score, sample_weight=weight, options={"squares": True})
    ((squares,),) = job.squares[Thresholds()]
    squared = in_passes("roc_auc", y, score, sample_weight=weight**2).summary(Thresholds())
    np.testing.assert_allclose(squares[3:], Stack.of(squared.points[0][0])[3:], 1e-12)


def swapped(column, y):
    rows = [y.argmax(), y.argmin()]
    column = column.copy()
    column[rows] = column[rows[::-1]]
    return column


@pytest.mark.parametrize(
    "change",
    [
        lambda c: {name: column[1:] for name, column in c.items()},
        lambda c: {name: column[:0] for name, column in c.items()},
        lambda c: {name: column[[0, *range(400)]] for name, column in c.items()},
        lambda c: c | {"y_score": np.append(np.nextafter(c["y_score"][0], 1), c["y_score"][1:])},
        lambda c: c | {"y_true": swapped(c["y_true"], c["y_true"])},
        lambda c: c | {"sample_weight": swapped(c["sample_weight"], c["y_true"])},
        lambda c: c | {"group": np.roll(c["group"], 1)},
        lambda c: c | {"group": c["group"] + 1},
        lambda c: c | {"y_score": np.column_stack([c["y_score"]] * 2)},
    ],
)
def test_rows_that_change_are_an_error(change):
    y, score = rows_of("binary")
    columns = {"y_true": y, "y_score": score, "sample_weight": np.linspace(1, 2, 400)}
    columns["group"] = np.arange(400) % 2
    readings = iter([columns, change(columns)])

    def read_all(plan):
        part = plan.start()
        part.update(**next(readings))
        return part

    with pytest.raises(ValueError, match="rows changed between two readings"):
        TwoPass("roc_auc", grouped=True).run(read_all)


def test_no_rows_and_one_class():
    with pytest.raises(ValueError, match="There are no rows"):
        TwoPass("roc_auc").run(lambda plan: plan.start())
    for label in (0, 1):
        job = in_passes(["roc_auc", "average_precision"], np.full(9, label), np.arange(9.0))
        with warnings.catch_warnings(record=True, action="always") as caught:
            np.testing.assert_equal([*job.result().values()], [np.nan, label or np.nan])
        assert "only one class" in str(caught[0].message)
