"""The training rows that determine a model, for a cover that knows them."""

import numpy as np

from covering_core.interfaces.capabilities import HasConsistentSubset, HasRegions
from covering_core.model.fitted import Model
from covering_core.support.arrays import Array
from covering_core.support.errors import OptionError


def consistent_subset(model: Model) -> Array:
    """The training rows, from 0, from which the same cover grows again."""
    voters = [member.tree for member in model.committee.members]
    subsets = [
        v.consistent_subset() if isinstance(v, HasConsistentSubset) else None for v in voters
    ]
    if any(subset is None for subset in subsets):
        raise OptionError(f"the cover {model.recipe.cover.name!r} has no consistent subset")
    n_rows = int(model.origin.class_rows.sum())
    if any(isinstance(v, HasRegions) and v.counts.support.sum() != n_rows for v in voters):
        raise OptionError("a model whose views draw their own rows has no consistent subset")
    rows = np.unique(np.concatenate([subset for subset in subsets if subset is not None]))
    skipped = model.origin.skipped_rows
    return np.asarray(rows + np.searchsorted(skipped - np.arange(len(skipped)), rows, side="right"))
