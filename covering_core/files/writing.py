"""Predictions as CSV, Parquet or JSON, a batch at a time."""

import contextlib
import io
import itertools
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO

import polars as pl

from covering_core.files.series import as_text, without_objects
from covering_core.support.atomic import replacing, scratch_beside
from covering_core.support.errors import InputError, OptionError
from covering_core.support.messages import Setting

# A lone sign and a signed number are text and a number to a spreadsheet, not formulas.
_FORMULA = r"^\s*[=+\-@]|^[\t\r]"
_HARMLESS = r"^(?:[+-]+|[+-](?:\d+[.,]?\d*|[.,]\d+)(?:[eE][+-]?\d+)?)$"


def write_frames(
    frames: Iterable[pl.DataFrame], path: Path | None, *, as_json: bool = False
) -> None:
    """Write at least one frame to ``path``, atomically, or to standard output."""
    suffix = path.suffix.lower() if path else ""
    if suffix in (".xlsx", ".xls", ".gz", ".arff"):
        raise OptionError(
            f"predictions are written as .csv, .parquet, .json or .jsonl, not {suffix}"
        )
    if as_json and suffix in (".csv", ".tsv", ".parquet", ".pq"):
        raise OptionError(Setting("json"), f" cannot be written to a {suffix} file")
    with replacing(path) if path else contextlib.nullcontext(sys.stdout.buffer) as stream:
        if path and suffix in (".parquet", ".pq"):
            _write_parquet(frames, stream, path)
        elif as_json or suffix in (".json", ".jsonl", ".ndjson"):
            _write_json(frames, stream, is_array=suffix == ".json")
        else:
            _write_csv(frames, stream, "\t" if suffix == ".tsv" else ",")


def _write_json(frames: Iterable[pl.DataFrame], stream: BinaryIO, *, is_array: bool) -> None:
    """A record a line. polars writes null for a number that is not finite."""
    before = b"[\n"
    for frame in frames:
        plain = [c if c.dtype.is_numeric() or c.dtype == pl.Boolean else as_text(c) for c in frame]
        lines = pl.DataFrame(plain).write_ndjson().encode()
        if is_array and lines:
            lines, before = before + lines[:-1].replace(b"\n", b",\n"), b",\n"
        stream.write(lines)
        stream.flush()
    if is_array:
        stream.write(b"[]\n" if before == b"[\n" else b"\n]\n")


def _inert(column: pl.Series) -> pl.Series:
    if column.dtype == pl.Boolean:
        return column.cast(pl.String).str.to_titlecase()  # as Python's labels were typed
    if column.dtype.is_numeric():
        return column
    text = as_text(column)
    if (runs := text.str.contains(_FORMULA).fill_null(False)).any():
        text = ("'" + text).zip_with(runs & ~text.str.contains(_HARMLESS), text)
    return text.replace("", None).alias(column.name)


def _write_csv(frames: Iterable[pl.DataFrame], stream: BinaryIO, separator: str = ",") -> None:
    for number, frame in enumerate(frames):
        inert = pl.DataFrame([_inert(column) for column in frame])
        inert.columns = _inert(pl.Series(frame.columns)).to_list()
        inert.write_csv(content := io.BytesIO(), include_header=number == 0, separator=separator)
        stream.write(content.getbuffer())
    stream.flush()


def _write_parquet(frames: Iterable[pl.DataFrame], stream: BinaryIO, path: Path) -> None:
    """polars cannot append to a file, so batches wait on disk and are then streamed into one."""
    with scratch_beside(path) as waiting:
        waiting.mkdir()
        parts, kinds = [], []
        for number, frame in enumerate(frames):
            plain = without_objects(frame)
            plain.write_parquet(content := io.BytesIO(), compression="lz4", statistics=False)
            parts.append(waiting / f"{number}.parquet")
            parts[-1].write_bytes(content.getbuffer())
            kinds.append(plain.schema)
        scans = [
            pl.scan_parquet([part for _, part in run], glob=False, hive_partitioning=False)
            for _, run in itertools.groupby(zip(kinds, parts, strict=True), lambda pair: pair[0])
        ]
        try:
            pl.concat(scans, how="vertical_relaxed").sink_parquet(stream)
        except (pl.exceptions.PolarsError, OSError) as error:
            raise InputError(f"cannot write {path}: {str(error).splitlines()[0]}") from error
