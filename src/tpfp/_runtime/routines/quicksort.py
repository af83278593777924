"""A vectorised quicksort of integers, after Bramas (2017) and Wassenberg and others (2022).

Values move between two arrays, a vector at a time, until a part is short enough for a sorting
network. A lopsided split is followed by one at the middle of the part's range, so no value takes
part in more than about two splits per bit, whatever the input.
"""

from typing import Any

from llvmlite import ir

from tpfp._runtime.routines.network import sort_vectors
from tpfp._runtime.routines.writer import INDEX, Writer, constants, movable_lanes

_NETWORKS = 2, 4, 8, 16  # in vectors
_LOPSIDED = 8  # a split that leaves under one value in this many on a side
_VOID, _FLAG = ir.VoidType(), ir.IntType(1)


def define_split(module: Any, name: str, kind: Any, vector_bytes: int) -> Any:
    """Define `intrinsics.split`, as `(keys, size, pivot, values, target)`."""
    code, element = Writer(module, name, kind), kind.args[0].pointee
    lanes = movable_lanes(element, vector_bytes)
    code.function.attributes.add("alwaysinline")  # the sort's keys are its values
    keys, size, pivot, values, target = code.function.args
    front, back = code.variable(INDEX(0)), code.variable(size)

    def move(index: Any, lanes: int, rest: Any = None) -> None:
        """Write a whole vector at both ends of the gap; what does not belong is overwritten."""
        low = not_high = code.less(code.read(keys, index, lanes), code.spread(pivot, lanes))
        if rest is not None:
            counts = code.less(constants(element, range(lanes)), code.spread(rest, lanes))
            low, not_high = code.and_(low, counts), code.or_(low, code.not_(counts))
        vector = code.read(values, index, lanes)
        code.write(code.flagged_first(vector, low), target, code.load(front))
        code.advance(back, INDEX(-lanes))
        code.write(code.flagged_first(vector, not_high), target, code.load(back))
        code.advance(front, code.count(low))
        code.advance(back, code.count(not_high))

    with code.if_then(code.less(size, INDEX(2 * lanes))):
        with code.each(INDEX(0), size) as index:
            move(index, 1)
        code.ret(code.load(front))
    # The odd values go first, so that the two writes into the gap never overlap in part.
    rest = code.and_(size, INDEX(lanes - 1))
    move(INDEX(0), lanes, code.trunc(rest, element))
    with code.each(rest, size, lanes) as index:
        move(index, lanes)
    code.ret(code.load(front))
    return code.function


def define_sort(module: Any, name: str, kind: Any, vector_bytes: int) -> None:
    """Define `intrinsics.sort`, as `(values, size, spare)`."""
    part = _define_part(module, f"{name}_part", kind.args[0].pointee, vector_bytes)
    code = Writer(module, name, kind)
    values, size, spare = code.function.args
    code.call(part, [values, size, spare, values, _FLAG(0)])
    code.ret(size)


def _define_part(module: Any, name: str, element: Any, vector_bytes: int) -> Any:
    """Sort `source` into `home`, which is either `source` or `other`."""
    array, lanes = element.as_pointer(), 8 * vector_bytes // element.width
    splitting = ir.FunctionType(INDEX, [array, INDEX, element, array, array])
    split = define_split(module, f"{name}_split", splitting, vector_bytes)
    short = _define_short(module, f"{name}_short", element, lanes)
    code = Writer(module, name, ir.FunctionType(_VOID, [array, INDEX, array, array, _FLAG]))
    source, size, other, home, halve = code.function.args
    with code.if_then(code.less(size, INDEX(_NETWORKS[-1] * lanes + 1))):
        code.call(short, [source, size, home])
        code.ret_void()

    pivot = code.variable(_median_of_nine(code, source, size))
    with code.if_then(halve):
        least, most = _extremes(code, source, size)
        with code.if_then(code.icmp_signed("==", least, most)):
            with code.each(INDEX(0), size) as index:
                code.write(least, home, index)
            code.ret_void()
        code.store(code.sub(most, code.lshr(code.sub(most, least), element(1))), pivot)
    lows = code.call(split, [source, size, code.load(pivot), source, other])
    highs = code.sub(size, lows)
    even = code.less(size, code.mul(code.lower(lows, highs), INDEX(_LOPSIDED)))
    halve = code.not_(code.or_(even, halve))
    for start, length in ((INDEX(0), lows), (lows, highs)):
        moved, free, own = (code.gep(whole, [start]) for whole in (other, source, home))
        code.call(code.function, [moved, length, free, own, halve])
    code.ret_void()
    return code.function


def _median_of_nine(code: Writer, values: Any, size: Any) -> Any:
    def median(a: Any, b: Any, c: Any) -> Any:
        return code.higher(code.lower(a, b), code.lower(code.higher(a, b), c))

    places = (code.lshr(code.mul(size, INDEX(4 + 7 * i)), INDEX(6)) for i in range(9))
    nine = [code.get(values, place) for place in places]
    return median(*(median(*nine[first::3]) for first in range(3)))


def _extremes(code: Writer, values: Any, size: Any) -> tuple[Any, Any]:
    least, most = (code.variable(code.get(values, INDEX(0))) for _ in range(2))
    with code.each(INDEX(0), size) as index:
        code.store(code.lower(code.load(least), code.get(values, index)), least)
        code.store(code.higher(code.load(most), code.get(values, index)), most)
    return code.load(least), code.load(most)


def _define_short(module: Any, name: str, element: Any, lanes: int) -> Any:
    """Sort `source` into `home` with the least network that holds it, touching nothing beyond."""
    array, highest = element.as_pointer(), (1 << element.width - 1) - 1
    code = Writer(module, name, ir.FunctionType(_VOID, [array, INDEX, array]))
    code.function.attributes.add("noinline")
    source, size, home = code.function.args
    padding = constants(element, [highest] * lanes)
    buffer = code.bitcast(code.alloca(ir.ArrayType(padding.type, _NETWORKS[-1])), array)

    with code.if_then(code.less(size, INDEX(lanes))):  # a vector would reach outside
        code.write(padding, buffer, INDEX(0))
        with code.each(INDEX(0), size) as index:
            code.write(code.get(source, index), buffer, index)
        code.call(code.function, [buffer, INDEX(lanes), buffer])
        with code.each(INDEX(0), size) as index:
            code.write(code.get(buffer, index), home, index)
        code.ret_void()

    last, sizes = code.sub(size, INDEX(lanes)), code.spread(code.trunc(size, element), lanes)
    for count in _NETWORKS:
        with code.if_then(code.less(size, INDEX(count * lanes + 1))):
            starts = range(0, count * lanes, lanes)
            full, partial = starts[: count // 2], starts[count // 2 :]
            vectors = [code.read(source, INDEX(start), lanes) for start in full]
            for start in partial:  # step back from the end, and pad the lanes that are read twice
                fresh = code.less(constants(element, range(start, start + lanes)[::-1]), sizes)
                vector = code.read(source, code.lower(INDEX(start), last), lanes)
                vectors.append(code.select(fresh, vector, padding))
            for start, vector in zip(starts, sort_vectors(code, vectors), strict=True):
                if start in full:
                    code.write(vector, home, INDEX(start))
                if start >= full[-1]:
                    code.write(vector, buffer, INDEX(start))
            for start in partial:
                place = code.lower(INDEX(start), last)
                code.write(code.read(buffer, place, lanes), home, place)
            code.ret_void()
    code.unreachable()
    return code.function
