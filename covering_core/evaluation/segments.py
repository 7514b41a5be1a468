"""A table's rows in parts, by the values of one column."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from covering_core.data.schema import CATEGORY, TEXT
from covering_core.data.table import Table
from covering_core.evaluation.tested import Tested
from covering_core.support.arrays import Array, Floats
from covering_core.support.messages import rounded

_RANGES, _MOST_NUMBERS, _MOST_CATEGORIES = 5, 24, 200


def by_segment(tested: Tested, column: Table, classes: Sequence[Any]) -> list[dict[str, Any]]:
    """The figures of each segment. ``column`` is a table of one, with a cell for every row."""
    is_text = column.schema.features[0].kind in (CATEGORY, TEXT)
    return [
        {"segment": name, **tested.within(rows).figures(classes)}
        for name, rows in bands(column, 0, _MOST_CATEGORIES if is_text else _MOST_NUMBERS)
        if rows[tested.rows].any()
    ]


def bands(table: Table, feature: int, most: int) -> list[tuple[str, Array]]:
    """So many common values, or of more numbers a few ranges, each with which rows have it."""
    cells: Floats = table.values[:, feature]
    values, firsts, sizes = np.unique(cells, return_index=True, return_counts=True)
    n_values, gaps = np.count_nonzero(~np.isnan(values)), np.isnan(cells)

    def text(at: int) -> str:
        cell = table.cell(firsts[at], feature)
        return (
            cell
            if isinstance(cell, str)
            else rounded(cell)
            if cell % 1 or abs(cell) > 1e15
            else f"{cell:.0f}"
        )

    if table.schema.features[feature].kind in (CATEGORY, TEXT):
        common = np.argsort(-sizes[:n_values], kind="stable")[:most].tolist()
        named = [(text(at), cells == values[at]) for at in common]
        return [*named, ("any other", ~np.isin(cells, values[common]) & ~gaps), ("missing", gaps)]
    middles = (np.cumsum(sizes) - sizes / 2)[:n_values] / max((~gaps).sum(), 1)
    ranges = np.arange(n_values) if n_values <= most else (_RANGES * middles).astype(np.intp)
    found = []
    for number in np.unique(ranges):
        first, last = np.flatnonzero(ranges == number)[[0, -1]].tolist()
        name = text(first) if first == last else f"{text(first)} to {text(last)}"
        found.append((name, (values[first] <= cells) & (cells <= values[last])))
    return [*found, ("missing", gaps)]
