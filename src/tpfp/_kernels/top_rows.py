"""Select and order the best rows of many ranked lists, laid out as in `lists`."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from tpfp._kernels.areas.from_gaps import rows_with
from tpfp._kernels.lists import at_least_32_bits, gathered, rows_by_list
from tpfp._kernels.sort import descending_order, encoding_of, key_of
from tpfp._kernels.sums import running_total
from tpfp._kernels.types import NanScoreError, Rows
from tpfp._runtime import sizes, threads
from tpfp._runtime.arrays import Array, for_kernel
from tpfp._runtime.intrinsics import LANES, count_below, prefetch
from tpfp._runtime.jit import helper, kernel

_MAX_COMPARISONS_PER_ROW = 256  # a bound that costs more than this is no quicker than sorting
_MIN_BLOCKS = 16
_CHUNK = 1 << 30  # rows that 32 bits can count
_PROBES = 1024
_SPARSE = 16  # under one row in this many


class TopRows(NamedTuple):
    rows: Array  # list by list, from the highest score down
    starts: Array
    eligible: Array  # how many rows each list had to choose from


def best_rows(scores: Array, starts: Array, depth: int | None, grades: bool = False) -> TopRows:
    """Order at least each list's `depth` best rows, or all, and every row that ties with one.

    If the scores are `grades`, only those above 0 are eligible. A tie may then be cut short, since
    its rows are interchangeable. A NaN raises `NanScoreError`.
    """
    size = len(scores)
    encoding = encoding_of(at_least_32_bits(scores[:0]).dtype)
    depth = size if depth is None else min(depth, size)
    most = sizes.PAIR_ROWS
    worst = (
        int(key_of(0, encoding.flip, encoding.magnitude)) - 1
        if grades
        else np.iinfo(encoding.word).max
    )
    counts = np.zeros((len(starts) - 1, 3), np.int64)
    lengths = np.diff(starts)

    def select(lists: tuple[int, int]) -> Array:
        own_starts = starts[lists[0] : lists[1] + 1]
        own_counts = counts[lists[0] : lists[1]]
        capacity = int(lengths[lists[0] : lists[1]].max()) + 2 * LANES
        block = for_kernel(at_least_32_bits(scores[own_starts[0] : own_starts[-1]]))
        rows = np.empty(len(block), np.int64)
        key_scratch = np.empty((2, capacity), encoding.word)
        row_scratch = np.empty((2, capacity), np.int64)
        total, any_unordered = _select(
            block.view(encoding.bits), for_kernel(own_starts), (*encoding[2:], worst), depth,
            grades, most, key_scratch, row_scratch, rows, own_counts,
        )  # fmt: skip
        if total < 0:
            raise NanScoreError
        rows = rows[:total]
        if any_unordered:
            kept, _, unordered = own_counts.T
            at = slice(None) if unordered.all() else np.flatnonzero(unordered.repeat(kept))
            rows[at] = _sorted_together(block, rows[at], kept[unordered > 0])
        return rows + int(own_starts[0]) if own_starts[0] else rows

    block_rows = max(sizes.CACHE_ROWS + 1, min(sizes.BLOCK_ROWS, size // _MIN_BLOCKS))
    cuts = {0, *starts.searchsorted(np.arange(0, size, block_rows)).tolist(), len(counts)}
    parts = threads.each(select, pairwise(sorted(cuts)), size)
    rows = parts[0] if len(parts) == 1 else np.concatenate(parts)
    kept, eligible, _ = counts.T.copy()
    return TopRows(rows, running_total(kept), eligible)


def best_grades(grades: Array, starts: Array, depth: int | None) -> tuple[Array, Array, Array]:
    """Return the ideal lists' starts, their grades, and each whole list's count of relevant rows.

    No grade is negative.
    """
    if depth is None and len(starts) == 2:  # without row numbers, a sort is far quicker
        best = np.sort(grades[grades > 0])[::-1].astype(np.float64)
        return np.array([0, len(best)], np.int64), best, np.array([len(best)], np.int64)
    probe = grades[:: len(grades) // _PROBES | 1]
    if np.count_nonzero(probe) * _SPARSE < len(probe):
        # Finding a few relevant items first makes a matrix's `hit@5` twice as fast.
        relevant = rows_with(grades, True, len(grades))
        grades, starts = grades[relevant], relevant.searchsorted(starts)
    top = best_rows(grades, starts, depth, grades=True)
    return top.starts, gathered(grades, top.rows, np.float64), top.eligible


def _sorted_together(scores: Array, rows: Array, lengths: Array) -> Array:
    """Order long lists by one sort of all their rows, then a stable regrouping by list."""
    every_row = len(rows) == len(scores)  # then the lists lie in `scores` as they do in `rows`
    own = scores if every_row else gathered(scores, rows)
    order = descending_order(Rows(np.zeros(len(rows), np.bool_), own, None))
    if len(lengths) > 1:
        codes = np.arange(len(lengths), dtype=np.int64).repeat(lengths)
        order = gathered(order, rows_by_list(gathered(codes, order), len(lengths))[0])
    return order if every_row else gathered(rows, order)


@kernel
def _select(
    bits: Array, starts: Array, encoding: tuple[int, int, int, int], depth: int, cut_ties: bool,
    most: int, key_scratch: Array, row_scratch: Array, rows: Array, counts: Array,
) -> tuple[int, bool]:  # fmt: skip
    """Write each list's best `rows` in order; return how many they are, and if any flag is set.

    `counts` gets each list's kept rows, its eligible rows, and a flag. The flag says that over
    `most` rows needed ordering, and that they are left for the caller to sort. NaN returns -1.
    """
    worst = encoding[3]
    keys = key_scratch[0]
    spare = key_scratch[1]
    total = 0
    any_unordered = False
    for index in range(len(counts)):
        list_bits = bits[starts[index] - starts[0] : starts[index + 1] - starts[0]]
        eligible = _encode_list(list_bits, encoding, keys)
        if eligible < 0:
            return -1, False
        bound = worst if eligible <= depth else _bound(keys, len(list_bits), depth, worst, spare)
        selected = rows[total:]
        kept = _rows_reaching(keys, list_bits, bound, selected)
        ahead = _split_off_ahead(selected[:kept], keys, bound, spare, row_scratch[0])
        length = min(kept, max(ahead, depth)) if cut_ties else kept
        if ahead > most:
            for i in range(ahead):
                selected[i] = row_scratch[0, i]
        else:
            within = _order_by_counting(
                spare, row_scratch[0, :ahead], depth, row_scratch[1], selected
            )
            length = within if ahead >= depth else length
        for i in range(length):
            selected[i] += starts[index] - starts[0]
        counts[index, 0] = length
        counts[index, 1] = eligible
        counts[index, 2] = ahead > most
        any_unordered |= ahead > most
        total += length
    return total, any_unordered


@helper
def _encode_list(bits: Array, encoding: tuple[int, int, int, int], keys: Array) -> int:
    """Write the keys; return how many are at most the worst that is eligible, or -1 for NaN."""
    flip, magnitude, infinity, worst = encoding
    narrow = keys.dtype.type  # 32-bit keys fill twice the vector lanes
    eligible = 0
    greatest = narrow(0)
    for start in range(0, len(bits), _CHUNK):
        chunk = bits[start : start + _CHUNK]
        own = keys[start:]
        count = narrow(0)
        for i in range(len(chunk)):
            own[i] = key = narrow(key_of(chunk[i], flip, magnitude))
            count = narrow(count + (key <= narrow(worst)))
            greatest = max(greatest, narrow(chunk[i] & magnitude))
        eligible += int(count)
    return eligible if greatest <= infinity else -1


@helper
def _rows_reaching(keys: Array, bits: Array, bound: Any, rows: Array) -> int:
    """Write the rows whose key is at most `bound`, skipping each vector that has none."""
    size = len(bits)
    kept = np.uint64(0)
    takes_all = bound == np.iinfo(keys.dtype).max
    limit = keys.dtype.type(bound if takes_all else bound + 1)
    for start in range(0, size, LANES):
        prefetch(bits, size + start)  # the next list
        if takes_all or count_below(keys, start, limit):
            for i in range(start, min(start + LANES, size)):
                rows[kept] = i
                kept += np.uint64(keys[np.uint64(i)] <= bound)
    return int(np.int64(kept))


@helper
def _bound(keys: Array, size: int, depth: int, worst: int, lane_minima: Array) -> Any:
    """Return a key that at least `depth` rows reach, and seldom twice as many; at most `worst`.

    It is the `depth`-th lowest of the minima of interleaved lanes. Unlike a heap, that has no
    branch to mispredict.
    """
    lanes = (depth + depth // 2 + LANES - 1) // LANES * LANES
    if 2 * lanes > size or lanes * lanes > _MAX_COMPARISONS_PER_ROW * size:
        return worst
    width = size // (8 * lanes) * lanes  # long loops first, since only they fill wide vectors
    if width > lanes:
        _fold(keys[:size], lane_minima[:width])
    _fold(lane_minima[:width] if width > lanes else keys[:size], lane_minima[:lanes])
    bound = least = np.iinfo(keys.dtype).min
    for lane in range(lanes):
        ahead = _count_ahead(lane_minima, lanes, lane_minima[lane])
        bound = max(bound, lane_minima[lane] if ahead < depth else least)
    return min(bound, worst)


@helper
def _fold(keys: Array, minima: Array) -> None:
    """Write the minimum of each interleaved lane. `minima` may be the start of `keys`."""
    for lane in range(len(minima)):
        minima[lane] = keys[lane]
    for start in range(len(minima), len(keys), len(minima)):
        chunk = keys[start : start + len(minima)]
        for lane in range(len(chunk)):
            minima[lane] = min(minima[lane], chunk[lane])


@helper
def _split_off_ahead(
    selected: Array, keys: Array, bound: Any, their_keys: Array, rows: Array
) -> int:
    """Move the rows at the bound to the end of `selected`, and those ahead of it to `rows`."""
    ahead = np.uint64(0)
    last = len(selected) - 1
    for i in range(last, -1, -1):
        row = selected[np.uint64(i)]
        key = keys[np.uint64(row)]
        their_keys[ahead] = key
        rows[ahead] = row
        selected[np.uint64(last)] = row
        ahead += np.uint64(key < bound)
        last -= int(key >= bound)
    return int(np.int64(ahead))


@helper
def _order_by_counting(keys: Array, rows: Array, depth: int, tied: Array, ordered: Array) -> int:
    """Place each row by counting lower keys; return the rows whose tie starts within `depth`."""
    within = 0
    for i in range(LANES):
        keys[len(rows) + i] = np.iinfo(keys.dtype).max
    for i in range(len(rows)):
        tied[i] = 0
    for i in range(len(rows)):
        ahead = _count_ahead(keys, len(rows), keys[i])
        ordered[np.uint64(ahead + tied[np.uint64(ahead)])] = rows[i]
        tied[np.uint64(ahead)] += 1
        within += ahead < depth
    return within


@helper
def _count_ahead(keys: Array, size: int, key: Any) -> int:
    ahead = 0
    for start in range(0, size, LANES):
        ahead += count_below(keys, start, key)
    return ahead
