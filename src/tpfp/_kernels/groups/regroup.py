"""Bring each group's rows together, positives first, with one counting sort."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tpfp._kernels.forms import Rows
from tpfp._kernels.sort import encoding_of, key_of
from tpfp._runtime import sizes, threads
from tpfp._runtime.arrays import WORDS, Array, for_kernel, index_dtype
from tpfp._runtime.jit import kernel


class Regrouped(NamedTuple):
    """Run `2 * group` has a group's positives and the next its negatives, so no label is kept."""

    scores: Array  # integers that are ordered and tied as the scores were
    weights: Array | None
    starts: Array  # where each run begins; one extra for the end


def regroup(rows: Rows, codes: Array, groups: int) -> Regrouped:
    """Rows keep their order within a run, whatever the number of threads."""
    size, encoding = len(codes), encoding_of(rows.scores.dtype)
    bits = rows.scores.view(encoding.bits)
    # A thread takes one share of the rows and has its own counter for every run.
    shares = threads.blocks(size, -(-size // min(threads.useful_count(size), size // groups or 1)))
    heads = np.zeros((len(shares), 2 * groups), index_dtype(size))
    scores, starts = np.empty(size, encoding.word), np.empty(2 * groups + 1, np.int64)
    weights = None if rows.weights is None else np.empty(size)

    def blocks_of(share: int) -> Iterator[slice]:
        start, stop = shares[share].start, shares[share].stop
        for at in threads.blocks(stop - start, sizes.BLOCK_ROWS):
            yield slice(start + at.start, start + at.stop)

    def count(share: int) -> None:
        for at in blocks_of(share):
            _count(for_kernel(codes[at]), for_kernel(rows.positive[at]), heads[share])

    def move(share: int) -> None:
        for at in blocks_of(share):
            _move(
                for_kernel(codes[at]), for_kernel(rows.positive[at]), for_kernel(bits[at], WORDS),
                None if rows.weights is None else for_kernel(rows.weights[at]),
                encoding.flip, encoding.magnitude, heads[share], scores, weights,
            )  # fmt: skip

    threads.each(count, range(len(shares)), size)
    _lay_out(heads, starts)
    threads.each(move, range(len(shares)), size)
    return Regrouped(scores, weights, starts)


@kernel
def _count(codes: Array, positive: Array, counts: Array) -> None:
    for i in range(len(codes)):
        counts[np.uint64(2 * np.int64(codes[i]) + 1 - positive[i])] += 1


@kernel
def _lay_out(heads: Array, starts: Array) -> None:
    """Replace the rows that each share has of each run by the place where the first one goes."""
    place = 0
    for run in range(heads.shape[1]):
        starts[run] = place
        for share in range(len(heads)):
            heads[share, run], place = place, place + int(np.int64(heads[share, run]))
    starts[-1] = place


@kernel
def _move(
    codes: Array, positive: Array, bits: Array, source_weights: Array | None,
    flip: int, magnitude: int, heads: Array, scores: Array, weights: Array | None,
) -> None:  # fmt: skip
    for i in range(len(codes)):
        run = np.uint64(2 * np.int64(codes[i]) + 1 - positive[i])
        place = heads[run]
        heads[run] += 1
        scores[place] = ~key_of(bits[i], flip, magnitude)
        if weights is not None:
            weights[place] = source_weights[i]  # type: ignore[index]
