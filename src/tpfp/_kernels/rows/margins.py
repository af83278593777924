"""How far each row's true class leads the others."""

import numpy as np

from tpfp._kernels.labels import row_blocks
from tpfp._runtime import threads
from tpfp._runtime.arrays import Array, for_kernel
from tpfp._runtime.jit import kernel


def hinge_losses(truth: Array, scores: Array) -> Array:
    """Return what each lead lacks of 1. A single column is the second class's lead."""
    losses, scores = np.empty(len(truth)), scores.reshape(len(truth), -1)
    dtype = np.float32 if scores.dtype.char in "ef" else np.float64

    def fill(at: slice) -> None:
        classes, block = (
            truth[at].astype(np.int64, copy=False),
            scores[at].astype(dtype, copy=False),
        )
        _hinge_losses(for_kernel(classes), for_kernel(block), losses[at])

    threads.each(fill, row_blocks(scores), scores.size)
    return losses


@kernel
def _hinge_losses(truth: Array, scores: Array, losses: Array) -> None:
    if scores.shape[1] == 1:
        for i in range(len(truth)):
            losses[i] = max(0.0, 1 - np.float64(scores[i, 0]) * (2.0 * truth[i] - 1))
        return
    for i in range(len(truth)):
        own, rival = np.float64(scores[i, np.uint64(truth[i])]), -np.inf
        for j in range(scores.shape[1]):
            rival = max(rival, -np.inf if j == truth[i] else np.float64(scores[i, j]))
        losses[i] = 1.0 if own == rival else max(0.0, 1 - (own - rival))  # infinities can tie
