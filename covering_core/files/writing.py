"""Predictions as CSV or Parquet, a batch at a time."""

import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO

import polars as pl

from covering_core.support.atomic import replacing
from covering_core.support.errors import OptionError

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
            return _write_parquet(frames, stream, path.parent)
        _write_csv(frames, stream, "\t" if path.suffix.lower() == ".tsv" else ",")


def _inert(column: pl.Series) -> pl.Series:
    if column.dtype == pl.Boolean:
        return column.cast(pl.String).str.to_titlecase()  # as Python's labels were typed
    if column.dtype.is_numeric():
        return column
    text = column.cast(pl.String)
    runs = (text.str.contains(_FORMULA) & ~text.str.contains(_HARMLESS)).fill_null(False)
    text = ("'" + text).zip_with(runs, text) if runs.any() else text
    return text.replace("", None).alias(column.name)


def _write_csv(frames: Iterable[pl.DataFrame], stream: BinaryIO, separator: str = ",") -> None:
    for number, frame in enumerate(frames):
        inert = pl.DataFrame([_inert(column) for column in frame])
        inert.columns = _inert(pl.Series(frame.columns)).to_list()
        stream.write(inert.write_csv(include_header=number == 0, separator=separator).encode())
    stream.flush()


def _write_parquet(frames: Iterable[pl.DataFrame], stream: BinaryIO, folder: Path) -> None:
    """polars cannot append to a file, so batches wait on disk and are then streamed into one."""
    with tempfile.TemporaryDirectory(prefix=".covering-", dir=folder) as waiting:
        parts = []
        for number, frame in enumerate(frames):
            parts.append(Path(waiting, f"{number}.parquet"))
            frame.write_parquet(parts[-1], compression="lz4", statistics=False)
        pl.scan_parquet(parts, glob=False, hive_partitioning=False).sink_parquet(stream)
