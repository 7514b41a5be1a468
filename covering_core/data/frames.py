"""Arrays and data frames as raw tables, and their columns matched to a schema's."""

import functools
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from numbers import Integral
from typing import Any

from covering_core.data.cells import ArrayCells, Cells, pandas_arrays, pandas_cells
from covering_core.data.reading import Conventions, TableReader
from covering_core.data.schema import Schema, numbered_names
from covering_core.data.table import RawTable, Table
from covering_core.data.texts import find_columns, match_texts
from covering_core.support.arrays import Array
from covering_core.support.errors import InputError, OptionError
from covering_core.support.messages import Setting, listing, notice


def from_array(X: Array) -> RawTable:
    """A 2-D array."""
    return RawTable(
        names=numbered_names(X.shape[1]),
        column=lambda at: ArrayCells(X[:, at]),
        n_rows=len(X),
        named=False,
        matrix=X if X.dtype.kind in "biuf" else None,
    )


def from_frame(frame: Any) -> RawTable:
    """A pandas or polars frame, or any table that speaks Arrow."""
    column: Callable[[int], Cells]
    if hasattr(frame, "iloc"):
        labels, columns = frame.columns.tolist(), pandas_arrays(frame)
        column = lambda at: pandas_cells(columns[at])  # noqa: E731
    else:
        import polars as pl

        from covering_core.data.polars_cells import in_known_zones, polars_cells

        try:
            if not isinstance(frame, pl.DataFrame):
                types = (
                    zip(frame.column_names, frame.schema.types, strict=True)
                    if hasattr(frame, "column_names")
                    else ()
                )
                declared = [name for name, kind in types if str(kind).startswith("dictionary")]
                frame = in_known_zones(functools.partial(pl.DataFrame, frame))
                frame = frame.with_columns(
                    frame[n].cast(pl.String).cast(pl.Categorical) for n in declared
                )
        except (pl.exceptions.PolarsError, TypeError) as error:
            raise InputError(f"X cannot be read as a table: {error}") from error
        labels, series = frame.columns, frame.get_columns()
        column = lambda at: polars_cells(series[at])  # noqa: E731
    return named_table(labels, column, len(frame))


def named_table(labels: Iterable[Any], column: Callable[[int], Cells], n_rows: int) -> RawTable:
    names = list(map(str, labels))
    if len(set(names)) < len(names):
        twice = [repr(name) for name, count in Counter(names).items() if count > 1]
        raise InputError(f"X has two columns of one name: {listing(twice)}")
    return RawTable(names=names, column=column, n_rows=n_rows)


def are_positions(names: Sequence[str]) -> bool:
    """Whether these are the names 0, 1, 2 that pandas gives a frame which has none."""
    return all(name == str(at) for at, name in enumerate(names))


def chosen_columns(names: Sequence[str], given: Any, setting: str) -> list[str]:
    """The columns that the user gave by name, or else by position from 0."""
    chosen = []
    for each in [given] if isinstance(given, str | Integral) else () if given is None else given:
        (at,) = match_texts([str(each)], names).tolist()
        if at < 0 and isinstance(each, Integral) and not isinstance(each, bool):
            at = int(each) % len(names) if -len(names) <= int(each) < len(names) else -1
        if at < 0:
            known = listing(map(repr, names))
            raise OptionError(Setting(setting), f" names {each!r}, but the columns are {known}")
        chosen.append(names[at])
    return chosen


def read_by_schema(raw: RawTable, schema: Schema, conventions: Conventions) -> Table:
    """A frame's or an array's rows. Columns are matched by name where both sides have names."""
    layouts = ((range(len(raw.names)), names) for names in (schema.inputs, schema.names))
    positions = match_columns(raw.names, schema, layouts, named=raw.named)
    if positions is None or raw.width != schema.width:
        raise InputError(
            f"X has {raw.width or len(raw.names)} features, but CoveringClassifier is expecting "
            f"{schema.width or len(schema.columns)} features as input"
        )
    return TableReader(schema, conventions).read(raw, positions)


def match_columns(
    names: Sequence[str],
    schema: Schema,
    layouts: Iterable[tuple[Sequence[int], Sequence[str]]],
    *,
    named: bool,
) -> Sequence[int] | None:
    """Where the features are among some columns: by name, if both sides have names.

    Otherwise by the first layout that fits: some positions, and the names that they would have.
    """
    if named and tuple(names) == schema.names:
        return range(len(names))
    has_names = schema.named and not are_positions(schema.inputs)
    if named and ((has_names and not are_positions(names)) or set(schema.names) <= set(names)):
        return find_columns(schema.names, names)
    for positions, layout in layouts:
        if len(positions) == len(layout):
            if has_names != named:
                lacking = "the data has" if has_names else "the model has"
                notice(f"Matched columns by position, because {lacking} no names for them.")
            if tuple(layout) == schema.names:
                return positions
            return list(map(dict(zip(layout, positions, strict=True)).__getitem__, schema.names))
    return None
