"""The choice of parts for a model."""

from collections.abc import Mapping
from typing import Any, Self

import attrs

from covering_core.interfaces.cover import Cover
from covering_core.interfaces.rejection import RejectionStrategy
from covering_core.interfaces.splitter import Splitter
from covering_core.parts.options import spec_of
from covering_core.parts.registry import resolve
from covering_core.support.errors import OptionError
from covering_core.support.messages import listing

DEFAULT_COVER = "spheres"
DEFAULT_REJECTION = "nearest-cover"
DEFAULT_SCALING = "robust"
SCALINGS = ("robust", "minmax", "max", "none")

ClassWeight = str | Mapping[Any, float] | None


@attrs.frozen
class Recipe:
    """Everything but the data and the seed that decides a model."""

    cover: Cover
    splitter: Splitter | None
    rejection: RejectionStrategy
    scaling: str
    class_weight: ClassWeight = None

    @classmethod
    def of(
        cls,
        cover: str | Cover = DEFAULT_COVER,
        splitter: str | Splitter | None = None,
        rejection: str | RejectionStrategy = DEFAULT_REJECTION,
        scaling: str = DEFAULT_SCALING,
        class_weight: ClassWeight = None,
    ) -> Self:
        """Resolve parts given by name or as instances."""
        return cls(
            resolve(Cover, cover),
            None if splitter in (None, "none") else resolve(Splitter, splitter),
            resolve(RejectionStrategy, rejection),
            require_scaling(scaling),
            class_weight,
        )

    @property
    def quorum(self) -> float:
        return float(self.splitter.quorum) if self.splitter else 1.0

    def specs(self) -> dict[str, str]:
        """Each choice as a user would type it."""
        return {
            "cover": spec_of(self.cover),
            "splitter": spec_of(self.splitter) if self.splitter else "none",
            "rejection": spec_of(self.rejection),
            "scaling": self.scaling,
        }


def require_scaling(name: str) -> str:
    """The name of a known scaling."""
    if name not in SCALINGS:
        raise OptionError(f"there is no scaling named {name!r}; choose from {listing(SCALINGS)}")
    return name
