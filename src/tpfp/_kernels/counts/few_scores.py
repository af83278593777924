"""Count rows per score in a hash table, so that only the few distinct scores need sorting."""

from collections.abc import Iterator

import numpy as np

from tpfp._kernels.counts.steps import pool_steps
from tpfp._kernels.forms import Points, Rows
from tpfp._kernels.sort import encoding_of
from tpfp._runtime import sizes, threads
from tpfp._runtime.arrays import WORDS, Array, for_kernel
from tpfp._runtime.jit import kernel

_SLOTS_PER_SCORE = 32  # a collision is a mispredicted branch, so keep the table sparse
_MAX_PROBES = 16


def count_few_scores(rows: Rows, distinct: int) -> Points | None:
    """Count unweighted rows of about so many `distinct` scores, unless the table fills up."""
    size = len(rows.scores)
    slot_bits = (min(max(distinct * _SLOTS_PER_SCORE, 1024), sizes.MAX_SLOTS) - 1).bit_length()
    bits = rows.scores.view(encoding_of(rows.scores.dtype).bits)
    word = WORDS[bits.dtype]
    full, scratch = False, (word.itemsize + 16) << slot_bits

    def work(blocks: Iterator[slice]) -> tuple[Array, Array]:
        nonlocal full
        slots, counts = np.zeros(1 << slot_bits, word), np.zeros(2 << slot_bits, np.int64)
        for block in blocks:
            columns = for_kernel(bits[block], WORDS), for_kernel(rows.positive[block])
            if full or not _count_block(*columns, slot_bits, slots, counts):
                full = True
                return slots, counts
        used = np.flatnonzero(counts[::2] + counts[1::2])
        return slots[used], counts.reshape(-1, 2)[used]

    tables = threads.share(work, threads.blocks(size, sizes.BLOCK_ROWS), size, scratch)
    if full:
        return None
    slots, counts = map(np.concatenate, zip(*tables, strict=True))
    return pool_steps(slots.astype(bits.dtype).view(rows.scores.dtype), counts[:, 1], counts[:, 0])


@kernel
def _count_block(bits: Array, positive: Array, slot_bits: int, slots: Array, counts: Array) -> bool:
    """Add each row to `counts[2 * slot + label]`; return False if the table has grown too full.

    A slot holding 0 is free, except slot 0: the bit pattern 0 hashes there and owns it.
    """
    mask = (1 << slot_bits) - 1
    for i in range(len(bits)):
        score = bits[i]
        slot = np.uint64((np.int64(score) * -0x61C8864680B583EB >> (64 - slot_bits)) & mask)
        probes = 0
        while slots[slot] != score:
            if slots[slot] == 0 and slot != 0:
                slots[slot] = score
            elif probes == _MAX_PROBES:
                return False
            else:
                probes += 1
                slot = np.uint64((np.int64(slot) + probes) & mask)
        counts[slot + slot + np.uint64(positive[i])] += 1
    return True
