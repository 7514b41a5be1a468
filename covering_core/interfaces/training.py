"""What a part is given to learn from."""

import enum
from collections.abc import Callable, Sequence
from typing import Self

import attrs
import numpy as np

from covering_core.support.arrays import Array, Bools, Floats, Ints
from covering_core.support.threads import Item, Progress, Result, run_each

_EVEN_BY_CHANCE = 50_000
"""Among more rows, random folds are even enough, and a shuffle would be slow."""


class Role(enum.IntEnum):
    """What an encoded column says of its input column."""

    NUMBER = 0
    """The number, scaled; the median where it is missing."""
    MISSING = 1
    """1 where the number or date is missing, else 0."""
    INDICATOR = 2
    """1 for one value of a text column that has few, else 0."""
    CLASS_RATE = 3
    """For a text column of many values, how often the row's goes with a class."""
    FREQUENCY = 4
    """The rank of such a value, from the rarest to the commonest."""
    TIME = 5
    """The date itself. One that is later than training counts as a date at its end."""
    MONTH = 6
    WEEKDAY = 7
    HOUR = 8


LOOKED_UP = (Role.CLASS_RATE, Role.FREQUENCY)
"""The roles whose values come from a table of the text values."""


@attrs.frozen(eq=False)
class TrainingData:
    """Encoded rows. Parts share these arrays, and must not change them."""

    X: Floats
    """Rows by encoded columns: finite, C-contiguous, and in no promised range."""
    y: Ints
    """Class codes, below ``n_classes``. A view's rows may lack some classes."""
    n_classes: int
    sources: Ints
    """The input column that each encoded column came from, ascending."""
    roles: Ints
    """Each encoded column's ``Role``."""
    weights: Floats | None = None
    """Each row's weight, none negative; only for a cover that ``takes_weights``."""
    groups: Ints | None = None
    """Each row's group, from 0. A group's rows must stay on one side of every split."""
    may_drift: Bools = attrs.field()
    """Which encoded columns must never make a row strange."""

    @may_drift.default
    def _none_drifts(self) -> Bools:
        return np.zeros(len(self.roles), bool)

    @property
    def is_category(self) -> Bools:
        """Which encoded columns are the 0/1 indicator of one value of a text column."""
        return np.asarray(self.roles == Role.INDICATOR)

    @property
    def is_looked_up(self) -> Bools:
        """Which encoded columns are a class rate or the frequency of a text value."""
        return np.isin(self.roles, LOOKED_UP)

    @property
    def n_inputs(self) -> int:
        """The number of input columns."""
        return len(np.unique(self.sources))

    def folds(self, count: int, rng: np.random.Generator) -> Array:
        """A random fold for each row. Each class, or else the groups, are spread evenly."""
        if self.groups is not None:
            numbers = np.unique(self.groups, return_inverse=True)[1]
            return np.asarray(rng.permutation(numbers.max() + 1) % count, np.int8).take(numbers)
        if len(self.y) > _EVEN_BY_CHANCE:
            return rng.integers(0, count, len(self.y), np.int8)
        order = rng.permutation(len(self.y))
        labels = self.y[order].astype(np.int16)  # which numpy sorts in one pass
        folds = np.empty(len(order), np.int8)
        folds[order[np.argsort(labels, kind="stable")]] = np.arange(len(order)) % count
        return folds

    def with_rows(self, rows: Array) -> Self:
        """These rows alone."""
        weights = None if self.weights is None else self.weights[rows]
        groups = None if self.groups is None else self.groups[rows]
        X = self.X.take(rows, axis=0)
        return attrs.evolve(self, X=X, y=self.y.take(rows), weights=weights, groups=groups)

    def with_columns(self, columns: Array) -> Self:
        """These encoded columns alone."""
        X = self.X.take(columns, axis=1)
        return attrs.evolve(
            self,
            X=X,
            sources=self.sources[columns],
            roles=self.roles[columns],
            may_drift=self.may_drift[columns],
        )


@attrs.frozen(eq=False)
class Context:
    """A part's only source of randomness and threads, so that a seed fixes the model."""

    rng: np.random.Generator
    threads: int = 1
    progress: Progress = lambda done: None
    """Call it now and then in a long fit. It raises once the fit has been interrupted."""

    def map(self, work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        """Run ``work`` on each item, in parallel. Draw any random numbers beforehand."""
        return run_each(work, items, self.threads)
