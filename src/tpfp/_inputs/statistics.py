"""Derive the per-row statistics that summaries are made of, such as a row's loss."""

from collections.abc import Callable, Collection
from functools import partial
from typing import Any

import numpy as np

from tpfp._inputs import class_scores
from tpfp._inputs.batch import Batch, Statistic, outside_unit_range
from tpfp._inputs.classes import require_excluded
from tpfp._inputs.columns import Column, checked, require_numbers
from tpfp._inputs.containers import is_sparse
from tpfp._inputs.exact import as_floats, at_or_above, is_text, shown
from tpfp._inputs.labels import (
    PADDING,
    VOID,
    distinct,
    flag_indicators,
    flag_positives,
    named_or_evident,
    read_grades,
    refuse_padding,
    require_discrete,
    require_listed,
    same_kind,
)
from tpfp._inputs.messages import argument, listed, spell, warn
from tpfp._inputs.options import Options
from tpfp._kernels.labels import extremes
from tpfp._kernels.rows import rowwise, sigmoid, sigmoid_losses
from tpfp._runtime import sizes, threads
from tpfp._runtime.arrays import Array, for_kernel, layout_of

_PROBES = 4096
MAX_VALUE = 1e150  # so that no square overflows
_SORTED = frozenset({"order", "positive", "relevance", "position"})
_OF_PROBABILITIES = class_scores.OF_PROBABILITIES | {"probabilities", "probability"}


def derive(batch: Batch, statistics: Collection[Statistic]) -> Batch:
    """Add the statistics that the batch lacks, and return it. Raise if its rows cannot give one."""
    if batch.form == "classes":
        _of_class_scores(batch, statistics)
        return batch
    if "relevance" in statistics:
        batch.graded = True
    if batch.convention.sorts and not _SORTED.issuperset(statistics):
        _refuse_nan(batch)
    for name in statistics:
        if not hasattr(batch, name):
            _DERIVE[name](batch)
    return batch


def needs_unit_range(statistics: Collection[Statistic], options: Options) -> bool:
    """Tell whether these statistics of scores are only defined for scores from 0 to 1."""
    cuts_at_half = "predicted" in statistics and options["threshold"] is None
    return not options["logits"] and (cuts_at_half or not _OF_PROBABILITIES.isdisjoint(statistics))


def _refuse_nan(batch: Batch) -> None:
    """Make the check that the reader left to a kernel, as no kernel will make it now."""
    if batch.has("scores") and batch.form == "column":
        if batch.scores.dtype.kind in "biu":
            return
        missing = checked(Column(batch.name, batch.scores, None)).missing
        if missing is not None:
            raise batch.missing_scores(np.flatnonzero(missing))
    batch.convention = batch.convention._replace(sorts=False)


def _of_class_scores(batch: Batch, statistics: Collection[Statistic]) -> None:
    """With `pos_label`, the statistics of probabilities are of that class against the rest."""
    column = batch.positive_column()
    of_one_class = {"probability", *(() if column is None else class_scores.OF_PROBABILITIES)}
    wanted = [name for name in statistics if name in of_one_class and not batch.has(name)]
    if not wanted:
        class_scores.derive_in_one_pass(batch, statistics)
        return
    if column is None:
        assert batch.classes is not None
        classes = batch.classes.tolist()
        column = classes.index(named_or_evident(classes, None))
    others = [name for name in statistics if name not in wanted]
    class_scores.derive_in_one_pass(batch, [*others, "order", "probabilities"])
    single = Batch(batch.name, "column", len(batch), batch.options, batch.convention)
    single.epsilon = batch.epsilon
    single.positive = batch.target == column
    single.scores = batch.order[:, column]  # for logits these are log-odds, and so logits too
    for name in wanted:
        setattr(batch, name, getattr(derive(single, [name]), name))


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
        if not batch.graded:
            _refuse_markers(batch)
        batch.positive = np.asarray(batch.target > 0)
    else:
        batch.positive = flag_positives(batch.target, partial(positive_among, batch))


def _refuse_markers(batch: Batch, any_third: bool = False) -> None:
    """By query, every label above 0 is positive. A mask's void label must not become so."""
    least, most = extremes(batch.target)
    if least == PADDING or most == VOID or (any_third and most > 1):
        present = distinct(batch.target).tolist()
        refuse_padding(present, batch.classes)
        if len(present) > 2:
            raise _more_than_two(batch, present)


def _more_than_two(batch: Batch, present: list[Any]) -> ValueError:
    return ValueError(
        f"The rows have two classes, but {argument(batch.convention.target)} holds "
        f"{listed(present)}. For rows that should not count, pass ignore_index. For more classes, "
        "pass task='multiclass' with predicted labels, or a score per class."
    )


def positive_among(batch: Batch, present: list[Any]) -> Any:
    """Name the positive label by the convention's rule, unless the rows seem a mistake."""
    pos_label = batch.options["pos_label"]
    if batch.convention.tabular:
        return batch.convention.positive_rule(present, pos_label)
    refuse_padding(present, batch.classes)
    if "classes" not in batch.convention.forms:
        return batch.convention.positive_rule(present, pos_label)
    if batch.classes is not None:
        require_listed(present, batch.classes.tolist())
    if batch.options["task"] == "multiclass":
        raise ValueError(
            f"task is 'multiclass', but {batch.name} has one score for each true label. "
            "Pass a score per class. If y_true is one-hot, take its argmax over the classes."
        )
    if present == [0, 1, VOID] and pos_label != VOID and batch.classes is None:
        raise _more_than_two(batch, present)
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
    if not batch.labelled:
        _predictions_alone(batch)
        return
    masks_by_image = batch.query is not None and batch.options["task"] == "binary"
    if masks_by_image and batch.form == "column" and not batch.graded and _has_grades(batch):
        _refuse_markers(batch, any_third=True)
    if batch.holds_labels and batch.form == "column":
        batch.actual, batch.predicted = _comparable_labels(batch)
        if batch.size > sizes.CACHE_ROWS and not (
            batch.convention.tabular or batch.convention.defers_padding
        ):
            refuse_padded_rows(batch)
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


def _predictions_alone(batch: Batch) -> None:
    """Without true labels, the predictions stand in for them."""
    if batch.convention.flattens:
        raise ValueError(
            f"Without y_true, the shape of {batch.name} does not show what its rows are. Pass "
            "one score or predicted label per row, or task='binary' to count every cell as a row."
        )
    if batch.holds_labels:
        batch.actual = batch.predicted = batch.scores
    else:
        scores = derive(batch, ["order"]).order
        batch.actual = batch.predicted = at_or_above(scores, _threshold(batch))


def _may_be_miscoded(batch: Batch) -> bool:
    numbers = batch.target.dtype.kind in "biuf" and batch.scores.dtype.kind in "biuf"
    return numbers and batch.classes is None


def refuse_padded_rows(batch: Batch) -> None:
    """Look at every true label beside predicted ones, as one padded row is too many."""
    compared = batch.holds_labels and batch.form == "column" and batch.has("actual")
    if not (compared and _may_be_miscoded(batch) and batch.target.dtype.kind in "if"):
        return
    if (least := batch.least_label) is None:
        least = min(threads.stream(lambda at: batch.target[at].min(), len(batch)))
    if least <= PADDING and PADDING in batch.target:
        refuse_padding([PADDING], None)


def _refuse_miscoding(batch: Batch) -> None:
    """Look for padding, and for masks of which one is coded 0/255 and the other 0/1."""
    if not _may_be_miscoded(batch):
        return
    least, most = extremes(_sampled(batch.target))
    if least <= PADDING and PADDING in batch.target:
        refuse_padding([PADDING], None)
    if most <= 1:
        most = extremes(_sampled(batch.scores))[1]
    if most == VOID and not batch.convention.many_classes:
        true, predicted = (
            {*distinct(labels).tolist()} - {0} for labels in (batch.target, batch.scores)
        )
        if (true, predicted) in (({VOID}, {1}), ({1}, {VOID})):
            raise ValueError(
                f"{argument('y_true')} is coded 0 and {max(true):g}, but {batch.name} 0 and "
                f"{max(predicted):g}. If both mark the foreground, compare each with 0 first; if "
                f"{VOID} marks rows that do not count, pass ignore_index={VOID}."
            )


def _sampled(labels: Array) -> Array:
    """Two more passes would triple the time, so long columns of wide labels are sampled first."""
    if len(labels) <= sizes.CACHE_ROWS or labels.itemsize == 1:
        return labels
    return labels[:: len(labels) // _PROBES | 1]  # an odd step, unlike an image's width


def _comparable_labels(batch: Batch) -> tuple[Array, Array]:
    name = argument(batch.convention.target)
    integers = batch.target.dtype is batch.scores.dtype and batch.target.dtype.kind in "biu"
    if not integers:
        require_discrete(name, batch.target)
        require_discrete(batch.name, batch.scores)
    if not batch.convention.tabular:
        _refuse_miscoding(batch)
        require_excluded(batch)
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


def _probability(batch: Batch) -> None:
    batch.probability = derive(batch, ["confidence"]).confidence


def _value(batch: Batch) -> None:
    batch.value = _finite(batch.name, batch.scores)


def _response(batch: Batch) -> None:
    batch.response = _finite(argument(batch.convention.target), batch.target)


def _finite(name: str, numbers: Array) -> Array:
    require_numbers(name, numbers)
    floats = numbers
    if numbers.dtype.kind == "f":  # NumPy compares float16 and longdouble one at a time
        with np.errstate(over="ignore"):
            floats = numbers.astype(np.float64, copy=False)
    if numbers.dtype.kind in "fO" and max(map(abs, extremes(floats))) > MAX_VALUE:
        outlier = max(extremes(numbers), key=abs)
        raise ValueError(f"{name} holds {shown(outlier)}, but values must be within 1e150.")
    return floats.astype(np.float64, copy=False)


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
    "probability": _probability,
    "value": _value,
    "response": _response,
}
