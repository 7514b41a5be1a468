"""Fitting ``spheres``: boost, try other models where they may help, and weigh them out of fold."""

import functools
from typing import NamedTuple

import attrs
import numpy as np

from covering_core import Context, Floats, OutOfFold, TrainingData, even_sample
from covering_spheres import tuning
from covering_spheres.boosting.ensemble import Ensemble
from covering_spheres.boosting.sampling import DIRECTIONS
from covering_spheres.boosting.start import Start, Started, from_columns, from_prior, from_scores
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

    start: Start | None
    boosted: Ensemble | None
    forest: BaggedTrees | None
    forest_weight: float
    votes: HeldOutVotes
    gains: Floats


def fit_mixture(
    data: TrainingData, coverage: float, context: Context, n_votes: int
) -> tuple[Mixture, OutOfFold]:
    """The mixture, and its votes on rows that it held out."""
    start, boosted, forest, forest_weight, votes, gains = _fit_parts(data, context, n_votes)
    calibration, votes = fit_calibration(votes, data.design)
    if start and calibration and not (boosted or forest):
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


def _fit_parts(data: TrainingData, context: Context, n_votes: int) -> _Weighed:
    """The forest is grown only where it can earn a weight: where boosting cannot serve, on a small
    table, and where boosting ran out of trees on a narrow table or on many classes; and never
    beside a monotone column, whose direction its balls would not keep. A linear model is tried
    where there are more classes than a tree's splits can attend to."""
    (n_rows, n_columns), units = data.X.shape, Units.of(data.X)
    can_boost = n_rows >= tuning.MIN_BOOSTED_ROWS and data.n_classes > 1
    boosting = functools.partial(boost, data, units, _during(context, 0, 0.8), n_votes)
    if started := from_scores(data):
        has_more = np.ptp(data.sources) > 0
        boosted = boosting(started) if can_boost and has_more else None
        return _beside(started, boosted, 1.0, data, n_votes)
    share = tuning.LINEAR_SHARE * (can_boost and data.n_classes > tuning.MANY_CLASSES)
    started = from_columns(data, units, context) if share else None
    part = started._replace(start=started.start.scaled(share)) if started else None
    is_monotone = bool(data.monotone.any())
    if not ((can_boost or is_monotone) and (boosted := boosting(part))):
        if is_monotone:
            return _beside(from_prior(data), None, 1.0, data, n_votes)
        return _forest_alone(bag(data, units, context, max_rows=n_rows, n_votes=n_votes))
    kept = _Weighed(None, boosted.ensemble, None, 0.0, boosted.votes, boosted.gains)
    if is_monotone:
        return kept
    if data.n_classes > DIRECTIONS:
        started = started or from_columns(data, units, context)
        rows = boosted.votes.rows
        if share or _log_loss(started.votes(rows), data) < _log_loss(boosted.votes, data):
            kept = _beside(started, boosted, share, data, n_votes)
    is_intricate = not boosted.converged and n_columns <= tuning.MAX_MIXED_COLUMNS
    most_rows = tuning.MAX_MIXED_ROWS if is_intricate else tuning.SMALL_TABLE_ROWS
    if n_rows >= most_rows and not (share and kept.boosted and not boosted.converged):
        return kept
    bagged = bag(data, units, _during(context, 0.8, 1), max_rows=n_rows, n_votes=n_votes)
    if (
        share and bagged.votes.rows.size
    ):  # if it is better alone, large leaves are not worth keeping
        _, calibrated = fit_calibration(bagged.votes, data.design)
        if _log_loss(calibrated, data) < _log_loss(kept.votes, data):
            return _forest_alone(bagged)
    return _weigh(kept, bagged, data)


def _beside(
    started: Started, boosted: BoostingResult | None, share: float, data: TrainingData, n_votes: int
) -> _Weighed:
    """A start, with the trees that began from this share of it, if they save some of its loss."""
    start, gains = started.start, started.start.gains(len(data.roles))
    if boosted:
        trees = boosted.votes.take(even_sample(len(boosted.votes.rows), 4 * tuning.START_VOTES))
        weight, saving = _best_weight(started.votes(trees.rows), trees, 0.0, data)
        if saving > tuning.LEAST_CORRECTION:
            weight /= weight + (1 - weight) / tuning.TREES_FAVOUR
            alone = started.votes(rows := boosted.votes.rows)
            shares = mixed(alone.probabilities, boosted.votes.probabilities, weight, 0.0)
            gains = gains + boosted.gains / max(boosted.gains.sum(), 1e-300) * weight
            start, ensemble = (
                start.scaled(1 - weight + weight * share),
                boosted.ensemble.scaled(weight),
            )
            return _Weighed(start, ensemble, None, 0.0, HeldOutVotes(rows, shares), gains)
    rows = np.arange(len(data.X))[even_sample(len(data.X), max(n_votes, tuning.START_VOTES))]
    return _Weighed(start, None, None, 0.0, started.votes(rows), gains)


def _best_weight(
    one: HeldOutVotes, other: HeldOutVotes, floor: float, data: TrainingData
) -> tuple[float, float]:
    """The other's weight of least log loss, drawn toward a half on few rows; and the share of the
    first one's loss that the best weight saves."""
    losses = [
        _log_loss(
            HeldOutVotes(one.rows, mixed(one.probabilities, other.probabilities, w, floor)), data
        )
        for w in _WEIGHTS
    ]
    trust = len(one.rows) / (len(one.rows) + tuning.WEIGHT_HALF_TRUST_ROWS)
    weight = float(trust * _WEIGHTS[np.argmin(losses)] + (1 - trust) / 2)
    return weight, (losses[0] - min(losses)) / (losses[0] + tuning.NEGLIGIBLE_LOSS)


def _log_loss(votes: HeldOutVotes, data: TrainingData) -> float:
    own = votes.probabilities[np.arange(len(votes.rows)), data.y[votes.rows]]
    return -float(np.average(np.log(own + 1e-300), weights=data.design.row_weights[votes.rows]))


def _during(context: Context, start: float, end: float) -> Context:
    return attrs.evolve(
        context, progress=lambda done: context.progress(start + (end - start) * done)
    )


def _forest_alone(part: BaggingResult) -> _Weighed:
    return _Weighed(None, None, part.trees, 1.0, part.votes, part.trees.gains)


def _weigh(boosted: _Weighed, bagged: BaggingResult, data: TrainingData) -> _Weighed:
    """The forest is several times slower to ask, so the more rows, the more it must save."""
    rows, one, other = np.intersect1d(boosted.votes.rows, bagged.votes.rows, return_indices=True)
    if not rows.size:
        return boosted
    votes, floor = (boosted.votes.take(one), bagged.votes.take(other)), tuning.FOREST_FLOOR
    weight, saving = _best_weight(*votes, floor, data)
    if saving < np.interp(len(data.X), tuning.FOREST_SAVING_ROWS, tuning.FOREST_SAVING):
        return boosted
    if weight > 1 - _WEIGHTS[1]:
        return _forest_alone(bagged)
    gains = sum(
        share * each / max(each.sum(), 1e-300)
        for share, each in ((1 - weight, boosted.gains), (weight, bagged.trees.gains))
    )
    held_out = HeldOutVotes(
        rows, mixed(votes[0].probabilities, votes[1].probabilities, weight, floor)
    )
    return _Weighed(
        boosted.start, boosted.boosted, bagged.trees, weight, held_out, np.asarray(gains)
    )
