"""One pass over class scores gives each row's argmax, its true class's rank and its logsumexp.

Two kernels give the same bits. One runs along a row of many classes. The other runs across many
rows that are stored as *planes*, one contiguous array per class. Both return whether they saw a
NaN, whose row's results are then meaningless.

The exponentials are added as fixed-point integers, so their order cannot change a bit.
"""

from typing import Any, NamedTuple

import numpy as np

from tpfp._kernels.elementary import exp
from tpfp._kernels.rows.layout import transposed, widened
from tpfp._kernels.sort import float_bits
from tpfp._runtime.arrays import Array, for_kernel
from tpfp._runtime.intrinsics import CACHE_LINE, prefetch
from tpfp._runtime.jit import helper, kernel

_TILE = 512  # rows whose running values stay in the L1 cache
_SEARCH_BLOCK = 2048
_EXP_BLOCK = 256  # a longer burst of prefetches would stall
_LONG_ROW = 64  # a shorter one is read up to four times as fast after transposing


class RowStatistics(NamedTuple):
    """What the pass writes for each row. Of equal scores, the first class is ahead."""

    argmax: Array  # may be empty if only `rank` is wanted
    rank: Array  # the number of classes ahead of the true one; empty if it is not wanted
    softmax: Array  # a row for each field of `Softmax`: none, the first three, or all

    @classmethod
    def allocate(cls, argmax: Array, rank: Array | None, fields: int) -> "RowStatistics":
        return cls(argmax, argmax[:0] if rank is None else rank, np.empty((fields, len(argmax))))


def scan(matrix: Array, truth: Array, out: RowStatistics) -> bool:
    """Fill `out` for a block that has a column per class, in any dtype and layout."""
    if matrix.dtype.char not in "fdeV":
        saw_nan = scan(floats := matrix.astype(np.float64), truth, out)
        if matrix.dtype.kind in "biu" and np.abs(floats).max() < 2.0**53:
            return saw_nan
        # float64 would round these scores, so their ranks stand in for the argmax and the rank.
        ranks = np.unique(matrix, return_inverse=True)[1].reshape(matrix.shape)
        return scan(ranks, truth, out._replace(softmax=out.softmax[:0]))
    if matrix.strides[0] == matrix.itemsize and len(matrix) >= _LONG_ROW:
        return across_planes(_computable(matrix.T), 0, truth, out)
    matrix = _computable(matrix)
    if not len(out.argmax):
        return _ranks_along_rows(matrix, truth, out.rank)
    if matrix.shape[1] < _LONG_ROW:
        return across_planes(transposed(matrix), 0, truth, out)
    terms = np.empty(matrix.shape[1], matrix.dtype)
    return _along_rows(matrix, truth, step_for(len(terms)), out, terms)


def across_planes(planes: Array, first: int, truth: Array, out: RowStatistics) -> bool:
    """Read the rows from `first` on, which are the columns of `planes`."""
    tile = min(len(truth), _TILE)
    running = np.empty((5, tile), planes.dtype)
    sums = np.empty((2, tile), np.int64)
    return _across_planes(planes, first, truth, step_for(len(planes)), out, running, sums)


def _computable(block: Array) -> Array:
    return widened(block) if block.itemsize == 2 else for_kernel(block)


@helper
def _gap(high: Any, low: Any) -> Any:
    return np.float64(high) - np.float64(low) if high > low else 0.0


@helper
def _ordered(bits: Any) -> Any:
    """Turn a float's bits into an integer that sorts as it does, or back."""
    limits = np.iinfo(type(bits))
    return type(bits)(bits ^ ((bits >> (limits.bits - 1)) & limits.max))


@helper
def _key(score: Any) -> Any:
    """Return an integer that sorts as the score does, because only an integer maximum vectorises.

    Adding 0 makes -0.0 equal to 0.0.
    """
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
    first = 0  # of the block with the top class, which alone is read again
    for start in range(0, len(row), _SEARCH_BLOCK):
        block = row[start : start + _SEARCH_BLOCK]
        top = least
        for j in range(len(block)):
            top = max(top, _key(block[j]))
            has_nan |= block[j] != block[j]
        first = start if top > best else first
        best, second = max(best, top), max(second, min(best, top))
    block = row[first : first + _SEARCH_BLOCK]
    argmax = np.uint32(len(block) - 1)
    ties = np.int32(0)
    for j in range(len(block)):
        is_best = _key(block[j]) == best
        argmax = min(argmax, np.uint32(np.uint32(j) | np.uint32(np.int32(is_best) - 1)))
        ties = np.int32(ties + is_best)
        second = max(second, least if is_best else _key(block[j]))
    return first + argmax, _score(best if ties > 1 else second), has_nan


@helper
def _is_ahead(score: Any, true_score: Any, earlier: Any) -> Any:
    return (score > true_score) | ((score == true_score) & earlier)


@helper
def _rank_in(row: Array, true: Any) -> Any:
    ahead = np.int32(0)
    true_score = row[true]
    for j in range(len(row)):
        ahead = np.int32(ahead + _is_ahead(row[j], true_score, np.int32(j) < np.int32(true)))
    return ahead


@kernel
def _ranks_along_rows(matrix: Array, truth: Array, ranks: Array) -> bool:
    """Write only the number of classes ahead of each row's true class."""
    saw_nan = False
    for score in matrix.flat:
        saw_nan |= score != score
    for i in range(len(matrix)):
        ranks[i] = _rank_in(matrix[i], truth[i])
    return saw_nan


@kernel
def _along_rows(matrix: Array, truth: Array, step: float, out: RowStatistics, terms: Array) -> bool:
    """Fill `out` one row at a time, with vectors that run over the classes."""
    softmax = out.softmax
    saw_nan = False
    for i in range(len(matrix)):
        row = matrix[i]
        argmax, second, has_nan = _two_best(row)
        true_score = row[truth[i]]
        saw_nan |= has_nan
        out.argmax[i] = argmax
        if len(out.rank):
            out.rank[i] = _rank_in(row, truth[i])
        if len(softmax):
            softmax[0, i], softmax[1, i] = _gap(row[argmax], true_score), _gap(row[argmax], second)
            for start in range(0, len(row), _EXP_BLOCK):
                block, own = row[start : start + _EXP_BLOCK], terms[start:]
                for j in range(0, len(block), CACHE_LINE // row.itemsize):
                    prefetch(block, len(row) + j)  # the next row arrives during the arithmetic
                for j in range(len(block)):  # fusing the int64 sums would halve the lanes
                    own[j] = exp_term(block[j], second)
        for field in range(2, len(softmax)):
            coarse = fine = 0
            for j in range(len(row)):
                whole, part = to_fixed_point(terms[j] * terms[j] if field > 2 else terms[j], step)
                coarse, fine = coarse + whole, fine + part
            softmax[field, i] = sum_minus_one(coarse, fine, step)
    return saw_nan


@helper
def _update_two_best(so_far: tuple[Any, Any, Any], score: Any, number: int) -> tuple[Any, Any, Any]:
    """Update the best score, the second best and the top class with one more class."""
    best, second, argmax = so_far
    real = type(score)
    # Adding 0 stops LLVM from using masked stores, which are slow on AMD.
    argmax = max(argmax, real(number) if score > best else real(0)) + real(0)
    return max(best, score), max(second, min(score, best)) + real(0), argmax


@kernel
def _across_planes(
    planes: Array,
    first: int,
    truth: Array,
    step: float,
    out: RowStatistics,
    running: Array,
    sums: Array,
) -> bool:
    """Fill `out` a tile of rows at a time, with vectors that run over the rows.

    Class numbers and counts are held as floats, so that every vector has equally many lanes.
    """
    best = running[0]
    second = running[1]
    counts = running[2]
    true_score = running[3]
    true = running[4]
    real = planes.dtype.type
    softmax = out.softmax
    saw_nan = False
    for start in range(0, len(truth), len(best)):
        rows = min(len(best), len(truth) - start)
        left = first + start
        if len(out.argmax):
            for i in range(rows):
                best[i] = -np.inf
                second[i] = -np.inf
                counts[i] = 0
            odd = len(planes) % 3
            for j in range(odd):
                plane = planes[j, left:]
                for i in range(rows):
                    saw_nan |= plane[i] != plane[i]
                    best[i], second[i], counts[i] = _update_two_best(
                        (best[i], second[i], counts[i]), plane[i], j
                    )
            for j in range(odd, len(planes), 3):  # reading several at once keeps memory busier
                a, b, c = planes[j, left:], planes[j + 1, left:], planes[j + 2, left:]
                for i in range(rows, 2 * rows, CACHE_LINE // planes.itemsize):  # the next tile
                    prefetch(a, i)
                    prefetch(b, i)
                    prefetch(c, i)
                for i in range(rows):
                    saw_nan |= (a[i] != a[i]) | (b[i] != b[i]) | (c[i] != c[i])
                    two_best = _update_two_best(
                        _update_two_best((best[i], second[i], counts[i]), a[i], j), b[i], j + 1
                    )
                    best[i], second[i], counts[i] = _update_two_best(two_best, c[i], j + 2)
            argmax = out.argmax[start:]
            for i in range(rows):
                argmax[i] = np.int32(counts[i])
        if len(out.rank) or len(softmax):
            for i in range(rows):
                true_score[i] = planes[truth[start + i], left + i]
                true[i] = truth[start + i]
                counts[i] = 0
        if len(out.rank):
            for j in range(len(planes)):
                plane = planes[j, left:]
                for i in range(rows):
                    saw_nan |= plane[i] != plane[i]
                    counts[i] += real(_is_ahead(plane[i], true_score[i], real(j) < true[i]))
            rank = out.rank[start:]
            for i in range(rows):
                rank[i] = np.int32(counts[i])
        if len(softmax):
            behind, margin = softmax[0, start:], softmax[1, start:]
            for i in range(rows):
                behind[i], margin[i] = _gap(best[i], true_score[i]), _gap(best[i], second[i])
        for field in range(2, len(softmax)):
            coarse = sums[0]
            fine = sums[1]
            terms = counts
            totals = softmax[field, start:]
            for i in range(rows):
                coarse[i] = fine[i] = 0
            for j in range(len(planes)):
                plane = planes[j, left:]
                for i in range(rows):
                    terms[i] = exp_term(plane[i], second[i])
                for i in range(rows):
                    whole, part = to_fixed_point(
                        terms[i] * terms[i] if field > 2 else terms[i], step
                    )
                    coarse[i], fine[i] = coarse[i] + whole, fine[i] + part
            for i in range(rows):
                totals[i] = sum_minus_one(coarse[i], fine[i], step)
    return saw_nan


@helper
def exp_term(logit: Any, shift: Any) -> Any:
    """Return exp(logit - shift), but at most 1."""
    return exp(logit - shift if logit < shift else type(logit)(0))  # never inf - inf


@helper
def to_fixed_point(term: Any, step: float) -> tuple[Any, Any]:
    """Return a term in whole `step`s and, for a float64, its remainder in units of `step`²."""
    big = 1.5 * 2.0**52 * step
    coarse = np.float64(term) + big
    small = big * step
    if isinstance(term, np.float32):
        return float_bits(coarse) - float_bits(big), 0
    fine = (term - (coarse - big)) + small
    return float_bits(coarse) - float_bits(big), float_bits(fine) - float_bits(small)


@helper
def sum_minus_one(coarse: Any, fine: Any, step: float) -> Any:
    """Turn fixed-point sums back into a float, less the top class's term of 1."""
    return (coarse * step - 1) + fine * step * step


def step_for(terms: int) -> float:
    """Return the finest step at which this many terms cannot overflow."""
    return 2.0 ** -min(50, 62 - terms.bit_length())
