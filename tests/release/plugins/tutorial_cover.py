"""Greedy pure balls, after the spherical covering of Zhang and Zhang."""

import attrs
import numpy as np

import covering_core as core
from covering_core import Array, Floats


def distances(X: Floats, centre: Floats) -> Floats:
    return np.asarray(np.hypot.reduce(np.abs(X - centre), axis=1))  # hypot cannot overflow


@attrs.frozen(eq=False)
class Balls(core.CoverTree):
    centres: Floats
    radii: Floats

    def locate(self, X: Floats) -> Array:
        regions, gaps = self.nearest(X)
        return np.where(gaps == 0, regions, -1)

    def nearest(self, X: Floats) -> core.Nearest:
        regions, gaps = np.zeros(len(X), int), np.full(len(X), np.inf)
        for region, (centre, radius) in enumerate(zip(self.centres, self.radii, strict=True)):
            gap = np.maximum(distances(X, centre) - radius, 0)
            regions[gap < gaps], gaps = region, np.minimum(gap, gaps)
        return core.Nearest(regions, gaps)

    def shapes(self, regions: Array) -> list[core.Shape]:
        return [core.Ball(self.centres[region], self.radii[region] ** 2) for region in regions]


@attrs.frozen
class GreedyBalls(core.Cover):
    """Reach from each uncovered row to just short of its nearest row of another class."""

    name = "greedy-balls"
    interface_version = 1

    reach: float = attrs.field(
        default=0.99, validator=[attrs.validators.gt(0), attrs.validators.lt(1)]
    )

    def grow(self, data: core.TrainingData, context: core.Context) -> Balls:
        region_of = np.full(len(data.X), -1)
        centres, radii = list[Floats](), list[float]()
        for row in context.rng.permutation(len(data.X)):
            if region_of[row] < 0:
                apart = distances(data.X, data.X[row])
                rivals = apart[data.y != data.y[row]]
                radius = self.reach * rivals.min() if rivals.size else apart.max()
                region_of[(region_of < 0) & (apart <= radius)] = len(radii)
                centres.append(data.X[row])
                radii.append(radius)
        counts = core.ClassCounts.tally(region_of, data.y, len(radii), data.n_classes)
        return Balls(counts, np.array(centres), np.array(radii))

    def state_class(self) -> type[Balls]:
        return Balls


@core.hookimpl
def covering_covers() -> list[type[core.Cover]]:
    return [GreedyBalls]
