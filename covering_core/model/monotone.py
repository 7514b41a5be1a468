"""Monotone columns: which fits can promise them, and how they are told to covers and to users."""

import numpy as np

from covering_core.data.schema import Schema
from covering_core.encoding.table_encoder import TableEncoder
from covering_core.interfaces.encoder import Identity
from covering_core.parts.recipe import Recipe
from covering_core.support.arrays import Array, Ints
from covering_core.support.errors import OptionError
from covering_core.support.messages import listing


def require_monotone(recipe: Recipe, schema: Schema, n_classes: int) -> None:
    """Refuse a fit that could break the direction of a column."""
    if not schema.directions:
        return
    refusals = {
        f"there must be two classes, not {n_classes:,}": n_classes != 2,
        f"the cover {recipe.cover.name!r} cannot promise that": not recipe.cover.takes_monotone,
        "a splitter's views come and go from the vote as a row moves": recipe.splitter,
        f"the strategy {recipe.rejection.name!r} may answer with probabilities of its own": (
            not recipe.rejection.keeps_vote
        ),
    }
    if why := next((why for why, applies in refusals.items() if applies), None):
        raise OptionError(f"{listing(map(repr, schema.directions), 5)} cannot be monotone: {why}")


def encoded_directions(encoder: TableEncoder) -> Ints:
    """Each encoded column's direction. The flag of a gap has none."""
    directions = np.zeros(encoder.width, np.int32)
    for at, column in enumerate(encoder.schema.features):
        if column.direction and type(encoder.features[at].encoding) is not Identity:
            raise OptionError(f"{column.name!r} can be monotone only with the encoder 'number'")
        directions[encoder.starts[at]] = column.direction
    return directions


def monotone_note(schema: Schema, classes: Array) -> str:
    """The promise in words, with the class that it is about; empty if there is none."""
    return " ".join(
        f"The probability of {classes[1]} never {moves} with more {listing(names)}."
        for sign, moves in ((1, "falls"), (-1, "rises"))
        if (names := [name for name, own in schema.directions.items() if own == sign])
    )
