"""The metrics of ranked lists: a value for each list, which is NaN if no row of it is relevant."""

import math

import numpy as np

from tpfp._counts.summaries import Ranking
from tpfp._kernels.lists import discounted_sums, first_hits
from tpfp._runtime.arrays import Array

NOTHING_RELEVANT = "no row is relevant"


def dcg(starts: Array, scores: Array, gains: Array, k: int | None) -> Array:
    return discounted_sums(starts, scores, gains, 1 / np.log2(_places(starts, k) + 1))


def ndcg(lists: Ranking, k: int | None = None) -> Array:
    found = dcg(lists.starts, lists.scores, lists.grades, k)
    shares: Array = np.minimum(found / dcg(lists.ideal_starts, lists.ideal, lists.ideal, k), 1)
    return shares


def ndcg_exp(lists: Ranking, k: int) -> Array:
    highest = np.append(lists.ideal, 0)[lists.ideal_starts[:-1]]

    def gains(starts: Array, grades: Array) -> Array:
        """Return 2^grade - 1, in units of the list's 2^highest so that nothing overflows."""
        scaled: Array = np.exp2(grades - highest.repeat(np.diff(starts)))
        scaled *= -np.expm1(-math.log(2) * grades)
        return scaled

    grades, ideal = gains(lists.starts, lists.grades), gains(lists.ideal_starts, lists.ideal)
    return ndcg(lists._replace(grades=grades, ideal=ideal), k)


def reciprocal_rank(lists: Ranking) -> Array:
    discounts = 1 / _places(lists.starts, None)
    return _if_relevant(lists, first_hits(lists.starts, lists.scores, lists.grades > 0, discounts))


def hit(lists: Ranking, k: int) -> Array:
    within = np.ones_like(_places(lists.starts, k))
    return _if_relevant(lists, first_hits(lists.starts, lists.scores, lists.grades > 0, within))


def precision(lists: Ranking, k: int) -> Array:
    return _if_relevant(lists, np.minimum(_found(lists, k) / float(k), 1))


def recall(lists: Ranking, k: int) -> Array:
    shares: Array = np.minimum(_found(lists, k) / lists.relevant, 1)
    return shares


def _found(lists: Ranking, k: int) -> Array:
    within = np.ones_like(_places(lists.starts, k))
    return discounted_sums(lists.starts, lists.scores, lists.grades > 0, within)


def _places(starts: Array, k: int | None) -> Array:
    """Return 1, 2, ... up to the cut-off, or to the end of the longest list."""
    longest = int(np.diff(starts).max())
    return np.arange(1.0, min(longest, k or longest) + 1)


def _if_relevant(lists: Ranking, values: Array) -> Array:
    return np.where(lists.relevant > 0, values, np.nan)
