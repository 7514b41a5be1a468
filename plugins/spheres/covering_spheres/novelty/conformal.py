"""Setting novelty's threshold, last of all, on rows that neither the reference nor the vote saw."""

from collections.abc import Callable

import attrs
import numpy as np

from covering_core import (
    Array,
    Context,
    Design,
    Floats,
    OutOfFold,
    Role,
    TrainingData,
    Vote,
    even_sample,
)
from covering_spheres import tuning
from covering_spheres.calibration import HeldOutVotes
from covering_spheres.novelty.cross_fitting import Built, cross_fit
from covering_spheres.novelty.envelope import beyond_one
from covering_spheres.novelty.score import Novelty, Scales, thresholds_for


def calibrate_novelty(
    data: TrainingData,
    votes: HeldOutVotes,
    guess: Callable[[Floats], Floats],
    context: Context,
    *,
    coverage: float,
    least_doubt: float,
    n_votes: int,
) -> tuple[Novelty, OutOfFold]:
    """Novelty; and how it was for the rows that calibrated it, and others up to ``n_votes``.

    ``guess`` is the voter's own. A row that a hard rule takes counts as one of infinite score.
    """
    columns = np.flatnonzero(data.roles != Role.SCORE).astype(np.int32)  # a vote's to judge
    whole, is_all = data, len(columns) in (0, len(data.roles))
    data = data if is_all else data.with_columns(columns)
    blurred = _blurred(data, context.rng)
    built, (places, measures, reach, varies) = cross_fit(blurred, votes.rows, context)
    rows, probabilities = votes.take(places)
    design, hard_share = data.design.take(rows), (1 - coverage) * tuning.ENVELOPE_SHARE
    stretch, shortfall = _conformal_quantile(reach, design, 1 - hard_share)
    stretch = max(1.0, stretch) * np.exp(shortfall)  # as if the tails were Cauchy's
    can_promise = (design.effective_rows() + 1) * (1 - coverage) >= 1
    fixed = can_promise and np.average(varies, weights=design.weights) <= hard_share
    is_outside = (reach > stretch) | (varies & fixed)

    # The votes on very few rows say nothing of the votes to come, so all count as equally doubtful.
    confidence = probabilities.max(axis=1) * (len(data.X) >= tuning.MIN_ROWS_TO_HOLD_OUT)
    scales = Scales.of(measures, confidence, least_doubt, design)
    scores = scales.score(measures, confidence)
    is_lost = is_outside if data.anomalous is None else is_outside | data.anomalous[rows]
    threshold, shortfall = _conformal_quantile(np.where(is_lost, np.inf, scores), design, coverage)
    threshold = max(
        threshold + tuning.SHORTFALL_MARGIN * shortfall,  # a score is the log of a share
        _training_quantile(data, built, scales, lambda rows: guess(whole.X[rows]), coverage),
        tuning.MIN_NOVELTY_THRESHOLD,
    )
    rare = _rare_thresholds(blurred, built, scales, votes, coverage)
    novelty = Novelty(
        units=built.units,
        reference=built.reference,
        scales=scales,
        thresholds=np.maximum(rare, threshold),
        envelope=built.ranges.envelope(stretch, fixed=bool(fixed)),
    )
    limits = thresholds_for(novelty.thresholds, measures, probabilities.argmax(axis=1))
    found = beyond_one(scores / limits, is_outside.astype(np.float64))
    spare = np.setdiff1d(np.arange(len(votes.rows)), places, assume_unique=True)
    if spare.size and n_votes > len(places):
        spare = spare[even_sample(len(spare), n_votes - len(places))]
        rows, probabilities = votes.take(spare)
        more = novelty.of_rows(blurred.X[rows], probabilities, built.balls_of(rows, len(data.X)))
        places, found = np.append(places, spare), np.append(found, more)
    rows, probabilities = votes.take(places)
    novelty = attrs.evolve(novelty, columns=None if is_all else columns)
    return novelty, OutOfFold(rows, Vote(probabilities, found <= 1, found))


def _blurred(data: TrainingData, rng: np.random.Generator) -> TrainingData:
    """A text value has one class rate in each fold, and another in new rows. Noise hides that."""
    columns = np.flatnonzero(data.is_looked_up)
    if not columns.size or len(data.X) < tuning.MIN_ROWS_TO_HOLD_OUT:
        return data
    X, sample = data.X.copy(), data.X[even_sample(len(data.X), tuning.UNIT_SAMPLE_ROWS)]
    noise = rng.random((len(X), len(columns)), np.float32) - 0.5
    X[:, columns] += noise * sample[:, columns].std(axis=0) * tuning.LOOK_UP_BLUR
    return attrs.evolve(data, X=X)


def _conformal_quantile(scores: Floats, design: Design, coverage: float) -> tuple[float, float]:
    """The score that this share of new rows stays within, and zero.

    Where the rows are too few to name one: the greatest finite score, and the log of how many times
    too often new rows may pass it.
    """
    order, n_finite = np.argsort(scores, kind="stable"), int(np.isfinite(scores).sum())
    shares = np.cumsum(design.row_weights[order]) / design.row_weights.sum()
    is_high = scores > scores[order[np.searchsorted(shares, tuning.HIGH_SCORES)]]
    n_rows = design.effective_rows(is_high)
    kept = shares[: max(n_finite, 1)] * n_rows / (n_rows + 1)  # a new row may be the greatest
    rank = min(int(np.searchsorted(kept, coverage - 1e-9)), len(kept) - 1)
    shortfall = np.log((1 - kept[rank]) / max(1 - coverage, 1e-6))
    return float(scores[order[rank]]) if n_finite else 0.0, max(float(shortfall), 0.0)


def _training_quantile(
    data: TrainingData,
    built: Built,
    scales: Scales,
    guess: Callable[[Array | slice], Floats],
    coverage: float,
) -> float:
    """The least threshold under which the finished voter covers its share of its training rows.

    Held-out rows had other trees, and perhaps other balls. That hardly moves a quantile, unless
    many rows are equal: then they could all end up just past it.
    """
    X = data.X[rows := data.design.sample(tuning.CHECKED_ROWS)]
    scores = scales.score(built.reference.measure(built.units.convert(X)), guess(rows).max(axis=1))
    chance = np.sqrt(coverage * (1 - coverage) / len(X)) * (len(X) < len(data.X))
    # Many rows can have that very score, and no runtime's rounding may carry them past it.
    return float(np.quantile(scores, max(coverage - chance, 0), method="higher")) * (1 + 1e-4)


def _rare_thresholds(
    data: TrainingData,
    built: Built,
    scales: Scales,
    votes: HeldOutVotes,
    coverage: float,
) -> Floats:
    """For each rare class, the score within which that share of its own rows stays; else zero.

    Few of them are among the calibration rows, so all are measured, each without its own ball.
    """
    sizes, thresholds = np.bincount(data.y, minlength=data.n_classes), np.zeros(data.n_classes)
    is_rare = (sizes < tuning.RARE_SHARE * sizes.max()) & (sizes >= 2 * tuning.BALL_ROWS)
    rows = built.chosen[is_rare[data.y[built.chosen]]]
    if rows.size:
        own_balls = built.balls_of(rows, len(data.X))
        measures = built.reference.measure(built.units.convert(data.X[rows]), own_balls)
        confidences = np.full(len(data.X), np.nan, np.float32)
        confidences[votes.rows] = votes.probabilities.max(axis=1)
        known = confidences[rows][~np.isnan(confidences[rows])]
        usual = np.median(known) if known.size else 0.5
        scores = scales.score(measures, np.nan_to_num(confidences[rows], nan=usual))
        for label in np.unique(data.y[rows]):
            own = data.y[rows] == label
            design = data.design.take(rows[own])
            thresholds[label] = _conformal_quantile(scores[own], design, coverage)[0]
    return thresholds * tuning.RARE_MARGIN
