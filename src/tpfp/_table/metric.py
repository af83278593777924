"""From a name, spelt `name[_average][@number]`, to a metric and its value."""

import math
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from typing import Any, Literal, NamedTuple

import numpy as np

from tpfp._counts.averages import mean_by_row
from tpfp._counts.summaries import ClassValues, Kind
from tpfp._counts.undefined import warn_undefined
from tpfp._inputs.labels import ask_for_pos_label, is_plain_binary, listed, require_present
from tpfp._inputs.shapes import FORMS, Form
from tpfp._runtime.arrays import Array
from tpfp._table.entries import ENTRIES
from tpfp._table.entry import Entry

AVERAGES = ("macro", "micro", "weighted")
_LONGEST_NAME = 100
_KNOWN_AS = {"auc": "roc_auc", "auroc": "roc_auc", "map": "average_precision", "jaccard": "iou"}


class Metric(NamedTuple):
    name: str  # as it was asked for
    entry: Entry
    summary: Kind[Any]
    average: str | None
    number: Any

    @property
    def needs(self) -> Literal["labels", "probabilities", "scores"]:
        """What to ask a model for."""
        facts = {*self.summary.facts()}
        if facts <= {"predicted"}:
            return "labels"
        ranks = facts <= {"order", "rank", "relevance"} and not self.entry.of_probabilities
        return "scores" if ranks else "probabilities"

    def require_form(self, form: Form) -> None:
        if form not in self.entry.forms:
            takes = " or ".join(FORMS[own] for own in self.entry.forms)
            raise ValueError(f"{self.name} needs {takes}, but these rows have {FORMS[form]}.")

    def values(self, summary: Any, warn: bool) -> Array:
        """Return the value in each group; NaN where it is undefined.

        `warn` is about classes that a mean leaves out. A NaN is the caller's to report.
        """
        with np.errstate(all="ignore"):
            if self.entry.classes is None:
                return np.asarray(self.function(summary))
            by_class = self.summary.by_class(summary, self.function, self.average == "micro")
            return self.combine(by_class, warn)

    def combine(self, by_class: ClassValues, warn: bool) -> Array:
        """Pick the positive class's values, or average those of all classes."""
        values, support, labels, pos_label, form, in_use = by_class
        if values.shape[1] == 1 and (self.average or self.entry.classes == "macro by default"):
            return values[:, 0]
        if (positive := self.positive(labels, pos_label, form)) is not None:
            return values[:, positive]
        undefined = np.isnan(values)
        weights = np.where(undefined, 0, support if self.average == "weighted" else in_use)
        means = mean_by_row(values, weights)
        if warn and len(lost := np.flatnonzero((undefined & in_use)[~np.isnan(means)].any(axis=0))):
            warn_undefined(
                f"{self.name} leaves {listed(labels[lost].tolist())} out of its mean, as the value "
                f"is undefined where {self.entry.undefined_when}."
            )
        return means

    @property
    def function(self) -> Callable[[Any], Any]:
        function, number = self.entry.function, self.number
        return function if number is None else lambda summary: function(summary, number)

    def positive(self, labels: Array, pos_label: Any, form: Form) -> int | None:
        """Return that class's column, which is the last if it is absent; None for an average."""
        if self.average is not None:
            return None
        multilabel = form == "labels"
        present = labels.tolist() if pos_label is not None or len(labels) <= 2 else None
        if present is not None and not multilabel:
            if pos_label is not None:
                require_present(pos_label, present)
                return present.index(pos_label) if pos_label in present else -1
            if is_plain_binary(present):
                return present.index(1) if 1 in present else -1
        if self.entry.classes == "macro by default":
            return None
        if present is not None and not multilabel:
            raise ask_for_pos_label(present)
        stem, at, number = self.name.partition("@")
        macro, micro, weighted = (f"{stem}_{average}{at}{number}" for average in AVERAGES)
        seen = "several labels per row" if multilabel else f"the classes {listed(labels.tolist())}"
        raise ValueError(
            f"With {seen}, {self.name} needs an average: ask for {macro}, {micro} or {weighted}."
        )


def find_metric(name: Any) -> Metric:
    if not isinstance(name, str):
        raise TypeError(f"A metric is named by text, such as 'roc_auc'; got {name!r}.")
    if len(name) > _LONGEST_NAME:
        raise ValueError(f"There is no metric {name[:_LONGEST_NAME]!r}...; see list_metrics().")
    return _find(str(name))


@lru_cache(maxsize=1024)
def _find(name: str) -> Metric:
    head, at, digits = name.partition("@")
    stem, _, average = head.rpartition("_")
    stem, chosen = (stem, average) if average in AVERAGES else (head, None)
    entries = [entry for entry in ENTRIES if entry.name.partition("@")[0] == stem]
    if not entries:
        raise _no_such_metric(name)
    entry = next((e for e in entries if (e.number is not None) == bool(at)), None)
    if entry is None:
        problem = "takes no number" if at else f"needs a number, as in {entries[0].name}"
        raise ValueError(f"{stem} {problem}; got {name!r}.")
    if chosen and entry.classes is None:
        raise ValueError(f"{entry.name} has no value per class, so it takes no _{chosen}.")
    number = (
        entry.number(f"The number in {name!r}", _number(name, digits)) if entry.number else None
    )
    return Metric(name, entry, entry.summary.given(number, chosen), chosen, number)


def _number(name: str, digits: str) -> float:
    for read in (int, float):
        with suppress(ValueError):
            if math.isfinite(number := read(digits)):
                return number
    raise ValueError(f"{name!r} must end in a finite number after the @.")


def _no_such_metric(name: str) -> ValueError:
    from difflib import get_close_matches  # too slow to import for every user

    head, at, digits = name.lower().partition("@")
    spellings = {}
    for entry in ENTRIES:
        stem, numbered, example = entry.name.partition("@")
        for suffix in ("", *(f"_{average}" for average in AVERAGES if entry.classes)):
            if stem + suffix not in spellings or bool(numbered) == bool(at):
                spellings[stem + suffix] = stem + suffix + (numbered and f"@{digits or example}")
    head = head.removeprefix("neg_").removesuffix("_score")  # scikit-learn's habits
    near = get_close_matches(_KNOWN_AS.get(head, head), spellings, cutoff=0.5)
    hint = f" Did you mean {' or '.join(repr(spellings[one]) for one in near)}?" if near else ""
    return ValueError(f"There is no metric {name!r}.{hint} list_metrics() gives every name.")
