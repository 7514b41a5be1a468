"""What puts an uncovered row outside."""

import re
from typing import Any

import attrs
import numpy as np

from covering_core.data.schema import CATEGORY
from covering_core.data.table import Table
from covering_core.encoding.table_encoder import TableEncoder
from covering_core.explaining.wording import ViewWording, cell_text
from covering_core.explaining.words import quoted
from covering_core.interfaces.capabilities import HasClosest, HasWords
from covering_core.interfaces.tree import CoverTree, lineage_of
from covering_core.interfaces.voter import Voter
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
        encoding = encoder.features[feature].encoding
        if cell is not None and isinstance(encoding, HasWords):
            words = [*dict.fromkeys(*encoding.words([cell]))]
            new = [
                word for word, n in zip(words, encoding.holders_of(words)[0], strict=True) if not n
            ]
            named = f", which hardly ever had {quoted(new[:5])}" if new else ""
            return Departure(name, cell, None, f"{name} is unlike training's{named}")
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


def _unknown(encoder: TableEncoder, table: Table) -> Bools:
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
            closest, known = _closest(member.tree, rows[at]), points[at, member.columns]
            farther = np.abs(closest - rows[at]) > np.abs(known - rows[at])
            points[at, member.columns] = np.where(farther, closest, known)
    return points


def _closest(voter: Voter, x: Floats) -> Floats:
    """The familiar point against which an uncovered row is measured; the row if none is known."""
    if isinstance(voter, HasClosest):
        return voter.closest(x)
    if isinstance(voter, CoverTree):
        lineage = lineage_of(voter.parents(), int(voter.nearest(x[None]).regions[0]))
        for shape in voter.shapes(np.array(lineage)):
            if not shape.contains(x[None])[0]:
                return shape.closest(x)
    return x


def _departure(model: Model, cell: Any, column: int, own: float, familiar: float) -> Departure:
    encoder, wording = model.encoder, ViewWording(model.encoder, np.arange(model.encoder.width))
    feature, output = int(encoder.sources[column]), encoder.outputs[column].name
    name, nearest = encoder.names[feature], None
    there = "in rows like this one"
    mark = f"the nearest that is usual {there}"
    if model.committee.lone_tree:
        there, mark = "there", "the edge of the nearest region"
    if cell is None:
        note = f"is missing, which is not usual {there}"
    elif column not in encoder.columns_of(feature):
        note = "is usually missing there"
    elif encoder.schema.features[feature].kind == CATEGORY:
        note = f"= {cell} is not usual {there}"
    elif output != name:
        part = re.sub(rf" \w+ {re.escape(name)}$", "", output)
        article = "an" if part.startswith((*"aeio", "hour")) else "a"
        note = f"= {cell_text(cell)} has {article} {part} that is not usual {there}"
    elif wording.is_time(column):
        date, gap = wording.position_text(column, familiar), abs(own - familiar)
        side = "after" if own > familiar else "before"
        note = f"{name} = {cell} is {wording.length_text(column, gap)} {side} {date}, {mark}"
        return Departure(name, cell, date, note)
    else:
        nearest = wording.position(column, familiar)
        usual = np.array([cell, encoder.low[feature], encoder.high[feature], encoder.fill[feature]])
        if not (usual % 1).any():  # the column is whole, but a mean or a border seldom is
            nearest = float(np.floor(nearest) if cell > nearest else np.ceil(nearest))
        side = "above" if cell > nearest else "below"
        note = (
            f"= {rounded(cell)} is {rounded(abs(cell - nearest))} {side} {rounded(nearest)}, {mark}"
        )
    return Departure(name, cell, nearest, f"{name} {note}")
