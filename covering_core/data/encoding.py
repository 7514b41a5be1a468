"""From a typed table to the matrix that parts see."""

from functools import cached_property
from typing import NamedTuple

import attrs
import numpy as np

from covering_core.data import encoding_kernels as kernels
from covering_core.data.schema import CATEGORY, DATE, NUMBER, Schema
from covering_core.data.table import Table
from covering_core.interfaces.training import LOOKED_UP, Role
from covering_core.support.arrays import Array, Bools, Floats, Ints, require, within
from covering_core.support.errors import InputError
from covering_core.support.threads import row_blocks, run_each

_ROLES = {
    NUMBER: (Role.NUMBER, Role.MISSING),
    DATE: (Role.TIME, Role.MONTH, Role.WEEKDAY, Role.HOUR, Role.MISSING),
    CATEGORY: (Role.INDICATOR, Role.CLASS_RATE, Role.FREQUENCY),
}


class Encoded(NamedTuple):
    """Encoded rows."""

    X: Floats
    anomalies: Floats
    """How many of a row's values are new or missing where that is rare."""


@attrs.frozen(eq=False, kw_only=True)
class Encoder:
    """How each feature becomes one or more encoded columns.

    A text feature has an *entry* for each of its categories, and a last one for any other value.
    """

    schema: Schema
    fill: Floats
    """For each feature, what stands for a missing cell: the median, or a category's position."""
    low: Floats
    """With ``high``, each feature's range in training."""
    high: Floats
    single: Bools
    """For each feature, whether it is rounded to float32, so that any source gives the same."""
    anomalous: Bools
    """For the entries of every text feature in turn, whether a row with that value is uncovered."""
    anomalous_gaps: Bools
    """For each feature, the same of a row that lacks it."""
    anomalous_blank: bool
    """The same of a row that lacks them all."""
    sources: Ints
    """For each encoded column, as in the next four: its feature."""
    roles: Ints
    details: Ints
    """An indicator's category; a class rate's row of ``class_sets``; or the days in the periods by
    which a time later than training is moved back, where 0 moves it to the latest."""
    offset: Floats
    scale: Floats
    lookups: Floats
    """For every class rate and frequency in turn, its value for each entry of its feature."""

    @property
    def names(self) -> tuple[str, ...]:
        """The features' names."""
        return self.schema.names

    @property
    def width(self) -> int:
        """The number of encoded columns."""
        return len(self.sources)

    @cached_property
    def starts(self) -> Ints:
        """Each feature's first encoded column, and then the number of those."""
        return np.searchsorted(self.sources, np.arange(len(self.names) + 1)).astype(np.int32)

    @cached_property
    def entries(self) -> Array:
        """The number of entries of each feature; 0 unless it is text."""
        features = self.schema.features
        return np.array([len(each.categories) + (each.kind == CATEGORY) for each in features])

    @cached_property
    def _plan(self) -> kernels.Plan:
        looked_up = np.isin(self.roles, LOOKED_UP)
        sizes = self.entries[self.sources] * looked_up
        return kernels.Plan(
            fill=self.fill,
            high=self.high,
            single=self.single,
            starts=self.starts,
            roles=self.roles,
            arguments=np.where(looked_up, np.cumsum(sizes) - sizes, self.details),
            lookups=self.lookups,
            offset=self.offset,
            scale=self.scale,
            value_starts=np.cumsum([0, *self.entries]),
            anomalous=self.anomalous,
            anomalous_gaps=self.anomalous_gaps,
            anomalous_blank=self.anomalous_blank,
        )

    @cached_property
    def _only_scales(self) -> bool:
        return bool((self.roles == Role.NUMBER).all())

    @cached_property
    def _repeated(self) -> tuple[Bools, Floats, Floats]:
        repeats = max(1, 512 // self.width)
        single = np.tile(self.single, repeats)
        return single, np.tile(self.offset, repeats), np.tile(self.scale, repeats)

    def encode(self, table: Table, rows: slice, out: Floats | None = None) -> Encoded:
        """Encode a block of a table's rows, into ``out`` if given."""
        block = table.values[rows]
        X = np.empty((len(block), self.width)) if out is None else out
        anomalies = np.zeros(len(block))
        if self._only_scales and table.values.flags.c_contiguous:
            block = np.require(block, np.float64, ("C", "A", "W"))
            if kernels.scale_cells(block.ravel(), *self._repeated, X.ravel()):
                return Encoded(X, anomalies)
        cells = _flat(table.values, rows)
        if not kernels.expand(*cells, self._plan, kernels.workspace(), X, anomalies):
            raise infinity_in(table.take(rows))
        return Encoded(X, anomalies)

    def encode_all(self, table: Table, threads: int = 1) -> Encoded:
        """Encode a whole table."""
        X, anomalies = np.empty((len(table), self.width)), np.zeros(len(table))

        def encode_block(rows: slice) -> None:
            if (found := self.encode(table, rows, X[rows]).anomalies).any():
                anomalies[rows] = found

        run_each(encode_block, row_blocks(len(table), self.width, threads), threads)
        return Encoded(X, anomalies)

    def scaled(self, values: Floats, columns: Array) -> Floats:
        """Unscaled values of these encoded columns, scaled exactly as ``encode`` does."""
        out, single = values.copy(), self.single[self.sources[columns]]
        units = self.offset[columns], self.scale[columns]
        kernels.scale_cells(out.ravel(), single, *units, out.ravel())
        return out

    def by_entry(self, column: int) -> Floats:
        """A text feature's encoded column, unscaled, for each of the feature's entries."""
        size, start = self.entries[self.sources[column]], self._plan.arguments[column]
        if self.roles[column] == Role.INDICATOR:
            return np.asarray(np.arange(size) == start, np.float64)
        return self.lookups[start : start + size]

    def anomalous_entries(self, feature: int) -> Bools:
        """Which of a text feature's entries leave a row uncovered."""
        return self.anomalous[slice(*self._plan.value_starts[feature : feature + 2])]

    def probe_rows(self, count: int) -> Floats:
        """Encoded rows drawn evenly from each feature's training range; the same at every call."""
        shares = np.random.default_rng(0).random((count, len(self.names)))
        codes = np.floor(shares * (self.entries - 1))
        values = np.where(self.entries, codes, self.low * (1 - shares) + self.high * shares)
        return self.encode_all(Table(values, self.schema)).X

    def validate(self) -> None:
        """Raise ValueError if an encoder read from a file is inconsistent."""
        self.schema.validate()
        n_features, shape = len(self.names), self.sources.shape
        for values in (self.fill, self.low, self.high):
            require(
                values.shape == (n_features,) and np.isfinite(values).all(), "a number a column"
            )
        for each in (self.offset, self.scale, self.roles, self.details):
            require(each.shape == shape == (each.size,), "a number an encoded column")
        require(np.isfinite([self.offset, self.scale]).all() and (self.scale > 0).all(), "scales")
        require(
            within(self.sources, 0, n_features) and within(np.diff(self.sources), 0, 2), "sources"
        )
        require(np.diff(self.starts).all(), "an encoded column for every feature")
        kinds = [self.schema.features[source].kind for source in self.sources.tolist()]
        require(
            all(r in _ROLES[k] for r, k in zip(self.roles.tolist(), kinds, strict=True)), "roles"
        )
        is_text, sizes = self.entries > 0, self.entries[self.sources]
        require(within(self.fill[is_text] / self.entries[is_text], 0, 1), "a known fill")
        indicators = self.roles == Role.INDICATOR
        require(
            within(self.details[indicators] / (sizes[indicators] - 1), 0, 1), "known indicators"
        )
        require(within(self.details, 0, np.inf), "known classes")
        require(self.anomalous.shape == (self.entries.sum(),), "a flag an entry")
        require(self.anomalous_gaps.shape == self.single.shape == (n_features,), "a flag a column")
        require(self.lookups.shape == (sizes[np.isin(self.roles, LOOKED_UP)].sum(),), "lookups")
        require(np.isfinite(self.lookups).all(), "finite lookups")


def _flat(values: Array, rows: slice) -> tuple[Floats, int, int]:
    """A block's cells as a flat array, with the steps between its rows and its columns."""
    if values.dtype == np.float64 and values.flags.f_contiguous and values.flags.behaved:
        return values.T.ravel()[rows.start :], 1, len(values)
    return np.require(values[rows], np.float64, ("C", "A", "W")).ravel(), values.shape[1], 1


def infinity_in(table: Table) -> InputError:
    """The error for a table's first infinite cell."""
    row, column = np.argwhere(np.isinf(table.values))[0]
    return InputError(
        f"{table.place(int(row))} has infinity in column {table.schema.names[column]!r}; "
        "give a finite number, or leave the cell missing"
    )
