"""How a cover votes on rows that it has not learned from."""

from typing import NamedTuple

import attrs
import numpy as np

from covering_core.data.labels import Target
from covering_core.data.table import Table
from covering_core.interfaces.capabilities import OutOfFold
from covering_core.interfaces.rejection import LearnsOutOfFold, Polled
from covering_core.interfaces.training import Context, TrainingData
from covering_core.interfaces.voter import Vote
from covering_core.model.committee import Committee
from covering_core.model.growing import MANY_VOTES, Grown, grow_on_table
from covering_core.parts.contracts import checked, checked_vote
from covering_core.parts.recipe import Recipe
from covering_core.support.arrays import Array, Bools, Floats, Ints

_FOLDS = 5


class HeldOut(NamedTuple):
    """Out-of-fold answers, and the true classes."""

    rows: Polled
    y: Ints

    @classmethod
    def of(cls, X: Floats, vote: Vote, y: Ints) -> "HeldOut":
        weights, covered, novelty = vote
        assert novelty is not None
        labels = weights.argmax(axis=1)
        return cls(Polled(X=X, weights=weights, labels=labels, covered=covered, novelty=novelty), y)


def held_out_votes(
    recipe: Recipe, table: Table, target: Target, data: TrainingData, grown: Grown, context: Context
) -> HeldOut | None:
    """The cover's own out-of-fold votes; or else, if the strategy asks, those of refits."""
    if grown.out_of_fold is None:
        if not isinstance(recipe.rejection, LearnsOutOfFold):
            return None
        folds = data.folds(_FOLDS, context.rng)
        rows, vote = _by_refitting(recipe, table, target, folds, context)
    else:
        (rows, vote), cover = grown.out_of_fold, recipe.cover
        rows = checked(cover, "out-of-fold rows", rows, "iu", (np.size(rows),), (0, len(table)))
        vote = checked_vote(cover, vote, len(rows), data.n_classes)
        checked(cover, "out-of-fold novelty", vote.novelty, "f", rows.shape)
    if data.groups is not None and len(rows):
        wrong = vote.weights.argmax(axis=1) != data.y[rows]
        kept = context.rng.random(len(rows)) * _design_effect(wrong, data.groups[rows]) < 1
        rows, vote = rows[kept], Vote._make(np.asarray(each)[kept] for each in vote)
    return HeldOut.of(data.X[rows], vote, data.y[rows])


def _design_effect(wrong: Bools, groups: Ints) -> float:
    """How many of these rows tell as much as one independent row, since a group errs together."""
    residuals = wrong - wrong.mean()
    return float((np.bincount(groups, residuals) ** 2).sum() / max((residuals**2).sum(), 1e-9))


def _by_refitting(
    recipe: Recipe, table: Table, target: Target, folds: Array, context: Context
) -> OutOfFold:
    """Each refit learns its own encoding, or that would know the rows which it is asked about."""
    n_classes = len(target.classes)
    # A bar that ran again for each fold would mislead, but the call still lets Ctrl-C through.
    quiet = attrs.evolve(context, progress=lambda done: context.progress(1.0))
    rows = [np.empty(0, np.intp)]
    votes = [Vote(np.empty((0, n_classes)), np.empty(0, bool), np.empty(0))]
    for fold in range(folds.max() + 1 if folds.any() else 0):
        train, test = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
        encoder, _, grown = grow_on_table(recipe, table.take(train), target.take(train), quiet)
        committee = Committee.of(recipe, [grown.members], n_classes)
        rows.append(test)
        votes.append(committee.vote(*encoder.encode_all(table.take(test), context.threads)))
        if sum(map(len, rows)) >= MANY_VOTES:
            break
    return OutOfFold(np.concatenate(rows), Vote(*map(np.concatenate, zip(*votes, strict=True))))
