"""One pass over class scores gives each row's top class, its true class's rank, and its softmax.

Two kernels give the same bits. One runs along a row of many classes, and one across many rows
whose classes lie in planes. Both return whether they met a NaN, whose row then holds nonsense.
"""

from typing import Any, NamedTuple

import numpy as np

from tpfp._kernels.rows.columns import transposed
from tpfp._kernels.rows.exponentials import on_grid, step_for, sum_less_one, term_of
from tpfp._kernels.rows.halves import widened
from tpfp._runtime.arrays import Array, for_kernel
from tpfp._runtime.jit import helper, kernel

_TILE = 8192  # rows whose running values stay in cache; fewer would cut prefetching short
_LONG_ROW = 64  # a shorter one is read up to four times as fast after transposing


class Standings(NamedTuple):
    """What the pass writes for each row. Of equal scores, the first class is ahead."""

    top: Array  # may be empty if only `rank` is wanted
    rank: Array  # the number of classes ahead of the true one; empty if it is not wanted
    softmax: Array  # a row for each of `Softmax`'s sums and gaps: none, all but the last, or all

    @classmethod
    def blank(cls, top: Array, rank: Array | None, fields: int) -> "Standings":
        return cls(top, top[:0] if rank is None else rank, np.empty((fields, len(top))))


def scan(matrix: Array, truth: Array, found: Standings) -> bool:
    """Fill in the standings of a block that has a column per class, in any dtype and layout."""
    if matrix.dtype.char not in "fdeV":
        met_nan = scan(floats := matrix.astype(np.float64), truth, found)
        if matrix.dtype.kind in "biu" and np.abs(floats).max() < 2.0**53:
            return met_nan
        places = np.unique(matrix, return_inverse=True)[1].reshape(matrix.shape)  # as none rounds
        return scan(places, truth, found._replace(softmax=found.softmax[:0]))
    if matrix.strides[0] == matrix.itemsize and len(matrix) >= _LONG_ROW:
        return across_planes(_computable(matrix.T), 0, truth, found)
    matrix = _computable(matrix)
    if not len(found.top):
        return _ranks_along_rows(matrix, truth, found.rank)
    if matrix.shape[1] < _LONG_ROW:
        return across_planes(transposed(matrix), 0, truth, found)
    terms = np.empty(matrix.shape[1], matrix.dtype)
    return _along_rows(matrix, truth, step_for(len(terms)), found, terms)


def across_planes(planes: Array, first: int, truth: Array, found: Standings) -> bool:
    """Read the rows from `first` on, which are the columns of `planes`."""
    tile = min(len(truth), _TILE)
    running, sums = np.empty((5, tile), planes.dtype), np.empty((2, tile), np.int64)
    return _across_planes(planes, first, truth, step_for(len(planes)), found, running, sums)


def _computable(block: Array) -> Array:
    return widened(block) if block.itemsize == 2 else for_kernel(block)


@helper
def _gap(high: Any, low: Any) -> Any:
    return np.float64(high) - np.float64(low) if high > low else 0.0


@helper
def _ordered(bits: Any) -> Any:
    """Turn a float's bits into an integer that sorts as it does, or back."""
    top = np.iinfo(type(bits))
    return type(bits)(bits ^ ((bits >> (top.bits - 1)) & top.max))


@helper
def _key(score: Any) -> Any:
    """Only integers have a maximum that vectorises. Adding 0 makes -0.0 equal to 0.0."""
    if isinstance(score, np.float32):
        return _ordered(np.float32(score + np.float32(0)).view(np.int32))
    return _ordered(np.float64(score + 0.0).view(np.int64))


@helper
def _score(key: Any) -> Any:
    if isinstance(key, np.int32):
        return np.int32(_ordered(key)).view(np.float32)
    return np.int64(_ordered(key)).view(np.float64)


@helper
def _two_best(row: Array) -> tuple[Any, Any, bool]:
    """Return the top class, the best score of the others, and whether there is a NaN."""
    least = best = second = _key(row.dtype.type(-np.inf))
    has_nan = False
    for j in range(len(row)):
        best = max(best, _key(row[j]))
        has_nan |= row[j] != row[j]
    top, ties = np.uint32(len(row) - 1), np.int32(0)
    for j in range(len(row)):
        is_best = _key(row[j]) == best
        top = min(top, np.uint32(np.uint32(j) | np.uint32(np.int32(is_best) - 1)))
        ties = np.int32(ties + is_best)
        second = max(second, least if is_best else _key(row[j]))
    return top, _score(best if ties > 1 else second), has_nan


@helper
def _is_ahead(score: Any, own: Any, earlier: Any) -> Any:
    return (score > own) | ((score == own) & earlier)


@helper
def _rank_in(row: Array, true: Any) -> Any:
    ahead, own = np.int32(0), row[true]
    for j in range(len(row)):
        ahead = np.int32(ahead + _is_ahead(row[j], own, np.int32(j) < np.int32(true)))
    return ahead


@kernel
def _ranks_along_rows(matrix: Array, truth: Array, ranks: Array) -> bool:
    met_nan = False
    for score in matrix.flat:
        met_nan |= score != score
    for i in range(len(matrix)):
        ranks[i] = _rank_in(matrix[i], truth[i])
    return met_nan


@kernel
def _along_rows(matrix: Array, truth: Array, step: float, found: Standings, terms: Array) -> bool:
    softmax, met_nan = found.softmax, False
    for i in range(len(matrix)):
        row = matrix[i]
        top, second, has_nan = _two_best(row)
        own, met_nan = row[truth[i]], met_nan | has_nan
        found.top[i] = top
        if len(found.rank):
            found.rank[i] = _rank_in(row, truth[i])
        if len(softmax):
            softmax[0, i], softmax[1, i] = _gap(row[top], own), _gap(row[top], second)
            for j in range(len(row)):  # apart from the sums, whose lanes are half as many
                terms[j] = term_of(row[j], second)
        for field in range(2, len(softmax)):
            coarse = fine = 0
            for j in range(len(row)):
                whole, part = on_grid(terms[j] * terms[j] if field > 2 else terms[j], step)
                coarse, fine = coarse + whole, fine + part
            softmax[field, i] = sum_less_one(coarse, fine, step)
    return met_nan


@helper
def _lead(so_far: tuple[Any, Any, Any], score: Any, number: int) -> tuple[Any, Any, Any]:
    """Update the best score, the second best and the top class with one more class."""
    (best, second, top), real = so_far, type(score)
    # Adding 0 keeps these from becoming masked stores, which AMD is slow at.
    top = max(top, real(number) if score > best else real(0)) + real(0)
    return max(best, score), max(second, min(score, best)) + real(0), top


@kernel
def _across_planes(
    planes: Array,
    first: int,
    truth: Array,
    step: float,
    found: Standings,
    running: Array,
    sums: Array,
) -> bool:
    """Class numbers and counts are held as floats, so that every vector has equally many lanes."""
    best, second, counts, own, true = running[0], running[1], running[2], running[3], running[4]
    real, softmax, met_nan = planes.dtype.type, found.softmax, False
    for start in range(0, len(truth), len(best)):
        rows, left = min(len(best), len(truth) - start), first + start
        if len(found.top):
            for i in range(rows):
                best[i], second[i], counts[i] = -np.inf, -np.inf, 0
            odd = len(planes) % 3
            for j in range(odd):
                plane = planes[j, left:]
                for i in range(rows):
                    met_nan |= plane[i] != plane[i]
                    best[i], second[i], counts[i] = _lead(
                        (best[i], second[i], counts[i]), plane[i], j
                    )
            for j in range(odd, len(planes), 3):  # reading several at once keeps memory busier
                a, b, c = planes[j, left:], planes[j + 1, left:], planes[j + 2, left:]
                for i in range(rows):
                    met_nan |= (a[i] != a[i]) | (b[i] != b[i]) | (c[i] != c[i])
                    lead = _lead(_lead((best[i], second[i], counts[i]), a[i], j), b[i], j + 1)
                    best[i], second[i], counts[i] = _lead(lead, c[i], j + 2)
            top = found.top[start:]
            for i in range(rows):
                top[i] = np.int32(counts[i])
        if len(found.rank) or len(softmax):
            for i in range(rows):
                own[i], true[i] = planes[truth[start + i], left + i], truth[start + i]
                counts[i] = 0
        if len(found.rank):
            for j in range(len(planes)):
                plane = planes[j, left:]
                for i in range(rows):
                    met_nan |= plane[i] != plane[i]
                    counts[i] += real(_is_ahead(plane[i], own[i], real(j) < true[i]))
            rank = found.rank[start:]
            for i in range(rows):
                rank[i] = np.int32(counts[i])
        if len(softmax):
            behind, margin = softmax[0, start:], softmax[1, start:]
            for i in range(rows):
                behind[i], margin[i] = _gap(best[i], own[i]), _gap(best[i], second[i])
        for field in range(2, len(softmax)):
            coarse, fine, terms, totals = sums[0], sums[1], counts, softmax[field, start:]
            for i in range(rows):
                coarse[i] = fine[i] = 0
            for j in range(len(planes)):
                plane = planes[j, left:]
                for i in range(rows):
                    terms[i] = term_of(plane[i], second[i])
                for i in range(rows):
                    whole, part = on_grid(terms[i] * terms[i] if field > 2 else terms[i], step)
                    coarse[i], fine[i] = coarse[i] + whole, fine[i] + part
            for i in range(rows):
                totals[i] = sum_less_one(coarse[i], fine[i], step)
    return met_nan
