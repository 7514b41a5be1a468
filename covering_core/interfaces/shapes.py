"""The shapes of regions, in encoded units. Each one describes and draws itself."""

import math
from abc import ABC, abstractmethod
from typing import Any, NamedTuple, Protocol

import attrs
import numpy as np

from covering_core.support.arrays import LARGEST, Array, Bools, Floats

Spans = list[tuple[float, float]]
"""Closed intervals of one column, ascending."""


class Bounds(NamedTuple):
    """A shape that limits each column on its own."""

    spans: dict[int, Spans]
    """The values that it allows in each column that it limits."""
    exact: bool
    """Whether those agree with ``contains`` to the last float, and so deserve all their digits."""


class Wording(Protocol):
    """Turns encoded columns and values into the user's names and units."""

    def name(self, column: int) -> str:
        """The column's name."""

    def position(self, column: int, value: float) -> float:
        """An encoded value in original units."""

    def length(self, column: int, value: float) -> float:
        """An encoded distance along the column in original units."""

    def position_text(self, column: int, value: float) -> str:
        """The position for reading: a rounded number, or a date."""

    def length_text(self, column: int, value: float) -> str:
        """The length for reading: a rounded number, or days."""


class Shape(ABC):
    """A set of points. Subclass it to give a cover a shape of its own."""

    @abstractmethod
    def contains(self, X: Floats) -> Bools:
        """Which rows are in the shape."""

    @abstractmethod
    def closest(self, x: Floats) -> Floats:
        """The point of the shape that is nearest to the row ``x``."""

    @abstractmethod
    def describe(self, wording: Wording) -> str:
        """What holds inside the shape, as a phrase."""

    @abstractmethod
    def to_json(self) -> dict[str, Any]:
        """The shape exactly, as plain values, with its ``type``."""

    def middle(self, n_columns: int) -> Floats:
        """A point that stands for the shape."""
        return self.closest(np.zeros(n_columns))

    def bounds(self) -> Bounds | None:
        """The shape as limits on single columns, if it is that. Rules merge those of a lineage."""
        return None

    def section(self, anchor: Floats, axes: list[int]) -> Floats | None:
        """For plots: the corners, in turn, of its cut by the plane of two ``axes`` through a row.

        None if it misses the plane, or cannot be drawn.
        """
        return None


@attrs.frozen(eq=False)
class Box(Shape):
    """The points with ``low <= x <= high`` in every column."""

    low: Floats
    high: Floats

    def contains(self, X: Floats) -> Bools:
        return np.asarray(((self.low <= X) & (self.high >= X)).all(axis=1))

    def closest(self, x: Floats) -> Floats:
        return np.clip(x, self.low, self.high)

    def middle(self, n_columns: int) -> Floats:
        return self.low / 2 + self.high / 2

    def bounds(self) -> Bounds:
        ends = enumerate(zip(self.low.tolist(), self.high.tolist(), strict=True))
        return Bounds({at: [span] for at, span in ends if span != (-LARGEST, LARGEST)}, exact=True)

    def section(self, anchor: Floats, axes: list[int]) -> Floats | None:
        if not np.delete((self.low <= anchor) & (anchor <= self.high), axes).all():
            return None
        (left, bottom), (right, top) = self.low[axes], self.high[axes]
        return np.array([[left, bottom], [right, bottom], [right, top], [left, top]])

    def describe(self, wording: Wording) -> str:
        return ", ".join(
            f"{wording.name(at)} {wording.position_text(at, low)} "
            f"to {wording.position_text(at, high)}"
            for at, (low, high) in enumerate(zip(self.low, self.high, strict=True))
        )

    def to_json(self) -> dict[str, Any]:
        return {"type": "box", "low": self.low.tolist(), "high": self.high.tolist()}


@attrs.frozen(eq=False)
class Ball(Shape):
    """The points with ``sum(((x - centre) * unit) ** 2) <= squared_radius``, added left to right.

    With ``columns``, only those count. With ``inside=False`` it is all the other points.
    """

    centre: Floats
    squared_radius: float
    columns: Array = attrs.field()
    unit: float | Floats = 1.0
    inside: bool = True

    @columns.default
    def _all_columns(self) -> Array:
        return np.arange(len(self.centre))

    @property
    def radii(self) -> Floats:
        """How far the ball reaches from its centre along each of its columns."""
        with np.errstate(over="ignore"):
            return np.broadcast_to(np.sqrt(self.squared_radius) / self.unit, self.centre.shape)

    def _offsets(self, X: Floats) -> Floats:
        return X[..., self.columns] * self.unit - self.centre * self.unit

    def contains(self, X: Floats) -> Bools:
        with np.errstate(over="ignore"):
            distances = np.cumsum(self._offsets(X) ** 2, axis=1)[:, -1]
        return np.asarray((distances <= self.squared_radius) == self.inside)

    def closest(self, x: Floats) -> Floats:
        point = x.copy()
        if not self.contains(x[None])[0]:
            heading = self._offsets(x)
            heading = heading / np.abs(heading).max() if heading.any() else heading + 1
            point[self.columns] = self.centre + self.radii * heading / np.linalg.norm(heading)
        return point

    def middle(self, n_columns: int) -> Floats:
        point = np.zeros(n_columns)
        point[self.columns] = self.centre
        return point

    def bounds(self) -> Bounds | None:
        if len(self.columns) > 1:
            return None
        centre, radius = float(self.centre[0]), float(self.radii[0])
        low, high = centre - radius, centre + radius
        spans = [(low, high)] if self.inside else [(-math.inf, low), (high, math.inf)]
        return Bounds({int(self.columns[0]): spans}, exact=False)

    def section(self, anchor: Floats, axes: list[int]) -> Floats | None:
        if not (np.isin(axes, self.columns).all() and self.radii.all()):
            return None
        drawn = [self.columns.tolist().index(axis) for axis in axes]
        slack = 1 - (np.delete((anchor[self.columns] - self.centre) / self.radii, drawn) ** 2).sum()
        if slack <= 0:
            return None
        angles = np.linspace(0, 2 * np.pi, 96, endpoint=False)
        circle = np.stack([np.cos(angles), np.sin(angles)], axis=1)
        return np.asarray(self.centre[drawn] + circle * self.radii[drawn] * slack**0.5)

    def describe(self, wording: Wording) -> str:
        terms = (
            f"{wording.name(at)} {wording.position_text(at, centre)} "
            f"\u00b1 {wording.length_text(at, radius)}"
            for at, centre, radius in zip(self.columns, self.centre, self.radii, strict=True)
        )
        return f"{'inside' if self.inside else 'outside'} the ball around {', '.join(terms)}"

    def to_json(self) -> dict[str, Any]:
        return {
            "type": "ball",
            "columns": self.columns.tolist(),
            "centre": self.centre.tolist(),
            "unit": np.broadcast_to(self.unit, self.centre.shape).tolist(),
            "squared_radius": float(self.squared_radius),
            "inside": self.inside,
        }
