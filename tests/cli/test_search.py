"""`tpfp check --bands --depth`, and the findings in every output."""

from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import tpfp

ROWS = 6000
RNG = np.random.default_rng(1)
TABLE = pd.DataFrame(
    {
        "id": np.arange(ROWS),
        "label": RNG.integers(2, size=ROWS),
        "land": RNG.choice(["de", "fr", "it"], ROWS),
        "amount": RNG.lognormal(3, 2, ROWS).round(2),
    }
)
TABLE["score"] = 3 * TABLE.label + RNG.standard_normal(ROWS)
BANDS = tpfp.bands(TABLE.amount)
TOP = BANDS.max()
BROKEN = (TABLE.land == "it") & (BANDS == TOP)
NEW = TABLE[["id"]].assign(score=TABLE.score.mask(BROKEN, TABLE.score[::-1].to_numpy()))


@pytest.fixture
def check(tpfp_on):
    def run(*options, new=NEW, old=TABLE, **form):
        old.to_csv("old", index=False, **form)
        arguments = "--baseline=old", "--id=id", "--metric=roc_auc", *options
        return tpfp_on(new.to_csv(index=False), *arguments, command="check")

    return run


def rows_by_band(outcome, column="amount"):
    checks = (one for one in outcome.json["checks"] if one["slice"] and one["metric"] == "roc_auc")
    return {one["slice"][column]: one["rows"] for one in checks}


def test_every_output_leads_with_the_findings(check):
    options = "--by=land", "--bands=amount", "--depth=2"
    name = f"land=it & amount={TOP}"
    outcome = check(*options, "--json", "--junit=x", "--markdown=m")
    assert outcome.json["findings"] == [{"land": "it", "amount": TOP}]
    assert outcome.json["checks"][0]["slice"] == outcome.json["findings"][0]
    assert sum(not one["passed"] for one in outcome.json["checks"]) > 2
    assert f"checks: roc_auc in {name} went from" in outcome.err
    assert ElementTree.parse("x").find(".//testcase").get("name") == f"roc_auc in {name}"
    assert "That slice explains the other failures." in Path("m").read_text().split("\n\n")[1]
    assert check(*options).out.split("\n\n")[1] == f"Findings: {name}"
    assert check(*options, "--json", new=TABLE).json["findings"] == []


@pytest.mark.parametrize("form", [{}, {"sep": ";", "decimal": ","}, {"na_rep": "NA"}])
def test_bands_are_the_librarys_and_an_empty_cell_has_its_own(form, check):
    old = TABLE.assign(amount=TABLE.amount.mask(TABLE.id % 20 == 0))
    outcome = check("--bands=amount", "--json", old=old, **form)
    assert rows_by_band(outcome) == tpfp.bands(old.amount).value_counts().to_dict()
    assert (outcome.json["rows"], rows_by_band(outcome)["missing"]) == (ROWS, ROWS // 20)


@pytest.mark.parametrize(
    "form", [None, "%d.%m.%Y %H:%M", "%m/%d/%Y", "%Y-%m-%dT%H:%M:%SZ", "%d %b %Y"]
)
def test_bands_of_times(form, check):
    times = pd.Series(pd.date_range("2026-01-01", periods=ROWS, freq="288s")).mask(TABLE.id == 0)
    outcome = check("--bands=time", "--json", old=TABLE.assign(time=times), date_format=form)
    rows = rows_by_band(outcome, "time")
    assert (len(rows), rows["missing"], rows["[2026-01-03, 2026-01-04]"]) == (11, 1, 600)


def test_rows_that_the_new_file_lacks_are_found_in_their_band(check):
    outcome = check("--bands=amount", "--drop-missing", "--json", new=TABLE[BANDS != TOP])
    assert outcome.json["findings"] == [{"amount": TOP}]
    assert outcome.json["checks"][0]["metric"] == "coverage"


def test_saved_bands_keep_their_order(tpfp_on):
    outcome = tpfp_on(TABLE.assign(amount=BANDS).to_csv(index=False), "--by=amount", "--json")
    assert [*outcome.json["models"]["score"]["groups"]] == [*BANDS.cat.categories]


def test_a_column_with_nearly_a_slice_per_row_points_to_bands(check):
    outcome = check("--by=amount", "--json", new=TABLE)
    for text in (outcome.err, outcome.json["summary"]):
        assert "most are too small to test. Cut a number or a time with --bands" in text


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--by=land --depth=2", "name two columns with --by or --bands"),
        ("--by=land --depth=3", "not in the range"),
        ("--by=amount --bands=amount", "both --by and --bands"),
        ("--bands=land", "column 'land': '"),
        ("--bands=age", "no file has a column 'age'"),
    ],
)
def test_refusals(options, message, check):
    assert message in check(*options.split()).refusal
