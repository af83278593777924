"""What the commands compute, print and return."""

import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import tpfp
from tests.cli.forms import TOO_FEW, csv, xlsx
from tpfp._cli import messages, report
from tpfp._cli.requirements import REPORT_KEYS

rng = np.random.default_rng(0)
Y = (rng.random(300) < 0.4).astype(int)
TABLE = pd.DataFrame(
    {
        "label": Y,
        "old": (rng.random(300) + 0.2 * Y).round(2),
        "new": (rng.random(300) + 0.6 * Y).round(2),
        "w": rng.random(300),
        "site": rng.choice(["10", "9", "NA"], 300),
        "animal": rng.choice(["cat", "dog", "eel"], 300),
        "guess": rng.choice(["cat", "dog", "eel"], 300),
    }
)
FILE = TABLE.to_csv(index=False)
WEIGHTS = pytest.mark.parametrize(("options", "w"), [([], None), (["--weight=w"], TABLE.w)])


def rates(true, predicted, w, average="binary"):
    options = {"sample_weight": w, "average": average}
    return {
        "accuracy": metrics.accuracy_score(true, predicted, sample_weight=w),
        "error_rate": metrics.zero_one_loss(true, predicted, sample_weight=w),
        "precision": metrics.precision_score(true, predicted, **options),
        "recall": metrics.recall_score(true, predicted, **options),
        "f1": metrics.f1_score(true, predicted, **options),
        "fbeta": metrics.fbeta_score(true, predicted, beta=2, **options),
    }


def binary(true, predicted, w):
    cells = metrics.confusion_matrix(true, predicted, sample_weight=w).ravel()
    return dict(zip(["tn", "fp", "fn", "tp"], cells, strict=True)) | rates(true, predicted, w)


def assert_holds(found, expected):
    assert {key: found[key] for key in expected} == pytest.approx(expected, rel=1e-12)


@WEIGHTS
def test_a_report_on_scores_agrees_with_scikit_learn(options, w, tpfp_on):
    arguments = ["--json", "--score=old", "--score=new", "--threshold=0.7", "--beta=2", "--by=site"]
    result = tpfp_on(FILE, *arguments, *options).json
    assert (result["rows"], [*result["models"]]) == (300, ["old", "new"])
    for name, model in result["models"].items():
        x = TABLE[name]
        fpr, tpr, _ = metrics.roc_curve(Y, x, sample_weight=w)
        estimate = tpfp.interval(Y, x, sample_weight=w)
        areas = {
            "roc_auc": metrics.roc_auc_score(Y, x, sample_weight=w),
            "average_precision": metrics.average_precision_score(Y, x, sample_weight=w),
            "ks": np.abs(tpr - fpr).max(),
            "roc_auc_low": estimate.low,
            "roc_auc_high": estimate.high,
        }
        assert_holds(model, areas | binary(Y, x >= 0.7, w))
        best = max(set(x), key=lambda at: tpfp.fbeta_score(Y, x >= at, beta=2, sample_weight=w))
        assert_holds(model["best"], {"threshold": best} | binary(Y, x >= best, w))
        assert [*model["groups"]] == ["9", "10", "NA"]
        for site, group in model["groups"].items():
            at = TABLE.site == site
            area = metrics.roc_auc_score(Y[at], x[at], sample_weight=None if w is None else w[at])
            assert_holds(group, {"roc_auc": area})


@WEIGHTS
def test_a_report_on_many_classes_agrees_with_scikit_learn(options, w, tpfp_on):
    arguments = ["--json", "--label=animal", "--pred=guess", "--beta=2", "--by=site"]
    model = tpfp_on(FILE, *arguments, *options).json["models"]["guess"]
    assert_holds(model, rates(TABLE.animal, TABLE.guess, w, "macro"))
    square = metrics.confusion_matrix(TABLE.animal, TABLE.guess, sample_weight=w)
    assert pd.DataFrame(model["confusion"]).T.to_numpy() == pytest.approx(square)
    assert_holds(model["classes"]["eel"], binary_without_matches("eel", w))
    at = TABLE.site == "9"
    right = np.average((TABLE.animal == TABLE.guess)[at], weights=None if w is None else w[at])
    assert_holds(model["groups"]["9"], {"accuracy": right, "error_rate": 1 - right})

    one_against_the_rest = tpfp_on(FILE, *arguments, *options, "--positive=EEL").json
    assert one_against_the_rest["negative"] == ["cat", "dog"]
    assert_holds(one_against_the_rest["models"]["guess"], binary_without_matches("eel", w))


def binary_without_matches(animal, w):
    expected = binary(TABLE.animal == animal, TABLE.guess == animal, w)
    return {key: expected[key] for key in expected.keys() - {"accuracy", "error_rate"}}


def test_two_spellings_of_true_agree_but_many_classes_keep_their_case(tpfp_on):
    model = tpfp_on("label,pred\nyes,1.0\nNo,FALSE\nno,true\n", "--json").json["models"]["pred"]
    assert [model[cell] for cell in ("tp", "fp", "fn", "tn")] == [1, 1, 0, 1]
    outcome = tpfp_on("label,pred\na,a\na,A\n2,2.0\n", "--json")
    assert outcome.json["models"]["pred"]["confusion"] == {"2": {"2": 1}, "a": {"A": 1, "a": 1}}
    assert "p, row 3, column 'pred': 'A' is counted as a class apart from 'a'" in outcome.err


def test_a_header_among_predicted_labels_is_not_a_class(tpfp_on):
    assert "row 3, column 'label': 'label' repeats" in tpfp_on("label,pred\na,b\n" * 2).refusal


def test_a_prediction_column_of_fractions_is_taken_for_scores(tpfp_on):
    content = csv(header=["y_true", "y_pred"])
    assert "Label 'y_true'" in (text := tpfp_on(content).out)
    assert "Model 'y_pred' (scores)" in text
    assert "Scores go with --score" in tpfp_on(content, "--pred=y_pred").refusal


def test_a_workbook_names_its_numeric_groups_as_it_shows_them(tpfp_on):
    content = xlsx(a=[["label", "score", "dose"], [1, 2, 0.5], [0, 1, 1]])
    assert [*tpfp_on(content, "--json", "--by=dose").json["models"]["score"]["groups"]] == [
        "0.5",
        "1",
    ]


@pytest.mark.parametrize("label", [0, 1])
def test_one_class_is_undefined_and_meets_no_requirement(label, tpfp_on):
    content = f"label,score\n{label},0.2\n{label},inf\n"
    outcome = tpfp_on(content, "--json", "--require=roc_auc<=1", "--plot=a.png")
    model = outcome.json["models"]["score"]
    assert (model["roc_auc"], model["roc_auc_low"], model["ks"], outcome.code) == (
        None,
        None,
        None,
        1,
    )
    assert "so the ROC AUC is undefined" in outcome.err
    assert re.search("ROC AUC +undefined", tpfp_on(content).out)


@pytest.mark.parametrize(
    ("rule", "code"),
    [("roc_auc>=0.90625", 0), ("roc_auc>0.90625", 1), (" FP <= 1 ", 0), ("fp<1", 1),
     ("best.recall>=1", 0), ("rows>8", 1)],
)  # fmt: skip
def test_a_requirement_decides_the_exit_code(rule, code, tpfp_on):
    outcome = tpfp_on(csv(), "--require", rule)
    assert (outcome.code, "FAILED" in outcome.out, "FAILED" in outcome.err) == (code, code, code)


def test_every_model_must_meet_a_requirement(tpfp_on):
    outcome = tpfp_on(FILE, "--json", "--score=new", "--score=old", "--require=roc_auc>=0.8")
    checks = [(check["model"], check["passed"]) for check in outcome.json["requirements"]]
    assert (checks, outcome.code) == ([("new", True), ("old", False)], 1)


def test_every_listed_metric_can_be_required(tpfp_on):
    rules = [f"--require={metric}>=0" for metric in REPORT_KEYS]
    outcome = tpfp_on(FILE, "--json", "--score=new", "--by=site", *rules)
    assert (len(outcome.json["requirements"]), outcome.code) == (len(REPORT_KEYS), 0)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--score=nwe", "no column 'nwe'. The columns are 'label', 'old', 'new', 'w', 'site'"),
        ("--score=new --score=NEW", "'new' is named more than once"),
        ("--score=new --positive=2", "no label is '2', which --positive names"),
        ("--score=new --label=animal", "Pass --positive; the labels are"),
        ("--score=new --weight=animal", "row 2, column 'animal'"),
        ("--require=auc>=0.8", "no metric 'auc'. Did you mean 'roc_auc'"),
        ("--require=best.auc>=0.8", "A rule may also name rows,"),
        ("--require=roc_auc", "Put it in quotes"),
        ("--require=roc_auc>=nan", "'nan' is not a number"),
        ("--label=animal --pred=guess --require=roc_auc>0", "this report has no roc_auc"),
        ("--threshold=nan", "'nan' is not a number"),
        ("--beta=0", "'0' is not a finite number above 0"),
        ("--encoding=hex", "'hex' is not a text encoding"),
        ("--plot=a.gif", "must end in one of .png, .svg, .pdf"),
        ("--plot=nowhere/a.png", "there is no folder 'nowhere'"),
    ],
)
def test_a_mistaken_option_is_explained(options, message, tpfp_on):
    assert message in tpfp_on(FILE, *options.split()).refusal


@pytest.mark.parametrize("weight", ["-1", "inf", "9" * 400])
def test_a_bad_weight_is_refused_with_its_place(weight, tpfp_on):
    refusal = tpfp_on(csv(note="1") + f"1,0.5,{weight}\n", "--weight=note").refusal
    assert re.search("p, row 10, column 'note': .* is not a weight", refusal)


def test_a_crash_is_not_taken_for_a_verdict(tpfp_on, monkeypatch):
    monkeypatch.setattr(report, "measured", None)
    assert tpfp_on(csv()).code == 2


@WEIGHTS
def test_compare_gives_new_minus_old(options, w, tpfp_on):
    outcome = tpfp_on(FILE, "--json", "--score=old", "--score=new", *options, command="compare")
    expected = tpfp.compare(Y, TABLE.new, TABLE.old, sample_weight=w)
    keys = "difference", "low", "high", "p_value"
    assert_holds(outcome.json, {key: getattr(expected, key) for key in keys})
    assert outcome.json["difference"] > 0
    assert outcome.json["enclosing"] == {"roc": "new", "pr": "new"}


@pytest.mark.parametrize(
    ("content", "old", "new", "verdict", "code"),
    [
        (FILE, "old", "new", "better", 0),
        (FILE, "new", "old", "worse", 1),
        (TABLE.assign(w=TABLE.old + 0.03 * TABLE.w).to_csv(), "w", "old", "unclear", 0),
        (TABLE[Y == 1].to_csv(), "old", "new", None, 1),
    ],
    ids=["better", "worse", "unclear", "one class"],
)
def test_fail_if_worse(content, old, new, verdict, code, tpfp_on):
    scores = "--score", old, "--score", new
    outcome = tpfp_on(content, *scores, "--json", command="compare")
    assert (outcome.json["verdict"], outcome.code) == (verdict, 0)
    assert tpfp_on(content, *scores, "--fail-if-worse", command="compare").code == code


def test_compare_needs_two_scores(tpfp_on):
    assert "Give --score twice" in tpfp_on(FILE, "--score=old", command="compare").refusal


@pytest.mark.parametrize(
    "options", ["--by=g", "--by=g --json", "--label=g --pred=label", "--label=g", "--score=x"]
)
def test_control_characters_never_reach_the_terminal(options, tpfp_on):
    nasty = "\x1b[2J\x9b\x07\N{RIGHT-TO-LEFT OVERRIDE}[b]"
    _, out, err = tpfp_on(f"label,score,g,{nasty}\n1,2,{nasty},1\n0,1,a,1\n", *options.split())
    assert (out + err).replace("\n", "").isprintable()
    assert "[2J" in out + err


def test_a_long_listing_says_what_it_omits(tpfp_on):
    assert re.search(r"the largest 50 of \d+; --json", tpfp_on(FILE, "--score=new", "--by=old").out)


def test_columns_line_up_in_any_script(tpfp_on):
    lines = tpfp_on("label,pred,g\n1,1,北京\n0,0,Rome\n", "--by=g").out.splitlines()
    assert lines[-1].replace("北京", "Rome") == lines[-2]


def test_progress_goes_to_standard_error(tpfp_on, monkeypatch):
    monkeypatch.setattr(messages, "_QUIET_SECONDS", 0)
    outcome = tpfp_on(csv(), "--json")
    assert (outcome.json["rows"], outcome.err) == (8, "tpfp: read 8 rows so far\n" + TOO_FEW)


@pytest.mark.parametrize(("name", "start"), [("a.PNG", b"\x89PNG"), ("a.pdf", b"%PDF")])
def test_plot_writes_the_format_named(name, start, tpfp_on):
    assert (
        tpfp_on(FILE, "--score=old", "--score=new", f"--plot={name}", command="compare").code == 0
    )
    assert Path(name).read_bytes().startswith(start)


def test_names_stay_text_in_an_svg(tpfp_on):
    content = "label,_$x^$,p\n<b>--\x01,1,b\nb,b,b\n"
    assert tpfp_on(content, "--pred=p", "--pred=_$x^$", "--plot=a.svg").code == 0
    assert ElementTree.parse("a.svg").getroot().tag.endswith("svg")
    assert "_$x^$" in Path("a.svg").read_text()


@pytest.mark.parametrize(
    ("option", "ending"),
    [
        ("--lable", "Did you mean --label?"),
        ("--drop_missing", "Did you mean --drop-missing?"),
        ("--quarter", "No such option '--quarter'."),
        ("--junit", "It belongs to 'tpfp check'."),
    ],
)
def test_an_unknown_option_gets_only_advice_that_works(option, ending, tpfp_on):
    assert tpfp_on("", option).refusal.strip().endswith(ending)
