"""Any metric by its name: --metric, --logits, --query, and rules that name one."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn import metrics

import tpfp

rng = np.random.default_rng(0)
Y = (rng.random(200) < 0.4).astype(int)
Z = rng.normal(2 * Y - 1)
TABLE = pd.DataFrame(
    {
        "label": Y,
        "z": Z,
        "p": expit(Z),
        "guess": (Z > 0) * 1,
        "w": rng.random(200),
        "site": rng.choice(["a", "b"], 200),
        "day": rng.integers(3, size=200),
        "user": rng.permutation(200) % 10,
        "grade": Y * rng.choice([0.5, 1, 3], 200),
    }
)
FILE = TABLE.to_csv(index=False)
NAMES = [name for name in tpfp.list_metrics()["name"].tolist() if name != "accuracy@5"]


def model_of(outcome):
    (model,) = outcome.json["models"].values()
    return model


def test_every_name_is_served_and_can_be_required(tpfp_on):
    rules = [f"--require={name}>=-1" for name in NAMES]
    asked = [f"--metric={name}" for name in NAMES]
    outcome = tpfp_on(FILE, "--json", "--score=z", "--logits", *asked, *rules)
    expected = tpfp.measure(Y, Z, NAMES, logits=True)
    assert model_of(outcome)["metrics"] == pytest.approx(expected)
    assert [one["value"] for one in outcome.json["requirements"]] == pytest.approx(
        [*expected.values()]
    )


def test_logits_are_cut_at_zero(tpfp_on):
    options = "--json", "--metric=log_loss", "--metric=F1", "--weight=w"
    model = model_of(tpfp_on(FILE, "--score=z", "--logits", *options))
    expected = {
        "log_loss": metrics.log_loss(Y, TABLE.p, sample_weight=TABLE.w),
        "f1": metrics.f1_score(Y, Z >= 0, sample_weight=TABLE.w),
    }
    assert model["metrics"] == pytest.approx(expected)
    assert (model["threshold"], model["f1"]) == (0, pytest.approx(expected["f1"]))


def test_whole_scores_are_not_predicted_labels(tpfp_on):
    votes = (TABLE.p * 10).astype(int)
    content = TABLE.assign(score=votes).to_parquet()
    assert "Pass --threshold, or --logits" in tpfp_on(content, "--metric=mcc").refusal
    model = model_of(tpfp_on(content, "--metric=mcc", "--threshold=4", "--json"))
    assert model["metrics"]["mcc"] == pytest.approx(metrics.matthews_corrcoef(Y, votes >= 4))


@pytest.mark.parametrize(
    ("rule", "code"), [("log_loss<0.6", 0), ("brier<0.01", 1), ("recall_at_fpr@1e-1>0.1", 0)]
)
def test_a_rule_needs_no_metric_option(rule, code, tpfp_on):
    assert tpfp_on(FILE, "--score=p", f"--require={rule}").code == code


def test_a_released_rule_keeps_its_meaning(tpfp_on):
    options = "--label=day", "--pred=user", "--require=f1>=0", "--metric=f1_micro", "--json"
    result = tpfp_on(FILE, *options).json
    assert result["requirements"][0]["value"] == result["models"]["user"]["f1"]


def test_a_metric_is_left_out_for_a_model_that_cannot_serve_it(tpfp_on):
    outcome = tpfp_on(FILE, "--json", "--score=p", "--pred=guess", "--metric=brier", "--metric=mcc")
    served = [[*model["metrics"]] for model in outcome.json["models"].values()]
    assert served == [["brier", "mcc"], ["mcc"]]
    assert "'guess' has predicted labels, so it is left out" in outcome.err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--metric=roc_acu", "Did you mean 'roc_auc'"),
        ("--metric=nonsense", "'tpfp metrics' gives every name"),
        ("--score=z --metric=log_loss", "p, column 'z', log_loss: the column holds -4."),
        ("--score=z --metric=ece", "If the scores are logits, pass --logits."),
        ("--pred=guess --metric=roc_auc", "roc_auc needs --score or --class-scores"),
        ("--score=p --metric=accuracy@2", "accuracy@2 needs --class-scores"),
        ("--label=site --pred=other --metric=f1", "['a', 'b'], so the positive class is not"),
        ("--label=site --score=p --query=user", "row 2, column 'site': 'a' is not a grade"),
        ("--pred=guess --query=user", "--query ranks the rows by --score"),
    ],
)
def test_a_mistake_is_explained_in_the_commands_words(options, message, tpfp_on):
    refusal = tpfp_on(TABLE.assign(other="a").to_csv(), *options.split()).refusal
    assert message in refusal
    assert not re.search(r"y_true|y_score|pos_label|=True|\(\)", refusal)


def test_a_users_text_is_not_reworded(tpfp_on):
    content = "label,pred\ny_true,{pos_label}\n{pos_label},y_true\n"
    refusal = tpfp_on(content, "--metric=f1").refusal
    assert "['y_true', '{pos_label}']" in refusal
    assert "Pass --positive" in refusal


def test_queries_with_grades_of_relevance(tpfp_on, any_batch_size):
    options = "--json --label=grade --score=z --query=user --metric=ndcg@5 --require=roc_auc>0"
    model = model_of(tpfp_on(FILE, *options.split()))
    lists = [rows for _, rows in TABLE.groupby("user")]
    expected = {
        "ndcg@5": np.mean([metrics.ndcg_score([one.grade], [one.z], k=5) for one in lists]),
        "roc_auc": np.mean([metrics.roc_auc_score(one.label, one.z) for one in lists]),
    }
    assert model["metrics"] == pytest.approx(expected)


def test_without_a_query_all_rows_are_one_list(tpfp_on):
    model = model_of(tpfp_on(FILE, "--json", "--label=grade", "--score=z", "--metric=ndcg"))
    assert model["metrics"]["ndcg"] == pytest.approx(metrics.ndcg_score([TABLE.grade], [Z]))


def test_each_column_gives_its_own_groups(tpfp_on):
    result = tpfp_on(FILE, "--json", "--score=p", "--by=site", "--by=day").json
    model = result["models"]["p"]
    for column in ("site", "day"):
        alone = model_of(tpfp_on(FILE, "--json", "--score=p", f"--by={column}"))
        assert model["groups_by"][column] == alone["groups"]
    assert (result["by"], model["groups"]) == ("day", alone["groups"])
    assert model["mean_group_roc_auc"] == alone["mean_group_roc_auc"]


def test_the_list_of_metrics(tpfp_on):
    names = tpfp.list_metrics()["name"].tolist()
    lines = tpfp_on(None, command="metrics", files=()).out.splitlines()
    assert [line.split()[0] for line in lines[1 : len(names) + 1]] == names
    rows = tpfp_on(None, "--json", command="metrics", files=()).json["metrics"]
    assert [row["name"] for row in rows] == names


@pytest.mark.parametrize("name", ["recall", "log_loss", "average_precision", "mcc"])
def test_intervals_overall_and_by_group(name, tpfp_on):
    options = "--score=p", f"--metric={name}", "--by=site", "--by=day"
    model = model_of(tpfp_on(FILE, "--json", *options))
    whole = tpfp.interval(Y, TABLE.p, metric=name)
    ends = model["intervals"][name]
    assert (ends["low"], ends["high"]) == pytest.approx((whole.low, whole.high))
    assert ends["method"] == whole.method
    groups = tpfp.by_group(Y, TABLE.p, TABLE.site, metrics=[name], level=0.95).to_dict()
    expected = [groups[name + end][1] for end in ("", "_low", "_high")]
    group = model["groups_by"]["site"]["b"]
    assert [group["metrics"][name], *group["intervals"][name].values()] == pytest.approx(expected)
    text = tpfp_on(FILE, *options).out
    assert f"95% interval {whole.low:.4f} to {whole.high:.4f}" in text
    assert "{:.4f} ({:.4f} to {:.4f})".format(*expected) in text


def test_a_rule_may_name_an_end_of_an_interval(tpfp_on):
    rules = "--require=log_loss_high<9", "--require=fbeta@2_low>0"
    result = tpfp_on(FILE, "--json", "--score=p", *rules).json
    ends = result["models"]["p"]["intervals"]
    expected = [ends["log_loss"]["high"], ends["fbeta@2"]["low"]]
    assert [one["value"] for one in result["requirements"]] == expected


def test_queries_have_a_default_metric_and_a_picture(tpfp_on):
    options = "--json --label=grade --score=z --score=w --query=user --by=site --plot=a.svg"
    model = tpfp_on(FILE, *options.split()).json["models"]["z"]
    assert [*model["metrics"]] == [*model["groups"]["a"]["metrics"]] == ["ndcg@10"]
    assert "ndcg@10" in Path("a.svg").read_text()


@pytest.mark.parametrize(
    ("options", "drawn"), [("--score=p", True), ("--score=z", False), ("--score=z --logits", True)]
)
def test_probabilities_get_a_calibration_panel(options, drawn, tpfp_on):
    assert tpfp_on(FILE, "--plot=a.svg", *options.split()).code == 0
    assert (f"ECE {tpfp.measure(Y, TABLE.p, 'ece@10'):.2g}" in Path("a.svg").read_text()) == drawn


@pytest.mark.parametrize(
    ("name", "verdict"), [("brier", "better"), ("f1", "better"), ("positive_rate", "lower")]
)
def test_compare_takes_any_metric_in_its_direction(name, verdict, tpfp_on):
    options = "--score=w", "--score=p", f"--metric={name}", "--plot=a.svg"
    result = tpfp_on(FILE, "--json", *options, command="compare").json
    expected = tpfp.compare(Y, TABLE.p, TABLE.w, metric=name)
    for key in ("difference", "low", "high", "p_value", "method"):
        assert result[key] == pytest.approx(getattr(expected, key))
    assert result["models"]["p"]["metrics"] == {name: pytest.approx(expected.value_a)}
    assert result["verdict"] == verdict


def test_a_higher_loss_is_worse(tpfp_on):
    options = "--score=p", "--score=w", "--metric=log_loss", "--fail-if-worse"
    outcome = tpfp_on(FILE, *options, command="compare")
    assert (outcome.code, "'w' is worse than 'p' in log_loss." in outcome.out) == (1, True)


def test_compare_takes_predicted_labels(tpfp_on):
    content = TABLE.assign(coin=TABLE.day % 2).to_csv()
    result = tpfp_on(content, "--json", "--pred=coin", "--pred=guess", command="compare").json
    assert [result[key] for key in ("metric", "method", "verdict")] == [
        "accuracy",
        "mcnemar",
        "better",
    ]


def test_more_than_two_models_make_a_leaderboard(tpfp_on):
    table = TABLE.assign(close=TABLE.p + TABLE.w / 1000)
    names = ["w", "p", "close"]
    options = [table.to_csv(), *(f"--score={name}" for name in names)]
    places = tpfp_on(*options, "--json", "--plot=a.svg", command="compare").json["leaderboard"]
    for key, column in tpfp.leaderboard(Y, table[names]).to_dict().items():
        assert [place[key] for place in places[1:]] == pytest.approx(column[1:].tolist())
    assert "leads, but not significantly over" in tpfp_on(*options, command="compare").out
    assert "needs two models" in tpfp_on(*options, "--fail-if-worse", command="compare").refusal
    options[0] = table.assign(close=0.0, w=1 - table.p).to_csv()
    assert "that has a value." in tpfp_on(*options, "--metric=precision", command="compare").out
