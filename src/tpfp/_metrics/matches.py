"""Metrics that ask only whether each prediction is right."""

from __future__ import annotations

from numpy.typing import ArrayLike

from tpfp._counts import multilabel
from tpfp._counts.cells import count_matches, weigh_hits
from tpfp._inputs.indicators import Multilabel, read_targets
from tpfp._inputs.options import check_flag
from tpfp._inputs.table import Table


def accuracy_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    normalize: bool = True,
    sample_weight: ArrayLike | None = None,
) -> float:
    """Return the share of rows predicted right, or with `normalize=False` their number or weight.

    A multilabel row is right only if all its labels are.

    Raises
    ------
    ValueError
        If the input is bad, or holds scores in place of labels.

    Examples
    --------
    >>> accuracy_score(["a", "b", "c", "c"], ["a", "b", "c", "a"])
    0.75
    """
    check_flag("normalize", normalize)
    right, wrong = _right_and_wrong(read_targets(y_true, y_pred, sample_weight))
    return right / (right + wrong) if normalize else float(right)


def error_rate(
    y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike | None = None
) -> float:
    """Return the share of rows predicted wrong.

    Raises
    ------
    ValueError
        If the input is bad, or holds scores in place of labels.

    Examples
    --------
    >>> error_rate(["a", "b", "c", "c"], ["a", "b", "c", "a"])
    0.25
    """
    return zero_one_loss(y_true, y_pred, sample_weight=sample_weight)


def zero_one_loss(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    normalize: bool = True,
    sample_weight: ArrayLike | None = None,
) -> float:
    """Return the share of rows predicted wrong, or with `normalize=False` their number or weight.

    Raises
    ------
    ValueError
        If the input is bad, or holds scores in place of labels.

    Examples
    --------
    >>> zero_one_loss([[1, 0], [1, 1]], [[1, 0], [0, 1]])
    0.5
    """
    check_flag("normalize", normalize)
    right, wrong = _right_and_wrong(read_targets(y_true, y_pred, sample_weight))
    return wrong / (right + wrong) if normalize else float(wrong)


def hamming_loss(
    y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike | None = None
) -> float:
    """Return the share of labels predicted wrong; each label of a multilabel row counts alone.

    Raises
    ------
    ValueError
        If the input is bad, or holds scores in place of labels.

    Examples
    --------
    >>> hamming_loss([[1, 0], [1, 1]], [[1, 0], [0, 1]])
    0.25
    """
    targets = read_targets(y_true, y_pred, sample_weight)
    if isinstance(targets, Multilabel):
        tp, fp, fn, tn = multilabel.by_label(targets)
        right, wrong = (tp + tn).sum().item(), (fp + fn).sum().item()
    else:
        right, wrong = count_matches(targets)
    return float(wrong / (right + wrong))


def _right_and_wrong(targets: Table | Multilabel) -> tuple[float, float]:
    if not isinstance(targets, Multilabel):
        return count_matches(targets)
    _, fp, fn, _ = multilabel.by_row(targets)
    return weigh_hits(fp + fn == 0, targets.weights)
