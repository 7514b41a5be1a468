"""Growing the trees, and calibrating the forest on the rows that each left out."""

from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from covering_core import (
    Array,
    ClassCounts,
    Context,
    InputError,
    Ints,
    TrainingData,
    first_copies,
    require_memory,
)
from covering_spheres import calibration, splitting, walking
from covering_spheres.balls import BROAD, COLUMN_BITS, RADIUS, SHARP, TERMS, words_of
from covering_spheres.choosing import Bench
from covering_spheres.columns import deck_of, screen
from covering_spheres.forest import Forest, can_shrink, shrunk_shares
from covering_spheres.neighbours import Memory
from covering_spheres.units import Units, envelopes

if TYPE_CHECKING:
    from covering_spheres import SphereForest

_FOLDS = 8
"""Trees come in rounds of this many, and each of a round leaves out one fold of the rows."""
_TRIALS = {SHARP: 16, BROAD: 4}
_CALIBRATION_ROWS = 3000
_WIDE, _SCOUT_ROWS = 64, 2000
_MEMORY_ROWS = 32_768


class _Table(NamedTuple):
    Z: Array
    y: Ints
    n_classes: int
    witnesses: Ints
    """The distinct rows on which the forest is calibrated."""


class _Job(NamedTuple):
    n_terms: int
    trials: int
    folds: Array
    left_out: int
    rng: np.random.Generator


class _Grown(NamedTuple):
    n_terms: int
    widths: Array
    radii: Array
    terms: Array
    counts: ClassCounts
    gains: Array
    unseen: Array
    """The witnesses that the tree did not learn from, by their place."""
    votes: Array
    """Its class shares for those, at each strength of shrinkage."""


def grow(data: TrainingData, options: "SphereForest", context: Context) -> Forest:
    """Grow sharp and broad trees in turns, then weigh, shrink and calibrate them."""
    (n_rows, width), rng = data.X.shape, context.rng
    if width > COLUMN_BITS:
        raise InputError(
            f"sphere-forest takes up to {COLUMN_BITS:,} encoded columns, not {width:,}"
        )
    n_trees = options.trees or (96 if n_rows < 3000 else 48)
    require_memory(
        n_trees * min(n_rows, options.tree_rows) * 48, "sphere-forest", "lower trees or tree_rows"
    )
    units, Z = Units.of(data.X), np.empty(data.X.shape, np.float32)
    step = max(1, (1 << 20) // width)
    context.map(
        lambda at: units.convert(data.X[at : at + step], Z[at : at + step]), range(0, n_rows, step)
    )
    copies = first_copies(Z)
    distinct = np.flatnonzero(copies == np.arange(n_rows)).astype(np.int32)
    witnesses = rng.choice(distinct, min(len(distinct), _CALIBRATION_ROWS), replace=False)
    table = _Table(Z, data.y, data.n_classes, witnesses)

    jobs, folds = [], np.zeros(n_rows, np.uint8)
    for number, own in enumerate(rng.spawn(n_trees)):
        if number % _FOLDS == 0:
            folds = folds.copy()
            folds[distinct] = _shuffled_folds(len(distinct), rng)
            folds = folds.take(copies)  # copies of a row leave together, or they would vouch for it
        n_terms = SHARP if number // _FOLDS % 2 else BROAD
        jobs.append(_Job(n_terms, _TRIALS[n_terms], folds, number % _FOLDS, own))

    grown: list[_Grown] = []
    weights = screen(Z, data.y, data.n_classes)
    deck, finished = deck_of(weights), iter(range(1, n_trees + 1))

    if width > _WIDE:
        deck = deck_of(weights, _gains(_scout(table, deck, context)), n_rows)

    def grow_one(job: _Job) -> _Grown:
        tree = _grow_tree(table, job, deck, options.tree_rows)
        context.progress(next(finished) / n_trees)
        return tree

    first = 2 * _FOLDS if width > 16 else n_trees
    grown += context.map(grow_one, jobs[:first])
    deck = deck_of(weights, _gains(grown), n_rows)
    grown += context.map(grow_one, jobs[first:])
    conflicts = 0 if len(distinct) == n_rows else _conflicts(copies, data)
    return _assemble(grown, table, distinct, units, conflicts, options.coverage, context)


def _shuffled_folds(count: int, rng: np.random.Generator) -> Array:
    if count > 4096:  # then chance evens the folds out, and a shuffle would be slow
        return rng.integers(0, _FOLDS, count, dtype=np.uint8)
    return (rng.permutation(count) % _FOLDS).astype(np.uint8)


def _scout(table: _Table, deck: Ints, context: Context) -> list[_Grown]:
    """Small trees that try many columns of a wide table, to find the useful ones; not kept."""
    n_rows, width = table.Z.shape
    table, folds = table._replace(witnesses=table.witnesses[:0]), np.zeros(n_rows, np.uint8)
    jobs = [_Job(SHARP, min(width, 256), folds, 1, rng) for rng in context.rng.spawn(_FOLDS)]
    return context.map(lambda job: _grow_tree(table, job, deck, _SCOUT_ROWS), jobs)


def _gains(trees: list[_Grown]) -> Array:
    return np.asarray(np.sum([tree.gains for tree in trees], axis=0))


def _conflicts(copies: Ints, data: TrainingData) -> int:
    rows = np.flatnonzero(np.isin(copies, copies[data.y != data.y[copies]], kind="table"))
    return (
        ClassCounts.tally(copies[rows], data.y[rows], len(copies), data.n_classes).outvoted
        if rows.size
        else 0
    )


def _grow_tree(table: _Table, job: _Job, deck: Ints, most_rows: int) -> _Grown:
    (n_rows, width), rng = table.Z.shape, job.rng
    if n_rows * (_FOLDS - 1) // _FOLDS > most_rows:
        drawn = most_rows * _FOLDS // (_FOLDS - 1)
        rows = ((np.arange(drawn) + rng.random(drawn)) * (n_rows / drawn)).astype(np.int32)
        rows = rows[job.folds[rows] != job.left_out]
    else:
        rows = np.flatnonzero(job.folds != job.left_out).astype(np.int32)
    if not rows.size:
        rows = np.arange(n_rows, dtype=np.int32)
    size = len(rows)
    balls = np.empty(size * words_of(job.n_terms), np.float32)
    links, starts = np.empty((2, 2 * size), np.int32)
    classes, counts = np.empty((2, size), np.int32)
    spans, gains = np.empty((2 * size, 2), np.int32), np.zeros(width)
    room = splitting.Tree(
        balls, balls.view(np.uint32), links, spans, rows, starts, classes, counts, gains
    )
    bench = Bench.of(int(rng.integers(2**63)), size, table.n_classes)
    n_nodes = splitting.grow_tree(
        table.Z.ravel(), width, table.y, job.n_terms, job.trials, deck, room, bench
    )
    n_entries = starts[n_nodes]
    tally = ClassCounts(
        starts[: n_nodes + 1].copy(),
        classes[:n_entries].copy(),
        counts[:n_entries].copy(),
        table.n_classes,
    )
    balls, links = balls[: n_nodes // 2 * words_of(job.n_terms)], links[:n_nodes]

    unseen = np.flatnonzero(job.folds[table.witnesses] == job.left_out)
    alone = walking.Trees(
        balls,
        balls.view(np.uint32),
        links,
        np.zeros(1, np.int64),
        np.zeros(1, np.int64),
        np.array([job.n_terms], np.int32),
    )
    leaves, walkers = np.empty(len(unseen), np.int32), np.empty((len(unseen), 3), np.int32)
    queries = table.Z[table.witnesses[unseen]].ravel()
    walking.descend(
        queries, width, np.arange(len(unseen), dtype=np.int32), alone, 0, walkers, leaves
    )
    if can_shrink(table.n_classes):
        shares = shrunk_shares(
            links, tally.starts, tally.classes, tally.counts, calibration.STRENGTHS
        )
        votes = shares[:, leaves, : table.n_classes]
    else:
        votes = tally.dense(leaves)[None].astype(np.float32)
        votes /= votes.sum(axis=2, keepdims=True)
    laid_out = balls.reshape(-1, words_of(job.n_terms))
    terms = laid_out[:, TERMS:].reshape(-1, 2)
    used = terms[:, 0] != 0
    widths = np.zeros(n_nodes, np.uint8)
    widths[links >= 0] = np.einsum("bt->b", used.reshape(-1, job.n_terms).view(np.uint8))
    radii = laid_out[:, RADIUS].copy()
    return _Grown(
        job.n_terms, widths, radii, terms.compress(used, axis=0), tally, gains, unseen, votes
    )


def _assemble(
    grown: list[_Grown],
    table: _Table,
    distinct: Ints,
    units: Units,
    conflicts: int,
    coverage: float,
    context: Context,
) -> Forest:
    y = table.y[table.witnesses]
    votes = np.zeros((2, len(grown[0].votes), len(y), table.n_classes), np.float32)
    voters = np.zeros((2, len(y)), np.float32)
    for tree in grown:
        family = int(tree.n_terms == BROAD)
        votes[family][:, tree.unseen] += tree.votes
        voters[family, tree.unseen] += 1
    heard = np.flatnonzero(voters.any(axis=0))  # all of them, unless there are very few trees
    votes, voters, y = votes[:, :, heard], voters[:, heard, None], y[heard]
    together = votes.sum(axis=0) / voters.sum(axis=0)
    strength = calibration.best_strength(together, y)
    sharp, broad = np.where(
        voters > 0, votes[:, strength] / np.maximum(voters, 1), together[strength]
    )
    mix = calibration.broad_share(sharp, broad, y)
    shares = mix * broad + (1 - mix) * sharp

    # The heavier family votes first, so that prediction can stop sooner.
    grown = sorted(grown, key=lambda tree: (tree.n_terms == BROAD) != (mix > 0.5))
    n_terms = np.array([tree.n_terms for tree in grown], np.int32)
    is_broad = n_terms == BROAD
    weights = np.where(
        is_broad, mix / max(is_broad.sum(), 1), (1 - mix) / max((~is_broad).sum(), 1)
    )
    terms = np.concatenate([tree.terms for tree in grown])

    # Remembered rows take no more room than the balls, unless they are few anyway.
    room = min(_MEMORY_ROWS, max(terms.size * 3 // 2 // table.Z.shape[1], 1024))
    remembered = _representatives(distinct, table, room, context.rng)
    memory = Memory.of(table.Z[remembered], table.y[remembered], context)
    witnesses = table.Z[table.witnesses[heard]]
    found = context.map(
        partial(memory.search, to_others=True), np.array_split(witnesses, context.threads)
    )
    distances, labels, _ = map(np.concatenate, zip(*found, strict=True))
    say = calibration.neighbour_weight(shares, labels, y)
    shares = calibration.with_neighbours(shares, labels, say)
    envelope, own_envelope = envelopes(table.Z, distinct)
    scores = calibration.strangeness(distances, shares)
    scores[own_envelope.excess(witnesses) > 0] = np.inf
    forest = Forest(
        ClassCounts.joined([tree.counts for tree in grown]),
        units,
        np.concatenate([tree.widths for tree in grown]),
        np.concatenate([tree.radii for tree in grown]),
        terms,
        np.cumsum([0, *(len(tree.widths) for tree in grown)], dtype=np.int32),
        n_terms,
        weights / weights.sum() * (1 - say),
        say,
        float(calibration.STRENGTHS[strength]),
        *calibration.best_tempering(shares, y),
        memory,
        envelope,
        calibration.reach_for(scores, coverage),
        _gains(grown),
        conflicts,
    )
    _ = forest.voting  # laid out now, so that the first prediction is as quick as any
    return forest


def _representatives(distinct: Ints, table: _Table, room: int, rng: np.random.Generator) -> Array:
    """About ``room`` of the distinct rows, with rare classes given more than their share."""
    if len(distinct) <= room:
        return distinct
    y = table.y[distinct]
    sizes = np.maximum(np.bincount(y), 1)
    chances = room / np.sqrt(sizes) / np.sqrt(sizes).sum()
    return np.asarray(distinct[rng.random(len(distinct)) < chances[y]])
