"""The result of `check`, and the sentences that sum it up."""

from __future__ import annotations

import math
import textwrap
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tpfp._inputs.messages import listed
from tpfp._results.base import Record, digits_apart, format_table
from tpfp._runtime.arrays import Array
from tpfp._table import find_metric

COVERAGE = "coverage"  # the share of rows that a model predicts, of those that either one does
_NUMBERS = ("old", "new", "difference", "low", "high", "p_value")
_MOST_NAMED = 5  # slices, in a sentence
_MANY_SLICES = 50
OVERALL = "overall"


@dataclass(frozen=True, eq=False, repr=False)
class Gate(Record):
    """Whether a new model is worse than an old one anywhere. Get one from `check`.

    Every array has an entry for each check. The findings come first, then the other failures, and
    then the untested.

    Attributes
    ----------
    metric : array of str
        "coverage" is the share of rows with a prediction, where only the old model has some.
    key, label : array of objects
        The slice: the key's name and its value. Both are tuples for a pair of keys, and None for
        all rows.
    rows : array of int
        How many rows the check rests on. None in a gate that release 0.3 saved.
    old, new, difference, low, high : array
        The difference is new minus old, and its interval is not corrected for the many checks.
    p_value : array
        One-sided, for a loss greater than the margin, after Holm's correction.
    verdict : array of str
        "worse"; "undefined"; "unclear", where the data allows a loss greater than the margin;
        "no worse", where it does not; or "better", after the same correction as for "worse".
    failed : array of bool
        The check is worse, or only the old model has the metric, or it is undefined on all rows.
        With `strict`, unclear on all rows fails too.
    tested : array of bool
        False where the check could not have shown a loss, such as in a slice within one cluster.
    explains : array of bool
        The check's slice is among the `findings` because of it.
    margins : array
        The margin of each check, in its metric's units.
    margin : float, str or dict
        As it was given.
    dropped_rows : int
        How many rows were left out of the metrics. None in a gate that release 0.3 saved.
    level : float
    strict : bool
    """

    __module__ = "tpfp"
    _FORMAT = 2
    metric: Array
    key: Array
    label: Array
    old: Array
    new: Array
    difference: Array
    low: Array
    high: Array
    p_value: Array
    verdict: Array
    margin: float | str | dict[str, float | str]
    level: float
    rows: Array | None
    failed: Array
    tested: Array
    explains: Array
    margins: Array
    dropped_rows: int | None
    strict: bool

    def _restore(self, state: dict[str, Any]) -> None:
        if state.get("format") == 1:  # it keeps the outcome that its release gave
            undefined = state["verdict"] == "undefined"
            failed = (state["verdict"] == "worse") | (undefined & is_overall(state["key"]))
            state = state | {
                "rows": None,
                "failed": failed,
                "explains": failed,
                "tested": ~undefined,
                "margins": np.full(len(undefined), state["margin"]),
                "dropped_rows": None,
                "strict": False,
            }
        super()._restore(state)

    @property
    def passed(self) -> bool:
        """Whether no check failed."""
        return not self.failed.any()

    @property
    def findings(self) -> list[str]:
        """The fewest slices that explain the failures, such as "country=DE & device=ios".

        A loss in all rows is "overall". A gate that release 0.3 saved lists every failed slice.
        """
        return [slice_name(pairs) or OVERALL for pairs in conditions(take(self, leading(self)))]

    @property
    def summary(self) -> str:
        """The findings or the largest loss left open, and then what was not tested."""
        return summarise(self, str, lambda names: f"metrics={names or '[...]'}", "tpfp.bands()")

    def to_dict(self) -> dict[str, Any]:
        """Return the columns "metric", "slice", "old", "new", "difference", "low", "high",
        "p_value", "verdict", "rows", "margin", "failed" and "tested". A slice is text such as
        "country=DE" or "country=DE & device=ios", or None for all rows.
        """
        return {
            "metric": self.metric,
            "slice": _slices(self, str),
            **{name: getattr(self, name) for name in _NUMBERS},
            "verdict": self.verdict,
            "rows": np.full(len(self), math.nan) if self.rows is None else self.rows,
            "margin": self.margins,
            "failed": self.failed,
            "tested": self.tested,
        }

    def __bool__(self) -> bool:
        return self.passed

    def __len__(self) -> int:
        return len(self.metric)

    def __repr__(self) -> str:
        table = self.to_dict()
        columns = {name: table[name] for name in ("metric", "slice", "rows", *_NUMBERS)}
        columns["slice"] = [name or OVERALL for name in table["slice"]]
        for first, second in (("old", "new"), ("low", "high")):
            pairs = map(_apart, table[first][:20], table[second][:20])
            columns[first], columns[second] = zip(*pairs, strict=True)
        columns["verdict"] = outcomes(self)
        summary = textwrap.fill(self.summary, 120, break_long_words=False, break_on_hyphens=False)
        findings = "" if self.passed else f", findings={listed(self.findings)}"
        title = f"Gate(passed={self.passed}{findings})"
        return f"{format_table(title, columns, most=20)}\n{summary}"


def take(gate: Gate, checks: Array) -> Gate:
    """Return a gate of only these checks."""
    arrays: dict[str, Any] = {
        name: value[checks] for name, value in vars(gate).items() if isinstance(value, np.ndarray)
    }
    return replace(gate, **arrays)


def is_overall(keys: Array) -> Array:
    return np.array([key is None for key in keys], np.bool_)


def conditions(gate: Gate) -> list[dict[str, Any]]:
    """Return each check's slice as a value for each of its keys; for all rows it is empty."""

    def of_one(key: Any, label: Any) -> dict[str, Any]:
        if isinstance(key, tuple):
            return dict(zip(key, label, strict=True))
        return {} if key is None else {key: label}

    return [*map(of_one, gate.key, gate.label)]


def slice_name(pairs: Mapping[str, Any], escape: Callable[[str], str] = str) -> str:
    return " & ".join(f"{escape(key)}={escape(f'{label}')}" for key, label in pairs.items())


def leading(gate: Gate) -> Array:
    """Return the first check of each finding."""
    firsts: dict[Any, int] = {}
    for at in np.flatnonzero(gate.explains).tolist():
        firsts.setdefault((gate.key[at], gate.label[at]), at)
    return np.fromiter(firsts.values(), np.intp)


def directions(metrics: Array) -> Array:
    """Return 1 where higher is better, and otherwise -1."""
    names = metrics.tolist()
    is_up = {
        name: name == COVERAGE or find_metric(name).entry.higher_is_better for name in {*names}
    }
    return np.where(np.fromiter(map(is_up.get, names), np.bool_), 1, -1)


def possible_losses(gate: Gate) -> Array:
    """Return the largest loss within each interval."""
    return np.asarray(np.maximum(np.where(directions(gate.metric) > 0, 0 - gate.low, gate.high), 0))


def outcome(verdict: str, failed: bool, tested: bool, old: float, new: float) -> str:
    """Return a check's verdict, with what the word alone does not say."""
    if verdict == "unclear":
        return verdict + ", untested" * (not tested)
    return verdict + ", lost" * bool(failed and math.isnan(new) and not math.isnan(old))


def outcomes(gate: Gate) -> list[str]:
    return [*map(outcome, gate.verdict.tolist(), gate.failed, gate.tested, gate.old, gate.new)]


def escape_metric(name: str, escape: Callable[[str], str]) -> str:
    """Escape the class in a name such as "f1/cat", as it comes from the data."""
    stem, slash, label = name.partition("/")
    return stem + slash + (label and escape(label))


def summarise(
    gate: Gate, escape: Callable[[str], str], as_argument: Callable[[list[str]], str], bands: str
) -> str:
    """`escape` takes each name from the data. The others spell a choice of metrics, and bands."""

    def name(at: int) -> str:
        (where,) = _slices(take(gate, np.array([at])), escape)
        return f"{escape_metric(gate.metric[at], escape)} {f'in {where}' if where else OVERALL}"

    sentences = [_how_it_passed(gate, name)] if gate.passed else _how_it_failed(gate, name)
    sentences += advice_on_tiny_slices(gate, escape, bands)
    if lost := {*gate.metric[_is_lost(gate)].tolist()}:
        others = sorted({*gate.metric.tolist()} - lost - {COVERAGE})
        others = [escape_metric(metric, escape) for metric in others]
        sentences.append(f"If that is meant, name the metrics to check: {as_argument(others)}.")
    if len(untested := take(gate, ~gate.tested & ~gate.failed)):
        listing = _by_slice(untested, escape)
        sentences.append(f"{_counted(len(untested), 'check')} could not have failed: {listing}.")
    if gate.dropped_rows:
        sentences.append(f"Left out {_counted(gate.dropped_rows, 'row')}.")
    return " ".join(sentences)


def advice_on_tiny_slices(gate: Gate, escape: Callable[[str], str], bands: str) -> Iterator[str]:
    """Name each key that has many slices, in which most checks are untested."""
    untested = Counter(gate.key[~gate.tested & ~gate.failed])
    for key, checks in Counter(gate.key).items():
        if isinstance(key, str) and 2 * untested[key] > checks:
            slices = len({*gate.label[gate.key == key]})
            if slices >= _MANY_SLICES:
                yield (
                    f"The key '{escape(key)}' has {slices:,} slices, and most are too small to "
                    f"test. Cut a number or a time with {bands}, or merge the rare values."
                )


def _how_it_failed(gate: Gate, name: Callable[[int], str]) -> list[str]:
    findings = leading(gate)
    named = findings[:_MOST_NAMED]
    told = [f"{name(at)} {_why_it_failed(take(gate, np.array([at])))}" for at in named]
    if more := len(findings) - len(named):
        told.append(f"and {_counted(more, 'more slice')}")
    count = f"{gate.failed.sum():,} of {_counted(len(gate), 'check')}"
    sentences = [f"Failed {count}: {'; '.join(told)}."]
    if explains_others(gate):
        these = "That slice explains" if len(findings) == 1 else "Those slices explain"
        sentences.append(f"{these} the other failures.")
    return sentences


def explains_others(gate: Gate) -> bool:
    """Tell whether the findings are slices, and more slices than those have failed."""
    findings = leading(gate)
    failed = {*zip(gate.key[gate.failed], gate.label[gate.failed], strict=True)}
    return len(failed) > len(findings) and not is_overall(gate.key[findings]).any()


def _is_lost(gate: Gate) -> Array:
    return np.asarray(gate.failed & np.isnan(gate.new) & ~np.isnan(gate.old))


def _why_it_failed(gate: Gate) -> str:
    old = gate.old[0]
    new = gate.new[0]
    if gate.verdict[0] == "worse":
        change = "went from {} to {}".format(*_apart(old, new))
        cause = ", as the new model lacks predictions" if gate.metric[0] == COVERAGE else ""
        return change + cause
    if gate.verdict[0] == "unclear":
        if not gate.tested[0]:
            return "could not be tested, and the gate is strict"
        loss, margin = _apart(possible_losses(gate)[0], gate.margins[0], least=2)
        return f"may lose {loss}, and a strict gate must rule out any loss greater than {margin}"
    if _is_lost(gate)[0]:
        needs = find_metric(gate.metric[0]).needs
        unserved = needs in ("scores", "probabilities") and math.isnan(gate.p_value[0])
        cause = f", which does not give {needs}" if unserved else ""
        return f"was {old:.4g}, but is undefined for the new model{cause}"
    return "is infinite for both models" if math.isinf(old) and old == new else "is undefined"


def _how_it_passed(gate: Gate, name: Callable[[int], str]) -> str:
    checks = _counted(len(gate), "check")
    if not gate.tested.any():
        return "Tested nothing."
    if not gate.tested.all():
        checks = f"{gate.tested.sum():,} of {checks}"
    unclear = gate.tested & (gate.verdict == "unclear")
    if not unclear.any():
        margin = f"{gate.margin:g}" if isinstance(gate.margin, float) else gate.margin
        margin = "its margin" if isinstance(margin, dict) else margin
        return f"Passed {checks}: none shows a loss greater than {margin}."
    losses = np.nan_to_num(possible_losses(gate), nan=math.inf, posinf=math.inf)
    widest = np.where(unclear, losses, -1).argmax()
    size = f" of {losses[widest]:.2g}" if 0 < losses[widest] < math.inf else ""
    return f"Passed {checks}, though the data cannot rule out a loss{size} in {name(int(widest))}."


def _by_slice(gate: Gate, escape: Callable[[str], str]) -> str:
    """List the first slices with their metrics."""
    numbers: dict[Any, int] = {}
    places = zip(gate.key, gate.label, strict=True)
    slices = np.array([numbers.setdefault(place, len(numbers)) for place in places])
    named = []
    for number in range(min(len(numbers), _MOST_NAMED)):
        own = take(gate, slices == number)
        metrics = ", ".join(escape_metric(metric, escape) for metric in own.metric.tolist())
        named.append(f"{_slices(own, escape)[0] or OVERALL} ({metrics})")
    more = len(numbers) - len(named)
    return ", ".join(named) + (f" and {_counted(more, 'more slice')}" if more else "")


def _slices(gate: Gate, escape: Callable[[str], str]) -> list[str | None]:
    return [slice_name(pairs, escape) or None for pairs in conditions(gate)]


def _apart(first: float, second: float, least: int = 4) -> tuple[str, str]:
    digits = digits_apart(first, second, least)
    return f"{first:.{digits}g}", f"{second:.{digits}g}"


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (int(count) != 1)}"
