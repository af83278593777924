"""Pair the rows of several tables by their ids."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from tpfp._cli.fields import Column, Fields
from tpfp._cli.keys import Keys
from tpfp._cli.messages import InputError, counted, quoted, say
from tpfp._cli.stretch import first
from tpfp._runtime.arrays import Array


class Part(NamedTuple):
    """One of the tables to be matched."""

    name: str
    fields: Fields


class Pairs(NamedTuple):
    rows: list[Array]  # of each part, in the order of the first
    dropped: int
    id_of: Callable[[int], str]


class _Numbering(NamedTuple):
    ids: list[Array]  # each part's ids as numbers, and -1 where a cell is empty
    uses: Array  # how many rows of each part have each number

    def faults(self) -> tuple[bool, int]:
        return bool(self.uses.max(initial=0) > 1), int(np.count_nonzero(self.uses == 0))


def pair_by_id(parts: Sequence[Part], keys: Mapping[Column, Keys], drop_missing: bool) -> Pairs:
    columns = [column for column in parts[0].fields if column.kind == "ids"]

    def id_of(part: Part, row: int) -> str:
        cells = (keys[column].text(part.fields[column].values.item(row)) for column in columns)
        return " and ".join(map(quoted, cells))

    def first_of(part: Part, marks: Array) -> str:
        row = int(marks.argmax())
        return f"The first is {id_of(part, row)}, at {part.fields[columns[0]].place(row)}"

    ids, uses = _numbering(parts, {column: keys[column] for column in columns})
    dropped = 0
    for part, own, counts in zip(parts, ids, uses, strict=True):
        if empty := int(np.count_nonzero(own < 0)):
            dropped += empty
            if not drop_missing:
                raise InputError(
                    f"{part.fields[columns[0]].place(int(own.argmin()))}: the id is missing, in "
                    f"{counted(empty, 'row')} in all. Fill it in, or pass --drop-missing."
                )
            say(f"{part.name}: left out {counted(empty, 'row')} with no id.")
        if repeated := np.count_nonzero(counts > 1):
            raise InputError(
                f"{part.name} repeats {counted(repeated, 'id')}. "
                f"{first_of(part, (counts[own] > 1) & (own >= 0))}. If several columns together "
                "identify a row, give --id for each."
            )

    shared = np.asarray(uses.all(axis=0))
    for part, counts in zip(parts, uses, strict=True):
        if lacking := len(counts) - np.count_nonzero(counts):
            other, own = next(
                (other, own)
                for other, own, theirs in zip(parts, ids, uses, strict=True)
                if (theirs > counts).any()
            )
            problem = (
                f"{part.name} lacks {counted(lacking, 'id')} of the other files. "
                f"{first_of(other, (counts[own] == 0) & (own >= 0))}."
            )
            if not (drop_missing and shared.any()):
                remedy = "--drop-missing leaves such rows out" if shared.any() else "None is shared"
                raise InputError(f"{problem} {remedy}.")
            say(f"{problem} Left out such rows.")

    order = ids[0][ids[0] >= 0]
    order, rows = order[shared[order]], []
    for own in ids:
        row_of = np.empty(len(shared) + 1, np.intp)  # empty cells go to the last
        row_of[own] = np.arange(len(own))
        rows.append(row_of[order])
    dropped += len(shared) - len(order)
    return Pairs(rows, int(dropped), lambda at: id_of(parts[0], rows[0].item(at)))


def _numbering(parts: Sequence[Part], keys: Mapping[Column, Keys]) -> _Numbering:
    """Ids are text. Spreadsheets and data frames respell numbers, so those get a second chance."""
    exact = _numbered(parts, keys, as_numbers=False)
    repeats, unmatched = exact.faults()
    if repeats or not unmatched:
        return exact
    loose = _numbered(parts, keys, as_numbers=True)
    if loose.faults() >= exact.faults():
        return exact
    say("the files spell their ids differently, so matched them as numbers: 007 and 7.0 are 7.")
    return loose


def _numbered(parts: Sequence[Part], keys: Mapping[Column, Keys], as_numbers: bool) -> _Numbering:
    numbers, empty = None, np.False_
    for column, kept in keys.items():
        fields = [part.fields[column] for part in parts]
        codes = kept.codes(as_numbers).take(np.concatenate([field.values for field in fields]))
        if numbers is not None:
            codes = np.unique((numbers.astype(np.int64) << 32) + codes, return_inverse=True)[1]
        numbers, empty = codes, empty | np.concatenate([field.missing for field in fields])
    assert numbers is not None
    if first(empty) is not None:
        numbers[~empty] = np.unique(numbers[~empty], return_inverse=True)[1]
        numbers[empty] = -1
    ids = np.split(numbers, np.cumsum([len(field.values) for field in fields[:-1]]))
    size = int(numbers.max()) + 2
    return _Numbering(ids, np.array([np.bincount(own + 1, minlength=size)[1:] for own in ids]))
