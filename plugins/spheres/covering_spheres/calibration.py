"""What the rows that a tree did not see tell about the forest."""

import math

import numpy as np

from covering_core import Array, Floats

STRENGTHS = np.array([0, 3, 10, 30, 100], np.float32)
_POWERS = (1.0, 1.25, 1.5, 2.0)
_FLOORS = (1e-4, 3e-3, 3e-2, 0.1)
_NEIGHBOUR_WEIGHTS = (0.0, 0.07, 0.14)
_HANDICAP = 0.8
_FEWEST_ROWS = 20


def best_strength(votes: Array, y: Array) -> int:
    """Which shrinkage has the least Brier score, given votes as strengths by rows by classes."""
    if len(y) < _FEWEST_ROWS:
        return 0
    return int(_brier(votes, y).argmin())


def broad_share(sharp: Array, broad: Array, y: Array) -> float:
    """The weight of the broad trees, given each family's votes.

    Few trees vote on each row, and their noise pulls the least-squares mix towards one half, so
    its distance from there is doubled.
    """
    step = broad - sharp
    length = float(np.einsum("rk,rk->", step, step))
    if len(y) < _FEWEST_ROWS or length == 0:
        return 0.5
    mix = float(step[np.arange(len(y)), y].sum() - np.einsum("rk,rk->", sharp, step)) / length
    return min(max(2 * mix - 0.5, 0.1), 0.9)


def temper(shares: Array, power: float, floor: float) -> Floats:
    """Vote shares as probabilities. The order of the classes does not change."""
    raised = np.add(shares, floor / shares.shape[1], dtype=np.float64) ** power
    return np.asarray(raised / raised.sum(axis=1, keepdims=True))


def best_tempering(shares: Array, y: Array) -> tuple[float, float]:
    """The power and floor with the least log loss."""
    if len(y) < _FEWEST_ROWS:
        return 1.0, _FLOORS[2]
    shares, y = _affordable(shares, y)

    def loss(choice: tuple[float, float]) -> float:
        return -float(np.log(temper(shares, *choice)[np.arange(len(y)), y]).sum())

    return min(((power, floor) for power in _POWERS for floor in _FLOORS), key=loss)


def with_neighbours(shares: Array, labels: Array, weight: float) -> Array:
    """The trees' shares, with a say for each row's nearest training row."""
    blended = shares * np.float32(1 - weight)
    blended[np.arange(len(labels)), labels] += np.float32(weight)
    return np.asarray(blended)


def neighbour_weight(shares: Array, labels: Array, y: Array) -> float:
    """The say that the nearest training row has earned, by Brier score.

    Each choice is scored at its best power, or merely sharpening timid votes would earn a say.
    Few trees vote on each row, which flatters any second opinion, so a say must win clearly.
    """
    if len(y) < _FEWEST_ROWS:
        return 0.0
    shares, labels, y = _affordable(shares, labels, y)

    def score(weight: float) -> float:
        blended = with_neighbours(shares, labels, weight)
        tempered = np.array([temper(blended, power, 0.03) for power in (1.0, 2.0)])
        return float(_brier(tempered, y).min()) * (1 + _HANDICAP * weight)

    return min(_NEIGHBOUR_WEIGHTS, key=score)


def _affordable(shares: Array, *others: Array) -> list[Array]:
    """Enough rows to choose among a few settings."""
    return [each[: 256 + 32_768 // shares.shape[1]] for each in (shares, *others)]


def _brier(votes: Array, y: Array) -> Array:
    hits = votes[:, np.arange(len(y)), y].sum(axis=1)
    return np.asarray(np.einsum("srk,srk->s", votes, votes) - 2 * hits + len(y))


def strangeness(distances: Floats, shares: Array) -> Floats:
    """The distance to the nearest training row, stretched where the trees disagree."""
    return np.asarray(distances / np.sqrt(shares.max(axis=1), dtype=np.float64))


def reach_for(scores: Floats, coverage: float) -> float:
    """The strangeness that this share of new rows stays within: the conformal quantile."""
    finite = np.sort(scores[scores < 1e14])
    if not finite.size:
        return 1e-6
    return max(float(finite[min(math.ceil((len(scores) + 1) * coverage), len(finite)) - 1]), 1e-6)
