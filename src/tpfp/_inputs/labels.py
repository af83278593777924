"""What counts as a class label, and which one is positive."""

from collections.abc import Collection, Sequence
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from tpfp._inputs.columns import is_text, read_column
from tpfp._inputs.exact import comparable
from tpfp._inputs.options import read_scalar
from tpfp._inputs.warning import SHOWN
from tpfp._inputs.warning import listed as listed
from tpfp._runtime import threads
from tpfp._runtime.arrays import Array


def is_plain_binary(present: Sequence[Any]) -> bool:
    """Tell whether 1 is evidently the positive class."""
    return len(present) <= 2 and (set(present) <= {0, 1} or set(present) <= {-1, 1})


def read_pos_label(given: Any, name: str = "pos_label") -> Any:
    label = read_scalar(given)
    if label is not None and (not isinstance(label, Real | str | bytes) or label != label):
        raise TypeError(f"{name} must be one label: a number, boolean or text; got {given!r}.")
    return label


def require_present(pos_label: Any, present: Sequence[Any]) -> None:
    """With a single label present, the rows may simply all be negative."""
    if len(present) > 1 and pos_label not in present:
        raise ValueError(f"pos_label={pos_label!r} is not among the labels {listed(present)}.")


def require_listed(present: Sequence[Any], wanted: Collection[Any]) -> None:
    if unlisted := [label for label in present if label not in wanted]:
        raise ValueError(
            f"The rows have the labels {listed(unlisted)}, which are not in "
            f"labels={listed([*wanted])}. List them, or drop those rows."
        )


def ask_for_pos_label(present: Sequence[Any]) -> ValueError:
    return ValueError(
        f"The labels are {listed(present)}, so the positive class is not evident. Pass pos_label; "
        "only booleans, {0, 1} and {-1, 1} need none."
    )


def named_or_evident(present: Sequence[Any], pos_label: Any) -> Any:
    if pos_label is None and not is_plain_binary(present):
        raise ask_for_pos_label(present)
    return 1 if pos_label is None else pos_label


def named_and_present(present: Sequence[Any], pos_label: Any) -> Any:
    if pos_label is not None:
        require_present(pos_label, present)
    return named_or_evident(present, pos_label)


def one_of_two(present: list[Any], pos_label: Any) -> Any:
    if len(present) > 2:
        raise ValueError(
            f"y_true is multiclass, with the labels {listed(present)}, but y_score has one column. "
            "Pass a column per class or, for one class against the rest, y_true == label."
        )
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
            f"{name} holds {kinds[0]} such as {values.item(0)!r}, but {other_name} holds "
            f"{kinds[1]} such as {other.item(0)!r}. Use one kind of label for both."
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


def read_label_list(given: Any) -> Array:
    """Read a `labels` argument."""
    _, labels, missing, _ = read_column("labels", given)
    if not len(labels) or missing is not None:
        raise ValueError(
            f"labels must list at least one label and no missing value; got {given!r}."
        )
    require_discrete("labels", labels)
    if len(set(labels.tolist())) < len(labels):
        raise ValueError(f"labels must name each class once; got {listed(labels.tolist())}.")
    return labels
