"""Records below the header that are not data: empty ones, units, repeated headers and totals."""

import re
from collections.abc import Callable, Iterator

import attrs
import numpy as np

from covering_core.data.table import Table
from covering_core.data.texts import folded, text_of
from covering_core.files.header import column_of, holds_values, is_value
from covering_core.files.series import as_text
from covering_core.files.source import Batch, Source
from covering_core.files.sums import Sums
from covering_core.support.arrays import Array
from covering_core.support.messages import listing, notice

Trial = Callable[[Batch], Table | None]
"""Reads rows by a model's schema; None if it cannot."""

_TOTAL = re.compile(r"(?:grand )?(?:total(?:s|e|es)?|totaal|sum|summe|somme|suma|gesamt)\b")
_UNIT = re.compile(r"[^#\s]{1,12}")
_MOST_NAMED = 5


def less_margins(source: Source, trial: Trial = lambda batch: None) -> Source:
    """The source less such records, but for any that ``trial`` can read."""
    if not source.has_margins:
        return source
    return attrs.evolve(source, batches=_less_totals(source, _body(source, trial), trial))


def _body(source: Source, trial: Trial) -> Iterator[Batch]:
    """Batches of one row or more."""
    empty, repeats, at_top = list[str](), list[str](), source.named
    for batch in source.batches:
        batch = _without(source, batch, _rows_of(batch, [""] * len(source.names)), empty)
        batch = _without(source, batch, _repeated_headers(source, batch, trial), repeats)
        if len(batch.places):
            yield _less_units(source, batch, trial) if at_top else batch
            at_top = False
    if empty:
        notice(f"Skipped rows with no cell filled, such as {listing(empty)}.")
    if repeats:
        names = listing(map(repr, source.names), 3)
        notice(f"Skipped repeats of the header ({names}), such as {listing(repeats)}.")


def _rows_of(batch: Batch, texts: list[str]) -> Array:
    """The rows that hold just these texts."""
    rows = np.arange(len(batch.places))
    for at, text in enumerate(texts):
        column = batch.cells.to_series(at)
        column = as_text(column if at == 0 else column[rows]).fill_null("")
        if not (rows := rows[(column == text).arg_true().to_numpy()]).size:
            break
    return rows


def _without(source: Source, batch: Batch, rows: Array, named: list[str]) -> Batch:
    named += map(source.where, batch.places[rows[: _MOST_NAMED - len(named)]].tolist())
    return batch.take(np.delete(np.arange(len(batch.places)), rows)) if rows.size else batch


def _repeated_headers(source: Source, batch: Batch, trial: Trial) -> Array:
    """Files joined end to end repeat their header. A row like it may still be data."""
    header = ["" if name in source.unnamed else name for name in source.names]
    rows = _rows_of(batch, header)
    if not rows.size or all(map(is_value, filter(None, header))):
        return rows[:0]
    table = trial(batch.take(rows[:1]))
    return rows if table is None or any(table.unseen.values()) else rows[:0]


def _less_units(source: Source, batch: Batch, trial: Trial) -> Batch:
    """Units are short words above at least half the columns of values, and above no other."""
    top = list(map(text_of, batch.cells.row(0)))
    filled = [at for at, cell in enumerate(top) if cell]
    if len(top) == 1 or any(is_value(top[at]) or not _UNIT.fullmatch(top[at]) for at in filled):
        return batch
    below = [list(map(text_of, row)) for row in batch.cells[1:41].rows()]
    measured = {at for at in range(len(top)) if holds_values(column_of(below, at))}
    units = [repr(unit) for at in filled for unit in column_of([top], at)]
    like_units = units and measured.issuperset(filled) and 2 * len(filled) >= len(measured)
    if not like_units or trial(batch.take(np.arange(1))) is not None:
        return batch
    notice(f"Skipped {source.where(batch.places[0])}, a row of units: {listing(units, 5)}.")
    return batch.take(np.arange(1, len(batch.places)))


def _less_totals(source: Source, batches: Iterator[Batch], trial: Trial) -> Iterator[Batch]:
    """Drop a closing row that says it is the total, if its numbers are the sums."""
    if (last := next(batches, None)) is None:
        return
    sums = Sums(source)
    for batch in batches:
        if source.reread is None:  # a pipe cannot be added up afterwards
            sums.add(last)
        yield last
        last = batch
    word = next(filter(None, map(text_of, last.cells.row(-1))))
    if _TOTAL.match(folded(word)) and trial(last) is None:
        above, where = last.take(np.arange(len(last.places) - 1)), source.where(last.places[-1])
        for earlier in _batches_before(source, last.places[0]):
            sums.add(earlier)
        sums.add(above)
        if sums.are_in(last.take(np.array([len(above.places)]))):
            notice(f"Skipped {where}: it starts with {word!r}, and its numbers are the sums.")
            last = above
        else:
            notice(f"Kept {where}: it starts with {word!r}, but its numbers are not the sums.")
    if len(last.places):
        yield last


def _batches_before(source: Source, place: int) -> Iterator[Batch]:
    for batch in source.reread() if source.reread else ():
        if len(batch.places) and batch.places[-1] >= place:
            return
        yield batch
