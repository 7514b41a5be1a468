"""Predictions as CSV or Parquet, a batch at a time."""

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

# A lone sign and a signed number are text and a number to a spreadsheet, not formulas.
_FORMULA = r"^\s*[=+\-@]|^[\t\r]"
_HARMLESS = r"^(?:[+-]+|[+-](?:\d+[.,]?\d*|[.,]\d+)(?:[eE][+-]?\d+)?)$"


def write_frames(frames: Iterable[pl.DataFrame], path: Path | None) -> None:
    """Write at least one frame to ``path``, atomically, or as CSV to standard output."""
    if path is None:
        return _write_csv(frames, sys.stdout.buffer)
    if path.suffix.lower() in (".xlsx", ".xls", ".gz", ".json", ".arff"):
        raise OptionError(f"predictions are written as .csv or .parquet, not as {path.suffix}")
    with replacing(path) as stream:
        if path.suffix.lower() in (".parquet", ".pq"):
            return _write_parquet(frames, stream, path)
        _write_csv(frames, stream, "\t" if path.suffix.lower() == ".tsv" else ",")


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
