"""Sequential tests for a change in the level of a series of estimates.

A period's value is its level, plus its sampling error, plus a random effect of the period itself
(DerSimonian and Laird, 1986). Each *look* tries every split of the periods so far into a before and
an after, which is the change-point model of Hawkins, Qiu and Kang (2003).
"""

import math
from typing import NamedTuple

import numpy as np

from tpfp._runtime.arrays import Array
from tpfp._runtime.jit import helper, kernel

MEMORY = 1000  # periods that a look reaches back, so that time grows only with their number
FEWEST_PERIODS = 4
FEWEST_UNITS = 10  # on each side of a split
_SKEW = 0.2  # one period is far from normal, so its variance counts this much more
_TAILS = 1.75  # and its own effect more still, as that may have heavy tails
_MOST_PERSISTENCE = 0.9
_BLIND = 15  # periods, which can hide nearly any correlation
_SHORT_SERIES = 13  # periods
_MOST_UNDETECTED = 0.2  # the share of its variance that may be the periods' own, yet not show
_LARGEST_STEP = 3.0  # standard deviations; a larger one is a change, and not noise
_TINY = 1e-24  # a variance that only rounding explains


class Estimates(NamedTuple):
    """An entry for each period. Sizes are positive; a variance is NaN where it is unknown."""

    values: Array
    variances: Array  # of the sampling error
    sizes: Array

    def take(self, periods: Array | slice) -> "Estimates":
        return Estimates(self.values[periods], self.variances[periods], self.sizes[periods])


class Noise(NamedTuple):
    unit: float  # the sampling variance of a period of size 1
    between: float  # the variance of the periods' own effects


class Change(NamedTuple):
    """`look` and `split` count periods; `split` is the first one of the new level."""

    look: int
    split: int
    before: float
    after: float
    t: float
    std_error: float
    unit: float
    between: float


def first_change(
    series: Estimates, bars: Array, first: int, margin: float, share: float, bias: float
) -> Change | None:
    """Return the first look whose t passes its bar, with a split from `first` on.

    A change counts as far as it exceeds `margin` plus a `share` of the level before it. A value
    may be off by `bias` times its standard error on average, which matters when sizes change.
    """
    sums = np.zeros((min(len(bars), MEMORY) + 1, 5))
    found = Change(*_first_change(series, bars, first, margin, share, bias, sums))
    return None if found.look < 0 else found


def first_return(
    series: Estimates, first: int, level: float, allowed: float, bar: float, noise: Noise
) -> tuple[int, int] | None:
    """The series has left `level` downward. Return the look and the split at which it is back."""
    sums = np.zeros((min(len(series.values), MEMORY) + 1, 5))
    look, split = _first_return(series, first, level, allowed, bar, noise, sums)
    return None if look < 0 else (look, split)


@helper
def _accumulate(series: Estimates, start: int, stop: int, noise: Noise, sums: Array) -> None:
    """`sums[k]` adds up the first k periods: weights, values, excess variance, sizes, errors."""
    for at in range(start, stop):
        pooled = noise.unit / series.sizes[at]
        weight = 1 / (pooled + noise.between + _TINY)
        own = series.variances[at]
        row = at - start
        sums[row + 1, 0] = sums[row, 0] + weight
        sums[row + 1, 1] = sums[row, 1] + weight * (series.values[at] - series.values[start])
        sums[row + 1, 2] = sums[row, 2] + (weight * weight * (own - pooled) if own >= 0 else 0.0)
        sums[row + 1, 3] = sums[row, 3] + series.sizes[at]
        sums[row + 1, 4] = sums[row, 4] + weight * math.sqrt(pooled)


@helper
def _side(sums: Array, start: int, stop: int) -> tuple[float, float, float, float]:
    """Return a stretch's mean, its variance, what its own rows add to that, and a period's error.

    One costly row moves a mean and its variance together, so that it cannot look like a change.
    """
    inverse = 1 / (sums[stop, 0] - sums[start, 0])
    mean = (sums[stop, 1] - sums[start, 1]) * inverse
    excess = max(sums[stop, 2] - sums[start, 2], 0.0) * inverse * inverse
    return mean, inverse, excess, (sums[stop, 4] - sums[start, 4]) * inverse


@helper
def _is_testable(sums: Array, split: int, count: int) -> bool:
    fewest = min(sums[split, 3], sums[count, 3] - sums[split, 3])
    return bool(fewest >= FEWEST_UNITS and sums[count, 0] > sums[split, 0])


@helper
def _unit_variance(series: Estimates, start: int, stop: int) -> float:
    total = 0.0
    size = 0.0
    for at in range(start, stop):
        if series.variances[at] >= 0:
            total += series.variances[at] * series.sizes[at] * series.sizes[at]
            size += series.sizes[at]
    return total / size if size > 0 else 0.0


@helper
def _residuals(
    series: Estimates, start: int, split: int, count: int, sums: Array
) -> tuple[float, float]:
    """Return the weighted squares around both levels, and their correlation with the one before."""
    before = _side(sums, 0, split)[0]
    after = _side(sums, split, count)[0]
    squares = 0.0
    products = 0.0
    previous = 0.0
    for row in range(count):
        gap = series.values[start + row] - series.values[start] - (before if row < split else after)
        residual = gap * math.sqrt(sums[row + 1, 0] - sums[row, 0])
        squares += residual * residual
        products += residual * previous
        previous = residual
    return squares, products / squares if squares > 0 else 0.0


@helper
def _effects(between: float, sampling: float, count: int) -> float:
    """Return the share of the variance that surely is the periods' own."""
    return max(1 - (1 + 2 / math.sqrt(count)) * sampling / (between + sampling + _TINY), 0.0)


@helper
def _persistence(effects: float, correlation: float, count: int) -> tuple[float, float]:
    """Return the share of the variance that carries over, and its correlation between periods.

    Residuals understate a correlation (Marriott and Pope, 1954), and a few hardly show it. So it is
    taken at the high end of what they allow. Its low end is evidence of effects too.
    """
    error = 1 / math.sqrt(count)
    effects = min(max(effects, (correlation + 2 / count - error) / _MOST_PERSISTENCE), 1.0)
    seen = max(correlation, 0.0)
    most = correlation + (2 + 4 * seen) / count + error * (1 + 2 * seen) + (_BLIND / count) ** 2
    return effects, min(max(most, 0.0) / (effects + _TINY), _MOST_PERSISTENCE)


@helper
def _inflation(periods: int, effects: float, persistence: float) -> float:
    """Return how much more the mean of periods varies if their effects are autoregressive."""
    reach = 1 / (1 - persistence)
    return 1 + 2 * effects * persistence * reach * (periods - 1) / (periods - 1 + reach)


@kernel
def _first_change(
    series: Estimates,
    bars: Array,
    first: int,
    margin: float,
    share: float,
    bias: float,
    sums: Array,
) -> tuple[int, int, float, float, float, float, float, float]:
    """Return the fields of a `Change`, whose look is -1 if there is none. `sums[0]` stays 0.

    A look reads no later period. The spread is that of the residuals (Hartung and Knapp, 2001),
    but never less than sampling alone gives.
    """
    between = 0.0
    for look in range(max(first, FEWEST_PERIODS - 1), len(bars)):
        start = max(0, look + 1 - MEMORY)
        count = look + 1 - start
        origin = series.values[start]
        unit = _unit_variance(series, start, look + 1)
        _accumulate(series, start, look + 1, Noise(unit, between), sums)
        best = -1
        most = -math.inf
        for split in range(max(first - start, 1), count):
            if _is_testable(sums, split, count):
                before, early, early_excess, _ = _side(sums, 0, split)
                after, late, late_excess, _ = _side(sums, split, count)
                gap = abs(after - before) - margin - share * abs(origin + before)
                score = gap * abs(gap) / (early + late + early_excess + late_excess)
                if score > most:
                    best = split
                    most = score
        if best < 0:
            continue

        before, early, early_excess, early_error = _side(sums, 0, best)
        after, late, late_excess, late_error = _side(sums, best, count)
        squares, correlation = _residuals(series, start, best, count, sums)
        dispersion = squares / (count - 2)
        estimated = max(between + (squares - (count - 2)) / sums[count, 0], 0.0)
        sampling = unit * count / sums[count, 3]
        effects = _effects(estimated, sampling, count)
        # In a short series, a run of periods can hide effects that carry over. One period cannot.
        least = min((_SHORT_SERIES / count) ** 4, _MOST_UNDETECTED) if count - best > 1 else 0.0
        carried, persistence = _persistence(max(effects, least), correlation, count)
        variance = 0.0
        for periods, size, plain, excess in (
            (best, sums[best, 3], early, early_excess),
            (count - best, sums[count, 3] - sums[best, 3], late, late_excess),
        ):
            spread = plain * dispersion * _inflation(periods, carried, persistence)
            tails = (_SKEW + effects * (_TAILS + _TAILS / periods)) / periods
            variance += (max(spread, unit / size) + excess) * (1 + tails)
        std_error = math.sqrt(variance + _TINY)
        gap = abs(after - before) - margin - share * abs(origin + before)
        t = (gap - bias * abs(late_error - early_error)) / std_error
        if t > bars[look]:
            return (
                look,
                start + best,
                origin + before,
                origin + after,
                t,
                std_error,
                unit,
                estimated,
            )
        between = estimated
    return -1, 0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0


@helper
def _squared_step(series: Estimates, at: int, noise: Noise) -> float:
    """Return that from the period before, over what the noise makes it on average."""
    sampling = noise.unit / series.sizes[at] + noise.unit / series.sizes[at - 1]
    step = series.values[at] - series.values[at - 1]
    return float(step * step / (sampling + 2 * noise.between + _TINY))


@kernel
def _first_return(
    series: Estimates,
    first: int,
    level: float,
    allowed: float,
    bar: float,
    noise: Noise,
    sums: Array,
) -> tuple[int, int]:
    """Return the look and the split, from `first` on; -1 if there is none. `sums[0]` stays 0.

    The periods after the split must be clearly above those before it, and back at `level` but for
    what is `allowed` and what noise explains. A loss that was itself barely clear could never be
    clearly undone, so the bar is lower for it. A failing model may vary more than it did, which the
    steps between its periods show.
    """
    for look in range(first, len(series.values)):
        start = max(0, look + 1 - MEMORY)
        count = look + 1 - start
        _accumulate(series, start, look + 1, noise, sums)
        target = level - allowed - series.values[start]
        best = -1
        most = 0.0
        steps = 1.0
        for split in range(1, count):
            if split > 1:
                steps += min(_squared_step(series, start + split - 1, noise), _LARGEST_STEP**2)
            if split < first - start or not _is_testable(sums, split, count):
                continue
            dispersion = max(steps / split, 1.0)
            low, early, early_excess, _ = _side(sums, 0, split)
            back, late, late_excess, _ = _side(sums, split, count)
            early = early * dispersion + early_excess
            late = (late * dispersion + late_excess) * (1 + 1 / (count - split))
            z = (back - low) / math.sqrt(early + late)
            clearness = (target + allowed - low) / math.sqrt(early)
            needed = min(bar, max(0.9 * clearness, bar - 1))
            is_back = target - back < min(1.5 * math.sqrt(late), (target - low) / 3)
            if z > max(needed, most) and is_back:
                best = split
                most = z
        if best >= 0:
            return look, start + best
    return -1, 0
