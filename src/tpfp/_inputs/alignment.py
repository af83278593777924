"""Align arguments by label: frames' columns, xarray's dimensions and pandas' indexes."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import combinations
from os.path import commonprefix
from typing import Any

import numpy as np

from tpfp._inputs.messages import listed, warn
from tpfp._runtime.arrays import Array

_PROBES = 16


def align(given: dict[str, Any], class_axis: int | None = None) -> dict[str, Any]:
    """Lay each argument out like the first one that has names.

    Columns, and xarray's dimensions and coordinates, are moved by name. A dimension that the first
    lacks holds the classes, and moves to `class_axis` or to the end. The rows of pandas objects
    stay where they are, with a warning if two indexes hold the same labels in different orders.
    """
    for value in given.values():
        if value is not None and type(value) is not np.ndarray and _has_names(value):
            return _align(given, class_axis)
    return given


def _has_names(given: Any) -> bool:
    kind = type(given)
    return hasattr(kind, "iloc") or hasattr(kind, "columns") or hasattr(kind, "isel")


def _align(given: dict[str, Any], class_axis: int | None) -> dict[str, Any]:
    named = {name: value for name, value in given.items() if _has_names(value)}
    grids = [name for name, value in named.items() if hasattr(type(value), "get_axis_num")]
    for name in grids[1:]:
        named[name] = _like_grid(name, named[name], grids[0], named[grids[0]], class_axis)
    frames = [name for name, value in named.items() if len(getattr(value, "shape", ())) == 2]
    for name in frames[1:]:
        if not {name, frames[0]} <= {*grids} or named[name].dims != named[frames[0]].dims:
            named[name] = _like_frame(name, named[name], headings_of(named[frames[0]]))
    _warn_of_row_order({name: _index_of(value) for name, value in named.items()})
    return given | named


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


def headings_of(given: Any, axis: int = 1) -> list[Any] | None:
    """Return the column names of a frame, or the coordinate along an xarray's `axis`."""
    kind = type(given)
    if hasattr(kind, "dims"):
        within = -given.ndim <= axis < given.ndim
        names = getattr(given, "indexes", {}).get(given.dims[axis]) if within else None
    elif axis not in (1, -1):
        return None
    elif hasattr(kind, "column_names"):  # Arrow's `columns` are the data
        names = given.column_names
    else:
        names = given.columns if hasattr(kind, "columns") else None
    return None if names is None else list(names)


def column_order(
    name: str, headings: Sequence[Any] | None, wanted: Sequence[Any]
) -> list[int] | None:
    """Return the column of each of the `wanted` names, or None if the headings are not those.

    The columns then go by position, with a warning if the headings suggest another order.
    """
    order = places_of(headings, wanted)
    if order is None and headings and _suggest_another_order(headings, wanted):
        warn_of_positions(name, headings, wanted)
    return order


def places_of(headings: Sequence[Any] | None, wanted: Sequence[Any]) -> list[int] | None:
    """Return what `column_order` does, and never warn."""
    if headings is None or len(headings) != len(wanted) or is_numbering(headings):
        return None
    for spell in (list, _as_numbers):
        places = {heading: place for place, heading in enumerate(spell(headings))}
        if len(places) == len(wanted) and places.keys() == set(keys := spell(wanted)):
            return [places[key] for key in keys]
    return None


def classes_named(headings: Sequence[Any] | None, present: Sequence[Any]) -> list[Any] | None:
    """Return the classes, sorted, if the headings name all those `present` and perhaps more."""
    if headings is not None and not is_numbering(headings):
        for names in (list(headings), _as_numbers(headings)):
            with suppress(TypeError):  # text beside numbers
                if {*present} <= {*names} and len({*names}) == len(names):
                    return sorted(names)
    return None


def in_order(matrix: Array, order: list[int] | None) -> Array:
    return matrix if order is None or order == sorted(order) else matrix[:, order]


def warn_if_moved(name: str, headings: Sequence[Any] | None, wanted: Sequence[Any]) -> None:
    """For columns that must stay in place, because they are paired with columns without names."""
    if headings and (order := column_order(name, headings, wanted)) and order != sorted(order):
        warn_of_positions(name, headings, wanted)


def warn_of_positions(name: str, headings: Sequence[Any], wanted: Sequence[Any]) -> None:
    warn(
        f"The columns of {name} are named {listed(headings)}, but are read by position, as "
        f"{listed(wanted)}. Reorder or rename them, or pass an array if their order is right.",
        UserWarning,
    )


def is_numbering(headings: Sequence[Any]) -> bool:
    """pandas numbers the columns that it was given no names for."""
    return all(type(heading) is int and heading == i for i, heading in enumerate(headings))


def _as_numbers(names: Sequence[Any]) -> list[Any]:
    """Polars, Arrow and files have only text for names, whatever the labels are."""
    return [*map(as_number, names)]


def as_number(name: Any) -> Any:
    if isinstance(name, bytes):
        name = name.decode(errors="surrogateescape")
    if not isinstance(name, str):
        return name
    for read in (int, float):
        with suppress(ValueError):
            return number if (number := read(name)) == number else name
    return {"false": False, "true": True}.get(name.lower(), name)


def _suggest_another_order(headings: Sequence[Any], wanted: Sequence[Any]) -> bool:
    """Tell whether a heading is another column's name, or they all are but for a prefix or case."""
    ours, theirs = _stems(headings), _stems(wanted)
    if len(ours) != len(theirs) or ours == theirs:
        return False
    if ours == [*map(str, range(len(ours)))]:  # as in Polars' column_0
        return False
    names = _as_numbers(wanted)
    known = set(names)
    pairs = zip(_as_numbers(headings), names, strict=True)
    return sorted(ours) == sorted(theirs) or any(h in known and h != own for h, own in pairs)


def _stems(names: Sequence[Any]) -> list[str]:
    """Return the names in lower case, without the beginning and the end that they all share."""
    stems = [str(name).casefold() for name in names]
    for _ in ("beginning", "end"):
        shared = len(commonprefix(stems))  # noqa: RUF071 (these are no paths)
        stems = [stem[shared:][::-1] for stem in stems]
    return stems
