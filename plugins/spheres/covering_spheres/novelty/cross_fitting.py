"""Measuring training rows as if they were new: each by a reference that was built without it."""

from typing import NamedTuple

import numpy as np

from covering_core import Array, Bools, Context, Floats, Ints, Role, TrainingData, first_copies
from covering_spheres import tuning
from covering_spheres.neighbours import rows_to_index
from covering_spheres.novelty.envelope import Ranges
from covering_spheres.novelty.reference import Measures, Reference, Relevance
from covering_spheres.units import Units


class Built(NamedTuple):
    """All that novelty learns from the rows themselves."""

    units: Units
    reference: Reference
    ranges: Ranges
    chosen: Array
    """The training rows that it has balls around."""
    own_balls: tuple[Ints, Ints]
    ignored: Bools
    """The columns that had no scale to measure by."""

    def balls_of(self, rows: Array, n_rows: int) -> tuple[Ints, Ints]:
        """The balls that these training rows are in, or -1. Without them, a row is as if new."""
        balls = np.full((2, n_rows), -1, np.int32)
        balls[:, self.chosen] = self.own_balls
        return balls[0, rows], balls[1, rows]


class Measured(NamedTuple):
    """Some held-out rows."""

    places: Array
    """Among the rows that were offered."""
    measures: Measures
    reach: Floats
    varies: Bools
    """With ``reach``, as ``Ranges.measure`` gives them."""


def cross_fit(data: TrainingData, rows: Array, context: Context) -> tuple[Built, Measured]:
    """The final reference, and enough of these rows as measured without them and their blocks."""
    everyone, blocks = np.arange(len(data.X)), data.design.row_blocks
    found: list[tuple[Array, ...]] = []
    for own in _folds(data, rows, context.rng):
        kept = np.flatnonzero(~data.design.sharing_blocks(rows[own]))
        built = _build(data, kept if kept.size else everyone, False, context)
        own = context.rng.permutation(own)[: tuning.MAX_NOVELTY_ROWS]
        Z = built.units.convert(data.X[rows[own]])
        parts = context.map(built.reference.measure, np.array_split(Z, context.threads))
        found.append(
            (own, *map(np.concatenate, zip(*parts, strict=True)), *built.ranges.measure(Z))
        )
        measured = rows[np.concatenate([each[0] for each in found])]
        n_blocks = len(set(blocks[measured].tolist()))
        if len(measured) >= tuning.NOVELTY_ROWS and n_blocks >= tuning.NOVELTY_BLOCKS:
            break
    if len(everyone) < tuning.REBUILD_ROWS:
        # A column that the folds could not measure would make new rows stranger than theirs were.
        built = _build(data, everyone, built.ignored, context)
    places, *measures, reach, varies = map(np.concatenate, zip(*found, strict=True))
    return built, Measured(places, Measures(*measures), reach, varies)


def _folds(data: TrainingData, rows: Array, rng: np.random.Generator) -> list[Array]:
    """The places among ``rows`` of each fold, whose blocks are a small part of the table."""
    share = data.design.sharing_blocks(rows).mean()
    folds = data.design.take(rows).folds(int(np.ceil(tuning.NOVELTY_FOLDS * share)), rng)
    return [np.flatnonzero(folds == fold) for fold in range(folds.max() + 1)]


def _build(data: TrainingData, kept: Array, ignored: Bools | bool, context: Context) -> Built:
    affordable = tuning.BALL_ROWS * tuning.REFERENCE_CELLS // data.X.shape[1]
    most, design = int(np.clip(affordable, *tuning.REFERENCE_ROWS)), data.design
    drawn = context.rng.choice(kept, min(len(kept), 10 * most), replace=False)
    drawn = drawn[:most] if data.weights is None else drawn[design.take(drawn).sample(most)]
    chosen = rows_to_index(kept, data.y, most, context)
    units = Units.of(data.X[drawn[: tuning.UNIT_SAMPLE_ROWS]])
    plain, Z = units.convert(data.X[drawn]), units.convert(data.X[chosen])
    is_constant = (Z[0] == Z).all(axis=0)
    for at in np.flatnonzero(is_constant):
        is_constant[at] = not np.ptp(data.X[kept, at])
    # New texts and gaps are the core's to judge.
    relevance, is_looked_up = Relevance.of(data), data.is_looked_up
    is_fixed = is_constant & ~np.isin(data.roles, (Role.INDICATOR, Role.MISSING)) & ~is_looked_up
    ranges, ignored = Ranges.of(Z, relevance.tails, is_fixed), is_constant | ignored
    relevance = relevance._replace(
        in_distances=relevance.in_distances & ~ignored, tails=relevance.tails & ~ignored[:, None]
    )
    distinct = first_copies(Z if is_looked_up.all() else Z * ~is_looked_up + 0) == np.arange(len(Z))
    reference, own_balls = Reference.of(
        plain, Z[distinct], design.take(chosen[distinct]), relevance, context
    )
    return Built(units, reference, ranges, chosen[distinct], own_balls, ignored)
