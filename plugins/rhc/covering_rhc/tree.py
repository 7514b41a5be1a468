"""The tree of spheres."""

from functools import cached_property

import attrs
import numpy as np

from covering_core import (
    Array,
    Ball,
    CoverTree,
    Floats,
    Ints,
    Nearest,
    Shape,
    Vote,
    gather,
    pull_in,
    require,
    within,
)
from covering_rhc import search
from covering_rhc.tracing import trace_search

_TINY, _GRAIN = 2.0**-480, 2.0**-535


def in_units(X: Floats, unit: float) -> Floats:
    """Rows scaled so that the squared distance of two different ones is never 0 or infinite."""
    with np.errstate(over="ignore"):
        X = X * unit
    tiny = (np.abs(X) < _TINY) & (X != 0)
    if tiny.any():
        X[tiny] = np.rint(X[tiny] / _GRAIN) * _GRAIN + 0.0
    return X


@attrs.frozen(eq=False)
class SphereTree(CoverTree):
    """Spheres in order of birth, in encoded units times ``unit``, a power of two."""

    unit: float
    centres: Floats  # (spheres, columns)
    radii: Floats
    """(spheres,) Squared, whichever distance grew them."""
    label: Ints  # (spheres,)
    parent: Ints  # (spheres,)

    @cached_property
    def _walk(self) -> search.Walk:
        sizes, places, scratch = np.ones((3, len(self.parent)), np.int32)
        search.lay_out(self.parent, sizes, places, scratch)
        order = np.argsort(places).astype(np.int32)
        radii = self.radii[order]
        walk = search.Walk(
            self.centres[order], radii, order, (places + sizes)[order], np.sqrt(radii)
        )
        search.measure_reach(walk, places[self.parent[order]])
        return walk

    def locate(self, X: Floats) -> Array:
        found = np.empty(len(X), np.int32)
        search.locate(in_units(X, self.unit), self._walk, found)
        return found

    def nearest(self, X: Floats) -> Nearest:
        size = float(np.sqrt(self.radii[0])) / self.unit
        X, moved = pull_in(X, self.centres[0] / self.unit, size)
        found, gaps = np.empty(len(X), np.int32), np.empty(len(X))
        search.nearest(in_units(X, self.unit), self._walk, found, gaps)
        with np.errstate(over="ignore"):
            return Nearest(found, gaps / self.unit + moved)

    def novelty(self, X: Floats) -> Floats:
        # A child's ball can stick out of the root, but its region cannot.
        with np.errstate(over="ignore"):
            apart = np.hypot.reduce(in_units(X, self.unit) - self.centres[0], axis=1, initial=0.0)
            beyond_root = (apart - np.sqrt(self.radii[0])) / self.unit
        return np.asarray(np.maximum(super().novelty(X), beyond_root))

    def trace_vote(self, X: Floats) -> Vote:
        spheres, covered, gaps = trace_search(X * self.unit, self.centres, self.radii, self.parent)
        weights = gather(self._weights(np.arange(len(self.radii))), spheres)
        return Vote(weights, covered, gaps / self.unit)

    def shapes(self, regions: Array) -> list[Shape]:
        centres, radii = self.centres[regions] / self.unit, self.radii[regions].tolist()
        return [Ball(*pair, unit=self.unit) for pair in zip(centres, radii, strict=True)]

    def parents(self) -> Array:
        return self.parent

    def labels(self) -> Array:
        return self.label

    def precedence(self) -> Array:
        return np.argsort(np.argsort(self.radii, kind="stable"))

    def validate(self, n_columns: int, n_classes: int) -> None:
        super().validate(n_columns, n_classes)
        shape = (len(self.counts),)
        require(self.radii.shape == self.label.shape == self.parent.shape == shape, "whole spheres")
        require(self.centres.shape == (*shape, n_columns), "a centre a sphere")
        require(within(self.centres, -1e151, 1e151) and 0 < self.unit < np.inf, "finite centres")
        require(within(self.radii, 0, np.inf), "finite radii")
        require(within(self.label, 0, n_classes), "known classes")
        require(within(self.parent[1:], 0, shape[0]), "one root")
