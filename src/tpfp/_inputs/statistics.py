"""Derive the per-row statistics that summaries are made of, such as a row's loss."""

from collections.abc import Callable, Collection
from functools import partial
from typing import Any

import numpy as np

from tpfp._inputs import class_scores
from tpfp._inputs.batch import Batch, Statistic, outside_unit_range
from tpfp._inputs.columns import require_numbers
from tpfp._inputs.containers import is_sparse
from tpfp._inputs.exact import as_floats, at_or_above, is_text
from tpfp._inputs.labels import (
    distinct,
    flag_indicators,
    flag_positives,
    read_grades,
    require_discrete,
    require_listed,
    same_kind,
)
from tpfp._inputs.messages import argument, listed, spell, warn
from tpfp._kernels.labels import extremes
from tpfp._kernels.rows import rowwise, sigmoid, sigmoid_losses
from tpfp._runtime import sizes, threads
from tpfp._runtime.arrays import Array, for_kernel, layout_of


def derive(batch: Batch, statistics: Collection[Statistic]) -> Batch:
    """Add the statistics that the batch lacks, and return it. Raise if its rows cannot give one."""
    if batch.form == "classes":
        class_scores.derive_in_one_pass(batch, statistics)
        return batch
    if "relevance" in statistics:
        batch.graded = True
    for name in statistics:
        if not hasattr(batch, name):
            _DERIVE[name](batch)
    return batch


def _has_grades(batch: Batch) -> bool:
    return batch.options["pos_label"] is None and not is_text(batch.target)


def _relevance(batch: Batch) -> None:
    grades = batch.target if _has_grades(batch) else derive(batch, ["positive"]).positive
    batch.relevance = read_grades(grades)
    if batch.from_matrix and batch.query is None:
        warn(
            f"All the cells of {batch.name} are ranked as one list. If each of its rows is a list, "
            + spell("pass {query} with an id for each row; if not, flatten both arrays."),
            UserWarning,
        )


def _position(batch: Batch) -> None:
    batch.position = derive(batch, ["order"]).order


def _positive(batch: Batch) -> None:
    convention = batch.convention
    if batch.form == "labels":
        batch.positive = flag_indicators(argument(convention.target), batch.target)
    elif (batch.graded or batch.query is not None) and _has_grades(batch):
        batch.positive = np.asarray(batch.target > 0)
    else:
        shapes_decide = not convention.tabular and "classes" in convention.forms
        rule = partial(_positive_label, batch) if shapes_decide else convention.positive_rule
        batch.positive = flag_positives(batch.target, batch.options["pos_label"], rule)


def _positive_label(batch: Batch, present: list[Any], pos_label: Any) -> Any:
    """Apply the convention's rule, unless one score per row seems to be a mistake."""
    if batch.classes is not None:
        require_listed(present, batch.classes.tolist())
    if batch.options["task"] == "multiclass":
        raise ValueError(
            f"task is 'multiclass', but {batch.name} has one score for each true label. "
            "Pass a score per class. If y_true is one-hot, pass y_true.argmax(-1)."
        )
    if len(present) > 2 and pos_label is None:
        raise ValueError(
            f"{argument('y_true')} is multiclass, with the labels {listed(present)}, but "
            f"{batch.name} has one number per row. Pass a score per class"
            + spell("{, or predicted labels as integers or text}, or {pos_label} for one class ")
            + "against the rest."
        )
    return batch.convention.positive_rule(present, pos_label)


def _predictions(batch: Batch) -> None:
    """Set `actual` and `predicted`."""
    if batch.holds_labels and batch.form == "column":
        batch.actual, batch.predicted = _comparable_labels(batch)
        return
    if batch.holds_labels:
        actual = derive(batch, ["positive"]).positive
        predicted = flag_indicators(batch.name, batch.scores)
    else:
        scores = derive(batch, ["order"]).order
        actual = derive(batch, ["positive"]).positive
        predicted = at_or_above(scores.reshape(-1), _threshold(batch)).reshape(scores.shape)
    if sparse := [type(flags) for flags in (actual, predicted) if is_sparse(flags)]:
        actual, predicted = sparse[0](actual), sparse[0](predicted)
    batch.actual = actual
    batch.predicted = predicted


def _comparable_labels(batch: Batch) -> tuple[Array, Array]:
    name = argument(batch.convention.target)
    integers = batch.target.dtype is batch.scores.dtype and batch.target.dtype.kind in "biu"
    if not integers:
        require_discrete(name, batch.target)
        require_discrete(batch.name, batch.scores)
    if batch.options["task"] == "binary" and len(present := distinct(batch.target)) > 2:
        raise ValueError(
            f"task is 'binary', but {name} holds {listed(present.tolist())}. Pass "
            "task='multiclass', or ignore_index for rows that should not count."
        )
    if integers:
        return batch.target, batch.scores
    return same_kind(name, batch.target, batch.name, batch.scores)


def _threshold(batch: Batch) -> Any:
    if (threshold := batch.options["threshold"]) is not None:
        return threshold
    if batch.options["logits"]:
        return 0
    if not batch.in_unit_range:
        if (outlier := outside_unit_range(*extremes(batch.order.reshape(-1)))) is not None:
            raise ValueError(
                f"{batch.name} holds {outlier}, so 0.5 is no evident threshold. "
                + spell("Pass {threshold}, or {logits=True}")
                + spell("{, or predicted labels as integers or text}.")
            )
        batch.in_unit_range = True
    return 0.5


def _order(batch: Batch) -> None:
    require_numbers(batch.name, batch.scores)
    batch.order = batch.scores


def _probabilities(batch: Batch) -> None:
    if not (batch.in_unit_range or batch.options["logits"]):
        scores = as_floats(derive(batch, ["order"]).order)
        batch.require_probabilities(*extremes(scores.ravel(layout_of(scores))))


def _confidence(batch: Batch) -> None:
    if batch.options["logits"]:
        batch.confidence = _in_blocks(batch, lambda _, logits: sigmoid(logits))
    else:
        batch.confidence = as_floats(derive(batch, ["order", "probabilities"]).order)


def _log_loss(batch: Batch) -> None:
    of_probabilities = partial(rowwise.log_losses, least=batch.epsilon)
    logits = batch.options["logits"]
    batch.log_loss = _in_blocks(batch, sigmoid_losses if logits else of_probabilities)


def _squared_error(batch: Batch) -> None:
    def errors(positive: Array, scores: Array) -> Array:
        probabilities = sigmoid(scores) if batch.options["logits"] else scores
        return rowwise.squared_errors(positive, probabilities) / 2

    batch.squared_error = _in_blocks(batch, errors)


def _in_blocks(batch: Batch, function: Callable[[Array, Array], Array]) -> Array:
    """Apply a function of the flags and the scores to blocks that stay in cache."""
    derive(batch, ["positive", "order", "probabilities"])
    positive = batch.positive.reshape(-1).astype(np.bool_, copy=False)
    scores = as_floats(batch.order).reshape(-1)
    values = np.empty(len(scores))

    def fill(at: slice) -> None:
        values[at] = function(for_kernel(positive[at]), rowwise.computable(scores[at]))

    threads.each(fill, threads.blocks(len(scores), sizes.CACHE_ROWS + 1), len(scores))
    return values.reshape(batch.order.shape)


_DERIVE: dict[Statistic, Callable[[Batch], None]] = {
    "positive": _positive,
    "relevance": _relevance,
    "position": _position,
    "actual": _predictions,
    "predicted": _predictions,
    "order": _order,
    "rank": lambda _: None,  # only class scores have one
    "probabilities": _probabilities,
    "confidence": _confidence,
    "log_loss": _log_loss,
    "squared_error": _squared_error,
}
