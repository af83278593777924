"""Choose where to cut the scores: by a metric, by cost, or by a number of rows."""

import math
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from tpfp._inputs.exact import shown
from tpfp._inputs.messages import NO_POSITIVES, ONE_CLASS, spell, warn_if_nan
from tpfp._inputs.options import read_count, read_number
from tpfp._kernels.counts import steps_of
from tpfp._kernels.types import Points
from tpfp._results.base import Record, one_row
from tpfp._results.confusion_matrix import ConfusionMatrix, matrix_of
from tpfp._runtime import sizes, threads
from tpfp._runtime.arrays import Array
from tpfp._summaries import Outcomes
from tpfp._summaries.points import counts_at, outcomes_by_cut
from tpfp._table import find_metric
from tpfp._table.confusion import as_written, share
from tpfp._table.metric import Criterion
from tpfp._table.registry import fbeta_metric
from tpfp._table.search import Limit, best_cut, criterion_of

_MAX_STEPS = 10_000_000
_TABULATED = (
    *("precision", "recall", "specificity", "fpr"),
    *("accuracy", "error_rate", "f1", "youden", "mcc"),
)


@dataclass(frozen=True, eq=False, repr=False)
class OperatingPoint(Record):
    """A threshold and what it achieves. Get one from `best` or `cheapest`.

    Attributes
    ----------
    threshold : number
        One of the scores. If it is best to predict nothing, infinity; or NaN if a score is
        infinite itself, as no other threshold then fails every row.
    value : float
        The metric there, or the total cost.
    confusion : ConfusionMatrix
        The outcome of `score >= threshold`.
    """

    __module__ = "tpfp"
    threshold: Any
    value: float
    confusion: ConfusionMatrix

    def to_dict(self) -> dict[str, Array]:
        """Return one row with the columns "threshold", "value", "tp", "fp", "fn" and "tn"."""
        counts = {name: getattr(self.confusion, name) for name in Outcomes._fields}
        return one_row({"threshold": self.threshold, "value": self.value, **counts})

    def __repr__(self) -> str:
        return (
            f"OperatingPoint(threshold={self.threshold!r}, value={self.value:.6g}, "
            f"confusion={self.confusion!r})"
        )


@dataclass(frozen=True, eq=False, repr=False)
class Gains(Record):
    """What is found in ever larger shares of the highest-scoring rows. Get one from `gains`.

    Attributes
    ----------
    fraction : array
        The share of all rows taken: 1/n, 2/n, ..., 1.
    tp, fp : array
        The positives and negatives among them.
    capture : array
        The share of all positives among them.
    lift : array
        `capture / fraction`: how many times more positives than in rows taken at random.
    """

    __module__ = "tpfp"
    fraction: Array
    tp: Array
    fp: Array
    capture: Array
    lift: Array

    def to_dict(self) -> dict[str, Array]:
        """Return the columns "fraction", "tp", "fp", "capture" and "lift"."""
        return self._state()

    def __repr__(self) -> str:
        return f"Gains(bins={len(self.lift)}, first_lift={self.lift[0]:.4g})"


def threshold_of(points: Points, cut: int) -> Any:
    if cut:
        return points.thresholds.item(cut - 1)
    return math.nan if points.thresholds.item(0) == math.inf else math.inf


def best(points: Points, name: str, beta: Any, limits: list[Limit]) -> OperatingPoint:
    if (name == "fbeta") == (beta is None):
        raise ValueError(
            f"'fbeta' needs beta, and no other metric takes it; got metric={name!r}, "
            f"beta={shown(beta)}."
        )
    metric = find_metric(name) if beta is None else fbeta_metric(beta)
    criterion, higher_is_better = criterion_of(metric), metric.entry.higher_is_better
    if higher_is_better is None:
        raise ValueError(
            f"{name} is neither better nor worse for being higher, so no threshold is best."
        )
    cut = _best_or_refuse(
        points, name, criterion if higher_is_better else criterion.negated(), limits
    )
    counts = counts_at(points, cut)
    return OperatingPoint(threshold_of(points, cut), criterion.value(counts), matrix_of(*counts))


def cheapest(points: Points, cost_fp: Any, cost_fn: Any) -> OperatingPoint:
    costs = read_number("cost_fp", cost_fp, low=0), read_number("cost_fn", cost_fn, low=0)
    if not 0 < max(costs) < math.inf:
        raise ValueError(
            f"cost_fp and cost_fn must be finite and not both zero; got {costs[0]} and {costs[1]}."
        )
    cut = _best_or_refuse(points, "cost", _saving(*costs), [])
    tp, fp, fn, tn = counts_at(points, cut)
    total = float(costs[0]) * fp + float(costs[1]) * fn
    return OperatingPoint(threshold_of(points, cut), total, matrix_of(tp, fp, fn, tn))


def _saving(cost_fp: Any, cost_fn: Any) -> Criterion:
    """Return minus the cost, in units that cannot overflow."""

    def formula(on_fp: Any, on_fn: Any) -> Callable[[Outcomes], Any]:
        return lambda o: -(on_fp * o.fp + on_fn * o.fn)

    on_fp = share(as_written(cost_fp), as_written(cost_fn))
    return Criterion(formula(float(on_fp), float(1 - on_fp)), formula(on_fp, 1 - on_fp))


def _best_or_refuse(points: Points, name: str, criterion: Criterion, limits: list[Limit]) -> int:
    if (cut := best_cut(points, criterion, limits)) is not None:
        return cut
    wanted = f" and meets {' and '.join(map(str, limits))}" if limits else ""
    if not (points.tp[-1] and points.fp[-1]):
        raise ValueError(f"No threshold has a value of {name}{wanted}: {spell(ONE_CLASS)}.")
    raise ValueError(
        f"No threshold has a value of {name}{wanted}. Loosen the limits; table() shows what each "
        "threshold reaches."
    )


def tabulate(points: Points) -> dict[str, Array]:
    """Return the outcomes and every criterion at each threshold."""
    size, outcomes_at = len(points.thresholds), outcomes_by_cut(points)
    table = {name: np.empty(size, points.tp.dtype) for name in Outcomes._fields}
    criteria = {name: criterion_of(find_metric(name)) for name in _TABULATED}
    table |= {name: np.empty(size) for name in criteria}

    def fill(at: slice) -> None:
        outcomes = outcomes_at(slice(at.start + 1, at.stop + 1))
        for name, counts in outcomes._asdict().items():
            table[name][at] = counts
        for name, criterion in criteria.items():
            table[name][at] = criterion.rounded(outcomes)

    threads.each(fill, threads.blocks(size, sizes.BUCKET_ROWS), size)
    table["mcc"][-1] = math.nan  # all rows are called positive, where a ConfusionMatrix has none
    return {"thresholds": points.thresholds.copy(), **table}


def top(points: Points, k: Any) -> ConfusionMatrix:
    wanted = read_number("k", k, low=0, any_size=isinstance(k, int))
    wanted = wanted if isinstance(wanted, int) else float(wanted)
    if points.steps is None and 0 < wanted < 1:
        raise ValueError(
            f"k is a number of rows, not a share of them; got {shown(k)}. See also gains()."
        )

    def called(cut: int) -> Any:
        return points.tp.item(cut) + points.fp.item(cut)

    last = len(points.thresholds)
    if wanted >= called(last):
        return matrix_of(*counts_at(points, last))
    cut = bisect_left(range(last), wanted, key=called)
    if wanted == called(cut):
        return matrix_of(*counts_at(points, cut))
    (tp, fp, _, _), (_, _, fn, tn) = counts_at(points, cut - 1), counts_at(points, cut)
    positives, negatives = (steps.item() for steps in steps_of(points, cut - 1, cut))
    taken, left = wanted - called(cut - 1), called(cut) - wanted
    positive, negative = positives / (positives + negatives), negatives / (positives + negatives)
    return matrix_of(
        tp + taken * positive, fp + taken * negative, fn + left * positive, tn + left * negative
    )


def gains(points: Points, n: Any) -> Gains:
    bins = read_count("n", n, least=1, most=max(_MAX_STEPS, len(points.thresholds)))
    counted = np.arange(1.0, bins + 1)
    called = points.tp + points.fp
    # Multiplying first keeps whole numbers whole, and only their exponent could overflow.
    mantissa, exponent = math.frexp(called[-1])
    wanted = np.ldexp(mantissa * counted[:-1] / bins, exponent)
    after = np.maximum(_cuts_reaching(called, wanted), 1)
    along = (wanted - called[after - 1]) / (called[after] - called[after - 1])

    def reached(totals: Array) -> Array:
        before = totals[after - 1]
        inside = np.minimum(before + along * (totals[after] - before), totals[after])
        return np.append(inside, totals[-1])

    tp, fraction = reached(points.tp), counted / bins
    capture = tp / (tp[-1] or warn_if_nan(math.nan, "Capture", NO_POSITIVES))
    return Gains(fraction, tp, reached(points.fp), capture, capture / fraction)


def _cuts_reaching(called: Array, wanted: Array) -> Array:
    if called.dtype.kind == "i":  # or NumPy would convert the long array instead
        wanted = np.ceil(wanted).astype(called.dtype)
    return called.searchsorted(wanted)
