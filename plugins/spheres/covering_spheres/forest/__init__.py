"""The ``sphere-forest`` cover."""

from typing import TYPE_CHECKING

import attrs
from attrs.validators import gt, le, optional

from covering_core import Context, Cover, OutOfFold, TrainingData, whole

if TYPE_CHECKING:
    from covering_spheres.forest.voter import Forest


@attrs.frozen(kw_only=True)
class SphereForest(Cover):
    """Many random trees of balls in a few columns each, with a calibrated sense of the familiar."""

    name = "sphere-forest"
    interface_version = 1
    is_ensemble = True
    takes_weights = True

    trees: int | None = attrs.field(default=None, validator=optional(whole(1, 10_000)))
    """By default 48, or 96 for a small table."""
    coverage: float = attrs.field(default=0.95, validator=[gt(0), le(1)])
    """The share of new rows from the training distribution that come out covered."""
    tree_rows: int = attrs.field(default=100_000, validator=whole(1))
    """The most rows that one tree learns from. Each tree draws its own."""

    @property
    def target_coverage(self) -> float:
        return self.coverage

    def grow(self, data: TrainingData, context: Context) -> "Forest":
        return self.grow_and_vote(data, context, 0)[0]

    def grow_and_vote(
        self, data: TrainingData, context: Context, n_votes: int
    ) -> tuple["Forest", OutOfFold]:
        """The forest, and its out-of-bag votes on the calibration rows."""
        from covering_spheres.forest.fitting import fit_forest

        return fit_forest(
            data,
            context,
            n_trees=self.trees,
            max_rows=self.tree_rows,
            coverage=self.coverage,
            n_votes=n_votes,
        )

    def state_class(self) -> type["Forest"]:
        from covering_spheres.forest.voter import Forest

        return Forest
