"""The intrinsics that are too long to repeat in every kernel, as one object file per target.

A kernel calls them by name, so they are compiled once, and loaded before the first that does.
"""

from collections.abc import Iterator
from typing import Any

from llvmlite import ir

from tpfp._runtime import linker, loader
from tpfp._runtime.routines.quicksort import define_sort, define_split
from tpfp._runtime.routines.sweep import define_sweep
from tpfp._runtime.routines.writer import INDEX
from tpfp._runtime.targets import Target

_DEFINITIONS = {"sort": define_sort, "split": define_split, "sweep": define_sweep}


def kinds(bits: int) -> dict[str, Any]:
    """Return the type of each routine for words of this width. Each returns a count."""
    word, counts = ir.IntType(bits), INDEX.as_pointer()
    array = word.as_pointer()
    return {
        "sort": ir.FunctionType(INDEX, [array, INDEX, array]),
        "split": ir.FunctionType(INDEX, [array, INDEX, word, array, array]),
        "sweep": ir.FunctionType(INDEX, [array, INDEX, INDEX, INDEX, counts, INDEX, counts]),
    }


def exported(target: Target) -> Iterator[tuple[str, int, str]]:
    """Yield each routine's name, its width and its symbol."""
    for name in _DEFINITIONS:
        for bits in (32, 64):
            yield name, bits, f"{loader.ROUTINE}{name}{bits}_{target.name.replace('-', '_')}"


def source(target: Target) -> str:
    """Return the LLVM text. Of the target, only its name and its width of vector matter."""
    module = ir.Module()
    for name, bits, symbol in exported(target):
        _DEFINITIONS[name](module, symbol, kinds(bits)[name], target.vector_bytes)
    return str(module)


def object_file(target: Target) -> bytes:
    return linker.library(source(target), {symbol for *_, symbol in exported(target)}, target)
