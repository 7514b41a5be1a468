"""The sparse format of LIBSVM and SVMlight."""

import re
from collections.abc import Iterator
from typing import TextIO

import numpy as np
import polars as pl

from covering_core.data.sparse import packed, packed_names
from covering_core.files.lines import chunks_of, lines_of
from covering_core.files.source import Batch, ReadOptions, Source
from covering_core.support.errors import InputError
from covering_core.support.limits import MAX_COLUMNS, refuse_past, require_memory
from covering_core.support.messages import notice


def read_libsvm(text: TextIO, options: ReadOptions) -> Source:
    """Open ``label index:value ...`` lines. Index ``i`` is ``column{i}``, and zero if absent."""
    entries: Iterator[tuple[pl.DataFrame, pl.DataFrame]] = _libsvm_entries(text)
    schema, names, wanted, width = options.schema, None, [], 0
    if schema and schema.width:
        names, width = list(schema.inputs), schema.width
    elif schema:
        wanted = [int(name[6:]) for name in schema.names if re.fullmatch(r"column\d+", name)]
    if not (wanted or names):
        # Only the whole file tells its width.
        whole = list(entries)
        used = np.concatenate([np.empty(0, np.int64), *(cells["index"] for _, cells in whole)])
        first, width, entries = int(used.min(initial=1)), int(used.max(initial=1)), iter(whole)
        n_rows = sum(len(rows) for rows, _ in whole)
        if not (names := packed_names(used, n_rows, width)):
            refuse_past(width, MAX_COLUMNS, "columns", "renumber or drop features")
            require_memory(16 * n_rows * width, "making this sparse file dense", "use fewer rows")
            wanted = list(range(first, width + 1))
    if names:
        return Source(
            (*names, "label"),
            _packed_batches(entries, names),
            where="line {}".format,
            target="label",
            width=width,
        )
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


def _packed_batches(
    entries: Iterator[tuple[pl.DataFrame, pl.DataFrame]], names: list[str]
) -> Iterator[Batch]:
    for rows, cells in entries:
        lines, cells = rows["line"].to_numpy(), cells.sort("line", "index")
        starts = np.append(np.searchsorted(cells["line"], lines), len(cells))
        *dense, texts = packed(starts, cells["index"].to_numpy(), cells["value"].to_numpy(), names)
        columns = [*dense, pl.Series(texts.tolist(), dtype=pl.String), rows["label"]]
        yield Batch(pl.DataFrame(dict(zip((*names, "label"), columns, strict=True))), lines)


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
        yield rows.drop("words"), cells.drop("words")
