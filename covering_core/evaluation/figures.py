"""Trials, summed up as the figures that ``evaluate`` reports."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from covering_core.evaluation.scores import Scored
from covering_core.evaluation.tested import Tested
from covering_core.evaluation.trials import Candidates, Trial, mean_of
from covering_core.support.arrays import Array
from covering_core.support.budget import least_confidence

_RATES, _LEVEL, _PARTS = (0.005, 0.01, 0.02, 0.05, 0.1, 0.2), 0.9, 10
MANY_CLASSES, _WEAK_SPOTS = 20, 10
"""Of more classes, only so many of the worst and of the confusions are shown."""


def report(
    trials: Sequence[Trial], classes: Sequence[Any], cases: Array | None = None
) -> dict[str, Any]:
    """The figures of ``evaluate``. ``cases`` say which of the table's rows hang together."""
    tested, n_classes = Tested.of(trials, cases), len(classes)
    truth, verdicts, weights = tested.truth, tested.verdicts, tested.weights
    cells = truth.astype(np.int64) * (n_classes + 1) + verdicts.codes % (n_classes + 1)
    confusion, weighed = (
        np.bincount(cells, each, n_classes * (n_classes + 1)).reshape(n_classes, -1)
        for each in (None, weights)
    )
    by_fold = [float(np.average(t.verdicts.codes == t.truth, weights=t.weights)) for t in trials]
    return tested.figures(classes) | {
        "folds": len(trials),
        "training_recall": mean_of([trial.training_recall for trial in trials]),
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


def suspect_labels(
    scored: Scored, classes: Sequence[Any], most: int, name: Callable[[int], dict[str, Any]]
) -> list[dict[str, Any]]:
    """The rows whose own label the model finds least likely, of those where it prefers another.

    ``name`` says where a row of the table is. Rows that it names alike are listed once.
    """
    own, likeliest = scored.of_truth, scored.probabilities.argmax(axis=1)
    _, places, repeats = np.unique(scored.rows, return_inverse=True, return_counts=True)
    chances = (np.bincount(places, own) / repeats)[places]
    doubted = np.flatnonzero(
        (likeliest != scored.truth) & (scored.truth < scored.probabilities.shape[1])
    )
    found: dict[str, dict[str, Any]] = {}
    for at in doubted[np.argsort(chances[doubted], kind="stable")]:
        if len(found) == most:
            break
        where = name(int(scored.rows[at]))
        labels = {"label": classes[scored.truth[at]], "likelier": classes[likeliest[at]]}
        found.setdefault(str(where), where | labels | {"probability": float(chances[at])})
    return list(found.values())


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

    truth, verdicts = (tested := Tested.of(trials)).truth, tested.verdicts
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
