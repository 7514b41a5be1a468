"""One self-contained web page on a model and a table."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from covering_core.data.copies import find_copies
from covering_core.data.labels import Target
from covering_core.data.schema import LEFT_OUT
from covering_core.data.table import Table
from covering_core.evaluation.drift import drift_of
from covering_core.evaluation.figures import MANY_CLASSES, budgets, suspect_labels, weak_spots
from covering_core.evaluation.figures import report as figures_of
from covering_core.evaluation.tested import budget_sentences
from covering_core.evaluation.trials import Candidates, Trial, trial_of
from covering_core.explaining import explainer_of
from covering_core.explaining.departures import departures
from covering_core.model.expectations import fingerprint
from covering_core.model.fitted import Model, Verdicts
from covering_core.model.notices import leak_warnings, policy_notes
from covering_core.reporting.effects import effects
from covering_core.support.arrays import Array
from covering_core.support.atomic import replacing
from covering_core.support.errors import InputError
from covering_core.support.pages import render

_STRANGEST, _CALIBRATION_BINS, _CURVE_POINTS, _LEAST_RULES, _MOST_RULES = 10, 10, 60, 12, 40


class Report(str):
    """The page's HTML. A notebook shows it."""

    __slots__ = ()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the page, leaving any earlier file whole if that fails."""
        with replacing(Path(path)) as stream:
            stream.write(self.encode(errors="backslashreplace"))

    def _repr_html_(self) -> str:
        return self.partition("<body>")[2].rpartition("</body>")[0]


def make_report(
    model: Model,
    table: Table,
    labels: tuple[Array, list[Any]] | None,
    threads: int = 1,
    source: str | None = None,
) -> Report:
    """``labels`` are each row's class, or -1; and the model's classes, then any new ones."""
    if not len(table):
        raise InputError("there are no rows to report on")
    verdicts, classes = model.decide(table, threads, probabilities=True), model.classes.tolist()
    labelled = np.flatnonzero(labels[0] >= 0) if labels else np.empty(0, np.intp)
    known = table.take(labelled) if labelled.size else table
    quality = None
    if labels and labelled.size:
        theirs = Verdicts._make(each[labelled] for each in verdicts)
        target = Target(labels[0][labelled], model.classes)
        quality = _quality(trial_of(model, known, target, theirs, threads), known, labels[1])
    page = render(
        "report.html",
        model=model,
        source=source,
        policy=policy_notes(model),
        leaks=leak_warnings(model),
        rows=len(table),
        is_training=_is_training(model, table) or _is_training(model, known),
        gaps=np.isnan(table.values).mean(axis=0).tolist(),
        left_out=[each.name for each in model.encoder.schema.columns if each.kind == LEFT_OUT],
        covered=float(verdicts.covered.mean()),
        answered=float((verdicts.codes >= 0).mean()),
        given=np.bincount(verdicts.codes + 1, minlength=len(classes) + 1)[1:].tolist(),
        quality=quality,
        effects=effects(model, table, threads),
        rules=explainer_of(model).rules(int(np.clip(len(classes), _LEAST_RULES, _MOST_RULES))),
        strangest=_strangest(model, table, verdicts),
        drift=drift_of(model, [(table, verdicts)]) if model.expectations.profile else None,
    )
    return Report(page)


def _is_training(model: Model, table: Table) -> bool:
    """In another order, it is known by its size and by extremes that chance would not repeat."""
    if len(table) != model.origin.class_rows.sum():
        return False
    known = np.array([model.encoder.low, model.encoder.high])
    ends = [each.reduce(table.as_known()) for each in (np.fmin, np.fmax)]
    is_shuffled = np.array_equal(known, ends) and np.count_nonzero(known % 0.125) >= 3
    return bool(is_shuffled) or fingerprint(table) == model.expectations.fingerprint


def _quality(trial: Trial, table: Table, classes: list[Any]) -> dict[str, Any]:
    truth = trial.truth
    shares = np.bincount(truth) / len(truth)
    figures = figures_of([trial], classes, (find_copies(table.values, truth) or [None])[0])
    worst, confusions = weak_spots(figures) if len(classes) > MANY_CLASSES else (None, [])
    return figures | {
        "budget_sentences": budget_sentences(figures),
        "suspects": suspect_labels(
            trial.scored, classes, _STRANGEST, lambda row: {"where": table.place(row)}
        ),
        "worst": worst,
        "confusions": confusions,
        "baseline_log_loss": float(np.abs(np.log(shares[truth]).mean())),
        "present": np.count_nonzero(shares),
        "budgets": budgets([trial]),
        "calibration": _calibration(trial.candidates),
        "risk": _risk(trial.candidates),
    }


def _calibration(rows: Candidates) -> list[tuple[float, float]]:
    """For equal parts of the rows by confidence: its mean, and the share that is right."""
    count = int(np.clip(len(rows.wrong) // 30, 1, _CALIBRATION_BINS))
    ordered = np.sort(rows.confidence)
    bins = np.searchsorted(ordered[len(ordered) * np.arange(1, count) // count], rows.confidence)
    parts = (bins == number for number in np.unique(bins))
    return [
        (float(rows.confidence[part].mean()), 1 - float(rows.wrong[part].mean())) for part in parts
    ]


def _risk(rows: Candidates) -> list[tuple[float, float]]:
    """The most confident rows first: the share answered, and the errors among them."""
    ordered = np.sort(rows.confidence)
    cuts = np.unique(ordered[len(ordered) * np.arange(_CURVE_POINTS) // (_CURVE_POINTS + 1)])
    parts = (rows.confidence >= cut for cut in cuts[::-1])
    return [(float(part.mean()), float(rows.wrong[part].mean())) for part in parts]


def _strangest(model: Model, table: Table, verdicts: Verdicts) -> list[dict[str, Any]]:
    rows = np.flatnonzero(~verdicts.covered)
    rows = rows[np.argsort(-verdicts.novelty[rows], kind="stable")[:_STRANGEST]]
    labels = [*model.classes.tolist(), "none"]
    return [
        {
            "place": table.place(row),
            "label": labels[verdicts.codes[row]],
            "novelty": float(verdicts.novelty[row]),
            "reasons": [each.note for each in found],
        }
        for row, found in zip(rows.tolist(), departures(model, table.take(rows), 3), strict=True)
    ]
