"""How often rows are positive, against how often their probabilities say so."""

import math
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np

from tpfp._inputs.batch import require_probabilities
from tpfp._inputs.exact import FLOAT64_INTEGERS
from tpfp._inputs.messages import argument, warn
from tpfp._inputs.options import check_choice
from tpfp._kernels import engine
from tpfp._kernels.counts import (
    isotonic_ends,
    steps_of,
    sum_pools,
    tally_bins,
    uniform_bins,
    uniform_edges,
)
from tpfp._kernels.rows import sigmoid
from tpfp._kernels.types import Points, Rows
from tpfp._results.base import Record
from tpfp._runtime import sizes, threads
from tpfp._runtime.arrays import Array
from tpfp._table.probabilities import read_bins

Strategy: TypeAlias = Literal["uniform", "quantile", "isotonic"]
_NARROW_BINS = 4096  # a power of two, so that their edges are exact


@dataclass(frozen=True, eq=False, repr=False)
class Calibration(Record):
    """A reliability curve, from the lowest probabilities up. Get one from `calibration`.

    Attributes
    ----------
    predicted, observed : array
        The mean probability and the share of positives in each bin that has rows.
    rows : array
        The rows in it, or their weight.
    miscalibration, discrimination, uncertainty : float or None
        For isotonic bins, the parts of the Brier score, which is the first minus the second plus
        the third: what recalibrating would save, what the recalibrated scores gain on the base
        rate, and the base rate's own Brier score.
    """

    __module__ = "tpfp"
    predicted: Array
    observed: Array
    rows: Array
    miscalibration: float | None = None
    discrimination: float | None = None
    uncertainty: float | None = None

    def to_dict(self) -> dict[str, Array]:
        """Return the columns "predicted", "observed" and "rows"."""
        return {"predicted": self.predicted, "observed": self.observed, "rows": self.rows}

    def __repr__(self) -> str:
        parts = "miscalibration", "discrimination", "uncertainty"
        shown = (f", {n}={getattr(self, n):.4g}" for n in parts if self.uncertainty is not None)
        return f"Calibration(bins={len(self.rows)}{''.join(shown)})"


def quantile_edges(points: Points, shares: Array, bins: int) -> Array:
    """Return the edges between bins of equal weight; for whole rows, `np.percentile`'s."""
    total = points.tp[-1] + points.fp[-1]
    whole = points.steps is None or not any((steps % 1).any() for steps in points.steps)
    if not whole or total > FLOAT64_INTEGERS:
        return _score_under(points, shares, total * (np.arange(bins - 1, 0, -1) / bins))
    ranks, along = _neighbours(total, bins)
    return _between(_score_under(points, shares, total - 1 - ranks), along)


def quantile_sums(positive: Array, shares: Array, bins: int) -> Array | None:
    """Return what `tally_bins` does, for bins of equal rows.

    Only the rows near an edge are sorted, which is three times as fast on the benchmark.
    """
    if (narrow := tally_bins(positive, shares, _NARROW_BINS)) is None:
        return None
    rows, near = narrow[0] + narrow[1], np.zeros(_NARROW_BINS, np.bool_)
    ranks, along = _neighbours(len(shares), bins)
    homes = rows.cumsum().searchsorted(ranks, side="right")
    near[homes if bins > 1 else rows.argmax()] = True
    picked = np.concatenate(
        threads.each(
            lambda at: at.start + np.flatnonzero(near.take(uniform_bins(shares[at], _NARROW_BINS))),
            threads.blocks(len(shares), sizes.CACHE_ROWS + 1),
            len(shares),
        )
    )
    points = engine.count(Rows(positive[picked], shares[picked], None))
    above = len(picked) - 1 - (ranks - (rows * ~near).cumsum()[homes])
    edges = _between(_score_under(points, points.thresholds, above), along)
    sums = pooled(points, points.thresholds.astype(np.float64), edges)[:3]
    far = np.flatnonzero(~near & (rows > 0))
    np.add.at(sums.T, edges.searchsorted((far + 0.5) / _NARROW_BINS), narrow.T[far])
    return sums


def _neighbours(rows: Any, bins: int) -> tuple[Array, Array]:
    """Return the ranks of the rows below and above each edge, and how far between them it lies."""
    levels = np.linspace(0, 1, bins + 1)[1:-1] * 100 / 100  # rounded as percentiles are
    below, along = np.divmod((rows - 1) * levels, 1)
    return np.stack([below, np.minimum(below + 1, rows - 1)]), along


def _score_under(points: Points, shares: Array, above: Array) -> Array:
    """Return the score of each row that has this much weight above it."""
    called = points.tp + points.fp
    cuts = called.searchsorted(above.astype(called.dtype), side="right") - 1
    found: Array = shares[cuts.clip(0, len(shares) - 1)]
    return found


def _between(ends: Array, along: Array) -> Array:
    low, high = ends
    gaps = high - low
    edges: Array = np.where(along < 0.5, low + gaps * along, high - gaps * (1 - along))
    return edges


def pooled(points: Points, shares: Array, edges: Array | None) -> Array:
    """Return `sum_pools` of the bins between `edges`, or of the isotonic bins, lowest first."""
    positive, negative = (steps.astype(np.float64, copy=False) for steps in steps_of(points))
    if edges is None:
        ends = isotonic_ends(positive, negative, np.array([0, len(shares)]))
    else:
        lower = np.searchsorted(shares[::-1], edges[::-1], side="right")
        ends = len(shares) - np.append(lower, 0).astype(np.int64)
    return sum_pools(shares, positive, negative, ends)[:, ::-1]


def curve_of(sums: Array, dtype: Any = np.int64) -> Calibration:
    positives, negatives, predicted = sums[:3, sums[0] + sums[1] > 0]
    rows = positives + negatives
    return Calibration(np.minimum(predicted / rows, 1), positives / rows, rows.astype(dtype))


def shares_of(points: Points, highs: Array | None, logits: bool = False) -> Array:
    lows = points.thresholds
    if logits:
        lows = sigmoid(lows.astype(np.float64))
        highs = None if highs is None else sigmoid(highs.astype(np.float64))
    least, most = lows[-1], (lows if highs is None else highs)[0]
    require_probabilities(argument("y_score"), least, most, "apply a sigmoid first")
    shares = lows.astype(np.float64, copy=False)
    if highs is None or np.array_equal(highs, lows):
        return shares
    warn(
        "max_thresholds pooled some scores, so each counts as the middle of its pool.", UserWarning
    )
    middles: Array = (shares + highs.astype(np.float64)) / 2
    return middles


def calibration(points: Points, shares: Array, n_bins: Any, strategy: Strategy) -> Calibration:
    check_choice("strategy", strategy, ("uniform", "quantile", "isotonic"))
    bins, dtype = read_bins("n_bins", n_bins), points.tp.dtype
    if strategy == "uniform":
        return curve_of(pooled(points, shares, uniform_edges(bins)), dtype)
    if strategy == "quantile":
        return curve_of(pooled(points, shares, quantile_edges(points, shares, bins)), dtype)
    sums = pooled(points, shares, None)
    curve, (positives, negatives, _, saved) = curve_of(sums, dtype), map(math.fsum, sums)
    total = positives + negatives
    spread = curve.rows / total * (curve.observed - positives / total) ** 2
    parts = max(saved, 0) / total, math.fsum(spread), positives / total * (negatives / total)
    return Calibration(curve.predicted, curve.observed, curve.rows, *parts)
