"""Tell from two shapes what the scores are, which axis holds the classes, and what the rows are."""

import math
from typing import Any, NamedTuple, TypeAlias

from tpfp._inputs.batch import FORMS, Form
from tpfp._inputs.columns import Column, as_table
from tpfp._inputs.containers import read_shaped
from tpfp._inputs.options import Options, Task

Shape: TypeAlias = tuple[int, ...]


class Axes(NamedTuple):
    form: Form
    rows: Shape
    classes: int | None  # the scores' axis of classes or labels


def axes_of(
    true: Shape, name: str, scores: Shape, options: Options, forms: tuple[Form, ...] = tuple(FORMS)
) -> Axes:
    """Find the form among `forms`, and require that the shapes suit it."""
    if len(true) == len(scores) == 1 and forms[0] == "column" and options["task"] != "multilabel":
        return Axes("column", true, None)
    form = forms[0] if len(forms) == 1 else _form_of(true, name, scores, options["task"], forms)
    if form == "labels":
        axis = _label_axis(true, name, scores, options["class_axis"])
        return Axes(form, true[:axis] + true[axis + 1 :] or (1,), axis)
    if form == "classes":
        return Axes(form, true, _class_axis(true, name, scores, options["class_axis"]))
    if _long(true) != _long(scores):
        raise ValueError(
            f"y_true's shape is {true} but {name}'s shape is {scores}; "
            "they must describe the same rows."
        )
    return Axes(form, true, None)


def table_axes(target: Column, scores: Column, forms: tuple[Form, ...]) -> tuple[Column, Axes]:
    """The same for scikit-learn's shapes. Also return the scores, of which one column is flat."""
    lists = forms == ("labels",)
    if target.values.ndim == scores.values.ndim == 1 and not lists:
        return scores, Axes("column", target.values.shape, None)
    for name, values, _ in (target, scores) if lists else ():
        if values.ndim != 2:
            raise ValueError(
                f"{name} must be a matrix with a row per list and a column per item, but its shape "
                f"is {values.shape}.{f' For one list, pass [{name}].' * (values.ndim == 1)}"
            )
    if not lists:
        scores = as_table(scores, matrix=forms != ("column",))
    true, shape = target.values.shape, scores.values.shape
    if len(true) == len(shape) == 1:
        return scores, Axes("column", true, None)
    if len(true) == 1 and "classes" in forms:
        return scores, Axes("classes", true, 1)
    if true != shape:
        remedy = (
            "With several labels per row both need a column per label; with one, turn a column per "
            "class into labels first, such as by argmax."
        )
        raise ValueError(
            f"{target.name}'s shape is {true} but {scores.name}'s shape is {shape}. "
            + ("Each item needs a true value and a score." if lists else remedy)
        )
    return scores, Axes("labels", true[:1], 1)


def by_row(name: str, given: Any, rows: Shape) -> Any:
    """Flatten a value for each of the rows, or for each index of their first axis."""
    values, repeats = flattened(name, given, rows)
    return values if repeats == 1 else values.repeat(repeats)


def flattened(name: str, given: Any, rows: Shape) -> tuple[Any, int]:
    """Return the values of `by_row` before they are repeated, and the rows that share each."""
    if len(rows) == 1:
        return given, 1
    values = read_shaped(name, given)
    if values.shape == rows[:1]:  # one for each image or sequence
        return values, math.prod(rows[1:])
    if _long(values.shape) != _long(rows):
        raise ValueError(
            f"{name}'s shape is {values.shape}, but the rows have the shape {rows}. Pass a value "
            "for each row, or for each index of the first axis."
        )
    return values.reshape(-1), 1


def _form_of(
    true: Shape, name: str, scores: Shape, task: Task | None, forms: tuple[Form, ...]
) -> Form:
    if not (true and scores):
        raise TypeError(
            f"{name if true else 'y_true'} must be an array or a list, not a single value."
        )
    if task == "multilabel":
        return "labels"
    if math.prod(true) < math.prod(scores) or _long(true) != _long(scores):
        return "classes"
    if task is None and "labels" in forms and true == scores and _long(true[1:]):
        raise ValueError(
            f"y_true and {name} both have the shape {true}, which can mean several things. Pass "
            "task='multilabel' for a column per label, or task='binary' or 'multiclass' to count "
            "every cell as a row, as for masks. For a continuous target, or a ranked list in each "
            "row, pass task='binary' too, and for the lists a query for each. If y_true is "
            "one-hot, take its argmax over the classes."
        )
    return "column"


def _class_axis(true: Shape, name: str, scores: Shape, named: int | None) -> int:
    """Unless it is `named`, take the second axis or the last, whichever makes the shapes match."""
    ndim = len(scores)
    if ndim == 2 and named in (None, 1, -1) and true == scores[:1] and scores[1] > 1:
        return 1
    tried = {
        axis % ndim for axis in ([1, -1] if named is None else [named]) if -ndim <= axis < ndim
    }
    fits = [
        axis
        for axis in tried
        if scores[axis] > 1 and _long(scores[:axis] + scores[axis + 1 :]) == _long(true)
    ]
    if len(fits) != 1:
        remedy = "Pass class_axis." if fits else "It needs the same rows, and one axis of classes."
        if ndim <= len(true):
            remedy += " If y_true is one-hot, take its argmax over the classes."
        raise ValueError(
            f"y_true's shape is {true}, and {name}'s shape {scores} does not show which axis "
            f"holds the classes. {remedy}"
        )
    return fits[0]


def _label_axis(true: Shape, name: str, scores: Shape, named: int | None) -> int:
    if true != scores or (named is None and len(true) != 2):
        raise ValueError(
            f"y_true's shape is {true} and {name}'s shape is {scores}. With several labels per row "
            "they must be the same, and be a matrix unless class_axis says where the labels are."
        )
    if named is not None and not -len(true) <= named < len(true):
        raise ValueError(f"class_axis is {named}, but y_true's shape is {true}.")
    return 1 if named is None else named % len(true)


def _long(shape: Shape) -> list[int]:
    return [length for length in shape if length != 1]
