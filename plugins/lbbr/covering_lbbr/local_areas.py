"""What LBBR learns: bins along each input column, and the classes in them."""

from functools import cached_property
from typing import Self

import attrs
import numpy as np

from covering_core import (
    Floats,
    Ints,
    State,
    TrainingData,
    even_sample,
    is_offsets,
    require,
    require_memory,
    within,
)
from covering_lbbr import kernels

_BLOCK_CELLS = 1 << 18


@attrs.frozen(eq=False)
class LocalAreas(State):
    """Input column ``i`` starts at encoded ``columns[i]``, and its bins at ``starts[i]``."""

    columns: Ints  # (inputs,)
    starts: Ints  # (inputs + 1,)
    low: Floats  # (inputs,)
    width: Floats
    """(inputs,) Of one bin; zero for a text column."""
    counts: Ints
    """(bins, classes) The training rows."""
    training_bins: Ints
    """(rows, inputs) Only the union needs them, so the product keeps none."""
    training_y: Ints  # (rows,)

    @classmethod
    def of(cls, data: TrainingData, n_bins: int, *, keep_rows: bool) -> Self:
        """Bin and count the training rows."""
        _, columns, sizes = np.unique(data.sources, return_index=True, return_counts=True)
        is_text = data.is_category[columns]
        starts = np.cumsum([0, *np.where(is_text, sizes, n_bins)], dtype=np.int32)
        require_memory(20 * int(starts[-1]) * data.n_classes, "lbbr", "use fewer bins")
        low, high = _range_less_outliers(data.X[even_sample(len(data.X), 8192)][:, columns])
        width = np.minimum(high / 2 - low / 2, 8e307) / n_bins * 2
        n_kept = len(data.X) if keep_rows else 0
        areas = cls(
            columns.astype(np.int32),
            starts,
            low,
            np.where(is_text, 0.0, np.where(width > 0, width, 1.0)),
            np.zeros((starts[-1], data.n_classes), np.int32),
            np.empty((n_kept, len(columns)), np.int32),
            data.y[:n_kept].copy(),
        )
        step = max(1, _BLOCK_CELLS // len(columns))
        for start in range(0, len(data.X), step):
            bins = areas.bins(data.X[start : start + step])
            kernels.count_classes(bins, data.y[start : start + step], areas.counts)
            if keep_rows:
                areas.training_bins[start : start + step] = bins
        return areas

    def bins(self, X: Floats) -> Ints:
        """Each row's bin in each input column."""
        bins = np.empty((len(X), len(self.columns)), np.int32)
        kernels.find_bins(X, self.columns, self.starts, self.low, self.width, bins)
        return bins

    @cached_property
    def class_rows(self) -> Floats:
        return np.asarray(self.counts[: self.starts[1]].sum(axis=0, dtype=np.float64))

    @cached_property
    def log_likelihoods(self) -> Floats:
        """Of each bin given each class, smoothed by one row spread over the column's bins.

        A bin with no rows at all says nothing; else it would favour the rarest class.
        """
        sizes = np.diff(self.starts)
        pseudo = np.repeat(1 / sizes, sizes)[:, None]
        likelihoods = np.log((self.counts + pseudo) / (self.class_rows + 1))
        return np.asarray(likelihoods * self.counts.any(axis=1, keepdims=True))

    def product(self, X: Floats) -> Floats:
        """The prior times each column's likelihood."""
        with np.errstate(divide="ignore"):
            totals = np.tile(np.log(self.class_rows), (len(X), 1))
        kernels.add_evidence(self.bins(X), self.log_likelihoods, totals)
        return np.asarray(np.exp(totals - totals.max(axis=1, keepdims=True)))

    def union(self, X: Floats) -> Floats:
        """The classes of the paper's local area; the prior where that is empty."""
        totals = np.zeros((len(X), len(self.class_rows)))
        kernels.count_local_area(self.bins(X), self.training_bins, self.training_y, totals)
        totals[~totals.any(axis=1)] = self.class_rows
        return totals

    def validate(self, n_columns: int, n_classes: int) -> None:
        shape = (len(self.columns),)
        require(
            shape[0] and self.columns.shape == self.low.shape == self.width.shape == shape, "bins"
        )
        require(self.counts.shape[1:] == (n_classes,), "counts by class")
        require(is_offsets(self.starts, len(self.counts)), "a run of bins a column")
        sizes = np.diff(self.starts)
        require(sizes.shape == shape and sizes.all(), "a bin in every column")
        require(np.isfinite(self.low).all() and within(self.width, 0, np.inf), "finite bins")
        last = self.columns.astype(np.int64) + np.where(self.width > 0, 0, sizes - 1)
        require(within(self.columns, 0, n_columns) and within(last, 0, n_columns), "known columns")
        require(within(self.counts, 0, np.inf) and self.class_rows.any(), "counted rows")
        require(self.training_bins.shape == (*self.training_y.shape, *shape), "bins for each row")
        require(self.training_y.ndim == 1 and within(self.training_y, 0, n_classes), "classes")


def _range_less_outliers(sample: Floats) -> tuple[Floats, Floats]:
    """Each column's range, less values over three times the bulk's width outside the bulk."""
    ordered = np.array(sample.T, order="C")
    ordered.sort(axis=1)
    trim = -(-len(sample) // 50) if len(sample) > 3 else 0
    bulk_low, bulk_high = ordered[:, trim, None], ordered[:, -1 - trim, None]
    with np.errstate(over="ignore"):
        margin = np.where(bulk_high > bulk_low, 3 * (bulk_high - bulk_low), np.inf)
        below = (ordered < bulk_low - margin).sum(axis=1)
        above = (ordered > bulk_high + margin).sum(axis=1)
    each = np.arange(len(ordered))
    return ordered[each, below], ordered[each, -1 - above]
