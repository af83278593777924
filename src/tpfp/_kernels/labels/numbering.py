"""Give equal labels equal numbers, without sorting the rows."""

import numpy as np

from tpfp._runtime import sizes, threads
from tpfp._runtime.arrays import WHOLE_NUMBERS, Array, for_kernel
from tpfp._runtime.jit import kernel

_FIRST_SLOT_BITS, _GROWTH_BITS = 10, 4
_SLOTS_PER_LABEL = 4
_SHARED_OBJECTS = 1024


def number_range(values: Array, low: int, span: int) -> tuple[Array, Array]:
    """For whole numbers in [low, low + span): the offsets that occur, and each row's rank."""
    seen = np.zeros(span, np.bool_)

    def block(at: slice) -> Array:
        return for_kernel(values[at], WHOLE_NUMBERS)

    threads.stream(lambda at: _mark(block(at), low, seen), len(values))
    offsets = np.flatnonzero(seen)
    if low == 0 and len(offsets) == span and values.dtype == np.int64:
        return offsets, values
    ranks, codes = seen.cumsum() - 1, np.empty(len(values), np.int64)
    threads.stream(lambda at: _look_up(block(at), low, ranks, codes[at]), len(values))
    return offsets, codes


@kernel
def _mark(values: Array, low: int, seen: Array) -> None:
    for i in range(len(values)):
        offset = np.uint64(np.int64(values[i]) - low)
        if not seen[offset]:  # reading leaves the table in every thread's cache
            seen[offset] = True


@kernel
def _look_up(values: Array, low: int, ranks: Array, codes: Array) -> None:
    for i in range(len(values)):
        codes[i] = ranks[np.uint64(np.int64(values[i]) - low)]


def renumber(codes: Array, numbers: Array) -> Array:
    """Replace each of our own `codes` by `numbers[code]`, in place."""
    threads.stream(lambda at: _look_up(for_kernel(codes[at]), 0, numbers, codes[at]), len(codes))
    return codes


def number_patterns(values: Array) -> tuple[Array, Array]:
    """Return the distinct bit patterns, in order of appearance, and each row's index among them."""
    word = np.dtype(np.uint8 if values.itemsize % 4 else np.uint32)
    codes, slot_bits = np.empty(len(values), np.int64), _FIRST_SLOT_BITS
    while True:
        slots, count = np.zeros(1 << slot_bits, np.int64), 0
        found = np.empty((len(slots) // _SLOTS_PER_LABEL, values.itemsize // word.itemsize), word)
        for at in threads.blocks(len(values), sizes.BLOCK_ROWS):
            words = for_kernel(values[at]).view(word).reshape(-1, found.shape[1])
            if (count := _number_block(words, slot_bits, slots, found, count, codes[at])) < 0:
                break
        else:
            return found[:count].view(values.dtype)[:, 0], codes
        slot_bits = min(slot_bits + _GROWTH_BITS, (len(values) * _SLOTS_PER_LABEL).bit_length())


def number_objects(values: Array) -> tuple[Array, Array]:
    """Return objects, and each row's index among them. Equal ones may still appear twice.

    A column of a few labels mostly points to the same few objects, and telling those by their
    address is ten times as quick as asking Python about every row.
    """
    addresses = np.frombuffer(np.ascontiguousarray(values), np.intp)
    sample = addresses[:: len(values) // _SHARED_OBJECTS + 1]
    if len(values) <= sizes.BATCH_ROWS or 2 * len(set(sample.tolist())) > len(sample):
        return values, np.arange(len(values))
    found, codes = number_patterns(addresses)
    rows = np.empty(len(found), np.int64)
    rows[codes] = np.arange(len(values))
    return values[rows], codes


@kernel
def _number_block(
    words: Array, slot_bits: int, slots: Array, found: Array, count: int, codes: Array
) -> int:
    """Add new rows to `found[:count]`; return the new count, or -1 if there is no room.

    A slot holds a row's number plus one, or 0 if it is free.
    """
    width, mask = words.shape[1], len(slots) - 1
    for i in range(len(words)):
        mixed = np.int64(0)
        for j in range(width):
            mixed = (mixed + np.int64(words[i, j])) * -0x61C8864680B583EB
        slot = (mixed ^ (mixed >> 32)) * 0x2545F4914F6CDD1D >> (64 - slot_bits)
        while True:
            code = slots[np.uint64(slot & mask)] - 1
            if code < 0:
                if count == len(found):
                    return -1
                for j in range(width):
                    found[count, j] = words[i, j]
                code, count = count, count + 1
                slots[np.uint64(slot & mask)] = count
            differs = False
            for j in range(width):
                differs |= found[np.uint64(code), j] != words[i, j]
            if not differs:
                break
            slot += 1
        codes[i] = code
    return count
