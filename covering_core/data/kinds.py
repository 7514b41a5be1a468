"""Telling numbers, dates and categories apart by a column's cells."""

import re
from collections import Counter

import numpy as np

from covering_core.data import numbers
from covering_core.data.cells import SECONDS, TIME_OF_DAY, Cells
from covering_core.data.dates import looks_like_date
from covering_core.data.quantities import TIME_UNITS, unit_of
from covering_core.data.schema import CATEGORY, DATE, NUMBER
from covering_core.data.texts import MEASUREMENT_GAPS, is_gap, text_of
from covering_core.interfaces.design import LEAST_HOLDERS
from covering_core.support.arrays import Array, even_sample

_PROBE_ROWS, _FEW = 400, 10
_SENTENCE_WORDS, _SENTENCES, _NAMES = 4, (10, 0.5), (100, 0.1)
"""For texts of so many words, and of fewer: the least rare values, and their share of the rows."""
_WORDS = re.compile(r"[\u0e00-\u109f\u1780-\u17ff\u3000-\u9fff]{1,2}|[^\s\u3000-\u9fff]+").findall
"""Scripts with no blanks count by the letter."""
_STORED_KINDS = {"numbers": NUMBER, "dates": DATE, "categories": CATEGORY}
_CODE = re.compile(r"[A-Za-z]{1,3}\d[\w.]*|\d+[A-Z]")
_DATE_LIKE = re.compile(
    r"(?i)(?:\w+,? )?"
    r"(?:\d\d?\W{1,2}[^\W\d]{3,}|\d\d?(\W)\d\d?\1?)\W{0,2}(?:de )?(?:19|20)\d\d\b.{0,20}"
    r"|(?:19|20)\d\d(\W)\d\d?\2\d\d?\b.{0,30}"
    r"|(?:\d\d?\W?)?(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)\w{0,6}(?(1)|\W?\d*)"
).fullmatch
_NUMBER_LIKE = re.compile(
    r"\D{1,12}(?:\d*[.,]\d+)+\D{0,12}|[<>\u2264\u2265]=? ?\d+\D{0,12}|\d+:[\d:.]+"
).fullmatch


def kind_of(cells: Cells) -> tuple[str, str]:
    """A column's kind and unit. Text is dates or numbers if half of it is; the rest are faults."""
    if cells.storage != "text":
        return _STORED_KINDS[cells.storage], cells.unit
    rows, units = Counter({NUMBER: 0, DATE: 0}), Counter[str]()
    for cell, count in (filled := _probe(cells)):
        text = text_of(cell).strip()
        if looks_like_date(cell):
            rows[DATE] += count
        elif (unit := "" if numbers.is_plain(text) else unit_of(cell)) is not None:
            units[unit] += count
    unit, n_rows = _shared(units), sum(count for _, count in filled)
    # Numbers before many different words are addresses or names, and no amounts in several units.
    rows[NUMBER] = sum(
        count
        for own, count in units.items()
        if own in ("", unit) or own in TIME_UNITS or (len(units) <= _FEW and " " not in own)
    )
    ((kind, count),) = rows.most_common(1)
    return (kind, unit * (kind == NUMBER)) if filled and 2 * count >= n_rows else (CATEGORY, "")


def _shared(units: Counter[str]) -> str:
    unit = max(units, key=lambda each: (units[each], not each), default="")
    return SECONDS if unit == TIME_OF_DAY and SECONDS in units else unit


def _probe(cells: Cells) -> list[tuple[object, int]]:
    return _filled(cells.take(even_sample(len(cells), _PROBE_ROWS))) or _filled(cells)


def _filled(cells: Cells) -> list[tuple[object, int]]:
    """The values that are no gap in a column of any kind, with their numbers of rows."""
    pairs = zip(cells.distinct.values, cells.distinct.counts().tolist(), strict=True)
    return [(cell, count) for cell, count in pairs if not is_gap(cell, MEASUREMENT_GAPS)]


def holds_codes(cells: Cells, unit: str) -> bool:
    """Whether the words among a column's numbers are values of their own, and not bad cells.

    They are where a few recur beside a few numbers (1, 2, 3+), or where they are many and look
    like codes (V57, 12C).
    """
    filled = [(text_of(cell).strip(), count) for cell, count in _filled(cells)]
    words = {text: n for text, n in filled if np.isnan(numbers.number_in(text, ".", unit))}
    if not words or any(text.startswith("#") for text in words):  # a spreadsheet's errors
        return False
    are_many = len(words) >= _FEW or all(_CODE.fullmatch(text) for text, _ in filled)
    if are_many and all(map(_CODE.fullmatch, words)):
        return True
    few = max(len(filled) - len(words), len(words)) <= _FEW
    return few and max(words.values()) > 1 and not any("inf" in text.lower() for text in words)


def are_long_codes(cells: Cells, values: Array) -> bool:
    """Whether these are whole numbers of more digits than a float has, which it would merge."""
    if not (np.abs(values[even_sample(len(values), _PROBE_ROWS)].astype(float)) >= 2**53).any():
        return False
    texts = [text_of(cell).strip().lstrip("-") for cell, _ in _filled(cells)]
    n_floats = len(np.unique(values[~np.isnan(values)].astype(float)))
    return all(map(str.isdigit, texts)) and n_floats < 0.99 * len(texts)


def is_prose(cells: Cells) -> bool:
    """Whether many rows have texts of several words, which are too rare to be categories."""
    values, counts = cells.distinct.values, cells.distinct.counts()
    rare = np.flatnonzero((counts > 0) & (counts < LEAST_HOLDERS))
    texts = [text_of(values[at]) for at in rare[even_sample(len(rare), 100)]]
    n_words = np.mean([len(_WORDS(text)) for text in texts] or [0])
    least_values, least_share = _SENTENCES if n_words >= _SENTENCE_WORDS else _NAMES
    share = counts[rare].sum() / max(counts.sum(), 1)
    return bool(n_words >= 1.5 and len(rare) >= least_values and share >= least_share)


def resemblance(cells: Cells) -> str:
    """What a text column of many values looks like, though it cannot be read as that; or empty."""
    texts = [text_of(cell).strip() for cell, _ in _probe(cells)]
    texts = [text for text in texts if any(map(str.isdigit, text))] if len(texts) > _FEW else []
    for kind, is_like in (DATE, _DATE_LIKE), (NUMBER, _NUMBER_LIKE):
        if len(texts) > _FEW and 2 * sum(map(bool, map(is_like, texts))) > len(texts):
            return kind
    return ""
