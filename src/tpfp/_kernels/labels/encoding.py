"""Check labels and turn them into flags or class numbers, without sorting the rows."""

from typing import Any

import numpy as np

from tpfp._runtime import sizes, threads
from tpfp._runtime.arrays import WHOLE_NUMBERS, Array, for_kernel, widening
from tpfp._runtime.jit import kernel

CHECK_ROWS = 16_384  # a wrong guess at the labels is noticed within this many rows
_INT64 = np.dtype(np.int64)
_ONE_AND_ZERO = {np.dtype(code): np.array((1, 0), code) for code in "bhilqfd"}

STAGED = widening(np.bool_, np.int64, np.float32, np.float64)  # the dtypes of `copy_within`

_FIRST_SLOT_BITS = 10
_GROWTH_BITS = 4
_SLOTS_PER_LABEL = 4
_SHARED_OBJECTS = 1024


def has_nan(values: Array) -> bool:
    """Tell whether a non-empty float array holds a NaN."""
    if values.itemsize == 2:  # NumPy has no vector loops for float16, so look at the bits
        bits = values.view(np.uint16)
        return any(threads.stream(lambda at: (bits[at] & 0x7FFF).max() > 0x7C00, len(bits)))
    if len(values) <= sizes.CACHE_ROWS:
        highest = values[values.argmax()]  # argmax finds any NaN, with less overhead than max
        return bool(highest != highest)
    return bool(np.isnan(threads.stream(lambda at: values[at].max(), len(values))).any())


def extremes(values: Array) -> tuple[Any, Any]:
    """Return the least and the greatest of non-empty `values`; both are NaN if any value is."""
    if values.dtype is _INT64 and values.ndim == 1 and len(values) <= sizes.CACHE_ROWS:
        return _extremes.run(np.ascontiguousarray(values))  # one pass in place of two
    if len(values) <= sizes.CACHE_ROWS:
        return values.item(values.argmin()), values.item(values.argmax())
    blocks = threads.blocks(len(values), sizes.BLOCK_ROWS // 2 + 1)  # to be read twice in cache
    ends = np.array(
        threads.each(lambda at: (values[at].min(), values[at].max()), blocks, len(values))
    )
    return ends.min().item(), ends.max().item()


@kernel
def _extremes(values: Array) -> tuple[int, int]:
    """Return the least and the greatest value."""
    least = most = values[0]
    for i in range(len(values)):
        least, most = min(least, values[i]), max(most, values[i])
    return int(least), int(most)


def flag_one_of_two(labels: Array, flagged: Any, other: Any) -> tuple[Array, int] | None:
    """Return `labels == flagged` and how many are, or None if some label is neither value."""
    flags = np.empty(len(labels), np.bool_)
    pair = np.array((flagged, other), labels.dtype)
    labels = signed(labels)
    pair = signed(pair)
    counts = threads.stream(lambda at: _flag(for_kernel(labels[at]), pair, flags[at]), len(labels))
    return None if min(counts) < 0 else (flags, int(sum(counts)))


def flag_ones(labels: Array) -> Array | None:
    """Return `labels == 1` for one block, or None if some label is neither 0 nor 1."""
    if labels.dtype.kind == "b":
        return for_kernel(labels)
    labels = for_kernel(signed(labels))
    flags = np.empty(len(labels), np.bool_)
    return flags if _flag.run(labels, _ONE_AND_ZERO[labels.dtype], flags) >= 0 else None


def signed(labels: Array) -> Array:
    """View unsigned labels as signed. Equality is unchanged, and fewer kernels are compiled."""
    return labels.view(f"i{labels.itemsize}") if labels.dtype.kind == "u" else labels


@kernel
def _flag(labels: Array, pair: Array, flags: Array) -> int:
    """Write `labels == pair[0]` and return how many are, or -1 if a label is not in `pair`."""
    flagged = pair[0]
    other = pair[1]
    total = 0
    for start in range(0, len(labels), CHECK_ROWS):
        tile = labels[start : start + CHECK_ROWS]
        tile_flags = flags[start:]
        has_other = False
        count = np.int32(0)  # which fills twice the vector lanes
        for i in range(len(tile)):
            label = tile[i]
            tile_flags[i] = label == flagged
            count = np.int32(count + (label == flagged))
            has_other |= (label != flagged) & (label != other)
        if has_other:
            return -1
        total += int(count)
    return total


@kernel
def copy_within(values: Array, bounds: Array, ends_only: bool, buffer: Array, start: int) -> bool:
    """Copy the values to `buffer` from `start` on, and return whether all are allowed.

    Allowed are the three `bounds` and, unless `ends_only`, whatever lies between the first two.
    """
    low, high, ignored = bounds[0], bounds[1], bounds[2]
    copies = buffer[start : start + len(values)]
    allowed = len(copies) == len(values)
    for i in range(len(copies)):
        value = copies[i] = values[i]
        between = (value > low) & (value < high) & (not ends_only)
        allowed &= between | (value == low) | (value == high) | (value == ignored)
    return allowed


def number_range(values: Array, low: int, span: int) -> tuple[Array, Array]:
    """Return the offsets from `low` that occur, all below `span`, and each row's rank in them."""
    seen = np.zeros(span, np.bool_)

    def block(at: slice) -> Array:
        return for_kernel(values[at], WHOLE_NUMBERS)

    threads.stream(lambda at: _mark(block(at), low, seen), len(values))
    offsets = np.flatnonzero(seen)
    if low == 0 and len(offsets) == span and values.dtype == np.int64:
        return offsets, values
    ranks = seen.cumsum() - 1
    codes = np.empty(len(values), np.int64)
    threads.stream(lambda at: _look_up(block(at), low, ranks, codes[at]), len(values))
    return offsets, codes


@kernel
def _mark(values: Array, low: int, seen: Array) -> None:
    """Set `seen[value - low]` for every value."""
    for i in range(len(values)):
        offset = np.uint64(np.int64(values[i]) - low)
        if not seen[offset]:  # an unconditional write would evict the line from other cores
            seen[offset] = True


@kernel
def _look_up(values: Array, low: int, ranks: Array, codes: Array) -> None:
    """Write `ranks[value - low]` for every value. `codes` may be `values` itself."""
    for i in range(len(values)):
        codes[i] = ranks[np.uint64(np.int64(values[i]) - low)]


def renumber(codes: Array, numbers: Array) -> Array:
    """Replace each code by `numbers[code]`, in place, so `codes` must not be a user's array."""
    threads.stream(lambda at: _look_up(for_kernel(codes[at]), 0, numbers, codes[at]), len(codes))
    return codes


def number_patterns(values: Array) -> tuple[Array, Array]:
    """Return the distinct bit patterns, in order of appearance, and each row's index among them."""
    word = np.dtype(np.uint8 if values.itemsize % 4 else np.uint32)
    codes = np.empty(len(values), np.int64)
    slot_bits = _FIRST_SLOT_BITS
    while True:
        slots = np.zeros(1 << slot_bits, np.int64)
        count = 0
        distinct = np.empty(
            (len(slots) // _SLOTS_PER_LABEL, values.itemsize // word.itemsize), word
        )
        for at in threads.blocks(len(values), sizes.BLOCK_ROWS):
            words = for_kernel(values[at]).view(word).reshape(-1, distinct.shape[1])
            if (count := _number_block(words, slot_bits, slots, distinct, count, codes[at])) < 0:
                break
        else:
            return distinct[:count].view(values.dtype)[:, 0], codes
        slot_bits = min(slot_bits + _GROWTH_BITS, (len(values) * _SLOTS_PER_LABEL).bit_length())


def number_objects(values: Array) -> tuple[Array, Array]:
    """Return objects, and each row's index among them. Equal objects may appear twice.

    A column of a few labels mostly points to the same few objects. Comparing their addresses is ten
    times as fast as asking Python about every row.
    """
    addresses = np.frombuffer(np.ascontiguousarray(values), np.intp)
    sample = addresses[:: len(values) // _SHARED_OBJECTS + 1]
    if len(values) <= sizes.BATCH_ROWS or 2 * len(set(sample.tolist())) > len(sample):
        return values, np.arange(len(values))
    distinct, codes = number_patterns(addresses)
    rows = np.empty(len(distinct), np.int64)
    rows[codes] = np.arange(len(values))
    return values[rows], codes


@kernel
def _number_block(
    words: Array, slot_bits: int, slots: Array, distinct: Array, count: int, codes: Array
) -> int:
    """Number rows through a hash table with linear probing, adding new ones to `distinct`.

    Return the new `count`, or -1 if `distinct` is full. A slot holds an index into `distinct` plus
    one, or 0 if it is free.
    """
    width = words.shape[1]
    mask = len(slots) - 1
    for i in range(len(words)):
        hashed = np.int64(0)
        for j in range(width):
            hashed = (hashed + np.int64(words[i, j])) * -0x61C8864680B583EB
        slot = (hashed ^ (hashed >> 32)) * 0x2545F4914F6CDD1D >> (64 - slot_bits)
        while True:
            code = slots[np.uint64(slot & mask)] - 1
            if code < 0:
                if count == len(distinct):
                    return -1
                for j in range(width):
                    distinct[count, j] = words[i, j]
                code = count
                count += 1
                slots[np.uint64(slot & mask)] = count
            differs = False
            for j in range(width):
                differs |= distinct[np.uint64(code), j] != words[i, j]
            if not differs:
                break
            slot += 1
        codes[i] = code
    return count
