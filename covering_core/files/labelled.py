"""Deciding what a file's columns are, for a fit."""

import re
from collections import defaultdict
from collections.abc import Sequence

import attrs
import numpy as np
import polars as pl

from covering_core.data.frames import Column
from covering_core.data.labels import Target
from covering_core.data.table import Table, folded
from covering_core.files.cells import categories_in, holds_numbers, looks_numeric, numbers_in
from covering_core.files.source import Batch, Source
from covering_core.support.arrays import Floats
from covering_core.support.errors import InputError
from covering_core.support.limits import MAX_CLASSES, refuse_past
from covering_core.support.messages import Piece, Setting, listing, notice

_IDENTIFIER_ROWS = 20
_COUNTS = "it counts the rows, like an identifier"


@attrs.frozen
class Roles:
    """What the user said about columns, each by name, position or ``last``."""

    target: str | None = None
    ignore: Sequence[str] = ()
    categorical: Sequence[str] = ()
    keep_identifiers: bool = False
    counters: Sequence[str] = ()
    """Columns already seen to count the rows."""


@attrs.frozen(eq=False)
class Labelled:
    """A file as a model is fitted on it."""

    table: Table
    target: Target
    file_columns: tuple[str, ...]
    skipped_rows: tuple[int, ...]
    """The file's rows, from 0, that had no label."""


def target_column(source: Source, roles: Roles) -> str:
    """The column to predict. It is never guessed."""
    if roles.target is None and source.target is None:
        raise InputError(
            "say which column to predict with ",
            Setting("target"),
            f": one of {listing(source.names)}, a position from 1, or 'last'",
        )
    return source.column(roles.target or source.target or "")


def row_counters(batch: Batch, target: str) -> list[str]:
    """The columns that count these consecutive rows."""
    steps = {
        each.name: each.cast(pl.Float64, strict=False).diff().drop_nulls()
        for each in batch.cells
        if each.dtype == pl.String or each.dtype.is_numeric()
    }
    return [
        name
        for name, step in steps.items()
        if name != target and len(step) >= _IDENTIFIER_ROWS and (step == 1).all()
    ]


def read_labelled(source: Source, roles: Roles) -> Labelled:
    """Read a whole source, saying what was understood and what was left out."""
    target_name = target_column(source, roles)
    ignored = {source.column(given) for given in roles.ignore}
    as_text = {source.column(given) for given in roles.categorical} | source.declared_text
    if target_name in ignored:
        raise InputError(f"column {target_name!r} is the target, and cannot be ignored")
    batch = source.read_all()
    if not len(batch.places):
        raise InputError("there are no rows to fit on")
    target, labelled = _read_target(source, batch, target_name, target_name in as_text)
    if not labelled.all():
        batch = batch.take(np.flatnonzero(labelled))

    columns: dict[str, Column] = {}
    left_out: dict[str, tuple[Piece, ...]] = dict.fromkeys(
        ignored, ("it was named in ", Setting("ignore"))
    )
    for name in source.names:
        if name != target_name and name not in ignored:
            columns[name] = _read_feature(source, batch, name, name in as_text)
            if np.isnan(columns[name][0]).all():
                left_out[name] = ("it is empty",)
                del columns[name]
    if not roles.keep_identifiers and len(batch.places) >= _IDENTIFIER_ROWS:
        reasons = {
            name: _as_identifier(name, column, len(labelled)) for name, column in columns.items()
        }
        reasons |= {name: _COUNTS for name in roles.counters if name in reasons}
        if not all(reasons.values()):
            cure = " (", Setting("keep_identifiers", True), " keeps it)"
            left_out |= {name: (why, *cure) for name, why in reasons.items() if why}
    for name in filter(left_out.__contains__, source.names):
        notice(f"Left out column {name!r}: ", *left_out[name], ".")
        columns.pop(name, None)
    if not columns:
        raise InputError(
            "no column is left to learn from; if the data has more, give ", Setting("delimiter")
        )

    values = np.stack([numbers for numbers, _ in columns.values()]).T
    categories = {at: texts for at, (_, texts) in enumerate(columns.values()) if texts is not None}
    text_names = [name for name, (_, texts) in columns.items() if texts is not None]
    notice(
        f"Read {len(values):,} rows and {len(columns):,} features: "
        f"{len(columns) - len(categories):,} numeric, {len(categories):,} text"
        + (f" ({listing(text_names, 8)})" if text_names else "")
        + f"; {int(np.isnan(values).sum()):,} missing cells."
    )
    classes = target.classes
    notice(f"Target {target_name!r} has {len(classes):,} classes: {listing(classes, 12)}.")
    table = Table(values, tuple(columns), dict(categories), named=source.named)
    return Labelled(table, target, source.names, tuple(np.flatnonzero(~labelled).tolist()))


def _read_target(
    source: Source, batch: Batch, name: str, verbatim: bool
) -> tuple[Target, np.ndarray]:
    codes, texts = categories_in(batch.cells[name], None if verbatim else ())
    if not verbatim:
        codes, texts = _merge_spellings(name, codes, texts)
    labelled = ~np.isnan(codes)
    if not labelled.any():
        raise InputError(f"the target {name!r} is empty")
    if not labelled.all():
        notice(
            f"Left out {int((~labelled).sum()):,} rows with no label: "
            f"{source.place} {listing(batch.places[~labelled], 8)}."
        )
    class_codes = codes[labelled].astype(np.int32)
    if not verbatim and _looks_continuous(texts, np.bincount(class_codes)):
        raise InputError(
            f"the target {name!r} looks continuous: it has {len(texts):,} different numbers in "
            f"{len(class_codes):,} rows. Choose another, bin it, or insist with ",
            Setting("categorical"),
        )
    refuse_past(len(texts), MAX_CLASSES, f"classes in {name!r}", "check that this is the target")
    classes = np.array(texts, object)
    if all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", text) for text in texts):
        # These print back exactly as typed, and the library then sees numbers as numbers.
        classes, ranks = np.unique(classes.astype(np.int64), return_inverse=True)
        class_codes = ranks.astype(np.int32)[class_codes]
    return Target(class_codes, classes, name), labelled


def _looks_continuous(texts: list[str], sizes: np.ndarray) -> bool:
    if 10 * sum(map(looks_numeric, texts[:1000])) < 9 * len(texts[:1000]):
        return False
    fractions = any(re.search(r"[.,]\d*[1-9]", text) for text in texts)
    if len(texts) > 20:
        return fractions or 10 * int((sizes == 1).sum()) >= len(texts)
    return fractions and len(texts) > max(2, sizes.sum() / 2)


def _read_feature(source: Source, batch: Batch, name: str, as_text: bool) -> Column:
    column = batch.cells[name]
    if as_text:
        return categories_in(column, None)
    if holds_numbers(column):
        cure = (
            "mend or empty the cell, or name the column in ",
            Setting("categorical"),
            " or ",
            Setting("ignore"),
        )
        return numbers_in(source, batch, name, *cure), None
    return _merge_spellings(name, *categories_in(column))


def _merge_spellings(name: str, codes: Floats, texts: list[str]) -> tuple[Floats, list[str]]:
    """Read ``Male`` and ``male`` as the commoner one. Codes like ``Aa`` and ``aa`` stay apart."""
    spellings = defaultdict(list)
    for code, text in enumerate(texts):
        spellings[re.sub(r"^(-?\d+)\.0+$", r"\1", folded(text))].append(code)
    if len(spellings) == len(texts):
        return codes, texts
    present = ~np.isnan(codes)
    old = codes[present].astype(np.intp)
    sizes, new = np.bincount(old), np.arange(len(texts))
    are_words = any(len(key) > 2 for key in spellings) or not any(map(str.isalpha, spellings))
    for group in [group for group in spellings.values() if len(group) > 1]:
        shown = listing(repr(texts[code]) for code in group)
        if are_words:
            new[group] = best = max(group, key=sizes.__getitem__)
            notice(
                f"In {name!r}, read {shown} as {texts[best]!r} (",
                Setting("categorical"),
                " parts them).",
            )
        else:
            notice(f"In {name!r}, kept {shown} apart, as codes whose letter case may matter.")
    kept, new = np.unique(new, return_inverse=True)
    codes[present] = new[old]
    return codes, [texts[code] for code in kept]


def _as_identifier(name: str, column: Column, n_file_rows: int) -> str:
    """Why a column only names its rows; empty if it does more."""
    values, texts = column
    if folded(name) in ("id", "unnamed: 0", "__index_level_0__"):
        return "its name marks it as an identifier"
    if texts is not None:
        filled = int((~np.isnan(values)).sum())
        never_repeats = len(texts) == filled >= _IDENTIFIER_ROWS
        return "its text never repeats, like an identifier's" if never_repeats else ""
    low, high = float(values.min()), float(values.max())
    if len(values) - 1 <= high - low < n_file_rows and not (values % 1).any():
        in_order = (np.diff(values) > 0).all() or (np.diff(values) < 0).all()
        if in_order or (low in (0, 1) and len(np.unique(values)) == len(values)):
            return _COUNTS
    return ""
