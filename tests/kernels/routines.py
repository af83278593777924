"""Every form of the vector routines, as functions with the arguments of their Python forms.

A processor without AVX-512 still runs that form's logic: LLVM narrows its vectors, and plain
code stands in for the two instructions that it names.
"""

import ctypes
from functools import cache
from types import SimpleNamespace

import llvmlite.binding as llvm
import numpy as np
import pytest

from tpfp._runtime import intrinsics, linker, routines, targets

FORMS = ["Python", *(target.name for target in targets.ALL)]


def _lane_by_lane(header, kind, lanes, step):
    """Build a vector in `%v0`, `%v1` and so on, from the text of a `step` for lane `i`."""
    steps = "".join(step.format(i=i, j=i + 1, vector=kind) for i in range(lanes))
    return f"define {kind} {header}{steps} ret {kind} %v{lanes} }}\n"


# What Intel's manual says of vpcompressd and vpermq.
_STAND_INS = {
    "mask.compress.v16i32": _lane_by_lane(
        "@stand_in.mask.compress.v16i32(<16 x i32> %from, <16 x i32> %v0, <16 x i1> %mask) {"
        " %n0 = add i32 0, 0",
        "<16 x i32>",
        16,
        """
        %x{i} = extractelement {vector} %from, i32 {i}
        %m{i} = extractelement <16 x i1> %mask, i32 {i}
        %w{i} = insertelement {vector} %v{i}, i32 %x{i}, i32 %n{i}
        %v{j} = select i1 %m{i}, {vector} %w{i}, {vector} %v{i}
        %s{i} = zext i1 %m{i} to i32
        %n{j} = add i32 %n{i}, %s{i}
        """,
    ),
    "permvar.di.512": _lane_by_lane(
        "@stand_in.permvar.di.512(<8 x i64> %from, <8 x i64> %v0) {",
        "<8 x i64>",
        8,
        """
        %n{i} = extractelement {vector} %v0, i32 {i}
        %m{i} = and i64 %n{i}, 7
        %x{i} = extractelement {vector} %from, i64 %m{i}
        %v{j} = insertelement {vector} %v{i}, i64 %x{i}, i32 {i}
        """,
    ),
}


def _narrowed(target):
    lines = routines.source(target).replace("llvm.x86.avx512.", "stand_in.").splitlines()
    kept = (line for line in lines if not (line.startswith("declare") and "stand_in" in line))
    text = "\n".join([*kept, *(s.replace(") {", ") noinline {", 1) for s in _STAND_INS.values())])
    symbols = {symbol for *_, symbol in routines.exported(target)}
    return linker.library(text, symbols, targets.runnable()[0])


@cache
def load(form):
    if form == "Python":
        return intrinsics
    (target,) = (target for target in targets.ALL if target.name == form)
    if target in targets.runnable():
        code = routines.object_file(target)
    elif target.vector_bytes == 64 and targets.runnable()[0].vector_bytes == 32:
        code = _narrowed(target)
    else:
        pytest.skip(f"This processor cannot run {form}.")
    machine = targets.machine_for(targets.runnable()[0])
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    symbols = {(name, bits): symbol for name, bits, symbol in routines.exported(target)}

    def call(name, *arguments):
        address = engine.get_function_address(symbols[name, 8 * arguments[0].itemsize])
        function = ctypes.CFUNCTYPE(*[ctypes.c_int64] * (1 + len(arguments)))(address)
        return function(*(a.ctypes.data if type(a) is np.ndarray else int(a) for a in arguments))

    return SimpleNamespace(
        sort=lambda values, spare: call("sort", values, len(values), spare),
        split=lambda keys, *rest: call("split", keys, len(keys), *rest),
        sweep=lambda words, *rest: call(
            "sweep", words, len(words), *rest[:3], len(rest[2]), rest[3]
        ),
    )
