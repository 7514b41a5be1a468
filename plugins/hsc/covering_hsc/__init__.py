"""The ``hsc`` cover: hypersurface classification (He, Luo, Zhuang and Shi, section 2)."""

from typing import TYPE_CHECKING

import attrs
from attrs.validators import optional

from covering_core import Context, Cover, TrainingData, hookimpl, whole

if TYPE_CHECKING:
    from covering_hsc.tree import CellTree


@attrs.frozen
class Hsc(Cover):
    """Divide the data's box into grid cells, and divide again wherever classes mix."""

    name = "hsc"
    interface_version = 1

    divisions: int = attrs.field(default=10, validator=whole(2, 1000))
    max_depth: int | None = attrs.field(default=None, validator=optional(whole(1)))
    """The most times that a cell is divided; by default, until it is pure."""

    def grow(self, data: TrainingData, context: Context) -> "CellTree":
        from covering_hsc.growth import grow

        return grow(data, self.divisions, self.max_depth, context)

    def state_class(self) -> type["CellTree"]:
        from covering_hsc.tree import CellTree

        return CellTree


@hookimpl
def covering_covers() -> list[type[Cover]]:
    return [Hsc]
