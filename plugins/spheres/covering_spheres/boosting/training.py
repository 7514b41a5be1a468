"""Boosting from start to end: several boosters in step, stopped together and averaged."""

from typing import NamedTuple

import numpy as np

from covering_core import Array, Context, Floats, Ints, Role, TrainingData, require_memory
from covering_spheres import tuning
from covering_spheres.boosting.binning import Bins
from covering_spheres.boosting.booster import Booster, Checkpoint, Shuffled
from covering_spheres.boosting.effects import Effect, choose_effects
from covering_spheres.boosting.ensemble import Ensemble, softmax
from covering_spheres.boosting.features import Recipe, load_features
from covering_spheres.boosting.loss import n_outputs
from covering_spheres.boosting.trees import Trees
from covering_spheres.calibration import HeldOutVotes
from covering_spheres.rare_classes import lifts
from covering_spheres.simd import WIDE, aligned_empty, vectors_for
from covering_spheres.units import Units


class Boosted(NamedTuple):
    """The ensemble, and what was learned of it on the way."""

    ensemble: Ensemble
    votes: HeldOutVotes
    gains: Floats
    converged: bool
    """False if it was still improving when it ran out of trees."""


def boost(data: TrainingData, units: Units, context: Context, n_votes: int) -> Boosted | None:
    """Fit the ensemble; None if no column varies, or no row can be held out."""
    n_rows, n_columns = data.X.shape
    n_bytes = n_rows * (9 * n_columns + 16 * tuning.BOOSTERS * n_outputs(data.n_classes))
    require_memory(n_bytes, "boosting", "use fewer rows or columns, or fit with Dask")
    recipe, (order, layout) = Recipe.of(data, units), _lay_out(data, context.rng)
    table = _shuffled(data, order, recipe, context)
    if (table.bins.sizes == 1).all() or len(layout) < 2:
        return None
    n_boosters = min(
        len(layout), len(layout) if len(order) < tuning.ALL_FOLDS_ROWS else tuning.BOOSTERS
    )
    # Where many votes are wanted, further boosters keep step only to cast theirs.
    wanted = min(n_votes, tuning.MOST_VOTES) * (n_votes > tuning.NOVELTY_ROWS)
    n_voters = int(
        np.count_nonzero(np.cumsum([0, *(len(fold) for _, fold in layout[:-1])]) < wanted)
    )
    boosters = [
        Booster(table, rows=rows, held_out=held_out, max_rounds=_max_rounds(data, 1), rng=rng)
        for (rows, held_out), rng in zip(
            layout[: max(n_boosters, n_voters)], context.rng.spawn(len(layout)), strict=False
        )
    ]
    checkpoints, n_kept, effects, n_rounds, converged = _run(
        boosters, n_boosters, n_voters, data, context
    )
    voting = list(zip(boosters, checkpoints, strict=False))
    if sum(len(each.held_out) for each, _ in voting) < tuning.NOVELTY_ROWS:
        # Too few to calibrate on, so the boosters that were dropped vote too.
        voting += [(each, each.checkpoint()) for each in boosters[len(checkpoints) :]]
    boosters, checkpoints = boosters[:n_kept], checkpoints[:n_kept]
    trees = Trees._make(
        np.concatenate([each[:n_rounds] for each in part])
        for part in zip(*(b.trees for b in boosters), strict=True)
    )
    tables = [np.mean(each, axis=0) for each in zip(*(c.tables for c in checkpoints), strict=True)]
    ensemble = Ensemble.of(
        recipe=recipe,
        prior=table.prior - table.lift,
        trees=trees._replace(values=trees.values / np.float32(len(boosters))),
        grids=[effect.grid for effect in effects[: len(tables)]],
        tables=tables,
    )
    held_out = np.concatenate([order[each.rows][each.held_out] for each, _ in voting])
    rows, places = np.unique(held_out, return_index=True)
    scores = np.hstack([each.held_out_scores for _, each in voting])[:, places]
    return Boosted(
        ensemble=ensemble,
        votes=HeldOutVotes(rows, softmax(scores - table.lift[:, None])),
        gains=np.sum([each.gains for each in checkpoints], axis=0),
        converged=converged,
    )


def _max_rounds(data: TrainingData, n_boosters: int) -> int:
    is_plain = data.n_classes == 2 and Role.CLASS_RATE not in data.roles
    n_trees = tuning.MAX_PLAIN_TREES if is_plain else tuning.MAX_BOOSTED_TREES
    return n_trees // n_boosters // tuning.CHECK_ROUNDS * tuning.CHECK_ROUNDS


def _lifts(data: TrainingData, weights: Floats | None) -> Floats:
    """How many times each class should count, by these weights."""
    return np.rint(lifts(np.bincount(data.y, weights, data.n_classes), len(data.y)))


def _lay_out(
    data: TrainingData, rng: np.random.Generator
) -> tuple[Ints, list[tuple[slice, Array]]]:
    """A random order of the rows; each booster's run of it, and its held-out fold's places there.

    On a large table the boosters share the rows out, and otherwise each has them all. The rows
    of a very rare class come several times, so that every window has some.
    """
    rows = np.arange(len(data.y), dtype=np.int32)
    order = rng.permutation(rows.repeat(_lifts(data, None).astype(np.intp)[data.y]))
    n_rows, padded = len(order), WIDE * vectors_for(len(order), WIDE)
    runs, n_folds = [slice(0, padded)] * tuning.BOOSTER_FOLDS, tuning.BOOSTER_FOLDS
    if n_rows >= tuning.LARGE_TABLE_ROWS:
        middle = n_rows // 2 // WIDE * WIDE
        runs = [slice(0, middle), slice(middle, padded)]
        n_folds = max(n_folds, middle // tuning.MAX_HELD_OUT_ROWS)
        n_folds = tuning.LIFTED_FOLDS if n_rows > len(rows) else n_folds
    folds = data.folds(n_folds, rng)[order]
    layout = [(run, np.flatnonzero(folds[run] == fold)) for fold, run in enumerate(runs)]
    return order, [(run, held_out) for run, held_out in layout if held_out.size]


def _shuffled(data: TrainingData, order: Ints, recipe: Recipe, context: Context) -> Shuffled:
    n_rows, n_features = len(order), data.X.shape[1]
    padded = np.resize(order, WIDE * vectors_for(n_rows, WIDE))
    features = aligned_empty(2 * n_features, len(padded))
    step = WIDE * vectors_for(tuning.CONVERT_BLOCK_CELLS // n_features, WIDE)
    context.map(
        lambda at: load_features(data.X, padded[at : at + step], recipe, at, features),
        range(0, len(padded), step),
    )
    y, weights = data.y[padded], (np.arange(len(padded)) < n_rows).astype(np.float32)
    lift = _lifts(data, data.weights)
    if data.weights is not None:
        weights *= data.weights[padded] * (lift / _lifts(data, None))[y]
    sizes = np.bincount(y, weights, data.n_classes) + 0.01
    shares = sizes / sizes.sum()
    output_weights = (shares * (1 - shares)) ** -0.5 if data.n_classes > 2 else np.ones(1)
    output_weights /= np.sqrt((shares * output_weights**2).sum())
    return Shuffled(
        features=features,
        bins=Bins.of(features[:n_features], y[:n_rows], context),
        y=y,
        weights=weights,
        prior=_as_scores(shares),
        lift=_as_scores(lift),
        is_lifted=lift > 1,
        output_weights=output_weights,
    )


def _as_scores(odds: Floats) -> Array:
    return np.asarray(np.log(odds[1:] / odds[0] if len(odds) == 2 else odds), np.float32)


def _run(
    boosters: list[Booster], n_kept: int, n_voters: int, data: TrainingData, context: Context
) -> tuple[list[Checkpoint], int, list[Effect], int, bool]:
    """Advance until the held-out loss of the first ``n_kept`` stops falling, or the trees run out.

    The first ``n_voters`` go on to the end, kept or not. Returns the checkpoints there, how many to
    keep, the effects, the rounds, and whether the loss had stopped.
    """
    table, step = boosters[0].table, tuning.CHECK_ROUNDS
    threaded = context if len(table.y) >= tuning.MIN_THREADED_ROWS else Context(context.rng)
    history: dict[int, list[Checkpoint]] = {}
    effects: list[Effect] = []
    n_rounds = 0
    while True:
        n_rounds += step
        boosters = boosters[: max(n_kept, n_voters)]
        history[n_rounds] = threaded.map(lambda booster: booster.advance(step), boosters)
        losses = {at: sum(each.loss for each in found[:n_kept]) for at, found in history.items()}
        best = min(losses, key=lambda at: losses[at] * (1 + tuning.LEAST_PROGRESS * at))
        best = max(
            best,
            min(n_rounds, tuning.LIFTED_ROUNDS) * bool(np.abs(table.lift).max() > 2),
        )
        oldest = min(best, n_rounds - tuning.PATIENCE_ROUNDS)
        history = {at: found for at, found in history.items() if at >= oldest}
        context.progress(n_rounds / _max_rounds(data, 1))
        if n_rounds - best >= max(tuning.PATIENCE_ROUNDS, (tuning.OVERRUN - 1) * best):
            kept = max(at for at in history if at <= tuning.OVERRUN * best)
            return history[kept][: len(boosters)], n_kept, effects, kept, True
        if n_rounds == _max_rounds(data, n_kept):
            earlier = losses.get(n_rounds - tuning.PATIENCE_ROUNDS, np.inf)
            if not _has_more_to_learn(n_kept, len(table.y), losses[n_rounds] / earlier):
                return history[n_rounds], n_kept, effects, n_rounds, best < n_rounds - step
            n_kept = 2 if n_kept > 2 else 1
        if n_rounds == tuning.EFFECTS_AFTER_ROUNDS:
            effects = choose_effects(
                table.features, table.bins, data.sources, data.roles, boosters[0].fit
            )
            for booster in boosters:
                booster.adopt(effects)
        if n_rounds == tuning.NARROW_AFTER_ROUNDS and len(data.roles) > tuning.FAVOUR_GAIN_FEATURES:
            _narrow(boosters, history[n_rounds][:n_kept])


def _has_more_to_learn(n_boosters: int, n_rows: int, loss_ratio: float) -> bool:
    """Whether fewer, longer boosters would do more with the trees, given the loss's recent fall."""
    fewest = 1 if n_rows < tuning.MAX_LONE_BOOSTER_ROWS else 2
    return n_boosters > fewest and loss_ratio < tuning.STILL_FALLING


def _narrow(boosters: list[Booster], checkpoints: list[Checkpoint]) -> None:
    """Keep the features that hold most of the gain, so that the noise is not even read."""
    gains = np.sum([each.gains for each in checkpoints], axis=0)
    order = np.argsort(-gains, kind="stable")
    n_needed = np.searchsorted(np.cumsum(gains[order]), tuning.NARROW_GAIN_SHARE * gains.sum()) + 1
    for booster in boosters:
        booster.narrow(
            np.sort(order[: max(n_needed, tuning.MIN_NARROWED_FEATURES)]).astype(np.int32)
        )
