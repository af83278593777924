"""Number the labels of any type from 0, in sorted order."""

from tpfp._inputs.labels import codes, distinct
from tpfp._kernels.arrays import Array


def encode(values: Array) -> tuple[Array, Array]:
    """Return the labels present, sorted, and each row's index among them, in some integer dtype."""
    labels = distinct(values)
    return labels, codes(values, labels)
