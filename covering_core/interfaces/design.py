"""The sampling design of some rows: what each weighs, and which of them are not independent."""

from functools import cached_property
from typing import Self

import attrs
import numpy as np

from covering_core.support.arrays import Array, Bools, Floats, Ints, even_sample

LEAST_HOLDERS = 5
"""The independent rows that must hold a value or a word, for a model to keep it."""
_EVEN_BY_CHANCE = 50_000
"""Among more blocks, random folds are even enough, and a shuffle would be slow."""


@attrs.frozen(eq=False, kw_only=True)
class Design:
    """The one source of folds, and of how much a set of rows tells.

    Each array has an entry a row. With none, every row stands alone and weighs 1.
    """

    y: Ints
    weights: Floats | None = None
    """Positive, with a mean near 1."""
    cases: Ints | None = None
    """A case is what counts as one independent row: a lone row, the copies of one, or a group."""
    blocks: Ints | None = None
    """A block stays on one side of every split: a case, or the cases of a stretch of time."""

    def __len__(self) -> int:
        return len(self.y)

    def take(self, rows: Array | slice) -> Self:
        """These rows alone."""
        fields = attrs.asdict(self, recurse=False).items()
        return type(self)(**{name: each[rows] for name, each in fields if each is not None})

    @cached_property
    def row_weights(self) -> Floats:
        """The weights, or ones."""
        return np.ones(len(self)) if self.weights is None else self.weights

    @cached_property
    def row_cases(self) -> Ints:
        """The cases, or each row's own number."""
        return np.arange(len(self), dtype=np.int32) if self.cases is None else self.cases

    @cached_property
    def row_blocks(self) -> Ints:
        """The blocks, or else the cases."""
        return self.row_cases if self.blocks is None else self.blocks

    def folds(self, count: int, rng: np.random.Generator) -> Array:
        """A random fold for each row. Blocks stay whole, and each class's are spread evenly."""
        labels, places = self._block_labels
        dtype = np.min_scalar_type(-count)
        if len(labels) > _EVEN_BY_CHANCE and np.bincount(labels).min() > count**2 * 100:
            return rng.integers(0, count, len(labels), dtype)[places]
        order = rng.permutation(len(labels))
        order = order[np.argsort(labels[order], kind="stable")]
        folds = np.empty(len(order), dtype)
        folds[order] = np.arange(len(order)) % count
        return folds[places]

    @cached_property
    def _block_labels(self) -> tuple[Array, Array | slice]:
        """The class of one row of each block, and each row's place among the blocks."""
        if self.blocks is None:
            return self.y.astype(np.int16), slice(None)  # which numpy sorts in one pass
        labels = np.full(self.blocks.max(initial=0) + 1, -1, np.int16)
        labels[self.blocks] = self.y
        return labels[labels >= 0], (np.cumsum(labels >= 0) - 1)[self.blocks]

    def holders(self, codes: Array, n_values: int) -> Array:
        """For each value, the number of cases that have it, given each row's."""
        holders = np.bincount(codes, minlength=n_values)
        if self.cases is None:
            return holders
        rows = self._rows_with_company
        pairs = np.sort(self.cases[rows] * np.int64(n_values) + codes[rows])
        return holders - np.bincount(pairs[1:][pairs[1:] == pairs[:-1]] % n_values, None, n_values)

    @cached_property
    def _rows_with_company(self) -> Array:
        return np.flatnonzero(np.bincount(self.row_cases)[self.row_cases] > 1)

    def sharing_blocks(self, rows: Array) -> Bools:
        """Which rows are in a block with any of these."""
        is_touched = np.zeros(self.row_blocks.max() + 1, bool)
        is_touched[self.row_blocks[rows]] = True
        return is_touched.take(self.row_blocks)

    def effective_rows(self, flags: Bools | None = None) -> float:
        """How many independent rows would tell as much of the share that is flagged.

        The rows of a case are taken to agree (Kish's formula) as far as the flags do not show
        otherwise, and those of a block as far as they show it.
        """
        if self.weights is None and self.blocks is None:
            return float(len(self))
        weights = self.row_weights
        usual_case = (np.bincount(self.row_cases, weights) ** 2).sum() / weights.sum()
        effect = usual_case
        if flags is not None:
            residuals = flags - np.average(flags, weights=weights)
            found = max(
                (np.bincount(each, weights * residuals) ** 2).sum()
                for each in (self.row_cases, self.row_blocks)
            )
            effect = (found + usual_case) / ((weights * residuals**2).sum() + 1)
        return float(min(weights.sum() / effect, len(self)))

    def resample(self, size: int, order: Array | None = None) -> Array:
        """So many rows, each as often as its weight says, evenly spaced along this order."""
        order = np.arange(len(self)) if order is None else order
        running = np.cumsum(self.row_weights[order])
        marks = (np.arange(size) + 0.5) / size * running[-1]
        return np.asarray(order[np.searchsorted(running, marks)])

    def sample(self, most: int) -> Array | slice:
        """At most so many rows that stand for all, with no weights."""
        if self.weights is None:
            return even_sample(len(self), most)
        return self.resample(min(len(self), most), np.random.default_rng(0).permutation(len(self)))
