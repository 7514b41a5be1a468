"""Dates and timestamps, as seconds since 1970 in UTC. One with no zone is taken as it stands."""

import datetime as dt
import math
import re

import numpy as np

from covering_core.data.cells import seconds_of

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
_CLOCK = (
    r"(?:(?:T|,? +)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:[.,]\d+)?))?"
    r" ?(?P<half>[ap]m)? ?(?:Z|UTC|GMT)?(?P<zone>[-+]\d\d(?::?\d\d)?)?)?"
)
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_DAY, _MONTH = r"(?P<day>\d\d?)(?:st|nd|rd|th)?", r"(?P<month>[a-z]{3,9})\.?"
_SPELLINGS = [
    re.compile(date + _CLOCK, re.IGNORECASE | re.ASCII).fullmatch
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
_PLAIN_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d:\d\d)?", re.ASCII).fullmatch
_BOTH_NUMBERS = re.compile(r"(\d\d?)[-/.](\d\d?)[-/.]\d", re.ASCII).match
_CENTURY_TURN = 69
"""A two-digit year from this on is in the 1900s, as in POSIX."""


def seconds_in(cell: object, day_first: bool | None) -> float:
    """The instant that a cell holds or spells, or NaN.

    Where day and month are both numbers before the year, ``day_first`` says which is which. If it
    is None, such text is read only where it can mean one date alone.
    """
    if isinstance(cell, str):
        try:
            return _spelled(cell.strip(), day_first)
        except (KeyError, ValueError):
            return math.nan
    if isinstance(cell, dt.datetime):
        return (cell - _EPOCH.replace(tzinfo=cell.tzinfo and dt.UTC)).total_seconds()
    if isinstance(cell, dt.date):
        return float((cell - _EPOCH.date()).days * DAY)
    return float(seconds_of(np.array(cell))) if isinstance(cell, np.datetime64) else math.nan


def _spelled(text: str, day_first: bool | None) -> float:
    if _PLAIN_ISO(text):
        return (dt.datetime.fromisoformat(text) - _EPOCH).total_seconds()
    found = next(filter(None, (spelling(text) for spelling in _SPELLINGS)), None)
    if not found:
        return math.nan
    parts = {name: part for name, part in found.groupdict().items() if part}
    year = int(parts["year"])
    if len(parts["year"]) == 2:
        year += 1900 if year >= _CENTURY_TURN else 2000
    if "first" in parts:
        first, other = int(parts["first"]), int(parts["other"])
        if day_first is None and first != other and max(first, other) <= 12:
            return math.nan
        in_order = first > other if day_first is None else day_first
        day, month = (first, other) if in_order else (other, first)
    else:
        name = parts.get("month") or str(3 * int(parts["quarter"]) - 2)
        month = int(name) if name.isdigit() else _MONTH_NUMBERS[name.lower()]
        day = int(parts.get("day", 1))
    return _at_clock(dt.datetime(year, month, day), parts)


def _at_clock(day: dt.datetime, parts: dict[str, str]) -> float:
    hour, zone = int(parts.get("hour", 0)), parts.get("zone", "+00").replace(":", "")
    if "half" in parts:
        hour = hour % 12 + 12 * (parts["half"].lower() == "pm")
    second, _, fraction = parts.get("second", "0").replace(",", ".").partition(".")
    clock = dt.time(hour, int(parts.get("minute", 0)), int(second), int(fraction[:6].ljust(6, "0")))
    offset = dt.timedelta(hours=int(zone[:3]), minutes=int(zone[0] + (zone[3:] or "0")))
    return (dt.datetime.combine(day, clock) - _EPOCH - offset).total_seconds()


def looks_like_date(cell: object) -> bool:
    """Whether a cell is a date, with day and month in either order."""
    return not (math.isnan(seconds_in(cell, True)) and math.isnan(seconds_in(cell, False)))


def date_text(seconds: float) -> str:
    """An instant as ISO text, with no more of the clock than it needs."""
    instant = _EPOCH + dt.timedelta(seconds=min(max(seconds, EARLIEST), LATEST))
    return instant.isoformat(" ").removesuffix(" 00:00:00")


def order_proved_by(cell: object) -> bool | None:
    """Whether the day is first, in a date such as 25/12/2024 that can be read in one order only."""
    found = _BOTH_NUMBERS(cell.strip()) if isinstance(cell, str) else None
    if not found or (int(found[1]) > 12) == (int(found[2]) > 12):
        return None
    return int(found[1]) > 12
