"""Results on standard output; notices and progress on standard error."""

import contextlib
import json
import logging
import re
import sys
from collections.abc import Iterator, Sequence
from typing import Any

from covering_core.support.messages import Message, Setting
from covering_core.support.threads import Progress


def printable(text: str) -> str:
    """Text whose control characters, which could drive a terminal, are shown instead."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", lambda found: repr(found[0])[1:-1], text)


def say(text: object = "") -> None:
    """Print a result."""
    print(printable(str(text)))


def tell(text: str) -> None:
    """Print a notice."""
    print(printable(text), file=sys.stderr)


def say_json(value: Any) -> None:
    print(json.dumps(value, indent=2, allow_nan=False))


def say_table(rows: Sequence[Sequence[object]], left: int = 1) -> None:
    """Print aligned columns, the first ``left`` of them flush left. No cell is ever cut."""
    cells = [[str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        padded = (
            cell.ljust(width) if at < left else cell.rjust(width)
            for at, (cell, width) in enumerate(zip(row, widths, strict=True))
        )
        say("  ".join(padded).rstrip())


def amount(value: float | None, decimals: int) -> str:
    return "-" if value is None else f"{value:,.{decimals}f}"


def as_flag(setting: Setting) -> str:
    """A setting as it is typed on the command line."""
    name = setting.name.replace("_", "-")
    if setting.value is None or isinstance(setting.value, bool):
        return f"--no-{name}" if setting.value is False else f"--{name}"
    return f"--{name} {setting.value}"


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        message = record.msg
        tell(message.worded(as_flag) if isinstance(message, Message) else record.getMessage())


def show_notices() -> None:
    """Send the library's notices to standard error."""
    logger = logging.getLogger("covering")
    logger.handlers, logger.propagate = [_Notices()], False
    logger.setLevel(logging.INFO)


@contextlib.contextmanager
def progress_bar(title: str) -> Iterator[Progress]:
    """A bar on a terminal, and nothing elsewhere."""
    if not sys.stderr.isatty():
        yield lambda done: None
        return
    from rich import console, progress

    with progress.Progress(
        console=console.Console(stderr=True), transient=True, redirect_stdout=False
    ) as bar:
        task = bar.add_task(title, total=1)
        yield lambda done: bar.update(task, completed=done)
