"""Several metrics at once. Each summary that they need is made once."""

from collections.abc import Sequence
from typing import Any

from tpfp._inputs.batch import Batch
from tpfp._inputs.grouping import Grouping
from tpfp._inputs.messages import warn_if_nan
from tpfp._inputs.statistics import derive
from tpfp._kernels.groups import GroupAreas
from tpfp._runtime.arrays import Array
from tpfp._summaries import Aggregator, ClassValues, Thresholds
from tpfp._summaries.thresholds import classes_of
from tpfp._table.metric import Metric


class Selection:
    """Values come in the order of `metrics`, and summaries in that of `aggregators`."""

    def __init__(self, metrics: Sequence[Metric], keep: Sequence[Aggregator[Any]] = ()) -> None:
        """`keep` adds summaries that no metric needs."""
        self.metrics = metrics
        self.names = [metric.name for metric in metrics]
        self.aggregators = [*dict.fromkeys([*(metric.summary for metric in metrics), *keep])]
        needs = [*(m.statistics for m in metrics), *(aggregator.needs() for aggregator in keep)]
        self.statistics = (*dict.fromkeys(name for own in needs for name in own),)
        self.sorts = {*self.statistics} == {
            "order",
            "positive",
        }  # the engine alone reads the scores
        self._places = [self.aggregators.index(metric.summary) for metric in metrics]

    def prepare(self, batch: Batch) -> None:
        """Check that the rows can serve every metric, and derive the statistics that they need."""
        for metric in self.metrics:
            if batch.form not in metric.entry.forms:
                metric.require_form(batch.form)
        derive(batch, self.statistics)

    def summarise(self, batch: Batch, groups: Grouping | None = None) -> list[Any]:
        self.prepare(batch)
        return [aggregator.of(batch, groups) for aggregator in self.aggregators]

    def add(self, first: list[Any], second: list[Any]) -> list[Any]:
        triples = zip(self.aggregators, first, second, strict=True)
        return [aggregator.add(ours, theirs) for aggregator, ours, theirs in triples]

    def values(self, summaries: list[Any], warn: bool = True) -> list[Array]:
        """Return each metric's value in each group; NaN, in silence, where it is undefined."""
        places = zip(self.metrics, self._places, strict=True)
        return [metric.values(summaries[place], warn) for metric, place in places]

    def measure(
        self, batch: Batch, groups: Grouping | None = None, warn: bool = True
    ) -> list[Array]:
        """Return the `values` of these rows' summaries. An area that shares none keeps none."""
        self.prepare(batch)
        summaries, found = {}, []
        in_groups: dict[int, GroupAreas] = {}
        for metric, place in zip(self.metrics, self._places, strict=True):
            summary, area = metric.summary, metric.entry.area
            if not (area and isinstance(summary, Thresholds)) or (
                groups is None and self._places.count(place) > 1
            ):
                if place not in summaries:
                    summaries[place] = summary.of(batch, groups)
                found.append(metric.values(summaries[place], warn))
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

    def as_floats(self, values: list[Array]) -> dict[str, float]:
        """Return the values of a single group by name, with a warning for each that is NaN."""
        found = {}
        for metric, value in zip(self.metrics, values, strict=True):
            found[metric.name] = warn_if_nan(value.item(), metric.name, metric.entry.undefined_when)
        return found
