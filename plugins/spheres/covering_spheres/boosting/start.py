"""Where boosting starts, if not from the prior: trees then only correct these scores."""

from typing import NamedTuple, Self

import attrs
import numpy as np

from covering_core import Array, Context, Floats, Ints, Role, TrainingData, kernel, require, within
from covering_spheres import tuning
from covering_spheres.boosting.linear import Linear
from covering_spheres.boosting.loss import n_outputs
from covering_spheres.calibration import Calibration, HeldOutVotes
from covering_spheres.units import Units

LARGEST_SCORE, _NEWTON_STEPS = 1e4, 9


@attrs.frozen(eq=False, kw_only=True)
class Start:
    """A weighted sum of runs of scores, to be added to the prior's.

    The runs are those that encoders give, as for texts; or else the one of a linear model.
    """

    linear: Linear | None
    columns: Ints
    """(runs,) Where each starts: in the encoded row, or in the linear model's scores."""
    factors: Floats  # (runs,)
    bias: Floats  # (outputs,)
    prior: Floats  # (outputs,)

    def source(self, X: Floats) -> Array:
        """What holds the runs of these rows."""
        return self.linear.scores(X) if self.linear else X

    def scores(self, source: Array) -> Array:
        """Outputs by rows, less the prior."""
        scores = np.empty((len(source), len(self.bias)), np.float32)
        _add_runs(source, self.columns, self.factors, self.bias, scores)
        return scores.T

    def probabilities(self, source: Array) -> Floats:
        """With no trees."""
        logs = np.zeros((len(source), max(2, len(self.bias))))
        _add_runs(source, self.columns, self.factors, self.bias + self.prior, logs)
        _subtract_greatest(logs)
        shares = np.exp(logs, out=logs)
        shares /= np.einsum("ij->i", shares)[:, None]
        return shares

    def calibrated(self, calibration: Calibration) -> Self:
        """With the calibration folded in, which spares every prediction a step."""
        logs, slope = np.log(calibration.factors), calibration.slope
        shift = logs[1:] - logs[0] if len(self.bias) == 1 else logs
        bias = slope * (self.bias + self.prior) + shift - self.prior
        return attrs.evolve(self, factors=slope * self.factors, bias=bias)

    def scaled(self, share: float) -> Self:
        """With this share of all that it adds to the prior."""
        return attrs.evolve(self, factors=share * self.factors, bias=share * self.bias)

    def gains(self, n_columns: int) -> Floats:
        """Each column's share in the scores."""
        if self.linear:
            gains = self.linear.weights[:-1].var(axis=1, dtype=float)
        else:
            gains = np.bincount(self.columns, np.abs(self.factors), n_columns)
        return np.asarray(gains / max(gains.sum(), 1e-300))

    def validate(self, n_columns: int, n_classes: int) -> None:
        outputs = n_outputs(n_classes)
        if self.linear:
            self.linear.validate(n_columns, n_classes)
            n_columns = n_classes
        require(self.bias.shape == self.prior.shape == (outputs,), "a bias an output")
        require(self.columns.shape == self.factors.shape == (self.columns.size,), "a factor a run")
        require(within(self.columns, 0, n_columns - outputs + 1), "known scores")
        require(within(np.r_[self.factors, self.bias, self.prior], -1e4, 1e4), "finite scores")


class Started(NamedTuple):
    """A start, and its ``source`` for the training rows, which is out of fold."""

    start: Start
    source: Array

    def votes(self, rows: Array) -> HeldOutVotes:
        return HeldOutVotes(rows, self.start.probabilities(self.source[rows]))


def from_scores(data: TrainingData) -> Started | None:
    """None if no encoder has scored the classes."""
    scored, outputs = np.flatnonzero(data.roles == Role.SCORE), n_outputs(data.n_classes)
    _, firsts, counts = np.unique(data.sources[scored], return_index=True, return_counts=True)
    is_run = scored[firsts + counts - 1] - scored[firsts] == outputs - 1
    columns = scored[firsts[is_run & (counts == outputs)]].astype(np.int32)
    return _weighed(data, None, data.X, columns) if columns.size and data.n_classes > 1 else None


def from_prior(data: TrainingData) -> Started:
    """One that reads no column."""
    return _weighed(data, None, data.X, np.empty(0, np.int32))


def from_columns(data: TrainingData, units: Units, context: Context) -> Started:
    """Of three classes or more."""
    return _weighed(data, *Linear.of(data, units, context), np.zeros(1, np.int32))


def _weighed(data: TrainingData, linear: Linear | None, source: Array, columns: Ints) -> Started:
    outputs = n_outputs(data.n_classes)
    rows = data.design.sample(max(tuning.START_CELLS // outputs, tuning.START_ROWS))
    runs, y = source[rows], data.y[rows]
    prior = np.log(np.bincount(data.y, data.weights, data.n_classes) + 0.5)
    terms = np.zeros((len(columns) + 1, len(y), data.n_classes), np.float32)
    for term, first in zip(terms, columns, strict=False):
        term[:, -outputs:] = runs[:, first : first + outputs].clip(-LARGEST_SCORE, LARGEST_SCORE)
    terms[-1] = prior = prior - (prior[0] if outputs == 1 else prior.mean())
    *factors, extra = _regress(terms, y, data.design.row_weights[rows])
    own = prior[-outputs:]
    start = Start(
        linear=linear, columns=columns, factors=np.array(factors), bias=extra * own, prior=own
    )
    return Started(start, source)


def _regress(terms: Array, y: Ints, weights: Floats) -> Floats:
    """Each term's factor, by Newton's method with a ridge. The last adds to a factor of 1."""
    factors, own = np.zeros(len(terms)), terms[:, np.arange(len(y)), y]
    ridge = tuning.START_RIDGE
    for _ in range(_NEWTON_STEPS):
        logs = np.einsum("t,trk->rk", factors.astype(np.float32), terms) + terms[-1]
        shares = np.exp(logs - logs.max(axis=1, keepdims=True))
        weighted = terms * (shares / shares.sum(axis=1, keepdims=True))
        means = weighted.sum(axis=2, dtype=float)
        spreads = np.einsum("srk,trk->str", weighted, terms) - means * means[:, None]
        hessian = (spreads * weights).sum(axis=2) + ridge * np.eye(len(terms))
        step = np.linalg.solve(hessian, ((own - means) * weights).sum(axis=1) - ridge * factors)
        factors += step / max(1, np.abs(step).max() / tuning.START_STEP)
    return factors


@kernel()
def _add_runs(source: Array, columns: Ints, factors: Floats, bias: Floats, out: Array) -> None:
    for row in range(len(source)):
        own = out[row, out.shape[1] - len(bias) :]
        for at in range(len(own)):
            own[at] = bias[at]
        for run in range(len(columns)):
            scores = source[row, columns[run] : columns[run] + len(own)]
            for at in range(len(own)):
                own[at] += factors[run] * min(max(scores[at], -LARGEST_SCORE), LARGEST_SCORE)


@kernel()
def _subtract_greatest(logs: Floats) -> None:
    for own in logs:
        top = own[0]
        for at in range(len(own)):
            top = own[at] if own[at] > top else top
        for at in range(len(own)):
            own[at] -= top
