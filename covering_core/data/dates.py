"""Dates and timestamps, as seconds since 1970 in UTC. One with no zone is taken as it stands."""

import contextlib
import datetime as dt
import itertools
import math
import re
from typing import Any, NamedTuple, Self

import numpy as np

from covering_core.data.cells import Distinct, is_null
from covering_core.support.arrays import Floats

DAY = 86_400
EARLIEST, LATEST = -62_135_596_800, 253_402_300_799
"""The years 1 to 9999."""

_EPOCH = dt.datetime(1970, 1, 1)
_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {
    name[:length]: number
    for number, name in enumerate(_MONTHS.split(), 1)
    for length in (3, 4 if number == 9 else 3, None)
}
_BEFORE_CLOCK = re.compile(r"(?:T|,? +)(?=\d\d?:)", re.IGNORECASE | re.ASCII).search
_CLOCK = re.compile(
    r"(\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d+))?)? ?([ap]m)? ?(?:Z|UTC|GMT)?"
    r"(?:([-+])(\d\d)(?::?(\d\d))?)?",
    re.IGNORECASE | re.ASCII,
).fullmatch
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_DAY, _MONTH = r"(?P<day>\d\d?)(?:st|nd|rd|th)?", r"(?P<month>[a-z]{3,9})\.?"
_SPELLINGS = [
    re.compile(date, re.IGNORECASE | re.ASCII).fullmatch
    for date in (
        r"(?P<year>\d{4})(?P<mark>[-/.])(?P<month>\d\d?)(?P=mark)(?P<day>\d\d?)",
        r"(?P<first>\d\d?)(?P<mark>[-/.])(?P<other>\d\d?)(?P=mark)(?P<year>\d{4})",
        # Versions and codes look like dates with short years, unless those are typed in full.
        r"(?=\d+/|\d\d\.\d\d\.)(?P<first>\d\d?)[/.](?P<other>\d\d?)[/.](?P<year>\d\d)",
        rf"{_WEEKDAY}{_DAY}[-. ] ?{_MONTH}[-, ] ?(?P<year>\d\d|\d{{4}})",
        rf"{_WEEKDAY}{_MONTH} {_DAY},? (?P<year>\d{{4}})",
        r"(?P<year>(?:19|20)\d\d)(?:-(?P<month>0[1-9]|1[0-2])|Q(?P<quarter>[1-4]))",
    )
]
_PLAIN_ISO = re.compile(
    r"(?!0000)\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d{1,6})?)?Z?)?", re.ASCII
).fullmatch
_BOTH_NUMBERS = re.compile(r"(\d\d?)[-/.](\d\d?)[-/.]\d", re.ASCII).match
_CENTURY_TURN = 69
"""A two-digit year from this on is in the 1900s, as in POSIX."""


class Stamps(NamedTuple):
    """Cells, each as a day and the time since its start. However many they are, days are few."""

    days: Distinct
    microseconds: Floats
    """NaN where the clock cannot be read."""

    @classmethod
    def of(cls, cells: list[Any]) -> Self:
        is_plain = [isinstance(cell, str) and bool(_PLAIN_ISO(cell)) for cell in cells]
        codes, microseconds = np.zeros(len(cells), np.intp), np.empty(len(cells))
        texts = [text.removesuffix("Z") for text in itertools.compress(cells, is_plain)]
        rest = np.ones(len(cells), bool)
        with contextlib.suppress(ValueError):  # a day such as 02-30, which is found below
            plain = np.array(texts, "M8[us]")
            rest = ~np.array(is_plain, bool)
            microseconds[~rest] = plain.view(np.int64)
        parts = [_parted(cell) for cell in itertools.compress(cells, rest.tolist())]
        days = Distinct.of([_EPOCH.date(), *(day for day, _ in parts)])
        clocks = Distinct.of([clock for _, clock in parts])
        codes[rest] = days.codes[1:]
        microseconds[rest] = clocks.spread(list(map(_microseconds_in, clocks.values)))
        return cls(Distinct(codes, days.values), microseconds)

    def seconds(self, day_first: bool | None) -> Floats:
        """The instant that each cell holds or spells, or NaN.

        Where day and month are both numbers before the year, ``day_first`` says which is which.
        If it is None, such text is read only where it can mean one date alone.
        """
        starts = self.days.spread([_start_of(day, day_first) for day in self.days.values])
        return (starts * 1e6 + self.microseconds) / 1e6

    def proved_order(self) -> bool | None:
        """Whether days come first, by dates such as 25/12/2024 that read in one order only."""
        found = (_BOTH_NUMBERS(day) for day in self.days.values if isinstance(day, str))
        above = [(int(both[1]) > 12, int(both[2]) > 12) for both in found if both]
        proofs = [first for first, other in above if first != other]
        return 2 * sum(proofs) >= len(proofs) if proofs else None


def seconds_in(cell: object, day_first: bool | None) -> float:
    """One cell's entry of ``Stamps.seconds``."""
    day, clock = _parted(cell)
    return (_start_of(day, day_first) * 1e6 + _microseconds_in(clock)) / 1e6


def looks_like_date(cell: object) -> bool:
    """Whether a cell is a date, with day and month in either order."""
    return not (math.isnan(seconds_in(cell, True)) and math.isnan(seconds_in(cell, False)))


def date_text(seconds: float) -> str:
    """An instant as ISO text, with no more of the clock than it needs."""
    instant = _EPOCH + dt.timedelta(seconds=min(max(seconds, EARLIEST), LATEST))
    return instant.isoformat(" ").removesuffix(" 00:00:00")


def _parted(cell: object) -> tuple[object, str | int]:
    """A cell's day; and its clock, as text or in microseconds."""
    if isinstance(cell, str):
        found = _BEFORE_CLOCK(text := cell.strip())
        return (text[: found.start()], text[found.end() :]) if found else (text, 0)
    if not isinstance(cell, dt.date | np.datetime64) or is_null(cell):
        return None, 0
    if isinstance(cell, dt.datetime):
        since = cell - _EPOCH.replace(tzinfo=cell.tzinfo and dt.UTC)
        return _EPOCH.date(), since // dt.timedelta(microseconds=1)
    if isinstance(cell, np.datetime64):
        return _EPOCH.date(), int(cell.astype("M8[us]").view(np.int64))
    return cell, 0


def _start_of(day: object, day_first: bool | None) -> float:
    try:
        date = _spelled(day, day_first) if isinstance(day, str) else day
    except (KeyError, ValueError):
        return math.nan
    return float((date - _EPOCH.date()).days * DAY) if isinstance(date, dt.date) else math.nan


def _spelled(text: str, day_first: bool | None) -> dt.date | None:
    found = next(filter(None, (spelling(text) for spelling in _SPELLINGS)), None)
    if not found:
        return None
    parts = {name: part for name, part in found.groupdict().items() if part}
    year = int(parts["year"])
    if len(parts["year"]) == 2:
        year += 1900 if year >= _CENTURY_TURN else 2000
    if "first" in parts:
        first, other = int(parts["first"]), int(parts["other"])
        if day_first is None and first != other and max(first, other) <= 12:
            return None
        in_order = first > other if day_first is None else day_first
        day, month = (first, other) if in_order else (other, first)
    else:
        name = parts.get("month") or str(3 * int(parts["quarter"]) - 2)
        month = int(name) if name.isdigit() else _MONTH_NUMBERS[name.lower()]
        day = int(parts.get("day", 1))
    return dt.date(year, month, day)


def _microseconds_in(clock: str | int) -> float:
    if isinstance(clock, int):
        return clock
    if not (found := _CLOCK(clock)):
        return math.nan
    hours, minutes, seconds, fraction, half, sign, zone_hours, zone_minutes = found.groups("0")
    hour, minute, second = int(hours), int(minutes), int(seconds)
    if half != "0":
        hour = hour % 12 + 12 * (half.lower() == "pm")
    if hour > 23 or minute > 59 or second > 59:
        return math.nan
    zone = (int(zone_hours) * 60 + int(zone_minutes)) * (-1 if sign == "-" else 1)
    return ((hour * 60 + minute - zone) * 60 + second) * 10**6 + int(fraction[:6].ljust(6, "0"))
