"""scikit-learn's rules for predicted labels: the classes that count, and the value of 0 / 0."""

from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from tpfp._inputs.batch import Batch
from tpfp._inputs.columns import require_numbers
from tpfp._inputs.exact import read_scalar, shown
from tpfp._inputs.labels import (
    positions,
    read_label_list,
    read_pos_label,
    require_present,
    same_kind,
)
from tpfp._inputs.messages import listed, warn
from tpfp._inputs.options import DEFAULTS, check_choice
from tpfp._inputs.reader import read
from tpfp._inputs.statistics import derive
from tpfp._results.confusion_matrix import PREDICTIONS
from tpfp._runtime.arrays import Array
from tpfp._summaries import Confusion, Outcomes
from tpfp._summaries.confusion import outcomes_by_row
from tpfp._table import Metric
from tpfp._table.averages import Undefined, mean_of

AverageName: TypeAlias = Literal["binary", "micro", "macro", "weighted", "samples"]
Averaging: TypeAlias = AverageName | None
ZeroDivision: TypeAlias = Literal["warn"] | float
_SINGLE = PREDICTIONS._replace(offers_omit=False)
_CONVENTIONS = {
    (multilabel, weightless): _SINGLE._replace(
        forms=("column", "labels") if multilabel else ("column",), keeps_weightless=weightless
    )
    for multilabel in (False, True)
    for weightless in (False, True)
}


def read_predictions(
    y_true: Any, y_pred: Any, sample_weight: Any, multilabel: bool, weightless: bool = False
) -> Batch:
    """With `weightless`, the labels of rows that have no weight are classes too."""
    batch = read(
        y_true, y_pred, sample_weight, None, DEFAULTS, _CONVENTIONS[multilabel, weightless]
    )
    return derive(batch, ["predicted"])


class Chosen(NamedTuple):
    """The outcomes of each chosen class or, if `labels` is None, of each row."""

    outcomes: Outcomes
    labels: Array | None
    row_weights: Array | None = None
    complete: bool = False  # whether every row has one label, and it is among the chosen

    def score(
        self, metric: Metric, average: Averaging, zero_division: ZeroDivision, quiet: bool = False
    ) -> float | Array:
        value = _read_zero_division(zero_division)
        warns = isinstance(zero_division, str) and not quiet
        policy = Undefined(
            value, warns=warns, hint=" (see zero_division)", macro_if_weightless=True
        )
        if self.labels is None:
            with np.errstate(invalid="ignore"):
                return average_rows(
                    metric, metric.function(self.outcomes), self.row_weights, policy
                )
        found: float | Array = metric.of_outcomes(self.outcomes, self.labels, average, policy)
        return found


def average_rows(metric: Metric, values: Array, weights: Array | None, policy: Undefined) -> float:
    """Return the mean of a value for each multilabel row, as `average="samples"` does."""
    if weights is not None:
        values, weights = values[weights > 0], weights[weights > 0]
    if len(rows := np.flatnonzero(np.isnan(values))):
        where = f" in {len(rows):,} of the rows"
        values = policy.replace(values, metric.entry.title, where, metric.entry.undefined_when)
    kept = ~np.isnan(values) if policy.skipped else slice(None)
    return mean_of(values[kept], None if weights is None else weights[kept])


def choose(
    y_true: Any, y_pred: Any, labels: Any, pos_label: Any, average: Averaging, sample_weight: Any
) -> Chosen:
    """Read the rows, and count them as `average` needs."""
    check_choice("average", average, ("binary", "micro", "macro", "weighted", None, "samples"))
    pos_label = read_pos_label(pos_label)
    batch = read_predictions(y_true, y_pred, sample_weight, True, weightless=average != "binary")
    if average == "binary":
        return _positive_class(batch, pos_label)
    if pos_label not in (None, 1):
        warn(f"pos_label has no effect with average={average!r}; use labels.", UserWarning)
    return each_row(batch, labels) if average == "samples" else each_class(batch, labels)


def each_class(batch: Batch, labels: Any) -> Chosen:
    wanted = None if labels is None else read_label_list(labels)
    present, counts = _outcomes(batch)
    if batch.form == "labels":
        columns = present if wanted is None else _read_columns(wanted, len(present))
        return Chosen(counts.of(columns), columns)
    if wanted is None:
        return Chosen(counts.of(slice(-1)), present, complete=True)
    found = positions(*same_kind("labels", wanted, "y_true", present))
    return Chosen(counts.of(found), wanted, complete=np.count_nonzero(found >= 0) == len(present))


def each_row(batch: Batch, labels: Any) -> Chosen:
    if batch.form != "labels":
        raise ValueError(
            "Results by sample need multilabel indicator matrices, but each row has one label. "
            "For the share of rows predicted right, use accuracy_score."
        )
    count = batch.actual.shape[1]
    columns = None if labels is None else _read_columns(read_label_list(labels), count)
    return Chosen(outcomes_by_row(batch, columns), None, batch.weights)


def _positive_class(batch: Batch, pos_label: Any) -> Chosen:
    if batch.form == "labels":
        raise ValueError(
            "The input is multilabel, but average is 'binary'. "
            "Pass average='micro', 'macro', 'weighted', 'samples' or None."
        )
    present, counts = _outcomes(batch)
    if len(present) > 2:
        raise ValueError(
            f"The labels are {listed(present.tolist())}, which is multiclass, but average is "
            "'binary'. Pass average='micro', 'macro', 'weighted' or None."
        )
    require_present(pos_label, present.tolist())
    wanted = np.array([pos_label], object)
    return Chosen(counts.of(positions(wanted, present)), wanted)


def _outcomes(batch: Batch) -> tuple[Array, Outcomes]:
    summary = Confusion().of(batch, None)
    tp, fp, fn, tn = summary.outcomes
    return summary.labels, Outcomes(tp[0], fp[0], fn[0], tn[0])


def _read_columns(labels: Array, count: int) -> Array:
    """Check a `labels` argument that picks among `count` columns of indicators."""
    require_numbers("labels", labels)
    if labels.min() < 0 or labels.max() >= count:
        raise ValueError(
            f"With multilabel input, labels are column numbers from 0 to {count - 1}; "
            f"got {listed(labels.tolist())}."
        )
    return labels.astype(np.int64)


def _read_zero_division(given: object) -> float:
    value = read_scalar(given)
    if isinstance(value, str) and value == "warn":
        return 0.0
    if isinstance(value, int | float) and (value in (0, 1) or value != value):
        return float(value)
    raise ValueError(f"zero_division must be 'warn', 0, 1 or nan; got {shown(given)}.")
