"""Boosting from start to end: several boosters in step, stopped together and averaged."""

from typing import NamedTuple

import attrs
import numpy as np

from covering_core import Array, Context, Floats, Ints, Role, TrainingData, require_memory
from covering_spheres import tuning
from covering_spheres.boosting.binning import Bins
from covering_spheres.boosting.booster import Booster, Checkpoint, Shuffled
from covering_spheres.boosting.effects import Effect, choose_effects
from covering_spheres.boosting.ensemble import Ensemble, softmax
from covering_spheres.boosting.features import FeatureMap, load_features
from covering_spheres.boosting.loss import n_outputs
from covering_spheres.boosting.start import Started
from covering_spheres.boosting.stopping import EarlyStopping
from covering_spheres.boosting.trees import LEAVES, Trees
from covering_spheres.calibration import HeldOutVotes
from covering_spheres.rare_classes import oversampling_factors
from covering_spheres.simd import WIDE, aligned_empty, vectors_for
from covering_spheres.units import Units


class BoostingResult(NamedTuple):
    """The ensemble, and what was learned of it on the way."""

    ensemble: Ensemble
    votes: HeldOutVotes
    gains: Floats
    converged: bool
    """False if it was still improving when it ran out of trees."""


def boost(
    data: TrainingData, units: Units, context: Context, n_votes: int, started: Started | None = None
) -> BoostingResult | None:
    """Fit the ensemble; None if no column varies, or no row can be held out."""
    n_rows, n_columns = data.X.shape
    n_bytes = n_rows * (9 * n_columns + 16 * tuning.BOOSTERS * n_outputs(data.n_classes))
    require_memory(n_bytes, "boosting", "use fewer rows or columns, or fit with Dask")
    feature_map, (order, layout) = FeatureMap.of(data, units), _lay_out(data, context.rng)
    table = _shuffled(data, order, feature_map, context)
    if started:
        rows = np.resize(order, len(table.y))
        table = attrs.evolve(table, start=started.start.scores(started.source[rows]))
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
    least_rounds = tuning.OVERSAMPLED_ROUNDS * bool(np.abs(table.oversampling).max() > 2)
    stopping = EarlyStopping(n_boosters, least_rounds)
    n_rounds, effects, converged = _run(boosters, stopping, n_voters, data, context)
    n_kept = stopping.n_kept
    checkpoints = stopping.history[n_rounds][: max(n_kept, n_voters)]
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
        feature_map=feature_map,
        prior=table.prior - table.oversampling,
        trees=trees._replace(values=trees.values / np.float32(len(boosters))),
        grids=[effect.grid for effect in effects[: len(tables)]],
        tables=tables,
    )
    held_out = np.concatenate([order[each.rows][each.held_out] for each, _ in voting])
    rows, places = np.unique(held_out, return_index=True)
    scores = np.hstack([each.held_out_scores for _, each in voting])[:, places]
    return BoostingResult(
        ensemble=ensemble,
        votes=HeldOutVotes(rows, softmax(scores - table.oversampling[:, None])),
        gains=np.sum([each.gains for each in checkpoints], axis=0),
        converged=converged,
    )


def _max_rounds(data: TrainingData, n_boosters: int) -> int:
    is_plain = data.n_classes == 2 and Role.CLASS_RATE not in data.roles
    n_trees = tuning.MAX_PLAIN_TREES if is_plain else tuning.MAX_BOOSTED_TREES
    n_trees = min(n_trees, tuning.MAX_LEAF_VALUES // (LEAVES * data.n_classes))
    return max(n_trees // n_boosters // tuning.CHECK_ROUNDS, 1) * tuning.CHECK_ROUNDS


def _factors(data: TrainingData, weights: Floats | None) -> Floats:
    """How many times each class should count, by these weights."""
    return np.rint(oversampling_factors(np.bincount(data.y, weights, data.n_classes), len(data.y)))


def _lay_out(
    data: TrainingData, rng: np.random.Generator
) -> tuple[Ints, list[tuple[slice, Array]]]:
    """A random order of the rows; each booster's run of it, and its held-out fold's places there.

    On a large table the boosters share the rows out, and otherwise each has them all. The rows
    of a very rare class come several times, so that every window has some.
    """
    rows = np.arange(len(data.y), dtype=np.int32)
    order = rng.permutation(rows.repeat(_factors(data, None).astype(np.intp)[data.y]))
    n_rows, padded = len(order), WIDE * vectors_for(len(order), WIDE)
    runs, n_folds = [slice(0, padded)] * tuning.BOOSTER_FOLDS, tuning.BOOSTER_FOLDS
    if n_rows >= tuning.LARGE_TABLE_ROWS:
        middle = n_rows // 2 // WIDE * WIDE
        runs = [slice(0, middle), slice(middle, padded)]
        n_folds = max(n_folds, middle // tuning.MAX_HELD_OUT_ROWS)
        n_folds = tuning.OVERSAMPLED_FOLDS if n_rows > len(rows) else n_folds
    folds = data.folds(n_folds, rng)[order]
    layout = [(run, np.flatnonzero(folds[run] == fold)) for fold, run in enumerate(runs)]
    return order, [(run, held_out) for run, held_out in layout if held_out.size]


def _shuffled(
    data: TrainingData, order: Ints, feature_map: FeatureMap, context: Context
) -> Shuffled:
    n_rows, n_features = len(order), data.X.shape[1]
    padded = np.resize(order, WIDE * vectors_for(n_rows, WIDE))
    features = aligned_empty(2 * n_features, len(padded))
    step = WIDE * vectors_for(tuning.CONVERT_BLOCK_CELLS // n_features, WIDE)
    context.map(
        lambda at: load_features(data.X, padded[at : at + step], feature_map, at, features),
        range(0, len(padded), step),
    )
    y, weights = data.y[padded], (np.arange(len(padded)) < n_rows).astype(np.float32)
    oversampling = _factors(data, data.weights)
    if data.weights is not None:
        weights *= data.weights[padded] * (oversampling / _factors(data, None))[y]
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
        oversampling=_as_scores(oversampling),
        is_oversampled=oversampling > 1,
        output_weights=output_weights,
        monotone=np.append(data.monotone, 0) if data.monotone.any() else None,
    )


def _as_scores(odds: Floats) -> Array:
    return np.asarray(np.log(odds[1:] / odds[0] if len(odds) == 2 else odds), np.float32)


def _run(
    boosters: list[Booster],
    stopping: EarlyStopping,
    n_voters: int,
    data: TrainingData,
    context: Context,
) -> tuple[int, list[Effect], bool]:
    """Advance until ``stopping`` says so, or the trees run out. ``n_voters`` go on to the end.

    Returns the round to keep, the effects, and whether the loss had stopped falling.
    """
    table, step = boosters[0].table, tuning.CHECK_ROUNDS
    threaded = context if len(table.y) >= tuning.MIN_THREADED_ROWS else Context(context.rng)
    fewest = 1 if len(table.y) < tuning.MAX_LONE_BOOSTER_ROWS else 2
    effects: list[Effect] = []
    n_rounds = 0
    while True:
        n_rounds, boosters = n_rounds + step, boosters[: max(stopping.n_kept, n_voters)]
        checkpoints = threaded.map(lambda booster: booster.advance(step), boosters)
        context.progress(n_rounds / _max_rounds(data, 1))
        if kept := stopping.round_to_keep(n_rounds, checkpoints):
            return kept, effects, True
        if n_rounds == _max_rounds(data, stopping.n_kept):
            if stopping.n_kept <= fewest or not stopping.is_still_falling(n_rounds):
                return n_rounds, effects, stopping.best < n_rounds - step
            stopping.n_kept = 2 if stopping.n_kept > 2 else 1  # fewer and longer do more
        if n_rounds == tuning.EFFECTS_AFTER_ROUNDS:
            roles = np.where(data.monotone, -1, data.roles)  # a table of effects has no order
            effects = choose_effects(
                table.features, table.bins, data.sources, roles, boosters[0].fit
            )
            for booster in boosters:
                booster.adopt(effects)
        if n_rounds == tuning.NARROW_AFTER_ROUNDS and len(data.roles) > tuning.FAVOUR_GAIN_FEATURES:
            _narrow(boosters, checkpoints[: stopping.n_kept])


def _narrow(boosters: list[Booster], checkpoints: list[Checkpoint]) -> None:
    """Keep the features that hold most of the gain, so that the noise is not even read."""
    gains = np.sum([each.gains for each in checkpoints], axis=0)
    order = np.argsort(-gains, kind="stable")
    n_needed = np.searchsorted(np.cumsum(gains[order]), tuning.NARROW_GAIN_SHARE * gains.sum()) + 1
    for booster in boosters:
        booster.narrow(
            np.sort(order[: max(n_needed, tuning.MIN_NARROWED_FEATURES)]).astype(np.int32)
        )
