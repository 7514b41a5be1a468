"""Proposing balls. A ball is only a centre: its tree chooses the radius, like any threshold.

Around a badly fitted row, the residuals are regressed on a few features' scores. The centre lies
along that slope from the neighbourhood's mean: mostly so far that the ball's border is nearly the
regression's plane, and sometimes near, so that it closes around the neighbourhood.
"""

from typing import NamedTuple, Self

import numpy as np

from covering_core import Array, Ints, kernel
from covering_spheres import tuning
from covering_spheres.boosting.sampling import HESSIAN
from covering_spheres.boosting.trees import MAX_TERMS, squared_distances
from covering_spheres.simd import (
    LANES,
    WIDE,
    aligned_zeros,
    as_int,
    broadcast,
    exp,
    load,
    minimum,
    reduce_min,
    reduce_sum,
    store,
)

f32 = np.float32
_TINY = f32(1e-12)
_RANGE_ROWS = 256
"""The rows whose distances set the range of a ball's bins."""
_WEIGHTS, _RESIDUALS, _CENTRED = 0, 1, 2


class Balls(NamedTuple):
    """One tree's proposals, and the workspace in which they are worked out."""

    n_terms: Array
    features: Ints
    centres: Array
    lows: Array
    steps: Array
    """With ``lows``: the squared distance in the middle of bin ``b`` is ``low + b * step``."""
    codes: Array
    """By ball and row of the window: the bin of its distance."""
    lines: Array
    """By row of the regression: its weight, its weighted residual, and each centred score."""
    system: Array
    distances: Array
    n_bins: int

    @classmethod
    def empty(cls, n_rows: int, n_bins: int) -> Self:
        n_balls = tuning.BALLS
        return cls(
            n_terms=np.zeros(n_balls, np.uint8),
            features=np.zeros((n_balls, MAX_TERMS), np.int32),
            centres=np.zeros((n_balls, MAX_TERMS), f32),
            lows=np.zeros(n_balls, f32),
            steps=np.zeros(n_balls, f32),
            codes=np.zeros((n_balls, n_rows), np.uint8),
            lines=aligned_zeros(_CENTRED + MAX_TERMS, min(n_rows, tuning.REGRESSION_ROWS)),
            system=np.zeros((MAX_TERMS, MAX_TERMS + 1)),
            distances=aligned_zeros(n_rows),
            n_bins=n_bins,
        )


BALL_DRAW = np.dtype(
    [
        ("n_terms", np.int64),
        ("direction", np.int64),  # of the sketch, whose residuals are regressed
        ("anchor", np.float64),  # the badly fitted row, as a share of the sample
        ("first_row", np.int64),  # of the regression, in the window
        ("focus", np.float64),  # how fast a row's weight falls with its distance from the anchor
        ("setback", np.float64),
        ("faintest", np.float64),  # the least share of the slope that a term is kept for
    ]
)


@kernel(inline=True)
def _dot(a: Array, a_start: int, b: Array, b_start: int, size: int) -> np.float32:
    even = odd = broadcast(0)
    for at in range(0, size, 2 * LANES):
        even += load(a, a_start + at) * load(b, b_start + at)
        odd += load(a, a_start + at + LANES) * load(b, b_start + at + LANES)
    return reduce_sum(even + odd)  # type: ignore[no-any-return]


@kernel(inline=True)
def _weigh_neighbourhood(
    sketch: Array, direction: int, first: int, focus: float, balls: Balls
) -> np.float32:
    """Each row's weight and residual, by its distance to the anchor. Returns the weights' sum."""
    size, total, weight_sum = balls.lines.shape[1], broadcast(0), broadcast(0)
    for at in range(0, size, LANES):
        total += load(balls.distances, at)
    falling = f32(-focus * size / (reduce_sum(total) + _TINY))
    for at in range(0, size, LANES):
        nearness = exp(load(balls.distances, at) * falling)
        weight = nearness * load(sketch, HESSIAN * sketch.shape[1] + first + at)
        store(balls.lines, _WEIGHTS * size + at, weight)
        residual = load(sketch, direction * sketch.shape[1] + first + at)
        store(balls.lines, _RESIDUALS * size + at, nearness * residual)
        weight_sum += weight
    return reduce_sum(weight_sum) + _TINY  # type: ignore[no-any-return]


@kernel(inline=True)
def _regress(features: Array, first: int, ball: int, weight_sum: np.float32, balls: Balls) -> None:
    """Move the centre to the weighted mean, and leave the slope in the system's last column."""
    lines, system, n_terms = balls.lines, balls.system, as_int(balls.n_terms[ball])
    size, stride, weighted = lines.shape[1], features.shape[1], balls.distances
    for term in range(n_terms):
        scores = (len(features) // 2 + balls.features[ball, term]) * stride + first
        mean = balls.centres[ball, term] = (
            _dot(lines, as_int(0), features, scores, size) / weight_sum
        )
        for at in range(0, size, LANES):
            centred = load(features, scores + at) - mean
            store(lines, (_CENTRED + term) * size + at, centred)
            store(weighted, at, centred * load(lines, _WEIGHTS * size + at))
        for other in range(term + 1):
            product = _dot(lines, (_CENTRED + other) * size, weighted, as_int(0), size)
            system[term, other] = system[other, term] = product
        system[term, term] += tuning.BALL_RIDGE * weight_sum
        system[term, n_terms] = _dot(
            lines, (_CENTRED + term) * size, lines, _RESIDUALS * size, size
        )
    for pivot in range(n_terms):  # Gauss-Jordan elimination
        for column in range(n_terms, pivot - 1, -1):
            system[pivot, column] /= system[pivot, pivot]
        for line in range(n_terms):
            for column in range(n_terms, pivot if line != pivot else n_terms, -1):
                system[line, column] -= system[line, pivot] * system[pivot, column]


@kernel(inline=True)
def _set_back(ball: int, setback: float, faintest: float, balls: Balls) -> int:
    """Move the centre along the slope, drop its faint terms, and count the rest."""
    n_terms, n_kept, squared_slope = as_int(balls.n_terms[ball]), 0, 1e-30
    for term in range(n_terms):
        squared_slope += balls.system[term, n_terms] ** 2
    for term in range(n_terms):
        share = balls.system[term, n_terms] / np.sqrt(squared_slope)
        balls.features[ball, n_kept] = balls.features[ball, term]
        balls.centres[ball, n_kept] = balls.centres[ball, term] + setback * share
        n_kept += abs(share) >= faintest
    balls.n_terms[ball] = max(n_kept, 1)
    return max(n_kept, 1)


@kernel(inline=True)
def _bin_distances(ball: int, balls: Balls) -> None:
    distances, codes, top = balls.distances, balls.codes[ball], f32(balls.n_bins - 1)
    least = minus_most = broadcast(np.inf)
    for at in range(0, min(len(codes), _RANGE_ROWS), LANES):
        least = minimum(least, load(distances, at))
        minus_most = minimum(minus_most, 0 - load(distances, at))
    low = balls.lows[ball] = reduce_min(least)
    step = balls.steps[ball] = (-reduce_min(minus_most) - low) / top + f32(1e-5)
    per_step = f32(1) / step
    for at in range(len(codes)):
        codes[at] = np.int32(min(max((distances[at] - low) * per_step + f32(0.5), f32(0)), top))


@kernel()
def propose_balls(
    features: Array, start: int, sketch: Array, sampled: Ints, draws: Array, balls: Balls
) -> None:
    """Place each ball, whose features are chosen already, and bin the window's distances to it."""
    for ball in range(len(draws)):
        draw, terms, centre = draws[ball], balls.features[ball], balls.centres[ball]
        n_terms = balls.n_terms[ball] = draw.n_terms
        anchor, first = start + sampled[int(draw.anchor * len(sampled))], start + draw.first_row
        for term in range(n_terms):
            centre[term] = features[len(features) // 2 + terms[term], anchor]
        for at in range(0, balls.lines.shape[1], WIDE):
            store(
                balls.distances, at, squared_distances(features, first + at, terms, centre, n_terms)
            )
        weight_sum = _weigh_neighbourhood(sketch, draw.direction, draw.first_row, draw.focus, balls)
        _regress(features, first, ball, weight_sum, balls)
        n_terms = _set_back(ball, draw.setback, draw.faintest, balls)
        for at in range(0, len(balls.distances), WIDE):
            store(
                balls.distances, at, squared_distances(features, start + at, terms, centre, n_terms)
            )
        _bin_distances(ball, balls)
