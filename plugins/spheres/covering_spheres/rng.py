"""Random numbers for kernels, from a linear congruential generator whose state is one uint64."""

import numpy as np

from covering_core import Array, kernel
from covering_spheres.simd import as_int

_MULTIPLIER, _INCREMENT = np.uint64(6364136223846793005), np.uint64(1442695040888963407)
_HALF_WORD = np.uint64(32)
_UNIFORM_STEPS = 1 << 20


def new_state(rng: np.random.Generator) -> Array:
    """A state for one kernel's own use."""
    return np.array([rng.integers(2**63)], np.uint64)


@kernel(inline=True)
def random_below(state: Array, limit: int) -> int:
    """A whole number from 0 up to ``limit``, made of the high bits: the low ones cycle quickly."""
    state[0] = state[0] * _MULTIPLIER + _INCREMENT
    return as_int(((state[0] >> _HALF_WORD) * np.uint64(limit)) >> _HALF_WORD)


@kernel(inline=True)
def random_within(state: Array, bounds: tuple[float, float]) -> np.float32:
    """A uniform number between two bounds."""
    low, high = bounds
    step = np.float32((high - low) / _UNIFORM_STEPS)
    return np.float32(low) + np.float32(random_below(state, as_int(_UNIFORM_STEPS))) * step
