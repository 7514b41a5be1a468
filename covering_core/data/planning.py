"""Choosing the encoded columns that keep each feature's information, and no label's."""

from typing import NamedTuple

import attrs
import numpy as np

from covering_core.data import encoding_kernels as kernels
from covering_core.data.anomalies import find_anomalies
from covering_core.data.dataset import Dataset
from covering_core.data.dates import DAY
from covering_core.data.encoding import Encoder, infinity_in
from covering_core.data.rare_values import (
    MOST_INDICATORS,
    entries_of,
    spare_holders,
    with_rare_values_pooled,
)
from covering_core.data.scaling import fits_float32, offset_and_scale, summarise
from covering_core.data.schema import CATEGORY, DATE, NUMBER, Column
from covering_core.data.table import Table
from covering_core.data.target_encoding import FOLDS, Batches, class_sets
from covering_core.interfaces.training import LOOKED_UP, Role
from covering_core.support.arrays import Array, Floats, Ints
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
    rows: Dataset,
    scaling: str,
    threads: int = 1,
    *,
    for_regions: bool = False,
    part_values: bool = False,
    coverage: float | None = None,
) -> Encoder:
    """Learn to encode some rows. Its schema may name fewer text values than theirs.

    ``for_regions`` is for a cover whose regions hold only what is like the training rows in every
    column at once. With ``part_values``, no two values of a text column are encoded alike.
    ``coverage`` is what the cover promises, if anything.
    """
    table = with_rare_values_pooled(rows.table, rows.design, keep_rare=for_regions)
    rows, features = attrs.evolve(rows, table=table), table.schema.features
    low, high, gaps = _survey(table, threads)
    sampled = rows.design.sample(_SUMMARY_ROWS)
    sample = np.array(table.values[sampled], np.float64)
    sample[0] = np.where(np.isnan(sample).all(axis=0), low, sample[0])
    summary = summarise(sample)
    fill, (offset, scale) = summary.median, offset_and_scale(scaling, summary, low, high)
    single = fits_float32(summary) & [c.kind == NUMBER and not for_regions for c in features]
    plans, entries = [], {}
    for at, column in enumerate(features):
        if column.kind == CATEGORY:
            entries[at] = entries_of(table.values[:, at], column, 0)  # with gaps, 0 is MISSING
            high[at] = min(high[at], column.greatest)
            low[at] = min(low[at], high[at])
            fill[at], planned = _plan_text(column, entries[at], rows, for_regions, part_values)
        else:
            planned = [_Planned(Role.NUMBER, offset[at], scale[at])]
            if column.kind == DATE:
                labels = rows.design.y[sampled] if for_regions else None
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
        single=single,
        **find_anomalies(rows, entries, gaps, coverage)._asdict(),
        sources=np.repeat(np.arange(len(plans), dtype=np.int32), list(map(len, plans))),
        roles=np.array(roles, np.int32),
        details=np.array(details, np.int32),
        offset=np.array(offsets, np.float64),
        scale=np.array(scales, np.float64),
        lookups=np.concatenate(lookups),
    )


def hide_own_labels(encoder: Encoder, rows: Dataset, X: Floats, rng: np.random.Generator) -> None:
    """Replace the class rates in the rows' encoding by ones from the other folds.

    And rank as unseen a value that is named only thanks to the row, as a new row's would be.
    """
    design, sets = rows.design, class_sets(len(rows.classes))
    looked_up = np.flatnonzero(np.isin(encoder.roles, LOOKED_UP))
    folds = design.folds(FOLDS, rng) if Role.CLASS_RATE in encoder.roles else np.empty(0)
    for at in np.unique(encoder.sources[looked_up]):
        feature = encoder.schema.features[at]
        entries = entries_of(rows.table.values[:, at], feature, encoder.fill[at])
        batches = Batches.of(entries, design)
        for column in looked_up[encoder.sources[looked_up] == at]:
            if encoder.roles[column] == Role.FREQUENCY:
                X[spare_holders(entries, feature, design)[entries] <= 0, column] = 0.0
                continue
            hits = sets[encoder.details[column]].take(design.y) * design.row_weights
            tally = batches.tally(hits, int(encoder.entries[at]))
            rates = tally.out_of_fold_rates(entries, hits, design.row_weights, folds)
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


def _plan_date(sample: Floats, low: float, high: float, labels: Ints | None) -> list[_Planned]:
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
    if recurs and (labels is None or _seasons_matter(months, labels[dated])):
        calendar.append(_Planned.spanning(Role.MONTH, 1, 12))
    if len(days) > 7 and np.ptp(days % 7):
        calendar.append(_Planned.spanning(Role.WEEKDAY, 0, 6))
    if len(days) > 1 and np.ptp(seconds % DAY // 3600):
        calendar.append(_Planned.spanning(Role.HOUR, 0, 23))
    period = _PERIOD_DAYS[calendar[0].role] if calendar and labels is not None else 0
    return [_Planned.spanning(Role.TIME, low, high)._replace(detail=period), *calendar]


def _seasons_matter(months: Array, labels: Ints) -> bool:
    """Whether a month departs from its year in the same way as it does in other years."""
    years = np.unique(months // 12, return_inverse=True)[1]
    for classes in class_sets(max(labels.max() + 1, 2)):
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


def _plan_text(
    column: Column, entries: Array, rows: Dataset, for_regions: bool, part_values: bool
) -> tuple[float, list[_Planned]]:
    """A text feature's fill, and its encoded columns."""
    design, n_entries = rows.design, len(column.categories) + 1
    sizes = np.bincount(entries, design.weights, n_entries)
    fill = 0 if column.has_gaps or not column.categories else sizes[:-1].argmax()
    seen = np.flatnonzero(sizes[:-1])
    if 0 < len(seen) <= MOST_INDICATORS:
        return float(fill), [_Planned(Role.INDICATOR, detail=code) for code in seen.tolist()]
    # Ranks, unlike counts, differ for every value. Unseen values come below the rarest.
    ranks = np.zeros(n_entries)
    ranks[seen[np.argsort(sizes[seen], kind="stable")]] = np.arange(1, len(seen) + 1) / max(
        len(seen), 1
    )
    if not for_regions:  # once another row has it, a value is like one that had a holder to spare
        spare = spare_holders(entries, column, design)
        ranks[spare == 0] = ranks[spare > 0].min(initial=1)
    bands = np.minimum(np.log2(np.maximum(sizes, 1)).astype(np.intp), _FREQUENCY_BANDS - 1)
    bands[-1] = 0
    by_value, by_band = Batches.of(entries, design), Batches.of(bands[entries], design)
    planned, frequency_tells = [], False
    for number, classes in enumerate(class_sets(len(rows.classes))):
        hits = classes.take(design.y) * design.row_weights
        frequency_tells |= by_band.tally(hits, _FREQUENCY_BANDS).evidence() > 2 * _EVIDENCE
        if (found := by_value.tally(hits, n_entries)).evidence() > _EVIDENCE:
            rates = found.rates()
            spanning = _Planned.spanning(Role.CLASS_RATE, rates.min(), rates.max())
            planned.append(spanning._replace(detail=number, lookup=rates))
    if part_values or frequency_tells or sizes[seen].sum() >= _WELL_FILLED * len(seen):
        planned.append(_Planned(Role.FREQUENCY, lookup=ranks))
    # Every feature has a column, even if that is a constant.
    planned = planned or [_Planned(Role.FREQUENCY, lookup=np.zeros(n_entries))]
    return float(fill), planned
