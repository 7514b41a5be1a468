"""How much each input column matters to a model."""

import numpy as np

from covering_core.model.fitted import Model
from covering_core.parts.contracts import call, checked
from covering_core.support.arrays import Floats


def feature_importances(model: Model) -> Floats:
    """One share an input column, summing to 1: the mean over the views that have the column."""
    cover, sources, n_inputs = model.recipe.cover, model.encoder.sources, len(model.encoder.names)
    totals, views = np.zeros(n_inputs), np.zeros(n_inputs)
    for member in model.committee.members:
        width = len(member.columns)
        own = checked(
            cover,
            "importances",
            call(cover, member.tree.importances, width),
            "f",
            (width,),
            (0, np.inf),
        )
        totals += np.bincount(sources[member.columns], own, n_inputs)
        views[np.unique(sources[member.columns])] += 1
    totals /= np.maximum(views, 1)
    return totals / totals.sum() if totals.any() else np.full(n_inputs, 1 / n_inputs)
