"""Columns that only name their rows."""

import numpy as np

from covering_core.data.schema import CATEGORY, NUMBER, Column
from covering_core.data.texts import folded, text_of
from covering_core.support.arrays import Array

FEWEST_ROWS = 20
"""In fewer, values that never repeat are no surprise."""
_NAMES = ("id", "unnamed: 0", "__index_level_0__")
_IDENTIFIER_SHARE = 0.9


def why_identifier(column: Column, values: Array, *, n_source_rows: int, unnamed: bool) -> str:
    """Why nothing can be learned from a column; empty if something may be."""
    if folded(column.name) in _NAMES:
        return "its name marks it as an identifier"
    if column.kind == CATEGORY:
        return _why_text(column, values)
    if column.kind != NUMBER or not _distinct_whole_numbers(values):
        return ""
    start = ", ".join(text_of(value) for value in values[:3].tolist())
    low, high = float(values.min()), float(values.max())
    in_order = (values[1:] > values[:-1]).all() or (values[1:] < values[:-1]).all()
    if high - low < n_source_rows and (in_order or low in (0, 1)):
        return f"it counts the rows ({start}, ...), like an identifier"
    return f"it has no name and never repeats ({start}, ...), like an index" if unnamed else ""


def may_count_rows(matrix: Array) -> Array:
    """For each column of numbers, whether its first rows leave it open that it is a counter."""
    head = np.sort(matrix[:FEWEST_ROWS].astype(np.float64), axis=0)
    return np.asarray(((head[1:] > head[:-1]) & (head[1:] == np.floor(head[1:]))).all(axis=0))


def _distinct_whole_numbers(values: Array) -> bool:
    if not may_count_rows(values[:, None])[0] or (values != np.floor(values)).any():
        return False
    ordered = np.sort(values)
    return bool((ordered[1:] > ordered[:-1]).all())


def _why_text(column: Column, codes: Array) -> str:
    counts = np.bincount(codes[~np.isnan(codes)].astype(np.intp))
    singles, filled = np.flatnonzero(counts == 1), counts.sum()
    if filled < FEWEST_ROWS or len(singles) < _IDENTIFIER_SHARE * filled:
        return ""
    often, example = "never" if len(singles) == filled else "hardly", column.categories[singles[0]]
    return f"its text {often} repeats (such as {example[:40]!r}), like an identifier's"
