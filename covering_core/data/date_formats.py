"""The formats that a day may be written in. dateutil finds them, and ``strptime`` applies them."""

import calendar
import datetime as dt
import functools
import itertools
import re
from typing import Any

ORDERS = ("dmy", "mdy", "ymd")
_WORD, _TOKEN = re.compile(r"Q[1-4](?!\d)|[^\W\d_]+", re.IGNORECASE), re.compile(r"\d+|[^\W\d_]+")
_ONLY_NUMBERS = re.compile(
    r"\d+([-/.])\d+\1\d{4}|\d{4}([-/.])\d+\2\d+|\d+/\d+/\d+|\d\d([-.])\d\d\3\d\d"
    r"|(?:19|20)\d\d[-/]\d\d|\d\d?[-/](?:19|20)\d\d|(?:19|20)\d{6}"
).fullmatch
"""dateutil would also read versions, scores, ranges and decimals as dates."""


@functools.cache
def _dateutil() -> Any:
    from dateutil import parser

    return parser


@functools.lru_cache(1024)
def _plain_word(word: str) -> str:
    """A month or a quarter as the month's short name, and a word that adds nothing as a mark."""
    words = _dateutil().parserinfo()
    if month := 3 * int(word[1]) - 2 if word[-1].isdigit() else words.month(word):
        return calendar.month_abbr[month]
    if word in "M年月日년월일":
        return "-"
    return " " if words.weekday(word) is not None or words.jump(word) else word


def plain_day(text: str) -> str:
    """A day less its weekday, ordinals and padding."""
    text = _WORD.sub(lambda found: _plain_word(found[0]), text).replace("_", "-")
    return re.sub(r"(?<=[-/.]) ", "", " ".join(text.split())).strip(" ,:-.")


@functools.lru_cache(1 << 14)
def formats_of(day: str) -> dict[str, str]:
    """The formats that a plain day could have, by the order of their parts."""
    numbers, words = re.findall(r"\d+", day), _WORD.findall(day)
    if not (len(words) == 1 and words[0] in calendar.month_abbr if words else _ONLY_NUMBERS(day)):
        return {}
    small = map(str, itertools.count(10))

    def stand_in(token: re.Match[str]) -> str:
        if not token[0].isdigit():
            return "Mar"
        return {4: "2001", 8: "20011011"}.get(len(token[0])) or next(small) * -(-len(token[0]) // 2)

    return _formats_like(_TOKEN.sub(stand_in, day)) if 0 < len(numbers) <= 3 else {}


@functools.lru_cache(256)
def _formats_like(specimen: str) -> dict[str, str]:
    """No two of a specimen's numbers are equal, so the date that is read shows which is which."""
    formats: dict[str, str] = {}
    for order in ORDERS:
        try:
            flags = {
                "dayfirst": order == "dmy" and specimen[:4] != "2001",
                "yearfirst": order == "ymd",
            }
            date = _dateutil().parse(
                re.sub("(?<=2001)M", " M", specimen), default=dt.datetime(2001, 3, 1), **flags
            )
        except (ValueError, OverflowError):
            continue
        found = specimen.replace("%", "%%")
        for part, text in (
            ("%Y", "2001"),
            ("%b", "Mar"),
            *((p, f"{date:{p}}") for p in ("%m", "%d", "%y")),
        ):
            found = found.replace(text, part, 1)
        found = re.sub(r"^%b([-/]?| ?')%d$", r"%b\1%y", found)  # a spreadsheet's Jan-15
        if not re.search(r"\d", found) and order_of(found) in (*ORDERS, "my", "ym"):
            formats.setdefault(order_of(found), found)
    return dict(itertools.islice(formats.items(), 1)) if "Mar" in specimen else formats


def order_of(day_format: str) -> str:
    return "".join(re.findall("%(.)", day_format)).lower().replace("b", "m")


@functools.lru_cache(1 << 14)
def read_day(day: str, day_format: str) -> dt.date | None:
    try:
        return dt.datetime.strptime(day, day_format).date()
    except ValueError:
        return None
