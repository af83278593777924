"""The truth in one file, and the predictions in another."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

rng = np.random.default_rng(0)
ROWS = 40
Y, SITE = rng.integers(2, size=ROWS), rng.choice(["a", "b"], ROWS)
SCORE = (rng.random(ROWS) + 0.3 * Y).round(3)
NUMBERS = np.arange(ROWS) * 50_000
TRUTH = pd.DataFrame({"id": [f"r{i}" for i in range(ROWS)], "label": Y, "site": SITE})
GUESSES = pd.DataFrame({"id": TRUTH.id, "score": SCORE}).sample(frac=1, random_state=0)


@pytest.fixture
def report(tpfp_on):
    def run(*options, truth=TRUTH, guesses=GUESSES, ids=("--id=id",)):
        truth.to_parquet("t")
        return tpfp_on(guesses.to_csv(index=False), "--truth=t", "--json", *ids, *options)

    return run


def assert_auc(outcome, kept=slice(None)):
    found = outcome.json["models"].popitem()[1]["roc_auc"]
    assert found == pytest.approx(roc_auc_score(Y[kept], SCORE[kept]))


def test_matched_files_give_the_report_of_one(report, tpfp_on, any_batch_size):
    weights = rng.integers(3, size=ROWS)
    options = "--by=site", "--weight=w", "--metric=f1", "--threshold=0.6"
    one = TRUTH.assign(score=SCORE, w=weights).to_csv(index=False)
    expected = tpfp_on(one, "--json", *options).json
    assert report(*options, guesses=GUESSES.assign(w=weights[GUESSES.index])).json == expected


@pytest.mark.parametrize(
    ("stored", "written", "respelt"),
    [
        (NUMBERS, "{}", False),
        (NUMBERS.astype(float), " {} ", False),
        (NUMBERS + 2**62, "{}", False),
        (NUMBERS, "{:09}", True),
        (NUMBERS, "{}.0", True),
        (-NUMBERS - 1, "{},00", True),
        (NUMBERS, "{:.3e}", True),
    ],
    ids=["integers", "floats", "huge", "zeros", "7.0", "decimal comma", "exponent"],
)
def test_ids_as_programs_spell_them(stored, written, respelt, report):
    spelt = [written.format(int(number)) for number in stored[GUESSES.index]]
    outcome = report(truth=TRUTH.assign(id=stored), guesses=GUESSES.assign(id=spelt))
    assert_auc(outcome)
    assert ("matched them as numbers" in outcome.err, bool(outcome.err)) == (respelt, respelt)


def test_ids_that_differ_only_in_zeros_stay_apart(report):
    ids = np.array(["0" * count + "7" for count in range(ROWS)])
    truth, guesses = TRUTH.assign(id=ids), GUESSES.assign(id=ids[GUESSES.index])
    assert_auc(report(truth=truth, guesses=guesses))
    assert "lacks 1 id" in report(truth=truth, guesses=guesses[1:]).refusal


def test_several_columns_identify_a_row(report):
    user, item = np.divmod(np.arange(ROWS), 5)
    tables = {
        "truth": TRUTH.assign(id=user, item=item),
        "guesses": GUESSES.assign(id=user[GUESSES.index], item=item[GUESSES.index]),
    }
    assert "t repeats 8 ids" in report(**tables).refusal
    assert_auc(report("--id=item", **tables))


@pytest.mark.parametrize(
    ("guesses", "message"),
    [
        (GUESSES.drop([7, 9]), "p lacks 2 ids of the other files. The first is 'r7', at t, row 8"),
        (GUESSES.replace("r7", "x"), "t lacks 1 id of the other files. The first is 'x', at p"),
        (GUESSES.loc[[*range(ROWS), 7]], "p repeats 1 id. The first is 'r7', at p, row 9"),
        (GUESSES.sort_index().replace("r7", ""), "p, row 9, column 'id': the id is missing"),
        (GUESSES.assign(id=range(ROWS)), "None is shared"),
        (GUESSES.rename(columns={"id": "key"}), "p: there is no column 'id'"),
        (
            GUESSES.join(TRUTH.label.where(TRUTH.id != "r7", 1 - TRUTH.label)),
            "the label differs between the files in 1 row, first for the id 'r7': t, row 8",
        ),
        (GUESSES.sort_index().replace(SCORE[3], None), "p, row 5, column 'score': the value is"),
    ],
    ids=range(8),
)
def test_rows_that_do_not_match_are_named(guesses, message, report):
    assert message in report(guesses=guesses).refusal


def test_drop_missing_leaves_out_what_is_not_whole(report):
    guesses = GUESSES.drop(7).replace({"r8": "", "r9": "x", SCORE[3]: None})
    outcome = report("--drop-missing", guesses=guesses)
    assert_auc(outcome, ~np.isin(np.arange(ROWS), [3, 7, 8, 9]))
    assert (outcome.json["dropped_rows"], len(outcome.err.splitlines())) == (6, 4)


def test_a_submission_may_use_the_truths_name(report):
    truth, guesses = TRUTH.rename(columns={"label": "y"}), GUESSES.rename(columns={"score": "y"})
    assert "Pass --score or --pred" in report(truth=truth, guesses=guesses).refusal
    assert_auc(report("--score=y", truth=truth, guesses=guesses))
    assert_auc(report("--score=y", "--label=y", truth=truth, guesses=guesses))


def test_the_truths_groups_count_where_the_files_differ(report):
    outcome = report("--by=site", guesses=GUESSES.assign(site="a"))
    assert outcome.json == report("--by=site").json
    assert f"'site' differs between the files in {sum(SITE == 'b')} rows" in outcome.err
    assert "no file has a column 'land'. t has 'id', 'label'" in report("--by=land").refusal


def test_without_ids_only_labels_can_vouch_for_the_order(report):
    labelled = GUESSES.join(TRUTH.label.map({0: "no", 1: "yes"}))
    assert_auc(report(guesses=labelled.sort_index(), ids=()))
    for guesses in (GUESSES.sort_index(), labelled, labelled.sort_index()[1:]):
        assert "Pass --id" in report(guesses=guesses, ids=()).refusal


def test_neither_file_has_a_header(tpfp_on):
    Path("t").write_text(TRUTH.to_csv(index=False, header=False))
    guesses = GUESSES.assign(other=0.5)[["id", "other", "score"]].to_csv(index=False, header=False)
    options = "--truth=t --no-header --id=1 --label=2 --score=3 --json"
    assert_auc(tpfp_on(guesses, *options.split()))
