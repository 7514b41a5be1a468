"""The last step of a vote, which makes its probabilities as true as held-out rows can show."""

from typing import NamedTuple

import attrs
import numpy as np

from covering_core import Array, Design, Floats, require, within
from covering_spheres import tuning

_LEAST_PROBABILITY = 1e-12
_SCALING_ROUNDS, _NEWTON_STEPS = 8, 6


class HeldOutVotes(NamedTuple):
    """A fair sample of the training rows, each voted on by trees that did not learn from it."""

    rows: Array
    probabilities: Floats

    def take(self, places: Array | slice) -> "HeldOutVotes":
        return HeldOutVotes(self.rows[places], self.probabilities[places])


@attrs.frozen(eq=False, kw_only=True)
class Calibration:
    """Temperature scaling with a bias for each class. A slope of zero gives the prior."""

    slope: float
    factors: Floats

    def apply(self, probabilities: Floats) -> Floats:
        return _normalised((probabilities + _LEAST_PROBABILITY) ** self.slope * self.factors)

    def validate(self, n_columns: int, n_classes: int) -> None:
        require(0 <= self.slope <= 1, "a slope from 0 to 1")
        require(self.factors.shape == (n_classes,) and within(self.factors, 1e-200, 2), "factors")


def calibrate(probabilities: Floats, calibration: Calibration | None) -> Floats:
    """The probabilities after the calibration, if there is one."""
    return calibration.apply(probabilities) if calibration else probabilities


def fit_calibration(votes: HeldOutVotes, design: Design) -> tuple[Calibration | None, HeldOutVotes]:
    """The calibration, unless it would hardly change the votes; and the votes after it."""
    n_classes, held_out = votes.probabilities.shape[1], design.take(votes.rows)
    prior = np.bincount(design.y, design.weights, n_classes) + 1e-9
    sizes = np.bincount(held_out.y, held_out.weights, n_classes)
    if np.count_nonzero(sizes) < 2 or len(design) < tuning.MIN_ROWS_TO_HOLD_OUT:
        return None, votes
    # Each class's held-out rows stand for all its rows, however few chance gave it.
    prior, known = prior / prior.sum(), sizes > 0
    weights = held_out.row_weights * (prior / np.where(known, sizes, 1))[held_out.y]
    shares = votes.probabilities + _LEAST_PROBABILITY
    factors, misfit = _matching(shares, weights, prior, known)
    ratios = np.log(_normalised(shares * factors) / prior)
    slope = _slope(ratios, prior, attrs.evolve(held_out, weights=weights * len(weights)))
    if slope == 1 and misfit < tuning.RATE_TOLERANCE:
        return None, votes
    factors = factors**slope * prior ** (1 - slope)
    factors *= _matching(shares**slope * factors, weights, prior, known)[0]
    calibration = Calibration(slope=slope, factors=np.maximum(factors / factors.max(), 1e-100))
    # The prior has seen each row, and flatters it as far as the calibration leans on the prior.
    shares = calibration.apply(votes.probabilities)
    shares[np.arange(len(shares)), held_out.y] *= _others_share(design)[votes.rows] ** (1 - slope)
    return calibration, votes._replace(probabilities=_normalised(shares))


def _others_share(design: Design) -> Floats:
    """For each row, the share of its class's weight that other cases have."""
    pairs = np.unique(
        design.row_cases * np.int64(design.y.max() + 1) + design.y, return_inverse=True
    )[1]
    own, whole = (np.bincount(each, design.row_weights)[each] for each in (pairs, design.y))
    return np.asarray(np.maximum(1 - own / whole, _LEAST_PROBABILITY))


def _normalised(odds: Floats) -> Floats:
    return np.asarray(odds / np.einsum("rk->r", odds)[:, None])


def _matching(odds: Floats, weights: Floats, prior: Floats, known: Array) -> tuple[Floats, float]:
    """Factors that bring each class's mean probability to its rate, and how far the worst was."""
    factors, misfits = np.ones(len(prior)), []
    for _ in range(_SCALING_ROUNDS):
        means = factors * np.einsum("r,rk->k", weights / np.einsum("rk,k->r", odds, factors), odds)
        steps = np.where(known, prior / means * weights.sum(), 1)
        factors *= steps
        misfits.append(float(np.abs(np.log(steps)).max()))
        if misfits[-1] < tuning.RATE_TOLERANCE / 10:
            break
    return factors, misfits[0]


def _slope(ratios: Floats, prior: Floats, design: Design) -> float:
    """The share to keep of the votes' log ratios to the prior.

    It is the one of least log loss, less the more that chance could explain its gain.
    """
    y, weights = design.y, design.row_weights / design.row_weights.sum()
    own, slope = ratios[np.arange(len(y)), y], 1 / tuning.AVERAGING_GAIN
    low, high = 0.0, slope
    for _ in range(_NEWTON_STEPS):
        odds = np.exp(slope * ratios) * prior
        totals = np.einsum("rk->r", odds)
        gains = slope * own - np.log(totals)
        means = np.einsum("rk,rk->r", odds, ratios) / totals
        pull = (weights * (own - means)).sum()
        spread = (
            weights * (np.einsum("rk,rk,rk->r", odds, ratios, ratios) / totals - means**2)
        ).sum()
        low, high = (slope, high) if pull > 0 else (low, slope)
        if high - low < 0.01 or abs(pull) < 0.01 * spread:
            break
        step = slope + pull / max(spread, 1e-300)
        slope = step if low < step < high else (low + high) / 2
    evidence = 2 * design.effective_rows(gains < 0) * (weights * gains).sum()
    trust = 1 - (tuning.CHANCE_EVIDENCE / max(evidence, tuning.CHANCE_EVIDENCE)) ** 2
    slope = float(slope * tuning.AVERAGING_GAIN * trust)
    return 1.0 if slope > 0.99 else slope
