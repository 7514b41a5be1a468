"""Calibrating novelty on rows that neither the reference nor the vote has seen."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import attrs
import numpy as np

from covering_core import (
    Array,
    Context,
    Floats,
    Ints,
    OutOfFold,
    TrainingData,
    Vote,
    even_sample,
    first_copies,
)
from covering_spheres import tuning
from covering_spheres.neighbours import rows_to_index
from covering_spheres.novelty.envelope import Envelope, beyond_one, envelopes
from covering_spheres.novelty.reference import Measures, Reference, Relevance
from covering_spheres.novelty.score import Novelty, Scales, thresholds_for
from covering_spheres.units import FARTHEST, Units


class _Built(NamedTuple):
    reference: Reference
    chosen: Array
    """The training rows that it has balls around."""
    own_balls: tuple[Ints, Ints]

    def balls_of(self, rows: Array, n_rows: int) -> tuple[Ints, Ints]:
        """The balls that these training rows are in, or -1. Without them, a row is as if new."""
        balls = np.full((2, n_rows), -1, np.int32)
        balls[:, self.chosen] = self.own_balls
        return balls[0, rows], balls[1, rows]


class HeldOutVotes(NamedTuple):
    """A fair sample of the training rows, each voted on by trees that did not learn from it."""

    rows: Array
    probabilities: Floats
    least_doubt: float

    def take(self, places: Array) -> "HeldOutVotes":
        return self._replace(rows=self.rows[places], probabilities=self.probabilities[places])


def calibrate_novelty(
    data: TrainingData,
    units: Units,
    votes: HeldOutVotes,
    coverage: float,
    context: Context,
    n_votes: int,
) -> tuple[Novelty, OutOfFold]:
    """Novelty; and how it was for the rows that calibrated it, and others up to ``n_votes``."""
    data = _blurred(data, context.rng)
    built, places, measures = _cross_fit(data, units, votes.rows, context)
    novelty, found = _calibrated(data, units, built, votes, places, measures, coverage)
    spare = np.setdiff1d(np.arange(len(votes.rows)), places, assume_unique=True)
    if spare.size and n_votes > len(places):
        spare = spare[even_sample(len(spare), n_votes - len(places))]
        rows, probabilities, _ = votes.take(spare)
        more = novelty.of_rows(data.X[rows], probabilities, built.balls_of(rows, len(data.X)))
        places, found = np.append(places, spare), np.append(found, more)
    rows, probabilities, _ = votes.take(places)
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


def _calibrated(
    data: TrainingData,
    units: Units,
    built: _Built,
    votes: HeldOutVotes,
    places: Array,
    measures: Measures,
    coverage: float,
) -> tuple[Novelty, Floats]:
    """Novelty, and its value for the votes at ``places``, whose ``measures`` these are."""
    rows, probabilities, least_doubt = votes.take(places)
    # The votes on very few rows say nothing of the votes to come, so all count as equally doubtful.
    confidence = probabilities.max(axis=1) * (len(data.X) >= tuning.MIN_ROWS_TO_HOLD_OUT)
    scales = Scales.of(measures, confidence, least_doubt)
    scores, voted = scales.score(measures, confidence), probabilities.argmax(axis=1)
    envelope, excess = _envelope(data, units, built.chosen, rows, coverage)

    thresholds = _rare_thresholds(data, units, built, scales, votes, coverage)
    needed = np.where(scores <= thresholds_for(thresholds, measures, voted), 0, scores)
    common = _conformal_quantile(np.where(excess > 0, np.inf, needed), coverage)
    thresholds = np.maximum(thresholds, max(common, tuning.MIN_NOVELTY_THRESHOLD))
    novelty = Novelty(
        units=units,
        reference=built.reference,
        scales=scales,
        thresholds=thresholds,
        envelope=envelope,
    )
    return novelty, beyond_one(scores / thresholds_for(thresholds, measures, voted), excess)


def _conformal_quantile(scores: Floats, coverage: float) -> float:
    """The score that this share of new rows stays within; the greatest finite one, if none does."""
    finite = np.sort(scores[np.isfinite(scores)])
    rank = min(math.ceil((len(scores) + 1) * coverage), len(finite))
    return float(finite[rank - 1]) if rank else 0.0


def _build(data: TrainingData, units: Units, kept: Array, context: Context) -> _Built:
    n_columns = data.X.shape[1]
    most = int(
        np.clip(tuning.BALL_ROWS * tuning.REFERENCE_CELLS // n_columns, *tuning.REFERENCE_ROWS)
    )
    plain = kept[context.rng.choice(len(kept), min(len(kept), most), replace=False)]
    chosen = rows_to_index(kept, data.y, most, context)
    Z, is_looked_up = units.convert(data.X[chosen]), data.is_looked_up
    distinct = first_copies(Z if is_looked_up.all() else Z * ~is_looked_up + 0) == np.arange(len(Z))
    reference, own_balls = Reference.of(
        units.convert(data.X[plain]),
        Z[distinct],
        data.y[chosen[distinct]],
        Relevance.of(data),
        context,
    )
    return _Built(reference, chosen[distinct], own_balls)


def _cross_fit(
    data: TrainingData, units: Units, rows: Array, context: Context
) -> tuple[_Built, Array, Measures]:
    """The final reference; and some of ``rows``, by place, measured by references without them."""
    everyone = np.arange(len(data.X))
    if len(everyone) < tuning.MIN_ROWS_TO_HOLD_OUT:
        built = _build(data, units, everyone, context)
        return built, np.arange(len(rows)), built.reference.measure(units.convert(data.X[rows]))
    places, measured = list[Array](), list[Measures]()
    for own, kept in _folds(data, rows, context.rng):
        built = _build(data, units, kept if kept.size else everyone, context)
        places.append(own)
        parts = np.array_split(units.convert(data.X[rows[own]]), context.threads)
        measured += context.map(built.reference.measure, parts)
        if sum(map(len, places)) >= tuning.NOVELTY_ROWS:
            break
    if len(everyone) < tuning.REBUILD_ROWS:
        built = _build(data, units, everyone, context)
    return (
        built,
        np.concatenate(places),
        Measures(*map(np.concatenate, zip(*measured, strict=True))),
    )


def _folds(
    data: TrainingData, rows: Array, rng: np.random.Generator
) -> Iterator[tuple[Array, Array]]:
    """Some of ``rows``, by place; and the training rows that are not those or of their groups."""
    order = rng.permutation(len(rows))
    if data.groups is None:
        folds = np.full(len(data.X), -1)
        size = min(-(-len(folds) // tuning.NOVELTY_FOLDS), tuning.MAX_NOVELTY_ROWS)
        folds[rows[order]] = np.arange(len(rows)) // size
    else:
        folds = data.folds(tuning.NOVELTY_FOLDS, rng)
    for fold in np.unique(folds[rows]):
        yield (
            order[folds[rows[order]] == fold][: tuning.MAX_NOVELTY_ROWS],
            np.flatnonzero(folds != fold),
        )


def _envelope(
    data: TrainingData, units: Units, chosen: Array, rows: Array, coverage: float
) -> tuple[Envelope, Floats]:
    """The bounds of the well-filled columns, widened until they take little from the coverage.

    Also each held-out row's excess, over the bounds that there would be without it.
    """
    Z, held_out = units.convert(data.X[chosen]), units.convert(data.X[rows])
    filled = (Z != 0).sum(axis=0) >= tuning.WELL_FILLED_ROWS  # zero is the median
    constant = [at for at in np.flatnonzero(~Z.any(axis=0)) if not np.ptp(data.X[:, at])]
    filled[constant] = True
    bounded = Relevance.of(data).tails & filled[:, None]
    pair = envelopes(Z, np.arange(len(Z), dtype=np.int32))
    for stretch in 2.0 ** np.arange(10):
        envelope, without = (each.stretched(stretch, bounded, 2 * FARTHEST) for each in pair)
        excess = without.excess(held_out)
        if (excess > 0).mean() <= (1 - coverage) * tuning.ENVELOPE_SHARE:
            break
    return envelope, excess


def _rare_thresholds(
    data: TrainingData,
    units: Units,
    built: _Built,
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
        measures = built.reference.measure(units.convert(data.X[rows]), own_balls)
        confidences = np.full(len(data.X), np.nan, np.float32)
        confidences[votes.rows] = votes.probabilities.max(axis=1)
        known = confidences[rows][~np.isnan(confidences[rows])]
        usual = np.median(known) if known.size else 0.5
        scores = scales.score(measures, np.nan_to_num(confidences[rows], nan=usual))
        for label in np.flatnonzero(is_rare):
            thresholds[label] = _conformal_quantile(scores[data.y[rows] == label], coverage)
    return thresholds * tuning.RARE_MARGIN
