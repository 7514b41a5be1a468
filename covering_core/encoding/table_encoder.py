"""The encodings of all a table's features, with their gaps filled and their outputs scaled."""

from functools import cached_property
from typing import NamedTuple

import attrs
import numpy as np

from covering_core.data.schema import CATEGORY, TEXT, Column, Schema
from covering_core.data.table import Table
from covering_core.encoding import encoding_kernels as kernels
from covering_core.encoding.features import Feature
from covering_core.interfaces.encoder import Identity, Output
from covering_core.interfaces.part import UNSAVED
from covering_core.interfaces.training import Role
from covering_core.support.arrays import Array, Bools, Floats, Ints, require, within
from covering_core.support.errors import CellError, InputError
from covering_core.support.threads import row_blocks, run_each


class Encoded(NamedTuple):
    """Encoded rows."""

    X: Floats
    anomalies: Floats
    """How many of a row's values are new or missing where that is rare."""


@attrs.frozen(eq=False, kw_only=True)
class TableEncoder:
    """A feature of categories has an *entry* for each of them, and a last one for any other."""

    schema: Schema
    features: tuple[Feature, ...] = attrs.field(default=(), metadata=UNSAVED)
    fill: Floats
    """(features,) What stands for a missing cell: the median, or a category's position."""
    low: Floats
    """(features,) The least value in training."""
    high: Floats
    """(features,) The greatest."""
    single: Bools
    """(features,) Whether cells are rounded to float32, so that any source gives the same."""
    anomalous: Bools
    """(entries of all features,) Whether a row with that value is uncovered."""
    anomalous_gaps: Bools
    """(features,) The same of a row that lacks the cell."""
    anomalous_blank: bool
    """The same of a row that lacks them all."""
    offset: Floats
    """(encoded columns,) An output becomes ``(value - offset) / scale``."""
    scale: Floats  # (encoded columns,)

    @property
    def names(self) -> tuple[str, ...]:
        return self.schema.names

    @property
    def width(self) -> int:
        """The number of encoded columns."""
        return len(self.offset)

    @cached_property
    def outputs(self) -> list[Output]:
        return [output for feature in self.features for output in feature.outputs]

    @cached_property
    def starts(self) -> Ints:
        """Each feature's first encoded column, and then the number of those."""
        return np.cumsum([0, *(len(each.outputs) for each in self.features)], dtype=np.int32)

    @cached_property
    def sources(self) -> Ints:
        """Each encoded column's feature."""
        return np.arange(len(self.features), dtype=np.int32).repeat(np.diff(self.starts))

    @cached_property
    def entries(self) -> Array:
        """The number of entries of each feature; 0 unless it is of categories."""
        return np.array([len(c.categories) + (c.kind == CATEGORY) for c in self.schema.features])

    def columns_of(self, feature: int) -> Array:
        """The encoded columns that a feature's encoder gives: all but the flag of its gaps."""
        end = self.starts[feature + 1] - self.features[feature].flags_gaps
        return np.arange(self.starts[feature], end)

    def anomalous_entries(self, feature: int) -> Bools:
        return self.anomalous[slice(*self._plan.entry_starts[feature : feature + 2])]

    def scaled(self, values: Floats, columns: Array) -> Floats:
        """Outputs, whose last axis is these encoded columns, scaled as ``encode`` does."""
        out = np.array(values, np.float64, order="C")
        units = self._rounds[columns], self.offset[columns], self.scale[columns]
        kernels.scale_cells(out.ravel(), *units, out.ravel())
        return out

    @cached_property
    def _is_identity(self) -> Bools:
        return np.array([type(each.encoding) is Identity for each in self.features])

    @cached_property
    def _rounds(self) -> Bools:
        return np.asarray((self.single & self._is_identity)[self.sources])

    @cached_property
    def _plan(self) -> kernels.Plan:
        """An encoding of categories is asked once, for all of them."""
        tables = [
            self.scaled(self.features[at].by_entry, self.columns_of(at)).T.ravel()
            for at in np.flatnonzero(self.entries).tolist()
        ]
        derived = {
            "is_identity": self._is_identity,
            "flags_gaps": np.array([each.flags_gaps for each in self.features]),
            "entry_starts": np.cumsum([0, *self.entries]),
            "table_starts": np.cumsum([0, *self.entries * np.diff(self.starts)]),
            "tables": np.concatenate([np.empty(0), *tables]),
        }
        fields = kernels.Plan._fields
        return kernels.Plan._make(derived[n] if n in derived else getattr(self, n) for n in fields)

    @cached_property
    def _asked(self) -> list[int]:
        """The features whose encoding is asked about every block."""
        return list(np.flatnonzero(~self._is_identity & (self.entries == 0)).tolist())

    @cached_property
    def _repeated(self) -> list[Array] | None:
        """What ``scale_cells`` needs, if every feature is only scaled."""
        if self.width > len(self.features) or not self._is_identity.all():
            return None
        return [
            np.tile(a, max(1, 512 // self.width)) for a in (self.single, self.offset, self.scale)
        ]

    def encode(self, table: Table, rows: slice, out: Floats | None = None) -> Encoded:
        """Encode a block of a table's rows, into ``out`` if given."""
        block = table.values[rows]
        X = np.empty((len(block), self.width)) if out is None else out
        anomalies = np.zeros(len(block))
        if self._repeated and table.values.flags.c_contiguous:
            flat = np.require(block, np.float64, ("C", "A", "W")).ravel()
            if kernels.scale_cells(flat, *self._repeated, X.ravel()):  # type: ignore[call-arg]
                return Encoded(X, anomalies)
        work = np.empty((3, kernels.TILE))
        if not kernels.expand(*_flat(table.values, rows), self._plan, work, X, anomalies):
            raise infinity_in(table.take(rows))
        for at in self._asked:
            kept: Array | slice
            if at in self.derived and block.shape[1] > len(self.features):
                outputs = block[:, self.derived[at]][
                    kept := ~np.isnan(block[:, self.derived[at][0]])
                ]
            else:
                kept, cells = cells_of(table, rows, at, self.fill[at], self.single[at])
                outputs = self.features[at].encode(cells)
            if not isinstance(kept, slice):  # a text has no median to stand for a gap
                X[np.ix_(~kept, self.columns_of(at))] = 0.0
            self.put(X, at, kept, outputs)
        return Encoded(X, anomalies)

    def put(self, X: Floats, feature: int, rows: Array | slice, outputs: Floats) -> None:
        """Write a feature's outputs for these rows, scaled."""
        columns = self.columns_of(feature)
        is_scaled = not self.offset[columns].any() and (self.scale[columns] == 1).all()
        X[rows, columns[0] : columns[-1] + 1] = (
            outputs if is_scaled else self.scaled(outputs, columns)
        )

    def encode_all(self, table: Table, threads: int = 1) -> Encoded:
        """Encode a whole table."""
        X, anomalies = np.empty((len(table), self.width)), np.zeros(len(table))

        def encode_block(rows: slice) -> None:
            if (found := self.encode(table, rows, X[rows]).anomalies).any():
                anomalies[rows] = found

        run_each(encode_block, row_blocks(len(table), self.width, threads), threads)
        return Encoded(X, anomalies)

    @cached_property
    def derived(self) -> dict[int, Array]:
        """For each feature of text, the places of its outputs in a widened table."""
        places, end = {}, len(self.features)
        for at in [at for at, column in enumerate(self.schema.features) if column.kind == TEXT]:
            places[at], end = end + np.arange(count := len(self.columns_of(at))), end + count
        return places

    @cached_property
    def wide_schema(self) -> Schema:
        """The schema of a widened table."""
        more, named = [], self.schema.features
        for at in self.derived:
            more += [
                Column(name=self.outputs[c].name, may_drift=named[at].may_drift)
                for c in self.columns_of(at)
            ]
        for at in self._scored:
            labels = tuple(map(str, self.features[at].names.classes))
            name = f"the class that {named[at].name} suggests"
            more.append(
                Column(name=name, kind=CATEGORY, categories=labels, may_drift=named[at].may_drift)
            )
        return attrs.evolve(self.schema, columns=(*self.schema.columns, *more))

    @cached_property
    def _scored(self) -> dict[int, Array]:
        """For each text with a score for each of several classes, the places of those."""
        found = {
            at: places[[self.outputs[c].role == Role.SCORE for c in self.columns_of(at)]]
            for at, places in self.derived.items()
        }
        return {at: places for at, places in found.items() if len(places) > 2}

    def shown(self, feature: int, *, with_scores: bool = True) -> list[int]:
        """The columns of a widened table that stand for a feature. Many scores show as the best."""
        if feature not in self.derived:
            return [feature]
        hidden, best = [Role.STRANGENESS], []
        if feature in self._scored:
            best = [
                len(self.wide_schema.names) - len(self._scored) + [*self._scored].index(feature)
            ]
        hidden += [Role.SCORE] * bool(best or not with_scores)
        places = zip(self.derived[feature].tolist(), self.columns_of(feature), strict=True)
        return best + [at for at, column in places if self.outputs[column].role not in hidden]

    def widened(self, table: Table, X: Floats | None = None) -> Table:
        """The table, followed by the outputs of its text, which stand for that text from then on.

        A model keeps no text, so its rules, its background rows and its profile are of these.
        """
        if not self.derived:
            return table
        X, parts = self.encode_all(table).X if X is None else X, [table.values]
        for at, columns in ((at, self.columns_of(at)) for at in self.derived):
            outputs = X[:, columns] * self.scale[columns] + self.offset[columns]
            parts.append(np.where(np.isnan(table.values[:, [at]]), np.nan, outputs))
        values = np.hstack(parts)
        best = [
            values[:, own].argmax(axis=1) + 0 * values[:, own[0]] for own in self._scored.values()
        ]
        return attrs.evolve(table, values=np.column_stack([values, *best]), schema=self.wide_schema)

    def validate(self) -> None:
        """Raise ValueError if what was read from a file is inconsistent."""
        by_feature = self.fill, self.low, self.high, self.single, self.anomalous_gaps
        require({each.shape for each in by_feature} == {(len(self.features),)}, "an entry a column")
        require(self.offset.shape == self.scale.shape == (self.starts[-1],), "a scale an output")
        require(np.isfinite(np.r_[*by_feature, self.offset, self.scale]).all(), "finite numbers")
        is_text = self.entries > 0
        require(within(self.fill[is_text] / self.entries[is_text], 0, 1), "a known fill")
        require(self.anomalous.shape == (self.entries.sum(),), "a flag an entry")
        require((self.scale > 0).all() and not self._plan.flags_gaps[is_text].any(), "scales")


def cells_of(
    table: Table, rows: slice, at: int, fill: float, single: bool
) -> tuple[Array | slice, Array]:
    """Which of these rows a feature's encoder is given, and their cells as it takes them."""
    cells, column = table.values[rows, at].astype(np.float64), table.schema.features[at]
    gaps = np.isnan(cells)
    if column.kind == TEXT:
        texts, codes = table.unseen.get(at, ()), cells[~gaps].astype(np.intp).tolist()
        return ~gaps if gaps.any() else slice(None), np.fromiter(
            map(texts.__getitem__, codes), object, len(codes)
        )
    cells[gaps] = fill
    if column.kind == CATEGORY:
        return slice(None), np.minimum(cells, column.greatest).astype(np.intp)
    if single:
        kernels.scale_cells(cells, np.ones(1, bool), np.zeros(1), np.ones(1), cells)
    return slice(None), cells


def _flat(values: Array, rows: slice) -> tuple[Floats, tuple[int, int]]:
    """A block's cells as a flat array, with the steps between its rows and its columns."""
    if values.dtype == np.float64 and values.flags.f_contiguous and values.flags.behaved:
        return values.T.ravel()[rows.start :], (1, len(values))
    return np.require(values[rows], np.float64, ("C", "A", "W")).ravel(), (values.shape[1], 1)


def infinity_in(table: Table) -> InputError:
    """The error for a table's first infinite cell."""
    row, column = np.argwhere(np.isinf(table.values))[0]
    return CellError(
        f"{table.place(int(row))} has infinity in column {table.schema.names[column]!r}; "
        "give a finite number, or leave the cell missing"
    )
