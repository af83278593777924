"""Several metrics at once, over all rows or by query. Each summary that they need is made once."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np

from tpfp._inputs.batch import Batch
from tpfp._inputs.grouping import Grouping
from tpfp._inputs.labels import encode
from tpfp._inputs.messages import warn_if_nan, warn_undefined
from tpfp._inputs.statistics import derive
from tpfp._kernels.groups import GroupAreas
from tpfp._runtime.arrays import Array
from tpfp._summaries import Aggregator, ClassValues, Lists, Sums, Terms, Thresholds, Totals
from tpfp._summaries.lists import weights_of_lists
from tpfp._summaries.sums import totals_of
from tpfp._summaries.thresholds import classes_of
from tpfp._table.metric import Metric
from tpfp._table.registry import find_metric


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


@dataclass(frozen=True)
class _QueryMean(Sums):
    """Bin 0 adds up a metric's defined values, and bin 1 counts the queries that have none."""

    def can_defer(self, batch: Batch, total: Totals | None) -> bool:
        return False  # each batch numbers its queries anew


class QuerySelection(Selection):
    """Each metric is taken within each query, and averaged over the queries.

    Queries count equally, except that a metric of a ranked list takes the rows' weight as their
    query's.
    """

    def __init__(self, metrics: Sequence[Metric]) -> None:
        super().__init__(metrics)
        self._within = Selection(metrics)
        self.sorts = False
        self.aggregators = [_QueryMean(Terms, ())] * len(metrics)

    def per_query(
        self, batch: Batch, groups: Grouping | None = None
    ) -> tuple[list[Array], Grouping | None]:
        """Return each metric's value in each query, and the queries' groups.

        A query whose rows lie in several groups is a list of its own in each.
        """
        queries, groups = _queries(batch, groups)
        return self._within.measure(batch, queries, warn=False), groups

    def query_weights(self, batch: Batch, groups: Grouping | None = None) -> list[Array | None]:
        """Return the weights by which each metric averages its `per_query` values, if any."""
        weights = None
        if batch.weights is not None and any(metric.is_ranked for metric in self.metrics):
            weights = weights_of_lists(batch.weights, _queries(batch, groups)[0])
        return [weights if metric.is_ranked else None for metric in self.metrics]

    def summarise(self, batch: Batch, groups: Grouping | None = None) -> list[Totals]:
        each, of_queries = self.per_query(batch, groups)
        weighed = zip(each, self.query_weights(batch, groups), strict=True)
        return [_totals(values, weights, of_queries) for values, weights in weighed]

    def values(self, summaries: list[Totals], warn: bool = True) -> list[Array]:
        for metric, totals in zip(self.metrics, summaries, strict=True):
            lost, queries = totals.total[:, 1].sum(), totals.weight[:, 1].sum()
            if warn and 0 < lost < queries:
                warn_undefined(
                    f"{metric.name} leaves {lost:,.0f} of {queries:,.0f} queries out of its mean, "
                    f"as it is undefined where {metric.cause}."
                )
        with np.errstate(invalid="ignore"):
            return [totals.mean() for totals in summaries]

    def measure(
        self, batch: Batch, groups: Grouping | None = None, warn: bool = True
    ) -> list[Array]:
        return self.values(self.summarise(batch, groups), warn)


def select(
    names: str | Iterable[str], by_query: bool = False, max_thresholds: int | None = None
) -> Selection:
    """Look up one name or several. A name that is repeated counts once."""
    if isinstance(names, str):
        return _select((str(names),), by_query, max_thresholds)
    if not isinstance(names, Iterable):
        raise TypeError(f"Name a metric by text, or several in a list; got {names!r}.")
    if not (wanted := tuple(dict.fromkeys(find_metric(name).name for name in names))):
        raise ValueError("Name at least one metric; list_metrics() gives every name.")
    return _select(wanted, by_query, max_thresholds)


@lru_cache(maxsize=256)
def _select(names: tuple[str, ...], by_query: bool, max_thresholds: int | None) -> Selection:
    metrics = [*map(find_metric, names)]
    cut_offs = [metric.number for metric in metrics if metric.is_ranked]

    def shared(summary: Aggregator[Any]) -> Aggregator[Any]:
        if isinstance(summary, Lists):  # the deepest ordering serves every cut-off
            return Lists(None if None in cut_offs else max(cut_offs))
        if isinstance(summary, Thresholds) and not by_query:
            return replace(summary, most=max_thresholds)
        return summary

    metrics = [metric._replace(summary=shared(metric.summary)) for metric in metrics]
    return QuerySelection(metrics) if by_query else Selection(metrics)


def _queries(batch: Batch, groups: Grouping | None) -> tuple[Grouping, Grouping | None]:
    """Return the rows' queries, and the queries' groups."""
    assert batch.query is not None
    count = 1 if groups is None else len(groups.labels)
    queries = Grouping(*encode(batch.query * count + groups.codes if groups else batch.query))
    return queries, groups and Grouping(groups.labels, queries.labels % count)


def _totals(values: Array, weights: Array | None, groups: Grouping | None) -> Totals:
    lost = np.isnan(values)
    counted = np.where(lost, 0.0, 1.0 if weights is None else weights)
    defined = totals_of(Terms(np.where(lost, 0, values)), counted, groups)
    return Totals(np.dstack([defined.sums, totals_of(Terms(lost), None, groups).sums]))
