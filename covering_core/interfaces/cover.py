"""Covers: the parts that learn from labelled rows."""

from abc import abstractmethod
from typing import ClassVar

from covering_core.interfaces.part import Part
from covering_core.interfaces.training import Context, TrainingData
from covering_core.interfaces.tree import CoverTree
from covering_core.interfaces.voter import Voter


class Cover(Part):
    """A way to fence labelled rows into regions."""

    kind: ClassVar[str] = "cover"
    is_ensemble: ClassVar[bool] = False
    """Whether it is many trees already, so that ``compare`` need not try it under a splitter."""
    takes_weights: ClassVar[bool] = False
    """Whether ``grow`` heeds ``data.weights``. If not, a fit with weights is refused."""
    takes_monotone: ClassVar[bool] = False
    """Whether its vote keeps to ``data.monotone`` on every row. If not, such a fit is refused."""

    @property
    def target_coverage(self) -> float | None:
        """The share of new rows that its voters promise to cover, if they calibrate one."""
        return None

    @property
    def needs_exact_encoding(self) -> bool:
        """Whether its regions must hold the training rows just as they are later encoded."""
        return issubclass(self.state_class(), CoverTree)

    @abstractmethod
    def grow(self, data: TrainingData, context: Context) -> Voter:
        """Grow a voter on at least one row."""

    @abstractmethod
    def state_class(self) -> type[Voter]:
        """The class that ``grow`` returns. A method, so that its imports can wait until needed."""
