"""How much each input column matters to a model."""

import numpy as np

from covering_core.explaining.shapley import survey
from covering_core.interfaces.capabilities import HasRegions
from covering_core.model.digesting import stated_importances
from covering_core.model.fitted import Model
from covering_core.parts.contracts import call, checked
from covering_core.support.arrays import Floats, even_sample

_MOST_REGIONS = 2000


def feature_importances(model: Model) -> Floats:
    """One share an input column, summing to 1."""
    totals = survey(model).importances if model.digest else stated_importances(model)
    if totals is None:
        totals = _measured(model)
    return totals / totals.sum() if totals.any() else np.full(len(totals), 1 / len(totals))


def _measured(model: Model) -> Floats:
    """From the regions, as the mean over the views that have the column; or else from shares."""
    cover, sources, n_inputs = model.recipe.cover, model.encoder.sources, len(model.encoder.names)
    totals, views = np.zeros(n_inputs), np.zeros(n_inputs)
    for member in model.committee.members:
        if not isinstance(member.tree, HasRegions):
            return survey(model).importances
        found = call(cover, _separation, member.tree, len(member.columns))
        found = checked(cover, "importances", found, "f", member.columns.shape, (0, np.inf))
        totals += np.bincount(sources[member.columns], found, n_inputs)
        views[np.unique(sources[member.columns])] += 1
    return np.asarray(totals / np.maximum(views, 1))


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
