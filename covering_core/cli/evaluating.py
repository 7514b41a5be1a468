"""``evaluate`` and ``compare``."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from covering_core.cli.flags import (
    Columns,
    Data,
    Jobs,
    Json,
    Parts,
    Reading,
    Scaling,
    Seed,
    require_output,
    with_groups,
)
from covering_core.cli.terminal import amount, percent, progress_bar, say, say_json, say_table
from covering_core.parts.recipe import DEFAULT_SCALING, require_scaling
from covering_core.reporting.canvas import require_picture
from covering_core.support.errors import OptionError
from covering_core.support.messages import listing
from covering_core.support.threads import thread_count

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
    hold_out_class: Annotated[
        str | None,
        Option(metavar="CLASS", help="Never train on this class, and see if it is caught."),
    ] = None,
    plot: Annotated[
        Path | None, Option(metavar="FILE", help="Draw the results as .png or .svg.")
    ] = None,
    as_json: Json = False,
    seed: Seed = 0,
    jobs: Jobs = -1,
) -> None:
    """Cross-validate a choice of parts on DATA, or test a saved model."""
    recipe, threads = parts.recipe(), thread_count(jobs)
    if model_path and (parts != Parts() or hold_out_class or (folds, repeats) != (10, 1)):
        raise OptionError("--model tests a model as it was fitted; drop the options of fitting")
    if plot:
        require_picture(plot)
        require_output(plot, data, model_path)

    from covering_core.cli.deciding import expected_by
    from covering_core.data.labels import match_labels
    from covering_core.evaluation import trials as evaluation
    from covering_core.files.predicting import read_test_table
    from covering_core.storage.model_file import load_model

    if model_path:
        model = load_model(model_path)
        options = reading.options(columns.target)
        table, truth, classes = read_test_table(
            expected_by(model), data, options, columns.target, columns.ignore or ()
        )
        trials = [evaluation.try_model(model, table, truth, threads, by_member=bool(plot))]
    else:
        labelled = columns.read(data, reading)
        table, target, classes = labelled.table, labelled.target, labelled.target.classes.tolist()
        splits = evaluation.make_folds(target.codes, folds, repeats, seed)
        if hold_out_class is not None:
            unseen = int(match_labels([hold_out_class], classes)[0])
            if unseen < 0:
                raise OptionError(
                    f"there is no class {hold_out_class!r}; choose from {listing(classes)}"
                )
            splits = evaluation.without_class(splits, target.codes, unseen)
        with progress_bar("Evaluating") as progress:
            trials = evaluation.cross_validate(
                table, target, recipe, splits, seed, threads, progress, by_member=bool(plot)
            )
    figures = evaluation.report(trials, classes)
    if hold_out_class is not None:
        figures["held_out"] = {
            "class": classes[unseen],
            **evaluation.held_out_report(trials, unseen),
        }
    (say_json if as_json else _say_report)(figures)
    if plot:
        from covering_core.reporting.curves import plot_evaluation

        plot_evaluation(trials, figures, plot)


@with_groups
def compare(
    data: Data,
    columns: Columns,
    reading: Reading,
    scaling: Scaling = DEFAULT_SCALING,
    folds: Folds = 5,
    repeats: Repeats = 1,
    as_json: Json = False,
    seed: Seed = 0,
    jobs: Jobs = -1,
) -> None:
    """Rank the combinations of all installed parts on the same folds, beside a random forest."""
    scaling, threads = require_scaling(scaling), thread_count(jobs)
    labelled = columns.read(data, reading)

    from covering_core.evaluation import comparison
    from covering_core.evaluation import trials as evaluation

    splits = evaluation.make_folds(labelled.target.codes, folds, repeats, seed)
    with progress_bar("Comparing") as progress:
        rows = comparison.compare(
            labelled.table, labelled.target, splits, scaling, seed, threads, progress
        )
    if as_json:
        return say_json(rows)
    header = ("cover", "splitter", "rejection", "accuracy", "coverage", "regions", "fit", "decide")
    names = [[row[kind] or "" for kind in header[:3]] for row in rows]
    ranked = [
        (
            *name,
            percent(row["accuracy"]),
            percent(row["coverage"]),
            amount(row["regions"], 0),
            *(f"{1000 * row[step]:,.1f} ms" for step in ("fit_seconds", "decide_seconds")),
        )
        for name, row in zip(names, rows, strict=True)
        if not row["error"]
    ]
    say_table([header, *ranked], left=3)
    for name, row in zip(names, rows, strict=True):
        if row["error"]:
            say(f"{'  '.join(name)}  failed: {row['error']}")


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
        ("tree height", amount(figures["height"], 1)),
        ("tree size (regions)", amount(figures["regions"], 1)),
    ]
    say_table(lines)
    if spread is not None:
        say(
            f"\nOver {len(by_fold)} folds, accuracy ran from {percent(min(by_fold))} to "
            f"{percent(max(by_fold))}, with a standard deviation of {100 * spread:.1f} points."
        )
    if held := figures.get("held_out"):
        say(
            f"\nOf {held['rows']:,} rows of the unseen class {held['class']}, {held['caught']:,} "
            f"({percent(held['caught_share'])}) were caught as uncovered, against "
            f"{percent(held['false_alarm_share'])} of the others.\nThe AUROC of novelty is "
            f"{held['novelty_auroc']:.3f}, and accuracy on the others is "
            f"{percent(held['accuracy_on_others'])}."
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
