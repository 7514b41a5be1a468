"""The fitted ``spheres`` cover."""

import attrs
import numpy as np

from covering_core import Floats, Vote, Voter, require, within
from covering_spheres import tuning
from covering_spheres.boosting.ensemble import Ensemble
from covering_spheres.forest.bagged import BaggedTrees
from covering_spheres.novelty.score import Novelty


def mixed(boosted: Floats, bagged: Floats, forest_weight: float) -> Floats:
    """The weighted geometric mean of two sets of probabilities."""
    product = (boosted + 1e-12) ** (1 - forest_weight) * (
        bagged + tuning.FOREST_FLOOR
    ) ** forest_weight
    return np.asarray(product / product.sum(axis=1, keepdims=True))


@attrs.frozen(eq=False, kw_only=True)
class Mixture(Voter):
    """The parts that earned a weight."""

    boosted: Ensemble | None
    forest: BaggedTrees | None
    forest_weight: float
    strangeness: Novelty
    gains: Floats
    n_conflicts: int

    def vote(self, X: Floats) -> Vote:
        probabilities = self.guess(X)
        novelty = self.strangeness.of_rows(X, probabilities)
        return Vote(weights=probabilities, covered=novelty <= 1, novelty=novelty)

    def guess(self, X: Floats) -> Floats:
        found = [part.probabilities(X) for part in (self.boosted, self.forest) if part is not None]
        return found[0] if len(found) == 1 else mixed(found[0], found[1], self.forest_weight)

    def closest(self, x: Floats) -> Floats:
        return self.strangeness.closest(x)

    def importances(self, n_columns: int) -> Floats:
        return self.gains

    def conflicts(self) -> int:
        return self.n_conflicts

    def validate(self, n_columns: int, n_classes: int) -> None:
        require(
            (self.boosted or self.forest) and 0 <= self.forest_weight <= 1, "a part with a weight"
        )
        for part in self.boosted, self.forest, self.strangeness:
            if part is not None:
                part.validate(n_columns, n_classes)
        require(
            self.gains.shape == (n_columns,) and within(self.gains, 0, np.inf),
            "gains of zero or more",
        )
