"""One cause shows in several series. Give it one alert, and list the other losses under it."""

import heapq
import math
from collections.abc import Iterable
from itertools import count

import numpy as np

from tpfp._inference.tracking.losses import Loss
from tpfp._inference.tracking.series import Cells
from tpfp._runtime.arrays import Array

_SLACK = 2.0  # a metric is no mean over its slices, so a cause may move it by more than its share
_UNEXPLAINED = 3.0  # standard errors of a loss that the known causes must leave, for a new one
_WIDESPREAD = 2.0  # the same of the other slices' loss, for a slice's alert to be that of all rows


class Causes:
    """Arrays are `[series, period]`, and the series are numbered by metric and then by slice."""

    def __init__(self, values: Array, sizes: Array, bars: Array, cells: Cells) -> None:
        self.values = np.where(sizes > 0, values, 0)
        self.sizes = sizes
        self.bars = bars
        self.cells = cells
        self.keys = [key for key, _ in cells.slices()]
        self.alerts: list[list[Loss]] = []  # each starts with the loss that raised it
        self._shares: dict[tuple[int, int], Array] = {}

    def gather(self, losses: Iterable[Loss]) -> list[list[Loss]]:
        """Take the losses as they were noticed, and the clearest of a period first."""
        order = count()
        queue = [(loss.noticed, -loss.strength, next(order), loss) for loss in losses]
        heapq.heapify(queue)
        while queue:
            loss = heapq.heappop(queue)[-1]
            if (alert := self._cause_of(loss)) is None:
                self.alerts.append(alert := [self._widened(loss)])
            if loss is not alert[0]:
                alert.append(loss)
                if rest := self._outlasting(loss, alert[0]):
                    heapq.heappush(queue, (rest.noticed, -rest.strength, next(order), rest))
        return self.alerts

    def _cause_of(self, loss: Loss) -> list[Loss] | None:
        """Return the alert that explains most of a loss, if all together explain enough."""
        gap, scale = self._gap(loss.series, loss, loss.since)
        metric, place = divmod(loss.series, len(self.keys))
        parts = []
        for alert in self.alerts:
            cause = alert[0]
            if cause.until is not None and cause.until <= loss.since:
                continue
            where = cause.series % len(self.keys)
            then, then_scale = self._gap(loss.series, loss, cause.since)
            # In the cause's own slice, only the date can tell another cause from it.
            if where == place and not then / then_scale / (gap / scale) > 0.5:
                continue
            own = self._gap(metric * len(self.keys) + where, loss, loss.since)[0]
            part = self._share(cause, place, metric) * own / gap
            if part > 0:
                parts.append((part, alert))
        unexplained = abs(gap) * (1 - _SLACK * sum(part for part, _ in parts))
        if not parts or unexplained > min(_UNEXPLAINED * loss.std_error, 0.8 * abs(gap)):
            return None
        return max(parts, key=lambda pair: pair[0])[1]

    def _widened(self, loss: Loss) -> Loss:
        """Move a slice's loss to all rows, if the key's other slices have much of it too."""
        metric, place = divmod(loss.series, len(self.keys))
        overall = metric * len(self.keys)
        known = {alert[0].series % len(self.keys) for alert in self.alerts if _lasts(alert, loss)}
        others = [
            self._gap(overall + other, loss, loss.since)
            for other, key in enumerate(self.keys)
            if key == self.keys[place] and other != place and other not in known
        ]
        if 0 in known or not (others := [pair for pair in others if not math.isnan(pair[0])]):
            return loss
        gap, scale = self._gap(loss.series, loss, loss.since)
        gaps, scales = np.array(others).T
        rest = np.average(gaps, weights=scales**-2) * np.sign(gap)
        error = loss.std_error * min(1, np.sum(scales**-2) ** -0.5 / scale)
        before = self._mean(overall, loss.reference)[0]
        after = self._mean(overall, np.arange(loss.since, loss.noticed + 1))[0]
        if rest > max(_WIDESPREAD * error, abs(gap) / 3) and (after - before) * gap > 0:
            return loss._replace(series=overall, before=before, after=after)
        return loss

    def _outlasting(self, loss: Loss, cause: Loss) -> Loss | None:
        """Return what is left of a loss after its cause was repaired, once that is clear."""
        if cause.until is None or cause.ended is None:
            return None
        scale = self._gap(loss.series, loss, loss.since)[1]
        since = max(cause.until, loss.since)
        stop = self.sizes.shape[1] if loss.ended is None else loss.ended
        before, size = self._mean(loss.series, loss.reference)
        sizes = np.cumsum(self.sizes[loss.series, since:stop])
        after = np.cumsum((self.values[loss.series] * self.sizes[loss.series])[since:stop]) / sizes
        errors = loss.std_error * np.sqrt(1 / size + 1 / sizes) / scale
        left = (after - before) * np.sign(loss.after - loss.before) - loss.allowed
        clear = left / errors > self.bars[loss.series, since:stop]
        clear[: max(cause.ended, loss.noticed + 1) - since] = False
        if not clear.any():
            return None
        at = int(clear.argmax())
        return loss._replace(since=since, noticed=since + at, after=after[at], std_error=errors[at])

    def _gap(self, series: int, loss: Loss, split: int) -> tuple[float, float]:
        """Return a series' change at a split of the loss's periods, and the scale of its error."""
        periods = np.append(loss.reference, np.arange(loss.since, loss.noticed + 1))
        before, early = self._mean(series, periods[periods < split])
        after, late = self._mean(series, periods[periods >= split])
        return after - before, np.sqrt(1 / early + 1 / late)

    def _mean(self, series: int, periods: Array) -> tuple[float, float]:
        sizes = self.sizes[series, periods]
        return self.values[series, periods] @ sizes / sizes.sum(), sizes.sum()

    def _share(self, cause: Loss, place: int, metric: int) -> float:
        """Return how much of a slice lay in the cause's slice when that was noticed."""
        where = cause.series % len(self.keys)
        if where in (0, place):
            return 1.0
        if (known := (where, cause.noticed)) not in self._shares:
            key = self.keys[where]
            assert key is not None
            inside = self.cells.keys[key].codes == where - self.keys.index(key)
            rows, shared = (self.cells.rows(flags) for flags in (None, inside))
            past = np.s_[:, : cause.noticed + 1]
            self._shares[known] = shared[past].sum(axis=1) / rows[past].sum(axis=1)
        shares = self._shares[known]
        sizes = self.sizes[metric * len(self.keys) + np.array([where, 0]), : cause.noticed + 1]
        density = sizes[0].sum() / sizes[1].sum() / shares[0]  # it may hold most of the positives
        return float(np.minimum(shares[place] * np.fmax(density, 1), 1))


def _lasts(alert: list[Loss], loss: Loss) -> bool:
    return alert[0].ended is None or alert[0].ended > loss.noticed
