"""Find the best rows of each list, in order. List `i` has the rows `starts[i]:starts[i + 1]`."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from tpfp._kernels.forms import Rows
from tpfp._kernels.resample.ranks import descending_order
from tpfp._kernels.sort import encoding_of, key_of
from tpfp._kernels.sums import running_total
from tpfp._runtime import sizes, threads
from tpfp._runtime.arrays import Array, for_kernel
from tpfp._runtime.intrinsics import LANES, count_below
from tpfp._runtime.jit import helper, kernel

_COMPARISONS_A_ROW = 256  # the most that finding a bound may cost; beyond, sorting is as quick


class Best(NamedTuple):
    rows: Array  # list by list, from the highest score down
    starts: Array
    eligible: Array  # how many rows each list had to choose from


def rows_by_list(codes: Array, count: int) -> tuple[Array | slice, Array]:
    """Return an index that brings each list's rows together, in their order, and the starts."""
    codes, ends = for_kernel(codes), np.zeros(count + 1, np.int64)
    # A block also reads the next one's first row, so that no neighbours go uncompared.
    if all(threads.stream(lambda at: _find_ends(codes, at.start, at.stop, ends), len(codes))):
        return slice(None), np.maximum.accumulate(ends)
    starts = running_total(np.bincount(codes, minlength=count).astype(np.int64, copy=False))
    order, heads = np.empty(len(codes), np.int64), starts.copy()
    for at in threads.blocks(len(codes), sizes.BLOCK_ROWS):
        _place(codes[at], at.start, heads, order)
    return order, starts


@kernel
def _find_ends(codes: Array, start: int, stop: int, ends: Array) -> bool:
    """Note where each code's rows end, unless the codes turn out not to ascend."""
    block = codes[start : stop + 1]
    for i in range(len(block) - 1):
        if block[i] != block[i + 1]:
            if block[i] > block[i + 1]:
                return False
            ends[block[i] + 1] = start + i + 1
    if start < stop == len(codes):
        ends[codes[stop - 1] + 1] = stop
    return True


@kernel
def _place(codes: Array, first_row: int, heads: Array, order: Array) -> None:
    for i in range(len(codes)):
        code = np.uint64(codes[i])
        order[np.uint64(heads[code])] = first_row + i
        heads[code] += 1


def gathered(values: Array, rows: Array | slice, dtype: Any = None) -> Array:
    """Return `values[rows]`. Each row is a cache miss, and threads can wait for theirs at once."""
    if isinstance(rows, slice):
        return values[rows].astype(dtype or values.dtype, copy=False)
    found = np.empty(len(rows), dtype or values.dtype)

    def fill(at: slice) -> None:
        found[at] = values[rows[at]]

    threads.each(fill, threads.blocks(len(rows), sizes.BLOCK_ROWS), len(rows))
    return found


def widened(scores: Array) -> Array:
    """float32 holds narrower scores exactly, which saves compiling for two more widths."""
    return scores.astype(np.float32) if scores.itemsize < 4 else scores


def best_rows(scores: Array, starts: Array, depth: int | None, grades: bool = False) -> Best:
    """Order at least each list's `depth` best rows, or all, and every row that ties with one.

    Of `grades`, only those above 0 are eligible, and a tie may be cut as its rows are all alike.
    """
    scores, size = widened(scores), len(scores)
    encoding = encoding_of(scores.dtype)
    bits, depth = scores.view(encoding.bits), size if depth is None else min(depth, size)
    flip, magnitude, most = encoding.flip, encoding.magnitude, sizes.PAIR_ROWS
    worst = int(key_of(0, flip, magnitude)) - 1 if grades else np.iinfo(encoding.word).max
    counts = np.zeros((len(starts) - 1, 3), np.int64)

    def select(lists: tuple[int, int]) -> Array:
        own = starts[lists[0] : lists[1] + 1]
        room = int(np.diff(own).max()) + 2 * LANES
        rows = np.empty(own[-1] - own[0], np.int64)
        kept = _select(
            for_kernel(bits[own[0] : own[-1]]), for_kernel(own), (flip, magnitude, worst),
            depth, grades, most, np.empty((2, room), encoding.word), np.empty((2, room), np.int64),
            rows, counts[lists[0] : lists[1]],
        )  # fmt: skip
        return rows[:kept]

    even = np.arange(0, size, sizes.CACHE_ROWS + 1)
    cuts = {0, *starts.searchsorted(even).tolist(), len(counts)}
    rows = np.concatenate(threads.each(select, pairwise(sorted(cuts)), size))
    kept, eligible, unordered = counts.T.copy()
    if unordered.any():
        at = slice(None) if unordered.all() else np.flatnonzero(unordered.repeat(kept))
        rows[at] = _sorted_together(scores, rows[at], kept[unordered > 0])
    return Best(rows, running_total(kept), eligible)


def _sorted_together(scores: Array, rows: Array, lengths: Array) -> Array:
    """Order long lists by one sort of all their rows, which are then dealt back to the lists."""
    every_row = len(rows) == len(scores)  # then the lists lie in `scores` as they do in `rows`
    own = scores if every_row else gathered(scores, rows)
    order = descending_order(Rows(np.zeros(len(rows), np.bool_), own, None))
    if len(lengths) > 1:
        codes = np.arange(len(lengths), dtype=np.int64).repeat(lengths)
        order = gathered(order, rows_by_list(gathered(codes, order), len(lengths))[0])
    return order if every_row else gathered(rows, order)


@kernel
def _select(
    bits: Array, starts: Array, coding: tuple[int, int, int], depth: int, cut_ties: bool, most: int,
    key_room: Array, row_room: Array, rows: Array, counts: Array,
) -> int:  # fmt: skip
    """Write each list's best `rows`, and count those kept and those eligible; return the total.

    A list that keeps over `most` rows to be ordered is left unordered, and its third count is 1.
    """
    (flip, magnitude, worst), keys, spare, total = coding, key_room[0], key_room[1], 0
    for one in range(len(counts)):
        own, eligible = bits[starts[one] - starts[0] : starts[one + 1] - starts[0]], 0
        for i in range(len(own)):
            keys[i] = key_of(own[i], flip, magnitude)
            eligible += keys[i] <= worst
        bound = worst if eligible <= depth else _bound(keys, len(own), depth, worst, spare)
        found, kept = rows[total:], np.uint64(0)
        for i in range(len(own)):
            found[kept] = i
            kept += np.uint64(keys[i] <= bound)
        ahead = _split_off_ahead(found[:kept], keys, bound, spare, row_room[0])
        length = min(int(np.int64(kept)), max(ahead, depth)) if cut_ties else int(np.int64(kept))
        if ahead > most:
            for i in range(ahead):
                found[i] = row_room[0, i]
        else:
            within = _order_by_counting(spare, row_room[0, :ahead], depth, row_room[1], found)
            length = within if ahead >= depth else length
        for i in range(length):
            found[i] += starts[one]
        counts[one, 0], counts[one, 1], counts[one, 2] = length, eligible, ahead > most
        total += length
    return total


@helper
def _bound(keys: Array, size: int, depth: int, worst: int, lows: Array) -> Any:
    """Return a key that at least `depth` rows reach, and seldom twice as many; at most `worst`.

    The rows are dealt into lanes, and `depth` lanes hold a row as good as the bound. Unlike a
    heap, that has no branch to mispredict.
    """
    lanes = (depth + depth // 2 + LANES - 1) // LANES * LANES
    if 2 * lanes > size or lanes * lanes > _COMPARISONS_A_ROW * size:
        return worst
    for lane in range(lanes):
        lows[lane] = keys[lane]
    for start in range(lanes, size, lanes):
        dealt = keys[start : min(start + lanes, size)]
        for lane in range(len(dealt)):
            lows[lane] = min(lows[lane], dealt[lane])
    bound = least = np.iinfo(keys.dtype).min
    for lane in range(lanes):
        bound = max(bound, lows[lane] if _count_ahead(lows, lanes, lows[lane]) < depth else least)
    return min(bound, worst)


@helper
def _split_off_ahead(found: Array, keys: Array, bound: Any, their_keys: Array, rows: Array) -> int:
    """Move the rows at the bound to the end of `found`, and those ahead of it to `rows`."""
    ahead, last = np.uint64(0), len(found) - 1
    for i in range(last, -1, -1):
        row = found[np.uint64(i)]
        key = keys[np.uint64(row)]
        their_keys[ahead], rows[ahead], found[np.uint64(last)] = key, row, row
        ahead += np.uint64(key < bound)
        last -= int(key >= bound)
    return int(np.int64(ahead))


@helper
def _order_by_counting(keys: Array, rows: Array, depth: int, tied: Array, ordered: Array) -> int:
    """Put each row behind those with a lower key; count the rows whose tie starts within depth."""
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
