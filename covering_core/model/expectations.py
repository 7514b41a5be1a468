"""What a model expects of new rows."""

import hashlib
import math
from typing import Self

import attrs
import numpy as np

from covering_core.data.profile import Profile
from covering_core.data.table import Table
from covering_core.support.arrays import Array, Bools, Floats, even_sample, require, within
from covering_core.support.errors import OptionError
from covering_core.support.messages import Setting

_CLEAR_LEAD, _LEAST_GAIN = 3.0, 0.02
"""In standard errors, and as a share of the prior's loss."""


@attrs.frozen(eq=False, kw_only=True)
class Answers:
    """What a model said of some rows."""

    rows: int
    counts: Array
    """(classes + 1,) The covered ones that got each label, and last those that got none."""
    sums: Floats
    """(2,) Of the greatest probability of each covered row, and of its square."""

    @classmethod
    def of(cls, codes: Array, covered: Bools, probabilities: Floats) -> Self:
        size, sure = probabilities.shape[1] + 1, probabilities.max(axis=1)[covered]
        return cls(
            rows=len(codes),
            counts=np.bincount(codes[covered] % size, minlength=size),
            sums=np.array([sure.sum(), (sure**2).sum()], np.float64),
        )

    def __add__(self, other: Self) -> Self:
        counts, sums = self.counts + other.counts, self.sums + other.sums
        return type(self)(rows=self.rows + other.rows, counts=counts, sums=sums)

    def validate(self, n_classes: int) -> None:
        require(self.counts.shape == (n_classes + 1,) and self.sums.shape == (2,), "answers")
        require(self.rows and within(np.r_[self.counts, self.sums], 0, 2 * self.rows), "counts")


@attrs.frozen(kw_only=True)
class Leak:
    """A column that all but gives the label away."""

    column: str
    right: float
    """How often it alone tells a row's class, as a mean over the classes."""


@attrs.frozen(eq=False, kw_only=True)
class Expectations:
    """Each is None where the fit had no way to know it."""

    coverage: float | None = None
    """The share of held-out rows that were covered."""
    true_shares: Array | None = None
    """(rows,) The probability that held-out rows gave their true class, ascending."""
    is_guessing: bool = False
    """Whether those rows' log loss was no better than the prior's, but for chance."""
    answers: Answers | None = None
    """What it would have said of those rows."""
    leaks: tuple[Leak, ...] = ()
    profile: Profile | None = None
    fingerprint: str | None = None
    """Of the training table, to know it again."""

    def least_in_set(self, level: float) -> float:
        """The probability that a new row's true class reaches that often, by split conformal."""
        if not 0 < level < 1:
            raise OptionError(f"the level of a set is between 0 and 1, such as 0.9, not {level}")
        if self.true_shares is None:
            raise OptionError(
                "sets need votes on held-out rows, and this model has none; fit it anew with the "
                "default cover and no splitter, or with ",
                Setting("rejection", "error-budget"),
            )
        rank = math.floor((len(self.true_shares) + 1) * (1 - level))
        return float(self.true_shares[rank - 1]) * (1 - 1e-6) if rank else 0.0

    def validate(self, n_features: int, n_classes: int) -> None:
        if self.answers:
            self.answers.validate(n_classes)
        require(0 <= (self.coverage or 0) <= 1, "a coverage from 0 to 1")
        if (shares := self.true_shares) is not None:
            require(shares.ndim == 1 and within(shares, 0, 1.001), "shares from 0 to 1")
        if self.profile is not None:
            self.profile.validate(n_features)


def true_shares(probabilities: Floats, y: Array) -> Array:
    """Each row's probability of its true class, ascending."""
    return np.sort(probabilities[np.arange(len(y)), y].astype(np.float32))


def is_guessing(probabilities: Floats, y: Array, prior: Floats) -> bool:
    """Whether these votes put no more on the true class than chance would, and gain no loss."""
    ratios = probabilities / np.maximum(prior, 1e-12)
    leads = ratios[np.arange(len(y)), y] - ratios @ prior
    gain = np.log(np.maximum(ratios[np.arange(len(y)), y], 1e-9)).mean()
    entropy = -np.log(np.maximum(prior[y], 1e-12)).mean()
    is_clear = leads.sum() > _CLEAR_LEAD * np.sqrt((leads**2).sum())
    return bool(entropy > 0 and not is_clear and gain < _LEAST_GAIN * entropy)


def fingerprint(table: Table) -> str:
    """A digest of a table's size and of many rows together, from which no one row can be told."""
    sample = table.take(even_sample(len(table), 1000)).as_known()[:, :32].astype(np.float64)
    cells = np.sort(np.where(np.isnan(sample), np.inf, sample + 0.0), axis=0)
    return hashlib.sha256(str(len(table)).encode() + cells.tobytes()).hexdigest()
