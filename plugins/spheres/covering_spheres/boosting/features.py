"""Rows as boosted trees read them: in float32, a column at a time.

Each column is there twice. Thresholds read its *raw* value, in which a missing number is below
all others, unless the column is monotone: there only its flag tells a gap. Balls read its
*score*: a standard score that is softly clipped, so that one wild value cannot carry a row out of
every ball.
"""

from typing import NamedTuple, Self

import numpy as np

from covering_core import Array, Floats, Ints, Role, TrainingData, even_sample, kernel
from covering_spheres import tuning
from covering_spheres.simd import LANES, WIDE, load, sqrt, store, where_above
from covering_spheres.units import FARTHEST, Units

f32 = np.float32
BELOW_ALL = -4 * FARTHEST


class FeatureMap(NamedTuple):
    """How some encoded columns become features."""

    columns: Ints
    gap_features: Ints
    """For each feature, the one that says where it is missing, or -1."""
    offsets: Floats
    factors: Floats
    """A raw value is ``(x - offset) * factor``."""
    score_factors: Array
    score_limits: Floats
    """Where each score levels off."""

    @classmethod
    def of(cls, data: TrainingData, units: Units) -> Self:
        """Every column, with its score in mean absolute deviations from its median."""
        numbers = np.arange(len(data.roles), dtype=np.int32)
        last = np.searchsorted(data.sources, data.sources, side="right").astype(np.int32) - 1
        has_gaps = (data.roles[last] == Role.MISSING) & (last != numbers) & (data.monotone == 0)
        sample = units.convert(data.X[even_sample(len(data.X), tuning.UNIT_SAMPLE_ROWS)])
        deviations = (
            np.minimum(np.abs(sample), tuning.WILD_RANGES).mean(axis=0) * (np.pi / 2) ** 0.5
        )
        return cls(
            columns=numbers,
            gap_features=np.where(has_gaps, last, np.int32(-1)),
            offsets=units.offset,
            factors=1 / units.scale,
            score_factors=1 / np.maximum(deviations, f32(tuning.MIN_DEVIATION)),
            score_limits=np.full(len(numbers), tuning.SCORE_LIMIT),
        )

    def restricted(self, used: Array) -> tuple["FeatureMap", Ints]:
        """The map of these features and those that they need, and each feature's new number."""
        kept = np.zeros(len(self.columns) + 1, bool)
        kept[used] = kept[self.gap_features[used]] = True
        kept, numbers = kept[:-1], np.cumsum(kept, dtype=np.int32) - 1
        numbers[-1] = -1
        feature_map = FeatureMap._make(each[kept] for each in self)
        return feature_map._replace(gap_features=numbers[feature_map.gap_features]), numbers


@kernel()
def load_features(
    X: Floats, rows: Ints, feature_map: FeatureMap, start: int, features: Array
) -> None:
    """Write these rows from position ``start`` of ``features``: raw values, and then scores.

    ``start`` is a multiple of ``WIDE``, and the last wide vector is padded with zeros.
    """
    n_features, stride = len(feature_map.columns), features.shape[1]
    for first in range(0, len(rows), WIDE):
        tile = rows[first : first + WIDE]
        for feature in range(n_features):
            column, raw = (
                np.uint64(feature_map.columns[feature]),
                features[feature, start + first :],
            )
            # Halved, so that the difference of two huge values cannot overflow.
            half_offset, factor = feature_map.offsets[feature] / 2, feature_map.factors[feature] * 2
            for at in range(len(tile)):
                value = X[np.uint64(tile[at]), column]
                raw[at] = min(max((value / 2 - half_offset) * factor, -FARTHEST), FARTHEST)
            for at in range(len(tile), WIDE):
                raw[at] = 0
        for feature in range(n_features):
            gaps, end = feature_map.gap_features[feature], start + first + WIDE
            softness = f32(1 / feature_map.score_limits[feature] ** 2)
            for at in range(feature * stride + start + first, feature * stride + end, LANES):
                value = load(features, at)
                score = value * feature_map.score_factors[feature]
                stretch = sqrt(score * score * softness + 1)
                store(features, at + n_features * stride, score / stretch)
                if gaps >= 0:
                    flag = load(features, at + (gaps - feature) * stride)
                    middle = (0.5 - feature_map.offsets[gaps]) * feature_map.factors[gaps]
                    store(features, at, where_above(flag, middle, value + BELOW_ALL, value))
