"""``fit`` and ``predict``."""

from pathlib import Path
from typing import Annotated

from typer import Option

from covering_core.cli.options import (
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
from covering_core.cli.terminal import progress_bar, tell
from covering_core.threads import thread_count


@with_groups
def fit(
    data: Data,
    output: Annotated[Path, Option("--output", "-o", metavar="MODEL", help="The file to write.")],
    columns: Columns,
    parts: Parts,
    reading: Reading,
    seed: Seed = 0,
    jobs: Jobs = -1,
) -> None:
    """Fit a model on DATA and save it."""
    recipe, threads = parts.recipe(), thread_count(jobs)
    require_output(output, data)
    labelled = columns.read(data, reading)

    from covering_core.fitting import fit_model
    from covering_core.storage.model_file import save_model

    with progress_bar("Fitting") as progress:
        model = fit_model(labelled.table, labelled.target, recipe, seed, threads, progress)
    save_model(labelled.stamp(model), output)
    tell(f"Wrote {output}.")


@with_groups
def predict(
    model_path: ModelPath,
    data: Data,
    reading: Reading,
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
    require_output(output, model_path, data)

    from covering_core.storage.model_file import load_model
    from covering_core.tables.predicting import decided_frames
    from covering_core.tables.writing import write_frames

    model = load_model(model_path)
    frames = decided_frames(
        model, data, reading.options(), keep or (), ignore or (), proba, threads
    )
    write_frames(frames, output)
