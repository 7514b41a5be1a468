"""How many training rows of each class each region holds."""

from collections.abc import Sequence
from functools import cached_property
from typing import Self

import attrs
import numpy as np

from covering_core.support.arrays import Array, Bools, Floats, Ints, is_offsets, require, within


@attrs.frozen(eq=False)
class ClassCounts:
    """A regions-by-classes table, stored sparsely because nearly every region has one class.

    Region ``r`` owns the entries from ``starts[r]`` to ``starts[r + 1]``, in class order.
    """

    starts: Ints  # (regions + 1,)
    classes: Ints  # (entries,)
    counts: Ints  # (entries,)
    n_classes: int

    @classmethod
    def tally(
        cls, regions: Array, y: Array, n_regions: int, n_classes: int, rows: Array | None = None
    ) -> Self:
        """Count the rows of class ``y[i]`` in ``regions[i]``: one each, or ``rows[i]``."""
        keys = regions.astype(np.int64) * n_classes + y
        if rows is None:
            keys, counts = np.unique(keys, return_counts=True)
        else:
            order = np.argsort(keys, kind="stable")
            keys = keys[order]
            firsts = np.flatnonzero(np.diff(keys, prepend=-1))
            keys, counts = keys[firsts], np.add.reduceat(rows[order], firsts)
        owners, classes = np.divmod(keys, n_classes)
        starts = np.zeros(n_regions + 1, np.int32)
        np.cumsum(np.bincount(owners, minlength=n_regions), out=starts[1:])
        return cls(starts, classes.astype(np.int32), counts.astype(np.int32), n_classes)

    @classmethod
    def joined(cls, tables: Sequence["ClassCounts"]) -> Self:
        """The regions of several tables, one after the other."""
        firsts = np.cumsum([0, *(len(table.counts) for table in tables)], dtype=np.int32)
        starts = [table.starts[:-1] + first for table, first in zip(tables, firsts, strict=False)]
        return cls(
            np.concatenate([*starts, firsts[-1:]]),
            np.concatenate([table.classes for table in tables]),
            np.concatenate([table.counts for table in tables]),
            tables[0].n_classes,
        )

    def __len__(self) -> int:
        return len(self.starts) - 1

    @cached_property
    def support(self) -> Array:
        """The number of rows in each region."""
        running = np.concatenate([[0], np.cumsum(self.counts, dtype=np.int64)])
        return np.diff(running[self.starts])

    @cached_property
    def is_mixed(self) -> Bools:
        """Which regions hold more than one class."""
        return np.diff(self.starts) > 1

    @cached_property
    def majority(self) -> Ints:
        """Each region's commonest class, the first on a tie; -1 where there are no rows."""
        labels = np.full(len(self), -1, np.int32)
        held = np.flatnonzero(np.diff(self.starts))
        if held.size:
            ranks = self.counts.astype(np.int64) * self.n_classes - self.classes
            labels[held] = -np.maximum.reduceat(ranks, self.starts[held]) % self.n_classes
        return labels

    @property
    def outvoted(self) -> int:
        """The number of rows whose class is not their region's commonest."""
        winners = np.repeat(self.majority, np.diff(self.starts))
        return int(self.counts[self.classes != winners].sum())

    def of(self, region: int) -> dict[int, int]:
        """One region's rows by class."""
        run = slice(self.starts[region], self.starts[region + 1])
        return dict(zip(self.classes[run].tolist(), self.counts[run].tolist(), strict=True))

    def dense(self, regions: Array) -> Floats:
        """The counts of the given regions, a row each."""
        firsts = self.starts[regions]
        sizes = self.starts[regions + 1] - firsts
        lines = np.repeat(np.arange(len(regions)), sizes)
        entries = np.arange(len(lines)) + (firsts - np.cumsum(sizes) + sizes)[lines]
        table = np.zeros((len(regions), self.n_classes))
        table[lines, self.classes[entries]] = self.counts[entries]
        return table

    def validate(self, n_classes: int) -> None:
        """Raise ValueError unless this is a well-formed table over ``n_classes`` classes."""
        require(self.n_classes == n_classes, f"counts over {n_classes} classes")
        require(self.classes.ndim == 1 and self.classes.shape == self.counts.shape, "flat counts")
        require(is_offsets(self.starts, len(self.counts)) and len(self), "a run of counts a region")
        require(within(self.classes, 0, n_classes), "known classes")
        require(self.counts.size and within(self.counts, 1, np.inf), "positive counts")
