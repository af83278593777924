"""A score per class: in the columns that a pattern such as `p_*` matches, or in one of lists."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tpfp._cli.labels import MISSING, Classes
from tpfp._cli.messages import InputError, counted, listed, quoted, say
from tpfp._cli.numbers import NumberReader
from tpfp._cli.stretch import MISSING_WORDS, RowNumbers, Stretch, first, is_list
from tpfp._runtime.arrays import Array

# A list as JSON, Python, NumPy or PyTorch prints it.
_PRINTED_LIST = r"(?s)^(?:[a-z]*\()?\[\s*(.*?)\s*\]\)?$"


def of_columns(columns: Sequence[tuple[Array, Array]]) -> tuple[Array, Array]:
    """Join each class's numbers and gaps into a matrix, and the rows that have a gap."""
    numbers, missing = zip(*columns, strict=True)
    return _as_floats(np.column_stack(numbers)), np.logical_or.reduce(missing)


def of_lists(cells: Stretch, width: int | None) -> tuple[Array, Array]:
    """Return the same from a column of lists. `width` is that of the earlier ones, if any."""
    lists = cells.values if is_list(cells.values.type) else _split(cells.plain())
    lengths = pc.list_value_length(lists).fill_null(0).to_numpy()
    rows = np.flatnonzero(lengths)
    if not len(rows):
        return np.zeros((len(lists), 1), np.float32), np.ones(len(lists), bool)
    width = width or int(lengths[rows[0]])
    if (index := first((lengths > 0) & ((lengths != width) | (lengths == 1)))) is not None:
        wanted = f"earlier ones have {width:,}" if width > 1 else "each class needs one"
        problem = f"the list has {counted(lengths[index], 'score')}, but {wanted}."
        raise cells.error(index, problem)
    items = cells._replace(rows=_ItemRows(cells.rows, rows, width), values=lists.flatten())
    ((numbers, gaps),) = NumberReader(".", True).read([items.plain()])
    numbers, missing = _as_floats(numbers), np.ones(len(lists), bool)
    matrix = np.zeros((len(lists), width), numbers.dtype)
    matrix[rows], missing[rows] = numbers.reshape(-1, width), gaps.reshape(-1, width).any(axis=1)
    return matrix, missing


class _ItemRows:
    """The row of each item in lists of one length."""

    def __init__(self, rows: RowNumbers, filled: Array, width: int) -> None:
        self._rows, self._filled, self._width = rows, filled, width

    def __getitem__(self, item: int) -> int:
        return self._rows[self._filled.item(item // self._width)]


def _split(cells: Stretch) -> pa.Array:
    text = pc.utf8_trim_whitespace(cells.values.cast(pa.string()))
    text = pc.if_else(pc.is_in(pc.ascii_lower(text), pa.array(MISSING_WORDS)), None, text)
    cells.refuse(
        pc.invert(pc.match_substring_regex(text, _PRINTED_LIST)),
        "is not a list of scores. For a column per class, give a pattern such as 'p_*'.",
    )
    inside = pc.replace_substring_regex(text, _PRINTED_LIST, r"\1")
    return pc.split_pattern_regex(pc.if_else(pc.equal(inside, ""), None, inside), r"\s*,\s*|\s+")


def _as_floats(numbers: Array) -> Array:
    return numbers if numbers.dtype.kind == "f" else numbers.astype(np.float64)


def classes_of(where: str, headings: Sequence[str] | int, classes: Classes, true: Array) -> Array:
    """Return the code of each column's class, given the columns' names or else their number."""
    present = np.flatnonzero(np.bincount(true))
    if isinstance(headings, int):
        headings = _order_of_a_list(where, headings, classes)
    codes = np.array([classes.code_of_heading(name, where) for name in headings])
    if (index := first(codes == MISSING)) is not None:
        raise InputError(f"{where}: {quoted(headings[index])} stands for a missing value.")
    if classes.positive is not None and len(codes) > 2:
        raise InputError(
            f"{where}: --positive cannot apply to the scores of {len(codes):,} classes. To measure "
            "one class against the rest, pass its column as --score."
        )
    scored, seen = classes.as_counted(codes), classes.as_counted(present)
    if len(lacking := present[~np.isin(seen, scored)]):
        raise InputError(
            f"{where}: there are scores for {listed(headings)}, but none for the true label "
            f"{listed([classes.names[code] for code in lacking])}."
        )
    if len(np.unique(scored)) < len(scored):
        raise InputError(f"{where}: two of {listed(headings)} are the same class.")
    if len(unseen := np.flatnonzero(~np.isin(scored, seen))):
        say(f"{where}: no row's true label is {listed([headings[at] for at in unseen.tolist()])}.")
    return codes


def _order_of_a_list(where: str, count: int, classes: Classes) -> list[str]:
    if classes.are_below(count):
        return [*map(str, range(count))]
    names = [classes.names[code] for code in classes.in_order()]
    if len(names) != count:
        raise InputError(
            f"{where}: the lists have {count:,} scores, but the labels are {listed(names)}. "
            "Number the classes from 0, or write a column per class."
        )
    say(f"{where}: took the scores to be for {listed(names)}, in this order.")
    return names
