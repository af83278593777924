"""--html and --markdown say what the text says, and names stay text in both."""

import os
import re
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from tests.cli.forms import csv
from tests.cli.pages import BOTH, CHECK, COMMANDS, KEY, MODEL, NAMES, TABLE, Markup
from tpfp._cli import page
from tpfp._cli.markdown import as_markdown
from tpfp._cli.render import CommandResult, DisplayTable, Heading

RENDERER = MarkdownIt("commonmark").enable(["table", "strikethrough"])


@pytest.fixture
def written(tpfp_on):
    TABLE.to_parquet("p.parquet")

    def run(command, *options):
        outcome = tpfp_on(None, *options, "--html=h", "--markdown=m", command=command, files=())
        assert outcome.code in (0, 1), outcome.err
        return outcome, Markup.of("h"), Markup(RENDERER.render(Path("m").read_text("utf-8")))

    return run


@pytest.mark.parametrize("name", [name for name in COMMANDS if name != "slices"])
def test_every_format_has_the_same_rows_and_no_markup_from_the_data(name, written):
    outcome, html, markdown = written(*COMMANDS[name])
    lines = [line for line in outcome.out.splitlines() if re.match(r"  .*\S  +\S", line)]
    expected = [re.split("  +", line.strip()) for line in lines]
    assert len(expected) > 3
    for markup in (html, markdown):
        rows = [[*filter(None, row)] for row in markup.rows]
        assert [row for row in expected if row not in rows] == []
        assert not markup.tags & {"b", "i", "em", "a", "script"}
    assert not markdown.addresses
    assert all(address.startswith("data:") for address in html.addresses)
    assert html.pictures


@pytest.mark.parametrize("name", ["report", "classes", "check"])
def test_names_are_text_in_the_pictures(name, written):
    drawn = " ".join(text for picture in written(*COMMANDS[name])[1].pictures for text in picture)
    assert [one for one in NAMES[:-1] if one[:7] not in drawn or one[-7:] not in drawn] == []


def test_a_leaderboard_names_every_model(written):
    assert {"old", MODEL, "third"} <= {*written(*COMMANDS["leaderboard"])[1].pictures[0]}


@pytest.mark.parametrize(
    ("arguments", "status", "headline"),
    [
        (COMMANDS["check"], "FAILED", f"The new model is worse in {KEY}={NAMES[0]}"),
        ([*CHECK, *BOTH], "FAILED", "The new model is worse overall"),
        ([*CHECK, *BOTH[::-1]], "passed", "No loss was found"),
        ([*CHECK, *BOTH, "--margin=0.5"], "passed", "No loss beyond the margin was found"),
        (
            [*CHECK, "--score=old", "--by=label", "--label=label"],
            "passed, with 2 checks untested",
            "No loss was found where it could be tested",
        ),
        (
            COMMANDS["track"],
            "FAILED",
            f"The model has been worse since 2026-02-10, in {KEY}={NAMES[0]}",
        ),
        (COMMANDS["compare"], "worse", f"'{MODEL}' is worse than 'old'."),
        (
            ["report", "p.parquet", *BOTH, "--require=roc_auc>0.9"],
            "FAILED",
            "1 of 2 requirements failed",
        ),
    ],
    ids=range(8),
)
def test_the_verdict_comes_first(arguments, status, headline, written):
    _, html, markdown = written(*arguments)
    assert markdown.text("h3") == f"tpfp {arguments[0]}: {status}"
    assert html.text("body").split("\n")[2:4] == [f"tpfp {arguments[0]} {status}", headline]


def test_the_page_ends_with_what_was_read_and_how(written):
    footer = written(*COMMANDS["report"], "--metric=brier")[1].text("footer")
    said = "Predictions: p.parquet", "12,000 rows", "brier: The mean squared", "Lower is better"
    assert [one for one in (*said, "--by=day --metric=brier") if one not in footer] == []


def test_warnings_reach_the_reader(tpfp_on):
    for content, warns in ((csv(), True), (TABLE.assign(score=TABLE.old).to_csv(), False)):
        tpfp_on(content, "--html=h", "--markdown=m")
        for text in (Markup.of("h").text("main"), Path("m").read_text()):
            assert ("not to be trusted" in text) == warns


def test_dates_are_all_there_and_in_order(written):
    outcome, html, _ = written(*COMMANDS["report"])
    days = [row[0] for row in html.rows if row[0].startswith("2026")]
    assert (days, "largest 50 of 60" in outcome.out) == (sorted({*TABLE.day}), True)
    drawn = [text for text in html.pictures[-1] if text.startswith("2026")]
    assert (drawn[0], drawn[-1], drawn) == (days[0], days[-1], sorted(drawn))


def test_a_table_past_the_limit_says_so(written, monkeypatch):
    monkeypatch.setattr(page, "_MOST_FOLDED", 1500)
    _, html, _ = written(*COMMANDS["slices"])
    assert sum(row[1] == "roc_auc" for row in html.rows) == 1520
    assert "This page has 1,520 of the 3,007 rows" in html.text("main")
    assert len(Path("m").read_text()) < 65_536


@pytest.mark.parametrize("option", ["--html", "--markdown"])
def test_a_page_never_replaces_the_rows(option, tpfp_on):
    assert "p is named twice" in tpfp_on(csv(), f"{option}=p").refusal
    assert (Path("p").read_text(), os.listdir()) == (csv(), ["p"])


@pytest.mark.parametrize(
    "text",
    [
        *("# a", "- a", "+ a", "1. a", "2) a", "> a", "---", "___", "/close", "```", "~~a~~ b"),
        *("_a_ b_", "a *b c* d", "a\\", "\\* a", "![a](b)", "[a]: b", "&amp; &", "<!-- a", "a | b"),
    ],
)
def test_any_text_is_itself_in_markdown(text):
    table = DisplayTable([[text, "x"], [text, text]], title=text)
    result = CommandResult({}, body=[[Heading(text), text, table]])
    markup = Markup(RENDERER.render(as_markdown(result, "t")))
    assert markup.rows == [[text, "x"], [text, text]]
    assert (markup.text("h4"), markup.text("p")) == (text, text * 2)


@pytest.mark.parametrize(
    "word", ["@all", "#1", "!1", "%v1", ":x:", "www.a.bc", "http://a.bc", "a@b.cd", "$x$", "/close"]
)
def test_markdown_wakes_nothing_on_a_forge(word):
    assert word not in as_markdown(CommandResult({}, conclusion=[word]), "t")
