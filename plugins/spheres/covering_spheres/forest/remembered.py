"""What only forests from files of formats 1 and 2 have, and no migration can replace: rows."""

import attrs
import numpy as np

from covering_core import Array, Floats, Vote, require
from covering_spheres.forest.bagged import BaggedTrees
from covering_spheres.forest.blending import temper
from covering_spheres.forest.predictor import sum_votes
from covering_spheres.neighbours import NeighbourIndex
from covering_spheres.novelty.envelope import Envelope, beyond_one


@attrs.frozen(eq=False, kw_only=True)
class RememberedRows:
    """Training rows, of which the nearest joins the vote. In format 1 it gives the novelty too."""

    index: NeighbourIndex
    weight: float
    envelope: Envelope | None
    threshold: float

    def vote(self, trees: BaggedTrees, X: Floats) -> Vote:
        """The novelty is the distance to that row, stretched where the vote is split."""
        Z = trees.units.convert(X)
        shares, _ = sum_votes(trees.predictor, Z, stop_early=False)
        distances, labels, _ = self.index.search(Z)
        shares[np.arange(len(Z)), labels] += np.float32(self.weight)
        scores = distances / np.sqrt(shares.max(axis=1), dtype=np.float64) / self.threshold
        novelty = beyond_one(scores, self.envelope.excess(Z)) if self.envelope else scores
        return Vote(temper(shares, trees.power, trees.floor), novelty <= 1, novelty)

    def closest(self, trees: BaggedTrees, x: Floats) -> Floats:
        """A wild value would choose the nearest row alone, so it is ignored."""
        assert self.envelope
        Z: Array = trees.units.convert(x[None])
        tame = Z * ((self.envelope.low <= Z) & (self.envelope.high >= Z))
        (row,) = self.index.rows[self.index.search(tame).rows]
        return np.where(row == Z[0], x, trees.units.offset + row * trees.units.scale)

    def validate(self, n_columns: int, n_classes: int) -> None:
        self.index.validate(n_columns, n_classes)
        require(0 <= self.weight < 1 and 1e-9 < self.threshold < np.inf, "a weight and a threshold")
        if self.envelope:
            self.envelope.validate(n_columns)
