"""Files as Spark, SAS, tidymodels and prediction services write them."""

import io
import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest
from sklearn.metrics import log_loss, roc_auc_score

from tests.cli.forms import LABELS, SCORES, csv

AUC = 29 / 32
TRUE = [0, 2, 1, 2, 0, 1, 2]
SHARES = [[1, 0, 0], [0.25, 0, 0.75], [0.2, 0.5, 0.3], [0, 0, 1], [0.5, 0.5, 0], [0, 0.1, 0.9]]
SHARES.append([0.6, 0.3, 0.1])


def as_lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def as_parquet(rows):
    saved = io.BytesIO()
    pyarrow.parquet.write_table(pa.Table.from_pylist(rows), saved)
    return saved.getvalue()


def as_csv(rows):
    def printed(vector):
        if vector["type"]:
            return str(vector["values"]).replace(" ", "")
        return f"({vector['size']},{vector['indices']},{vector['values']})".replace(" ", "")

    frame = pd.DataFrame(rows)
    return frame.assign(probability=frame.probability.map(printed)).to_csv(index=False)


def vector(shares):
    if all(shares):
        return {"type": 1, "values": shares}
    indices = np.flatnonzero(shares).tolist()
    return {"type": 0, "size": 3, "indices": indices, "values": [shares[i] + 0.0 for i in indices]}


def spark_rows(**changes):
    rows = [{"label": y + 0.0, "probability": vector(p)} for y, p in zip(TRUE, SHARES, strict=True)]
    rows[1]["probability"] |= changes
    return rows


SAVE = {"JSON Lines": as_lines, "Parquet": as_parquet}
SAVE_VECTORS = SAVE | {"CSV": as_csv, "a blank line": lambda rows: "\n" + as_lines(rows)}


@pytest.mark.parametrize("form", SAVE_VECTORS)
def test_sparks_vectors(form, tpfp_on, any_batch_size):
    options = "--class-scores=probability", "--metric=log_loss", "--json"
    model = tpfp_on(SAVE_VECTORS[form](spark_rows()), *options).json["models"]["probability"]
    assert model["metrics"]["log_loss"] == pytest.approx(log_loss(TRUE, SHARES))


@pytest.mark.parametrize("form", SAVE_VECTORS)
@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"indices": [0, 3]}, "is not a sparse vector"),
        ({"indices": [2, 2]}, "is not a sparse vector"),
        ({"indices": [0]}, "is not a sparse vector"),
        ({"size": 4}, "the list has 4 scores"),
        ({"size": 10**8}, "over the limit"),
    ],
)
def test_broken_vectors(changes, message, form, tpfp_on):
    content = SAVE_VECTORS[form](spark_rows(**changes))
    assert message in tpfp_on(content, "--class-scores=probability").refusal


@pytest.mark.parametrize("form", SAVE)
def test_a_vector_is_no_single_score(form, tpfp_on):
    assert "pass --class-scores" in tpfp_on(SAVE[form](spark_rows())).refusal


def nested_rows():
    return [
        {"in": {"y": y, "text": "a"}, "out": {"top": {"p": x}, "by_class": {"0": 1 - x, "1": x}}}
        for y, x in zip(LABELS, SCORES, strict=True)
    ]


@pytest.mark.parametrize("form", SAVE)
def test_dotted_names_reach_nested_keys(form, tpfp_on, any_batch_size):
    content = SAVE[form]([*nested_rows(), {"in": {"y": 1}, "out": None}])
    assert "row 9, column 'out.top.p': the value is missing" in (
        tpfp_on(content, "--label=in.y", "--score=out.top.p").refusal
    )
    options = "--label=in.y", "--metric=roc_auc", "--drop-missing", "--json"
    found = tpfp_on(content, *options, "--score=out.top.p", "--class-scores=out.by_class.*").json
    assert [model["metrics"]["roc_auc"] for model in found["models"].values()] == [AUC, AUC]
    for option in ("--score", "--class-scores"):
        refusal = tpfp_on(content, *options, f"{option}=out.by_class").refusal
        assert "--class-scores 'out.by_class.*'" in refusal
    assert "'out.top'" in tpfp_on(content, *options, "--score=out", "--by=out.top.p").refusal


@pytest.mark.parametrize("form", SAVE)
def test_a_key_with_a_dot_wins_over_a_nested_one(form, tpfp_on):
    rows = [{"y": y, "a": {"b": -x}, "a.b": x} for y, x in zip(LABELS, SCORES, strict=True)]
    assert (
        tpfp_on(SAVE[form](rows), "--score=a.b", "--json").json["models"]["a.b"]["roc_auc"] == AUC
    )


@pytest.mark.parametrize("form", SAVE)
@pytest.mark.parametrize("item", [["-3.0", "False"], {"label": "a", "score": 0.5}])
def test_lists_of_more_than_numbers(item, form, tpfp_on):
    content = SAVE[form]([{"label": 1, "p": [item, item]}])
    assert "a list of plain numbers is needed" in tpfp_on(content, "--class-scores=p").refusal


@pytest.mark.parametrize("row", [".,0.5", "1,.", " . , . "])
def test_a_full_stop_among_numbers_is_missing(row, tpfp_on, any_batch_size):
    for content in (f"{csv()}{row}\n", csv().replace("\n", f"\n{row}\n", 1)):
        assert "the value is missing" in tpfp_on(content, "--positive=1").refusal
        found = tpfp_on(content, "--positive=1", "--drop-missing", "--json").json
        assert (found["dropped_rows"], found["models"]["score"]["roc_auc"]) == (1, AUC)


def test_a_full_stop_among_words_is_a_class(tpfp_on):
    outcome = tpfp_on("label,pred\n.,.\nNN,NN\nVB,.\n", "--json")
    assert outcome.json["models"]["pred"]["accuracy"] == 2 / 3
    assert "'.' is counted as a class" in outcome.err


def test_tidymodels_columns(tpfp_on):
    content = ".pred_class,.pred_No,.pred_Yes,churn,.config\nNo,.9,.1,No,m\nYes,.2,.8,No,m\n"
    content += "Yes,.4,.6,Yes,m\n"
    found = tpfp_on(content, "--label=churn", "--json").json
    assert found["models"][".pred_class"]["accuracy"] == 2 / 3
    found = tpfp_on(content, "--label=churn", "--class-scores=.pred_*", "--json").json
    assert found["models"][".pred_*"]["metrics"]["roc_auc"] == 0.5


def test_the_header_of_sas_is_not_taken_for_data(tpfp_on):
    refusal = tpfp_on("_FROM_,_INTO_,IP_bad\nbad,good,0.2\ngood,good,0.1\n").refusal
    assert "The columns are '_FROM_', '_INTO_', 'IP_bad'" in refusal


@pytest.mark.parametrize("options", [[], ["--query=q", "--metric=mrr"]])
@pytest.mark.parametrize(("shift", "doubted"), [(-1, True), (0, False), (1, False)])
def test_a_score_that_runs_backwards(shift, doubted, options, tpfp_on):
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=300)
    frame = pd.DataFrame({"label": y, "score": rng.normal(shift * y), "q": np.arange(300) // 30})
    outcome = tpfp_on(frame.to_csv(index=False), "--json", *options)
    assert ("run backwards" in outcome.err, bool(outcome.err)) == (doubted, doubted)
    if not options:
        found = outcome.json["models"]["score"]["roc_auc"]
        assert found == pytest.approx(roc_auc_score(y, frame.score))
