"""The shapes of regions, in encoded units, and how each one is put into words."""

from abc import ABC, abstractmethod
from typing import Any, Protocol

import attrs
import numpy as np

from covering_core.arrays import Array, Bools, Floats


class Wording(Protocol):
    """Turns encoded columns and values into the user's names and units."""

    def interval(self, column: int, low: float, high: float) -> str:
        """The exact condition ``low <= value < high``; empty if it says nothing."""

    def ball(self, columns: Array, centre: Floats, radii: Floats, *, inside: bool) -> list[str]:
        """The condition of being inside or outside a ball that reaches ``radii`` along columns."""


class Shape(ABC):
    """A set of points. Subclass it to give a cover a shape of its own."""

    @abstractmethod
    def contains(self, X: Floats) -> Bools:
        """Which rows are in the shape."""

    @abstractmethod
    def closest(self, x: Floats) -> Floats:
        """The point of the shape that is nearest to the row ``x``."""

    @abstractmethod
    def conditions(self, wording: Wording) -> list[str]:
        """The shape as short phrases, all of which hold inside it."""

    @abstractmethod
    def to_json(self) -> dict[str, Any]:
        """The shape exactly, as plain values, with its ``type``."""

    def relevance(self, n_columns: int) -> Floats:
        """How much the shape depends on each column, as shares of 1."""
        return np.full(n_columns, 1 / n_columns)


@attrs.frozen(eq=False)
class Box(Shape):
    """The points with ``low <= x <= high`` in every column."""

    low: Floats
    high: Floats

    def contains(self, X: Floats) -> Bools:
        return np.asarray(((self.low <= X) & (self.high >= X)).all(axis=1))

    def closest(self, x: Floats) -> Floats:
        return np.clip(x, self.low, self.high)

    def conditions(self, wording: Wording) -> list[str]:
        with np.errstate(over="ignore"):
            ends = zip(self.low.tolist(), np.nextafter(self.high, np.inf).tolist(), strict=True)
        phrases = (wording.interval(column, *pair) for column, pair in enumerate(ends))
        return [phrase for phrase in phrases if phrase]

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

    def conditions(self, wording: Wording) -> list[str]:
        return wording.ball(self.columns, self.centre, self.radii, inside=self.inside)

    def to_json(self) -> dict[str, Any]:
        return {
            "type": "ball",
            "columns": self.columns.tolist(),
            "centre": self.centre.tolist(),
            "unit": np.broadcast_to(self.unit, self.centre.shape).tolist(),
            "squared_radius": float(self.squared_radius),
            "inside": self.inside,
        }

    def relevance(self, n_columns: int) -> Floats:
        return np.bincount(self.columns, minlength=n_columns) / len(self.columns)
