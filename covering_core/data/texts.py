"""Text as people vary it: gaps, spellings of one category, and names of columns."""

import datetime as dt
import decimal
import re
import unicodedata
from collections.abc import Collection, Sequence
from functools import cached_property

import numpy as np

from covering_core.data.cells import Distinct, is_null
from covering_core.data.dates import date_text, seconds_in
from covering_core.support.arrays import Array
from covering_core.support.errors import InputError
from covering_core.support.messages import listing

GAPS = ("", "?", "na", "n/a", "nan", "null", "#n/a", "<na>", "\\n")
"""Missing in any column, in any letter case."""
MEASUREMENT_GAPS = (*GAPS, "none", "missing", "nat", "-", "--", ".", "\u2013", "\u2014")
"""Missing among numbers and dates. Among words these can be categories."""

_ENDING = re.compile(r"(?<=[^\W\d_]{3})\.$|^\+(?=\d+(?:\.0+)?$)")
_WHOLE = re.compile(r"(-?\d+)\.0+")


def is_gap(cell: object, gaps: Collection[str]) -> bool:
    """Whether a cell is null, or one of these spellings."""
    return cell.strip().lower() in gaps if isinstance(cell, str) else is_null(cell)


def unread_rows(found: Distinct, read: Sequence[float] | Array, gaps: Collection[str]) -> Array:
    """The rows whose values are neither read nor gaps."""
    unread = np.flatnonzero(~np.isfinite(read)).tolist()
    bad = [at for at in unread if not is_gap(found.values[at], gaps)]
    return np.flatnonzero(np.isin(found.codes, bad)) if bad else np.empty(0, np.intp)


def folded(text: str) -> str:
    """Text less what varies with the typist.

    That is letter case and width, padding, a word's full stop, and a whole number's + or .0.
    """
    if text.isascii() and text.isalnum():
        return text.lower()
    plain = " ".join(unicodedata.normalize("NFKC", text).split()).casefold()
    if "." in plain or "+" in plain:
        plain = _ENDING.sub("", plain)
        return whole[1] if (whole := _WHOLE.fullmatch(plain)) else plain
    return plain


def text_of(value: object) -> str:
    """A cell as a person would type it; empty for a null."""
    if isinstance(value, str) or is_null(value):
        return value if isinstance(value, str) else ""
    if isinstance(value, dt.date | np.datetime64):
        return date_text(*seconds_in(value))
    return str(value).removesuffix(".0") if isinstance(value, float | np.floating) else str(value)


def _value_of(text: str) -> tuple[str, object] | None:
    """The number or the date that a text spells."""
    if not text.strip(" +-.")[:1].isdigit():
        return None
    try:
        return "number", decimal.Decimal(text)
    except decimal.InvalidOperation:
        instants = seconds_in(text)
    return ("date", instants[0]) if len(instants) == 1 else None


class Vocabulary:
    """Known texts, found exactly, or else but for spelling, or else by the value that they spell.

    A loose match counts only where it is the only one.
    """

    def __init__(self, known: Sequence[str]) -> None:
        self._known = known

    @cached_property
    def exact(self) -> dict[str, int]:
        """The position of each known text."""
        return dict(zip(self._known, range(len(self._known)), strict=True))

    @cached_property
    def _by_spelling(self) -> dict[object, int]:
        return _unique_positions(list(map(folded, self._known)))

    @cached_property
    def _by_value(self) -> dict[object, int]:
        return _unique_positions(list(map(_value_of, self._known)))

    def find(self, text: str) -> int:
        """A text's position; -1 if it has none."""
        at = self.exact.get(text, self.exact.get(text.strip(), -1))
        if at < 0:
            at = self._by_spelling.get(folded(text), -1)
        if at < 0 and (value := _value_of(text)):
            at = self._by_value.get(value, -1)
        return at


def _unique_positions(keys: Sequence[object]) -> dict[object, int]:
    positions: dict[object, int] = {}
    for at, key in enumerate(keys):
        positions[key] = -1 if key in positions else at
    return positions


def match_texts(texts: Sequence[str], known: Sequence[str]) -> Array:
    """Where each text is in ``known``, as a ``Vocabulary`` finds it; -1 if nowhere."""
    return np.array(list(map(Vocabulary(known).find, texts)), np.intp)


def find_columns(wanted: Sequence[str], present: Sequence[str]) -> list[int]:
    """The position of each wanted column among those present."""
    positions: list[int] = match_texts(wanted, present).tolist()
    exact = set(present)
    taken = {at for name, at in zip(wanted, positions, strict=True) if name in exact}
    missing = [
        repr(name)
        for name, at in zip(wanted, positions, strict=True)
        if at < 0 or (name not in exact and at in taken)
    ]
    if missing:
        raise InputError(
            f"the model needs the column {listing(missing)}, but the data has "
            f"{listing(map(repr, present))}"
        )
    return positions
