"""From a table to the matrix that parts see: filled, scaled, and with text as indicators."""

from functools import cached_property
from typing import NamedTuple, Self

import attrs
import numpy as np

from covering_core.data import encoding_kernels as kernels
from covering_core.data.scaling import offset_and_scale, summarise
from covering_core.data.table import Table, match_texts, numbered_names
from covering_core.support.arrays import Array, Bools, Floats, Ints, even_sample, require, within
from covering_core.support.errors import InputError
from covering_core.support.limits import MAX_CATEGORIES, MAX_COLUMNS, refuse_past
from covering_core.support.threads import row_blocks, run_each

MISSING = ""
"""The category of a missing cell, in a text column that had some in training."""

_SUMMARY_ROWS = 8192


class Encoded(NamedTuple):
    """Encoded rows."""

    X: Floats
    anomalies: Floats
    """The number of unseen categories in each row, plus one if its every feature is missing."""


@attrs.frozen(eq=False)
class Encoder:
    """The schema of the training table. Arrays have one entry an input column."""

    names: tuple[str, ...]
    named: bool
    """Whether the names came from the data. If not, columns are matched by position."""
    categories: tuple[tuple[str, ...], ...]
    """A text column's values, sorted; empty for a numeric column."""
    fill: Floats
    """What stands for a missing cell: the median, or the position of a category."""
    offset: Floats
    scale: Floats
    low: Floats
    """With ``high``, the range of the training values."""
    high: Floats

    @classmethod
    def fit(cls, table: Table, scaling: str, threads: int = 1) -> Self:
        """Learn the schema of a table that has rows."""
        width = table.values.shape[1]
        refuse_past(width, MAX_COLUMNS, "columns", "leave some out")
        names = table.names or numbered_names(width)
        low, high = _ranges(table.values, threads)
        if np.isneginf(low).any() or np.isposinf(high).any():
            raise _infinity(table.values, names, 0)
        sample = np.array(table.values[even_sample(len(table), _SUMMARY_ROWS)], np.float64)
        empty = low > high
        low[empty] = high[empty] = 0.0
        sample[0] = np.where(np.isnan(sample).all(axis=0), low, sample[0])
        summary = summarise(sample)
        fill = summary.median
        offset, scale = offset_and_scale(scaling, summary, low, high)
        categories: list[tuple[str, ...]] = [()] * width
        for column, texts in table.categories.items():
            codes = np.nan_to_num(table.values[:, column], nan=len(texts)).astype(np.intp)
            counts = np.bincount(codes, minlength=len(texts) + 1)
            seen = {text: n for text, n in zip([*texts, MISSING], counts, strict=True) if n}
            what = f"categories in column {names[column]!r}"
            refuse_past(len(seen), MAX_CATEGORIES, what, "leave it out, or group its values")
            known = categories[column] = tuple(sorted(seen))
            fill[column] = 0 if MISSING in seen else np.argmax([seen[text] for text in known])
            offset[column], scale[column] = 0.0, 1.0
        named = table.named and table.names is not None
        return cls(names, named, tuple(categories), fill, offset, scale, low, high)

    @cached_property
    def is_text(self) -> Bools:
        """Which input columns are text."""
        return np.array([bool(known) for known in self.categories])

    @cached_property
    def has_text(self) -> bool:
        return bool(self.is_text.any())

    @cached_property
    def starts(self) -> Ints:
        """Each input column's first encoded column, and then the number of those."""
        return np.cumsum([0, *(len(known) or 1 for known in self.categories)], dtype=np.int32)

    @cached_property
    def sources(self) -> Ints:
        """The input column that each encoded column came from."""
        return np.repeat(np.arange(len(self.names), dtype=np.int32), np.diff(self.starts))

    @property
    def width(self) -> int:
        """The number of encoded columns."""
        return len(self.sources)

    @cached_property
    def _repeated(self) -> tuple[Floats, Floats]:
        repeats = max(1, 512 // len(self.names))
        return np.tile(self.offset, repeats), np.tile(self.scale, repeats)

    def require_width(self, width: int) -> None:
        if width != len(self.names):
            raise InputError(
                f"X has {width} features, but CoveringClassifier is expecting "
                f"{len(self.names)} features as input"
            )

    def recoding(self, table: Table) -> dict[int, Array]:
        """For each text column, where the table's categories are among the known; -1 if unseen."""
        self.require_width(table.values.shape[1])
        return {
            column: np.append(match_texts(texts, self.categories[column]), np.nan)
            for column, texts in table.categories.items()
        }

    def encode(
        self, table: Table, rows: slice, recoding: dict[int, Array], out: Floats | None = None
    ) -> Encoded:
        """Encode a block of a table's rows, into ``out`` if given."""
        values = table.values[rows]
        if recoding or values.dtype != np.float64 or not values.flags.carray:
            values = np.array(values, np.float64, order="C")
        anomalies = np.zeros(len(values))
        for column, codes in recoding.items():
            values[:, column] = codes[np.nan_to_num(values[:, column], nan=-1).astype(np.intp)]
            anomalies += values[:, column] < 0
        X = np.empty((len(values), self.width)) if out is None else out
        scaled = np.empty_like(values) if self.has_text else X
        if not kernels.scale_cells(values.ravel(), *self._repeated, scaled.ravel()):
            if np.isinf(values).any():
                raise _infinity(values, self.names, rows.start or 0)
            missing = np.isnan(values)
            anomalies += missing.all(axis=1)
            filled = np.where(missing, self.fill, values)
            kernels.scale_cells(filled.ravel(), *self._repeated, scaled.ravel())
        if self.has_text:
            kernels.spread_categories(scaled, self.starts, self.is_text.astype(np.int32), X)
        return Encoded(X, anomalies)

    def scaled(self, values: Floats, sources: Array) -> Floats:
        """Rows of values of the input columns ``sources``, scaled exactly as ``encode`` does."""
        out = np.empty_like(values)
        kernels.scale_cells(values.ravel(), self.offset[sources], self.scale[sources], out.ravel())
        return out

    def encode_all(self, table: Table, threads: int = 1) -> Encoded:
        """Encode a whole table."""
        X, anomalies = np.empty((len(table), self.width)), np.zeros(len(table))
        recoding = self.recoding(table)

        def encode_block(rows: slice) -> None:
            if (odd := self.encode(table, rows, recoding, X[rows]).anomalies).any():
                anomalies[rows] = odd

        run_each(encode_block, row_blocks(len(table), self.width, threads), threads)
        return Encoded(X, anomalies)

    def probe_rows(self, count: int) -> Floats:
        """Encoded rows drawn evenly from each column's training range; the same at every call."""
        shares = np.random.default_rng(0).random((count, len(self.names)))
        codes = np.floor(shares * np.diff(self.starts))
        values = np.where(self.is_text, codes, self.low * (1 - shares) + self.high * shares)
        categories = {at: known for at, known in enumerate(self.categories) if known}
        return self.encode_all(Table(values, None, dict(categories))).X

    def validate(self) -> None:
        """Raise ValueError if a schema read from a file is inconsistent."""
        width = len(self.names)
        require(0 < width == len(self.categories) == len(set(self.names)), "distinct columns")
        for values in (self.fill, self.offset, self.scale, self.low, self.high):
            require(values.shape == (width,) and np.isfinite(values).all(), "a number a column")
        require((self.scale > 0).all(), "positive scales")
        sizes = np.diff(self.starts)[self.is_text]
        require(within(self.fill[self.is_text] / sizes, 0, 1), "a known category for missing cells")


def _ranges(values: Array, threads: int) -> tuple[Floats, Floats]:
    width = values.shape[1]

    def block_ranges(rows: slice) -> tuple[Floats, Floats]:
        low, high = np.full(width, np.inf), np.full(width, -np.inf)
        kernels.widen_ranges(np.require(values[rows], np.float64, ("C", "A", "W")), low, high)
        return low, high

    lows, highs = zip(*run_each(block_ranges, row_blocks(len(values), width), threads), strict=True)
    return np.min(lows, axis=0), np.max(highs, axis=0)


def _infinity(values: Array, names: tuple[str, ...], first_row: int) -> InputError:
    row, column = np.argwhere(np.isinf(values))[0]
    return InputError(
        f"row {first_row + row + 1} has infinity in column {names[column]!r}; "
        "give a finite number, or leave the cell missing"
    )
