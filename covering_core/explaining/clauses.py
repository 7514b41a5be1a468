"""A condition in its column's own terms, as words and as SQL.

The words leave out what training never had. The SQL holds for any row, in SQLite, DuckDB and
PostgreSQL alike.
"""

from typing import NamedTuple

import numpy as np

from covering_core.data.cells import SECONDS
from covering_core.data.dates import date_text
from covering_core.data.schema import CATEGORY, DATE, MISSING, Column
from covering_core.explaining.wording import cell_text
from covering_core.model.surrogate import Condition

_MOST_LISTED = 8
"""The values that pass are listed, in place of those that do not, if they are no more than this."""


class Clause(NamedTuple):
    """What a rule asks of one column."""

    text: str
    sql: str


def clause(condition: Condition, column: Column, *, has_gaps: bool, unseen: str | None) -> Clause:
    """Gaps are mentioned if there are any, and an ``unseen`` text if the rule is for its row."""
    name, quoted = column.name, _quoted(column.name, '"')
    if column.kind == CATEGORY:
        found = _among(condition, column, quoted, unseen)
    else:
        found = _between(condition, column, quoted)
    if found is None:
        return Clause(f"{name} is missing", f"{quoted} IS NULL")
    if not found.sql:
        return Clause(f"{name} is not missing", f"{quoted} IS NOT NULL")
    if not condition.missing:
        return found
    text = f"({found.text} or {name} is missing)" if has_gaps else found.text
    return Clause(text, f"({found.sql} OR {quoted} IS NULL)")


def literal(label: object) -> str:
    """A label in SQL."""
    return _quoted(label) if isinstance(label, str) else str(label).upper()


def _quoted(text: str, mark: str = "'") -> str:
    return mark + text.replace(mark, 2 * mark) + mark


def _among(condition: Condition, column: Column, quoted: str, unseen: str | None) -> Clause | None:
    """None if no value passes, and empty if all do."""
    values, excluded = [column.categories[at] for at in condition.values], condition.excluded
    if excluded and not values:
        return Clause("", "")
    if not values:
        return None
    sql = f"{quoted} {'NOT ' * excluded}IN ({', '.join(map(_quoted, values))})"
    if excluded and not column.pooled and len(column.categories) <= len(values) + _MOST_LISTED:
        others = [each for each in column.categories if each not in (MISSING, *values)]
        values, excluded = others + ([] if unseen is None else [unseen]), False
    if not values:
        return Clause(f"{column.name} is a value that training lacked", sql)
    listed = ", ".join(_quoted(each, '"') if "," in each else each for each in values)
    text = f"{column.name} is {'not ' * excluded}{'one of ' * (len(values) > 1)}{listed}"
    return Clause(text, sql)


def _between(condition: Condition, column: Column, quoted: str) -> Clause | None:
    """A date's limits are midnights, so that dates with and without a clock compare alike."""
    if condition.low >= condition.high:
        return None
    bounds = []
    for limit, of_numbers, of_dates in (condition.low, ">", ">="), (condition.high, "<=", "<"):
        if np.isfinite(limit) and column.kind == DATE:
            day = date_text(round(limit))
            instant = f"{day} 00:00:00+00:00" if column.zoned else day
            bounds.append((of_dates, day, _quoted(instant)))
        elif np.isfinite(limit) and column.is_time:
            bounds.append((of_numbers, column.time_text(limit), _quoted(column.time_text(limit))))
        elif np.isfinite(limit):
            # In quotes, seconds compare with an interval as well as with a number.
            number = np.format_float_positional(limit, trim="-")
            literal = _quoted(number) if column.unit == SECONDS else cell_text(limit)
            bounds.append((of_numbers, cell_text(limit), literal))
    cell = f"CAST({quoted} AS INTEGER)" if column.boolean else quoted
    sql = " AND ".join(f"{cell} {sign} {literal}" for sign, _, literal in bounds)
    if len(bounds) == 2:
        (above, low, _), (below, high, _) = bounds
        return Clause(f"{low} {above.replace('>', '<')} {column.name} {below} {high}", sql)
    return Clause("".join(f"{column.name} {sign} {text}" for sign, text, _ in bounds), sql)
