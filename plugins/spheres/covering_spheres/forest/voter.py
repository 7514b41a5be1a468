"""The fitted ``sphere-forest`` cover."""

from typing import Any

import attrs
import numpy as np

from covering_core import Array, ClassCounts, ExportError, Floats, Shape, Vote, Voter, require
from covering_spheres import migrations
from covering_spheres.calibration import Calibration, calibrate
from covering_spheres.forest.bagged import BaggedTrees
from covering_spheres.forest.predictor import sum_votes
from covering_spheres.forest.remembered import RememberedRows
from covering_spheres.forest.tracing import trace_forest
from covering_spheres.novelty.score import Novelty
from covering_spheres.novelty.tracing import trace_novelty


@attrs.frozen(eq=False, kw_only=True)
class Forest(Voter):
    """Trees whose leaves fill all space, so that a row is covered not by being in a leaf, but by
    being like the training rows."""

    state_version = 3

    trees: BaggedTrees
    calibration: Calibration | None
    strangeness: Novelty | None
    remembered: RememberedRows | None = None
    n_conflicts: int

    def vote(self, X: Floats) -> Vote:
        if self.remembered and not self.strangeness:
            return self.remembered.vote(self.trees, X)
        assert self.strangeness
        probabilities = self.guess(X)
        novelty = self.strangeness.of_rows(X, probabilities)
        return Vote(weights=probabilities, covered=novelty <= 1, novelty=novelty)

    def guess(self, X: Floats) -> Floats:
        if self.remembered:
            return self.remembered.vote(self.trees, X).weights
        return calibrate(self.trees.probabilities(X), self.calibration)

    def trace_vote(self, X: Floats) -> Vote:
        if self.remembered or not self.strangeness:
            raise ExportError("this forest is from an older file, and holds rows; fit it anew")
        probabilities = calibrate(trace_forest(self.trees, X), self.calibration)
        novelty = trace_novelty(self.strangeness, X, probabilities)
        return Vote(weights=probabilities, covered=novelty <= 1, novelty=novelty)

    def classify(self, X: Floats) -> Array:
        if self.calibration or self.remembered:  # which can change the order of the classes
            return super().classify(X)
        shares, _ = sum_votes(self.trees.predictor, self.trees.units.convert(X), stop_early=True)
        return np.asarray(shares.argmax(axis=1))

    @property
    def counts(self) -> ClassCounts:
        return self.trees.counts

    def labels(self) -> Array:
        return self.counts.majority

    def parents(self) -> Array:
        return self.trees.parents

    def shapes(self, regions: Array) -> list[Shape]:
        return [self.trees.shape(region) for region in regions.tolist()]

    def closest(self, x: Floats) -> Floats:
        if self.remembered and not self.strangeness:
            return self.remembered.closest(self.trees, x)
        assert self.strangeness
        return self.strangeness.closest(x)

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
        for part in self.trees, self.calibration, self.remembered, self.strangeness:
            if part is not None:
                part.validate(n_columns, n_classes)
        total = self.trees.tree_weights.sum() + (self.remembered.weight if self.remembered else 0)
        require(abs(total - 1) < 1e-6, "weights that sum to 1")
        require(self.strangeness or (self.remembered and self.remembered.envelope), "a novelty")
