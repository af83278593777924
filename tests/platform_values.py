"""Print values that every platform must give to the bit: `make test-platforms`.

It reaches few kernels, since each is compiled under emulation.
"""

import platform
import sys
from importlib.metadata import version

import numpy as np

import tpfp
from tpfp._runtime import jit, targets


def rank_sum_auc(y, scores):
    negatives = np.sort(scores[~y])
    twice_below = sum(negatives.searchsorted(scores[y], side).sum() for side in ("left", "right"))
    return int(twice_below) / (2 * int(y.sum()) * len(negatives))


rng = np.random.RandomState(0)  # whose numbers no release of NumPy changes
for dtype in (np.float32, np.float64):
    for rows in (*range(2, 80), 3000, 50_000):  # every length of a vector's remainder
        y = np.arange(rows) % 3 == 0
        scores = ((rng.randint(0, 4 * rows, rows) + y * rows) / (5 * rows)).astype(dtype)
        assert tpfp.roc_auc_score(y, scores) == rank_sum_auc(y, scores), (dtype, rows)
    print(tpfp.roc_auc_score(y, scores).hex(), tpfp.average_precision_score(y, scores).hex())

y = rng.random_sample(300_000) < 0.3
logits = (8 * rng.random_sample(len(y)) + y - 4).astype(np.float32)
auc = tpfp.roc_auc_score(y, logits)
assert auc == rank_sum_auc(y, logits)
sums = tpfp.measure(y, logits, ["log_loss", "brier", "ece", "f1"], logits=True)
print(auc.hex(), *(value.hex() for value in sums.values()))

assert not jit.status(), jit.status()
libraries = (f"{name} {version(name)}" for name in ("numpy", "numba"))
system = platform.system(), platform.machine(), targets.chosen().name
print(*system, "Python", platform.python_version(), *libraries, file=sys.stderr)
