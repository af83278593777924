"""The table of precision, recall and F1 by class."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, Literal, TypedDict, Unpack, overload

from numpy.typing import ArrayLike

from tpfp._inputs.exact import shown
from tpfp._inputs.messages import warn
from tpfp._inputs.options import check_flag, read_count
from tpfp._metrics.per_class import (
    Averaging,
    Chosen,
    ZeroDivision,
    each_class,
    each_row,
    read_predictions,
)
from tpfp._table import select

_HEADINGS = ("precision", "recall", "f1-score", "support")
_Line = tuple[Any, tuple[Any, ...]]


class _ReportOptions(TypedDict, total=False):
    labels: ArrayLike | None
    target_names: Any
    sample_weight: ArrayLike | None
    digits: int
    zero_division: ZeroDivision


@overload
def classification_report(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    output_dict: Literal[False] = ...,
    **options: Unpack[_ReportOptions],
) -> str: ...


@overload
def classification_report(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    output_dict: Literal[True],
    **options: Unpack[_ReportOptions],
) -> dict[str, Any]: ...


@overload
def classification_report(
    y_true: ArrayLike, y_pred: ArrayLike, *, output_dict: bool, **options: Unpack[_ReportOptions]
) -> str | dict[str, Any]: ...


def classification_report(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    target_names: Any = None,
    sample_weight: ArrayLike | None = None,
    digits: int = 2,
    output_dict: bool = False,
    zero_division: ZeroDivision = "warn",
) -> str | dict[str, Any]:
    """Return precision, recall, F1 and true rows by class, then their averages, as text or a dict.

    Parameters
    ----------
    y_true, y_pred, labels, sample_weight, zero_division
        As in `fbeta_score`.
    target_names : sequence of str, optional
        What to call each of the labels.
    digits : int
        The decimals in the text.
    output_dict : bool
        Return unrounded values in a dict by line and by heading.

    Raises
    ------
    ValueError
        If the input is bad, or `target_names` does not match the classes.

    Examples
    --------
    >>> print(classification_report(["a", "a", "b"], ["a", "b", "b"]))
                  precision    recall  f1-score   support
    <BLANKLINE>
               a       1.00      0.50      0.67         2
               b       0.50      1.00      0.67         1
    <BLANKLINE>
        accuracy                           0.67         3
       macro avg       0.75      0.75      0.67         3
    weighted avg       0.83      0.67      0.67         3
    <BLANKLINE>
    """
    digits = read_count("digits", digits, least=0, most=1000)
    check_flag("output_dict", output_dict)
    metrics = select(["precision", "recall", "f1"]).metrics
    batch = read_predictions(y_true, y_pred, sample_weight, multilabel=True, weightless=True)
    chosen = each_class(batch, labels)
    support = chosen.outcomes.tp + chosen.outcomes.fn

    def score(counted: Chosen, average: Averaging) -> list[Any]:
        quiet = average not in (None, "samples")  # the lines by class have warned already
        return [counted.score(metric, average, zero_division, quiet) for metric in metrics]

    names = _names(chosen.labels, target_names, labels is not None)
    columns = (values.tolist() for values in (*score(chosen, None), support))
    by_class = list(zip(names, zip(*columns, strict=True), strict=False))
    means = {f"{mean} avg": score(chosen, mean) for mean in ("micro", "macro", "weighted")}
    if chosen.complete:
        means = {"accuracy": [None, None, means.pop("micro avg")[0]], **means}
    if batch.form == "labels":
        means["samples avg"] = score(each_row(batch, labels), "samples")
    summary = [(name, (*values, support.sum().item())) for name, values in means.items()]
    return _as_dict(by_class + summary) if output_dict else _as_text(by_class, summary, digits)


def _names(labels: Any, target_names: Any, labels_given: bool) -> list[Any]:
    if target_names is None:
        return [str(label) for label in labels]
    if not isinstance(target_names, Iterable):
        raise TypeError(f"target_names must be a list of names; got {shown(target_names)}.")
    names = list(target_names)
    if len(names) != len(labels):
        problem = f"target_names has {len(names)} names for {len(labels)} labels."
        if not labels_given:
            raise ValueError(f"{problem} Pass labels to say which classes they name.")
        warn(problem, UserWarning)
    return names


def _as_dict(lines: list[_Line]) -> dict[Any, Any]:
    report = {
        name: values[2]
        if values[0] is None
        else dict(zip(_HEADINGS, map(float, values), strict=True))
        for name, values in lines
    }
    if len(report) < len(lines):
        warn("Two lines share a name, so the dict lacks one. Pass target_names.", UserWarning)
    return report


def _as_text(by_class: list[_Line], summary: list[_Line], digits: int) -> str:
    width = max(digits, *(len(str(name)) for name, _ in by_class + summary))

    def line(name: Any, cells: Any) -> str:
        return f"{name!s:>{width}} " + "".join(f" {cell:>9}" for cell in cells) + "\n"

    def block(lines: list[_Line]) -> str:
        return "".join(
            line(name, [*("" if v is None else f"{v:.{digits}f}" for v in values), support])
            for name, (*values, support) in lines
        )

    return "\n".join([line("", _HEADINGS), block(by_class), block(summary)])
