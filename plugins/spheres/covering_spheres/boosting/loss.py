"""The log loss and its derivatives, for one booster's rows.

Two classes have one output, the log odds of the second; more have an output each. A booster keeps
two sets of scores. The ``HONEST`` ones never learn from its held-out rows, and so choose the
splits and say when to stop. The ``FINAL`` ones have the same splits with leaf values from all
rows, so that no row is wasted.
"""

from typing import Any, NamedTuple

import numpy as np

from covering_core import Array, kernel
from covering_spheres.simd import (
    LANES,
    QUAD,
    as_int,
    as_quads,
    broadcast,
    equals,
    exp,
    load,
    load_quad,
    maximum,
    store,
)

HONEST, FINAL = 0, 1
_LEAST_PROBABILITY = 1e-6


class Fit(NamedTuple):
    """How a booster's rows are fitted so far. Rows are padded to whole wide vectors."""

    y: Array
    """As float32, to be compared in vectors."""
    weights: Array
    """By set of scores and row: zero for padding, and for a held-out row in the honest set."""
    scores: Array
    """By set, output and row, like ``probabilities``."""
    probabilities: Array


def n_outputs(n_classes: int) -> int:
    return 1 if n_classes == 2 else n_classes


@kernel(inline=True)
def derivatives(fit: Fit, which: int, output: int, row: int) -> tuple[Any, Any]:
    """For ``LANES`` rows: the weighted residuals, which are minus the gradient, and hessians."""
    _, outputs, n_rows = fit.scores.shape
    weight = load(fit.weights, which * n_rows + row)
    probability = load(fit.probabilities, (which * outputs + output) * n_rows + row)
    residual = equals(load(fit.y, row), output + (outputs == 1)) - probability
    return residual * weight, (probability - probability * probability) * weight


@kernel(inline=True)
def update_softmax(fit: Fit, start: int, stop: int) -> None:
    """Turn these rows' scores into probabilities."""
    _, outputs, n_rows = fit.scores.shape
    scores, probabilities = fit.scores, fit.probabilities
    for which in range(2):
        for row in range(start, stop, LANES):
            first = which * outputs * n_rows + row
            last = first + outputs * n_rows
            top = broadcast(0) if outputs == 1 else load(scores, first)
            for at in range(first, last, n_rows):
                top = maximum(top, load(scores, at))
            total = exp(0 - top) if outputs == 1 else broadcast(0)
            for at in range(first, last, n_rows):
                store(probabilities, at, exp(load(scores, at) - top))
                total += load(probabilities, at)
            total = 1 / total
            for at in range(first, last, n_rows):
                store(probabilities, at, load(probabilities, at) * total)


@kernel()
def refresh(fit: Fit) -> None:
    """Turn all the scores into probabilities."""
    update_softmax(fit, as_int(0), len(fit.y))


@kernel(inline=True)
def sum_derivatives(fit: Fit, output: int, cells: Array, scratch: Array, sums: Array) -> None:
    """Add to each cell's quad of sums: honest residuals and hessians, then final ones."""
    for row in range(0, len(cells), LANES):
        residual, hessian = derivatives(fit, as_int(HONEST), output, row)
        final_residual, final_hessian = derivatives(fit, as_int(FINAL), output, row)
        store(scratch, 0, as_quads(residual, hessian, final_residual, final_hessian))
        for lane in range(LANES):
            at = QUAD * np.int64(cells[np.uint64(row + lane)])
            store(sums, at, load_quad(sums, at) + load_quad(scratch, QUAD * lane))


def held_out_loss(fit: Fit, rows: Array) -> float:
    """The summed, weighted log loss of the honest scores on these rows."""
    probabilities, y = fit.probabilities[HONEST], fit.y[rows].astype(np.intp)
    if len(probabilities) == 1:
        on_truth = np.abs(1 - y - probabilities[0].take(rows))
    else:
        on_truth = probabilities[y, rows]
    return -float(
        (np.log(on_truth + _LEAST_PROBABILITY) * fit.weights[FINAL].take(rows)).sum(
            dtype=np.float64
        )
    )
