"""JSON Lines, and JSON: an array of records, one record, or an object of columns."""

import functools
import itertools
import json
import re
from collections.abc import Iterable, Iterator
from typing import Any, TextIO

import numpy as np
import polars as pl

from covering_core.data.texts import folded
from covering_core.files.lines import chunks_of, lines_of
from covering_core.files.series import series_of
from covering_core.files.source import BATCH_CELLS, Batch, ReadOptions, Source
from covering_core.support.errors import InputError
from covering_core.support.limits import MAX_COLUMNS, MAX_LINE_BYTES, refuse_past

_ON_ONE_LINE = re.compile(r"\s*\{[^\n]*\}\s*\Z")
_PIECE, _FIRST_RECORDS = 1 << 16, 10_000
Values = Iterator[tuple[int, Any]]
"""Each with the number of its line, or its place in an array."""


def read_json(text: TextIO, options: ReadOptions) -> Source:
    """The columns are the keys of the first records. A record that lacks one has a gap."""
    start = text.readline(MAX_LINE_BYTES).removeprefix("\ufeff")
    while start.isspace() and (more := text.readline(MAX_LINE_BYTES)):
        start += more
    if not start.strip() or _ON_ONE_LINE.match(start):
        unit, values = "line", _by_line(itertools.chain([start.rstrip() + "\n"], chunks_of(text)))
    else:
        pieces = itertools.chain([start], iter(functools.partial(text.read, _PIECE), ""))
        unit, values = "record", _streamed(pieces, "item" * start.lstrip().startswith("["))
    head = list(itertools.islice(values, _FIRST_RECORDS))
    wanted = set(options.schema.names) if options.schema else set()
    if len(head) == 1 and (rows := _as_rows(head[0][1], wanted)):
        unit, head = "record", list(enumerate(rows, 1))
    keys = dict.fromkeys(key for place, each in head for key in _record(each, f"{unit} {place}"))
    refuse_past(len(keys), MAX_COLUMNS, "keys", "give records that share theirs")
    if not (keys or options.schema):
        raise InputError("the data is empty")
    names = tuple(keys) or (options.schema.names if options.schema else ())
    batches = _batches(itertools.chain(head, values), names, unit, is_whole=not options.schema)
    return Source(names, batches, where=f"{unit} {{}}".format, typed=True)


def _by_line(chunks: Iterable[str]) -> Values:
    for number, line in enumerate(itertools.chain.from_iterable(map(lines_of, chunks)), 1):
        try:
            if line.strip():
                yield number, json.loads(line)
        except (ValueError, RecursionError) as error:
            raise InputError(f"line {number} is not JSON: {getattr(error, 'msg', error)}") from None


def _streamed(pieces: Iterable[str], prefix: str) -> Values:
    import ijson

    found, numbers = ijson.sendable_list(), itertools.count(1)
    parser = ijson.items_coro(found, prefix, use_float=True, multiple_values=True)
    try:
        for piece in itertools.chain(filter(None, pieces), [None]):
            parser.close() if piece is None else parser.send(piece.encode())
            yield from ((next(numbers), each) for each in found)
            found.clear()
    except ijson.JSONError as error:
        place, why = next(numbers) + len(found), str(error).partition("\n")[0]
        raise InputError(f"record {place} is not JSON, or is cut short: {why}") from None


def _as_rows(value: Any, wanted: set[str]) -> list[dict[str, Any]] | None:
    """Of an object of columns, as pandas writes. Only the ``wanted`` keys count, if it has any."""
    value = value if isinstance(value, dict) else {}
    inner = [value[key] for key in wanted & value.keys() or value]
    if any(isinstance(each, list) and {dict, list} & set(map(type, each)) for each in inner):
        raise InputError("this JSON has a table inside an object; give the array of records alone")
    if (kinds := set(map(type, inner))) not in ({dict}, {list}):
        return None
    columns = {
        key: own if kinds == {dict} else dict(enumerate(own))
        for key, own in value.items()
        if type(own) in kinds
    }
    places = dict.fromkeys(place for own in columns.values() for place in own)
    return [{key: own.get(place) for key, own in columns.items()} for place in places]


def _record(value: Any, where: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise InputError(f'{where} is no record, such as {{"column": 1}}')
    return value


def _batches(
    values: Values, names: tuple[str, ...], unit: str, *, is_whole: bool
) -> Iterator[Batch]:
    """Where no model says what to read, the table ``is_whole``: no key may be passed over."""
    known, spelling = set(names), functools.lru_cache(MAX_COLUMNS)(folded)
    by_spelling = {spelling(name): name for name in reversed(names)}
    is_plain = len(by_spelling) == len(names)
    while some := list(itertools.islice(values, BATCH_CELLS // 4 // len(names) + 1)):
        for place, each in some:
            if type(each) is dict and is_plain and each.keys() <= known:
                continue
            for key in _record(each, where := f"{unit} {place}"):
                if (usual := by_spelling.get(spelling(key), key)) not in each:
                    raise InputError(
                        f"{where} spells the key {usual!r} as {key!r}; use one spelling"
                    )
                if is_whole and key not in known:
                    raise InputError(
                        f"{where} has the key {key!r}, which the first {_FIRST_RECORDS:,} records "
                        "lack; give it in the first, as null"
                    )
        cells = [_column(name, [each.get(name) for _, each in some]) for name in names]
        yield Batch(pl.DataFrame(cells), np.array([place for place, _ in some]))


def _column(name: str, cells: list[Any]) -> pl.Series:
    """A nested value is its text."""
    if {dict, list} & set(map(type, cells)):
        cells = [json.dumps(each) if isinstance(each, dict | list) else each for each in cells]
    try:
        column = series_of(name, cells)
    except UnicodeError as error:
        raise InputError(f"column {name!r} holds an escape that is no character") from error
    return column.str.strip_chars() if column.dtype == pl.String else column
