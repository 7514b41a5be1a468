"""The cover released-cover."""

import attrs
import numpy as np
from covering_core import Array, Box, ClassCounts, Context, Cover, CoverTree, Floats, Nearest, Shape
from covering_core import TrainingData, hookimpl


@attrs.frozen(eq=False)
class ReleasedCoverTree(CoverTree):
    """What is learned. Annotated arrays and plain values are saved with no further code."""

    low: Floats
    high: Floats

    def locate(self, X: Floats) -> Array:
        regions, distances = self.nearest(X)
        return np.where(distances == 0, regions, -1)

    def nearest(self, X: Floats) -> Nearest:
        boxes = zip(self.low, self.high, strict=True)
        gaps = np.array([np.hypot.reduce(abs(X - X.clip(*box)), axis=1) for box in boxes])
        return Nearest(gaps.argmin(axis=0), gaps.min(axis=0))

    def shapes(self, regions: Array) -> list[Shape]:
        return [Box(self.low[region], self.high[region]) for region in regions]


@attrs.frozen
class ReleasedCover(Cover):
    """Put one box around each class."""

    name = "released-cover"
    interface_version = 1

    margin: float = attrs.field(default=0.0, validator=attrs.validators.ge(0))

    def grow(self, data: TrainingData, context: Context) -> CoverTree:
        labels, regions = np.unique(data.y, return_inverse=True)
        low = np.array([data.X[data.y == label].min(axis=0) for label in labels])
        high = np.array([data.X[data.y == label].max(axis=0) for label in labels])
        counts = ClassCounts.tally(regions, data.y, len(labels), data.n_classes)
        return ReleasedCoverTree(counts, low - self.margin, high + self.margin)

    def state_class(self) -> type[CoverTree]:
        return ReleasedCoverTree


@hookimpl
def covering_covers() -> list[type[Cover]]:
    return [ReleasedCover]
