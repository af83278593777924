"""Count rows into the gaps and ties of a sorted list of scores, without sorting the rows.

The list holds the *pivots*, highest first. A row's *slot* is `2 * i` in the gap above pivot `i`,
and `2 * i + 1` if it ties with that pivot. A grid of equal cells covers the keys. Most cells hold
no pivot, so their rows need only be counted. For the others a table says where to search, and a
search is mostly one comparison of vectors.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from tpfp._kernels.sort import GRID_SPARE, cell_of, encoding_of, key_of, plan_grid
from tpfp._kernels.sums import add_exactly
from tpfp._kernels.types import NanScoreError
from tpfp._runtime import sizes, threads
from tpfp._runtime.arrays import WORDS, Array, for_kernel
from tpfp._runtime.intrinsics import LANES, count_below, prefetch, sort
from tpfp._runtime.jit import helper, kernel

MAX_ROWS = (1 << 31) - 1  # a cell's count leaves its sign free to mark a pivot
TILE = 976  # scratch rows that lay 4,096 bytes apart would make loads wait for unrelated stores
PADDING = LANES + 1
_HAS_PIVOT = -(1 << 31)
_CELLS_PER_PIVOT = 16
_MIN_CELLS = 2048
_RUN_BITS = 3  # the table has an entry for each run of 8 cells
_QUANTILES = 512
_PROBES = 256
_WEIGHED_ROWS = 65_536
_ROWS_PER_SLOT = 8  # so the sums of all parts take a byte a row


class Pivots(NamedTuple):
    keys: Array  # ascending, and then `PADDING` times the greatest key
    grid: Array  # as in `plan_grid`
    starts: Array  # the number of pivots before each run of cells, and then that of all
    encoding: tuple[int, int, int]

    @property
    def slots(self) -> int:
        return 2 * int(self.starts[-1]) + 1


def index_pivots(scores: Array) -> Pivots:
    """Index one or more scores of a dtype that `Rows` can hold, in any order and with repeats."""
    _, word, flip, magnitude, infinity = encoding_of(scores.dtype)
    keys = np.empty(len(scores) + PADDING, word)
    starts = np.empty(most_runs(len(scores)) + 1, np.int32)
    blank = Pivots(keys, np.empty(5, word), starts, (flip, magnitude, infinity))
    count, runs = _build_index(score_bits(scores), blank, np.empty_like(keys))
    if not count:
        raise NanScoreError
    return blank._replace(keys=keys[: count + PADDING], starts=starts[: runs + 1])


@helper
def most_runs(pivots: int) -> int:
    return (max(_CELLS_PER_PIVOT * pivots, _MIN_CELLS) + GRID_SPARE >> _RUN_BITS) + 1


@helper
def cells_in(runs: int) -> int:
    return runs << _RUN_BITS


@helper
def build_index(bits: Array, pivots: Pivots, spare: Array) -> tuple[int, int]:
    """Fill the start of each array of `pivots`; return how many pivots and runs there are.

    Both are 0 for a NaN score.
    """
    keys, grid, starts, encoding = pivots
    if not _encode_keys(bits, encoding, keys):
        return 0, 0
    sort(keys[: len(bits)], spare)
    count = 1
    for i in range(1, len(bits)):
        keys[count] = keys[i]
        count += int(keys[i] != keys[count - 1])
    for i in range(PADDING):
        keys[count + i] = np.iinfo(keys.dtype).max
    steps = min(count, _QUANTILES)
    for i in range(steps + 1):
        spare[i] = keys[i * (count - 1) // steps]
    plan_grid(spare[: steps + 1], max(_CELLS_PER_PIVOT * count, _MIN_CELLS), grid)
    runs = int((grid[2] - grid[1]) + (grid[4] - grid[3]) >> _RUN_BITS) + 1
    _find_cells(grid, keys[:count], spare)
    for run in range(runs + 1):
        starts[run] = 0
    for i in range(count):
        starts[np.uint32((spare[i] >> _RUN_BITS) + 1)] = i + 1
    before = starts[0]
    for run in range(runs + 1):
        starts[run] = before = max(before, starts[run])
    return count, runs


_build_index = kernel(build_index)


@helper
def searched_shares(pivots: Pivots, bits: Array, scratch: Array) -> tuple[float, float]:
    """Estimate the shares of rows in a cell with a pivot, and where a search has several steps."""
    listed, grid, starts, encoding = pivots
    probes = min(len(bits), _PROBES)
    keys = scratch[0, :probes]
    for i in range(probes):
        keys[i] = key_of(bits[i * len(bits) // probes], encoding[0], encoding[1])
    _find_cells(grid, keys, scratch[1])
    searched = crowded = 0
    for i in range(probes):
        run = scratch[1, i] >> _RUN_BITS
        neighbours = min(starts[run + 1] - starts[run], LANES)
        crowded += int(neighbours == LANES)
        shared = False
        for j in range(neighbours):
            shared |= listed[starts[run] + j] >> grid[0] == keys[i] >> grid[0]
        searched += int(shared)
    return searched / probes, crowded / probes


def find_slots(pivots: Pivots, scores: Array) -> Array:
    """Return each row's slot. The scores have the pivots' dtype."""
    slots = np.empty(len(scores), pivots.keys.dtype)

    def work(blocks: Iterator[slice]) -> None:
        keys = np.empty(TILE, slots.dtype)
        for at in blocks:
            if not _find_slots(pivots, score_bits(scores[at]), keys, slots[at]):
                raise NanScoreError

    threads.share(work, threads.blocks(len(scores), sizes.BLOCK_ROWS), len(scores))
    return slots


def find_slots_by_group(pivots: Array, starts: Array, scores: Array, codes: Array) -> Array:
    """Return each row's slot. Each group's pivots descend, and a NaN follows them."""
    slots = np.empty(len(scores), np.int64)

    def work(at: slice) -> None:
        rows = for_kernel(scores[at]), for_kernel(codes[at])
        scratch = np.empty(TILE, np.int64), np.empty(TILE, pivots.dtype)
        _search_groups(pivots, starts, *rows, scratch, slots[at])

    threads.each(work, threads.blocks(len(scores), sizes.BLOCK_ROWS // 4 + 1), len(scores))
    return slots


def count_slots(pivots: Pivots, scores: Array) -> Array:
    """Return the number of rows in each slot. There are at most `MAX_ROWS`."""
    cells = cells_in(len(pivots.starts) - 1)

    def work(blocks: Iterator[slice]) -> Array:
        scratch = np.empty((3, TILE), pivots.keys.dtype)
        histogram = np.empty(cells, np.int32)
        counts = np.empty(pivots.slots, np.int32)
        _start_counting(pivots, histogram, counts)
        for at in blocks:
            if not _count_block(pivots, score_bits(scores[at]), scratch, histogram, counts):
                raise NanScoreError
        _finish_counting(pivots, histogram, counts)
        return counts

    blocks = threads.blocks(len(scores), sizes.BLOCK_ROWS)
    scratch_bytes = 4 * (pivots.slots + cells)
    return sum(threads.share(work, blocks, len(scores), scratch_bytes), np.zeros(1, np.int64))


def weigh_slots(pivots: Pivots, scores: Array, weights: Array, left_out: Array) -> Array:
    """Return the weight in each slot, without the rows whose sorted numbers are `left_out`.

    The rows are cut into parts whatever the number of threads, so that this cannot change a bit.
    """
    size = len(scores)

    def weigh(part: slice) -> Array:
        sums = np.zeros((pivots.slots + 1, 2))
        for start in range(part.start, part.stop, _WEIGHED_ROWS):
            at = slice(start, min(start + _WEIGHED_ROWS, part.stop))
            slots = find_slots(pivots, scores[at])
            first, last = left_out.searchsorted([at.start, at.stop])
            slots[left_out[first:last] - start] = pivots.slots
            add_weights(slots, for_kernel(weights[at]), sums)
        totals: Array = sums[:-1, 0] + sums[:-1, 1]
        return totals

    parts = threads.blocks(size, max(sizes.BLOCK_ROWS, _ROWS_PER_SLOT * pivots.slots))
    return sum(threads.each(weigh, parts, size), np.zeros(pivots.slots))


def score_bits(scores: Array) -> Array:
    return for_kernel(scores.view(encoding_of(scores.dtype).bits), WORDS)


@kernel
def _find_slots(pivots: Pivots, bits: Array, keys: Array, slots: Array) -> bool:
    """Write each row's slot; return False for a NaN score."""
    for start in range(0, len(bits), TILE):
        tile = bits[start : start + TILE]
        if not _encode_keys(tile, pivots.encoding, keys):
            return False
        _search(pivots, keys[: len(tile)], slots[start:])
    return True


@helper
def start_counting(pivots: Pivots, histogram: Array, counts: Array) -> None:
    """Zero the counts, and mark each cell that has a pivot by a negative count."""
    for i in range(len(histogram)):
        histogram[i] = 0
    for i in range(len(counts)):
        counts[i] = 0
    for i in range(pivots.starts[-1]):
        histogram[_cell_of_pivot(pivots, i)] = _HAS_PIVOT


@helper
def count_block(
    pivots: Pivots, bits: Array, scratch: Array, histogram: Array, counts: Array
) -> bool:
    """Count each row in its cell and, if that has a pivot, in its slot; False for a NaN score."""
    searched = scratch[1]
    places = scratch[2]
    for start in range(0, len(bits), TILE):
        tile = bits[start : start + TILE]
        keys = scratch[0, : len(tile)]
        if not _encode_keys(tile, pivots.encoding, keys):
            return False
        _find_cells(pivots.grid, keys, places)
        marked = np.uint64(0)
        whole = len(keys) - len(keys) % LANES
        for first in range(0, whole, LANES):
            for line in range(0, LANES, 64 // bits.itemsize):  # or the memory would stand idle
                prefetch(bits, start + TILE + first + line)
            for lane in range(LANES):
                row = np.uint64(first + lane)
                searched[marked] = keys[row]
                marked += _count_in_cell(histogram, places[row])
        for i in range(whole, len(keys)):
            searched[marked] = keys[i]
            marked += _count_in_cell(histogram, places[i])
        _search(pivots, searched[: np.int64(marked)], places)
        for i in range(np.int64(marked)):
            counts[np.uint32(places[i])] += 1
    return True


@helper
def _count_in_cell(histogram: Array, cell: Any) -> Any:
    """Add a row to the cell; return 1 if that has a pivot, and else 0."""
    count = np.int32(histogram[np.uint32(cell)] + 1)
    histogram[np.uint32(cell)] = count
    return np.uint64(count < 0)


@helper
def finish_counting(pivots: Pivots, histogram: Array, counts: Array) -> None:
    """Add the rows of the cells without a pivot to the gaps that hold those cells."""
    count = pivots.starts[-1]
    cell = 0
    for i in range(count + 1):
        stop = _cell_of_pivot(pivots, i) if i < count else len(histogram)
        rows = 0
        for j in range(cell, stop):
            rows += histogram[np.uint64(j)]
        counts[2 * i] += rows
        cell = stop + 1


_start_counting = kernel(start_counting)
_count_block = kernel(count_block)
_finish_counting = kernel(finish_counting)


@helper
def _cell_of_pivot(pivots: Pivots, index: int) -> int:
    grid = pivots.grid
    return int(cell_of(pivots.keys[index] >> grid[0], grid[1], grid[2], grid[3], grid[4]))


@helper
def _encode_keys(bits: Array, encoding: tuple[int, int, int], keys: Array) -> bool:
    """Write each score's key; return False for a NaN score."""
    flip, magnitude, infinity = encoding
    narrow = keys.dtype.type  # 32-bit keys fill twice the vector lanes
    greatest = narrow(0)
    for i in range(len(bits)):
        greatest = max(greatest, narrow(bits[i] & magnitude))
        keys[i] = key_of(bits[i], flip, magnitude)
    return bool(greatest <= infinity)


@helper
def _find_cells(grid: Array, keys: Array, cells: Array) -> None:
    narrow = keys.dtype.type
    shift = grid[0] & (np.iinfo(keys.dtype).bits - 1)
    first = grid[1]
    gap_start = grid[2]
    gap_end = grid[3]
    last = grid[4]
    for i in range(len(keys)):
        cells[i] = cell_of(narrow(keys[i] >> shift), first, gap_start, gap_end, last)


@helper
def _search(pivots: Pivots, keys: Array, slots: Array) -> None:
    """Write the keys' slots. Short loops keep more cache misses in flight."""
    listed, grid, starts, _ = pivots
    _find_cells(grid, keys, slots)
    for i in range(len(keys)):
        slots[i] = starts[np.uint32(slots[i] >> _RUN_BITS)]
    count = np.int64(starts[-1])
    for i in range(len(keys)):
        start = np.int64(slots[i])
        skipped = count_below(listed, start, keys[i])
        above = start + skipped if skipped < LANES else _gallop(listed, start, count, keys[i])
        tied = listed[np.uint64(above)] == keys[i]
        slots[i] = min(2 * above + tied, 2 * count)  # the greatest key ties with the padding


@helper
def _gallop(keys: Array, start: Any, stop: Any, key: Any) -> Any:
    """Count the keys below `key`, given that those before `start` are, and none from `stop` on."""
    size = 2 * LANES
    while start + size < stop and keys[np.uint64(start + size)] < key:
        start += size
        size *= 4
    size = min(size, stop - start)
    while size > LANES:
        half = size >> 1
        start += half if keys[np.uint64(start + half)] < key else 0
        size -= half
    return start + count_below(keys, start, key)


@kernel
def add_weights(slots: Array, weights: Array, sums: Array) -> None:
    """Add each weight to `sums[slot, 0]`, and what that rounds away to `sums[slot, 1]`."""
    for i in range(len(slots)):
        slot = np.uint32(slots[i])
        sums[slot, 0], sums[slot, 1] = add_exactly(sums[slot, 0], sums[slot, 1], weights[i])


@kernel
def _search_groups(
    pivots: Array, starts: Array, scores: Array, codes: Array, scratch: tuple[Array, Array],
    slots: Array,
) -> None:  # fmt: skip
    """Write the slots. A tile's binary searches go in step, so that their cache misses overlap."""
    left, probes = scratch
    for start in range(0, len(scores), TILE):
        tile = scores[start : start + TILE]
        groups = codes[start:]
        first = slots[start:]  # the slot's pivot is one of the `left` from here on
        longest = 0
        for i in range(len(tile)):
            first[i] = starts[np.uint64(groups[i])]
            left[i] = starts[np.uint64(groups[i] + 1)] - first[i]
            longest = max(longest, left[i])
        while longest > 1:
            for i in range(len(tile)):
                probes[i] = pivots[np.uint64(first[i] + max((left[i] >> 1) - 1, 0))]
            for i in range(len(tile)):  # apart from the loads, this runs in vectors and unbranched
                half = left[i] >> 1
                first[i] += half * (probes[i] > tile[i])
                left[i] -= half
            longest -= longest >> 1
        for i in range(len(tile)):
            first[i] = 2 * first[i] + (pivots[np.uint64(first[i])] == tile[i])


@kernel
def count_rows(slots: Array, positive: Array, of_positives: bool, sums: Array) -> None:
    """Count each row in `sums[place, pivot, 0]`. The pivots' class has a place of its own."""
    for i in range(len(slots)):
        slot = np.uint32(slots[i])
        place = 2 if positive[i] == of_positives else np.int64(slot & 1)
        sums[np.uint64(place), slot >> 1, 0] += 1


@kernel
def weigh_rows(
    slots: Array, positive: Array, of_positives: bool, weights: Array, sums: Array
) -> None:
    """Add each weight as `count_rows` counts, then its rounding error and any square."""
    for i in range(len(slots)):
        slot = np.uint32(slots[i])
        place = 2 if positive[i] == of_positives else np.int64(slot & 1)
        own = sums[np.uint64(place), slot >> 1]
        own[0], own[1] = add_exactly(own[0], own[1], weights[i])
        if len(own) > 2:
            own[2] += weights[i] * weights[i]
