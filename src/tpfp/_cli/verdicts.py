"""The result of `tpfp check` as plain text, Markdown and JUnit XML. Names stay text in each."""

import re
from collections.abc import Callable, Sequence
from typing import Any
from xml.etree import ElementTree

from tpfp._cli.gate import respelt
from tpfp._cli.layout import source
from tpfp._cli.messages import counted, printable, shortened
from tpfp._cli.text_tables import figure, joined, p_figure, span, table
from tpfp._inference.gate import Gate

Check = dict[str, Any]
_MOST_LISTED = 100  # so that the Markdown fits in a pull request's comment
_TITLES = "Verdict", "Metric", "Slice", "Old", "New", "Change", "95% interval", "p-value"
_TEXT_COLUMNS = 3
_PLAIN_NAME = re.compile(r"(?!.*www\.)[^\W_]+([ ._-][^\W_]+)*", re.IGNORECASE)


def as_text(result: dict[str, Any], gate: Gate) -> str:
    checks = result["checks"]
    about = [*source(result), f"Old: {result['old']}", f"New: {result['new']}"]
    lines = table([_TITLES, *(_cells(one, _shown) for one in checks[:_MOST_LISTED])], _TEXT_COLUMNS)
    return joined([about, lines, [*_notes(result), conclusion(gate)]])


def conclusion(gate: Gate) -> str:
    return respelt(gate, _shown).summary


def as_markdown(result: dict[str, Any], gate: Gate) -> str:
    listed = result["checks"][:_MOST_LISTED]
    failed, others = ([one for one in listed if one["passed"] == side] for side in (False, True))
    parts = [
        f"### tpfp check: {'passed' if result['passed'] else 'FAILED'}",
        respelt(gate, _in_markdown).summary,
        *_markdown_table(failed),
    ]
    if others:
        title = f"{counted(len(others), 'check')} that did not fail"
        parts += [f"<details><summary>{title}</summary>", *_markdown_table(others), "</details>"]
    return "\n\n".join([*parts, " ".join([f"{counted(result['rows'], 'row')}.", *_notes(result)])])


def as_junit(result: dict[str, Any]) -> bytes:
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(root, "testsuite", name="tpfp check")
    for one in result["checks"]:
        where = _slice(one, printable)
        name = f"{one['metric']} {'in ' * bool(one['slice'])}{where}"
        case = ElementTree.SubElement(suite, "testcase", classname="tpfp.check", name=name)
        verdict, _, _, old, new, change, interval, p_value = _cells(one, printable)
        message = f"{verdict}: from {old} to {new}, a change of {change} ({interval}), p {p_value}"
        ElementTree.SubElement(case, "system-out").text = message
        if not one["passed"] or one["verdict"] == "undefined":
            outcome = "skipped" if one["passed"] else "failure"
            case.insert(0, ElementTree.Element(outcome, message=message))
    totals = {"tests": "testcase", "failures": "*/failure", "skipped": "*/skipped"}
    for element in (root, suite):
        element.attrib |= {key: str(len(suite.findall(path))) for key, path in totals.items()}
        element.set("errors", "0")
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, "utf-8", xml_declaration=True))


def _cells(one: Check, spell: Callable[[str], str]) -> list[str]:
    verdict = one["verdict"] if one["passed"] else one["verdict"].upper()
    if verdict == "unclear" and one["possible_loss"] > 0:
        verdict += f", may lose {one['possible_loss']:.2g}"
    numbers = [
        figure(one["old"]),
        figure(one["new"]),
        figure(one["difference"], "+.4f"),
        span(one["low"], one["high"], "+.4f"),
        p_figure(one["p_value"]),
    ]
    return [verdict, one["metric"], _slice(one, spell), *numbers]


def _slice(one: Check, spell: Callable[[str], str]) -> str:
    return "=".join(map(spell, *one["slice"].items())) if one["slice"] else "overall"


def _notes(result: dict[str, Any]) -> list[str]:
    count, margin = len(result["checks"]), result["margin"]
    loss = f"a loss greater than {margin:g}" if margin else "a loss"
    notes = [f"A p-value is for {loss}, after Holm's correction over {counted(count, 'check')}."]
    if count > _MOST_LISTED:
        notes.append(f"These are the first {_MOST_LISTED}; --json and --junit have all.")
    return notes


def _markdown_table(checks: Sequence[Check]) -> list[str]:
    rule = [*["---"] * _TEXT_COLUMNS, *["--:"] * (len(_TITLES) - _TEXT_COLUMNS)]
    rows = _TITLES, rule, *(_cells(one, _in_markdown) for one in checks)
    return ["\n".join(f"| {' | '.join(row)} |" for row in rows)] if checks else []


def _shown(name: str) -> str:
    return printable(shortened(name))


def _in_markdown(name: str) -> str:
    """Escapes alone would not stop a site from making a mention of @name, or an emoji of :x:."""
    if _PLAIN_NAME.fullmatch(name := _shown(name)):
        return name
    escaped = re.sub(r"[!-/:-@\[-`{-~]", lambda found: f"&#{ord(found[0])};", name)
    return f"<code>{escaped}</code>"
