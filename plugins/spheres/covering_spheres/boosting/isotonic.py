"""Leaf values that never go against a monotone column.

Such a column is in no ball and no effect, so it only meets thresholds. A tree is then monotone if
each pair of leaves that differ in one such answer is in order, and so is any sum of trees.
"""

from covering_core import Array, kernel

_SWEEPS = 12


@kernel(inline=True)
def has_direction(signs: Array) -> bool:
    """As ``signs.any()``, whose cached code would import SciPy's BLAS into every fit."""
    count = 0
    for at in range(len(signs)):
        count += signs[at] != 0
    return count > 0


@kernel(inline=True)
def put_in_order(values: Array, weights: Array, directions: Array, pulls: Array) -> None:
    """Weighted isotonic regression on the leaves, in place, by Dykstra's alternating projections.

    ``directions`` has a sign or zero for each level. ``pulls`` is a workspace, levels by leaves.
    """
    pulls[:] = 0
    for _ in range(_SWEEPS):
        for level in range(len(directions)):
            for low in range(len(values) if directions[level] else 0):
                high = low ^ (1 << level)
                if (high - low) * directions[level] > 0:
                    softness = 1 / weights[low] + 1 / weights[high]
                    pull = max((values[low] - values[high]) / softness, -pulls[level, low])
                    pulls[level, low] += pull
                    values[low] -= pull / weights[low]
                    values[high] += pull / weights[high]
    # What is left is tiny, but the promise is exact. A running maximum keeps earlier levels' order.
    for level in range(len(directions)):
        for low in range(len(values)):
            high = low ^ (1 << level)
            if (high - low) * directions[level] > 0:
                values[high] = max(values[high], values[low])
