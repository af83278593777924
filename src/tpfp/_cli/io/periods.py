"""Read the column of periods: times as people save them, or numbers, or any other names."""

import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tpfp._cli.io.header import folded
from tpfp._cli.io.labels import Vocabulary, is_number
from tpfp._cli.io.source import MISSING_WORDS, ColumnChunk, Page, TableSource, first
from tpfp._cli.messages import InputError, quoted, say
from tpfp._inference.tracking.periods import MOST_PERIODS
from tpfp._inputs.grouping import Grouping
from tpfp._inputs.labels import encode
from tpfp._runtime.arrays import Array

_UNITS = {"hour": "h", "day": "D", "week": "W", "month": "M"}
_MOST_SPELLINGS = 10 * MOST_PERIODS
_CLOCK = r"(?:(^|\D)(\d\d?):\d\d(?::\d\d)?|T(\d\d)\d{4})(?:[.,]\d+)?"
_YEAR_LAST = re.compile(r"(\d\d?)([-/.])(\d\d?)\2\d\d(\d\d)?\b")
_HAS_MONTH = re.compile(
    r"\d{4}[-/.]\d|\d[-/.]\d{4}|\d{8}[ T]|(?i:[a-z]{3}.*\b\d{4}|\d-[a-z]{3}-\d)"
)
_DATE = r"^\s*(\d+[-/]\d\d?\b|\d+\.\d\d?\.\d|\d{8}[ T]\d)|(?i:[a-z]{3}.*\b\d{4}|\d-[a-z]{3}-\d)"
_EPOCH_UNITS = {"s": 1e8, "ms": 1e11, "us": 1e14, "ns": 1e17}  # each from 1973 on
_START = datetime(2000, 1, 1)  # gives what a name such as 2026-03 leaves out
_PARTITIONS = "year", "month", "day", "hour"
_NO_TIME = pa.array([*MISSING_WORDS, "nat"])


class Periods(Vocabulary):
    """With `every`, a code stands for an hour or a day, and `grouping` rounds them further."""

    def __init__(self, every: str | None, option: str = "--every") -> None:
        super().__init__()
        self.every = every
        self._option = option  # the one that asks for dates

    def codes(self, cells: ColumnChunk) -> Array:
        if not pa.types.is_timestamp(cells.values.type):
            cells = cells.plain()
        values = cells.values
        if values.type == pa.string():
            values = pc.utf8_trim_whitespace(values)
            values = pc.if_else(pc.is_in(pc.utf8_lower(values), _NO_TIME), None, values)
        if self.every is not None and any(map(is_number, values.drop_null()[:1].to_pylist())):
            values = _as_times(cells._replace(values=values))
        if pa.types.is_timestamp(values.type):
            values = pc.local_timestamp(values)
            if self.every is not None:
                values = pc.floor_temporal(values, unit="hour" if self.every == "hour" else "day")
            encoded = values.dictionary_encode(null_encoding="encode")
            names = cells._replace(values=encoded.dictionary.cast(pa.string()))
            codes: Array = super().codes(names).take(encoded.indices.to_numpy())
        else:
            if self.every is not None and values.type == pa.string():
                hour = r"\1 \2\3:00" if self.every == "hour" else r"\1 12:00"
                values = pc.replace_substring_regex(values, _CLOCK, hour, max_replacements=1)
            codes = super().codes(cells._replace(values=values))
        if len(self.names) > (_MOST_SPELLINGS if self.every else MOST_PERIODS):
            advice = "Pass --every, such as --every day." * (self.every is None)
            raise InputError(
                f"{cells.file}, column {quoted(cells.column)}: a history has at most "
                f"{MOST_PERIODS:,} periods. {advice}".strip()
            )
        return codes

    def grouping(self, where: str, used: Array) -> Grouping:
        """Return the periods of the `used` codes, with the period of each of those."""
        names = [self.names[code] for code in used.tolist()]
        if self.every is None and all(map(is_number, names)):
            numbers = np.array([name.replace(",", ".") for name in names], np.float64)
            is_whole = (numbers % 1 == 0).all() and np.abs(numbers).max() < 2**53
            return Grouping(*encode(numbers.astype(np.int64) if is_whole else numbers))
        try:
            times = _parsed(names, where)
        except ValueError as odd:
            if self.every is None:
                return Grouping(*encode(np.array(names, object)))
            raise InputError(
                f"{where}: {quoted(odd)} is not a date with a year, which {self._option} needs."
            ) from None
        labels, codes = np.unique(_rounded(times, self.every), return_inverse=True)
        return Grouping(labels, codes)


def holds_dates(cells: ColumnChunk) -> bool:
    """Tell whether any cell is a date that cannot be a number."""
    is_text = cells.values.type == pa.string()
    return is_text and first(pc.match_substring_regex(cells.values, _DATE)) is not None


def _as_times(cells: ColumnChunk) -> pa.Array:
    """Read digits such as 20260302 as a date, and larger numbers as a Unix time."""
    try:
        numbers = cells.values.cast(pa.float64(), safe=False)
    except pa.ArrowInvalid:
        odd = [not (x is None or is_number(x)) for x in cells.values.to_pylist()]
        cells.refuse(np.array(odd), "is not a number, as the times before it are.")
        raise cells.error(0, "a Unix time must be written with a decimal point.") from None
    least, most = (one.as_py() for one in pc.min_max(numbers).values())
    for digits, form in ((6, "%Y%m"), (8, "%Y%m%d"), (10, "%Y%m%d%H"), (14, "%Y%m%d%H%M%S")):
        if 20 <= least / 10 ** (digits - 2) <= most / 10 ** (digits - 2) < 21:
            texts = numbers.cast(pa.int64(), safe=False).cast(pa.string())
            times = pc.strptime(texts, form, "s", error_is_null=True)
            cells.refuse(pc.and_(times.is_null(), texts.is_valid()), "is not a date.")
            return times
    unit = next((unit for unit, start in _EPOCH_UNITS.items() if most < 90 * start), "ns")
    start = _EPOCH_UNITS[unit]
    outside = pc.or_(pc.less(numbers, start), pc.greater(numbers, 90 * start))
    cells.refuse(outside, "is neither a date nor a Unix time. To count by it, leave --every out.")
    whole = pc.if_else(pc.is_nan(numbers), None, pc.floor(numbers)).cast(pa.int64(), safe=False)
    return whole.cast(pa.timestamp(unit))


def _parsed(names: Sequence[str], where: str) -> Array:
    """Return the times on the clock that wrote them. A ValueError holds a name that is no time."""
    from dateutil import parser  # it comes with Matplotlib

    day_first = _is_day_first(names, where)
    times = []
    for name in names:
        year_last = _YEAR_LAST.match(name)
        try:
            if not (year_last or _HAS_MONTH.search(name)):
                raise ValueError
            swapped = day_first and bool(year_last)
            times.append(parser.parse(name, dayfirst=swapped, default=_START, tzinfos=_offset))
        except (ValueError, OverflowError):
            raise ValueError(name) from None
    offsets = [one.utcoffset().total_seconds() for one in times if one.tzinfo]
    if offsets and max(offsets) - min(offsets) > 3600:
        say(f"{where}: the times are in several zones. Each counts as its own clock showed it.")
    return np.array([one.replace(tzinfo=None) for one in times], "M8[us]")


def _offset(_: str | None, seconds: int | None) -> Any:
    return seconds


def _is_day_first(names: Sequence[str], where: str) -> bool:
    found = [*filter(None, map(_YEAR_LAST.match, names))]
    day_first, month_first = (any(int(one[at]) > 12 for one in found) for at in (1, 3))
    if day_first != month_first or not found:
        return day_first
    if not day_first and all(one[2] == "." for one in found):
        return True
    raise InputError(
        f"{where}: in dates such as {quoted(found[0][0])}, it is not evident whether the day or "
        "the month comes first. Write the year first, as in 2026-03-02."
    )


def _rounded(times: Array, every: str | None) -> Array:
    """Weeks start on Monday. Without `every`, take the longest unit that loses nothing."""
    if every == "week":
        return np.busday_offset(times.astype("M8[D]"), 0, "backward", "Mon")
    if every is not None:
        return times.astype(f"M8[{_UNITS[every]}]")
    coarse = (times.astype(f"M8[{unit}]") for unit in ("M", "D", "m", "s"))
    return next((own for own in coarse if (own == times).all()), times)


def with_period_of_folders(
    source: TableSource, period: str | None, folders: Mapping[str, str]
) -> TableSource:
    """Let a folder such as day=2026-03-02 give the period, also as year=2026/month=3/day=2."""
    known = {folded(name): value for name, value in folders.items()}
    if period is None or (name := folded(period)) not in known:
        return source
    header = [*map(folded, source.header)]
    parts = _PARTITIONS[: _PARTITIONS.index(name) + 1] if name in _PARTITIONS[1:] else ()
    if parts and all(known.get(part, "").isdecimal() for part in parts):
        value = "-".join(known[part] for part in parts[:3]) + f" {known[name]}:00" * len(parts[3:])
    elif name == "hour" and (day := known.get("day") or known.get("date") or known.get("dt")):
        value = f"{day} {known[name]}:00"
    elif name in header:
        return source
    else:
        value = known[name]
    own = header.index(name) if name in header else len(header)

    def with_period(page: Page, positions: list[int]) -> Page:
        stored = iter(page.columns)
        times = pa.repeat(value, len(page.rows))
        columns = [times if at == own else next(stored) for at in positions] if page.rows else []
        return page._replace(columns=columns)

    def read(positions: list[int]) -> Iterator[Page]:
        pages = source.read([at for at in positions if at != own])
        return (with_period(page, positions) for page in pages)

    return source._replace(header=[*source.header, period][: max(len(header), own + 1)], read=read)
