"""Match the names of a frame's columns to classes, or to the names in another frame."""

from collections.abc import Sequence
from contextlib import suppress
from os.path import commonprefix
from typing import Any

from tpfp._inputs.warning import listed, warn
from tpfp._runtime.arrays import Array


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

    The columns then go by position, with a warning if the headings hint at another order.
    """
    order = places_of(headings, wanted)
    if order is None and headings and _hint_at_another_order(headings, wanted):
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
    return [*map(_as_number, names)]


def _as_number(name: Any) -> Any:
    if isinstance(name, bytes):
        name = name.decode(errors="surrogateescape")
    if not isinstance(name, str):
        return name
    for read in (int, float):
        with suppress(ValueError):
            return number if (number := read(name)) == number else name
    return {"false": False, "true": True}.get(name.lower(), name)


def _hint_at_another_order(headings: Sequence[Any], wanted: Sequence[Any]) -> bool:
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
