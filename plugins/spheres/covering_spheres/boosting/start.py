"""Where boosting starts if an encoder has scored the classes: trees then only correct that."""

from typing import Self

import attrs
import numpy as np

from covering_core import Array, Floats, Ints, Role, TrainingData, kernel, require, within
from covering_spheres import tuning
from covering_spheres.boosting.loss import n_outputs
from covering_spheres.calibration import Calibration

_LARGEST_SCORE, _NEWTON_STEPS = 1e4, 9


@attrs.frozen(eq=False, kw_only=True)
class Start:
    """A weighted sum of each text's scores, to be added to the prior's."""

    columns: Ints
    """(texts,) The first of each one's run of scores."""
    factors: Floats  # (texts,)
    bias: Floats  # (outputs,)
    prior: Floats  # (outputs,)

    @classmethod
    def of(cls, data: TrainingData) -> Self | None:
        """By multinomial regression, on scores that the core has made out of fold."""
        scored, outputs = np.flatnonzero(data.roles == Role.SCORE), n_outputs(data.n_classes)
        _, firsts, counts = np.unique(data.sources[scored], return_index=True, return_counts=True)
        is_run = scored[firsts + counts - 1] - scored[firsts] == outputs - 1
        columns = scored[firsts[is_run & (counts == outputs)]].astype(np.int32)
        if not columns.size or data.n_classes < 2:
            return None
        rows = data.design.sample(max(tuning.START_CELLS // outputs, tuning.START_ROWS))
        X, y = data.X[rows], data.y[rows]
        prior = np.log(np.bincount(data.y, data.weights, data.n_classes) + 0.5)
        terms = np.zeros((len(columns) + 1, len(y), data.n_classes), np.float32)
        for term, first in zip(terms, columns, strict=False):
            term[:, -outputs:] = X[:, first : first + outputs].clip(-_LARGEST_SCORE, _LARGEST_SCORE)
        terms[-1] = prior = prior - (prior[0] if outputs == 1 else prior.mean())
        *factors, extra = _regress(terms, y)
        own = prior[-outputs:]
        return cls(columns=columns, factors=np.array(factors), bias=extra * own, prior=own)

    def scores(self, X: Floats) -> Array:
        """Outputs by rows, less the prior."""
        scores = np.empty((len(self.bias), len(X)), np.float32)
        scores[:] = self.bias[:, None]
        for first, factor in zip(self.columns, self.factors, strict=True):
            scores += factor * X[:, first : first + len(scores)].T.clip(
                -_LARGEST_SCORE, _LARGEST_SCORE
            )
        return scores

    def probabilities(self, X: Floats) -> Floats:
        """With no trees."""
        logs = np.zeros((len(X), max(2, len(self.bias))))
        _relative_logs(X, self.columns, self.factors, self.bias + self.prior, logs)
        shares = np.exp(logs, out=logs)
        shares /= np.einsum("ij->i", shares)[:, None]
        return shares

    def calibrated(self, calibration: Calibration) -> Self:
        """With the calibration folded in, which spares every prediction a step."""
        logs, slope = np.log(calibration.factors), calibration.slope
        shift = logs[1:] - logs[0] if len(self.bias) == 1 else logs
        bias = slope * (self.bias + self.prior) + shift - self.prior
        return attrs.evolve(self, factors=slope * self.factors, bias=bias)

    def validate(self, n_columns: int, n_classes: int) -> None:
        outputs = n_outputs(n_classes)
        require(self.bias.shape == self.prior.shape == (outputs,), "a bias an output")
        require(self.columns.shape == self.factors.shape == (self.columns.size,), "a factor a text")
        require(within(self.columns, 0, n_columns - outputs + 1), "known scores")
        require(within(np.r_[self.factors, self.bias, self.prior], -1e4, 1e4), "finite scores")


def _regress(terms: Array, y: Ints) -> Floats:
    """Each term's factor, by Newton's method with a ridge. The last adds to a factor of 1."""
    factors, own = np.zeros(len(terms)), terms[:, np.arange(len(y)), y].sum(axis=1, dtype=float)
    for _ in range(_NEWTON_STEPS):
        logs = np.einsum("t,trk->rk", factors.astype(np.float32), terms) + terms[-1]
        shares = np.exp(logs - logs.max(axis=1, keepdims=True))
        weighted = terms * (shares / shares.sum(axis=1, keepdims=True))
        means = weighted.sum(axis=2, dtype=float)
        hessian = np.einsum("srk,trk->st", weighted, terms, dtype=float) - np.einsum(
            "sr,tr->st", means, means
        )
        ridge = tuning.START_RIDGE
        step = np.linalg.solve(
            hessian + ridge * np.eye(len(terms)), own - means.sum(axis=1) - ridge * factors
        )
        factors += step / max(1, np.abs(step).max() / tuning.START_STEP)
    return factors


@kernel()
def _relative_logs(X: Floats, columns: Ints, factors: Floats, bias: Floats, logs: Floats) -> None:
    for row in range(len(X)):
        whole = logs[row]
        own, top = whole[len(whole) - len(bias) :], -np.inf
        for at in range(len(own)):
            own[at] = bias[at]
        for text in range(len(columns)):
            scores = X[row, columns[text] : columns[text] + len(own)]
            for at in range(len(own)):
                own[at] += factors[text] * min(max(scores[at], -_LARGEST_SCORE), _LARGEST_SCORE)
        for at in range(len(whole)):
            top = whole[at] if whole[at] > top else top
        for at in range(len(whole)):
            whole[at] -= top
