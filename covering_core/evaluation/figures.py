"""Trials, summed up as the figures that ``evaluate`` reports."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from covering_core.evaluation.scores import Scored, scores
from covering_core.evaluation.trials import Candidates, Trial, mean_of
from covering_core.model.fitted import COVERED, FALLBACK, REJECTED, Verdicts
from covering_core.support.arrays import Array
from covering_core.support.budget import least_confidence

_RATES, _LEVEL, _PARTS = (0.005, 0.01, 0.02, 0.05, 0.1, 0.2), 0.9, 10
MANY_CLASSES, _WEAK_SPOTS = 20, 10
"""Of more classes, only so many of the worst and of the confusions are shown."""


def pooled(trials: Sequence[Trial]) -> tuple[Array, Verdicts]:
    """The truth and the verdicts of all trials, end to end."""
    fields = zip(*(trial.verdicts for trial in trials), strict=True)
    return np.concatenate([trial.truth for trial in trials]), Verdicts(*map(np.concatenate, fields))


def report(trials: Sequence[Trial], classes: Sequence[Any]) -> dict[str, Any]:
    """The figures of ``evaluate``. Shares are by weight, and None where there are no rows."""
    truth, verdicts = pooled(trials)
    right, status, n_classes = verdicts.codes == truth, verdicts.status, len(classes)
    cells = truth.astype(np.int64) * (n_classes + 1) + verdicts.codes % (n_classes + 1)
    weights = np.concatenate([trial.weights for trial in trials])
    confusion, weighed = (
        np.bincount(cells, each, n_classes * (n_classes + 1)).reshape(n_classes, -1)
        for each in (None, weights)
    )
    by_fold = [float(np.average(t.verdicts.codes == t.truth, weights=t.weights)) for t in trials]

    def accuracy(rows: Array) -> float | None:
        return mean_of(right[rows], weights[rows])

    return {
        "rows": len(truth),
        "folds": len(trials),
        "training_recall": mean_of([trial.training_recall for trial in trials]),
        "coverage": mean_of(verdicts.covered, weights),
        "rejection_rate": mean_of(~verdicts.covered, weights),
        "rejected": mean_of(status == REJECTED, weights),
        **scores(truth, verdicts.codes, weights, Scored.joined([t.scored for t in trials])),
        "accuracy_covered": accuracy(status == COVERED),
        "accuracy_fallback": accuracy(status == FALLBACK),
        "accuracy_answered": accuracy(status != REJECTED),
        "accuracy_by_fold": by_fold,
        "accuracy_std": float(np.std(by_fold, ddof=1)) if len(trials) > 1 else None,
        "regions": mean_of([trial.regions for trial in trials]),
        "height": mean_of([trial.height for trial in trials]),
        "classes": list(classes),
        "per_class": [
            {
                "class": label,
                "rows": int(confusion[code].sum()),
                "precision": _ratio(weighed[code, code], weighed[:, code].sum()),
                "recall": _ratio(weighed[code, code], weighed[code].sum()),
            }
            for code, label in enumerate(classes)
        ],
        "never_predicted": [
            label
            for code, label in enumerate(classes)
            if confusion[code].any() and not confusion[:, code].any()
        ],
        "confusion": confusion.tolist(),
    }


def weak_spots(figures: dict[str, Any]) -> tuple[list[dict[str, Any]], list[tuple[Any, Any, int]]]:
    """The classes of least recall; and the commonest confusions: true, predicted, and rows."""
    present = (each for each in figures["per_class"] if each["recall"] is not None)
    counts, classes = np.array(figures["confusion"])[:, :-1], figures["classes"]
    np.fill_diagonal(counts, 0)
    cells = np.argwhere(counts)
    commonest = cells[np.argsort(-counts[counts > 0], kind="stable")[:_WEAK_SPOTS]]
    return (
        sorted(present, key=lambda each: each["recall"])[:_WEAK_SPOTS],
        [(classes[true], classes[given], int(counts[true, given])) for true, given in commonest],
    )


def budgets(trials: Sequence[Trial]) -> list[dict[str, float | None]]:
    """What several error budgets would answer. No row helps to set the threshold that it meets."""
    fields = zip(*(trial.candidates for trial in trials), strict=True)
    confidence, wrong, covered = Candidates(*map(np.concatenate, fields))
    parts, found = np.arange(len(wrong)) % _PARTS, []
    for rate in _RATES:
        least = [
            least_confidence(confidence[others], wrong[others], rate, _LEVEL)
            for others in (covered & (parts != part) for part in range(_PARTS))
        ]
        answered = covered & (confidence >= np.take(least, parts))
        found.append(
            {"rate": rate, "answered": mean_of(answered), "errors": mean_of(wrong[answered])}
        )
    return found


def held_out_report(trials: Sequence[Trial], code: int) -> dict[str, Any]:
    """How well the rows of a class that was not trained on were told from the others."""
    from sklearn.metrics import roc_auc_score

    truth, verdicts = pooled(trials)
    unseen, uncovered = truth == code, ~verdicts.covered
    return {
        "rows": int(unseen.sum()),
        "caught": int(uncovered[unseen].sum()),
        "caught_share": mean_of(uncovered[unseen]),
        "false_alarm_share": mean_of(uncovered[~unseen]),
        "accuracy_on_others": mean_of((verdicts.codes == truth)[~unseen]),
        "novelty_auroc": float(roc_auc_score(unseen, verdicts.novelty)),
    }


def _ratio(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None
