import datetime
import uuid

import numpy as np
import pandas as pd
import polars as pl
import pytest

import tpfp
from tests import oracle
from tests.samples import SCORES, WEIGHTS, close, sample
from tpfp._runtime import sizes

DAYS = np.datetime64("2024-02-27") + np.arange(3)
# Three labels in order, and the container for a column of them.
LABELS = {
    "sparse integers": ([-(2**63), 5, 2**63 - 1], np.array),
    "unsigned": ([0, 2**63, 2**64 - 1], lambda values: np.array(values, np.uint64)),
    "floats": ([-0.5, 0.0, 2.5], np.array),
    "text": (["", "a", "ü"], np.array),
    "list of text": (["DE", "FR", "US"], list),
    "categorical": (["DE", "FR", "US"], lambda values: pd.Series(values, dtype="category")),
    "Polars text": (["DE", "FR", "US"], pl.Series),
    "datetime64": (DAYS.tolist(), lambda values: np.array(values, "M8[D]")),
    "Polars dates": (DAYS.tolist(), pl.Series),
    "dates": (DAYS.tolist(), list),
    "UUIDs": ([uuid.UUID(int=i) for i in range(3)], list),
    "tuples": ([("a", 1), ("a", 2), ("b", 0)], pd.Series),
}


def table_of(y, score, group, weight=None):
    return tpfp.by_group(y, score, group, sample_weight=weight).to_dict()


def uneven_groups(n):
    """From single rows to half of all, shuffled."""
    return np.random.default_rng(1).geometric(0.5, n) * 3 % 31


def assert_matches_the_oracle(y, score, weight, group):
    table, weight = table_of(y, score, group, weight), np.ones(len(y)) if weight is None else weight
    assert table["labels"].tolist() == sorted(set(group[weight > 0].tolist()))
    for label, *found in zip(*table.values(), strict=True):
        own = (group == label) & (weight > 0)
        rows, areas = (y[own], score[own], weight[own]), [np.nan, np.nan]
        if len(set(y[own])) == 2:
            areas = [oracle.roc_auc(*rows), oracle.average_precision(*rows)]
        assert found == close([weight[own].sum(), weight[own] @ y[own], *areas])


@pytest.mark.parametrize("weights", WEIGHTS)
def test_every_path_matches_the_oracle(every_path, weights):
    assert_matches_the_oracle(*sample("rounded", weights, n=120), uneven_groups(120))


@pytest.mark.parametrize("scores", SCORES)
def test_any_scores_in_groups_sorted_and_partitioned(monkeypatch, scores):
    monkeypatch.setattr(sizes, "CACHE_ROWS", 45)
    assert_matches_the_oracle(*sample(scores, n=120), uneven_groups(120))


@pytest.mark.parametrize("scores", ["logits", "rounded"])
def test_each_group_gets_the_bits_it_would_alone(use_path, scores):
    use_path("default")
    y, score, _ = sample(scores, n=300_000)
    group = np.random.default_rng(2).zipf(1.5, len(y)) % 400
    table = table_of(y, score, group)
    assert table["rows"].min() < sizes.CACHE_ROWS < table["rows"].max()
    for label, _, _, auc, precision in zip(*table.values(), strict=True):
        counts = tpfp.evaluate(y[group == label], score[group == label])
        assert (auc, precision) == (counts.roc_auc(), counts.average_precision())


@pytest.mark.parametrize("kind", LABELS)
def test_any_label_type(kind):
    (labels, container), (y, score, _) = LABELS[kind], sample()
    codes = np.random.default_rng(3).integers(0, 3, len(y))
    groups = tpfp.by_group(y, score, container([labels[code] for code in codes]))
    assert groups.labels.tolist() == labels
    assert groups.roc_auc().tolist() == tpfp.by_group(y, score, codes).roc_auc().tolist()


@pytest.mark.parametrize("container", [list, pd.to_datetime, pl.Series])
def test_missing_dates(container):
    day = container([datetime.date(2024, 1, 1), None, datetime.date(2024, 1, 1)])
    with pytest.raises(ValueError, match="group has 1 missing value"):
        tpfp.by_group([0, 1, 1], [1, 0, 3], day)
    assert tpfp.by_group([0, 1, 1], [1, 0, 3], day, nan_policy="omit").mean() == 1


def test_means_leave_out_groups_of_one_class():
    y, score = [1, 0, 0, 0, 1, 1, 0, 1, 0], [9, 1, 2, 3, 1, 3, 2, 5, 5]
    groups = tpfp.by_group(y, score, list("aaaabbbcd"))
    assert (len(groups), groups.n_undefined) == (4, 2)
    title, headings, first, *_ = repr(groups).splitlines()
    assert title == "Groups(groups=4, n_undefined=2)"
    assert headings.split() == ["labels", "rows", "positives", "roc_auc", "average_precision"]
    assert first.split() == ["a", "4", "1", "1", "1"]
    assert (groups.rows.tolist(), groups.positives.tolist()) == ([4, 3, 1, 1], [1, 2, 1, 0])
    calls = [
        (groups.roc_auc, [1, 0.5, np.nan, np.nan]),
        (groups.mean, 5.5 / 7),
        (lambda: groups.mean("roc_auc", weight="positives"), 2 / 3),
    ]
    for call, expected in calls:
        with pytest.warns(tpfp.UndefinedMetricWarning, match="2 of 4 groups have only one class"):
            assert call() == close(expected)
    with pytest.warns(tpfp.UndefinedMetricWarning, match="1 of 4 groups .* no positive row"):
        assert groups.average_precision() == close([1, 5 / 6, 1, np.nan])
    with pytest.warns(tpfp.UndefinedMetricWarning, match="1 of 4 groups"):
        assert groups.mean("average_precision", weight="equal") == close(17 / 18)


def test_the_mean_of_no_group_is_nan():
    with pytest.warns(tpfp.UndefinedMetricWarning, match="2 of 2 groups"):
        assert np.isnan(tpfp.by_group([0, 1], [1, 2], [True, False]).mean())
