"""The processors that kernels are compiled for: a few levels, so that code can be moved."""

import os
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple

import llvmlite.binding as llvm


class Target(NamedTuple):
    name: str
    vector_bytes: int
    needs: str = ""  # the instruction sets that the processor must have
    tuning: str = ""
    model: str = ""  # a processor whose costs guide the optimiser, but not the instructions
    byte_shuffle: str = ""  # LLVM's name for it, where vectors have 16 bytes

    @property
    def shuffle_bytes(self) -> int:
        """The bytes that one instruction can reorder, or those of one word if none can."""
        return self.vector_bytes if self.vector_bytes > 16 or self.byte_shuffle else 8


_V2 = "cx16 popcnt sahf sse3 sse4.1 sse4.2 ssse3"
_V3 = f"{_V2} avx avx2 bmi bmi2 f16c fma lzcnt movbe xsave"
_V4 = f"{_V3} avx512bw avx512cd avx512dq avx512f avx512vl"
_RECENT = llvm.llvm_version_info >= (17,)
# Gathers are slower than plain loads on AMD, and on Intel since the Downfall microcode.
_NO_GATHER = "+prefer-no-gather,+prefer-no-scatter" if _RECENT else ""
_UNROLLING = "znver4" if _RECENT else ""  # takes 7% off the AUC of a million rows
TRIPLE: str = llvm.get_process_triple()

if TRIPLE.startswith("x86_64"):
    SHIPPED = [
        Target("x86-64-v4", 64, _V4, f"-prefer-256-bit,{_NO_GATHER}".strip(","), _UNROLLING),
        Target("x86-64-v3", 32, _V3, _NO_GATHER),
    ]
    ALL = [
        *SHIPPED,
        Target("x86-64-v2", 16, _V2, byte_shuffle="llvm.x86.ssse3.pshuf.b.128"),
        Target("x86-64", 16),
    ]
elif TRIPLE.startswith(("aarch64-", "arm64-")):
    ALL = SHIPPED = [Target("generic", 16, byte_shuffle="llvm.aarch64.neon.tbl1.v16i8")]
else:
    ALL = SHIPPED = [Target("generic", 16)]


@cache
def runnable() -> list[Target]:
    """Return the targets whose code runs here, best first."""
    present = set()
    with suppress(RuntimeError):  # LLVM cannot ask every processor
        present = {name for name, has in llvm.get_host_cpu_features().items() if has}
    return [target for target in ALL if present.issuperset(target.needs.split())]


@cache
def chosen() -> Target:
    """Return the best target, or a lesser one if NUMBA_CPU_NAME names it."""
    named = (target for target in runnable() if target.name == os.environ.get("NUMBA_CPU_NAME"))
    return next(named, runnable()[0])


def machine_for(target: Target) -> Any:
    """Return LLVM's code generator, with the models of addressing that Numba's own code has."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    family = llvm.Target.from_triple(TRIPLE)
    reloc = {"x86": "static", "ppc": "pic"}.get(family.name[:3], "default")
    return family.create_target_machine(
        target.name, target.tuning, opt=3, reloc=reloc, codemodel="jitdefault", jit=True
    )
