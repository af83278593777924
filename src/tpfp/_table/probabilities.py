"""The metrics of probabilities: losses and measures of calibration."""

import math
from typing import Any

import numpy as np

from tpfp._inputs.batch import Batch
from tpfp._inputs.messages import NO_POSITIVES, ONE_CLASS
from tpfp._inputs.options import read_count
from tpfp._kernels.counts import isotonic_ends, sum_pools, uniform_bins
from tpfp._kernels.labels import sum_by
from tpfp._kernels.rows import sigmoid
from tpfp._runtime.arrays import Array
from tpfp._summaries import Stack, Sums, Tables, Terms, Thresholds, Totals
from tpfp._summaries.aggregator import positive_label
from tpfp._summaries.one_pass import ColumnSums
from tpfp._summaries.sums import SumsByConfidence, SumsByLabel, terms_by_cell
from tpfp._table.metric import LOWER, POSITIVE, SHARE, Entry

MAX_BINS = 1_000_000


def read_bins(name: str, given: Any) -> int:
    return read_count(name, given, least=1, most=MAX_BINS)


def _log_losses(batch: Batch) -> Terms:
    return terms_by_cell(batch, batch.log_loss)


def _squared_errors(batch: Batch) -> Terms:
    return terms_by_cell(batch, batch.squared_error)


def _log_losses_by_class(batch: Batch) -> Terms:
    width = 2 if batch.form == "column" or batch.classes is None else len(batch.classes)
    if batch.form == "labels":
        return terms_by_cell(
            batch, batch.log_loss, 2 * np.arange(width) + batch.positive, 2 * width
        )
    bins = batch.positive if batch.positive_column() is None else _outcomes(batch)
    return Terms(batch.log_loss, bins.astype(np.int64, copy=False), width)


def _normalized_entropy(by_class: tuple[Array, Array]) -> Array:
    losses, weights = by_class
    base = _entropy(weights)
    return np.where(base > 0, losses.sum(axis=-1) / weights.sum(axis=-1) / base, np.nan)


def _entropy(by_class: Array) -> Array:
    """Return the log loss of the base rates, given the classes' weights along the last axis."""
    shares = np.sort(by_class, axis=-1) / by_class.sum(axis=-1, keepdims=True)
    others = shares[..., :-1]  # their sum says more than a share that has rounded to 1
    logs = np.log(others, out=np.zeros_like(others), where=others > 0)
    losses: Array = -(others * logs).sum(axis=-1) - shares[..., -1] * np.log1p(-others.sum(axis=-1))
    return losses


def _gaps_by_confidence(batch: Batch, bins: int) -> Terms:
    """Return by how much each row's outcome exceeds its probability, and that probability's bin."""
    of_top_class = batch.form == "classes" and batch.positive_column() is None
    outcomes = batch.rank == 0 if of_top_class else _outcomes(batch)
    gaps = np.subtract(outcomes, batch.confidence, dtype=np.float64)
    return terms_by_cell(batch, gaps, uniform_bins(batch.confidence.reshape(-1), bins), bins)


def _summed_gaps(sums: ColumnSums) -> tuple[Array, Array]:
    return sums.by_confidence[:, 0], sums.by_confidence[:, 1]


def _probabilities_by_outcome(batch: Batch) -> Terms:
    return terms_by_cell(batch, batch.probability, _outcomes(batch).astype(np.int64), 2)


def _outcomes(batch: Batch) -> Array:
    """Flag the rows of the positive class, which of two is the one labelled 1."""
    if batch.form != "classes" or batch.classes is None:
        return batch.positive
    return np.asarray(batch.positive == batch.classes.tolist().index(positive_label(batch.options)))


def _calibration_ratio(by_outcome: Totals) -> Array:
    positives = by_outcome.weight[:, 1]
    return np.where(positives > 0, by_outcome.total.sum(axis=1) / positives, np.nan)


def _calibration_error(gaps: Totals, *_: int) -> Array:
    errors: Array = np.abs(gaps.total).sum(axis=1) / gaps.weight.sum(axis=1)
    return errors


def _miscalibration(tables: Tables) -> Array:
    """Recalibrate each column alone, and combine what that saves as the Brier score would."""
    if tables.form == "classes" and tables.pos_label is not None:
        at = slice(column := tables.labels.tolist().index(tables.pos_label), column + 1)
        tables = tables._replace(points=tables.points[at], shifts=tables.shifts[at])
    saved = tables.each(lambda own: _squared_error_saved(Stack.of(own), tables.logits)).sum(axis=1)
    weight = (tables.positives() + tables.negatives()).sum(axis=1)
    summed = tables.form == "classes" and len(tables.points) > 2
    values: Array = np.maximum(saved, 0) / weight * (len(tables.points) if summed else 1)
    return values


def _squared_error_saved(stack: Stack, logits: bool) -> Array:
    """Return by how much isotonic recalibration would lower each group's sum of squared errors."""
    scores = stack.thresholds.astype(np.float64, copy=False)
    steps = [own.astype(np.float64, copy=False) for own in (stack.positives, stack.negatives)]
    ends = isotonic_ends(steps[0], steps[1], stack.starts)
    saved = sum_pools(sigmoid(scores) if logits else scores, steps[0], steps[1], ends)[3]
    return sum_by(stack.codes[ends - 1], saved, stack.groups)


def _of_bins(name: str, about: str) -> Entry:
    gaps = SumsByConfidence(_gaps_by_confidence, ("confidence", "positive", "rank"), _summed_gaps)
    number = read_bins if "@" in name else None
    return Entry(name, gaps, _calibration_error, LOWER, SHARE, about, number=number)


_LOG_LOSSES = Sums(
    _log_losses, ("positive", "log_loss"), lambda s: (sum(s.log_loss), sum(s.weight))
)

ENTRIES = [
    Entry(
        "log_loss",
        _LOG_LOSSES,
        Totals.mean,
        LOWER,
        POSITIVE,
        "The mean of minus the log of the true class's probability",
    ),
    Entry(
        "brier",
        Sums(
            _squared_errors,
            ("positive", "squared_error"),
            lambda s: (sum(s.squared_error), sum(s.weight)),
        ),
        Totals.mean,
        LOWER,
        (0.0, 2.0),
        "The mean squared error of the probabilities; at most 1 for two classes",
    ),
    Entry(
        "perplexity",
        _LOG_LOSSES,
        lambda losses: np.exp(losses.mean()),
        LOWER,
        (1.0, math.inf),
        "The exponential of the log loss",
    ),
    Entry(
        "normalized_entropy",
        SumsByLabel(
            _log_losses_by_class, ("positive", "log_loss"), lambda s: (s.log_loss, s.weight)
        ),
        _normalized_entropy,
        LOWER,
        POSITIVE,
        "The log loss over that of always predicting the base rate",
        ONE_CLASS,
        classes="macro by default",
    ),
    _of_bins("ece", "The mean gap between probability and outcome, over 15 bins of equal width"),
    _of_bins("ece@10", "The expected calibration error with this many bins"),
    Entry(
        "miscalibration",
        Thresholds(),
        _miscalibration,
        LOWER,
        (0.0, 2.0),
        "The part of the Brier score that isotonic recalibration would save",
        checks=("probabilities",),
    ),
    Entry(
        "calibration_ratio",
        Sums(
            _probabilities_by_outcome,
            ("positive", "probability"),
            lambda s: (s.probability, s.weight),
        ),
        _calibration_ratio,
        None,
        POSITIVE,
        "The sum of the probabilities over the number of positives; 1 is best",
        NO_POSITIVES,
    ),
]
