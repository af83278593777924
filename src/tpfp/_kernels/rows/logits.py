"""The sigmoid and the softmax, in forms that keep confident rows apart."""

from typing import NamedTuple

import numpy as np

from tpfp._kernels.rows.standings import Standings, scan
from tpfp._runtime.arrays import Array

_HUGE = 1e300  # stands in for infinity, whose differences would be NaN


def sigmoid(logits: Array) -> Array:
    with np.errstate(over="ignore"):
        shares: Array = 1 / (1 + np.exp(np.negative(logits, dtype=np.float64)))
    return shares


def sigmoid_losses(positive: Array, logits: Array) -> Array:
    """Return minus the log of the true side's probability."""
    against = logits * (1.0 - 2.0 * positive)
    losses: Array = np.maximum(against, 0) + np.log1p(np.exp(-np.abs(against)))
    return losses


class Softmax(NamedTuple):
    """A block of rows, each taken relative to its top class, so that nothing rounds to 1."""

    behind: Array  # by how much the top logit exceeds the true class's
    lead: Array  # and the runner-up
    rest: Array  # the sum of exp(logit minus the runner-up), over all but the top class
    squares: Array | None = None  # the sum of those terms' squares

    def confidence(self) -> Array:
        """Return the top class's probability."""
        shares: Array = 1 / (1 + self._odds_against_top())
        return shares

    def losses(self) -> Array:
        losses: Array = self.behind + np.log1p(self._odds_against_top())
        return losses

    def squared_errors(self) -> Array:
        """A class that ties with the top one is as good as the top one."""
        top, unit = self.confidence(), np.exp(-self.lead)
        missed = 1 + top * (top - 2 * np.exp(-self.behind))
        own = np.where(self.behind > 0, missed, np.square(top * unit * self.rest))
        errors: Array = own + np.square(top * unit) * self.squares
        return errors

    def _odds_against_top(self) -> Array:
        odds: Array = self.rest * np.exp(-self.lead)
        return odds


def log_odds(logits: Array) -> Array:
    """Return log(p / (1 - p)) for a block's classes, which ranks as p does and never saturates.

    It is in float64 whatever the logits are, or rounding would swap neighbouring rows.
    """
    odds = np.array(logits, np.float64, order="C").clip(-_HUGE, _HUGE)
    found = Standings.blank(np.empty(len(odds), np.int64), None, 3)
    scan(odds, np.zeros(len(odds), np.int64), found)
    tops, softmax = (np.arange(len(odds)), found.top), Softmax(*found.softmax)
    odds -= odds[tops][:, None]
    odds[tops] = -np.inf
    others = np.exp(odds)
    np.subtract(softmax._odds_against_top()[:, None], others, out=others)
    odds -= np.log1p(others, out=others)
    odds[tops] = softmax.lead - np.log1p(softmax.rest - 1)
    return odds
