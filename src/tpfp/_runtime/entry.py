"""The function through which Python calls a kernel, in CPython's own METH_FASTCALL convention.

It checks each argument's form, and hands a call that does not match to its `self`: the entry of
another signature, or at last `Kernel._miss`. One that matches runs without the GIL.
"""

from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir

from tpfp._runtime import loader
from tpfp._runtime.signatures import DTYPES, SCALARS, ArrayOf, Form, Signature, TupleOf

Result: TypeAlias = np.dtype[Any] | tuple["Result", ...] | None

KERNEL = "tpfp_kernel"  # the name under which the entry calls Numba's function
BYTE, HALF, WORD, DOUBLE = ir.IntType(8), ir.IntType(32), ir.IntType(64), ir.DoubleType()
POINTER = BYTE.as_pointer()
_NULL = POINTER(None)
_METH_FASTCALL = 0x80


def _stored_as(result: Result) -> Any:
    if isinstance(result, tuple):
        return ir.LiteralStructType([*map(_stored_as, result)])
    if result is None:
        return POINTER
    if result.kind == "f":
        return DOUBLE if result.itemsize == 8 else ir.FloatType()
    return ir.IntType(8 * result.itemsize)


class Entry:
    """Writes `module`, which exports `symbol` for `loader.load` and needs `KERNEL`."""

    def __init__(self, name: str, symbol: str, signature: Signature, result: Result) -> None:
        self.module, self.classes = ir.Module(), loader.classes_for(signature)
        kind = ir.FunctionType(POINTER, [POINTER, POINTER, WORD])
        entry = ir.Function(self.module, kind, "tpfp_entry")
        entry.linkage = "internal"
        table = ir.ArrayType(POINTER, len(self.classes))(None)
        method = ir.Constant.literal_struct(
            [self._text(name), entry, HALF(_METH_FASTCALL), _NULL, table]
        )
        self.method = ir.GlobalVariable(self.module, method.type, symbol)
        self.method.initializer = method

        otherwise, arguments, count = entry.args
        self.code = code = ir.IRBuilder(entry.append_basic_block())
        returned, details = code.alloca(_stored_as(result)), code.alloca(POINTER)
        self.mismatch = entry.append_basic_block()
        with code.goto_block(self.mismatch):
            code.ret(self._call("PyObject_Vectorcall", POINTER, otherwise, arguments, count, _NULL))

        self._require("==", count, WORD(len(signature)))
        self.passed = [code.bitcast(slot, POINTER) for slot in (returned, details)]
        for i, form in enumerate(signature):
            self._unbox(self._field(arguments, 8 * i, POINTER), form)
        with code.if_then(code.icmp_unsigned("!=", self._call("PyErr_Occurred", POINTER), _NULL)):
            code.ret(_NULL)  # an integer did not fit
        thread = self._call("PyEval_SaveThread", POINTER)
        status = self._call(KERNEL, HALF, *self.passed)
        self._call("PyEval_RestoreThread", ir.VoidType(), thread)
        with code.if_then(code.icmp_signed("!=", status, HALF(0))):
            error = self._class(RuntimeError)
            message = f"The kernel {name} failed. NUMBA_DISABLE_JIT=1 will show where."
            self._call("PyErr_SetString", ir.VoidType(), error, self._text(message))
            code.ret(_NULL)
        code.ret(self._box(code.load(returned), result))

    def _text(self, text: str) -> Any:
        data = bytearray(text.encode() + b"\0")
        value = ir.ArrayType(BYTE, len(data))(data)
        stored = ir.GlobalVariable(self.module, value.type, self.module.get_unique_name("text"))
        stored.initializer, stored.global_constant, stored.linkage = value, True, "private"
        return stored.bitcast(POINTER)

    def _call(self, name: str, returns: Any, *arguments: Any, then: tuple[Any, ...] = ()) -> Any:
        if name not in self.module.globals:
            kinds = [argument.type for argument in arguments]
            ir.Function(self.module, ir.FunctionType(returns, kinds, name == "Py_BuildValue"), name)
        return self.code.call(self.module.globals[name], [*arguments, *then])

    def _field(self, base: Any, offset: int, kind: Any) -> Any:
        address = self.code.gep(base, [WORD(offset)])
        return self.code.load(self.code.bitcast(address, kind.as_pointer()))

    def _require(self, relation: str, value: Any, *any_of: Any) -> None:
        met = ir.IntType(1)(0)
        for other in any_of:
            met = self.code.or_(met, self.code.icmp_unsigned(relation, value, other))
        onward = self.code.append_basic_block()
        self.code.cbranch(met, onward, self.mismatch).set_weights([99, 1])
        self.code.position_at_end(onward)

    def _class(self, kind: type) -> Any:
        place = [HALF(0), HALF(4), HALF(self.classes.index(kind))]
        return self.code.load(self.code.gep(self.method, place))

    def _require_class(self, value: Any, *classes: type) -> None:
        self._require("==", self._field(value, loader.CLASS, POINTER), *map(self._class, classes))

    def _unbox(self, value: Any, form: Form) -> None:
        """Pass an argument as Numba does, with tuples and arrays flattened into their members."""
        if isinstance(form, ArrayOf):
            self._unbox_array(value, form)
        elif isinstance(form, TupleOf):
            self._require_class(value, form.kind)
            self._require("==", self._call("PyTuple_Size", WORD, value), WORD(len(form.members)))
            for i, member in enumerate(form.members):
                self._unbox(self._call("PyTuple_GetItem", POINTER, value, WORD(i)), member)
        else:
            self._require_class(value, *SCALARS[form])
            self.passed.append(self._scalar(value, form))

    def _scalar(self, value: Any, kind: type) -> Any:
        if kind is bool:
            return self.code.trunc(self._call("PyObject_IsTrue", HALF, value), BYTE)
        if kind is int:
            return self._call("PyLong_AsLongLong", WORD, value)
        return self._call("PyFloat_AsDouble", DOUBLE, value) if kind is float else _NULL

    def _unbox_array(self, array: Any, form: ArrayOf) -> None:
        self._require_class(array, np.ndarray)
        self._require("==", self._field(array, loader.NDIM, HALF), HALF(form.ndim))
        dtype = self._field(array, loader.DTYPE, POINTER)
        numbers = [HALF(same.num) for same in DTYPES if same.name == form.dtype]
        self._require("==", self._field(dtype, loader.TYPE_NUMBER, HALF), *numbers)
        self._require("!=", self._field(dtype, loader.BYTE_ORDER, BYTE), BYTE(ord(">")))
        flags = self._field(array, loader.FLAGS, HALF)
        flags = self.code.and_(flags, HALF(loader.ALIGNED | loader.CONTIGUOUS))
        self._require("==", flags, HALF(loader.ALIGNED | loader.CONTIGUOUS * form.contiguous))

        def by_axis(field: int) -> list[Any]:
            values = self._field(array, field, POINTER)
            return [self._field(values, 8 * axis, WORD) for axis in range(form.ndim)]

        shape, strides = by_axis(loader.SHAPE), by_axis(loader.STRIDES)
        size, itemsize = WORD(1), WORD(np.dtype(form.dtype).itemsize)
        for axis in reversed(range(form.ndim)):
            if form.contiguous:  # so that LLVM knows the stride
                strides[axis] = self.code.mul(size, itemsize)
            size = self.code.mul(size, shape[axis])
        data = self._field(array, loader.DATA, POINTER)
        self.passed += [_NULL, _NULL, size, itemsize, data, *shape, *strides]

    def _box(self, value: Any, result: Result) -> Any:
        code = self.code
        if result is None:
            return self._call("Py_BuildValue", POINTER, self._text(""))
        if isinstance(result, tuple):
            items = (self._box(code.extract_value(value, i), kind) for i, kind in enumerate(result))
            layout = self._text(f"({'N' * len(result)})")
            return self._call("Py_BuildValue", POINTER, layout, then=tuple(items))
        widen, wide, function = {
            "b": (code.zext, WORD, "PyBool_FromLong"),
            "i": (code.sext, WORD, "PyLong_FromLongLong"),
            "u": (code.zext, WORD, "PyLong_FromUnsignedLongLong"),
            "f": (code.fpext, DOUBLE, "PyFloat_FromDouble"),
        }[result.kind]
        return self._call(function, POINTER, widen(value, wide))
