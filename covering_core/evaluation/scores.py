"""How good some probabilities and labels are, by the measures that any classifier has."""

from typing import NamedTuple

import numpy as np

from covering_core.evaluation.estimates import Estimate, areas
from covering_core.support.arrays import Array, Floats, even_sample

_CELLS, _FEWEST_ROWS = 4_000_000, 1000
_LEAST_PROBABILITY = 1e-15


class Scored(NamedTuple):
    """Probabilities, and the true classes. One past their columns is a class that they lack."""

    truth: Array
    probabilities: Floats
    weights: Floats
    rows: Array
    """Their numbers in the table."""

    def take(self, places: Array) -> "Scored":
        return Scored._make(each[places] for each in self)

    @property
    def of_truth(self) -> Floats:
        """Each row's probability of its true class."""
        n_known = self.probabilities.shape[1]
        own = self.probabilities[np.arange(len(self.truth)), np.minimum(self.truth, n_known - 1)]
        return np.asarray(own * (self.truth < n_known))

    @classmethod
    def joined(cls, parts: "list[Scored]") -> "Scored":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def of_class(self, code: int) -> tuple[Array, Floats]:
        """Which rows are of a class, and each row's probability of it."""
        known = code < self.probabilities.shape[1]
        return self.truth == code, self.probabilities[:, code] if known else np.zeros(
            len(self.truth)
        )

    def judged(self) -> list[int]:
        """The classes that get a curve against the rest: of two, the rarer."""
        present, sizes = np.unique(self.truth, return_counts=True)
        if len(present) > 2 or self.probabilities.shape[1] > 2:
            return list(present.tolist()) if len(present) > 1 else []
        return [int(present[::-1][sizes[::-1].argmin()])] if len(present) == 2 else []


def scored_rows(n_rows: int, n_classes: int) -> Array | slice:
    """All the rows, unless their probabilities would take too much memory."""
    return even_sample(n_rows, max(_FEWEST_ROWS, _CELLS // n_classes))


def label_scores(truth: Array, codes: Array, weights: Floats) -> dict[str, Estimate | None]:
    """A row with no label, whose code is -1, is wrong."""
    right, sizes = codes == truth, np.bincount(truth, weights)
    recalls = np.bincount(truth, weights * right) / np.where(sizes, sizes, 1)
    even = weights / sizes[truth] / np.count_nonzero(sizes)
    balanced = float(recalls[sizes > 0].mean())
    return {
        "accuracy": Estimate.mean(right, weights),
        "balanced_accuracy": Estimate(balanced, even * (right - recalls[truth]), even, True),
        "majority_accuracy": Estimate.mean(truth == sizes.argmax(), weights),
    }


def probability_scores(scored: Scored) -> dict[str, Estimate | None]:
    """Areas are means over the classes that are judged."""
    roc = precision = None
    for count, code in enumerate(scored.judged()):
        one, other = areas(*scored.of_class(code), scored.weights)
        roc = roc.with_next(one, count) if roc else one
        precision = precision.with_next(other, count) if precision else other
    losses = np.abs(np.log(np.clip(scored.of_truth, _LEAST_PROBABILITY, 1)))
    return {
        "log_loss": Estimate.mean(losses, scored.weights),
        "roc_auc": roc,
        "pr_auc": precision,
    }
