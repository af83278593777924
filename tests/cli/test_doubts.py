"""Files that read well but may mean something else get a message. Their sound twins get none."""

import numpy as np
import pandas as pd
import pytest

from tests.cli.forms import TOO_FEW, csv, parquet, xlsx

rng = np.random.default_rng(0)
Y = rng.integers(2, size=200)
P = 1 / (1 + np.exp(rng.normal(1 - 2 * Y)))
GUESS = (P >= 0.5).astype(int)
CONFIDENCE = np.maximum(P, 1 - P)
SAVE = {
    "CSV": lambda frame: frame.to_csv(index=False),
    "JSON Lines": lambda frame: frame.to_json(orient="records", lines=True),
    "Parquet": lambda frame: frame.to_parquet(),
    "xlsx": lambda frame: xlsx(a=[[*frame], *frame.itertuples(index=False)]),
}


def table(**columns):
    return pd.DataFrame(columns).to_csv(index=False)


@pytest.mark.parametrize("form", SAVE)
@pytest.mark.parametrize(
    ("score", "doubted"),
    [(CONFIDENCE, True), (P, False), (0.5 + P / 2, False), (1 - P, False), (CONFIDENCE * 9, False)],
    ids=["confidence", "probability", "similarity", "reversed", "no probability"],
)
def test_the_confidence_of_the_predicted_class(score, doubted, form, tpfp_on):
    outcome = tpfp_on(SAVE[form](pd.DataFrame({"label": Y, "prediction": GUESS, "score": score})))
    messages = doubted + (np.corrcoef(score, Y)[0, 1] < -0.3)  # a reversed score gets its own
    assert (outcome.code, "confidence" in outcome.err) == (0, doubted)
    assert len(outcome.err.splitlines()) == messages


@pytest.mark.parametrize(
    ("names", "options"),
    [
        (("target", "prediction_label", "prediction_score"), ""),
        (("sick", "Label", "Score"), "--label=sick"),
        (("actual", "predicted", "prediction"), ""),
        (("y", "a", "b"), "--pred=a --score=b"),
    ],
)
def test_confidences_under_other_names(names, options, tpfp_on):
    content = table(**dict(zip(names, (Y, GUESS, CONFIDENCE), strict=True)))
    assert f"--pred '{names[1]}'" in tpfp_on(content, *options.split()).err


def test_wekas_output_is_explained_and_its_labels_counted(tpfp_on):
    names = np.array(["2:no", "1:yes"])
    error = np.where(Y == GUESS, "", "+")
    content = table(actual=names[Y], predicted=names[GUESS], error=error, prediction=CONFIDENCE)
    assert "confidence" in tpfp_on(content).refusal
    outcome = tpfp_on(content, "--json", "--positive=1:yes")
    assert outcome.json["models"]["predicted"]["accuracy"] == (Y == GUESS).mean()
    assert "confidence" in outcome.err
    assert tpfp_on(content, "--pred=predicted").err == ""


def test_confidences_of_three_classes(tpfp_on):
    shares = np.random.default_rng(1).dirichlet([1, 1, 1], 200)
    for score, doubted in [(shares.max(1), True), (shares[:, 1], False)]:
        content = table(label=Y, pred=shares.argmax(1), score=score)
        assert ("confidence" in tpfp_on(content, "--positive=1").err) == doubted


@pytest.mark.parametrize("options", [[], ["--positive=sick"]])
@pytest.mark.parametrize(
    "preds", [("1", "0"), ("1", "1"), ("ill", "fine"), ("[1]", "[0]"), ("[0.1 0.9]", "90%")]
)
def test_vocabularies_with_nothing_in_common_are_refused(preds, options, tpfp_on):
    refusal = tpfp_on(table(label=["sick", "well"], pred=preds), *options).refusal
    assert "p, column 'pred': the true labels are 'sick', 'well', but" in refusal


@pytest.mark.parametrize(
    ("labels", "preds", "accuracy"),
    [
        ([1, 1], [0, 0], 0),
        (["sick"], ["well"], 0),
        (["yes", "no"], [1, 1], 0.5),
        (["(0.5, 1.0]", "[0.0, 0.5]"], ["(0.5, 1.0]"] * 2, 0.5),
        (["#metoo!", "#1?"], ["#metoo!"] * 2, 0.5),
    ],
)
def test_poor_predictions_and_odd_names_are_counted(labels, preds, accuracy, tpfp_on):
    outcome = tpfp_on(table(label=labels, pred_label=preds), "--json")
    assert outcome.json["models"]["pred_label"]["accuracy"] == accuracy
    assert all("is undefined" in line for line in outcome.err.splitlines())


def test_two_codings_of_two_classes_are_mentioned(tpfp_on):
    content = table(label=2 * Y - 1, pred=GUESS)
    assert "three classes are counted" in tpfp_on(content).err
    assert tpfp_on(content, "--positive=1").err == ""


def test_a_score_in_brackets_is_no_class(tpfp_on):
    content = table(label=[1, 0], pred=["[0.9]", "[0.2]"])
    assert tpfp_on(content, "--json").json["models"]["pred"]["roc_auc"] == 1
    assert "'[0.9]' is not a class label" in tpfp_on(content, "--pred=pred").refusal


@pytest.mark.parametrize(
    ("content", "options", "doubted"),
    [
        ("0,1\n1,1\n0,1\n0,0\n", "--label=0 --pred=1", True),
        ("1,0.5\n1,0.7\n0,0.2\n", "--label=1 --score=0.5", True),
        ("cat,dog\ndog,dog\ncat,cat\n", "--label=cat --pred=dog", True),
        (xlsx(a=[[1, 0.5], [1, 0.7], [0, 0.2]]), "--label=1 --score=0.5", True),
        ("y,pred\ny,y\nn,n\n", "", False),
        (csv(header=["label", "2024"]), "--score=2024", False),
        (parquet(**{"0": [0, 1] * 4, "1": [0, 1] * 4}), "--label=0 --pred=1", False),
    ],
    ids=range(7),
)
def test_a_first_row_of_data(content, options, doubted, tpfp_on):
    outcome = tpfp_on(content, *options.split())
    assert (outcome.code, "as the header" in outcome.err) == (0, doubted)


def test_quotes_that_join_what_look_like_rows_of_a_csv(tpfp_on):
    outcome = tpfp_on('text,label,score\n"a,1,0.2\nb,0,0.6\nc",1,0.9\nd,0,0.1\n')
    assert "p, row 2: quotes join this and the lines up to 4" in outcome.err
    assert tpfp_on(csv(note='"Dear all,\nwell, yes, no"')).err == TOO_FEW
    assert tpfp_on(csv(note='"Dear all\nwell, yes, no"')).err == TOO_FEW


def test_groups_that_differ_only_in_case_are_mentioned(tpfp_on):
    outcome = tpfp_on("label,pred,g\n1,1,France\n0,0,Chad\n0,0,FRANCE\n", "--by=g", "--json")
    assert len(outcome.json["models"]["pred"]["groups"]) == 3
    assert "p, column 'g': 'FRANCE' is counted as a group apart from 'France'" in outcome.err


@pytest.mark.parametrize("option", ["--label", "--weight"])
def test_two_columns_for_one_role_are_refused(option, tpfp_on):
    content = csv(note="1")
    assert f"{option} takes one" in tpfp_on(content, option, "note", option, "label").refusal
    assert tpfp_on(content, option, "note", option, "note").code == 0


def test_a_setting_given_twice_is_mentioned(tpfp_on):
    outcome = tpfp_on(csv(), "--json", "--threshold=0.1", "--threshold=0.2")
    assert outcome.json["models"]["score"]["threshold"] == 0.2
    assert "--threshold takes one value" in outcome.err
