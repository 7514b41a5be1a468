"""Weka's ARFF files, dense or sparse."""

import itertools
import re
from collections.abc import Iterator
from typing import Any, TextIO

import numpy as np
import polars as pl

from covering_core.files.arff_header import Attribute, read_attributes, tokens_of, unquoted
from covering_core.files.lines import chunks_of, lines_of
from covering_core.files.source import BATCH_CELLS, Batch, ReadOptions, Source
from covering_core.support.errors import InputError

_NOT_PLAIN = re.compile(r"""[\s'"{}%]""").search


def read_arff(text: TextIO, options: ReadOptions) -> Source:
    """Open an ARFF file. Its target is the attribute named class, or else the last."""
    lines = enumerate((line for chunk in chunks_of(text) for line in lines_of(chunk)), 1)
    attributes = read_attributes(lines)
    names = tuple(attributes)
    return Source(
        names,
        _batches(lines, attributes),
        where="line {}".format,
        target=next((name for name in names if name.lower() == "class"), names[-1]),
        declared_text=frozenset(name for name in names if attributes[name].nominal),
    )


def _batches(lines: Iterator[tuple[int, str]], attributes: dict[str, Attribute]) -> Iterator[Batch]:
    while block := list(itertools.islice(lines, max(1, BATCH_CELLS // len(attributes)))):
        rows = {}
        for number, line in block:
            try:
                if words := _words_of(line.strip(), len(attributes)):
                    rows[number] = words
            except ValueError as error:
                raise InputError(f"line {number}: {error}") from None
        if rows:
            columns = zip(attributes.items(), zip(*rows.values(), strict=True), strict=True)
            cells = [_series(name, kind, words, list(rows)) for (name, kind), words in columns]
            yield Batch(pl.DataFrame(cells), np.array(list(rows)))


def _words_of(line: str, width: int) -> list[Any]:
    """A row's word for each attribute, or None where a sparse row has none; no words if no row."""
    if line and not _NOT_PLAIN(line):
        words = line.split(",")
    elif not (tokens := _less_weight(tokens_of(line))):
        return []
    elif tokens[0] == "{" and tokens[-1] == "}":
        return _sparse_words([token for token in tokens[1:-1] if token != ","], width)
    else:
        gaps = [pair == (",", ",") for pair in itertools.pairwise([",", *tokens, ","])]
        marked = zip([*tokens, ","], gaps, strict=True)
        words = ["" if gap else token for token, gap in marked if gap or token != ","]
    if len(words) != width:
        raise ValueError(f"there are {len(words)} values for {width} attributes")
    return words


def _less_weight(tokens: list[str]) -> list[str]:
    if len(tokens) <= 3 or (tokens[-3], tokens[-1]) != ("{", "}"):
        return tokens
    if not re.fullmatch(r"1(?:\.0*)?", tokens[-2]):
        raise ValueError(f"instance weights, such as {{{tokens[-2]}}}, are not supported")
    return tokens[: -4 if tokens[-4] == "," else -3]


def _sparse_words(tokens: list[str], width: int) -> list[str | None]:
    words: list[str | None] = [None] * width
    for index, word in itertools.zip_longest(tokens[::2], tokens[1::2]):
        if word is None or not index.isdecimal() or int(index) >= width:
            raise ValueError(f"{index[:60]!r} is not an attribute's index followed by a value")
        words[int(index)] = word
    return words


def _series(name: str, kind: Attribute, words: tuple[Any, ...], lines: list[int]) -> pl.Series:
    values = {None: kind.absent, "?": None, "": None}
    for word in dict.fromkeys(words):
        try:
            if word not in values:
                values[word] = kind.read(unquoted(word))
        except (KeyError, ValueError, OverflowError):
            where = f"line {lines[words.index(word)]}, column {name!r}"
            raise InputError(f"{where}: {unquoted(word)[:60]!r} is not {kind.wanted}") from None
    return pl.Series(name, [values[word] for word in words], kind.dtype)
