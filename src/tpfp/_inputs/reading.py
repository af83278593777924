"""The options that say how rows are read, wherever a metric is asked for by name."""

from typing import Any, Literal, NamedTuple, TypeAlias

from tpfp._inputs.labels import named_and_present, read_label_list, read_pos_label
from tpfp._inputs.options import check_choice, check_flag, read_count, read_number
from tpfp._inputs.scored import PositiveRule
from tpfp._inputs.table import NanPolicy
from tpfp._runtime.arrays import Array

Task: TypeAlias = Literal["binary", "multiclass", "multilabel"]


class Reading(NamedTuple):
    task: Task | None = None
    logits: bool | None = None  # None is False, but warns of class scores that look like logits
    threshold: Any = None
    labels: Array | None = None
    pos_label: Any = None
    class_axis: int | None = None
    ignore_index: Any = None
    nan_policy: NanPolicy = "raise"
    positive_rule: PositiveRule = named_and_present  # a stream also judges by its earlier labels


DEFAULT_READING = Reading()


def read_options(
    task: Task | None = None,
    logits: bool | None = None,
    threshold: Any = None,
    labels: Any = None,
    pos_label: Any = None,
    class_axis: int | None = None,
    ignore_index: Any = None,
    nan_policy: NanPolicy = "raise",
) -> Reading:
    modes: tuple[Any, ...] = task, logits, threshold, class_axis
    unset = labels is pos_label is ignore_index is None and modes == (None, None, None, None)
    if unset and nan_policy == "raise":
        return DEFAULT_READING
    check_choice("task", task, ("binary", "multiclass", "multilabel", None))
    check_choice("nan_policy", nan_policy, ("raise", "omit"))
    if logits is not None:
        check_flag("logits", logits)
    return Reading(
        task,
        None if logits is None else bool(logits),
        None if threshold is None else read_number("threshold", threshold),
        None if labels is None else read_label_list(labels),
        read_pos_label(pos_label),
        None if class_axis is None else read_count("class_axis", class_axis, least=-64),
        read_pos_label(ignore_index, "ignore_index"),
        nan_policy,
    )
