"""Checks on what plugins return at run time, so that a fault names the plugin that made it."""

from collections.abc import Callable
from typing import Any

import numpy as np

from covering_core.interfaces.part import Part
from covering_core.interfaces.voter import Vote
from covering_core.support.arrays import Array, Bools, Floats, within
from covering_core.support.errors import CoveringError, PluginError
from covering_core.support.threads import Result

_KINDS = {"f": "floats", "iu": "whole numbers", "b": "booleans", "biuf": "numbers"}


def broken(part: Part, how: str) -> PluginError:
    """The error for a part that broke its contract."""
    return PluginError(f"the {part.kind} {part.name!r} broke its contract: {how}")


def call(part: Part, method: Callable[..., Result], *arguments: Any) -> Result:
    """Call a plugin's method, naming the plugin if it raises anything unplanned."""
    try:
        return method(*arguments)
    except (CoveringError, MemoryError):
        raise
    except Exception as error:
        name = getattr(method, "__name__", "a method")
        raise broken(part, f"{name} raised {type(error).__name__}: {error}") from error


def checked(
    part: Part,
    what: str,
    values: object,
    kinds: str,
    shape: tuple[int, ...],
    bounds: tuple[float, float] | None = None,
) -> Array:
    """``values``, if it is an array of this shape and dtype kind within half-open ``bounds``."""
    if not isinstance(values, np.ndarray):
        found = type(values).__name__
    elif values.shape != shape or values.dtype.kind not in kinds:
        found = f"{values.dtype} of shape {values.shape}"
    elif bounds and not within(values, *bounds):
        found = f"values from {values.min()} to {values.max()}"
    else:
        return values
    limits = f" in [{bounds[0]}, {bounds[1]})" if bounds else ""
    raise broken(
        part, f"{what} must be an array of {_KINDS[kinds]} of shape {shape}{limits}, got {found}"
    )


def checked_shares(
    part: Part, what: str, weights: object, shape: tuple[int, int], used: Bools | bool = True
) -> Floats:
    """Class weights as shares of 1, in the rows that are ``used``."""
    shares = checked(part, f"{what}'s weights", weights, "f", shape, (0, np.inf))
    sums = np.einsum("ij->i", shares)
    if within(sums, 1 - 1e-9, 1 + 1e-9):
        return shares
    unscaled = used & (np.abs(sums - 1) > 1e-9)
    if not sums[unscaled].all():
        raise broken(part, f"{what} gave a row no weight for any class")
    return shares / np.where(unscaled, sums, 1.0)[:, None]


def checked_vote(part: Part, vote: object, n_rows: int, n_classes: int) -> Vote:
    """A vote whose covered rows have shares of 1."""
    if not isinstance(vote, Vote):
        raise broken(part, f"vote must return a Vote, got {type(vote).__name__}")
    covered = checked(part, "vote's covered", vote.covered, "b", (n_rows,))
    shares = checked_shares(part, "vote", vote.weights, (n_rows, n_classes), covered)
    return Vote(shares, covered, vote.novelty)


def require_declared(part: Part, method: str, state: object, declared: type) -> None:
    """Refuse a state of another class than the part names, which could not be loaded again."""
    if type(state) is not declared:
        raise broken(
            part,
            f"{method} must return the class that state_class names, {declared.__name__}, "
            f"got {type(state).__name__}",
        )
