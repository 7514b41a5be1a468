"""Reading one column of dates: in one order, one century and with a zone throughout or nowhere."""

import re
from typing import Any

import attrs
import numpy as np

from covering_core.data.cells import Cells, Distinct
from covering_core.data.date_formats import read_day
from covering_core.data.dates import (
    DAY,
    Days,
    Stamps,
    commonest_format,
    first_year_for,
    looks_like_date,
    telling_order,
)
from covering_core.data.schema import Column
from covering_core.data.table import UnreadableCellError
from covering_core.data.texts import text_of, unread_rows
from covering_core.support.arrays import Array, Bools, even_sample
from covering_core.support.messages import Setting

_WHICH_ORDER = (
    "say which of day, month and year comes first with ",
    Setting("date_order", "dmy"),
    ", ",
    Setting("date_order", "mdy"),
    " or ",
    Setting("date_order", "ymd"),
)


@attrs.define
class DateReader:
    """Reads a column's batches. In training it learns the ``column``; later it is held to it."""

    column: Column
    gaps: tuple[str, ...]
    order: str | None
    """The user's."""
    training: bool
    has_short_years: bool = False

    def read(self, cells: Cells) -> Array:
        """The instants, with NaN for gaps."""
        if cells.storage == "dates":
            values, zoned = cells.numbers(), np.full(len(cells), cells.is_zoned)
        else:
            found = cells.distinct
            if cells.storage == "numbers":  # such as 20240131
                found = found._replace(values=list(map(text_of, found.values)))
            values, zoned = self._spelled(found)
        dated = ~np.isnan(values)
        if self.training and dated.any():
            self._learn(zoned=bool(zoned[dated].mean() > 0.5))
            if not self.has_short_years:
                middle = (
                    np.median(values[dated][even_sample(int(dated.sum()), 1000)]) / 365.25 / DAY
                )
                self._learn(first_year=int(np.clip(1920 + middle, 1, 9900)))
        if self.column.zoned is not None and (odd := dated & (zoned != self.column.zoned)).any():
            row, others = int(odd.argmax()), "the rest" if self.training else "those of training"
            problem = f"has {'a' if zoned[row] else 'no'} time zone, unlike {others}"
            cell = cells.take(slice(row, row + 1)).distinct.values[0]
            cure, alike = "give all of them a zone, or none", (np.flatnonzero(odd), problem)
            raise UnreadableCellError(row, cell, problem, cure, alike=alike)
        return values

    def _learn(self, **fields: Any) -> None:
        self.column = attrs.evolve(self.column, **fields)

    def _spelled(self, found: Distinct) -> tuple[Array, Bools]:
        stamps = Stamps.of(found.values)
        dates = self._days(found, stamps)
        years = {date.year % 100 for date, day_format in dates if date and "%y" in day_format}
        if self.training and years:
            self._learn(first_year=first_year_for(years))
            self.has_short_years = True
        read = stamps.seconds(dates, self.column.first_year)
        if (bad := unread_rows(found, read, self.gaps)).size:
            cell, alike = found.values[found.codes[bad[0]]], (bad, "is not a date like the rest")
            cure = _WHICH_ORDER if looks_like_date(cell) else ()
            problem = "has its parts in another order than the rest" if cure else "is not a date"
            raise UnreadableCellError(int(bad[0]), cell, problem, *cure, alike=alike)
        return found.spread(read), stamps.zoned.take(found.codes) if len(read) else found.codes >= 0

    def _days(self, found: Distinct, stamps: Stamps) -> Days:
        """By training's format if that reads them all; else schema and table must agree."""
        known, days = self.column.date_format, stamps.days.values
        trained = telling_order(known)
        if self.order in (None, trained) or not trained:
            dates = [(read_day(day, known) if day else None, known) for day in days]
            if all(
                date or not re.search(r"\d", day or "")
                for (date, _), day in zip(dates, days, strict=True)
            ):
                return dates
        orders = [self.order] if self.order else stamps.likely_orders(trained)
        dates, is_proved = stamps.read(orders[0]), len(orders) == 1
        for rival in () if self.order else [trained] if trained else orders[1:]:
            differ = [
                a and b and a != b for (a, _), (b, _) in zip(dates, stamps.read(rival), strict=True)
            ]
            if any(differ):
                doubted = found.spread(stamps.days.spread(list(map(bool, differ)))) == 1
                row, problem = int(doubted.argmax()), "could be two dates"
                cell, alike = found.values[found.codes[row]], (np.flatnonzero(doubted), problem)
                raise UnreadableCellError(row, cell, problem, *_WHICH_ORDER, alike=alike)
        if is_proved and not trained and (commonest := commonest_format(dates)):
            self._learn(date_format=commonest)
        elif not known:
            self._learn(date_format=commonest_format([d for d in dates if not telling_order(d[1])]))
        return dates
