"""Tell whether Dask columns would each get an order of rows of their own.

Dask's shuffles on disk and between workers keep rows in the order of their arrival. Two runs of one
shuffle therefore differ, and so do the columns that come out of them.
"""

import re
import sys
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from dask.core import get_dependencies

from tpfp._inputs.alignment import warn_of_index

# These names are private to Dask, so `_names_hold` checks them before anything relies on them.
_UNORDERED = re.compile("shuffle-partition|shuffle-transfer|hash-join-transfer")


class Ancestry(NamedTuple):
    """The names of the steps that a column's rows have passed through."""

    shuffles: frozenset[str]
    gathered: frozenset[str]  # those whose parts meet in one task, as in any shuffle


def are_shuffled_apart(columns: Sequence[Sequence[Any]], key: Callable[..., Any] = set) -> bool:
    """Given the delayed parts of each column, tell whether `key` of their shuffles differs."""
    shuffles, gathered = zip(*map(_ancestry, columns), strict=True)

    def differ(steps: Sequence[frozenset[str]]) -> bool:
        return any(key(own) != key(steps[0]) for own in steps)

    return differ(shuffles) or (differ(gathered) and not _names_hold())


def refusal() -> ValueError:
    return ValueError(
        "The columns may come from separate shuffles of a dataframe, so their rows would not line "
        "up. Pass series of one frame rather than arrays, or persist() the frame first. Merge "
        "columns of different frames into one."
    )


def require_same_rows(series: Sequence[Any], sorted_by_index: bool) -> None:
    """Parts of separate shuffles line up if they have one index that tells every row apart."""
    index = series[0].index
    renumbered = len(index) > 1 and np.array_equal(index, np.arange(len(index)))
    trusted = index.is_unique and (sorted_by_index or not renumbered)
    if not (trusted and all(index.equals(part.index) for part in series)):
        raise refusal()


def survey(part: Any) -> tuple[int, int, int]:
    """Return a part's length and two sums of its index's hashes: plain, and times the position."""
    pandas: Any = sys.modules.get("pandas")
    if not (pandas and isinstance(part, pandas.Series)):
        return len(part), 0, 0
    hashes = pandas.util.hash_pandas_object(part.index).to_numpy()
    return len(part), int(hashes.sum()), int(hashes @ np.arange(len(part), dtype=np.uint64))


def warn_of_row_order(series: dict[str, Any], surveys: dict[str, Any]) -> None:
    """Warn, as for pandas, of two series with the same index labels in different orders."""
    seen: dict[int, tuple[str, int]] = {}
    for name in series:
        start = labels = order = 0
        for length, plain, placed in surveys[name]:
            start, labels, order = start + length, labels + plain, order + placed + start * plain
        first, expected = seen.setdefault(labels % 2**64, (name, order % 2**64))
        if order % 2**64 != expected and not _has_shuffle(series[name].to_delayed()):
            warn_of_index(first, name)
            return


def _has_shuffle(parts: Sequence[Any]) -> bool:
    """After one, each column's survey has seen an order of its own, which says nothing."""
    shuffles, gathered = _ancestry(parts)
    return bool(shuffles) or (bool(gathered) and not _names_hold())


def _ancestry(parts: Sequence[Any]) -> Ancestry:
    graph = dict(parts[0].__dask_graph__())
    sizes = Counter(map(_name, graph))
    waiting = [part.key for part in parts]
    seen, gathered = set(waiting), set()
    while waiting:
        inputs = get_dependencies(graph, key) if (key := waiting.pop()) in graph else set()
        # Beside parts of a column, a lone value such as a mean or a model brings no rows.
        inputs = {source for source in inputs if sizes[_name(source)] > 1} or inputs
        gathered |= {name for name, count in Counter(map(_name, inputs)).items() if count > 1}
        waiting += inputs - seen
        seen |= inputs
    return Ancestry(frozenset(filter(_UNORDERED.search, map(_name, seen))), frozenset(gathered))


def _name(key: Any) -> str:
    return str(key[0] if isinstance(key, tuple) else key)


def _names_hold() -> bool:
    """Plan, without running it, each kind of unordered shuffle, and see that it is recognised."""
    if "dask.dataframe" not in sys.modules:  # then no column has come from a dataframe
        return True
    from dask.dataframe import from_dict

    frame = from_dict({"key": range(4), "value": range(4)}, npartitions=2)
    plans = [frame.shuffle("key", shuffle_method=method) for method in ("disk", "p2p")]
    plans.append(frame.merge(frame + 1, on="key", shuffle_method="p2p", broadcast=False))
    found = (_ancestry(plan["key"].to_delayed()) for plan in plans)
    return all(shuffles and shuffles >= gathered for shuffles, gathered in found)
