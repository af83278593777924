"""Hold the names on the user's objects against the positions, before both become plain arrays."""

from itertools import combinations
from typing import Any

import numpy as np

from tpfp._inputs.headings import column_order, headings_of, is_numbering, warn_of_positions
from tpfp._inputs.warning import warn

_PROBES = 16


def align(class_axis: int | None = None, /, **given: Any) -> tuple[Any, ...]:
    """Return the arguments in their order, each laid out like the first one that has names.

    Columns, and xarray's dimensions and coordinates, are moved by name. A dimension that the first
    lacks holds the classes, and moves to `class_axis` or to the end. The rows of pandas objects
    stay where they are, with a warning if two indexes hold the same labels in different orders.
    """
    for value in given.values():
        if value is not None and type(value) is not np.ndarray and _has_names(value):
            return _align(given, class_axis)
    return tuple(given.values())


def _has_names(given: Any) -> bool:
    kind = type(given)
    return hasattr(kind, "iloc") or hasattr(kind, "columns") or hasattr(kind, "isel")


def _align(given: dict[str, Any], class_axis: int | None) -> tuple[Any, ...]:
    named = {name: value for name, value in given.items() if _has_names(value)}
    grids = [name for name, value in named.items() if hasattr(type(value), "get_axis_num")]
    for name in grids[1:]:
        named[name] = _like_grid(name, named[name], grids[0], named[grids[0]], class_axis)
    frames = [name for name, value in named.items() if len(getattr(value, "shape", ())) == 2]
    for name in frames[1:]:
        if not {name, frames[0]} <= {*grids} or named[name].dims != named[frames[0]].dims:
            named[name] = _like_frame(name, named[name], headings_of(named[frames[0]]))
    _warn_of_row_order({name: _index_of(value) for name, value in named.items()})
    return tuple((given | named).values())


def _like_grid(name: str, grid: Any, first_name: str, first: Any, class_axis: int | None) -> Any:
    shared = [dim for dim in first.dims if dim in grid.dims]
    unnamed = all(dim == f"dim_{axis}" for axis, dim in enumerate(first.dims))
    if not shared or (unnamed and grid.ndim != first.ndim):
        return grid
    moved = iter(shared)
    dims = [next(moved) if dim in shared else dim for dim in grid.dims]
    if grid.ndim == first.ndim + 1 == len(shared) + 1:
        (classes,) = set(dims) - set(shared)
        dims = list(shared)
        dims.insert((-1 if class_axis is None else class_axis) % grid.ndim, classes)
    elif _are_misplaced(dims, grid, first, class_axis):
        raise ValueError(
            f"{first_name} has the dimensions {first.dims}, but {name} has {grid.dims}, so their "
            "positions do not correspond. Give both the same dimensions."
        )
    grid = grid.transpose(*dims)
    for dim in shared:
        ours, theirs = first.indexes.get(dim), grid.indexes.get(dim)
        if _is_reordered(ours, theirs):
            if theirs.is_unique:
                grid = grid.isel({dim: theirs.get_indexer(ours)})
            elif dim != dims[0]:  # the rows have a warning of their own
                raise ValueError(
                    f"The coordinate {dim!r} repeats labels, in another order in {name} than in "
                    f"{first_name}. Put both in one order."
                )
    return grid


def _are_misplaced(dims: list[Any], grid: Any, first: Any, class_axis: int | None) -> bool:
    """Tell whether a shared dimension would be paired with another. Those of length 1 never are."""
    ours = [dim for dim in first.dims if first.sizes[dim] > 1]
    theirs = [dim for dim in dims if grid.sizes[dim] > 1]
    if class_axis is not None and -first.ndim <= class_axis < first.ndim:
        classes = first.dims[class_axis]  # weights have no axis of labels
        ours = [dim for dim in ours if dim != classes or dim in theirs or len(ours) == len(theirs)]
    pairs = zip(ours, theirs, strict=False)
    return len(theirs) <= len(ours) and any(a != b and (b in ours or a in theirs) for a, b in pairs)


def _like_frame(name: str, frame: Any, wanted: list[Any] | None) -> Any:
    headings = headings_of(frame)
    if headings is None or wanted is None or headings == wanted:
        return frame
    if is_numbering(headings) or is_numbering(wanted):  # which may be names or mere positions
        if set(headings) == set(wanted):
            warn_of_positions(name, headings, wanted)
        return frame
    if (order := column_order(name, headings, wanted)) is None:
        return frame
    if hasattr(type(frame), "column_names"):
        return frame.select(order)
    return (frame.iloc if hasattr(type(frame), "iloc") else frame)[:, order]


def _index_of(given: Any) -> Any:
    if hasattr(type(given), "get_axis_num"):
        return given.indexes.get(given.dims[0]) if given.ndim else None
    index = given.index if hasattr(type(given), "iloc") else None
    return index if hasattr(type(index), "get_indexer") else None  # not Dask's, which is lazy


def _warn_of_row_order(indexes: dict[str, Any]) -> None:
    distinct: dict[str, Any] = {}
    for name, index in indexes.items():
        if index is not None and not any(map(index.equals, distinct.values())):
            distinct[name] = index
    for first, second in combinations(distinct, 2):
        if _hold_same_labels(distinct[first], distinct[second]):
            warn_of_index(first, second)
            return


def warn_of_index(first: str, second: str) -> None:
    warn(
        f"{first} and {second} have the same index labels in different orders, but their rows are "
        "paired by position. To pair them by label, put both in one frame. If the positions are "
        "right, pass arrays.",
        UserWarning,
    )


def _is_reordered(first: Any, second: Any) -> bool:
    if first is None or second is None or first.equals(second):
        return False
    return _hold_same_labels(first, second)


def _hold_same_labels(first: Any, second: Any) -> bool:
    """One quick pass tells nearly all unrelated indexes apart; only the rest are counted."""
    if len(first) != len(second) or first.nlevels != second.nlevels:
        return False
    if first.dtype == second.dtype == np.int64:
        ours, theirs = np.asarray(first), np.asarray(second)
        return bool(ours.sum() == theirs.sum()) and np.array_equal(np.sort(ours), np.sort(theirs))
    if len({index.dtype.kind in "mM" for index in (first, second)}) > 1:
        return False
    probes = first[np.linspace(0, len(first) - 1, _PROBES).astype(np.intp)].unique()
    if len(second[second.isin(probes)].unique()) < len(probes):
        return False
    codes = first.append(second).factorize(use_na_sentinel=False)[0].reshape(2, -1)
    return np.array_equal(np.bincount(codes[0]), np.bincount(codes[1]))
