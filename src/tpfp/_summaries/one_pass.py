"""The sums over a plain column, from one pass that also checks its rows."""

import math
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from tpfp._inputs.batch import Batch, Statistic
from tpfp._inputs.exact import rounded_up
from tpfp._inputs.statistics import MAX_VALUE, derive, needs_unit_range, positive_among
from tpfp._kernels.rows import column
from tpfp._runtime.arrays import Array, compiles

_NONE = np.empty(0)


class ColumnSums(NamedTuple):
    """Weighted sums. Those of a classifier hold the negatives' sum, then the positives'."""

    weight: Array
    below: Array = _NONE  # the weight of the rows that are predicted negative
    above: Array = _NONE
    log_loss: Array = _NONE
    squared_error: Array = _NONE
    probability: Array = _NONE
    by_confidence: Array = _NONE  # [bin, (outcome minus probability, weight)]
    # Of continuous values, and their errors:
    value: Array = _NONE
    absolute_residual: Array = _NONE
    squared_residual: Array = _NONE


def is_plain_column(batch: Batch) -> bool:
    """Tell whether the rows have one float each, and all count."""
    if batch.holds_labels or batch.weightless or batch.query is not None:
        return False
    return batch.form == "column" and batch.has("scores") and batch.scores.dtype.char in "efd"


def column_sums(
    batch: Batch, statistics: Collection[Statistic], bins: int = 0
) -> ColumnSums | None:
    """Return the sums of these statistics of a plain column, without deriving them for each row.

    Return None where only `derive` can say what is wrong with the rows.
    """
    if "value" in statistics:
        return _of_values(batch, "response" in statistics)
    if not batch.labelled:
        return None
    options = batch.options
    bounded = needs_unit_range(statistics, options)
    threshold = math.nan
    if "predicted" in statistics and options["threshold"] is None:
        threshold = 0.0 if options["logits"] else 0.5
    elif "predicted" in statistics:
        threshold = float(rounded_up(options["threshold"], batch.scores.dtype))
    request = column.Request(
        0.0 if bounded else -math.inf,
        1.0 if bounded else math.inf,
        bool(options["logits"]),
        batch.epsilon,
        threshold,
        "log_loss" in statistics,
        "squared_error" in statistics,
        "probability" in statistics,
        bins,
    )
    found = None
    if (
        batch.target.dtype == np.int64
        and options["pos_label"] is None
        and not batch.has("positive")
    ):
        found = column.sums_by_outcome(batch.target, batch.scores, batch.weights, request)
    if found is None or not _one_is_positive(batch, found[0][column.WEIGHT]):
        flags = derive(batch, ["positive"]).positive
        found = column.sums_by_outcome(flags, batch.scores, batch.weights, request)
    if found is None:
        return None
    return ColumnSums(*found[0])._replace(by_confidence=found[1])


def _one_is_positive(batch: Batch, weights: Array) -> bool:
    if batch.weights is not None and batch.convention.keeps_weightless:
        return False  # the weights may not show every label
    present = [label for label, weight in enumerate(weights.tolist()) if weight]
    return bool(positive_among(batch, present) == 1)


def _of_values(batch: Batch, has_response: bool) -> ColumnSums | None:
    targets = batch.target if has_response else batch.scores
    if not compiles(targets.dtype):
        return None
    sums = column.sums_of_errors(targets, batch.scores, batch.weights, MAX_VALUE)
    if sums is None:
        return None
    weight, value, absolute, squared = sums[:, None]
    return ColumnSums(weight, value=value, absolute_residual=absolute, squared_residual=squared)
