"""`bands`: cut a column of numbers or times into quantile bands, and name them."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike

from tpfp._inputs.exact import is_text, shown
from tpfp._inputs.grouping import MISSING_BAND, read_key
from tpfp._inputs.messages import argument
from tpfp._runtime.arrays import Array

DEFAULT_BANDS = 10
MOST_BANDS = 1000
_MISNAMED = 0.01  # the share of a band's rows that the rounding of one end may misplace
_TIME_UNITS = ("D", "m", "s", "ms", "us")


def bands(values: ArrayLike, n: int = DEFAULT_BANDS) -> ArrayLike:
    """Cut numbers or times into bands of about equally many rows, to use as a key.

    Parameters
    ----------
    values : array-like
        Equal values share a band, and a value that would fill a band gets its own.
    n : int
        How many bands to make at most, up to 1,000. Missing values form one more, "missing".

    Returns
    -------
    array of str
        Each row's band, named by its lowest and highest value. Long numbers are rounded in the
        name only. Results list the bands from low to high, also after a trip through a file.
        A pandas or Polars series gives a series of ordered categories, with its name and index.

    Raises
    ------
    ValueError, TypeError
        If the values are text, or `n` is not a whole number from 1 to 1,000.

    Examples
    --------
    >>> bands([0, 0, 0, 2.5, 8, 12, 150, None], 3).tolist()
    ['[0]', '[0]', '[0]', '[2.5, 8]', '[2.5, 8]', '[12, 150]', '[12, 150]', 'missing']
    """
    names, codes = cut("values", values, n)
    series: Any = values
    if hasattr(type(values), "iloc") and hasattr(values, "name"):
        pandas = sys.modules["pandas"]
        ordered = pandas.Categorical.from_codes(codes, names, ordered=True)
        return cast("ArrayLike", pandas.Series(ordered, series.index, name=series.name))
    if hasattr(type(values), "to_physical") and hasattr(values, "name"):
        polars = sys.modules["polars"]
        return cast("ArrayLike", polars.Series(series.name, names, polars.Enum(names))[codes])
    return np.array(names, object)[codes]


def cut(name: str, given: Any, n: int) -> tuple[list[str], Array]:
    """Return the names of the bands from low to high, and each row's index among them."""
    if isinstance(n, bool) or not isinstance(n, int | np.integer):
        raise TypeError(f"The number of bands must be a whole number; got {shown(n)}.")
    if not 1 <= n <= MOST_BANDS:
        raise ValueError(f"The number of bands must be from 1 to {MOST_BANDS:,}; got {n}.")
    (_, values, missing), objects = read_key(name, given)
    ordered = np.sort(values if missing is None else values[~missing])
    if len(ordered) and is_text(ordered):
        raise ValueError(
            f"{argument(name)} must hold numbers or times to be cut into bands, but holds text "
            f"such as {shown(ordered.item(0))}."
        )
    edges = _edges(ordered, int(n))
    codes = np.searchsorted(ordered[edges[1:-1]], values, side="right")
    if objects is not None:
        ends = [
            (str(objects[ordered[a]]), str(objects[ordered[b - 1]])) for a, b in pairwise(edges)
        ]
    else:
        ends = _rounded_ends(ordered, edges)
    names = [f"[{low}]" if low == high else f"[{low}, {high}]" for low, high in ends]
    if missing is not None:
        codes[missing] = len(names)
        names.append(MISSING_BAND)
    return names, codes


def _edges(ordered: Array, n: int) -> Array:
    """Return where each band starts among the sorted values, and where the last one ends."""
    if not len(ordered):
        return np.zeros(1, np.int64)
    starts = np.flatnonzero(np.r_[True, ordered[1:] != ordered[:-1], True])
    counts = np.diff(starts)
    if len(counts) <= n:
        return starts
    # The commonest values take a band each, for as long as that leaves the others smaller bands.
    largest = np.sort(np.partition(counts, -n)[-n:])[::-1]
    sizes = (len(ordered) - (largest.cumsum() - largest)) / np.arange(n, 0, -1)
    size = sizes[np.argmax(largest < sizes)]
    common = np.flatnonzero(counts >= size)
    fixed = np.unique(np.r_[0, starts[common], starts[common + 1], len(ordered)])
    parts = [np.linspace(a, b, max(1, round((b - a) / size)) + 1) for a, b in pairwise(fixed)]
    nearest = np.searchsorted(starts[:-1] + counts / 2, np.concatenate(parts))
    edges = np.unique(starts[nearest])
    while len(edges) > n + 1:  # join the two smallest neighbours
        edges = np.delete(edges, 1 + np.argmin(edges[2:] - edges[:-2]))
    return edges


def _rounded_ends(ordered: Array, edges: Array) -> list[tuple[str, str]]:
    """Write each band's lowest and highest value as briefly as still tells which rows it holds."""
    if ordered.dtype.kind in "Mm":
        return _time_ends(ordered, edges)

    def written(value: Any, side: Any, edge: int, rows: int) -> str:
        if ordered.dtype.kind != "f" or not np.isfinite(value):
            return str(value)
        for text in _roundings(value):
            with np.errstate(over="ignore"):
                place = np.searchsorted(ordered, ordered.dtype.type(text), side)
            if abs(place - edge) <= _MISNAMED * rows:
                break
        return text

    return [
        (written(ordered[a], "left", a, b - a), written(ordered[b - 1], "right", b, b - a))
        for a, b in pairwise(edges)
    ]


def _roundings(value: Any) -> Iterator[str]:
    """Yield a float with ever more digits, starting from three or all before the point."""
    value = value + 0  # -0.0 becomes 0.0
    plain = value == 0 or 1e-4 <= abs(float(value)) < 1e16
    for digits in range(max(3, len(str(int(abs(value)))) * plain), 22):
        if plain:
            yield np.format_float_positional(value, digits, fractional=False, trim="-")
        else:
            yield np.format_float_scientific(value, digits - 1, trim="-")


def _time_ends(ordered: Array, edges: Array) -> list[tuple[str, str]]:
    """All ends have one unit, so that the names sort."""
    lows = ordered[edges[:-1]]
    highs = ordered[edges[1:] - 1]
    allowed = _MISNAMED * np.diff(edges)
    if np.datetime_data(ordered.dtype)[0] in ("h", *_TIME_UNITS[1:], "ns"):
        for unit in _TIME_UNITS:
            coarse = f"{ordered.dtype.char}8[{unit}]"
            first = np.searchsorted(ordered, lows.astype(coarse).astype(ordered.dtype))
            after = np.searchsorted(ordered, (highs.astype(coarse) + 1).astype(ordered.dtype))
            if (np.maximum(edges[:-1] - first, after - edges[1:]) <= allowed).all():
                lows = lows.astype(coarse)
                highs = highs.astype(coarse)
                break
    return [(str(low), str(high)) for low, high in zip(lows, highs, strict=True)]
