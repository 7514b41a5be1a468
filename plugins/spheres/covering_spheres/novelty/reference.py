"""A summary of some rows, and three measures of how far a row is from it.

One distance is blind to a single impossible cell, and to cells that are each usual but do not go
together. So there are three:

- the *distance* to the nearest ball, in the columns' own spans, which finds a new kind of row;
- the *rarity* of the row's rarest cell;
- the *discord*: that distance again, in whitened ranks, where a broken correlation is far.

A text is measured by its encoder.
"""

from typing import NamedTuple, Self

import attrs
import numpy as np

from covering_core import (
    Array,
    Context,
    Design,
    Floats,
    Ints,
    Role,
    TrainingData,
    kernel,
    require,
    within,
)
from covering_spheres import tuning
from covering_spheres.novelty.marginals import Marginals
from covering_spheres.novelty.prototypes import Prototypes
from covering_spheres.simd import LANES, broadcast, load, store, vectors_for

f32 = np.float32
OwnBalls = tuple[Ints, Ints] | tuple[None, None]


class Measures(NamedTuple):
    """One entry a row in each."""

    distance: Floats
    rarity: Floats
    discord: Floats
    text: Floats
    """The greatest strangeness that an encoder gives a cell; zero if none does."""
    labels: Ints
    """The class of the nearest ball."""


class Relevance(NamedTuple):
    """Which encoded columns can make a row strange."""

    in_distances: Array
    tails: Array
    texts: tuple[int, ...]

    @classmethod
    def of(cls, data: TrainingData) -> Self:
        """Time passes, so only an early date is strange; and of a frequency, only a low one."""
        is_text, roles = (data.roles == Role.STRANGENESS) & ~data.may_drift, data.roles
        steady, texts = ~data.may_drift & ~is_text, tuple(np.flatnonzero(is_text).tolist())
        low = steady & (roles != Role.CLASS_RATE)
        high = low & (roles != Role.TIME) & (roles != Role.FREQUENCY)
        return cls(steady & (roles != Role.TIME), np.stack([low, high], axis=1), texts)


@attrs.frozen(eq=False, kw_only=True)
class Reference:
    """What a model knows of its training rows' shape. It holds none of them."""

    marginals: Marginals
    in_distances: Array  # (columns,)
    balls: Prototypes
    whitener: Array
    """(columns, whitened columns) It has none of the latter if the table is too wide."""
    whitened_balls: Prototypes | None
    distance_limit: float
    texts: tuple[int, ...]
    """The columns in which an encoder says how strange a cell is."""

    @classmethod
    def of(
        cls, plain: Array, chosen: Array, design: Design, relevance: Relevance, context: Context
    ) -> tuple[Self, tuple[Ints, Ints]]:
        """Quantiles of the ``plain`` rows and balls around the ``chosen``; and each one's balls."""
        marginals, in_distances = (
            Marginals.of(plain, relevance.tails),
            relevance.in_distances.astype(f32),
        )
        whitener, limit = np.empty((len(in_distances), 0), f32), tuning.DISTANCE_LIMIT
        spaces = [soft_clipped(chosen, in_distances, limit)]
        if len(in_distances) <= tuning.MAX_WHITENED_COLUMNS:
            whitener = _whitener(
                marginals.measure(plain[: tuning.WHITENING_ROWS])[0] * in_distances
            )
            spaces.append(_product(marginals.measure(chosen)[0], whitener))
        built = [Prototypes.of(points, design, context) for points in spaces]
        reference = cls(
            marginals=marginals,
            in_distances=in_distances,
            balls=built[0][0],
            whitener=whitener,
            whitened_balls=built[1][0] if whitener.size else None,
            distance_limit=limit,
            texts=relevance.texts,
        )
        return reference, (built[0][1], built[-1][1])

    def measure(self, Z: Array, own_balls: OwnBalls = (None, None)) -> Measures:
        """A row that is in the reference is measured as new by passing over its ``own_balls``."""
        ranks, rarity = self.marginals.measure(Z)
        distance, labels = self.balls.distances(
            soft_clipped(Z, self.in_distances, self.distance_limit), own_balls[0]
        )
        discord = distance
        if self.whitened_balls is not None:
            discord = self.whitened_balls.distances(_product(ranks, self.whitener), own_balls[1])[0]
        text = Z[:, self.texts].max(axis=1).astype(float) if self.texts else np.zeros(len(Z))
        return Measures(distance, rarity, discord, text, labels)

    def nearest_centre(self, z: Array) -> Array:
        """The centre of the ball nearest to a row; the row's own value in an ignored column."""
        index = self.balls.centres
        (centre,) = index.rows[
            index.search(soft_clipped(z[None], self.in_distances, self.distance_limit)).rows
        ]
        slack = np.maximum(1 - (centre / self.distance_limit) ** 2, 1e-6)
        return np.where(self.in_distances, centre / np.sqrt(slack), z)

    def validate(self, n_columns: int, n_classes: int) -> None:
        self.marginals.validate(n_columns)
        self.balls.validate(n_columns, n_classes)
        require(
            self.in_distances.shape == (n_columns,) and within(self.in_distances, 0, 2), "columns"
        )
        require(self.whitener.dtype == self.in_distances.dtype == f32, "float32 weights")
        require(all(0 <= at < n_columns for at in self.texts), "known texts")
        require(1e-3 < self.distance_limit < 1e6, "a limit to distances")
        if self.whitened_balls is not None:
            require(self.whitener.shape == (n_columns, n_columns), "a square whitener")
            require(within(self.whitener, -1e6, 1e6), "a finite whitener")
            self.whitened_balls.validate(n_columns, n_classes)


def soft_clipped(Z: Array, in_distances: Array, limit: float) -> Array:
    """Softly clipped, since the rarest cell already speaks for one wild value."""
    clipped: Array = Z * in_distances / np.sqrt(1 + np.square(Z / f32(limit)))
    return clipped


def _whitener(ranks: Array) -> Array:
    """A matrix that leaves the ranks uncorrelated, but for a ridge; by Gram and Schmidt's method.

    BLAS would start threads of its own, and round a row differently in another batch.
    """
    centred = ranks - ranks.mean(axis=0)
    deviations = centred.std(axis=0)
    scales = (deviations > 0) / np.maximum(deviations, f32(tuning.MIN_RANK_DEVIATION))
    scores = centred * scales
    gram = _product(np.ascontiguousarray(scores.T), scores) / len(scores)
    gram, basis = (
        gram + tuning.WHITENING_RIDGE * np.eye(len(gram)),
        np.diag(scales.astype(np.float64)),
    )
    for at in range(len(gram)):
        shares = gram[at, at + 1 :] / gram[at, at]
        basis[:, at + 1 :] -= np.outer(basis[:, at], shares)
        gram[at + 1 :, at + 1 :] -= np.outer(gram[at + 1 :, at], shares)
    return np.asarray(basis / np.sqrt(np.diag(gram)), f32)


def _product(left: Array, right: Array) -> Array:
    padded = np.zeros((len(right), LANES * vectors_for(right.shape[1])), f32)
    padded[:, : right.shape[1]] = right
    product = np.empty((len(left), padded.shape[1]), f32)
    _multiply(left, padded, product)
    return np.ascontiguousarray(product[:, : right.shape[1]])


@kernel()
def _multiply(left: Array, right: Array, product: Array) -> None:
    width = right.shape[1]
    for row in range(len(left)):
        for first in range(0, width, LANES):
            total = broadcast(0)
            for inner in range(len(right)):
                total += load(right, inner * width + first) * left[row, inner]
            store(product, row * width + first, total)
