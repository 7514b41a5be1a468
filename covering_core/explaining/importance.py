"""How much each input column matters to a model."""

import numpy as np

from covering_core.interfaces.capabilities import HasImportances, HasRegions
from covering_core.interfaces.voter import Member
from covering_core.model.fitted import Model
from covering_core.parts.contracts import call, checked
from covering_core.support.arrays import Floats, even_sample

_MOST_REGIONS, _PROBE_ROWS = 2000, 256


def feature_importances(model: Model) -> Floats:
    """One share an input column, summing to 1: the mean over the views that have the column."""
    sources, n_inputs = model.encoder.sources, len(model.encoder.names)
    totals, views = np.zeros(n_inputs), np.zeros(n_inputs)
    for member in model.committee.members:
        totals += np.bincount(sources[member.columns], _importances(model, member), n_inputs)
        views[np.unique(sources[member.columns])] += 1
    totals /= np.maximum(views, 1)
    return totals / totals.sum() if totals.any() else np.full(n_inputs, 1 / n_inputs)


def _importances(model: Model, member: Member) -> Floats:
    cover, voter, width = model.recipe.cover, member.tree, len(member.columns)
    if isinstance(voter, HasImportances):
        found = call(cover, voter.importances, width)
    elif isinstance(voter, HasRegions):
        found = call(cover, _separation, voter, width)
    else:
        found = call(cover, _sensitivity, member, model.encoder.probe_rows(_PROBE_ROWS))
    return checked(cover, "importances", found, "f", (width,), (0, np.inf))


def _separation(voter: HasRegions, n_columns: int) -> Floats:
    """How far apart the classes' regions lie along each column."""
    regions = np.flatnonzero(voter.counts.support)
    regions = regions[even_sample(len(regions), _MOST_REGIONS)]
    weights, labels = voter.counts.support[regions], voter.labels()[regions]
    middles = np.array([shape.middle(n_columns) for shape in voter.shapes(regions)])
    middles /= np.abs(middles).max() or 1.0
    middles -= np.average(middles, axis=0, weights=weights)
    sums = np.zeros((voter.counts.n_classes, n_columns))
    np.add.at(sums, labels, middles * weights[:, None])
    between = (sums**2 / np.maximum(np.bincount(labels, weights, len(sums)), 1)[:, None]).sum(0)
    total = weights @ middles**2
    # The mean keeps a column that barely varies from scoring high on chance alone.
    return np.asarray(between / ((total + total.mean()) if total.any() else 1.0))


def _sensitivity(member: Member, probes: Floats) -> Floats:
    """How far the guess moves when rows exchange their values in one column."""

    def shares(rows: Floats) -> Floats:
        weights = member.tree.guess(rows)
        return np.asarray(weights / weights.sum(axis=1, keepdims=True))

    rows = member.view(probes)
    before, moves = shares(rows), np.zeros(rows.shape[1])
    for column in range(rows.shape[1]):
        changed = rows.copy()
        changed[:, column] = np.roll(rows[:, column], 1)
        moves[column] = np.abs(shares(changed) - before).sum()
    return moves
