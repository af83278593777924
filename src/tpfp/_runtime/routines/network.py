"""Batcher's bitonic sorting network, on a few vectors that stay in registers.

A value's place in the order has some of its bits in the number of its vector, and the rest in the
number of its lane. Each stage compares the places that differ in one bit. That is cheap between
vectors, so a bit among the lanes first trades sides with the one that is needed last.
"""

from typing import Any

from tpfp._runtime.routines.writer import Writer


def sort_vectors(code: Writer, vectors: list[Any]) -> list[Any]:
    """Sort the values of 2, 4, 8 or more vectors."""
    grid = _Grid(code, vectors)
    bits = len(grid.across) + len(grid.within)
    stages = [(top, bit) for top in range(bits) for bit in range(top, -1, -1)]
    for done, (top, bit) in enumerate(stages):
        if bit in grid.within:
            coming = [later for _, later in stages[done:]] + [*range(bits)]
            grid.trade(max(grid.across, key=coming.index), bit)
        if bit == top:
            grid.reverse_upper_halves(bit)
        grid.compare(bit)
    return grid.in_order()


class _Grid:
    def __init__(self, code: Writer, vectors: list[Any]) -> None:
        self.code, self.vectors, self.lanes = code, [*vectors], range(vectors[0].type.count)
        # The bit of the place that each bit of a vector's number stands for, and of a lane's.
        self.across = [*range(len(vectors).bit_length() - 1)]
        self.within = [len(self.across) + i for i in range(len(self.lanes).bit_length() - 1)]

    def compare(self, bit: int) -> None:
        for low, high in self._pairs(bit):
            both = self.vectors[low], self.vectors[high]
            self.vectors[low], self.vectors[high] = self.code.lower(*both), self.code.higher(*both)

    def trade(self, across: int, within: int) -> None:
        step, width = 1 << self.within.index(within), len(self.lanes)
        clear = [width + lane - step if lane & step else lane for lane in self.lanes]
        for low, high in self._pairs(across):
            both = self.vectors[low], self.vectors[high]
            self.vectors[low] = self.code.shuffle(*both, clear)
            self.vectors[high] = self.code.shuffle(*both, [lane + step for lane in clear])
        self.across[self.across.index(across)] = within
        self.within[self.within.index(within)] = across

    def reverse_upper_halves(self, bit: int) -> None:
        vectors, lanes = (
            sum(1 << i for i, own in enumerate(side) if own < bit)
            for side in (self.across, self.within)
        )
        before, order = [*self.vectors], [lane ^ lanes for lane in self.lanes]
        for _, high in self._pairs(bit):
            mirror = before[high ^ vectors]
            self.vectors[high] = self.code.shuffle(mirror, mirror, order)

    def in_order(self) -> list[Any]:
        while min(self.across) < max(self.within):
            self.trade(min(self.across), max(self.within))
        lanes = [_number(place, self.within) for place in self.lanes]
        places = range(0, len(self.vectors) * len(lanes), len(lanes))
        vectors = (self.vectors[_number(place, self.across)] for place in places)
        return [self.code.shuffle(vector, vector, lanes) for vector in vectors]

    def _pairs(self, bit: int) -> list[tuple[int, int]]:
        step = 1 << self.across.index(bit)
        return [(low, low + step) for low in range(len(self.vectors)) if not low & step]


def _number(place: int, bits: list[int]) -> int:
    return sum((place >> bit & 1) << i for i, bit in enumerate(bits))
