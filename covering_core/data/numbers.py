"""Numbers as people write them."""

import math
import re
from numbers import Number

from covering_core.data.quantities import TIME_UNITS, duration_in, marked, unit_of

_TRUTHS = {"true": 1.0, "false": 0.0}
_SPACERS = "'\u2019 \u00a0\u202f"
_BEFORE = r"(?:[A-Za-z]+\.)?[^\d.,]*"
"""Any sign and currency."""
BARE, MARKED = r"^[-+(]?[\d., ]*[1-9][\d., ]*\)?$", r"\d.*[^\d.,\s)]$|^[^\d(+.,-]+\d"
"""Patterns for a number other than zero with no unit, and for one that may have a unit."""
OTHER_MARK = {".": ",", ",": "."}


def plain_pattern(mark: str) -> tuple[str, str]:
    """Patterns for a number with this decimal mark, and for what parts its thousands or lakhs."""
    groups = f"[{_SPACERS}{OTHER_MARK[mark]}]"
    whole = rf"(?:[1-9]\d{{0,2}}(?:{groups}\d{{3}})+|[1-9]\d?(?:{groups}\d\d)+{groups}\d{{3}}|\d*)"
    return rf"[-+]?{whole}(?:[{mark}]\d*)?(?:[eE][-+]?\d+)?", groups


_WRITTEN = {mark: [re.compile(p, re.ASCII) for p in plain_pattern(mark)] for mark in OTHER_MARK}


def is_plain(text: str) -> bool:
    """Whether this is true or false, which are read as 1 and 0, or a number with no unit."""
    return text.lower() in _TRUTHS or (looks_numeric(text) and not unit_of(text))


def looks_numeric(text: str) -> bool:
    """Whether a person would take this cell alone for a number, and not for a name."""
    if (unit := unit_of(text)) is None:
        return text.lstrip("+-") in ("inf", "Inf", "INF", "Infinity", "infinity")
    return not unit[-1:].isalpha() or unit in TIME_UNITS or (len(unit) <= 3 and " " in text)


def number_in(cell: object, mark: str, unit: str = "") -> float:
    """The number that a cell holds, or spells with this decimal mark and unit or none; else NaN.

    A percentage is a fraction, as in a spreadsheet. Any duration is turned into a unit of time.
    """
    if not isinstance(cell, str):
        if not math.isnan(seconds := duration_in(cell)):
            return seconds / TIME_UNITS.get(unit, 1)
        is_number = isinstance(cell, Number) or hasattr(cell, "__float__")
        try:
            return float(cell) if is_number else math.nan  # type: ignore[arg-type]
        except (TypeError, OverflowError):
            return math.nan
    text, own, (number, groups) = cell.strip(), "", _WRITTEN[mark]
    if not number.fullmatch(text):
        text, own = marked(text) or (text, "?")
        if own not in ("", unit) or not number.fullmatch(text):
            seconds = duration_in(cell) / TIME_UNITS[unit] if unit in TIME_UNITS else math.nan
            return _TRUTHS.get(text.lower(), seconds)
    try:
        return float(groups.sub("", text).replace(",", ".") + "e-2" * (own == "%"))
    except ValueError:  # a sign or a mark with no digits
        return math.nan


def ambiguous_with(mark: str) -> str:
    """A pattern for numbers such as 3,700, in which the mark may be decimal or part thousands."""
    return rf"^{_BEFORE}[1-9]\d{{0,2}}[{mark}]\d{{3}}\D*$"


def proof_of(mark: str) -> str:
    """A pattern for numbers that can only be read with this decimal mark."""
    own, other = f"[{mark}]", f"[{OTHER_MARK[mark]}]"
    proofs = (
        rf"[\d{_SPACERS}{OTHER_MARK[mark]}]*{own}(?:\d\d?|\d{{4,}}|\d+[eE][-+]?\d+)",
        rf"(?:0\d*|\d{{4,}}|[\d{_SPACERS}]*[{_SPACERS}{OTHER_MARK[mark]}]\d{{3}})?{own}\d{{3}}",
        rf"[1-9]\d{{0,2}}(?:{other}\d{{3}}){{2,}}",
    )
    return rf"^{_BEFORE}(?:{'|'.join(proofs)})\D*$"


def grouped_with(mark: str) -> str:
    """A pattern for numbers whose thousands this mark parts."""
    return rf"^{_BEFORE}[1-9]\d{{0,2}}[{mark}]\d{{3}}(?:\D|$)"
