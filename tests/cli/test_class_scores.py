"""A score per class, in columns or in lists."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from sklearn import metrics

from tests.cli.forms import xlsx

rng = np.random.default_rng(0)
Y = np.arange(30) % 3
LOGITS = rng.normal(np.eye(3)[Y])
P = softmax(LOGITS, axis=1)
NAMES = np.array(["cat", "dog", "eel"])
COLUMNS = pd.DataFrame({"label": NAMES[Y], "p_eel": P[:, 2], "p_cat": P[:, 0], "p_dog": P[:, 1]})
LISTS = pd.DataFrame({"label": Y, "p": P.tolist()})
EXPECTED = {
    "roc_auc": metrics.roc_auc_score(Y, P, multi_class="ovr"),
    "log_loss": metrics.log_loss(Y, P),
    "f1_macro": metrics.f1_score(Y, P.argmax(1), average="macro"),
    "accuracy@2": metrics.top_k_accuracy_score(Y, P, k=2),
}
ASKED = ["--json", *(f"--metric={name}" for name in EXPECTED)]


def csv(frame, **options):
    return frame.to_csv(index=False, **options)


def jsonl(frame):
    return frame.to_json(orient="records", lines=True, double_precision=15)


FORMS = {
    "columns": (csv(COLUMNS), "p_*"),
    "a title": ("Our, fine, new, model, as, of, today\n" + csv(COLUMNS), "p_*"),
    "letter case": (csv(COLUMNS.rename(columns=str.upper)), "p_*"),
    "decimal commas": (csv(COLUMNS, sep=";", decimal=","), "p_*"),
    "a suffix": (
        csv(COLUMNS.rename(columns=lambda x: x.replace("p_", "P(") + ")" * ("_" in x))),
        "P(*)",
    ),
    "bare names": (COLUMNS.rename(columns=lambda name: name.removeprefix("p_")).to_csv(), "*"),
    "numbered": (pd.DataFrame(P).add_prefix("p").assign(label=Y * 1.0).to_parquet(), "p*"),
    "xlsx": (xlsx(a=[[*COLUMNS], *COLUMNS.itertuples(index=False)]), "p_*"),
    "Parquet lists": (LISTS.to_parquet(), "p"),
    "JSON lists": (jsonl(LISTS), "p"),
    "indented JSON lists": (jsonl(LISTS).replace("{", " {"), "p"),
    "printed lists": (csv(LISTS), "p"),
    "printed arrays": (csv(LISTS.assign(p=[*P])), "p"),
    "lists by sorted label": (LISTS.assign(label=NAMES[Y]).to_parquet(), "p"),
    "lists from 1": (LISTS.assign(label=Y + 1).to_parquet(), "p"),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_agrees_with_scikit_learn(form, tpfp_on, any_batch_size):
    content, pattern = FORMS[form]
    model = tpfp_on(content, "--class-scores", pattern, *ASKED).json["models"][pattern]
    assert model["metrics"] == pytest.approx(EXPECTED)
    assert model["accuracy"] == (P.argmax(1) == Y).mean()


def test_logits_and_two_models_in_different_orders(tpfp_on):
    table = pd.DataFrame(LOGITS, columns="a_" + NAMES.astype(object)).assign(label=NAMES[Y])
    table[["b_dog", "b_eel", "b_cat"]] = LOGITS[:, [1, 2, 0]]
    options = "--class-scores=a_*", "--class-scores=b_*", *ASKED
    for model in tpfp_on(csv(table), *options, "--logits").json["models"].values():
        assert model["metrics"] == pytest.approx(EXPECTED)
    assert "If the scores are logits, pass --logits." in tpfp_on(csv(table), *options).refusal


@pytest.mark.parametrize(
    ("names", "options"), [(["no", "yes"], []), (["b", "a"], ["--positive=a"])]
)
def test_two_columns_have_a_positive_class(names, options, tpfp_on):
    y, p = Y == 0, P[:, 0]
    table = pd.DataFrame({names[1]: p, names[0]: 1 - p, "label": np.array(names)[y * 1]})
    outcome = tpfp_on(csv(table), "--class-scores=*", "--metric=recall", "--json", *options)
    model = outcome.json["models"]["*"]
    assert model["metrics"]["recall"] == model["recall"] == metrics.recall_score(y, p > 0.5)


@pytest.mark.parametrize("save", [csv, jsonl, pd.DataFrame.to_parquet])
def test_missing_lists(save, tpfp_on, any_batch_size):
    gaps = pd.DataFrame({"label": [0] * 6, "p": [None] * 4 + [[], [0.5, None, 0.5]]})
    content = save(pd.concat([gaps, LISTS]))
    assert "column 'p': the value is missing" in tpfp_on(content, "--class-scores=p").refusal
    result = tpfp_on(content, "--class-scores=p", "--drop-missing", *ASKED).json
    assert result["models"]["p"]["metrics"] == pytest.approx(EXPECTED)


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (csv(COLUMNS), "q_*", "'q_*' matches no column. The columns are 'label'"),
        (csv(COLUMNS), "*_*", "may have only one *"),
        (csv(COLUMNS.drop(columns="p_dog")), "p_*", "none for the true label 'dog'"),
        (csv(COLUMNS.assign(p_CAT=0)), "p_*", "are the same class"),
        (csv(COLUMNS), "p_cat", "row 2, column 'p_cat': '0."),
        (csv(COLUMNS), "p_* --positive=cat", "pass its column as --score"),
        (csv(COLUMNS), "p_* --threshold=0.2", "the highest wins"),
        (csv(COLUMNS), "p_* --metric=f1", "['eel', 'cat', 'dog'], f1 needs an average"),
        (csv(COLUMNS), "p_* --metric=mae", "--class-scores cannot apply to mae"),
        (csv(COLUMNS) + "cat,0,x,1\n", "p_*", "row 32, column 'p_cat': 'x' is not a number"),
        (jsonl(LISTS) + '{"label":1,"p":[1,0]}', "p", "row 31, column 'p': the list has 2 scores"),
        (jsonl(LISTS) + '{"label":1,"p":[1,0,"x"]}', "p", "row 31, column 'p': ''x'' is not a"),
        (jsonl(LISTS.assign(label=range(30))), "p", "the lists have 3 scores, but the labels"),
    ],
    ids=range(13),
)
def test_a_mistake_is_explained(content, options, message, tpfp_on):
    assert message in tpfp_on(content, "--class-scores", *options.split()).refusal


@pytest.mark.parametrize("save", [jsonl, pd.DataFrame.to_parquet])
def test_lists_given_as_scores_point_to_the_option(save, tpfp_on):
    assert "pass --class-scores" in tpfp_on(save(LISTS), "--score=p").refusal


def test_a_stray_column_is_mentioned(tpfp_on):
    outcome = tpfp_on(csv(COLUMNS.assign(p_value=0)), "--class-scores=p_*")
    assert "no row's true label is 'value'" in outcome.err
