"""The encoder ``date``."""

import calendar
from collections.abc import Callable

import attrs
import numpy as np

from covering_core import (
    Array,
    Encoder,
    Encoding,
    Floats,
    Ints,
    Names,
    Output,
    Role,
    TrainingColumn,
    require,
    within,
)
from covering_encoders.rates import class_sets

_DAY, _SAMPLE_ROWS = 86_400, 8192
_SEASONAL_EVIDENCE = 2.0
"""Twelve months are few trials, so that a higher bar could hardly be reached."""
_PARTS = (
    Output("month", Role.MONTH, (1, 12), dict(enumerate(calendar.month_abbr[1:], 1))),
    Output("weekday", Role.WEEKDAY, (0, 6), dict(enumerate(calendar.day_abbr))),
    Output("hour", Role.HOUR, (0, 23), {hour: str(hour) for hour in range(24)}),
)
_PERIOD_DAYS = (364, 7, 1)


@attrs.frozen(eq=False)
class Calendar(Encoding):
    earliest: float
    latest: float
    period: int
    """In seconds. A later time is moved back by whole periods; with 0, to the latest."""
    parts: Ints
    """(outputs - 1,) 0 for the month from 1, 1 for the weekday from Monday as 0, 2 for the hour."""

    def outputs(self, names: Names) -> list[Output]:
        parts = (_PARTS[part] for part in self.parts)
        return [
            Output(names.column, Role.TIME, (self.earliest, self.latest)),
            *(each._replace(name=f"{each.name} of {names.column}") for each in parts),
        ]

    def encode(self, cells: Array) -> Floats:
        from covering_encoders.calendar_kernel import write_parts

        encoded = np.empty((len(cells), 1 + len(self.parts)))
        write_parts(
            np.array(cells, np.float64), self.latest, float(self.period), self.parts, encoded
        )
        return encoded

    def trace_encode(self, cells: Array) -> Floats:
        from covering_encoders.calendar_kernel import month_of

        time, days = np.minimum(cells, self.latest), cells // _DAY
        if self.period:
            time = cells - np.ceil((cells - time) / self.period) * self.period
        month = month_of.py_func(days)  # type: ignore[attr-defined]
        parts = month, (days + 3) % 7, (cells - days * _DAY) // 3600
        return np.column_stack([time, *(parts[at] for at in self.parts)])

    def validate(self, n_columns: int, n_classes: int) -> None:
        require(self.parts.ndim == 1 and within(self.parts, 0, len(_PARTS)), "parts of a date")


@attrs.frozen
class Date(Encoder):
    """The time itself, and its month, weekday and hour where they vary."""

    name = "date"
    interface_version = 1
    reads = "date"
    supervised = True

    def fit(self, column: TrainingColumn) -> Encoding:
        """A month that no other year repeats only restates the time, and would mislead a year on.

        Exact regions hold a later date only if it is moved back to one with the same calendar. A
        year is a long way back, so they get months only where seasons matter.
        """
        assert column.design is not None
        sampled = column.design.sample(_SAMPLE_ROWS)
        seconds, labels = column.cells[sampled], column.design.y[sampled]
        months = seconds.astype("M8[s]").astype("M8[M]").astype(np.int64)
        days = np.unique(seconds // _DAY)
        years_of_each = np.unique(np.unique(months) % 12, return_counts=True)[1]
        recurs = len(years_of_each) > 1 and np.median(years_of_each) > 1
        varies = [
            recurs and (not column.exact or _seasons_matter(months, labels)),
            len(days) > 7 and np.ptp(days % 7),
            len(days) > 1 and np.ptp(seconds % _DAY // 3600),
        ]
        parts = np.flatnonzero(np.array(varies)).astype(np.int32)
        period = _PERIOD_DAYS[parts[0]] * _DAY if parts.size and column.exact else 0
        return Calendar(float(column.cells.min()), float(column.cells.max()), period, parts)

    def state_class(self) -> type[Encoding]:
        return Calendar

    def out_of_fold(
        self, column: TrainingColumn, encoding: Encoding, folds: Callable[[], Array]
    ) -> Floats:
        """Labels only choose the parts, and only for covers that get no folds."""
        return encoding.encode(column.cells)


def _seasons_matter(months: Array, labels: Ints) -> bool:
    """Whether a month departs from its year in the same way as it does in other years."""
    years = np.unique(months // 12, return_inverse=True)[1]
    for classes in class_sets(max(int(labels.max()) + 1, 2)):
        hits = classes[labels]
        residuals = hits - (np.bincount(years, hits) / np.bincount(years))[years]
        sums = np.bincount(years * 12 + months % 12, residuals, 12 * years.max() + 12).reshape(
            -1, 12
        )
        agreement = (sums.sum(axis=0) ** 2 - (sums**2).sum(axis=0)).sum()
        variance = 2 * ((sums**2).sum(axis=0) ** 2 - (sums**4).sum(axis=0)).sum()
        if agreement > _SEASONAL_EVIDENCE * np.sqrt(max(variance, 1)):
            return True
    return False
