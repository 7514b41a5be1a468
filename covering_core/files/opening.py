"""From what the user typed as DATA to an open source."""

import contextlib
import csv
import functools
import gzip
import io
import re
import sys
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import attrs
import polars as pl

from covering_core.data.reading import Conventions
from covering_core.files.arff import read_arff
from covering_core.files.delimited import read_delimited
from covering_core.files.json_records import read_json
from covering_core.files.libsvm import read_libsvm
from covering_core.files.margins import less_margins
from covering_core.files.parquet import read_parquet
from covering_core.files.paths import files_in
from covering_core.files.samples import load_sample
from covering_core.files.source import Batch, ReadOptions, Source, numbered
from covering_core.files.workbook import read_workbook
from covering_core.support.errors import InputError, OptionError
from covering_core.support.limits import MAX_COLUMNS, refuse_past
from covering_core.support.messages import Setting, listing, no_notices

FORMATS = ("csv", "parquet", "xlsx", "json", "jsonl", "arff", "libsvm")
_SUFFIXES = {".arff": "arff", ".libsvm": "libsvm", ".svm": "libsvm", ".svmlight": "libsvm"}
_SUFFIXES |= dict.fromkeys((".json", ".jsonl", ".ndjson"), "json")
_JSON = re.compile(rb'(?:\xef\xbb\xbf)?\s*\[?\s*\{\s*"[^\n]*?"\s*:')
_SIGNATURES = {b"PAR1": "parquet", b"PK\x03\x04": "xlsx"}
_HEAD_BYTES = 1 << 18


@contextlib.contextmanager
def open_source(data: str, options: ReadOptions) -> Iterator[Source]:
    """Open a file, ``-`` for standard input, or ``sample:NAME``, for its rows of data."""
    with open_records(data, options) as source:
        yield less_margins(source)


@contextlib.contextmanager
def open_records(data: str, options: ReadOptions) -> Iterator[Source]:
    """Open the same, with all that stands below the header."""
    if options.format not in (None, *FORMATS):
        raise OptionError(f"there is no format {options.format!r}; choose from {listing(FORMATS)}")
    conventions = Conventions(decimal=options.decimal, date_order=options.date_order)
    try:
        with contextlib.ExitStack() as stack:
            source = _open(data, options, stack)
            refuse_past(len(source.names), MAX_COLUMNS, "columns", "leave some out")
            reread = functools.partial(_batches, data, options) if _is_file(data) else None
            yield attrs.evolve(source, conventions=conventions, reread=reread)
    except UnicodeDecodeError as error:
        raise InputError(
            f"{data} is not {error.encoding} text throughout; name its encoding, such as ",
            Setting("encoding", "cp1252"),
        ) from error
    except (EOFError, gzip.BadGzipFile, zlib.error, csv.Error) as error:
        raise InputError(f"{data} is cut short or damaged: {error}") from error


def _batches(data: str, options: ReadOptions) -> Iterator[Batch]:
    with no_notices(), open_records(data, options) as source:
        yield from source.batches


def _is_file(data: str) -> bool:
    return data != "-" and Path(data).is_file()


def _open(data: str, options: ReadOptions, stack: contextlib.ExitStack) -> Source:
    if data.startswith("sample:"):
        frame = pl.DataFrame(load_sample(data.removeprefix("sample:")))
        return Source(tuple(frame.columns), numbered(iter([frame])), target="class", typed=True)
    path = Path(data)
    if data != "-" and files_in(data) != [data]:
        raise InputError(
            f"{data} is many files; fit takes those with ",
            Setting("scheduler"),
            ", and predict as they are",
        )
    raw = sys.stdin.buffer if data == "-" else stack.enter_context(path.open("rb"))
    head, stream = _peek(raw)
    plain_file = _is_file(data)
    if head.startswith(b"\x1f\x8b"):
        (head, stream), plain_file = _peek(gzip.GzipFile(fileobj=stream)), False
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    kind = options.format or _SIGNATURES.get(head[:4]) or _SUFFIXES.get(suffix)
    kind = kind or ("json" if _JSON.match(head) else "csv")
    if kind == "parquet":
        return read_parquet(path if plain_file else io.BytesIO(stream.read()))
    if kind == "xlsx":
        return read_workbook(io.BytesIO(stream.read()), options)
    try:
        text = io.TextIOWrapper(stream, options.encoding or _encoding_of(head))
    except LookupError as error:
        raise OptionError(Setting("encoding"), f": {error}") from error
    readers = {"csv": read_delimited, "arff": read_arff, "libsvm": read_libsvm}
    return readers.get(kind, read_json)(text, options)


def _encoding_of(head: bytes) -> str:
    from charset_normalizer import from_bytes

    found = from_bytes(head, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=10)
    # Its ranking is by how tidy the text looks, but bytes are seldom valid UTF-8 by chance.
    best = None if any("utf_8" in each.could_be_from_charset for each in found) else found.best()
    return best.encoding if best else "utf_8"


def _peek(stream: Any) -> tuple[bytes, BinaryIO]:
    """A stream's first bytes, not ending inside a character, and the stream from its start."""
    head = stream.read(_HEAD_BYTES)
    for _ in range(64):
        if head[-2:].isascii():
            break
        head += stream.read(2)
    return head, io.BufferedReader(_Rewound(io.BytesIO(head), stream))


class _Rewound(io.RawIOBase):
    """Bytes already read, and then the rest: a pipe cannot seek."""

    def __init__(self, head: io.BytesIO, rest: Any) -> None:
        self._head, self._rest = head, rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return self._head.readinto(buffer) or int(self._rest.readinto(buffer))
