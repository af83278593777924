"""How far down each of many equally long lists its last hit stands."""

import numpy as np

from tpfp._kernels.labels import row_blocks
from tpfp._kernels.lists.ordering import widened
from tpfp._kernels.sort import encoding_of, key_of
from tpfp._runtime import threads
from tpfp._runtime.arrays import Array, for_kernel
from tpfp._runtime.jit import kernel


def coverages(hits: Array, scores: Array, width: int) -> Array:
    """Count the rows of each list that score at least as high as its lowest hit."""
    scores = widened(scores)
    encoding = encoding_of(scores.dtype)
    hits, bits = hits.reshape(-1, width), scores.view(encoding.bits).reshape(-1, width)
    found = np.empty(len(bits))

    def fill(at: slice) -> None:
        _cover(
            for_kernel(hits[at]), for_kernel(bits[at]), encoding.flip, encoding.magnitude, found[at]
        )

    threads.each(fill, row_blocks(bits), bits.size)
    return found


@kernel
def _cover(hits: Array, bits: Array, flip: int, magnitude: int, found: Array) -> None:
    first = np.iinfo(np.int64).min
    for one in range(len(found)):
        last, any_hit, covered = first, False, 0
        for i in range(bits.shape[1]):
            key = key_of(bits[one, i], flip, magnitude)
            last = max(last, key if hits[one, i] else first)
            any_hit |= hits[one, i]
        for i in range(bits.shape[1]):
            covered += key_of(bits[one, i], flip, magnitude) <= last
        found[one] = covered if any_hit else 0
