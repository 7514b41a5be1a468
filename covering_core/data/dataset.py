"""The rows of a fit. Which of them hang together is decided here, once, before any encoding."""

from functools import cached_property
from typing import Any, Self

import attrs
import numpy as np

from covering_core.data.copies import find_copies
from covering_core.data.labels import Target
from covering_core.data.schema import Schema
from covering_core.data.table import Table
from covering_core.data.times import stretches_of
from covering_core.interfaces.design import Design
from covering_core.support.arrays import Array, Ints


@attrs.frozen(eq=False)
class Dataset:
    """A table, its classes, and its design, which holds each row's class."""

    table: Table
    classes: Array
    design: Design

    @classmethod
    def of(cls, table: Table, target: Target, threads: int = 1) -> Self:
        """From rows that all have some weight."""
        cases, blocks = find_copies(table.values, target.codes, threads) or (None, None)
        if target.groups is not None:
            cases = blocks = _joined(target.groups, cases)
        if target.times is not None:
            stretches = stretches_of(target.times, blocks)
            blocks = stretches if stretches.any() else blocks
        weights = target.weights
        if weights is not None:
            weights = weights / weights.max()
            weights = weights / weights.mean() if np.ptp(weights) else None
        design = Design(y=target.codes, weights=weights, cases=cases, blocks=blocks)
        return cls(table, target.classes, design)

    def __len__(self) -> int:
        return len(self.table)

    @cached_property
    def labels(self) -> list[Any]:
        return list(self.classes.tolist())

    def take(self, rows: Array | slice) -> Self:
        """The given rows, over the same classes."""
        return attrs.evolve(self, table=self.table.take(rows), design=self.design.take(rows))

    def recoded(self, schema: Schema) -> Self:
        """The same rows, by a schema that names other text values."""
        return attrs.evolve(self, table=self.table.recoded(schema))


def _joined(groups: Ints, originals: Ints | None) -> Ints:
    """Groups that share copies as one, unless that chains half the rows together."""
    if originals is None or (groups == groups[originals]).all():
        return groups
    from scipy.sparse import coo_array, csgraph

    links = coo_array(
        (np.ones(len(groups), bool), (groups, groups[originals])), (groups.max() + 1,) * 2
    )
    joined: Ints = csgraph.connected_components(links, directed=False)[1][groups]
    return joined if 2 * np.bincount(joined).max() < len(joined) else groups
