"""Fitting ``spheres``: boost, try the forest where it may help, and weigh the two out of fold."""

from typing import NamedTuple

import attrs
import numpy as np

from covering_core import Array, Context, Floats, OutOfFold, TrainingData, even_sample
from covering_spheres import tuning
from covering_spheres.boosting.ensemble import Ensemble
from covering_spheres.boosting.start import Start
from covering_spheres.boosting.training import BoostingResult, boost
from covering_spheres.calibration import HeldOutVotes, fit_calibration
from covering_spheres.conflicts import count_conflicts
from covering_spheres.forest.bagged import BaggedTrees
from covering_spheres.forest.fitting import BaggingResult, bag
from covering_spheres.mixture.mixed import Components, Mixture, mixed
from covering_spheres.novelty.conformal import calibrate_novelty
from covering_spheres.units import Units

_WEIGHTS = np.linspace(0, 1, 11)


class _Weighed(NamedTuple):
    """The parts that are kept, and their votes on held-out rows."""

    boosted: Ensemble | None
    forest: BaggedTrees | None
    forest_weight: float
    votes: HeldOutVotes
    gains: Floats


def fit_mixture(
    data: TrainingData, coverage: float, context: Context, n_votes: int
) -> tuple[Mixture, OutOfFold]:
    """The mixture, and its votes on rows that it held out."""
    units = Units.of(data.X)
    start = Start.of(data)
    boosted, forest, forest_weight, votes, gains = (
        _correct(start, data, units, context, n_votes)
        if start
        else _fit_parts(data, units, context, n_votes)
    )
    calibration, votes = fit_calibration(votes, data.design)
    if start and calibration and not boosted:
        start, calibration = start.calibrated(calibration), None
    parts = Components(
        start=start,
        boosted=boosted,
        forest=forest,
        forest_weight=forest_weight,
        forest_floor=tuning.FOREST_FLOOR,
        calibration=calibration,
    )
    novelty, out_of_fold = calibrate_novelty(
        data,
        votes,
        parts.guess,
        context,
        coverage=coverage,
        least_doubt=tuning.LEAST_BAGGED_DOUBT if forest else tuning.LEAST_BOOSTED_DOUBT,
        n_votes=n_votes,
    )
    mixture = Mixture(
        **parts._asdict(),
        strangeness=novelty,
        gains=gains,
        n_conflicts=count_conflicts(data, context.threads),
    )
    return mixture, out_of_fold


def _fit_parts(data: TrainingData, units: Units, context: Context, n_votes: int) -> _Weighed:
    """The forest is grown only where it can earn a weight: where boosting cannot serve, on a small
    table, and on a narrow table that boosting ran out of trees on."""
    n_rows = len(data.X)
    can_boost = (
        n_rows >= tuning.MIN_BOOSTED_ROWS and 1 < data.n_classes <= tuning.MAX_BOOSTED_CLASSES
    )
    boosted = boost(data, units, _during(context, 0, 0.8), n_votes) if can_boost else None
    if boosted is None:
        return _forest_alone(bag(data, units, context, max_rows=n_rows, n_votes=n_votes))
    is_intricate = not boosted.converged and data.X.shape[1] <= tuning.MAX_MIXED_COLUMNS
    if n_rows >= (tuning.MAX_MIXED_ROWS if is_intricate else tuning.SMALL_TABLE_ROWS):
        return _boosted_alone(boosted)
    return _weigh(
        boosted, bag(data, units, _during(context, 0.8, 1), max_rows=n_rows, n_votes=n_votes), data
    )


def _correct(
    start: Start, data: TrainingData, units: Units, context: Context, n_votes: int
) -> _Weighed:
    """Trees on top of a text's scores, if there are other columns and they save some loss."""
    rows = np.arange(len(data.X))[even_sample(len(data.X), max(n_votes, tuning.START_VOTES))]
    is_scored = np.isin(data.sources, data.sources[start.columns])
    has_more = len(start.columns) > 1 or not is_scored.all()
    can_boost = has_more and len(data.X) >= tuning.MIN_BOOSTED_ROWS
    gains = np.zeros(len(data.roles))
    gains[start.columns] = np.abs(start.factors)
    if can_boost and (boosted := boost(data, units, context, n_votes, start)):
        own = boosted.votes.take(even_sample(len(boosted.votes.rows), 4 * tuning.START_VOTES))
        with_trees, without = (
            _log_loss(each, own.rows, data)
            for each in (own.probabilities, start.probabilities(data.X[own.rows]))
        )
        if with_trees < without * (1 - tuning.LEAST_CORRECTION):
            return _boosted_alone(
                boosted._replace(gains=boosted.gains + gains * boosted.gains.sum())
            )
    return _Weighed(None, None, 0.0, HeldOutVotes(rows, start.probabilities(data.X[rows])), gains)


def _log_loss(probabilities: Floats, rows: Array, data: TrainingData) -> float:
    own = probabilities[np.arange(len(rows)), data.y[rows]]
    return -float(np.average(np.log(own + 1e-300), weights=data.design.row_weights[rows]))


def _during(context: Context, start: float, end: float) -> Context:
    return attrs.evolve(
        context, progress=lambda done: context.progress(start + (end - start) * done)
    )


def _boosted_alone(part: BoostingResult) -> _Weighed:
    return _Weighed(part.ensemble, None, 0.0, part.votes, part.gains)


def _forest_alone(part: BaggingResult) -> _Weighed:
    return _Weighed(None, part.trees, 1.0, part.votes, part.trees.gains)


def _weigh(boosted: BoostingResult, bagged: BaggingResult, data: TrainingData) -> _Weighed:
    """The weight of least log loss, drawn toward a half on few rows. The forest is several times
    slower to ask, so the more rows there are, the more it must save."""
    rows, one, other = np.intersect1d(boosted.votes.rows, bagged.votes.rows, return_indices=True)
    if not rows.size:
        return _boosted_alone(boosted)
    votes = boosted.votes.probabilities[one], bagged.votes.probabilities[other]
    floor = tuning.FOREST_FLOOR
    losses = [_log_loss(mixed(*votes, weight, floor), rows, data) for weight in _WEIGHTS]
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
    held_out = HeldOutVotes(rows, mixed(*votes, weight, floor))
    return _Weighed(boosted.ensemble, bagged.trees, weight, held_out, np.asarray(gains))
