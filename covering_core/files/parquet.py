"""Parquet files."""

import io
import itertools
import json
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from covering_core.data.polars_cells import in_known_zones
from covering_core.files.source import BATCH_CELLS, Source, numbered
from covering_core.support.errors import InputError


def read_parquet(file: Path | io.BytesIO) -> Source:
    """Open a Parquet file. Its name is never a pattern, nor its folder's name a column."""
    scan = pl.scan_parquet(file, glob=False, hive_partitioning=False)

    def frames() -> Iterator[pl.DataFrame]:
        step = max(1024, 4 * BATCH_CELLS // max(len(schema), 1))
        for start in itertools.count(0, step):
            yield (frame := _readable(scan.slice(start, step)))
            if len(frame) < step:
                return

    schema = _readable(scan.head(0)).schema
    declared = frozenset(
        n for n in _categorical(file) if n in schema and schema[n] != pl.Categorical
    )
    return Source(tuple(schema), numbered(frames()), typed=True, declared_text=declared)


def _categorical(file: Path | io.BytesIO) -> list[str]:
    """polars reads categories that are numbers as numbers, so only pandas' own note tells."""
    columns = json.loads(pl.read_parquet_metadata(file).get("pandas", "{}")).get("columns", ())
    return [each["field_name"] for each in columns if each["pandas_type"] == "categorical"]


def _readable(scan: pl.LazyFrame) -> pl.DataFrame:
    try:
        return in_known_zones(scan.collect)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise InputError(f"this Parquet file cannot be read: {error}") from error
