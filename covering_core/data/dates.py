"""Dates and timestamps, as seconds since 1970 in UTC. One with no zone is taken as it stands."""

import contextlib
import datetime as dt
import itertools
import math
import re
from collections import Counter
from typing import Any, NamedTuple, Self

import numpy as np

from covering_core.data.cells import Distinct, is_null
from covering_core.data.date_formats import ORDERS, formats_of, order_of, plain_day, read_day
from covering_core.support.arrays import Bools, Floats

DAY = 86_400
EARLIEST, LATEST = -62_135_596_800, 253_402_300_799
"""The years 1 to 9999."""
FIRST_YEAR = 1969
"""Of the hundred that two digits stand for, by POSIX."""
_CLOCK = re.compile(
    r"(?:(?<=\d{4})[T:]|T|(?<![\d:]))(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)"
    r"(?:[.,:](?P<fraction>\d+))?)?(?![\d:])[ \u00a0\u202f]?"
    r"(?P<half>(?i:[ap])\.?(?i:m)\.?)? ?(?P<utc>Z|UTC|GMT)?"
    r"(?:(?P<sign>[-+])(?P<hours>\d\d|\d(?!\d)):?(?P<minutes>\d\d)?)?"
    r"(?: ?[A-Z]{1,3}T\b| \(.*\)|\[.*\])?",
    re.ASCII,
)

_WHOLE_HOUR = re.compile(r"^(\d\d?)(?=\s?[ap]m$)", re.IGNORECASE)
_DOTTED_CLOCK = re.compile(r"(?<=\d\d) \d\d?\.\d\d(?:\.\d\d(?:\.\d+)?)?(?: [AP]M)?$").search
_PLAIN_ISO = re.compile(
    r"(?!0000)\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d{1,6})?)?Z?)?", re.ASCII
).fullmatch
_EPOCH, _MICROSECOND = dt.datetime(1970, 1, 1), dt.timedelta(microseconds=1)
_EPOCH_IN_UTC = _EPOCH.replace(tzinfo=dt.UTC)
YEARS_AHEAD = 10
"""The middle of a column's two-digit years is taken to be no further in the future."""

Days = list[tuple[dt.date | None, str]]
"""Each with its format."""


class Stamps(NamedTuple):
    """Cells, each as a day and the time since its start. However many they are, days are few."""

    days: Distinct
    """Plain text; or None, for a cell whose time is since 1970."""
    microseconds: Floats
    """NaN where the clock cannot be read."""
    zoned: Bools

    @classmethod
    def of(cls, cells: list[Any]) -> Self:
        """numpy reads the plain ISO timestamps, all at once."""
        is_iso = [isinstance(cell, str) and bool(_PLAIN_ISO(cell)) for cell in cells]
        codes, read, rest = (
            np.zeros(len(cells), np.intp),
            np.zeros((len(cells), 2)),
            np.ones(len(cells), bool),
        )
        texts = list(itertools.compress(cells, is_iso))
        with contextlib.suppress(ValueError):  # a day such as 02-30, which is found below
            instants = np.array([text.removesuffix("Z") for text in texts], "M8[us]")
            rest = ~np.array(is_iso, bool)
            read[~rest, 0] = instants.view(np.int64)
            read[~rest, 1] = [text[-1] == "Z" for text in texts]
        parts = list(map(_parted, itertools.compress(cells, rest.tolist())))
        days, clocks = (
            Distinct.of([None, *(p[0] for p in parts)]),
            Distinct.of([p[1] for p in parts]),
        )
        codes[rest] = days.codes[1:]
        read[rest] = np.array(list(map(_clock, clocks.values)), float).reshape(-1, 2)[clocks.codes]
        plain = [day and plain_day(day) for day in days.values]
        return cls(Distinct(codes, plain), read[:, 0], read[:, 1] > 0)

    def read(self, order: str) -> Days:
        """Each day and its format, where those that could be in several orders are in this one."""
        options = (formats_of(day) if day else {} for day in self.days.values)
        formats = [found.get(order) or next(iter(found.values()), "") for found in options]
        return [
            (read_day(d, f) if f else None, f)
            for d, f in zip(self.days.values, formats, strict=True)
        ]

    def likely_orders(self, trained: str) -> list[str]:
        """Those that read the most days. A year of two digits is first only if that is plainer."""
        dates = {order: [date for date, _ in self.read(order) if date] for order in ORDERS}
        usual = max(dates["dmy"], dates["mdy"], key=len)
        n_first, n_last = (len({date.year for date in each}) for each in (dates["ymd"], usual))
        if trained != "ymd" and n_first >= n_last and 2 * len(usual) >= len(dates["ymd"]):
            del dates["ymd"]
        best = [order for order in dates if len(dates[order]) == max(map(len, dates.values()))]
        return [trained] if trained in best else best

    def seconds(self, dates: Days, first_year: int) -> Floats:
        """The instant that each cell holds or spells, or NaN."""
        starts = [
            0.0 if day is None else _start_of(date, first_year if "%y" in day_format else 0)
            for day, (date, day_format) in zip(self.days.values, dates, strict=True)
        ]
        return (self.days.spread(starts) * 1e6 + self.microseconds) / 1e6


def commonest_format(dates: Days) -> str:
    """One whose order could be doubted comes before any other, since it tells more."""
    counts = Counter(day_format for date, day_format in dates if date)
    return max(counts, key=lambda each: (bool(telling_order(each)), counts[each]), default="")


def telling_order(day_format: str) -> str:
    """The order of a format that could have had another; else empty."""
    is_plain = "%b" in day_format or day_format.startswith("%Y") or "%d" not in day_format
    return "" if is_plain else order_of(day_format)


def first_year_for(short_years: set[int]) -> int:
    """Of the hundred in whose middle these years lie close together, and nearest to the present."""
    now = dt.date.today().year
    centuries = (
        [first + (y - first) % 100 for y in short_years] for first in range(now - 99, now + 1)
    )
    spans = {(min(years), max(years)) for years in centuries}
    low, high = min(
        (span for span in spans if sum(span) / 2 <= now + YEARS_AHEAD),
        key=lambda span: (span[1] - span[0] + abs(span[1] - now), span),
    )
    return (low + high) // 2 - 49


def seconds_in(cell: object) -> list[float]:
    """Every instant that a cell could be."""
    day, clock = _parted(cell)
    starts = [0.0]
    if day is not None:
        formats = formats_of(day := plain_day(day)).values() if re.search(r"\d", day) else ()
        starts = [_start_of(read_day(day, each), 0) for each in formats]
    found = {(start * 1e6 + _clock(clock)[0]) / 1e6 for start in starts}
    return sorted(each for each in found if not math.isnan(each))


def looks_like_date(cell: object) -> bool:
    """Whether a cell is a date in any order. Digits alone are a number."""
    return not (isinstance(cell, str) and cell.strip().isdigit()) and bool(seconds_in(cell))


def date_text(seconds: float) -> str:
    """An instant as ISO text, with no more of the clock than it needs."""
    instant = _EPOCH + dt.timedelta(seconds=min(max(seconds, EARLIEST), LATEST))
    return instant.isoformat(" ").removesuffix(" 00:00:00")


def clock_seconds(text: str) -> float:
    """A time of day, in UTC if it has a zone; else NaN."""
    return _clock(_WHOLE_HOUR.sub(r"\1:00", text))[0] / 1e6 % DAY


def _parted(cell: object) -> tuple[str | None, str | tuple[float, bool]]:
    """A cell's day; and its clock, as text or as ``_clock`` reads that."""
    if isinstance(cell, str):
        text = cell.strip()
        if text[4:5] == "-" or text[8:9] == "T":
            with contextlib.suppress(ValueError):
                return _since_1970(dt.datetime.fromisoformat(text))
        if "." in text and (dotted := _DOTTED_CLOCK(text)):
            text = text.replace(dotted[0], dotted[0].replace(".", ":", 2))
        found = _CLOCK.search(text, max(at - 3, 0)) if (at := text.find(":")) >= 0 else None
        return (text.replace(found[0], " ", 1), found[0]) if found else (text, (0, False))
    if not isinstance(cell, dt.date | np.datetime64) or is_null(cell):
        return None, (math.nan, False)
    if isinstance(cell, dt.datetime):
        return _since_1970(cell)
    return None, (int(np.array(cell, "M8[us]").view(np.int64)), False)


def _since_1970(instant: dt.datetime) -> tuple[None, tuple[float, bool]]:
    is_zoned = instant.tzinfo is not None
    return None, ((instant - (_EPOCH_IN_UTC if is_zoned else _EPOCH)) // _MICROSECOND, is_zoned)


def _clock(clock: str | tuple[float, bool]) -> tuple[float, bool]:
    """In microseconds, and whether it has a zone."""
    if not isinstance(clock, str):
        return clock
    if not (found := _CLOCK.fullmatch(clock.lstrip(":"))):
        return math.nan, False
    parts = found.groupdict("0")
    hour, minute, second, hours, minutes = (
        int(parts[name]) for name in ("hour", "minute", "second", "hours", "minutes")
    )
    if parts["half"] != "0":
        hour = hour % 12 + 12 * (parts["half"][0] in "pP")
    if hour > 23 or minute > 59 or second > 59:
        return math.nan, False
    minute -= (hours * 60 + minutes) * (-1 if parts["sign"] == "-" else 1)
    fraction = int(parts["fraction"][:6].ljust(6, "0"))
    return ((hour * 60 + minute) * 60 + second) * 10**6 + fraction, parts["utc"] + parts[
        "sign"
    ] != "00"


def _start_of(date: dt.date | None, first_year: int) -> float:
    try:
        if date and first_year:
            date = date.replace(first_year + (date.year - first_year) % 100)
    except ValueError:  # 29 February of a century that lacks it
        return math.nan
    return float((date - _EPOCH.date()).days * DAY) if date else math.nan
