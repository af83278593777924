"""Several metrics at once. Each summary that they need is made once."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np

from tpfp._inputs.batch import Batch, Form, Statistic
from tpfp._inputs.grouping import Grouping
from tpfp._inputs.labels import class_name, distinct, find_class, is_plain_binary
from tpfp._inputs.messages import warn_if_nan
from tpfp._inputs.options import Options
from tpfp._inputs.statistics import derive
from tpfp._kernels.groups import GroupAreas
from tpfp._runtime.arrays import Array
from tpfp._summaries import Aggregator, ClassValues, Thresholds
from tpfp._summaries.aggregator import excluded_labels, positive_label
from tpfp._summaries.one_pass import column_sums, is_plain_column
from tpfp._summaries.sums import SumsByLabel
from tpfp._summaries.thresholds import classes_of
from tpfp._table.metric import Metric

ByClassCache: TypeAlias = dict[tuple[str, Any], ClassValues]


class Classes(NamedTuple):
    """The classes that metrics can name, as the user knows them."""

    labels: list[Any]
    form: Form
    holds_labels: bool  # or else one score per row is for the positive class
    options: Options

    @classmethod
    def of(cls, batches: Sequence[Batch]) -> Self:
        first, predicting = batches[0], [batch for batch in batches if batch.holds_labels]
        if known := [batch for batch in batches if batch.form != "column"]:
            assert known[0].classes is not None
            return cls(known[0].classes.tolist(), known[0].form, False, first.options)
        columns = [first.target] * first.labelled + [
            b.predicted for b in predicting if b.has("predicted")
        ]
        present = {label for column in columns for label in distinct(column).tolist()}
        return cls.beside_one_column(sorted(present), bool(predicting), first.options)

    @classmethod
    def beside_one_column(cls, present: list[Any], holds_labels: bool, options: Options) -> Self:
        if options["labels"] is not None:
            present = options["labels"].tolist()
        elif not holds_labels and is_plain_binary(present) and options["pos_label"] in (None, 0, 1):
            both = [min(*present, 0, 1), 1]  # the rows may all be of one class
            present = (
                [*map(bool, both)]
                if any(label is True or label is False for label in present)
                else both
            )
        return cls(present, "column", holds_labels, options)

    def expand(self, metric: Metric) -> list[Metric]:
        if metric.average != "per_class" and metric.class_name is None:
            return [metric]
        labels, positive = self.labels, positive_label(self.options)
        if self.form == "classes" and isinstance(metric.summary, SumsByLabel):
            raise metric.unknown_class([])
        if self.form == "column" and not (self.holds_labels and metric.needs == "labels"):
            has_other = metric.needs == "labels" and len({*labels, positive}) <= 2
            labels = (
                sorted({*labels, positive})
                if has_other
                else [label for label in labels if label == positive] or [positive]
            )
        if metric.class_name is not None:
            if find_class(metric.class_name, labels) is None:
                raise metric.unknown_class(labels)
            return [metric]
        excluded = excluded_labels(self.options, self.form)
        return [metric.of_class(class_name(label)) for label in labels if label not in excluded]


def _value(metric: Metric, summary: Any, warn: bool, cache: ByClassCache) -> Array:
    """The names of single classes share one computation for all classes."""
    if metric.class_name is None:
        return metric.values(summary, warn)
    if (key := (metric.entry.name, metric.number)) not in cache:
        with np.errstate(all="ignore"):
            cache[key] = metric.summary.by_class(summary, metric.function, False)
    return metric.combine(cache[key], warn)


class _OnePass(NamedTuple):
    """Which summaries of a plain column come from one pass over it."""

    places: list[int]  # among the aggregators
    statistics: set[Statistic]  # that those add up
    bins: int
    others: tuple[Statistic, ...]  # that the other summaries need for each row

    @classmethod
    def of(cls, aggregators: Sequence[Aggregator[Any]], metrics: Sequence[Metric]) -> Self:
        places, bins = [], 0
        statistics: set[Statistic] = set()
        others = [name for metric in metrics for name in metric.entry.checks]
        for place, aggregator in enumerate(aggregators):
            own, needs = aggregator.bins_in_one_pass(), aggregator.needs()
            # A pass has one set of bins, and reads the targets as classes or as numbers.
            mixed = statistics and ("value" in needs) != ("value" in statistics)
            if own is None or (own and bins) or mixed:
                others += needs
            else:
                places.append(place)
                statistics.update(needs)
                bins = bins or own
        return cls(places, statistics, bins, (*dict.fromkeys(others),))

    def serves(self, batch: Batch) -> bool:
        """Rows that already have their statistics are summed from those."""
        return is_plain_column(batch) and not all(map(batch.has, self.statistics - {"rank"}))


class Selection:
    """Values come in the order of `metrics`, and summaries in that of `aggregators`."""

    def __init__(self, metrics: Sequence[Metric], keep: Sequence[Aggregator[Any]] = ()) -> None:
        """`keep` adds summaries that no metric needs."""
        self.metrics = metrics
        self.names = [metric.name for metric in metrics]
        self.aggregators = [*dict.fromkeys([*(metric.summary for metric in metrics), *keep])]
        needs = [*(m.statistics for m in metrics), *(aggregator.needs() for aggregator in keep)]
        self.statistics = (*dict.fromkeys(name for own in needs for name in own),)
        # Whether the engine alone reads the scores.
        self.sorts = {*self.statistics} == {"order", "positive"}
        self.ranks = {*self.statistics} == {"relevance", "position"}
        self.names_classes = any(
            m.average == "per_class" or m.class_name is not None for m in metrics
        )
        self._keep = keep
        self._places = [self.aggregators.index(metric.summary) for metric in metrics]
        self._placed = [*zip(metrics, self._places, strict=True)]

    @property
    def aggregators(self) -> list[Aggregator[Any]]:
        return self._aggregators

    @aggregators.setter
    def aggregators(self, aggregators: list[Aggregator[Any]]) -> None:
        self._aggregators = aggregators
        self.one_pass = _OnePass.of(aggregators, self.metrics)

    def expanded(self, classes: Classes) -> Self:
        """Replace each `_per_class` name by one for each class, and check the classes named."""
        if not self.names_classes:
            return self
        metrics = {m.name: m for metric in self.metrics for m in classes.expand(metric)}
        return self._of([*metrics.values()])

    def for_rows(self, batches: Sequence[Batch]) -> Self:
        """Return `expanded` for the classes of these models' rows."""
        if not self.names_classes:
            return self
        for batch in batches:
            self.prepare(batch)
        return self.expanded(Classes.of(batches))

    def _of(self, metrics: Sequence[Metric]) -> Self:
        return type(self)(metrics, self._keep) if self._keep else type(self)(metrics)

    def prepare(self, batch: Batch) -> None:
        """Check that the rows can serve every metric, and derive the statistics that they need."""
        self._require_served(batch)
        derive(batch, self.statistics)

    def _require_served(self, batch: Batch) -> None:
        for metric in self.metrics:
            if batch.form not in metric.entry.forms:
                metric.require_form(batch.form)
            if not batch.labelled and metric.needs_target:
                raise TypeError(f"{metric.name} needs true labels, but y_true is None.")

    def _prepare_or_sum(self, batch: Batch, groups: Grouping | None) -> dict[int, Any]:
        """Return the summaries that one pass makes, by place. Prepare the rows for the others."""
        self._require_served(batch)
        plan = self.one_pass
        if groups is None and plan.serves(batch):
            derive(batch, plan.others)
            if (sums := column_sums(batch, plan.statistics, plan.bins)) is not None:
                return {at: self.aggregators[at].of_sums(batch, sums) for at in plan.places}
        derive(batch, self.statistics)
        return {}

    def summarise(self, batch: Batch, groups: Grouping | None = None) -> list[Any]:
        summed = self._prepare_or_sum(batch, groups)
        return [
            summed[place] if place in summed else aggregator.of(batch, groups)
            for place, aggregator in enumerate(self.aggregators)
        ]

    def add(self, first: list[Any], second: list[Any]) -> list[Any]:
        triples = zip(self.aggregators, first, second, strict=True)
        return [aggregator.add(ours, theirs) for aggregator, ours, theirs in triples]

    def add_all(self, parts: list[list[Any]]) -> list[Any]:
        by_aggregator = zip(self.aggregators, *parts, strict=True)
        return [aggregator.add_all(summaries) for aggregator, *summaries in by_aggregator]

    def values(self, summaries: list[Any], warn: bool = True) -> list[Array]:
        """Return each metric's value in each group; NaN, in silence, where it is undefined."""
        by_class: ByClassCache = {}
        return [_value(metric, summaries[place], warn, by_class) for metric, place in self._placed]

    def measure(
        self, batch: Batch, groups: Grouping | None = None, warn: bool = True
    ) -> list[Array]:
        """Return the `values` of these rows' summaries. An area that shares none keeps none."""
        summaries = self._prepare_or_sum(batch, groups)
        found = []
        cache: ByClassCache = {}
        in_groups: dict[int, GroupAreas] = {}
        for metric, place in self._placed:
            summary, area = metric.summary, metric.entry.area
            if not (area and isinstance(summary, Thresholds)) or (
                groups is None and self._places.count(place) > 1
            ):
                if place not in summaries:
                    summaries[place] = self._summary_to_measure(summary, batch, groups)
                found.append(_value(metric, summaries[place], warn, cache))
            elif groups is None:
                by_class = summary.values_of_rows(area.of_rows, batch, metric.average == "weighted")
                found.append(metric.combine(by_class, warn))
            else:
                if place not in in_groups:
                    in_groups[place] = summary.areas_in_groups(batch, groups)
                both = in_groups[place]
                by_class = ClassValues(area.of_groups(both), both.positives, *classes_of(batch))
                found.append(metric.combine(by_class, warn))
        return found

    def _summary_to_measure(
        self, summary: Aggregator[Any], batch: Batch, groups: Grouping | None
    ) -> Any:
        if groups is None and isinstance(summary, Thresholds):
            pivots = {metric.entry.pivots for metric in self.metrics if metric.summary == summary}
            if "all" not in pivots:
                return summary.of_order(batch, precision="positives" in pivots)
        return summary.of(batch, groups)

    def as_floats(self, values: list[Array]) -> dict[str, float]:
        """Return the values of a single group by name, with a warning for each that is NaN."""
        found = {}
        for place, metric in enumerate(self.metrics):
            found[metric.name] = value = values[place].item()
            if value != value:
                warn_if_nan(value, metric.name, metric.entry.undefined_when)
        return found
