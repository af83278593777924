"""The machine form of `intrinsics`. LLVM narrows its vector types to what the processor has."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, type_callable

from tpfp._runtime.intrinsics import LANES, add_in_any_order, bit_length, count_below, prefetch


def _address(context: Any, builder: Any, signature: Any, args: Any, span: int = 0) -> Any:
    """Point to `args[0][args[1]]`; with bounds checks on, `span` values from there must exist."""
    array = context.make_array(signature.args[0])(context, builder, args[0])
    index = context.cast(builder, args[1], signature.args[1], types.intp)
    if span and context.enable_boundscheck:
        for end in (index, builder.add(index, index.type(span - 1))):
            cgutils.do_boundscheck(context, builder, end, array.nitems, 0)
    return builder.gep(array.data, [index])


def _count_below(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    limit = context.cast(builder, args[2], signature.args[2], signature.args[0].dtype)
    vector = ir.VectorType(limit.type, LANES)
    address = _address(context, builder, signature, args, LANES)
    values = builder.load(builder.bitcast(address, vector.as_pointer()), align=1)
    first_lane = builder.insert_element(vector(None), limit, cgutils.int32_t(0))
    limits = builder.shuffle_vector(
        first_lane, first_lane, ir.VectorType(cgutils.int32_t, LANES)(None)
    )
    mask = builder.bitcast(builder.icmp_signed("<", values, limits), ir.IntType(LANES))
    return builder.ctpop(builder.zext(mask, ir.IntType(64)))


def _prefetch(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    address = builder.bitcast(_address(context, builder, signature, args), cgutils.voidptr_t)
    read, into_level_2, data = map(cgutils.int32_t, (0, 2, 1))
    kind = ir.FunctionType(ir.VoidType(), [address.type, *[cgutils.int32_t] * 3])
    function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    builder.call(function, [address, read, into_level_2, data])
    return context.get_dummy_value()


def _bit_length(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    value = context.cast(builder, args[0], signature.args[0], types.int64)
    return builder.sub(value.type(64), builder.ctlz(value, cgutils.false_bit))


def _add_in_any_order(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.fadd(*args, flags=["reassoc", "nsz"])


def _define(
    function: Callable[..., Any], typer: Callable[..., Any], code: Callable[..., Any]
) -> None:
    type_callable(function)(lambda context: typer)
    lower_builtin(function, types.VarArg(types.Any))(code)


_define(count_below, lambda values, start, limit: types.int64, _count_below)
_define(prefetch, lambda values, index: types.none, _prefetch)
_define(bit_length, lambda value: types.int64, _bit_length)
_define(add_in_any_order, lambda total, term: types.float64, _add_in_any_order)
