"""Encoders: the parts that turn one column of a table into a few numbers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

import attrs
import numpy as np

from covering_core.interfaces.design import Design
from covering_core.interfaces.part import Part, State
from covering_core.interfaces.training import Role
from covering_core.support.arrays import Array, Floats, require


class Names(NamedTuple):
    """The user's words for a column, its categories and the classes."""

    column: str
    categories: tuple[str, ...]
    classes: Sequence[Any]


class Output(NamedTuple):
    """One encoded column. With its column's own name, it is shown in that column's units."""

    name: str
    role: Role = Role.NUMBER
    span: tuple[float, float] | None = None
    """The values that are scaled to 0 and 1. None leaves them to the user's ``scaling``."""
    levels: Mapping[int, str] | None = None
    """Words for its values, if it has only a few."""


@attrs.frozen(eq=False, kw_only=True)
class TrainingColumn:
    """What an encoder learns from. It must change none of it."""

    names: Names
    cells: Array
    """(rows,) As ``Encoding.encode`` gets them, less the gaps."""
    design: Design | None
    """Each row's class, weight and case; None unless the encoder is ``supervised``."""
    spare_holders: Callable[[], Array]
    """Gives, for each category, the cases that could go before it is unnamed; then -1."""
    exact: bool = False
    """Whether the cover must hold the rows as they are later encoded, and so gets no folds."""
    one_to_one: bool = False
    """Whether such a cover could not part the classes, as two values were encoded alike."""


@attrs.frozen(eq=False)
class Encoding(State, ABC):
    """A fitted encoder. Its ``validate`` is told the number of categories and of classes."""

    @property
    def tells_anything(self) -> bool:
        """If not, a text that was given its encoder by default is left out."""
        return True

    @abstractmethod
    def outputs(self, names: Names) -> Sequence[Output]:
        """The encoded columns: at least one."""

    @abstractmethod
    def encode(self, cells: Array) -> Floats:
        """(rows, outputs) Finite and unscaled. It never gets a gap, and may run on many threads."""


@attrs.frozen(eq=False)
class Identity(Encoding):
    """The number itself. The core copies all such columns in one pass."""

    def outputs(self, names: Names) -> Sequence[Output]:
        return [Output(names.column)]

    def encode(self, cells: Array) -> Floats:
        return cells[:, None]


class Encoder(Part):
    """A way to turn a column into numbers. The core fills its gaps and scales its outputs."""

    kind: ClassVar[str] = "encoder"
    reads: ClassVar[str]
    """Its cells: a "number"; a "date" in seconds since 1970; a "category" by its position among
    ``Names.categories``, or their count for any other; or a "text" as it stands."""
    supervised: ClassVar[bool] = False
    """Whether it is shown the classes. If so, covers learn from ``out_of_fold``."""
    examples: ClassVar[tuple[str, ...]] = ()
    """Cells for the conformance checks, if it reads only text of some form."""

    @abstractmethod
    def fit(self, column: TrainingColumn) -> Encoding:
        """Learn from at least one row."""

    @abstractmethod
    def state_class(self) -> type[Encoding]:
        """The class that ``fit`` returns."""

    def out_of_fold(
        self, column: TrainingColumn, encoding: Encoding, folds: Callable[[], Array]
    ) -> Floats:
        """Each training row's outputs, from a fit on the other folds. Override it for speed."""
        assert column.design is not None
        encoded = np.zeros((len(column.cells), len(encoding.outputs(column.names))))
        for fold in np.unique(folds()) if np.ptp(folds()) else ():
            own, others = folds() == fold, np.flatnonzero(folds() != fold)
            cells, design = column.cells[others], column.design.take(others)
            found = self.fit(attrs.evolve(column, cells=cells, design=design))
            outputs = found.encode(column.cells[own])
            require(outputs.shape == encoded[own].shape, "the same outputs from every fold")
            encoded[own] = outputs
        return encoded
