"""The pass over sorted words that counts both classes at each distinct key, a vector at a time."""

from typing import Any

from tpfp._runtime.routines.writer import INDEX, Writer, constants, movable_lanes


def define_sweep(module: Any, name: str, kind: Any, vector_bytes: int) -> None:
    """Define `intrinsics.sweep`, as `(words, size, tp_before, fp_before, tp, room, fp)`."""
    code, element = Writer(module, name, kind), kind.args[0].pointee
    words, size, tp_before, fp_before, tp, room, fp = code.function.args
    row, point, positives = map(code.variable, (INDEX(0), INDEX(0), tp_before))
    first_row = code.add(code.add(tp_before, fp_before), INDEX(1))

    def count_while(lanes: int, ahead: int) -> None:
        """A key ends where the word `ahead` has another; with none ahead, at every word."""
        zeros, ones = constants(INDEX, [0] * lanes), constants(element, [1] * lanes)
        before = code.variable(code.spread(code.load(positives), lanes))
        rows = code.spread(code.add(first_row, code.load(row)), lanes)
        rows = code.variable(code.add(rows, constants(INDEX, range(lanes))))

        def fits() -> Any:
            readable = code.less(code.load(row), code.sub(size, INDEX(lanes + ahead - 1)))
            return code.and_(
                readable, code.less(code.load(point), code.sub(room, INDEX(lanes - 1)))
            )

        with code.loop(fits):
            here = code.read(words, code.load(row), lanes)
            after = code.read(words, code.add(code.load(row), INDEX(ahead)), lanes)
            ends = code.icmp_unsigned(">" if ahead else "<", code.xor(here, after), ones)
            sums = code.zext(code.and_(here, ones), zeros.type)
            for step in (1 << bit for bit in range(lanes.bit_length() - 1)):
                sums = code.add(
                    sums, code.shuffle(zeros, sums, range(lanes - step, 2 * lanes - step))
                )
            ups = code.add(code.load(before), sums)
            for column, values in ((tp, ups), (fp, code.sub(code.load(rows), ups))):
                code.write(code.flagged_first(values, ends), column, code.load(point))
            code.advance(before, code.shuffle(sums, sums, [lanes - 1] * lanes))
            code.advance(rows, constants(INDEX, [lanes] * lanes))
            code.advance(point, code.count(ends))
            code.advance(row, INDEX(lanes))
        code.store(code.extract_element(code.load(before), INDEX(0)), positives)

    count_while(movable_lanes(INDEX, vector_bytes), ahead=1)
    count_while(1, ahead=1)
    count_while(1, ahead=0)
    code.ret(code.load(point))
