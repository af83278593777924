"""`tpfp check`: the library's gate on two files."""

from dataclasses import replace
from typing import Any

import numpy as np

import tpfp
from tpfp._cli import measuring
from tpfp._cli.describe.check import describe_check, summary
from tpfp._cli.io.dataset import Dataset
from tpfp._cli.io.join import NEW, OLD
from tpfp._cli.messages import library_messages, say
from tpfp._cli.options import ColumnKey, Request
from tpfp._cli.render import (
    CommandResult,
    Json,
    records,
)
from tpfp._inputs.batch import outside_unit_range
from tpfp._results.gate import COVERAGE, conditions, leading, possible_losses, take
from tpfp._runtime.arrays import Array

_EQUAL_BY_CHANCE = 0.01  # the most rows in which two unrelated models have the same score
_UNKNOWN = -1  # the slice of a row, if only the file that lacks the row has that column


def run_check(
    request: Request, baseline: Request, margin: Any, strict: bool, depth: int
) -> CommandResult:
    dataset = Dataset(request, baseline)
    gate = _gate(dataset, margin, strict, depth)
    checks = _checks(gate)
    untested = sum(one["passed"] and not one["tested"] for one in checks)
    fields = dataset.summary() | {
        "old": dataset.place(OLD),
        "new": dataset.place(NEW),
        "margin": margin,
        "strict": strict,
        "depth": depth,
        "passed": gate.passed,
        "findings": [checks[at]["slice"] for at in leading(gate)],
        "untested": untested,
        "summary": summary(gate, str),
        "checks": checks,
    }
    return describe_check(gate, fields, dataset.describe())


def _gate(dataset: Dataset, margin: Any, strict: bool, depth: int) -> tpfp.Gate:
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
        gate = tpfp.check(
            **given, metrics=metrics, by=by, depth=depth, margin=margin, strict=strict
        )
    if not (request.metrics or request.logits or request.query):
        _warn_of_unlike_scales(dataset)

    def named(key: Any, rank: Any) -> Any:
        if isinstance(key, tuple):
            return tuple(map(named, key, rank))
        return None if key is None else dataset.groups[key].names[orders[key][rank]]

    gate = _in_known_slices(gate)
    labels = np.fromiter(map(named, gate.key, gate.label), object)
    return replace(gate, label=labels, dropped_rows=dataset.dropped_rows)


def _in_known_slices(gate: tpfp.Gate) -> tpfp.Gate:
    """If rows of an unknown slice explain a lack of coverage, its clearest other failure leads."""
    known = np.array([_UNKNOWN not in pairs.values() for pairs in conditions(gate)])
    explains = gate.explains.copy()
    if explains[~known].any():
        explains[np.flatnonzero(known & gate.failed & (gate.metric == COVERAGE))[:1]] = True
    return take(replace(gate, explains=explains), known)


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
    slices = [pairs or None for pairs in conditions(gate)]
    columns = gate.to_dict() | {
        "slice": np.array(slices, object),
        "possible_loss": possible_losses(gate),
    }
    columns["passed"] = ~columns.pop("failed")
    return records(columns)
