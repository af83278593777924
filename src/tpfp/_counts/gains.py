"""Take the highest-scoring rows by number, sharing out a tie that straddles the cut."""

import math
from bisect import bisect_left
from dataclasses import dataclass
from typing import Any

import numpy as np

from tpfp._counts.confusion_matrix import ConfusionMatrix
from tpfp._counts.cuts import counts_at, matrix_of
from tpfp._counts.record import Record
from tpfp._counts.undefined import NO_POSITIVES, warn_if_nan
from tpfp._inputs.options import read_count, read_number
from tpfp._kernels.counts import steps_of
from tpfp._kernels.types import Points
from tpfp._runtime.arrays import Array

_MAX_STEPS = 10_000_000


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


def top(points: Points, k: Any) -> ConfusionMatrix:
    wanted = read_number("k", k, low=0, any_size=isinstance(k, int))
    wanted = wanted if isinstance(wanted, int) else float(wanted)
    if points.steps is None and 0 < wanted < 1:
        raise ValueError(
            f"k is a number of rows, not a share of them; got {k!r}. See also gains()."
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
    up, across = (steps.item() for steps in steps_of(points, cut - 1, cut))
    taken, left = wanted - called(cut - 1), called(cut) - wanted
    positive, negative = up / (up + across), across / (up + across)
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
