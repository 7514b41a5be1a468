"""Numbers as people write them."""

import math
import re
from numbers import Number

# Also what is a number to a person but must not be guessed at: 12%, $5, (3), 4 kg.
_NUMBER_LIKE = re.compile(
    r"\(?[-+−]?[$€£¥]? ?[-+]?[.,]?\d(?:[\d.,'’ \u00a0\u202f]*\d)?\.?(?:[eE][-+]?\d+)?"  # noqa: RUF001
    r"(?: ?[%$€£¥]| [a-zA-Z]{1,3})?\)?|[-+]?(?:inf|Inf|INF|Infinity|infinity)"
)
_VERSION = re.compile(r"(?![1-9]\d{0,2}(?:\.\d{3})+$)\d+(?:\.\d+){2,}")
_TRUTHS = {"true": 1.0, "false": 0.0}
_SPACERS = "'\u2019 \u00a0\u202f"
OTHER_MARK = {".": ",", ",": "."}


def _patterns(mark: str) -> tuple[re.Pattern[str], re.Pattern[str]]:
    groups = f"[{_SPACERS}{OTHER_MARK[mark]}]"
    whole = rf"(?:[1-9]\d{{0,2}}(?:{groups}\d{{3}})+|\d*)"
    return re.compile(rf"[-+]?{whole}(?:[{mark}]\d*)?(?:e[-+]?\d+)?", re.ASCII), re.compile(groups)


_WRITTEN = {mark: _patterns(mark) for mark in OTHER_MARK}


def looks_numeric(text: str) -> bool:
    """Whether a person would take this for a number, even if it cannot be read as one."""
    return bool(_NUMBER_LIKE.fullmatch(text)) and not _VERSION.fullmatch(text)


def is_truth(text: str) -> bool:
    """Whether this is true or false, which are read as 1 and 0."""
    return text.lower() in _TRUTHS


def number_in(cell: object, mark: str) -> float:
    """The number that a cell holds, or spells with this decimal mark; else NaN."""
    if not isinstance(cell, str):
        is_number = isinstance(cell, Number) or hasattr(cell, "__float__")
        try:
            return float(cell) if is_number else math.nan  # type: ignore[arg-type]
        except (TypeError, OverflowError):
            return math.nan
    text, (number, groups) = cell.strip().lower().replace("\u2212", "-"), _WRITTEN[mark]
    try:
        if number.fullmatch(text):
            return float(groups.sub("", text).replace(",", "."))
    except ValueError:  # a sign or a mark with no digits
        return math.nan
    return _TRUTHS.get(text, math.nan)


def ambiguous_with(mark: str) -> str:
    """A pattern for numbers such as 3,700, in which the mark may be decimal or part thousands."""
    return rf"^[-+]?[1-9]\d{{0,2}}[{mark}]\d{{3}}$"


def proof_of(mark: str) -> str:
    """A pattern for numbers that can only be read with this decimal mark."""
    own, other = f"[{mark}]", f"[{OTHER_MARK[mark]}]"
    proofs = (
        rf"[\d{_SPACERS}{OTHER_MARK[mark]}]*{own}(?:\d\d?|\d{{4,}}|\d+[eE][-+]?\d+)",
        rf"(?:0\d*|\d{{4,}}|[\d{_SPACERS}]*[{_SPACERS}{OTHER_MARK[mark]}]\d{{3}})?{own}\d{{3}}",
        rf"[1-9]\d{{0,2}}(?:{other}\d{{3}}){{2,}}",
    )
    return rf"^[-+\u2212]?(?:{'|'.join(proofs)})$"


def grouped_with(mark: str) -> str:
    """A pattern for numbers whose thousands this mark parts."""
    return rf"^[-+]?[1-9]\d{{0,2}}[{mark}]\d{{3}}\b"
