"""Take metrics within each query, and average them equally over the queries."""

import numpy as np

from tpfp._counts.samples import Sample
from tpfp._counts.summaries import Terms, Totals
from tpfp._counts.summaries.sums import add_totals, totals_of
from tpfp._counts.undefined import warn_undefined
from tpfp._inputs.encoding import encode
from tpfp._inputs.grouping import Grouping
from tpfp._runtime.arrays import Array
from tpfp._table.selection import Selection


class QuerySelection(Selection):
    """Each metric's summary is a sum over queries. Those where it is undefined go to bin 1."""

    def per_query(
        self, sample: Sample, groups: Grouping | None = None
    ) -> tuple[list[Array], Grouping | None]:
        """Return each metric's value in each query, and the queries' groups.

        A query whose rows lie in several groups is a list of its own in each.
        """
        assert sample.query is not None
        count = 1 if groups is None else len(groups.labels)
        queries = Grouping(*encode(sample.query * count + groups.codes if groups else sample.query))
        values = super().measure(sample, queries, warn=False)
        return values, groups and Grouping(groups.labels, queries.labels % count)

    def summarise(self, sample: Sample, groups: Grouping | None = None) -> list[Totals]:
        each, groups = self.per_query(sample, groups)
        terms = (Terms(np.where(np.isnan(v), 0, v), np.isnan(v).astype(np.int64), 2) for v in each)
        return [totals_of(one, None, groups) for one in terms]

    def add(self, first: list[Totals], second: list[Totals]) -> list[Totals]:
        return [*map(add_totals, first, second)]

    def values(self, summaries: list[Totals], warn: bool = True) -> list[Array]:
        for metric, totals in zip(self.metrics, summaries, strict=True):
            counted, lost = map(int, totals.weight.sum(axis=0))
            if warn and counted and lost:
                warn_undefined(
                    f"{metric.name} leaves {lost:,} of {counted + lost:,} queries out of its mean, "
                    f"as it is undefined where {metric.entry.undefined_when}."
                )
        with np.errstate(invalid="ignore"):
            return [totals.mean() for totals in summaries]

    def measure(
        self, sample: Sample, groups: Grouping | None = None, warn: bool = True
    ) -> list[Array]:
        return self.values(self.summarise(sample, groups), warn)
