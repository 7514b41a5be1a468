"""Fitting ``spheres``: boost, try the forest where it may help, and weigh the two out of fold."""

from typing import NamedTuple

import attrs
import numpy as np

from covering_core import Array, Context, Floats, OutOfFold, TrainingData, first_copies
from covering_spheres import tuning
from covering_spheres.boosting.ensemble import Ensemble
from covering_spheres.boosting.training import Boosted, boost
from covering_spheres.copies import count_conflicts, with_copies_grouped
from covering_spheres.forest.bagged import BaggedTrees
from covering_spheres.forest.fitting import Bagged, bag
from covering_spheres.mixture.mixed import Mixture, mixed
from covering_spheres.novelty.conformal import HeldOutVotes, calibrate_novelty
from covering_spheres.units import Units

_WEIGHTS = np.linspace(0, 1, 11)


class _Weighed(NamedTuple):
    """The parts that are kept, and their votes on held-out rows."""

    boosted: Ensemble | None
    forest: BaggedTrees | None
    forest_weight: float
    rows: Array
    probabilities: Floats
    gains: Floats


def fit_mixture(
    data: TrainingData, coverage: float, context: Context, n_votes: int
) -> tuple[Mixture, OutOfFold]:
    """The mixture, and its votes on rows that it held out."""
    firsts, units = first_copies(data.X, context.threads), Units.of(data.X)
    data = with_copies_grouped(data, firsts)
    parts = _fit_parts(data, units, context)
    least_doubt = tuning.LEAST_BAGGED_DOUBT if parts.forest else tuning.LEAST_BOOSTED_DOUBT
    votes = HeldOutVotes(parts.rows, parts.probabilities, least_doubt)
    novelty, out_of_fold = calibrate_novelty(data, units, votes, coverage, context, n_votes)
    mixture = Mixture(
        boosted=parts.boosted,
        forest=parts.forest,
        forest_weight=parts.forest_weight,
        strangeness=novelty,
        gains=parts.gains,
        n_conflicts=count_conflicts(firsts, data),
    )
    return mixture, out_of_fold


def _fit_parts(data: TrainingData, units: Units, context: Context) -> _Weighed:
    """The forest is grown only where it can earn a weight: where boosting cannot serve, on a small
    table, and on a narrow table that boosting ran out of trees on."""
    n_rows = len(data.X)
    can_boost = (
        n_rows >= tuning.MIN_BOOSTED_ROWS and 1 < data.n_classes <= tuning.MAX_BOOSTED_CLASSES
    )
    boosted = boost(data, units, _during(context, 0, 0.8)) if can_boost else None
    if boosted is None:
        return _forest_alone(bag(data, units, context, max_rows=n_rows))
    is_intricate = not boosted.converged and data.X.shape[1] <= tuning.MAX_MIXED_COLUMNS
    if n_rows >= (tuning.MAX_MIXED_ROWS if is_intricate else tuning.SMALL_TABLE_ROWS):
        return _boosted_alone(boosted)
    return _weigh(boosted, bag(data, units, _during(context, 0.8, 1), max_rows=n_rows), data)


def _during(context: Context, start: float, end: float) -> Context:
    return attrs.evolve(
        context, progress=lambda done: context.progress(start + (end - start) * done)
    )


def _boosted_alone(part: Boosted) -> _Weighed:
    return _Weighed(part.ensemble, None, 0.0, part.rows, part.probabilities, part.gains)


def _forest_alone(part: Bagged) -> _Weighed:
    return _Weighed(None, part.trees, 1.0, part.rows, part.probabilities, part.trees.gains)


def _weigh(boosted: Boosted, bagged: Bagged, data: TrainingData) -> _Weighed:
    """The weight of least log loss, drawn toward a half on few rows. The forest is several times
    slower to ask, so the more rows there are, the more it must save."""
    rows, one, other = np.intersect1d(boosted.rows, bagged.rows, return_indices=True)
    if not rows.size:
        return _boosted_alone(boosted)
    votes, truth = (
        (boosted.probabilities[one], bagged.probabilities[other]),
        (np.arange(len(rows)), data.y[rows]),
    )
    weights = None if data.weights is None else data.weights[rows] + 1e-300
    losses = [
        -np.average(np.log(mixed(*votes, weight)[truth]), weights=weights) for weight in _WEIGHTS
    ]
    needed = np.interp(len(data.X), tuning.FOREST_SAVING_ROWS, tuning.FOREST_SAVING)
    if min(losses) > losses[0] * (1 - needed) - needed * tuning.NEGLIGIBLE_LOSS:
        return _boosted_alone(boosted)
    trust = len(rows) / (len(rows) + tuning.WEIGHT_HALF_TRUST_ROWS)
    weight = float(trust * _WEIGHTS[np.argmin(losses)] + (1 - trust) / 2)
    if weight > 1 - _WEIGHTS[1]:
        return _forest_alone(bagged)
    gains = sum(
        share * each / max(each.sum(), 1e-300)
        for share, each in ((1 - weight, boosted.gains), (weight, bagged.trees.gains))
    )
    return _Weighed(
        boosted.ensemble, bagged.trees, weight, rows, mixed(*votes, weight), np.asarray(gains)
    )
