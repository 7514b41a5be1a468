"""Choosing each numeric column's fill value, offset and scale."""

from typing import NamedTuple

import numpy as np

from covering_core.support.arrays import LARGEST, Array, Bools, Floats

_FAR = 1e4
"""In spreads of a column's distinct values. Beside one so far, float32 could not part the rest."""


class Summary(NamedTuple):
    """Order statistics of each column, with zeros where it has no value at all."""

    median: Floats
    bulk_low: Floats
    bulk_high: Floats


def summarise(sample: Floats) -> Summary:
    """The median, and the bulk: all but 1% at each end, and at least all but the extremes.

    Where the bulk is a single value, it widens to everything but the two extremes. A far value,
    such as -999,999,999 for "unknown", does not count, however common it is.
    """
    ordered = np.array(sample.T, order="C")
    ordered.sort(axis=1)
    first, last = _near_places(ordered)
    last -= first

    def at(ranks: Floats) -> Floats:
        places = first + ranks.astype(np.intp)
        return np.asarray(np.nan_to_num(ordered[np.arange(len(ordered)), places], nan=0.0))

    trim = np.where(last >= 3, np.ceil(last / 100), 0)
    trim = np.where(at(trim) == at(last - trim), np.minimum(trim, 1), trim)
    lower, upper = at(last // 2), at((last + 1) // 2)
    return Summary(
        np.where(lower == upper, lower, lower / 2 + upper / 2), at(trim), at(last - trim)
    )


def _near_places(ordered: Floats) -> tuple[Array, Array]:
    """In each sorted column, the places of the first and the last value that is not far."""
    first = np.zeros(len(ordered), np.intp)
    last = ordered.shape[1] - 1 - np.isnan(ordered).sum(axis=1)
    for at, values in enumerate(ordered / 4):  # quartered, so that no difference overflows
        distinct = np.append(values[:1], values[1:][values[1:] > values[:-1]])
        if len(distinct) > 2:
            low, middle, high = distinct[len(distinct) * np.arange(1, 4) // 4].tolist()
            reach = _FAR * min(middle - low, high - middle)
            first[at] = np.searchsorted(values, middle - reach)
            last[at] = np.searchsorted(values, middle + reach, "right") - 1
    return first, last


def fits_float32(summary: Summary) -> Bools:
    """The columns whose bulk float32 cuts finely enough, with every whole number in it."""
    size = np.maximum(np.abs(summary.bulk_low), np.abs(summary.bulk_high))
    half_span = summary.bulk_high / 2 - summary.bulk_low / 2
    is_fine = (half_span == 0) | (half_span > np.maximum(size / _FAR, 1e-30))
    return np.asarray(is_fine & (size < 2**24))


def offset_and_scale(
    scaling: str, summary: Summary, low: Floats, high: Floats
) -> tuple[Floats, Floats]:
    """``(x - offset) / scale`` for columns whose values run from ``low`` to ``high``."""
    if scaling == "none":
        return np.zeros_like(low), np.ones_like(low)
    if scaling == "max":
        start, end = np.zeros_like(low), np.maximum(np.abs(low), np.abs(high))
    else:
        use_bulk = (summary.bulk_high > summary.bulk_low) & (scaling == "robust")
        start = np.where(use_bulk, summary.bulk_low, low)
        end = np.where(use_bulk, summary.bulk_high, high)
    with np.errstate(over="ignore"):
        scale = np.where(end > start, np.minimum(end - start, LARGEST), 1.0)
    # A narrow bulk must not blow the extremes up past the largest float, where they would merge.
    farthest = np.maximum(high / 4 - start / 4, start / 4 - low / 4)
    return start, np.maximum(scale, farthest / (LARGEST / 8))


def robust_scaling(sample: Floats) -> tuple[Floats, Floats]:
    """Each column's median and the span of its bulk, for a part that needs units of its own."""
    summary = summarise(sample)
    return summary.median, offset_and_scale(
        "robust", summary, sample.min(axis=0), sample.max(axis=0)
    )[1]
