"""The sparse format of LIBSVM and SVMlight."""

import re
from collections.abc import Iterator
from typing import TextIO

import numpy as np
import polars as pl

from covering_core.files.lines import chunks_of, lines_of
from covering_core.files.source import Batch, ReadOptions, Source
from covering_core.support.errors import InputError
from covering_core.support.limits import MAX_COLUMNS, refuse_past, require_memory
from covering_core.support.messages import notice


def read_libsvm(text: TextIO, options: ReadOptions) -> Source:
    """Open ``label index:value ...`` lines. Index ``i`` is ``column{i}``, and zero if absent."""
    entries: Iterator[tuple[pl.DataFrame, pl.DataFrame]] = _libsvm_entries(text)
    features = options.schema.names if options.schema else ()
    wanted = [int(name[6:]) for name in features if re.fullmatch(r"column\d+", name)]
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
        lines = pl.Series(lines_of(chunk))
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
