"""What each row adds to the metrics that are sums over rows, and the measures of calibration."""

import numpy as np

from tpfp._counts import calibration
from tpfp._counts.samples import ClassSample, ColumnSample, LabelSample, Sample
from tpfp._counts.stacked import Stack
from tpfp._counts.summaries import Tables, Terms, Totals
from tpfp._inputs.indicators import IGNORED
from tpfp._kernels.counts import uniform_bins
from tpfp._runtime import threads
from tpfp._runtime.arrays import Array


def right(sample: Sample) -> Terms:
    predicted, actual = sample.predicted, sample.actual
    hits = np.empty(actual.shape, np.bool_)
    threads.stream(lambda at: np.equal(predicted[at], actual[at], out=hits[at]), len(actual))
    if hits.ndim == 2:
        return Terms((hits | (sample.true == IGNORED)).all(axis=1))
    return Terms(hits)


def wrong(sample: Sample) -> Terms:
    return Terms(~right(sample).values)


def in_top(sample: ClassSample, k: int) -> Terms:
    return Terms(sample.rank < min(k, 1 << 62))


def log_losses(sample: Sample) -> Terms:
    return of_cells(sample, "log_loss")


def squared_errors(sample: Sample) -> Terms:
    return of_cells(sample, "squared_error")


def of_cells(sample: Sample, fact: str) -> Terms:
    """Return a fact of each row or, with several labels per row, of each cell."""
    if isinstance(sample, LabelSample):
        return Terms(getattr(sample.cells, fact), rows=sample.cells.rows)
    return Terms(getattr(sample, fact))


def perplexity(losses: Totals) -> Array:
    values: Array = np.exp(losses.mean())
    return values


def log_losses_by_class(sample: Sample) -> Terms:
    if isinstance(sample, ColumnSample):
        return Terms(sample.log_loss, sample.positive.astype(np.int64), 2)
    assert sample.classes is not None
    return Terms(sample.log_loss, sample.true, len(sample.classes))


def normalized_entropy(by_class: Totals) -> Array:
    base = calibration.entropy(by_class.weight)
    loss = by_class.total.sum(axis=1) / by_class.weight.sum(axis=1)
    return np.where(base > 0, loss / base, np.nan)


def gaps_by_confidence(sample: Sample, bins: int = 15) -> Terms:
    """Return by how much each row's outcome exceeds its probability, and that one's bin."""
    rows = None
    if isinstance(sample, LabelSample):
        rows, sample = sample.cells.rows, sample.cells
    outcomes = sample.positive if isinstance(sample, ColumnSample) else sample.rank == 0
    gaps = np.subtract(outcomes, sample.confidence, dtype=np.float64)
    return Terms(gaps, uniform_bins(sample.confidence, bins), bins, rows)


def calibration_error(gaps: Totals, *_: int) -> Array:
    errors: Array = np.abs(gaps.total).sum(axis=1) / gaps.weight.sum(axis=1)
    return errors


def miscalibration(tables: Tables) -> Array:
    """Recalibrate each column alone, and put what that saves together as the Brier score is."""
    saved = tables.each(lambda own: calibration.squared_error_saved(Stack.of(own), tables.logits))
    saved, weight = saved.sum(axis=1), np.add(*tables.totals()).sum(axis=1)
    summed = tables.form == "classes" and len(tables.points) > 2
    values: Array = np.maximum(saved, 0) / weight * (len(tables.points) if summed else 1)
    return values
