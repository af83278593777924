"""Derive the statistics of rows that have a score per class, in one pass over the scores."""

from collections.abc import Collection
from typing import Any, TypeAlias

import numpy as np

from tpfp._inputs.batch import Batch, Statistic
from tpfp._inputs.exact import as_floats
from tpfp._inputs.messages import argument, spell, warn
from tpfp._kernels.rows import (
    RowIndex,
    RowStatistics,
    Softmax,
    allocate_columns,
    rowwise,
    write_log_odds,
)
from tpfp._runtime import sizes
from tpfp._runtime.arrays import Array, for_kernel

Columns: TypeAlias = dict[Statistic, Array]
Extremes: TypeAlias = tuple[Any, Any, float]  # of the scores, and the row sum furthest from 1
OF_RANKS: frozenset[Statistic] = frozenset({"predicted", "rank"})
OF_PROBABILITIES: frozenset[Statistic] = frozenset({"confidence", "log_loss", "squared_error"})
_FROM_ONE_PASS = OF_RANKS | OF_PROBABILITIES | {"order"}
_SUM_WARNS = 0.01  # bfloat16 misses 1 by up to 0.004, and rounded text by more
_SUM_REFUSES = 0.1


def derive_in_one_pass(batch: Batch, statistics: Collection[Statistic]) -> None:
    if "position" in statistics and not batch.has("position"):
        _derive_positions(batch)
    wanted: set[Statistic] = {
        n for n in statistics if n in _FROM_ONE_PASS and not hasattr(batch, n)
    }
    logits = batch.options["logits"]
    if "probabilities" in statistics and not (logits or batch.in_unit_range):
        wanted.add("confidence")
    if not wanted:
        return
    scores, rows = batch.class_scores, batch.row_numbers
    checks_rows = not logits and not wanted <= OF_RANKS
    # Picking rows out of planes takes ten times as long as reading them all.
    if rows is not None and scores.has_planes and not checks_rows and len(rows) > scores.rows // 8:
        target = np.zeros(scores.rows, np.int64)
        target[rows] = batch.target
        found, ends, met_nan = _one_pass(batch, None, target, wanted)
        found = {name: values[rows] for name, values in found.items()}
    else:
        found, ends, met_nan = _one_pass(batch, rows, for_kernel(batch.target), wanted)
    missing = scores.missing()[slice(None) if rows is None else rows] if met_nan else None
    adopt(batch, found, ends, missing)


def adopt(batch: Batch, found: Columns, ends: Extremes | None, missing: Array | None) -> None:
    """Give the batch the statistics of a pass over its scores, unless the pass saw a fault."""
    if missing is not None and missing.any():
        raise batch.missing_scores(np.flatnonzero(missing))
    if "predicted" in found and batch.options["threshold"] is not None:
        raise ValueError(
            f"{argument('threshold')} cannot apply: {batch.name} has a score per class, and the "
            "highest wins. To cut at a threshold, pass the positive class's column."
        )
    if "position" in found:
        _check_items(batch)
    if ends is not None:
        _check_probabilities(batch, ends, required=not OF_PROBABILITIES.isdisjoint(found))
    for name, values in found.items():
        setattr(batch, name, values)


def _derive_positions(batch: Batch) -> None:
    """Count the classes that outscore the true one, and those that tie, unless it scores -inf."""
    scores, size = batch.class_scores, len(batch)
    positions, missing = np.empty((size, 2), np.int64), np.empty(size, np.bool_)

    def fill(at: slice, picked: RowIndex) -> None:
        block = scores.matrix(picked)
        own = np.take_along_axis(block, batch.target[at, None], axis=1)
        positions[at, 0] = (block > own).sum(axis=1, dtype=np.int32)
        positions[at, 1] = (block == own).sum(axis=1, dtype=np.int32) * (own[:, 0] != -np.inf)
        missing[at] = (block != block).any(axis=1)

    scores.each_block(fill, batch.row_numbers, sizes.BLOCK_ROWS)
    adopt(batch, {"position": positions}, None, missing)


def _check_items(batch: Batch) -> None:
    """A classifier's probabilities of each grade look like the scores of items."""
    reading = (
        f"{batch.name} has a score per class, so each row is a ranked list of its own, and "
        f"{argument('y_true')} names its true item."
    )
    remedy = "To rank the rows, pass one score for each, such as the positive class's."
    if batch.query is not None:
        raise ValueError(f"{reading} So {argument('query')} cannot apply. {remedy}")
    if batch.class_scores.classes == 2:
        warn(f"{reading} But there are only two items. {remedy}", UserWarning)


def _one_pass(
    batch: Batch, rows: Array | None, target: Array, wanted: set[Statistic]
) -> tuple[Columns, Extremes | None, bool]:
    """Return the statistics, the extremes of probabilities, and whether any score is NaN."""
    scores, logits, size = batch.class_scores, batch.options["logits"], len(target)
    of_ranks, of_probabilities = wanted & OF_RANKS, wanted & OF_PROBABILITIES
    columns: Columns = {name: np.empty(size, np.int64) for name in of_ranks}
    columns |= {name: np.empty(size) for name in of_probabilities}
    if "order" in wanted and logits:
        columns["order"] = allocate_columns(scores.classes, size).T
    ends: list[Extremes] = []
    softmax_fields = 3 + ("squared_error" in wanted) if logits and of_probabilities else 0
    finds_top = bool(softmax_fields) or "rank" not in wanted  # one of the two must look for NaN

    def fill(at: slice, picked: RowIndex) -> bool:
        true = target[at]
        block = {name: values[at] for name, values in columns.items()}
        met_nan = False
        if of_ranks or softmax_fields:
            top = block.get("predicted")
            if top is None:
                top = np.empty(len(true) * finds_top, np.int64)
            found = RowStatistics.allocate(top, block.get("rank"), softmax_fields)
            met_nan = scores.scan(picked, true, found)
            if softmax_fields:
                _fill_from_logits(block, Softmax(*found.softmax))
        if logits and "order" in block:
            met_nan = write_log_odds(scores.matrix(picked), columns["order"].T, at.start)
        elif not logits and len(wanted) > len(of_ranks):
            own = _fill_from_probabilities(block, true, scores.matrix(picked), batch.epsilon)
            ends.append(own)
            met_nan = own[0] != own[0]
        return met_nan

    # A block is read several times, so it must stay in cache, unless it is read in smaller tiles.
    in_tiles = scores.has_planes and wanted <= OF_RANKS
    if logits:
        in_tiles |= wanted == {"order"} or (scores.has_long_rows and "order" not in wanted)
    cells = sizes.BLOCK_ROWS * (4 if in_tiles else 1)
    met_nan = any(scores.each_block(fill, rows, cells))
    if "order" in wanted and not logits:
        columns["order"] = scores.matrix(slice(0, size) if rows is None else rows)
    if scores.classes == 2 and "squared_error" in columns:
        columns["squared_error"] /= 2  # as for one column, and as scikit-learn does
    return columns, rowwise.merge_ranges_and_sums(ends) if ends else None, met_nan


def _fill_from_logits(block: Columns, softmax: Softmax) -> None:
    if "confidence" in block:
        block["confidence"][:] = softmax.confidence()
    if "log_loss" in block:
        block["log_loss"][:] = softmax.losses()
    if "squared_error" in block:
        block["squared_error"][:] = softmax.squared_errors()


def _fill_from_probabilities(block: Columns, true: Array, scores: Array, clip: float) -> Extremes:
    given = rowwise.computable(as_floats(scores))
    ends = rowwise.range_and_sum(given)
    if "confidence" in block:
        top = block["predicted"] if "predicted" in block else given.argmax(axis=1)
        block["confidence"][:] = given[np.arange(len(given)), top]
    if "log_loss" in block:
        block["log_loss"][:] = rowwise.log_losses(true, given, clip)
    if "squared_error" in block:
        block["squared_error"][:] = rowwise.squared_errors(true, given)
    return ends


def _check_probabilities(batch: Batch, ends: Extremes, required: bool) -> None:
    least, most, total = ends
    if required:
        batch.require_probabilities(least, most)
    if batch.convention.sum_rule is not None:
        batch.convention.sum_rule(batch, total)
        return
    are_probabilities = abs(total - 1) <= _SUM_WARNS and least >= 0
    if are_probabilities or not (required or batch.options["logits"] is None):
        return
    if required and abs(total - 1) > _SUM_REFUSES:
        raise ValueError(
            f"A row of {batch.name} adds up to {total:.4g}, not to 1. If the scores are logits, "
            + spell("pass {logits=True}.")
        )
    # Without the batch's own numbers, Python shows a loop this warning only once.
    problem = "holds a negative score" if least < 0 else "does not add up to 1"
    remedy = " Pass {logits=True} for a softmax{, or logits=False to rank each column as it is}."
    warn(
        f"A row of {batch.name} {problem}, so these are no probabilities."
        + spell("" if required else remedy),
        UserWarning,
    )
