"""Forgetting the text values that few people hold, which a model's file would give away."""

import attrs
import numpy as np

from covering_core.data.schema import CATEGORY, MISSING, Column
from covering_core.data.table import Table
from covering_core.interfaces.design import LEAST_HOLDERS, Design
from covering_core.support.arrays import Array

FEW_VALUES = 8
"""A column of more categories than this is many-valued."""


def with_rare_values_pooled(table: Table, design: Design, *, keep_rare: bool) -> Table:
    """The table by a schema that names no value which its rows lack, or which too few hold."""
    columns = list(table.schema.columns)
    for at, position in enumerate(table.schema.positions):
        if (column := columns[position]).kind == CATEGORY:
            cells, n_known = table.values[:, at], len(column.categories)
            holders = design.holders(entries_of(cells, column, n_known + 1), n_known + 2)
            pooled = column.pooled or (np.count_nonzero(holders) > FEW_VALUES and not keep_rare)
            kept = np.flatnonzero(holders[:n_known] >= (LEAST_HOLDERS if pooled else 1))
            names = [column.categories[code] for code in kept.tolist()]
            categories = (*[MISSING] * bool(holders[-1]), *names)
            columns[position] = attrs.evolve(column, categories=categories, pooled=bool(pooled))
    return table.recoded(attrs.evolve(table.schema, columns=tuple(columns)))


def entries_of(cells: Array, column: Column, fill: float) -> Array:
    """A text feature's cells as whole numbers, with one for all its unnamed values."""
    return np.where(np.isnan(cells), fill, np.minimum(cells, len(column.categories))).astype(
        np.intp
    )


def spare_holders(entries: Array, column: Column, design: Design) -> Array:
    """For each entry, how many cases could go before it is no longer named; -1 if it is not.

    A row whose entry has none to spare stands for a new row with an unseen value.
    """
    holders = design.holders(entries, len(column.categories) + 1)
    least = np.full(len(holders), LEAST_HOLDERS if column.pooled else 1)
    least[: column.has_gaps] = 1
    return np.append(np.maximum(holders - least, -1)[:-1], -1)
