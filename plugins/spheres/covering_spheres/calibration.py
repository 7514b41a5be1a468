"""The last step of a vote, which makes its probabilities as true as held-out rows can show."""

from typing import NamedTuple

import attrs
import numpy as np

from covering_core import Array, Design, Floats, require, within
from covering_spheres import tuning

_LEAST_PROBABILITY = 1e-12
_SCALING_ROUNDS, _HALVINGS = 8, 6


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
    factors: Floats  # (classes,)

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
    sizes = np.bincount(held_out.y, held_out.weights, n_classes)
    if np.count_nonzero(sizes) < 2 or len(design) < tuning.MIN_ROWS_TO_HOLD_OUT:
        return None, votes
    prior = np.bincount(design.y, design.weights, n_classes).astype(np.float64) + 1e-9
    prior /= prior.sum()
    # Each class's held-out rows stand for all its rows, however few chance gave it.
    weights = held_out.row_weights * (prior / np.where(sizes, sizes, 1))[held_out.y]
    logs = np.log(np.ascontiguousarray(votes.probabilities.T) + _LEAST_PROBABILITY)
    rows = _Rows(logs, held_out.y, weights / weights.sum(), prior, sizes > 0)
    slope = _trusted_slope(rows, held_out)
    factors, _ = rows.matched(slope)
    if slope == 1 and np.abs(np.log(factors)).max() < tuning.RATE_TOLERANCE:
        return None, votes
    calibration = Calibration(slope=slope, factors=np.maximum(factors / factors.max(), 1e-100))
    # The prior has seen each row, and flatters it as far as the calibration leans on the prior.
    shares = calibration.apply(votes.probabilities)
    shares[np.arange(len(shares)), held_out.y] *= _others_share(design)[votes.rows] ** (1 - slope)
    return calibration, votes._replace(probabilities=_normalised(shares))


class _Rows(NamedTuple):
    """Held-out rows, whose weights sum to 1."""

    logs: Floats
    """Classes by rows: the log of the vote."""
    y: Array
    weights: Floats
    prior: Floats
    present: Array
    """The classes that they have."""

    def matched(self, slope: float) -> tuple[Floats, Floats]:
        """The factors that give each class its rate as its mean probability; the probabilities."""
        odds, factors = np.exp(slope * self.logs), self.prior ** (1 - slope)
        for _ in range(_SCALING_ROUNDS):
            shares = odds * factors[:, None]
            shares /= shares.sum(axis=0)
            means = np.einsum("kr,r->k", shares, self.weights)
            steps = np.where(self.present, self.prior / means, 1)
            if np.abs(np.log(steps)).max() < tuning.RATE_TOLERANCE / 3:
                break
            factors = factors * steps
        return factors, shares


def _trusted_slope(rows: _Rows, design: Design) -> float:
    """The slope of least log loss, by bisection; less the more that chance explains its gain."""
    truth, low, high = (rows.y, np.arange(len(rows.y))), 0.0, 1 / tuning.AVERAGING_GAIN
    for halving in range(_HALVINGS + 1):
        slope = (low + high) / 2 if halving else high
        shares = rows.matched(slope)[1]
        rises = (rows.weights * (rows.logs[truth] - (shares * rows.logs).sum(axis=0))).sum() > 0
        low, high = (slope, high) if rises else (low, slope)
        if low == high:
            break
    gains = np.log(shares[truth] / rows.prior[rows.y])
    gain = np.average(gains, weights=design.weights)
    evidence = 2 * design.effective_rows(gains < gain) * gain
    trust = 1 - (tuning.CHANCE_EVIDENCE / max(evidence, tuning.CHANCE_EVIDENCE)) ** 2
    slope = float(slope * tuning.AVERAGING_GAIN * trust)
    return 1.0 if slope > 0.99 else max(slope, tuning.LEAST_SLOPE)


def _others_share(design: Design) -> Floats:
    """For each row, the share of its class's weight that other cases have."""
    pairs = np.unique(
        design.row_cases * np.int64(design.y.max() + 1) + design.y, return_inverse=True
    )[1]
    own, whole = (np.bincount(each, design.row_weights)[each] for each in (pairs, design.y))
    return np.asarray(np.maximum(1 - own / whole, _LEAST_PROBABILITY))


def _normalised(odds: Floats) -> Floats:
    shares: Floats = odds / np.einsum("rk->r", odds)[:, None]
    return shares
