"""Values and intervals from batches that can be read twice, without keeping their rows.

The first pass gives the values of sums and collapses the rows. The second completes the counts by
threshold and, knowing the values, adds up what the intervals of sums need.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np

from tpfp._inference import methods
from tpfp._inference.collapsed import (
    CollapsedBootstrap,
    CollapsedData,
    CollapsedDeLong,
    CollapsedJackknife,
    CollapsedRows,
    CollapsedWilson,
    Steps,
    SummedDelta,
    steps_in,
)
from tpfp._inference.confidence import SamplingDistribution
from tpfp._inference.design import Units
from tpfp._inference.estimand import Estimand, as_mean
from tpfp._inference.groups import Groups, with_intervals
from tpfp._inference.influence import count_blocks
from tpfp._inference.intervals import Estimate, estimate_of
from tpfp._inference.options import read_settings
from tpfp._inputs.batch import Batch
from tpfp._inputs.exact import concatenate
from tpfp._inputs.grouping import Grouping
from tpfp._inputs.options import read_options
from tpfp._inputs.reader import MEASURE
from tpfp._results.threshold_counts import ThresholdCounts
from tpfp._runtime.arrays import Array
from tpfp._streaming.passes import MAX_PIVOTS, FirstPlan, TwoPass, numbered_among, read_grouped
from tpfp._summaries import Aggregator, Thresholds
from tpfp._summaries.aggregator import positive_label
from tpfp._table import Metric, Selection, find_metric, select

_WEIGHTS = 1e-100, 1e100  # their squares neither vanish nor overflow
Adder: TypeAlias = Callable[[Batch, Array], None]  # of a batch, and each row's group


class ExtremeWeightsError(ValueError):
    """The weights' squares cannot be added up."""


class StreamedEstimates:
    """One model's metrics, of all rows or by group. Its rows have one score or label each.

        while not job.done:
            for y_true, y_score in batches():
                job.update(y_true, y_score)
            job.finish()

    `metrics` get intervals at `level`, and `also` only their values. `many_tests` is as for
    `methods.choose`. The other arguments are those of `TwoPass`, which is `passes`.
    """

    def __init__(
        self, metrics: Sequence[str], also: Sequence[str] = (), *, level: float = 0.95,
        many_tests: bool = False, grouped: bool = False, keep: Sequence[str] | None = None,
        limit: int = MAX_PIVOTS, **options: Any,
    ) -> None:  # fmt: skip
        self.draws_at_random = False  # for one of many tests; the first pass shows it
        self._metrics = metrics
        self._many_tests = many_tests
        self._options = options
        self._settings = read_settings(level, {})
        self._selection = select([*metrics, *also])
        of_order = any(isinstance(find_metric(name).summary, Thresholds) for name in metrics)
        self.passes = TwoPass(
            self._selection.names, grouped=grouped, squares=of_order, keep=keep, limit=limit,
            **options,
        )  # fmt: skip
        self._part = self._start()
        self._tables: list[CollapsedRows] = []  # the first is collapsed from all before the others
        self._data: CollapsedData | None = None
        self._groups: Grouping | None = None
        self._adders: list[Adder] = []
        self._finishers: dict[str, tuple[Estimand, Callable[[], SamplingDistribution]]] = {}

    @property
    def done(self) -> bool:
        return self._part is None and not self._adders

    def update(
        self, y_true: Any, y_score: Any, sample_weight: Any = None, group: Any = None
    ) -> None:
        """Add a batch of arrays, with no missing value and no weight of zero."""
        if self._part is not None:
            self._part.update(y_true, y_score, sample_weight=sample_weight, group=group)
        if self._metrics and self._data is None:
            columns = {"y_true": y_true, "y_score": y_score, "group": group}
            self._collapse({k: c for k, c in columns.items() if c is not None}, sample_weight)
        elif self._adders:
            batch = self._read(y_true, y_score, sample_weight, group)
            codes = np.zeros(len(batch), np.int64)
            if self._groups is not None:
                codes = numbered_among(self._groups.labels, batch).codes
            with np.errstate(all="ignore"):
                for add in self._adders:
                    add(batch, codes)

    def finish(self) -> None:
        """End a pass."""
        if self._part is not None:
            self.passes.finish(self._part)
            self._part = self._start()
        self._adders = []
        if isinstance(self.passes.plan, FirstPlan):  # it is made again, for the other class
            self._tables = []
        elif self._metrics and self._data is None:
            with np.errstate(all="ignore"):
                self._plan()

    def counts(self) -> ThresholdCounts:
        """Return those of all rows, as `TwoPass` does. It needs `keep=["counts"]`."""
        counts = self.passes.metric_set.counts()
        assert isinstance(counts, ThresholdCounts)
        return counts

    def names(self) -> list[str]:
        """Return the `metrics`, with one for each class in place of a name such as f1_per_class."""
        return [*self._finishers]

    def interval(self, metric: str) -> Estimate:
        """Return what `interval` does."""
        with np.errstate(all="ignore"):
            return estimate_of(self.distribution(metric))

    def by_group(self, also: Sequence[str] = (), labels: Array | None = None) -> Groups:
        """Return what `by_group` does, for the `metrics` or else for these without intervals.

        Groups that are numbered may be given `labels`. They stay in the order of the numbers.
        """
        groups = self.passes.groups
        assert groups is not None
        shown = groups.labels if labels is None else labels[groups.labels]
        if also:
            found = np.array([self._values(metric, True) for metric in select(also).metrics])
        else:
            found = with_intervals(map(self.distribution, self.names()), shown)
        names = tuple(also or self.names())
        level = None if also else self._settings.level
        return Groups(
            shown,
            groups.rows,
            groups.positives,
            ("labels",),
            names,
            level,
            np.moveaxis(found, -1, 0),
        )

    def _values(self, metric: Metric, warn: bool) -> Array:
        return metric.values(self.passes.summary(metric.summary), warn)[None]

    def distribution(self, name: str) -> SamplingDistribution:
        estimand, finish = self._finishers[name]
        estimand.values = self._values(estimand.metric, True)
        return finish()

    def _start(self) -> Any:
        return None if self.passes.plan is None else self.passes.plan.start()

    def _read(self, y_true: Any, y_score: Any, sample_weight: Any, group: Any) -> Batch:
        """The labels were checked in the first pass, and a batch need not hold both classes."""
        options = read_options(self._options)
        convention = MEASURE._replace(positive_rule=lambda *_: positive_label(options))
        batch = read_grouped(y_true, y_score, sample_weight, None, group, options, convention)
        self._selection.prepare(batch)
        return batch

    def _collapse(self, columns: dict[str, Array], sample_weight: Array | None) -> None:
        batch = self._read(columns.get("y_true"), columns["y_score"], sample_weight, None)
        self._weighted = batch.weights is not None
        weights = ones = np.ones(len(batch))
        if batch.weights is not None:
            weights = batch.weights
            if not _WEIGHTS[0] <= weights.min() <= weights.max() <= _WEIGHTS[1]:
                raise ExtremeWeightsError(f"An interval needs weights within {_WEIGHTS}.")
        keys = [columns.get("group", np.zeros(len(batch), np.bool_))]
        if any(metric.uses_classes for metric in self._selection.metrics):
            keys.append(batch.target)
        if batch.has("predicted"):
            keys.append(batch.predicted)
            if self._weighted:  # heavy rows stay apart from light ones, as they make the skew
                keys.append(np.frexp(weights)[1] >> 1)
        self._tables.append(CollapsedRows(keys, columns, ones, weights, weights**2).collapsed())
        first, *others = (len(table.rows) for table in self._tables)
        if sum(others) >= first:  # so that the cost is amortised
            self._tables = [_joined(self._tables)]

    def _plan(self) -> None:
        """Choose each metric's method, once the first pass has shown the rows."""
        table = _joined(self._tables)
        self._tables = []
        y_true, y_score, group = map(table.columns.get, ("y_true", "y_score", "group"))
        weights = table.weights / table.frequencies if self._weighted else None
        batch = self._read(y_true, y_score, weights, group)
        self._groups = batch.groups
        self._data = CollapsedData([batch], None, self._settings, table=table)
        for metric in select(self._metrics).for_rows([batch]).metrics:
            estimand = Estimand(self._data, metric, self._groups)
            self.draws_at_random |= self._many_tests and methods.draws_at_random(estimand)
            if isinstance(metric.summary, Thresholds):
                self._finishers[metric.name] = estimand, self._of_order(estimand)
            else:
                estimand.values = self._values(metric, False)
                self._finishers[metric.name] = estimand, self._of_sums(estimand)

    def _of_order(self, estimand: Estimand) -> Callable[[], SamplingDistribution]:
        def steps() -> Iterator[Steps]:
            squares = passes.squares.get(kind)
            return steps_in(passes.summary(kind), squares[0] if squares else None)

        def finish() -> SamplingDistribution:
            if (method := methods.choose(estimand, many_tests)) == "delong":
                return CollapsedDeLong(estimand, steps())
            if method != "delta":
                return CollapsedBootstrap(estimand, passes.summary(kind), steps())
            delta = SummedDelta(estimand)
            squares = passes.squares.get(kind)
            if squares and estimand.groups is None and estimand.metric.entry.name == "roc_auc":
                delta.add_roc_auc(passes.summary(kind).points[0][0], squares[0][0])
                return delta
            for own in steps():
                delta.add_area(own)
            return delta

        kind: Any = estimand.metric.summary
        # A reference to `self` would keep the counts until garbage is sought.
        passes, many_tests = self.passes, self._many_tests
        return finish

    def _of_sums(self, estimand: Estimand) -> Callable[[], SamplingDistribution]:
        assert self._data is not None
        self._add_pseudo_observations(estimand)
        if methods.choose(estimand) == "wilson":
            return lambda: CollapsedWilson(estimand)
        if estimand.means is None:
            return self._jackknife(estimand)
        delta, design = SummedDelta(estimand), estimand.design

        def add(batch: Batch, codes: Array) -> None:
            mean = as_mean(estimand.metric, batch)
            assert mean is not None
            delta.add_mean(mean, batch.weights, codes)

        if estimand.is_proportion:  # rows of a kind have the same flags
            frequencies = self._data.table.frequencies
            delta.add_mean(estimand.means[0], design.weights, design.rows.codes, frequencies)
        else:
            self._adders.append(add)
        return lambda: delta

    def _jackknife(self, estimand: Estimand) -> Callable[[], SamplingDistribution]:
        """Leave out a row of each kind, if that is all the metric can tell; or else blocks."""
        assert self._data is not None
        kind, (batch,), rows = estimand.metric.summary, estimand.batches, estimand.design.rows
        width = np.size(kind.as_sums(kind.of(batch, None)))  # type: ignore[arg-type]
        blocks, most_kinds = count_blocks(width, rows.groups)
        if kind.cell_of(batch) and len(batch) <= most_kinds:
            times = self._data.table.frequencies
            each = Grouping(rows.codes, np.arange(len(batch)))
            return lambda: CollapsedJackknife(estimand, kind.of(batch, each), rows, times)
        self.draws_at_random = True
        rng = self._settings.generator()
        by_block = _Total(kind, rows.groups * blocks)

        def finish() -> SamplingDistribution:
            used = np.flatnonzero(by_block.rows)
            sums = kind.as_sums(by_block.summary)
            assert sums is not None
            summary = kind.with_sums(by_block.summary, sums[used])
            parts = Units(used // blocks, rows.groups)
            return CollapsedJackknife(estimand, summary, parts, np.ones(len(used)))

        self._adders.append(
            lambda own, codes: by_block.add(own, codes * blocks + rng.integers(0, blocks, len(own)))
        )
        return finish

    def _add_pseudo_observations(self, estimand: Estimand) -> None:
        """Do as `Estimand.pseudo_observations`, for a loss of two classes."""
        estimand.pseudo_observations = moves = np.zeros(estimand.values.shape)
        (first,), metric, sizes = estimand.batches, estimand.metric, estimand.class_sizes
        if not (estimand.is_sum and sizes and estimand.is_scarce.any()):
            return
        if first.positive.all() or not first.positive.any():
            return
        other_label = first.target[[first.positive.argmax(), first.positive.argmin()]]
        group_rows = sizes.rows.sum(axis=1)
        total = _Total(metric.summary, len(group_rows), self.passes.summary(metric.summary))

        def add(batch: Batch, codes: Array) -> None:
            if not len(rows := np.flatnonzero(estimand.is_scarce[codes])):
                return
            part = batch.take(rows)
            part = part.relabelled(other_label[part.positive.view(np.uint8)])
            part.weights = (1 if part.weights is None else part.weights) / group_rows[codes[rows]]
            Selection([metric]).prepare(part)
            total.add(part, codes[rows])
            moved = metric.values(total.summary, False) - estimand.values
            moves[:] = np.where(np.isfinite(moved), moved, 0)

        self._adders.append(add)


class _Total:
    """A summary of numbered groups, to which batches are added."""

    def __init__(self, kind: Aggregator[Any], groups: int, summary: Any = None) -> None:
        self.summary = summary
        self.rows = np.zeros(groups, np.int64)
        self._kind = kind

    def add(self, batch: Batch, codes: Array) -> None:
        own = self._kind.of(batch, Grouping(self.rows, codes))
        self.summary = own if self.summary is None else self._kind.add(self.summary, own)
        self.rows += np.bincount(codes, minlength=len(self.rows))


def _joined(tables: Sequence[CollapsedRows]) -> CollapsedRows:
    keys, columns, *sums = zip(*tables, strict=True)
    return CollapsedRows(
        [*map(concatenate, zip(*keys, strict=True))],
        {name: concatenate([own[name] for own in columns]) for name in columns[0]},
        *map(np.concatenate, sums),
    ).collapsed()
