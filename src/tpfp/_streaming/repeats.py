"""Notice that a query's id comes back, from a sample of the ids whose size is bounded.

The sample holds the least hashes. So an id that is in one stream's sample would be in another's
too, unless that has seen many more, and two samples add.
"""

import numpy as np

from tpfp._inputs.batch import Batch
from tpfp._inputs.messages import warn
from tpfp._runtime.arrays import Array

SAMPLE_SIZE = 8192
NO_QUERIES = np.empty(0, np.uint64)
_ODD = np.uint64(0x9E3779B97F4A7C15)  # so that multiplying by it maps no two numbers to one


def sample_of(batch: Batch) -> Array:
    ids = batch.query_ids
    assert ids is not None
    if ids.dtype.kind == "f" and (np.abs(ids) < 2.0**63).all() and (ids % 1 == 0).all():
        ids = ids.astype(np.int64)
    if ids.dtype.kind in "biuMm":
        hashes = ids.astype(np.int64).view(np.uint64) * _ODD
    else:
        from hashlib import blake2b  # too slow to import for every user

        digests = (blake2b(ascii(one).encode(), digest_size=8).digest() for one in ids.tolist())
        hashes = np.frombuffer(b"".join(digests), "<u8").astype(np.uint64)
    return np.sort(hashes)[:SAMPLE_SIZE].copy()


def joined(first: Array | None, second: Array | None) -> Array | None:
    """Return the sample of both, or warn and return None if they share an id. None stays None."""
    if first is None or second is None:
        return None
    both = np.sort(np.append(first, second), kind="stable")  # which merges the two runs
    if not (both[1:] == both[:-1]).any():
        return both[:SAMPLE_SIZE]
    warn(
        "A query's id is in more than one batch, and each batch's rows count as a query of their "
        "own. To gather them across batches, merges and ranks, pass whole_queries=False. If "
        "each batch holds whole queries and numbers them anew, pass whole_queries=True.",
        UserWarning,
    )
    return None
