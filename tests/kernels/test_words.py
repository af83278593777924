"""What is done to words in cache, at lengths and in patterns that reach each branch."""

from fractions import Fraction
from itertools import groupby

import numpy as np
import pytest

from tests.samples import close
from tpfp._kernels import sort
from tpfp._kernels.areas import from_sorted
from tpfp._runtime.jit import kernel

sort_or_rank = kernel(sort.sort_or_rank)
sort_with_payload = kernel(sort.sort_with_payload)
count_pairs = kernel(from_sorted.count_pairs)
weigh_pairs = kernel(from_sorted.weigh_pairs)


def _spread(rng, n):
    return rng.integers(-(2**62), 2**62, n)


KEYS = {
    "spread": _spread,
    "one near pair": lambda rng, n: np.r_[_spread(rng, n - 2), 5, 6],
    "near pairs": lambda rng, n: _spread(rng, n // 2 + 1).repeat(2)[:n] ^ rng.integers(0, 4, n),
    "tied, with low bits unused": lambda rng, n: rng.integers(-n, n, n) << 40 | 1,
    "one cluster": lambda rng, n: np.r_[-(2**62), 2**62 - 1, rng.integers(0, 2**20, n - 2)],
    "close": lambda rng, n: rng.integers(0, n, n),
    "ties of about ten": lambda rng, n: rng.integers(0, n // 10 + 1, n),
    "long ties": lambda rng, n: rng.choice(4, n, p=[0.01, 0.8, 0.15, 0.04]),
    "whole tiles": lambda rng, n: np.arange(n) // 1024,
}


@pytest.fixture(params=[2, 513, 7000, 33_000])
def n(request):
    return request.param


@pytest.fixture(params=KEYS)
def words(request, n):
    rng = np.random.default_rng(n)
    return rng.permutation(KEYS[request.param](rng, n) * 2 + rng.integers(0, 2, n))


def runs(words):
    return [[word & 1 for word in run] for _, run in groupby(words, lambda word: word >> 1)]


def pair_totals(words, weights):
    """Return both classes' weights and twice the weight of the pairs ranked right, exactly."""
    tp = fp = twice_concordant = 0
    for _, run in groupby(zip(words.tolist(), weights, strict=True), lambda row: row[0] >> 1):
        own = [0, 0]
        for word, weight in run:
            own[word & 1] += weight
        twice_concordant += own[0] * (2 * tp + own[1])
        tp, fp = tp + own[1], fp + own[0]
    return tp, fp, twice_concordant


def test_ranks_keep_order_ties_and_labels(words, n):
    expected = runs(sorted(words.tolist()))
    sort_or_rank(words, np.empty_like(words), True)
    assert (words[1:] >= words[:-1]).all()
    assert runs(words.tolist()) == expected


@pytest.mark.parametrize("dtype", ["int32", "int64"])
def test_a_payload_moves_along_and_equal_words_keep_their_order(words, n, dtype):
    words, payload = words.astype(dtype), sort.allocate_payload(n)
    given, payload[0, :n] = words.tolist(), np.arange(n)
    sort_with_payload(words, payload[0], payload)
    assert words.tolist() == sorted(given)
    assert payload[0, :n].tolist() == sorted(range(n), key=given.__getitem__)


def test_pairs_are_counted(words, n):
    words.sort()
    tp, fp, twice_concordant = pair_totals(words, [1] * n)
    assert count_pairs(words, 2**31) == (2**31 + tp, twice_concordant + 2**32 * fp)


def test_pairs_are_weighed(words, n):
    words.sort()
    weights, payload = 1 << np.random.default_rng(1).integers(0, 60, n), sort.allocate_payload(n)
    tp, fp, twice_concordant = pair_totals(words, weights.tolist())
    right = Fraction(twice_concordant, 2 * tp * fp or 1)
    for scale in (1, 2.0**700, 2.0**-900):
        payload[0, :n] = weights * scale
        expected = tp * scale, fp * scale, right, 1 - right if tp and fp else 0
        assert weigh_pairs(words, payload, 0) == close(expected)
