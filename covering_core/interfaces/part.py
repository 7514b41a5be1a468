"""What all kinds of part have in common."""

import math
from abc import ABC
from collections.abc import Callable
from numbers import Integral
from typing import Any, ClassVar

import attrs

INTERFACE_VERSION = 1
"""Raised whenever a plugin written for the one before would no longer work."""
UNSAVED = {"saved": False}
"""The metadata of a field that storage passes over."""


class Part(ABC):
    """A frozen attrs class whose fields are its options, and whose docstring is its summary.

    An option is annotated ``int``, ``float``, ``bool`` or ``str``, perhaps ``| None``, and has a
    default. A part holds no fitted state.
    """

    kind: ClassVar[str]
    name: ClassVar[str]
    """What users write to choose this part."""
    interface_version: ClassVar[int]
    """The ``INTERFACE_VERSION`` that the part was written for, as a literal."""
    variants: ClassVar[tuple[str, ...]] = ()
    """Options, as ``key=value``, under which it runs other kernels, for ``covering compile``."""
    quick: ClassVar[str] = ""
    """Options that make it quick, with which other parts are checked beside it."""


def whole(least: int, most: float = math.inf) -> Callable[[Any, Any, Any], None]:
    """An attrs validator for an option that is a whole number from ``least`` to ``most``."""

    def validate(part: object, field: Any, value: object) -> None:
        if not (isinstance(value, Integral) and least <= int(value) <= most):
            span = f"from {least} to {most:,}" if most < math.inf else f"of at least {least}"
            raise ValueError(f"'{field.name}' must be a whole number {span}, got {value!r}")

    return validate


@attrs.frozen(eq=False)
class State:
    """What a part learned: attrs fields that the core can save and load with no help.

    A field holds a numeric array, a number, a string, a bool, None, another attrs class, or a
    tuple of one of these, and is annotated as such.
    """

    state_version: ClassVar[int] = 1
    """Raise it when the fields change, and teach ``migrate`` the earlier ones."""

    def validate(self, n_columns: int, n_classes: int) -> None:
        """Raise ValueError if the fields, read from a file, could crash or hang a method."""

    @classmethod
    def migrate(cls, fields: dict[str, Any], version: int) -> dict[str, Any]:
        """Turn the fields saved under an earlier ``state_version`` into today's."""
        raise ValueError(f"{cls.__name__} cannot read state version {version}")
