"""The machine form of `intrinsics`. LLVM narrows its vector types to what the processor has."""

from collections.abc import Callable
from functools import partial
from typing import Any

from llvmlite import ir
from numba import extending, types

from tpfp._runtime import intrinsics, routines
from tpfp._runtime.entry import HALF, POINTER, WORD
from tpfp._runtime.intrinsics import LANES, bit_length, count_below, prefetch, vector_bytes
from tpfp._runtime.targets import ALL, Target

_in_use = True


def _address(context: Any, builder: Any, signature: Any, args: Any, span: int = 0) -> Any:
    """Point to `args[0][args[1]]`; with bounds checks on, `span` values from there must exist."""
    size, data = (builder.extract_value(args[0], field) for field in (2, 4))
    index = context.cast(builder, args[1], signature.args[1], types.intp)
    if span and context.enable_boundscheck:
        for end in (index, builder.add(index, index.type(span - 1))):
            with builder.if_then(builder.icmp_unsigned(">=", end, size)):
                builder.ret(HALF(1))  # the status of a failed kernel
    return builder.gep(data, [index])


def _count_below(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    limit = context.cast(builder, args[2], signature.args[2], signature.args[0].dtype)
    vector = ir.VectorType(limit.type, LANES)
    address = _address(context, builder, signature, args, LANES)
    values = builder.load(builder.bitcast(address, vector.as_pointer()), align=1)
    first_lane = builder.insert_element(vector(None), limit, HALF(0))
    limits = builder.shuffle_vector(first_lane, first_lane, ir.VectorType(HALF, LANES)(None))
    mask = builder.bitcast(builder.icmp_signed("<", values, limits), ir.IntType(LANES))
    return builder.ctpop(builder.zext(mask, ir.IntType(64)))


def _prefetch(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    address = builder.bitcast(_address(context, builder, signature, args), POINTER)
    read, into_level_2, data = map(HALF, (0, 2, 1))
    kind = ir.FunctionType(ir.VoidType(), [address.type, *[HALF] * 3])
    function = builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=kind)
    builder.call(function, [address, read, into_level_2, data])
    return POINTER(None)


def _bit_length(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    value = context.cast(builder, args[0], signature.args[0], types.int64)
    return builder.sub(value.type(64), builder.ctlz(value, ir.IntType(1)(0)))


def _define_vector_bytes(module: Any, target: Target) -> Any:
    function = ir.Function(module, ir.FunctionType(WORD, []), "tpfp_vector_bytes")
    ir.IRBuilder(function.append_basic_block()).ret(WORD(target.vector_bytes))
    return function


def _vector_bytes(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    if (function := builder.module.globals.get("tpfp_vector_bytes")) is None:
        function = _define_vector_bytes(builder.module, ALL[-1])
        function.linkage = "weak"  # LLVM does not look into it, since `of` may replace it
    return builder.call(function, [])


def _routine(context: Any, builder: Any, name: str, arrays: list[Any], *arguments: Any) -> Any:
    """Call a routine. With bounds checks on, no array may be shorter than the first."""
    first, *others = map(partial(_size, builder), arrays)
    for size in others if context.enable_boundscheck else ():
        with builder.if_then(builder.icmp_signed("<", size, first)):
            builder.ret(HALF(1))
    bits = arguments[0].type.pointee.width
    if (function := builder.module.globals.get(f"tpfp_{name}{bits}")) is None:
        function = ir.Function(builder.module, routines.kinds(bits)[name], f"tpfp_{name}{bits}")
        ir.IRBuilder(function.append_basic_block()).ret(WORD(0))
        function.linkage = "weak"  # for `of` to replace
    return builder.call(function, arguments)


def _size(builder: Any, array: Any) -> Any:
    return builder.extract_value(array, 2)


def _data(builder: Any, *arrays: Any) -> list[Any]:
    return [builder.extract_value(array, 4) for array in arrays]


def _sort(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    values, spare = _data(builder, *args)
    _routine(context, builder, "sort", args, values, _size(builder, args[0]), spare)
    return POINTER(None)


def _split(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    arrays = [args[0], *args[2:]]
    keys, *moved = _data(builder, *arrays)
    pivot = context.cast(builder, args[1], signature.args[1], signature.args[0].dtype)
    return _routine(context, builder, "split", arrays, keys, _size(builder, args[0]), pivot, *moved)


def _sweep(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    words, *outputs = _data(builder, args[0], *args[3:])
    # Numba also compiles a branch for counts that weighted kernels, with floats, never take.
    tp, fp = (builder.bitcast(output, WORD.as_pointer()) for output in outputs)
    before = (context.cast(builder, args[i], signature.args[i], types.int64) for i in (1, 2))
    size, room = _size(builder, args[0]), _size(builder, args[3])
    return _routine(context, builder, "sweep", args[3:], words, size, *before, tp, room, fp)


def _if_contiguous(result: Any, *arrays: Any) -> Any:
    return result if all(array.layout == "C" for array in arrays) else None


def of(target: Target) -> Any:
    """Return the functions that differ by target. Numba sees only their weak, portable forms."""
    module = ir.Module()
    _define_vector_bytes(module, target)
    for name, bits, symbol in routines.exported(target):
        kind = routines.kinds(bits)[name]
        function = ir.Function(module, kind, f"tpfp_{name}{bits}")
        code = ir.IRBuilder(function.append_basic_block())
        code.ret(code.call(ir.Function(module, kind, symbol), function.args))
    return module


def _define(
    function: Callable[..., Any], typer: Callable[..., Any], code: Callable[..., Any]
) -> None:
    extending.type_callable(function)(lambda context: typer if _in_use else lambda *types: None)
    extending.lower_builtin(function, types.VarArg(types.Any))(code)


def define() -> None:
    _define(count_below, lambda values, start, limit: types.int64, _count_below)
    _define(prefetch, lambda values, index: types.none, _prefetch)
    _define(bit_length, lambda value: types.int64, _bit_length)
    _define(intrinsics.sort, lambda values, spare: _if_contiguous(types.none, values, spare), _sort)
    _define(intrinsics.split, lambda a, pivot, b, c: _if_contiguous(types.int64, a, b, c), _split)
    _define(intrinsics.sweep, lambda a, tp, fp, b, c: _if_contiguous(types.int64, a, b, c), _sweep)
    _define(vector_bytes, lambda: types.int64, _vector_bytes)


def withdraw() -> None:
    """Numba cannot forget a definition, so from now on these match no call."""
    global _in_use
    _in_use = False
