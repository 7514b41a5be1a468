"""``evaluate``."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from covering_core.cli.options import Columns, Data, Jobs, Json, Parts, Reading, Seed, with_groups
from covering_core.cli.terminal import percent, progress_bar, say, say_json, say_table
from covering_core.errors import OptionError
from covering_core.threads import thread_count

Folds = Annotated[int, Option(min=2, help="Folds of cross-validation.")]
Repeats = Annotated[int, Option(min=1, help="Times to repeat it, shuffled anew.")]
_WIDEST_MATRIX = 40


@with_groups
def evaluate(
    data: Data,
    columns: Columns,
    parts: Parts,
    reading: Reading,
    model_path: Annotated[
        Path | None, Option("--model", metavar="MODEL", help="Test this model on DATA instead.")
    ] = None,
    folds: Folds = 10,
    repeats: Repeats = 1,
    as_json: Json = False,
    seed: Seed = 0,
    jobs: Jobs = -1,
) -> None:
    """Cross-validate a choice of parts on DATA, or test a saved model."""
    recipe, threads = parts.recipe(), thread_count(jobs)
    if model_path and (parts != Parts() or (folds, repeats) != (10, 1)):
        raise OptionError("--model tests a model as it was fitted; drop the parts and the folds")

    from covering_core import evaluation
    from covering_core.storage.model_file import load_model
    from covering_core.tables.predicting import read_test_table

    if model_path:
        model = load_model(model_path)
        options = reading.options(columns.target)
        table, truth, classes = read_test_table(
            model, data, options, columns.target, columns.ignore or ()
        )
        trials = [evaluation.try_model(model, table, truth, threads)]
    else:
        labelled = columns.read(data, reading)
        table, target, classes = labelled.table, labelled.target, labelled.target.classes.tolist()
        splits = evaluation.make_folds(target.codes, folds, repeats, seed)
        with progress_bar("Evaluating") as progress:
            trials = evaluation.cross_validate(
                table, target, recipe, splits, seed, threads, progress
            )
    figures = evaluation.report(trials, classes)
    (say_json if as_json else _say_report)(figures)


def _say_report(figures: dict[str, Any]) -> None:
    spread, by_fold = figures["accuracy_std"], figures["accuracy_by_fold"]
    lines = [
        ("training recall", percent(figures["training_recall"])),
        ("coverage", percent(figures["coverage"])),
        ("rejection rate (uncovered)", percent(figures["rejection_rate"])),
        ("rejected (no label)", percent(figures["rejected"])),
        ("accuracy on covered rows", percent(figures["accuracy_covered"])),
        ("accuracy on fallback rows", percent(figures["accuracy_fallback"])),
        ("accuracy on answered rows", percent(figures["accuracy_answered"])),
        ("accuracy overall", percent(figures["accuracy"])),
        ("tree height", f"{figures['height']:,.1f}"),
        ("tree size (regions)", f"{figures['regions']:,.1f}"),
    ]
    say_table(lines)
    if spread is not None:
        say(
            f"\nOver {len(by_fold)} folds, accuracy ran from {percent(min(by_fold))} to "
            f"{percent(max(by_fold))}, with a standard deviation of {100 * spread:.1f} points."
        )
    say()
    say_table(
        [("class", "rows", "precision", "recall")]
        + [
            (each["class"], each["rows"], percent(each["precision"]), percent(each["recall"]))
            for each in figures["per_class"]
        ]
    )
    classes = figures["classes"]
    if len(classes) > _WIDEST_MATRIX:
        return say(f"\nThe confusion matrix of {len(classes):,} classes is in --json.")
    say()
    counts = [(label, *row) for label, row in zip(classes, figures["confusion"], strict=True)]
    say_table([("true \\ predicted", *classes, "rejected"), *counts])
