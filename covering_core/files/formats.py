"""The readers of every format but separated values."""

import io
import itertools
import re
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import polars as pl

from covering_core.files.delimited import chunks_of
from covering_core.files.layout import Records, table_of
from covering_core.files.samples import load_sample
from covering_core.files.source import BATCH_CELLS, Batch, ReadOptions, Source
from covering_core.support.errors import InputError
from covering_core.support.limits import MAX_COLUMNS, refuse_past, require_memory
from covering_core.support.messages import Setting, listing, notice


def _numbered(frames: Iterator[pl.DataFrame]) -> Iterator[Batch]:
    start = 1
    for frame in frames:
        cells = frame.with_columns(pl.selectors.string().str.strip_chars())
        yield Batch(cells, np.arange(start, start + len(frame)))
        start += len(frame)


def read_sample(name: str) -> Source:
    """Open a bundled data set."""
    frame = pl.DataFrame(load_sample(name))
    return Source(tuple(frame.columns), _numbered(iter([frame])), target="class", typed=True)


def read_parquet(file: Path | io.BytesIO) -> Source:
    """Open a Parquet file. Its name is never a pattern, nor its folder's name a column."""
    scan = pl.scan_parquet(file, glob=False, hive_partitioning=False)

    def frames() -> Iterator[pl.DataFrame]:
        step = max(1024, 4 * BATCH_CELLS // len(schema))
        for start in itertools.count(0, step):
            yield (frame := _readable(scan.slice(start, step).collect))
            if len(frame) < step:
                return

    schema = _readable(scan.collect_schema)
    return Source(tuple(schema), _numbered(frames()), typed=True)


def _readable(read: Any) -> Any:
    try:
        return read()
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise InputError(f"this Parquet file cannot be read: {error}") from error


def read_workbook(file: io.BytesIO, options: ReadOptions) -> Source:
    """Open a sheet of an xlsx workbook. A cell such as #DIV/0! keeps its text, to be refused."""
    import openpyxl

    try:
        with warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
    except Exception as error:
        raise InputError(f"this is not a readable xlsx workbook: {error}") from error
    titles = [sheet.title for sheet in book.worksheets if any(map(any, sheet.values))]
    if (options.sheet is None and len(titles) > 1) or options.sheet not in (None, *titles):
        raise InputError(
            "choose a sheet with ", Setting("sheet"), f"; the workbook has {listing(titles)}"
        )
    if not titles:
        raise InputError("the data is empty")
    sheet = book[options.sheet or titles[0]]
    sheet.reset_dimensions()  # some writers state a wrong size, which would drop cells

    def text(value: object) -> str:
        return "" if value is None else str(value).lower() if type(value) is bool else str(value)

    def records() -> Iterator[Records]:
        rows, start, width = iter(sheet.values), 1, 1
        while block := list(itertools.islice(rows, 4096)):
            width = max(width, *map(len, block))
            cells = [[*map(text, row), *[""] * (width - len(row))] for row in block]
            yield Records.of(cells, range(start, start + len(block)))
            start += len(block)

    return table_of(records(), options, "row")


def read_arff(text: TextIO, options: ReadOptions) -> Source:
    """Open an ARFF file. Its target is the attribute named class, or else the last."""
    import arff

    def guarded(step: Any) -> Any:
        try:
            return step()
        except UnicodeDecodeError:
            raise
        except (arff.ArffException, ValueError) as error:
            raise InputError(f"this ARFF file cannot be read: {error}") from error

    lines = (
        line
        for chunk in chunks_of(text)
        for line in chunk.split("\n")[: -1 if chunk.endswith("\n") else None]
    )
    # The library reads INTEGER by truncation, and knows no DATE.
    lines = (re.sub(r"(?i)^(\s*@attribute\s.*\s)integer\s*$", r"\1numeric", line) for line in lines)
    lines = (re.sub(r"(?i)^(\s*@attribute\s+\S+\s+)date\b.*", r"\1string", line) for line in lines)
    content = guarded(lambda: arff.load(lines, return_type=arff.DENSE_GEN))
    kinds = dict(content["attributes"])
    schema = {
        name: pl.Float64 if kind in ("NUMERIC", "REAL") else pl.String
        for name, kind in kinds.items()
    }

    def frames() -> Iterator[pl.DataFrame]:
        step = max(1, BATCH_CELLS // len(schema))
        while rows := guarded(lambda: list(itertools.islice(content["data"], step))):
            yield pl.DataFrame(rows, schema, orient="row")

    return Source(
        tuple(schema),
        _numbered(frames()),
        target=next((name for name in schema if name.lower() == "class"), list(schema)[-1]),
        declared_text=frozenset(name for name, kind in kinds.items() if isinstance(kind, list)),
    )


def read_libsvm(text: TextIO, options: ReadOptions) -> Source:
    """Open ``label index:value ...`` lines. Index ``i`` is ``column{i}``, and zero if absent."""
    entries: Iterator[tuple[pl.DataFrame, pl.DataFrame]] = _libsvm_entries(text)
    wanted = [int(name[6:]) for name in options.expected if re.fullmatch(r"column\d+", name)]
    if not wanted:
        # Only the whole file tells its width.
        whole = list(entries)
        used = np.concatenate([[1], *(cells["index"].unique() for _, cells in whole)])
        refuse_past(int(used.max()), MAX_COLUMNS, "columns", "renumber or drop features")
        wanted, entries = list(range(used.min(), used.max() + 1)), iter(whole)
        n_rows = sum(len(rows) for rows, _ in whole)
        require_memory(16 * n_rows * len(wanted), "making this sparse file dense", "use fewer rows")
    names = [f"column{index}" for index in wanted]

    def batches() -> Iterator[Batch]:
        for rows, cells in entries:
            known = cells.filter(pl.col("index").is_in(wanted))
            if len(known) < len(cells):
                notice("Ignored features that the model does not know.")
            values = np.zeros((len(rows), len(wanted)), order="F")
            lines = rows["line"].to_numpy()
            columns = known["index"].replace_strict(
                wanted, range(len(wanted)), return_dtype=pl.Int64
            )
            values[np.searchsorted(lines, known["line"]), columns] = known["value"]
            yield Batch(
                pl.DataFrame(values, names, orient="row").with_columns(rows["label"]), lines
            )

    return Source((*names, "label"), batches(), where="line {}".format, target="label")


def _libsvm_entries(text: TextIO) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
    """For each chunk, its rows' lines and labels, and its cells' lines, indices and values."""
    start, word = 1, pl.col("words")
    for chunk in chunks_of(text):
        lines = pl.Series(chunk.removesuffix("\n").split("\n"))
        words = lines.str.replace("#.*", "").str.replace(r"\bqid:\S+", "").str.extract_all(r"\S+")
        rows = pl.DataFrame({"line": range(start, start + len(lines)), "words": words})
        rows, start = rows.filter(word.list.len() > 0), start + len(lines)
        unlabelled = word.list.first().str.contains(":")
        rows = rows.with_columns(
            label=pl.when(unlabelled).then(None).otherwise(word.list.first()),
            words=pl.when(unlabelled).then(word).otherwise(word.list.slice(1)),
        )
        cells = rows.select("line", "words").explode("words").drop_nulls()
        cells = cells.with_columns(
            index=word.str.extract(r"^(\d+):").cast(pl.Int64, strict=False),
            value=word.str.extract(r"^\d+:(.+)").cast(pl.Float64, strict=False),
        )
        twice = ~pl.struct("line", "index").is_first_distinct()
        bad = cells.filter(pl.col("index").is_null() | pl.col("value").is_null() | twice)
        if len(bad):
            line, entry = bad.row(0)[:2]
            raise InputError(f"line {line}: {entry[:60]!r} is not a new index:value pair")
        yield rows, cells
