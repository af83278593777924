"""Tell from two shapes what the scores are, and which axis holds the classes."""

from typing import Literal, TypeAlias

from tpfp._inputs.reading import Reading

Shape: TypeAlias = tuple[int, ...]
Form: TypeAlias = Literal["column", "classes", "labels"]
FORMS = {
    "column": "one score or predicted label per row",
    "classes": "a score per class",
    "labels": "several labels per row",
}


def form_of(true: Shape, name: str, scores: Shape, reading: Reading) -> Form:
    if len(true) == 1 and len(scores) == 1 and reading.task != "multilabel":
        return "column"
    if not (true and scores):
        raise TypeError(
            f"{name if true else 'y_true'} must be an array or a list, not a single value."
        )
    if reading.task == "multilabel":
        return "labels"
    if _long(true) != _long(scores):
        return "classes"
    if reading.task is None and true == scores and _long(true[1:]):
        raise ValueError(
            f"y_true and {name} both have the shape {true}, which can mean several things. Pass "
            "task='multilabel' for a column per label, or task='binary' or 'multiclass' to count "
            "every cell as a row, as for masks. If y_true is one-hot, pass y_true.argmax(-1)."
        )
    return "column"


def class_axis_of(true: Shape, name: str, scores: Shape, named: int | None) -> int:
    """Unless it is `named`, take the second axis or the last, whichever makes the shapes match."""
    ndim = len(scores)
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
            remedy += " If y_true is one-hot, pass y_true.argmax(-1)."
        raise ValueError(
            f"y_true's shape is {true}, and {name}'s shape {scores} does not show which axis "
            f"holds the classes. {remedy}"
        )
    return fits[0]


def label_axis_of(true: Shape, name: str, scores: Shape, named: int | None) -> int:
    if true != scores or (named is None and len(true) != 2):
        raise ValueError(
            f"y_true's shape is {true} and {name}'s shape is {scores}. With several labels per row "
            "they must be the same, and be a matrix unless class_axis says where the labels are."
        )
    if named is not None and not -len(true) <= named < len(true):
        raise ValueError(f"class_axis is {named}, but y_true's shape is {true}.")
    return 1 if named is None else named % len(true)


def without_axis(shape: Shape, axis: int) -> Shape:
    return shape[:axis] + shape[axis + 1 :] or (1,)


def flat_rows(true: Shape, scores: Shape, reading: Reading) -> tuple[Form, Shape, int | None]:
    """Return the form, the shape of the rows, and the scores' axis of classes if they have one."""
    form = form_of(true, "y_score", scores, reading)
    if form == "labels":
        axis = label_axis_of(true, "y_score", scores, reading.class_axis)
        return form, without_axis(true, axis), axis
    if form == "classes":
        return form, true, class_axis_of(true, "y_score", scores, reading.class_axis)
    return form, true, None


def _long(shape: Shape) -> list[int]:
    return [length for length in shape if length != 1]
