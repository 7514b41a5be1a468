"""The fitted ``sphere-forest`` cover."""

from typing import Any

import attrs
import numpy as np

from covering_core import Array, ClassCounts, Floats, Ints, Shape, Vote, Voter, require
from covering_spheres import migrations
from covering_spheres.calibration import Calibration, calibrate
from covering_spheres.forest.bagged import BaggedTrees
from covering_spheres.forest.balls import SHARP
from covering_spheres.forest.blending import temper
from covering_spheres.forest.predictor import sum_votes
from covering_spheres.neighbours import NeighbourIndex
from covering_spheres.novelty.envelope import Envelope, beyond_one
from covering_spheres.novelty.score import Novelty

_ABOVE_ANY_SUPPORT = 2**31


@attrs.frozen(eq=False, kw_only=True)
class NeighbourNovelty:
    """The novelty of a forest from a file of format 1: the distance to the nearest training row,
    stretched where the vote is split, over a threshold."""

    envelope: Envelope
    threshold: float


@attrs.frozen(eq=False, kw_only=True)
class Forest(Voter):
    """Trees whose leaves fill all space, so that a row is covered not by being in a leaf, but by
    being like the training rows."""

    state_version = 3

    trees: BaggedTrees
    calibration: Calibration | None
    strangeness: Novelty | None
    neighbours: NeighbourIndex | None = None
    """Training rows, which only files of formats 1 and 2 have."""
    neighbour_weight: float = 0.0
    """The weight of the nearest one's class. With the trees' weights it sums to 1."""
    neighbour_novelty: NeighbourNovelty | None = None
    n_conflicts: int

    def vote(self, X: Floats) -> Vote:
        if self.strangeness is not None:
            probabilities = self.guess(X)
            novelty = self.strangeness.of_rows(X, probabilities)
        else:
            assert self.neighbours is not None and self.neighbour_novelty is not None  # noqa: PT018
            Z, (envelope, threshold) = (
                self.trees.units.convert(X),
                attrs.astuple(self.neighbour_novelty, recurse=False),
            )
            distances, labels, _ = self.neighbours.search(Z)
            shares = self._shares(Z, neighbour_labels=labels)
            scores = distances / np.sqrt(shares.max(axis=1), dtype=np.float64)
            novelty = beyond_one(scores / threshold, envelope.excess(Z))
            probabilities = temper(shares, self.trees.power, self.trees.floor)
        return Vote(weights=probabilities, covered=novelty <= 1, novelty=novelty)

    def guess(self, X: Floats) -> Floats:
        shares = self._shares(self.trees.units.convert(X))
        return calibrate(temper(shares, self.trees.power, self.trees.floor), self.calibration)

    def classify(self, X: Floats) -> Array:
        if self.calibration:  # which can change the order of the classes
            return np.asarray(self.guess(X).argmax(axis=1))
        return np.asarray(self._shares(self.trees.units.convert(X), stop_early=True).argmax(axis=1))

    def _shares(
        self, Z: Array, *, stop_early: bool = False, neighbour_labels: Ints | None = None
    ) -> Array:
        shares, unsettled = sum_votes(self.trees.predictor, Z, stop_early=stop_early)
        if self.neighbours is not None and self.neighbour_weight and unsettled.size:
            if neighbour_labels is None:
                neighbour_labels = self.neighbours.search(Z[unsettled]).labels
            shares[unsettled, neighbour_labels] += np.float32(self.neighbour_weight)
        return shares

    @property
    def counts(self) -> ClassCounts:
        return self.trees.counts

    def representatives(self, X: Floats) -> Array:
        """Of each row's own leaves, the best-supported one that agrees with the vote.

        A sharp tree's leaf comes first, because it reads as plain thresholds.
        """
        leaves = self.trees.leaves(X)
        agrees = self.labels()[leaves] == self.guess(X).argmax(axis=1)[:, None]
        merit = self.counts.support[leaves] + (self.trees.max_terms == SHARP) * _ABOVE_ANY_SUPPORT
        return np.asarray(leaves[np.arange(len(X)), (merit * agrees).argmax(axis=1)])

    def readable_regions(self) -> Array:
        """The leaves of the sharp trees, or of the broad ones if there are no others."""
        is_narrowest = np.repeat(
            self.trees.max_terms == self.trees.max_terms.min(), np.diff(self.trees.node_starts)
        )
        return np.flatnonzero(is_narrowest & (self.trees.n_terms == 0))

    def labels(self) -> Array:
        return self.counts.majority

    def parents(self) -> Array:
        return self.trees.parents

    def shapes(self, regions: Array) -> list[Shape]:
        return [self.trees.shape(region) for region in regions.tolist()]

    def closest(self, x: Floats) -> Floats:
        """For format 1, the nearest row. A wild value would choose it alone, so it is ignored."""
        if self.strangeness is not None:
            return self.strangeness.closest(x)
        assert self.neighbours is not None and self.neighbour_novelty is not None  # noqa: PT018
        units, envelope = self.trees.units, self.neighbour_novelty.envelope
        Z = units.convert(x[None])
        tame = Z * ((envelope.low <= Z) & (envelope.high >= Z))
        (row,) = self.neighbours.rows[self.neighbours.search(tame).rows]
        return np.where(row == Z[0], x, units.offset + row * units.scale)

    def importances(self, n_columns: int) -> Floats:
        return self.trees.gains

    def conflicts(self) -> int:
        return self.n_conflicts

    @classmethod
    def migrate(cls, fields: dict[str, Any], version: int) -> dict[str, Any]:
        if version not in (1, 2):
            return super().migrate(fields, version)
        return migrations.from_forest_2(
            migrations.from_forest_1(fields) if version == 1 else fields
        )

    def validate(self, n_columns: int, n_classes: int) -> None:
        for part in self.trees, self.calibration, self.neighbours, self.strangeness:
            if part is not None:
                part.validate(n_columns, n_classes)
        total = self.trees.tree_weights.sum() + self.neighbour_weight
        require(self.neighbour_weight >= 0 and abs(total - 1) < 1e-6, "weights that sum to 1")
        require(self.neighbours or not self.neighbour_weight, "neighbours to weigh")
        require((self.strangeness is None) != (self.neighbour_novelty is None), "one novelty")
        if self.neighbour_novelty is not None:
            self.neighbour_novelty.envelope.validate(n_columns)
            require(
                self.neighbours and 1e-9 < self.neighbour_novelty.threshold < np.inf, "a threshold"
            )
