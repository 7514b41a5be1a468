"""Running a model over a file."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl

from covering_core.data.table import Table, match_texts
from covering_core.files.cells import categories_in
from covering_core.files.matching import Expected, expecting, feature_columns, table_for
from covering_core.files.opening import open_source
from covering_core.files.source import ReadOptions, Source
from covering_core.support.arrays import Array
from covering_core.support.errors import InputError
from covering_core.support.messages import Setting, notice


def read_batches(
    model: Expected, data: str, options: ReadOptions, ignore: Sequence[str], keep: Sequence[str]
) -> Iterator[tuple[Table, list[pl.Series]]]:
    """A file's features and kept columns, in order and in bounded batches; at least one."""
    with open_source(data, expecting(options, model)) as source:
        kept = list(dict.fromkeys(map(source.column, keep)))
        columns = _features(source, model, ignore)
        for batch in source.at_least_one_batch():
            yield table_for(model.encoder, source, batch, columns), [batch.cells[n] for n in kept]


def read_row(
    model: Expected, data: str, options: ReadOptions, ignore: Sequence[str], number: int
) -> Table:
    """One row of a file, counted from 1."""
    with open_source(data, expecting(options, model)) as source:
        columns, passed = _features(source, model, ignore), 0
        for batch in source.batches:
            if number <= passed + len(batch.places):
                return table_for(
                    model.encoder, source, batch.take(np.array([number - passed - 1])), columns
                )
            passed += len(batch.places)
    raise InputError(f"there is no row {number:,}; the data has {passed:,}")


def read_points(
    model: Expected, data: str, options: ReadOptions, ignore: Sequence[str]
) -> tuple[Table, Array | None]:
    """A file's rows and, if it has the target, their class codes; -1 for any other label."""
    with open_source(data, expecting(options, model)) as source:
        columns, batch = _features(source, model, ignore), source.read_all()
    table, target = (
        table_for(model.encoder, source, batch, columns),
        source.target or model.target,
    )
    if target not in source.names or target in columns:
        return table, None
    codes, texts = categories_in(batch.cells[target], None)
    found = np.append(match_labels(texts, model.classes.tolist()), -1)
    return table, found[np.nan_to_num(codes, nan=-1).astype(np.intp)]


def _features(source: Source, model: Expected, ignore: Sequence[str]) -> list[str]:
    return feature_columns(source, model, [*map(source.column, ignore), source.target])


def read_test_table(
    model: Expected, data: str, options: ReadOptions, target: str | None, ignore: Sequence[str]
) -> tuple[Table, Array, list[Any]]:
    """A file's labelled rows, their class codes, and the model's classes plus any new ones."""
    with open_source(data, expecting(options, model)) as source:
        target = target or source.target or model.target
        if target is None:
            raise InputError(
                "the model does not know its target's name; give it with ", Setting("target")
            )
        layout = model.file_columns
        if not source.named and target in layout and len(layout) == len(source.names):
            target = source.names[layout.index(target)]
        name = source.column(target)
        columns = feature_columns(source, model, [name, *map(source.column, ignore)])
        batch = source.read_all()
    classes = model.classes.tolist()
    codes, texts = categories_in(batch.cells[name], [str(label) for label in classes])
    labelled = np.flatnonzero(~np.isnan(codes))
    if not labelled.size:
        raise InputError(f"there are no rows with a label in {name!r} to evaluate on")
    if len(labelled) < len(codes):
        notice(f"Left out {len(codes) - len(labelled):,} rows with no label.")
    found = match_labels(texts, classes)
    new = np.flatnonzero(found < 0)
    found[new] = len(classes) + np.arange(len(new))
    table = table_for(model.encoder, source, batch.take(labelled), columns)
    return table, found[codes[labelled].astype(np.intp)], classes + [texts[at] for at in new]


def match_labels(texts: Sequence[str], classes: Sequence[Any]) -> Array:
    """The class that each text names, or -1. A class that is a number is also ``1.0`` or ``1``."""
    found = match_texts(texts, [str(label) for label in classes])
    by_value = {label: code for code, label in enumerate(classes) if not isinstance(label, str)}
    values = pl.Series(texts, dtype=pl.String).cast(pl.Float64, strict=False)
    return np.where(found < 0, [by_value.get(value, -1) for value in values], found)
