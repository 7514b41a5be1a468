"""Covers, and the trees of regions that they grow."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import ClassVar, NamedTuple

import attrs
import numpy as np

from covering_core.arrays import Array, Bools, Floats, even_sample, require, within
from covering_core.interfaces.counts import ClassCounts
from covering_core.interfaces.part import Part, State
from covering_core.interfaces.shapes import Box, Shape
from covering_core.interfaces.training import Context, TrainingData


class Vote(NamedTuple):
    """A tree's answer for a batch of rows."""

    weights: Floats
    """Rows by classes. A covered row's weights sum to 1; the others' are ignored."""
    covered: Bools
    novelty: Floats | None = None
    """The rows' novelty, if finding the vote gave it for free."""


class Nearest(NamedTuple):
    """For each row, the nearest labelled region and the distance to it."""

    regions: Array
    distances: Floats


@attrs.frozen(eq=False)
class CoverTree(State, ABC):
    """Numbered regions, held in flat arrays, that answer for batches of encoded rows.

    Implement ``locate``, ``nearest`` and ``shapes``; the rest follows from them. Methods are
    called from several threads, and a row's answer must not depend on its batch.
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

    def weights(self, regions: Array) -> Floats:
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

    def vote(self, X: Floats) -> Vote:
        """Whether each row is covered, and the class weights of those that are."""
        regions = np.asarray(self.locate(X))
        require(regions.shape == (len(X),), "locate to give one region a row")
        require(within(regions, -1, len(self.counts)), "locate to give a region's number or -1")
        return Vote(self.weights(np.maximum(regions, 0)), regions >= 0)

    def guess(self, X: Floats) -> Floats:
        """Class weights for every row: its vote if covered, else its nearest region's."""
        weights, covered, _ = self.vote(X)
        if not covered.all():
            regions = np.asarray(self.nearest(X[~covered]).regions)
            require(regions.shape == ((~covered).sum(),), "nearest to give one region a row")
            require(within(regions, 0, len(self.counts)), "nearest to give a region's number")
            weights[~covered] = self.weights(regions)
        return weights

    def classify(self, X: Floats) -> Array:
        """The first heaviest class of ``guess``. Override it only to be faster."""
        return np.asarray(self.guess(X).argmax(axis=1))

    def novelty(self, X: Floats) -> Floats:
        """Zero or more, higher for stranger rows: the distance to the nearest region."""
        novelty = np.zeros(len(X))
        outside = self.locate(X) < 0
        if outside.any():
            novelty[outside] = self.nearest(X[outside]).distances
        return novelty

    def lineage(self, region: int) -> list[int]:
        """The region, then each of its ancestors."""
        parents, lineage = self.parents(), [region]
        while parents[lineage[-1]] >= 0:
            lineage.append(int(parents[lineage[-1]]))
        return lineage

    def closest(self, x: Floats) -> Floats:
        """The familiar point against which an uncovered row's explanation measures it."""
        region = int(self.nearest(x[None]).regions[0])
        for shape in self.shapes(np.array(self.lineage(region))):
            if not shape.contains(x[None])[0]:
                return shape.closest(x)
        return x

    def precedence(self) -> Array:
        """Of the regions that hold a row the lowest here decides: the deepest, then the first."""
        return np.argsort(np.argsort(-self.depths, kind="stable"))

    def readable_regions(self) -> Array:
        """The regions to list as rules."""
        return np.flatnonzero(self.labels() >= 0)

    def surfaces(self) -> Array | None:
        """For a cover that unites adjacent regions, the number of the union that each is in."""
        return None

    def outline(self) -> list[Box]:
        """The faces around those unions, as flat boxes, for drawing."""
        return []

    def consistent_subset(self) -> Array | None:
        """Training rows from which the same tree grows again, if the cover knows of some."""
        return None

    def importances(self, n_columns: int) -> Floats:
        """How much each column matters: how far apart the classes' regions lie along it."""
        regions = np.flatnonzero(self.counts.support)
        regions = regions[even_sample(len(regions), 2000)]
        weights, labels = self.counts.support[regions], self.labels()[regions]
        middles = np.array([shape.middle(n_columns) for shape in self.shapes(regions)])
        middles /= np.abs(middles).max() or 1.0
        middles -= np.average(middles, axis=0, weights=weights)
        sums = np.zeros((self.counts.n_classes, n_columns))
        np.add.at(sums, labels, middles * weights[:, None])
        between = (sums**2 / np.maximum(np.bincount(labels, weights, len(sums)), 1)[:, None]).sum(0)
        total = weights @ middles**2
        # The mean keeps a column that barely varies from scoring high on chance alone.
        return np.asarray(between / ((total + total.mean()) if total.any() else 1.0))

    def conflicts(self) -> int:
        """The number of training rows that lost to another label from which nothing parts them."""
        return self.counts.outvoted

    @cached_property
    def depths(self) -> Array:
        """Each region's level; a root's is 1."""
        parents = self.parents()
        depths = np.ones(len(parents), np.int64)
        while (parents >= 0).any():
            depths = depths + np.where(parents >= 0, depths[parents], 0)
            parents = np.where(parents >= 0, parents[parents], -1)
        return depths

    def validate(self, n_columns: int, n_classes: int) -> None:
        """Call this first: it checks ``counts``, and that ``parents`` has no cycle."""
        self.counts.validate(n_classes)
        parents, numbers = self.parents(), np.arange(len(self.counts))
        require(parents.shape == numbers.shape, "a parent a region")
        require(((parents >= -1) & (parents < numbers)).all(), "parents before their children")


class Cover(Part):
    """A way to fence labelled rows into regions."""

    kind: ClassVar[str] = "cover"
    is_ensemble: ClassVar[bool] = False
    """Whether its tree has many roots that vote."""

    @property
    def target_coverage(self) -> float | None:
        """The share of new rows that its trees promise to cover, if they calibrate one."""
        return None

    @abstractmethod
    def grow(self, data: TrainingData, context: Context) -> CoverTree:
        """Grow a tree on at least one row."""

    @abstractmethod
    def state_class(self) -> type[CoverTree]:
        """The class that ``grow`` returns. A method, so that its imports can wait until needed."""
