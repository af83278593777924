"""Join Numba's code for a kernel to its entry, and optimise both into one object file."""

import re
from collections.abc import Iterable
from functools import cache
from typing import Any

import llvmlite.binding as llvm

from tpfp._runtime import loader, targets
from tpfp._runtime.entry import KERNEL

_IN_C_LIBRARY = {"numba_frexp": "frexp", "numba_ldexp": "ldexp"}
_machine_for = cache(targets.machine_for)


class NotSelfContainedError(Exception):
    """The code cannot run without Numba, or Numba's conventions are not those of the entry."""


def object_file(kernel: str, others: Iterable[str], symbol: str, target: targets.Target) -> bytes:
    """Link modules of LLVM text. What the `others` define replaces a weak function in `kernel`."""
    context = llvm.create_context()
    module = llvm.parse_assembly(kernel, context)
    for function in module.functions:
        function.name = _IN_C_LIBRARY.get(function.name, function.name)
    defined = (function for function in module.functions if not function.is_declaration)
    (own,) = (function for function in defined if function.linkage == llvm.Linkage.external)
    own.name = KERNEL
    for text in others:
        other = llvm.parse_assembly(text, context)
        other.triple, other.data_layout = module.triple, module.data_layout
        if any(f.name == KERNEL and _arguments(f) != _arguments(own) for f in other.functions):
            raise NotSelfContainedError(f"Numba passes the arguments as {_arguments(own)}.")
        module.link_in(other)
    if "numba.dynamic.globals" in kernel:
        raise NotSelfContainedError("The kernel holds an address in this process.")
    return _emit(module, {symbol}, target)


def library(text: str, symbols: set[str], target: targets.Target) -> bytes:
    module = llvm.parse_assembly(text, llvm.create_context())
    module.triple, module.data_layout = targets.TRIPLE, str(_machine_for(target).target_data)
    return _emit(module, symbols, target._replace(model=""))  # its loops are shaped by hand


def _emit(module: Any, symbols: set[str], target: targets.Target) -> bytes:
    for value in _globals(module):
        if not value.is_declaration and value.name not in symbols:
            value.linkage = llvm.Linkage.internal
    module.verify()

    options = llvm.create_pipeline_tuning_options(3)
    options.loop_vectorization, options.slp_vectorization = True, False  # as Numba has them
    model = _machine_for(target._replace(name=target.model or target.name))
    passes = llvm.create_pass_builder(model, options)
    passes.getModulePassManager().run(module, passes)
    needed = {value.name for value in _globals(module) if value.is_declaration}
    provided = "llvm.", loader.ROUTINE
    if foreign := {name for name in needed - loader.SYMBOLS if not name.startswith(provided)}:
        raise NotSelfContainedError(f"The kernel needs {sorted(foreign)} from outside.")
    return bytes(_machine_for(target).emit_object(module))


def _globals(module: Any) -> list[Any]:
    return [*module.functions, *module.global_variables]


def _arguments(function: Any) -> list[str]:
    """Name the types, and all pointers alike: older LLVMs say what they point to."""
    return [re.sub(r"(?s).*\*$", "ptr", str(argument.type)) for argument in function.arguments]
