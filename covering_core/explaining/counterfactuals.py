"""The smallest change to a row that could be found to change its answer."""

import itertools
from collections.abc import Collection
from typing import Any, NamedTuple

import attrs
import numpy as np

from covering_core.data.profile import Profile
from covering_core.data.schema import CATEGORY, TEXT
from covering_core.data.table import Table
from covering_core.explaining.wording import cell_text
from covering_core.model.fitted import Model
from covering_core.support.arrays import Array, Floats, even_sample

_SINGLE_FEATURES, _PAIRED_FEATURES, _PAIRED_VALUES = 40, 5, 12
_OTHER_KIND = 0.4
"""How far another text, or a filled gap, is taken to be. A number is as far as the rows between."""


@attrs.frozen
class Counterfactual:
    """New values for one or two columns, and what the model says of the row with them."""

    values: dict[str, Any]
    prediction: Any
    confidence: float

    def __str__(self) -> str:
        cells = " and ".join(f"{name} = {cell_text(cell)}" for name, cell in self.values.items())
        return f"With {cells}, it would be {self.prediction} (confidence {self.confidence:.2f})."


class _Moves(NamedTuple):
    """Values that a feature had in training, and how far each is from the row's."""

    feature: int
    values: Floats
    sizes: Floats

    def fewer(self) -> "_Moves":
        kept = even_sample(len(self.values), _PAIRED_VALUES)
        return _Moves(self.feature, self.values[kept], self.sizes[kept])


def nearest_counterfactual(
    model: Model, row: Table, code: int, shares: Floats, fixed: Collection[int]
) -> Counterfactual | None:
    """Try each free feature alone, and then pairs of those with the greatest shares."""
    profile = model.expectations.profile
    if profile is None:
        return None
    ranked = np.argsort(-np.nan_to_num(shares), kind="stable").tolist()
    free = [feature for feature in ranked if feature not in fixed]
    moves = [_moves(profile, row, feature) for feature in free[:_SINGLE_FEATURES]]
    pairs = itertools.combinations([each.fewer() for each in moves[:_PAIRED_FEATURES]], 2)
    return _best(model, row, code, [(each,) for each in moves]) or _best(
        model, row, code, list(pairs)
    )


def _moves(profile: Profile, row: Table, feature: int) -> _Moves:
    values, counts = profile.bins(feature)
    is_text = row.schema.features[feature].kind in (CATEGORY, TEXT)
    if values[0] < 0 if is_text else not (values.any() or counts[1]):  # no value made an edge
        values = values[:0]
    own, sizes = float(row.values[0, feature]), np.full(len(values), _OTHER_KIND)
    if values.size and not np.isnan(own) and not is_text:
        ranks = (np.cumsum(counts) - counts / 2)[1::2] / max(counts.sum(), 1)
        ranks += np.arange(len(values)) / 1000  # so that a nearer value always comes first
        sizes = np.abs(ranks - np.interp(own, values, ranks))
    return _Moves(feature, values[values != own], sizes[values != own])


def _best(
    model: Model, row: Table, code: int, trials: list[tuple[_Moves, ...]]
) -> Counterfactual | None:
    """The least change that gets another label, leaves the row covered, and moves every monotone
    column toward that label."""
    rows: list[Array] = [np.empty((0, row.values.shape[1]))]
    sizes: list[Array] = [np.empty(0)]
    for moves in trials:
        choices = np.indices([len(each.values) for each in moves]).reshape(len(moves), -1)
        rows.append(np.tile(row.values.astype(np.float64), (choices.shape[1], 1)))
        sizes.append(np.zeros(choices.shape[1]))
        for each, chosen in zip(moves, choices, strict=True):
            rows[-1][:, each.feature] = each.values[chosen]
            sizes[-1] += each.sizes[chosen]
    tried = attrs.evolve(row, values=np.concatenate(rows))
    answers = model.predict(tried, np.append(np.arange(len(model.classes)), -1))
    changed = np.flatnonzero((answers != code) & (answers >= 0))
    if not changed.size:
        return None
    tried = tried.take(changed)
    verdicts = model.decide(tried)
    directions = np.array([each.direction for each in row.schema.features])
    toward = directions * np.where(verdicts.codes == 1, 1, -1)[:, None]
    is_against = np.where(
        toward > 0, tried.values < row.values, (toward < 0) & (tried.values > row.values)
    )
    usable = np.flatnonzero(verdicts.covered & ~is_against.any(axis=1))
    if not usable.size:
        return None
    best = int(usable[np.concatenate(sizes)[changed[usable]].argmin()])
    new = tried.values[best]
    features = np.flatnonzero((new != row.values[0]) & ~np.isnan(new)).tolist()
    return Counterfactual(
        {row.schema.names[at]: tried.cell(best, at) for at in features},
        model.classes.tolist()[verdicts.codes[best]],
        float(verdicts.confidence[best]),
    )
