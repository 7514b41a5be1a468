"""Voters that are trees of regions, in which one region decides each row."""

from abc import abstractmethod
from typing import NamedTuple

import attrs
import numpy as np

from covering_core.interfaces.counts import ClassCounts
from covering_core.interfaces.shapes import Shape
from covering_core.interfaces.voter import Vote, Voter
from covering_core.support.arrays import Array, Floats, require, within


class Nearest(NamedTuple):
    """For each row, the nearest labelled region, and the distance to it by the cover's measure."""

    regions: Array
    distances: Floats


@attrs.frozen(eq=False)
class CoverTree(Voter):
    """Numbered regions, held in flat arrays.

    Implement ``locate``, ``nearest`` and ``shapes``; the vote follows from them.
    """

    counts: ClassCounts
    """The training rows that each region decides, less those that its children take."""

    @abstractmethod
    def locate(self, X: Floats) -> Array:
        """The region that decides each row, or -1 where none holds it."""

    @abstractmethod
    def nearest(self, X: Floats) -> Nearest:
        """The labelled region nearest to each row, and how far it is."""

    @abstractmethod
    def shapes(self, regions: Array) -> list[Shape]:
        """Each region's own shape. The region is that shape within those of its ancestors."""

    def parents(self) -> Array:
        """Each region's parent, which has a lower number, or -1. By default none has one."""
        return np.full(len(self.counts), -1)

    def labels(self) -> Array:
        """Each region's class, or -1 for one that only holds other regions."""
        return self.counts.majority

    def precedence(self) -> Array | None:
        """Of the regions that hold a row the lowest here decides: the deepest, then the first.

        None says that the winner depends on the row.
        """
        return np.argsort(np.argsort(-depths_of(self.parents()), kind="stable"))

    def conflicts(self) -> int:
        """The training rows that lost to another label from which nothing parts them."""
        return self.counts.outvoted

    def vote(self, X: Floats) -> Vote:
        regions = np.asarray(self.locate(X))
        require(regions.shape == (len(X),), "locate to give one region a row")
        require(within(regions, -1, len(self.counts)), "locate to give a region's number or -1")
        return Vote(self._weights(np.maximum(regions, 0)), regions >= 0)

    def guess(self, X: Floats) -> Floats:
        """A row's vote if it is covered, else its nearest region's."""
        weights, covered, _ = self.vote(X)
        if not covered.all():
            regions = np.asarray(self.nearest(X[~covered]).regions)
            require(regions.shape == ((~covered).sum(),), "nearest to give one region a row")
            require(within(regions, 0, len(self.counts)), "nearest to give a region's number")
            weights[~covered] = self._weights(regions)
        return weights

    def novelty(self, X: Floats) -> Floats:
        """The distance to the nearest region."""
        novelty = np.zeros(len(X))
        outside = self.locate(X) < 0
        if outside.any():
            novelty[outside] = self.nearest(X[outside]).distances
        return novelty

    def validate(self, n_columns: int, n_classes: int) -> None:
        """Call this first: it checks ``counts``, and that ``parents`` has no cycle."""
        self.counts.validate(n_classes)
        validate_parents(self.parents(), len(self.counts))

    def _weights(self, regions: Array) -> Floats:
        """Class shares of the given regions: their counts, unless those contradict the label."""
        labels = self.labels()[regions]
        weights = np.zeros((len(regions), self.counts.n_classes))
        weights[np.arange(len(regions)), labels] = 1.0
        mixed = np.flatnonzero(self.counts.is_mixed[regions])
        if mixed.size:
            mixed = mixed[self.counts.majority[regions[mixed]] == labels[mixed]]
            weights[mixed] = self.counts.dense(regions[mixed])
            weights[mixed] /= self.counts.support[regions[mixed], None]
        return weights


def validate_parents(parents: Array, n_regions: int) -> None:
    """Raise ValueError unless each region has a parent of a lower number, or -1."""
    require(parents.shape == (n_regions,), "a parent a region")
    in_order = (parents >= -1) & (parents < np.arange(n_regions))
    require(in_order.all(), "parents before their children")


def depths_of(parents: Array) -> Array:
    """Each region's level; a root's is 1."""
    depths = np.ones(len(parents), np.int64)
    while (parents >= 0).any():
        depths = depths + np.where(parents >= 0, depths[parents], 0)
        parents = np.where(parents >= 0, parents[parents], -1)
    return depths


def lineage_of(parents: Array, region: int) -> list[int]:
    """The region, then each of its ancestors."""
    lineage = [region]
    while parents[lineage[-1]] >= 0:
        lineage.append(int(parents[lineage[-1]]))
    return lineage
