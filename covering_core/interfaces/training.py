"""What a part is given to learn from."""

import enum
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Self

import attrs
import numpy as np

from covering_core.interfaces.design import Design
from covering_core.support.arrays import Array, Bools, Floats, Ints
from covering_core.support.threads import Item, Progress, Result, run_each


class Role(enum.IntEnum):
    """What an encoder declares of an output, so that covers know how to treat it."""

    NUMBER = 0
    """A measurement."""
    MISSING = 1
    """1 where the cell is missing, else 0. The core adds it, as its column's last."""
    INDICATOR = 2
    """1 for one value, else 0. All its column's outputs are such, and at most one is 1."""
    CLASS_RATE = 3
    """Learned from labels, as in target encoding, and so never strange."""
    FREQUENCY = 4
    """How common the value is. Only a low one is strange."""
    TIME = 5
    """It only moves on, so only an early one is strange."""
    MONTH = 6
    WEEKDAY = 7
    HOUR = 8
    SCORE = 9
    """What the cell adds to a class's log odds, but for a factor: one a class, or of two one."""
    STRANGENESS = 10
    """How unlike training the cell is, by its encoder's own measure; zero for a usual one."""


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
    """Each row's weight, all positive; only for a cover that ``takes_weights``."""
    groups: Ints | None = None
    """Each row's ``Design.blocks``. A group's rows must stay on one side of every split."""
    may_drift: Bools = attrs.field()
    """Which encoded columns must never make a row strange."""

    cases: Ints | None = None
    """Each row's ``Design.cases``."""
    anomalous: Bools | None = None
    """The rows that the core would leave uncovered if they were new. A coverage counts them."""
    monotone: Ints = attrs.field()
    """By encoded column: 1 if the second class must never get less likely as it rises, -1 if never
    likelier, and else 0."""

    @monotone.default
    def _none_is_monotone(self) -> Ints:
        return np.zeros(len(self.roles), np.int32)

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

    @cached_property
    def design(self) -> Design:
        """What each row weighs, and which rows hang together."""
        return Design(y=self.y, weights=self.weights, cases=self.cases, blocks=self.groups)

    def folds(self, count: int, rng: np.random.Generator) -> Array:
        """A random fold for each row, by the design."""
        return self.design.folds(count, rng)

    def with_rows(self, rows: Array) -> Self:
        """These rows alone."""
        by_row = {
            n: getattr(self, n) for n in ("X", "y", "weights", "groups", "cases", "anomalous")
        }
        taken = {name: each.take(rows, axis=0) for name, each in by_row.items() if each is not None}
        return attrs.evolve(self, **taken)

    def with_columns(self, columns: Array) -> Self:
        """These encoded columns alone."""
        X = self.X.take(columns, axis=1)
        return attrs.evolve(
            self,
            X=X,
            sources=self.sources[columns],
            roles=self.roles[columns],
            may_drift=self.may_drift[columns],
            monotone=self.monotone[columns],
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
