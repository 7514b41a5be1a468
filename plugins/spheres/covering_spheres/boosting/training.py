"""Boosting from start to end: several boosters in step, stopped together and averaged."""

from typing import NamedTuple

import numpy as np

from covering_core import Array, Context, Floats, Ints, TrainingData, require_memory
from covering_spheres import tuning
from covering_spheres.boosting.binning import Bins
from covering_spheres.boosting.booster import Booster, Checkpoint, Shuffled
from covering_spheres.boosting.effects import Effect, choose_effects
from covering_spheres.boosting.ensemble import Ensemble, softmax
from covering_spheres.boosting.features import Recipe, load_features
from covering_spheres.boosting.loss import n_outputs
from covering_spheres.boosting.trees import Trees
from covering_spheres.simd import WIDE, aligned_zeros, vectors_for
from covering_spheres.units import Units


class Boosted(NamedTuple):
    """The ensemble, and what was learned of it on the way."""

    ensemble: Ensemble
    rows: Array
    probabilities: Floats
    """For those training rows, from a booster that had held them out."""
    gains: Floats
    converged: bool
    """False if it was still improving when it ran out of trees."""


def boost(data: TrainingData, units: Units, context: Context) -> Boosted | None:
    """Fit the ensemble; None if no column varies."""
    n_rows, n_columns = data.X.shape
    n_bytes = n_rows * (9 * n_columns + 16 * tuning.BOOSTERS * n_outputs(data.n_classes))
    require_memory(n_bytes, "boosting", "use fewer rows or columns, or fit with Dask")
    recipe, (order, layout) = Recipe.of(data, units), _lay_out(data, context.rng)
    table = _shuffled(data, order, recipe, context)
    if (table.bins.sizes == 1).all():
        return None
    boosters = [
        Booster(table, rows=rows, held_out=held_out, max_rounds=_max_rounds(2), rng=rng)
        for (rows, held_out), rng in zip(layout, context.rng.spawn(len(layout)), strict=True)
    ]
    checkpoints, effects, n_rounds, converged = _run(boosters, data, context)
    boosters = boosters[: len(checkpoints)]
    trees = Trees._make(
        np.concatenate([each[:n_rounds] for each in part])
        for part in zip(*(b.trees for b in boosters), strict=True)
    )
    tables = [np.mean(each, axis=0) for each in zip(*(c.tables for c in checkpoints), strict=True)]
    ensemble = Ensemble.of(
        recipe=recipe,
        prior=table.prior,
        trees=trees._replace(values=trees.values / np.float32(len(boosters))),
        grids=[effect.grid for effect in effects[: len(tables)]],
        tables=tables,
    )
    return Boosted(
        ensemble=ensemble,
        rows=np.concatenate([order[each.rows][each.held_out] for each in boosters]),
        probabilities=softmax(np.hstack([each.held_out_scores for each in checkpoints])),
        gains=np.sum([each.gains for each in checkpoints], axis=0),
        converged=converged,
    )


def _max_rounds(n_boosters: int) -> int:
    return tuning.MAX_BOOSTED_TREES // n_boosters // tuning.CHECK_ROUNDS * tuning.CHECK_ROUNDS


def _lay_out(
    data: TrainingData, rng: np.random.Generator
) -> tuple[Ints, list[tuple[slice, slice]]]:
    """An order of the rows, a fold after another; and each booster's rows and held-out fold.

    On a large table the boosters share the rows out, and otherwise each has them all.
    """
    n_rows = len(data.y)
    is_large = n_rows >= tuning.LARGE_TABLE_ROWS
    folds = data.folds(2 if is_large else tuning.BOOSTER_FOLDS, rng)
    order = rng.permutation(n_rows).astype(np.int32)
    order = order[np.argsort(folds[order], kind="stable")]
    ends, padded = np.cumsum(np.bincount(folds)).tolist(), WIDE * vectors_for(n_rows, WIDE)
    if is_large:
        middle, held_out = n_rows // 2 // WIDE * WIDE, slice(0, tuning.LARGE_HELD_OUT_ROWS)
        return order, [(slice(0, middle), held_out), (slice(middle, padded), held_out)]
    is_small = n_rows < tuning.SMALL_TABLE_ROWS
    spans = list(map(slice, [0, *ends], ends))[
        : tuning.BOOSTER_FOLDS if is_small else tuning.BOOSTERS
    ]
    return order, [(slice(0, padded), span) for span in spans]


def _shuffled(data: TrainingData, order: Ints, recipe: Recipe, context: Context) -> Shuffled:
    n_rows, n_features = data.X.shape
    padded = np.resize(order, WIDE * vectors_for(n_rows, WIDE))
    features = aligned_zeros(2 * n_features, len(padded))
    step = WIDE * vectors_for(tuning.CONVERT_BLOCK_CELLS // n_features, WIDE)
    context.map(
        lambda at: load_features(data.X, padded[at : at + step], recipe, at, features),
        range(0, len(padded), step),
    )
    y, weights = data.y[padded], (np.arange(len(padded)) < n_rows).astype(np.float32)
    if data.weights is not None:
        weights *= data.weights[padded] / data.weights.mean()
    shares = (np.bincount(y, weights, data.n_classes) + 0.01) / (n_rows + 0.01 * data.n_classes)
    prior, output_weights = np.log(shares[1:] / shares[0]), np.ones(1)
    if data.n_classes > 2:
        prior, output_weights = np.log(shares), (shares * (1 - shares)) ** -0.5
        output_weights /= np.sqrt(shares @ output_weights**2)
    return Shuffled(
        features=features,
        bins=Bins.of(features[:n_features], y[:n_rows], context),
        y=y,
        weights=weights,
        prior=prior.astype(np.float32),
        output_weights=output_weights,
    )


def _run(
    boosters: list[Booster], data: TrainingData, context: Context
) -> tuple[list[Checkpoint], list[Effect], int, bool]:
    """Advance until the held-out loss stops falling, or the trees run out.

    Returns the checkpoints to keep, the effects, the rounds, and whether the loss had stopped.
    """
    table, step = boosters[0].table, tuning.CHECK_ROUNDS
    threaded = context if len(table.y) >= tuning.MIN_THREADED_ROWS else Context(context.rng)
    history: dict[int, list[Checkpoint]] = {}
    effects: list[Effect] = []
    n_rounds = 0
    while True:
        n_rounds += step
        history[n_rounds] = threaded.map(lambda booster: booster.advance(step), boosters)
        losses = {
            at: sum(each.loss for each in found[: len(boosters)]) for at, found in history.items()
        }
        best = min(losses, key=lambda at: losses[at] * (1 + tuning.LEAST_PROGRESS * at))
        history = {at: found for at, found in history.items() if at >= best}
        context.progress(n_rounds / _max_rounds(2))
        if n_rounds - best >= max(tuning.PATIENCE_ROUNDS, (tuning.OVERRUN - 1) * best):
            kept = max(at for at in history if at <= tuning.OVERRUN * best)
            return history[kept][: len(boosters)], effects, kept, True
        if n_rounds == _max_rounds(len(boosters)):
            if len(boosters) == 2 or n_rounds - best >= tuning.PATIENCE_ROUNDS:
                return history[n_rounds], effects, n_rounds, best < n_rounds - step
            boosters = boosters[:2]  # the trees that remain do more in two long boosters
        if n_rounds == tuning.EFFECTS_AFTER_ROUNDS:
            effects = choose_effects(
                table.features, table.bins, data.sources, data.roles, boosters[0].fit
            )
            for booster in boosters:
                booster.adopt(effects)
