"""Take metrics within each query, and average them over the queries."""

import numpy as np

from tpfp._counts.samples import Sample
from tpfp._counts.summaries import Terms, Totals
from tpfp._counts.summaries.lists import weights_of_lists
from tpfp._counts.summaries.sums import add_totals, totals_of
from tpfp._counts.undefined import warn_undefined
from tpfp._inputs.encoding import encode
from tpfp._inputs.grouping import Grouping
from tpfp._runtime.arrays import Array
from tpfp._table.selection import Selection


class QuerySelection(Selection):
    """Each metric's summary is a sum over queries. Queries count equally, except that a metric of a
    ranked list takes the rows' weight as their query's.

    Bin 0 holds the values where they are defined, and bin 1 a 1 for each query where they are not.
    """

    def per_query(
        self, sample: Sample, groups: Grouping | None = None
    ) -> tuple[list[Array], Grouping | None]:
        """Return each metric's value in each query, and the queries' groups.

        A query whose rows lie in several groups is a list of its own in each.
        """
        queries, groups = _queries(sample, groups)
        return super().measure(sample, queries, warn=False), groups

    def query_weights(self, sample: Sample, groups: Grouping | None = None) -> list[Array | None]:
        """Return the weights by which each metric averages its `per_query` values, if any."""
        weights = None
        if sample.weights is not None and any(metric.entry.graded for metric in self.metrics):
            weights = weights_of_lists(sample.weights, _queries(sample, groups)[0])
        return [weights if metric.entry.graded else None for metric in self.metrics]

    def summarise(self, sample: Sample, groups: Grouping | None = None) -> list[Totals]:
        each, of_queries = self.per_query(sample, groups)
        weighed = zip(each, self.query_weights(sample, groups), strict=True)
        return [_totals(values, weights, of_queries) for values, weights in weighed]

    def add(self, first: list[Totals], second: list[Totals]) -> list[Totals]:
        return [*map(add_totals, first, second)]

    def values(self, summaries: list[Totals], warn: bool = True) -> list[Array]:
        for metric, totals in zip(self.metrics, summaries, strict=True):
            lost, queries = totals.total[:, 1].sum(), totals.weight[:, 1].sum()
            if warn and 0 < lost < queries:
                warn_undefined(
                    f"{metric.name} leaves {lost:,.0f} of {queries:,.0f} queries out of its mean, "
                    f"as it is undefined where {metric.entry.undefined_when}."
                )
        with np.errstate(invalid="ignore"):
            return [totals.mean() for totals in summaries]

    def measure(
        self, sample: Sample, groups: Grouping | None = None, warn: bool = True
    ) -> list[Array]:
        return self.values(self.summarise(sample, groups), warn)


def _queries(sample: Sample, groups: Grouping | None) -> tuple[Grouping, Grouping | None]:
    """Return the rows' queries, and the queries' groups."""
    assert sample.query is not None
    count = 1 if groups is None else len(groups.labels)
    queries = Grouping(*encode(sample.query * count + groups.codes if groups else sample.query))
    return queries, groups and Grouping(groups.labels, queries.labels % count)


def _totals(values: Array, weights: Array | None, groups: Grouping | None) -> Totals:
    lost = np.isnan(values)
    counted = np.where(lost, 0.0, 1.0 if weights is None else weights)
    defined = totals_of(Terms(np.where(lost, 0, values)), counted, groups)
    return Totals(np.dstack([defined.sums, totals_of(Terms(lost), None, groups).sums]))
