"""Read true labels beside each model's output, in any form and shape, as the same flat rows."""

import math
from collections.abc import Mapping
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from tpfp._inputs.alignment import align
from tpfp._inputs.batches import classes_last, read_shaped
from tpfp._inputs.class_scores import columns_of
from tpfp._inputs.columns import Column, is_one_hot, is_text, read_column, read_values
from tpfp._inputs.encoding import distinct
from tpfp._inputs.foreign import bfloat16_bits, is_sparse, to_numpy, unwrapped
from tpfp._inputs.grouping import Grouping, grouping_of, read_members
from tpfp._inputs.headings import (
    classes_named,
    column_order,
    headings_of,
    in_order,
    is_numbering,
    warn_if_moved,
)
from tpfp._inputs.indicators import IGNORED, flag_indicators
from tpfp._inputs.labels import listed, read_label_list, require_discrete, require_present
from tpfp._inputs.reading import Reading
from tpfp._inputs.shapes import Form, Shape, class_axis_of, form_of, label_axis_of, without_axis
from tpfp._inputs.table import read_table, require_numbers
from tpfp._inputs.warning import warn
from tpfp._kernels.labels import extremes
from tpfp._kernels.rows import BFLOAT16, ClassAxis
from tpfp._runtime.arrays import Array

_FLOATS = frozenset(map(np.dtype, "fd"))
_INT64 = np.dtype(np.int64)


class Model(NamedTuple):
    """What a row of `true` and of `scores` holds depends on the form.

    - "column": a label, and a score or a predicted label.
    - "classes": the true class's index in `classes`, and the row's number in `cube`.
    - "labels": a flag per label, or 0, 1 and IGNORED; and a score per label.
    """

    name: str
    form: Form
    true: Array
    scores: Array
    weights: Array | None
    classes: Array | None = None
    cube: ClassAxis | None = None


def read_rows(
    y_true: Any,
    outputs: Mapping[str, Any],
    groups: Mapping[str, Any],
    sample_weight: Any,
    reading: Reading,
) -> tuple[list[Model], list[Grouping]]:
    """Return each of the `outputs`, and the grouping by each of the `groups`, by their names.

    Weights and groups have a value for each row, or for each index of the first axis.
    """
    if len(outputs) == 1 and not groups and sample_weight is None:
        ((name, scores),) = outputs.items()
        if model := _read_plain(unwrapped(y_true), name, unwrapped(scores), reading):
            return [model], []
    given = {"y_true": y_true, **outputs, **groups, "sample_weight": sample_weight}
    y_true, *aligned, sample_weight = align(reading.class_axis, **given)
    outputs = dict(zip(outputs, aligned, strict=False))
    true, masked = to_numpy("y_true", y_true.toarray() if is_sparse(y_true) else y_true)
    arrays = {name: _read_output(name, a, true.size, reading) for name, a in outputs.items()}
    forms = [form_of(true.shape, name, a.shape, reading) for name, (a, _) in arrays.items()]
    cubes: dict[str, ClassAxis] = {}
    headings = {}
    if forms[0] == "labels":
        labels, columns, absent, shape = _read_cells(_masked(true, masked), arrays, reading)
    else:
        labels, shape, columns = _flat("y_true", true, masked), true.shape, []
        absent = _ignored(labels, reading.ignore_index)
        for form, (name, (values, gaps)) in zip(forms, arrays.items(), strict=True):
            if form == "column":
                if reading.task == "multiclass" and true.ndim == 2:
                    _warn_of_one_hot(true, name, values)
                columns.append(_flat(name, values, gaps))
            else:
                axis = class_axis_of(shape, name, values.shape, reading.class_axis)
                omit = reading.nan_policy == "omit"
                cubes[name], missing = _read_cube(name, _masked(values, gaps), axis, omit)
                columns.append(Column(name, np.arange(true.size), missing))
                headings[name] = headings_of(outputs[name], axis)

    keys = zip(groups, aligned[len(outputs) :], strict=True)
    members = [read_members(name, by_row(name, key, shape)) for name, key in keys]
    if sample_weight is not None:
        sample_weight = read_column("sample_weight", by_row("sample_weight", sample_weight, shape))
    others = columns[1:] + [column for column, _ in members]
    table = read_table(labels, columns[0], sample_weight, reading.nan_policy, False, others, absent)
    kept = iter((table.second, *table.others))
    models = [
        Model(name, form, table.first, next(kept), table.weights, reading.labels, cubes.get(name))
        for name, form in zip(arrays, forms, strict=True)
    ]
    if forms[0] == "labels":
        axis = 1 if reading.class_axis is None else reading.class_axis
        names = [headings_of(frame, axis) for frame in (y_true, *outputs.values())]
        models = [_with_labels(model, reading, names) for model in models]
    elif cubes:
        models = [_with_classes(model, reading, headings.get(model.name)) for model in models]
    return models, [grouping_of(next(kept), levels) for _, levels in members]


def _read_plain(true: Any, name: str, scores: Any, reading: Reading) -> Model | None:
    """Most arrays need few of the general steps, which take a third of a small call."""
    task, _, _, labels, pos_label, axis, ignored, nan_policy, _ = reading
    plain = type(true) is type(scores) is np.ndarray and true.ndim == 1 and nan_policy == "raise"
    if not (plain and task is None and labels is None):
        return None
    if scores.ndim == 1 and ignored is None:
        if true.dtype is scores.dtype is _INT64 and len(true) == len(scores) > 0:
            return Model(name, "column", true, scores, None)
        columns = read_values("y_true", true, None), read_values(name, scores, None)
        return Model(name, "column", *read_table(*columns, None, "raise")[:3])
    if scores.ndim == 2 and true.dtype is _INT64 and scores.dtype in _FLOATS:
        rows, count = scores.shape
        unused = pos_label is None and (ignored is None or (type(ignored) is int and ignored < 0))
        fits = axis in (None, 1, -1) and len(true) == rows > 0 and count > 1
        if unused and fits and _are_indices(true, count):
            cube = (
                ClassAxis(scores[..., None])
                if scores.flags.c_contiguous
                else ClassAxis.of(scores, 1)
            )
            return Model(name, "classes", true, np.arange(rows), None, np.arange(count), cube)
    return None


def _warn_of_one_hot(true: Array, name: str, predicted: Array) -> None:
    matrices = true, predicted
    if min(true.shape) > 1 and all(m.dtype.kind in "biu" and is_one_hot(m) for m in matrices):
        warn(
            f"y_true and {name} look one-hot, but each of their cells counts as a row. To count "
            "classes, pass y_true.argmax(-1).",
            UserWarning,
        )


def _masked(values: Array, gaps: Array | None) -> Array:
    return values if gaps is None else np.ma.MaskedArray(values, gaps)


def _flat(name: str, values: Array, gaps: Array | None) -> Column:
    if values.ndim != 1:
        values, gaps = values.reshape(-1), None if gaps is None else gaps.reshape(-1)
    return read_values(name, values, gaps)


def by_row(name: str, given: Any, shape: Shape) -> Any:
    """Return a value for each of the rows, which have this shape, as one column."""
    if len(shape) == 1:
        return given
    values = read_shaped(name, given)
    if values.shape == shape[:1]:  # one for each image or sequence
        return values.repeat(math.prod(shape[1:]))
    if values.squeeze().shape != tuple(length for length in shape if length != 1):
        raise ValueError(
            f"{name}'s shape is {values.shape}, but the rows have the shape {shape}. Pass a value "
            "for each row, or for each index of the first axis."
        )
    return values.reshape(-1)


def _ignored(labels: Column, ignore_index: Any) -> Array | None:
    if ignore_index is None:
        return None
    ignored = np.asarray(labels.values == ignore_index)
    return ignored if labels.missing is None else ignored & ~labels.missing


def _read_output(name: str, given: Any, rows: int, reading: Reading) -> tuple[Array, Array | None]:
    """Class scores in bfloat16 keep their bits, and are widened a block at a time."""
    if type(given) is not np.ndarray and reading.task != "multilabel":
        bits = bfloat16_bits(given)
        if bits is not None and bits.ndim > 1 and bits.size > rows:
            return bits.view(BFLOAT16), None
    return to_numpy(name, given)


def _read_cube(name: str, scores: Array, axis: int, omit: bool) -> tuple[ClassAxis, Array | None]:
    """Ordinary scores stay where they lie, and unless rows go for it, NaN is found on the way."""
    dtype = scores.dtype
    floats = dtype.char in "efd" or dtype == BFLOAT16
    plain = type(scores) is np.ndarray and (floats or dtype.kind in "biu") and dtype.isnative
    if plain and scores.size:
        cube = ClassAxis.of(scores, axis)
        return cube, cube.missing() if omit and floats else None
    _, matrix, missing, _ = classes_last(
        name, scores if scores.size else np.empty(scores.shape), axis
    )
    if matrix.size:
        require_numbers(name, matrix)
    return ClassAxis(matrix[..., None]), missing


def _read_cells(
    true: Array, arrays: Mapping[str, tuple[Array, Array | None]], reading: Reading
) -> tuple[Column, list[Column], Array | None, Shape]:
    """Read multilabel matrices, the rows with no cell left, and the shape that the rows had."""
    shaped = {"y_true": true} | {name: _masked(*array) for name, array in arrays.items()}
    (axis,) = {label_axis_of(true.shape, n, shaped[n].shape, reading.class_axis) for n in arrays}
    shape, width = without_axis(true.shape, axis), true.shape[axis]
    cells = [_flat(name, *to_numpy(name, np.moveaxis(a, axis, -1))) for name, a in shaped.items()]

    absent = _ignored(cells[0], reading.ignore_index)
    if reading.nan_policy == "omit":
        gaps = [marks for marks in (absent, *(c.missing for c in cells)) if marks is not None]
        absent = reduce(np.logical_or, gaps) if gaps else None
    if absent is not None and not absent.any():
        absent = None

    def as_matrix(column: Column) -> Column:
        name, values, missing, _ = column
        if values.size:
            require_numbers(name, values)
        if absent is not None:  # 1 is a valid label, probability and logit alike
            values = np.where(absent, values.dtype.type(1), values)
            missing = None if missing is None else missing & ~absent
        rows: Any = missing.reshape(-1, width).any(axis=1) if np.any(missing) else None  # type: ignore[union-attr]
        return Column(name, values.reshape(math.prod(shape), width), rows)

    labels, *columns = map(as_matrix, cells)
    if labels.values.size and labels.missing is None:  # or else read_table says where
        labels = labels._replace(values=flag_indicators("y_true", labels.values))
    if absent is None:
        return labels, columns, None, shape
    absent = absent.reshape(-1, width)
    labels = labels._replace(values=np.where(absent, np.int8(IGNORED), labels.values))
    return labels, columns, np.asarray(absent.all(axis=1)), shape


def _with_labels(model: Model, reading: Reading, headings: list[list[Any] | None]) -> Model:
    """Name the columns by `labels`, or else by the first frame that has names."""
    if reading.pos_label is not None:
        raise ValueError("pos_label cannot apply: with several labels per row, 1 is positive.")
    named = [names for names in headings if names and not is_numbering(names)]
    count = model.true.shape[1]
    if reading.labels is None:
        classes = np.array([*map(str, named[0])], object) if named else np.arange(count)
        return model._replace(classes=classes)
    _require_count(model.name, count, reading.labels)
    if len(named) < len(headings):  # the columns are paired by position, so none may move
        warn_if_moved(model.name, named[0] if named else None, reading.labels.tolist())
        return model
    order = column_order(model.name, named[0], reading.labels.tolist())
    return model._replace(true=in_order(model.true, order), scores=in_order(model.scores, order))


def _with_classes(model: Model, reading: Reading, headings: list[Any] | None) -> Model:
    """The columns are `labels`, or what a frame calls them, or 0, 1, ..., or the labels, sorted."""
    if model.cube is None:
        return model
    name, count, classes = model.name, model.cube.classes, reading.labels
    if reading.task == "binary" and count > 2:
        raise ValueError(f"task is 'binary', but {name} has scores for {count} classes.")
    require_discrete("y_true", model.true)
    if classes is None and headings is not None:
        named = classes_named(headings, distinct(model.true).tolist())
        classes = None if named is None else read_label_list(named)
    if classes is None and _are_indices(model.true, count):
        classes, true = np.arange(count), model.true.astype(np.int64, copy=False)
    else:
        classes = distinct(model.true) if classes is None else classes
        if len(classes) != count and reading.labels is None:
            raise ValueError(
                f"{name} has scores for {count} classes, but y_true holds "
                f"{listed(classes.tolist())}. Number the classes from 0, or pass labels with the "
                "class of each column. For rows that should not count, pass ignore_index."
            )
        _require_count(name, count, classes)
        true = columns_of(model.true, classes)
    if reading.pos_label is not None:
        require_present(reading.pos_label, classes.tolist())
    order = None if headings is None else column_order(name, headings, classes.tolist())
    cube = model.cube if order is None else ClassAxis(in_order(model.cube.values, order))
    return Model(name, model.form, true, model.scores, model.weights, classes, cube)


def _require_count(name: str, count: int, labels: Array) -> None:
    if len(labels) != count:
        raise ValueError(f"{name} has {count} classes, but labels names {len(labels)}.")


def _are_indices(labels: Array, count: int) -> bool:
    if is_text(labels):
        return False
    if labels.dtype == np.int64:  # as unsigned, a negative label is the highest
        return bool((unsigned := labels.view(np.uint64)).item(unsigned.argmax()) < count)
    least, most = extremes(labels)
    return bool(least >= 0 and most < count)
