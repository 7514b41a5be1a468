"""Reading a file for a fit: its target, its features, and an account of both."""

from collections.abc import Mapping, Sequence

import attrs
import numpy as np

from covering_core.data.inference import Hints, type_table
from covering_core.data.labels import Target, read_labels
from covering_core.data.polars_cells import polars_cells
from covering_core.data.row_facts import (
    checked_weights,
    group_codes,
    measurements,
    rows_with_weight,
)
from covering_core.data.schema import CATEGORY, DATE, NUMBER, TEXT
from covering_core.data.table import Table
from covering_core.files.source import Batch, Source
from covering_core.interfaces.encoder import Encoder
from covering_core.support.arrays import Array, Bools, Floats
from covering_core.support.errors import InputError
from covering_core.support.messages import Setting, listing, notice


@attrs.frozen
class Roles:
    """What the user said about columns, each by name, position or ``last``."""

    target: str | None = None
    ignore: Sequence[str] = ()
    categorical: Sequence[str] = ()
    keep_identifiers: bool = False
    may_drift: Sequence[str] = ()
    increasing: Sequence[str] = ()
    decreasing: Sequence[str] = ()
    encoders: Mapping[str, Encoder] = attrs.Factory(dict)
    weight: str | None = None
    group: str | None = None
    time: str | None = None
    """Unlike the two above, it is a feature too."""
    by: str | None = None
    """The column whose values are an evaluation's segments. It stays what else it is."""
    identifiers: Mapping[str, str] = attrs.Factory(dict)
    """Columns already seen to be identifiers, and why."""


@attrs.frozen(eq=False)
class Labelled:
    """A file as a model is fitted on it."""

    table: Table
    target: Target
    file_columns: tuple[str, ...]
    skipped_rows: Array
    """The file's rows, from 0, that had no label."""
    numbers: Array
    """Each row's number among the file's, from 0."""
    segments: Table | None
    """The column that is named in ``by``."""


def target_column(source: Source, roles: Roles) -> str:
    """The column to predict. It is never guessed."""
    if roles.target is None and source.target is None:
        choices = f": one of {listing(source.names)}, a position from 1, or 'last'"
        raise InputError("say which column to predict with ", Setting("target"), choices)
    return source.column(roles.target or source.target or "")


def candidates(source: Source, roles: Roles) -> list[str]:
    """The columns that are neither the target nor ignored."""
    target, ignored = target_column(source, roles), set(map(source.column, roles.ignore))
    if target in ignored:
        raise InputError(f"column {target!r} is the target, and cannot be ignored")
    for role, given in {"weight": roles.weight, "group": roles.group, "time": roles.time}.items():
        if given and source.column(given) == target:
            raise InputError(f"column {target!r} is the target, and cannot be the ", Setting(role))
    ignored |= {source.column(given) for given in (roles.weight, roles.group) if given}
    names = [name for name in source.names if name != target and name not in ignored]
    if unused := [n for n in map(source.column, roles.encoders) if n not in names]:
        raise InputError(f"column {unused[0]!r} is no feature, and so takes no encoder")
    if unused := [name for name in _directions(source, roles) if name not in names]:
        raise InputError(f"column {unused[0]!r} is no feature, and so cannot be monotone")
    if not names:
        raise InputError(
            "no column is left to learn from; if the data has more, give ", Setting("delimiter")
        )
    return names


def _directions(source: Source, roles: Roles) -> dict[str, int]:
    rising, falling = (set(map(source.column, c)) for c in (roles.increasing, roles.decreasing))
    if both := rising & falling:
        raise InputError(f"column {min(both)!r} cannot be both increasing and decreasing")
    return dict.fromkeys(rising, 1) | dict.fromkeys(falling, -1)


def hints_for(source: Source, roles: Roles, n_rows: int) -> Hints:
    """What the user and the format say of the columns."""
    return Hints(
        categorical={*map(source.column, roles.categorical), *source.declared_text},
        may_drift=set(map(source.column, roles.may_drift)),
        monotone=_directions(source, roles),
        encoders={source.column(given): part for given, part in roles.encoders.items()},
        keep_identifiers=roles.keep_identifiers,
        conventions=source.conventions,
        unnamed=source.unnamed,
        identifiers=roles.identifiers,
        n_source_rows=n_rows,
    )


def read_labelled(source: Source, roles: Roles) -> Labelled:
    """Read a whole source, saying what was understood and what was left out."""
    name, names = target_column(source, roles), candidates(source, roles)
    batch = source.read_all()
    if not len(batch.places):
        raise InputError("there are no rows to fit on")
    hints = hints_for(source, roles, len(batch.places))
    cells = polars_cells(source.series(batch, name))
    target, labelled = read_labels(
        cells, name, verbatim=name in hints.categorical, typed=source.typed
    )
    batch = labelled_rows(source, batch, name, labelled)
    weights, numbers = read_weights(source, batch, roles), np.flatnonzero(labelled)
    if weights is not None and len(kept := rows_with_weight(weights)) < len(weights):
        batch, target = batch.take(kept), target.take(kept).without_empty_classes()
        numbers = numbers[kept]
    target = with_facts(target, source, batch, roles)
    typed = type_table(source.raw_table(batch, names), hints)
    for ignored in dict.fromkeys(map(source.column, roles.ignore)):
        notice(f"Left out column {ignored!r}: it was named in ", Setting("ignore"), ".")
    for message in typed.notices:
        notice(*message.pieces)
    notice(_account(typed.table))
    notice(f"Target {name!r} has {len(target.classes):,} classes: {listing(target.classes, 12)}.")
    segments = read_segments(source, batch, roles)
    return Labelled(typed.table, target, source.names, np.flatnonzero(~labelled), numbers, segments)


def read_segments(source: Source, batch: Batch, roles: Roles) -> Table | None:
    """The column that is named in ``by``, as a table of its own."""
    if not roles.by:
        return None
    hints = Hints(
        categorical={*map(source.column, roles.categorical), *source.declared_text},
        conventions=source.conventions,
    )
    return type_table(source.raw_table(batch, [source.column(roles.by)]), hints).table


def with_facts(target: Target, source: Source, batch: Batch, roles: Roles) -> Target:
    """With each row's weight, group and time, where columns give them."""
    groups = times = None
    if roles.group:
        raw = source.raw_table(batch, [source.column(roles.group)])
        groups = group_codes(raw.column(0), raw.n_rows, raw.place)
    if roles.time:
        raw = source.raw_table(batch, [source.column(roles.time)])
        times = measurements(raw, "time", source.conventions)
    weights = read_weights(source, batch, roles)
    return attrs.evolve(target, weights=weights, groups=groups, times=times)


def read_weights(source: Source, batch: Batch, roles: Roles) -> Floats | None:
    """Each row's weight, if a column gives them."""
    if not (roles.weight and len(batch.places)):
        return None
    raw = source.raw_table(batch, [source.column(roles.weight)])
    return checked_weights(measurements(raw, "weight", source.conventions), raw.n_rows, raw.place)


def labelled_rows(source: Source, batch: Batch, target: str, labelled: Bools) -> Batch:
    """The rows that have a label, with a notice of the others and of what they held instead."""
    if labelled.all():
        return batch
    rows = np.flatnonzero(~labelled)
    cells = polars_cells(batch.cells[target][rows]).distinct.values
    spellings = sorted({cell.strip() for cell in cells if isinstance(cell, str)} - {""})
    where = listing([source.where(place) for place in batch.places[rows[:5]].tolist()])
    cure = (
        f" In {target!r}, {listing(map(repr, spellings))} is read as missing; if it is a class, "
        "name the target in ",
        Setting("categorical"),
        ".",
    )
    notice(
        f"Left out {len(rows):,} row{'s' * (len(rows) > 1)} with no label: {where}",
        " and more." if len(rows) > 5 else ".",
        *cure * bool(spellings),
    )
    return batch.take(np.flatnonzero(labelled))


def _account(table: Table) -> str:
    features = table.schema.features
    numbers, texts, dates = (
        [column.name for column in features if column.kind in kinds]
        for kinds in ([NUMBER], [CATEGORY, TEXT], [DATE])
    )
    units = [f"{column.name}: {column.unit}" for column in features if column.unit]
    return (
        f"Read {len(table):,} rows and {len(features):,} features: "
        f"{len(numbers):,} numeric"
        + (f" ({listing(units, 8)})" if units else "")
        + f", {len(texts):,} text"
        + (f" ({listing(texts, 8)})" if texts else "")
        + (f", {len(dates):,} of dates ({listing(dates, 8)})" if dates else "")
        + f"; {int(np.isnan(table.values).sum()):,} missing cells."
    )
