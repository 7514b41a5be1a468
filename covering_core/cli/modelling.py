"""``fit`` and ``predict``."""

import functools
from pathlib import Path
from typing import Annotated

import attrs
from typer import Option

from covering_core.cli.flags import (
    Cluster,
    Columns,
    Data,
    Ignore,
    Jobs,
    ModelPath,
    Parts,
    Reading,
    Seed,
    require_output,
    with_groups,
)
from covering_core.cli.terminal import percent, progress_bar, tell
from covering_core.files.paths import files_in
from covering_core.support.threads import thread_count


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
        Option("--output", "-o", metavar="FILE", help="A .csv or .parquet file to write."),
    ] = None,
    proba: Annotated[bool, Option("--proba", help="Add each class's probability.")] = False,
    keep: Annotated[
        list[str] | None, Option(metavar="COL", help="Copy a column to the output. Repeatable.")
    ] = None,
    ignore: Ignore = None,
    jobs: Jobs = -1,
) -> None:
    """Write each row's prediction, status, confidence and novelty."""
    output, threads = None if output == Path("-") else output, thread_count(jobs)
    files = files_in(data)
    require_output(output, model_path, *files)

    from covering_core.cli.deciding import decided_frames
    from covering_core.files.writing import write_frames
    from covering_core.storage.model_file import load_model

    model = load_model(model_path)
    decide = functools.partial(
        decided_frames, model, reading.options(), keep or (), ignore or (), proba
    )
    if not cluster.scheduler:
        return write_frames((frame for file in files for frame in decide(threads, file)), output)
    with cluster.connect(files, threads) as client:
        from covering_core.distributed.folders import decide_files

        write_frames(decide_files(client, functools.partial(decide, 1), files), output)
