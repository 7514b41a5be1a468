"""The ``covering`` command. Each command imports what it needs only when it runs."""

import atexit
import gc
import os
import sys

import typer

from covering_core.cli import deploying, evaluating, inspecting, modelling, plugins
from covering_core.cli.terminal import as_flag, show_notices, tell
from covering_core.support.errors import CoveringError

app = typer.Typer(
    help="Classify table rows by the regions that hold them, and say when none does.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for _command in (
    modelling.fit,
    modelling.predict,
    modelling.drift,
    evaluating.evaluate,
    evaluating.compare,
    inspecting.explain,
    inspecting.rules,
    inspecting.plot,
    inspecting.report,
    inspecting.info,
):
    app.command()(_command)
app.command()(deploying.export)
app.command("compile")(deploying.compile_kernels)
app.add_typer(plugins.app, name="plugins")


def main() -> None:
    """Run the command, turning a user's mistake into a message and exit status 2."""
    show_notices()
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    # Imports make many objects and no garbage; looking for some, then and at exit, is wasted time.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    try:
        app(windows_expand_args=False)  # a pattern is DATA, and files_in expands it
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except CoveringError as error:
        _fail(error.message.worded(as_flag))
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except MemoryError:
        _fail("out of memory; use fewer rows or columns, or fit with --scheduler local")


def _fail(message: str) -> None:
    tell(f"Error: {message}")
    sys.exit(2)
