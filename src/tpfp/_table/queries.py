"""Take metrics within each query, and average them over the queries."""

from collections.abc import Sequence
from operator import attrgetter
from typing import Any

import numpy as np

from tpfp._inputs.batch import Batch
from tpfp._inputs.grouping import Grouping
from tpfp._inputs.labels import encode
from tpfp._inputs.messages import warn_undefined
from tpfp._kernels.types import Points
from tpfp._runtime.arrays import Array
from tpfp._summaries import Aggregator, Lists, Stack, Sums, Terms, Totals
from tpfp._summaries.lists import weights_of_lists
from tpfp._summaries.queries import GatheredLists, GatheredRows, ListsById, RowsById
from tpfp._summaries.sums import totals_of
from tpfp._table.metric import Metric
from tpfp._table.selection import Selection


class _QueryMean(Sums):
    """Bin 0 adds up a metric's defined values, and bin 1 counts the queries that have none."""

    def can_defer(self, batch: Batch, total: Totals | None) -> bool:
        return False  # each batch numbers its queries anew


class QuerySelection(Selection):
    """Each metric is taken within each query, and averaged over the queries.

    Queries count equally, except that a metric of a ranked list takes the rows' weight as their
    query's.
    """

    def __init__(self, metrics: Sequence[Metric], keep: Sequence[Aggregator[Any]] = ()) -> None:
        """The summaries in `keep` come last, and are of all the rows together."""
        super().__init__(metrics, keep)
        self._keep = keep
        self._within = Selection(metrics)
        self.sorts = False
        self.aggregators = [*[_QueryMean(Terms, ())] * len(metrics), *keep]

    def per_query(
        self, batch: Batch, groups: Grouping | None = None
    ) -> tuple[list[Array], Grouping | None]:
        """Return each metric's value in each query, and the queries' groups.

        A query whose rows lie in several groups is a list of its own in each.
        """
        by_row = not all(metric.is_ranked for metric in self.metrics)
        queries, groups = _queries(batch, groups, by_row)
        self.prepare(batch)
        within = self._within
        if any(map(_is_map, self.metrics)) and (batch.order == -np.inf).any():
            within = Selection([*map(_of_retrieved, self.metrics)])
        return within.measure(batch, queries, warn=False), groups

    def query_weights(self, batch: Batch, groups: Grouping | None = None) -> list[Array | None]:
        """Return the weights by which each metric averages its `per_query` values, if any."""
        weights = None
        if batch.weights is not None and any(metric.is_ranked for metric in self.metrics):
            weights = weights_of_lists(batch.weights, _queries(batch, groups, False)[0])
        return [weights if metric.is_ranked else None for metric in self.metrics]

    def summarise(self, batch: Batch, groups: Grouping | None = None) -> list[Any]:
        each, of_queries = self.per_query(batch, groups)
        weighed = zip(each, self.query_weights(batch, groups), strict=True)
        totals = [_totals(values, weights, of_queries) for values, weights in weighed]
        return totals + [aggregator.of(batch, groups) for aggregator in self._keep]

    def values(self, summaries: list[Any], warn: bool = True) -> list[Array]:
        summaries = summaries[: len(self.metrics)]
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


class GatheringSelection(QuerySelection):
    """The same for a stream in which any batch may hold more rows of any query."""

    def __init__(self, metrics: Sequence[Metric], keep: Sequence[Aggregator[Any]] = ()) -> None:
        super().__init__(metrics, keep)
        self._of_rows = QuerySelection([metric for metric in metrics if not metric.is_ranked])
        summaries = self._within.aggregators
        by_id: list[Aggregator[Any]] = [ListsById(s) for s in summaries if isinstance(s, Lists)]
        if self._of_rows.metrics:
            by_id.append(RowsById(tuple(s for s in summaries if not isinstance(s, Lists))))
        self.aggregators = [*by_id, *keep]

    def summarise(self, batch: Batch, groups: Grouping | None = None) -> list[Any]:
        return Selection.summarise(self, batch, groups)

    def values(self, summaries: list[Any], warn: bool = True) -> list[Array]:
        totals: dict[str, Totals] = {}
        for summary in summaries:
            if isinstance(summary, GatheredRows):
                totals |= zip(
                    self._of_rows.names, self._of_rows.summarise(summary.rows), strict=True
                )
            elif isinstance(summary, GatheredLists):
                lists = summary.checked()
                for metric in filter(attrgetter("is_ranked"), self.metrics):
                    totals[metric.name] = _totals(metric.values(lists, False), lists.weights, None)
        return super().values([totals[name] for name in self.names], warn)


def _is_map(metric: Metric) -> bool:
    return metric.entry.name == "average_precision"


def _of_retrieved(metric: Metric) -> Metric:
    """Make average precision take the score -inf for a row that was not retrieved."""
    if not _is_map(metric):
        return metric
    return metric._replace(entry=metric.entry._replace(function=_retrieved_precision, area=None))


def _retrieved_precision(counts: Points | Stack) -> Array:
    stack = Stack.of(counts)
    tp, fp, _, _ = stack.outcomes()
    found = np.where(stack.thresholds == -np.inf, 0.0, stack.positives * (tp / (tp + fp)))
    shares: Array = np.minimum(stack.total(found) / stack.total(stack.positives), 1)
    return shares


def _queries(
    batch: Batch, groups: Grouping | None, by_row: bool
) -> tuple[Grouping, Grouping | None]:
    """Return the rows' queries, and the queries' groups. Only `Lists` can do without `by_row`."""
    codes = batch.query_by_row() if by_row or groups else batch.query
    assert codes is not None
    if groups is None and batch.query_ids is not None:  # then every code occurs
        return Grouping(np.arange(len(batch.query_ids)), codes), None
    count = 1 if groups is None else len(groups.labels)
    queries = Grouping(*encode(codes * count + groups.codes if groups else codes))
    return queries, groups and Grouping(groups.labels, queries.labels % count)


def _totals(values: Array, weights: Array | None, groups: Grouping | None) -> Totals:
    lost = np.isnan(values)
    counted = np.where(lost, 0.0, 1.0 if weights is None else weights)
    defined = totals_of(Terms(np.where(lost, 0, values)), counted, groups)
    return Totals(np.dstack([defined.sums, totals_of(Terms(lost), None, groups).sums]))
