"""What `tpfp check` says, also as JUnit XML."""

from collections.abc import Callable, Iterable, Sequence
from xml.etree import ElementTree

import numpy as np

import tpfp
from tpfp._cli.describe.terms import INTERVALS, definitions, title_of
from tpfp._cli.messages import counted, printable, shown
from tpfp._cli.render import (
    CommandResult,
    DisplayTable,
    Highlight,
    Json,
    Marked,
    Omitted,
    Picture,
    Row,
    Tone,
    form_for,
    format_p_value,
    format_range,
    format_value,
    status_of,
)
from tpfp._results.gate import (
    COVERAGE,
    OVERALL,
    explains_others,
    leading,
    outcome,
    slice_name,
    summarise,
)

_MOST_LISTED = 100  # so that the Markdown fits in a pull request's comment
_MOST_HIGHLIGHTS = 4
_CASE = (
    "{verdict}: from {old} to {new}, a change of {difference} ({interval}), p {p_value}, "
    "margin {margin}, rows {rows}"
)
_TITLES = {
    "verdict": "Verdict",
    "metric": "Metric",
    "slice": "Slice",
    "rows": "Rows",
    "old": "Old",
    "new": "New",
    "difference": "Change",
    "interval": "95% interval",
    "margin": "Margin",
    "p_value": "p-value",
}


def describe_check(gate: tpfp.Gate, fields: Json, source: Sequence[str]) -> CommandResult:
    def pictures() -> list[Picture]:
        from tpfp._cli import figures

        return figures.changes(gate)

    untested = fields["untested"]
    caveat = f", with {counted(untested, 'check')} untested" if untested else ""
    sentences = summary(gate, shown)
    findings = [fields["checks"][at] for at in leading(gate)]
    return CommandResult(
        fields,
        [*source, f"Old: {fields['old']}", f"New: {fields['new']}"],
        [*_findings(gate, fields), [_table(fields)]],
        _notes(gate, fields),
        conclusion=[sentences],
        failures=[] if gate.passed else [sentences],
        status=status_of(gate.passed, caveat),
        pictures=pictures,
        plot_title=_tally(gate),
        headline=_headline(gate, findings),
        highlights=_highlights(fields["checks"], findings),
        method=_method(gate),
    )


def _headline(gate: tpfp.Gate, findings: list[Json]) -> str:
    if not gate.passed:
        worse = [one["slice"] for one in findings if one["verdict"] == "worse"]
        if not worse:
            return "The new model did not pass"
        if None in worse:
            return "The new model is worse overall"
        where = slice_name(worse[0], shown) if len(worse) == 1 else counted(len(worse), "slice")
        return f"The new model is worse in {where}"
    if not gate.tested.any():
        return "Nothing could be tested"
    loss = "loss beyond the margin" if gate.margins.any() else "loss"
    return f"No {loss} was found{'' if gate.tested.all() else ' where it could be tested'}"


def _highlights(checks: list[Json], findings: list[Json]) -> list[Highlight]:
    """Give the findings, and then the metrics on all rows."""
    overall = [one for one in checks if not one["slice"] and one not in findings]
    highlights = []
    for check in [*findings, *overall][:_MOST_HIGHLIGHTS]:
        cells = _cells(check)
        title = f"{title_of(check['metric'])} {'in ' * bool(check['slice'])}{cells['slice']}"
        detail = f"was {cells['old']}, on {counted(check['rows'], 'row')}"
        highlights.append(Highlight(title, Marked(cells["new"], _tone(check)), detail))
    return highlights


def _method(gate: tpfp.Gate) -> list[str]:
    loss = "a loss beyond the margin" if gate.margins.any() else "a loss"
    lines = [
        "Both models were measured on the same rows. A check is one metric, on all rows or on a "
        "slice of them.",
        f"A check is worse if it shows {loss} that chance cannot explain. The tests allow "
        "for the number of checks, so that an equally good model is called worse anywhere in "
        f"about {1 - gate.level:.0%} of such runs, or fewer.",
        "An unclear check neither shows such a loss nor rules it out."
        + " This gate is strict, so on all rows that fails too." * gate.strict,
    ]
    return [*lines, INTERVALS, *definitions(dict.fromkeys(gate.metric.tolist()))]


def _findings(gate: tpfp.Gate, fields: Json) -> list[list[str]]:
    """Say which rows of the table to read, if the other failures only repeat them."""
    if not explains_others(gate):
        return []
    slices = [slice_name(pairs, shown) for pairs in fields["findings"][:_MOST_LISTED]]
    return [[f"Findings: {'; '.join(slices)}"]]


def _table(fields: Json) -> DisplayTable:
    titles = {key: title for key, title in _TITLES.items() if key != "margin" or fields["margin"]}

    def lines(checks: Iterable[Json]) -> Iterable[Row]:
        return ([cells[key] for key in titles] for cells in map(_cells, checks))

    checks = fields["checks"]
    listed = checks[:_MOST_LISTED]  # the failures come first, and then the untested
    passed = sum(one["passed"] and one["tested"] for one in listed)
    note = f"These are the first {_MOST_LISTED}; --json and --junit have all."
    return DisplayTable(
        [[*titles.values()], *lines(listed)],
        left=3,
        title="The checks, with any failures first",
        collapsed=(passed, f"{counted(passed, 'check')} that passed"),
        omitted=Omitted(len(checks), lambda: lines(checks), note)
        if checks[_MOST_LISTED:]
        else None,
    )


def _notes(gate: tpfp.Gate, fields: Json) -> list[str]:
    loss = "a loss greater than the margin" if gate.margins.any() else "a loss"
    tests = counted(np.count_nonzero(~np.isnan(gate.p_value)), "check")
    notes = [f"A p-value is for {loss}, after Holm's correction over {tests}."]
    if COVERAGE in gate.metric:
        notes.append("Coverage is a model's share of the rows that either model predicts.")
    if fields["untested"]:
        notes.append("An untested check has no value, or too few rows or clusters to show a loss.")
    return notes


def _tally(gate: tpfp.Gate) -> str:
    counts = [f"{gate.failed.sum():,} of {counted(len(gate), 'check')} failed"]
    if untested := np.count_nonzero(~gate.tested & ~gate.failed):
        counts.append(f"{untested:,} untested")
    if gate.dropped_rows:
        counts.append(f"{counted(gate.dropped_rows, 'row')} left out")
    return "; ".join(counts)


def summary(gate: tpfp.Gate, escape: Callable[[str], str]) -> str:
    def as_options(metrics: list[str]) -> str:
        return " ".join(f"--metric {name}" for name in metrics or ["NAME"])

    return summarise(gate, escape, as_options, "--bands")


def _cells(check: Json) -> dict[str, str]:
    words = outcome(
        check["verdict"], not check["passed"], check["tested"], check["old"], check["new"]
    )
    words = words if check["passed"] else words.upper()
    if words.lower() == "unclear" and check["possible_loss"] > 0:
        words += f", may lose {check['possible_loss']:.2g}"
    form = form_for(check["high"] - check["low"])
    return {
        "verdict": Marked(words, _tone(check)),
        "metric": check["metric"],
        "slice": _slice(check, shown),
        "rows": f"{check['rows']:,}",
        "old": format_value(check["old"], form),
        "new": format_value(check["new"], form),
        "difference": format_value(check["difference"], f"+{form}"),
        "interval": format_range(check["low"], check["high"], f"+{form}"),
        "margin": f"{check['margin']:.3g}",
        "p_value": format_p_value(check["p_value"]),
    }


def _tone(check: Json) -> Tone:
    if not check["passed"]:
        return "bad"
    if not check["tested"]:
        return "doubtful"
    return "neutral" if check["verdict"] == "unclear" else "good"


def _slice(check: Json, escape: Callable[[str], str]) -> str:
    return slice_name(check["slice"], escape) if check["slice"] else OVERALL


def as_junit(result: CommandResult) -> bytes:
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(root, "testsuite", name="tpfp check")
    properties = ElementTree.SubElement(suite, "properties")
    for key in ("rows", "dropped_rows", "untested", "summary"):
        value = printable(str(result.fields[key]))
        ElementTree.SubElement(properties, "property", name=key, value=value)
    for one in result.fields["checks"]:
        where = _slice(one, printable)
        name = f"{printable(one['metric'])} {'in ' * bool(one['slice'])}{where}"
        case = ElementTree.SubElement(suite, "testcase", classname="tpfp.check", name=name)
        message = _CASE.format_map(_cells(one))
        ElementTree.SubElement(case, "system-out").text = message
        if not (one["passed"] and one["tested"]):
            tag = "skipped" if one["passed"] else "failure"
            case.insert(0, ElementTree.Element(tag, message=message))
    totals = {"tests": "testcase", "failures": "*/failure", "skipped": "*/skipped"}
    for element in (root, suite):
        element.attrib |= {key: str(len(suite.findall(path))) for key, path in totals.items()}
        element.set("errors", "0")
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, "utf-8", xml_declaration=True))
