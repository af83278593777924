"""What runs on Spark's workers, given Arrow batches as Spark would."""

import pickle
from functools import partial

import numpy as np
import pyarrow as pa
import pytest

import tpfp
from tests.table.cases import CASES, near, quietly
from tpfp._inputs.options import read_options
from tpfp._streaming.passes import TwoPass
from tpfp.integrations._spark import tasks
from tpfp.integrations._spark.examples import Examples

NAMES = {"y_score": "the column 'p'"}


@pytest.fixture(autouse=True)
def small_tables(monkeypatch):
    monkeypatch.setattr(tasks, "TABLE_BYTES", 400)


def table_of(**columns):
    return pa.table({name: np.asarray(own).tolist() for name, own in columns.items()})


def read(partitions, start, update=tasks.add_rows, whole=()):
    outcomes = [
        outcome
        for rows in partitions
        for outcome in tasks.summarise(start, update, NAMES, whole, rows.to_batches(7))
    ]
    (merged,) = tasks.merge_batches(NAMES, outcomes)
    return tasks.merged([merged[0][0].as_py()]).unwrapped() or start()


def measure(table, names, cut=30, whole=(), **options):
    partitions = table[:cut], table[:0], table[cut:]
    job = TwoPass(names, whole_queries=True, **options)
    return job.run(lambda plan: read(partitions, plan.start, whole=whole)).result()


def by_group(table, names, **options):
    """Each group has a task of its own."""
    keyed = table.append_column("keyed", table["key"].is_valid()).drop_columns("key")
    start = partial(Examples, names, read_options(options))
    examples = pickle.loads(pickle.dumps(read([keyed[:2], keyed[2:]], start, Examples.update)))
    found = []
    for key in sorted(table["key"].drop_null().unique().to_pylist()):
        rows = table.filter(pa.compute.field("key") == key)
        found += examples.measure_sorted(["key"], NAMES, rows.to_batches(7))
    return pa.Table.from_batches(found).to_pydict()


@pytest.mark.parametrize("form", ["column", "classes", "labels"])
@pytest.mark.parametrize("by_query", [False, True])
def test_every_name(form, by_query):
    cases = [case for case in CASES if case.form == form and (case.takes_query or not by_query)]
    names, (y, z, _) = [case.name for case in cases], cases[0].data(90, seed=1)
    options, key = {"logits": True, **cases[0].options}, np.arange(90) // 45
    columns = {"query": np.arange(90) // 15, "sample_weight": 1 + key} if by_query else {}
    table = table_of(y_true=y, y_score=z, **columns)
    found = quietly(measure, table, names, whole=["query"] * by_query, **options)
    assert found == near(quietly(tpfp.measure, y, z, names, **columns, **options))
    found = by_group(table.append_column("key", [key]), names, **options)
    wanted = quietly(tpfp.by_group, y, z, {"key": key}, metrics=names, **columns, **options)
    assert found == {name: near(own.tolist()) for name, own in wanted.to_dict().items()}


def test_a_task_knows_the_classes_of_all_the_others():
    y, predicted, key = [0, 1, 0, 1, 3, 0, 2], [0, 1, 1, 1, 0, 3, 4], [0, 0, 0, 0, 1, 1, 2]
    table, names = (
        table_of(y_true=y, y_score=predicted, key=key),
        ["quadratic_kappa", "f1_per_class"],
    )
    wanted = quietly(tpfp.by_group, y, predicted, {"key": key}, metrics=names).to_dict()
    assert by_group(table, names) == {name: near(own.tolist()) for name, own in wanted.items()}
    with pytest.raises(ValueError, match="needs an average"):
        by_group(table, ["f1"])


def test_no_run_of_a_key_is_cut():
    first = np.repeat(np.arange(6), [1, 200, 3, 3, 90, 1])
    table = table_of(a=first, b=(np.arange(len(first)) > 100).astype(str))
    found = [*tasks.tables(table.to_batches(5), ["a", "b"])]
    assert len(found) > 2
    assert pa.concat_tables(found) == table
    assert sum(len(tasks.run_starts(part, ["a", "b"])) for part in found) == 7


@pytest.mark.parametrize("gap", [None, [0.5, None], [np.nan, 0.5]])
@pytest.mark.parametrize("cut", [1, 2])
def test_a_missing_array_or_cell(gap, cut):
    table = pa.table({"y_true": [1, 0, 1], "y_score": [gap, [0.9, 0.1], [0.6, 0.4]]})
    with pytest.raises(ValueError, match=r"the column 'p' has 1 missing.* on one worker"):
        measure(table, "accuracy", cut)
    assert measure(table, "accuracy", cut, nan_policy="omit") == {"accuracy": 0.5}


def test_a_missing_key_or_label():
    table = pa.table({"y_true": [1, 0, None, 1], "y_score": [0.9, 0.8, 0.7, 0.6]})
    table = table.append_column("key", [["a", "a", "b", None]])
    with pytest.raises(ValueError, match="1 missing"):
        by_group(table.take([0, 1, 3]), ["roc_auc"])
    wanted = {"key": ["a"], "rows": [2], "positives": [1], "roc_auc": [1.0]}
    assert by_group(table, ["roc_auc"], nan_policy="omit") == wanted


def test_errors_and_warnings_arrive_as_they_were():
    with pytest.raises(ValueError, match="some have 1 values and others 2"):
        measure(pa.table({"y_true": [0, 1], "y_score": [[0.5, 0.5], [1.0]]}), "f1")
    with pytest.raises(ValueError, match="positive class is not evident"):
        measure(table_of(y_true=[0, -1], y_score=[0.5, 0.6]), "roc_auc", cut=1)
    with pytest.raises(ValueError, match="There are no rows"):
        measure(table_of(y_true=[0], y_score=[0.5])[:0], "roc_auc")
    with pytest.warns(UserWarning, match="classes are taken in the order"):
        measure(table_of(y_true=[*"abc"], y_score=[*"abb"]), "quadratic_kappa")
