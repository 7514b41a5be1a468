"""What puts an uncovered row outside."""

import attrs
import numpy as np

from covering_core.data.schema import CATEGORY
from covering_core.data.table import Table
from covering_core.explaining.regions import closest_point
from covering_core.explaining.wording import ViewWording
from covering_core.interfaces.training import Role
from covering_core.model.fitted import Model
from covering_core.support.arrays import Floats
from covering_core.support.messages import rounded


@attrs.frozen
class Departure:
    """A column that puts a row outside."""

    column: str
    value: float | str | None
    nearest: float | str | None
    """The number or date at the nearest familiar point, where that is the difference."""
    note: str


def departures(model: Model, row: Table) -> tuple[Departure, ...]:
    """The columns in which a table's one row is from the nearest familiar point, farthest first."""
    if np.isnan(row.values).all():
        return (Departure("", None, None, "every feature is missing"),)
    encoder = model.encoder
    x = encoder.encode_all(row).X
    with np.errstate(over="ignore", invalid="ignore"):
        point = _familiar_point(model, x)
        gaps = np.abs(point - x[0])
    found = []
    for feature, name in enumerate(encoder.names):
        start, cell = encoder.starts[feature], row.cell(0, feature)
        column = int(start + gaps[start : encoder.starts[feature + 1]].argmax())
        flags = encoder.anomalous_entries(feature)
        if (
            flags.size
            and cell is not None
            and flags[min(int(row.values[0, feature]), flags.size - 1)]
        ):
            note = f"{name} = {cell} was never seen in training"
            found.append((np.inf, Departure(name, cell, None, note)))
        elif cell is None and encoder.anomalous_gaps[feature]:
            note = f"{name} is missing, and never was in training"
            found.append((np.inf, Departure(name, None, None, note)))
        elif gaps[column] > 0:
            found.append(
                (gaps[column], _departure(model, row, column, x[0, column], point[column]))
            )
    return tuple(departure for _, departure in sorted(found, key=lambda pair: -pair[0]))


def _familiar_point(model: Model, x: Floats) -> Floats:
    """In each column, the farthest of the closest points of the views that miss the row."""
    point: Floats = x[0].copy()
    for member in model.committee.members:
        row = member.view(x)
        if not model.committee.vote_of(member, row).covered[0]:
            closest, known = closest_point(member.tree, row[0]), point[member.columns]
            farther = np.abs(closest - row[0]) > np.abs(known - row[0])
            point[member.columns] = np.where(farther, closest, known)
    return point


def _departure(model: Model, row: Table, column: int, own: float, familiar: float) -> Departure:
    encoder, role = model.encoder, model.encoder.roles[column]
    feature, wording = int(encoder.sources[column]), ViewWording.of(model, np.arange(encoder.width))
    name, cell = encoder.names[feature], row.cell(0, feature)
    if cell is None:
        return Departure(name, None, None, f"{name} is missing, which is not usual there")
    if role == Role.MISSING or encoder.schema.features[feature].kind == CATEGORY:
        why = "is usually missing there" if role == Role.MISSING else f"= {cell} is not usual there"
        return Departure(name, cell, None, f"{name} {why}")
    if role == Role.NUMBER:
        nearest = wording.position(column, familiar)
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
