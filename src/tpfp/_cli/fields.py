"""Columns once they are read: arrays that still know where each cell came from."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from tpfp._inputs.exact import concatenate
from tpfp._runtime.arrays import Array


class Field(NamedTuple):
    values: Array  # anything where it is missing
    missing: Array
    place: Callable[[int], str]

    def take(self, rows: Array) -> "Field":
        place = self.place  # not `self`, whose arrays may then be freed
        return Field(self.values[rows], self.missing[rows], lambda at: place(rows.item(at)))


class Column(NamedTuple):
    kind: str  # the field of the request that names it
    name: str


Fields = dict[Column, Field]


def gathered(pages: Iterable[Fields]) -> Fields:
    """Lay the pages end to end."""
    parts: dict[Column, list[Field]] = defaultdict(list)
    for page in pages:
        for column, field in page.items():
            parts[column].append(field)
    return {column: _end_to_end(parts.pop(column)) for column in [*parts]}


def _end_to_end(parts: Sequence[Field]) -> Field:
    values, missing, places = zip(*parts, strict=True)
    starts = [0, *accumulate(map(len, values))]

    def place(at: int) -> str:
        part = bisect_right(starts, at) - 1
        return str(places[part](at - starts[part]))

    shape = max(one.shape[1:] for one in values)  # a page of missing lists has no width yet
    whole = concatenate([np.broadcast_to(one, (len(one), *shape)) for one in values])
    return Field(whole, np.concatenate(missing), place)
