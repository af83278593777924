"""Check counts that were stored. Kernels trust their arrays, and would read past a short one."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from tpfp._inputs.columns import MAX_WEIGHT, Column, checked
from tpfp._inputs.exact import is_text
from tpfp._inputs.labels import read_label_list
from tpfp._kernels.counts import points_from_steps
from tpfp._kernels.types import Points
from tpfp._runtime.arrays import Array, for_kernel


@contextmanager
def refusing_damage(what: str) -> Iterator[None]:
    """Turn whatever goes wrong with stored content into one ValueError."""
    try:
        yield
    except Exception as error:  # NumPy, zipfile and json each have exceptions of their own
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise ValueError(f"{what} is damaged: {cause}.") from error


def require(holds: Any, fault: str) -> None:
    if not holds:
        raise ValueError(fault)


def require_columns(*columns: Any) -> None:
    require(
        all(type(c) is np.ndarray and c.ndim == 1 and c.shape == columns[0].shape for c in columns),
        "its arrays are not columns of one length",
    )


def stored_points(scores: Any, positive: Any, negative: Any, has_tops: bool = False) -> Points:
    """With `has_tops`, a score without counts may mark the top of the pool that follows it."""
    require_columns(scores, positive, negative)
    scores = _stored_scores(scores)
    positive, negative = _stored_counts(positive, negative)
    empty = (positive == 0) & (negative == 0)
    stray = empty & np.append(empty[1:], True) if has_tops else empty
    require(not stray.any(), "a score has no rows")
    return points_from_steps(scores, positive, negative)


def stored_highs(highs: Any, scores: Array) -> Array | None:
    if highs is None:
        return None
    require_columns(scores, highs)
    tops = _stored_scores(highs)
    require((tops >= scores).all() and (tops[1:] < scores[:-1]).all(), "its pools overlap")
    return tops


def stored_labels(labels: Any) -> Array:
    require_columns(labels)
    checked = read_label_list(labels)
    return labels if labels.dtype.kind == "O" else checked  # which would narrow Python's numbers


def stored_cells(labels: Any, true: Any, predicted: Any, counts: Any) -> tuple[Array, ...]:
    labels = stored_labels(labels)
    require_columns(true, predicted, counts)
    (counts,) = _stored_counts(counts)
    require(counts.any(), "it has no rows")
    for side in (true, predicted):
        inside = side.dtype.kind in "iu" and side.min() >= 0 and side.max() < len(labels)
        require(inside, "a cell lies outside the matrix")
    true, predicted = true.astype(np.int64), predicted.astype(np.int64)
    require((np.diff(true * len(labels) + predicted) > 0).all(), "its cells are out of order")
    return labels, true, predicted, counts


def _stored_scores(stored: Array) -> Array:
    scores, missing = checked(Column("its scores", stored, None))[1:]
    numbers = stored.dtype.kind in "biufO" and not is_text(scores)
    require(numbers and missing is None, "its scores are not all numbers")
    scores = np.ascontiguousarray(stored if stored.dtype.kind == "O" else scores)
    require((scores[1:] < scores[:-1]).all(), "its scores are not distinct and descending")
    return scores


def _stored_counts(*columns: Array) -> list[Array]:
    kinds = {column.dtype.kind for column in columns}
    require(kinds <= {"i", "u"} or kinds == {"f"}, "its counts are not numbers of one kind")
    require(all((column >= 0).all() for column in columns), "a count is negative or NaN")
    with np.errstate(over="ignore"):
        total = sum(float(column.sum(dtype=np.float64)) for column in columns)
    if kinds == {"f"}:
        fits = total <= 2 * MAX_WEIGHT  # with room for rounding
    else:
        fits = total < 2**62 or sum(sum(column.tolist()) for column in columns) < 2**63
    require(fits, "its counts are too large")
    dtype = np.float64 if kinds == {"f"} else np.int64
    return [for_kernel(column.astype(dtype, copy=False)) for column in columns]


def stored_array(saved: Any, shape: tuple[int, ...] | None = None, counts: bool = True) -> Array:
    """Check an array of a summary. Without a `shape` it is a column, of any length."""
    require(type(saved) is np.ndarray, "its summaries are not those of its metrics")
    require(not (saved != saved).any(), "a summary holds NaN")
    sound = saved.ndim == 1 if shape is None else saved.shape == shape
    if counts:
        sound &= saved.dtype in (np.int64, np.float64) and ((saved >= 0) & (saved < np.inf)).all()
    require(sound and not is_text(saved), "a summary contradicts itself")
    return np.ascontiguousarray(saved)


def stored_fields(saved: Any, count: int) -> list[Any]:
    fits = type(saved) is list and len(saved) == count
    require(fits, "its summaries are not those of its metrics")
    return list(saved)
