"""NumPy 1 on Windows makes 32-bit integers unless it is told otherwise."""

import numpy as np
import pytest

import tpfp
from tpfp._kernels.labels import tallies
from tpfp._kernels.sort import partitioning
from tpfp._results import confusion_matrix


class Narrow:
    """Stands in for that NumPy."""

    def __getattr__(self, name):
        return getattr(np, name)

    def arange(self, stop, dtype=np.int32):
        return np.arange(stop, dtype=dtype)

    def array(self, values, dtype=None):
        made = np.array(values, dtype)
        return made.astype(np.int32) if dtype is None and made.dtype == np.int64 else made


def test_the_sample_of_a_large_input_is_the_same(monkeypatch):
    scores = np.arange(2_000_000, dtype=np.float32)
    expected = partitioning.sample_keys(scores)
    monkeypatch.setattr(partitioning, "np", Narrow())
    assert np.array_equal(partitioning.sample_keys(scores), expected)


@pytest.mark.parametrize(
    "count", [lambda y: tpfp.confusion(y, y), lambda y: tpfp.evaluate(y, y).at(1)]
)
def test_counts_have_64_bits(monkeypatch, count):
    for module in (confusion_matrix, tallies):
        monkeypatch.setattr(module, "np", Narrow())
    assert count(np.array([0, 1, 1])).to_array().dtype == np.int64
