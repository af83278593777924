"""`tpfp check`: the library's gate on two files, and its result as JUnit XML."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

import tpfp
from tpfp._cli import measuring
from tpfp._cli.io.dataset import Dataset
from tpfp._cli.io.join import NEW, OLD
from tpfp._cli.messages import counted, library_messages, printable, say, shown
from tpfp._cli.options import Request
from tpfp._cli.render import (
    CommandResult,
    DisplayTable,
    Escape,
    Json,
    Phrase,
    format_p_value,
    format_range,
    format_value,
    records,
)
from tpfp._runtime.arrays import Array

_MOST_LISTED = 100  # so that the Markdown fits in a pull request's comment
_TITLES = "Verdict", "Metric", "Slice", "Old", "New", "Change", "95% interval", "p-value"
_EQUAL_BY_CHANCE = 0.01  # the most rows in which two unrelated models have the same score


def run_check(request: Request, baseline: Request, margin: float) -> CommandResult:
    dataset = Dataset(request, baseline)
    gate = _gate(dataset, margin)
    checks = _checks(gate)
    fields = dataset.summary() | {
        "cluster": request.cluster,
        "old": dataset.place(OLD),
        "new": dataset.place(NEW),
        "margin": margin,
        "passed": gate.passed,
        "summary": gate.summary,
        "checks": checks,
    }

    def draw(path: Path) -> None:
        from tpfp._cli import figures

        figures.draw_changes(path, gate)

    listed = checks[:_MOST_LISTED]  # the failures come first
    passed = sum(one["passed"] for one in listed)
    collapsed = passed, f"{counted(passed, 'check')} that did not fail"
    loss = f"a loss greater than {margin:g}" if margin else "a loss"
    notes = [
        f"A p-value is for {loss}, after Holm's correction over {counted(len(gate), 'check')}."
    ]
    if len(checks) > _MOST_LISTED:
        notes.append(f"These are the first {_MOST_LISTED}; --json and --junit have all.")
    return CommandResult(
        fields,
        [*dataset.describe(), f"Old: {fields['old']}", f"New: {fields['new']}"],
        [[DisplayTable([_TITLES, *map(_cells, listed)], 3, collapsed)]],
        notes,
        conclusion=[partial(_summary, gate)],
        failures=[] if gate.passed else [_summary(gate, shown)],
        draw=draw,
    )


def _gate(dataset: Dataset, margin: float) -> tpfp.Gate:
    rows = dataset.load()
    request = dataset.request
    measuring.metrics_by_model(dataset)
    true, (new, old), options = measuring.arguments(dataset, [NEW, OLD], request.metrics)
    new, old = _in_same_precision(new, old), _in_same_precision(old, new)
    if not (request.metrics or request.logits or request.query):
        _warn_of_unlike_scales(dataset)

    # The library gets each group's rank, which is far quicker to read than its name.
    orders = {column: dataset.groups[column].in_order() for column in rows.groups}
    by = {column: np.argsort(orders[column]).take(codes) for column, codes in rows.groups.items()}
    places = {"score_new": dataset.place(NEW), "score_old": dataset.place(OLD)}
    with library_messages("the check", places):
        metrics = request.metrics or None
        gate = tpfp.check(true, new, old, metrics=metrics, by=by, margin=margin, **options)
    names = [
        None if key is None else dataset.groups[key].names[orders[key][rank]]
        for key, rank in zip(gate.key, gate.label, strict=True)
    ]
    return replace(gate, label=np.array(names, object))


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
    """If only one model gives probabilities, the default metrics lack the log loss. Say so."""
    models = dataset.whole.scores | dataset.whole.class_scores
    odd = [name for name, scores in models.items() if scores.min() < 0 or scores.max() > 1]
    if len(odd) == 1:
        say(
            f"{dataset.place(odd[0])} is no probability, though the other model's scores may "
            "be. So only the order of the scores is checked."
        )


def _checks(gate: tpfp.Gate) -> list[Json]:
    slices = [key and {key: name} for key, name in zip(gate.key, gate.label, strict=True)]
    is_up = [bool(measuring.higher_is_better(name)) for name in gate.metric]
    more = {
        "slice": np.array(slices, object),
        "possible_loss": np.maximum(np.where(is_up, 0 - gate.low, gate.high), 0),
        "passed": ~gate.failed,
    }
    return records(gate.to_dict() | more)


def _summary(gate: tpfp.Gate, escape: Escape) -> str:
    keys, labels = (
        np.array([name and escape(name) for name in names], object)
        for names in (gate.key, gate.label)
    )
    return replace(gate, key=keys, label=labels).summary


def _cells(check: Json) -> list[Phrase]:
    verdict = check["verdict"] if check["passed"] else check["verdict"].upper()
    if verdict == "unclear" and check["possible_loss"] > 0:
        verdict += f", may lose {check['possible_loss']:.2g}"
    return [
        verdict,
        check["metric"],
        partial(_slice, check),
        format_value(check["old"]),
        format_value(check["new"]),
        format_value(check["difference"], "+.4f"),
        format_range(check["low"], check["high"], "+.4f"),
        format_p_value(check["p_value"]),
    ]


def _slice(check: Json, escape: Escape) -> str:
    return "=".join(map(escape, *check["slice"].items())) if check["slice"] else "overall"


def as_junit(result: CommandResult) -> bytes:
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(root, "testsuite", name="tpfp check")
    for one in result.fields["checks"]:
        where = _slice(one, printable)
        name = f"{one['metric']} {'in ' * bool(one['slice'])}{where}"
        case = ElementTree.SubElement(suite, "testcase", classname="tpfp.check", name=name)
        verdict, _, _, old, new, change, interval, p_value = _cells(one)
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
