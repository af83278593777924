"""The Polars expression, against `tpfp.measure` of each group's rows."""

import numpy as np
import pytest

import tpfp
from tests.table.cases import CASES, near, quietly

pl = pytest.importorskip("polars")
from tpfp.integrations import polars as ours  # noqa: E402


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    y = rng.integers(0, 2, 300)
    columns = {"p": (0.3 * y + 0.7 * rng.random(300)).round(2), "w": rng.random(300)}
    return pl.DataFrame({"y": y, **columns, "shop": rng.choice([*"abcd"], 300)})


def by_shop(frame, name, **options):
    parts = frame.sort("shop").partition_by("shop", as_dict=True)
    return {
        shop: tpfp.measure(own["y"], own["p"], name, **options) for (shop,), own in parts.items()
    }


@pytest.mark.parametrize("form", ["column", "classes", "labels"])
@pytest.mark.parametrize("by_query", [False, True])
def test_every_name(form, by_query):
    cases = [case for case in CASES if case.form == form and (case.takes_query or not by_query)]
    names, (y, z, _) = [case.name for case in cases], cases[0].data(90, seed=1)
    group, query = np.arange(90) % 2, np.arange(90) % 6
    frame = pl.DataFrame({"y": y, "z": z.tolist(), "group": group, "query": query, "w": 1 + group})
    options = {"logits": True, **cases[0].options}
    columns = {"query": "query", "sample_weight": "w"} if by_query else {}
    expression = ours.measure("y", "z", names, **columns, **options)
    for code, found in quietly(frame.group_by("group").agg, expression).rows():
        rows = frame.filter(group == code)
        own = {argument: rows[name] for argument, name in columns.items()}
        given = y[group == code], z[group == code], names
        assert found == near(quietly(tpfp.measure, *given, **own, **options))


@pytest.mark.parametrize("engine", ["in-memory", "streaming"])
def test_every_context(frame, engine):
    def collect(lazy):
        return lazy.collect(engine=engine)

    area, wanted = ours.measure("y", "p", "average_precision"), by_shop(frame, "average_precision")
    lazy = pl.concat([frame[:100], frame[100:]], rechunk=False).lazy()
    assert lazy.select(area).collect_schema() == {"average_precision": pl.Float64}
    assert collect(lazy.select(area)).item() == tpfp.average_precision_score(frame["y"], frame["p"])
    assert dict(collect(lazy.group_by("shop").agg(area)).rows()) == wanted
    beside = collect(lazy.select(area.over("shop")))["average_precision"]
    assert beside.to_list() == [wanted[shop] for shop in frame["shop"]]
    later = collect(lazy.with_columns(area.over("shop")).filter(pl.col("w") > 0.5).head(3))
    assert later["average_precision"].to_list() == [wanted[shop] for shop in later["shop"]]


def test_all_groups_take_one_call(frame, monkeypatch):
    calls, read = [], ours.read_grouped
    monkeypatch.setattr(ours, "read_grouped", lambda *given: calls.append(1) or read(*given))
    found = frame.group_by("shop").agg(ours.measure(pl.col("y") == 1, pl.col("p") * 2, "ks"))
    assert dict(found.rows()) == by_shop(frame, "ks")
    assert calls == [1]


def test_classes_named_by_a_struct_and_no_labels(frame):
    named = frame.with_columns(
        animal=pl.when(y=1).then(pl.lit("cat")).otherwise(pl.lit("dog")),
        scores=pl.struct(dog=1 - pl.col("p"), cat="p"),
    )
    found = named.select(
        ours.measure("animal", "scores", "roc_auc/cat"), ours.measure(None, "p", "mean")
    )
    assert found.row(0) == near((tpfp.roc_auc_score(frame["y"], frame["p"]), frame["p"].mean()))


def test_missing_values_and_groups_without_a_value(frame):
    gaps = frame.with_columns(p=pl.when((pl.col("w") > 0.2) & (pl.col("shop") != "a")).then("p"))
    with pytest.raises(ValueError, match=r"the column 'p' has \d+ missing values"):
        gaps.select(ours.measure("y", "p", "roc_auc"))
    with pytest.warns(tpfp.UndefinedMetricWarning, match="in 1 of 4 groups"):
        found = gaps.group_by("shop").agg(ours.measure("y", "p", "roc_auc", nan_policy="omit"))
    assert dict(found.rows()) == near({"a": np.nan} | by_shop(gaps.drop_nulls(), "roc_auc"))
    kept = (pl.col(name).filter(pl.col("shop") != "a") for name in "yp")
    found = quietly(frame.group_by("shop").agg, ours.measure(*kept, "roc_auc"))
    assert dict(found.rows()) == near(by_shop(frame, "roc_auc") | {"a": np.nan})
    area = ours.measure("y", "p", "roc_auc")
    assert np.isnan(quietly(frame.head(0).select, area).item())
    assert frame.head(0).group_by("shop").agg(area).is_empty()


def test_a_null_list_is_a_missing_row():
    frame = pl.DataFrame({"y": [0, 1, 1], "p": [[0.9, 0.1], None, [0.6, 0.4]]})
    assert frame.select(ours.measure("y", "p", "accuracy", nan_policy="omit")).item() == 0.5


def test_bad_input(frame):
    with pytest.raises(ValueError, match="no metric 'auc'"):
        ours.measure("y", "p", "auc")
    with pytest.raises(ValueError, match="Name a class"):
        ours.measure("y", "p", "f1_per_class")
    with pytest.raises(TypeError, match="y_score must be a column's name"):
        ours.measure("y", frame["p"], "f1")
    with pytest.raises(ValueError, match="same rows"):
        frame.group_by("shop").agg(ours.measure("y", pl.col("p").head(3), "f1"))
    with pytest.raises(ValueError, match="some have 1 values and others 2"):
        pl.DataFrame({"y": [0, 1], "p": [[0.5, 0.5], [1.0]]}).select(ours.measure("y", "p", "f1"))
