"""However a file is saved, it gives the clean file's result or a message that says where."""

import bz2
import gzip
import io
import lzma
from csv import QUOTE_MINIMAL, QUOTE_NONE, writer
from decimal import Decimal
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

from tests.cli.forms import (
    LABELS,
    ROWS,
    SCORES,
    TOO_FEW,
    comma,
    csv,
    edited,
    jsonl,
    merged,
    parquet,
    with_line,
    with_row_names,
    xlsx,
    zipped,
)
from tpfp._cli.io import text
from tpfp._cli.io.dataset import Dataset
from tpfp._cli.options import Request

CLEAN = csv()
ZSTD = pa.compress(CLEAN.encode(), "zstd", asbytes=True)
TABS = csv(separator="\t", note="a")
FORMULAS = xlsx(a=[ROWS[0], *([y, f"={x}"] for y, x in ROWS[1:])])
UNSTORED = rb"<f>([^<]*)</f><v ?(/>|></v>)"
CHINESE = csv("否是".__getitem__, header=["标签", "得分"])

SAME = {
    "tabs": csv(separator="\t"),
    "pipes": csv(separator="|"),
    "semicolons": csv(separator=";"),
    "decimal commas": csv(score=comma, separator=";"),
    "quoted decimal commas": csv(score=lambda x: f'"{comma(x)}"'),
    "BOM": CLEAN.encode("utf-8-sig"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "CR CR LF": CLEAN.replace("\n", "\r\r\n"),
    "no final line end": CLEAN.strip(),
    "UTF-16": csv(separator="\t").encode("utf-16"),
    "UTF-16 without a mark": CLEAN.encode("utf-16-be"),
    "UTF-32": CLEAN.encode("utf-32"),
    "GB18030 in another column": csv(note="北京").encode("gb18030"),
    "Windows-1252 in another column": csv(note="café").encode("cp1252"),
    "title rows": "Score, by model\n\n" + CLEAN,
    "a sep line": "sep=;\n" + csv(separator=";"),
    "an empty row": with_line(CLEAN, 6, ""),
    "a row of spaces": with_line(CLEAN, 6, "  "),
    "a row of separators": with_line(CLEAN, 6, " , ") + ",\n",
    "spaces": csv(" {} ".format, "\N{NO-BREAK SPACE}{} ".format, header=["label ", " score"]),
    "spaces round quotes": csv(score=lambda x: f' "{x}" ', note=' "a, b"'),
    "line breaks in a cell": csv(note='"one\n1,0.5,two\n""three"""'),
    "a quote inside a cell": csv(note='5" nail'),
    "an unused name twice": csv(note="a,b").replace("note", "x,x"),
    "TRUE": csv(lambda y: ["FALSE", "TRUE"][y]),
    "mixed spellings": CLEAN.replace("1,0.5", " Yes ,0.5").replace("1,0.7", "1.0,0.7"),
    "-1 and 1": csv(lambda y: f"{2 * y - 1:+}"),
    "numpy.savetxt": csv("{:.18e}".format, "{:.18e}".format),
    "percentages": csv(score=lambda x: f"{Decimal(str(x)) * 100:f}%"),
    "French percentages": csv(score=lambda x: f"{comma(Decimal(str(x)) * 100)} %", separator=";"),
    "full-width digits": CLEAN.replace("0.3", "\uff10\uff0e\uff13"),
    "TSV, a quote never closed": TABS.replace("0.7\ta", '0.7\t"a', 1),
    "TSV, a quote on every row": csv(separator="\t", note='"a'),
    "TSV, quotes rows apart": TABS.replace("5\ta", '5\t"a', 1).replace("07\ta", '07\ta"'),
    "TSV, quotes cells apart": 'a\tb\t' + TABS.replace("\n", '\n"a\tb"\t', 8),
    "TSV, real line breaks": csv(separator="\t", note='"one\n1\t0.5\ttwo\nthree"'),
    "TSV, real line breaks and tabs": csv(separator="\t", note='"one\na\tb\tc"'),
    "R's row names": with_row_names(csv(header=['"label"', '"score"']), ","),
    "R's row names, bare": with_row_names(TABS, "\t", quote=""),
    "R's row names, decimal commas": with_row_names(csv(score=comma, separator=";"), ";"),
    "arrays of one": csv(score="[{}]".format),
    "tensors": csv(score="tensor([[{}]])".format, header=["label", "y_pred"]),
    "NumPy's scalars": csv(score="np.float64({})".format),
    "pred_proba": csv(note="1", header=["label", "pred_proba"]).replace("note", "pred_label"),
    "a score before pred_proba": csv(note="0.1").replace("note", "pred_proba"),
    "an unused list of predictions": jsonl().replace("}", ', "pred": [1]}'),
    "zstd after a skippable frame": b"\x5a\x2a\x4d\x18\x02\0\0\0ab" + ZSTD,
    "xlsx with merged labels": merged([["Title"], *ROWS], "A1:B1", "A3:A4", "A7:A8"),
    "xlsx with a note to the side": xlsx(a=[*ROWS, [None, None, "note"]]),
    "xlsx with formulas": edited(FORMULAS, old=UNSTORED, new=rb"<f>\1</f><v>\1</v>"),
    "xlsx with unused formulas": xlsx(a=[[*row, "=1"] for row in ROWS]),
    "gzip": gzip.compress(CLEAN.encode("utf-16")),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "zstd": ZSTD,
    "zip": zipped(a=CLEAN),
    "JSON Lines": jsonl(),
    "JSON Lines of booleans": gzip.compress(jsonl(bool).encode()),
    "JSON Lines of mixed types": jsonl().replace("0.3", '"0,3"').replace("1.0", "1"),
    "JSON Lines with an empty line": with_line(jsonl(), 6, " "),
    "Parquet": parquet(unused=[[1]] * 8),
    "Parquet, compressed": gzip.compress(parquet()),
    "Parquet of booleans": parquet(label=np.array(LABELS, bool)),
    "Parquet of categories": parquet(label=pa.array(map(str, LABELS)).dictionary_encode()),
    "Parquet of decimals": parquet(score=[Decimal(str(x)) for x in SCORES]),
    "Parquet of text": parquet(score=pa.array(map(str, SCORES), pa.large_string())),
    "xlsx": xlsx(data=ROWS),
    "xlsx with a title and notes": xlsx(notes=[["score"]], data=[["Title"], [], *ROWS, [" "]]),
    "xlsx with some text": xlsx(data=[*ROWS[:-3], ["no", "0,07"], [True, "100%"], [0, 0]]),
}  # fmt: skip

BROKEN = {
    "too few cells": (with_line(CLEAN, 6, "1"), "p, row 6, column 'score': the row has 1 cell"),
    "too many cells": (with_line(CLEAN, 6, "1,0,5"), "p, row 6, column 3: the row has 3 cells"),
    "a closing fence": (f"```\n{CLEAN}```", "the header has 2. It begins with '```'"),
    "a word": (with_line(CLEAN, 6, "1,high"), "row 6, column 'score': 'high' is not a number"),
    "a superscript": (with_line(CLEAN, 6, "1,5²"), "row 6, column 'score': '5²' is not a number"),
    "no score": (with_line(CLEAN, 6, "1,"), "row 6, column 'score': the value is missing"),
    "NaN": (with_line(CLEAN, 6, "1,NaN"), "row 6, column 'score': the value is missing"),
    "no label": (with_line(CLEAN, 6, "NA,0.5"), "row 6, column 'label': the value is missing"),
    "only a note": (with_line(csv(note="a"), 6, ",,a"), "row 6, column 'label': the value is"),
    "a third label": (with_line(CLEAN, 6, "2,0.5"), "row 6, column 'label': with the label '2'"),
    "swapped columns": (csv(header=["score", "label"]), "row 2, column 'label': '0.5' is not a"),
    "a second header": (CLEAN + CLEAN, "row 10, column 'score': 'score' is not a number"),
    "after line breaks": (csv(note='"a\nb"') + "1,x,c\n", "row 18, column 'score'"),
    "an open quote": (with_line(csv(note="a"), 6, '1,0.5,"a'), "row 6: a quote opens here"),
    "an open quote at the end": (CLEAN + '1,"0.5', "row 10: a quote opens here"),
    "two stray quotes": (csv(note='"a'), "row 2: a quote opens here"),
    "1,234": ('label,score\n1,"1,234"\n0,5\n', "row 2, column 'score': '1,234' is ambiguous"),
    "1,234 after points": (CLEAN + '1,"1,234"\n', "row 10, column 'score': '1,234' is ambiguous"),
    "1.234 and semicolons": ("label;score\n1;1.234\n0;5\n", "'1.234' is ambiguous"),
    "two marks": (CLEAN + '1,"0,5"\n', "'0,5' is not a number with the decimal mark '.', as in"),
    "a lost % sign": ("label,score\n1,45\n0,40%\n", "row 2, column 'score': '45' stands among"),
    "a name twice": (csv(note="1").replace("note", "score"), "columns 2 and 3 of the header"),
    "two labels": (csv(note="1").replace("note", "target"), "any of 'label', 'target' may be"),
    "no obvious label": (csv(header=["sick", "score"]), "--label. The columns are 'sick', 'score'"),
    "no obvious score": (csv(header=["label", "risk"]), "Pass --score or --pred"),
    "untold encoding": (csv("éè".__getitem__).encode("cp1252"), "row 2, column 'label': the enc"),
    "an untold header": (CHINESE.encode("gb18030"), "pass --encoding"),
    "only a header": ("label,score\n", "p: there are no rows"),
    "nothing": ("", "p is empty"),
    "cut gzip": (gzip.compress(CLEAN.encode())[:-9], "p: it is damaged or cut short"),
    "cut zstd": (ZSTD[:-3], "p: it is damaged or cut short"),
    "cut UTF-16": (CLEAN.encode("utf-16")[:-1], "p: it is damaged or cut short"),
    "cut Parquet": (parquet()[:-20], "p: it is damaged or cut short"),
    "cut xlsx": (xlsx(data=ROWS)[:-200], "p: it is damaged or cut short"),
    "cut JSON": (jsonl()[:-4], "row 8: JSON Lines needs one whole object a line"),
    "two objects on a line": (jsonl().replace("0.07}\n", "0.07}"), "row 6: JSON Lines needs"),
    "a null line": (with_line(jsonl(), 6, "null"), "row 6: JSON Lines needs"),
    "a JSON array": ('[{"label": 1, "score": 0.5}]', "row 1: JSON Lines needs"),
    "key twice": (jsonl().replace("0.07", '0.07, "score": 1'), "row 6, column 'score': one value"),
    "a JSON list": (jsonl().replace("0.07", "[0.07]"), "row 6, column 'score': one value"),
    "no key": (with_line(jsonl(), 6, '{"label": 1}'), "row 6, column 'score': the value is"),
    "Parquet list": (parquet(score=[[x] for x in SCORES]), "column 'score': a cell must hold one"),
    "a Parquet null": (parquet(label=[*LABELS[:-1], None]), "row 8, column 'label': the value is"),
    "an Excel error": (xlsx(a=[*ROWS, [1, "#DIV/0!"]]), "p, sheet 'a', row 10, column 'score'"),
    "a newer error": (xlsx(a=[*ROWS, ["#SPILL!", 1]]), "row 10, column 'label': the value is"),
    "an error in text": (CLEAN + "1,#CALC!\n", "row 10, column 'score': the value is missing"),
    "a formula alone": (xlsx(a=[*ROWS, ["=1", "=1"]]), "row 10, column 'label': the formula has"),
    "formulas stored as 0": (edited(FORMULAS, old=UNSTORED, new=b"<f>1</f><v>0</v>"), "formula"),
    "merged across": (merged(ROWS, "A3:B3"), "row 3, column 'score': the value is missing"),
    "bare decimal commas": ("id,label,score\n7,1,0,5\n8,0,1,5\n", "row 2, column 4: the row has"),
    "a separator too many": ("id;label;score\n7;1;1;\n8;0;0;\n", "row 2, column 4: the row has"),
    "TSV, an open quote": (TABS + '1\t"0.5\n', "row 10: a quote opens here"),
    "two numbers in brackets": (csv(score="[0.1 {}]".format), "'[0.1 0.5]' is not a number"),
    "a label in brackets": (csv(label="[0.{}]".format), "'[0.1]' is not a class label"),
    "no header": (CLEAN.partition("\n")[2], "If that is a row of data, add a header"),
    "two sheets": (xlsx(a=ROWS, b=ROWS), "the sheets 'a', 'b' all have the columns. Pass --sheet"),
    "two files in a zip": (zipped(a=CLEAN, b=CLEAN), "p is an archive of 'a', 'b'"),
    "xls": (b"\xd0\xcf\x11\xe0\xa1\xb1", "p is an xls"),
}  # fmt: skip


def measured(outcome):
    return outcome.json["rows"], *outcome.json["models"].values()


@pytest.fixture
def clean(tpfp_on):
    return measured(tpfp_on(CLEAN, "--json", "--threshold=0.7"))


@pytest.mark.usefixtures("any_batch_size")
@pytest.mark.parametrize("form", SAME)
def test_every_form_gives_the_clean_result(form, tpfp_on, clean):
    assert measured(tpfp_on(SAME[form], "--json", "--threshold=0.7")) == clean


@pytest.mark.usefixtures("any_batch_size")
@pytest.mark.parametrize("form", BROKEN)
def test_a_broken_file_is_refused_with_its_place(form, tpfp_on):
    content, message = BROKEN[form]
    assert message in tpfp_on(content).refusal


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (CLEAN.upper(), "--label label --score Score"),
        (CHINESE.encode("gb18030"), "--label 标签 --score 得分 --positive 是"),
        (csv(["sain", "décès"].__getitem__).encode("cp1252"), "--positive Décès"),
        (
            csv(["bénin", "malin"].__getitem__).encode("cp1252"),
            "--positive malin --encoding cp1252",
        ),
        (csv(["1", "2.0"].__getitem__), "--positive 2"),
        (xlsx(a=ROWS[:3], b=ROWS), "--sheet B"),
        (parquet(**{"score.v2": SCORES, "score": LABELS}), "--score score.v2"),
        (with_line(CLEAN, 4, "1,n/a") + ",0.5\n", "--drop-missing"),
    ],
    ids=lambda value: value if isinstance(value, str) and "--" in value else "",
)
def test_options_settle_what_the_file_does_not(content, options, tpfp_on, clean):
    assert measured(tpfp_on(content, "--json", "--threshold=0.7", *options.split())) == clean


@pytest.mark.parametrize(
    ("cell", "options", "value"),
    [
        ("1,234", ["--decimal=."], 1234),
        ("1,234", ["--decimal=,"], 1.234),
        ("1.234", [], 1.234),
        ("1,234.5", [], 1234.5),
        ("1.234.567", [], 1234567),
        ("+1\N{NO-BREAK SPACE}234,5", [], 1234.5),
        ("\N{MINUS SIGN}2", [], -2),
        ("1.1%", [], 0.011),
    ],
)
def test_a_number_is_read_as_meant(cell, options, value, tpfp_on):
    (model,) = tpfp_on(f'label,score\n1,"{cell}"\n', "--json", *options).json["models"].values()
    assert model["best"]["threshold"] == value


@pytest.mark.usefixtures("any_batch_size")
@pytest.mark.parametrize("base", [2**53, 2**63, 10**30])
@pytest.mark.parametrize("lowest", [3, 0.5])
@pytest.mark.parametrize("form", ["{y},{x}\n", '{{"label": {y}, "score": {x}}}\n'])
def test_big_integers_are_not_rounded(base, lowest, form, tpfp_on):
    rows = [*[(0, lowest)] * 4, (0, base), (1, base + 1)]
    content = "label,score\n" * (form[1] == "y") + "".join(form.format(y=y, x=x) for y, x in rows)
    for options in ([], ["--label=label", "--by=label"]):
        model = tpfp_on(content, "--json", f"--threshold={base + 1}", *options).json["models"][
            "score"
        ]
        assert (model["roc_auc"], model["fp"], model["best"]["threshold"]) == (1, 0, base + 1)


def test_a_fraction_after_a_million_integers_is_kept(tpfp_on):
    model = tpfp_on("label,score\n" + "0,1\n" * 1_000_000 + "1,1.5\n", "--json").json["models"][
        "score"
    ]
    assert (model["negatives"], model["roc_auc"], model["best"]["threshold"]) == (1_000_000, 1, 1.5)


def test_rows_keep_their_numbers_across_blocks(tpfp_on, monkeypatch):
    monkeypatch.setattr(text, "BLOCK_SIZE", 50)
    assert (
        "row 202, column 'score'" in tpfp_on("label,score\r\n" + "1,0.25\r\n" * 200 + "0,x").refusal
    )


def test_the_line_limit_is_exact(tpfp_on, monkeypatch):
    monkeypatch.setattr(text, "BLOCK_SIZE", 30)
    monkeypatch.setattr(text, "LINE_LIMIT", 100)
    assert tpfp_on(CLEAN + "1,0.5".ljust(100) + "\n", "--json").json["rows"] == 9
    assert (
        "p, row 10: the line is over the limit of 100"
        in tpfp_on(CLEAN + "1,0.5".ljust(101)).refusal
    )


def test_whatever_is_left_out_is_said(tpfp_on):
    content = "Title\n" + csv(note="1") + "\n1,,1\n0,,0\n"
    outcome = tpfp_on(content, "--json", "--drop-missing", "--weight=note")
    assert (outcome.json["rows"], outcome.json["dropped_rows"]) == (8, 2)
    assert outcome.err.splitlines() == [
        "tpfp: p: took row 2 as the header and left out what is above it.",
        "tpfp: p: left out 1 row with nothing in any cell.",
        "tpfp: p: left out 1 row of weight zero.",
        "tpfp: p: left out 1 row with no value in 'score'.",
        TOO_FEW.strip(),
    ]


def test_files_add_up_whatever_their_format_and_column_order(tpfp_on, clean):
    Path("a").write_text("Score;x;LABEL\n" + "".join(f"{comma(x)};;{y}\n" for y, x in ROWS[1:4]))
    Path("b").write_bytes(parquet(label=LABELS[3:], score=SCORES[3:]))
    assert measured(tpfp_on(None, "--json", "--threshold=0.7", files=["a", "b"])) == clean


@pytest.mark.usefixtures("any_batch_size")
@pytest.mark.parametrize("quoting", [QUOTE_NONE, QUOTE_MINIMAL])
@pytest.mark.parametrize("seed", range(10))
def test_no_row_of_a_tsv_is_lost_to_quotes(seed, quoting, tpfp_on, clean):
    rng = np.random.default_rng(seed)
    pieces = ['"', '"', "a", " ", *"\n" * (quoting == QUOTE_MINIMAL)]
    texts = ["".join(rng.choice(pieces, rng.integers(4))) for _ in range(16)]
    rows = [[texts.pop(), *row, texts.pop()] for row in ROWS[1:]]
    saved, quote = io.StringIO(), '"' if quoting == QUOTE_MINIMAL else None
    writer(saved, delimiter="\t", quoting=quoting, quotechar=quote).writerows(
        [["before", *ROWS[0], "after"], *rows]
    )
    assert measured(tpfp_on(saved.getvalue(), "--json", "--threshold=0.7")) == clean


def test_a_merged_group_covers_its_rows_and_no_more(tpfp_on):
    rows = [[*row, name] for row, name in zip(ROWS, "gaaabbbcd", strict=True)]
    groups = tpfp_on(merged(rows, "C2:C4", "C5:C7"), "--json", "--by=g").json["models"]["score"]
    assert [group["rows"] for group in groups["groups"].values()] == [3, 3, 1, 1]
    rows[4][2] = None
    assert "row 5, column 'g': the value is" in tpfp_on(merged(rows, "C2:C4"), "--by=g").refusal


@pytest.mark.parametrize(("line", "found"), [(1000, True), (1001, False)])
def test_json_keys_come_from_a_thousand_lines_however_long(line, found, tpfp_on, monkeypatch):
    monkeypatch.setattr(text, "BLOCK_SIZE", 500)
    content = '{"label": 0}\n' * (line - 1) + jsonl()
    outcome = tpfp_on(content, "--json", "--score=score", "--drop-missing")
    assert outcome.json["rows"] == 8 if found else "no column 'score'" in outcome.refusal


def test_a_file_that_only_begins_empty_is_not_called_empty(tpfp_on):
    assert "as far as a header is looked for" in tpfp_on("\n" * text.BLOCK_SIZE + CLEAN).refusal


def test_a_second_pass_gives_the_same_batches(tmp_path):
    (path := tmp_path / "p").write_text("label,y_pred\nyes,0.9\nno,\nno,0.2\n")
    dataset = Dataset(Request((str(path),), drop_missing=True))
    for _ in range(2):
        (batch,) = dataset.pages()
        dataset.finish()
        assert (batch.labels.tolist(), batch.scores["y_pred"].tolist()) == ([0, 1], [0.9, 0.2])
        assert (dataset.rows, dataset.dropped_rows) == (2, 1)
