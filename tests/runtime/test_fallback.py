"""If an internal of Numba, llvmlite or NumPy is gone or has changed, we are slower, never wrong."""

import json

import pytest

from tests.runtime.processes import run

CHANGES = {
    "none": "",
    "_nrt": "del options._nrt",
    "no_cfunc_wrapper": "del options.no_cfunc_wrapper",
    "the lock": "sys.modules['numba.core.compiler_lock'] = None",
    "lower_builtin": "del numba.extending.lower_builtin",
    "add_object_file": "del llvm.ExecutionEngine.add_object_file",
    "a symbol": "loader.SYMBOLS |= {'PyFunction_OfAnotherAge'}",
    "NumPy's array": "loader.FLAGS += 8",
    "Numba's arguments": "linker.EntryPoint._scalar = lambda self, value, kind: linker.INT32(0)",
    "Numba's results": (
        "linker.EntryPoint._box = lambda e, *_, box=linker.EntryPoint._box: box(e, 0, None)"
    ),
}
LOG = "import logging, sys; logging.basicConfig(stream=sys.stdout, format='%(message)s')\n"
WARNING = "fall back to plain numba.njit"
PROGRAM = """
import sys, types, numba.extending, llvmlite.binding as llvm
from numba.core import cpu
from tpfp._runtime import linker, loader
from tpfp._runtime.intrinsics import bit_length, count_below, prefetch, shuffle_bytes
from tpfp._runtime.jit import helper, kernel
(options,) = (base for base in cpu.CPUTargetOptions.__mro__ if "_nrt" in vars(base))
numba.njit(lambda: 0)()  # Numba finishes its own imports
{change}

@helper
def below(values, limit):
    prefetch(values, 99)
    return count_below(values, np.uint64(2), limit)

@kernel
def example(values, limit):
    return below(values, limit), bit_length(limit), shuffle_bytes() >= 8

print(example(np.arange(20), 9), isinstance(example.run, types.BuiltinFunctionType))
"""


@pytest.mark.parametrize("change", CHANGES)
def test_a_changed_internal_leads_to_plain_compilation(change):
    lines = run(LOG + PROGRAM.format(change=CHANGES[change])).splitlines()
    if change == "none":
        assert lines == ["(7, 4, True) True"]
    else:
        warning, result = lines
        assert result == "(7, 4, True) False"
        assert WARNING in warning


def test_plain_compilation_gives_the_same_bits_and_one_warning():
    program = """
from tpfp._runtime import jit, loader
{}
weight = np.linspace(0.1, 3, len(big_y))
print(tpfp.roc_auc_score(big_y, big_score, sample_weight=weight).hex())
print(jit.status())
"""
    warning, value, status = run(LOG + program.format("loader.FLAGS += 8")).splitlines()
    assert value == run(LOG + program.format(""))
    assert WARNING in warning
    assert status == warning


def test_a_kernel_that_needs_numba_at_run_time_is_left_to_it():
    program = """
import math
from tpfp._runtime.jit import kernel
print(kernel(lambda x: math.gamma(x))(5.0))
"""
    warning, value = run(LOG + program).splitlines()
    assert value == "24.0"
    assert WARNING in warning


def test_each_kernel_with_an_intrinsic_is_right_when_it_alone_is_refused():
    """Numba does not optimise here, which saves most of the time."""
    output = run("from tests.runtime import refusals; refusals.main()", NUMBA_OPT=0)
    outcomes = json.loads(output)
    assert "areas.from_sorted._count_rows" in outcomes
    assert outcomes == dict.fromkeys(outcomes, "same")
