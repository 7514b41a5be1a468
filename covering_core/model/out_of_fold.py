"""How a cover votes on rows that it has not learned from."""

from typing import NamedTuple

import attrs
import numpy as np

from covering_core.data.dataset import Dataset
from covering_core.interfaces.capabilities import OutOfFold
from covering_core.interfaces.design import Design
from covering_core.interfaces.rejection import Polled
from covering_core.interfaces.training import Context, TrainingData
from covering_core.interfaces.voter import Vote
from covering_core.model.committee import Committee
from covering_core.model.growing import (
    MANY_VOTES,
    Grown,
    encoder_for,
    grow_members,
    training_data,
    votes_wanted,
)
from covering_core.parts.contracts import checked, checked_vote
from covering_core.parts.recipe import Recipe
from covering_core.support.arrays import Array, Bools, Floats, Ints, even_sample

_FOLDS = 5


class HeldOut(NamedTuple):
    """Out-of-fold answers that are as good as independent and of equal weight; the true classes."""

    rows: Polled
    y: Ints

    @classmethod
    def of(cls, X: Floats, vote: Vote, y: Ints) -> "HeldOut":
        weights, covered, novelty = vote
        assert novelty is not None
        labels = weights.argmax(axis=1)
        return cls(Polled(X=X, weights=weights, labels=labels, covered=covered, novelty=novelty), y)


def held_out_votes(
    recipe: Recipe, rows: Dataset, data: TrainingData, grown: Grown, context: Context
) -> HeldOut:
    """The cover's own out-of-fold votes, or else those of refits."""
    if grown.out_of_fold is None:
        voted, vote = _by_refitting(recipe, rows, context)
    else:
        (voted, vote), cover = grown.out_of_fold, recipe.cover
        voted = checked(cover, "out-of-fold rows", voted, "iu", (np.size(voted),), (0, len(rows)))
        vote = checked_vote(cover, vote, len(voted), data.n_classes)
        checked(cover, "out-of-fold novelty", vote.novelty, "f", voted.shape)
        if data.anomalous is not None:
            vote = vote._replace(covered=vote.covered & ~data.anomalous[voted])
    wrong, confidence = vote.weights.argmax(axis=1) != data.y[voted], vote.weights.max(axis=1)
    kept = as_independent(rows.design.take(voted), confidence * vote.covered, wrong)
    vote = Vote._make(np.asarray(each)[kept] for each in vote)
    return HeldOut.of(data.X[voted[kept]], vote, data.y[voted[kept]])


def as_independent(design: Design, confidence: Floats, wrong: Bools) -> Array:
    """As many of some answers as they are worth, with the same errors at each confidence.

    A promise may rest on the most confident alone, so they count as little as any such part does.
    """
    if not len(design) or (design.weights is None and design.blocks is None):
        return np.arange(len(design))
    order, weights = np.argsort(-confidence, kind="stable"), design.row_weights
    parts = (order[: -(-len(order) * quarters // 4)] for quarters in range(1, 5))
    worth = min(
        design.take(part).effective_rows(wrong[part]) / weights[part].sum() for part in parts
    )
    size = min(round(worth * weights.sum()), len(design))
    return np.sort(design.resample(max(size, 1), order[np.argsort(wrong[order], kind="stable")]))


def _by_refitting(recipe: Recipe, rows: Dataset, context: Context) -> OutOfFold:
    """Each refit learns its own encoding, or that would know the rows which it is asked about."""
    n_classes, folds = len(rows.classes), rows.design.folds(_FOLDS, context.rng)
    # A bar that ran again for each fold would mislead, but the call still lets Ctrl-C through.
    quiet = attrs.evolve(context, progress=lambda done: context.progress(1.0))
    voted = [np.empty(0, np.intp)]
    votes = [Vote(np.empty((0, n_classes)), np.empty(0, bool), np.empty(0))]
    for fold in range(folds.max() + 1 if folds.any() else 0):
        known, test = rows.take(np.flatnonzero(folds != fold)), np.flatnonzero(folds == fold)
        test = test[even_sample(len(test), MANY_VOTES)]
        encoder = encoder_for(recipe, known, context.threads)
        grown = grow_members(recipe, training_data(recipe, encoder, known, quiet), quiet)
        new = encoder.encode_all(rows.table.take(test).recoded(encoder.schema), context.threads)
        voted.append(test)
        votes.append(Committee.of(recipe, [grown.members], n_classes).vote(*new))
        if sum(map(len, voted)) >= votes_wanted(recipe):
            break
    return OutOfFold(np.concatenate(voted), Vote(*map(np.concatenate, zip(*votes, strict=True))))
