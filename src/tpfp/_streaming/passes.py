"""Exact metrics of any batches that can be read twice, in memory that follows the rarer class.

The first pass makes the small summaries, and collects the rarer class's scores. The second counts
all rows into the gaps and ties between those. The parts of a pass pickle and merge, so the batches
may lie on any number of machines, and no row moves.

    job = TwoPass(["roc_auc", "log_loss"])
    while job.plan is not None:
        part = job.plan.start()
        for y_true, y_score in batches():
            part.update(y_true, y_score)
        job.finish(part)
    job.result()
"""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np

from tpfp._inputs.batch import Batch, Convention
from tpfp._inputs.exact import comparable, is_text
from tpfp._inputs.grouping import Grouping
from tpfp._inputs.labels import encode
from tpfp._inputs.options import Options
from tpfp._inputs.reader import MEASURE, NoRowsError, read_models
from tpfp._inputs.statistics import derive
from tpfp._runtime.arrays import Array
from tpfp._streaming.base import is_empty
from tpfp._streaming.groups import ByGroup, Grouped
from tpfp._streaming.metric_set import MetricSet
from tpfp._streaming.stream import Layout, Stream
from tpfp._summaries import Aggregator, Stack, Tables, Thresholds
from tpfp._summaries.aggregator import positive_label
from tpfp._summaries.gaps import GapCounts, Gaps
from tpfp._summaries.pivots import Collected, Pivots, Side, checksums, columns_of
from tpfp._table import Selection

MAX_PIVOTS = 50_000_000  # each takes 50 to 100 bytes
NO_ROWS = "There are no rows, or each has a missing value or a weight of zero."


class FirstPlan(NamedTuple):
    settings: dict[str, Any]  # of a `MetricSet`
    grouped: bool
    extra: tuple[Aggregator[Any], ...]
    limit: int
    sides: dict[Thresholds, tuple[Side, ...]]  # where an earlier attempt has counted the classes

    def start(self) -> FirstPass:
        return FirstPass(self)


class FirstPass(MetricSet):
    """A `MetricSet` that keeps pivots in the place of counts by threshold, perhaps by group."""

    def __init__(self, plan: FirstPlan) -> None:
        self._plan = plan
        super().__init__(**plan.settings)

    def update(
        self, y_true: Any, y_score: Any, *, sample_weight: Any = None, query: Any = None,
        group: Any = None,
    ) -> None:  # fmt: skip
        """Add a batch. With groups, it must hold whole queries."""
        assert (group is not None) == self._plan.grouped
        if not (is_empty(y_true) and is_empty(y_score)):
            self._add(lambda *how: read_grouped(y_true, y_score, sample_weight, query, group, *how))

    def _select(self, by_query: bool) -> Selection:
        selection = super()._select(by_query)
        return type(selection)(selection.metrics, [*selection._keep, *self._plan.extra])

    def _selection_for(self, layout: Layout) -> Selection:
        selection = copy.copy(self._final_selection(layout))
        if not layout.by_query:
            selection.aggregators = [
                *map(partial(self._stand_in, selection, layout), selection.aggregators)
            ]
        if not self._plan.grouped:
            return selection
        by_group = Selection(selection.metrics, selection._keep)
        by_group.aggregators = [ByGroup(selection)]
        return by_group

    def _final_selection(self, layout: Layout) -> Selection:
        return super()._selection_for(layout)

    def _stand_in(
        self, selection: Selection, layout: Layout, aggregator: Aggregator[Any]
    ) -> Aggregator[Any]:
        if not isinstance(aggregator, Thresholds) or aggregator.most is not None:
            return aggregator
        if (sides := self._plan.sides.get(aggregator)) is not None:
            return Pivots(aggregator, sides, self._plan.limit)
        metrics = [metric for metric in selection.metrics if metric.summary == aggregator]
        needs = {metric.entry.pivots for metric in metrics}
        kept = aggregator in selection._keep
        side: Side = "all" if "all" in needs else "positives"
        sides = (side,)
        if layout.width > 1 and not (kept or aggregator.pooled or side == "all"):
            # Beside a rare class's probability stands a common one's, which few metrics ask for.
            how = layout.classes, self._options["pos_label"], layout.form, self._options
            asked = {None if m.average == "per_class" else m.column(*how) for m in metrics}
            sides = (*(side if asked & {None, at} else "none" for at in range(layout.width)),)
        return Pivots(aggregator, sides, self._plan.limit, needs == {"rarer"} and not kept)

    def _empty_copy(self, **settings: Any) -> Self:
        return type(self)(self._plan)

    def __getstate__(self) -> dict[str, Any]:
        """No state outlives its job, so this need not be the saved form."""
        stream = self._flushed()
        return {"plan": self._plan, "stream": stream and stream[1:]}

    def __setstate__(self, state: dict[str, Any]) -> None:
        FirstPass.__init__(self, state["plan"])
        if (fields := state["stream"]) is not None:
            stream = Stream(self._selection_for(fields[0]), *fields)
            self._state = self._state._replace(stream=stream)


class SecondPlan(NamedTuple):
    options: Options
    layout: Layout
    graded: bool
    groups: Array | None  # the labels
    gaps: dict[Thresholds, list[Gaps]]  # for each column

    def start(self) -> SecondPass:
        return SecondPass(self)


class SecondPass:
    """Counts between the pivots. It pickles without them, and can then only be merged."""

    def __init__(self, plan: SecondPlan) -> None:
        self._plan: SecondPlan | None = plan
        every = [gaps for columns in plan.gaps.values() for gaps in columns]
        self.counts: list[GapCounts] = [gaps.empty() for gaps in every]
        self.checksums = np.zeros((len(every), every[0].groups), np.uint64)

    def update(
        self, y_true: Any, y_score: Any, *, sample_weight: Any = None, query: Any = None,
        group: Any = None,
    ) -> None:  # fmt: skip
        """Add a batch. The batches need not be cut or ordered as in the first pass."""
        plan = self._plan
        assert plan is not None
        if is_empty(y_true) and is_empty(y_score):
            return
        convention = MEASURE._replace(
            positive_rule=lambda *_: positive_label(plan.options), headings=plan.layout.headings
        )
        try:
            batch = read_grouped(
                y_true, y_score, sample_weight, query, group, plan.options, convention
            )
        except NoRowsError:
            return
        if Layout.of(batch)[:3] != plan.layout[:3]:
            raise _changed()
        batch.graded = plan.graded
        derive(batch, ("order", "positive"))
        groups = None if plan.groups is None else numbered_among(plan.groups, batch)
        columns = (
            (gaps, *column)
            for thresholds, own in plan.gaps.items()
            for gaps, column in zip(own, columns_of(thresholds, batch, groups), strict=True)
        )
        for place, (gaps, rows, codes) in enumerate(columns):
            self.checksums[place] += checksums(rows, codes, gaps.groups)
            self.counts[place] = gaps.count(self.counts[place], rows, codes)

    def merge(self, other: SecondPass) -> Self:
        """Add another part's rows, and return this part. No array is changed in place."""
        self.counts = [*map(GapCounts.plus, self.counts, other.counts)]
        self.checksums = self.checksums + other.checksums
        return self

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_plan": None}


Plan: TypeAlias = FirstPlan | SecondPlan


class TwoPass:
    """Drives the passes. Each reads all the batches into parts that `plan.start()` makes.

    There is no second pass unless a metric ranks all the rows. Where the positives turn out to be
    common and the negatives can serve, the first is made again.

    `metrics` and `settings` are those of a `MetricSet`. `extra` adds summaries that no metric
    needs, `squares` also adds up the squared weights at each threshold, and `limit` bounds the
    distinct scores that are collected.
    """

    def __init__(
        self,
        metrics: str | Iterable[str],
        *,
        grouped: bool = False,
        extra: Sequence[Aggregator[Any]] = (),
        squares: bool = False,
        limit: int = MAX_PIVOTS,
        **settings: Any,
    ) -> None:
        self._all = MetricSet(metrics, **settings)
        settings = self._all._settings
        if grouped and settings["max_thresholds"] is not None:
            raise TypeError("max_thresholds is for all the rows together, and not for groups.")
        assert not grouped or settings["whole_queries"] is not False
        self.plan: Plan | None = FirstPlan(settings, grouped, (*extra,), limit, {})
        self.groups: Grouped | None = None
        self.squares: dict[Thresholds, list[list[Stack]]] = {}  # laid out as `Tables.points`
        self._sums_squares = squares

    def run(self, read_all: Callable[[Plan], FirstPass | SecondPass]) -> Self:
        """Make every pass, given a function that returns the merged parts of one."""
        while self.plan is not None:
            self.finish(read_all(self.plan))
        return self

    def finish(self, part: FirstPass | SecondPass) -> None:
        """End a pass, given one part with all its rows, which is used up."""
        if isinstance(part, FirstPass):
            self._finish_first(part)
        else:
            self._finish_second(part)

    @property
    def metric_set(self) -> MetricSet:
        """For `counts()` and `confusion()` of all the rows, which need `keep`.

        The counts have the positives' scores, the option `threshold` and the lowest score of each
        run of negatives. They give the exact curves and areas, but no calibration.
        """
        assert self.plan is None
        return self._all

    def result(self) -> dict[str, float]:
        """Return each metric of all the rows."""
        return self.metric_set.result()

    def by_group(self) -> dict[str, Array]:
        """Return each metric's value in each of the `groups`; NaN, in silence, if undefined."""
        selection, totals = self.metric_set._expanded()
        return dict(zip(selection.names, selection.values(totals), strict=True))

    def summary(self, aggregator: Aggregator[Any]) -> Any:
        """Return the summary of a metric's aggregator, or of one in `extra`."""
        stream, totals = self._all._totals()  # those of sums are ready after the first pass
        return totals[stream.selection.aggregators.index(aggregator)]

    def _finish_first(self, part: FirstPass) -> None:
        if (stream := part._flushed()) is None or stream.total is None:
            raise NoRowsError(NO_ROWS)
        aggregators, totals = stream.selection.aggregators, stream.total
        if isinstance(aggregators[0], ByGroup):
            aggregators, totals = aggregators[0].selection.aggregators, totals[0].summaries
            self.groups = stream.total[0]._replace(summaries=[])
        found = {a: own for a, own in zip(aggregators, totals, strict=True) if type(a) is Pivots}
        layout, options = stream.layout, part._options_for(stream.layout)
        selection = part._final_selection(layout)
        part.reset()
        if any(column.abandoned for own in found.values() for column in own.columns):
            sides = {a.thresholds: a.rarer_sides(own) for a, own in found.items() if a.may_abandon}
            self.plan = part._plan._replace(sides=sides)
            return
        gaps = {a.thresholds: self._gaps(a, own, selection) for a, own in found.items()}
        self._checksums = [column.checksums for own in found.values() for column in own.columns]
        # Until the second pass ends, a table has its classes but no points.
        totals = [Tables(*t.classes, []) if isinstance(t, Collected) else t for t in totals]
        stream = Stream(selection, layout, stream.seen, totals)
        self._all._state = self._all._state._replace(stream=stream)
        labels = None if self.groups is None else self.groups.labels
        graded = "relevance" in selection.statistics
        self.plan = SecondPlan(options, layout, graded, labels, gaps) if gaps else None

    def _gaps(self, pivots: Pivots, found: Collected, selection: Selection) -> list[Gaps]:
        options, cut = self._all._options, None
        if pivots.thresholds in selection._keep:
            cut = options["threshold"]
            cut = (0 if options["logits"] else 0.5) if cut is None else cut
        sums = (3 if self._sums_squares else 2) if found.weighted else 1
        return [
            Gaps(
                own.scores, own.codes, len(own.checksums), pivots.side(at) != "negatives", sums, cut
            )
            for at, own in enumerate(found.columns)
        ]

    def _finish_second(self, part: SecondPass) -> None:
        plan, stream = self.plan, self._all._state.stream
        assert isinstance(plan, SecondPlan)
        assert stream is not None
        assert stream.total is not None
        if not np.array_equal(part.checksums, self._checksums):
            raise _changed()
        self.plan = part._plan = None
        for thresholds, columns in plan.gaps.items():
            found = [gaps.tables(part.counts.pop(0)) for gaps in columns]
            place = stream.selection.aggregators.index(thresholds)
            stream.total[place] = stream.total[place]._replace(points=[own[0] for own in found])
            if found[0][1]:
                self.squares[thresholds] = [own[1] for own in found]


def read_grouped(
    y_true: Any, y_score: Any, sample_weight: Any, query: Any, group: Any,
    options: Options, convention: Convention,
) -> Batch:  # fmt: skip
    """Read a batch with its `groups`, whose labels are sorted as `encode` sorts them."""
    keys = {} if group is None else {"group": group}
    given = y_true, {"y_score": y_score}, keys, sample_weight, query
    (batch,), groups = read_models(*given, options, convention)
    if groups:
        batch.groups = labels, codes = groups[0]
        if is_text(labels):  # the reader lists bands from low to high
            labels, places = encode(labels)
            batch.groups = Grouping(labels, places[codes])
    return batch


def numbered_among(labels: Array, batch: Batch) -> Grouping:
    """Number a batch's groups as the first pass did."""
    assert batch.groups is not None
    known, own = comparable(labels, batch.groups.labels)
    if np.array_equal(known, own):
        return batch.groups
    places = known.searchsorted(own).clip(max=len(known) - 1)
    if not np.array_equal(known[places], own):
        raise _changed()
    return Grouping(labels, places[batch.groups.codes])


def _changed() -> ValueError:
    return ValueError(
        "The rows changed between two readings, and an exact value needs both. If they are still "
        "being written, or come from a random sample or model, save them and measure the copy."
    )
