"""`confusion` and its result."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Literal, TypeAlias, get_args

import numpy as np
from numpy.typing import ArrayLike

from tpfp._inputs.batch import Convention
from tpfp._inputs.labels import (
    ask_for_pos_label,
    is_plain_binary,
    read_pos_label,
    require_present,
    same_kind,
)
from tpfp._inputs.messages import listed
from tpfp._inputs.options import NanPolicy, Options, check_choice, read_options
from tpfp._inputs.reader import read
from tpfp._inputs.statistics import derive
from tpfp._results.base import Frozen, format_table
from tpfp._runtime.arrays import Array, read_only
from tpfp._summaries import ByClass, Cells, Matrix, Outcomes
from tpfp._summaries.aggregator import excluded_labels, require_addable
from tpfp._summaries.cells import as_square, join_cells, outcomes, relabel
from tpfp._table import Metric, find_metric
from tpfp._table.registry import fbeta_metric

Average: TypeAlias = Literal["binary", "micro", "macro", "weighted"]
PREDICTIONS = Convention(output="y_pred", forms=("column",), tabular=True, predicts_labels=True)

_WIDEST_SQUARE = 12


class ConfusionMatrix(Frozen):
    """How often each class was predicted as each other. Get one from `confusion` or `at`.

    The positive class is `pos_label`, or 1 for booleans, {0, 1} and {-1, 1}. `tp`, `fp`, `fn` and
    `tn` are its counts; with over two classes and no positive one, they are arrays by class.

    The rates take `average`: "binary" (the positive class), "micro", "macro", "weighted", or None
    for an array by class. A rate of 0 / 0 is NaN, warns, and is left out of means. So is a
    class that was ignored or excluded.
    """

    __module__ = "tpfp"
    _cells: Cells
    _pos_label: Any
    _excluded: list[Any]  # the classes of no mean

    def __init__(self, cells: Cells, pos_label: Any, excluded: Sequence[Any] = ()) -> None:
        present = cells.labels.tolist() if excluded else []
        excluded = [label for label in present if label in excluded]
        vars(self).update(_cells=cells, _pos_label=pos_label, _excluded=excluded)

    def _state(self) -> dict[str, Any]:
        labels, true, predicted, counts = Matrix().encode(self._cells)
        cells = {"labels": labels, "true": true, "predicted": predicted, "counts": counts}
        state = cells | {"pos_label": self._pos_label}
        return state | {"excluded": self._excluded} if self._excluded else state

    def _restore(self, state: dict[str, Any]) -> None:
        cells = Matrix().decode([state[n] for n in ("labels", "true", "predicted", "counts")], None)
        ConfusionMatrix.__init__(
            self, cells, read_pos_label(state["pos_label"]), state.get("excluded", ())
        )

    @property
    def labels(self) -> Array:
        """The classes, in the order of the rows, the columns and every array by class."""
        return read_only(self._cells.labels)

    @property
    def tp(self) -> Any:
        """True positives."""
        return self._count(self._outcomes.tp)

    @property
    def fp(self) -> Any:
        """False positives."""
        return self._count(self._outcomes.fp)

    @property
    def fn(self) -> Any:
        """False negatives."""
        return self._count(self._outcomes.fn)

    @property
    def tn(self) -> Any:
        """True negatives."""
        return self._count(self._outcomes.tn)

    def accuracy(self) -> float:
        """Return the share of rows predicted right."""
        right, wrong = self._matches()
        return right / (right + wrong)

    def error_rate(self) -> float:
        """Return the share of rows predicted wrong."""
        right, wrong = self._matches()
        return wrong / (right + wrong)

    def precision(self, *, average: Average | None = "binary") -> Any:
        """Return TP / (TP + FP)."""
        return self._rate(find_metric("precision"), average)

    def recall(self, *, average: Average | None = "binary") -> Any:
        """Return TP / (TP + FN), the true positive rate."""
        return self._rate(find_metric("recall"), average)

    def specificity(self, *, average: Average | None = "binary") -> Any:
        """Return TN / (TN + FP)."""
        return self._rate(find_metric("specificity"), average)

    def fpr(self, *, average: Average | None = "binary") -> Any:
        """Return FP / (FP + TN), the false positive rate."""
        return self._rate(find_metric("fpr"), average)

    def f1(self, *, average: Average | None = "binary") -> Any:
        """Return the harmonic mean of precision and recall."""
        return self._rate(find_metric("f1"), average)

    def fbeta(self, beta: float, *, average: Average | None = "binary") -> Any:
        """Return (1 + beta²) P R / (beta² P + R), where recall R counts `beta` times as much."""
        return self._rate(fbeta_metric(beta), average)

    def iou(self, *, average: Average | None = "binary") -> Any:
        """Return TP / (TP + FP + FN), the intersection over the union."""
        return self._rate(find_metric("iou"), average)

    def dice(self, *, average: Average | None = "binary") -> Any:
        """Return 2 TP / (2 TP + FP + FN), which is F1."""
        return self._rate(find_metric("dice"), average)

    def mcc(self) -> float:
        """Return the Matthews correlation coefficient over all classes, from -1 to 1."""
        metric = find_metric("mcc")
        return metric.settled(
            metric.function(ByClass(self.labels, None, "column", self._outcomes)).item()
        )

    def to_array(self) -> Array:
        """Return the square table: a row per true class, a column per predicted class."""
        return as_square(self._cells)

    def to_dict(self) -> dict[str, Array]:
        """Return the non-empty cells as the columns "true", "predicted" and "count"."""
        labels, true, predicted, counts = self._cells
        return {"true": labels[true], "predicted": labels[predicted], "count": counts.copy()}

    def __add__(self, other: ConfusionMatrix) -> ConfusionMatrix:
        """Return the matrix of both sets of rows together."""
        if not isinstance(other, ConfusionMatrix):
            return NotImplemented
        pos_label = other._pos_label if self._pos_label is None else self._pos_label
        if pos_label is not None and {self._positive, other._positive} - {None, pos_label}:
            raise ValueError(
                f"The matrices have different positive classes, {self._positive!r} and "
                f"{other._positive!r}. Make both with the same pos_label."
            )
        require_addable(self._cells.counts, other._cells.counts)
        labels, _ = same_kind("one matrix", self.labels, "the other", other.labels)
        cells = join_cells([self._cells, other._cells])
        if len(cells.labels) == len(labels):  # no class is new, so keep this matrix's order
            cells = relabel(cells, labels)
        return ConfusionMatrix(cells, pos_label, self._excluded + other._excluded)

    def __radd__(self, other: int) -> ConfusionMatrix:
        return self if isinstance(other, int) and other == 0 else NotImplemented  # for sum()

    def __repr__(self) -> str:
        if self._positive is not None:
            return f"ConfusionMatrix(tp={self.tp}, fp={self.fp}, fn={self.fn}, tn={self.tn})"
        title = f"ConfusionMatrix(classes={len(self.labels)}, accuracy={self.accuracy():.4g})"
        if len(self.labels) > _WIDEST_SQUARE:
            return title
        square = dict(zip(self.labels.tolist(), self.to_array().T, strict=True))
        return format_table(title, {"true \\ predicted": self.labels, **square}, _WIDEST_SQUARE)

    @cached_property
    def _outcomes(self) -> Outcomes:
        return outcomes(self._cells)

    @cached_property
    def _positive(self) -> Any:
        if self._pos_label is None and is_plain_binary(self.labels.tolist()):
            return 1
        return self._pos_label

    def _positive_index(self) -> int:
        present = self.labels.tolist()
        if self._positive is None and len(present) > 2:
            raise ValueError(
                f"The labels are {listed(present)}, which is multiclass. Pass average='micro', "
                "'macro', 'weighted' or None, or give confusion a pos_label."
            )
        if self._positive is None:
            raise ask_for_pos_label(present)
        return present.index(self._positive) if self._positive in present else -1

    def _count(self, by_class: Array) -> Any:
        if self._positive is None and len(self.labels) > 2:
            return read_only(by_class[:-1])
        return by_class.item(self._positive_index())

    def _matches(self) -> tuple[float, float]:
        return self._outcomes.tp.sum().item(), self._outcomes.fn.sum().item()

    def _rate(self, metric: Metric, average: Average | None) -> Any:
        check_choice("average", average, (*get_args(Average), None))
        labels, chosen = self.labels, np.arange(len(self.labels))
        if average == "binary":
            labels, chosen = np.array([self._positive], object), np.array([self._positive_index()])
        elif average is not None and self._excluded:
            chosen = np.flatnonzero([label not in self._excluded for label in labels.tolist()])
            labels = labels[chosen]
        return metric.of_outcomes(self._outcomes.of(chosen), labels, average)


def confusion(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    pos_label: Any = None,
    nan_policy: NanPolicy = "raise",
) -> ConfusionMatrix:
    """Count true against predicted labels, for any number of classes.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n,)
        Class labels: whole numbers, booleans or text.
    labels : array-like, optional
        Every class, in the order wanted. By default those present, sorted.
    sample_weight : array-like of shape (n,), optional
        Finite and not negative. A row of weight zero is absent.
    pos_label : label, optional
        The positive class. Booleans, {0, 1} and {-1, 1} need none.
    nan_policy : {"raise", "omit"}
        Whether a row with a missing value is an error or is dropped.

    Returns
    -------
    ConfusionMatrix

    Raises
    ------
    ValueError
        If the input is bad, or has a label that `labels` lacks.

    Examples
    --------
    >>> matrix = confusion([1, 1, 0, 0, 1], [1, 0, 0, 1, 1])
    >>> matrix
    ConfusionMatrix(tp=2, fp=1, fn=1, tn=1)
    >>> matrix.accuracy()
    0.6
    >>> confusion(["a", "b", "c", "c"], ["a", "c", "c", "b"]).recall(average="macro")
    0.5
    """
    options = read_options({"labels": labels, "pos_label": pos_label, "nan_policy": nan_policy})
    batch = read(y_true, y_pred, sample_weight, None, options, PREDICTIONS)
    return matrix_from(Matrix().of(derive(batch, ["predicted"]), None), options)


def matrix_from(cells: Cells, options: Options) -> ConfusionMatrix:
    if options["labels"] is not None:
        cells = relabel(cells, options["labels"].copy())
    if (pos_label := options["pos_label"]) is not None:
        require_present(pos_label, cells.labels.tolist())
    return ConfusionMatrix(cells, pos_label, excluded_labels(options, "column"))


def matrix_of(tp: float, fp: float, fn: float, tn: float) -> ConfusionMatrix:
    square = np.array([[tn, fp], [fn, tp]])
    square = square.astype(np.promote_types(square.dtype, np.int64))  # 32 bits on old Windows
    true, predicted = square.nonzero()
    return ConfusionMatrix(Cells(np.arange(2), true, predicted, square[true, predicted]), None)
