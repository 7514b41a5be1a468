"""From the measures of a row to its novelty."""

from typing import Self

import attrs
import numpy as np

from covering_core import Array, Floats, require, within
from covering_spheres import tuning
from covering_spheres.novelty.envelope import Envelope, beyond_one
from covering_spheres.novelty.reference import Measures, OwnBalls, Reference
from covering_spheres.units import Units

_KNOT_SHARES = 1 - 0.01 ** np.linspace(0, 1, 24)


@attrs.frozen(eq=False, kw_only=True)
class Scale:
    """Turns a measure into a surprise: minus the log of the share of new rows that reach it."""

    knots: Floats
    surprises: Floats
    spread: float
    """How far the rows past the last knot go, on average."""

    @classmethod
    def of(cls, values: Floats) -> Self:
        ordered = np.sort(values)
        knots = np.unique(ordered[(_KNOT_SHARES * len(ordered)).astype(np.intp)])
        n_reaching = len(ordered) - np.searchsorted(ordered, knots)
        spread = max(ordered[-n_reaching[-1] :].mean() - knots[-1], np.ptp(knots) / 10, 1e-3)
        return cls(
            knots=knots, surprises=np.log((len(ordered) + 1) / n_reaching), spread=float(spread)
        )

    def surprise(self, values: Floats) -> Floats:
        """Past the last knot it rises ever more slowly, since the tail may be heavy."""
        beyond = np.maximum(values - self.knots[-1], 0) / (self.spread * tuning.TAIL_WEIGHT)
        within_knots = np.interp(values, self.knots, self.surprises)
        return np.asarray(within_knots + tuning.TAIL_WEIGHT * np.log1p(beyond))

    def validate(self) -> None:
        require(self.knots.shape == self.surprises.shape == (self.knots.size or 1,), "knots")
        require(within(self.knots, -1e20, 1e20) and within(self.surprises, 0, 100), "surprises")
        require(1e-9 < self.spread < np.inf, "a spread")


@attrs.frozen(eq=False, kw_only=True)
class Scales:
    """A scale for each measure, and for the doubt of the vote."""

    distance: Scale
    rarity: Scale
    discord: Scale
    doubt: Scale

    @classmethod
    def of(cls, measures: Measures, confidence: Floats, least_doubt: float) -> Self:
        return cls(
            distance=Scale.of(measures.distance),
            rarity=Scale.of(measures.rarity),
            discord=Scale.of(measures.discord),
            doubt=Scale.of(np.maximum(_doubt(confidence), least_doubt)),
        )

    def score(self, measures: Measures, confidence: Floats) -> Floats:
        """A blend orders the usual rows, and a rare cell or a discord can speak up alone."""
        discord = self.discord.surprise(measures.discord)
        distance = self.distance.surprise(measures.distance)
        blend = distance + tuning.DOUBT_SHARE * (self.doubt.surprise(_doubt(confidence)) - distance)
        rarity = self.rarity.surprise(measures.rarity)
        return np.maximum(
            blend, np.maximum(rarity - tuning.RARITY_HANDICAP, discord - tuning.DISCORD_HANDICAP)
        )


@attrs.frozen(eq=False, kw_only=True)
class Novelty:
    """A row's score over the threshold that the promised share of new rows stays within."""

    units: Units
    reference: Reference
    scales: Scales
    thresholds: Floats
    """By class. A rare class's is higher, or all its rows would be strange."""
    envelope: Envelope

    def of_rows(
        self, X: Floats, probabilities: Floats, own_balls: OwnBalls = (None, None)
    ) -> Floats:
        Z = self.units.convert(X)
        measures = self.reference.measure(Z, own_balls)
        scores = self.scales.score(measures, probabilities.max(axis=1))
        thresholds = thresholds_for(self.thresholds, measures, probabilities.argmax(axis=1))
        return beyond_one(scores / thresholds, self.envelope.excess(Z))

    def closest(self, x: Floats) -> Floats:
        """The row with its rare cells made usual; or else moved, where that is far, to a centre."""
        (z,), reference = self.units.convert(x[None]), self.reference
        rarity = self.scales.rarity.surprise(reference.marginals.measure(z[None])[1])
        familiar = reference.marginals.usual(z)
        if rarity[0] - tuning.RARITY_HANDICAP < self.thresholds.min() or (familiar == z).all():
            familiar = reference.nearest_centre(familiar)
        gaps = np.abs(familiar - z)
        far = gaps > gaps.max() * tuning.NOTABLE_GAP
        return np.where(far, self.units.offset + familiar * self.units.scale, x)

    def validate(self, n_columns: int, n_classes: int) -> None:
        self.units.validate(n_columns)
        self.reference.validate(n_columns, n_classes)
        self.envelope.validate(n_columns)
        for scale in attrs.astuple(self.scales, recurse=False):
            scale.validate()
        require(
            self.thresholds.shape == (n_classes,) and within(self.thresholds, 1e-9, np.inf),
            "thresholds",
        )


def _doubt(confidence: Floats) -> Floats:
    return np.minimum(1 - confidence, tuning.MOST_DOUBT)


def thresholds_for(thresholds: Floats, measures: Measures, voted: Array) -> Floats:
    """The higher of the thresholds of the nearest ball's class and of the class voted for."""
    return np.maximum(thresholds[measures.labels], thresholds[voted])
