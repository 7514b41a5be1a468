"""Numbers with marks around them: a sign, a currency, a unit; and durations and times of day."""

import datetime as dt
import functools
import math
import re
import unicodedata
from typing import NamedTuple

import numpy as np

from covering_core.data.cells import SECONDS, TIME_OF_DAY
from covering_core.data.dates import DAY, clock_seconds

TIME_UNITS = {
    **dict.fromkeys(("week", "wk", "w"), 7 * DAY),
    **dict.fromkeys(("day", "d"), DAY),
    **dict.fromkeys(("hour", "hr", "h"), 3600),
    **dict.fromkeys(("minute", "min", "m"), 60),
    **dict.fromkeys((SECONDS, "sec", "s", TIME_OF_DAY), 1),
    **{"ms": 1e-3, "us": 1e-6, "\u03bcs": 1e-6, "\u00b5s": 1e-6, "ns": 1e-9},
}

_MARKED = re.compile(
    r"(\D{0,12}?)((?:(?<![a-z])[.,])?\d(?:[\d.,'\u2019 \u00a0\u202f]*\d)?\.?(?:e[-+]?\d+)?)"
    r"(\D{0,20}(?:(?<=m)[23])?)",
    re.ASCII | re.IGNORECASE,
).fullmatch
_VERSION = re.compile(
    r"(?![1-9]\d{0,2}(?:\.\d{3})+$)\d+(?:\.\d+){2,}|(?:[12]\d\d\.){3}[12]\d\d"
).fullmatch
"""Or a network address."""
_MINUS = "-\u2212\u2013"
_BOUNDS_AND_LABELS = set("<>\u2264\u2265#+=:_[]{}@?!&|\\")
_ELAPSED = re.compile(r"([-+]?)(\d+):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?$")
_TERM = re.compile(r"(-?\d+(?:\.\d+)?) ?([^\W\d]+)[, ]*")


class Marked(NamedTuple):
    """A number as text, and its unit; empty if it has none."""

    number: str
    unit: str


def marked(text: str) -> Marked | None:
    """None for a code such as A12, a bound such as >5, and any other text."""
    if found := _MARKED(text):
        marks = (
            None
            if _VERSION(found[2])
            else _marks(found[1], "." * found[2].endswith(".") + found[3])
        )
        return marks and Marked(marks[0] + found[2], marks[1])
    sign = text[:-1].strip() if text.endswith("-") else text[1:].strip() * text.startswith("-")
    return Marked("0", _singular(sign)) if len(sign) < 4 and is_currency(sign) else None


@functools.lru_cache(1024)
def _marks(before: str, after: str) -> tuple[str, str] | None:
    """The sign and the unit. Accounts write a minus as brackets, or after the number; 5,- is 5."""
    after = re.sub(f"^[.,][{_MINUS}]?|^(?:st|nd|rd|th)$", "", after)
    is_negative = "(" in before and ")" in after
    if is_negative:
        before, after = before.replace("(", ""), after.replace(")", "")
    is_negative |= bool(set(before + after[-1:] + after[:2] * (after[1:2] == " ")) & set(_MINUS))
    first, last = before.strip(f"{_MINUS}+ \u00a0"), after.strip(f"{_MINUS}. \u00a0\u202f")
    is_code = any(map(str.isalpha, first)) and not (
        is_currency(first)
        and (re.search(r"[\s.]", before) or not first.isalpha() or len(before) == 3)
    )
    is_compound = after[:1] in _MINUS and after[1:2].isalpha()
    if is_code or is_compound or set(first + last) & _BOUNDS_AND_LABELS or _is_phrase(last):
        return None
    return "-" * is_negative, _singular(first.rstrip(".") + last)


def _is_phrase(unit: str) -> bool:
    """Two words can be a unit, as in sq ft, but not a name, as in Main St."""
    return len(unit.split()) > 1 + unit.islower()


def _singular(unit: str) -> str:
    """In a short unit every letter counts, and its case: mW is not MW, nor ms m."""
    return unit.casefold().removesuffix("s") if len(unit) > 2 else unit


@functools.lru_cache(256)
def is_currency(mark: str) -> bool:
    """Whether this is a currency's sign or abbreviation."""
    if not any(map(str.isalpha, mark)):
        return len(mark) == 1 and unicodedata.category(mark) == "Sc"
    from price_parser import Price

    spellings = (each.rstrip(".") for each in (mark, mark.upper()))
    return any(Price.fromstring(f"{each} 1").currency == each for each in spellings)


def duration_in(cell: object) -> float:
    """The seconds of a duration, or since midnight; else NaN."""
    if isinstance(cell, dt.timedelta | np.timedelta64):
        return float(
            cell / (np.timedelta64(1, "s") if isinstance(cell, np.generic) else dt.timedelta(0, 1))
        )
    if isinstance(cell, dt.time):
        cell = cell.isoformat()
    if not isinstance(cell, str) or not any(map(str.isdigit, text := cell.strip())):
        return math.nan
    if not math.isnan(seconds := clock_seconds(text)):
        return seconds
    seconds = 0.0
    if iso := re.fullmatch(r"(-?)P(\d+[DW])?(?:T(.+))?", text):
        text = "".join(iso.groups(""))
    if found := _ELAPSED.search(text):
        sign, hours, minutes, rest = found.groups("0")
        seconds = (int(hours) * 3600 + int(minutes) * 60 + float(rest)) * (-1 if sign == "-" else 1)
        text = text[: found.start()]
    if _TERM.sub("", text):
        return math.nan
    terms = [
        float(n) * TIME_UNITS.get(_singular(unit).casefold(), math.nan)
        for n, unit in _TERM.findall(text)
    ]
    return seconds + math.copysign(sum(map(abs, terms)), -text.startswith("-") or 1)


def unit_of(cell: object) -> str | None:
    """A cell's unit, or empty for a plain number; None if it is no quantity."""
    if isinstance(cell, str) and clock_seconds(cell.strip()) >= 0:
        return TIME_OF_DAY
    if isinstance(cell, str) and (found := marked(cell.strip())):
        return found.unit
    if math.isnan(duration_in(cell)):
        return None
    return TIME_OF_DAY if isinstance(cell, dt.time) else SECONDS
