"""Novelty in numpy that an exporter can trace."""

from collections.abc import Sequence

import numpy as np

from covering_core import Array, Floats, gather
from covering_spheres.neighbours import NeighbourIndex
from covering_spheres.novelty.envelope import beyond_one
from covering_spheres.novelty.marginals import KNOTS, SHARES, Marginals
from covering_spheres.novelty.prototypes import Prototypes
from covering_spheres.novelty.reference import soft_clipped
from covering_spheres.novelty.score import Novelty, Scale
from covering_spheres.simd import LANES, vectors_for

f32 = np.float32


def trace_novelty(novelty: Novelty, X: Floats, probabilities: Floats) -> Floats:
    """What ``of_rows`` gives."""
    Z = novelty.units.trace(X if novelty.columns is None else X[:, novelty.columns])
    reference, scales = novelty.reference, novelty.scales
    ranks, rarity = _ranks(reference.marginals, Z)
    spaces = [(reference.balls, soft_clipped(Z, reference.in_distances, reference.distance_limit))]
    if reference.whitened_balls:
        spaces.append((reference.whitened_balls, ranks @ reference.whitener))
    distances, nearest = _distances(*zip(*spaces, strict=True))
    doubt = np.minimum(1 - probabilities.max(axis=1, keepdims=True), scales.most_doubt)
    measures = [distances[:, [0, len(spaces) - 1]], rarity, doubt]
    own = [scales.distance, scales.discord, scales.rarity, scales.doubt]
    if scales.text:
        measures, own = [*measures, Z[:, [*reference.texts]].max(axis=1)], [*own, scales.text]
    surprises = _surprises(own, np.column_stack(measures))
    distance, discord, rare, *rest = (surprises[:, at] for at in range(len(own)))
    thresholds = novelty.thresholds[0]
    if np.ptp(novelty.thresholds):
        thresholds = np.maximum(
            gather(novelty.thresholds[reference.balls.centres.labels], nearest[:, 0]),
            gather(novelty.thresholds, probabilities.argmax(axis=1)),
        )
    cells, envelope = Z.astype(float), novelty.envelope
    excess = np.maximum(envelope.low - cells, cells - envelope.high).max(axis=1)
    return beyond_one(scales.joined(distance, rare, discord, *rest) / thresholds, excess)


def _ranks(marginals: Marginals, Z: Array) -> tuple[Array, Array]:
    """The knots that a value reaches, and those that it passes, tell which line it lies on."""
    knots, columns = marginals.knots, np.arange(len(marginals.knots))[:, None]
    steps = np.sort(np.c_[knots, np.where(knots, np.nextafter(knots, f32(np.inf)), f32(1e-30))])
    probes = np.c_[np.full(len(knots), -np.inf), steps][:, :, None]
    n_below, n_at_most = (
        (each).sum(2) for each in (knots[:, None] < probes, knots[:, None] <= probes)
    )
    is_between = (n_below == n_at_most) & (n_below > 0) & (n_below < KNOTS)
    before, after = np.maximum(n_below - 1, 0), np.minimum(n_below, KNOTS - 1)
    widths = np.where(is_between, knots[columns, after] - knots[columns, before], f32(np.inf))
    middles = (SHARES[np.r_[0, :KNOTS]] + SHARES[np.r_[:KNOTS, -1]]) / 2
    lows, highs = (np.where(is_between, SHARES[before], middles[n]) for n in (n_below, n_at_most))

    reached = (Z[:, :, None] >= steps).astype(f32).sum(axis=2)
    line = reached.astype(np.int64) + lows.shape[1] * columns[:, 0]
    start, slope, below, at_most = (
        gather(each.ravel(), line)
        for each in (knots[columns, before], (SHARES[after] - SHARES[before]) / widths, lows, highs)
    )
    rise = (Z - start) * slope
    below, at_most, (low, high) = below + rise, at_most + rise, marginals.tails.T
    shares = np.minimum(np.maximum(at_most, f32(~low)), np.maximum(1 - below, f32(~high)))
    bounds = np.where(marginals.tails, knots[:, [0, -1]], np.array([-np.inf, np.inf], f32))
    falls = 1 + marginals.beyond_range * np.abs(Z - Z.clip(*bounds.T))
    rarest = ((shares + 1 / marginals.n_rows) / falls).min(axis=1, keepdims=True)
    return (below + at_most) * 0.5, -np.log(np.minimum(rarest, 1))


def _distances(balls: Sequence[Prototypes], points: Sequence[Array]) -> tuple[Array, Array]:
    """Rows by sets of balls, which are searched together; and each nearest ball's number in all."""
    rows = np.concatenate([each.centres.rows for each in balls])
    stacked = np.column_stack(points).reshape(-1, len(balls), 1, rows.shape[1])
    nearest = _nearest([each.centres for each in balls], rows, stacked)
    gaps = stacked - gather(rows, nearest)
    sizes = gather(np.concatenate([each.radii + each.usual_radius for each in balls]), nearest)
    return np.sqrt(np.vecdot(gaps, gaps) / sizes)[:, :, 0], nearest[:, :, 0]


def _nearest(indexes: list[NeighbourIndex], rows: Array, points: Array) -> Array:
    """Within the few nearest groups, in blocks as an index searches, and in its order among ties.

    Centres are ranked by their squared distance less the row's own squared length: a product.
    """
    sizes, n_sets = np.concatenate([np.diff(each.starts) for each in indexes]), len(indexes)
    n_blocks, n_groups = vectors_for(sizes), np.array([len(each.starts) - 1 for each in indexes])
    owners, firsts = np.arange(len(sizes)).repeat(n_blocks), np.cumsum(n_blocks) - n_blocks
    along = LANES * (np.arange(len(owners)) - firsts[owners])[:, None] + np.arange(LANES)
    members = (np.cumsum(sizes) - sizes)[owners, None] + np.minimum(along, sizes[owners, None] - 1)
    listed = firsts[:, None] + np.maximum(n_blocks[:, None] - 1 - np.arange(n_blocks.max()), 0)
    # A set of fewer groups repeats its last, too far away to take the place of any other.
    slots, n_searched = np.arange(n_groups.max()), min(indexes[0].groups_searched, n_groups.max())
    groups = (np.cumsum(n_groups) - n_groups)[:, None] + np.minimum(slots, n_groups[:, None] - 1)
    centres = np.concatenate([each.group_centres for each in indexes])[groups]
    lengths = np.where(slots < n_groups[:, None], np.vecdot(centres, centres), f32(1e30))

    remoteness = points @ (-2 * centres.swapaxes(1, 2)) + lengths[:, None]
    ranked = np.argpartition(remoteness, n_searched - 1, axis=3)[:, :, 0]
    ranked = ranked[:, :, np.arange(n_searched)[::-1]] + len(slots) * np.arange(n_sets)[:, None]
    blocks = gather(listed[groups.ravel()], ranked)
    shape = -1, n_sets, n_searched * listed.shape[1] * LANES
    near = gather(rows[members], blocks).reshape(*shape, rows.shape[1])
    halves = gather(np.vecdot(rows, rows)[members] / 2, blocks).reshape(*shape)
    products = (near @ points.reshape(-1, n_sets, rows.shape[1], 1)).reshape(*shape)
    best = (halves - products).argmin(axis=2, keepdims=True)
    return np.take_along_axis(gather(members, blocks).reshape(*shape), best, axis=2)


def _surprises(scales: list[Scale], measures: Array) -> Array:
    """Rows by scales. Each rises along its segments, and past the last by a logarithm."""
    most = max(len(each.knots) for each in scales) + 1
    knots, heights = (
        np.array([np.pad(line, (0, most - len(line)), "edge") for line in lines])
        for lines in zip(*((each.knots, each.surprises) for each in scales), strict=True)
    )
    widths = np.diff(knots)
    along = (measures[:, :, None] - knots[:, :-1]).clip(0, widths)
    risen = (along * (np.diff(heights) / np.maximum(widths, 1e-300))).sum(axis=2)
    weights, spreads = np.transpose([(each.tail_weight, each.spread) for each in scales])
    tails = np.log(np.maximum(measures - knots[:, -1], 0) / (spreads * weights) + 1)
    found: Array = heights[:, 0] + risen + weights * tails
    return found
