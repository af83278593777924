"""How metrics are named and listed."""

import pandas as pd
import polars as pl
import pytest

import tpfp
from tests.table import listing

Y, SCORE = [0, 1, 1], [0.2, 0.4, 0.9]


def test_the_manual_lists_the_table():
    assert listing.PAGE.read_text("utf-8") == listing.page_with_the_list()


def test_the_list_is_a_table_of_usable_names():
    table = tpfp.list_metrics()
    assert len(pd.DataFrame(table)) == len(pl.DataFrame(table)) == len({*table["name"]})
    direction = dict(zip(table["name"], table["higher_is_better"], strict=True))
    assert (direction["roc_auc"], direction["log_loss"], direction["fpr"]) == (True, False, False)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("roc_acu", "Did you mean 'roc_auc'"),
        ("ROC_AUC", "Did you mean 'roc_auc'"),
        ("neg_log_loss", "Did you mean 'log_loss'"),
        ("f1_marco", "Did you mean 'f1_macro'"),
        ("f1_score", "Did you mean 'f1'"),
        ("acuracy@3", "Did you mean 'accuracy@3'"),
        ("zzzz", r"no metric 'zzzz'\. list_metrics"),
        ("psi", r"no metric 'psi'\. list_metrics"),
        ("mape", r"no metric 'mape'\. list_metrics"),
        ("acuracy@0", r"no metric 'acuracy@0'\. list_metrics"),
        ("sensitivity", r"Did you mean 'recall'\?"),
        ("z" * 10**6, "no metric"),
        ("fbeta", "needs a number, as in fbeta@2"),
        ("mcc@2", "takes no number"),
        ("mcc_macro", "takes no _macro"),
        ("fbeta@two", "finite number"),
        ("fbeta@nan", "finite number"),
        ("accuracy@0", "at least 1"),
        ("partial_auc@0", "above 0"),
        ("recall_at_fpr@5", "from 0 to 1"),
        ([], "at least one"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_wrong_name_says_what_would_be_right(name, message):
    with pytest.raises(ValueError, match=message):
        tpfp.measure(Y, SCORE, name)


@pytest.mark.parametrize("name", [None, tpfp.f1_score, ["f1", 3], "accuracy@2.5"])
def test_a_name_of_the_wrong_type(name):
    with pytest.raises(TypeError):
        tpfp.measure(Y, SCORE, name)


def test_one_name_gives_a_float_and_any_collection_a_dict():
    assert type(tpfp.measure(Y, SCORE, "recall")) is float
    assert tpfp.measure(Y, SCORE, ["recall", "recall"]) == {"recall": 0.5}
    assert [*tpfp.measure(Y, SCORE, tpfp.list_metrics()["name"][1::-1])] == [
        "average_precision",
        "roc_auc",
    ]
