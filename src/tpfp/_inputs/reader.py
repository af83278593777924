"""The one reader: whatever users pass becomes a `Batch` of checked, flat rows for each model."""

import math
from collections.abc import Mapping
from contextlib import suppress
from functools import reduce
from typing import Any

import numpy as np

from tpfp._inputs.alignment import align, headings_of
from tpfp._inputs.batch import Batch, Convention, Form, epsilon_of
from tpfp._inputs.classes import name_classes, name_indices, name_labels
from tpfp._inputs.columns import (
    Column,
    as_table,
    checked,
    is_one_hot,
    missing_values,
    read_array,
    read_weights,
    require_numbers,
)
from tpfp._inputs.containers import bfloat16_bits, is_sparse, shape_of, unwrapped
from tpfp._inputs.exact import is_text
from tpfp._inputs.grouping import Grouping, Key
from tpfp._inputs.labels import IGNORED, flag_indicators
from tpfp._inputs.messages import argument, warn
from tpfp._inputs.options import DEFAULTS, Options
from tpfp._inputs.shapes import Axes, axes_of, by_row, flattened, table_axes
from tpfp._inputs.statistics import derive
from tpfp._kernels.engine import unchecked_area
from tpfp._kernels.rows import BFLOAT16, ClassAxis
from tpfp._runtime import sizes
from tpfp._runtime.arrays import PLAIN_LABELS, Array

MEASURE = Convention()
_FLOATS = frozenset(map(np.dtype, "fd"))
_NO_VALUES = np.empty(0)


class NoRowsError(ValueError):
    """No row counts. That is an error for a whole data set, but not for one batch of it."""


def read(
    y_true: Any,
    y_score: Any,
    sample_weight: Any = None,
    query: Any = None,
    options: Options = DEFAULTS,
    convention: Convention = MEASURE,
) -> Batch:
    """Read one model's output."""
    outputs = {convention.output: y_score}
    return _read(y_true, outputs, {}, sample_weight, query, options, convention)[0][0]


def read_models(
    y_true: Any,
    outputs: Mapping[str, Any],
    keys: Mapping[str, Any],
    sample_weight: Any,
    query: Any,
    options: Options,
    convention: Convention = MEASURE,
) -> tuple[list[Batch], list[Grouping]]:
    """Return the same rows for each of the `outputs`, and their grouping by each of the `keys`.

    Both map the names of arguments to their values. Weights, queries and keys have a value for
    each row, or for each index of the first axis.
    """
    batches, groupings = _read(y_true, outputs, keys, sample_weight, query, options, convention)
    codes = batches[0].query_by_row()
    for batch in batches:
        batch.query = codes
    return batches, groupings


def _read(
    y_true: Any,
    outputs: Mapping[str, Any],
    keys: Mapping[str, Any],
    sample_weight: Any,
    query: Any,
    options: Options,
    convention: Convention,
) -> tuple[list[Batch], list[Grouping]]:
    if query is not None:
        keys = {**keys, "query": query}
    given = {convention.target: y_true, **outputs, **keys, "sample_weight": sample_weight}
    given = align(given, options["class_axis"])
    labelled = y_true is not None or convention.tabular
    if labelled:
        target = _read_target(given[convention.target], convention)
    else:
        target, convention = _stand_in(given[next(iter(outputs))], options, convention)
    batches, scores = [], []
    for name in outputs:
        batch, column, axes = _read_output(name, given[name], target, options, convention)
        batches.append(batch)
        scores.append(column)
    target = _flat(target, axes)
    absent = None if options["ignore_index"] is None else _ignored(target, options["ignore_index"])
    if convention.keeps_unlabelled and target.missing is not None:
        target = _with_borrowed_labels(batches, target, absent)
    if convention.keeps_unscored:
        for batch, column in zip(batches, scores, strict=True):
            batch.scored = _scored(column, batch.size, absent, target.missing)
        scores = [column._replace(missing=None) for column in scores]
    if axes.form == "labels":
        target, scores, absent = _without_ignored_cells(batches, target, scores, absent)
    key_columns = [Key.read(name, *flattened(name, given[name], axes.rows)) for name in keys]
    weights = None
    if sample_weight is not None:
        by_rows = by_row("sample_weight", given["sample_weight"], axes.rows)
        weights = as_table(read_array("sample_weight", by_rows), matrix=False)

    kept = _line_up(batches, target, scores, [key.by_row() for key in key_columns], weights, absent)
    if kept is not None:
        batches = [batch.take(kept) for batch in batches]
        for batch in batches:
            batch.dropped_rows = target.values.shape[0] - len(kept)
    queries = (None, None) if query is None else key_columns.pop().grouping(kept, by_row=False)
    groupings = [key.grouping(kept, by_row=True) for key in key_columns]
    for batch in batches:
        batch.query_ids, batch.query = queries
        batch.from_matrix = len(axes.rows) - axes.rows.count(1) > 1
        batch.labelled = labelled
        if batch.form == "classes":
            name_classes(batch)
        elif batch.form == "labels":
            frames = (given[name] for name in (convention.target, *outputs))
            name_labels(batch, [headings_of(frame, axes.classes or 0) for frame in frames])
        elif batch.classes is not None:
            name_indices(batch)
    return batches, groupings


def plain_area_of(precision: bool, y_true: Any, y_score: Any, sample_weight: Any) -> float:
    """The one shortcut: return the ROC AUC or the average precision of short, plain input, or NaN.

    Plain are arrays or CPU tensors of labels 0 and 1, float scores and float weights. One kernel
    checks and measures them, which at 256 rows is five times as fast as reading a batch first.
    """
    if not type(y_true) is type(y_score) is np.ndarray:
        y_true, y_score = unwrapped(y_true), unwrapped(y_score)
    if not (
        type(y_true) is type(y_score) is np.ndarray
        and y_true.ndim == y_score.ndim == 1
        and 0 < len(y_true) == len(y_score) <= 4 * sizes.CACHE_ROWS
        and y_true.dtype in PLAIN_LABELS
        and y_score.dtype in _FLOATS
    ):
        return math.nan
    if (weights := sample_weight) is not None:
        weights = unwrapped(weights)
        plain = type(weights) is np.ndarray and weights.shape == y_score.shape
        if not (plain and weights.dtype in _FLOATS):
            return math.nan
        weights = weights.astype(np.float64, copy=False)
    return unchecked_area(y_true, y_score, weights, precision)


def _read_target(y_true: Any, convention: Convention) -> Column:
    if type(y_true) is np.ndarray and y_true.ndim == 1:
        return Column(argument(convention.target), y_true, None)
    if not convention.predicts_labels and is_sparse(y_true):
        y_true = y_true.toarray()  # no larger than the scores
    target = read_array(convention.target, y_true, _may_be_sparse(convention))
    if convention.tabular and convention.forms != ("labels",):
        return as_table(target, matrix="labels" in convention.forms)
    return target


def _stand_in(scores: Any, options: Options, convention: Convention) -> tuple[Column, Convention]:
    """Without true labels, each score is a row. Zeros of that shape stand in for the labels."""
    if options["ignore_index"] is not None:
        raise ValueError(f"{argument('ignore_index')} needs true labels, but y_true is None.")
    if not (shape := shape_of(scores)):
        raise TypeError("The scores must be an array or a list, not a single value.")
    zeros = Column(argument(convention.output), np.broadcast_to(False, shape), None)
    may_be_by_class = math.prod(shape[1:]) > 1 and options["task"] != "binary"
    return zeros, convention._replace(forms=("column",), flattens=may_be_by_class)


def _may_be_sparse(convention: Convention) -> bool:
    return convention.predicts_labels and "labels" in convention.forms


def _read_output(
    name: str, given: Any, target: Column, options: Options, convention: Convention
) -> tuple[Batch, Column, Axes]:
    """Return a batch without columns, the scores by row, and how they were laid out."""
    column = None
    if type(given) is not np.ndarray and "classes" in convention.forms:
        bits = None if options["task"] == "multilabel" else bfloat16_bits(given)
        if bits is not None and bits.ndim > 1 and bits.size > target.values.size:
            column = Column(argument(name), bits.view(BFLOAT16), None)  # widened a block at a time
    if column is None:
        column = read_array(name, given, _may_be_sparse(convention))
    if convention.tabular:
        column, axes = table_axes(target, column, convention.forms)
    else:
        axes = axes_of(
            target.values.shape, column.name, column.values.shape, options, convention.forms
        )

    batch = Batch(column.name, axes.form, 0, options, convention, options["labels"])
    if axes.form == "classes":
        assert axes.classes is not None
        batch.class_scores, missing = _read_class_scores(column, axes.classes, options)
        batch.size = batch.class_scores.rows
        batch.headings = None if type(given) is np.ndarray else headings_of(given, axes.classes)
        dtype, column = batch.class_scores.dtype, Column(column.name, _NO_VALUES, missing)
    else:
        column = _flat(column, axes, not convention.sorts or options["nan_policy"] == "omit")
        dtype, batch.size = column.values.dtype, column.values.shape[0]
        batch.holds_labels = convention.predicts_labels or _holds_labels(column, axes.form, options)
    if axes.form == "column" and target.values.ndim > 1 and options["task"] is not None:
        _warn_of_one_hot(target.values, batch)
    like_sklearn = convention.tabular and dtype.char == "e"
    batch.epsilon = float(np.finfo(dtype).eps) if like_sklearn else epsilon_of(dtype)
    return batch, column, axes


def _warn_of_one_hot(true: Array, batch: Batch) -> None:
    """A binary matrix may well have one positive in each row, and so may a tiny mask."""
    is_mask = true.ndim > 2 and true.size >= 16
    suspect = is_mask if batch.options["task"] == "binary" else batch.holds_labels
    if not (suspect and true.size and true.dtype.kind in "biuf"):
        return
    for axis in (1, -1):
        cells = np.moveaxis(true, axis, -1)
        corner = cells[(0,) * (cells.ndim - 1)]  # which mostly settles it
        if 1 < len(corner) < true.size and np.count_nonzero(corner) == 1 and is_one_hot(cells):
            warn(
                "y_true looks one-hot, but each of its cells counts as a row. To count classes, "
                f"take argmax({axis}) of both arrays, or pass task='multilabel' and "
                f"class_axis={axis}.",
                UserWarning,
            )
            return


def _holds_labels(scores: Column, form: Form, options: Options) -> bool:
    kind = scores.values.dtype.kind
    if options["logits"] or options["threshold"] is not None:
        return False
    if kind == "f":  # label maps are often kept as floats
        values = scores.values
        parts = (values[:64], values) if options["task"] == "multiclass" else ()
        return bool(parts) and all(((p == np.floor(p)) | np.isnan(p)).all() for p in parts)
    if kind in "biu":
        return True
    # An object array of numbers holds those that no dtype holds exactly.
    whole = (isinstance(number, int) for number in scores.values)
    return form == "column" and (is_text(scores.values) or all(whole))


def _flat(column: Column, axes: Axes, find_nan: bool = True) -> Column:
    """Return checked values by row. With several labels per row, they are a matrix."""
    if axes.form == "labels" and (axes.classes != 1 or column.values.ndim != 2):
        axis, rows = axes.classes or 0, math.prod(axes.rows)
        shape = rows, column.values.shape[axis]
        column = column.reshaped(lambda cells: np.moveaxis(cells, axis, -1).reshape(shape))
    elif axes.form != "labels" and column.values.ndim != 1:
        column = column.reshaped(lambda cells: cells.reshape(-1))
    return checked(column, find_nan)


def _read_class_scores(
    column: Column, axis: int, options: Options
) -> tuple[ClassAxis, Array | None]:
    """Ordinary scores stay where they lie. The pass that reads them finds any NaN."""
    name, scores, missing = column
    dtype = scores.dtype
    floats = dtype.char in "efd" or dtype == BFLOAT16
    if missing is None and scores.size and dtype.isnative and (floats or dtype.kind in "biu"):
        view = ClassAxis.of(scores, axis)
        return view, view.missing() if floats and options["nan_policy"] == "omit" else None
    if not scores.size:
        return ClassAxis(np.empty((0, scores.shape[axis], 1))), None
    _, matrix, missing = checked(
        column.reshaped(lambda cells: np.moveaxis(cells, axis, -1).reshape(-1, scores.shape[axis]))
    )
    require_numbers(name, matrix)
    return ClassAxis(matrix[..., None]), missing


def _ignored(target: Column, ignore_index: Any) -> Array:
    try:
        ignored = np.asarray(target.values == ignore_index)
    except OverflowError:  # no value of this dtype is that large
        return np.zeros(target.values.shape, np.bool_)
    return ignored if target.missing is None else ignored & ~target.missing


def _scored(scores: Column, size: int, *excused: Array | None) -> Array:
    """Flag the rows that lack no score, other than in cells that are `excused`."""
    if (missing := scores.missing) is None:
        return np.ones(size, np.bool_)
    for cells in excused:
        if cells is not None and cells.shape == missing.shape:
            missing = missing & ~cells
    return np.asarray(~missing.reshape(size, -1).any(axis=1))


def _with_borrowed_labels(batches: list[Batch], target: Column, ignored: Array | None) -> Column:
    """Give the rows without any label a valid one, and flag the others."""
    name, values, missing = target
    assert missing is not None
    lacking = missing.all(axis=tuple(range(1, missing.ndim)), keepdims=True)
    for batch in batches:
        batch.has_label = ~lacking.ravel()
    donors = values[~missing if ignored is None else ~(missing | ignored)][:1]
    values = np.where(lacking, donors, values) if len(donors) else np.zeros(values.shape, np.bool_)
    return Column(name, values, still if (still := missing & ~lacking).any() else None)


def _without_ignored_cells(
    batches: list[Batch], target: Column, scores: list[Column], ignored: Array | None
) -> tuple[Column, list[Column], Array | None]:
    """Mark the multilabel cells that do not count. Also return the rows that have no other."""
    if batches[0].options["nan_policy"] == "omit":
        masks = [
            m for m in (ignored, target.missing, *(c.missing for c in scores)) if m is not None
        ]
        ignored = reduce(np.logical_or, masks) if masks else None
    if ignored is None or not ignored.any():
        return target, scores, None

    def filled(column: Column) -> Column:
        name, values, missing = column
        require_numbers(name, values)
        values = np.where(ignored, values.dtype.type(1), values)  # a valid label and score alike
        return Column(name, values, None if missing is None else missing & ~ignored)

    target = filled(target)
    if not np.any(target.missing):  # or else `_line_up` says where
        flags = np.where(ignored, np.int8(IGNORED), flag_indicators(target.name, target.values))
        for batch in batches:
            batch.positive = flags
    return target, [*map(filled, scores)], np.asarray(ignored.all(axis=1))


def _line_up(
    batches: list[Batch],
    target: Column,
    scores: list[Column],
    keys: list[Column],
    weights: Column | None,
    absent: Array | None,
) -> Array | None:
    """Give the batches their columns. Return the rows that count, or None if all do."""
    first, size = batches[0], target.values.shape[0]
    for place, batch in enumerate(batches):
        if batch.size != size:
            raise _other_length(target, batch.name, batch.size)
        batch.target = target.values
        if batch.form != "classes":
            batch.scores = scores[place].values
    for column in keys if weights is None else (*keys, weights):
        if len(column.values) != size:
            raise _other_length(target, column.name, len(column.values))
    if not size:
        raise NoRowsError(f"{target.name} and {first.name} are empty; at least one row is needed.")

    if weights is not None:
        integers = checked(weights, find_nan=False).values.dtype.kind in "biu"
        weights, least = read_weights(weights)
        absent = _with_missing(absent, weights, first)
        if least == 0 and not weights.values.any():
            raise NoRowsError(
                f"Every {weights.name} is zero or missing, so there are no rows to count."
            )
        for batch in batches:
            batch.weights, batch.integer_weights = weights.values, integers
        complete = absent is target.missing is scores[0].missing is None
        if least == 0 and _keeps_weightless(first, complete):
            first.weightless = True
        elif least == 0:
            absent = weights.values == 0 if absent is None else absent | (weights.values == 0)
    if absent is not None and first.convention.sorts and first.form == "column":
        scores = [*map(checked, scores)]  # the engine would miscount the rows before a NaN
    for column in (target, *scores, *keys):
        if column.missing is not None:
            absent = _with_missing(absent, column, first)
    if absent is None or not absent.any():
        return None
    if not len(kept := np.flatnonzero(~absent)):
        raise NoRowsError("No rows are left: each has a missing value or a weight of zero.")
    return kept


def _other_length(target: Column, name: str, length: int) -> ValueError:
    return ValueError(
        f"{target.name} has length {target.values.shape[0]:,} but {name} has length {length:,}; "
        "they must describe the same rows."
    )


def _with_missing(absent: Array | None, column: Column, batch: Batch) -> Array | None:
    """Add the column's missing rows to the `absent` ones, or refuse them."""
    if (missing := column.missing) is None:
        return absent
    missing = missing if missing.ndim == 1 else np.asarray(missing.any(axis=1))
    if batch.options["nan_policy"] == "omit":
        return missing if absent is None else absent | missing
    if len(rows := np.flatnonzero(missing if absent is None else missing & ~absent)):
        raise missing_values(column.name, rows, batch.convention.offers_omit)
    return absent


def _keeps_weightless(batch: Batch, complete: bool) -> bool:
    """The engine skips zero weights, which saves a copy, if those rows' labels play no part."""
    convention = batch.convention
    if not (convention.sorts and batch.form == "column"):
        return convention.keeps_weightless
    if batch.weights is None or not complete or len(batch) <= sizes.CACHE_ROWS:
        return False
    with suppress(ValueError):
        positive, counted = derive(batch, ["positive"]).positive, batch.weights > 0
        if 0 < np.count_nonzero(positive & counted) < np.count_nonzero(counted):
            return True
        del batch.positive
    return False
