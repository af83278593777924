"""A thin layer over llvmlite's builder, for functions on arrays of one integer type."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from llvmlite import ir

INDEX, LANE = ir.IntType(64), ir.IntType(32)
_COMPRESSING_BYTES, _PERMUTING_BYTES = 64, 32  # AVX-512 and AVX2


class Writer(ir.IRBuilder):  # type: ignore[misc]
    """Writes one function. Integers are signed, and no address need be aligned."""

    def __init__(self, module: Any, name: str, kind: Any) -> None:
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

    def lower(self, first: Any, second: Any) -> Any:
        return self.select(self.less(first, second), first, second)

    def higher(self, first: Any, second: Any) -> Any:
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

    def spread(self, value: Any, lanes: int) -> Any:
        single = self.insert_element(ir.VectorType(value.type, 1)(None), value, LANE(0))
        return self.shuffle(single, single, [0] * lanes)

    def count(self, flags: Any) -> Any:
        return self.ctpop(self._as_number(flags))

    def flagged_first(self, vector: Any, flags: Any) -> Any:
        """Put the flagged lanes first, in their order, and the others after them in any order."""
        lanes, bits = vector.type.count, vector.type.element.width
        if lanes == 1:
            return vector
        if lanes == 16:  # too many for a table. Compressing straight to memory is slow on Zen 4.
            name = "llvm.x86.avx512.mask.compress.v16i32"
            others = self._intrinsic(name, vector, vector, self.not_(flags))
            return self._intrinsic(
                name, vector, self.shuffle(others, others, range(16)[::-1]), flags
            )
        wide = lanes * bits == 8 * _COMPRESSING_BYTES
        parts = ir.VectorType(INDEX if wide else LANE, 8)
        order = self.zext(self.get(self._orders(lanes), self._as_number(flags)), parts)
        name = "llvm.x86.avx512.permvar.di.512" if wide else "llvm.x86.avx2.permd"
        return self.bitcast(self._intrinsic(name, self.bitcast(vector, parts), order), vector.type)

    def _orders(self, lanes: int) -> Any:
        """Return a table, by flags, of the order in which to take a vector's eighths."""
        name, row = f"orders_{lanes}", ir.VectorType(ir.IntType(8), 8)
        if name not in self.module.globals:
            data = bytearray(
                eighth
                for flags in range(1 << lanes)
                for eighth in sorted(range(8), key=lambda e: ~flags >> (e * lanes // 8) & 1)
            )
            kind = ir.ArrayType(row.element, len(data))
            table = ir.GlobalVariable(self.module, kind, name)
            table.initializer, table.global_constant, table.align = kind(data), True, 8
        return self.bitcast(self.module.globals[name], row.as_pointer())

    def _as_number(self, flags: Any) -> Any:
        return self.zext(self.bitcast(flags, ir.IntType(flags.type.count)), INDEX)

    def _intrinsic(self, name: str, *arguments: Any) -> Any:
        kind = ir.FunctionType(arguments[0].type, [argument.type for argument in arguments])
        function = self.module.globals.get(name) or ir.Function(self.module, kind, name)
        return self.call(function, arguments)


def constants(element: Any, values: Sequence[int]) -> Any:
    return ir.VectorType(element, len(values))([*map(element, values)])


def movable_lanes(element: Any, vector_bytes: int) -> int:
    """Return how many lanes `flagged_first` can take. Portable code moves one value at a time."""
    return 8 * vector_bytes // int(element.width) if vector_bytes >= _PERMUTING_BYTES else 1
