"""Balls around small groups of rows: what a model remembers in place of the rows themselves."""

import functools
from typing import Self

import attrs
import numpy as np

from covering_core import Array, Context, Design, Floats, Ints, kernel, require, within
from covering_spheres import tuning
from covering_spheres.cases import cases_for_balls
from covering_spheres.neighbours import NeighbourIndex, nearest_seeds
from covering_spheres.simd import (
    LANES,
    add_square,
    as_int,
    broadcast,
    load,
    reduce_sum,
    vectors_for,
)

_NO_BALL = -1
_SAME_CASE = np.float32(np.inf)


@attrs.frozen(eq=False, kw_only=True)
class Prototypes:
    """Each ball holds rows of one class from at least ``BALL_ROWS`` cases, if there are so many."""

    centres: NeighbourIndex
    radii: Array  # (balls,)

    @classmethod
    def of(cls, points: Array, design: Design, context: Context) -> tuple[Self, Ints]:
        """The balls around distinct points, and each point's own, or -1."""
        balls = _group(points, design, context)
        held = np.flatnonzero(balls != _NO_BALL)
        n_balls = int(balls.max()) + 1
        centres, radii = (
            np.zeros((n_balls, points.shape[1]), np.float32),
            np.zeros(n_balls, np.float32),
        )
        _measure_balls(points, balls, np.bincount(balls[held]), centres, radii)
        labels = np.empty(n_balls, np.int32)
        labels[balls[held]] = design.y[held]
        index, order = NeighbourIndex.of(centres, labels, context)
        balls[held] = np.argsort(order)[balls[held]]
        return cls(centres=index, radii=radii[order]), balls

    def distances(self, points: Array, skipped: Ints | None = None) -> tuple[Floats, Ints]:
        """To the nearest centre, counting for less where balls are large; and that ball's class."""
        distances, labels, balls = self.centres.search(points, skipped)
        sizes = self.radii.take(balls, mode="clip") + self.usual_radius
        return distances / np.sqrt(sizes), labels

    @functools.cached_property
    def usual_radius(self) -> float:
        return float(np.median(self.radii)) + 1e-6

    def validate(self, n_columns: int, n_classes: int) -> None:
        self.centres.validate(n_columns, n_classes)
        require(self.radii.shape == self.centres.labels.shape, "a radius a ball")
        require(within(self.radii, 0, np.inf), "finite radii")


def _group(points: Array, design: Design, context: Context) -> Ints:
    """Each point's ball. Points are grouped among those of their class near one seed; what is left
    over, among its class, by seed and then at random; and if that makes no ball, all together."""
    padded = np.zeros((len(points), LANES * vectors_for(points.shape[1])), np.float32)
    padded[:, : points.shape[1]] = points
    seeds, balls = nearest_seeds(points, context), np.full(len(points), _NO_BALL, np.int32)
    y, cases, n_balls = design.y.astype(np.int64), cases_for_balls(design), 0
    gaps, luck = np.empty(2 * tuning.BUCKET_ROWS, np.float32), context.rng.random(len(y))
    for buckets, within_each in (y << 32 | seeds, seeds), (y, seeds), (y, luck):
        rows = np.flatnonzero(balls == _NO_BALL)
        rows = rows[np.lexsort((within_each[rows], y[rows]))]
        starts = np.append(np.flatnonzero(np.diff(buckets[rows], prepend=-1)), len(rows))
        n_balls = _group_buckets(padded, cases, rows, starts, n_balls, gaps, balls)
    return balls if n_balls else np.zeros(len(points), np.int32)


@kernel(inline=True)
def _squared_distance(padded: Array, one: int, other: int) -> np.float32:
    total, width = broadcast(0), padded.shape[1]
    for at in range(0, width, LANES):
        total = add_square(total, load(padded, one * width + at) - load(padded, other * width + at))
    return reduce_sum(total)  # type: ignore[no-any-return]


@kernel(inline=True)
def _bring_forward(free: Array, start: int, gaps: Array, sign: int) -> None:
    """Swap into ``start`` the row from there on whose gap, times the sign, is least."""
    best = start
    for at in range(start + 1, len(free)):
        best = at if gaps[at] * sign < gaps[best] * sign else best
    free[start], free[best], gaps[start], gaps[best] = (
        free[best],
        free[start],
        gaps[best],
        gaps[start],
    )


@kernel()
def _group_buckets(
    padded: Array, cases: Ints, rows: Array, starts: Array, n_balls: int, gaps: Array, balls: Ints
) -> int:
    """Give an outlying row the nearest free rows of other cases, again and again, while there are
    any. The last ball takes a rest that is too small for another."""
    for bucket in range(len(starts) - 1):
        first, size = starts[bucket], starts[bucket + 1] - starts[bucket]
        n_parts = max(1, size // tuning.BUCKET_ROWS)  # the work grows with the square of a part
        for part in range(n_parts if size >= tuning.BALL_ROWS else 0):
            free = rows[first + size * part // n_parts : first + size * (part + 1) // n_parts]
            for start in range(0, len(free) - tuning.BALL_ROWS + 1, tuning.BALL_ROWS):
                if start:
                    _bring_forward(free, start, gaps, as_int(-1))
                for at in range(start, len(free)):
                    gaps[at] = _squared_distance(padded, free[start], free[at])
                last = start + tuning.BALL_ROWS - 1
                for member in range(start, last):
                    for at in range(member + 1, len(free)):
                        gaps[at] = (
                            _SAME_CASE if cases[free[at]] == cases[free[member]] else gaps[at]
                        )
                    _bring_forward(free, member + 1, gaps, as_int(1))
                if gaps[last] == _SAME_CASE:
                    break
                for at in range(
                    start, last + 1 if last + tuning.BALL_ROWS < len(free) else len(free)
                ):
                    balls[free[at]] = n_balls
                n_balls += 1
    return n_balls


@kernel()
def _measure_balls(points: Array, balls: Ints, sizes: Array, centres: Array, radii: Array) -> None:
    """The mean of each ball's points, and their root mean square distance from it."""
    for row in range(len(points)):
        for column in range(points.shape[1] if balls[row] != _NO_BALL else 0):
            centres[balls[row], column] += points[row, column] / np.float32(sizes[balls[row]])
    for row in range(len(points)):
        if balls[row] != _NO_BALL:
            total = np.float32(0)
            for column in range(points.shape[1]):
                total += (points[row, column] - centres[balls[row], column]) ** 2
            radii[balls[row]] += total / sizes[balls[row]]
    for ball in range(len(radii)):
        radii[ball] = np.sqrt(radii[ball])
