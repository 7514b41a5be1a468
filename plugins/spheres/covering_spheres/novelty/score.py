"""From the measures of a row to its novelty."""

from functools import cached_property
from typing import Self

import attrs
import numpy as np

from covering_core import Array, Design, Floats, Ints, kernel, require, within
from covering_spheres import tuning
from covering_spheres.novelty.envelope import Envelope, beyond_one
from covering_spheres.novelty.reference import Measures, OwnBalls, Reference
from covering_spheres.units import Units

_KNOT_SHARES = 1 - 0.01 ** np.linspace(0, 1, 24)
_TILE_ROWS = 512
_NOTABLE_GAP = 0.25
"""An explanation leaves out columns that differ by less than this share of the largest gap."""


@attrs.frozen(eq=False, kw_only=True)
class Scale:
    """Turns a measure into a surprise: minus the log of the share of new rows that reach it."""

    knots: Floats  # (knots,)
    surprises: Floats  # (knots,)
    spread: float
    """How far the rows past the last knot go, on average."""
    tail_weight: float = tuning.TAIL_WEIGHT

    @classmethod
    def of(cls, values: Floats, tail_rows: int) -> Self:
        ordered = np.sort(values)
        last = max(len(ordered) - tail_rows, len(ordered) // 2)
        knots = np.unique(ordered[np.minimum((_KNOT_SHARES * len(ordered)).astype(np.intp), last)])
        n_reaching = len(ordered) - np.searchsorted(ordered, knots)
        spread = max(
            ordered[-n_reaching[-1] :].mean() - knots[-1],
            np.ptp(knots) / 10,
            tuning.LEAST_SPREAD / len(values),
        )
        return cls(
            knots=knots, surprises=np.log((len(ordered) + 1) / n_reaching), spread=float(spread)
        )

    def surprise(self, values: Floats) -> Floats:
        """Past the last knot it rises ever more slowly, since the tail may be heavy."""
        surprises = np.empty(len(values))
        _surprises(values, *self._segments, self.spread, self.tail_weight, surprises)
        return surprises

    @cached_property
    def _segments(self) -> tuple[Floats, Floats, Floats]:
        slopes = np.diff(self.surprises) / np.maximum(np.diff(self.knots), 1e-300)
        return self.knots, self.surprises, np.append(slopes, 0.0)

    def validate(self) -> None:
        require(self.knots.shape == self.surprises.shape == (self.knots.size or 1,), "knots")
        require(within(self.knots, -1e20, 1e20) and within(self.surprises, 0, 100), "surprises")
        require(1e-9 < self.spread < np.inf and 0.01 < self.tail_weight < 100, "a tail")


@attrs.frozen(eq=False, kw_only=True)
class Scales:
    """A scale for each measure, and for the doubt of the vote."""

    distance: Scale
    rarity: Scale
    discord: Scale
    doubt: Scale
    text: Scale | None
    doubt_share: float = tuning.DOUBT_SHARE
    most_doubt: float = tuning.MOST_DOUBT
    rarity_handicap: float = tuning.RARITY_HANDICAP
    discord_handicap: float = tuning.DISCORD_HANDICAP

    @classmethod
    def of(cls, measures: Measures, confidence: Floats, least_doubt: float, design: Design) -> Self:
        tail = round(tuning.LEAST_TAIL_ROWS * len(design) / design.effective_rows())
        doubts = np.clip(1.0 - confidence, least_doubt, tuning.MOST_DOUBT, dtype=np.float64)
        return cls(
            distance=Scale.of(measures.distance, tail),
            rarity=Scale.of(measures.rarity, tail),
            discord=Scale.of(measures.discord, tail),
            doubt=Scale.of(doubts, tail),
            text=Scale.of(measures.text, tail) if measures.text.any() else None,
        )

    def score(self, measures: Measures, confidence: Floats) -> Floats:
        doubt = np.minimum(1 - confidence, self.most_doubt, dtype=np.float64)
        return self.joined(
            self.distance.surprise(measures.distance),
            self.rarity.surprise(measures.rarity),
            self.discord.surprise(measures.discord),
            self.doubt.surprise(doubt),
            self.text.surprise(measures.text) if self.text else None,
        )

    def joined(
        self,
        distance: Floats,
        rarity: Floats,
        discord: Floats,
        doubt: Floats,
        text: Floats | None = None,
    ) -> Floats:
        """Of surprises. A blend orders the usual rows; a rare cell or a discord can speak alone."""
        blend = distance + self.doubt_share * (doubt - distance)
        if text is not None:
            blend = np.maximum(blend, text)
        return np.maximum(
            blend, np.maximum(rarity - self.rarity_handicap, discord - self.discord_handicap)
        )

    def validate(self) -> None:
        for scale in self.distance, self.rarity, self.discord, self.doubt, self.text or self.doubt:
            scale.validate()
        require(0 <= self.doubt_share <= 1 and 0 <= self.most_doubt <= 1, "shares of doubt")
        handicaps = self.rarity_handicap, self.discord_handicap
        require(within(np.array(handicaps), 0, 100), "handicaps")


@attrs.frozen(eq=False, kw_only=True)
class Novelty:
    """A row's score over the threshold that the promised share of new rows stays within."""

    columns: Ints | None = None
    """(columns,) The encoded ones that it measures, unless that is all."""
    units: Units
    reference: Reference
    scales: Scales
    thresholds: Floats
    """(classes,) A rare class's is higher, or all its rows would be strange."""
    envelope: Envelope

    def of_rows(
        self, X: Floats, probabilities: Floats, own_balls: OwnBalls = (None, None)
    ) -> Floats:
        Z = self.units.convert(X if self.columns is None else X.take(self.columns, axis=1))
        measures = self.reference.measure(Z, own_balls)
        voted = probabilities.argmax(axis=1)
        scores = self.scales.score(measures, probabilities[np.arange(len(X)), voted])
        thresholds = thresholds_for(self.thresholds, measures, voted)
        return beyond_one(scores / thresholds, self.envelope.excess(Z))

    def closest(self, x: Floats) -> Floats:
        """The row with its rare cells made usual; or else moved, where that is far, to a centre."""
        own, point = slice(None) if self.columns is None else self.columns, x.copy()
        (z,), reference = self.units.convert(x[own][None]), self.reference
        rarity = self.scales.rarity.surprise(reference.marginals.measure(z[None])[1])
        familiar = reference.marginals.usual(z)
        if rarity[0] - self.scales.rarity_handicap < self.thresholds.min() or (familiar == z).all():
            familiar = reference.nearest_centre(familiar)
        if scale := self.scales.text:
            texts = np.array(reference.texts, np.intp)
            strange = texts[scale.surprise(z[texts].astype(float)) >= self.thresholds.min()]
            familiar = (
                np.where(np.isin(np.arange(len(z)), strange), 0, z) if strange.size else familiar
            )
        gaps = np.abs(familiar - z)
        far = gaps > gaps.max() * _NOTABLE_GAP
        point[own] = np.where(far, self.units.offset + familiar * self.units.scale, x[own])
        return point

    def validate(self, n_columns: int, n_classes: int) -> None:
        if self.columns is not None:
            require(self.columns.ndim == 1 and within(self.columns, 0, n_columns), "known columns")
            n_columns = len(self.columns)
        self.units.validate(n_columns)
        self.reference.validate(n_columns, n_classes)
        self.envelope.validate(n_columns)
        self.scales.validate()
        require(
            self.thresholds.shape == (n_classes,) and within(self.thresholds, 1e-9, np.inf),
            "thresholds",
        )


def thresholds_for(thresholds: Floats, measures: Measures, voted: Array) -> Floats:
    """The higher of the thresholds of the nearest ball's class and of the class voted for."""
    return np.maximum(thresholds.take(measures.labels), thresholds.take(voted))


@kernel()
def _surprises(
    values: Floats,
    knots: Floats,
    heights: Floats,
    slopes: Floats,
    spread: float,
    weight: float,
    out: Floats,
) -> None:
    """Knots are counted for all rows at once, since a search would be mispredicted."""
    for first in range(0, len(values), _TILE_ROWS):
        own, found = values[first : first + _TILE_ROWS], out[first : first + _TILE_ROWS]
        for at in range(len(own)):
            found[at] = 0
        for knot in knots[1:]:
            for at in range(len(own)):
                found[at] += own[at] >= knot
        for at in range(len(own)):
            segment = np.uint64(np.int64(found[at]))
            found[at] = heights[segment] + slopes[segment] * max(own[at] - knots[segment], 0.0)
            if own[at] > knots[-1]:
                found[at] += weight * np.log1p((own[at] - knots[-1]) / (spread * weight))
