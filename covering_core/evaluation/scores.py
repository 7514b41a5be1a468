"""How good some probabilities and labels are, by the measures that any classifier has."""

from typing import NamedTuple

import numpy as np

from covering_core.support.arrays import Array, Floats, even_sample

_CELLS, _FEWEST_ROWS = 4_000_000, 1000
_LEAST_PROBABILITY = 1e-15


class Scored(NamedTuple):
    """Probabilities, and the true classes. One past their columns is a class that they lack."""

    truth: Array
    probabilities: Floats
    weights: Floats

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


def scores(truth: Array, codes: Array, weights: Floats, scored: Scored) -> dict[str, float | None]:
    """A row with no label, whose code is -1, is wrong; its probabilities count like any other's."""
    from sklearn.metrics import average_precision_score, roc_auc_score

    sizes, n_known = np.bincount(truth, weights), scored.probabilities.shape[1]
    recalls = np.bincount(truth, weights * (codes == truth))[sizes > 0] / sizes[sizes > 0]
    own = scored.probabilities[np.arange(len(scored.truth)), np.minimum(scored.truth, n_known - 1)]
    own = np.clip(own * (scored.truth < n_known), _LEAST_PROBABILITY, 1)
    areas = [
        [
            measure(*scored.of_class(code), sample_weight=scored.weights)
            for measure in (roc_auc_score, average_precision_score)
        ]
        for code in scored.judged()
    ]
    roc_auc, pr_auc = np.mean(areas, axis=0).tolist() if areas else (None, None)
    return {
        "accuracy": float(np.average(codes == truth, weights=weights)),
        "balanced_accuracy": float(recalls.mean()),
        "majority_accuracy": float(sizes.max() / sizes.sum()),
        "log_loss": float(np.abs(np.average(np.log(own), weights=scored.weights))),
        "roc_auc": roc_auc,
        "pr_auc": pr_auc,
    }
