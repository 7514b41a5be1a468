"""Choosing the encoded columns that keep each feature's information, and no label's."""

from typing import NamedTuple

import numpy as np

from covering_core.data import class_rates
from covering_core.data import encoding_kernels as kernels
from covering_core.data.anomalies import (
    MOST_INDICATORS,
    anomalous_entries,
    anomalous_gaps,
    holders_of,
)
from covering_core.data.dates import DAY
from covering_core.data.encoding import Encoder, infinity_in
from covering_core.data.labels import Target
from covering_core.data.scaling import offset_and_scale, summarise
from covering_core.data.schema import CATEGORY, DATE, MISSING, Column
from covering_core.data.table import Table
from covering_core.interfaces.training import Role
from covering_core.support.arrays import Array, Floats, even_sample
from covering_core.support.threads import row_blocks, run_each

_SUMMARY_ROWS = 8192
_EVIDENCE = 3.5
"""The standard errors by which a class rate must beat chance: noise gets no column."""
_WELL_FILLED = 30
"""With this many rows a value, a cover can learn of single values, and so must tell them apart."""
_FREQUENCY_BANDS = 8
_SEASONAL_EVIDENCE = 2.0
"""Twelve months are few trials, so that a higher bar could hardly be reached."""
_PERIOD_DAYS = {Role.MONTH: 364, Role.WEEKDAY: 7, Role.HOUR: 1}


class _Planned(NamedTuple):
    """An encoded column."""

    role: Role
    offset: float = 0.0
    scale: float = 1.0
    detail: int = 0
    lookup: Floats = np.empty(0)

    @classmethod
    def spanning(cls, role: Role, low: float, high: float) -> "_Planned":
        return cls(role, low, high - low if high > low else 1.0)


def fit_encoder(
    table: Table,
    target: Target,
    scaling: str,
    threads: int = 1,
    *,
    for_regions: bool = False,
    part_values: bool = False,
    calibrated: bool = False,
) -> Encoder:
    """Learn to encode a table that has rows.

    ``for_regions`` is for a cover whose regions hold only what is like the training rows in every
    column at once. With ``part_values``, no two values of a text column are encoded alike.
    ``calibrated`` is for a cover that promises a coverage.
    """
    low, high, gaps = _survey(table, threads)
    sampled = even_sample(len(table), _SUMMARY_ROWS)
    sample = np.array(table.values[sampled], np.float64)
    sample[0] = np.where(np.isnan(sample).all(axis=0), low, sample[0])
    summary = summarise(sample)
    fill, (offset, scale) = summary.median, offset_and_scale(scaling, summary, low, high)
    plans, codes = [], {}
    for at, column in enumerate(table.schema.features):
        if column.kind == CATEGORY:
            codes[at] = _filled(table.values[:, at], 0)  # where there are gaps, 0 is MISSING
            fill[at], planned = _plan_text(column, codes[at], target, for_regions, part_values)
        else:
            planned = [_Planned(Role.NUMBER, offset[at], scale[at])]
            if column.kind == DATE:
                labels = target.take(sampled) if for_regions else None
                planned = _plan_date(sample[:, at], low[at], high[at], labels)
            planned += [_Planned(Role.MISSING)] * bool(gaps[at])
        plans.append(planned)
    roles, offsets, scales, details, lookups = zip(
        *(c for plan in plans for c in plan), strict=True
    )
    return Encoder(
        schema=table.schema,
        fill=fill,
        low=low,
        high=high,
        anomalous=anomalous_entries(table, codes, target, calibrated=calibrated),
        anomalous_gaps=anomalous_gaps(table, gaps, target, calibrated=calibrated),
        sources=np.repeat(np.arange(len(plans), dtype=np.int32), list(map(len, plans))),
        roles=np.array(roles, np.int32),
        details=np.array(details, np.int32),
        offset=np.array(offsets, np.float64),
        scale=np.array(scales, np.float64),
        lookups=np.concatenate(lookups),
    )


def hide_own_labels(
    encoder: Encoder, table: Table, target: Target, X: Floats, rng: np.random.Generator
) -> None:
    """Replace the class rates in a table's encoding by ones from the other folds of its rows.

    And rank a value that only its own row has as unseen, which is how a new row's would be.
    """
    for column in np.flatnonzero(encoder.roles == Role.FREQUENCY):
        feature = encoder.sources[column]
        codes = _filled(table.values[:, feature], encoder.fill[feature])
        holders = holders_of(codes, np.bincount(codes), target.groups)
        if (holders == 1).any():
            X[holders[codes] == 1, column] = 0.0
    columns = np.flatnonzero(encoder.roles == Role.CLASS_RATE)
    if not columns.size:
        return
    if target.groups is None:
        folds = rng.integers(0, class_rates.FOLDS, len(table), np.int8)
    else:
        folds = rng.integers(0, class_rates.FOLDS, target.groups.max() + 1, np.int8)[target.groups]
    sets = class_rates.class_sets(len(target.classes))
    for feature in np.unique(encoder.sources[columns]):
        size = int(encoder.entries[feature])
        codes = np.minimum(_filled(table.values[:, feature], encoder.fill[feature]), size - 1)
        for column in columns[encoder.sources[columns] == feature]:
            hits = sets[encoder.details[column]].take(target.codes)
            rates = class_rates.out_of_fold_rates(codes, hits, folds, size)
            X[:, column] = encoder.scaled(rates, np.array([column]))


def _survey(table: Table, threads: int) -> tuple[Floats, Floats, Array]:
    """Each feature's least and greatest value, and its number of gaps."""
    width = table.values.shape[1]

    def survey_block(rows: slice) -> tuple[Floats, Floats, Array]:
        found = np.full(width, np.inf), np.full(width, -np.inf), np.zeros(width, np.int64)
        kernels.survey(np.require(table.values[rows], np.float64, ("C", "A", "W")), *found)
        return found

    blocks = run_each(survey_block, row_blocks(len(table), width), threads)
    lows, highs, gaps = zip(*blocks, strict=True)
    low, high = np.min(lows, axis=0), np.max(highs, axis=0)
    if np.isneginf(low).any() or np.isposinf(high).any():
        raise infinity_in(table)
    empty = low > high
    low[empty] = high[empty] = 0.0
    return low, high, np.sum(gaps, axis=0)


def _plan_date(sample: Floats, low: float, high: float, labels: Target | None) -> list[_Planned]:
    """The time itself, and each part of the calendar that varies.

    A month that no other year repeats only restates the time, and would mislead a year later.
    Regions, for which ``labels`` are given, hold a later date only if it is moved back to one with
    the same calendar. A year is a long way back, so they get months only where seasons matter.
    """
    dated = ~np.isnan(sample)
    seconds = sample[dated]
    months, days = (
        seconds.astype("M8[s]").astype("M8[M]").astype(np.int64),
        np.unique(seconds // DAY),
    )
    years_of_each = np.unique(np.unique(months) % 12, return_counts=True)[1]
    calendar = []
    recurs = len(years_of_each) > 1 and np.median(years_of_each) > 1
    if recurs and (labels is None or _seasons_matter(months, labels.take(dated))):
        calendar.append(_Planned.spanning(Role.MONTH, 1, 12))
    if len(days) > 7 and np.ptp(days % 7):
        calendar.append(_Planned.spanning(Role.WEEKDAY, 0, 6))
    if len(days) > 1 and np.ptp(seconds % DAY // 3600):
        calendar.append(_Planned.spanning(Role.HOUR, 0, 23))
    period = _PERIOD_DAYS[calendar[0].role] if calendar and labels is not None else 0
    return [_Planned.spanning(Role.TIME, low, high)._replace(detail=period), *calendar]


def _seasons_matter(months: Array, labels: Target) -> bool:
    """Whether a month departs from its year in the same way as it does in other years."""
    years = np.unique(months // 12, return_inverse=True)[1]
    for classes in class_rates.class_sets(len(labels.classes)):
        hits = classes[labels.codes]
        residuals = hits - (np.bincount(years, hits) / np.bincount(years))[years]
        sums = np.bincount(years * 12 + months % 12, residuals, 12 * years.max() + 12).reshape(
            -1, 12
        )
        agreement = (sums.sum(axis=0) ** 2 - (sums**2).sum(axis=0)).sum()
        variance = 2 * ((sums**2).sum(axis=0) ** 2 - (sums**4).sum(axis=0)).sum()
        if agreement > _SEASONAL_EVIDENCE * np.sqrt(max(variance, 1)):
            return True
    return False


def _filled(values: Array, fill: float) -> Array:
    return np.where(np.isnan(values), fill, values).astype(np.intp)


def _plan_text(
    column: Column, codes: Array, target: Target, for_regions: bool, part_values: bool
) -> tuple[float, list[_Planned]]:
    """A text feature's fill, and its encoded columns."""
    rows = np.bincount(codes, minlength=len(column.categories) + 1)
    fill = 0 if column.categories[0] == MISSING and rows[0] else rows.argmax()
    seen = np.flatnonzero(rows)
    if len(seen) <= MOST_INDICATORS:
        return float(fill), [_Planned(Role.INDICATOR, detail=code) for code in seen.tolist()]
    # Ranks, unlike counts, differ for every value. Unseen values come below the rarest.
    ranks = np.zeros(len(rows))
    ranks[seen[np.argsort(rows[seen], kind="stable")]] = np.arange(1, len(seen) + 1) / len(seen)
    if not for_regions:  # once another row has it, a value is like one that training had twice
        holders = holders_of(codes, rows, target.groups)
        ranks[holders == 1] = ranks[holders > 1].min(initial=1)
    bands = np.minimum(np.log2(np.maximum(rows, 1)).astype(np.intp), _FREQUENCY_BANDS - 1)
    planned, frequency_tells = [], False
    for number, classes in enumerate(class_rates.class_sets(len(target.classes))):
        found = class_rates.tally(codes, classes.take(target.codes), len(rows))
        frequency_tells |= (
            class_rates.Tally(*(np.bincount(bands, each) for each in found)).evidence()
            > 2 * _EVIDENCE
        )
        if found.evidence() > _EVIDENCE:
            rates = found.rates()
            spanning = _Planned.spanning(Role.CLASS_RATE, rates.min(), rates.max())
            planned.append(spanning._replace(detail=number, lookup=rates))
    if part_values or frequency_tells or len(codes) >= _WELL_FILLED * len(seen):
        planned.append(_Planned(Role.FREQUENCY, lookup=ranks))
    # Every feature has a column, even if that is a constant.
    planned = planned or [_Planned(Role.FREQUENCY, lookup=np.zeros(len(rows)))]
    return float(fill), planned
