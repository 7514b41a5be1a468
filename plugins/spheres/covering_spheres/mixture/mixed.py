"""The fitted ``spheres`` cover."""

from functools import cached_property
from typing import Any, NamedTuple

import attrs
import numpy as np

from covering_core import Floats, Vote, Voter, require, within
from covering_spheres import migrations
from covering_spheres.boosting.ensemble import Ensemble
from covering_spheres.boosting.start import Start
from covering_spheres.boosting.tracing import trace_boosted
from covering_spheres.calibration import Calibration, calibrate
from covering_spheres.forest.bagged import BaggedTrees
from covering_spheres.forest.tracing import trace_forest
from covering_spheres.novelty.score import Novelty
from covering_spheres.novelty.tracing import trace_novelty


def mixed(boosted: Floats, bagged: Floats, forest_weight: float, floor: float) -> Floats:
    """The weighted geometric mean of two sets of probabilities."""
    product = (boosted + 1e-12) ** (1 - forest_weight) * (bagged + floor) ** forest_weight
    shares: Floats = product / product.sum(axis=1, keepdims=True)
    return shares


class Components(NamedTuple):
    """The parts that earned a weight, and the probabilities that they give together."""

    start: Start | None
    boosted: Ensemble | None
    forest: BaggedTrees | None
    forest_weight: float
    forest_floor: float
    calibration: Calibration | None

    def guess(self, X: Floats) -> Floats:
        shares = None
        if self.boosted:
            shares = self.boosted.probabilities(X, self.start)
        elif self.start:
            shares = self.start.probabilities(self.start.source(X))
        return self.joined(shares, self.forest.probabilities(X) if self.forest else None)

    def joined(self, shares: Floats | None, bagged: Floats | None) -> Floats:
        if bagged is not None:
            weight, floor = self.forest_weight, self.forest_floor
            shares = bagged if shares is None else mixed(shares, bagged, weight, floor)
        assert shares is not None
        return calibrate(shares, self.calibration)


@attrs.frozen(eq=False, kw_only=True)
class Mixture(Voter):
    """The fields of ``Components``, and which rows they cover."""

    state_version = 2

    start: Start | None
    boosted: Ensemble | None
    forest: BaggedTrees | None
    forest_weight: float
    forest_floor: float
    calibration: Calibration | None
    strangeness: Novelty
    gains: Floats  # (columns,)
    n_conflicts: int

    def vote(self, X: Floats) -> Vote:
        probabilities = self.guess(X)
        novelty = self.strangeness.of_rows(X, probabilities)
        return Vote(weights=probabilities, covered=novelty <= 1, novelty=novelty)

    def guess(self, X: Floats) -> Floats:
        return self._components.guess(X)

    def trace_vote(self, X: Floats) -> Vote:
        probabilities = self._components.joined(
            trace_boosted(self.boosted, self.start, X) if self.boosted or self.start else None,
            trace_forest(self.forest, X) if self.forest else None,
        )
        novelty = trace_novelty(self.strangeness, X, probabilities)
        return Vote(weights=probabilities, covered=novelty <= 1, novelty=novelty)

    @cached_property
    def _components(self) -> Components:
        return Components._make(getattr(self, name) for name in Components._fields)

    def closest(self, x: Floats) -> Floats:
        return self.strangeness.closest(x)

    def importances(self, n_columns: int) -> Floats:
        return self.gains

    def conflicts(self) -> int:
        return self.n_conflicts

    @classmethod
    def migrate(cls, fields: dict[str, Any], version: int) -> dict[str, Any]:
        return (
            migrations.from_mixture_1(fields) if version == 1 else super().migrate(fields, version)
        )

    def validate(self, n_columns: int, n_classes: int) -> None:
        require(
            (self.start or self.boosted or self.forest) and 0 <= self.forest_weight <= 1,
            "a part with a weight",
        )
        require(0 <= self.forest_floor < 1, "a floor")
        for part in self.start, self.boosted, self.forest, self.calibration, self.strangeness:
            if part is not None:
                part.validate(n_columns, n_classes)
        require(
            self.gains.shape == (n_columns,) and within(self.gains, 0, np.inf),
            "gains of zero or more",
        )
