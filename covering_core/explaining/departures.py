"""What puts an uncovered row outside."""

from typing import Any

import attrs
import numpy as np

from covering_core.data.encoding import Encoder
from covering_core.data.schema import CATEGORY
from covering_core.data.table import Table
from covering_core.explaining.regions import closest_point
from covering_core.explaining.wording import ViewWording
from covering_core.interfaces.training import Role
from covering_core.model.fitted import Model
from covering_core.support.arrays import Bools, Floats
from covering_core.support.messages import rounded


@attrs.frozen
class Departure:
    """A column that puts a row outside."""

    column: str
    value: float | str | None
    nearest: float | str | None
    """The number or date at the nearest familiar point, where that is the difference."""
    note: str


def departures(model: Model, table: Table, most: int | None = None) -> list[tuple[Departure, ...]]:
    """For each row, the columns that part it from the nearest familiar point, farthest first."""
    encoder, X = model.encoder, model.encoder.encode_all(table).X
    with np.errstate(over="ignore", invalid="ignore"):
        points = _familiar_points(model, X)
        gaps = np.nan_to_num(np.abs(points - X))
    farthest, unknown = (
        np.maximum.reduceat(gaps, encoder.starts[:-1], axis=1),
        _unknown(encoder, table),
    )
    farthest[unknown] = np.inf

    def departure(row: int, feature: int) -> Departure:
        name, cell, start = (
            encoder.names[feature],
            table.cell(row, feature),
            encoder.starts[feature],
        )
        if unknown[row, feature]:
            seen = "never, or hardly ever," if encoder.schema.features[feature].pooled else "never"
            note = "is missing, and never was" if cell is None else f"= {cell} was {seen} seen"
            return Departure(name, cell, None, f"{name} {note} in training")
        column = int(start + gaps[row, start : encoder.starts[feature + 1]].argmax())
        return _departure(model, cell, column, X[row, column], points[row, column])

    is_blank = np.asarray(np.isnan(table.values).all(axis=1) & encoder.anomalous_blank)
    ranked = np.argsort(-farthest, axis=1, kind="stable")[:, :most].tolist()
    return [
        (Departure("", None, None, "every feature is missing"),)
        if is_empty
        else tuple(departure(row, feature) for feature in ranked[row] if farthest[row, feature] > 0)
        for row, is_empty in enumerate(is_blank)
    ]


def _unknown(encoder: Encoder, table: Table) -> Bools:
    """Which cells leave their row uncovered by themselves."""
    gaps = np.isnan(table.values)
    unknown = gaps & encoder.anomalous_gaps
    for at in np.flatnonzero(encoder.entries).tolist():
        codes = np.nan_to_num(table.values[:, at]).astype(np.intp)
        unknown[:, at] |= encoder.anomalous_entries(at).take(codes, mode="clip") & ~gaps[:, at]
    return np.asarray(unknown)


def _familiar_points(model: Model, X: Floats) -> Floats:
    """In each column, the farthest of the closest points of the views that miss the row."""
    points = X.copy()
    for member in model.committee.judges if len(X) else ():
        rows = member.view(X)
        for at in np.flatnonzero(~model.committee.vote_of(member, rows).covered).tolist():
            closest, known = closest_point(member.tree, rows[at]), points[at, member.columns]
            farther = np.abs(closest - rows[at]) > np.abs(known - rows[at])
            points[at, member.columns] = np.where(farther, closest, known)
    return points


def _departure(model: Model, cell: Any, column: int, own: float, familiar: float) -> Departure:
    encoder, role = model.encoder, model.encoder.roles[column]
    feature, wording = int(encoder.sources[column]), ViewWording.of(model, np.arange(encoder.width))
    name = encoder.names[feature]
    if cell is None:
        return Departure(name, None, None, f"{name} is missing, which is not usual there")
    if role == Role.MISSING or encoder.schema.features[feature].kind == CATEGORY:
        why = "is usually missing there" if role == Role.MISSING else f"= {cell} is not usual there"
        return Departure(name, cell, None, f"{name} {why}")
    if role == Role.NUMBER:
        nearest = wording.position(column, familiar)
        usual = np.array([cell, encoder.low[feature], encoder.high[feature], encoder.fill[feature]])
        if model.is_ensemble and not (usual % 1).any():  # the mean of some rows is seldom whole
            nearest = float(np.floor(nearest) if cell > nearest else np.ceil(nearest))
        side = "above" if cell > nearest else "below"
        note = (
            f"{name} = {rounded(cell)} is {rounded(abs(cell - nearest))} {side} {rounded(nearest)}"
        )
        return Departure(name, cell, nearest, note)
    if role == Role.TIME:
        date, gap = (
            wording.position_text(column, familiar),
            wording.length_text(column, abs(own - familiar)),
        )
        note = f"{name} = {cell} is {gap} {'after' if own > familiar else 'before'} {date}"
        return Departure(name, cell, date, note)
    note = (
        f"{name} = {cell} has {'an hour' if role == Role.HOUR else f'a {Role(role).name.lower()}'}"
    )
    return Departure(name, cell, None, f"{note} that is not usual there")
