"""Order the rows within many ranked lists, and sum over their positions.

List `i` has the rows `starts[i]:starts[i + 1]`. Position `j` is worth `discounts[j]`, and those
beyond the discounts nothing. Every sum is the mean over all orders of the tied rows.
"""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from tpfp._kernels.labels import row_blocks
from tpfp._kernels.sort import descending_order, encoding_of, key_of
from tpfp._kernels.sums import add_exactly, running_total
from tpfp._kernels.types import Rows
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


def rows_by_list(codes: Array, count: int) -> tuple[Array | slice, Array]:
    """Return an index that brings each list's rows together, in their order, and the starts."""
    codes = for_kernel(codes)
    ends = np.zeros(count + 1, np.int64)
    # A block also reads the next one's first row, so that no neighbours go uncompared.
    if all(threads.stream(lambda at: _find_ends(codes, at.start, at.stop, ends), len(codes))):
        return slice(None), np.maximum.accumulate(ends)
    starts = running_total(np.bincount(codes, minlength=count).astype(np.int64, copy=False))
    order = np.empty(len(codes), np.int64)
    cursors = starts.copy()
    for at in threads.blocks(len(codes), sizes.BLOCK_ROWS):
        _scatter_rows(codes[at], at.start, cursors, order)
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
def _scatter_rows(codes: Array, first_row: int, cursors: Array, order: Array) -> None:
    """Write each row's number at its list's cursor, so that rows keep their order in a list."""
    for i in range(len(codes)):
        code = np.uint64(codes[i])
        order[np.uint64(cursors[code])] = first_row + i
        cursors[code] += 1


def gathered(values: Array, rows: Array | slice, dtype: Any = None) -> Array:
    """Return `values[rows]`, on several threads so that their cache misses overlap."""
    if isinstance(rows, slice):
        return values[rows].astype(dtype or values.dtype, copy=False)
    result = np.empty(len(rows), dtype or values.dtype)

    def fill(at: slice) -> None:
        result[at] = values[rows[at]]

    threads.each(fill, threads.blocks(len(rows), sizes.BLOCK_ROWS), len(rows))
    return result


def _at_least_32_bits(scores: Array) -> Array:
    """Widen narrow scores to float32, which is exact and saves compiling for two more widths."""
    return scores.astype(np.float32) if scores.itemsize < 4 else scores


def best_rows(scores: Array, starts: Array, depth: int | None, grades: bool = False) -> TopRows:
    """Order at least each list's `depth` best rows, or all, and every row that ties with one.

    If the scores are `grades`, only those above 0 are eligible. A tie may then be cut short, since
    its rows are interchangeable.
    """
    size = len(scores)
    encoding = encoding_of(_at_least_32_bits(scores[:0]).dtype)
    depth = size if depth is None else min(depth, size)
    flip = encoding.flip
    magnitude = encoding.magnitude
    most = sizes.PAIR_ROWS
    worst = int(key_of(0, flip, magnitude)) - 1 if grades else np.iinfo(encoding.word).max
    counts = np.zeros((len(starts) - 1, 3), np.int64)
    lengths = np.diff(starts)

    def select(lists: tuple[int, int]) -> Array:
        own_starts = starts[lists[0] : lists[1] + 1]
        own_counts = counts[lists[0] : lists[1]]
        capacity = int(lengths[lists[0] : lists[1]].max()) + 2 * LANES
        block = for_kernel(_at_least_32_bits(scores[own_starts[0] : own_starts[-1]]))
        rows = np.empty(len(block), np.int64)
        key_scratch = np.empty((2, capacity), encoding.word)
        row_scratch = np.empty((2, capacity), np.int64)
        total, any_unordered = _select(
            block.view(encoding.bits), for_kernel(own_starts), (flip, magnitude, worst), depth,
            grades, most, key_scratch, row_scratch, rows, own_counts,
        )  # fmt: skip
        rows = rows[:total]
        if any_unordered:
            kept, _, unordered = own_counts.T
            at = slice(None) if unordered.all() else np.flatnonzero(unordered.repeat(kept))
            rows[at] = _sorted_together(block, rows[at], kept[unordered > 0])
        return rows + int(own_starts[0])

    block_rows = max(sizes.CACHE_ROWS + 1, min(sizes.BLOCK_ROWS, size // _MIN_BLOCKS))
    cuts = {0, *starts.searchsorted(np.arange(0, size, block_rows)).tolist(), len(counts)}
    rows = np.concatenate(threads.each(select, pairwise(sorted(cuts)), size))
    kept, eligible, _ = counts.T.copy()
    return TopRows(rows, running_total(kept), eligible)


def best_grades(grades: Array, starts: Array, depth: int | None) -> TopRows:
    """Return `best_rows` of grades, which are not negative."""
    probe = grades[:: len(grades) // _PROBES | 1]
    if np.count_nonzero(probe) * _SPARSE >= len(probe):
        return best_rows(grades, starts, depth, grades=True)

    # Finding a few relevant items first makes a matrix's `hit@5` twice as fast.
    def find(at: slice) -> Array:
        return np.flatnonzero(grades[at].astype(np.bool_, copy=False)) + int(at.start)

    rows = np.concatenate(threads.stream(find, len(grades)))
    top = best_rows(grades[rows], rows.searchsorted(starts), depth, grades=True)
    return top._replace(rows=rows[top.rows])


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
    bits: Array, starts: Array, encoding: tuple[int, int, int], depth: int, cut_ties: bool,
    most: int, key_scratch: Array, row_scratch: Array, rows: Array, counts: Array,
) -> tuple[int, bool]:  # fmt: skip
    """Write each list's best `rows` in order; return how many they are, and if any flag is set.

    `counts` gets each list's kept rows, its eligible rows, and a flag. The flag says that over
    `most` rows needed ordering, and that they are left for the caller to sort.
    """
    worst = encoding[2]
    keys = key_scratch[0]
    spare = key_scratch[1]
    total = 0
    any_unordered = False
    for index in range(len(counts)):
        list_bits = bits[starts[index] - starts[0] : starts[index + 1] - starts[0]]
        eligible = _encode_list(list_bits, encoding, keys)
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
def _encode_list(bits: Array, encoding: tuple[int, int, int], keys: Array) -> int:
    """Write the keys; return how many are at most the worst that is eligible."""
    flip, magnitude, worst = encoding
    narrow = keys.dtype.type  # 32-bit keys fill twice the vector lanes
    eligible = 0
    for start in range(0, len(bits), _CHUNK):
        chunk = bits[start : start + _CHUNK]
        own = keys[start:]
        count = narrow(0)
        for i in range(len(chunk)):
            own[i] = key = narrow(key_of(chunk[i], flip, magnitude))
            count = narrow(count + (key <= narrow(worst)))
        eligible += int(count)
    return eligible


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


def discounted_sums(starts: Array, scores: Array, gains: Array, discounts: Array) -> Array:
    """Return each list's sum of gain times discount. Tied rows each take their mean gain."""
    return _each_list(_discounted_sums, starts, scores, gains.astype(float, copy=False), discounts)


def first_hits(starts: Array, scores: Array, hits: Array, discounts: Array) -> Array:
    """Return the discount at each list's first hit, or 0 if it has none."""
    return _each_list(_first_hits, starts, scores, hits, discounts)


def misordered_shares(starts: Array, scores: Array, grades: Array) -> Array:
    """Return the share of pairs in which a hit is not above a miss; 0 for a list without pairs."""
    return _each_list(_misordered_shares, starts, scores, grades > 0)


def _each_list(loop: Any, starts: Array, scores: Array, *others: Array) -> Array:
    tied = np.zeros(len(scores), np.bool_)  # whether a row ties with the one before
    tied[1:] = scores[1:] == scores[:-1]
    result = np.empty(len(starts) - 1)
    shared = [*map(for_kernel, (tied, *others))]

    def fill(at: slice) -> None:
        loop(for_kernel(starts[at.start : at.stop + 1]), *shared, result[at])

    parts = threads.blocks(len(result), -(-len(result) // threads.useful_count(len(scores))))
    threads.each(fill, parts, len(scores))
    return result


@helper
def _end_of_tie(tied: Array, first: int) -> int:
    end = first + 1
    while end < len(tied) and tied[end]:
        end += 1
    return end


@helper
def _mean(gains: Array) -> float:
    """Return a compensated mean, so that the order of tied rows does not matter."""
    total = error = 0.0
    all_equal = True
    for i in range(len(gains)):
        total, error = add_exactly(total, error, gains[i])
        all_equal &= gains[i] == gains[0]
    return float(gains[0]) if all_equal else (total + error) / len(gains)


@kernel
def _discounted_sums(
    starts: Array, tied: Array, gains: Array, discounts: Array, sums: Array
) -> None:
    """Write each list's sum of gain times discount, where tied rows share their mean gain."""
    for index in range(len(sums)):
        list_gains = gains[starts[index] : starts[index + 1]]
        list_ties = tied[starts[index] : starts[index + 1]]
        first = 0
        total = error = 0.0
        while first < min(len(list_gains), len(discounts)):
            end = _end_of_tie(list_ties, first)
            gain = list_gains[first]
            if end > first + 1:
                gain = _mean(list_gains[first:end])
            for position in range(first, min(end, len(discounts))):
                total, error = add_exactly(total, error, gain * discounts[position])
            first = end
        sums[index] = total + error


@kernel
def _first_hits(starts: Array, tied: Array, hits: Array, discounts: Array, result: Array) -> None:
    """Write the expected discount of each list's first hit, over all orders of its tie."""
    for index in range(len(result)):
        list_hits = hits[starts[index] : starts[index + 1]]
        list_ties = tied[starts[index] : starts[index + 1]]
        first = end = count = 0
        while not count and end < min(len(list_hits), len(discounts)):
            first = end
            end = _end_of_tie(list_ties, end)
            for i in range(first, end):
                count += int(list_hits[i])
        expected = 0.0  # of the positions from here on, given no earlier hit
        for position in range(min(end - count + 1, end, len(discounts)) - 1, first - 1, -1):
            chance = count / (end - position)
            discount = discounts[position]
            expected = discount if chance == 1 else expected + chance * (discount - expected)
        result[index] = expected


@kernel
def _misordered_shares(starts: Array, tied: Array, hits: Array, shares: Array) -> None:
    """Write each list's share of hit-miss pairs in which the hit is not strictly above."""
    for index in range(len(shares)):
        list_hits = hits[starts[index] : starts[index + 1]]
        list_ties = tied[starts[index] : starts[index + 1]]
        seen = above = concordant = 0  # `above` leaves out the hits in a row's own tie
        for i in range(len(list_hits)):
            above = above if list_ties[i] else seen
            concordant += 0 if list_hits[i] else above
            seen += int(list_hits[i])
        pairs = seen * (len(list_hits) - seen)
        shares[index] = (pairs - concordant) / pairs if pairs else 0.0


def totals_before(values: Array, starts: Array, backward: bool) -> Array:
    """Add up what precedes each value in its list or, `backward`, what follows it."""
    totals = np.empty(len(values))
    _add_before(np.array(values, np.float64), np.array(starts, np.int64), backward, totals)
    return totals


@kernel
def _add_before(values: Array, starts: Array, backward: bool, totals: Array) -> None:
    """Write each list's exclusive prefix sums, compensated, or its suffix sums if `backward`."""
    for index in range(len(starts) - 1):
        total = error = 0.0
        for i in range(starts[index], starts[index + 1]):
            position = np.uint64(starts[index] + starts[index + 1] - 1 - i if backward else i)
            totals[position] = total + error
            total, error = add_exactly(total, error, values[position])


def coverages(hits: Array, scores: Array, width: int) -> Array:
    """Count the rows of each list that score at least as high as its lowest hit."""
    scores = _at_least_32_bits(scores)
    encoding = encoding_of(scores.dtype)
    hits = hits.reshape(-1, width)
    bits = scores.view(encoding.bits).reshape(-1, width)
    result = np.empty(len(bits))

    def fill(at: slice) -> None:
        block = for_kernel(hits[at]), for_kernel(bits[at])
        _coverages(*block, encoding.flip, encoding.magnitude, result[at])

    threads.each(fill, row_blocks(bits), bits.size)
    return result


@kernel
def _coverages(hits: Array, bits: Array, flip: int, magnitude: int, result: Array) -> None:
    """Write how many keys of each list are at most its last hit's key, or 0 without a hit."""
    first = np.iinfo(np.int64).min
    for index in range(len(result)):
        last = first
        any_hit = False
        covered = 0
        for i in range(bits.shape[1]):
            key = key_of(bits[index, i], flip, magnitude)
            last = max(last, key if hits[index, i] else first)
            any_hit |= hits[index, i]
        for i in range(bits.shape[1]):
            covered += key_of(bits[index, i], flip, magnitude) <= last
        result[index] = covered if any_hit else 0
