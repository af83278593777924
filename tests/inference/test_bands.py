"""`bands`: the cuts, their names, and their order in results."""

import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest

import tpfp

RNG = np.random.default_rng(0)
ROWS = 5000
COLUMNS = {
    "skewed": RNG.lognormal(3, 3, ROWS),
    "signed": RNG.standard_cauchy(ROWS).astype("f4"),
    "half": RNG.normal(0, 100, ROWS).astype("f2"),
    "tiny": RNG.random(ROWS) * 1e-9,
    "close": 1e6 + RNG.random(ROWS) * 1e-3,
    "counts": RNG.geometric(0.2, ROWS),
    "huge": 2**62 + RNG.integers(0, 500, ROWS),
    "prices": RNG.integers(1, 40, ROWS) - 0.01,
    "mostly least": np.maximum(RNG.normal(-1.5, 1, ROWS), 0),
    "mostly middle": RNG.normal(0, 1, ROWS) * (RNG.random(ROWS) < 0.3),
    "infinite": np.r_[[-np.inf] * 3, RNG.normal(0, 50, ROWS - 903), [np.inf] * 900],
}


def in_order(key):
    rows = np.arange(len(key))
    return tpfp.by_group(rows % 2, rows, key).labels.tolist()


@pytest.mark.parametrize("n", [1, 2, 7, 10, 100])
@pytest.mark.parametrize("column", COLUMNS)
def test_bands_are_in_order_and_hold_what_their_names_say(column, n):
    values = COLUMNS[column]
    named = tpfp.bands(values, n)
    names = in_order(named)
    assert min(n, len({*values})) * 0.7 <= len(names) <= n
    assert (np.diff([names.index(name) for name in named[values.argsort()]]) >= 0).all()
    assert len({*zip(values, named, strict=True)}) == len({*values})
    for name in names:
        ends = [values.dtype.type(end) for end in name[1:-1].split(", ")]
        said = (ends[0] <= values) & (values <= ends[-1])
        assert (said != (named == name)).sum() <= 0.02 * (named == name).sum()


def test_distinct_values_fill_the_bands_evenly():
    _, counts = np.unique(tpfp.bands(COLUMNS["skewed"], 7), return_counts=True)
    assert {*counts} == {714, 715}


@pytest.mark.parametrize("sign", [1, -1])
def test_a_common_value_gets_one_band_and_the_others_share_the_rest(sign):
    named = tpfp.bands(sign * np.r_[np.zeros(910), 1:91])
    assert named[0] == "[0]"
    assert sorted(np.unique(named, return_counts=True)[1]) == [10] * 9 + [910]


@pytest.mark.parametrize(
    "given",
    [
        [10, None, 2, 300],
        np.array([10, np.nan, 2, 300]),
        np.ma.array([10, 0, 2, 300], mask=[0, 1, 0, 0]),
        pd.Series([10, None, 2, 300], dtype="Int64"),
        pl.Series([10, None, 2, 300]),
        [Decimal(10), None, Decimal(2), Decimal(300)],
    ],
)
def test_missing_values_are_the_last_band(given):
    named = tpfp.bands(given)
    assert [*named] == ["[10]", "missing", "[2]", "[300]"]
    assert in_order(named) == ["[2]", "[10]", "[300]", "missing"]


def test_nothing_to_cut():
    assert tpfp.bands([]).tolist() == []
    assert tpfp.bands([np.nan, np.nan]).tolist() == ["missing"] * 2


def test_times_are_named_in_the_coarsest_unit_that_tells_them_apart():
    hours = pd.Series(pd.date_range("2026-01-01", periods=96, freq="h"))
    assert in_order(tpfp.bands(hours, 2)) == [
        "[2026-01-01, 2026-01-02]",
        "[2026-01-03, 2026-01-04]",
    ]
    assert tpfp.bands(hours, 8)[0] == "[2026-01-01T00:00, 2026-01-01T11:00]"
    assert tpfp.bands(hours.dt.date, 4)[0] == "[2026-01-01]"
    zoned = tpfp.bands(hours.dt.tz_localize("Asia/Tokyo"), 2)
    assert zoned[0] == "[2026-01-01 00:00:00+09:00, 2026-01-02 23:00:00+09:00]"
    waits = pd.Series([datetime.timedelta(days) for days in (10, 2, 300)] + [None])
    assert in_order(tpfp.bands(waits)) == ["[2 days]", "[10 days]", "[300 days]", "missing"]


def test_a_series_keeps_its_name_index_and_order():
    named = tpfp.bands(pd.Series([10, 2, 300], [7, 5, 6], name="amount"))
    assert (named.name, [*named.index]) == ("amount", [7, 5, 6])
    assert [*named.sort_values()] == ["[2]", "[10]", "[300]"]
    named = tpfp.bands(pl.Series("amount", [10, 2, 300]))
    assert (named.name, [*named.sort()]) == ("amount", ["[2]", "[10]", "[300]"])


def test_the_order_holds_as_plain_text_and_beside_another_key():
    assert in_order(["(10, inf]", "(-inf, 2]", "(2, 10]"]) == ["(-inf, 2]", "(2, 10]", "(10, inf]"]
    keys = {"shop": [1, 1, 0, 0], "amount": tpfp.bands([10, 2, 10, 2])}
    groups = tpfp.by_group([0, 1, 0, 1], [1, 2, 3, 4], keys)
    assert groups.to_dict()["amount"].tolist() == ["[2]", "[10]"] * 2
    assert in_order(["[2]", "[10]", "other"]) == ["[10]", "[2]", "other"]


@pytest.mark.parametrize(
    ("values", "n", "error", "message"),
    [
        (["a", "b"], 2, ValueError, "numbers or times.*text such as 'a'"),
        ([[1, 2], [3, 4]], 2, ValueError, "one value per row"),
        ([1, 2], 0, ValueError, "from 1 to 1,000; got 0"),
        ([1, 2], 1001, ValueError, "from 1 to 1,000"),
        ([1, 2], 2.5, TypeError, "whole number; got 2.5"),
    ],
)
def test_refusals(values, n, error, message):
    with pytest.raises(error, match=message):
        tpfp.bands(values, n)
