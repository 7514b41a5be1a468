"""``evaluate`` and ``compare``."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import attrs
import numpy as np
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
from covering_core.cli.results import say_comparison, say_report
from covering_core.cli.terminal import progress_bar, say_json, tell
from covering_core.interfaces.design import Design
from covering_core.parts.recipe import DEFAULT_SCALING, require_scaling
from covering_core.reporting.canvas import require_picture
from covering_core.support.errors import OptionError
from covering_core.support.messages import listing
from covering_core.support.threads import thread_count

if TYPE_CHECKING:
    from covering_core.evaluation.folds import Fold
    from covering_core.evaluation.scores import Scored
    from covering_core.evaluation.trials import Trial
    from covering_core.files.labelled import Labelled, Roles

Folds = Annotated[int, Option(min=2, help="Folds of cross-validation.")]
Repeats = Annotated[int, Option(min=1, help="Times to repeat it, shuffled anew.")]
Plot = Annotated[Path | None, Option(metavar="FILE", help="Draw the results as .png or .svg.")]


@with_groups
def evaluate(
    data: Data,
    columns: Columns,
    parts: Parts,
    reading: Reading,
    model_paths: Annotated[
        list[Path] | None,
        Option(
            "--model",
            metavar="MODEL",
            help="Test this model on DATA instead; twice, the old and the new.",
        ),
    ] = None,
    by: Annotated[
        str | None, Option(metavar="COL", help="Also give the figures by this column's values.")
    ] = None,
    suspects: Annotated[
        int | None,
        Option(
            min=0, metavar="N", help="List so many labels that may be wrong: 10, or 1,000 in JSON."
        ),
    ] = None,
    folds: Folds = 10,
    repeats: Repeats = 1,
    hold_out_class: Annotated[
        str | None,
        Option(metavar="CLASS", help="Never train on this class, and see if it is caught."),
    ] = None,
    plot: Plot = None,
    as_json: Json = False,
    seed: Seed = 0,
    jobs: Jobs = -1,
) -> None:
    """Cross-validate a choice of parts on DATA, or test a saved model, or compare two."""
    recipe, threads, paths = parts.recipe(), thread_count(jobs), model_paths or []
    fitting: list[object] = [hold_out_class, columns.time, columns.group, columns.weight]
    fitting += [columns.may_drift, columns.encode, columns.increasing, columns.decreasing]
    if paths and (parts != Parts() or any(fitting) or (folds, repeats) != (10, 1)):
        raise OptionError("--model tests a model as it was fitted; drop the options of fitting")
    if len(paths) > 2 or (len(paths) == 2 and data == "-"):
        raise OptionError("two models at most are compared, and on a file, which each reads anew")
    if plot:
        require_picture(plot)
        require_output(plot, data, *paths)

    from covering_core.data.labels import match_labels
    from covering_core.evaluation.figures import budgets, held_out_report, report, suspect_labels
    from covering_core.evaluation.folds import without_class
    from covering_core.evaluation.pairing import compare_models
    from covering_core.evaluation.segments import by_segment
    from covering_core.evaluation.tested import Tested
    from covering_core.evaluation.trials import cross_validate

    if paths:
        tried = [_try(path, data, reading, columns.roles(by), threads, plot) for path in paths]
        labelled, classes, trials = tried[-1]
        cases = _design(labelled).cases
    else:
        labelled = _rows(columns.read(data, reading, by))
        table, target, classes = labelled.table, labelled.target, labelled.target.classes.tolist()
        cases = (design := _design(labelled)).cases
        splits = _splits(labelled, design, folds, repeats, seed)
        if hold_out_class is not None:
            unseen = int(match_labels([hold_out_class], classes)[0])
            if unseen < 0:
                raise OptionError(
                    f"there is no class {hold_out_class!r}; choose from {listing(classes)}"
                )
            splits = without_class(splits, target.codes, unseen)
        with progress_bar("Evaluating") as progress:
            trials = cross_validate(
                table, target, recipe, splits, seed, threads, progress, by_member=bool(plot)
            )
    for warning in trials[0].leaks:
        tell(warning)

    def name(row: int) -> dict[str, Any]:
        return {"row": int(labelled.numbers[row]) + 1, "where": labelled.table.place(row)}

    tested, most = (
        Tested.of(trials, cases),
        (1000 if as_json else 10) if suspects is None else suspects,
    )
    figures = report(trials, classes, cases) | {
        "budgets": budgets(trials),
        "segments": labelled.segments and by_segment(tested, labelled.segments, classes),
        "suspect_labels": suspect_labels(tested.scored, classes, most, name),
    }
    if hold_out_class is not None:
        figures["held_out"] = {"class": classes[unseen], **held_out_report(trials, unseen)}
    if len(paths) == 2:
        earlier, old_classes, old = tried[0]
        if earlier.target.name != labelled.target.name:
            raise OptionError("the two models predict different columns; name one with --target")
        figures["old"] = report(old, old_classes, cases)
        figures["comparison"] = compare_models(
            Tested.of(old, cases), tested, (old_classes, classes)
        )
    if as_json:
        say_json(figures)
    else:
        say_report(figures, paths, by, has_regions=trials[0].has_regions)
    if plot:
        from covering_core.reporting.curves import plot_evaluation

        plot_evaluation(trials, figures, plot)


def _try(
    path: Path, data: str, reading: Reading, roles: "Roles", threads: int, plot: Path | None
) -> tuple["Labelled", list[Any], list["Trial"]]:
    """DATA as a saved model reads it, the classes of both, and the one trial."""
    from covering_core.cli.deciding import expected_by
    from covering_core.evaluation.trials import try_model
    from covering_core.files.predicting import read_test_table
    from covering_core.storage.model_file import load_model

    model = load_model(path)
    rows, classes = read_test_table(expected_by(model), data, reading.options(roles.target), roles)
    return rows, classes, [try_model(model, rows.table, rows.target, threads, by_member=bool(plot))]


@with_groups
def compare(
    data: Data,
    columns: Columns,
    reading: Reading,
    scaling: Scaling = DEFAULT_SCALING,
    folds: Folds = 5,
    repeats: Repeats = 1,
    plot: Plot = None,
    as_json: Json = False,
    seed: Seed = 0,
    jobs: Jobs = -1,
) -> None:
    """Rank the combinations of all installed parts on the same folds, beside a random forest."""
    scaling, threads = require_scaling(scaling), thread_count(jobs)
    if plot:
        require_picture(plot)
        require_output(plot, data)
    labelled = _rows(columns.read(data, reading))

    from covering_core.evaluation import comparison

    splits = _splits(labelled, _design(labelled), folds, repeats, seed)
    with progress_bar("Comparing") as progress:
        entries = comparison.compare(
            labelled.table, labelled.target, splits, scaling, seed, threads, progress
        )
    (say_json if as_json else say_comparison)([row for row, _ in entries])
    if plot:
        from covering_core.reporting.curves import plot_comparison

        best: dict[str, Scored] = {}
        for row, scored in entries:  # a strategy hardly changes the curves
            names = (row[kind] for kind in ("cover", "splitter") if row[kind] not in (None, "none"))
            if scored is not None:
                best.setdefault(" + ".join(names), scored)
        plot_comparison(best, labelled.target.classes.tolist(), plot)


def _rows(labelled: "Labelled") -> "Labelled":
    """A table of counts as its rows, so that each fold gets some of each."""
    from covering_core.data.aggregated import counts_as_rows

    table, target, rows = counts_as_rows(labelled.table, labelled.target)
    segments = labelled.segments and labelled.segments.take(rows)
    return attrs.evolve(
        labelled, table=table, target=target, numbers=labelled.numbers[rows], segments=segments
    )


def _design(labelled: "Labelled") -> Design:
    from covering_core.data.dataset import Dataset

    return Dataset.of(labelled.table, attrs.evolve(labelled.target, times=None)).design


def _splits(
    labelled: "Labelled", design: Design, folds: int, repeats: int, seed: int
) -> list["Fold"]:
    from covering_core.evaluation.folds import forward_folds, make_folds

    target = labelled.target
    if target.groups is None and (n_copies := len(design) - len(np.unique(design.row_cases))):
        tell(f"Copies of a row stay in one fold: {n_copies:,} of {len(design):,} rows are copies.")
    if target.times is None:
        return make_folds(design, folds, repeats, seed)
    if repeats > 1:
        raise OptionError("--time orders the rows, so there is nothing for --repeats to shuffle")
    return forward_folds(target.times, design.cases, folds)
