"""The entry of a kernel: what it accepts, what it refuses, and what comes back."""

import sys
from itertools import pairwise
from typing import NamedTuple

import numba
import numpy as np
import pytest

from tests.runtime.processes import run
from tpfp._runtime import targets
from tpfp._runtime.intrinsics import shuffle_bytes
from tpfp._runtime.jit import Kernel, kernel


class Scaled(NamedTuple):
    values: np.ndarray
    by: tuple


class Reversed(NamedTuple):
    by: np.ndarray
    values: tuple


@kernel
def last(values):
    return values[-1]


@kernel
def echo(value):
    return value


def test_every_dtype_and_layout_finds_its_own_code():
    arrays = [np.arange(-5, 1)[::-1].astype(dtype) for dtype in "?bBhHiIlLqQfd"]
    arrays += [arrays[-1][::2], arrays[-1][::-1], np.broadcast_to(7.0, 3)]
    for array in arrays * 2:
        found, expected = last(array), array[-1].item()
        assert (found, type(found)) == (expected, type(expected))


def test_scalars_and_tuples_come_back_as_they_went():
    for value in (None, True, -(2**63), 0.1, (1, 2), (1, 2, 3), (False, 0.5, (7, None))) * 2:
        assert repr(echo(value)) == repr(value)
    for value in (np.int8(-3), np.uint32(9), np.float32(0.1), np.int64(4), np.float64(2), np.True_):
        assert repr(echo(value)) == repr(value.item())
    with pytest.raises(OverflowError):
        echo(2**63)


def test_named_tuples_are_told_apart_by_class():
    @kernel
    def first_of_values(given):
        return given.values[0]

    members = np.array([1.5]), (4, 5)
    for _ in range(2):
        assert first_of_values(Scaled(*members)) == 1.5
        assert first_of_values(Reversed(*members)) == 4


@pytest.mark.parametrize(
    "odd",
    [
        np.ones(3, ">f8"),
        np.ones(3, np.float16),
        np.ma.array(np.ones(3), mask=True),
        [1.0],
    ],
)
def test_an_array_that_would_be_misread_is_refused(odd):
    assert last(np.ones(3)) == 1
    with pytest.raises(TypeError, match="A kernel takes"):
        last(odd)


def test_an_unaligned_array_is_read_but_no_write_to_it_is_lost():
    @kernel
    def double_first(given):
        given.values[0] *= 2

    values = np.zeros(25, np.uint8)[1:].view(np.float64)
    values[:] = 1, np.nan, 3
    assert (last(values), last(values[::-1])) == (3, 1)
    with pytest.raises(TypeError, match="cannot write to an unaligned"):
        double_first(Scaled(values, ()))


def test_usual_arguments_skip_the_slow_way_and_leak_nothing(monkeypatch):
    values = np.ones(3)
    last(values), echo((1, 0.5, True))
    monkeypatch.setattr("tpfp._runtime.jit.type_of", None)
    references = sys.getrefcount(values)
    values.setflags(write=False)
    assert last(values) == 1
    assert echo((np.int64(1), np.float64(0.5), np.True_)) == (1, 0.5, True)
    assert sys.getrefcount(values) == references


def test_an_error_in_a_kernel_is_raised():
    @kernel
    def count(step):
        return len(range(0, 6, step))

    assert count(2) == 3
    with pytest.raises(RuntimeError, match="The kernel count failed"):
        count(0)


def test_an_intrinsic_can_depend_on_the_target(monkeypatch):
    for target in targets.runnable():
        monkeypatch.setattr(targets, "chosen", lambda target=target: target)
        assert Kernel(lambda: shuffle_bytes())() == target.shuffle_bytes


def test_numba_keeps_its_settings():
    before = numba.config.OPT
    assert kernel(lambda: 1)() == 1
    assert numba.config.OPT is before


def test_a_target_is_chosen_only_if_the_processor_has_all_of_it(monkeypatch):
    for better, lesser in pairwise(targets.ALL):
        for lacking in {*better.needs.split()} - {*lesser.needs.split()}:
            features = {name: name != lacking for name in better.needs.split()}
            monkeypatch.setattr(targets.llvm, "get_host_cpu_features", features.copy)
            assert targets.runnable.__wrapped__()[0] == lesser


@pytest.mark.parametrize("read", ["values[start + 15]", "count_below(values, start, 99)"])
def test_bounds_checks_catch_a_stray_index(read):
    program = f"""
    from tpfp._runtime.intrinsics import count_below
    from tpfp._runtime.jit import kernel
    read = kernel(lambda values, start: {read})
    print(read(np.arange(17), 1))
    try:
        read(np.arange(17), 2)
    except RuntimeError:
        print("caught")
    """
    assert run(program, NUMBA_BOUNDSCHECK=1).split() == ["16", "caught"]
