"""Every sensible combination of the installed parts on the same folds, and a yardstick."""

import itertools
import time
from collections.abc import Sequence
from typing import Any

import numpy as np

from covering_core.data.dataset import Dataset
from covering_core.data.labels import Target
from covering_core.data.table import Table
from covering_core.encoding.planning import cross_fit, fit_encoder
from covering_core.evaluation.figures import report
from covering_core.evaluation.folds import Fold
from covering_core.evaluation.scores import Scored, label_scores, probability_scores, scored_rows
from covering_core.evaluation.trials import cross_validate
from covering_core.parts.recipe import Recipe
from covering_core.parts.registry import registry
from covering_core.support.threads import Progress

_SCORES = ("accuracy", "balanced_accuracy", "majority_accuracy", "log_loss", "roc_auc", "pr_auc")
_FIGURES = ("coverage", "regions", "fit_seconds", "decide_seconds")

Entry = tuple[dict[str, Any], Scored | None]
"""A combination's names and figures, and its probabilities unless it failed."""


def combinations() -> list[tuple[str, str, str]]:
    """Cover, splitter and strategy. A cover that is already an ensemble gets no splitter."""
    parts = [entry.part for entry in registry().entries]
    covers, splitters, strategies = (
        sorted({part.name for part in parts if part.kind == kind})
        for kind in ("cover", "splitter", "rejection")
    )
    ensembles = {part.name for part in parts if getattr(part, "is_ensemble", False)}
    every = itertools.product(covers, ["none", *splitters], strategies)
    return [names for names in every if names[1] == "none" or names[0] not in ensembles]


def compare(
    table: Table,
    target: Target,
    folds: Sequence[Fold],
    scaling: str,
    seed: int,
    threads: int,
    progress: Progress,
) -> list[Entry]:
    """An entry for each combination, the most accurate first and any failures last."""
    rows: list[Entry] = []
    choices = combinations()
    for names in choices:
        row: dict[str, Any] = dict(zip(("cover", "splitter", "rejection"), names, strict=True))
        scored = None
        try:
            recipe = Recipe.of(*names, scaling)
            # One small fit first, so that compiling is not timed.
            few = [(folds[0][0][:64], folds[0][1][:64])]
            cross_validate(table, target, recipe, few, recall=False)
            trials = cross_validate(
                table,
                target,
                recipe,
                folds,
                seed,
                threads,
                lambda done: progress((len(rows) + done) / (len(choices) + 1)),
                recall=False,
            )
            figures = report(trials, target.classes.tolist())
            times = np.array([(each.fit_seconds, each.decide_seconds) for each in trials]).mean(
                axis=0
            )
            size = figures["regions"] and figures["regions"] * trials[0].views
            values = figures["coverage"], size, *times.tolist()
            scored = Scored.joined([trial.scored for trial in trials])
            row |= {name: figures[name] for name in _SCORES}
            row |= dict(zip(_FIGURES, values, strict=True)) | {"error": None}
        except Exception as error:  # a stranger's part must not cost the other rows
            row |= dict.fromkeys(_SCORES + _FIGURES) | {"error": str(error) or type(error).__name__}
        rows.append((row, scored))
    rows.append(_yardstick(table, target, folds, seed, threads))
    return sorted(rows, key=lambda row: (row[1] is None, -(row[0]["accuracy"] or 0)))


def _yardstick(
    table: Table, target: Target, folds: Sequence[Fold], seed: int, threads: int
) -> Entry:
    from sklearn.ensemble import RandomForestClassifier

    codes, parts, measured = [], [], []
    weights = np.ones(len(table)) if target.weights is None else target.weights
    for train, test in folds:
        known = Dataset.of(table.take(train), target.take(train), threads)
        encoder = fit_encoder(known, "robust")
        known, later = known.recoded(encoder.schema), table.take(test).recoded(encoder.schema)
        X, new = (encoder.encode_all(rows, threads).X for rows in (known.table, later))
        cross_fit(encoder, known, X, np.random.default_rng(seed))
        X, new = X.clip(-1e30, 1e30), new.clip(-1e30, 1e30)  # it works in float32
        started = time.perf_counter()
        forest = RandomForestClassifier(n_jobs=threads, random_state=seed)
        forest.fit(X, known.design.y, known.design.weights)
        fitted = time.perf_counter()
        codes.append(forest.predict(new))
        nodes = sum(tree.tree_.node_count for tree in forest.estimators_)
        measured.append((nodes, fitted - started, time.perf_counter() - fitted))
        rows = scored_rows(len(test), len(target.classes))
        shares = np.zeros((len(test[rows]), len(target.classes)))
        shares[:, forest.classes_] = forest.predict_proba(new[rows])
        parts.append(Scored(target.codes[test[rows]], shares, weights[test[rows]], test[rows]))
    tested, scored = np.concatenate([test for _, test in folds]), Scored.joined(parts)
    found = label_scores(target.codes[tested], np.concatenate(codes), weights[tested])
    quality = {
        name: each and each.value for name, each in (found | probability_scores(scored)).items()
    }
    figures = dict(zip(_FIGURES, [None, *np.mean(measured, axis=0).tolist()], strict=True))
    names = {"cover": "random forest (yardstick)", "splitter": None, "rejection": None}
    return names | quality | figures | {"error": None}, scored
