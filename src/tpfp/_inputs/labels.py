"""Class labels: what counts as one, how they are numbered, and which one is positive."""

from collections.abc import Callable, Collection, Sequence
from decimal import Decimal
from numbers import Real
from typing import Any, TypeAlias

import numpy as np

from tpfp._inputs.alignment import as_number
from tpfp._inputs.columns import read_column, require_numbers
from tpfp._inputs.containers import is_sparse
from tpfp._inputs.exact import comparable, is_text, read_scalar, shown
from tpfp._inputs.messages import SHOWN, argument, listed
from tpfp._kernels.labels import (
    extremes,
    flag_one_of_two,
    number_objects,
    number_patterns,
    number_range,
    renumber,
)
from tpfp._runtime import threads
from tpfp._runtime.arrays import Array, compiles, layout_of

# Given the sorted labels present and the user's pos_label, name the positive label or raise.
PositiveRule: TypeAlias = Callable[[list[Any], Any], Any]
IGNORED = 2  # a cell that does not count, in a multilabel matrix of 0 and 1
PADDING = -100  # PyTorch's default `ignore_index`
VOID = 255  # in a mask, the foreground or the pixels that do not count
_MAX_GRADE = 1e200  # so that no sum of gains overflows


def encode(values: Array) -> tuple[Array, Array]:
    """Return the labels present, sorted, and each row's index among them, as int64.

    The indices may be the caller's own array.
    """
    if values.dtype.kind in "biu":
        low, high = map(int, extremes(values))
        if high - low < 1024 + 4 * len(values) and high < 1 << 63:
            offsets, codes = number_range(values, low, high - low + 1)
            return (offsets + low).astype(values.dtype), codes
    if values.dtype.kind == "O":
        found, codes = number_objects(values)
        labels = np.array(sorted(set(found)), dtype=object)
        return labels, renumber(codes, positions(found, labels))
    found, codes = number_patterns(values)
    labels, ranks = np.unique(found, return_inverse=True)
    if labels.dtype.kind == "f":
        labels[labels == 0] = 0  # -0.0 becomes 0.0, whichever came first
    return labels, renumber(codes, ranks)


def distinct(values: Array) -> Array:
    """Return the labels present, sorted."""
    return encode(values)[0]


def positions(values: Array, labels: Array) -> Array:
    """Return each value's index in `labels`, or -1."""
    index = {label: i for i, label in enumerate(labels.tolist())}
    return np.array([index.get(value, -1) for value in values.tolist()], np.int64)


def is_plain_binary(present: Sequence[Any]) -> bool:
    """Tell whether 1 is evidently the positive class."""
    return len(present) <= 2 and (set(present) <= {0, 1} or set(present) <= {-1, 1})


def read_pos_label(given: Any, name: str = "pos_label") -> Any:
    label = read_scalar(given)
    if label is not None and (not isinstance(label, Real | str | bytes) or label != label):
        raise TypeError(f"{name} must be one label: a number, boolean or text; got {shown(given)}.")
    return label


def require_present(pos_label: Any, present: Sequence[Any]) -> None:
    """With a single label present, the rows may simply all be negative."""
    if len(present) > 1 and pos_label not in present:
        raise ValueError(
            f"{argument('pos_label')}={shown(pos_label)} is not among the labels {listed(present)}."
        )


def require_listed(present: Sequence[Any], wanted: Collection[Any]) -> None:
    if unlisted := [label for label in present if label not in wanted]:
        raise ValueError(
            f"The rows have the labels {listed(unlisted)}, which are not in "
            f"labels={listed([*wanted])}. List them, or drop those rows."
        )


def ask_for_pos_label(present: Sequence[Any]) -> ValueError:
    return ValueError(
        f"The labels are {listed(present)}, so the positive class is not evident. Pass "
        f"{argument('pos_label')}; only booleans, {{0, 1}} and {{-1, 1}} need none."
    )


def named_or_evident(present: Sequence[Any], pos_label: Any) -> Any:
    if pos_label is None and not is_plain_binary(present):
        raise ask_for_pos_label(present)
    return 1 if pos_label is None else pos_label


def named_and_present(present: Sequence[Any], pos_label: Any) -> Any:
    if pos_label is not None:
        require_present(pos_label, present)
    return named_or_evident(present, pos_label)


def require_two(present: Sequence[Any], name: str = "y_score") -> None:
    if len(present) > 2:
        raise ValueError(
            f"y_true is multiclass, with the labels {listed(present)}, but {name} has one column. "
            "Pass a column per class or, for one class against the rest, y_true == label."
        )


def one_of_two(present: list[Any], pos_label: Any) -> Any:
    require_two(present)
    if pos_label is None:  # a lone label might be either class, so no row counts as positive
        return present[1] if len(present) == 2 else None
    require_present(pos_label, present)
    return pos_label


def require_discrete(name: str, values: Array) -> None:
    """Refuse fractions as labels: they are scores passed in the wrong place."""
    if values.dtype.kind not in "fO" or is_text(values):
        return

    def fractions(at: slice) -> Array:
        block: Array = values[at]
        if block.dtype.kind == "O":
            return np.array([x for x in block if not _is_whole(x)], dtype=object)
        return block[(block != np.floor(block)) | np.isinf(block)][:1]  # type: ignore[no-any-return]

    for found in threads.stream(fractions, len(values)):
        if len(found):
            raise ValueError(
                f"{name} must hold class labels, but holds continuous values such as {found[0]}. "
                "Check the order of the arguments, or apply a threshold to the scores first."
            )


def _is_whole(number: Any) -> bool:
    if isinstance(number, Decimal):  # int() would write out 1e999999999
        return number.is_finite() and number == number.to_integral_value()
    return bool(abs(number) != np.inf and number == int(number))


def same_kind(name: str, values: Array, other_name: str, other: Array) -> tuple[Array, Array]:
    """Return two arrays of labels in a form that compares exactly; text never equals a number."""
    kinds = [_kind(values), _kind(other)]
    if kinds[0] != kinds[1]:
        raise ValueError(
            f"{name} holds {kinds[0]} such as {shown(values.item(0))}, but {other_name} holds "
            f"{kinds[1]} such as {shown(other.item(0))}. Use one kind of label for both."
        )
    return comparable(values, other) if kinds[0] == "numbers" else (values, other)


def _kind(values: Array) -> str:
    if not is_text(values):
        return "numbers"
    return "text" if isinstance(values.item(0), str) else "bytes"


def join_labels(earlier: list[Any], later: list[Any]) -> list[Any]:
    """Return the first few of two sorted lists of labels: enough for any check and its message."""
    if earlier and later:
        first, second = np.array(later[:1], object), np.array(earlier[:1], object)
        if _kind(first) != _kind(second):
            same_kind("y_true", first, "an earlier batch", second)
    return sorted({*earlier, *later[:SHOWN]})[:SHOWN]


def read_label_list(given: Any, name: str = "labels") -> Array:
    """Read an argument that lists classes."""
    name, labels, missing = read_column(name, given)
    if not len(labels) or missing is not None:
        raise ValueError(
            f"{name} must list at least one label and no missing value; got "
            f"{listed(labels.tolist())}."
        )
    require_discrete(name, labels)
    if len(set(labels.tolist())) < len(labels):
        raise ValueError(f"{name} must name each class once; got {listed(labels.tolist())}.")
    return labels


def class_name(label: Any) -> str:
    """Spell a class as the names of metrics do, after the slash."""
    if isinstance(label, bytes):
        return label.decode(errors="backslashreplace")
    return str(int(label) if isinstance(label, float) else label)


def find_class(name: str, labels: Sequence[Any]) -> int | None:
    """Return the place of the class that is spelt so. 1, 1.0 and True are one class."""
    if labels and not isinstance(labels[0], str | bytes):
        return labels.index(number) if (number := as_number(name)) in labels else None
    names = [*map(class_name, labels)]
    return names.index(name) if name in names else None


def refuse_padding(present: Sequence[Any], listed_classes: Array | None) -> None:
    """Refuse PyTorch's mark for rows that do not count, unless it was listed as a class."""
    if PADDING in present and listed_classes is None:
        raise ValueError(
            f"{argument('y_true')} holds {PADDING}, which marks rows that do not count. Pass "
            f"{argument('ignore_index')}={PADDING} or, if it is a class, list it in labels."
        )


def flag_positives(labels: Array, positive_among: Callable[[list[Any]], Any]) -> Array:
    present, codes = _find_classes(labels)
    positive = positive_among(present)
    if positive not in present:
        return np.zeros(len(labels), np.bool_)
    if len(present) == 1:
        return np.ones(len(labels), np.bool_)
    if codes.dtype.kind == "b":
        return codes if present.index(positive) else ~codes
    flags: Array = codes == present.index(positive)
    return flags


def _find_classes(labels: Array) -> tuple[list[Any], Array]:
    """Return the sorted labels present and each row's index among them; for two, as booleans."""
    low, high, found = 0, 1, None
    if labels.dtype.kind == "b":
        low, high, found = False, True, (labels, int(np.count_nonzero(labels)))
    elif compiles(labels.dtype) and not (found := flag_one_of_two(labels, 1, 0)):
        low, high = extremes(labels)
        require_discrete(argument("y_true"), np.array((low, high), labels.dtype))
        found = flag_one_of_two(labels, high, low)
    if found is None:
        require_discrete(argument("y_true"), labels)
        present, codes = encode(labels)
        return present.tolist(), codes
    flags, highs = found
    return [low] * (highs < len(labels)) + [high] * (highs > 0), flags


def are_named_indices(labels: Array, classes: Array) -> bool:
    """Tell whether the labels are indices and `classes` their names, as beside any tensor.

    Names that are all numbers do not count: the label 1 might mean "1" or the second name.
    """
    if labels.dtype.kind not in "biuf" or not is_text(classes):
        return False
    return any(isinstance(as_number(name), str) for name in classes)


def checked_indices(name: str, labels: Array, classes: Array) -> Array:
    """Return as int64 the labels that are indices of `classes`."""
    require_discrete(name, labels)
    least, most = extremes(labels)
    if least < 0 or most >= len(classes):
        raise ValueError(
            f"{name} holds {least if least < 0 else most}, but labels names the classes 0 to "
            f"{len(classes) - 1}. For rows that should not count, pass ignore_index."
        )
    return labels.astype(np.int64, copy=False)


def class_indices(labels: Array, classes: Array) -> Array:
    """Return each row's index in `classes`, which must hold every label."""
    present, codes = encode(labels)
    moved = positions(*same_kind(argument("y_true"), present, "labels", classes))
    if (moved < 0).any():
        raise ValueError(
            f"{argument('y_true')} holds {listed(present[moved < 0].tolist())}, which is not among "
            f"the labels of the columns, {listed(classes.tolist())}."
        )
    return codes if np.array_equal(moved, np.arange(len(moved))) else moved[codes]


def flag_indicators(name: str, matrix: Any) -> Any:
    """Return where a matrix of 0 and 1, or of -1 and 1, holds 1."""
    if is_sparse(matrix):
        if matrix.nnz:
            _require_binary(name, np.append(matrix.data, 0))
        return matrix == 1
    if matrix.dtype.kind == "b":
        return matrix
    order = layout_of(matrix)
    values = matrix.ravel(order)
    if compiles(values.dtype) and (found := flag_one_of_two(values, 1, 0)):
        return found[0].reshape(matrix.shape, order=order)
    _require_binary(name, values)
    return matrix == 1


def _require_binary(name: str, values: Array) -> None:
    require_numbers(name, values)
    require_discrete(name, values)
    if not is_plain_binary(present := distinct(values).tolist()):
        refuse_padding(present, None)
        raise ValueError(
            f"{name} has several columns, so it must be a multilabel indicator matrix of 0 and 1, "
            f"but it holds {listed(present)}. Score several multiclass outputs one at a time."
        )


def read_grades(true: Array, signed: bool = False) -> Array:
    """Check numbers that have no gaps, and give them a dtype that can be ordered."""
    if true.dtype.kind == "b":
        return true
    least, most = extremes(true)
    if least < 0 and not signed:
        raise ValueError(
            f"{argument('y_true')} holds {least}, but relevance must not be negative. Give 0 to "
            "rows that are not relevant."
        )
    if max(most, -least) > _MAX_GRADE:
        raise ValueError(
            f"{argument('y_true')} holds {max(least, most, key=abs)}, but relevance must be "
            f"within {_MAX_GRADE}."
        )
    return true if compiles(true.dtype) else true.astype(np.float64)
