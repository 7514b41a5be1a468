"""Cutting a table into a few large parts that differ in their classes, each by a short rule."""

import heapq
import math
from typing import NamedTuple

import numpy as np

from covering_core.data.dates import DAY
from covering_core.data.rare_values import entries_of
from covering_core.data.schema import CATEGORY, DATE, Column
from covering_core.model.surrogate import Condition, Conditions
from covering_core.support.arrays import Array, Floats
from covering_core.support.compiling import kernel

_MOST_CONDITIONS, _MOST_NAMED = 4, 8
_LIMITS = 24
_BINS = _LIMITS + 2
"""A gap is bin 0. After it come the values up to each limit, or each named text; then the rest."""
_MOST_CLASSES = 40
"""Rarer classes than so many count as one."""
_CHANCE_GAIN = 10
"""The best of some hundred useless splits gains about this many times the impurity."""


class _Split(NamedTuple):
    gain: float
    column: int
    first_bins: Array
    """Those of the first part."""


def short_rules(
    columns: dict[int, tuple[Column, Floats]], y: Array, most_rules: int
) -> list[Conditions]:
    """The leaves of a tree on these features, grown by its best Gini gain first."""
    features = list(columns)
    limits, bins = zip(*(_binned(*each) for each in columns.values()), strict=True)
    is_text = np.array([column.kind == CATEGORY for column, _ in columns.values()])
    y = np.minimum(np.argsort(np.argsort(-np.bincount(y), kind="stable"))[y], _MOST_CLASSES - 1)
    shape = (len(features), _BINS, y.max() + 1)
    binned = np.array(bins)
    cells = ((np.arange(shape[0])[:, None] * _BINS + binned) * shape[2] + y).T.copy()
    # Halfway to balanced, so that a rare class earns a rule, and the common ones keep theirs.
    weights = np.maximum(np.bincount(y), 1) ** -0.5
    least = max(1, min(len(y) // (6 * most_rules), np.bincount(y).min() // 2 + 10))
    leaves: list[tuple[float, int, _Split | None, Array, dict[int, Condition]]] = []

    def add(rows: Array, rule: dict[int, Condition], number: int) -> None:
        usable = np.arange(shape[0]) if len(rule) < _MOST_CONDITIONS else np.array(list(rule))
        counts = np.bincount(cells.take(rows, axis=0).ravel(), minlength=math.prod(shape)).reshape(
            shape
        )
        split = _best_split(counts[usable], is_text[usable], weights, least)
        split = split and split._replace(column=int(usable[split.column]))
        heapq.heappush(leaves, (-split.gain if split else 0.0, number, split, rows, rule))

    add(np.arange(len(y)), {}, 0)
    while len(leaves) < most_rules and leaves[0][2]:
        number, (_, _, split, rows, rule) = 2 * len(leaves), heapq.heappop(leaves)
        assert split is not None
        at, first = split.column, split.first_bins
        whole, marks = rule.get(at, Condition(feature=features[at])), [-np.inf, *limits[at]]
        if is_text[at]:
            parts = whole.parted({int(marks[each]) for each in first if each}, 0 in first)
        else:
            parts = whole.cut_at(float(marks[first.max()]), 0 in first)
        is_first = np.bincount(first, minlength=_BINS).take(binned[at].take(rows)) > 0
        add(rows[is_first], rule | {at: parts[0]}, number)
        add(rows[~is_first], rule | {at: parts[1]}, number + 1)
    return [tuple(leaf[-1].values()) for leaf in sorted(leaves, key=lambda leaf: leaf[1])]


def _binned(column: Column, cells: Floats) -> tuple[Floats, Array]:
    """A feature's limits or named values, and each row's bin."""
    gaps = np.isnan(cells)
    if column.kind == CATEGORY:
        codes = entries_of(cells, column, len(column.categories) + 1)
        rows = np.bincount(codes, minlength=len(column.categories) + 2)[:-2]
        named = np.argsort(-rows, kind="stable")[: min(_LIMITS, np.count_nonzero(rows))]
        places = np.append(np.full(len(rows) + 1, _BINS - 1), 0)
        places[named] = 1 + np.arange(len(named))
        return named.astype(np.float64), places[codes]
    ordered = np.sort(cells[~gaps])
    marks = np.unique(
        ordered[
            np.linspace(0, len(ordered) - 1, _LIMITS + 1).astype(np.intp)[: _BINS * len(ordered)]
        ]
    )
    distinct = ordered[np.flatnonzero(ordered[1:] != ordered[:-1])]
    if 0 < len(distinct) <= _LIMITS:
        marks = np.append(distinct, ordered[-1])
    if column.kind == DATE:
        limits = np.nextafter(np.unique(marks[1:] // DAY * DAY), -np.inf)  # before a midnight
    else:
        limits = np.array(list(map(_round_between, marks[:-1].tolist(), marks[1:].tolist())))
        limits = np.unique([_clear_of_values(limit, ordered) for limit in limits.tolist()])
    places = 1 + np.searchsorted(limits, cells)
    return limits, np.where(gaps, 0, np.where(places > len(limits), _BINS - 1, places))


def _clear_of_values(limit: float, ordered: Floats) -> float:
    """A limit at a value such as 0.2 moves up a little, as float32 may put that on either side."""
    margin = 1e-6 * abs(limit)
    at, after = np.searchsorted(ordered, [limit - margin, limit + margin]).tolist()
    if at == after or after == len(ordered) or not limit % 0.125:
        return limit
    gap = float(ordered[after]) - limit
    return _round_between(limit + 0.3 * gap, limit + 0.7 * gap)


def _round_between(low: float, high: float) -> float:
    """A short number from ``low`` to under ``high``, which is whole if they are."""
    if not 1e-300 < high - low < 1e300:
        return low
    digits = -math.floor(math.log10(high - low))
    for rounded in round(low, digits), round(low + 10.0**-digits / 2, digits):
        if low <= rounded < high:
            return rounded + 0.0
    return low


def _orders(counts: Array, is_text: Array) -> Array:
    """Orders of each feature's bins, of which every start is a possible part. The rest is last.

    The first is rising. Those after it are for text, by the rate of a common class.
    """
    orders = [np.broadcast_to(np.arange(_BINS - 1), (len(counts), _BINS - 1))]
    if is_text.any():
        sizes, commonest = (
            counts[:, :-1].sum(axis=2),
            np.argsort(-counts[0].sum(axis=0), kind="stable"),
        )
        for code in commonest[: min(3, len(commonest) - 1)]:
            rates = counts[:, :-1, code] / np.maximum(sizes, 1)
            keys = np.where(sizes > 0, [rates, -rates], np.inf)
            orders.extend(np.argsort(keys, axis=2, kind="stable"))
    return np.ascontiguousarray(orders)


def _best_split(counts: Array, is_text: Array, weights: Floats, least: int) -> _Split | None:
    """From counts by feature, bin and class."""
    whole, orders = counts[0].sum(axis=0), _orders(counts, is_text)
    sizes = least, int(whole.sum()) - least
    found = _best_start(counts, whole, orders, is_text, weights, sizes, np.empty_like(whole))
    gain, order, column, start, end = found
    if gain <= 0:
        return None
    bins = orders[order, column, start:end]
    first = counts[column, bins].sum(axis=0)
    plain_gain = sum(
        sign * (each @ each) / each.sum()
        for sign, each in ((1, first), (1, whole - first), (-1, whole))
    )
    impurity, n_others = 1 - (whole @ whole) / whole.sum() ** 2, int(np.count_nonzero(whole)) - 1
    if (
        plain_gain
        <= impurity * min(_CHANCE_GAIN / math.sqrt(max(n_others, 1)), whole.sum() / 2) + 1e-9
    ):
        return None
    return _Split(gain, column, bins[counts[column, bins].any(axis=1)] if is_text[column] else bins)


@kernel()
def _best_start(
    counts: Array,
    whole: Array,
    orders: Array,
    is_text: Array,
    weights: Floats,
    sizes: tuple[int, int],
    first: Array,
) -> tuple[float, int, int, int, int]:
    """The greatest weighted Gini gain, with its order, its feature and its run of that order.

    ``sizes`` bound the rows of the run. A number's run may start after the first bin, so that its
    gaps go with its high values.
    """
    best, (least, most) = (0.0, 0, 0, 0, 0), sizes
    for column in range(len(counts)):
        for variant in range(len(orders) if is_text[column] else 2):
            order, start = (variant, 0) if is_text[column] else (0, variant)
            first[:], n_first = 0, 0
            for place in range(start, _MOST_NAMED if is_text[column] else _BINS - 1):
                added, n_before = counts[column, orders[order, column, place]], n_first
                for code in range(len(whole)):
                    first[code] += added[code]
                    n_first += added[code]
                if n_first > n_before and least <= n_first <= most:
                    gain = _gain(first, whole, weights)
                    if gain > best[0]:
                        best = (gain, order, column, start, place + 1)
    return best


@kernel(inline=True)
def _gain(first: Array, whole: Array, weights: Floats) -> float:
    one = other = one_squares = other_squares = all_squares = 0.0
    for code in range(len(whole)):
        own, rest = first[code] * weights[code], (whole[code] - first[code]) * weights[code]
        one, one_squares = one + own, one_squares + own * own
        other, other_squares = other + rest, other_squares + rest * rest
        all_squares += (own + rest) ** 2
    return one_squares / one + other_squares / other - all_squares / (one + other)
