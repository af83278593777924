"""The sort, the split and the sweep, for every target, against plain Python."""

from itertools import accumulate, groupby

import numpy as np
import pytest

from tests.kernels.routines import FORMS, load
from tpfp._runtime import routines, targets

GUARD, MARGIN = 0x5A5A5A5A, 40
# Every length up to past the largest network, and each side of the vectors' edges further on.
LENGTHS = [*range(300), *(edge + step for edge in (512, 1024, 4096) for step in (-1, 0, 1, 15, 17))]


def _any(rng, n, limits):
    return rng.integers(limits.min, limits.max, n, endpoint=True)


def _against_the_pivot(rng, n, limits):
    """The least values stand where the pivot is sampled, in the whole and in its upper parts."""
    values = np.arange(n)
    for skipped in range(0, min(n, 400), 4):
        values[skipped + (n - skipped) * (4 + 7 * np.arange(9)) // 64] = skipped - n
    return values


ORDERS = {
    "any": _any,
    "ascending": lambda *given: np.sort(_any(*given)),
    "descending": lambda *given: np.sort(_any(*given))[::-1],
    "organ pipe": lambda rng, n, limits: np.minimum(np.arange(n), np.arange(n)[::-1]),
    "saw": lambda rng, n, limits: np.arange(n) % 16 - 8,
    "highest": lambda rng, n, limits: np.full(n, limits.max),
    "ends": lambda rng, n, limits: rng.choice([limits.min, -1, 0, limits.max - 1, limits.max], n),
    "mostly least": lambda rng, n, limits: np.where(
        rng.random(n) < 0.95, 0, rng.integers(0, 99, n)
    ),
    "powers of two": lambda rng, n, limits: limits.max >> rng.integers(0, limits.bits, n),
    "against the pivot": _against_the_pivot,
}


@pytest.fixture(params=FORMS)
def form(request):
    return load(request.param)


@pytest.fixture(params=["int32", "int64"])
def draw(request):
    rng, limits = np.random.default_rng(0), np.iinfo(request.param)
    return lambda order, n: ORDERS[order](rng, n, limits).astype(request.param)


def guarded(values):
    """Copy to between margins, which `intact` checks."""
    whole = np.full(len(values) + 2 * MARGIN, GUARD, values.dtype)
    whole[MARGIN:-MARGIN] = values
    return whole[MARGIN:-MARGIN]


def intact(*arrays):
    return all((a.base[:MARGIN] == GUARD).all() & (a.base[-MARGIN:] == GUARD).all() for a in arrays)


def test_sort(form, draw):
    for order in ORDERS:
        for n in [*LENGTHS, 20_011]:
            given = draw(order, n)
            values, spare = guarded(given), guarded(given[::-1])
            form.sort(values, spare)
            assert values.tolist() == sorted(given.tolist()), (order, n)
            assert intact(values, spare), (order, n)


@pytest.mark.parametrize("order", ["any", "ascending", "ends"])
def test_split(form, draw, order):
    for n in LENGTHS:
        keys, values = draw(order, n), draw("any", n)
        pivot, target = draw(order, 1).item(), guarded(np.zeros_like(keys))
        lows = form.split(keys, pivot, values, target)
        assert sorted(target[:lows].tolist()) == sorted(values[keys < pivot].tolist()), n
        assert sorted(target[lows:].tolist()) == sorted(values[keys >= pivot].tolist()), n
        assert intact(target), n


@pytest.mark.parametrize("order", ["any", "organ pipe", "saw", "ends", "mostly least"])
def test_sweep(form, draw, order):
    for n in LENGTHS:
        words, before = np.sort(draw(order, n)), (2**40 + n, 2**32 - 5)
        runs = [[word & 1 for word in run] for _, run in groupby(words.tolist(), lambda w: w >> 1)]
        for room in (len(runs), n + 9):
            tp, fp = (guarded(np.zeros(room, np.int64)) for _ in range(2))
            assert form.sweep(words, *before, tp, fp) == len(runs), n
            for found, label, start in zip((tp, fp), (1, 0), before, strict=True):
                expected = accumulate((run.count(label) for run in runs), initial=start)
                assert found[: len(runs)].tolist() == [*expected][1:], n
            assert intact(tp, fp), n


@pytest.mark.parametrize("target", targets.SHIPPED, ids=lambda target: target.name)
def test_a_target_that_cannot_run_here_compiles(target):
    if target in targets.runnable():
        pytest.skip("It ran above.")
    code = routines.object_file(target)
    assert all(symbol.encode() in code for *_, symbol in routines.exported(target))
