"""The ``rhc`` cover: recursive hyperspheric classification (Reed, Reed and Dascalu)."""

from typing import TYPE_CHECKING

import attrs
from attrs.validators import in_, instance_of

from covering_core import Context, Cover, TrainingData, hookimpl

if TYPE_CHECKING:
    from covering_rhc.tree import SphereTree


@attrs.frozen
class Rhc(Cover):
    """Wrap the data in a sphere, and spawn smaller ones inside it for the other classes."""

    name = "rhc"
    interface_version = 1

    distance: str = attrs.field(default="squared", validator=in_(("squared", "euclidean")))
    growth: str = attrs.field(default="bounded", validator=in_(("bounded", "paper")))
    reduce: bool = attrs.field(default=False, validator=instance_of(bool))
    """Delete spheres whose every row is in a child (section 6.1)."""

    def grow(self, data: TrainingData, context: Context) -> "SphereTree":
        from covering_rhc.growth import Options, grow

        return grow(data, Options(self.distance, self.growth, self.reduce), context)

    def state_class(self) -> type["SphereTree"]:
        from covering_rhc.tree import SphereTree

        return SphereTree


@hookimpl
def covering_covers() -> list[type[Cover]]:
    return [Rhc]
