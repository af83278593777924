"""Metrics of a continuous target and of any value of a row, and means without some classes."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

rng = np.random.default_rng(0)
ROWS = 200
PRICE = rng.normal(1e6, 50, ROWS).round(2)
TABLE = pd.DataFrame(
    {
        "id": range(ROWS),
        "label": PRICE,
        "prediction": (PRICE + rng.normal(0, 9, ROWS)).round(),
        "ms": rng.gamma(20, 5, ROWS),
        "route": rng.choice(["/pay", "/search"], ROWS),
    }
)
REGRESSION = {
    "mae": metrics.mean_absolute_error,
    "mse": metrics.mean_squared_error,
    "rmse": metrics.root_mean_squared_error,
    "r2": metrics.r2_score,
}
ANIMALS = pd.DataFrame(rng.choice(["none", "Cat", "dog"], (ROWS, 2)), columns=["label", "pred"])


def values(outcome):
    return outcome.json["models"].popitem()[1]["metrics"]


@pytest.mark.parametrize("options", [[], ["--pred=prediction"], ["--truth=t", "--id=id"]])
def test_fractional_labels(options, tpfp_on, any_batch_size):
    TABLE.to_parquet("t")
    content = TABLE.to_csv(index=False, sep=";", decimal=",")
    outcome = tpfp_on(content, *(f"--metric={name}" for name in REGRESSION), "--json", *options)
    expected = {name: measure(PRICE, TABLE.prediction) for name, measure in REGRESSION.items()}
    assert values(outcome) == pytest.approx(expected)
    assert (outcome.err, outcome.json["positive"]) == ("", None)


def test_a_mean_needs_no_labels(tpfp_on):
    content = TABLE[["ms", "route"]].to_csv(index=False)
    options = "--score=ms", "--by=route", "--require=mean_loss_high<=90"
    outcome = tpfp_on(content, *options, "--json")
    groups = outcome.json["models"]["ms"]["groups"]
    found = {route: group["metrics"]["mean_loss"] for route, group in groups.items()}
    assert found == pytest.approx(TABLE.groupby("route").ms.mean().to_dict())
    assert (outcome.code, outcome.json["label"]) == (1, None)
    assert "Label" not in tpfp_on(content, *options, "--plot=a.svg").out


@pytest.mark.parametrize("lost", [0, 2])
def test_a_gate_on_latency_by_route(lost, tpfp_on):
    requests = TABLE[["id", "ms", "route"]]
    requests.to_csv("old", index=False)
    slower = np.where(TABLE.route == "/pay", 1.08, 1) * rng.normal(1, 0.02, ROWS)
    content = requests.assign(ms=TABLE.ms * slower)[lost:].to_csv(index=False)
    options = "--baseline=old", "--id=id", "--score=ms", "--metric=mean_loss", "--drop-missing"
    gate = tpfp_on(content, *options, "--by=route", "--margin=5%", "--json", command="check").json
    assert [one["slice"] for one in gate["checks"] if not one["passed"]] == [{"route": "/pay"}]
    assert tpfp_on(content, *options, "--json", command="compare").json["verdict"] == "worse"


def test_a_rule_about_classes_keeps_them_beside_a_mean(tpfp_on):
    content = "label,score\n0,0.25\n1,0.75\n1,0.5\n"
    found = tpfp_on(content, "--require=mae<0.4", "--require=ks>=1", "--json").json
    assert [rule["value"] for rule in found["requirements"]] == pytest.approx([1 / 3, 1])
    refusal = tpfp_on(content.replace("\n0", "\n-1"), "--metric=mae", "--metric=ks").refusal
    assert "mae takes the labels for numbers" in refusal


@pytest.mark.parametrize(
    ("content", "option", "message"),
    [
        ("label,score\nyes,1\n", "--json", "row 2, column 'label': 'yes' is not a number"),
        ("label,score\n.,1\n", "--json", "row 2, column 'label': the value is missing"),
        ("cost,score\n1,1\n", "--json", "Pass --label"),
        ("label,score\n1,1\n", "--logits", "--logits cannot apply to mae"),
    ],
)
def test_what_a_continuous_metric_cannot_take(content, option, message, tpfp_on):
    assert message in tpfp_on(content, "--metric=mae", option).refusal


def test_an_excluded_class_leaves_every_average(tpfp_on):
    content = ANIMALS.to_csv(index=False)
    options = "--exclude-class=none", "--metric=f1_macro", "--json"
    model = tpfp_on(content, *options, "--metric=f1_per_class").json["models"]["pred"]
    cat, dog = metrics.f1_score(ANIMALS.label, ANIMALS.pred, labels=["Cat", "dog"], average=None)
    mean = (cat + dog) / 2
    assert model["metrics"] == pytest.approx({"f1_macro": mean, "f1/Cat": cat, "f1/dog": dog})
    assert model["f1"] == pytest.approx(mean)
    gate = tpfp_on(content, *options, "--baseline=p", command="check").json
    assert gate["checks"][0]["new"] == pytest.approx(mean)
    assert (
        "no label is 'eel', which --exclude-class" in tpfp_on(None, "--exclude-class=eel").refusal
    )


@pytest.mark.parametrize("excluded", ["0", "no"])
def test_an_excluded_class_of_two(excluded, tpfp_on):
    options = f"--exclude-class={excluded}", "--metric=recall_macro", "--json"
    assert values(tpfp_on("label,pred\nno,no\nyes,no\nyes,yes\n", *options))["recall_macro"] == 0.5


def test_a_rule_for_each_class(tpfp_on):
    rules = "--require=recall_per_class>=0.6", "--require=recall/a b_high>=0.6"
    rules += ("--require=f1/very_low>=1",)
    found = tpfp_on("label,pred\na b,c\na b,a b\nc,c\nvery_low,very_low\n", *rules, "--json").json[
        "requirements"
    ]
    assert {rule["rule"]: rule["passed"] for rule in found} == {
        "recall/a b>=0.6": False,
        "recall/c>=0.6": True,
        "recall/very_low>=0.6": True,
        "f1/very_low>=1": True,
        "recall/a b_high>=0.6": True,
    }


def test_a_continuous_target_is_told_which_metrics_take_it(tpfp_on):
    assert "--metric mae" in tpfp_on("label,score\n1.5,1.4\n2.5,2.7\n").refusal
