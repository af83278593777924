"""A report on more rows than are held, against the same report on held rows."""

import io
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

from tpfp._cli import figures, summaries
from tpfp._cli.io import files, reader
from tpfp._cli.json_text import Records, as_json
from tpfp._table import ranking

OF_ORDER = [entry.name for entry in ranking.ENTRIES]


def table_of(n=900, prevalence=0.15):
    rng = np.random.default_rng(0)
    y = rng.random(n) < prevalence
    score = 1 / (1 + np.exp(1.5 - 1.5 * y - rng.standard_normal(n)))
    score[::3] = score[::3].round(1).clip(0.05, 0.95)
    animal = rng.choice(["cat", "dog", "eel"], n)
    columns = {"label": y.view(np.int8), "score": score, "other": rng.random(n).astype("f")}
    columns |= {"word": np.where(y, "spam", "ham"), "odds": np.log(score / (1 - score))}
    columns |= {"animal": animal, "guess": np.where(rng.random(n) < 0.6, animal, "dog")}
    columns |= {"site": rng.choice([*"abc"], n), "user": rng.geometric(0.1, n)}
    holes = pa.array(np.where(y, 1.0, 4.0) * (rng.random(n) < 0.9), mask=rng.random(n) < 0.05)
    return pa.table(
        columns | {"w": np.where(y, 0.5, 7.0), "holes": holes, "rank": (9 * score) // 1}
    )


def metrics(*names):
    return [part for name in names for part in ("--metric", name)]


def leaves(value, path=()):
    if not isinstance(value, dict):
        return {path: value}
    return {k: v for key, item in value.items() for k, v in leaves(item, (*path, key)).items()}


@pytest.fixture
def both_ways(tpfp_on, monkeypatch):
    """Return the outcomes from held rows and from passes, and how often the second read a file."""
    monkeypatch.setattr(files, "PARQUET_PAGE_ROWS", 70)

    def run(table, *options, paths=("p",)):
        if table is not None:
            pq.write_table(table, "p")
        held = tpfp_on(None, "--json", *options, files=paths)
        opened, open_source = [], reader.open_source
        with monkeypatch.context() as patch:
            patch.setattr(summaries, "HELD_ROWS", 200)
            patch.setattr(summaries, "HELD_ROWS_FOR_INTERVALS", 200)
            patch.setattr(reader, "open_source", lambda *it: opened.append(it) or open_source(*it))
            return held, tpfp_on(None, "--json", *options, files=paths), len(opened)

    return run


def assert_alike(held, streamed, exact=(), drawn=False):
    """The keys in `exact` have the same bits, and `drawn` intervals are left out."""
    wanted, found = leaves(held.json), leaves(streamed.json)
    assert [*found] == [*wanted]
    for path, value in wanted.items():
        is_interval = "intervals" in path or path[-1].endswith(("_low", "_high"))
        if type(value) is not float or (path[-1] in exact and not is_interval):
            assert (drawn and is_interval) or found[path] == value, path
        elif not (drawn and is_interval):
            assert found[path] == pytest.approx(value, rel=1e-10, abs=1e-12), path

    def messages(outcome):  # groups that are warned of come in another order
        return sorted(line.partition(" groups [")[0] for line in outcome.err.splitlines())

    assert drawn or messages(streamed) == messages(held)


GUESSES = "--label", "animal", "--pred", "guess"
CASES = {
    "plain": ([], 2),
    "groups": (["--by", "site", "--by", "user", "--beta", "2", "--threshold", "0.3"], 2),
    "two models": (["--score", "score", "--score", "other", "--by", "site"], 2),
    "weights": (["--weight", "w", "--by", "user", *metrics("log_loss", "roc_auc", "recall")], 2),
    "rows left out": (["--weight", "holes", "--drop-missing", "--by", "user"], 2),
    "metrics": (["--by", "user", *metrics("average_precision", "brier", "f1", "roc_auc")], 2),
    "logits": (["--score", "odds", "--logits", *metrics("log_loss", "accuracy")], 2),
    "words": (["--label", "word", "--positive", "ham", *metrics("f1_per_class", "gini")], 2),
    "ties": (["--score", "rank", "--threshold", "4", "--by", "site", *metrics("mcc")], 2),
    "numbers": (["--label", "other", "--by", "site", *metrics("mae", "mean")], 2),
    "predictions": ([*GUESSES, "--by", "site"], 1),
    "classes": (
        [
            *GUESSES,
            "--by",
            "user",
            "--exclude-class",
            "eel",
            *metrics("f1_macro", "recall_per_class"),
        ],
        1,
    ),
    "rules": (["--require", "f1/1_low>=0.9", "--require", "best.f1>0.1"], 2),
    "clusters": (["--cluster", "user"], 1),
}
EXACT = {*OF_ORDER, "threshold", "f1", "fbeta", "precision", "recall", "accuracy", "mcc"}


@pytest.mark.parametrize(("options", "passes"), CASES.values(), ids=CASES)
def test_passes_give_the_report_of_held_rows(both_ways, options, passes):
    held, streamed, opened = both_ways(table_of(), *options)
    assert_alike(held, streamed, () if "--weight" in options else EXACT)
    assert (streamed.code, opened) == (held.code, passes)


def test_every_metric_of_the_order_has_the_same_bits(both_ways, monkeypatch):
    monkeypatch.setattr("tpfp._inference.options._MOST_RESAMPLES", 30)
    options = metrics(*OF_ORDER, "miscalibration", "ece", "rmse")
    held, streamed, _ = both_ways(table_of(), "--by", "site", *options)
    assert_alike(held, streamed, EXACT, drawn=True)
    model = streamed.json["models"]["score"]
    for name, ends in model["intervals"].items():
        assert ends["low"] <= model["metrics"][name] <= ends["high"] > ends["low"]


@pytest.mark.parametrize(("prevalence", "threshold"), [(0.15, "0.5"), (0, "3"), (0, "1e30")])
def test_many_held_rows_are_counted_against_their_positives(
    tpfp_on, monkeypatch, prevalence, threshold
):
    pq.write_table(table_of(prevalence=prevalence), "p")
    options = "--json", "--score=score", "--score=other", "--score=user", "--threshold", threshold
    whole_table = tpfp_on(None, *options)
    monkeypatch.setattr(summaries, "_MANY_ROWS", 0)
    monkeypatch.setattr(summaries.tpfp, "Accumulator", None)
    assert_alike(whole_table, tpfp_on(None, *options), EXACT)


@pytest.mark.parametrize(
    ("key", "options"),
    [
        ("label", ["--by", "site", *metrics("log_loss", "f1_per_class")]),
        ("word", ["--label", "word", "--positive", "spam", *metrics("recall/spam")]),
        ("animal", [*GUESSES, "--exclude-class", "eel"]),
    ],
)
def test_a_class_may_come_late(both_ways, key, options):
    held, streamed, _ = both_ways(table_of().sort_by(key), *options, *metrics("f1_macro"))
    assert_alike(held, streamed, EXACT)


def test_files_may_differ_in_format_and_dtype(both_ways):
    table = table_of()
    pyarrow.csv.write_csv(table[:400], "a.csv")
    rest = table[400:]
    pq.write_table(rest.set_column(1, "score", rest["score"].cast("float32", safe=False)), "b.pq")
    held, streamed, opened = both_ways(None, "--by", "user", paths=["b.pq", "a.csv"])
    assert_alike(held, streamed, EXACT)
    assert opened == 4


@pytest.mark.parametrize("options", [[], ["--by", "site", "--weight", "w", *metrics("brier")]])
def test_too_many_positives_are_no_refusal(both_ways, monkeypatch, options):
    monkeypatch.setattr(summaries, "MAX_PIVOTS", 100)
    held, streamed, _ = both_ways(table_of(prevalence=0.5), *options)
    assert streamed == held


def test_weights_too_small_to_square_are_no_refusal(both_ways):
    table = table_of()
    table = table.append_column("tiny", pa.array(table["w"].to_numpy() * 1e-200))
    held, streamed, _ = both_ways(table, "--weight", "tiny")
    assert streamed == held


@pytest.mark.parametrize(
    "options",
    [
        ["--score", "odds", *metrics("log_loss")],
        ["--weight", "holes"],
        ["--positive", "7"],
        [*GUESSES, *metrics("f1")],
        [*GUESSES, "--exclude-class", "x", *metrics("f1_macro")],
    ],
)
def test_refusals_are_the_same(both_ways, options):
    held, streamed, _ = both_ways(table_of(), *options)
    assert streamed.refusal.split()[-4:] == held.refusal.split()[-4:]


@pytest.mark.parametrize("keeps_its_stamp", [False, True])
def test_a_file_that_changes_is_an_error(tpfp_on, monkeypatch, keeps_its_stamp):
    path, finish = Path("p"), summaries.FromPasses._finish
    path.write_text("label,score\n" + "1,0.75\n0,0.25\n0,0.5\n" * 50)
    before = path.stat()

    def change_and_finish(*arguments):
        path.write_text(path.read_text().replace("0,0.25", "0,0.95", 1))
        os.utime(path, ns=(0, before.st_mtime_ns + (not keeps_its_stamp)))
        return finish(*arguments)

    monkeypatch.setattr(summaries, "HELD_ROWS", 20)
    monkeypatch.setattr(summaries.FromPasses, "_finish", change_and_finish)
    assert " changed " in tpfp_on(None).refusal


@pytest.mark.parametrize("options", [[], ["--by", "site", *metrics("brier")]])
def test_a_pipe_is_read_once(tpfp_on, options):
    pyarrow.csv.write_csv(table_of(), text := io.BytesIO())
    script = (
        "from tpfp._cli import summaries as s; s.HELD_ROWS = s.HELD_ROWS_FOR_INTERVALS = 9;"
        "from tpfp.__main__ import main; main()"
    )
    command = [sys.executable, "-c", script, "report", "-", "--json", *options]
    piped = subprocess.run(command, input=text.getvalue(), capture_output=True, check=True)
    assert json.loads(piped.stdout) == tpfp_on(text.getvalue(), "--json", *options).json


def test_the_calibration_is_not_drawn_from_the_gaps(both_ways, monkeypatch):
    drawn = []
    monkeypatch.setattr(figures.plot, "calibration", lambda counts, ax: drawn.append(counts))
    both_ways(table_of(prevalence=0.01), "--plot", "p.svg")
    held, streamed = (counts["score"].calibration().to_dict() for counts in drawn)
    np.testing.assert_equal(streamed, held)


def test_records_are_written_as_dicts_would_be():
    numbers = np.array([1, 0.1, -0.0, np.nan, -np.inf, 1e10, 9e9, 1e-7, 1 / 3, 5e-324, 1e300])
    names = ['"\n%s', "é😀", "", *map(str, range(8))]
    table = Records(names, {"rows": np.arange(11), "a": {'b"': numbers, "c": {"d": -numbers}}})
    text = as_json({"x": [np.nan], "table": table, "deeper": {"table": table}})
    wanted = as_json({"x": [None], "table": dict(table), "deeper": {"table": dict(table)}})
    assert repr(json.loads(text)) == repr(json.loads(wanted))
    assert [line.rpartition(": ")[0] for line in text.splitlines()] == [
        line.rpartition(": ")[0] for line in wanted.splitlines()
    ]
