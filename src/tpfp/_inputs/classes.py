"""Find the class of each column of a matrix of scores."""

from functools import lru_cache
from typing import Any

import numpy as np

from tpfp._inputs.alignment import (
    classes_named,
    column_order,
    in_order,
    is_numbering,
    places_of,
    warn_if_moved,
)
from tpfp._inputs.batch import Batch, Headings
from tpfp._inputs.exact import is_text
from tpfp._inputs.labels import (
    VOID,
    are_named_indices,
    checked_indices,
    class_indices,
    distinct,
    encode,
    read_label_list,
    refuse_padding,
    require_discrete,
    require_present,
)
from tpfp._inputs.messages import argument, listed, warn
from tpfp._kernels.labels import extremes
from tpfp._kernels.rows import ClassAxis
from tpfp._runtime import threads
from tpfp._runtime.arrays import Array, read_only


@lru_cache(maxsize=16)
def numbered_classes(count: int) -> Array:
    """Return the classes 0, 1, 2 and so on, as the same array for each batch of a stream."""
    return read_only(np.arange(count))


def name_classes(batch: Batch) -> None:
    """Set `classes` beside class scores, and turn the targets into indices of them.

    They are the option `labels`, or a frame's column names, or 0, 1, 2 and so on, or else the
    labels present, sorted.
    """
    convention, target, count = batch.convention, batch.target, batch.class_scores.classes
    if batch.options["task"] == "binary" and count > 2:
        raise ValueError(f"task is 'binary', but {batch.name} has scores for {count} classes.")
    require_discrete(argument(convention.target), target)
    headings, batch.headings = batch.headings, None
    classes = batch.classes if convention.class_rule is None else convention.class_rule(headings)
    if classes is None and headings is not None:
        named = classes_named(headings, distinct(target).tolist())
        classes = None if named is None else read_label_list(named)
    if classes is not None:
        _require_count(batch, count, classes)
        if _names_indices(batch, target):
            target = checked_indices(argument(convention.target), target, classes)
        else:
            target = class_indices(target, classes)
    elif not convention.tabular and _are_indices(target, count):
        classes, target = numbered_classes(count), target.astype(np.int64, copy=False)
    elif convention.numbered:
        classes = numbered_classes(count)
        target = class_indices(target, classes)
    else:
        classes, target = encode(target)
        if not convention.tabular:
            _refuse_markers(classes.tolist(), count)
        if len(classes) != count:
            raise _unlike_the_labels(batch, count, classes)
    if batch.options["pos_label"] is not None and not convention.tabular:
        require_present(batch.options["pos_label"], classes.tolist())
    batch.classes = classes
    require_excluded(batch)
    batch.target = batch.actual = batch.positive = target
    if headings is not None and (order := _column_order(batch, headings, classes, True)):
        batch.class_scores = ClassAxis(in_order(batch.class_scores.values, order))


def name_indices(batch: Batch) -> None:
    """Beside one column, replace indices by the names that `labels` gives them."""
    classes = batch.classes
    if classes is None or not batch.labelled:
        return
    if _names_indices(batch, batch.target):
        name = argument(batch.convention.target)
        batch.target = classes[checked_indices(name, batch.target, classes)]
    if batch.holds_labels and _names_indices(batch, batch.scores):
        batch.scores = classes[checked_indices(batch.name, batch.scores, classes)]


def _names_indices(batch: Batch, labels: Array) -> bool:
    names = batch.options["labels"]
    return names is not None and not batch.convention.tabular and are_named_indices(labels, names)


def name_labels(batch: Batch, headings: list[Headings]) -> None:
    """Set `classes` for multilabel rows, given the column names of each matrix."""
    _name_labels(batch, headings)
    require_excluded(batch)


def require_excluded(batch: Batch) -> None:
    """Check `exclude_classes` against classes that are known in full."""
    if (excluded := batch.options["exclude_classes"]) is None or batch.classes is None:
        return
    name, classes = argument("exclude_classes"), batch.classes.tolist()
    if unknown := [label for label in excluded.tolist() if label not in classes]:
        raise ValueError(f"{name} has {listed(unknown)}, but the classes are {listed(classes)}.")
    if len(excluded) == len(classes):
        raise ValueError(f"{name} has every class, so none is left to measure.")


def _name_labels(batch: Batch, headings: list[Headings]) -> None:
    if batch.options["pos_label"] is not None and not batch.convention.tabular:
        raise ValueError(
            f"{argument('pos_label')} cannot apply: with several labels per row, 1 is positive."
        )
    named = [names for names in headings if names and not is_numbering(names)]
    count = batch.target.shape[1]
    if batch.classes is not None:
        _require_count(batch, count, batch.classes)
    elif named and not (batch.convention.numbered or batch.convention.tabular):
        batch.classes = np.array([*map(str, named[0])], object)
        return
    else:
        batch.classes = numbered_classes(count)
        if batch.convention.tabular:
            return
    # A matrix without names is paired by position, so then no column may move.
    movable = len(named) == len(headings)
    if named and (order := _column_order(batch, named[0], batch.classes, movable)):
        batch.target, batch.scores = in_order(batch.target, order), in_order(batch.scores, order)
        if batch.has("positive"):
            batch.positive = in_order(batch.positive, order)


def sorted_labels(labels: Any, headings: Headings, strict: bool = True) -> Array:
    """Read scikit-learn's `labels`, whose columns are in sorted order unless they have names."""
    classes = read_label_list(labels)
    if not (classes[1:] < classes[:-1]).any() or places_of(headings, classes.tolist()) is not None:
        return classes
    if strict:
        raise ValueError(
            f"labels must be sorted, as the columns of scores are; got {listed(classes.tolist())}."
        )
    classes = np.sort(classes)
    warn(
        f"labels is not sorted, but the columns are taken as {listed(classes.tolist())}.",
        UserWarning,
    )
    return classes


def _column_order(
    batch: Batch, headings: list[Any], classes: Array, movable: bool
) -> list[int] | None:
    """Find the classes among the `headings` or, failing that, a stream's earlier headings."""
    wanted = classes.tolist()
    if places_of(headings, wanted) is None and not is_numbering(headings):
        batch.headings = [*map(str, headings)]
        if batch.convention.headings is not None:
            wanted = batch.convention.headings
            movable &= batch.form == "labels"  # class indices may or may not have moved too
    if movable:
        return column_order(batch.name, headings, wanted)
    warn_if_moved(batch.name, headings, wanted)
    return None


def _refuse_markers(present: list[Any], count: int) -> None:
    """A mark for ignored rows must not take the column of a class that these rows lack."""
    refuse_padding(present, None)
    if present[-1] == VOID >= count > 2 and all(label in range(count) for label in present[:-1]):
        raise ValueError(
            f"{argument('y_true')} holds {VOID}, but the scores are for {count} classes. If it "
            f"marks rows that do not count, pass ignore_index={VOID}; if a class, pass labels."
        )


def _require_count(batch: Batch, count: int, labels: Array) -> None:
    if len(labels) != count:
        raise ValueError(f"{batch.name} has {count} classes, but labels names {len(labels)}.")


def _unlike_the_labels(batch: Batch, count: int, present: Array) -> ValueError:
    if batch.convention.tabular:
        remedy = "Pass a column per class."
        remedy += " If y_true lacks some classes, name them all in labels." * (len(present) < count)
    else:
        remedy = (
            "Number the classes from 0, or pass labels with the class of each column. For rows "
            "that should not count, pass ignore_index."
        )
    return ValueError(
        f"{batch.name} has scores for {count} classes, but {argument('y_true')} holds "
        f"{listed(present.tolist())}. {remedy}"
    )


def _are_indices(labels: Array, count: int) -> bool:
    if is_text(labels):
        return False
    if labels.dtype == np.int64:  # as unsigned, a negative label is the highest
        unsigned = labels.view(np.uint64)
        highest = threads.stream(lambda at: unsigned[at].item(unsigned[at].argmax()), len(labels))
        return bool(max(highest) < count)
    least, most = extremes(labels)
    return bool(least >= 0 and most < count)
