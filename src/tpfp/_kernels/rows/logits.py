"""The sigmoid and the softmax, in forms that keep confident rows apart."""

from typing import NamedTuple

import numpy as np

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

    top: Array  # each row's top class
    behind: Array  # each logit minus the top one
    lead: Array  # of the top logit over the next
    terms: Array  # exp(logit minus the next), but 0 for the top class, in units of `1 / scale`
    rest: Array  # their sum. Integers add alike in any order, so permuted rows tie exactly
    scale: float

    @classmethod
    def of(cls, logits: Array) -> "Softmax":
        behind = np.array(logits, np.float64, order="C").clip(-_HUGE, _HUGE)
        rows, top = np.arange(len(logits)), logits.argmax(axis=1)
        behind -= behind[rows, top][:, None]
        behind[rows, top] = -np.inf
        lead = -behind.max(axis=1)
        scale = 2.0 ** (62 - logits.shape[1].bit_length())
        terms = (np.exp(behind + lead[:, None]) * scale + 0.5).astype(np.int64)
        behind[rows, top] = 0
        return cls(top, behind, lead, terms, terms.sum(axis=1), scale)

    def _odds_against_top(self) -> Array:
        odds: Array = self.rest / self.scale * np.exp(-self.lead)
        return odds

    def confidence(self) -> Array:
        """Return the top class's probability."""
        shares: Array = 1 / (1 + self._odds_against_top())
        return shares

    def probabilities(self) -> Array:
        shares: Array = np.exp(self.behind) * self.confidence()[:, None]
        return shares

    def losses(self, truth: Array) -> Array:
        missed_by = -self.behind[np.arange(len(truth)), truth]
        missed_by[missed_by > _HUGE / 2] = np.inf
        losses: Array = missed_by + np.log1p(self._odds_against_top())
        return losses

    def log_odds(self) -> Array:
        """Return log(p / (1 - p)) for each class, which ranks as p does and never saturates."""
        others = (self.rest[:, None] - self.terms) * (np.exp(-self.lead) / self.scale)[:, None]
        odds: Array = self.behind - np.log1p(others)
        beyond_next = (self.rest - int(self.scale)) / self.scale
        odds[np.arange(len(odds)), self.top] = self.lead - np.log1p(beyond_next)
        return odds
