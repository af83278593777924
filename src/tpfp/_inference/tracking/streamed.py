"""Measure periods from batches in any order, holding one summary for each period and slice."""

import warnings
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from tpfp._inference import methods
from tpfp._inference.data import PairedData
from tpfp._inference.estimand import Estimand
from tpfp._inference.streamed import StreamedEstimates
from tpfp._inference.tracking.series import Cells, estimates_of
from tpfp._inference.tracking.tracker import Tracker
from tpfp._inputs.batch import Batch
from tpfp._inputs.messages import UndefinedMetricWarning
from tpfp._runtime.arrays import Array
from tpfp._summaries.pivots import TooManyPivotsError

MOST_PIVOTS = 8_000_000  # for all keys together, which then take under 1 GB


class _Job(NamedTuple):
    key: int  # its place among `Cells.starts`
    needs_labels: bool
    estimates: StreamedEstimates

    def update(self, batch: Batch, cells: Cells) -> None:
        rows: Array | slice = slice(len(cells.periods.codes))
        if self.needs_labels and batch.has("has_label"):
            rows = np.flatnonzero(batch.has_label[rows])
        if len(numbers := cells.numbers(*cells.starts()[self.key], rows)):
            true = batch.target[rows] if batch.labelled else None
            self.estimates.update(true, batch.scores[rows], group=numbers)


def measure_in_passes(
    tracker: Tracker,
    examples: tuple[PairedData, Cells],
    batches: Callable[[], Iterable[tuple[PairedData, Cells]]],
    options: Mapping[str, Any],
) -> bool:
    """Give the tracker what whole periods would, or else spoil it and return False.

    The rows are unweighted, and have one score or label each. Rows beyond the cells, such as the
    `examples`, only show every class and the extreme scores. Summaries cannot serve a method that
    draws at random, as later rows would change its draws, nor too many distinct scores.
    """
    data, cells = examples
    tracker.start(data.batches[0], cells)
    metrics = tracker.selection.metrics
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        if any(methods.draws_at_random(Estimand(data, metric, None)) for metric in metrics):
            return False
    keys = range(1 + len(cells.keys))
    settings = {"level": tracker.settings.level, "limit": MOST_PIVOTS // len(keys), **options}
    jobs = [
        _Job(key, needs, StreamedEstimates(names, grouped=True, many_tests=True, **settings))
        for needs in (True, False)
        if (names := [metric.name for metric in metrics if metric.needs_target == needs])
        for key in keys
    ]
    is_first = True
    while jobs:
        try:
            for data, cells in batches():
                if is_first:
                    tracker.count(data.batches[0], cells)
                for job in jobs:
                    job.update(data.batches[0], cells)
            tracker.require_labels()
            for job in jobs:
                job.estimates.finish()
        except TooManyPivotsError:
            return False
        if any(job.estimates.draws_at_random for job in jobs):
            return False
        for job in jobs:
            if job.estimates.done:
                _collect(tracker, job.estimates)
        jobs = [job for job in jobs if not job.estimates.done]
        is_first = False
    return True


def _collect(tracker: Tracker, estimates: StreamedEstimates) -> None:
    assert estimates.passes.groups is not None
    numbers = estimates.passes.groups.labels
    for name in estimates.names():
        ignoring = warnings.catch_warnings(action="ignore", category=UndefinedMetricWarning)
        with np.errstate(all="ignore"), ignoring:
            found = estimates_of(estimates.distribution(name))
        for table, own in zip(tracker.measured, found, strict=True):
            table[tracker.selection.names.index(name)].flat[numbers] = own
