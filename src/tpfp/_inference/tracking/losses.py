"""The lasting losses of one series, and how clear a change must be to count as one."""

import math
from typing import NamedTuple

import numpy as np

from tpfp._inference.confidence import normal_as_t, t_as_normal
from tpfp._inference.margins import Margin
from tpfp._kernels.changes import MEMORY, Change, Estimates, Noise, first_change, first_return
from tpfp._runtime.arrays import Array

_SPENDING = ((0.1, 8), (0.9, 365))  # shares of the error rate, and the looks that use half of each
_CROSSINGS = 0.15  # see `bars_for`; benchmarks/alerts.py checks it
_RETURN_BAR = 4.2  # a year of looks rarely reaches it by chance
_LASTING_GAIN = 14  # periods after which a gain is the level to keep
_LONGEST_CYCLE = 31
_SUDDEN = 2  # periods within which a loss must show, to be news while another is in force
_GROSS = 2.0  # and by how much it must pass its bar


class Rules(NamedTuple):
    direction: int  # 1 if higher is better, -1 if lower is, and 0 if a change either way is a loss
    margin: Margin
    bias: float  # as for `first_change`


class Loss(NamedTuple):
    """Periods are numbered as in the whole history."""

    series: int
    since: int
    noticed: int
    before: float
    after: float
    std_error: float  # of their difference
    allowed: float  # the margin, in the metric's units
    strength: float  # twice the log likelihood ratio, less what its bar asks
    reference: Array  # the periods of `before`
    until: int | None = None  # the first period that was well again
    ended: int | None = None  # and the one that showed it


def bars_for(error_rates: Array) -> Array:
    """Return the normal score that each look must pass, given `[..., look]` rates for all looks.

    The looks spend the rate so that their sum stays below it, however many follow. The best split
    first passes a score b at a rate proportional to b times its density (Siegmund and Venkatraman,
    1995).
    """
    looks = np.arange(error_rates.shape[-1])
    spent = sum(share * half / ((half + looks) * (half + looks + 1)) for share, half in _SPENDING)
    odds = _CROSSINGS / (math.sqrt(2 * math.pi) * error_rates * spent)
    bars = np.full(odds.shape, 4.0)
    for _ in range(4):
        bars = np.sqrt(2 * np.log(np.maximum(odds * bars, 2)))
    return bars


def find_losses(series: int, estimates: Estimates, bars: Array, rules: Rules) -> list[Loss]:
    """Follow one series. Periods of size 0 are passed over."""
    losses = []
    pending: list[tuple[Array, Loss | None]] = [(np.flatnonzero(estimates.sizes > 0), None)]
    while pending:
        periods, parent = pending.pop()
        own_bars = bars if parent is None else bars + _GROSS
        for loss, lasted in _follow(series, estimates, periods, own_bars, rules):
            if parent is not None and loss.ended is None:
                loss = loss._replace(until=parent.until, ended=parent.ended)
            if parent is None or np.count_nonzero(lasted <= loss.noticed) <= _SUDDEN:
                losses.append(loss)
            pending.append((lasted, loss))  # it may get worse still
    return losses


def _follow(
    series: int, estimates: Estimates, periods: Array, bars: Array, rules: Rules
) -> list[tuple[Loss, Array]]:
    """Return each loss with the periods that it lasted. Those then leave the reference.

    Periods that only repeat a cycle stay in it, and so widen the spread.
    """
    is_share = isinstance(rules.margin, str)
    share = float(str(rules.margin)[:-1]) / 100 if is_share else 0.0
    margin = 0.0 if is_share else float(rules.margin)
    found: list[tuple[Loss, Array]] = []
    episodes: list[tuple[int, float]] = []
    origin = periods[:1].sum()
    first = 0
    while True:
        degrees = np.clip(np.arange(len(periods)) - 1, 1, MEMORY - 2)
        own = estimates.take(periods)
        in_t = normal_as_t(bars[periods], degrees)
        if (change := first_change(own, in_t, first, margin, share, rules.bias)) is None:
            return found
        look, split = change.look, change.split
        allowed = margin + share * abs(change.before)
        back = _return_of(own, change, allowed)
        ended, until = back or (len(periods), len(periods))
        if rules.direction * (change.after - change.before) <= 0:
            z = t_as_normal(np.array(change.t), degrees[look]).item()
            loss = Loss(
                series,
                int(periods[split]),
                int(periods[look]),
                change.before,
                change.after,
                change.std_error,
                allowed,
                z**2 - bars[periods[look]] ** 2,
                periods[max(0, look + 1 - MEMORY) : split],
                *((int(periods[until]), int(periods[ended])) if back else (None, None)),
            )
            found.append((loss, periods[split:ended]))
        elif ended > look + _LASTING_GAIN:
            periods = periods[look + 1 :]  # those that showed the gain may have been lucky
            first = _LASTING_GAIN
            continue
        if back is None:
            return found
        if _recurs(episodes, int(periods[split] - origin), change):
            first = ended
        else:
            periods = np.delete(periods, np.s_[split:until])
            first = split + ended - until


def _recurs(episodes: list[tuple[int, float]], start: int, change: Change) -> bool:
    """Note a change that was undone, and tell whether it is the second turn of a cycle.

    It is if one like it came before, and too early in the series for a still earlier turn to show.
    """
    gap = change.after - change.before
    episodes.append((start, gap))
    return any(
        then <= start - then <= _LONGEST_CYCLE and 0.5 < other / gap < 2
        for then, other in episodes[:-1]
    )


def _return_of(estimates: Estimates, change: Change, allowed: float) -> tuple[int, int] | None:
    """Return the look and the split at which a change is undone."""
    sign = math.copysign(1, change.before - change.after)
    later = estimates.take(np.s_[change.split :])
    later = later._replace(values=sign * later.values)
    first = change.look + 1 - change.split
    noise = Noise(change.unit, change.between)
    back = first_return(later, first, sign * change.before, allowed, _RETURN_BAR, noise)
    return back and (change.split + back[0], change.split + back[1])
