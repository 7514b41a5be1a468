"""Parquet files."""

import io
import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import polars as pl

from covering_core.files.source import BATCH_CELLS, Source, numbered
from covering_core.support.errors import InputError


def read_parquet(file: Path | io.BytesIO) -> Source:
    """Open a Parquet file. Its name is never a pattern, nor its folder's name a column."""
    scan = pl.scan_parquet(file, glob=False, hive_partitioning=False)

    def frames() -> Iterator[pl.DataFrame]:
        step = max(1024, 4 * BATCH_CELLS // max(len(schema), 1))
        for start in itertools.count(0, step):
            yield (frame := _readable(scan.slice(start, step).collect))
            if len(frame) < step:
                return

    schema = _readable(scan.collect_schema)
    return Source(tuple(schema), numbered(frames()), typed=True)


def _readable(read: Any) -> Any:
    try:
        return read()
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise InputError(f"this Parquet file cannot be read: {error}") from error
