"""``export`` and ``compile``."""

from pathlib import Path
from typing import Annotated

from typer import Option

from covering_core.cli.flags import ModelPath, require_output
from covering_core.cli.terminal import progress_bar, tell
from covering_core.support.errors import OptionError


def export(
    model_path: ModelPath,
    output: Annotated[
        Path, Option("--output", "-o", metavar="FILE", help="A .onnx file to write.")
    ],
) -> None:
    """Write a model's whole decision for another runtime, once the file has passed a test."""
    require_output(output, model_path)

    from covering_core.exporting import CHECKED_ROWS, export_model
    from covering_core.storage.model_file import load_model

    n_alike = export_model(load_model(model_path), output)
    rest = "" if n_alike == CHECKED_ROWS else " Rounding can put a row across a border."
    tell(f"It decides {n_alike:,} of {CHECKED_ROWS:,} made-up rows as the model does.{rest}")
    tell(f"Wrote {output}.")


def compile_kernels() -> None:
    """Compile every kernel now, as when an image is built, so that no later run waits."""
    from covering_core.support.compiling import can_keep_kernels
    from covering_core.warming import warm_up

    if not can_keep_kernels():
        raise OptionError("no folder can keep the kernels; name one in NUMBA_CACHE_DIR")
    with progress_bar("Compiling") as progress:
        for failure in warm_up(progress):
            tell(failure)
    tell("The kernels are ready.")
