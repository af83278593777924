"""The sort, the split and the sweep in LLVM's vector types, as one object file per target.

They are too long to inline in every kernel, so kernels call them by name.

The sort is a vectorised quicksort, after Bramas (2017) and Wassenberg and others (2022). Values
move between two arrays, a vector at a time, until a part is short enough for a sorting network. A
lopsided split is followed by one at the middle of the part's range, so no value takes part in more
than about two splits per bit, whatever the input.
"""

from collections.abc import Iterator
from typing import Any

from llvmlite import ir

from tpfp._runtime import linker, loader
from tpfp._runtime.simd import INDEX, VectorBuilder, constants, sort_vectors
from tpfp._runtime.targets import Target

_NAMES = "sort", "split", "sweep"

_NETWORKS = 2, 4, 8, 16  # in vectors
_LOPSIDED = 8  # a split that leaves under one value in this many on a side
_VOID = ir.VoidType()
_FLAG = ir.IntType(1)


def function_types(bits: int) -> dict[str, Any]:
    """Return the type of each routine for words of this width. Each returns a count."""
    word = ir.IntType(bits)
    counts = INDEX.as_pointer()
    array = word.as_pointer()
    return {
        "sort": ir.FunctionType(INDEX, [array, INDEX, array]),
        "split": ir.FunctionType(INDEX, [array, INDEX, word, array, array]),
        "sweep": ir.FunctionType(INDEX, [array, INDEX, INDEX, INDEX, counts, INDEX, counts]),
    }


def exported(target: Target) -> Iterator[tuple[str, int, str]]:
    """Yield each routine's name, its width and its symbol."""
    for name in _NAMES:
        for bits in (32, 64):
            yield name, bits, f"{loader.ROUTINE}{name}{bits}_{target.name.replace('-', '_')}"


def source(target: Target) -> str:
    """Return the LLVM text. Of the target, only its name and its vectors matter."""
    module = ir.Module()
    definitions = {"sort": define_sort, "split": define_split, "sweep": define_sweep}
    for name, bits, symbol in exported(target):
        definitions[name](module, symbol, function_types(bits)[name], target)
    return str(module)


def object_file(target: Target) -> bytes:
    return linker.library(source(target), {symbol for *_, symbol in exported(target)}, target)


def define_split(module: Any, name: str, kind: Any, target: Target) -> Any:
    """Define `intrinsics.split`, as `(keys, size, pivot, values, target)`."""
    builder = VectorBuilder(module, name, kind, target)
    element = kind.args[0].pointee
    lanes = builder.compress_lanes(element)
    builder.function.attributes.add("alwaysinline")  # the sort's keys are its values
    keys, size, pivot, values, output = builder.function.args
    front, back = builder.variable(INDEX(0)), builder.variable(size)

    def move(index: Any, lanes: int, rest: Any = None) -> None:
        """Write a whole vector at both ends of the gap; what does not belong is overwritten."""
        low = not_high = builder.less(
            builder.read(keys, index, lanes), builder.broadcast(pivot, lanes)
        )
        if rest is not None:
            counts = builder.less(constants(element, range(lanes)), builder.broadcast(rest, lanes))
            not_high = builder.or_(low, builder.not_(counts))
            low = builder.and_(low, counts)
        vector = builder.read(values, index, lanes)
        builder.write(builder.compress(vector, low), output, builder.load(front))
        builder.advance(back, INDEX(-lanes))
        builder.write(builder.compress(vector, not_high), output, builder.load(back))
        builder.advance(front, builder.count(low))
        builder.advance(back, builder.count(not_high))

    with builder.if_then(builder.less(size, INDEX(2 * lanes))):
        with builder.each(INDEX(0), size) as index:
            move(index, 1)
        builder.ret(builder.load(front))
    # The odd values go first, so that the two writes into the gap never overlap in part.
    rest = builder.and_(size, INDEX(lanes - 1))
    move(INDEX(0), lanes, builder.trunc(rest, element))
    with builder.each(rest, size, lanes) as index:
        move(index, lanes)
    builder.ret(builder.load(front))
    return builder.function


def define_sort(module: Any, name: str, kind: Any, target: Target) -> None:
    """Define `intrinsics.sort`, as `(values, size, spare)`."""
    recursion = _define_recursion(module, f"{name}_part", kind.args[0].pointee, target)
    builder = VectorBuilder(module, name, kind, target)
    values, size, spare = builder.function.args
    builder.call(recursion, [values, size, spare, values, _FLAG(0)])
    builder.ret(size)


def _define_recursion(module: Any, name: str, element: Any, target: Target) -> Any:
    """Sort `source` into `destination`, which is either `source` or `other`."""
    array = element.as_pointer()
    lanes = 8 * target.vector_bytes // element.width
    splitting = ir.FunctionType(INDEX, [array, INDEX, element, array, array])
    split = define_split(module, f"{name}_split", splitting, target)
    base_case = _define_base_case(module, f"{name}_short", element, target)
    builder = VectorBuilder(
        module, name, ir.FunctionType(_VOID, [array, INDEX, array, array, _FLAG]), target
    )
    source, size, other, destination, halve = builder.function.args
    with builder.if_then(builder.less(size, INDEX(_NETWORKS[-1] * lanes + 1))):
        builder.call(base_case, [source, size, destination])
        builder.ret_void()

    pivot = builder.variable(_median_of_nine(builder, source, size))
    with builder.if_then(halve):
        least, most = _extremes(builder, source, size)
        with builder.if_then(builder.icmp_signed("==", least, most)):
            with builder.each(INDEX(0), size) as index:
                builder.write(least, destination, index)
            builder.ret_void()
        builder.store(builder.sub(most, builder.lshr(builder.sub(most, least), element(1))), pivot)
    lows = builder.call(split, [source, size, builder.load(pivot), source, other])
    highs = builder.sub(size, lows)
    even = builder.less(size, builder.mul(builder.minimum(lows, highs), INDEX(_LOPSIDED)))
    halve = builder.not_(builder.or_(even, halve))
    for start, length in ((INDEX(0), lows), (lows, highs)):
        moved, free, own = (builder.gep(whole, [start]) for whole in (other, source, destination))
        builder.call(builder.function, [moved, length, free, own, halve])
    builder.ret_void()
    return builder.function


def _median_of_nine(builder: VectorBuilder, values: Any, size: Any) -> Any:
    def median(a: Any, b: Any, c: Any) -> Any:
        return builder.maximum(builder.minimum(a, b), builder.minimum(builder.maximum(a, b), c))

    places = (builder.lshr(builder.mul(size, INDEX(4 + 7 * i)), INDEX(6)) for i in range(9))
    nine = [builder.get(values, place) for place in places]
    return median(*(median(*nine[first::3]) for first in range(3)))


def _extremes(builder: VectorBuilder, values: Any, size: Any) -> tuple[Any, Any]:
    least, most = (builder.variable(builder.get(values, INDEX(0))) for _ in range(2))
    with builder.each(INDEX(0), size) as index:
        builder.store(builder.minimum(builder.load(least), builder.get(values, index)), least)
        builder.store(builder.maximum(builder.load(most), builder.get(values, index)), most)
    return builder.load(least), builder.load(most)


def _define_base_case(module: Any, name: str, element: Any, target: Target) -> Any:
    """Sort `source` into `destination` by the smallest network that fits, within `size`."""
    array = element.as_pointer()
    lanes = 8 * target.vector_bytes // element.width
    highest = (1 << element.width - 1) - 1
    builder = VectorBuilder(module, name, ir.FunctionType(_VOID, [array, INDEX, array]), target)
    builder.function.attributes.add("noinline")
    source, size, destination = builder.function.args
    padding = constants(element, [highest] * lanes)
    buffer = builder.bitcast(builder.alloca(ir.ArrayType(padding.type, _NETWORKS[-1])), array)

    with builder.if_then(builder.less(size, INDEX(lanes))):  # a vector would reach outside
        builder.write(padding, buffer, INDEX(0))
        with builder.each(INDEX(0), size) as index:
            builder.write(builder.get(source, index), buffer, index)
        builder.call(builder.function, [buffer, INDEX(lanes), buffer])
        with builder.each(INDEX(0), size) as index:
            builder.write(builder.get(buffer, index), destination, index)
        builder.ret_void()

    last = builder.sub(size, INDEX(lanes))
    sizes = builder.broadcast(builder.trunc(size, element), lanes)
    for count in _NETWORKS:
        with builder.if_then(builder.less(size, INDEX(count * lanes + 1))):
            starts = range(0, count * lanes, lanes)
            full = starts[: count // 2]
            partial = starts[count // 2 :]
            vectors = [builder.read(source, INDEX(start), lanes) for start in full]
            for start in partial:  # step back from the end, and pad the lanes that are read twice
                fresh = builder.less(constants(element, range(start, start + lanes)[::-1]), sizes)
                vector = builder.read(source, builder.minimum(INDEX(start), last), lanes)
                vectors.append(builder.select(fresh, vector, padding))
            for start, vector in zip(starts, sort_vectors(builder, vectors), strict=True):
                if start in full:
                    builder.write(vector, destination, INDEX(start))
                if start >= full[-1]:
                    builder.write(vector, buffer, INDEX(start))
            for start in partial:
                place = builder.minimum(INDEX(start), last)
                builder.write(builder.read(buffer, place, lanes), destination, place)
            builder.ret_void()
    builder.unreachable()
    return builder.function


def define_sweep(module: Any, name: str, kind: Any, target: Target) -> None:
    """Define `intrinsics.sweep`, as `(words, size, tp_before, fp_before, tp, capacity, fp)`."""
    builder = VectorBuilder(module, name, kind, target)
    element = kind.args[0].pointee
    words, size, tp_before, fp_before, tp, capacity, fp = builder.function.args
    row, point, positives = map(builder.variable, (INDEX(0), INDEX(0), tp_before))
    first_row = builder.add(builder.add(tp_before, fp_before), INDEX(1))

    def count_while(lanes: int, ahead: int) -> None:
        """Count while a vector fits. A run ends where the word `ahead` differs; at 0, always."""
        zeros = constants(INDEX, [0] * lanes)
        ones = constants(element, [1] * lanes)
        before = builder.variable(builder.broadcast(builder.load(positives), lanes))
        rows = builder.broadcast(builder.add(first_row, builder.load(row)), lanes)
        rows = builder.variable(builder.add(rows, constants(INDEX, range(lanes))))

        def fits() -> Any:
            readable = builder.less(builder.load(row), builder.sub(size, INDEX(lanes + ahead - 1)))
            return builder.and_(
                readable, builder.less(builder.load(point), builder.sub(capacity, INDEX(lanes - 1)))
            )

        with builder.loop(fits):
            here = builder.read(words, builder.load(row), lanes)
            after = builder.read(words, builder.add(builder.load(row), INDEX(ahead)), lanes)
            ends = builder.icmp_unsigned(">" if ahead else "<", builder.xor(here, after), ones)
            sums = builder.zext(builder.and_(here, ones), zeros.type)
            for step in (1 << bit for bit in range(lanes.bit_length() - 1)):
                sums = builder.add(
                    sums, builder.shuffle(zeros, sums, range(lanes - step, 2 * lanes - step))
                )
            running_tp = builder.add(builder.load(before), sums)
            running_fp = builder.sub(builder.load(rows), running_tp)
            for column, values in ((tp, running_tp), (fp, running_fp)):
                builder.write(builder.compress(values, ends), column, builder.load(point))
            builder.advance(before, builder.shuffle(sums, sums, [lanes - 1] * lanes))
            builder.advance(rows, constants(INDEX, [lanes] * lanes))
            builder.advance(point, builder.count(ends))
            builder.advance(row, INDEX(lanes))
        builder.store(builder.extract_element(builder.load(before), INDEX(0)), positives)

    if (lanes := builder.compress_lanes(INDEX)) > 2:  # two are no quicker than one
        count_while(lanes, ahead=1)
    count_while(1, ahead=1)
    count_while(1, ahead=0)
    builder.ret(builder.load(point))
