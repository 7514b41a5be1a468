"""``fit``, ``predict`` and ``drift``."""

import enum
import functools
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

import attrs
from typer import Exit, Option

from covering_core.cli.flags import (
    Cluster,
    Columns,
    Data,
    Ignore,
    Jobs,
    Json,
    ModelPath,
    Parts,
    Reading,
    Seed,
    require_output,
    with_groups,
)
from covering_core.cli.terminal import as_flag, progress_bar, say, say_json, tell
from covering_core.files.paths import files_in
from covering_core.support.messages import listing, percent
from covering_core.support.threads import thread_count


class BadRows(enum.StrEnum):
    stop = enum.auto()
    reject = enum.auto()


@with_groups
def fit(
    data: Data,
    output: Annotated[Path, Option("--output", "-o", metavar="MODEL", help="The file to write.")],
    columns: Columns,
    parts: Parts,
    reading: Reading,
    cluster: Cluster,
    seed: Seed = 0,
    jobs: Jobs = -1,
) -> None:
    """Fit a model on DATA and save it."""
    recipe, threads = parts.recipe(), thread_count(jobs)
    files = files_in(data)
    require_output(output, *files)

    from covering_core.model.fitting import fit_model
    from covering_core.model.notices import fit_warnings, policy_notes
    from covering_core.storage.model_file import save_model

    if cluster.scheduler:
        with cluster.connect(files, threads), progress_bar("Fitting") as progress:
            from covering_core.distributed.folders import fit_files

            options = reading.options(columns.target)
            model = fit_files(files, options, columns.roles(), recipe, seed, progress)
    else:
        labelled = columns.read(data, reading)
        with progress_bar("Fitting") as progress:
            model = fit_model(labelled.table, labelled.target, recipe, seed, threads, progress)
        origin = attrs.evolve(
            model.origin, file_columns=labelled.file_columns, skipped_rows=labelled.skipped_rows
        )
        model = attrs.evolve(model, origin=origin)
        if recipe.splitter and recipe.cover.target_coverage is not None:
            from covering_core.evaluation.trials import combined_coverage

            with progress_bar("Measuring coverage") as progress:
                share = combined_coverage(
                    labelled.table, labelled.target, recipe, seed, threads, progress
                )
            tell(
                f"Each view covers {percent(recipe.cover.target_coverage)} of new rows. "
                f"Together they covered {percent(share)} of the rows kept back from a trial fit."
            )
            model = attrs.evolve(
                model, expectations=attrs.evolve(model.expectations, coverage=share)
            )
    for message in fit_warnings(model):
        tell(message)
    features = model.encoder.schema.features
    if columns.time and (drifting := [each.name for each in features if each.may_drift]):
        tell(f"These may move on with time, and make no row strange: {listing(drifting, 12)}.")
    for note in policy_notes(model):
        tell(note)
    save_model(model, output)
    tell(f"Wrote {output}.")


@with_groups
def predict(
    model_path: ModelPath,
    data: Data,
    reading: Reading,
    cluster: Cluster,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="FILE", help="A .csv, .parquet, .json or .jsonl file."),
    ] = None,
    proba: Annotated[bool, Option("--proba", help="Add each class's probability.")] = False,
    sets: Annotated[
        float | None,
        Option(metavar="LEVEL", help="Add the classes among which the true one is that often."),
    ] = None,
    why: Annotated[
        bool, Option("--why", help="Add the three main reasons, and what is strange.")
    ] = False,
    keep: Annotated[
        list[str] | None, Option(metavar="COL", help="Copy a column to the output. Repeatable.")
    ] = None,
    ignore: Ignore = None,
    bad_rows: Annotated[
        BadRows, Option(help="At a cell that cannot be read: stop, or reject only its row.")
    ] = BadRows.stop,
    as_json: Annotated[bool, Option("--json", help="Print JSON Lines, and not CSV.")] = False,
    jobs: Jobs = -1,
) -> None:
    """Write each row's prediction, status, confidence and novelty."""
    output, threads = None if output == Path("-") else output, thread_count(jobs)
    files = files_in(data)
    require_output(output, model_path, *files)

    from covering_core.cli.deciding import Extras, decided_frames, write_decisions
    from covering_core.storage.model_file import load_model

    model = load_model(model_path)
    if sets is not None:
        model.expectations.least_in_set(sets)  # refused before any row is read
    extras = Extras(
        keep=keep or (),
        probabilities=proba,
        level=sets,
        reasons=why,
        rejects_bad_rows=bad_rows is BadRows.reject,
        names_files=len(files) > 1,
    )
    decide = functools.partial(decided_frames, model, reading.options(), ignore or (), extras)
    if not cluster.scheduler:
        frames: Iterable[Any] = (frame for file in files for frame in decide(threads, file))
        return write_decisions(model, frames, output, as_json=as_json)
    with cluster.connect(files, threads) as client:
        from covering_core.distributed.folders import decide_files

        frames = decide_files(client, functools.partial(decide, 1), files)
        write_decisions(model, frames, output, as_json=as_json)


@with_groups
def drift(
    model_path: ModelPath,
    data: Data,
    reading: Reading,
    ignore: Ignore = None,
    fail_on_shift: Annotated[
        bool, Option("--fail-on-shift", help="Exit with status 1 if anything has moved.")
    ] = False,
    as_json: Json = False,
    jobs: Jobs = -1,
) -> None:
    """Say how many rows are covered, and which columns and answers have moved since training."""
    threads, files = thread_count(jobs), files_in(data)

    from covering_core.cli.deciding import expected_by
    from covering_core.evaluation.drift import measure_drift
    from covering_core.files.predicting import read_batches
    from covering_core.storage.model_file import load_model

    model = load_model(model_path)
    tables = (
        table
        for file in files
        for table, *_ in read_batches(expected_by(model), file, reading.options(), ignore or ())
    )
    found = measure_drift(model, tables, threads)
    say_json(found.to_json()) if as_json else say(found.message.worded(as_flag))
    if fail_on_shift and found.shifted:
        raise Exit(1)
