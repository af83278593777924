"""Give Numba's code for a kernel an entry point, and optimise both into one object file.

The *entry point* is the function that Python calls, in CPython's METH_FASTCALL convention. It
checks each argument's type, and runs the kernel without the GIL. A call that does not match goes to
its `self`: the entry point of another signature, or at last `Kernel._miss`.
"""

import re
from collections.abc import Iterable
from functools import cache
from itertools import islice
from typing import Any, TypeAlias

import llvmlite.binding as llvm
import numpy as np
from llvmlite import ir

from tpfp._runtime import loader, targets
from tpfp._runtime.jit import DTYPES, SCALARS, ArgType, ArrayOf, Signature, TupleOf

_IN_C_LIBRARY = {"numba_frexp": "frexp", "numba_ldexp": "ldexp"}
_machine_for = cache(targets.machine_for)

ReturnType: TypeAlias = np.dtype[Any] | tuple["ReturnType", ...] | None

KERNEL = "tpfp_kernel"  # the name under which the entry calls Numba's function
_METHOD = "tpfp_method"  # what the entry exports, until it gets the name of its object file
INT8 = ir.IntType(8)
INT32 = ir.IntType(32)
INT64 = ir.IntType(64)
DOUBLE = ir.DoubleType()
POINTER = INT8.as_pointer()
_NULL = POINTER(None)
_METH_FASTCALL = 0x80
_MOST_INLINED_BLOCKS = 60
_POINTERS_FOR_RESULTS = 2  # which every function of Numba's takes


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
    for function in module.functions:
        if function.name != KERNEL and _is_long_pass(function):
            function.add_function_attribute("noinline")
    for text in others:
        other = llvm.parse_assembly(text, context)
        other.triple = module.triple
        other.data_layout = module.data_layout
        if any(f.name == KERNEL and _arguments(f) != _arguments(own) for f in other.functions):
            raise NotSelfContainedError(f"Numba passes the arguments as {_arguments(own)}.")
        module.link_in(other)
    if "numba.dynamic.globals" in kernel:
        raise NotSelfContainedError("The kernel holds an address in this process.")
    module.get_global_variable(_METHOD).name = symbol
    return _emit(module, {symbol}, target)


def _is_long_pass(function: Any) -> bool:
    """Inlining a long helper that takes arrays saves one call, and has LLVM optimise it again."""
    is_long = any(True for _ in islice(function.blocks, _MOST_INLINED_BLOCKS, None))
    return is_long and _arguments(function).count("ptr") > _POINTERS_FOR_RESULTS


def library(text: str, symbols: set[str], target: targets.Target) -> bytes:
    """Compile LLVM text that needs no entry point, and export these symbols."""
    module = llvm.parse_assembly(text, llvm.create_context())
    module.triple = targets.TRIPLE
    module.data_layout = str(_machine_for(target).target_data)
    return _emit(module, symbols, target._replace(model=""))  # its loops are shaped by hand


def _emit(module: Any, symbols: set[str], target: targets.Target) -> bytes:
    for value in _globals(module):
        if not value.is_declaration and value.name not in symbols:
            value.linkage = llvm.Linkage.internal
    module.verify()

    options = llvm.create_pipeline_tuning_options(3)
    # These are Numba's own settings.
    options.loop_vectorization = True
    options.slp_vectorization = False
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


def _llvm_type_of(result: ReturnType) -> Any:
    if isinstance(result, tuple):
        return ir.LiteralStructType([*map(_llvm_type_of, result)])
    if result is None:
        return POINTER
    if result.kind == "f":
        return DOUBLE if result.itemsize == 8 else ir.FloatType()
    return ir.IntType(8 * result.itemsize)


class EntryPoint:
    """Writes `module`, which exports `_METHOD` for `loader.load` and needs `KERNEL`."""

    def __init__(self, name: str, signature: Signature, result: ReturnType) -> None:
        self.module = ir.Module()
        self.classes = loader.classes_for(signature)
        kind = ir.FunctionType(POINTER, [POINTER, POINTER, INT64])
        entry = ir.Function(self.module, kind, "tpfp_entry")
        entry.linkage = "internal"
        table = ir.ArrayType(POINTER, len(self.classes))(None)
        method = ir.Constant.literal_struct(
            [self._text(name), entry, INT32(_METH_FASTCALL), _NULL, table]
        )
        self.method = ir.GlobalVariable(self.module, method.type, _METHOD)
        self.method.initializer = method

        otherwise, arguments, count = entry.args
        self.builder = builder = ir.IRBuilder(entry.append_basic_block())
        returned = builder.alloca(_llvm_type_of(result))
        details = builder.alloca(POINTER)
        self.mismatch = entry.append_basic_block()
        with builder.goto_block(self.mismatch):
            builder.ret(
                self._call("PyObject_Vectorcall", POINTER, otherwise, arguments, count, _NULL)
            )

        self._require("==", count, INT64(len(signature)))
        self.passed = [builder.bitcast(slot, POINTER) for slot in (returned, details)]
        for i, arg_type in enumerate(signature):
            self._unbox(self._field(arguments, 8 * i, POINTER), arg_type)
        pending = self._call("PyErr_Occurred", POINTER)
        with builder.if_then(builder.icmp_unsigned("!=", pending, _NULL)):
            builder.ret(_NULL)  # an integer did not fit
        thread = self._call("PyEval_SaveThread", POINTER)
        status = self._call(KERNEL, INT32, *self.passed)
        self._call("PyEval_RestoreThread", ir.VoidType(), thread)
        with builder.if_then(builder.icmp_signed("!=", status, INT32(0))):
            error = self._class(RuntimeError)
            message = f"The kernel {name} failed. NUMBA_DISABLE_JIT=1 will show where."
            self._call("PyErr_SetString", ir.VoidType(), error, self._text(message))
            builder.ret(_NULL)
        builder.ret(self._box(builder.load(returned), result))

    def _text(self, text: str) -> Any:
        data = bytearray(text.encode() + b"\0")
        value = ir.ArrayType(INT8, len(data))(data)
        stored = ir.GlobalVariable(self.module, value.type, self.module.get_unique_name("text"))
        stored.initializer = value
        stored.global_constant = True
        stored.linkage = "private"
        return stored.bitcast(POINTER)

    def _call(self, name: str, returns: Any, *arguments: Any, then: tuple[Any, ...] = ()) -> Any:
        if name not in self.module.globals:
            argument_types = [argument.type for argument in arguments]
            ir.Function(
                self.module, ir.FunctionType(returns, argument_types, name == "Py_BuildValue"), name
            )
        return self.builder.call(self.module.globals[name], [*arguments, *then])

    def _field(self, base: Any, offset: int, kind: Any) -> Any:
        address = self.builder.gep(base, [INT64(offset)])
        return self.builder.load(self.builder.bitcast(address, kind.as_pointer()))

    def _require(self, relation: str, value: Any, *any_of: Any) -> None:
        met = ir.IntType(1)(0)
        for other in any_of:
            met = self.builder.or_(met, self.builder.icmp_unsigned(relation, value, other))
        onward = self.builder.append_basic_block()
        self.builder.cbranch(met, onward, self.mismatch).set_weights([99, 1])
        self.builder.position_at_end(onward)

    def _class(self, kind: type) -> Any:
        place = [INT32(0), INT32(4), INT32(self.classes.index(kind))]
        return self.builder.load(self.builder.gep(self.method, place))

    def _require_class(self, value: Any, *classes: type) -> None:
        self._require("==", self._field(value, loader.CLASS, POINTER), *map(self._class, classes))

    def _unbox(self, value: Any, arg_type: ArgType) -> None:
        """Pass an argument as Numba does, with tuples and arrays flattened into their members."""
        if isinstance(arg_type, ArrayOf):
            self._unbox_array(value, arg_type)
        elif isinstance(arg_type, TupleOf):
            self._require_class(value, arg_type.kind)
            self._require(
                "==", self._call("PyTuple_Size", INT64, value), INT64(len(arg_type.members))
            )
            for i, member in enumerate(arg_type.members):
                self._unbox(self._call("PyTuple_GetItem", POINTER, value, INT64(i)), member)
        else:
            self._require_class(value, *SCALARS[arg_type])
            self.passed.append(self._scalar(value, arg_type))

    def _scalar(self, value: Any, kind: type) -> Any:
        if kind is bool:
            return self.builder.trunc(self._call("PyObject_IsTrue", INT32, value), INT8)
        if kind is int:
            return self._call("PyLong_AsLongLong", INT64, value)
        return self._call("PyFloat_AsDouble", DOUBLE, value) if kind is float else _NULL

    def _unbox_array(self, array: Any, arg_type: ArrayOf) -> None:
        self._require_class(array, np.ndarray)
        self._require("==", self._field(array, loader.NDIM, INT32), INT32(arg_type.ndim))
        dtype = self._field(array, loader.DTYPE, POINTER)
        numbers = [INT32(same.num) for same in DTYPES if same.name == arg_type.dtype]
        self._require("==", self._field(dtype, loader.TYPE_NUMBER, INT32), *numbers)
        self._require("!=", self._field(dtype, loader.BYTE_ORDER, INT8), INT8(ord(">")))
        flags = self._field(array, loader.FLAGS, INT32)
        flags = self.builder.and_(flags, INT32(loader.ALIGNED | loader.CONTIGUOUS))
        self._require("==", flags, INT32(loader.ALIGNED | loader.CONTIGUOUS * arg_type.contiguous))

        def by_axis(field: int) -> list[Any]:
            values = self._field(array, field, POINTER)
            return [self._field(values, 8 * axis, INT64) for axis in range(arg_type.ndim)]

        shape, strides = by_axis(loader.SHAPE), by_axis(loader.STRIDES)
        size = INT64(1)
        itemsize = INT64(np.dtype(arg_type.dtype).itemsize)
        for axis in reversed(range(arg_type.ndim)):
            if arg_type.contiguous:  # so that LLVM knows the stride
                strides[axis] = self.builder.mul(size, itemsize)
            size = self.builder.mul(size, shape[axis])
        data = self._field(array, loader.DATA, POINTER)
        self.passed += [_NULL, _NULL, size, itemsize, data, *shape, *strides]

    def _box(self, value: Any, result: ReturnType) -> Any:
        builder = self.builder
        if result is None:
            return self._call("Py_BuildValue", POINTER, self._text(""))
        if isinstance(result, tuple):
            items = (
                self._box(builder.extract_value(value, i), kind) for i, kind in enumerate(result)
            )
            layout = self._text(f"({'N' * len(result)})")
            return self._call("Py_BuildValue", POINTER, layout, then=tuple(items))
        widen, wide, function = {
            "b": (builder.zext, INT64, "PyBool_FromLong"),
            "i": (builder.sext, INT64, "PyLong_FromLongLong"),
            "u": (builder.zext, INT64, "PyLong_FromUnsignedLongLong"),
            "f": (builder.fpext, DOUBLE, "PyFloat_FromDouble"),
        }[result.kind]
        return self._call(function, POINTER, widen(value, wide))
