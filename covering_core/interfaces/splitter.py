"""Splitters: one table, several views."""

from abc import abstractmethod
from collections.abc import Iterable
from typing import ClassVar

import attrs

from covering_core.interfaces.part import Part
from covering_core.interfaces.training import Context, TrainingData
from covering_core.support.arrays import Array


@attrs.frozen(eq=False)
class View:
    """The part of a table on which one cover grows. None means all."""

    rows: Array | None = None
    columns: Array | None = None
    """Input columns, below ``data.n_inputs``. Each brings all its encoded columns."""


class Splitter(Part):
    """A way to cut a table into views whose covers then vote."""

    kind: ClassVar[str] = "splitter"

    quorum: float = 0.5
    """The share of views, and at least one, that must hold a row for it to be covered."""

    @abstractmethod
    def split(self, data: TrainingData, context: Context) -> Iterable[View]:
        """At least one view, each with at least one row and one column."""
