"""Number the labels of any type from 0, in sorted order."""

import numpy as np

from tpfp._kernels.labels import extremes, number_objects, number_patterns, number_range, renumber
from tpfp._runtime.arrays import Array


def encode(values: Array) -> tuple[Array, Array]:
    """Return the labels present, sorted, and each row's index among them, as int64.

    The indices may be the caller's own array.
    """
    if values.dtype.kind in "biu":
        low, high = map(int, extremes(values))
        if high - low < 1024 + 4 * len(values) and high < 1 << 63:
            offsets, codes = number_range(values, low, high - low + 1)
            return (offsets + low).astype(values.dtype), codes
    if values.dtype.kind == "O":
        found, codes = number_objects(values)
        labels = np.array(sorted(set(found)), dtype=object)
        return labels, renumber(codes, positions(found, labels))
    found, codes = number_patterns(values)
    labels, ranks = np.unique(found, return_inverse=True)
    if labels.dtype.kind == "f":
        labels[labels == 0] = 0  # -0.0 becomes 0.0, whichever came first
    return labels, renumber(codes, ranks)


def distinct(values: Array) -> Array:
    """Return the labels present, sorted."""
    return encode(values)[0]


def positions(values: Array, labels: Array) -> Array:
    """Return each value's index in `labels`, or -1."""
    index = {label: i for i, label in enumerate(labels.tolist())}
    return np.array([index.get(value, -1) for value in values.tolist()], np.int64)
