"""The bootstrap's back ends, which draw the units and measure each resample."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from tpfp._inference.estimand import Estimand
from tpfp._inputs.batch import Batch
from tpfp._inputs.exact import rankable
from tpfp._inputs.grouping import Grouping
from tpfp._inputs.options import read_rng
from tpfp._kernels import engine
from tpfp._kernels.lists import rows_by_list
from tpfp._kernels.resample import bootstrap, rank_models
from tpfp._kernels.sort import descending_order
from tpfp._kernels.sums import running_total
from tpfp._kernels.top_rows import TopRows, best_rows
from tpfp._kernels.types import Rows
from tpfp._runtime import threads
from tpfp._runtime.arrays import Array
from tpfp._summaries import Lists, Ranking, Stack, Sums, Tables, Thresholds
from tpfp._summaries.thresholds import classes_of
from tpfp._table.search import read_limits

_BATCH_NUMBERS = 1 << 17
_SPARE_ROWS = 20  # below twice a list's cut-off; they fill the places of rows that were not drawn


def is_compiled(estimand: Estimand) -> bool:
    """Whether a kernel resamples the metric, which is ten times as quick. It needs two classes."""
    if estimand.metric.entry.compiled is None or estimand.groups is not None:
        return False
    models = estimand.binary_rows
    return models is not None and bool(models[0].positive.any() and not models[0].positive.all())


def resample(estimand: Estimand, groups: Array, count: int) -> Array:
    """Return `[model, group, resample]` for these groups; NaN where a value is undefined."""
    if is_compiled(estimand):
        return _by_kernel(estimand, count)[:, None]
    if estimand.groups is None and estimand.distinct_rows is not None:
        return np.hstack([*_by_distinct_rows(estimand, count)])[:, None]
    design = estimand.design
    places = np.full(design.rows.groups, -1)
    places[groups] = np.arange(len(groups))
    rows = np.flatnonzero(places[design.rows.codes] >= 0)
    codes = places[design.rows.codes[rows]]
    units = None
    if design.units.of_rows is not None:
        units = (np.cumsum(places[design.units.codes] >= 0) - 1)[design.units.of_rows[rows]]
    back_end = _by_rows
    if estimand.columns is not None and estimand.metric.entry.area is None:
        back_end = _by_steps
    elif estimand.metric.is_ranked and estimand.means is None:
        back_end = _by_lists
    measure = back_end(estimand, rows, codes, len(groups))
    tiles = bootstrap.tiles_of(len(rows) if units is None else int(units.max()) + 1)
    rng = estimand.settings.generator()
    found = []
    for size in _batches(estimand, len(rows), len(groups), count):
        times = np.empty((size, tiles.sum()), np.uint8)
        bootstrap.draw(tiles, *bootstrap.plan_draws([tiles], size, rng), times)
        values = measure(times if units is None else times[:, units])
        found.append(values.reshape(len(values), size, len(groups)).swapaxes(1, 2))
    return np.dstack(found)


def _batches(estimand: Estimand, rows: int, groups: int, count: int) -> list[int]:
    """Return the sizes of batches of resamples, which are measured together as groups."""
    first, kind = estimand.batches[0], estimand.metric.summary
    numbers = rows if first.classes is None or estimand.means else rows * len(first.classes)
    if isinstance(kind, Sums) and estimand.means is None:
        numbers = max(numbers, groups * kind.terms_of(first).n_bins)
    return [at.stop - at.start for at in threads.blocks(count, _BATCH_NUMBERS // numbers + 1)]


def _by_kernel(estimand: Estimand, count: int) -> Array:
    """Draw the classes separately, unless their shares matter or they lie in clusters."""
    models, clusters, metric = estimand.binary_rows, estimand.data.clusters, estimand.metric
    assert models is not None
    assert metric.entry.compiled is not None
    rows = len(models[0].positive)
    positives = int(np.count_nonzero(models[0].positive))
    strata = [positives, rows - positives]
    if clusters is not None or metric.entry.compiled == bootstrap.AVERAGE_PRECISION:
        strata = [len(estimand.design.units.codes)]
    limits = read_limits(metric.number)
    return bootstrap.resample(
        rank_models(models, [*map(engine.count, models)], clusters),
        rows,
        strata,
        metric.entry.compiled,
        limits[0].bound_for(models[0].weights is not None) if limits else 1.0,
        count,
        read_rng(estimand.settings.rng),
    )


def _by_distinct_rows(estimand: Estimand, count: int) -> Iterator[Array]:
    """Draw how often each kind of row occurs, so that the cost does not grow with the rows."""
    assert estimand.distinct_rows is not None
    rows, sizes = estimand.distinct_rows
    rng = estimand.settings.generator()
    for size in _batches(estimand, len(rows), 1, count):
        times = rng.multinomial(sizes.sum(), sizes / sizes.sum(), size)
        numbers = np.arange(size, dtype=np.int64)
        by_resample = Grouping(numbers, numbers.repeat(len(rows)))
        yield estimand.measure(np.tile(rows, size), times.ravel().astype(float), by_resample)


def _by_rows(
    estimand: Estimand, rows: Array, codes: Array, groups: int
) -> Callable[[Array], Array]:
    """Return a function from `times[resample, row]` to `[model, resample and group]`."""

    def measure(times: Array) -> Array:
        resamples, places = np.divmod(np.arange(times.size).repeat(times.ravel()), len(rows))
        by_resample = Grouping(np.arange(len(times) * groups), resamples * groups + codes[places])
        return estimand.measure(rows[places], None, by_resample)

    return measure


def _by_steps(
    estimand: Estimand, rows: Array, codes: Array, groups: int
) -> Callable[[Array], Array]:
    """The same for a metric of the scores' order, five times as quickly: no row changes rank."""
    metric = estimand.metric
    kind = metric.summary
    assert isinstance(kind, Thresholds)
    reads_scores = "probabilities" in metric.statistics

    def steps_of(batch: Batch) -> list[_Steps]:
        def of_column(column: Rows, numbers: Array) -> _Steps:
            return _Steps(column, numbers, codes[numbers], groups, not reads_scores)

        numbers = np.arange(len(rows))
        part = batch if len(rows) == len(batch) else batch.take(rows)
        return kind.each_column(of_column, part, Grouping(numbers, numbers))

    models = [(batch, steps_of(batch)) for batch in estimand.batches]

    def measure(times: Array) -> Array:
        found = []
        for batch, columns in models:
            stacks = [[steps.stack(times)] for steps in columns]
            tables = Tables(*classes_of(batch), stacks)
            found.append(metric.values(tables, False))
        return np.array(found)

    return measure


class _Steps:
    """One column's rows, each assigned to its step of the ROC curve of its group."""

    def __init__(
        self, rows: Rows, numbers: Array, codes: Array, groups: int, joins_negatives: bool
    ) -> None:
        """Negatives that no positive separates lie on one straight line, and may be one step."""
        order = descending_order(rows) if len(numbers) else numbers
        order = order[rows_by_list(codes[order], groups)[0]]
        scores, positive, codes = rows.scores[order], rows.positive[order], codes[order]
        new_group = np.diff(codes, prepend=-1) != 0
        first = new_group | (scores != np.roll(scores, 1))
        if joins_negatives:
            has_positive = np.bincount(first.cumsum() - 1, positive) > 0
            first[first] = new_group[first] | has_positive | np.roll(has_positive, 1)
        self.groups = groups
        self.codes = codes[first]
        self.thresholds = scores[first] if rows.levels is None else rows.levels[scores[first]]
        self.numbers = None if np.array_equal(numbers, np.arange(len(numbers))) else numbers
        self.weights = rows.weights
        self.cells = np.empty(len(order), np.int64)
        self.cells[order] = first.cumsum() - 1 + len(self.codes) * positive

    def stack(self, times: Array) -> Stack:
        """Return the counts of each resample's groups, without the steps that it did not draw."""
        resamples, size = len(times), len(self.codes)
        amounts = times[:, slice(len(self.cells)) if self.numbers is None else self.numbers]
        if self.weights is not None:
            amounts = amounts * self.weights
        counts = np.array([np.bincount(self.cells, own, 2 * size) for own in amounts])
        if self.weights is None:
            counts = counts.astype(np.int64)
        negatives, positives = counts[:, :size].ravel(), counts[:, size:].ravel()
        drawn = np.flatnonzero(negatives + positives > 0)
        codes = (self.groups * np.arange(resamples)[:, None] + self.codes).ravel()[drawn]
        thresholds = np.tile(self.thresholds, resamples)[drawn]
        return Stack(resamples * self.groups, codes, thresholds, positives[drawn], negatives[drawn])


def _by_lists(
    estimand: Estimand, rows: Array, codes: Array, groups: int
) -> Callable[[Array], Array]:
    """The same for a metric of a ranked list: three times as quickly, or more with a cut-off."""
    metric = estimand.metric
    assert isinstance(metric.summary, Lists)
    depth = metric.summary.depth
    models = [_SortedLists(batch.take(rows), codes, groups, depth) for batch in estimand.batches]
    return lambda times: np.array([metric.values(own.ranking(times), False) for own in models])


class _Listed(NamedTuple):
    """Some rows of each group, in the order of a list."""

    starts: Array
    numbers: Array
    scores: Array
    grades: Array

    def repeated(self, times: Array) -> tuple[Array, Array]:
        """Return where each resample's lists start, and the places here of their rows."""
        drawn = times.take(self.numbers, axis=1).astype(np.int64)
        places = np.concatenate([np.arange(len(own)).repeat(own) for own in drawn])
        edges = len(self.numbers) * np.arange(len(times))[:, None] + self.starts[:-1]
        return running_total(drawn.ravel())[np.append(edges, drawn.size)], places


class _SortedLists:
    """Each group's rows from the top down, and its relevant rows from the highest grade down."""

    def __init__(self, batch: Batch, codes: Array, groups: int, depth: int | None) -> None:
        order, starts = rows_by_list(codes, groups)
        grades = batch.relevance[order].astype(np.float64)
        self.rows = _Listed(starts, np.arange(len(codes))[order], batch.position[order], grades)
        self.depth = depth or len(codes)
        self.top = self._top(2 * self.depth + _SPARE_ROWS)
        self.ideal = self._take(best_rows(grades, starts, None, grades=True))

    def _top(self, depth: int) -> _Listed:
        top = self._take(best_rows(rankable(self.rows.scores)[0], self.rows.starts, depth))
        return top._replace(grades=np.where(top.scores == -np.inf, 0, top.grades))  # not retrieved

    def _take(self, best: TopRows) -> _Listed:
        return _Listed(best.starts, *(column[best.rows] for column in self.rows[1:]))

    def ranking(self, times: Array) -> Ranking:
        """Repeat the top rows as they were drawn. Where that leaves a list short, reach deeper."""
        starts, top = self.top.repeated(times)
        sizes = np.diff(self.top.starts)
        is_short = np.diff(starts).reshape(len(times), -1) < self.depth
        if (is_short & (sizes < np.diff(self.rows.starts))).any():
            self.top = self._top(2 * int(sizes.max()))
            return self.ranking(times)
        ideal_starts, ideal = self.ideal.repeated(times)
        relevant = np.diff(ideal_starts)
        found = starts, self.top.scores[top], self.top.grades[top]
        best = ideal_starts, self.ideal.grades[ideal], relevant
        return Ranking(*found, *best, np.ones(len(relevant)))
