"""`tpfp check`: the same answers as `tpfp.check`, in every output."""

import html
import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax
from sklearn.metrics import log_loss

import tpfp

ROWS = 1500
rng = np.random.default_rng(0)
Y = (rng.random(ROWS) < 0.3).astype(int)
Z = 2 * Y + rng.standard_normal(ROWS)
LAND = rng.choice(["de", "fr", "10", "9"], ROWS, p=[0.5, 0.3, 0.1, 0.1])
OLD = expit(2 * Z - 2.85)
NEW = np.where(LAND == "9", np.roll(OLD, 1), OLD)
TABLE = pd.DataFrame(
    {
        "id": [f"r{row}" for row in range(ROWS)],
        "label": Y,
        "land": LAND,
        "day": rng.integers(2, size=ROWS),
        "w": rng.random(ROWS),
        "user": np.arange(ROWS) // 30,
        "shop": np.arange(ROWS) // 40,
    }
)
NUMBERS = "old", "new", "difference", "low", "high", "p_value", "rows", "margin"


@pytest.fixture
def check(tpfp_on):
    def run(*options, new=None, old=None, ids=("--id=id",)):
        (TABLE.assign(score=OLD) if old is None else old).to_parquet("old")
        new = TABLE[["id"]].assign(score=NEW)[::-1] if new is None else new
        return tpfp_on(new.to_csv(index=False), "--baseline=old", *ids, *options, command="check")

    return run


def assert_same(outcome, gate):
    def name(where):
        return where and " & ".join(f"{key}={value}" for key, value in where.items())

    ours = {(one["metric"], name(one["slice"])): one for one in outcome.json["checks"]}
    assert (outcome.json["passed"], outcome.code) == (gate.passed, int(not gate.passed))
    assert len(ours) == len(gate)
    columns = gate.to_dict()
    for at, key in enumerate(zip(columns["metric"], columns["slice"], strict=True)):
        assert ours[key]["verdict"] == columns["verdict"][at]
        expected = [None if np.isnan(columns[n][at]) else columns[n][at] for n in NUMBERS]
        assert [ours[key][n] for n in NUMBERS] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("options", "arguments"),
    [
        ("--by=land --by=day", {"by": {"land": LAND, "day": TABLE.day}}),
        ("--by=land --by=day --depth=2", {"by": {"land": LAND, "day": TABLE.day}, "depth": 2}),
        (
            "--by=day --bands=w --depth=2",
            {"by": {"day": TABLE.day, "w": tpfp.bands(TABLE.w)}, "depth": 2},
        ),
        ("--margin=0.3 --by=land", {"margin": 0.3, "by": {"land": LAND}}),
        ("--margin=1 --margin=log_loss=2%", {"margin": {"default": 1, "log_loss": "2%"}}),
        ("--margin=5% --strict", {"margin": "5%", "strict": True}),
        ("--weight=w --cluster=user", {"sample_weight": TABLE.w, "cluster": TABLE.user}),
        ("--metric=f1 --threshold=0.3", {"metrics": ["f1"], "threshold": 0.3}),
        ("--logits", {"logits": True}),
        ("--query=user", {"query": TABLE.user}),
    ],
)
def test_the_command_is_the_python_call(options, arguments, check):
    assert_same(check("--json", *options.split()), tpfp.check(Y, NEW, OLD, **arguments))


def test_predicted_labels_and_class_scores(check):
    names, y = np.array(["cat", "dog", "eel"]), np.arange(ROWS) % 3
    shares = [softmax(rng.normal(skill * np.eye(3)[y]), axis=1) for skill in (1, 2)]
    new, old = (TABLE.assign(label=names[y], pred=names[p.argmax(1)]) for p in shares)
    assert_same(check("--json", new=new, old=old), tpfp.check(new.label, new.pred, old.pred))
    new[["p_eel", "p_cat", "p_dog"]], old["p"] = shares[0][:, [2, 0, 1]], shares[1].tolist()
    outcome = check("--json", "--class-scores=p", "--class-scores=p_*", new=new, old=old)
    assert_same(outcome, tpfp.check(y, *shares))


def test_the_labels_may_be_in_any_file(check):
    expected, whole = tpfp.check(Y, NEW, OLD, by={"land": LAND}), TABLE.assign(score=NEW)
    bare = TABLE[["id"]].assign(score=OLD)
    TABLE.to_csv("truth", index=False)
    assert_same(check("--json", "--by=land", new=whole, old=bare), expected)
    assert_same(check("--json", "--by=land", "--truth=truth", old=bare), expected)
    assert_same(check("--json", "--by=land", new=whole, ids=()), expected)
    assert "Pass --label or --truth. p has 'id', 'score'; old has" in check(old=bare).refusal


def test_the_columns_may_have_different_names(check):
    expected = tpfp.check(Y, NEW, OLD)
    assert_same(check("--json", new=TABLE.assign(proba=NEW)), expected)
    outcome = check("--json", "--score=score", "--score=b", new=TABLE.assign(score=0.5, b=NEW))
    assert_same(outcome, expected)
    assert outcome.json["new"] == "p, column 'b'"


def test_the_same_scores_pass_though_stored_otherwise(check):
    outcome = check(
        "--by=land", new=TABLE.assign(score=OLD), old=TABLE.assign(score=np.float32(OLD))
    )
    assert (outcome.code, outcome.err) == (0, "")
    assert outcome.out.splitlines()[-1].startswith("Passed 15 checks")


@pytest.mark.parametrize(("new_type", "old_type"), [("f4", "f8"), ("f8", "f4")])
def test_float32_and_text_agree_at_zero_one_and_a_threshold(new_type, old_type, tpfp_on):
    votes = np.resize([0, 1, 0.7, 1e-10, 1 - 2e-7, 0.2, 0.999], ROWS)
    for name, dtype in {"new": new_type, "old": old_type}.items():
        table = TABLE.assign(score=votes.astype(dtype))
        table.to_parquet(name) if dtype == "f4" else table.to_csv(name, index=False)
    options = "--metric=log_loss", "--metric=f1", "--metric=ece", "--threshold=0.7", "--by=land"
    outcome = tpfp_on(None, "--baseline=old", "--json", *options, command="check", files=["new"])
    assert {(one["verdict"], one["difference"]) for one in outcome.json["checks"]} == {
        ("no worse", 0)
    }


def test_a_sure_miss_costs_the_same_in_either_format(check):
    old, new = (np.r_[1 - Y[:10], scores[10:]] for scores in (OLD, OLD**1.01))
    files = {"old": TABLE.assign(score=np.float32(old)), "new": TABLE.assign(score=new)}
    (loss,) = check("--json", "--metric=log_loss", **files).json["checks"]
    expected = [log_loss(Y, np.float32(scores)) for scores in (old, new)]
    assert [loss["old"], loss["new"]] == pytest.approx(expected, rel=1e-5)


def test_another_model_keeps_its_digits_beside_float32(check):
    sure = 1 - 1e-9 * (1 - OLD)  # in the same order, but all 1 as float32
    old, new = TABLE.assign(score=np.float32(OLD)), TABLE.assign(score=sure)
    (area,) = check("--json", "--metric=roc_auc", new=new, old=old).json["checks"]
    assert area["new"] == tpfp.roc_auc_score(Y, sure)


def test_failures_come_first_and_a_sentence_last(check):
    outcome = check("--by=land", "--metric=roc_auc")
    lines = outcome.out.splitlines()
    first = lines[next(at for at, line in enumerate(lines) if "Verdict" in line) + 1]
    assert (outcome.code, first.split()[:3]) == (1, ["WORSE", "roc_auc", "land=9"])
    assert re.match(r"Failed \d of 5 checks: roc_auc in land=9 went from 0.8", lines[-1])
    assert lines[-1] in check("--by=land", "--metric=roc_auc", "--json").err


def test_unclear_shows_the_loss_that_is_not_ruled_out(check):
    new = TABLE.assign(score=OLD ** np.exp(np.random.default_rng(1).normal(0, 0.01, ROWS)))
    options = "--metric=roc_auc", "--metric=log_loss"
    area, loss = check(*options, "--json", new=new).json["checks"]
    assert (area["possible_loss"], loss["possible_loss"]) == (-area["low"], loss["high"])
    assert f"unclear, may lose {loss['high']:.2g}" in check(*options, new=new).out


def test_undefined_fails_overall_but_not_in_a_slice(check):
    same = TABLE.assign(score=OLD)
    outcome = check("--by=label", "--label=label", "--metric=roc_auc", "--junit=x", new=same)
    suite = ElementTree.parse("x").getroot()[0]
    assert (outcome.code, outcome.out.count("undefined  roc_auc")) == (0, 2)
    assert [suite.get(key) for key in ("tests", "failures", "skipped")] == ["3", "0", "2"]
    outcome = check(
        "--metric=roc_auc", "--junit=x", "--plot=a.svg", new=same[Y == 1], old=same[Y == 1]
    )
    assert (outcome.code, len(ElementTree.parse("x").findall(".//failure"))) == (1, 1)


NAMES = [
    "a|b <i>",
    "@all #1 :x:",
    "`x` *y* $z^$",
    "[a](http://b.c)",
    "www.b.c",
    "_a_ \\",
    "&lt;\x1b\n",
]


def test_names_stay_text_in_every_output(check):
    names = np.array(NAMES)[np.arange(ROWS) % len(NAMES)]
    old = TABLE.assign(score=OLD, **{"<b>": names})
    new = TABLE.assign(score=np.where(names == NAMES[0], 1 - OLD, OLD))
    outputs = "--markdown=m", "--junit=x", "--plot=a.svg"
    outcome = check("--by=<b>", "--metric=roc_auc", "--margin=0.5", *outputs, new=new, old=old)
    assert outcome.out.replace("\n", "").isprintable()
    slices = {f"<b>={name.strip()}".replace("\x1b", "\\x1b") for name in NAMES}

    cases = {case.get("name") for case in ElementTree.parse("x").iter("testcase")}
    assert cases == {"roc_auc overall", *(f"roc_auc in {name}" for name in slices)}
    assert ElementTree.parse("a.svg").getroot().tag.endswith("svg")
    assert "$z^$" in Path("a.svg").read_text()

    markdown = Path("m").read_text()
    cells = [line.split(" | ")[2] for line in markdown.splitlines() if "| roc_auc |" in line]
    assert {html.unescape(re.sub("</?code>", "", cell)) for cell in cells} == {"overall", *slices}
    spans = re.findall("<code>(.*?)</code>", markdown)
    assert len(spans) == len(NAMES) + 1  # the last sentence names one too
    assert all(re.fullmatch(r"(&#\d+;|[a-z\d ])+", span) for span in spans)


def test_many_slices_stay_readable(check):
    outcome = check("--by=shop", "--markdown=m", "--junit=x", "--plot=a.png")
    assert "These are the first 100" in outcome.out
    assert len(Path("m").read_text()) < 65_536
    assert len(ElementTree.parse("x").findall(".//testcase")) == 3 * 39


@pytest.mark.parametrize(
    ("options", "new", "message"),
    [
        ("--margin=-1", None, "'-1' is not a loss"),
        ("--margin=log_loss=x%", None, "'x' is not a number"),
        ("--margin=logloss=1", None, "Did you mean 'log_loss'"),
        ("--margin=f1=1", None, "--margin names f1, but the metrics that are checked are"),
        ("--metric=positive_rate", None, "cannot judge a model. 'tpfp compare' of two"),
        ("--score=a --score=b --score=c", None, "one model a file"),
        ("--score=a --pred=b", None, "all as --pred"),
        ("--markdown=old", None, "old is named twice"),
        ("--junit=nowhere/x", None, "there is no folder"),
        ("--cluster=who", None, "no file has a column 'who'"),
        ("", TABLE.assign(pred=Y), "old, column 'score' holds scores, but p, column 'pred'"),
        ("", TABLE.assign(score=NEW, prob=NEW), "any of 'score', 'prob' may be the model"),
        ("--metric=brier", TABLE.assign(score=Z), "p, column 'score' holds -"),
    ],
    ids=range(13),
)
def test_a_mistake_is_explained(options, new, message, check):
    assert message in check(*options.split(), new=new).refusal


def test_a_change_of_scale_is_mentioned(check):
    assert "p, column 'score' is no probability" in check(new=TABLE.assign(score=Z)).err


def test_files_sorted_by_label_do_not_pair_by_luck(check):
    old, new = (TABLE.assign(score=OLD).sort_values(["label", key]) for key in ("id", "w"))
    assert "Pass --id" in check("--by=land", new=new, old=old, ids=()).refusal


@pytest.mark.parametrize(
    "options", ["", "--cluster=user --weight=w", "--query=user --metric=roc_auc"]
)
@pytest.mark.parametrize("lack", ["a value", "the row"])
def test_missing_predictions_are_tested_as_in_python(options, lack, check):
    rows = np.arange(ROWS)
    new = np.where((LAND == "9") | (rows < 9), np.nan, OLD)
    old = np.where((rows > 4) & (rows < 20), np.nan, OLD)
    files = {"new": TABLE[["id"]].assign(score=new)[::-1], "old": TABLE[["id"]].assign(score=old)}
    if lack == "the row":
        files = {name: table.dropna() for name, table in files.items()}
    TABLE.to_csv("truth", index=False)
    shared = "--truth=truth", "--by=land", "--drop-missing", "--json"
    outcome = check(*shared, *options.split(), **files)
    names = {"cluster": "cluster", "weight": "sample_weight", "query": "query"}
    typed = dict(re.findall(r"--(\w+)=(\w+)", options))
    arguments = {"metrics": typed.pop("metric", None)}
    arguments |= {names[option]: TABLE[column] for option, column in typed.items()}
    gate = tpfp.check(Y, new, old, by={"land": LAND}, nan_policy="omit", **arguments)
    assert_same(outcome, gate)
    assert (outcome.code, outcome.json["dropped_rows"]) == (1, np.isnan(new + old).sum())
    assert "coverage in land=9 went from 1 to 0" in outcome.json["summary"]


def test_rows_that_the_only_file_with_labels_lacks_count_overall(check):
    files = {"new": TABLE.assign(score=OLD)[30:], "old": TABLE[["id"]].assign(score=OLD)}
    options = "--by=land", "--drop-missing", "--metric=roc_auc", "--weight=w", "--json"
    (failure,) = (one for one in check(*options, **files).json["checks"] if not one["passed"])
    assert [failure[key] for key in ("metric", "slice", "new")] == ["coverage", None, 0.98]
    assert check(*options, **files).json["findings"] == [None]
    assert check(*options, "--margin=coverage=3%", **files).code == 0
    assert check(*options, new=files["old"], old=files["new"]).code == 0


def test_missing_predicted_labels_and_class_scores(check):
    old = TABLE.assign(pred=np.where(OLD > 0.5, "1", "0"), p_0=1 - OLD, p_1=OLD)
    new = old.assign(pred=old.pred.mask(LAND == "9"), p_1=old.p_1.mask(LAND == "9"))
    for model in ("--pred=pred", "--class-scores=p_*"):
        found = check(model, "--drop-missing", "--json", new=new, old=old).json["checks"][0]
        assert (found["metric"], found["new"]) == ("coverage", np.mean(LAND != "9"))


def test_every_output_names_the_untested_and_counts_the_rows(check):
    lone = np.arange(ROWS) < 30
    old = TABLE.assign(score=OLD, part=np.where(lone, "lone", "rest"))
    new = TABLE.assign(score=np.where(lone, 1 - OLD, OLD), label=TABLE.label.mask(TABLE.shop == 5))
    options = ["--by=part", "--cluster=user", "--metric=roc_auc", "--margin=0.3", "--drop-missing"]
    text = check(*options, "--markdown=m", "--junit=x", "--plot=a.svg", new=new, old=old).out
    fields = check(*options, "--json", new=new, old=old).json
    said = "1 check could not have failed: part=lone (roc_auc). Left out 40 rows."
    markdown = Path("m").read_text()
    assert all(said in one for one in (text, markdown, Path("x").read_text(), fields["summary"]))
    assert re.search(r"unclear, untested +roc_auc +part=lone +30 ", text)
    assert "| part=lone | 30 |" in markdown.partition("<details>")[0]
    rows = [(one["rows"], one["tested"]) for one in fields["checks"]]
    assert (fields["untested"], sorted(rows)) == (1, [(30, False), (1430, True), (1460, True)])
    assert "rows 30" in ElementTree.parse("x").find(".//skipped").get("message")
    picture = Path("a.svg").read_text()
    assert all(one in picture for one in ("1 untested; 40 rows left out", "part=lone, n=30"))


def test_a_lost_log_loss_says_how_to_name_the_metrics(check):
    new = TABLE.assign(score=100 * OLD)
    outcome = check("--plot=a.svg", new=new)
    advice = outcome.out.rpartition("check: ")[2].strip(".\n").split()
    assert (outcome.code, check(*advice, new=new).code) == (1, 0)
    assert "undefined, lost" in Path("a.svg").read_text()


def test_the_last_margin_of_a_metric_wins(check):
    outcome = check("--margin=Log_Loss=9", "--margin=log_loss=1%", "--margin=0.2", "--json")
    assert outcome.json["margin"] == {"log_loss": "1%", "default": 0.2}
    assert "--margin takes one value for log_loss" in outcome.err
    assert check("--margin=0.2", "--json").json["margin"] == 0.2


def test_the_ends_of_a_narrow_interval_print_apart(check):
    new = TABLE.assign(score=OLD**1.00001)
    (found,) = check("--metric=log_loss", "--json", new=new).json["checks"]
    ends = re.search(r"(\S+) to (\S+)", check("--metric=log_loss", new=new).out).groups()
    width = found["high"] - found["low"]
    assert [*map(float, ends)] == pytest.approx([found["low"], found["high"]], abs=width / 20)


def test_clusters_in_report_and_compare(tpfp_on):
    content = TABLE.assign(a=OLD, b=NEW).to_csv(index=False)
    options = "--cluster=user", "--json", "--score=a"
    report = tpfp_on(content, *options, "--metric=brier", "--by=day").json
    model = report["models"]["a"]
    area, brier = (
        tpfp.interval(Y, OLD, metric=name, cluster=TABLE.user) for name in ("roc_auc", "brier")
    )
    assert (report["cluster"], model["method"]) == ("user", area.method)
    assert model["roc_auc_low"] == pytest.approx(area.low, abs=0.003)
    assert model["intervals"]["brier"]["low"] == pytest.approx(brier.low)
    days = tpfp.by_group(Y, OLD, TABLE.day, metrics="brier", level=0.95, cluster=TABLE.user)
    lows = [group["intervals"]["brier"]["low"] for group in model["groups"].values()]
    assert lows == pytest.approx(days.to_dict()["brier_low"])
    assert tpfp_on(content, *options, "--score=b", command="compare").json["metric"] == "roc_auc"
    pair = tpfp_on(content, *options, "--score=b", "--metric=brier", command="compare").json
    expected = tpfp.compare(Y, NEW, OLD, metric="brier", cluster=TABLE.user)
    assert [pair["low"], pair["high"]] == pytest.approx([expected.low, expected.high])


@pytest.mark.parametrize(
    ("names", "options"),
    [(["<Cat>", "dog", "eel"], ()), (["1", "2"], ["--positive=2"]), (["0", "1"], ())],
)
def test_classes_keep_their_names_in_metrics(names, options, check, tpfp_on):
    true = np.resize(names, ROWS)
    pred = np.where(np.arange(ROWS) < 300, names[-1], true)
    old, new = (TABLE.assign(label=true, pred=own) for own in (true, pred))
    expected = {f"recall/{name}": np.mean(pred[true == name] == name) for name in names}
    first = f"recall/{names[0]}"
    shared = *options, "--metric=recall_per_class", "--json"
    margins = "--margin=recall_per_class=0.5", f"--margin={first}=1%"
    outcome = check(*shared, *margins, "--markdown=m", new=new, old=old)
    assert {one["metric"]: one["new"] for one in outcome.json["checks"]} == pytest.approx(expected)
    assert [one["metric"] for one in outcome.json["checks"] if not one["passed"]] == [first]
    assert "<Cat>" not in Path("m").read_text()
    report = tpfp_on(None, *shared, f"--require={first}>=0.9", "--by=day")
    assert (report.code, report.json["models"]["pred"]["metrics"]) == (1, pytest.approx(expected))


def test_compare_takes_one_class(tpfp_on):
    content = TABLE.assign(a=OLD, b=NEW).to_csv(index=False)
    models = "--score=a", "--score=b"
    found = tpfp_on(content, *models, "--metric=recall/0", "--json", command="compare").json
    assert found["models"]["b"]["metrics"] == {"recall/0": np.mean(NEW[Y == 0] < 0.5)}
    assert "f1/" in tpfp_on(None, *models, "--metric=f1_per_class", command="compare").refusal
