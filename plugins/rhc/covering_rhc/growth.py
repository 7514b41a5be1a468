"""Growing the tree, one iteration of spawning at a time."""

from typing import NamedTuple

import attrs
import numpy as np

from covering_core import (
    Array,
    Bools,
    ClassCounts,
    Context,
    InputError,
    TrainingData,
    first_copies,
    require_memory,
    square_safe_unit,
)
from covering_rhc import spawning
from covering_rhc.spawning import Rows, SphereArrays
from covering_rhc.tree import SphereTree, in_units

MAX_PAPER_SPHERES = 50_000
MAX_PAPER_HEIGHT = 5_000
MAX_PAPER_MEMBERS = 200_000_000


class Options(NamedTuple):
    """The options of ``Rhc``."""

    distance: str
    growth: str
    reduce: bool


@attrs.define
class _Nursery:
    """The spheres so far, in arrays that double as they fill."""

    rows: Rows
    spheres: SphereArrays
    members: Array
    taken: Bools
    """For each entry of ``members``, whether a child of that sphere holds the row."""
    count: int = 1

    @classmethod
    def around(cls, X: Array, y: Array) -> "_Nursery":
        """Section 2.3: the first sphere, with the class of its farthest row."""
        centre = X.mean(axis=0, keepdims=True)
        distances = np.square(X - centre).sum(axis=1)
        radius = distances.max() * (1 + 1e-12)  # the farthest row is inside however sums round
        label, parent, depth = np.array([[y[distances.argmax()]], [-1], [1]], np.int32)
        ends, seeds = np.array([len(X)], np.int64), np.zeros((1, 2), np.int32)
        return cls(
            Rows(X, y, np.zeros(len(X), np.int32), np.full(len(X), radius)),
            SphereArrays(centre, np.array([radius]), label, parent, depth, ends, seeds),
            np.arange(len(X), dtype=np.int32),
            np.zeros(len(X), bool),
        )

    def spawn(self, waiting: Array, owners: Array, options: Options, scratch: Array) -> None:
        """One iteration: under each owner, a child for each class among its waiting rows."""
        X, y = self.rows.X, self.rows.y
        # Rows are numbered in class order, so one sort groups them by owner and class.
        keys = np.sort(owners.astype(np.int64) << 32 | waiting)
        waiting, owners = keys.astype(np.int32), (keys >> 32).astype(np.int32)
        if (capacity := self.count + len(waiting)) > len(self.spheres.radii):
            self.spheres = SphereArrays(*(_enlarged(each, 2 * capacity) for each in self.spheres))
        child, squared = self.count, options.distance == "squared"
        self.count = spawning.propose(X, y, waiting, owners, self.spheres, child, squared, scratch)
        bounded = options.growth == "bounded"
        while True:
            pools = self.members, self.taken, scratch[len(X) :], scratch[: len(X)]
            child = spawning.enrol(
                self.rows, waiting, self.spheres, child, self.count, bounded, *pools
            )
            if not bounded:
                self._refuse_explosion()
            if child == self.count:
                return
            size = 2 * len(self.members) + 8 * len(X)
            require_memory(5 * size, "rhc", "use fewer rows, or the cover sphere-forest")
            self.members, self.taken = _enlarged(self.members, size), _enlarged(self.taken, size)

    def owners_of(self, entries: Array) -> Array:
        """The sphere to which each entry of ``members`` belongs."""
        return np.searchsorted(self.spheres.ends[: self.count], entries, side="right")

    @property
    def n_members(self) -> int:
        return int(self.spheres.ends[self.count - 1])

    def _refuse_explosion(self) -> None:
        if (
            self.count > MAX_PAPER_SPHERES
            or self.spheres.depths[self.count - 1] > MAX_PAPER_HEIGHT
            or len(self.members) > MAX_PAPER_MEMBERS
        ):
            raise InputError(
                f"rhc:growth=paper explodes on this data: it passed its cap of "
                f"{MAX_PAPER_SPHERES:,} spheres, {MAX_PAPER_HEIGHT:,} levels or "
                f"{MAX_PAPER_MEMBERS:,} held rows; use growth=bounded"
            )


def grow(data: TrainingData, options: Options, context: Context) -> SphereTree:
    """Spawn until no row waits for a sphere."""
    unit = square_safe_unit(max(-data.X.min(), data.X.max()))
    X = in_units(data.X, unit)
    copies = first_copies(X)
    is_first = copies == np.arange(len(X))
    group = (np.cumsum(is_first) - 1)[copies]
    y = ClassCounts.tally(group, data.y, int(is_first.sum()), data.n_classes).majority
    by_class = np.argsort(y.astype(np.int16), kind="stable")
    places = np.empty_like(by_class)
    places[by_class] = np.arange(len(y))
    X, y, group = X.take(np.flatnonzero(is_first)[by_class], axis=0), y[by_class], places[group]
    nursery, scratch = _Nursery.around(X, y), np.empty(X.size + len(X))
    entries, seen = np.empty(0, np.intp), 0
    while True:
        labels = nursery.spheres.labels
        if options.growth == "bounded":
            waiting = np.flatnonzero(labels.take(nursery.rows.winner) != y).astype(np.int32)
            owners = nursery.rows.winner[waiting]
            context.progress(1 - len(waiting) / len(X))
        else:
            entries, seen = (
                np.append(entries, np.arange(seen, nursery.n_members)),
                nursery.n_members,
            )
            waiting, owners = nursery.members[entries], nursery.owners_of(entries)
            waits = ~nursery.taken[entries] & (y[waiting] != labels[owners])
            entries, waiting, owners = entries[waits], waiting[waits], owners[waits]
        if not waiting.size:
            break
        nursery.spawn(waiting, owners, options, scratch)

    kept, parent = np.ones(nursery.count, bool), nursery.spheres.parent[: nursery.count].copy()
    if options.reduce:
        kept, parent = _reduce(nursery)
    centres, radii, labels = SphereArrays._make(
        each[: nursery.count][kept] for each in nursery.spheres
    )[:3]
    counts = ClassCounts.tally(nursery.rows.winner[group], data.y, nursery.count, data.n_classes)
    tree = SphereTree(counts, unit, centres, radii, labels, parent)
    if options.reduce:
        counts = ClassCounts.tally(tree.locate(data.X), data.y, len(radii), data.n_classes)
    return attrs.evolve(tree, counts=counts)


def _reduce(nursery: _Nursery) -> tuple[Bools, Array]:
    """Section 6.1: drop each sphere whose rows are all in children, and promote those."""
    kept = np.zeros(nursery.count, bool)
    kept[0] = True
    kept[nursery.owners_of(np.flatnonzero(~nursery.taken[: nursery.n_members]))] = True
    parent = nursery.spheres.parent[: nursery.count].copy()
    while (orphans := np.flatnonzero(~kept[parent[1:]]) + 1).size:
        parent[orphans] = parent[parent[orphans]]
    renumbered = np.where(parent < 0, -1, np.cumsum(kept)[parent] - 1)
    return kept, renumbered[kept].astype(np.int32)


def _enlarged(array: Array, length: int) -> Array:
    larger = np.zeros((length, *array.shape[1:]), array.dtype)
    larger[: len(array)] = array
    return larger
