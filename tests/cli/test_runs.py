"""Runs of a search beside their judgements, as trec_eval takes them."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

TREC = "--truth=qrels", "--no-header", "--id=1", "--id=3", "--query=1", "--label=4", "--score=5"
TREC += ("--json",)
NAMED = "--truth=qrels", "--id=doc", "--query=q", "--json"
MEASURES = {
    "ndcg": "ndcg",
    "ndcg@5": "ndcg_cut_5",
    "mrr": "recip_rank",
    "precision@20": "P_20",
    "recall@20": "recall_20",
    "average_precision": "map",
    "average_precision@5": "map_cut_5",
}
METRICS = [f"--metric={name}" for name in MEASURES]


def judgements():
    """Each of the queries 1 to 12 has a relevant document, and one judged as spam."""
    rng = np.random.default_rng(0)
    rows = [
        (query, f"d{doc}", grade)
        for query in range(1, 13)
        for doc, grade in zip(rng.permutation(40), [2, -2, *rng.integers(3, size=12)], strict=False)
    ]
    return pd.DataFrame(rows, columns=["q", "doc", "label"])


QRELS = judgements()


def retrieved(skill, depth, queries=range(2, 15)):
    """The first query returns nothing, and the last two are not judged."""
    rng = np.random.default_rng(depth)
    rows = pd.DataFrame([(q, f"d{d}") for q in queries for d in range(40)], columns=["q", "doc"])
    grades = rows.merge(QRELS, how="left").label.fillna(0)
    rows["score"] = rng.normal(skill * grades).round(5)
    return rows.sort_values("score", ascending=False).groupby("q").head(depth)


GOOD, BAD = retrieved(3, 10), retrieved(0, 6)


def oracle(run):
    """Each metric's mean over all the judged queries, as from trec_eval -c."""
    pytrec_eval = pytest.importorskip("pytrec_eval")

    def nested(rows, column):
        return {
            str(q): dict(zip(own.doc, own[column], strict=True)) for q, own in rows.groupby("q")
        }

    evaluator = pytrec_eval.RelevanceEvaluator(nested(QRELS, "label"), {*MEASURES.values()})
    by_query = evaluator.evaluate(nested(run, "score")).values()
    return {ours: sum(one[theirs] for one in by_query) / 12 for ours, theirs in MEASURES.items()}


def write_trec(qrels="{} 0 {} {}\n", run="{} Q0 {} 1 {} tag\n"):
    for name, rows, line in [("qrels", QRELS, qrels), ("p", GOOD, run), ("bad", BAD, run)]:
        Path(name).write_bytes("".join(line.format(*row) for row in rows.to_numpy()).encode())


def write_named(qrels=QRELS, run=GOOD):
    qrels.to_csv("qrels", index=False)
    run.to_parquet("p")


def metrics_of(outcome):
    assert "--drop-missing" not in outcome.err
    return outcome.json["models"].popitem()[1]["metrics"]


@pytest.mark.parametrize(
    "lines",
    [
        {},
        {"qrels": "{}\t0\t{}\t{}\r\n", "run": "{}\tQ0\t{}\t1\t{}\ttag\n"},
        {"qrels": "{} 0 {}\t{}\n", "run": "{}\tQ0  {}\t1 {} tag \n"},
        {"qrels": "{:>3}  0  {:6} {:2}  \n", "run": "{:03} Q0 {} 1 {} tag\n"},
    ],
    ids=["spaces", "tabs", "both", "padded"],
)
def test_trecs_files_give_trec_evals_values(lines, tpfp_on, any_batch_size):
    write_trec(**lines)
    outcome = tpfp_on(None, *TREC, *METRICS)
    assert metrics_of(outcome) == pytest.approx(oracle(GOOD))
    assert "left out 2 queries in which no row is judged" in outcome.err
    assert "Nothing was retrieved for 1 query" in outcome.err


@pytest.mark.parametrize("options", [[], ["--drop-missing"]])
def test_the_gate_and_the_comparison_of_runs_of_other_documents(options, tpfp_on):
    write_trec()
    old, new = oracle(GOOD)["recall@20"], oracle(BAD)["recall@20"]
    options = *TREC, "--baseline=p", "--metric=recall@20", *options
    gate = tpfp_on(None, *options, command="check", files=["bad"])
    (check,) = gate.json["checks"]
    assert (gate.code, check["old"], check["new"]) == pytest.approx((1, old, new))
    found = tpfp_on(None, *options, command="compare", files=["bad"]).json
    assert (found["verdict"], found["difference"]) == ("worse", pytest.approx(new - old))


def test_a_run_that_finds_nothing_relevant_fails(tpfp_on):
    write_named(run=GOOD.assign(doc="other " + GOOD.doc))
    GOOD.to_csv("old", index=False)
    outcome = tpfp_on(None, *NAMED, "--baseline=old", command="check")
    assert (outcome.code, outcome.json["checks"][0]["new"]) == (1, 0)
    assert "no row that has a score is judged" in outcome.err


def test_empty_cells_of_runs_joined_in_one_file(tpfp_on):
    runs = GOOD.merge(BAD, how="outer", on=["q", "doc"], suffixes=["_good", "_bad"])
    content = runs.merge(QRELS[QRELS.label >= 0], how="outer").to_csv(index=False)
    options = "--query=q", "--score=score_good", "--score=score_bad", "--metric=ndcg", "--json"
    found = tpfp_on(content, *options, command="compare").json
    assert found["difference"] == pytest.approx(oracle(BAD)["ndcg"] - oracle(GOOD)["ndcg"])


def test_other_metrics_by_query_still_refuse_a_missing_value(tpfp_on):
    content = "q,label,score\n1,0,0.1\n1,1,0.9\n1,1,\n"
    assert "the value is missing" in tpfp_on(content, "--query=q", "--metric=roc_auc").refusal


def test_an_unjudged_row_takes_its_querys_group_and_weight(tpfp_on):
    write_named(qrels=QRELS.assign(half=QRELS.q > 6, w=(QRELS.q > 6) * 2.5))
    expected = oracle(GOOD[GOOD.q > 6])["ndcg"] * 2
    found = tpfp_on(None, *NAMED, "--metric=ndcg", "--by=half").json["models"]["score"]
    assert found["groups"]["True"]["metrics"]["ndcg"] == pytest.approx(expected)
    weighted = metrics_of(tpfp_on(None, *NAMED, "--metric=ndcg", "--weight=w"))
    assert weighted["ndcg"] == pytest.approx(expected)


@pytest.mark.parametrize("labels", [{}, {"label": "hit"}])
def test_judgements_that_list_only_the_relevant(labels, tpfp_on):
    write_named(qrels=QRELS[QRELS.label > 0].assign(**{"label": 1} | labels))
    outcome = tpfp_on(None, *NAMED, "--metric=mrr", *["--positive=hit"] * len(labels))
    assert metrics_of(outcome)["mrr"] == pytest.approx(oracle(GOOD)["mrr"])


def test_whole_scores_stay_exact_beside_a_missed_row(tpfp_on):
    Path("qrels").write_text("q,doc,label\n1,a,1\n1,c,1\n")
    content = f"q,doc,score\n1,a,{2**60}\n1,b,{2**60 + 1}\n"
    assert metrics_of(tpfp_on(content, *NAMED, "--metric=mrr")) == {"mrr": 0.5}


@pytest.mark.parametrize(
    ("files", "options", "message"),
    [
        ({"run": GOOD.assign(q=GOOD.q + 100)}, [], "none of the judged queries has a score"),
        ({"run": pd.concat([GOOD, GOOD[:1]])}, [], "p repeats 1 id"),
        ({"qrels": QRELS.assign(kind=QRELS.doc)}, ["--by=kind"], "no single value of 'kind'"),
        (
            {"qrels": QRELS[:14], "run": GOOD[GOOD.q == 2].drop(columns="q")},
            [],
            "Put the column 'q' in every file",
        ),
    ],
    ids=range(4),
)
def test_what_cannot_be_joined_is_explained(files, options, message, tpfp_on):
    write_named(**files)
    refusal = tpfp_on(None, *NAMED, *options).refusal
    assert message in refusal
    assert "--drop-missing" not in refusal


def test_a_run_without_its_query_is_not_told_to_drop_rows(tpfp_on):
    write_named()
    refusal = tpfp_on(None, "--truth=qrels", "--id=q", "--id=doc", "--metric=recall@10").refusal
    assert "pass --query" in refusal
    assert "--drop-missing" not in refusal


def test_trecs_files_are_told_that_they_have_no_header(tpfp_on):
    write_trec()
    assert "pass --no-header" in tpfp_on(None, "--truth=qrels").refusal
