"""What the metrics by class share: the classes that the options choose, and the rule for 0 / 0."""

from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from tpfp._counts import multilabel, rates
from tpfp._counts.cells import Outcomes, count_cells, outcomes
from tpfp._counts.undefined import warn
from tpfp._inputs.encoding import positions
from tpfp._inputs.indicators import Multilabel, read_columns, read_targets
from tpfp._inputs.labels import listed, read_label_list, read_pos_label, require_present, same_kind
from tpfp._inputs.options import check_choice, read_scalar
from tpfp._inputs.table import Table
from tpfp._runtime.arrays import Array

Mean: TypeAlias = Literal["binary", "micro", "macro", "weighted", "samples"]
Average: TypeAlias = Mean | None
ZeroDivision: TypeAlias = Literal["warn"] | float


class Chosen(NamedTuple):
    """The outcomes of each chosen class or, if `labels` is None, of each row."""

    outcomes: Outcomes
    labels: Array | None
    row_weights: Array | None = None
    complete: bool = False  # whether every row has one label, and it is among the chosen

    def score(
        self, rate: rates.Rate, average: Average, zero_division: ZeroDivision, quiet: bool = False
    ) -> float | Array:
        fallback = _read_zero_division(zero_division)
        warns = isinstance(zero_division, str) and not quiet
        options = average, fallback, warns, self.row_weights
        value: float | Array = rates.apply_rate(rate, self.outcomes, self.labels, *options)
        return value


def choose(
    y_true: Any, y_pred: Any, labels: Any, pos_label: Any, average: Average, sample_weight: Any
) -> Chosen:
    """Read the rows, and count them as `average` needs."""
    check_choice("average", average, (*rates.AVERAGES, "samples"))
    pos_label = read_pos_label(pos_label)
    targets = read_targets(y_true, y_pred, sample_weight, keep_weightless=average != "binary")
    if average == "binary":
        return _positive_class(targets, pos_label)
    if pos_label not in (None, 1):
        warn(f"pos_label has no effect with average={average!r}; use labels.", UserWarning)
    return each_row(targets, labels) if average == "samples" else each_class(targets, labels)


def each_class(targets: Table | Multilabel, labels: Any) -> Chosen:
    wanted = None if labels is None else read_label_list(labels)
    if isinstance(targets, Multilabel):
        count = targets.true.shape[1]
        columns = np.arange(count) if wanted is None else read_columns(wanted, count)
        return Chosen(multilabel.by_label(targets).of(columns), columns)
    cells = count_cells(targets)
    if wanted is None:
        return Chosen(outcomes(cells).of(slice(-1)), cells.labels, complete=True)
    found = positions(*same_kind("labels", wanted, "y_true", cells.labels))
    complete = np.count_nonzero(found >= 0) == len(cells.labels)
    return Chosen(outcomes(cells).of(found), wanted, complete=bool(complete))


def each_row(targets: Table | Multilabel, labels: Any) -> Chosen:
    if not isinstance(targets, Multilabel):
        raise ValueError(
            "Results by sample need multilabel indicator matrices, but each row has one label. "
            "For the share of rows predicted right, use accuracy_score."
        )
    count = targets.true.shape[1]
    columns = None if labels is None else read_columns(read_label_list(labels), count)
    return Chosen(multilabel.by_row(targets, columns), None, targets.weights)


def _positive_class(targets: Table | Multilabel, pos_label: Any) -> Chosen:
    if isinstance(targets, Multilabel):
        raise ValueError(
            "The input is multilabel, but average is 'binary'. "
            "Pass average='micro', 'macro', 'weighted', 'samples' or None."
        )
    cells = count_cells(targets)
    if len(cells.labels) > 2:
        raise ValueError(
            f"The labels are {listed(cells.labels.tolist())}, which is multiclass, but average is "
            "'binary'. Pass average='micro', 'macro', 'weighted' or None."
        )
    require_present(pos_label, cells.labels.tolist())
    wanted = np.array([pos_label], object)
    return Chosen(outcomes(cells).of(positions(wanted, cells.labels)), wanted)


def _read_zero_division(given: object) -> float:
    value = read_scalar(given)
    if isinstance(value, str) and value == "warn":
        return 0.0
    if isinstance(value, int | float) and (value in (0, 1) or value != value):
        return float(value)
    raise ValueError(f"zero_division must be 'warn', 0, 1 or nan; got {given!r}.")
