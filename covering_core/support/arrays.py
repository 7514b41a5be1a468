"""Array types, and small numeric helpers that the core and the plugins share."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = NDArray[np.float64]
Ints = NDArray[np.int32]
Bools = NDArray[np.bool_]

LARGEST = float(np.finfo(np.float64).max)
_FEW_VALUES = 16
"""A loop over so few is quicker than a call of numpy, which a single row's answer would feel."""


def require(condition: object, what: str) -> None:
    """Refuse a fitted state unless ``condition`` holds; ``what`` says what must be true."""
    if not condition:
        raise ValueError(f"expected {what}")


def within(values: Array, low: float, high: float) -> bool:
    """Whether ``low <= value < high`` for every value. NaN is never within."""
    if values.size <= _FEW_VALUES:
        return all(low <= value < high for value in values.ravel().tolist())
    return bool(low <= values.min().item() and values.max().item() < high)


def is_offsets(starts: Array, total: int) -> bool:
    """Whether ``starts`` cuts ``total`` items into consecutive runs."""
    if starts.ndim != 1 or starts.size == 0:
        return False
    return bool(starts[0] == 0 and starts[-1] == total and (starts[1:] >= starts[:-1]).all())


def first_float(holds: Callable[[Floats], Bools], shape: tuple[int, ...]) -> Floats:
    """The least finite floats at which a rising test holds, or infinity where it never does.

    Undoing a rounded function by algebra can miss by a few floats; bisection cannot.
    """

    def floats(ranks: NDArray[np.int64]) -> Floats:
        return np.copysign(np.abs(ranks).view(np.float64), ranks)

    infinity = int(np.float64(np.inf).view(np.int64))
    below, above = np.full(shape, -infinity), np.full(shape, infinity)
    for _ in range(64):
        middle = np.maximum((below >> 1) + (above >> 1) + (below & above & 1), 1 - infinity)
        found = holds(floats(middle))
        below, above = np.where(found, below, middle), np.where(found, middle, above)
    return floats(above)


def square_safe_unit(extent: float) -> float:
    """A power of two that brings values up to ``extent`` where sums of their squares are safe."""
    exponent = math.frexp(extent)[1]
    if exponent > 500:
        return math.ldexp(1.0, 500 - exponent)
    return math.ldexp(1.0, min(-exponent, 1000)) if exponent < -100 else 1.0


def pull_in(X: Floats, centre: Floats, size: float) -> tuple[Floats, Floats]:
    """Move rows that are immensely far from a body of this ``size`` straight towards it.

    From that far, rounding makes every part of the body equally near, and squares overflow.
    Returns the rows, and how far each was moved.
    """
    limit = 1e7 * (size or float(np.abs(centre).max()) or 1.0)
    moved = np.zeros(len(X))
    with np.errstate(over="ignore"):
        offsets = np.clip(X - centre, -LARGEST, LARGEST)
        if within(offsets, -limit, limit):
            return X, moved
        reach = np.abs(offsets).max(axis=1)
        far = reach > limit
        heading = offsets[far] / reach[far, None]
        moved[far] = np.minimum((reach[far] - limit) * np.linalg.norm(heading, axis=1), LARGEST)
    X = X.copy()
    X[far] = centre + heading * limit
    return X, moved


def even_sample(n_rows: int, most: int) -> Array | slice:
    """At most ``most`` row numbers from all over a table; a plain stride could lock on a period."""
    if n_rows <= most:
        return slice(None)
    jitter = np.arange(most) * 0.6180339887498949 % 1.0
    return ((np.arange(most) + jitter) * (n_rows / most)).astype(np.intp)
