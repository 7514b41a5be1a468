"""Multinomial regression on the encoded columns, for tables of more than a few classes."""

import copy
from typing import Self

import attrs
import numpy as np

from covering_core import Array, Context, Floats, TrainingData, kernel, require, within
from covering_spheres import tuning
from covering_spheres.units import Units

f32 = np.float32


@attrs.frozen(eq=False, kw_only=True)
class Linear:
    """Scores that are linear in the columns, within ``reach`` of their ``units``."""

    units: Units
    reach: float
    weights: Array
    """(columns + 1, classes) The last row is the bias."""

    @classmethod
    def of(cls, data: TrainingData, units: Units, context: Context) -> tuple[Self, Array]:
        """The mean of the folds' models; and each row's scores by the one that did not see it."""
        from threadpoolctl import threadpool_limits

        Z = np.ones((len(data.X), data.X.shape[1] + 1), f32)
        Z[:, :-1] = units.convert(data.X).clip(-tuning.LINEAR_REACH, tuning.LINEAR_REACH)
        rng = copy.deepcopy(context.rng)  # so that trying it changes nothing else
        folds, order = data.folds(tuning.LINEAR_FOLDS, rng), rng.permutation(len(Z))
        scores = np.zeros((len(Z), data.n_classes), f32)
        most = max(
            tuning.LINEAR_CELLS // data.n_classes, tuning.LINEAR_ROWS_A_CLASS * data.n_classes
        )

        def fit(fold: int) -> Array:
            rows = order[folds[order] != fold][:most]
            weights = np.zeros((Z.shape[1], data.n_classes), f32)
            if rows.size:
                own = data.design.row_weights[rows].astype(f32)
                weights = _regress(Z[rows], data.y[rows], own, data.n_classes)
            scores[folds == fold] = Z[folds == fold] @ weights
            return weights

        with threadpool_limits(1):  # or the sums would depend on the threads
            weights = np.mean(context.map(fit, np.unique(folds).tolist()), axis=0)
        return cls(units=units, reach=tuning.LINEAR_REACH, weights=weights), scores

    def scores(self, X: Floats) -> Array:
        """Rows by classes."""
        scores = np.empty((len(X), self.weights.shape[1]), f32)
        _multiply(self.units.convert(X), f32(self.reach), self.weights, scores)
        return scores

    def validate(self, n_columns: int, n_classes: int) -> None:
        self.units.validate(n_columns)
        require(self.weights.shape == (n_columns + 1, n_classes), "a weight a column and class")
        require(self.weights.dtype == f32 and within(self.weights, -1e9, 1e9), "finite weights")
        require(0 < self.reach < 1e3, "a reach")


def _regress(Z: Array, y: Array, weights: Array, n_classes: int) -> Array:
    """By L-BFGS with a ridge. The classes' shares are left out of the bias."""
    from scipy.optimize import minimize

    means, spreads = Z.mean(axis=0), np.maximum(Z.std(axis=0), f32(0.1))
    means[-1], spreads[-1] = 0, 1
    Z, rows, ridge = (Z - means) / spreads, np.arange(len(y)), tuning.LINEAR_RIDGE
    sizes = np.bincount(y, weights, n_classes) + 0.5
    # In these units the loss curves alike for a rare class and a common one.
    prior, steps = np.log(sizes).astype(f32), ((sizes + 10 * ridge) ** -0.5).astype(f32)

    def loss(flat: Floats) -> tuple[float, Floats]:
        found = flat.reshape(-1, n_classes).astype(f32) * steps
        odds = Z @ found
        odds += prior
        odds -= odds.max(axis=1, keepdims=True)
        own = odds[rows, y]
        totals = np.exp(odds.clip(-40, out=odds), out=odds).sum(axis=1)
        odds *= (weights / totals)[:, None]
        odds[rows, y] -= weights
        value = (weights * (np.log(totals) - own)).sum(dtype=float) + ridge * (found**2).sum() / 2
        return float(value), ((Z.T @ odds + ridge * found) * steps).ravel().astype(float)

    options = {"maxiter": tuning.LINEAR_STEPS, "ftol": 1e-4}
    flat = minimize(
        loss, np.zeros(Z.shape[1] * n_classes), jac=True, method="L-BFGS-B", options=options
    ).x
    found = flat.reshape(-1, n_classes) * steps / spreads[:, None]
    found[-1] -= (means[:, None] * found).sum(axis=0)
    return np.asarray(found, f32)


@kernel()
def _multiply(Z: Array, reach: np.float32, weights: Array, scores: Array) -> None:
    """Unlike a matrix library's, a row's sums do not depend on the rows beside it."""
    for row in range(len(Z)):
        own = scores[row]
        for at in range(len(own)):
            own[at] = weights[-1, at]
        for column in range(Z.shape[1]):
            value, by_class = min(max(Z[row, column], -reach), reach), weights[column]
            for at in range(len(own)):
                own[at] += value * by_class[at]
