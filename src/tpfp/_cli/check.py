"""`tpfp check`: the library's gate on two files, and its result as JUnit XML."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

import tpfp
from tpfp._cli import measuring
from tpfp._cli.io.dataset import Dataset
from tpfp._cli.io.join import NEW, OLD
from tpfp._cli.messages import counted, library_messages, printable, say, shown
from tpfp._cli.options import ColumnKey, Request
from tpfp._cli.render import (
    CommandResult,
    DisplayTable,
    Escape,
    Json,
    Phrase,
    form_for,
    format_p_value,
    format_range,
    format_value,
    records,
)
from tpfp._inputs.batch import outside_unit_range
from tpfp._results.gate import COVERAGE, escape_metric, outcome, possible_losses, summarise, take
from tpfp._runtime.arrays import Array

_MOST_LISTED = 100  # so that the Markdown fits in a pull request's comment
_EQUAL_BY_CHANCE = 0.01  # the most rows in which two unrelated models have the same score
_UNKNOWN = -1  # the slice of a row, if only the file that lacks the row has that column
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


def run_check(request: Request, baseline: Request, margin: Any, strict: bool) -> CommandResult:
    dataset = Dataset(request, baseline)
    gate = _gate(dataset, margin, strict)
    checks = _checks(gate)
    untested = sum(one["passed"] and not one["tested"] for one in checks)
    fields = dataset.summary() | {
        "old": dataset.place(OLD),
        "new": dataset.place(NEW),
        "margin": margin,
        "strict": strict,
        "passed": gate.passed,
        "untested": untested,
        "summary": _summary(gate, str),
        "checks": checks,
    }

    def draw(path: Path) -> None:
        from tpfp._cli import figures

        figures.draw_changes(path, gate)

    listed = checks[:_MOST_LISTED]  # the failures come first, and then the untested
    titles = {key: title for key, title in _TITLES.items() if key != "margin" or margin}
    lines = [[cells[key] for key in titles] for cells in map(_cells, listed)]
    passed = sum(one["passed"] and one["tested"] for one in listed)
    collapsed = passed, f"{counted(passed, 'check')} that passed"
    return CommandResult(
        fields,
        [*dataset.describe(), f"Old: {fields['old']}", f"New: {fields['new']}"],
        [[DisplayTable([[*titles.values()], *lines], 3, collapsed)]],
        _notes(gate, fields),
        conclusion=[partial(_summary, gate)],
        failures=[] if gate.passed else [_summary(gate, shown)],
        caveat=f", with {counted(untested, 'check')} untested" if untested else "",
        draw=draw,
    )


def _notes(gate: tpfp.Gate, fields: Json) -> list[str]:
    loss = "a loss greater than the margin" if gate.margins.any() else "a loss"
    tests = counted(np.count_nonzero(~np.isnan(gate.p_value)), "check")
    notes = [f"A p-value is for {loss}, after Holm's correction over {tests}."]
    if COVERAGE in gate.metric:
        notes.append("Coverage is a model's share of the rows that either model predicts.")
    if fields["untested"]:
        notes.append("An untested check has no value, or too few rows or clusters to show a loss.")
    if len(gate) > _MOST_LISTED:
        notes.append(f"These are the first {_MOST_LISTED}; --json and --junit have all.")
    return notes


def _gate(dataset: Dataset, margin: Any, strict: bool) -> tpfp.Gate:
    rows = dataset.load()
    request = dataset.request
    measuring.metrics_by_model(dataset)
    true, (new, old), options = measuring.arguments(dataset, [NEW, OLD], request.metrics)
    given: Json = options | {
        "y_true": true,
        "score_new": _in_same_precision(new, old),
        "score_old": _in_same_precision(old, new),
    }
    groups = rows.groups
    if any(part.rows for part in dataset.unscored):
        given, groups = _with_unscored(dataset, given)

    # The library gets each group's rank, which is far quicker to read than its name.
    orders = {column: dataset.groups[column].in_order() for column in groups}
    ranks = {column: np.append(np.argsort(order), _UNKNOWN) for column, order in orders.items()}
    by = {column: ranks[column].take(codes) for column, codes in groups.items()}
    places = {"score_new": dataset.place(NEW), "score_old": dataset.place(OLD)}
    with library_messages("the check", places):
        metrics = request.metrics or None
        gate = tpfp.check(**given, metrics=metrics, by=by, margin=margin, strict=strict)
    if not (request.metrics or request.logits or request.query):
        _warn_of_unlike_scales(dataset)
    gate = take(gate, np.asarray(gate.label != _UNKNOWN))
    names = [
        None if key is None else dataset.groups[key].names[orders[key][rank]]
        for key, rank in zip(gate.key, gate.label, strict=True)
    ]
    return replace(gate, label=np.array(names, object), dropped_rows=dataset.dropped_rows)


def _with_unscored(dataset: Dataset, given: Json) -> tuple[Json, dict[str, Array]]:
    """Append the rows that only one model lacks, with its prediction masked.

    No metric reads them, so the first row stands in for their labels, weights and other scores.
    """
    parts = dataset.unscored
    lacking = np.repeat([part.model for part in parts], [part.rows for part in parts])

    def extended(key: ColumnKey, known: Array, unknown: Array) -> Array:
        each = np.split(unknown, np.cumsum([part.rows for part in parts]))
        added = (part.codes.get(key, own) for part, own in zip(parts, each, strict=False))
        return np.concatenate([known, *added])

    given = given | {"nan_policy": "omit"}
    for name in given.keys() & {"y_true", "sample_weight", "score_new", "score_old"}:
        if (column := given[name]) is not None:
            given[name] = np.concatenate([column, column[:1].repeat(len(lacking), axis=0)])
    for name, model in {"score_new": NEW, "score_old": OLD}.items():
        given[name] = np.ma.masked_array(given[name])
        given[name][dataset.rows + np.flatnonzero(lacking == model)] = np.ma.masked
    for key in dataset.request.named("query", "cluster"):
        given[key.kind] = extended(key, given[key.kind], ~np.arange(len(lacking)))  # each its own
    unknown = np.full(len(lacking), _UNKNOWN)
    groups = dataset.whole.groups.items()
    return given, {name: extended(ColumnKey("by", name), codes, unknown) for name, codes in groups}


def _in_same_precision(scores: Array, other: Array) -> Array:
    """Round to float32 if the other file evidently holds the same numbers in that form.

    Otherwise 0.7 would meet a threshold in one file and miss it in the other.
    """
    if scores.dtype != np.float64 or other.dtype != np.float32:
        return scores
    with np.errstate(over="ignore"):
        rounded = scores.astype(np.float32)
    return rounded if np.mean(rounded == other) > _EQUAL_BY_CHANCE else scores


def _warn_of_unlike_scales(dataset: Dataset) -> None:
    """If only one model gives probabilities, say which does not, and why."""
    models = dataset.whole.scores | dataset.whole.class_scores
    outliers = {name: outside_unit_range(own.min(), own.max()) for name, own in models.items()}
    if len(odd := [name for name, outlier in outliers.items() if outlier is not None]) == 1:
        say(
            f"{dataset.place(odd[0])} is no probability, as it holds {outliers[odd[0]]}, though "
            "the other model's scores may be. So their log loss cannot be compared."
        )


def _checks(gate: tpfp.Gate) -> list[Json]:
    slices = [key and {key: name} for key, name in zip(gate.key, gate.label, strict=True)]
    columns = gate.to_dict() | {
        "slice": np.array(slices, object),
        "possible_loss": possible_losses(gate),
    }
    columns["passed"] = ~columns.pop("failed")
    return records(columns)


def _summary(gate: tpfp.Gate, escape: Escape) -> str:
    def as_options(metrics: list[str]) -> str:
        return " ".join(f"--metric {name}" for name in metrics or ["NAME"])

    return summarise(gate, escape, as_options)


def _cells(check: Json) -> dict[str, Phrase]:
    words = outcome(
        check["verdict"], not check["passed"], check["tested"], check["old"], check["new"]
    )
    words = words if check["passed"] else words.upper()
    if words.lower() == "unclear" and check["possible_loss"] > 0:
        words += f", may lose {check['possible_loss']:.2g}"
    form = form_for(check["high"] - check["low"])
    return {
        "verdict": words,
        "metric": partial(escape_metric, check["metric"]),
        "slice": partial(_slice, check),
        "rows": f"{check['rows']:,}",
        "old": format_value(check["old"], form),
        "new": format_value(check["new"], form),
        "difference": format_value(check["difference"], f"+{form}"),
        "interval": format_range(check["low"], check["high"], f"+{form}"),
        "margin": f"{check['margin']:.3g}",
        "p_value": format_p_value(check["p_value"]),
    }


def _slice(check: Json, escape: Escape) -> str:
    return "=".join(map(escape, *check["slice"].items())) if check["slice"] else "overall"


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
