"""Every decision of the typing step, which prediction then applies."""

import math
from functools import cached_property, lru_cache

import attrs

from covering_core.data.cells import TIME_OF_DAY
from covering_core.data.dates import DAY, FIRST_YEAR, date_text
from covering_core.data.texts import GAPS, MEASUREMENT_GAPS, Vocabulary
from covering_core.interfaces.encoder import Encoder
from covering_core.interfaces.part import UNSAVED
from covering_core.support.arrays import require

KINDS = ("number", "category", "date", "text", "left out")
NUMBER, CATEGORY, DATE, TEXT, LEFT_OUT = KINDS
"""Text is prose, or whatever a user's encoder reads as such. A model names none of its values."""
PACKED = "sparse columns"
"""The name of the text into which wide sparse input is packed."""
MISSING = ""
"""The category of a missing cell, in a text column that had some in training."""


@attrs.frozen(eq=False, kw_only=True)
class Column:
    """An input column."""

    name: str
    kind: str = NUMBER
    categories: tuple[str, ...] = ()
    """A text column's values, sorted. None of them is a gap, but for ``MISSING``."""
    unit: str = ""
    """What training wrote beside a column's numbers; or that they are durations or times of day."""
    date_format: str = ""
    """For ``strptime``: how training wrote the days, unless they were typed or in ISO form."""
    first_year: int = FIRST_YEAR
    """Of the hundred that a year of two digits stands for."""
    zoned: bool | None = None
    """Whether training's dates had time zones, if that is known."""
    may_drift: bool = False
    """Whether it must never make a row strange: the user said so, or it advances with time."""
    direction: int = 0
    """1 if the second class must never get less likely as it rises, -1 if never likelier."""
    boolean: bool = False
    """Whether training's numbers were true and false."""
    pooled: bool = False
    """Whether the values that few training rows held are left unnamed, and so count as unseen."""
    idle: bool = False
    """Whether it is a text that was left out since it told nothing."""
    encoder: Encoder | None = attrs.field(default=None, metadata=UNSAVED)
    """The one that the user chose."""

    @property
    def has_gaps(self) -> bool:
        """Whether a gap is one of a text column's categories."""
        return self.categories[:1] == (MISSING,)

    @property
    def greatest(self) -> float:
        """The last value that means anything to a model. For text, it stands for all unnamed."""
        return len(self.categories) if self.kind in (CATEGORY, TEXT) else math.inf

    @property
    def is_time(self) -> bool:
        """Whether its seconds are shown as dates or as times of day."""
        return self.kind == DATE or self.unit == TIME_OF_DAY

    def time_text(self, seconds: float) -> str:
        if self.kind == DATE:
            return date_text(seconds)
        return date_text(min(max(seconds, 0), DAY - 1))[11:] or "00:00:00"

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(self.categories)


@attrs.frozen(kw_only=True)
class Choices:
    """What the user said of the training table, as the estimator's parameters."""

    categorical: list[str] | None = None
    keep_identifiers: bool = False
    decimal: str | None = None
    date_order: str | None = None


@attrs.frozen(eq=False, kw_only=True)
class Schema:
    """How a table is read."""

    columns: tuple[Column, ...]
    named: bool = True
    """Whether the names came from the data. If not, columns are matched by position."""
    decimal: str = "."
    grouped: bool = False
    """Whether training parted thousands with the mark that is not ``decimal``."""
    choices: Choices = attrs.Factory(Choices)
    category_gaps: tuple[str, ...] = GAPS
    """The spellings of a missing cell among text, in lower case."""
    measurement_gaps: tuple[str, ...] = MEASUREMENT_GAPS
    """The same among numbers and dates."""
    width: int = 0
    """The columns of the sparse input, if these were packed from that."""

    @classmethod
    def of_numbers(cls, width: int) -> "Schema":
        """The schema of a plain matrix."""
        return cls(columns=tuple(Column(name=name) for name in numbered_names(width)), named=False)

    @cached_property
    def positions(self) -> list[int]:
        """Where the features are among the columns."""
        return [at for at, column in enumerate(self.columns) if column.kind != LEFT_OUT]

    @cached_property
    def features(self) -> tuple[Column, ...]:
        """The columns that are not left out."""
        return tuple(self.columns[at] for at in self.positions)

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The features' names."""
        return tuple(column.name for column in self.features)

    @cached_property
    def inputs(self) -> tuple[str, ...]:
        """All the columns' names."""
        return tuple(column.name for column in self.columns)

    @cached_property
    def directions(self) -> dict[str | int, int]:
        """Those of the monotone features, by name."""
        return {column.name: column.direction for column in self.features if column.direction}

    @cached_property
    def all_numbers(self) -> bool:
        return all(column.kind == NUMBER for column in self.features)

    def validate(self) -> None:
        """Raise ValueError if a schema read from a file is inconsistent."""
        names = {column.name for column in self.columns}
        require(self.features and len(names) == len(self.columns), "distinct columns")
        numbers = [name.removeprefix("column") for name in self.inputs[:-1]]
        is_packed = self.inputs[-1] == PACKED and all(map(str.isdecimal, numbers))
        require(self.width == 0 or (self.width > 0 and is_packed), "packed columns")
        require(self.decimal in (".", ","), "a decimal mark")
        for column in self.columns:
            require(column.kind in KINDS, "known kinds of column")
            require(0 < column.first_year <= 9900, "a century")
            require(abs(column.direction) <= (column.kind == NUMBER), "directions of numbers")
            is_text = bool(column.categories) or column.pooled
            require(is_text == (column.kind == CATEGORY), "categories for text")
            require(len(set(column.categories)) == len(column.categories), "distinct categories")


@lru_cache(maxsize=8)
def numbered_names(count: int) -> tuple[str, ...]:
    """Names for columns that have none."""
    return tuple(f"column{number}" for number in range(1, count + 1))
