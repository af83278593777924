"""Everything that touches Numba: its flags, its two uses, and the LLVM form of `intrinsics`.

The usual way takes only LLVM text from Numba, and makes a self-contained object file of it. That
relies on internals, so a probe tries them first. If it fails, kernels are plain `numba.njit`.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial
from typing import Any, NamedTuple, TypeAlias

import numba
import numpy as np
import numpy.ma  # Numba would import it later, outside the lock that keeps a fork safe
from llvmlite import ir
from numba import extending, types

from tpfp._runtime import intrinsics, linker, loader, routines, targets
from tpfp._runtime.intrinsics import LANES, bit_length, count_below, prefetch, shuffle_bytes
from tpfp._runtime.jit import Signature, example_of, load_routines, type_of, unregistered_helpers
from tpfp._runtime.linker import INT32, INT64, POINTER, EntryPoint, ReturnType
from tpfp._runtime.targets import Target

Function: TypeAlias = Callable[..., Any]

# No `parallel`: its thread pools die after fork or under several Python threads.
# No `fastmath`: it assumes NaN away and reorders compensated sums.
_PLAIN = {"error_model": "numpy"}
# No reference counting (`_nrt`): callers allocate every array, so slices cost nothing.
_BARE = _PLAIN | {"_nrt": False, "no_cfunc_wrapper": True}

_intrinsics_in_use = True


class Lowered(NamedTuple):
    """A kernel as Numba leaves it, and its entry point: LLVM text that suits any target."""

    text: str
    entry_point: str

    def object_file(self, target: Target, symbol: str) -> bytes:
        others = self.entry_point, _target_functions(target)
        return linker.object_file(self.text, others, symbol, target)


def try_object_file(function: Function, signature: Signature, symbol: str) -> bytes | None:
    """Compile for this processor, or return None if only `plain` can run the kernel."""
    if makes_object_files():
        with suppress(linker.NotSelfContainedError):
            return lower(function, signature).object_file(targets.chosen(), symbol)
    return None


def lower(function: Function, signature: Signature) -> Lowered:
    _register_helpers()
    return _lower(function, signature)


def _lower(function: Function, signature: Signature) -> Lowered:
    # This call also initialises Numba's own back end.
    compiled = numba.njit(function, no_cpython_wrapper=True, **_BARE)
    arg_types = tuple(numba.typeof(example_of(arg_type)) for arg_type in signature)
    with _unoptimised():
        compiled.compile(arg_types)
    result = _return_type(compiled.nopython_signatures[0].return_type)
    entry_point = EntryPoint(function.__name__, signature, result)
    return Lowered(compiled.inspect_llvm(arg_types), str(entry_point.module))


@contextmanager
def _unoptimised() -> Iterator[None]:
    """Leave optimising to `linker`: that is quicker, and gives the very code of the wheel."""
    from numba.core.compiler_lock import global_compiler_lock

    with global_compiler_lock:  # so no other thread's function is compiled meanwhile
        usual = numba.config.OPT
        numba.config.OPT = type(usual)(0)
        try:
            yield
        finally:
            numba.config.OPT = usual


def _return_type(kind: Any) -> ReturnType:
    if isinstance(kind, types.Tuple | types.UniTuple):
        return tuple(map(_return_type, kind))
    if isinstance(kind, types.Boolean | types.Integer | types.Float):
        return np.dtype(str(types.unliteral(kind)))
    if kind != types.none:
        raise linker.NotSelfContainedError(f"A kernel returns numbers or tuples, not {kind}.")
    return None


@cache
def plain(function: Function, lock: Any) -> Function:
    """Leave a kernel to Numba alone, which must compile while holding `lock`."""
    _register_helpers()
    if numba.config.DISABLE_JIT:
        return np.errstate(all="ignore")(function)
    compiled = numba.njit(function, nogil=True, **_PLAIN)

    def run(*args: Any) -> Any:
        with lock:
            compiled.compile(tuple(map(numba.typeof, args)))
        return compiled(*args)

    return run


def _probe(values: Any, grid: Any, nothing: None, mixed: tuple[bool, int, float]) -> Any:
    """Use every type of argument and result, and every inlined intrinsic."""
    intrinsics.prefetch(values, 1)
    below = intrinsics.count_below(values[1:], 2, mixed[1]) + intrinsics.bit_length(grid.size)
    return mixed[0], below, grid[1, 2] * mixed[2], intrinsics.shuffle_bytes()


@cache
def makes_object_files() -> bool:
    """Tell whether Numba's internals are as assumed; if not, make the intrinsics plain loops."""
    args = np.arange(20), np.arange(24.0).reshape(4, 6)[::2, ::2], None, (True, 9, 0.5)
    signature = tuple(map(type_of, args))
    target = targets.chosen()
    with suppress(Exception):
        _define_intrinsics()
        if loader.works():
            _publish_routines(target)
            code = _lower(_probe, signature).object_file(target, "tpfp_probe")
            probe = loader.load(code, "tpfp_probe", signature, lambda *args: None)
            if probe(*args) == (True, 9, 8.0, target.shuffle_bytes):
                return True
    _withdraw_intrinsics()
    for function in intrinsics.ALL:
        extending.register_jitable(**_PLAIN)(function)
    return False


def _register_helpers() -> None:
    options = _BARE if makes_object_files() else _PLAIN
    while unregistered_helpers:
        extending.register_jitable(**options)(unregistered_helpers[-1])
        unregistered_helpers.pop()


def _address(context: Any, builder: Any, signature: Any, args: Any, span: int = 0) -> Any:
    """Point to `args[0][args[1]]`; with bounds checks on, `span` values from there must exist."""
    size, data = (builder.extract_value(args[0], field) for field in (2, 4))
    index = context.cast(builder, args[1], signature.args[1], types.intp)
    if span and context.enable_boundscheck:
        for end in (index, builder.add(index, index.type(span - 1))):
            with builder.if_then(builder.icmp_unsigned(">=", end, size)):
                builder.ret(INT32(1))  # the status of a failed kernel
    return builder.gep(data, [index])


def _count_below(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    limit = context.cast(builder, args[2], signature.args[2], signature.args[0].dtype)
    vector = ir.VectorType(limit.type, LANES)
    address = _address(context, builder, signature, args, LANES)
    values = builder.load(builder.bitcast(address, vector.as_pointer()), align=1)
    first_lane = builder.insert_element(vector(None), limit, INT32(0))
    limits = builder.shuffle_vector(first_lane, first_lane, ir.VectorType(INT32, LANES)(None))
    mask = builder.bitcast(builder.icmp_signed("<", values, limits), ir.IntType(LANES))
    return builder.ctpop(builder.zext(mask, ir.IntType(64)))


def _prefetch(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    address = builder.bitcast(_address(context, builder, signature, args), POINTER)
    read, into_level_2, data = map(INT32, (0, 2, 1))
    kind = ir.FunctionType(ir.VoidType(), [address.type, *[INT32] * 3])
    function = builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=kind)
    builder.call(function, [address, read, into_level_2, data])
    return POINTER(None)


def _bit_length(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    value = context.cast(builder, args[0], signature.args[0], types.int64)
    return builder.sub(value.type(64), builder.ctlz(value, ir.IntType(1)(0)))


def _define_shuffle_bytes(module: Any, target: Target) -> Any:
    function = ir.Function(module, ir.FunctionType(INT64, []), "tpfp_shuffle_bytes")
    ir.IRBuilder(function.append_basic_block()).ret(INT64(target.shuffle_bytes))
    return function


def _shuffle_bytes(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    if (function := builder.module.globals.get("tpfp_shuffle_bytes")) is None:
        function = _define_shuffle_bytes(builder.module, targets.ALL[-1])
        function.linkage = "weak"  # not inlined, so that `_target_functions` can replace it
    return builder.call(function, [])


def _routine(context: Any, builder: Any, name: str, arrays: list[Any], *arguments: Any) -> Any:
    """Call a routine. With bounds checks on, no array may be shorter than the first."""
    first, *others = map(partial(_size, builder), arrays)
    for size in others if context.enable_boundscheck else ():
        with builder.if_then(builder.icmp_signed("<", size, first)):
            builder.ret(INT32(1))
    bits = arguments[0].type.pointee.width
    if (function := builder.module.globals.get(f"tpfp_{name}{bits}")) is None:
        # Only declared: `_target_functions` defines it, and `_publish_routines` does for Numba.
        function = ir.Function(
            builder.module, routines.function_types(bits)[name], f"tpfp_{name}{bits}"
        )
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
    tp, fp = (builder.bitcast(output, INT64.as_pointer()) for output in outputs)
    before = (context.cast(builder, args[i], signature.args[i], types.int64) for i in (1, 2))
    size = _size(builder, args[0])
    capacity = _size(builder, args[3])
    return _routine(context, builder, "sweep", args[3:], words, size, *before, tp, capacity, fp)


def _if_contiguous(result: Any, *arrays: Any) -> Any:
    return result if all(array.layout == "C" for array in arrays) else None


@cache
def _target_functions(target: Target) -> str:
    """Return the functions that differ by target, which Numba must therefore not inline."""
    module = ir.Module()
    _define_shuffle_bytes(module, target)
    for name, bits, symbol in routines.exported(target):
        kind = routines.function_types(bits)[name]
        function = ir.Function(module, kind, f"tpfp_{name}{bits}")
        builder = ir.IRBuilder(function.append_basic_block())
        builder.ret(builder.call(ir.Function(module, kind, symbol), function.args))
    return str(module)


def _publish_routines(target: Target) -> None:
    """Give Numba's own copy of a kernel the real routines. It runs if the linker refuses ours."""
    load_routines(target)
    for name, bits, symbol in routines.exported(target):
        loader.publish(symbol, f"tpfp_{name}{bits}")


def _define(
    function: Callable[..., Any], typer: Callable[..., Any], code: Callable[..., Any]
) -> None:
    extending.type_callable(function)(
        lambda context: typer if _intrinsics_in_use else lambda *types: None
    )
    extending.lower_builtin(function, types.VarArg(types.Any))(code)


def _define_intrinsics() -> None:
    _define(count_below, lambda values, start, limit: types.int64, _count_below)
    _define(prefetch, lambda values, index: types.none, _prefetch)
    _define(bit_length, lambda value: types.int64, _bit_length)
    _define(intrinsics.sort, lambda values, spare: _if_contiguous(types.none, values, spare), _sort)
    _define(intrinsics.split, lambda a, pivot, b, c: _if_contiguous(types.int64, a, b, c), _split)
    _define(intrinsics.sweep, lambda a, tp, fp, b, c: _if_contiguous(types.int64, a, b, c), _sweep)
    _define(shuffle_bytes, lambda: types.int64, _shuffle_bytes)


def _withdraw_intrinsics() -> None:
    """Numba cannot forget a definition, so from now on these match no call."""
    global _intrinsics_in_use
    _intrinsics_in_use = False
