"""The words of an ARFF line, and the attributes that its header declares."""

import datetime as dt
import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import polars as pl

from covering_core.support.errors import InputError

_TOKEN = re.compile(
    r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|%.*|[{},'"]|(?:[^\s,{}%]|%(?!\s+[^\s,}]))+"""
)
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|[0-7]{3}|.)")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t", "b": "\b", "f": "\f"}
# Java's letters for the parts of a date, and strptime's.
_DATE_PARTS = {
    **{"y|yyy+": "%Y", "yy": "%y", "MMMM+": "%B", "MMM": "%b", "MM?": "%m", "dd?": "%d"},
    **{"HH?": "%H", "hh?": "%I", "mm?": "%M", "ss?": "%S", "S+": "%f", "a": "%p"},
    **{"EEEE+": "%A", "E+": "%a", "D+": "%j", "Z+|X+": "%z", "z+": "%Z", "%": "%%"},
}


class Attribute(NamedTuple):
    """A declared column."""

    dtype: Any
    read: Callable[[str], Any]
    """A word's value. It raises ValueError or KeyError for a word that the column cannot hold."""
    wanted: str
    """What the column holds, for messages."""
    absent: Any = None
    """The value that a sparse row leaves out."""
    nominal: bool = False


def tokens_of(line: str) -> list[str]:
    """A line's words, still quoted, and its commas and braces; less any comment."""
    tokens: list[str] = _TOKEN.findall(line)
    if "'" in tokens or '"' in tokens:
        raise ValueError("a quote is never closed")
    return tokens[:-1] if tokens and tokens[-1][0] == "%" else tokens


def unquoted(word: str) -> str:
    """A word less its quotes and escapes."""
    return _ESCAPE.sub(_unescaped, word[1:-1]) if word[0] in "'\"" else word


def _unescaped(found: re.Match[str]) -> str:
    if len(code := found[1]) == 1:
        return _ESCAPES.get(code, code)
    letter = chr(int(code[1:], 16) if code[0] == "u" else int(code, 8))
    return letter.encode(errors="replace").decode()


def read_attributes(lines: Iterator[tuple[int, str]]) -> dict[str, Attribute]:
    """Read up to the line @data."""
    attributes: dict[str, Attribute] = {}
    for number, line in lines:
        if line.lstrip().lower().startswith("@relation"):
            continue
        try:
            keyword, *words = tokens_of(line) or [""]
            if keyword.lower() == "@data" and attributes:
                return attributes
            if keyword.lower() == "@attribute" and len(words) > 1:
                if (name := unquoted(words[0])) in attributes:
                    raise ValueError(f"the attribute {name!r} is declared twice")
                attributes[name] = _attribute(name, words[1].lower(), words[2:])
            elif keyword:
                raise ValueError(f"{line.strip()[:60]!r} declares no ARFF attribute")
        except ValueError as error:
            raise InputError(f"line {number}: {error}") from None
    raise InputError("this ARFF file has no line @data")


def _attribute(name: str, kind: str, rest: list[str]) -> Attribute:
    if kind in ("numeric", "real", "integer"):
        return Attribute(pl.Float64, float, "a number", 0.0)
    if kind == "string":
        return Attribute(pl.String, str.strip, "text")
    if kind == "date":
        pattern = " ".join(map(unquoted, rest))
        return Attribute(pl.Datetime, _date_reader(pattern), f"a date like {pattern or 'ISO 8601'}")
    if kind == "{" and rest[-1:] == ["}"]:
        values = {unquoted(word): unquoted(word).strip() for word in rest[:-1] if word != ","}
        first = next(iter(values.values()), None)
        return Attribute(pl.String, values.__getitem__, "one of the declared values", first, True)
    raise ValueError(f"the attribute {name!r} is of the kind {kind!r}, which is not supported")


def _date_reader(pattern: str) -> Callable[[str], dt.datetime]:
    def translated(found: re.Match[str]) -> str:
        if found[0][0] == "'":
            return found[0][1:-1].replace("%", "%%") or "'"
        for letters, directive in _DATE_PARTS.items():
            if re.fullmatch(letters, found[0]):
                return directive
        raise ValueError(f"{found[0]!r} in the date format {pattern!r} is not supported")

    def read(text: str) -> dt.datetime:
        at = dt.datetime.strptime(text, spelling) if pattern else dt.datetime.fromisoformat(text)
        return at.astimezone(dt.UTC).replace(tzinfo=None) if at.tzinfo else at

    spelling = re.sub(r"'[^']*'|([a-zA-Z])\1*|%", translated, pattern)
    return read
