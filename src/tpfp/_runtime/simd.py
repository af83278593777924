"""Vector operations for `routines`: a thin layer over llvmlite's builder, and a sorting network."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from llvmlite import ir

from tpfp._runtime.targets import Target

INDEX = ir.IntType(64)
LANE = ir.IntType(32)
_BYTES = ir.VectorType(ir.IntType(8), 16)
# By a vector's bytes: the instruction that reorders its parts, and what those are.
_PERMUTES = {
    64: ("llvm.x86.avx512.permvar.di.512", ir.VectorType(INDEX, 8)),
    32: ("llvm.x86.avx2.permd", ir.VectorType(LANE, 8)),
}


class VectorBuilder(ir.IRBuilder):  # type: ignore[misc]
    """Writes one function. Integers are signed, and no address need be aligned."""

    def __init__(self, module: Any, name: str, kind: Any, target: Target) -> None:
        self.target = target
        function = ir.Function(module, kind, name)
        function.attributes.add("nounwind")
        super().__init__(function.append_basic_block())

    def variable(self, value: Any) -> Any:
        with self.goto_entry_block():
            slot = self.alloca(value.type)
        self.store(value, slot)
        return slot

    def advance(self, variable: Any, step: Any) -> None:
        self.store(self.add(self.load(variable), step), variable)

    @contextmanager
    def loop(self, condition: Callable[[], Any]) -> Iterator[None]:
        test, body, after = (self.append_basic_block() for _ in range(3))
        self.branch(test)
        self.position_at_end(test)
        self.cbranch(condition(), body, after)
        self.position_at_end(body)
        yield
        self.branch(test)
        self.position_at_end(after)

    @contextmanager
    def each(self, start: Any, stop: Any, step: int = 1) -> Iterator[Any]:
        index = self.variable(start)
        with self.loop(lambda: self.less(self.load(index), stop)):
            yield self.load(index)
            self.advance(index, INDEX(step))

    def less(self, first: Any, second: Any) -> Any:
        return self.icmp_signed("<", first, second)

    def minimum(self, first: Any, second: Any) -> Any:
        return self.select(self.less(first, second), first, second)

    def maximum(self, first: Any, second: Any) -> Any:
        return self.select(self.less(first, second), second, first)

    def get(self, array: Any, index: Any) -> Any:
        return self.load(self.gep(array, [index]))

    def read(self, array: Any, index: Any, lanes: int) -> Any:
        kind = ir.VectorType(array.type.pointee, lanes)
        return self.load(self.bitcast(self.gep(array, [index]), kind.as_pointer()), align=1)

    def write(self, value: Any, array: Any, index: Any) -> None:
        self.store(value, self.bitcast(self.gep(array, [index]), value.type.as_pointer()), align=1)

    def shuffle(self, first: Any, second: Any, lanes: Sequence[int]) -> Any:
        return self.shuffle_vector(first, second, constants(LANE, lanes))

    def broadcast(self, value: Any, lanes: int) -> Any:
        single = self.insert_element(ir.VectorType(value.type, 1)(None), value, LANE(0))
        return self.shuffle(single, single, [0] * lanes)

    def count(self, flags: Any) -> Any:
        return self.ctpop(self._as_number(flags))

    def compress_lanes(self, element: Any) -> int:
        """Return how many lanes `compress` can take. Portable code moves one value at a time."""
        width = self.target.vector_bytes
        return 8 * width // int(element.width) if self.target.shuffle_bytes == width else 1

    def compress(self, vector: Any, flags: Any) -> Any:
        """Put the flagged lanes first, in their order, and the others after them in any order."""
        lanes = vector.type.count
        bits = vector.type.element.width
        if lanes == 1:
            return vector
        if lanes == 16:  # too many for a table. Compressing straight to memory is slow on Zen 4.
            name = "llvm.x86.avx512.mask.compress.v16i32"
            others = self._intrinsic(name, vector, vector, self.not_(flags))
            return self._intrinsic(
                name, vector, self.shuffle(others, others, range(16)[::-1]), flags
            )
        name, parts = _PERMUTES.get(lanes * bits // 8, (self.target.byte_shuffle, _BYTES))
        order = self.get(self._orders(lanes, parts.count), self._as_number(flags))
        order = self.zext(order, parts)
        return self.bitcast(self._intrinsic(name, self.bitcast(vector, parts), order), vector.type)

    def _orders(self, lanes: int, parts: int) -> Any:
        """Return a table, by flags, of the order in which to take a vector's equal parts."""
        name = f"orders_{lanes}_{parts}"
        row = ir.VectorType(ir.IntType(8), parts)
        if name not in self.module.globals:
            data = bytearray(
                part
                for flags in range(1 << lanes)
                for part in sorted(range(parts), key=lambda p: ~flags >> (p * lanes // parts) & 1)
            )
            kind = ir.ArrayType(row.element, len(data))
            table = ir.GlobalVariable(self.module, kind, name)
            table.initializer = kind(data)
            table.global_constant = True
            table.align = parts
        return self.bitcast(self.module.globals[name], row.as_pointer())

    def _as_number(self, flags: Any) -> Any:
        return self.zext(self.bitcast(flags, ir.IntType(flags.type.count)), INDEX)

    def _intrinsic(self, name: str, *arguments: Any) -> Any:
        kind = ir.FunctionType(arguments[0].type, [argument.type for argument in arguments])
        function = self.module.globals.get(name) or ir.Function(self.module, kind, name)
        return self.call(function, arguments)


def constants(element: Any, values: Sequence[int]) -> Any:
    return ir.VectorType(element, len(values))([*map(element, values)])


def sort_vectors(builder: VectorBuilder, vectors: list[Any]) -> list[Any]:
    """Sort the values of 2, 4, 8 or more vectors in registers, by Batcher's bitonic network.

    Some bits of a value's position select its vector, and the rest its lane. Each stage compares
    the positions that differ in one bit. That is cheap between vectors, so a lane bit is first
    exchanged with the vector bit that is needed last.
    """
    network = _Network(builder, vectors)
    bits = len(network.vector_bits) + len(network.lane_bits)
    stages = [(top, bit) for top in range(bits) for bit in range(top, -1, -1)]
    for done, (top, bit) in enumerate(stages):
        if bit in network.lane_bits:
            coming = [later for _, later in stages[done:]] + [*range(bits)]
            network.exchange(max(network.vector_bits, key=coming.index), bit)
        if bit == top:
            network.reverse_upper_halves(bit)
        network.compare(bit)
    return network.in_order()


class _Network:
    def __init__(self, builder: VectorBuilder, vectors: list[Any]) -> None:
        self.builder = builder
        self.vectors = [*vectors]
        self.lanes = range(vectors[0].type.count)
        # The bits of a value's position that select its vector, and those that select its lane.
        self.vector_bits = [*range(len(vectors).bit_length() - 1)]
        self.lane_bits = [
            len(self.vector_bits) + i for i in range(len(self.lanes).bit_length() - 1)
        ]

    def compare(self, bit: int) -> None:
        for low, high in self._pairs(bit):
            both = self.vectors[low], self.vectors[high]
            self.vectors[low] = self.builder.minimum(*both)
            self.vectors[high] = self.builder.maximum(*both)

    def exchange(self, vector_bit: int, lane_bit: int) -> None:
        step = 1 << self.lane_bits.index(lane_bit)
        width = len(self.lanes)
        clear = [width + lane - step if lane & step else lane for lane in self.lanes]
        for low, high in self._pairs(vector_bit):
            both = self.vectors[low], self.vectors[high]
            self.vectors[low] = self.builder.shuffle(*both, clear)
            self.vectors[high] = self.builder.shuffle(*both, [lane + step for lane in clear])
        self.vector_bits[self.vector_bits.index(vector_bit)] = lane_bit
        self.lane_bits[self.lane_bits.index(lane_bit)] = vector_bit

    def reverse_upper_halves(self, bit: int) -> None:
        vectors, lanes = (
            sum(1 << i for i, own in enumerate(side) if own < bit)
            for side in (self.vector_bits, self.lane_bits)
        )
        before = [*self.vectors]
        order = [lane ^ lanes for lane in self.lanes]
        for _, high in self._pairs(bit):
            mirror = before[high ^ vectors]
            self.vectors[high] = self.builder.shuffle(mirror, mirror, order)

    def in_order(self) -> list[Any]:
        while min(self.vector_bits) < max(self.lane_bits):
            self.exchange(min(self.vector_bits), max(self.lane_bits))
        lanes = [_number(place, self.lane_bits) for place in self.lanes]
        places = range(0, len(self.vectors) * len(lanes), len(lanes))
        vectors = (self.vectors[_number(place, self.vector_bits)] for place in places)
        return [self.builder.shuffle(vector, vector, lanes) for vector in vectors]

    def _pairs(self, bit: int) -> list[tuple[int, int]]:
        step = 1 << self.vector_bits.index(bit)
        return [(low, low + step) for low in range(len(self.vectors)) if not low & step]


def _number(place: int, bits: list[int]) -> int:
    return sum((place >> bit & 1) << i for i, bit in enumerate(bits))
