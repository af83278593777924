"""The metrics of ranked lists: a value for each list, which is NaN if no row of it is relevant."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from tpfp._inputs.options import read_count
from tpfp._kernels.labels import sum_by
from tpfp._kernels.lists import discounted_sums, first_hits
from tpfp._kernels.sums import running_total
from tpfp._runtime.arrays import Array
from tpfp._summaries import Lists, Ranking
from tpfp._summaries.positions import Positions
from tpfp._table.metric import HIGHER, SHARE, SINGLE_LABEL, Entry


def dcg(starts: Array, scores: Array, gains: Array, k: int | None) -> Array:
    discounts = _places(starts, k)
    discounts += 1  # in place, as a list can have millions of rows
    np.divide(1, np.log2(discounts, out=discounts), out=discounts)
    return discounted_sums(starts, scores, gains, discounts)


def _ndcg(lists: Ranking, k: int | None = None) -> Array:
    found = dcg(lists.starts, lists.scores, lists.grades, k)
    shares: Array = np.minimum(found / dcg(lists.ideal_starts, lists.ideal, lists.ideal, k), 1)
    return shares


def _ndcg_exp(lists: Ranking, k: int) -> Array:
    highest = np.append(lists.ideal, 0)[lists.ideal_starts[:-1]]

    def gains(starts: Array, grades: Array) -> Array:
        """Return 2^grade - 1, in units of the list's 2^highest so that nothing overflows."""
        scaled: Array = np.exp2(grades - highest.repeat(np.diff(starts)))
        scaled *= -np.expm1(-math.log(2) * grades)
        return scaled

    grades, ideal = gains(lists.starts, lists.grades), gains(lists.ideal_starts, lists.ideal)
    return _ndcg(lists._replace(grades=grades, ideal=ideal), k)


def _reciprocal_rank(lists: Ranking, k: int | None = None) -> Array:
    discounts = 1 / _places(lists.starts, k)
    return _if_relevant(lists, first_hits(lists.starts, lists.scores, lists.grades > 0, discounts))


def _average_precision(lists: Ranking, k: int) -> Array:
    """Add up, for each place, the chance that its row is relevant times the precision if it is."""
    starts, scores = lists.starts, lists.scores
    lengths = np.minimum(np.diff(starts), min(k, len(scores)))
    owners = np.arange(len(lengths), dtype=np.int64).repeat(lengths)
    places = np.arange(len(owners)) - running_total(lengths)[owners]
    rows = starts[owners] + places
    is_edge = np.ones(len(scores) + 1, np.bool_)
    is_edge[1:-1] = scores[1:] != scores[:-1]
    is_edge[starts] = True
    edges = np.flatnonzero(is_edge)
    ties = edges.searchsorted(rows, "right")
    first = edges[ties - 1]  # of each row's tie
    size = edges[ties] - first
    hits = running_total((lists.grades > 0).astype(np.int64))
    tied_hits = hits[first + size] - hits[first]
    earlier = hits[first] - hits[starts[owners]]
    so_far = earlier + 1 + (rows - first) * (tied_hits - 1) / np.maximum(size - 1, 1)
    total = sum_by(owners, tied_hits / size * so_far / (places + 1), len(lengths))
    shares: Array = np.minimum(total / lists.relevant, 1)
    return shares


def _hit(lists: Ranking, k: int) -> Array:
    within = np.ones_like(_places(lists.starts, k))
    return _if_relevant(lists, first_hits(lists.starts, lists.scores, lists.grades > 0, within))


def _precision(lists: Ranking, k: int) -> Array:
    return _if_relevant(lists, np.minimum(_found(lists, k) / float(k), 1))


def _recall(lists: Ranking, k: int) -> Array:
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


# What each place is worth to a list with a single relevant item.


def _logarithmic(places: Array, _: int | None) -> Array:
    return np.asarray(1 / np.log2(places + 1))


def _reciprocal(places: Array, _: int | None) -> Array:
    return 1 / places


def _whole(places: Array, _: int | None) -> Array:
    return np.ones_like(places)


def _share(places: Array, k: int) -> Array:
    return np.full_like(places, 1 / k)


def _of_true_items(positions: Positions, worth: Callable[..., Array], k: int | None) -> Array:
    """Return each group's mean worth of the true item's place, or of the places of its tie."""
    groups, codes, ahead, tied, rows = positions
    deepest = int((ahead + tied).max())
    deepest = min(deepest, k or deepest)
    worths = np.append(worth(np.arange(1.0, deepest + 1), k), 0)
    totals = running_total(worths)
    first, last = np.minimum([ahead, ahead + tied], deepest)
    shared = (totals[last] - totals[first]) / np.maximum(tied, 1)
    values = np.where(tied == 1, worths[first], shared)
    means = sum_by(codes, values * rows, groups) / sum_by(codes, rows, groups)
    return np.asarray(np.minimum(means, 1))


def _of_list(
    name: str, of_ranking: Callable[..., Array], worth: Callable[..., Array], about: str
) -> Entry:
    def function(summary: Ranking | Positions, k: int | None = None) -> Array:
        if isinstance(summary, Positions):
            return _of_true_items(summary, worth, k)
        return of_ranking(summary, k)

    entry = Entry(name, Lists(), function, HIGHER, SHARE, about, "no row is relevant")
    number = partial(read_count, least=1) if "@" in name else None
    return entry._replace(number=number, forms=SINGLE_LABEL)


ENTRIES = [
    _of_list(
        "ndcg", _ndcg, _logarithmic, "A list's discounted relevance, over that of its best order"
    ),
    _of_list("ndcg@10", _ndcg, _logarithmic, "The NDCG of this many top rows"),
    _of_list(
        "ndcg_exp@10",
        _ndcg_exp,
        _logarithmic,
        "The NDCG of this many top rows, with gain 2^rel - 1",
    ),
    _of_list("mrr", _reciprocal_rank, _reciprocal, "One over the rank of the first relevant row"),
    _of_list(
        "mrr@10",
        _reciprocal_rank,
        _reciprocal,
        "The reciprocal rank within this many top rows, or 0",
    ),
    _of_list(
        "average_precision@10",
        _average_precision,
        _reciprocal,
        "The precisions at the relevant rows in this many top places, over all relevant rows",
    ),
    _of_list(
        "precision@10", _precision, _share, "The share of this many top places that is relevant"
    ),
    _of_list(
        "recall@10", _recall, _whole, "The share of the relevant rows in this many top places"
    ),
    _of_list("hit@10", _hit, _whole, "1 if one of this many top rows is relevant, otherwise 0"),
]
