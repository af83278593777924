"""The machine form of `intrinsics`. LLVM narrows its vector types to what the processor has."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types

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


def of(target: Target) -> Any:
    """Return the functions that differ by target. Numba sees only their weak, portable forms."""
    module = ir.Module()
    _define_vector_bytes(module, target)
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
    _define(vector_bytes, lambda: types.int64, _vector_bytes)


def withdraw() -> None:
    """Numba cannot forget a definition, so from now on these match no call."""
    global _in_use
    _in_use = False
