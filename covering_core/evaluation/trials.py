"""Measuring a recipe by cross-validation, or a model on a test table."""

import time
import warnings
from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

from covering_core.data.labels import Target
from covering_core.data.table import Table
from covering_core.interfaces.capabilities import HasRegions
from covering_core.interfaces.tree import depths_of
from covering_core.model.fitted import COVERED, FALLBACK, REJECTED, Model, Verdicts
from covering_core.model.fitting import fit_model
from covering_core.parts.recipe import Recipe
from covering_core.support.arrays import Array, Floats, even_sample
from covering_core.support.errors import InputError
from covering_core.support.messages import Setting
from covering_core.support.threads import Progress

Fold = tuple[Array, Array]
_RECALL_ROWS = 5000


@attrs.frozen(eq=False)
class Trial:
    """One model's verdicts on rows whose classes are known."""

    truth: Array
    verdicts: Verdicts
    regions: float | None
    height: float | None
    views: int
    training_recall: float | None = None
    fit_seconds: float | None = None
    decide_seconds: float | None = None
    member_votes: Array | None = None
    """For two classes, each member's class for each row or -1: alone, and with the strategy."""


def tree_size(model: Model) -> tuple[float | None, float | None]:
    """The mean number of regions and height of the views' voters; None if they have no regions."""
    trees = [each.tree for each in model.committee.members if isinstance(each.tree, HasRegions)]
    heights = [float(depths_of(tree.parents()).max()) for tree in trees]
    return _mean([len(tree.counts) for tree in trees]), _mean(heights)


def try_model(
    model: Model, table: Table, truth: Array, threads: int, *, by_member: bool = False
) -> Trial:
    """Decide a table. A ``truth`` past the model's classes is one that it never saw."""
    started = time.perf_counter()
    verdicts = model.decide(table, threads)
    seconds, votes = time.perf_counter() - started, None
    if by_member and len(model.classes) == 2 and len(model.committee.members) > 1:
        block, committee = model.encoder.encode_all(table), model.committee
        cast = (committee.vote_of(member, member.view(block.X)) for member in committee.members)
        alone = np.array([np.where(v.covered, v.weights.argmax(axis=1), -1) for v in cast], np.int8)
        shares, answered = model.fall_back(block, np.arange(len(table)))
        fallback = np.where(answered, shares.argmax(axis=1), -1).astype(np.int8)
        votes = np.array([alone, np.where(alone < 0, fallback, alone)])
    return Trial(
        truth,
        verdicts,
        *tree_size(model),
        len(model.committee.members),
        decide_seconds=seconds,
        member_votes=votes,
    )


def make_folds(codes: Array, folds: int, repeats: int, seed: int) -> list[Fold]:
    """Training and test rows, stratified where some class has a row for each fold."""
    from sklearn.model_selection import RepeatedKFold, RepeatedStratifiedKFold

    if len(codes) < folds:
        raise InputError(f"{len(codes)} rows cannot fill {folds} folds; lower ", Setting("folds"))
    maker = RepeatedStratifiedKFold if np.bincount(codes).max() >= folds else RepeatedKFold
    with warnings.catch_warnings(action="ignore"):  # of classes with fewer rows than folds
        return list(maker(n_splits=folds, n_repeats=repeats, random_state=seed).split(codes, codes))


def cross_validate(
    table: Table,
    target: Target,
    recipe: Recipe,
    folds: Sequence[Fold],
    seed: int = 0,
    threads: int = 1,
    progress: Progress = lambda done: None,
    *,
    by_member: bool = False,
    recall: bool = True,
) -> list[Trial]:
    """Fit and try a model on each fold. Encoding too is learned from the training rows alone."""
    trials: list[Trial] = []
    for train, test in folds:
        started = time.perf_counter()
        model = fit_model(
            table.take(train),
            target.take(train),
            recipe,
            seed + len(trials),
            threads,
            lambda done: progress((len(trials) + done) / len(folds)),
        )
        seconds = time.perf_counter() - started
        recalled = None
        if recall:
            seen = train[even_sample(len(train), _RECALL_ROWS)]
            codes = np.append(np.arange(len(target.classes)), -1)
            recalled = _mean(model.predict(table.take(seen), codes, threads) == target.codes[seen])
        trial = try_model(model, table.take(test), target.codes[test], threads, by_member=by_member)
        trials.append(attrs.evolve(trial, training_recall=recalled, fit_seconds=seconds))
    return trials


def combined_coverage(
    table: Table, target: Target, recipe: Recipe, seed: int, threads: int, progress: Progress
) -> float | None:
    """The share of new rows that all views together cover, by a trial fit without an eighth."""
    rows = np.random.default_rng(seed).permutation(len(table))
    test, train = np.split(rows, [min(len(rows) // 8, 5000)])
    trial = fit_model(table.take(train), target.take(train), recipe, seed, threads, progress)
    return _mean(trial.decide(table.take(test), threads).covered)


def pooled(trials: Sequence[Trial]) -> tuple[Array, Verdicts]:
    """The truth and the verdicts of all trials, end to end."""
    fields = zip(*(trial.verdicts for trial in trials), strict=True)
    return np.concatenate([trial.truth for trial in trials]), Verdicts(*map(np.concatenate, fields))


def report(trials: Sequence[Trial], classes: Sequence[Any]) -> dict[str, Any]:
    """The figures of ``evaluate``. Shares are of all tested rows; None where there are none."""
    truth, verdicts = pooled(trials)
    right, status, n_classes = verdicts.codes == truth, verdicts.status, len(classes)
    cells = truth.astype(np.int64) * (n_classes + 1) + verdicts.codes % (n_classes + 1)
    confusion = np.bincount(cells, minlength=n_classes * (n_classes + 1)).reshape(n_classes, -1)
    by_fold = [float((trial.verdicts.codes == trial.truth).mean()) for trial in trials]
    return {
        "rows": len(truth),
        "folds": len(trials),
        "training_recall": _mean([trial.training_recall for trial in trials]),
        "coverage": _mean(verdicts.covered),
        "rejection_rate": _mean(~verdicts.covered),
        "rejected": _mean(status == REJECTED),
        "accuracy": _mean(right),
        "accuracy_covered": _mean(right[status == COVERED]),
        "accuracy_fallback": _mean(right[status == FALLBACK]),
        "accuracy_answered": _mean(right[status != REJECTED]),
        "accuracy_by_fold": by_fold,
        "accuracy_std": float(np.std(by_fold, ddof=1)) if len(trials) > 1 else None,
        "regions": _mean([trial.regions for trial in trials]),
        "height": _mean([trial.height for trial in trials]),
        "classes": list(classes),
        "per_class": [
            {
                "class": label,
                "rows": int(confusion[code].sum()),
                "precision": _ratio(confusion[code, code], confusion[:, code].sum()),
                "recall": _ratio(confusion[code, code], confusion[code].sum()),
            }
            for code, label in enumerate(classes)
        ],
        "confusion": confusion.tolist(),
    }


def without_class(folds: Sequence[Fold], codes: Array, code: int) -> list[Fold]:
    """The folds with one class removed from training alone."""
    folds = [(train[codes[train] != code], test) for train, test in folds]
    if not all(len(train) for train, _ in folds):
        raise InputError("holding out that class leaves no rows to fit on")
    return folds


def held_out_report(trials: Sequence[Trial], code: int) -> dict[str, Any]:
    """How well the rows of a class that was not trained on were told from the others."""
    from sklearn.metrics import roc_auc_score

    truth, verdicts = pooled(trials)
    unseen, uncovered = truth == code, ~verdicts.covered
    return {
        "rows": int(unseen.sum()),
        "caught": int(uncovered[unseen].sum()),
        "caught_share": _mean(uncovered[unseen]),
        "false_alarm_share": _mean(uncovered[~unseen]),
        "accuracy_on_others": _mean((verdicts.codes == truth)[~unseen]),
        "novelty_auroc": float(roc_auc_score(unseen, verdicts.novelty)),
    }


def _mean(values: Floats | Array | Sequence[float | None]) -> float | None:
    return float(np.mean(np.asarray(values))) if len(values) and values[0] is not None else None


def _ratio(part: int, whole: int) -> float | None:
    return float(part / whole) if whole else None
