"""Choosing the forest's settings by its out-of-bag votes on the calibration rows."""

from collections.abc import Sequence
from itertools import product

import attrs
import numpy as np

from covering_core import Array, Design, Floats
from covering_spheres import tuning


@attrs.frozen(eq=False, kw_only=True)
class TreeVotes:
    """One tree's votes on the calibration rows that it did not learn from."""

    is_broad: bool
    positions: Array
    """Those rows, by their positions among the calibration rows."""
    shares: Array
    """Shrinkages by rows by classes."""


@attrs.frozen(eq=False, kw_only=True)
class Blend:
    """The best way found to pool the trees, and the out-of-bag votes that it gives."""

    shrinkage: float
    broad_weight: float
    positions: Array
    """The calibration rows that have a vote: all of them, unless there are very few trees."""
    shares: Array


def blend_trees(votes: Sequence[TreeVotes], design: Design) -> Blend:
    """Choose the shrinkage, and then the weights of the two families."""
    n_shrinkages, _, n_classes = votes[0].shares.shape
    sums = np.zeros((2, n_shrinkages, len(design), n_classes), np.float32)
    n_votes = np.zeros((2, len(design)), np.float32)
    for tree in votes:
        family = int(tree.is_broad)
        sums[family][:, tree.positions] += tree.shares
        n_votes[family, tree.positions] += 1
    voted = np.flatnonzero(n_votes.any(axis=0))
    sums, n_votes = sums[:, :, voted], n_votes[:, voted, None]
    some = design.take(voted).sample(tuning.CALIBRATION_ROWS)
    y = design.y[voted][some]

    pooled = sums.sum(axis=0) / n_votes.sum(axis=0)
    best = int(_brier(pooled[:, some], y).argmin()) if len(y) >= tuning.MIN_CALIBRATION_ROWS else 0
    sharp, broad = np.where(n_votes > 0, sums[:, best] / np.maximum(n_votes, 1), pooled[best])
    broad_weight = _best_broad_weight(sharp[some], broad[some], y)
    return Blend(
        shrinkage=float(tuning.SHRINKAGES[best]),
        broad_weight=broad_weight,
        positions=voted,
        shares=broad_weight * broad + (1 - broad_weight) * sharp,
    )


def _best_broad_weight(sharp: Array, broad: Array, y: Array) -> float:
    """The least-squares mix of the two families' votes, stretched away from one half."""
    step = broad - sharp
    step_squared = float(np.einsum("rk,rk->", step, step))
    if len(y) < tuning.MIN_CALIBRATION_ROWS or step_squared == 0:
        return 0.5
    towards_truth = step[np.arange(len(y)), y].sum() - np.einsum("rk,rk->", sharp, step)
    mix = float(towards_truth) / step_squared
    stretched = tuning.MIX_STRETCH * mix - (tuning.MIX_STRETCH - 1) / 2
    return min(max(stretched, tuning.MIN_FAMILY_WEIGHT), tuning.MAX_FAMILY_WEIGHT)


def temper(shares: Array, power: float, floor: float) -> Floats:
    """Vote shares as probabilities. The order of the classes does not change."""
    raised = np.add(shares, floor / shares.shape[1], dtype=np.float64) ** power
    tempered: Floats = raised / raised.sum(axis=1, keepdims=True)
    return tempered


def best_tempering(shares: Array, design: Design) -> tuple[float, float]:
    """The power and floor with the least log loss."""
    if len(design) < tuning.MIN_CALIBRATION_ROWS:
        return tuning.DEFAULT_POWER, tuning.DEFAULT_FLOOR
    some = design.sample(tuning.SEARCH_ROWS + tuning.SEARCH_CELLS // shares.shape[1])
    shares, y = shares[some], design.y[some]

    def loss(choice: tuple[float, float]) -> float:
        return -float(np.log(temper(shares, *choice)[np.arange(len(y)), y]).sum())

    return min(product(tuning.POWERS, tuning.FLOORS), key=loss)


def _brier(shares: Array, y: Array) -> Array:
    """Each setting's summed Brier score, given shares as settings by rows by classes."""
    on_truth = shares[:, np.arange(len(y)), y].sum(axis=1)
    return np.asarray(np.einsum("srk,srk->s", shares, shares) - 2 * on_truth + len(y))
