"""Cutting each feature at its quantiles, so that a split is found in a histogram."""

from typing import NamedTuple, Self

import numpy as np

from covering_core import Array, Context, Ints, kernel
from covering_spheres import tuning
from covering_spheres.units import FARTHEST

_SEARCH_WIDTH = 256
"""Each feature's edges are padded with infinity to this many, for a search with no branch."""


class Bins(NamedTuple):
    """A value is in the bin whose number is that of the edges below it."""

    edges: Array
    sizes: Ints
    """Each feature's number of bins."""
    codes: Array
    """Features by rows."""

    @classmethod
    def of(cls, raw: Array, y: Ints, context: Context) -> Self:
        """Bin shuffled rows. Each class has some say in the edges, however rare it is."""
        sample = raw[:, : len(y)].take(_edge_rows(y), axis=1)
        bins = cls(
            edges=np.full((len(raw), _SEARCH_WIDTH), np.inf, np.float32),
            sizes=np.empty(len(raw), np.int32),
            codes=np.empty(raw.shape, np.uint8),
        )

        def bin_features(part: slice) -> None:
            sample[part].sort(axis=1)
            _bin(sample[part], raw[part], *(each[part] for each in bins))

        step = max(1, tuning.CONVERT_BLOCK_CELLS // raw.shape[1])
        context.map(bin_features, [slice(at, at + step) for at in range(0, len(raw), step)])
        return bins


def _edge_rows(y: Ints) -> Array:
    n_plain, sizes = min(len(y), tuning.EDGE_SAMPLE_ROWS), np.bincount(y)
    least = int(n_plain * tuning.EDGE_SHARE_BY_CLASS / len(sizes))
    rare = np.flatnonzero((sizes > 0) & (sizes * n_plain < least * len(y)))
    extra = (np.resize(np.flatnonzero(y == label), least) for label in rare)
    return np.concatenate([np.arange(n_plain), *extra])


@kernel(inline=True)
def _runs(ordered: Array, cap: float) -> tuple[int, float]:
    """The number of distinct values, and their total weight if none counts more than ``cap``."""
    n_values, weight, start = 0, 0.0, 0
    for at in range(1, len(ordered) + 1):
        if at == len(ordered) or ordered[at] != ordered[start]:
            n_values, weight, start = n_values + 1, weight + min(at - start, cap), at
    return n_values, weight


@kernel(inline=True)
def _add_even_edges(ordered: Array, edges: Array, n_edges: int) -> int:
    """Merge in evenly spaced edges, so that a wide gap has one however a tree merges the bins."""
    first = 0
    while ordered[first] < -FARTHEST:  # missing
        first += 1
    step, at = (ordered[-1] - ordered[first]) / (tuning.EVEN_EDGES + 1), n_edges - 1
    for number in range(tuning.EVEN_EDGES, 0, -1):
        edge = ordered[first] + number * step
        while at >= 0 and edges[at] > edge:
            edges[at + number], at = edges[at], at - 1
        edges[at + number] = edge
    return n_edges + tuning.EVEN_EDGES


@kernel(inline=True)
def _find_edges(ordered: Array, edges: Array) -> int:
    """Edges between all values, or else even quantiles, of which a common value takes only one."""
    most = tuning.FINE_BINS - 1 - tuning.EVEN_EDGES
    n_values, weight = _runs(ordered, len(ordered) / most)
    share = _runs(ordered, weight / most)[1] / most if n_values > most else 0.0
    n_edges, filled, start = 0, 0.0, 0
    for at in range(1, len(ordered)):
        if ordered[at] != ordered[start]:
            filled, start = filled + min(at - start, max(share, 1.0)), at
            if filled >= share * (n_edges + 1) and n_edges < most:
                middle = ordered[at - 1] / 2 + ordered[at] / 2
                edges[n_edges] = middle if np.float32(middle) < ordered[at] else ordered[at - 1]
                n_edges += 1
    return n_edges if n_values <= most else _add_even_edges(ordered, edges, n_edges)


@kernel()
def _bin(samples: Array, raw: Array, edges: Array, sizes: Ints, codes: Array) -> None:
    for feature in range(len(raw)):
        own_edges, values, own_codes = edges[feature], raw[feature], codes[feature]
        sizes[feature] = _find_edges(samples[feature], own_edges) + 1
        own_codes[:] = 0
        for step in (128, 64, 32, 16, 8, 4, 2, 1):  # all rows take each step, so that none waits
            for at in range(len(values) if step < sizes[feature] else 0):
                code = np.uint64(own_codes[at])
                own_codes[at] = code + np.uint64(step) * (
                    values[at] > own_edges[code + np.uint64(step - 1)]
                )
