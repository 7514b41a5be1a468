"""The ``sphere-forest`` cover."""

from typing import TYPE_CHECKING

import attrs
from attrs.validators import gt, le, optional

from covering_core import Context, Cover, TrainingData, hookimpl, whole

if TYPE_CHECKING:
    from covering_spheres.forest import Forest


@attrs.frozen
class SphereForest(Cover):
    """Many random trees of balls in a few columns each, with a calibrated sense of the familiar."""

    name = "sphere-forest"
    interface_version = 1
    is_ensemble = True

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
        from covering_spheres.growth import grow

        return grow(data, self, context)

    def state_class(self) -> type["Forest"]:
        from covering_spheres.forest import Forest

        return Forest


@hookimpl
def covering_covers() -> list[type[Cover]]:
    return [SphereForest]
