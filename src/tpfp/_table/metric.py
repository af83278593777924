"""What the table states of a metric, and how a summary gives the metric's value."""

import math
from collections.abc import Callable, Iterable
from fractions import Fraction
from typing import Any, Literal, NamedTuple

import numpy as np

from tpfp._inputs import messages
from tpfp._inputs.batch import FORMS, Form, Statistic
from tpfp._inputs.labels import (
    ask_for_pos_label,
    class_name,
    find_class,
    is_plain_binary,
    require_present,
)
from tpfp._inputs.messages import argument, listed, spell
from tpfp._inputs.options import Options
from tpfp._kernels.groups import GroupAreas
from tpfp._kernels.resample.influence import Influence, SortedRows
from tpfp._kernels.types import Rows
from tpfp._runtime.arrays import Array
from tpfp._summaries import Aggregator, ClassValues, Outcomes, Totals
from tpfp._summaries.aggregator import are_flags, in_means, positive_label
from tpfp._summaries.confusion import pool_classes
from tpfp._table.averages import SKIP, Undefined, average_classes

AVERAGES = ("macro", "micro", "weighted")
HIGHER, LOWER = True, False  # which is better
SHARE = (0.0, 1.0)
SIGNED = (-1.0, 1.0)
POSITIVE = (0.0, math.inf)
SINGLE_LABEL: tuple[Form, ...] = ("column", "classes")
_QUIET = {warn: Undefined(warns=warn, warns_of_nan=False) for warn in (False, True)}


class Criterion(NamedTuple):
    """A metric of two classes' predicted labels, in a form that serves every threshold at once.

    The formula takes arrays and exact fractions alike, and multiplies no two counts.
    """

    formula: Callable[[Outcomes], Any]
    exact: Callable[[Outcomes], Any] | None = None  # the formula, if its constants are rounded
    signed: bool = False  # a difference, so its rounding error does not shrink with its value
    squared: bool = False  # the formula gives the value times its magnitude, which is rational
    monotone: bool = True  # it improves with TP, worsens with FP, and peaks on no straight line

    def rounded(self, outcomes: Outcomes) -> Array:
        """Return the value at each cut; NaN where it is undefined."""
        with np.errstate(all="ignore"):
            values: Array = self._root(self.formula(outcomes))
        return values

    def merit(self, counts: Iterable[float]) -> Fraction:
        """Return an exact number that is ordered as the values are."""
        return Fraction((self.exact or self.formula)(Outcomes._make(map(Fraction, counts))))

    def value(self, counts: Iterable[float]) -> float:
        return float(self._root(float(self.merit(counts))))

    def negated(self) -> "Criterion":
        exact = self.exact or self.formula
        return self._replace(formula=lambda o: -self.formula(o), exact=lambda o: -exact(o))

    def _root(self, merit: Any) -> Any:
        return np.copysign(np.sqrt(np.abs(merit)), merit) if self.squared else merit


class Area(NamedTuple):
    """The engine's own ways to an area. They keep no counts, which halves the time."""

    of_rows: Callable[[Rows], float]
    of_groups: Callable[[GroupAreas], Array]
    of_plain: Callable[[Any, Any, Any], float]  # of unread labels, scores and weights; or NaN
    influence: Callable[[SortedRows, Array | None, int], Influence]


class Entry(NamedTuple):
    """`function` takes the summary and, if the name has one, its number. NaN is undefined.

    It returns a value for each group. With `classes`, it takes what the summary holds of single
    classes instead, and the table picks the positive class or averages them.
    """

    name: str  # a number in it is an example
    summary: Aggregator[Any]
    function: Callable[..., Any]
    higher_is_better: bool | None
    range: tuple[float, float]
    about: str
    undefined_when: str = "no row counts"  # a template for `spell`
    title: str = ""  # what messages call it where it was not asked for by name
    number: Callable[[str, Any], Any] | None = None  # checks the number, given what to call it
    classes: Literal["macro by default", "need an average", "always averaged"] | None = None
    forms: tuple[Form, ...] = ("column", "classes", "labels")
    checks: tuple[Statistic, ...] = ()  # what the rows must give besides the summary's needs
    area: Area | None = None
    compiled: int | None = None  # its code in the compiled bootstrap
    needs_target: bool = True
    # For a metric of counts by threshold, whose distinct scores it cannot do without.
    pivots: Literal["rarer", "positives", "all"] = "all"
    criterion: Callable[..., Criterion] | None = None  # takes the number, if the name has one

    @property
    def takes_average(self) -> bool:
        return self.classes in ("macro by default", "need an average")


class Metric(NamedTuple):
    name: str  # as it was asked for
    entry: Entry
    summary: Aggregator[Any]
    average: str | None  # "per_class" until the classes are known
    number: Any
    class_name: str | None = None  # of the one class that is measured against the rest

    @property
    def statistics(self) -> tuple[Statistic, ...]:
        return self.summary.needs() + self.entry.checks

    @property
    def needs(self) -> Literal["labels", "probabilities", "scores", "values"]:
        """What to ask a model for."""
        statistics = {*self.statistics} - {"actual", "positive"}
        if not self.uses_classes:
            return "values"
        if statistics <= {"predicted"}:
            return "labels"
        of_order = {"order", "rank", "relevance", "position"}
        return "scores" if statistics <= of_order else "probabilities"

    @property
    def is_ranked(self) -> bool:
        """Whether it is a metric of a ranked list, whose labels are grades of relevance."""
        return "relevance" in self.summary.needs()

    @property
    def uses_classes(self) -> bool:
        """False where the targets, if there are any, are continuous."""
        return "value" not in self.summary.needs()

    @property
    def needs_target(self) -> bool:
        return self.entry.needs_target or self.average == "weighted"

    def of_class(self, name: str) -> "Metric":
        """Return this `_per_class` metric for one class."""
        stem, at, number = self.name.partition("@")
        full_name = f"{stem.removesuffix('_per_class')}{at}{number}/{name}"
        return self._replace(name=full_name, average=None, class_name=name)

    @property
    def cause(self) -> str:
        """When it is undefined, in the caller's words."""
        return spell(self.entry.undefined_when)

    def require_form(self, form: Form) -> None:
        if form not in self.entry.forms:
            takes = " or ".join(FORMS[own] for own in self.entry.forms)
            raise ValueError(f"{self.name} needs {takes}, but these rows have {FORMS[form]}.")

    def function(self, summary: Any) -> Any:
        function = self.entry.function
        return function(summary) if self.number is None else function(summary, self.number)

    def values(self, summary: Any, warn: bool) -> Array:
        """Return the value in each group; NaN where it is undefined.

        `warn` is about classes that a mean leaves out. A NaN is the caller's to report.
        """
        if self.entry.function is Totals.mean:  # which needs no `errstate`
            return Totals.mean(summary)
        with np.errstate(all="ignore"):
            if self.entry.classes is None:
                return np.asarray(self.function(summary))
            by_class = self.summary.by_class(summary, self.function, self.average == "micro")
            return self.combine(by_class, warn)

    def combine(self, by_class: ClassValues, warn: bool) -> Array:
        """Pick one class's values, or average those of all that count."""
        values, support, labels, pos_label, form, options, in_use = by_class
        by_default = self.entry.classes == "macro by default" and self.class_name is None
        if values.shape[1] == 1 and (self.average in AVERAGES or by_default):
            return values[:, 0]
        if (column := self.column(labels, pos_label, form, options)) is not None:
            return values[:, column]
        if warn and form == "column" and not are_flags(pos_label, form):
            _warn_of_unknown(options["exclude_classes"], labels)
        if self.entry.classes == "always averaged":
            in_use = support > 0
        if (counted := in_means(labels, pos_label, form, options)) is not None:
            in_use = in_use & np.append(counted, False)[: values.shape[1]]
        by_class, cause = by_class._replace(in_use=in_use), self.entry.undefined_when
        return average_classes(by_class, self.average or "macro", self.name, cause, _QUIET[warn])

    def averaged(self, by_class: ClassValues, average: str | None, policy: Undefined = SKIP) -> Any:
        """Return one group's average as a float, or with none its values by class."""
        entry = self.entry
        found = average_classes(by_class, average, entry.title, entry.undefined_when, policy)
        return found[0] if average is None else found.item()

    def of_outcomes(
        self, outcomes: Outcomes, labels: Array, average: str | None, policy: Undefined = SKIP
    ) -> Any:
        """Return `averaged` for a metric of predicted labels, given some classes' outcomes."""
        with np.errstate(invalid="ignore"):
            values = self.function(pool_classes(outcomes) if average == "micro" else outcomes)
        support = outcomes.tp + outcomes.fn
        by_class = ClassValues(values[None], support[None], labels, None, "column")
        return self.averaged(by_class, average, policy)

    def settled(self, value: float, policy: Undefined = SKIP) -> float:
        """Return a single value, or what the policy makes of it if it is undefined."""
        if value == value:
            return value
        entry = self.entry
        return float(policy.replace(np.array(value), entry.title, "", entry.undefined_when))

    def column(self, labels: Array, pos_label: Any, form: Form, options: Options) -> int | None:
        """Return the column of the one class that is measured; None for an average.

        A class that does not occur has the last column, -1.
        """
        assert self.average != "per_class"  # `Selection.expanded` replaces those
        if self.class_name is not None:
            return self._named_column(self.class_name, labels.tolist(), pos_label, form, options)
        if self.average is not None or self.entry.classes == "always averaged":
            return None
        few = form != "labels" and (pos_label is not None or len(labels) <= 3)
        present = labels.tolist() if few else []
        if few and pos_label is not None:
            require_present(pos_label, present)
            return present.index(pos_label) if pos_label in present else -1
        ignored = options["ignore_index"] if form == "column" else None  # but it may be predicted
        classes = [label for label in present if label != ignored]
        if few and is_plain_binary(classes):
            return present.index(1) if 1 in present else -1
        if self.entry.classes == "macro by default":
            return None
        if few and len(classes) <= 2:
            raise ask_for_pos_label(classes)
        if options["task"] == "binary" and form == "column":
            raise ValueError(
                f"task is 'binary', but the predicted labels are among {listed(labels.tolist())}. "
                "If they are scores, such as a map from 0 to 255, pass threshold."
            )
        stem, at, number = self.name.partition("@")
        macro, micro, weighted = (f"{stem}_{average}{at}{number}" for average in AVERAGES)
        seen = (
            "several labels per row"
            if form == "labels"
            else f"the classes {listed(labels.tolist())}"
        )
        raise ValueError(
            f"With {seen}, {self.name} needs an average: ask for {macro}, {micro} or {weighted}."
        )

    def _named_column(
        self, name: str, labels: list[Any], pos_label: Any, form: Form, options: Options
    ) -> int:
        if are_flags(pos_label, form):
            flag = find_class(name, [positive_label(options)]) is not None
            if flag or self.needs == "labels":
                return labels.index(flag) if flag in labels else -1
            labels = [positive_label(options)]
        elif (column := find_class(name, labels)) is not None:
            return column
        elif form == "column" and options["labels"] is None:
            return -1
        raise self.unknown_class(labels)

    def unknown_class(self, classes: list[Any]) -> ValueError:
        if not classes:
            return ValueError(f"{self.name} needs several labels per row to have a value for each.")
        return ValueError(
            f"{self.name} names no class that these rows can measure. Those are "
            f"{listed([*map(class_name, classes)])}."
        )


def _warn_of_unknown(excluded: Array | None, present: Array) -> None:
    """Predicted labels do not list their classes, so only the totals can show a misspelt one."""
    if excluded is not None and not {*excluded.tolist()} & {*present.tolist()}:
        messages.warn(
            f"{argument('exclude_classes')} has {listed(excluded.tolist())}, but no row is of such "
            "a class, so none is left out.",
            UserWarning,
        )
