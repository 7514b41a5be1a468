"""From what the user typed as DATA to an open source."""

import contextlib
import csv
import gzip
import io
import sys
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import attrs

from covering_core.data.reading import Conventions
from covering_core.files import formats
from covering_core.files.delimited import read_delimited
from covering_core.files.paths import files_in
from covering_core.files.source import ReadOptions, Source
from covering_core.support.errors import InputError, OptionError
from covering_core.support.limits import MAX_COLUMNS, refuse_past
from covering_core.support.messages import Setting, listing

FORMATS = ("csv", "parquet", "xlsx", "arff", "libsvm")
_SUFFIXES = {".arff": "arff", ".libsvm": "libsvm", ".svm": "libsvm", ".svmlight": "libsvm"}
_SIGNATURES = {b"PAR1": "parquet", b"PK\x03\x04": "xlsx"}
_HEAD_BYTES = 1 << 18


@contextlib.contextmanager
def open_source(data: str, options: ReadOptions) -> Iterator[Source]:
    """Open a file, ``-`` for standard input, or ``sample:NAME``."""
    if options.format not in (None, *FORMATS):
        raise OptionError(f"there is no format {options.format!r}; choose from {listing(FORMATS)}")
    conventions = Conventions(decimal=options.decimal, date_order=options.date_order)
    try:
        with contextlib.ExitStack() as stack:
            source = _open(data, options, stack)
            refuse_past(len(source.names), MAX_COLUMNS, "columns", "leave some out")
            yield attrs.evolve(source, conventions=conventions)
    except UnicodeDecodeError as error:
        raise InputError(
            f"{data} is not {error.encoding} text throughout; name its encoding, such as ",
            Setting("encoding", "cp1252"),
        ) from error
    except (EOFError, gzip.BadGzipFile, zlib.error, csv.Error) as error:
        raise InputError(f"{data} is cut short or damaged: {error}") from error


def _open(data: str, options: ReadOptions, stack: contextlib.ExitStack) -> Source:
    if data.startswith("sample:"):
        return formats.read_sample(data.removeprefix("sample:"))
    path = Path(data)
    if data != "-" and files_in(data) != [data]:
        raise InputError(
            f"{data} is many files; fit takes those with ",
            Setting("scheduler"),
            ", and predict as they are",
        )
    raw = sys.stdin.buffer if data == "-" else stack.enter_context(path.open("rb"))
    head, stream = _peek(raw)
    plain_file = data != "-" and path.is_file()
    if head.startswith(b"\x1f\x8b"):
        (head, stream), plain_file = _peek(gzip.GzipFile(fileobj=stream)), False
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    kind = options.format or _SIGNATURES.get(head[:4]) or _SUFFIXES.get(suffix, "csv")
    if kind == "parquet":
        return formats.read_parquet(path if plain_file else io.BytesIO(stream.read()))
    if kind == "xlsx":
        return formats.read_workbook(io.BytesIO(stream.read()), options)
    try:
        text = io.TextIOWrapper(stream, options.encoding or _encoding_of(head))
    except LookupError as error:
        raise OptionError(Setting("encoding"), f": {error}") from error
    readers = {"csv": read_delimited, "arff": formats.read_arff, "libsvm": formats.read_libsvm}
    return readers[kind](text, options)


def _encoding_of(head: bytes) -> str:
    from charset_normalizer import from_bytes

    found = from_bytes(head, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=10).best()
    return found.encoding if found else "utf_8"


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
