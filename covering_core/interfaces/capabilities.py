"""What a part can offer beyond its duty. Having the methods is enough."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol, runtime_checkable

from covering_core.interfaces.counts import ClassCounts
from covering_core.interfaces.shapes import Box, Shape
from covering_core.interfaces.training import Context, TrainingData
from covering_core.interfaces.voter import Vote, Voter
from covering_core.support.arrays import Array, Floats


@runtime_checkable
class HasRegions(Protocol):
    """A voter with regions that can be listed as rules. Every ``CoverTree`` is one."""

    @property
    def counts(self) -> ClassCounts:
        """The training rows that each region learned from."""

    def shapes(self, regions: Array) -> list[Shape]:
        """Each region's own shape. The region is that shape within those of its ancestors."""

    def parents(self) -> Array:
        """Each region's parent, which has a lower number, or -1."""

    def labels(self) -> Array:
        """Each region's class, or -1 for one that only holds other regions."""


@runtime_checkable
class HasClosest(Protocol):
    """A voter that can say what an uncovered row would have to be like."""

    def closest(self, x: Floats) -> Floats:
        """The familiar point against which the row's explanation measures it."""


@runtime_checkable
class HasImportances(Protocol):
    """A voter that knows which columns it relies on."""

    def importances(self, n_columns: int) -> Floats:
        """Zero or more for each encoded column."""


@runtime_checkable
class HasConflicts(Protocol):
    """A voter that counts the training rows which it could not get right."""

    def conflicts(self) -> int:
        """The number of rows that lost to another label from which nothing parts them."""


@runtime_checkable
class HasSurfaces(Protocol):
    """A voter that unites adjacent regions of one class."""

    def surfaces(self) -> Array | None:
        """The number of the union that each region is in."""


@runtime_checkable
class HasOutline(Protocol):
    """A voter that can trace the borders of its classes."""

    def outline(self) -> list[Box]:
        """The borders as flat boxes, for drawing."""


@runtime_checkable
class HasConsistentSubset(Protocol):
    """A voter that few of its training rows determine."""

    def consistent_subset(self) -> Array | None:
        """Training rows from which the same voter grows again."""


@runtime_checkable
class HasWords(Protocol):
    """An encoding of text whose words can be named in reasons and in drift."""

    def words(self, cells: Sequence[str]) -> list[list[str]]:
        """Each cell's words in order. Joined by blanks, they are encoded as the cell is."""

    def holders_of(self, words: Sequence[str]) -> tuple[Array, int]:
        """The independent training rows that had each, or 0 for a rare one; and all of those."""


class OutOfFold(NamedTuple):
    """Votes on training rows, each cast by a part of a voter that did not learn from it."""

    rows: Array
    """A fair sample of the training rows, by number."""
    vote: Vote
    """With weights and a novelty for each of them, covered or not."""


@runtime_checkable
class VotesOutOfFold(Protocol):
    """A cover that holds rows out as it grows, which spares the core refitting it on folds."""

    def grow_and_vote(
        self, data: TrainingData, context: Context, n_votes: int
    ) -> tuple[Voter, OutOfFold]:
        """The voter that ``grow`` gives, and its votes: on ``n_votes`` rows, if it can."""
