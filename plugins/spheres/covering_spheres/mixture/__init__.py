"""The ``spheres`` cover."""

from typing import TYPE_CHECKING

import attrs
from attrs.validators import gt, le

from covering_core import Context, Cover, OutOfFold, TrainingData

if TYPE_CHECKING:
    from covering_spheres.mixture.mixed import Mixture


@attrs.frozen(kw_only=True)
class Spheres(Cover):
    """Boosted trees of thresholds and balls, mixed with a forest of balls where that helps."""

    name = "spheres"
    interface_version = 1
    is_ensemble = True
    takes_weights = True
    takes_monotone = True

    coverage: float = attrs.field(default=0.95, validator=[gt(0), le(1)])
    """The share of new rows from the training distribution that come out covered."""

    @property
    def target_coverage(self) -> float:
        return self.coverage

    def grow(self, data: TrainingData, context: Context) -> "Mixture":
        return self.grow_and_vote(data, context, 0)[0]

    def grow_and_vote(
        self, data: TrainingData, context: Context, n_votes: int
    ) -> tuple["Mixture", OutOfFold]:
        """The mixture, and its votes on rows that it held out."""
        from covering_spheres.mixture.weighing import fit_mixture

        return fit_mixture(data, self.coverage, context, n_votes)

    def state_class(self) -> type["Mixture"]:
        from covering_spheres.mixture.mixed import Mixture

        return Mixture
